//! `omp::Resident`.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use conformance::library::increment;
use omp::prelude::*;

use crate::support::*;

#[declare_mapper]
struct Tally {
    calls: u32,
    bins: Vec<u32>,
}

impl Tally {
    #[target]
    fn count(&mut self, bin: usize) {
        self.calls += 1;
        self.bins[bin] += 1;
    }
}

#[test]
fn regions_copy_nothing_until_the_host_looks() {
    let mut v = Resident::new(vec![1, 2]).unwrap();
    increment(&mut v.device_mut()[1]);
    increment(&mut v.device_mut()[1]);
    assert_eq!((v.device()[1], on_device(&v.device()[1])), (2, 4));
    assert_eq!(v.host().unwrap(), &[1, 4]);
    increment(&mut v.device_mut()[0]);
    let v = v.into_inner().unwrap();
    assert_eq!((is_present(&v[0]), v), (false, vec![2, 4]));
}

#[test]
fn the_host_view_may_regrow_the_value() {
    let mut tally = Resident::new(Tally { calls: 0, bins: vec![0] }).unwrap();
    tally.device_mut().count(0);
    tally.host_mut().unwrap().bins.resize(1000, 5);
    tally.device_mut().count(999);
    assert_eq!(tally.device().bins[999], 5);
    let Tally { calls, bins } = tally.host().unwrap();
    assert_eq!((*calls, bins[0], bins[998], bins[999]), (2, 1, 5, 6));
}

#[test]
fn a_plain_value_stays_mapped_when_its_owner_moves() {
    let mut moved = vec![Resident::new(1).unwrap()];
    increment(moved[0].device_mut());
    let mut x = moved.pop().unwrap();
    assert_eq!((*x.device(), *x.host().unwrap()), (1, 2));
}

#[test]
fn dropping_it_unmaps() {
    let mut resident = Resident::new(DIGITS.to_vec()).unwrap();
    let taken = std::mem::take(resident.device_mut());
    assert!(is_present(&taken[7]));
    drop(resident);
    assert!(!is_present(&taken[7]));
}

#[test]
fn one_that_is_forgotten_keeps_nothing_that_it_has_borrowed() {
    conformance::in_own_process(&[], || {
        let mut a = vec![1, 2];
        std::mem::forget(Resident::new(&mut a).unwrap());
        a[0] = 5;
        increment(&mut a[0]);
        assert_eq!(a, [6, 2]);
    });
}

#[test]
fn a_second_one_keeps_the_devices_results() {
    let mut first = Resident::new(vec![1]).unwrap();
    increment(&mut first.device_mut()[0]);
    drop(Resident::new(&first.device()[..]).unwrap());
    drop(Resident::new(first.device_mut()).unwrap());
    assert_eq!(first.host().unwrap(), &[2]);

    let mut v = vec![1];
    omp!(target enter data map(to: v));
    increment(&mut v[0]);
    v = Resident::new(v).err().expect("the device has results").into_inner();
    omp!(target exit data map(from: v));
    assert_eq!(v, [2]);
}

#[test]
fn atomics_come_back_from_a_shared_use() {
    #[target]
    fn bump(counter: &AtomicU32) {
        counter.fetch_add(1, Relaxed);
    }

    let mut counter = Resident::new(AtomicU32::new(1)).unwrap();
    bump(counter.device());
    assert_eq!(counter.device().load(Relaxed), 1);
    assert_eq!(counter.host().unwrap().load(Relaxed), 2);
}

#[test]
fn it_goes_to_the_device_that_is_named() {
    let on_host = Resident::on(omp::INITIAL_DEVICE, 1).unwrap();
    assert!(!is_present(on_host.device()));
    let failure = Resident::on(99, vec![1]).err().unwrap();
    assert_eq!((failure.kind(), failure.into_inner()), (omp::ErrorKind::NoDevice, vec![1]));
}

#[test]
fn results_for_a_buffer_that_was_replaced_behind_its_back_are_an_error() {
    let mut v = Resident::new(vec![1, 2]).unwrap();
    increment(&mut v.device_mut()[1]);
    let copy = v.device().clone();
    let original = std::mem::replace(v.device_mut(), copy);
    assert_eq!(v.host().unwrap_err().kind(), omp::ErrorKind::Mapping);
    let mut v = v.into_inner().unwrap_err().into_inner();
    *v.device_mut() = original;
    assert_eq!(v.host().unwrap(), &[1, 3]);
}

#[test]
#[offload]
fn results_outlast_a_reallocation_and_a_region_on_the_host() {
    let mut v = Resident::new(vec![1, 2]).unwrap();
    increment(&mut v.device_mut()[1]);
    v.device_mut().reserve(1 << 20);
    increment(&mut v.device_mut()[1]);
    assert_eq!(v.host().unwrap(), &[1, 4]);
    let values = v.device_mut();
    #[omp(target if(false))]
    {
        values[0] = 9;
    }
    assert_eq!(v.host().unwrap(), &[9, 4]);
    assert_eq!(on_device(&v.device()[0]), 9);
}
