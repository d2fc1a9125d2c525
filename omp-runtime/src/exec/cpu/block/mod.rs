//! The threads of a `parallel` block, or of one team of a bare region, on host cores.
//!
//! Each thread is a coroutine with a [stack](super::stacks) of its own. The host thread that runs the team is
//! their *carrier*: it resumes one at a time, in the order of their numbers, each until it pauses or ends.
//!
//! **Barriers.** A thread pauses at a barrier, and at an exchange within its warp. When no thread can go on,
//! the [`Schedule`] lets all pass if all wait at the same barrier. Otherwise they never will, and the block fails.
//!
//! **Progress.** A thread may wait for another in any way. If the runtime sees the wait (a lock, `flush`,
//! `atomic read`), the thread pauses now and then. If not (a loop on one of `std`'s atomics, a `Mutex`), it keeps
//! its carrier. The [`watchdog`] notices that, and moves the other threads to new carriers, which last until the
//! block ends. So a block's threads can run at the same time, and one that has paused can wake on another host thread.
//!
//! **Thread-locals.** The optimiser assumes that a function stays on one host thread, and keeps a thread-local's
//! address across calls. So only functions that are never inlined, and do not pause, touch [`RUNNING`]. A [`Place`]
//! may be read through a stale address: all carriers have the same, and none changes it during the block.
//!
//! **Panics.** The first panic is kept. Threads that have not started never do, and the others unwind from
//! their pauses. When all have ended, the team's own carrier goes on with that panic.

mod schedule;
mod watchdog;

use std::any::TypeId;
use std::cell::Cell;
use std::panic::{self, AssertUnwindSafe, Location};
use std::sync::atomic::Ordering;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Instant;
use std::{mem, ptr, thread};

use corosensei::{Coroutine, CoroutineResult, Yielder};

pub(crate) use self::schedule::Offer;
use self::schedule::{Answer, Barrier, Failure, Pause, Schedule, Turn};
use super::place::Own;
use super::stacks::Stacks;
use super::team::Commons;
use super::{Panic, Place, abandon, crew};
use crate::exec::{DIVERGED, grid};

/// The carrier that is the team's own host thread.
const HOME: usize = 0;

/// It is resumed with `None` if the block has failed.
type Thread = Coroutine<Option<Answer>, Pause, Result<(), Panic>>;

/// What the carriers and the watchdog share. A host thread uses the same one for block after block.
#[derive(Default)]
struct Block {
    state: Mutex<State>,
    /// Tells idle carriers that threads have become ready, or that the block has ended.
    changed: Condvar,
    commons: Commons,
}

#[derive(Default)]
struct State {
    /// `None` between blocks.
    work: Option<Work>,
    schedule: Schedule<Thread>,
    stacks: Stacks,
    /// Whether a block has started since the watchdog last looked.
    was_used: bool,
    /// When the watchdog first added a carrier.
    helped_since: Option<Instant>,
}

// SAFETY: the body is `Sync`, and what it and the place point to outlives the block. A paused thread's locals
// move with it, and stay its own. Only a borrow of a thread-local would not, and no device has those:
// docs/architecture.md lists that among what is trusted.
unsafe impl Send for State {}

#[derive(Clone, Copy)]
struct Work {
    body: *const (dyn Fn(usize) + Sync),
    /// Tells this block from the program's others.
    construct: TypeId,
    extents: [u32; 3],
    place: Place,
}

/// What a thread knows of itself. It lies on that thread's stack.
struct Running<'a> {
    block: *const Block,
    yielder: &'a Yielder<Option<Answer>, Pause>,
    coordinates: [u32; 3],
    own: Own,
}

thread_local! {
    /// The thread that this carrier is running, or null.
    static RUNNING: Cell<*const Running<'static>> = const { Cell::new(ptr::null()) };
    static SPARE_BLOCK: Cell<Option<Arc<Block>>> = const { Cell::new(None) };
}

/// Calls `body` with each thread number of a team that has these extents, as that thread.
#[track_caller]
pub(crate) fn run<F: Fn(usize) + Sync>(place: Place, extents: [u32; 3], body: F) {
    run_erased(place, extents, typeid::of::<F>(), &body);
}

#[track_caller]
fn run_erased(place: Place, extents: [u32; 3], construct: TypeId, body: &(dyn Fn(usize) + Sync)) {
    if thread::panicking() {
        // SAFETY: `body` is `Sync`, and what the place points to outlives the block.
        return unsafe { crew::stand_in(&|| run_erased(place, extents, construct, body)) };
    }
    let place = Place { thread: None, threads: extents[0] as usize, ..place };
    let _outer = place.enter();
    // SAFETY: only the lifetime changes. `carry` does not unwind, and returns when all threads have ended.
    let body = unsafe { mem::transmute::<&(dyn Fn(usize) + Sync), *const (dyn Fn(usize) + Sync)>(body) };
    let block = SPARE_BLOCK.try_with(Cell::take).ok().flatten().unwrap_or_else(watchdog::watched_block);

    let mut state = block.lock();
    state.work = Some(Work { body, construct, extents, place });
    state.schedule.start(extents.iter().product::<u32>() as usize);
    state.stacks = Stacks::of_worker(place.worker);
    state.was_used = true;
    block.commons.next_in_order.store(0, Ordering::Relaxed);
    watchdog::wake();

    let mut state = block.carry(HOME, state);
    state.work = None;
    mem::take(&mut state.stacks).keep_for_worker();
    let (failure, helped_since) = (state.schedule.take_failure(), state.helped_since);
    drop(state);
    match helped_since {
        // The other carriers may not have left yet, so the next block cannot have this one's state.
        Some(since) => watchdog::note_help(construct, since.elapsed()),
        None => _ = SPARE_BLOCK.try_with(|spare| spare.set(Some(block))),
    }
    if let Some(failure) = failure {
        failure.raise();
    }
}

impl Failure {
    #[track_caller]
    fn raise(self) -> ! {
        match self {
            Self::Panic(panic) => panic.resume(),
            Self::NoStack(error) => panic!("{error}"),
            Self::Barrier { location, arrived, of } => panic!("{DIVERGED} ({location}): only {arrived} of {of} do"),
            Self::Exchange => panic!("not all lanes of the mask reach this shuffle or ballot"),
        }
    }
}

impl Block {
    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Runs the threads of `carrier` as they become ready, until all of the block's have ended.
    fn carry<'a>(&'a self, carrier: usize, mut state: MutexGuard<'a, State>) -> MutexGuard<'a, State> {
        let outer = RUNNING.get();
        loop {
            // The first thread to unwind would end the process, before the cause is told.
            if cfg!(panic = "abort")
                && let Some(failure) = state.schedule.take_failure()
            {
                failure.raise();
            }
            let Some(Turn { number, paused, answer }) = state.schedule.next_turn(carrier) else {
                if state.schedule.take_news() {
                    self.changed.notify_all();
                }
                if state.schedule.has_ended() {
                    return state;
                }
                state = self.changed.wait(state).unwrap_or_else(PoisonError::into_inner);
                continue;
            };
            let Some(mut thread) = paused.or_else(|| self.start(number, &mut state)) else {
                state.schedule.end(number);
                continue;
            };
            let has_news = state.schedule.take_news();
            drop(state);
            if has_news {
                self.changed.notify_all();
            }
            let outcome = thread.resume(answer);
            RUNNING.set(outer);
            state = self.lock();
            match outcome {
                CoroutineResult::Yield(why) => {
                    // Until now, each thread has left its stack to the next.
                    let count = state.schedule.len();
                    state.stacks.reserve(count);
                    state.schedule.pause(number, thread, why);
                }
                CoroutineResult::Return(result) => {
                    state.stacks.put_back(thread.into_stack());
                    if let Err(panic) = result {
                        state.schedule.fail(Failure::Panic(panic));
                    }
                    state.schedule.end(number);
                }
            }
        }
    }

    /// `None` if the block has failed, or now does.
    fn start(&self, number: usize, state: &mut State) -> Option<Thread> {
        let Work { body, extents, .. } = state.work.filter(|_| !state.schedule.has_failed())?;
        let stack = state.stacks.take().map_err(|error| state.schedule.fail(Failure::NoStack(error))).ok()?;
        let block = ptr::from_ref(self);
        Some(Coroutine::with_stack(stack, move |yielder, _| {
            let running = Running { block, yielder, coordinates: grid::coordinates(number, extents), own: Own::new() };
            set_running(&running);
            // SAFETY: `run_erased` has the body until this thread has ended.
            panic::catch_unwind(AssertUnwindSafe(|| unsafe { (*body)(number) })).map_err(Panic::caught)
        }))
    }
}

#[inline(never)]
fn set_running(running: &Running) {
    RUNNING.set(ptr::from_ref(running).cast());
}

/// The caller, if it is a thread of a block.
#[inline(never)]
fn running<'a>() -> Option<&'a Running<'a>> {
    // SAFETY: it is set only while its thread runs, so it leads to the base of the caller's own stack.
    unsafe { RUNNING.get().cast::<Running>().as_ref() }
}

/// Outside a block there is no one to wait for.
///
/// It is inlined, since the processor mispredicts each return that follows a change of stacks.
#[inline]
fn pause(why: Pause) -> Answer {
    // A host thread counts its panics, so a thread that is unwinding must stay on its carrier.
    let Some(running) = running().filter(|_| !thread::panicking()) else { return Answer::default() };
    let answer = running.yielder.suspend(why);
    set_running(running);
    answer.unwrap_or_else(|| abandon())
}

/// Where the calling thread of a block stands in its team.
#[inline]
pub(super) fn coordinates() -> [u32; 3] {
    running().map_or([0; 3], |running| running.coordinates)
}

pub(super) fn own<'a>() -> Option<&'a Own> {
    running().map(|running| &running.own)
}

pub(super) fn let_others_run() {
    pause(Pause::Wait);
}

#[inline]
#[track_caller]
pub(crate) fn wait_at_barrier(number: u32) {
    pause(Pause::Barrier(Barrier { number, location: Location::caller() }));
}

/// Waits until all lanes of the offer's mask have made theirs.
#[inline]
pub(crate) fn exchange_in_warp(offer: Offer) -> Answer {
    pause(Pause::Exchange(offer))
}

pub(super) fn commons<'a>() -> Option<&'a Commons> {
    // SAFETY: each carrier holds the block while it runs a thread.
    running().map(|running| unsafe { &(*running.block).commons })
}
