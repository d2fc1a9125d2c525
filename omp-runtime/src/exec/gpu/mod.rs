//! Code that runs on a GPU.
//!
//! Host and device share one compilation, so this module exists in every build. Only `cargo omp`
//! gives the hooks a meaning; without it, [`is_running`] is false and nothing else here is reached.
//!
//! **The panic flag.** A thread that panics swaps [`LaunchState::panicked`] to 1. The one that found 0 writes the
//! report, and each then exits: a trap would spoil the device. No other thread is told, so those that wait for none run
//! to their ends. The host sees the flag after the launch, takes no result of it, and clears the locks that it left set.
//!
//! **Later kernels** that were queued before the host could look read that flag first, and [halt](halts).
//!
//! **Barriers.** The hardware lets a team through a barrier once the missing threads have exited, and the rest would then
//! read what those never wrote. So in a kernel that can exit, the linker has each [`barrier`] count who arrives, and all
//! exit if one is missing. A bare region's threads may end early by mistake too, so its [`block_barrier`] panics instead.
//! Where threads run in lockstep, none may end before the others' barrier. There the linker has an exit mark the thread
//! as failed and skip to a vote, at which its whole team leaves.
//!
//! **Other waits** go through [`sleep`], which exits if the flag is set, since the lock or value may never come.

mod backoff;
#[cfg(omp_gpu)]
mod builtins;
pub(crate) mod fault;
mod frames;
mod halt;
#[cfg(omp_gpu)]
mod maths;
mod message;
#[cfg(omp_gpu)]
mod notes;
pub(crate) mod output;
#[cfg(omp_gpu)]
pub(super) mod panic;
mod scope;
#[cfg(omp_gpu)]
mod sse;
mod turns;
mod warp;

use std::sync::atomic::{AtomicU32, Ordering};

pub(crate) use backoff::Backoff;
pub(crate) use frames::Frames;
pub(crate) use halt::halts;
pub(crate) use omp_abi::hooks::{self, atomic_add_f32, atomic_add_f64};
pub(crate) use scope::Scope;
pub(crate) use turns::{MOST_SEATS, Turns, Warp};
pub(crate) use warp::{Lanes, MOST_WARPS, Ones, Words};

use omp_abi::symbols::IS_SYSTEM_SCOPE_OFFSET;

use crate::exec::geometry::Mode;
use crate::exec::grid::{Grid, Position};
use crate::exec::standing::{Levels, Standing};
use crate::exec::sync::CriticalLocks;

/// Device memory that all threads of a launch share. A launch leaves it as it found it, unless it panics.
#[repr(C)]
pub(crate) struct LaunchState {
    pub panicked: AtomicU32,
    pub finished_teams: AtomicU32,
    pub fault: *mut u8,
    pub setup: Setup,
    pub mode: Mode,
    pub device: i32,
    /// How many devices there are.
    pub devices: i32,
    pub critical: CriticalLocks,
    /// For each spare copy of a reduction's section: 0, or one more than the number of the warp that has it.
    pub seats: [AtomicU32; MOST_SEATS],
}

/// The part of the launch state that the host writes before a launch, if it has changed.
#[repr(C)]
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Setup {
    pub scope: Scope,
    pub frames: Frames,
    pub turns: Turns,
    /// The bytes of stack that each thread's recursion may take.
    pub stack_budget: usize,
    pub output: output::Output,
    /// The defaults for `num_teams` and `thread_limit`.
    pub team_defaults: [Option<std::num::NonZero<u32>>; 2],
}

const _: () = assert!(std::mem::offset_of!(LaunchState, setup.scope.is_system) == IS_SYSTEM_SCOPE_OFFSET);

/// Whether the caller runs on a GPU.
#[inline(always)]
pub fn is_running() -> bool {
    hooks::is_gpu()
}

#[inline(always)]
pub(crate) fn id<T>() -> u128 {
    // SAFETY: a `TypeId` is 16 bytes of hash at run time.
    unsafe { std::mem::transmute(typeid::of::<T>()) }
}

macro_rules! registers {
    ($($name:ident: $hook:ident),*) => {$(
        #[inline(always)]
        pub(crate) fn $name() -> u32 {
            // SAFETY: it reads a register or is a constant; on the host it aborts.
            unsafe { hooks::$hook() }
        }
    )*};
}
registers!(thread: thread_x, threads: threads_x, team: team_x, teams: teams_x, warp_width: warp_width);

/// Whether the launch counts on each thread of this kernel to take several items.
#[inline(always)]
pub(crate) fn bundles() -> bool {
    // SAFETY: it only gives a constant; on the host it aborts.
    unsafe { hooks::bundles() }
}

/// Whether neighbouring threads share an access only if their indices plainly differ by their numbers.
#[inline(always)]
pub(crate) fn needs_plain_strides() -> bool {
    // SAFETY: it only gives a constant.
    cfg!(omp_gpu) && is_running() && unsafe { hooks::needs_plain_strides() }
}

#[inline(always)]
pub(crate) fn position() -> Position {
    use hooks::*;
    // SAFETY: they read registers; on the host they abort.
    unsafe {
        Position {
            grid: Grid { teams: [teams_x(), teams_y(), teams_z()], threads: [threads_x(), threads_y(), threads_z()] },
            team: [team_x(), team_y(), team_z()],
            thread: [thread_x(), thread_y(), thread_z()],
        }
    }
}

#[inline(always)]
pub(crate) fn launch_state<'a>() -> &'a LaunchState {
    // SAFETY: every launch has one; on the host it aborts.
    unsafe { hooks::launch_state().cast::<LaunchState>().as_ref_unchecked() }
}

/// Waits for the team. A thread that has panicked has exited, and then the others do too.
#[inline(always)]
pub(crate) fn barrier() {
    // SAFETY: the host reads nothing of a launch in which a thread has panicked.
    unsafe { hooks::barrier() }
}

/// The barrier of a bare region, whose threads may also be missing because they have ended.
#[inline(always)]
#[track_caller]
pub(crate) fn block_barrier() {
    // SAFETY: it only waits; on the host it aborts.
    let arrived = unsafe { hooks::barrier_count() };
    assert!(arrived == position().grid.team_size(), "not all threads of the team reach this barrier");
}

/// Pauses a wait for another thread, and ends it if one has panicked.
#[inline(always)]
pub(crate) fn sleep(nanoseconds: u32) {
    exit_after_panic();
    // SAFETY: it only waits; on the host it aborts.
    unsafe { hooks::sleep(nanoseconds) }
}

/// The same for a wait that no thread of the caller's team can end, which costs less where threads run in lockstep.
#[inline(always)]
pub(crate) fn sleep_for_other_team(nanoseconds: u32) {
    exit_after_panic();
    // SAFETY: it only waits; on the host it aborts.
    unsafe { hooks::sleep_for_other_team(nanoseconds) }
}

#[inline(always)]
fn exit_after_panic() {
    if launch_state().panicked.load(Ordering::Relaxed) != 0 {
        // SAFETY: as for `barrier`.
        unsafe { hooks::exit() }
    }
}

/// Marks a step that may be one turn of a wait for a thread of the same team.
#[inline(always)]
pub(crate) fn poll() {
    // SAFETY: it only waits; on the host it aborts.
    unsafe { hooks::yield_to_team() }
}

/// Tells the compiler, if `frozen`, that nothing reachable from `data` changes during the kernel.
#[inline(always)]
pub(crate) fn freeze<T>(data: *mut T, frozen: bool) -> *mut T {
    // SAFETY: the callers pass true only on a GPU, for shared borrows that reach no atomic.
    if frozen { unsafe { hooks::frozen(data.cast()) }.cast_mut().cast() } else { data }
}

/// Tells the compiler that `pointer` leads neither to a stack nor to team memory.
#[cfg(omp_gpu)]
#[inline(always)]
fn global<T>(pointer: *mut T) -> *mut T {
    // SAFETY: the callers have it from the launch state.
    unsafe { hooks::global(pointer.cast()) }.cast()
}

/// Uninitialised team memory for a `T`: the same for the same `Tag`.
#[inline(never)]
pub(crate) fn team_variable<Tag, T>() -> *mut T {
    // SAFETY: it only gives an address; on the host it aborts.
    unsafe { hooks::team_variable(size_of::<T>(), align_of::<T>(), id::<(Tag, T)>) }.cast()
}

/// A tag that says how long its team array is.
pub(crate) trait Length {
    const LEN: usize;
}

#[inline(never)]
pub(crate) fn team_array<Tag: Length, T>() -> *mut T {
    // SAFETY: as above.
    unsafe { hooks::team_variable(const { Tag::LEN * size_of::<T>() }, align_of::<T>(), id::<(Tag, *mut [T])>) }.cast()
}

#[inline(always)]
pub(crate) fn is_in_team_memory<T>(place: *const T) -> bool {
    // SAFETY: it only looks at the address; on the host it aborts.
    unsafe { hooks::is_in_team_memory(place.cast()) }
}

#[inline(always)]
pub(crate) fn dynamic_team_memory() -> *mut u8 {
    // SAFETY: it only gives an address; on the host it aborts.
    unsafe { hooks::dynamic_team_memory() }
}

/// What a team's threads are doing, for the routines and directives of the functions they call.
#[derive(Clone, Copy)]
pub(crate) struct Activity(u32);

impl Activity {
    const LOOP: u32 = 1 << 16;
    const BLOCK: u32 = 1 << 17;
    pub const TEAM_LEVEL: Self = Self(1);

    #[inline(always)]
    pub fn in_loop(threads: u32) -> Self {
        Self(threads | Self::LOOP)
    }

    #[inline(always)]
    pub fn in_block(threads: u32) -> Self {
        Self(threads | Self::BLOCK)
    }

    #[inline(always)]
    fn cell<'a>() -> &'a AtomicU32 {
        // SAFETY: it is aligned, and all accesses are atomic.
        unsafe { AtomicU32::from_ptr(team_variable::<Self, u32>()) }
    }

    #[inline(always)]
    fn is_asked() -> bool {
        // SAFETY: it only gives a constant; on the host it aborts.
        unsafe { hooks::is_activity_asked() }
    }

    /// For thread 0, while no other can ask.
    #[inline(always)]
    pub fn publish_alone(self) {
        if Self::is_asked() {
            Self::cell().store(self.0, Ordering::Relaxed);
        }
    }

    /// For all threads of the team, with a barrier since they last asked. It costs one more only in a
    /// kernel that asks.
    #[inline(always)]
    pub fn publish(self) {
        if Self::is_asked() {
            if thread() == 0 {
                self.publish_alone();
            }
            barrier();
        }
    }

    /// That of the caller's innermost team.
    #[inline(always)]
    pub fn current() -> Self {
        if Standing::current().is_alone() { Self::TEAM_LEVEL } else { Self::of_team() }
    }

    #[inline(always)]
    pub fn levels(self) -> Levels {
        if self.is_loop() || self.is_block() { Levels::NONE.inner(thread(), self.threads()) } else { Levels::NONE }
    }

    #[inline(always)]
    pub fn of_team() -> Self {
        // SAFETY: it does nothing; on the host it aborts.
        unsafe { hooks::ask_activity() };
        match launch_state().mode {
            Mode::Serial => Self::TEAM_LEVEL,
            Mode::Loop | Mode::Bare => Self::in_loop(threads()),
            Mode::Teams => Self(Self::cell().load(Ordering::Relaxed)),
        }
    }

    #[inline(always)]
    pub fn threads(self) -> u32 {
        self.0 & (Self::LOOP - 1)
    }

    #[inline(always)]
    pub fn is_loop(self) -> bool {
        self.0 & Self::LOOP != 0
    }

    #[inline(always)]
    pub fn is_block(self) -> bool {
        self.0 & Self::BLOCK != 0
    }
}
