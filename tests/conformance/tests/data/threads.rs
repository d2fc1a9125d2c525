//! Host threads that share atomics.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use conformance::in_own_process;
use omp::prelude::*;

const ROUNDS: u32 = 300;

/// Runs both at once, again and again. A deadlock fails the test, whose process then ends.
fn together(work: [fn(); 2]) {
    let (done, is_done) = mpsc::channel();
    for (work, done) in work.into_iter().zip([done.clone(), done]) {
        thread::spawn(move || done.send((0..ROUNDS).map(|_| work()).count()));
    }
    assert!((0..2).all(|_| is_done.recv_timeout(Duration::from_secs(60)).is_ok()));
}

#[test]
fn no_count_in_a_shared_struct_is_lost() {
    #[declare_mapper]
    struct Meter {
        step: u32,
        total: AtomicU32,
    }

    #[target]
    fn tick(meter: &Meter) {
        meter.total.fetch_add(meter.step, Relaxed);
    }

    static METER: Meter = Meter { step: 1, total: AtomicU32::new(0) };
    in_own_process(&[], || {
        together([|| tick(&METER); 2]);
        assert_eq!(METER.total.load(Relaxed), 2 * ROUNDS);
    });
}

#[test]
fn a_region_that_uploads_does_not_deadlock_with_one_that_waits_its_turn() {
    #[target(map(always, to: steps) map(tofrom: total))]
    fn refreshing(steps: &[u32], total: &AtomicU32) {
        total.fetch_add(steps[0], Relaxed);
    }

    #[offload]
    fn reading(steps: &[u32], total: &AtomicU32) {
        #[omp(target)]
        {
            let step = steps[0];
            total.fetch_add(step, Relaxed);
        }
    }

    static STEPS: [u32; 100] = [1; _];
    static TOTAL: AtomicU32 = AtomicU32::new(0);
    in_own_process(&[], || {
        omp!(target enter data map(to: STEPS));
        together([|| refreshing(&STEPS, &TOTAL), || reading(&STEPS, &TOTAL)]);
        assert_eq!(TOTAL.load(Relaxed), 2 * ROUNDS);
    });
}

#[test]
#[offload]
fn the_hosts_updates_of_a_mapped_atomic_stay_or_the_copy_back_fails() {
    #[target]
    fn tick(counters: &[AtomicU32], index: usize) {
        counters[index].fetch_add(10, Relaxed);
    }

    let counters = &[0, 0].map(AtomicU32::new);
    let beside_the_host = |index| {
        #[omp(target data map(tofrom: counters))]
        {
            tick(counters, index);
            counters[1].fetch_add(1, Relaxed);
        }
        counters.each_ref().map(|counter| counter.load(Relaxed))
    };
    assert_eq!(beside_the_host(0), [10, 1]);
    let mut results = [0];
    conformance::assert_fails(omp::ErrorKind::Race, &["`counters`", "atomic 1"], || {
        #[omp(target data map(tofrom: counters, results))]
        {
            conformance::library::increment(&mut results[0]);
            tick(counters, 0);
            beside_the_host(1);
        }
    });
    assert_eq!((counters.each_ref().map(|counter| counter.load(Relaxed)), results), ([20, 2], [1]));
}
