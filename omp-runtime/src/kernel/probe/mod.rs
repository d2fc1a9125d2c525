//! Choices by type, for an expansion that sees only syntax.
//!
//! In `(&Probe(..)).method()`, lookup tries the impl for `Probe` first, and takes the one for
//! `&Probe` only if the first's bounds do not hold.

pub mod closure;
pub mod depend;
pub mod family;
pub mod moved;
pub mod quiet;
pub mod shared;

use std::iter::{self, Product};
use std::marker::PhantomData;

use self::family::Member;
use crate::kernel::atomic::{OtherFields, OwnFields};
use crate::kernel::reduce::{Array, NoArray};
use crate::kernel::share::Share;
use crate::kernel::view::cells::{Cells, Rows};
use crate::kernel::view::lattice::Lattice;
use crate::kernel::view::whole::{Variable, Whole, mode};
use crate::types::integer::{Exact, Integer, Width, Wrapped};
use crate::types::strided::Library;
use crate::types::{Plain, Repr, Row, Scalar};

pub struct Probe<'a, T: ?Sized>(pub &'a T);

/// The type that an expression would have.
pub struct TypeOf<T: ?Sized>(pub(crate) PhantomData<T>);

#[inline(always)]
pub fn type_of<T>(_: impl FnOnce() -> T) -> TypeOf<T> {
    TypeOf(PhantomData)
}

/// The type of a value, which may be a temporary.
#[inline(always)]
pub fn type_at<T: ?Sized>(_: &T) -> TypeOf<T> {
    TypeOf(PhantomData)
}

/// Lets a closure with an attribute stand in a `let`.
#[inline(always)]
pub fn deferred<T, F: FnOnce() -> T>(value: F) -> F {
    value
}

/// The type that a closure gives.
#[inline(always)]
pub fn type_from<T>(_: &impl FnOnce() -> T) -> TypeOf<T> {
    TypeOf(PhantomData)
}

/// Declares a trait of provided methods, and gives it to the probes that meet the bounds.
macro_rules! answers {
    ($($name:ident for [$($generics:tt)*] $probe:ty { fn $method:ident(&self) -> $answer:ty { $value:expr } })*) => {$(
        pub trait $name {
            #[inline(always)]
            fn $method(&self) -> $answer {
                $value
            }
        }
        impl<$($generics)*> $name for $probe {}
    )*};
}
pub(crate) use answers;

answers! {
    IsRow for [R: Row + ?Sized] Probe<'_, R> { fn omp_indexing(&self) -> AsRow { AsRow } }
    IsNotRow for [T: ?Sized] &Probe<'_, T> { fn omp_indexing(&self) -> AsWhole { AsWhole } }

    HasRowType for [R: Row + ?Sized] TypeOf<&R> { fn omp_is_row(&self) -> bool { true } }
    HasOtherType for [T] &TypeOf<T> { fn omp_is_row(&self) -> bool { false } }

    IsMember for [F, T: Member<F>] TypeOf<(F, TypeOf<T>)> { fn omp_is_primitive(&self) -> bool { true } }
    IsNoMember for [T] &TypeOf<T> { fn omp_is_primitive(&self) -> bool { false } }

    AreSame for [F] Probe<'_, (F, F)> { fn omp_are_same(&self) -> bool { true } }
    AreDifferent for [T] &Probe<'_, T> { fn omp_are_same(&self) -> bool { false } }

    HasSteadyLength for [T: Steady + ?Sized] TypeOf<&T> { fn omp_is_steady(&self) -> bool { true } }
    HasOtherLength for [T] &TypeOf<T> { fn omp_is_steady(&self) -> bool { false } }

    HasDeref for [T: std::ops::Deref + ?Sized] TypeOf<&T> { fn omp_has_deref(&self) -> bool { true } }
    HasNoDeref for [T] &TypeOf<T> { fn omp_has_deref(&self) -> bool { false } }

    MayLendFields for [T: std::ops::Deref + ?Sized] TypeOf<&T> { fn omp_fields(&self) -> OtherFields { OtherFields } }
    OwnsFields for [T] &TypeOf<T> { fn omp_fields(&self) -> OwnFields { OwnFields } }

    IsScalarVariable for [T: Scalar] Probe<'_, T> { fn omp_category(&self) -> Category<true> { Category } }
    IsAggregateVariable for [T: ?Sized] &Probe<'_, T> { fn omp_category(&self) -> Category<false> { Category } }

    IsArray for [T, const N: usize] Probe<'_, [T; N]> { fn omp_rank(&self) -> Array { Array } }
    IsNoArray for [T: ?Sized] &Probe<'_, T> { fn omp_rank(&self) -> NoArray { NoArray } }

    IsPlainValue for [T: Plain] Probe<'_, T> { fn omp_is_plain(&self) -> bool { true } }
    IsOtherValue for [T: ?Sized] &Probe<'_, T> { fn omp_is_plain(&self) -> bool { false } }

    IsPlainRow for [R: Row<Item: Plain> + ?Sized] Probe<'_, R> { fn omp_is_plain_row(&self) -> bool { true } }
    IsNoPlainRow for [T: ?Sized] &Probe<'_, T> { fn omp_is_plain_row(&self) -> bool { false } }

    HasSealedIndex for [T: Sealed + ?Sized] Probe<'_, T> { fn omp_is_sealed(&self) -> bool { true } }
    HasOwnIndex for [T: ?Sized] &Probe<'_, T> { fn omp_is_sealed(&self) -> bool { false } }
}

/// A row whose length no borrow of it can change.
pub trait Steady {}
impl<T> Steady for [T] {}
impl<T, const N: usize> Steady for [T; N] {}
impl<R: Row + ?Sized> Steady for &R {}
impl<T> Steady for &mut [T] {}
impl<T, const N: usize> Steady for &mut [T; N] {}

/// Its `len` and indexing run none of the user's code.
pub trait Sealed {
    fn sealed_len(&self) -> usize;
}

impl<R: Row + ?Sized> Sealed for R {
    #[inline(always)]
    fn sealed_len(&self) -> usize {
        // SAFETY: `self` is valid for reads.
        unsafe { R::run(std::ptr::from_ref(self).cast_mut()) }.len()
    }
}

impl<S: Library<N> + ?Sized, const N: usize> Sealed for Cells<'_, Lattice<'_, S, N>> {
    #[inline(always)]
    fn sealed_len(&self) -> usize {
        self.len()
    }
}

impl<T> Sealed for Cells<'_, Rows<'_, T>> {
    #[inline(always)]
    fn sealed_len(&self) -> usize {
        self.len()
    }
}

/// A term of an index, if its value is known to be the same each time it is read.
#[derive(Clone, Copy)]
pub struct Term {
    pub exact: Exact,
    pub wrapped: Wrapped,
    pub width: Width,
}

impl Term {
    const UNKNOWN: Self = Self { exact: Exact::UNKNOWN, wrapped: Wrapped::of(0), width: Width::I64 };

    #[inline(always)]
    pub(crate) fn of<T: Integer>(value: T) -> Self {
        Self { exact: value.exact(), wrapped: value.wrapped(), width: T::WIDTH }
    }
}

/// An integer, or the argument or view of one.
#[diagnostic::on_unimplemented(message = "the terms of a written index must be primitive integers")]
pub trait IntegerTerm {
    fn term(&self) -> Term;
}

impl<T: Integer> IntegerTerm for T {
    #[inline(always)]
    fn term(&self) -> Term {
        Term::of(*self)
    }
}

impl<T: Integer, C: Share<T, M>, M, const MODE: u8> IntegerTerm for Whole<'_, T, C, M, MODE> {
    #[inline(always)]
    fn term(&self) -> Term {
        const { assert!(MODE <= mode::READ_COPY) };
        // SAFETY: an integer is a scalar, and the mode reads.
        Term::of(unsafe { self.scalar() })
    }
}

impl<T: Integer, const MODE: u8> IntegerTerm for Variable<'_, T, MODE> {
    #[inline(always)]
    fn term(&self) -> Term {
        Term::of(**self)
    }
}

macro_rules! terms {
    ($($known:ident, $unknown:ident: $method:ident for $bound:ident = |$value:ident| $term:expr;)*) => {$(
        pub trait $known {
            fn $method(&self) -> Term;
        }

        impl<T: $bound + ?Sized> $known for Probe<'_, T> {
            #[inline(always)]
            fn $method(&self) -> Term {
                let $value = self.0;
                $term
            }
        }

        answers!($unknown for [T: ?Sized] &Probe<'_, T> { fn $method(&self) -> Term { Term::UNKNOWN } });
    )*};
}

terms! {
    KnownValue, UnknownValue: omp_value for IntegerTerm = |value| value.term();
    KnownLength, UnknownLength: omp_length for Sealed = |value| Term::of(value.sealed_len());
}

/// A variable that is only indexed goes as a window if it is a row, and else whole.
pub struct AsRow;
pub struct AsWhole;

pub struct Category<const SCALAR: bool>;

impl<const SCALAR: bool> Category<SCALAR> {
    #[inline(always)]
    pub fn is_scalar(self) -> bool {
        SCALAR
    }
}

#[diagnostic::on_unimplemented(
    message = "this variable needs a clause, since `defaultmap` says `none` for its category",
    label = "in no `map`, `firstprivate` or `reduction` clause"
)]
pub trait NotBarred<const SCALARS: bool> {}
impl NotBarred<true> for Category<false> {}
impl NotBarred<false> for Category<true> {}

#[inline(always)]
pub fn require_not_barred<const SCALARS: bool>(_: impl NotBarred<SCALARS>) {}

#[diagnostic::on_unimplemented(
    message = "this assignment would be lost: a scalar without a clause is `firstprivate`",
    label = "assigned in the region",
    note = "write `map(tofrom: ..)` or `reduction(..)` to keep the result, or `firstprivate(..)` for a scratch copy"
)]
pub trait KeepsAssignment {}
impl KeepsAssignment for Category<false> {}

#[inline(always)]
pub fn require_kept(_: impl KeepsAssignment) {}

pub trait ZeroByDefault<T> {
    fn omp_zero(&self) -> T;
}

impl<T: Default> ZeroByDefault<T> for Probe<'_, T> {
    #[inline(always)]
    fn omp_zero(&self) -> T {
        T::default()
    }
}

pub trait ZeroByBits<T> {
    fn omp_zero(&self) -> T;
}

impl<T: Plain> ZeroByBits<T> for &Probe<'_, T> {
    #[inline(always)]
    fn omp_zero(&self) -> T {
        const {
            assert!(
                matches!(T::SHAPE.repr, Repr::AnyBits),
                "this reduction needs a zero: implement `Default` for its type"
            )
        };
        // SAFETY: every bit pattern is a `T`.
        unsafe { std::mem::zeroed() }
    }
}

#[inline(always)]
pub fn one<T: Product>(_: &T) -> T {
    iter::empty::<T>().product()
}

/// Compiles only if `called` is the very function that the macro has taken it for.
#[inline(always)]
pub fn same<F>(_: F, called: F) -> F {
    called
}
