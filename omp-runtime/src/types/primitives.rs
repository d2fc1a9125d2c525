//! `Map` and `Plain` for the types that hold their parts inline.

use std::any::TypeId;
use std::marker::PhantomData;
use std::mem::offset_of;
use std::num::{NonZero, Saturating, Wrapping};
use std::ops::Range;
use std::sync::atomic;

use super::{Category, Element, Map, Motion, Plain, Repr, Shape, Signedness, Visitor, has_part, project};

macro_rules! scalars {
    ($repr:ident: $($scalar:ty),*) => { $crate::types::primitives::scalars!($repr, None; $($scalar),*); };
    ($repr:ident, $integer:expr; $($scalar:ty),*) => {$(
        // SAFETY: it holds no pointer, and its bit patterns are as `$repr` says.
        #[diagnostic::do_not_recommend]
        unsafe impl $crate::types::Map for $scalar {
            const SHAPE: $crate::types::Shape = $crate::types::Shape::scalar($crate::types::Repr::$repr);
        }
        // SAFETY: as above.
        #[diagnostic::do_not_recommend]
        unsafe impl $crate::types::Plain for $scalar {
            const INTEGER: Option<$crate::types::Signedness> = $integer;
        }
        impl $crate::types::Scalar for $scalar {}
    )*};
}
pub(super) use scalars;

scalars!(AnyBits, Some(Signedness::Unsigned); u8, u16, u32, u64, u128, usize);
scalars!(AnyBits, Some(Signedness::Signed); i8, i16, i32, i64, i128, isize);
scalars!(AnyBits: f32, f64, ());
scalars!(SomeBits: bool, char, std::cmp::Ordering);
scalars!(SomeBits: NonZero<u8>, NonZero<u16>, NonZero<u32>, NonZero<u64>, NonZero<usize>);
scalars!(SomeBits: NonZero<i8>, NonZero<i16>, NonZero<i32>, NonZero<i64>, NonZero<isize>);

macro_rules! atomics {
    ($($atomic:ident),*) => {$(
        // SAFETY: it is one atomic integer. An `AtomicBool` starts from the host's value, as every
        // atomic does.
        #[diagnostic::do_not_recommend]
        unsafe impl Map for atomic::$atomic {
            const SHAPE: Shape = Shape::aggregate(Repr::Atomic(size_of::<Self>() as u8));
        }
    )*};
}
atomics!(AtomicBool, AtomicU8, AtomicU16, AtomicU32, AtomicU64, AtomicUsize);
atomics!(AtomicI8, AtomicI16, AtomicI32, AtomicI64, AtomicIsize);

macro_rules! records {
    ($([$($parameter:ident),*] $record:ty { $($field:tt: $part:ident),* })*) => {$(
        // SAFETY: these are all its fields.
        #[diagnostic::do_not_recommend]
        unsafe impl<$($parameter: Map),*> Map for $record {
            const SHAPE: Shape =
                Shape::record(&[$($part::SHAPE),*], size_of::<Self>() == 0 $(+ size_of::<$part>())*);

            unsafe fn visit<V: Visitor>(this: *mut Self, visitor: &mut V) {
                // SAFETY: the fields of a valid value are valid.
                unsafe { $(visitor.field(&raw mut (*this).$field, Motion::TOFROM);)* }
            }

            fn has_field(offset: usize, part: TypeId) -> bool {
                $(has_part::<$part, _>(offset_of!(Self, $field), offset, part))||*
            }
        }
    )*};
}

macro_rules! plain_records {
    ($([$($parameter:ident),*] $record:ty { $($fields:tt)* })*) => {$(
        records!([$($parameter),*] $record { $($fields)* });
        // SAFETY: all its fields are `Plain`.
        #[diagnostic::do_not_recommend]
        unsafe impl<$($parameter: Plain),*> Plain for $record {}
    )*};
}

records!([T] Range<T> { start: T, end: T });
plain_records! {
    [T] Wrapping<T> { 0: T }
    [T] Saturating<T> { 0: T }
    [A] (A,) { 0: A }
    [A, B] (A, B) { 0: A, 1: B }
    [A, B, C] (A, B, C) { 0: A, 1: B, 2: C }
    [A, B, C, D] (A, B, C, D) { 0: A, 1: B, 2: C, 3: D }
    [A, B, C, D, E] (A, B, C, D, E) { 0: A, 1: B, 2: C, 3: D, 4: E }
    [A, B, C, D, E, F] (A, B, C, D, E, F) { 0: A, 1: B, 2: C, 3: D, 4: E, 5: F }
    [A, B, C, D, E, F, G] (A, B, C, D, E, F, G) { 0: A, 1: B, 2: C, 3: D, 4: E, 5: F, 6: G }
    [A, B, C, D, E, F, G, H] (A, B, C, D, E, F, G, H) { 0: A, 1: B, 2: C, 3: D, 4: E, 5: F, 6: G, 7: H }
}
#[cfg(feature = "num-complex")]
plain_records!([T] num_complex::Complex<T> { re: T, im: T });

// SAFETY: an array is its elements, with nothing between them.
#[diagnostic::do_not_recommend]
unsafe impl<T: Map<M>, M, const N: usize> Map<M> for [T; N] {
    const SHAPE: Shape = Shape { category: Category::Aggregate, ..T::SHAPE };
    const ELEMENT: &'static Element = T::ELEMENT;

    unsafe fn visit<V: Visitor>(this: *mut Self, visitor: &mut V) {
        for n in 0..N {
            // SAFETY: `n` is in bounds.
            unsafe { visitor.field(this.cast::<T>().add(n), Motion::TOFROM) };
        }
    }

    fn has_field(offset: usize, part: TypeId) -> bool {
        has_part::<T, M>(0, offset % size_of::<T>(), part)
    }
}
// SAFETY: its elements are `Plain`.
#[diagnostic::do_not_recommend]
unsafe impl<T: Plain, const N: usize> Plain for [T; N] {}

// SAFETY: it shows its variant, then that variant's field.
#[diagnostic::do_not_recommend]
unsafe impl<T: Map<M>, M> Map<M> for Option<T> {
    const SHAPE: Shape = Shape::record(&[T::SHAPE], false);

    unsafe fn visit<V: Visitor>(this: *mut Self, visitor: &mut V) {
        // SAFETY: `this` is valid.
        unsafe {
            visitor.variant(this);
            if let Some(value) = &*this {
                visitor.field(project(this, value), Motion::TOFROM);
            }
        }
    }
}
// SAFETY: its field is `Plain`.
#[diagnostic::do_not_recommend]
unsafe impl<T: Plain> Plain for Option<T> {}

// SAFETY: it shows its variant, then that variant's field.
#[diagnostic::do_not_recommend]
unsafe impl<T: Map, E: Map> Map for Result<T, E> {
    const SHAPE: Shape = Shape::record(&[T::SHAPE, E::SHAPE], false);

    unsafe fn visit<V: Visitor>(this: *mut Self, visitor: &mut V) {
        // SAFETY: `this` is valid.
        unsafe {
            visitor.variant(this);
            match &*this {
                Ok(value) => visitor.field(project(this, value), Motion::TOFROM),
                Err(error) => visitor.field(project(this, error), Motion::TOFROM),
            }
        }
    }
}
// SAFETY: its fields are `Plain`.
#[diagnostic::do_not_recommend]
unsafe impl<T: Plain, E: Plain> Plain for Result<T, E> {}

// SAFETY: it has no bytes.
#[diagnostic::do_not_recommend]
unsafe impl<T: ?Sized> Map for PhantomData<T> {
    const SHAPE: Shape = Shape::scalar(Repr::AnyBits);
}
// SAFETY: it has no bytes.
#[diagnostic::do_not_recommend]
unsafe impl<T: ?Sized + Send + Sync + 'static> Plain for PhantomData<T> {}

macro_rules! function_pointers {
    ($(($($parameter:ident),*))*) => {$(
        // SAFETY: it shows its one address, which the runtime replaces by the device's.
        #[diagnostic::do_not_recommend]
        unsafe impl<R, $($parameter),*> Map for fn($($parameter),*) -> R {
            const SHAPE: Shape = Shape { category: Category::Pointer, ..Shape::STRUCTURED };

            unsafe fn visit<V: Visitor>(this: *mut Self, visitor: &mut V) {
                // SAFETY: `this` holds one function pointer.
                unsafe { visitor.function(this.cast()) }
            }
        }
    )*};
}
function_pointers!(()(A)(A, B)(A, B, C)(A, B, C, D)(A, B, C, D, E)(A, B, C, D, E, F));
