//! OpenMP's internal control variables: the settings that routines can override.

use std::cell::Cell;
use std::num::NonZero;
use std::sync::atomic::{AtomicU32, Ordering};

use super::settings::{Schedule, Settings};

/// What each host thread sets for itself, and the threads of its `parallel` constructs start from.
#[derive(Clone, Copy)]
pub(crate) struct Controls {
    pub default_device: Option<i32>,
    pub threads: Option<NonZero<u32>>,
    pub schedule: Option<Schedule>,
    /// Whether no level may be active.
    pub is_serial: bool,
}

thread_local! {
    static CONTROLS: Cell<Controls> =
        const { Cell::new(Controls { default_device: None, threads: None, schedule: None, is_serial: false }) };
}
static NUM_TEAMS: AtomicU32 = AtomicU32::new(0);
static TEAMS_THREAD_LIMIT: AtomicU32 = AtomicU32::new(0);

impl Controls {
    pub fn current() -> Self {
        CONTROLS.get()
    }

    /// Makes them the calling thread's, and gives what that had.
    pub fn install(self) -> Self {
        CONTROLS.replace(self)
    }
}

pub(crate) fn default_device(settings: &Settings) -> i32 {
    Controls::current().default_device.unwrap_or(settings.default_device)
}

/// For a host construct without `num_threads`.
pub(crate) fn num_threads(settings: &Settings) -> usize {
    Controls::current().threads.map_or(settings.host_threads, |threads| threads.get() as usize)
}

pub(crate) fn schedule(settings: &Settings) -> Schedule {
    Controls::current().schedule.unwrap_or(settings.schedule)
}

pub(crate) fn num_teams(settings: &Settings) -> Option<NonZero<u32>> {
    NonZero::new(NUM_TEAMS.load(Ordering::Relaxed)).or(settings.num_teams)
}

pub(crate) fn teams_thread_limit(settings: &Settings) -> Option<NonZero<u32>> {
    NonZero::new(TEAMS_THREAD_LIMIT.load(Ordering::Relaxed)).or(settings.teams_thread_limit)
}

/// Both of those.
pub(crate) fn team_defaults(settings: &Settings) -> [Option<NonZero<u32>>; 2] {
    [num_teams(settings), teams_thread_limit(settings)]
}

pub(crate) fn set_num_teams(teams: usize) {
    NUM_TEAMS.store(teams.try_into().unwrap_or(u32::MAX), Ordering::Relaxed);
}

pub(crate) fn set_teams_thread_limit(threads: usize) {
    TEAMS_THREAD_LIMIT.store(threads.try_into().unwrap_or(u32::MAX), Ordering::Relaxed);
}
