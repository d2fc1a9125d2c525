//! The threads of a parallel construct that stands in host code.
//!
//! They start from the control variables of the thread that met the construct. Those of a `parallel` block are a
//! [crew](super::crew), and so run at once and may block.
//!
//! **Barriers.** A thread that arrives checks that those before it wait at the same barrier, and the last lets all
//! pass. The block's end counts as one, so a thread that skips a barrier panics, and none waits for ever.

use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::{hint, thread};

use parking_lot::{Condvar, Mutex};

use super::team::{Commons, END};
use super::{Panic, Place, abandon, crew, pool};
use crate::base::control::Controls;
use crate::base::error::swap_catching;
use crate::exec::DIVERGED;

/// How often a thread that has a core to itself looks at a barrier before it sleeps.
const SPINS: usize = 2000;

/// What all threads of one construct share.
pub(crate) struct HostTeam {
    controls: Controls,
    is_catching: bool,
    /// Whether each thread of a loop needs a host thread of its own.
    pub(super) may_block: bool,
    pub(super) thread_limit: usize,
    /// Whether its threads stand in for those of the team around a `taskloop`.
    pub(super) shares_tasks: bool,
}

/// Gives a thread its own settings back when dropped.
pub(super) struct Joined(Controls, bool);

impl HostTeam {
    /// For a construct that the calling thread has met.
    pub(crate) fn new(may_block: bool, thread_limit: usize) -> Self {
        let is_catching = swap_catching(false);
        swap_catching(is_catching);
        Self { controls: Controls::current(), is_catching, may_block, thread_limit, shares_tasks: false }
    }

    pub(crate) fn for_tasks(thread_limit: usize) -> Self {
        Self { shares_tasks: true, ..Self::new(false, thread_limit) }
    }

    pub(super) fn join(&self) -> Joined {
        Joined(self.controls.install(), swap_catching(self.is_catching))
    }
}

impl Drop for Joined {
    fn drop(&mut self) {
        self.0.install();
        swap_catching(self.1);
    }
}

/// One run of a `parallel` block.
#[derive(Default)]
pub(super) struct Gathering {
    count: usize,
    /// How many wait, and at which barrier.
    waiting: Mutex<(usize, u32)>,
    passed: AtomicUsize,
    has_failed: AtomicBool,
    changed: Condvar,
    pub commons: Commons,
}

/// Calls `body` with each number below `count`, as that thread of a block.
pub(super) fn run_block(place: Place, count: usize, body: &(dyn Fn(usize) + Sync)) {
    if thread::panicking() {
        // SAFETY: `body` is `Sync`, and what the place points to outlives the block.
        return unsafe { crew::stand_in(&|| run_block(place, count, body)) };
    }
    let (gathering, first_panic) = (&Gathering { count, ..Gathering::default() }, Mutex::new(None));
    let place = Place { threads: count, gathering, panicked: &gathering.has_failed, ..place };
    let work = |number: usize| {
        let outcome = panic::catch_unwind(AssertUnwindSafe(|| {
            let _outer = Place { thread: Some(number), ..place }.enter();
            body(number);
            gathering.wait(END);
        }));
        if let Err(payload) = outcome {
            first_panic.lock().get_or_insert(Panic::caught(payload));
            gathering.fail();
        }
    };
    // SAFETY: `body` is `Sync`, what the place points to outlives the block, and `work` catches all panics.
    unsafe { crew::run(count, &work) };
    if let Some(panic) = first_panic.into_inner() {
        panic.resume();
    }
}

impl Gathering {
    #[track_caller]
    pub fn wait(&self, barrier: u32) {
        if thread::panicking() {
            return;
        }
        let mut waiting = self.waiting.lock();
        let passed = self.passed.load(Ordering::Relaxed);
        if self.has_failed.load(Ordering::Relaxed) {
            abandon();
        }
        assert!(waiting.0 == 0 || waiting.1 == barrier, "{DIVERGED}");
        *waiting = ((waiting.0 + 1) % self.count, barrier);
        if waiting.0 == 0 {
            self.passed.store(passed.wrapping_add(1), Ordering::Release);
            self.changed.notify_all();
            return;
        }
        drop(waiting);
        let is_open = || self.passed.load(Ordering::Acquire) != passed;
        let spins = if self.count <= pool::workers() { SPINS } else { 0 };
        (0..spins).take_while(|_| !is_open()).for_each(|_| hint::spin_loop());
        if !is_open() {
            self.changed
                .wait_while(&mut self.waiting.lock(), |_| !is_open() && !self.has_failed.load(Ordering::Relaxed));
        }
        if !is_open() {
            abandon();
        }
    }

    fn fail(&self) {
        let _waiting = self.waiting.lock();
        self.has_failed.store(true, Ordering::Relaxed);
        self.changed.notify_all();
    }
}
