//! Combines a value into an element that all threads of a launch update.

use std::any::TypeId;
use std::mem::transmute_copy;
use std::sync::atomic::Ordering::Relaxed;

use crate::exec::sync::Lock;
use crate::kernel::construct::atomic::{Atomic, Operation};
use crate::types::Plain;

/// `adds` says that `combine` is `+`.
///
/// # Safety
///
/// `place` is valid, and all who use it meanwhile call this with the same lock.
#[inline(always)]
pub(super) unsafe fn atomically<T: Plain>(
    place: *mut T,
    lock: &Lock,
    value: T,
    adds: bool,
    combine: impl Fn(T, T) -> T,
) {
    macro_rules! without_lock {
        ($($number:ty),*) => {$(
            if const { size_of::<T>() == size_of::<$number>() } && TypeId::of::<T>() == TypeId::of::<$number>() {
                // SAFETY: the caller's promise, and the two types are one.
                return unsafe { update::<T, $number>(place, value, adds, combine) };
            }
        )*};
    }
    without_lock!(f64, f32, u64, i64, usize, isize, u32, i32, u16, i16, u8, i8, bool);
    lock.set_briefly();
    // SAFETY: the place is valid, and its lock keeps the others away.
    unsafe { place.write(combine(place.read(), value)) };
    lock.unset();
}

/// # Safety
///
/// As for [`atomically`], and `T` is `N`.
#[inline(always)]
unsafe fn update<T: Plain, N: Atomic>(place: *mut T, value: T, adds: bool, combine: impl Fn(T, T) -> T) {
    // SAFETY: the caller's promise. Numbers have no padding, and at most 8 bytes.
    unsafe {
        if adds {
            let old = N::apply(place.cast(), Operation::Add, transmute_copy(&value), Relaxed);
            // The instruction wraps, where the operator may panic.
            combine(transmute_copy(&old), value);
            return;
        }
        let bits = |number: N| {
            let mut bits = 0_u64;
            (&raw mut bits).cast::<N>().write(number);
            bits
        };
        // Most values change no minimum, maximum or set of bits, and then a read is enough.
        N::update(place.cast(), Relaxed, |old| {
            Some(transmute_copy(&combine(transmute_copy(&old), value))).filter(|&new| bits(new) != bits(old))
        });
    }
}
