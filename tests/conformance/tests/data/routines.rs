//! The device memory routines.

use std::ptr;

use conformance::library::increment;
use omp::ErrorKind::{InvalidArgument, Mapping, NoDevice, OutOfMemory};
use omp::prelude::*;
use omp::{DeviceBuffer, INITIAL_DEVICE as HOST, INVALID_DEVICE};

use crate::support::*;

fn kind<T>(result: Result<T, omp::Error>) -> Option<omp::ErrorKind> {
    result.err().map(|error| error.kind())
}

#[test]
fn alloc_gives_aligned_memory_and_no_mapping() {
    for device in [0, HOST] {
        let memory = omp::target_alloc::<u8>(3, device).unwrap();
        assert!(!memory.is_null() && memory.addr().is_multiple_of(256));
        assert!(!omp::target_is_present(memory, 0).unwrap());
        // SAFETY: nothing uses it.
        unsafe { omp::target_free(memory, device) }.unwrap();
    }
}

#[test]
fn alloc_and_free_refuse_bad_requests() {
    assert!(omp::target_alloc::<u8>(0, 0).unwrap().is_null());
    assert_eq!(kind(omp::target_alloc::<u8>(1 << 60, 0)), Some(OutOfMemory));
    assert_eq!(kind(omp::target_alloc::<u64>(usize::MAX / 4, 0)), Some(InvalidArgument));
    let memory = omp::target_alloc::<u8>(2, 0).unwrap();
    // SAFETY: nothing uses the memory.
    unsafe {
        omp::target_free(ptr::null_mut::<u8>(), 0).unwrap();
        assert_eq!(kind(omp::target_free(memory.wrapping_add(1), 0)), Some(InvalidArgument));
        assert_eq!(kind(omp::target_free(memory, HOST)), Some(InvalidArgument));
        omp::target_free(memory, 0).unwrap();
    }
}

#[test]
fn memcpy_takes_offsets_in_every_direction() {
    let (mut first, mut second) = (DeviceBuffer::filled(-1, 8).unwrap(), DeviceBuffer::filled(-2, 8).unwrap());
    let (digits, mut back, mut again) = (DIGITS, [9; 6], [8; 6]);
    // SAFETY: each range is within its buffer.
    unsafe {
        omp::target_memcpy(first.as_mut_ptr(), digits.as_ptr(), 3, 1, 4, 0, HOST).unwrap();
        omp::target_memcpy(second.as_mut_ptr(), first.as_ptr(), 4, 4, 0, 0, 0).unwrap();
        omp::target_memcpy(back.as_mut_ptr(), second.as_ptr(), 5, 1, 3, HOST, 0).unwrap();
        omp::target_memcpy(again.as_mut_ptr(), back.as_ptr(), 5, 0, 1, HOST, omp::get_initial_device()).unwrap();
        omp::target_memcpy(ptr::null_mut(), first.as_ptr(), 0, 0, 0, HOST, 0).unwrap();
        assert_eq!(kind(omp::target_memcpy(ptr::null_mut(), first.as_ptr(), 1, 0, 0, HOST, 0)), Some(InvalidArgument));
    }
    assert_eq!((back, again), ([9, -2, -1, 4, 5, 6], [-2, -1, 4, 5, 6, 8]));
}

#[test]
fn memcpy_rect_copies_a_box() {
    let (source, mut corner) = (DeviceBuffer::from_slice(&DIGITS).unwrap(), [0; 4]);
    let mut copy = |volume, offsets| {
        // SAFETY: both arrays have the dimensions given.
        unsafe {
            omp::target_memcpy_rect(
                corner.as_mut_ptr(),
                source.as_ptr(),
                volume,
                [0, 0],
                offsets,
                [2, 2],
                [2, 4],
                HOST,
                0,
            )
        }
    };
    copy([2, 2], [0, 1]).unwrap();
    copy([0, 2], [0, 0]).unwrap();
    let error = copy([2, 2], [0, 3]).unwrap_err();
    assert_eq!(error.to_string(), "a box of [2, 2] at [0, 3] is not within the source, [2, 4]");
    assert_eq!(kind(copy([1, 3], [0, 0])), Some(InvalidArgument));
    assert_eq!(corner, [1, 2, 5, 6]);
}

#[test]
fn memcpy_rect_takes_any_rank() {
    let (values, mut target) = (Vec::from_iter(0..120), DeviceBuffer::filled(-1, 108).unwrap());
    let (volume, to, from, shape) = ([2, 2, 2, 3], [1, 0, 1, 1], [0, 1, 2, 2], [3, 3, 3, 4]);
    // SAFETY: both arrays have the dimensions given.
    unsafe {
        omp::target_memcpy_rect(target.as_mut_ptr(), values.as_ptr(), volume, to, from, shape, [2, 3, 4, 5], 0, HOST)
    }
    .unwrap();
    let mut expected = vec![-1; 108];
    for n in 0..24 {
        let (i, j, k, l) = (n / 12, n / 6 % 2, n / 3 % 2, n % 3);
        expected[(i + 1) * 36 + j * 12 + (k + 1) * 4 + l + 1] = values[i * 60 + (j + 1) * 20 + (k + 2) * 5 + l + 2];
    }
    assert_eq!(target.to_vec().unwrap(), expected);
}

#[test]
fn a_mapped_pointer_keeps_its_offset() {
    let a = DIGITS;
    assert!(omp::get_mapped_ptr(&a[0], 0).unwrap().is_null());
    assert!(omp::get_mapped_ptr(ptr::null::<i32>(), 0).unwrap().is_null());
    assert_eq!(omp::get_mapped_ptr(&a[1], HOST).unwrap().cast_const(), &raw const a[1]);
    assert!(omp::target_is_present(&a, HOST).unwrap());

    omp!(target enter data map(to: a));
    let [first, sixth] = [0, 5].map(|i| omp::get_mapped_ptr(&a[i], 0).unwrap());
    assert_eq!((first.is_null(), first.wrapping_add(5)), (false, sixth));
    omp!(target exit data map(delete: a));
}

#[test]
fn accessibility_is_not_presence() {
    let a = DIGITS;
    assert!(omp::target_is_accessible(a.as_ptr(), 8, HOST).unwrap());
    assert!(!omp::target_is_accessible(ptr::null::<i32>(), 8, HOST).unwrap());
    let before = omp::target_is_accessible(a.as_ptr(), 8, 0).unwrap();
    omp!(target enter data map(to: a));
    assert_eq!(omp::target_is_accessible(a.as_ptr(), 8, 0).unwrap(), before);
    omp!(target exit data map(delete: a));
}

#[test]
fn associated_storage_has_an_infinite_count() {
    let (mut a, mut storage) = ([0; 4], DeviceBuffer::from_slice(&DIGITS).unwrap());
    let (host, memory) = (a.as_ptr(), storage.as_mut_ptr());
    // SAFETY: the storage has room at each offset, and outlives the association.
    let associate = |offset| unsafe { omp::target_associate_ptr(host, memory, 4, offset, 0) };
    assert_eq!([2, 2, 3].map(|offset| kind(associate(offset))), [None, None, Some(Mapping)]);

    increment(&mut a[0]);
    omp!(target exit data map(from: a));
    omp!(target exit data map(delete: a));
    assert_eq!((a, is_present(&a)), ([0; 4], true));
    omp!(target update from(a));
    assert_eq!(a, [3, 3, 4, 5]);

    omp::target_disassociate_ptr(host, 0).unwrap();
    assert_eq!((is_present(&a), storage.to_vec().unwrap()), (false, vec![0, 1, 3, 3, 4, 5, 6, 7]));
}

#[test]
fn only_an_association_can_be_disassociated() {
    let (a, mut storage) = (DIGITS, DeviceBuffer::filled(0, 8).unwrap());
    assert_eq!(kind(omp::target_disassociate_ptr(&a, 0)), Some(Mapping));
    omp!(target enter data map(to: a));
    assert_eq!(kind(omp::target_disassociate_ptr(&a, 0)), Some(Mapping));
    // SAFETY: the storage has room, and the calls fail.
    let mut associate = |device| kind(unsafe { omp::target_associate_ptr(&a[0], storage.as_mut_ptr(), 8, 0, device) });
    assert_eq!((associate(0), associate(HOST), on_device(&a)), (Some(Mapping), Some(InvalidArgument), DIGITS));
    omp!(target exit data map(delete: a));
}

#[test]
fn the_invalid_device_is_an_error_in_each() {
    let (mut x, bad) = ([0; 2], INVALID_DEVICE);
    let (p, q) = (&raw mut x[0], &raw mut x[1]);
    // SAFETY: both pointers are valid, and each call fails.
    let kinds = unsafe {
        [
            kind(omp::target_alloc::<u8>(1, bad)),
            kind(omp::target_free(p, bad)),
            kind(omp::target_is_present(p, bad)),
            kind(omp::target_is_accessible(p, 1, bad)),
            kind(omp::get_mapped_ptr(p, bad)),
            kind(omp::target_memcpy(p, q, 1, 0, 0, bad, HOST)),
            kind(omp::target_memcpy_rect(p, q, [1], [0], [0], [1], [1], HOST, bad)),
            kind(omp::target_associate_ptr(p, q, 1, 0, bad)),
            kind(omp::target_disassociate_ptr(p, bad)),
        ]
    };
    assert_eq!(kinds, [Some(NoDevice); 9]);
}

/// This needs a second device.
mod sim {
    use super::*;

    #[test]
    fn memcpy_goes_from_one_device_to_another() {
        let values: Vec<[u32; 256]> = (0..9000).map(|row| [row; 256]).collect();
        let source = DeviceBuffer::from_slice_on(0, &values).unwrap();
        let mut copy = DeviceBuffer::filled_on(1, [0; 256], 8999).unwrap();
        // SAFETY: each range is within its buffer.
        unsafe { omp::target_memcpy(copy.as_mut_ptr(), source.as_ptr(), 8999, 0, 1, 1, 0) }.unwrap();
        assert!(copy.to_vec().unwrap() == values[1..]);
    }
}

#[test]
fn only_a_hard_pause_ends_mappings() {
    conformance::in_own_process(&[], || {
        let x = vec![1];
        omp!(target enter data map(to: x));
        let is_present_after = |kind, device| omp::pause_resource(kind, device).map(|()| is_present(&x[0]));
        assert_eq!(is_present_after(omp::Pause::Soft, 0), Ok(true));
        assert_eq!(is_present_after(omp::Pause::Hard, omp::get_initial_device()), Ok(true));
        assert_eq!(is_present_after(omp::Pause::Hard, 0), Ok(false));
        assert!(is_present_after(omp::Pause::Soft, 99).is_err());
    });
}
