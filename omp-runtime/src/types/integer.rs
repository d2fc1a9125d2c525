//! Index arithmetic: exact where it is proved, and wrapping where it is used.

use std::ops::{Add, Mul, Sub};

mod sealed {
    pub trait Sealed {}
}

/// A primitive integer. Its arithmetic is the language's own, so the checks can rely on it.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a primitive integer",
    note = "loop bounds, team sizes and the terms of a written index must be primitive integers"
)]
pub trait Integer: Copy + PartialOrd + Send + Sync + sealed::Sealed {
    const ZERO: Self;
    const WIDTH: Width;

    fn exact(self) -> Exact;
    fn wrapped(self) -> Wrapped;
    /// As a cast gives it.
    fn from_wrapped(value: Wrapped) -> Self;
    /// Itself, or `i32::MAX` if it does not fit.
    fn saturated(self) -> i32 {
        self.exact().0.and_then(|value| value.try_into().ok()).unwrap_or(i32::MAX)
    }
    /// `self + steps`, wrapping.
    fn advance(self, steps: usize) -> Self;
    /// `end - self`, which is not negative, if a `usize` holds it.
    fn distance(self, end: Self) -> Option<usize>;
}

macro_rules! integers {
    ($($width:ident in $half:ident: $($integer:ty),*;)*) => {$($(
        impl sealed::Sealed for $integer {}

        #[diagnostic::do_not_recommend]
        impl Integer for $integer {
            const ZERO: Self = 0;
            const WIDTH: Width = Width::$width;

            #[inline(always)]
            fn exact(self) -> Exact {
                Exact(i64::try_from(self).ok())
            }

            #[inline(always)]
            fn wrapped(self) -> Wrapped {
                Wrapped { wide: self as i64, narrow: self as i32 }
            }

            #[inline(always)]
            fn from_wrapped(value: Wrapped) -> Self {
                value.$half as Self
            }

            #[inline(always)]
            fn advance(self, steps: usize) -> Self {
                self.wrapping_add(steps.cast_signed() as Self)
            }

            #[inline(always)]
            fn distance(self, end: Self) -> Option<usize> {
                usize::try_from(end.abs_diff(self)).ok()
            }
        }
    )*)*};
}

integers! {
    U32 in narrow: u8, u16, u32;
    I32 in narrow: i8, i16, i32;
    U64 in wide: u64, u128, usize;
    I64 in wide: i64, i128, isize;
}

/// An integer, or `None` after an overflow or a division by zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Exact(pub(crate) Option<i64>);

/// The same arithmetic without the checks. It agrees with [`Exact`] wherever that has a value.
#[derive(Clone, Copy)]
pub struct Wrapped {
    pub(crate) wide: i64,
    /// The lower half again. It is worked out apart, so that the optimiser can match it with 32-bit arithmetic.
    narrow: i32,
}

/// An operation on integers that a polynomial does not have.
#[derive(Clone, Copy)]
pub enum Derivation {
    Div,
    DivCeil,
    Rem,
    Shl,
    Shr,
    Min,
    Max,
}

/// The type that a [`Derivation`] works in.
#[derive(Clone, Copy)]
pub enum Width {
    I32,
    U32,
    I64,
    U64,
}

impl Exact {
    pub const UNKNOWN: Self = Self(None);

    #[inline(always)]
    pub const fn of(value: i64) -> Self {
        Self(Some(value))
    }

    #[inline(always)]
    fn with(self, other: Self, operation: impl FnOnce(i64, i64) -> Option<i64>) -> Self {
        match (self.0, other.0) {
            (Some(a), Some(b)) => Self(operation(a, b)),
            _ => Self::UNKNOWN,
        }
    }

    #[inline(always)]
    pub fn min(self, other: Self) -> Self {
        self.with(other, |a, b| Some(a.min(b)))
    }

    #[inline(always)]
    pub fn max(self, other: Self) -> Self {
        self.with(other, |a, b| Some(a.max(b)))
    }

    #[inline(always)]
    pub fn derive(self, derivation: Derivation, other: Self, width: Width) -> Self {
        self.with(other, |a, b| Some(Wrapped::of(a).derive(derivation, Wrapped::of(b), width).wide))
    }
}

impl Wrapped {
    #[inline(always)]
    pub const fn of(value: i64) -> Self {
        Self { wide: value, narrow: value as i32 }
    }

    /// A negative value becomes an index that no slice has.
    #[inline(always)]
    pub const fn index(self) -> usize {
        self.wide as usize
    }

    #[inline(always)]
    pub fn is_below(self, other: Self) -> bool {
        self.wide < other.wide
    }

    #[inline(always)]
    pub fn exceeds(self, count: usize) -> bool {
        (count.cast_signed() >= 0) & ((count as i64) < self.wide)
    }

    #[inline(always)]
    pub fn equals(self, other: Self) -> bool {
        self.wide == other.wide
    }

    /// Whether it is `index`. If it is known to lie in `0..2³¹`, any of three comparisons tells, and as
    /// a rule the optimiser sees that one of them holds.
    #[inline(always)]
    pub(crate) fn is(self, index: usize, is_small: bool) -> bool {
        let is_narrow = (index == self.narrow as usize) | (index == self.narrow.cast_unsigned() as usize);
        (index == self.index()) | (is_small & is_narrow)
    }

    /// A division by zero gives 0. The user's own has panicked before that could be used.
    #[inline(always)]
    pub fn derive(self, derivation: Derivation, other: Self, width: Width) -> Self {
        macro_rules! derived {
            ($integer:ty, $div_ceil:expr) => {{
                let (a, b) = (<$integer>::from_wrapped(self), <$integer>::from_wrapped(other));
                Integer::wrapped(match derivation {
                    Derivation::Div | Derivation::DivCeil | Derivation::Rem if b == 0 => 0,
                    Derivation::Div => a.wrapping_div(b),
                    Derivation::DivCeil => $div_ceil(a, b),
                    Derivation::Rem => a.wrapping_rem(b),
                    Derivation::Shl => a.wrapping_shl(b as u32),
                    Derivation::Shr => a.wrapping_shr(b as u32),
                    Derivation::Min => a.min(b),
                    Derivation::Max => a.max(b),
                })
            }};
        }
        match width {
            Width::U32 => derived!(u32, u32::div_ceil),
            Width::U64 => derived!(u64, u64::div_ceil),
            // A signed type has no `div_ceil`; only a literal's type can have been mistaken for one.
            Width::I32 => derived!(i32, |a, b| u32::div_ceil(a as u32, b as u32) as i32),
            Width::I64 => derived!(i64, |a, b| u64::div_ceil(a as u64, b as u64) as i64),
        }
    }
}

macro_rules! operators {
    ($($trait:ident $method:ident: $checked:ident, $wrapping:ident;)*) => {$(
        impl $trait for Exact {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                self.with(other, i64::$checked)
            }
        }

        impl $trait for Wrapped {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                Self { wide: self.wide.$wrapping(other.wide), narrow: self.narrow.$wrapping(other.narrow) }
            }
        }
    )*};
}

operators! {
    Add add: checked_add, wrapping_add;
    Sub sub: checked_sub, wrapping_sub;
    Mul mul: checked_mul, wrapping_mul;
}
