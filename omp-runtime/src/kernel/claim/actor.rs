//! Who makes a claim.

use std::cell::Cell;

use crate::kernel::construct::parallel::Thread;
use crate::kernel::construct::team::Team;

/// One of those that may run at once.
#[derive(Clone, Copy)]
pub struct Actor {
    /// The claims of actors up to this number have lapsed.
    pub(super) since: u64,
    pub(super) number: u64,
}

impl Actor {
    #[inline(always)]
    pub fn in_league(iteration: usize) -> Self {
        Self::after(0, iteration)
    }

    /// An iteration of a `parallel for` that has [started](Clock::start) at `since`.
    #[inline(always)]
    pub fn after(since: u64, iteration: usize) -> Self {
        Self { since, number: since.saturating_add(iteration as u64).saturating_add(1) }
    }
}

/// The numbers that a team's actors have had. Each GPU thread has one, and only the first's counts.
#[derive(Default)]
pub struct Clock(Cell<u64>);

// SAFETY: each GPU thread has its own, and on a CPU one thread runs the whole team.
unsafe impl Sync for Clock {}

impl Clock {
    /// Sets numbers aside for a construct's `actors`, and gives all threads the last number before them.
    /// Unless `is_checked`, they need not agree on it.
    #[inline(always)]
    pub fn start<Tag>(&self, team: Team, tag: Tag, is_checked: bool, actors: usize) -> u64 {
        team.uniform(
            tag,
            !is_checked,
            #[inline(always)]
            || self.0.replace(self.0.get().saturating_add(actors as u64)),
        )
    }
}

/// A thread of a `parallel` block, which is a new actor after each barrier.
pub struct Turn {
    since: Cell<u64>,
    thread: Thread,
}

impl Turn {
    #[inline(always)]
    pub fn new(since: u64, thread: Thread) -> Self {
        Self { since: Cell::new(since), thread }
    }

    #[inline(always)]
    pub fn actor(&self) -> Actor {
        Actor::after(self.since.get(), self.thread.number())
    }

    #[inline(always)]
    pub fn pass_barrier(&self, clock: &Clock) {
        let after = |since: u64| since.saturating_add(self.thread.count() as u64);
        self.since.set(after(self.since.get()));
        if self.thread.number() == 0 {
            clock.0.set(after(self.since.get()));
        }
    }
}
