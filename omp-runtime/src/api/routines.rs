//! OpenMP's runtime library routines.

use std::num::NonZero;
use std::sync::LazyLock;
use std::thread;
use std::time::Instant;

use crate::base::control::{self, Controls, default_device};
use crate::base::settings::{Settings, settings};
use crate::device::devices;
use crate::exec::cpu::Place;
use crate::exec::gpu::{self, Activity};
use crate::exec::standing::Standing;

pub use super::affinity::*;
pub use super::ext::space::{Pause, pause_resource, pause_resource_all};
pub use super::nesting::*;
pub use crate::base::settings::{INITIAL_DEVICE, INVALID_DEVICE, Schedule};
pub use crate::base::trace::display_env;
pub use crate::exec::is_initial_device;
pub use crate::memory::{
    get_mapped_ptr, target_alloc, target_associate_ptr, target_disassociate_ptr, target_free, target_is_accessible,
    target_is_present, target_memcpy, target_memcpy_async, target_memcpy_rect, target_memcpy_rect_async,
};
pub use crate::task::event::{Event, fulfill_event};

/// A bad environment variable is a panic in the routines that return no `Result`.
#[track_caller]
fn valid_settings() -> &'static Settings {
    settings().unwrap_or_else(|error| error.throw())
}

/// A region's constructs take only their clauses, so a setting there would do nothing.
#[track_caller]
pub(super) fn require_host(routine: &str) {
    assert!(Place::current().device.is_none(), "a target region cannot call `{routine}`; use a clause");
}

/// The number of devices, not counting the host.
#[doc(alias = "omp_get_num_devices")]
#[inline]
#[track_caller]
pub fn get_num_devices() -> i32 {
    if gpu::is_running() {
        return gpu::launch_state().devices;
    }
    devices().unwrap_or_else(|error| error.throw()).host.number()
}

/// The host's device number, which follows those of the devices.
#[doc(alias = "omp_get_initial_device")]
#[inline]
#[track_caller]
pub fn get_initial_device() -> i32 {
    get_num_devices()
}

/// The device that this thread's directives use when they have no `device` clause.
#[doc(alias = "omp_get_default_device")]
#[track_caller]
pub fn get_default_device() -> i32 {
    default_device(valid_settings())
}

/// Sets the default device of the calling thread. A bad number fails the directive that uses it.
#[doc(alias = "omp_set_default_device")]
pub fn set_default_device(device: i32) {
    Controls { default_device: Some(device), ..Controls::current() }.install();
}

/// The number of the device that the caller runs on.
#[doc(alias = "omp_get_device_num")]
#[inline]
pub fn get_device_num() -> i32 {
    if gpu::is_running() {
        return gpu::launch_state().device;
    }
    Place::current().device.map_or_else(get_initial_device, |(number, _)| number)
}

/// The caller's team, counted from 0.
#[doc(alias = "omp_get_team_num")]
#[inline]
pub fn get_team_num() -> usize {
    if gpu::is_running() { gpu::team() as usize } else { Place::current().team.0 }
}

/// The number of teams in the caller's league.
#[doc(alias = "omp_get_num_teams")]
#[inline]
pub fn get_num_teams() -> usize {
    if gpu::is_running() { gpu::teams() as usize } else { Place::current().team.1 }
}

/// The caller's thread in its team, counted from 0.
#[doc(alias = "omp_get_thread_num")]
#[inline]
pub fn get_thread_num() -> usize {
    if Standing::current().is_alone() {
        0
    } else if gpu::is_running() {
        gpu::thread() as usize
    } else {
        Place::current().thread()
    }
}

/// The number of threads that run the innermost parallel construct; 1 outside any.
#[doc(alias = "omp_get_num_threads")]
#[inline]
pub fn get_num_threads() -> usize {
    if Standing::current().is_alone() {
        1
    } else if gpu::is_running() {
        Activity::of_team().threads() as usize
    } else {
        Place::current().threads
    }
}

/// The most threads that the caller's team can have.
#[doc(alias = "omp_get_thread_limit")]
#[inline]
pub fn get_thread_limit() -> usize {
    if gpu::is_running() {
        return gpu::threads() as usize;
    }
    let place = Place::current();
    if place.device.is_some() { place.thread_limit } else { place.host_thread_limit(valid_settings()) }
}

/// The threads that a parallel construct without `num_threads` asks for.
#[doc(alias = "omp_get_max_threads")]
#[inline]
pub fn get_max_threads() -> usize {
    if gpu::is_running() || Place::current().device.is_some() {
        get_thread_limit()
    } else {
        control::num_threads(valid_settings())
    }
}

/// Overrides `OMP_NUM_THREADS` for the host constructs of the calling thread; 0 withdraws the override.
#[doc(alias = "omp_set_num_threads")]
#[track_caller]
pub fn set_num_threads(threads: usize) {
    require_host("set_num_threads");
    Controls { threads: NonZero::new(threads.try_into().unwrap_or(u32::MAX)), ..Controls::current() }.install();
}

/// The host's cores that the program may use. On a GPU, the threads that the caller's team has.
#[doc(alias = "omp_get_num_procs")]
#[inline]
pub fn get_num_procs() -> usize {
    if gpu::is_running() { gpu::threads() as usize } else { thread::available_parallelism().map_or(1, NonZero::get) }
}

/// Allows the runtime to give a construct fewer threads than it could. It never does, so this changes nothing.
#[doc(alias = "omp_set_dynamic")]
#[inline]
pub fn set_dynamic(_may_adjust: bool) {}

/// Whether the runtime may give a construct fewer threads than it could: never.
#[doc(alias = "omp_get_dynamic")]
#[inline]
pub fn get_dynamic() -> bool {
    false
}

/// Whether `cancel` ends a construct early: never, so each runs to its end.
#[doc(alias = "omp_get_cancellation")]
#[inline]
pub fn get_cancellation() -> bool {
    false
}

/// What `schedule(runtime)` means for the caller.
#[doc(alias = "omp_get_schedule")]
#[inline]
#[track_caller]
pub fn get_schedule() -> Schedule {
    let is_in_region = gpu::is_running() || Place::current().device.is_some();
    if is_in_region { Schedule::Auto } else { control::schedule(valid_settings()) }
}

/// Overrides `OMP_SCHEDULE` for the host constructs of the calling thread.
#[doc(alias = "omp_set_schedule")]
#[track_caller]
pub fn set_schedule(schedule: Schedule) {
    require_host("set_schedule");
    Controls { schedule: Some(schedule), ..Controls::current() }.install();
}

#[inline]
#[track_caller]
fn team_defaults() -> [usize; 2] {
    let defaults = if gpu::is_running() {
        gpu::launch_state().setup.team_defaults
    } else {
        control::team_defaults(valid_settings())
    };
    defaults.map(|default| default.map_or(0, NonZero::get) as usize)
}

/// The number of teams for constructs without `num_teams`, or 0 if the device chooses.
#[doc(alias = "omp_get_max_teams")]
#[inline]
#[track_caller]
pub fn get_max_teams() -> usize {
    team_defaults()[0]
}

/// Overrides `OMP_NUM_TEAMS`; 0 withdraws the override.
#[doc(alias = "omp_set_num_teams")]
pub fn set_num_teams(teams: usize) {
    control::set_num_teams(teams);
}

/// The team size for constructs without `thread_limit`, or 0 if the device chooses.
#[doc(alias = "omp_get_teams_thread_limit")]
#[inline]
#[track_caller]
pub fn get_teams_thread_limit() -> usize {
    team_defaults()[1]
}

/// Overrides `OMP_TEAMS_THREAD_LIMIT`; 0 withdraws the override.
#[doc(alias = "omp_set_teams_thread_limit")]
pub fn set_teams_thread_limit(threads: usize) {
    control::set_teams_thread_limit(threads);
}

/// Seconds since the first call, on the host.
///
/// ```
/// let start = omp::get_wtime();
/// std::thread::sleep(std::time::Duration::from_millis(20));
/// assert!(omp::get_wtime() - start > 0.01);
/// ```
#[doc(alias = "omp_get_wtime")]
pub fn get_wtime() -> f64 {
    static START: LazyLock<Instant> = LazyLock::new(Instant::now);
    START.elapsed().as_secs_f64()
}

/// The seconds between two ticks of [`get_wtime`]'s clock.
#[doc(alias = "omp_get_wtick")]
pub fn get_wtick() -> f64 {
    let tick = || {
        let start = Instant::now();
        std::iter::repeat_with(|| start.elapsed()).find(|elapsed| !elapsed.is_zero())
    };
    // The thread may be interrupted during one try.
    (0..16).filter_map(|_| tick()).min().unwrap_or_default().as_secs_f64()
}
