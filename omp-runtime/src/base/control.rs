//! OpenMP's internal control variables: the settings that routines can override.

use std::cell::Cell;
use std::num::NonZero;
use std::sync::atomic::{AtomicU32, Ordering};

use super::settings::Settings;

thread_local! {
    static DEFAULT_DEVICE: Cell<Option<i32>> = const { Cell::new(None) };
}
static NUM_TEAMS: AtomicU32 = AtomicU32::new(0);
static TEAMS_THREAD_LIMIT: AtomicU32 = AtomicU32::new(0);

pub(crate) fn default_device(settings: &Settings) -> i32 {
    DEFAULT_DEVICE.get().unwrap_or(settings.default_device)
}

pub(crate) fn num_teams(settings: &Settings) -> Option<NonZero<u32>> {
    NonZero::new(NUM_TEAMS.load(Ordering::Relaxed)).or(settings.num_teams)
}

pub(crate) fn teams_thread_limit(settings: &Settings) -> Option<NonZero<u32>> {
    NonZero::new(TEAMS_THREAD_LIMIT.load(Ordering::Relaxed)).or(settings.teams_thread_limit)
}

pub(crate) fn set_default_device(device: i32) {
    DEFAULT_DEVICE.set(Some(device));
}

pub(crate) fn set_num_teams(teams: usize) {
    NUM_TEAMS.store(teams.try_into().unwrap_or(u32::MAX), Ordering::Relaxed);
}

pub(crate) fn set_teams_thread_limit(threads: usize) {
    TEAMS_THREAD_LIMIT.store(threads.try_into().unwrap_or(u32::MAX), Ordering::Relaxed);
}
