//! The way across for another crate's type, for which only that crate or this one could implement [`Map`].

use std::ops::{Deref, DerefMut};
use std::{fmt, mem, ptr};

use super::{Map, Plain, Repr, Shape};

/// A value without pointers, which crosses to a device bit for bit. It dereferences to the value.
///
/// It is [`Map`], and [`Plain`] if `T` is `Copy`. With the feature `bytemuck`, `new`, `slice` and `slice_mut` are the safe
/// forms of the constructors, for the types that are `bytemuck::NoUninit`, as every `Pod` is.
///
/// ```
/// use std::time::Duration;
/// use omp::Bitwise;
///
/// #[omp::target]
/// fn double(times: &mut [Bitwise<Duration>]) {
///     #[omp(teams distribute parallel for)]
///     for time in times.iter_mut() {
///         **time *= 2;
///     }
/// }
///
/// let mut times = [Duration::from_millis(600); 3];
/// // SAFETY: a `Duration` is two integers.
/// double(unsafe { Bitwise::slice_mut_unchecked(&mut times) });
/// assert_eq!(times, [Duration::from_millis(1200); 3]);
/// ```
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[repr(transparent)]
pub struct Bitwise<T>(T);

impl<T> Bitwise<T> {
    const CHECK: () = assert!(!mem::needs_drop::<T>(), "a type with a destructor owns more than its bits");

    /// Wraps `value`. A type with a destructor does not compile.
    ///
    /// # Safety
    ///
    /// No value of `T` holds a pointer, a reference, or anything that a shared borrow can change, such as an atomic.
    #[inline(always)]
    pub const unsafe fn new_unchecked(value: T) -> Self {
        let () = Self::CHECK;
        Self(value)
    }

    /// Wraps the elements where they are.
    ///
    /// # Safety
    ///
    /// As for [`new_unchecked`](Self::new_unchecked).
    #[inline(always)]
    pub const unsafe fn slice_unchecked(values: &[T]) -> &[Self] {
        let () = Self::CHECK;
        // SAFETY: the wrapper is transparent.
        unsafe { &*(ptr::from_ref(values) as *const [Self]) }
    }

    /// Wraps the elements where they are, for writing.
    ///
    /// # Safety
    ///
    /// As for [`new_unchecked`](Self::new_unchecked).
    #[inline(always)]
    pub const unsafe fn slice_mut_unchecked(values: &mut [T]) -> &mut [Self] {
        let () = Self::CHECK;
        // SAFETY: the wrapper is transparent.
        unsafe { &mut *(ptr::from_mut(values) as *mut [Self]) }
    }

    /// The value itself.
    #[inline(always)]
    pub fn into_inner(this: Self) -> T {
        this.0
    }
}

#[cfg(feature = "bytemuck")]
impl<T: bytemuck::NoUninit> Bitwise<T> {
    /// Wraps `value`.
    #[inline(always)]
    pub const fn new(value: T) -> Self {
        // SAFETY: `NoUninit` rules out pointers and interior mutability.
        unsafe { Self::new_unchecked(value) }
    }

    /// Wraps the elements where they are.
    #[inline(always)]
    pub const fn slice(values: &[T]) -> &[Self] {
        // SAFETY: as in `new`.
        unsafe { Self::slice_unchecked(values) }
    }

    /// Wraps the elements where they are, for writing.
    #[inline(always)]
    pub const fn slice_mut(values: &mut [T]) -> &mut [Self] {
        // SAFETY: as in `new`.
        unsafe { Self::slice_mut_unchecked(values) }
    }
}

impl<T> Deref for Bitwise<T> {
    type Target = T;

    #[inline(always)]
    fn deref(&self) -> &T {
        &self.0
    }
}

impl<T> DerefMut for Bitwise<T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut T {
        &mut self.0
    }
}

impl<T: fmt::Debug> fmt::Debug for Bitwise<T> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(f)
    }
}

// SAFETY: whoever made a value has promised that its type is only bits. With `SomeBits` the runtime makes up none.
#[diagnostic::do_not_recommend]
unsafe impl<T: Send + Sync + 'static> Map for Bitwise<T> {
    const SHAPE: Shape = Shape::aggregate(Repr::SomeBits);
}

// SAFETY: as above.
#[diagnostic::do_not_recommend]
unsafe impl<T: Copy + Send + Sync + 'static> Plain for Bitwise<T> {}
