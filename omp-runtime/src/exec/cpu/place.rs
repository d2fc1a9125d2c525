//! Where a host thread stands in a launch: the answers to OpenMP's queries.

use std::cell::Cell;
use std::ptr;
use std::sync::atomic::AtomicBool;

use super::block;
use super::host_team::{Gathering, HostTeam, Joined};
use super::statics::{DeviceCopy, protection};
use crate::base::settings::Settings;
use crate::exec::geometry::{DEFAULT_THREADS, Geometry, MAX_THREADS};
use crate::exec::grid::{Grid, Position};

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
    /// Whether a construct around the innermost has several threads.
    pub(super) is_nested: bool,
    /// In a bare region: its grid, and the team's coordinates.
    pub(crate) bare: Option<(Grid, [u32; 3])>,
    /// No two teams, and no two shares of a loop, that run at once in a launch have the same.
    pub(crate) worker: usize,
    pub(crate) team_memory: *mut u8,
    /// Whether a worker of the launch has panicked. It may be null.
    pub(super) panicked: *const AtomicBool,
    pub(super) statics: *const [DeviceCopy],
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
        is_nested: false,
        bare: None,
        worker: 0,
        team_memory: ptr::null_mut(),
        panicked: ptr::null(),
        statics: &[],
        host_team: ptr::null(),
        gathering: ptr::null(),
    };

    pub(crate) fn on(device: i32, is_host: bool) -> Self {
        Self { device: Some((device, is_host)), ..Self::OUTSIDE }
    }

    /// No thread may be in it when the team is dropped.
    pub(crate) fn of_host(host_team: &HostTeam) -> Self {
        Self { host_team, is_nested: Self::current().is_in_parallel(), ..Self::OUTSIDE }
    }

    #[inline]
    pub(super) fn host_team<'a>(&self) -> Option<&'a HostTeam> {
        // SAFETY: a construct has its team until all threads have left their places.
        unsafe { self.host_team.as_ref() }
    }

    /// Whether a parallel construct around it has several threads.
    pub(crate) fn is_in_parallel(&self) -> bool {
        self.threads > 1 || self.is_nested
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

/// While it lives, a thread of a host construct is all the team of a `parallel` inside that.
pub struct OwnTeam(Place);

impl OwnTeam {
    /// `in_loop` tells a loop from a block.
    #[inline]
    pub fn enter(in_loop: bool) -> Self {
        let outer = Place::current();
        let is_nested = outer.is_in_parallel();
        Place { thread: Some(0), threads: 1, in_loop, is_nested, gathering: ptr::null(), ..outer }.set();
        Self(outer)
    }
}

impl Drop for OwnTeam {
    #[inline]
    fn drop(&mut self) {
        self.0.set();
    }
}

impl Drop for Entered {
    fn drop(&mut self) {
        self.outer.set();
    }
}
