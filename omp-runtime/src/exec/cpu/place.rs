//! Where a host thread stands in a launch: the answers to OpenMP's queries.

use std::cell::{Cell, OnceCell};
use std::ptr;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};

use super::block;
use super::host_team::{Gathering, HostTeam, Joined};
use super::statics::private::Copies;
use super::statics::{DeviceCopy, protection};
use crate::base::settings::Settings;
use crate::exec::geometry::{DEFAULT_THREADS, Geometry, MAX_THREADS};
use crate::exec::grid::{Grid, Position};
use crate::exec::standing::{Levels, Standing};

#[derive(Clone, Copy)]
pub struct Place {
    /// The device's number and whether it is the host; `None` outside any region.
    pub(crate) device: Option<(i32, bool)>,
    /// The number and the count.
    pub(crate) team: (usize, usize),
    /// `None` in a block, whose threads share a place, and each know their own number.
    pub(super) thread: Option<usize>,
    pub(crate) threads: usize,
    pub(crate) thread_limit: usize,
    pub(crate) in_loop: bool,
    /// The parallel constructs around the launch.
    pub(super) outer: Levels,
    /// Unless it is in a block.
    pub(super) standing: Standing,
    /// In a bare region: its grid, and the team's coordinates.
    pub(crate) bare: Option<(Grid, [u32; 3])>,
    /// No two teams, and no two shares of a loop, that run at once in a launch have the same.
    pub(crate) worker: usize,
    pub(crate) team_memory: *mut u8,
    /// Whether a worker of the launch has panicked. It may be null.
    pub(super) panicked: *const AtomicBool,
    pub(super) statics: *const [DeviceCopy],
    /// Null outside any region and construct, where the host thread has its own.
    pub(super) private_copies: *const Copies,
    /// Null unless it is in a parallel construct of host code, and in a `parallel` block there.
    pub(super) host_team: *const HostTeam,
    pub(super) gathering: *const Gathering,
}

thread_local! {
    static CURRENT: Cell<Place> = const { Cell::new(Place::OUTSIDE) };
}

/// Puts the outer place back when dropped.
pub(crate) struct Entered {
    outer: Place,
    _admitted: Option<protection::Admitted>,
    _joined: Option<Joined>,
}

impl Place {
    const OUTSIDE: Self = Self {
        device: None,
        team: (0, 1),
        thread: Some(0),
        threads: 1,
        thread_limit: DEFAULT_THREADS as usize,
        in_loop: false,
        outer: Levels::NONE,
        standing: Standing::NONE,
        bare: None,
        worker: 0,
        team_memory: ptr::null_mut(),
        panicked: ptr::null(),
        statics: &[],
        private_copies: ptr::null(),
        host_team: ptr::null(),
        gathering: ptr::null(),
    };

    pub(crate) fn on(device: i32, is_host: bool) -> Self {
        Self { device: Some((device, is_host)), ..Self::OUTSIDE }
    }

    /// No thread may be in it when the team is dropped.
    pub(crate) fn of_host(host_team: &HostTeam) -> Self {
        let standing = if host_team.shares_tasks { Standing::current().in_task() } else { Standing::NONE };
        Self { host_team, outer: Levels::current(), private_copies: Copies::current(), standing, ..Self::OUTSIDE }
    }

    #[inline]
    pub(super) fn host_team<'a>(&self) -> Option<&'a HostTeam> {
        // SAFETY: a construct has its team until all threads have left their places.
        unsafe { self.host_team.as_ref() }
    }

    /// Those of the caller if this is its place, apart from the teams that it has to itself.
    pub(crate) fn levels(&self) -> Levels {
        let is_team = self.in_loop || self.thread.is_none() || !self.gathering.is_null();
        if is_team && !self.shares_tasks() {
            self.outer.inner(self.thread() as u32, self.threads as u32)
        } else {
            self.outer
        }
    }

    pub(super) fn shares_tasks(&self) -> bool {
        self.host_team().is_some_and(|team| team.shares_tasks)
    }

    #[inline]
    pub(crate) fn standing() -> Standing {
        match Self::current() {
            Self { thread: Some(_), standing, .. } => standing,
            _ => block::own().map_or(Standing::NONE, |own| own.standing.get()),
        }
    }

    #[inline]
    pub(crate) fn set_standing(standing: Standing) {
        match Self::current().thread {
            // SAFETY: no borrow of the cell's value outlives a call of its methods.
            Some(_) => CURRENT.with(|place| unsafe { (*place.as_ptr()).standing = standing }),
            None => block::own().into_iter().for_each(|own| own.standing.set(standing)),
        }
    }

    /// A number above 0 that no other thread of the program has, be it a host thread or one of a block.
    pub(crate) fn identity() -> u32 {
        thread_local!(static OF_HOST_THREAD: Own = const { Own::new() });
        block::own().map_or_else(|| OF_HOST_THREAD.with(Own::identity), Own::identity)
    }

    /// The most threads of a construct that host code meets here.
    pub(crate) fn host_thread_limit(&self, settings: &Settings) -> usize {
        let initial = || settings.thread_limit.map_or(MAX_THREADS, |limit| limit.get().min(MAX_THREADS)) as usize;
        self.host_team().map_or_else(initial, |team| team.thread_limit)
    }

    pub(crate) fn limited(self, geometry: &Geometry) -> Self {
        Self { thread_limit: geometry.threads.unwrap_or(DEFAULT_THREADS) as usize, ..self }
    }

    /// For one team of a bare region. OpenMP's routines count along x.
    pub(crate) fn in_grid(self, grid: Grid, team: [u32; 3]) -> Self {
        let (along_x, thread_limit) = ((team[0] as usize, grid.teams[0] as usize), grid.threads[0] as usize);
        Self { bare: Some((grid, team)), team: along_x, thread_limit, in_loop: true, ..self }
    }

    #[inline]
    pub(crate) fn current() -> Self {
        CURRENT.get()
    }

    /// The caller's number, if this is its place.
    #[inline]
    pub(crate) fn thread(&self) -> usize {
        self.thread.unwrap_or_else(|| block::coordinates()[0] as usize)
    }

    /// Likewise. Outside a bare region, teams and threads lie along x.
    #[inline]
    pub(crate) fn position(&self) -> Position {
        if let Some((grid, team)) = self.bare {
            return Position { grid, team, thread: block::coordinates() };
        }
        let grid = Grid { teams: [self.team.1 as u32, 1, 1], threads: [self.threads as u32, 1, 1] };
        Position { grid, team: [self.team.0 as u32, 0, 0], thread: [self.thread() as u32, 0, 0] }
    }

    pub(super) fn set(self) {
        CURRENT.set(self);
    }

    pub(super) fn enter(self) -> Entered {
        let _admitted = if self.statics.is_empty() { None } else { protection::admit() };
        Entered { outer: CURRENT.replace(self), _admitted, _joined: self.host_team().map(HostTeam::join) }
    }
}

/// What a thread of a block cannot keep in the place that it shares.
pub(super) struct Own {
    standing: Cell<Standing>,
    identity: OnceCell<u32>,
}

impl Own {
    pub(super) const fn new() -> Self {
        Self { standing: Cell::new(Standing::NONE), identity: OnceCell::new() }
    }

    /// A GPU's threads count from the other end.
    fn identity(&self) -> u32 {
        static TAKEN: AtomicU32 = AtomicU32::new(0);
        *self.identity.get_or_init(|| !TAKEN.fetch_add(1, Ordering::Relaxed) | 1 << 31)
    }
}

impl Drop for Entered {
    fn drop(&mut self) {
        self.outer.set();
    }
}
