//! Runs kernels on the host's cores, for the host and the emulated devices.
//!
//! A launch's teams, or the threads of its one loop, are shared among the [`pool`]'s *workers*. A worker runs a team
//! by itself, so a `parallel for` in it is a plain loop. Only a [`block`] has threads that can wait for each other.
//!
//! **Panics.** A worker catches its panic, keeps it if it is the launch's first, and raises a flag. The others
//! finish their shares, but [`back_off`] and [`poll`] see the flag and unwind, since what they wait for may never
//! come. When all are done, the thread that launched goes on with the first panic.

pub(crate) mod block;
mod crew;
mod host_team;
mod lines;
#[cfg(any(omp_tuned, test))]
mod maths;
mod order;
mod place;
pub(crate) mod pool;
mod simd;
pub(crate) mod stacks;
pub(crate) mod statics;
pub(crate) mod team;

use std::any::Any;
use std::cell::Cell;
use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

pub(crate) use host_team::HostTeam;
pub(crate) use lines::{LINE, Lines};
pub use order::Order;
pub(crate) use order::{InOrder, Parallel, depend};
use parking_lot::Mutex;
pub use place::Place;
pub(crate) use simd::{HAS_PROVEN_COPY, Rounding, Vectors, portable};
use smallvec::SmallVec;

use crate::base::panic_place;
use crate::exec::Reducer;
use crate::exec::geometry::{Chunk, Geometry, Mode};
use crate::exec::hand::Hand;
use crate::types::Static;

/// Runs a kernel in `place`, on a device that has these statics at these addresses, and catches its panic.
pub(crate) fn run_kernel(
    place: Place,
    statics: impl Iterator<Item = (&'static Static, usize)>,
    kernel: impl FnOnce(Place),
) -> thread::Result<()> {
    // The launch has kept everything that the body borrows, and copies nothing after a panic.
    let caught = |place| panic::catch_unwind(AssertUnwindSafe(|| stacks::on_given_stack(|| kernel(place))));
    statics::with_copies(place, statics, caught)
}

/// Runs `work` as one worker of a launch, with team memory of its own.
pub(crate) fn as_worker<R>(place: Place, team_memory: usize, work: impl FnOnce() -> R) -> R {
    struct Leaving;
    impl Drop for Leaving {
        fn drop(&mut self) {
            stacks::leave_launch();
        }
    }

    let mut memory = vec![0_u128; team_memory.div_ceil(16)];
    let team_memory = if memory.is_empty() { std::ptr::null_mut() } else { memory.as_mut_ptr().cast() };
    let _outer = (Place { team_memory, ..place }.enter(), Leaving);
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
        // SAFETY: the share lies within both ranges, which are valid and apart, and no other share touches it.
        unsafe { from.add(start).copy_to_nonoverlapping(to.add(start), end - start) }
    };
    // SAFETY: `copy` only reads what it has captured, and cannot panic.
    unsafe { pool::run(shares, &copy, [Lines::NONE; 2]) }
}

/// A panic on its way to another host thread.
struct Panic {
    payload: Box<dyn Any + Send>,
    place: Option<String>,
}

impl Panic {
    fn caught(payload: Box<dyn Any + Send>) -> Self {
        Self { payload, place: panic_place::take() }
    }

    fn resume(self) -> ! {
        panic_place::set(self.place);
        panic::resume_unwind(self.payload)
    }
}

/// Unwinds, in silence, a thread of a launch that has failed.
fn abandon() -> ! {
    struct Abandoned;
    panic::resume_unwind(Box::new(Abandoned))
}

/// Lets the rest of the caller's block run, or ends its wait if the launch has failed.
fn step_aside() {
    // SAFETY: the flag outlives the launch that this thread works for.
    let panicked = unsafe { Place::current().panicked.as_ref() };
    if panicked.is_some_and(|panicked| panicked.load(Ordering::Relaxed)) && !thread::panicking() {
        abandon();
    }
    block::let_others_run();
}

/// One turn of a wait for another thread.
pub(crate) fn back_off() {
    step_aside();
    thread::yield_now();
}

/// A step that may or may not be a turn of such a wait, and so must be cheap.
#[inline(never)]
pub(crate) fn poll() {
    const PERIOD: u8 = 16;
    thread_local!(static POLLS: Cell<u8> = const { Cell::new(0) });
    if POLLS.replace((POLLS.get() + 1) % PERIOD) == 0 {
        step_aside();
    }
}

/// Shares `len` iterations among the cores, and combines what `run` gives for the hand of each team or thread.
///
/// Which core runs what never changes the result: the stretches and the order of their
/// combination depend only on the clauses and on the number of host threads.
pub(crate) fn share<R: Reducer>(
    place: Place,
    geometry: &Geometry,
    parameters: Lines,
    len: usize,
    reducer: R,
    run: impl Fn(Hand) -> R::Partial,
) -> R::Partial {
    #[repr(align(64))]
    struct OwnLine<T>(Mutex<Option<T>>);
    if const { size_of::<R::Partial>() == 0 } {
        share_erased(place, geometry, parameters, len, &move |_, hand| _ = run(hand));
        return reducer.identity();
    }
    let mut partials = SmallVec::<[_; 16]>::new();
    partials.resize_with(most_workers(place, geometry), || OwnLine(Mutex::new(None)));
    let partials = &partials[..];
    share_erased(place, geometry, parameters, len, &move |worker, hand| {
        let partial = run(hand);
        let mut total = partials[worker].0.lock();
        *total = Some(total.map_or(partial, |total| R::combine(total, partial)));
    });
    partials.iter().filter_map(|it| *it.0.lock()).reduce(R::combine).unwrap_or(reducer.identity())
}

fn may_block(place: Place) -> bool {
    place.host_team().is_some_and(|team| team.may_block)
}

fn most_workers(place: Place, geometry: &Geometry) -> usize {
    geometry.threads.filter(|_| may_block(place)).map_or_else(pool::workers, |threads| threads as usize)
}

fn share_erased(place: Place, geometry: &Geometry, parameters: Lines, len: usize, run: &dyn Fn(usize, Hand)) {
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
    let workers = busy.min(most_workers(place, geometry));

    let (panicked, first_panic) = &(AtomicBool::new(false), Mutex::new(None));
    let place = Place { panicked, in_loop: geometry.work.mode == Mode::Loop, ..place };
    let team_memory = geometry.team_memory;
    // The closures hold values, since each pointer that a worker follows costs a miss in its cache.
    let work = move |worker: usize| {
        as_worker(Place { worker, ..place }, team_memory, || {
            let place = Place::current();
            for taker in worker * busy / workers..(worker + 1) * busy / workers {
                if by_threads {
                    Place { thread: Some(taker), threads: takers, ..place }
                } else {
                    // The one team around a host's `parallel` block is the team that has met it.
                    Place { team: if takers > 1 { (taker, takers) } else { place.team }, ..place }
                }
                .set();
                run(worker, Hand::deal(0..len, chunk, taker, takers));
            }
        });
    };
    let guarded = move |worker| {
        if let Err(payload) = panic::catch_unwind(AssertUnwindSafe(|| work(worker))) {
            first_panic.lock().get_or_insert(Panic::caught(payload));
            panicked.store(true, Ordering::Relaxed);
        }
    };
    // SAFETY: a job's arguments and its space are `Sync`, and its partial results are `Send`.
    unsafe {
        if may_block(place) {
            crew::run(workers, &guarded)
        } else {
            pool::run(workers, &guarded, [Lines::of(run), parameters])
        }
    };
    if panicked.load(Ordering::Relaxed) {
        first_panic.lock().take().expect("it is kept before the flag is raised").resume();
    }
}
