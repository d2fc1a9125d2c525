//! `ordered`: the iterations of a loop take turns, in the order of their numbers.
//!
//! Each thread takes its iterations in that order too, so the one whose turn it is never waits. The loop ends in
//! a barrier, so a block has one turnstile in use at a time.

use std::sync::atomic::{AtomicUsize, Ordering};

use super::flat::Iteration;
use super::parallel::Thread;
use crate::exec::{cpu, gpu};

/// The number of the iteration whose turn it is.
#[derive(Clone, Copy)]
pub struct Turnstile<'a>(&'a AtomicUsize);

impl<'a> Turnstile<'a> {
    /// `room` serves a thread that is alone.
    ///
    /// # Safety
    ///
    /// All threads of the block call it, and `Tag` is this call's own.
    #[inline(always)]
    #[track_caller]
    pub unsafe fn new<Tag>(thread: Thread, _: Tag, barrier: u32, room: &'a AtomicUsize) -> Self {
        let next = match thread.is_on_gpu() {
            _ if thread.count() == 1 => room,
            // SAFETY: the word is this call's own, and all accesses to it are atomic.
            true => unsafe { AtomicUsize::from_ptr(gpu::team_variable::<Tag, usize>()) },
            false => cpu::team::commons().map_or(room, |commons| &commons.turn),
        };
        if thread.number() == 0 {
            next.store(0, Ordering::Relaxed);
        }
        thread.barrier(barrier);
        Self(next)
    }

    /// Waits until the earlier iterations have had their turns, and says whether this one has yet to.
    #[inline(always)]
    pub fn wait(self, iteration: Iteration) -> bool {
        let mut backoff = gpu::Backoff::NEW;
        loop {
            match self.0.load(Ordering::Acquire) {
                next if next >= iteration.number => return next == iteration.number,
                _ if gpu::is_running() => backoff.pause(),
                _ => cpu::back_off(),
            }
        }
    }

    /// Ends the iteration's turn, if it has not done so.
    #[inline(always)]
    pub fn pass(self, iteration: Iteration) {
        if self.wait(iteration) {
            self.0.store(iteration.number.wrapping_add(1), Ordering::Release);
        }
    }
}
