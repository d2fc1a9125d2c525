//! Threads that want the same locks.

use std::ptr;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use shuttle::thread::yield_now;

use super::faulty::set_fuse;
use super::{free, in_many_orders, launch, on_threads, region, route};
use crate::mapping::counts::Lifespan;
use crate::mapping::{List, SharedAccess};
use crate::types::{Clause, Leaf, Motion, Unnamed};

fn leak<T>(value: T) -> &'static T {
    Box::leak(Box::new(value))
}

fn run<T>(values: &[T]) -> *mut [T] {
    ptr::from_ref(values).cast_mut()
}

#[test]
fn a_block_is_never_used_before_its_maker_has_filled_it() {
    static SHARED: [u32; 4] = [7; 4];
    in_many_orders(150, |environment| {
        on_threads(3, move |number| {
            let leaves = [Leaf::of(&raw const SHARED, Clause::new("shared", Motion::TO))];
            set_fuse((number == 0).then_some(1));
            // SAFETY: the static and its copy are only read.
            unsafe {
                let Ok(claims) = environment.enter(&leaves, Lifespan::Structured, route(environment)) else { return };
                // This fails if the thread that made the block could not fill it.
                _ = launch(&mut region(environment), [run(&SHARED)], false, |[copy]| assert_eq!(*copy, SHARED));
                environment.release(&claims, Lifespan::Structured);
            }
        });
    });
}

#[test]
fn uploads_wait_for_kernels_that_take_their_storages_in_any_order() {
    in_many_orders(100, |environment| {
        let arrays = [leak([1_u32; 2]), leak([2; 2])];
        let leaf = move |index: usize| [Leaf::of(arrays[index], Clause::new("a", Motion::TO))];
        // SAFETY: the arrays never change. A kernel spoils its copies only while it has them to itself.
        unsafe {
            let claims =
                [0, 1].map(|index| environment.enter(&leaf(index), Lifespan::Dynamic, route(environment)).unwrap());
            on_threads(4, move |number| {
                let (first, second) = (number as usize % 2, 1 - number as usize % 2);
                if number < 2 {
                    return (0..6).for_each(|_| environment.update(&leaf(first), route(environment)).unwrap());
                }
                let kernel = |[copy, _]: [*mut [u32]; 2]| {
                    (*copy)[first] = 0;
                    yield_now();
                    assert_eq!((*copy)[first], 0, "an upload has come between");
                };
                for _ in 0..4 {
                    launch(&mut region(environment), [run(arrays[first]), run(arrays[second])], false, kernel).unwrap();
                }
            });
            claims.iter().for_each(|claims| environment.release(claims, Lifespan::Dynamic));
        }
    });
}

#[test]
fn regions_that_copy_atomics_lose_no_count_and_do_not_deadlock_with_always() {
    in_many_orders(150, |environment| {
        let [present, counter] = [(); 2].map(|()| leak([AtomicU32::new(0)]));
        let leaves = [Leaf::of(present, Clause::new("present", Motion::TO))];
        // SAFETY: atomics need only shared borrows.
        let claims = unsafe { environment.enter(&leaves, Lifespan::Dynamic, route(environment)) }.unwrap();
        on_threads(3, move |number| {
            let mut region = region(environment);
            if number == 0 {
                let (mut list, clause) =
                    (List::default(), Clause { always: true, ..Clause::new("present", Motion::TO) });
                list.whole::<Unnamed, false, _, _>(&SharedAccess::omp_access(present), clause);
                region.enter(list);
            }
            // SAFETY: as above.
            unsafe {
                launch(&mut region, [run(present), run(counter)], false, |[_, copy]| {
                    _ = (*copy)[0].fetch_add(1, Relaxed)
                })
            }
            .unwrap();
        });
        assert_eq!(counter[0].load(Relaxed), 3);
        environment.release(&claims, Lifespan::Dynamic);
    });
}

#[test]
fn a_data_region_of_another_thread_loses_no_count() {
    in_many_orders(300, |environment| {
        let counter = leak([AtomicU32::new(0)]);
        on_threads(3, move |number| {
            let leaves = [Leaf::of(counter, Clause::new("counter", Motion::TOFROM))];
            let count = |[copy]: [*mut [AtomicU32]; 1]| {
                yield_now();
                // SAFETY: the kernel has the copy.
                unsafe { (*copy)[0].fetch_add(1, Relaxed) };
            };
            // SAFETY: atomics need only shared borrows.
            unsafe {
                let claims =
                    (number > 0).then(|| environment.enter(&leaves, Lifespan::Structured, route(environment)).unwrap());
                launch(&mut region(environment), [run(counter)], false, count).unwrap();
                claims.into_iter().for_each(|claims| environment.exit(&claims, &leaves, route(environment)).unwrap());
            }
        });
        assert_eq!(counter[0].load(Relaxed), 3);
    });
}

#[test]
fn a_region_beside_a_host_thread_counts_or_fails() {
    static OUTCOMES: [AtomicU32; 2] = [const { AtomicU32::new(0) }; _];
    in_many_orders(100, |environment| {
        let (counter, expected) = (leak([AtomicU32::new(0)]), leak(AtomicU32::new(1)));
        on_threads(2, move |number| {
            if number == 0 {
                (0..6).for_each(|_| yield_now());
                counter[0].fetch_add(1, Relaxed);
                return;
            }
            // SAFETY: atomics need only shared borrows.
            let outcome = unsafe {
                launch(&mut region(environment), [run(counter)], false, |[copy]| _ = (*copy)[0].fetch_add(10, Relaxed))
            };
            outcome.iter().for_each(|()| _ = expected.fetch_add(10, Relaxed));
            OUTCOMES[usize::from(outcome.is_ok())].fetch_add(1, Relaxed);
        });
        assert_eq!(counter[0].load(Relaxed), expected.load(Relaxed));
    });
    assert!(OUTCOMES.iter().all(|count| count.load(Relaxed) > 0), "{OUTCOMES:?}");
}

#[test]
fn an_address_that_passes_from_thread_to_thread_never_brings_its_mapping() {
    in_many_orders(100, |environment| {
        let allocator = leak(shuttle::sync::Mutex::new([0_u32; 2]));
        on_threads(3, move |number| {
            let mut memory = allocator.lock().unwrap();
            *memory = [number as u32; 2];
            let leaf = Leaf::of(&raw const *memory, Clause::new("a", Motion::TO));
            // SAFETY: the memory is this thread's, and is only read.
            let claims = unsafe {
                let claims = environment.enter(&[leaf], Lifespan::Structured, route(environment)).unwrap();
                launch(&mut region(environment), [run(&*memory)], false, |[copy]| assert_eq!(*copy, *memory)).unwrap();
                claims
            };
            free(environment, &leaf.range());
            drop(memory);
            // The next owner may have mapped it by now, and must keep that.
            assert_eq!(environment.departed_among(&claims), [leaf.range()]);
            environment.release(&claims, Lifespan::Structured);
        });
    });
}
