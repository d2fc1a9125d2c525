//! How many teams and threads a launch gets.

use std::num::NonZero;

use crate::base::error::{Error, ErrorKind, Result};
use crate::base::settings::{Schedule, Settings};
use crate::exec::grid::Grid;
use crate::types::integer::{Exact, Integer};

/// The most threads in a team, and the most teams, on every device.
pub(crate) const MAX_THREADS: u32 = 1024;
const MAX_TEAMS: u32 = i32::MAX as u32;
/// The same along each axis of a grid.
const MAX_GRID: Grid = Grid { teams: [MAX_TEAMS, 65_535, 65_535], threads: [MAX_THREADS, MAX_THREADS, 64] };
pub const DEFAULT_THREADS: u32 = 256;
/// The most dynamic team memory on host cores: an H100's, so that both refuse the same launches.
pub(crate) const MAX_HOST_TEAM_MEMORY: usize = 227 << 10;

/// A constant `thread_limit` as a launch bound; one that the launch will refuse sets none.
pub const fn constant_threads(limit: i128) -> u32 {
    match limit {
        ..1 => 0,
        _ if limit < MAX_THREADS as i128 => limit as u32,
        _ => MAX_THREADS,
    }
}

/// How a `schedule` or `dist_schedule` clause deals out iterations.
#[derive(Clone, Copy)]
pub enum Chunk {
    /// As suits the device.
    Any,
    /// One run for each thread or team.
    Even,
    Of(Exact),
}

impl Chunk {
    /// For `schedule(runtime)`.
    #[inline(always)]
    pub fn of_schedule(schedule: Schedule) -> Self {
        match schedule {
            Schedule::Auto => Self::Any,
            Schedule::Static(None | Some(0)) => Self::Even,
            Schedule::Static(len) | Schedule::Dynamic(len) | Schedule::Guided(len) => {
                Self::Of(len.unwrap_or(1).clamp(1, u32::MAX as usize).exact())
            }
        }
    }

    /// The length of a run, when `takers` share `items`.
    #[inline(always)]
    pub(crate) fn len(self, items: usize, takers: usize) -> Option<usize> {
        match self {
            Self::Any => None,
            Self::Even => Some(items.div_ceil(takers.max(1)).max(1)),
            Self::Of(len) => Some((len.0.unwrap_or(i64::MAX).max(1) as usize).min(items.max(1))),
        }
    }
}

/// The values of a construct's clauses, as the user gave them.
#[derive(Clone, Copy)]
pub struct Limits {
    /// False for a construct without `teams`, which has one.
    pub league: bool,
    pub num_teams: Option<Exact>,
    pub thread_limit: Option<Exact>,
    pub num_threads: Option<Exact>,
    pub team_memory: Option<Exact>,
    pub dist_schedule: Chunk,
    pub schedule: Chunk,
}

/// How a kernel's threads are used, which decides what `get_num_threads` and `barrier` do.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(u32)]
pub enum Mode {
    /// One thread runs the body.
    Serial,
    /// All threads take iterations of one loop.
    Loop,
    /// Teams take iterations, and their threads meet at barriers.
    Teams,
    /// Each thread of a grid runs the body once.
    Bare,
}

/// What a launch has to do.
#[derive(Clone, Copy)]
pub struct Work {
    pub mode: Mode,
    pub limits: Limits,
    pub items: usize,
    /// How many items a GPU thread of a loop takes at once, in a kernel that [bundles](omp_abi::image::Kernel::bundles).
    pub items_per_thread: usize,
    /// The size of each team's partial result.
    pub partial_bytes: usize,
    /// A bound that the runtime sets on the threads of all teams together. On a GPU each warp counts as whole.
    pub most_threads: usize,
    pub tiles: Option<Tiles>,
    /// The shape of a bare launch.
    pub grid: Option<Grid>,
}

/// The teams of a scan take tiles, and share zeroed memory in place of partial results.
#[derive(Clone, Copy)]
pub struct Tiles {
    pub count: usize,
    pub zeroed_bytes: usize,
}

impl Work {
    pub(crate) const SERIAL: Self = Self {
        mode: Mode::Serial,
        limits: Limits::NONE,
        items: 1,
        items_per_thread: 1,
        partial_bytes: 0,
        most_threads: 1,
        tiles: None,
        grid: None,
    };
}

/// The work, with its clauses checked and the environment's defaults filled in.
#[derive(Clone, Copy)]
pub struct Geometry {
    pub(crate) work: Work,
    pub(crate) teams: Option<u32>,
    pub(crate) threads: Option<u32>,
    pub(crate) team_memory: usize,
}

impl Limits {
    pub const NONE: Self = Self {
        league: false,
        num_teams: None,
        thread_limit: None,
        num_threads: None,
        team_memory: None,
        dist_schedule: Chunk::Any,
        schedule: Chunk::Any,
    };

    pub(crate) fn teams(&self, settings: &Settings) -> Result<Option<u32>> {
        let given = checked("num_teams", self.num_teams, 1, MAX_TEAMS)?;
        let default = || crate::base::control::num_teams(settings).map(|teams| teams.get().min(MAX_TEAMS));
        Ok(if self.league { given.or_else(default) } else { Some(1) })
    }
}

impl Geometry {
    pub(crate) fn new(work: Work, settings: &Settings) -> Result<Self> {
        let mut limits = work.limits;
        if let Some(Grid { teams, threads }) = work.grid {
            limits.num_teams = Some(volume("num_teams", teams, MAX_GRID.teams)?);
            limits.thread_limit = Some(volume("thread_limit", threads, MAX_GRID.threads)?);
            checked("thread_limit", limits.thread_limit, 1, MAX_THREADS)?;
        }
        for (clause, chunk) in [("schedule", limits.schedule), ("dist_schedule", limits.dist_schedule)] {
            if let Chunk::Of(len) = chunk {
                checked(clause, Some(len), 1, u32::MAX)?;
            }
        }
        let default =
            crate::base::control::teams_thread_limit(settings).map(NonZero::get).map(|limit| limit.min(MAX_THREADS));
        let limit = team_size("thread_limit", limits.thread_limit)?.or(default);
        let asked = team_size("num_threads", limits.num_threads)?;
        let threads = match (work.mode, asked.zip(limit)) {
            (Mode::Serial, _) => Some(1),
            (Mode::Teams, _) if limits.thread_limit.is_some() => limit,
            (_, Some((asked, limit))) => Some(asked.min(limit)),
            (_, None) => asked.or(limit),
        };
        let team_memory = checked("dyn_groupprivate", limits.team_memory, 0, u32::MAX)?;
        let team_memory = team_memory.map_or(settings.team_memory, |bytes| bytes as usize);
        Ok(Self { work, teams: limits.teams(settings)?, threads, team_memory })
    }
}

/// Either clause gives an upper bound, so one that is past the device's leaves that.
fn team_size(clause: &str, threads: Option<Exact>) -> Result<Option<u32>> {
    let within = |Exact(threads)| Exact::of(threads.unwrap_or(i64::MAX).min(MAX_THREADS.into()));
    checked(clause, threads.map(within), 1, MAX_THREADS)
}

fn volume(clause: &str, extents: [u32; 3], most: [u32; 3]) -> Result<Exact> {
    extents.into_iter().zip(most).try_fold(Exact::of(1), |volume, (extent, most)| {
        let extent = Exact::of(extent.into());
        checked(clause, Some(extent), 1, most).map(|_| volume * extent)
    })
}

fn checked(clause: &str, value: Option<Exact>, least: u32, most: u32) -> Result<Option<u32>> {
    let Some(Exact(value)) = value else { return Ok(None) };
    match value {
        Some(value) if value < least.into() => {
            Err(Error::new(ErrorKind::InvalidArgument, format!("`{clause}` is {value}, but must be at least {least}")))
        }
        Some(value) if value <= most.into() => Ok(Some(value as u32)),
        _ => {
            let value = value.map_or("more than 2^63".into(), |value| value.to_string());
            Err(Error::new(ErrorKind::Limit, format!("`{clause}` asks for {value}, but the limit is {most}")))
        }
    }
}
