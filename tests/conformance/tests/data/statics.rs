//! `#[declare_target]`: statics, `device_type` and `indirect`. And `requires`.
//!
//! Tests that share a static each run in a process of their own.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicI32};

use conformance::{assert_fails, in_own_process};
use omp::ErrorKind::Mapping;
use omp::prelude::*;

use crate::support::*;

omp!(requires unified_address, dynamic_allocators);

#[declare_target]
static ENTERED: AtomicI32 = AtomicI32::new(1);

#[declare_target(link)]
static LINKED: AtomicI32 = AtomicI32::new(1);

#[declare_target(enter, device_type(any))]
static mut WEIGHTS: [i32; 4] = [1, 2, 3, 4];

#[declare_target]
static PRIMES: [i32; 4] = [2, 3, 5, 7];

#[test]
#[offload]
fn an_entered_static_starts_from_its_initial_value_and_never_leaves() {
    in_own_process(&[], || {
        ENTERED.store(5, Relaxed);
        let seen = #[omp(target map(tofrom: ENTERED))]
        {
            ENTERED.swap(2, Relaxed)
        };
        assert_eq!((seen, ENTERED.load(Relaxed)), (1, 5));
        omp!(target exit data map(delete: ENTERED));
        assert!(is_present(&ENTERED));
        omp!(target update from(ENTERED));
        assert_eq!(ENTERED.load(Relaxed), 2);

        ENTERED.store(7, Relaxed);
        #[omp(target map(always, tofrom: ENTERED))]
        {
            ENTERED.fetch_add(1, Relaxed);
        }
        assert_eq!(ENTERED.load(Relaxed), 8);
    });
}

#[test]
fn a_mutable_static_moves_by_sections() {
    #[target]
    fn exchange() -> [i32; 4] {
        // SAFETY: one thread runs this.
        unsafe {
            WEIGHTS[3] = 40;
            WEIGHTS
        }
    }

    // SAFETY: no other thread of this process uses the static.
    in_own_process(&[], || unsafe {
        WEIGHTS = [10, 20, 30, 0];
        omp!(target update to(WEIGHTS[..2]));
        assert_eq!(exchange(), [10, 20, 3, 40]);
        omp!(target update from(WEIGHTS[3..]));
        assert_eq!({ WEIGHTS }, [10, 20, 30, 40]);
    });
}

#[test]
#[offload]
fn an_immutable_static_is_present_and_never_written() {
    let index = 3;
    let seen = #[omp(target map(always, tofrom: PRIMES))]
    {
        PRIMES[index]
    };
    omp!(target update from(PRIMES));
    assert_eq!((seen, on_device(&PRIMES)), (7, [2, 3, 5, 7]));
}

#[test]
#[offload]
fn a_linked_static_is_on_the_device_only_while_it_is_mapped() {
    fn bump() {
        LINKED.fetch_add(1, Relaxed);
    }

    in_own_process(&[], || {
        LINKED.store(5, Relaxed);
        assert!(!is_present(&LINKED));
        #[omp(target map(LINKED))]
        {
            bump();
        }
        assert_eq!((LINKED.load(Relaxed), is_present(&LINKED)), (6, false));

        #[omp(target data map(tofrom: LINKED))]
        {
            #[omp(target)]
            {
                bump();
            }
            assert_eq!((LINKED.load(Relaxed), is_present(&LINKED)), (6, true));
        }
        assert_eq!((LINKED.load(Relaxed), is_present(&LINKED)), (7, false));
    });
}

/// Calls `on_host` again and again while `regions` runs, and says how often.
fn meanwhile(on_host: impl Fn() + Sync, regions: impl Fn()) -> i32 {
    let (calls, done) = (AtomicI32::new(0), AtomicBool::new(false));
    std::thread::scope(|scope| {
        scope.spawn(|| {
            while !done.load(Relaxed) {
                on_host();
                calls.fetch_add(1, Relaxed);
                std::thread::yield_now();
            }
        });
        while calls.load(Relaxed) == 0 {
            std::thread::yield_now();
        }
        let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(regions));
        done.store(true, Relaxed);
        outcome.unwrap();
    });
    calls.into_inner()
}

/// Gives another thread time to run in the middle of a region on host cores.
fn linger() {
    #[cfg(not(omp_cuda))]
    std::thread::sleep(std::time::Duration::from_micros(200));
}

#[test]
fn host_threads_keep_their_atomics_while_regions_use_the_devices() {
    type Counter = AtomicI32;
    #[declare_target]
    static COUNTS: [Counter; 3] = [const { Counter::new(0) }; 3];

    fn count() {
        linger();
        for counter in &COUNTS {
            counter.fetch_add(1, Relaxed);
        }
    }

    #[target]
    fn count_four_times() {
        #[omp(teams distribute parallel for)]
        for _ in 0..4 {
            count();
        }
    }

    let on_host = meanwhile(count, || (0..10).for_each(|_| count_four_times()));
    omp!(target update from(COUNTS[1..2]));
    assert_eq!(format!("{COUNTS:?}"), format!("{:?}", [on_host, 40, on_host]));
}

#[test]
fn host_threads_keep_a_mutable_static_while_regions_use_the_devices() {
    #[declare_target]
    static mut COUNT: i32 = 0;

    fn count() {
        linger();
        // SAFETY: one thread at a time uses each copy.
        unsafe { COUNT += 1 };
    }

    #[target]
    fn count_in_turn() {
        #[omp(teams distribute parallel for)]
        for _ in 0..4 {
            #[omp(critical(count))]
            {
                count();
            }
        }
    }

    #[target]
    fn count_alone() {
        count();
    }

    #[target(if(false))]
    fn count_on_a_worker() {
        #[omp(teams distribute parallel for)]
        for i in 0..2 {
            // The caller takes the second too, unless a worker has it by then.
            if i == 0 { linger() } else { count() }
        }
    }

    if !cfg!(omp_cuda) && !has_protection_keys() {
        return conformance::skip("this processor has no protection keys");
    }
    // SAFETY: the other thread has ended when this one reads the static.
    in_own_process(&[], || unsafe {
        let on_host = meanwhile(count, || (0..10).for_each(|_| count_in_turn()));
        // The workers were started by a region of the device.
        let on_workers = meanwhile(count_on_a_worker, || (0..10).for_each(|_| count_alone()));
        assert_eq!({ COUNT }, on_host + on_workers);
        omp!(target update from(COUNT));
        assert_eq!({ COUNT }, 50);
    });
}

fn has_protection_keys() -> bool {
    // SAFETY: the calls take only numbers, and the key is this function's own.
    cfg!(target_arch = "x86_64")
        && unsafe { libc::syscall(libc::SYS_pkey_free, libc::syscall(libc::SYS_pkey_alloc, 0_u64, 1_u64)) == 0 }
}

#[declare_target(indirect)]
fn plus_entered(x: i32) -> i32 {
    x + ENTERED.load(Relaxed)
}

#[declare_target(enter, indirect)]
fn negated(x: i32) -> i32 {
    -x
}

#[target]
fn call(function: fn(i32) -> i32, x: i32) -> i32 {
    function(x)
}

#[test]
fn a_function_chosen_on_the_host_runs_its_device_version() {
    in_own_process(&[], || {
        ENTERED.store(5, Relaxed);
        let functions: [fn(i32) -> i32; 2] = [plus_entered, negated];
        assert_eq!(functions.map(|function| (function(1), call(function, 1))), [(6, 2), (-1, -1)]);
    });
}

#[test]
#[offload]
fn function_pointers_in_a_mapped_value_are_translated() {
    let (steps, mut a) = (vec![(negated as fn(i32) -> i32, 1), (plus_entered, 10)], [0; 2]);
    #[omp(target teams distribute parallel for)]
    for i in 0..2 {
        let (function, x) = steps[i];
        a[i] = function(x);
    }
    assert_eq!(a, [-1, 11]);
}

#[test]
fn a_pointer_to_another_function_is_an_error() {
    assert_fails(Mapping, &["`function`", "indirect"], || call(i32::abs, 1));
}

#[test]
fn a_nohost_function_runs_only_on_a_device() {
    #[declare_target(device_type(nohost))]
    fn answer() -> i32 {
        42
    }

    #[target]
    fn ask() -> i32 {
        answer()
    }

    assert_eq!(ask(), 42);
    let refusal = std::panic::catch_unwind(answer).unwrap_err();
    assert_eq!(refusal.downcast_ref(), Some(&"`answer` is device_type(nohost), but the host has called it"));
}

#[test]
fn host_only_items_stay_on_the_host() {
    #[declare_target(device_type(host))]
    static SEED: i32 = 42;

    #[declare_target(device_type(host))]
    fn answer() -> i32 {
        SEED
    }

    assert_eq!((answer(), is_present(&SEED)), (42, false));

    // With GPU code the call is a build error.
    #[cfg(not(omp_cuda))]
    {
        #[target]
        fn ask() -> i32 {
            answer()
        }

        assert_fails(omp::ErrorKind::Panic, &["`answer` is device_type(host)"], ask);
    }
}

/// This needs a second device.
mod sim {
    use super::*;

    #[target(device(device))]
    fn bump_on(device: i32) -> i32 {
        ENTERED.fetch_add(1, Relaxed)
    }

    #[test]
    fn each_device_has_its_own_copy() {
        in_own_process(&[], || assert_eq!(([0, 0, 1].map(bump_on), ENTERED.load(Relaxed)), ([1, 2, 1], 1)));
    }
}
