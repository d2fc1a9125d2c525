//! The routines that number threads, as a region's nested `parallel` calls them.

use super::routines::{get_num_threads, get_thread_num};
use crate::exec::gpu;

/// Calls `routine`, unless it is one of those. Then this gives what it would in a team of one.
#[inline(always)]
pub fn in_own_team<F: Fn() -> R, R>(routine: &F) -> R {
    #[inline(always)]
    fn is<F, Other>(_: &F, _: Other) -> bool {
        gpu::id::<F>() == gpu::id::<Other>()
    }
    let answer: usize = match (is(routine, get_thread_num), is(routine, get_num_threads)) {
        (true, _) => 0,
        (_, true) => 1,
        _ => return routine(),
    };
    // SAFETY: both return a `usize`.
    unsafe { std::mem::transmute_copy(&answer) }
}
