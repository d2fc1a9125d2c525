//! The threads of a `parallel` block or of a bare region, as coroutines of the one host thread that runs their team.

use std::cell::{Cell, RefCell};
use std::panic::Location;
use std::ptr;

use corosensei::stack::DefaultStack;
use corosensei::{Coroutine, CoroutineResult, Yielder};

use super::Place;
use crate::exec::DIVERGED;

const WARP: usize = crate::exec::gpu::WARP as usize;

/// Half the most that a GPU thread can have, and room for a panic's backtrace.
const STACK_BYTES: usize = 256 << 10;

/// Why a thread has stopped.
#[derive(Clone, Copy, PartialEq)]
enum Pause {
    Barrier(u32, &'static Location<'static>),
    /// It waits for these lanes of its warp.
    Warp(u32),
    /// It can go on.
    Ready,
}

thread_local! {
    static RUNNING: Cell<*const Yielder<(), Pause>> = const { Cell::new(ptr::null()) };
    /// What each thread offers to its warp.
static OFFERS: RefCell<Vec<[u64; WARP]>> = const { RefCell::new(Vec::new()) };
static SPARE_STACKS: RefCell<Vec<DefaultStack>> = const { RefCell::new(Vec::new()) };
}

/// Outside a `parallel` block there is no one to wait for.
fn pause(why: Pause) {
    let yielder = RUNNING.replace(ptr::null());
    // SAFETY: it is set only while its coroutine runs.
    if let Some(running) = unsafe { yielder.as_ref() } {
        running.suspend(why);
        RUNNING.set(yielder);
    }
}

#[track_caller]
pub(crate) fn wait_at_barrier(number: u32) {
    pause(Pause::Barrier(number, Location::caller()));
}

pub(super) fn let_others_run() {
    pause(Pause::Ready);
}

/// Gives what each of the lanes in `mask` has offered, in the warp of the thread `rank`.
pub(crate) fn exchange_in_warp(rank: u32, mask: u32, offer: u64) -> [u64; WARP] {
    let (warp, lane) = (rank as usize / WARP, rank as usize % WARP);
    OFFERS.with_borrow_mut(|offers| {
        offers.resize(offers.len().max(warp + 1), [0; WARP]);
        offers[warp][lane] = offer;
    });
    pause(Pause::Warp(mask));
    let offers = OFFERS.with_borrow(|offers| offers[warp]);
    // No lane makes its next offer before all have read this one.
    pause(Pause::Warp(mask));
    offers
}

/// Lets the lanes go on that have all come to an exchange. An ended thread has no state.
fn release_lanes(warp: &mut [Option<Pause>]) {
    for lane in 0..warp.len() {
        let Some(Pause::Warp(mask)) = warp[lane] else { continue };
        let lanes = (0..warp.len()).filter(|lane| mask >> lane & 1 == 1);
        if lanes.clone().all(|lane| warp[lane] == Some(Pause::Warp(mask))) {
            lanes.for_each(|lane| warp[lane] = Some(Pause::Ready));
        }
    }
}

/// Runs `body` for each thread number, in its `place`, and gives the results in order.
#[track_caller]
pub(crate) fn as_coroutines<R>(count: usize, place: &dyn Fn(usize) -> Place, body: &dyn Fn(usize) -> R) -> Vec<R> {
    struct Stopped;
    impl Drop for Stopped {
        fn drop(&mut self) {
            RUNNING.set(ptr::null());
        }
    }

    let _outer = Place::current().enter();
    let start = |number| {
        let stack = SPARE_STACKS.with_borrow_mut(Vec::pop);
        let stack = stack.unwrap_or_else(|| DefaultStack::new(STACK_BYTES).expect("no memory for a thread's stack"));
        let run = move |yielder: &Yielder<(), Pause>, ()| {
            let _stopped = Stopped;
            RUNNING.set(yielder);
            body(number)
        };
        // SAFETY: the coroutine has ended or been unwound when this function returns.
        unsafe { Coroutine::with_stack_unchecked(stack, run) }
    };
    let mut threads: Vec<_> = (0..count).map(start).collect();
    let mut states = vec![Some(Pause::Ready); count];
    let mut results: Vec<_> = (0..count).map(|_| None).collect();
    loop {
        for (number, state) in states.iter_mut().enumerate().filter(|(_, state)| **state == Some(Pause::Ready)) {
            place(number).set();
            *state = match threads[number].resume(()) {
                CoroutineResult::Yield(why) => Some(why),
                CoroutineResult::Return(result) => {
                    results[number] = Some(result);
                    None
                }
            };
        }
        states.chunks_mut(WARP).for_each(release_lanes);
        if states.contains(&Some(Pause::Ready)) {
            continue;
        }
        let Some(&first) = states.iter().flatten().next() else { break };
        let Pause::Barrier(barrier, location) = first else {
            panic!("not all lanes of the mask reach this shuffle or ballot")
        };
        let arrived =
            states.iter().filter(|state| matches!(state, Some(Pause::Barrier(other, _)) if *other == barrier)).count();
        assert!(arrived == count, "{DIVERGED} ({location}): only {arrived} of {count} do");
        states.fill(Some(Pause::Ready));
    }
    SPARE_STACKS.with_borrow_mut(|spare| spare.extend(threads.into_iter().map(Coroutine::into_stack)));
    results.into_iter().flatten().collect()
}
