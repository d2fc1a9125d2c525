//! The routines that tell which parallel constructs and tasks are around the caller.

use crate::base::control::Controls;
use crate::exec::cpu::Place;
use crate::exec::gpu;
use crate::exec::standing::{Levels, Standing};

/// How many parallel constructs are around the caller. A target region starts from 0.
#[doc(alias = "omp_get_level")]
#[inline]
pub fn get_level() -> usize {
    Levels::current().count as usize
}

/// How many of those have several threads: 0 or 1.
#[doc(alias = "omp_get_active_level")]
#[inline]
pub fn get_active_level() -> usize {
    usize::from(Levels::current().active > 0)
}

/// Whether a parallel construct around the caller has more than one thread.
#[doc(alias = "omp_in_parallel")]
#[inline]
pub fn in_parallel() -> bool {
    get_active_level() > 0
}

#[inline]
fn at_level(level: usize) -> Option<(usize, usize)> {
    let levels = Levels::current();
    (level <= levels.count as usize).then(|| levels.at(level as u32))
}

/// The number that the caller or its ancestor has at a level, or `None` past the caller's own.
#[doc(alias = "omp_get_ancestor_thread_num")]
#[inline]
pub fn get_ancestor_thread_num(level: usize) -> Option<usize> {
    at_level(level).map(|(thread, _)| thread)
}

/// The size of that thread's team.
#[doc(alias = "omp_get_team_size")]
#[inline]
pub fn get_team_size(level: usize) -> Option<usize> {
    at_level(level).map(|(_, threads)| threads)
}

/// The most levels that can have several threads.
#[doc(alias = "omp_get_supported_active_levels")]
#[inline]
pub fn get_supported_active_levels() -> usize {
    1
}

/// The most levels that may have several threads.
#[doc(alias = "omp_get_max_active_levels", alias = "omp_get_nested")]
#[inline]
pub fn get_max_active_levels() -> usize {
    usize::from(gpu::is_running() || Place::current().device.is_some() || !Controls::current().is_serial)
}

/// With 0, the host constructs of the calling thread have one thread each. More than is supported counts as that.
#[doc(alias = "omp_set_max_active_levels", alias = "omp_set_nested")]
#[track_caller]
pub fn set_max_active_levels(levels: usize) {
    super::routines::require_host("set_max_active_levels");
    Controls { is_serial: levels == 0, ..Controls::current() }.install();
}

/// Whether the caller is in a `task` or `taskloop` of its innermost team.
#[doc(alias = "omp_in_explicit_task")]
#[inline]
pub fn in_explicit_task() -> bool {
    Standing::current().is_in_task()
}

/// Whether that task, or one around it, has a `final` clause that is true.
#[doc(alias = "omp_in_final")]
#[inline]
pub fn in_final() -> bool {
    Standing::current().is_in_final()
}

/// The highest `priority` that counts. A task starts when it is made, so none does.
#[doc(alias = "omp_get_max_task_priority")]
#[inline]
pub fn get_max_task_priority() -> usize {
    0
}
