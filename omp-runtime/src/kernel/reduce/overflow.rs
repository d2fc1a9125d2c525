//! The sums and products of integers in reductions.
//!
//! A thread's share of a sum can overflow where the whole does not, as with `-=` on an unsigned type.
//! So shares wrap, which leaves the total exact. A debug build keeps an estimate beside them, and panics
//! as serial code would if the total itself is out of range. Other types have their own arithmetic.

use std::mem::transmute_copy;
use std::ops;

use super::Reducer;
use crate::types::{Plain, Signedness};

/// Without it the arithmetic is as it was written, which then wraps by itself or has been told to panic.
const ESTIMATES: bool = cfg!(debug_assertions);

/// The operators, as the values of a const parameter.
pub mod step {
    pub const ADD: u8 = 0;
    pub const SUB: u8 = 1;
    pub const MUL: u8 = 2;
    pub const DIV: u8 = 3;
}

#[inline(always)]
#[track_caller]
fn apply<T: ops::Add<Output = T> + ops::Sub<Output = T> + ops::Mul<Output = T>>(step: u8, a: T, b: T) -> T {
    match step {
        step::ADD => a + b,
        step::SUB => a - b,
        _ => a * b,
    }
}

/// The bits of a primitive integer, which a generic body knows only as `Plain`.
#[inline(always)]
fn bits<T: Plain>(integer: T) -> u128 {
    assert!(const { T::INTEGER.is_some() });
    // SAFETY: an integer has the bytes of the unsigned one of its size.
    unsafe {
        match size_of::<T>() {
            1 => transmute_copy::<T, u8>(&integer).into(),
            2 => transmute_copy::<T, u16>(&integer).into(),
            4 => transmute_copy::<T, u32>(&integer).into(),
            8 => transmute_copy::<T, u64>(&integer).into(),
            _ => transmute_copy(&integer),
        }
    }
}

#[inline(always)]
fn from_bits<T: Plain>(bits: u128) -> T {
    assert!(const { T::INTEGER.is_some() });
    // SAFETY: all bytes of its size are an integer.
    unsafe {
        match size_of::<T>() {
            1 => transmute_copy(&(bits as u8)),
            2 => transmute_copy(&(bits as u16)),
            4 => transmute_copy(&(bits as u32)),
            8 => transmute_copy(&(bits as u64)),
            _ => transmute_copy(&bits),
        }
    }
}

/// What an integer's share would be if it did not wrap. It is the bytes of an `f64`, whose alignment would pad an `f32`.
#[derive(Clone, Copy, Default)]
pub struct Estimate([[u8; 8]; ESTIMATES as usize]);

impl Estimate {
    #[inline(always)]
    fn apply(&mut self, step: u8, operand: Self) {
        if let ([ours], [theirs]) = (&mut self.0[..], &operand.0[..]) {
            *ours = apply(step, f64::from_ne_bytes(*ours), f64::from_ne_bytes(*theirs)).to_ne_bytes();
        }
    }

    #[inline(always)]
    fn of<T: Plain>(value: T) -> Self {
        if const { !ESTIMATES || T::INTEGER.is_none() } {
            return Self::default();
        }
        let (bits, unused) = (bits(value), 128 - 8 * size_of::<T>());
        match T::INTEGER {
            Some(Signedness::Signed) => Self([(((bits << unused).cast_signed() >> unused) as f64).to_ne_bytes(); _]),
            _ => Self([(bits as f64).to_ne_bytes(); _]),
        }
    }
}

/// What stands beside a share of type `T`: an [`Estimate`], or nothing if the total may wrap.
pub trait Tally<T> {
    const WRAPS: bool;

    #[inline(always)]
    fn note(&mut self, _step: u8, _operand: Estimate) {}
}

impl<T> Tally<T> for () {
    const WRAPS: bool = true;
}

/// For shares that are only added to, and have no room for an estimate. An unsigned one overflows only if its total does.
pub struct IfSigned;

impl<T: Plain> Tally<T> for IfSigned {
    const WRAPS: bool = ESTIMATES && matches!(T::INTEGER, Some(Signedness::Signed));
}

impl<T> Tally<T> for Estimate {
    const WRAPS: bool = ESTIMATES;

    #[inline(always)]
    fn note(&mut self, step: u8, operand: Self) {
        self.apply(step, operand);
    }
}

/// Applies `operand` to a share.
#[inline(always)]
pub fn update<const STEP: u8, T: Plain, Operand, Beside: Tally<T>>(
    share: &mut T,
    operand: Operand,
    tally: &mut Beside,
    as_written: impl FnOnce(&mut T, Operand),
) {
    const {
        assert!(
            STEP != step::DIV || T::INTEGER.is_none(),
            "an integer's `*` reduction cannot divide; multiply the divisors, and divide after the loop"
        );
    }
    if const { T::INTEGER.is_none() || !Beside::WRAPS } {
        return as_written(share, operand);
    }
    // The operand may be of another type. From these values its operator cannot overflow, and so shows it.
    let mut shown = from_bits([0, u128::MAX, 1, 1][STEP as usize]);
    as_written(&mut shown, operand);
    let (ours, theirs) = (bits(*share), if STEP == step::SUB { !bits(shown) } else { bits(shown) });
    *share = from_bits(apply(STEP, std::num::Wrapping(ours), std::num::Wrapping(theirs)).0);
    tally.note(STEP, Estimate::of::<T>(from_bits(theirs)));
}

/// A sum or product, with an estimate beside each share.
#[derive(Clone, Copy)]
pub struct Tallied<const STEP: u8, R>(pub R);

impl<const STEP: u8, R: Reducer<Partial: Plain>> Reducer for Tallied<STEP, R> {
    type Partial = (R::Partial, Estimate);

    #[inline(always)]
    fn identity(&self) -> Self::Partial {
        (self.0.identity(), Estimate::of(self.0.identity()))
    }

    #[inline(always)]
    fn combine((a, mut estimate): Self::Partial, (b, other): Self::Partial) -> Self::Partial {
        estimate.apply(STEP, other);
        (R::combine(a, b), estimate)
    }
}

impl<const STEP: u8, T: Plain, R: Reducer<Partial = T>> Tallied<STEP, R> {
    /// Adds the construct's total to the share of a reduction around it.
    #[inline(always)]
    pub fn hand_on(self, share: T, (total, estimate): (T, Estimate), tally: &mut Estimate) -> T {
        tally.apply(STEP, estimate);
        R::combine(share, total)
    }

    /// The original value with the construct's total.
    #[inline(always)]
    #[track_caller]
    pub fn finish(self, original: T, total: (T, Estimate)) -> T {
        let (result, estimate) = Self::combine((original, Estimate::of(original)), total);
        if let (Some(_), &[estimate], &[wrapped]) = (T::INTEGER, &estimate.0[..], &Estimate::of(result).0[..])
            && let [estimate, wrapped] = [estimate, wrapped].map(f64::from_ne_bytes)
            && (estimate - wrapped).abs() > (1_u128 << (8 * size_of::<T>() - 1)) as f64
        {
            // The language's own check gives its message, and heeds the profile's `overflow-checks`.
            match STEP {
                step::ADD if estimate < 0.0 => apply(step::SUB, 0, u8::MAX),
                _ => apply(STEP, u8::MAX, u8::MAX),
            };
        }
        result
    }
}
