//! What the threads of a `parallel` block do together on host cores: as [coroutines](super::block) in a region, and as
//! [host threads](super::host_team) outside one.

use std::any::Any;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use parking_lot::Mutex;

use super::{Place, block, host_team};
use crate::exec::Reducer;
use crate::exec::sync::Lock;

/// Stands for the end of the block among the barriers' numbers.
pub(crate) const END: u32 = u32::MAX;

/// What the threads of a block share.
#[derive(Default)]
pub(crate) struct Commons {
    /// The thread whose call of [`total`] comes next.
    pub(super) next_in_order: AtomicUsize,
    /// What the threads before it have combined.
    running_total: Mutex<Option<Box<dyn Any + Send>>>,
    /// The iteration whose `ordered` block comes next.
    pub turn: AtomicUsize,
    /// Keeps apart the `ordered` blocks of an iteration that has several from those of the next.
    pub ordered: Lock,
    /// What thread 0 shows the others between two barriers.
    pub posted: Mutex<Option<Arc<dyn Any + Send + Sync>>>,
}

/// Calls `body` with each number below `count`, as that thread.
#[track_caller]
pub(crate) fn run<F: Fn(usize) + Sync>(count: u32, body: F) {
    let place = Place::current();
    match place.host_team() {
        Some(_) => host_team::run_block(place, count as usize, &body),
        None => block::run(place, [count, 1, 1], body),
    }
}

#[inline]
#[track_caller]
pub(crate) fn wait_at_barrier(number: u32) {
    // SAFETY: a block has its gathering until all of its threads have ended.
    match unsafe { Place::current().gathering.as_ref() } {
        Some(gathering) => gathering.wait(number),
        None => block::wait_at_barrier(number),
    }
}

/// Whether the caller's block stands in host code.
pub(crate) fn has_host_threads() -> bool {
    !Place::current().gathering.is_null()
}

/// Those of the caller's block, if it is in one.
pub(crate) fn commons<'a>() -> Option<&'a Commons> {
    // SAFETY: a block has its gathering until all of its threads have ended.
    unsafe { Place::current().gathering.as_ref() }.map(|gathering| &gathering.commons).or_else(block::commons)
}

/// Combines the threads' partial results in their order, and gives the last thread the total. All `count` threads call it,
/// between barriers.
pub(crate) fn total<R: Reducer<Partial: 'static>>(number: usize, count: usize, own: R::Partial) -> Option<R::Partial> {
    let Some(Commons { next_in_order: next, running_total, .. }) = commons() else { return Some(own) };
    while next.load(Ordering::Acquire) != number {
        super::back_off();
    }
    let before = running_total.lock().take().filter(|_| number > 0);
    let total = before.map_or(own, |it| R::combine(*it.downcast().expect("all are in one construct"), own));
    let is_last = number + 1 == count;
    *running_total.lock() = (!is_last).then(|| Box::new(total) as _);
    next.store(if is_last { 0 } else { number + 1 }, Ordering::Release);
    is_last.then_some(total)
}
