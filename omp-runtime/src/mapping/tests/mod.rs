//! The mapping layer on a device that fails, with its threads in seeded random orders.

mod directives;
mod faulty;
mod model;
mod protocols;

use std::ops::Range;
use std::ptr;
use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex, PoisonError};

use shuttle::scheduler::RandomScheduler;
use shuttle::{Config, MaxSteps, Runner};

use self::faulty::Faulty;
use super::{Access, AnyRun, Captured, Captures, Environment, Inline, Item, Region, Rule};
use crate::base::error::{Result, Site};
use crate::task::{Route, pending};
use crate::types::{Clause, Map, Motion, Unnamed};

const SITE: &Site = &Site { directive: "model", file: file!(), line: line!() };

/// Runs `test` in this many orders of its threads, of which none may deadlock or leave anything on the device.
fn in_many_orders(orders: usize, test: impl Fn(&'static Environment) + Send + Sync + 'static) {
    // The layer's static locks can be in only one of `shuttle`'s runs.
    static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());
    let _alone = ONE_AT_A_TIME.lock().unwrap_or_else(PoisonError::into_inner);
    let mut config = Config::new();
    (config.stack_size, config.max_steps) = (1 << 20, MaxSteps::None);
    Runner::new(RandomScheduler::new_from_seed(1, orders), config).run(move || {
        let device: &Faulty = Box::leak(Box::default());
        let environment = Box::leak(Box::new(Environment::new(device, false)));
        test(environment);
        let state = environment.lock();
        let left = (state.table.entries().count(), state.departed.len(), state.open_regions);
        assert_eq!((left, device.allocations.load(Ordering::Relaxed)), ((0, 0, 0), 0));
    });
}

/// Runs `work` on this many threads.
fn on_threads(count: u64, work: impl Fn(u64) + Send + Sync + 'static) {
    let work = Arc::new(work);
    let spawn = |number| {
        let work = Arc::clone(&work);
        shuttle::thread::spawn(move || work(number))
    };
    (0..count).map(spawn).collect::<Vec<_>>().into_iter().for_each(|thread| thread.join().unwrap());
}

fn route(environment: &Environment) -> Route<'static> {
    Route::direct(environment.device, SITE)
}

fn region(environment: &'static Environment) -> Region {
    Region::on(SITE, environment.device, Some(environment))
}

/// What the allocator would say of this memory.
fn free(environment: &Environment, range: &Range<usize>) {
    environment.end_within(range);
    pending::note_freed(range);
}

/// Runs `kernel` on the device's copies of `runs`, which no clause lists.
///
/// # Safety
///
/// The runs are borrowed, exclusively if `writable`.
unsafe fn launch<T: Map, const N: usize>(
    region: &mut Region,
    runs: [*mut [T]; N],
    writable: bool,
    kernel: impl FnOnce([*mut [T]; N]),
) -> Result<()> {
    let (mut captures, mut copies) = (Captures::new(region), runs);
    let item = Item { clause: Clause::new("a", Motion::TOFROM), rule: Rule::Implicit };
    let access = Access { writable, whole: true, in_struct: false, inline: Inline::Nothing };
    for run in &mut copies {
        // SAFETY: it is borrowed as the access says.
        let Captured::At(address, _) = unsafe { captures.add(AnyRun::of::<T, Unnamed>(*run), item, access) }? else {
            unreachable!()
        };
        *run = ptr::slice_from_raw_parts_mut(ptr::with_exposed_provenance_mut(address), run.len());
    }
    captures.hold_for_kernel().map(|_held| kernel(copies))?;
    // SAFETY: the runs are still borrowed.
    unsafe { captures.finish() }
}
