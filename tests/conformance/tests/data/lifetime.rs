//! A mapping ends with its host memory.

use std::hint::black_box;
use std::{mem, thread};

use conformance::library::increment;
use conformance::{assert_fails, in_own_process};
use omp::ErrorKind::Mapping;
use omp::prelude::*;

use crate::support::*;

const LEN: usize = 100;

#[target]
fn sum(values: &[i32]) -> i32 {
    values.iter().sum()
}

/// A new vector at `address`, which has just been freed.
#[track_caller]
fn successor(address: *const i32) -> Vec<i32> {
    // The allocator may first hand out other blocks of this size. They are leaked, so that they do not come again.
    let mut candidates = (0..1000).map(|_| mem::ManuallyDrop::new(vec![2; LEN]));
    let reused = candidates.find(|values| values.as_ptr() == address).map(mem::ManuallyDrop::into_inner);
    reused.expect("the allocator has not reused the memory, so this shows nothing")
}

#[test]
#[offload]
fn the_next_owner_of_an_address_starts_afresh() {
    in_own_process(&[], || {
        sum(&[0]);
        let old = vec![1; LEN];
        let address = old.as_ptr();
        omp!(target enter data map(to: old[10..20]));
        let last = omp::get_num_devices() - 1;
        omp!(target enter data map(to: old[50..]) device(last));
        drop(old);
        let mut new = successor(address);
        assert!(!is_present(&new[10]) && !omp::target_is_present(&new[50], last).unwrap());
        assert_eq!(sum(&new), 200);

        omp!(target enter data map(to: new));
        set_on_device(&new[0], 9);
        drop(new);
        new = successor(address);
        omp!(target exit data map(from: new));
        assert_eq!(new, [2; LEN]);

        assert_fails(Mapping, &["`new`", "regrown or replaced"], || {
            #[omp(target data map(tofrom: new))]
            {
                set_on_device(&new[0], 9);
                drop(mem::take(&mut new));
                new = successor(address);
                assert_eq!(sum(&new), 200);
            }
        });
        assert_eq!(new, [2; LEN]);

        assert_fails(Mapping, &["`new`", "regrown or replaced"], || {
            #[omp(taskgroup)]
            {
                #[omp(target nowait)]
                {
                    new[0] = 9;
                }
                drop(mem::take(&mut new));
                new = successor(address);
                assert_eq!(sum(&new), 200);
            }
        });
        assert_eq!(new, [2; LEN]);

        new.fill(1);
        let mut resident = Resident::new(new).unwrap();
        drop(mem::take(resident.device_mut()));
        *resident.device_mut() = successor(address);
        assert_eq!(sum(resident.device()), 200);
        assert_eq!(resident.host().unwrap_err().kind(), Mapping);
    });
}

#[test]
fn any_thread_and_any_allocator_may_free_it() {
    in_own_process(&[], || {
        let is_mapped = |address: *const i32| omp::target_is_present(address, 0).unwrap();
        let large = vec![1; 1 << 20];
        let pinned = Buffer::filled_in(1, LEN, omp::ext::TARGET_HOST_MEM_ALLOC).unwrap();
        let addresses = [&raw const large[(1 << 20) - 1], pinned.as_ptr()];
        omp!(target enter data map(to: large[(1 << 20) - 1..], pinned));
        assert_eq!(addresses.map(is_mapped), [true; 2]);
        thread::spawn(move || drop((large, pinned))).join().unwrap();
        assert_eq!(addresses.map(is_mapped), [false; 2]);
    });
}

#[test]
#[offload]
fn results_move_with_a_buffer_that_is_reallocated() {
    let (mut written, mut read) = (vec![1, 2], vec![1, 2]);
    omp!(target enter data map(to: written, read));
    increment(&mut written[1]);
    #[omp(target data map(to: written))]
    {
        written.reserve(1 << 10);
        written.reserve(1 << 20);
    }
    read.resize(1 << 10, 1);
    assert_eq!((is_present(&read[0]), sum(&read)), (false, 1025));
    written.push(7);
    assert_fails(Mapping, &["`written`", "only in part"], || omp!(target exit data map(from: written)));
    omp!(target exit data map(from: written[..2]));
    assert_eq!((is_present(&written[0]), written), (false, vec![1, 3, 7]));
}

#[test]
#[offload]
fn a_local_array_is_mapped_until_its_scope_ends() {
    for round in 1..4 {
        let a = [round; 4];
        if round > 0 {
            omp!(target enter data map(to: a));
        }
        assert_eq!((is_present(&a), sum(&a)), (true, 4 * round));
    }
}

#[test]
fn a_callers_array_is_mapped_until_that_returns() {
    #[inline(never)]
    fn enter(values: &[i32]) {
        omp!(target enter data map(to: values));
    }

    #[inline(never)]
    fn owner(value: i32) -> (usize, i32) {
        let a = black_box([value; 4]);
        enter(&a);
        assert!(is_present(&a));
        (a.as_ptr().addr(), sum(&a))
    }

    let [first, second] = [owner(1), owner(2)];
    assert_eq!([first, second], [(first.0, 4), (first.0, 8)]);
}
