//! Runs kernels on the host's cores, for the host and the emulated devices.

mod coroutines;
mod place;
pub(crate) mod pool;
mod simd;

use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

pub(crate) use coroutines::{as_coroutines, exchange_in_warp, wait_at_barrier};
use parking_lot::Mutex;
pub use place::Place;
pub(crate) use simd::{Vectors, portable};
use smallvec::SmallVec;

use crate::base::panic_place;
use crate::exec::Reducer;
use crate::exec::geometry::{Chunk, Geometry, Mode};
use crate::exec::hand::Hand;

/// Runs `work` as one worker of a launch, with team memory of its own.
pub(crate) fn as_worker<R>(place: Place, team_memory: usize, work: impl FnOnce() -> R) -> R {
    let mut memory = vec![0_u128; team_memory.div_ceil(16)];
    let team_memory = if memory.is_empty() { std::ptr::null_mut() } else { memory.as_mut_ptr().cast() };
    let _outer = Place { team_memory, ..place }.enter();
    work()
}

/// A copy between host memory and a stage, for which one core cannot keep up with the bus.
///
/// # Safety
///
/// As for `copy_nonoverlapping`.
pub(crate) unsafe fn copy_in_parallel(from: *const u8, to: *mut u8, bytes: usize) {
    const SMALLEST_SHARE: usize = 512 << 10;
    let shares = (bytes / SMALLEST_SHARE).clamp(1, pool::workers().min(8));
    let copy = |share: usize| {
        let (start, end) = (share * bytes / shares, (share + 1) * bytes / shares);
        // SAFETY: the caller's promise; the shares are apart.
        unsafe { from.add(start).copy_to_nonoverlapping(to.add(start), end - start) }
    };
    // SAFETY: `copy` only reads what it has captured, and cannot panic.
    unsafe { pool::run(shares, &copy) }
}

/// The payload with which a thread leaves a launch in which another has panicked.
struct Abandoned;

/// One turn of a wait for a lock, whose holder may have panicked, or be a coroutine of this thread.
pub(crate) fn back_off() {
    // SAFETY: the flag outlives the launch that this thread works for.
    if unsafe { Place::current().panicked.as_ref() }.is_some_and(|panicked| panicked.load(Ordering::Relaxed)) {
        panic::resume_unwind(Box::new(Abandoned));
    }
    coroutines::let_others_run();
    thread::yield_now();
}

/// Shares `len` iterations among the cores, and combines what `run` gives for the hand of each team or thread.
///
/// Which core runs what never changes the result: the stretches and the order of their
/// combination depend only on the clauses and on the number of host threads.
pub(crate) fn share<R: Reducer>(
    place: Place,
    geometry: &Geometry,
    len: usize,
    reducer: R,
    run: impl Fn(Hand) -> R::Partial,
) -> R::Partial {
    #[repr(align(64))]
    struct OwnLine<T>(Mutex<Option<T>>);
    let slots = if size_of::<R::Partial>() > 0 { pool::workers() } else { 0 };
    let mut partials = SmallVec::<[_; 16]>::new();
    partials.resize_with(slots, || OwnLine(Mutex::new(None)));
    let partials = &partials[..];
    share_erased(place, geometry, len, &move |worker, hand| {
        let partial = run(hand);
        if let Some(OwnLine(total)) = partials.get(worker) {
            let mut total = total.lock();
            *total = Some(total.map_or(partial, |total| R::combine(total, partial)));
        }
    });
    partials.iter().filter_map(|it| *it.0.lock()).reduce(R::combine).unwrap_or(reducer.identity())
}

fn share_erased(place: Place, geometry: &Geometry, len: usize, run: &dyn Fn(usize, Hand)) {
    let limits = geometry.work.limits;
    // A team is one thread, so the teams are what runs in parallel, unless there is just the one.
    let by_threads = geometry.work.mode == Mode::Loop && !limits.league;
    let (takers, chunk) = match (by_threads, limits.dist_schedule, limits.schedule) {
        (true, _, schedule) => (geometry.threads, schedule),
        (false, Chunk::Any, schedule @ Chunk::Of(_)) => (geometry.teams, schedule),
        (false, dist_schedule, _) => (geometry.teams, dist_schedule),
    };
    let takers = takers.map_or(pool::workers().min(len.max(1)), |takers| takers as usize);
    let chunk = chunk.len(len, takers).or(Chunk::Even.len(len, takers)).expect("an even share has a length");
    let busy = takers.min(len.div_ceil(chunk));
    let workers = busy.min(pool::workers());

    let (panicked, first_panic) = &(AtomicBool::new(false), Mutex::new(None));
    let place = Place { panicked, in_loop: geometry.work.mode == Mode::Loop, ..place };
    let team_memory = geometry.team_memory;
    // The closures hold values, since each pointer that a worker follows costs a miss in its cache.
    let work = move |worker: usize| {
        as_worker(Place { worker, ..place }, team_memory, || {
            let place = Place::current();
            for taker in worker * busy / workers..(worker + 1) * busy / workers {
                if by_threads {
                    Place { thread: (taker, takers), ..place }
                } else {
                    Place { team: (taker, takers), ..place }
                }
                .set();
                run(worker, Hand::deal(0..len, chunk, taker, takers));
            }
        });
    };
    let guarded = move |worker| {
        if let Err(payload) = panic::catch_unwind(AssertUnwindSafe(|| work(worker))) {
            first_panic.lock().get_or_insert((payload, panic_place::take()));
            panicked.store(true, Ordering::Relaxed);
        }
    };
    // SAFETY: a job's arguments and its space are `Sync`, and its partial results are `Send`.
    unsafe { pool::run(workers, &guarded) };
    if let Some((payload, place)) = first_panic.lock().take() {
        panic_place::set(place);
        panic::resume_unwind(payload);
    }
}
