//! The constructs that a thread has entered alone, for the routines and directives of the functions that it calls.
//!
//! A nested `parallel` has one thread, and a task runs where it is met. So neither starts anything: the thread only notes
//! where it stands. On host cores the note is in its [`Place`], or on its stack if it is a thread of a block. On a GPU
//! it is in team memory, which the linker keeps only for the kernels that have such a construct.

use super::cpu::{self, Place};
use super::geometry::MAX_THREADS;
use super::gpu::{self, Activity, hooks};

/// The number of teams that the thread has to itself, and above that some flags.
#[derive(Clone, Copy, Default)]
pub(crate) struct Standing(u16);

impl Standing {
    pub const NONE: Self = Self(0);
    const IN_TASK: u16 = 1 << 13;
    const IN_FINAL: u16 = 1 << 14;
    /// It is in an iteration that runs whole in its turn.
    const IN_TURN: u16 = 1 << 15;

    #[inline(always)]
    fn note_on_gpu() -> Option<*mut Self> {
        // SAFETY: it only gives a constant; on the host it aborts.
        let is_kept = unsafe { hooks::is_standing_kept() };
        is_kept.then(|| {
            let all = gpu::team_variable::<Self, [Self; MAX_THREADS as usize]>();
            all.cast::<Self>().wrapping_add(gpu::position().rank() as usize)
        })
    }

    #[inline(always)]
    pub fn current() -> Self {
        if gpu::is_running() {
            // SAFETY: the note is this thread's own, and its kernel starts by setting it.
            Self::note_on_gpu().map_or(Self::NONE, |note| unsafe { *note })
        } else {
            Place::standing()
        }
    }

    #[inline(always)]
    pub fn set(self) {
        if !gpu::is_running() {
            Place::set_standing(self);
        } else if let Some(note) = Self::note_on_gpu() {
            // SAFETY: the note is this thread's own.
            unsafe { *note = self };
        }
    }

    #[inline(always)]
    fn own_teams(self) -> u16 {
        self.0 & (Self::IN_TASK - 1)
    }

    /// Whether the innermost team has just this thread, whatever the launch has.
    #[inline(always)]
    pub fn is_alone(self) -> bool {
        self.own_teams() != 0
    }

    /// That of another thread, which runs a task that this one has made.
    pub fn in_task(self) -> Self {
        Self(self.0 & Self::IN_FINAL | Self::IN_TASK)
    }

    #[inline(always)]
    pub fn is_in_task(self) -> bool {
        self.0 & Self::IN_TASK != 0
    }

    #[inline(always)]
    pub fn is_in_final(self) -> bool {
        self.0 & Self::IN_FINAL != 0
    }
}

/// While it lives, its thread is in one more construct.
pub struct Inside(Standing);

impl Inside {
    #[inline(always)]
    fn enter(change: impl FnOnce(Standing) -> u16) -> Self {
        if gpu::is_running() {
            // SAFETY: it does nothing; on the host it aborts.
            unsafe { hooks::mark_standing() };
        }
        let outer = Standing::current();
        Standing(change(outer)).set();
        Self(outer)
    }

    /// A `parallel` whose team is just this thread.
    #[inline(always)]
    pub fn own_team() -> Self {
        Self::enter(|outer| outer.own_teams().wrapping_add(1).min(Standing::IN_TASK - 1))
    }

    #[inline(always)]
    pub fn task(is_final: bool) -> Self {
        if !gpu::is_running() {
            // Iterations that ran side by side would share the note.
            cpu::depend();
        }
        Self::enter(|outer| outer.0 | Standing::IN_TASK | if is_final { Standing::IN_FINAL } else { 0 })
    }

    /// An iteration that runs whole in its turn, so that the functions which it calls may have `ordered` blocks.
    #[inline(always)]
    pub fn turn() -> Self {
        Self::enter(|outer| outer.0 | Standing::IN_TURN)
    }
}

impl Drop for Inside {
    #[inline(always)]
    fn drop(&mut self) {
        self.0.set();
    }
}

/// Starts an `ordered` block whose loop is in another function.
#[inline(always)]
#[track_caller]
pub fn require_turn() {
    let levels = Levels::current();
    assert!(
        Standing::current().0 & Standing::IN_TURN != 0 || levels.at(levels.count).1 == 1,
        "this `ordered` must be called from a loop that has the `ordered` clause, and no `ordered` block of its own"
    );
}

/// The parallel constructs around a thread.
#[derive(Clone, Copy)]
pub(crate) struct Levels {
    pub count: u32,
    /// The one that has several threads, counted from 1, or 0 if none has.
    pub active: u32,
    /// The number there of the thread or its ancestor, and how many there are.
    thread: (u32, u32),
}

impl Levels {
    pub const NONE: Self = Self { count: 0, active: 0, thread: (0, 1) };

    #[inline]
    pub fn current() -> Self {
        let launched = if gpu::is_running() { Activity::of_team().levels() } else { Place::current().levels() };
        Self { count: launched.count.wrapping_add(Standing::current().own_teams().into()), ..launched }
    }

    /// Those of a thread of a construct in these.
    #[inline]
    pub fn inner(self, thread: u32, threads: u32) -> Self {
        let count = self.count.wrapping_add(1);
        if threads > 1 { Self { count, active: count, thread: (thread, threads) } } else { Self { count, ..self } }
    }

    /// The thread's number at a level, and the size of its team.
    #[inline]
    pub fn at(self, level: u32) -> (usize, usize) {
        if level == self.active { (self.thread.0 as usize, self.thread.1 as usize) } else { (0, 1) }
    }
}
