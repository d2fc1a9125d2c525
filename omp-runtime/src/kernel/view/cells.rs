//! A slice, array or `Vec` that many iterations write.
//!
//! It takes no ordinary index. The expansion makes a key for each access that it has analysed,
//! so one that it did not recognise fails to compile.

use std::ops::{Index, IndexMut, Range};
use std::ptr;

use super::window::{IndexRange, Span, Unfrozen, Window};
use crate::kernel::argument::{Argument, Decoding};
use crate::kernel::proof::premises::{Premises, require_apart};
use crate::types::integer::Wrapped;
use crate::types::{Row, Section};

pub struct Cells<'a, T>(Window<'a, T, Unfrozen, true>);

// SAFETY: keys give each element to one thread, or to several only for reading.
unsafe impl<T: Send + Sync> Sync for Cells<'_, T> {}

impl<'a, T> Cells<'a, T> {
    #[inline(always)]
    pub fn new<K>(window: Window<'a, T, K, true>) -> Self {
        // SAFETY: the window's borrow carries over.
        Self(unsafe { Window::new(window.span) })
    }

    /// A second handle, so that a thread's borrows end with the block that makes it.
    ///
    /// # Safety
    ///
    /// Borrows of the two are not used together.
    #[inline(always)]
    pub unsafe fn omp_lend(&self) -> Cells<'_, T> {
        // SAFETY: the caller's promise.
        unsafe { ptr::read(self) }
    }

    /// # Safety
    ///
    /// What is read through it, no other thread writes meanwhile.
    #[inline(always)]
    pub unsafe fn omp_read(&self) -> &Window<'a, T, Unfrozen, true> {
        &self.0
    }

    /// # Safety
    ///
    /// What is used through it, no other thread uses meanwhile.
    #[inline(always)]
    pub unsafe fn omp_write(&mut self) -> &mut Window<'a, T, Unfrozen, true> {
        &mut self.0
    }

    #[inline(always)]
    pub fn len(&self) -> usize {
        self.0.len()
    }

    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    #[inline(always)]
    pub fn omp_bounds(&self) -> Option<Range<usize>> {
        self.0.omp_bounds()
    }

    #[inline(always)]
    pub fn omp_starts_at_zero(&self) -> bool {
        self.0.omp_starts_at_zero()
    }

    /// The element's address, for an atomic operation.
    #[inline(always)]
    #[track_caller]
    pub fn omp_pointer<Key: CellKey<T>>(&self, key: Key) -> *mut Key::Output {
        key.select(self)
    }
}

// SAFETY: it is written and read as its window.
unsafe impl<T> Argument for Cells<'_, T> {
    const BYTES: usize = size_of::<Span<T>>();
    type View = Self;

    #[inline(always)]
    unsafe fn encode(&self, at: *mut u8) {
        // SAFETY: the caller's promise.
        unsafe { self.0.encode(at) }
    }

    #[inline(always)]
    unsafe fn decode(at: *const u8, how: Decoding) -> Self {
        // SAFETY: the caller's promise.
        Self(unsafe { Window::decode(at, how) })
    }
}

/// An element that no other iteration touches, by one index for each level of nesting.
pub struct OwnElement<const LEVELS: usize> {
    given: [usize; LEVELS],
    analysed: [Wrapped; LEVELS],
    premises: Premises,
}

/// A run of elements that no other iteration touches.
pub struct OwnRange<R> {
    given: R,
    analysed: [Wrapped; 2],
    premises: Premises,
}

/// An element that is kept from races by something other than its index.
pub struct AnyElement<const LEVELS: usize>([usize; LEVELS]);

impl<const LEVELS: usize> OwnElement<LEVELS> {
    /// # Safety
    ///
    /// Under the premises, the launch has proved `analysed` to be apart from all other iterations' accesses,
    /// and, if it says that its indices are proven, to be in bounds at the first level.
    #[inline(always)]
    pub unsafe fn new(given: [usize; LEVELS], analysed: [Wrapped; LEVELS], premises: Premises) -> Self {
        Self { given, analysed, premises }
    }
}

impl<R: IndexRange> OwnRange<R> {
    /// # Safety
    ///
    /// As for [`OwnElement::new`], for every index from the first of `analysed` up to the second.
    #[inline(always)]
    pub unsafe fn new(given: R, analysed: [Wrapped; 2], premises: Premises) -> Self {
        Self { given, analysed, premises }
    }
}

impl<const LEVELS: usize> AnyElement<LEVELS> {
    /// # Safety
    ///
    /// The access races with no other.
    #[inline(always)]
    pub unsafe fn new(indices: [usize; LEVELS]) -> Self {
        Self(indices)
    }
}

pub trait CellKey<T> {
    type Output: ?Sized;

    #[doc(hidden)]
    fn select(self, cells: &Cells<'_, T>) -> *mut Self::Output;
}

/// Rows within rows, `LEVELS` deep with the cells themselves.
pub trait Nested<const LEVELS: usize> {
    type Innermost;

    /// Follows all indices but the first.
    ///
    /// # Safety
    ///
    /// `this` is valid for reads.
    unsafe fn descend(this: *mut Self, indices: [usize; LEVELS]) -> *mut Self::Innermost;
}

impl<T> Nested<1> for T {
    type Innermost = T;

    #[inline(always)]
    unsafe fn descend(this: *mut T, _: [usize; 1]) -> *mut T {
        this
    }
}

macro_rules! nested {
    ($($levels:literal over $fewer:literal),*) => {$(
        impl<R: Row<Item: Nested<$fewer>>> Nested<$levels> for R {
            type Innermost = <R::Item as Nested<$fewer>>::Innermost;

            #[inline(always)]
            #[track_caller]
            unsafe fn descend(this: *mut R, [_, inner @ ..]: [usize; $levels]) -> *mut Self::Innermost {
                const { assert!(!R::SHARED, "these rows are behind a shared reference, and cannot be written") };
                // SAFETY: the caller's promise, and `element` checks the index.
                unsafe { Nested::descend(Span::whole(R::run(this)).element(inner[0]), inner) }
            }
        }
    )*};
}
nested!(2 over 1, 3 over 2, 4 over 3);

/// Borrows a handle, so that no borrow through it can be alive.
#[inline(always)]
pub fn end_borrows<T>(_: &mut T) {}

impl<T: Nested<LEVELS>, const LEVELS: usize> CellKey<T> for OwnElement<LEVELS> {
    type Output = T::Innermost;

    #[inline(always)]
    #[track_caller]
    fn select(self, Cells(window): &Cells<'_, T>) -> *mut T::Innermost {
        let Self { given, analysed, premises: premises @ Premises { in_bounds, is_small, mut is_apart, .. } } = self;
        let is_proven = window.proven && in_bounds && analysed[0].is(given[0], is_small);
        let first = if is_proven { premises.element(window.span.base) } else { window.span.element(given[0]) };
        // SAFETY: the first index is in bounds, by the proof or the check. Only the rows' bounds are read.
        let element = unsafe { T::descend(first, given) };
        let mut level = 0;
        while level < LEVELS {
            is_apart &= (level == 0 && is_proven) || analysed[level].index() == given[level];
            level += 1;
        }
        require_apart(is_apart);
        element
    }
}

impl<T, R: IndexRange> CellKey<T> for OwnRange<R> {
    type Output = [T];

    #[inline(always)]
    #[track_caller]
    fn select(self, Cells(window): &Cells<'_, T>) -> *mut [T] {
        let Self { given, analysed: [start, end], premises: premises @ Premises { in_bounds, is_small, is_apart, .. } } =
            self;
        let (indices, len) = (Section::new(given.clone(), 1).indices(window.span.len), end - start);
        let is_same = |is_small| start.is(indices.start, is_small) && end.is(indices.end, is_small);
        if window.proven && in_bounds && is_apart && Wrapped::of(0).is_below(len) && is_same(is_small) {
            return ptr::slice_from_raw_parts_mut(premises.element(window.span.base), len.index());
        }
        let run = window.span.run(given);
        require_apart(run.is_empty() || (is_apart && is_same(false)));
        run
    }
}

impl<T: Nested<LEVELS>, const LEVELS: usize> CellKey<T> for AnyElement<LEVELS> {
    type Output = T::Innermost;

    #[inline(always)]
    #[track_caller]
    fn select(self, cells: &Cells<'_, T>) -> *mut T::Innermost {
        // SAFETY: `element` checks the first index.
        unsafe { T::descend(cells.0.unproven().element(self.0[0]), self.0) }
    }
}

impl<T, Key: CellKey<T>> Index<Key> for Cells<'_, T> {
    type Output = Key::Output;

    #[inline(always)]
    #[track_caller]
    fn index(&self, key: Key) -> &Key::Output {
        // SAFETY: the key's maker has promised that no other thread writes there.
        unsafe { &*key.select(self) }
    }
}

impl<T, Key: CellKey<T>> IndexMut<Key> for Cells<'_, T> {
    #[inline(always)]
    #[track_caller]
    fn index_mut(&mut self, key: Key) -> &mut Key::Output {
        // SAFETY: the key's maker has promised that no other thread goes there.
        unsafe { &mut *key.select(self) }
    }
}
