//! A variable whose elements many iterations write.
//!
//! It takes no ordinary index. The expansion makes a [key](super::keys) for each access that it has analysed,
//! so one that it did not recognise fails to compile.

use std::marker::PhantomData;
use std::ops::{Index, IndexMut, Range};
use std::ptr;

use super::keys::{Key, OwnElement};
use super::window::{Stretch, Unfrozen, Window, units};
use crate::kernel::argument::{Argument, Decoding};
use crate::kernel::probe::TypeOf;
use crate::kernel::proof::premises::{Premises, require_apart};
use crate::types::Row;

/// `V` is the view that one thread would have of it: [`Rows`], or a [`Lattice`](super::lattice::Lattice).
pub struct Cells<'a, V>(V, PhantomData<&'a ()>);

/// A slice, array or `Vec`, whose elements may be such again.
pub type Rows<'a, T> = Window<'a, T, Unfrozen, true>;

/// A view that cells can be made of.
pub trait Shareable {
    type Item;

    /// The indices that may be used at this level without a check, if the launch has proved them to be among these.
    fn bounds(&self, level: usize) -> Range<usize>;
    fn starts_at_zero(&self) -> bool;
}

/// How `LEVELS` indices lead to an element. Different indices lead to different elements.
pub trait Addressing<const LEVELS: usize>: Shareable {
    type Element;

    /// Checks the indices.
    fn element(&self, indices: [usize; LEVELS]) -> *mut Self::Element;
    /// Checks what the launch has not proved of the key.
    fn own(&self, key: OwnElement<LEVELS>) -> *mut Self::Element;
    /// The length of the longest row at each level. It reads the rows, where they are not arrays.
    fn widths(&self) -> [usize; LEVELS];
    /// A number below [`count`](Self::count) that is the element's own. Its indices are in bounds.
    fn number(&self, indices: [usize; LEVELS], widths: [usize; LEVELS]) -> usize;
    fn count(&self, widths: [usize; LEVELS]) -> usize;
}

// SAFETY: keys give each element to one thread, or to several only for reading.
unsafe impl<V: Shareable<Item: Send + Sync>> Sync for Cells<'_, V> {}

impl<'a, T> Cells<'a, Rows<'a, T>> {
    #[inline(always)]
    pub fn new<K>(window: Window<'a, T, K, true>) -> Self {
        Self::of(window.unfrozen())
    }
}

impl<T> Cells<'_, Rows<'_, T>> {
    #[inline(always)]
    pub fn len(&self) -> usize {
        self.0.len()
    }

    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl<V: Shareable> Cells<'_, V> {
    #[inline(always)]
    pub(crate) fn of(view: V) -> Self {
        Self(view, PhantomData)
    }

    #[inline(always)]
    pub(crate) fn view(&self) -> &V {
        &self.0
    }

    /// A second handle, so that a thread's borrows end with the block that makes it.
    ///
    /// # Safety
    ///
    /// Borrows of the two are not used together.
    #[inline(always)]
    pub unsafe fn omp_lend(&self) -> Cells<'_, V> {
        // SAFETY: borrows of the two are not used together.
        unsafe { ptr::read(self) }
    }

    /// # Safety
    ///
    /// What is read through it, no other thread writes meanwhile.
    #[inline(always)]
    pub unsafe fn omp_read(&self) -> &V {
        &self.0
    }

    /// # Safety
    ///
    /// What is used through it, no other thread uses meanwhile.
    #[inline(always)]
    pub unsafe fn omp_write(&mut self) -> &mut V {
        &mut self.0
    }

    #[inline(always)]
    pub fn omp_bounds(&self, level: usize) -> Option<Range<usize>> {
        Some(self.0.bounds(level))
    }

    #[inline(always)]
    pub fn omp_starts_at_zero(&self) -> bool {
        self.0.starts_at_zero()
    }

    /// Its rows must be in the caller's memory, and not being written.
    #[inline(always)]
    pub fn omp_widths<const LEVELS: usize>(&self) -> [usize; LEVELS]
    where
        V: Addressing<LEVELS>,
    {
        self.0.widths()
    }

    #[inline(always)]
    pub fn omp_element_type<'e, const LEVELS: usize>(&self) -> TypeOf<&'e V::Element>
    where
        V: Addressing<LEVELS>,
    {
        TypeOf(PhantomData)
    }

    /// The element's address, for an atomic operation.
    #[inline(always)]
    #[track_caller]
    pub fn omp_pointer<K: Key<V>>(&self, key: K, writes: bool) -> *mut K::Output {
        key.select(&self.0, writes)
    }

    /// Something with the length of the row at these indices.
    ///
    /// # Safety
    ///
    /// No thread borrows that row exclusively meanwhile, or one that it lies in. Its elements they may.
    #[inline(always)]
    #[track_caller]
    pub unsafe fn omp_row<const LEVELS: usize>(&self, indices: [usize; LEVELS]) -> &'static [()]
    where
        V: Addressing<LEVELS, Element: Row>,
    {
        // SAFETY: the row may be read, and `run` touches none of its elements.
        units(unsafe { Row::run(self.0.element(indices)) }.len())
    }

    /// Compiles only if safe code can borrow the field, which it cannot in a union or a packed struct.
    #[inline(always)]
    pub fn omp_admit<K: Key<V>, F: ?Sized>(&self, _: &K, _: impl FnOnce(&K::Output) -> &F) {}

    /// A field of an element whose other fields other threads may use, so that the element must not be borrowed.
    ///
    /// # Safety
    ///
    /// It is the field that the key was made for, and has been [admitted](Self::omp_admit).
    #[inline(always)]
    #[track_caller]
    pub unsafe fn omp_field<K: Key<V>, F: ?Sized>(
        &self,
        key: K,
        field: impl FnOnce(*const K::Output) -> *const F,
    ) -> &F {
        // SAFETY: the key's maker has promised that no other thread writes there.
        unsafe { &*field(key.select(&self.0, false)) }
    }

    /// # Safety
    ///
    /// As for [`omp_field`](Self::omp_field).
    #[inline(always)]
    #[track_caller]
    pub unsafe fn omp_field_mut<K: Key<V>, F: ?Sized>(
        &mut self,
        key: K,
        field: impl FnOnce(*mut K::Output) -> *mut F,
    ) -> &mut F {
        // SAFETY: the key's maker has promised that no other thread goes there.
        unsafe { &mut *field(key.select(&self.0, true)) }
    }
}

// SAFETY: it is written and read as its view.
unsafe impl<V: Argument<View = V>> Argument for Cells<'_, V> {
    const BYTES: usize = V::BYTES;
    type View = Self;

    #[inline(always)]
    unsafe fn encode(&self, at: *mut u8) {
        // SAFETY: `at` has room for `BYTES`.
        unsafe { self.0.encode(at) }
    }

    #[inline(always)]
    unsafe fn decode(at: *const u8, how: Decoding) -> Self {
        // SAFETY: `encode` has written it there.
        Self(unsafe { V::decode(at, how) }, PhantomData)
    }
}

impl<V, K: Key<V>> Index<K> for Cells<'_, V> {
    type Output = K::Output;

    #[inline(always)]
    #[track_caller]
    fn index(&self, key: K) -> &K::Output {
        // SAFETY: the key's maker has promised that no other thread writes there.
        unsafe { &*key.select(&self.0, false) }
    }
}

impl<V, K: Key<V>> IndexMut<K> for Cells<'_, V> {
    #[inline(always)]
    #[track_caller]
    fn index_mut(&mut self, key: K) -> &mut K::Output {
        // SAFETY: the key's maker has promised that no other thread goes there.
        unsafe { &mut *key.select(&self.0, true) }
    }
}

/// Borrows a handle, so that no borrow through it can be alive.
#[inline(always)]
pub fn end_borrows<T>(_: &mut T) {}

/// Rows within rows, `LEVELS` deep with the cells themselves.
pub trait Nested<const LEVELS: usize> {
    type Innermost;
    /// Whether all rows are arrays, so that any one stands for all, and need not be read.
    const IS_REGULAR: bool;

    /// Follows all indices but the first.
    ///
    /// # Safety
    ///
    /// `this` is valid for reads.
    unsafe fn descend(this: *mut Self, indices: [usize; LEVELS]) -> *mut Self::Innermost;

    /// Raises each of the last `LEVELS - 1` widths to the length of its rows at that level.
    ///
    /// # Safety
    ///
    /// `this` is valid for reads, unless it is regular.
    unsafe fn measure<const ALL: usize>(this: *mut Self, widths: &mut [usize; ALL]);
}

impl<T> Nested<1> for T {
    type Innermost = T;
    const IS_REGULAR: bool = true;

    #[inline(always)]
    unsafe fn descend(this: *mut T, _: [usize; 1]) -> *mut T {
        this
    }

    #[inline(always)]
    unsafe fn measure<const ALL: usize>(_: *mut T, _: &mut [usize; ALL]) {}
}

/// # Safety
///
/// As for [`Nested::measure`], for each of the run's elements.
#[inline(always)]
unsafe fn measure_all<const LEVELS: usize, T: Nested<LEVELS>, const ALL: usize>(
    run: *mut [T],
    widths: &mut [usize; ALL],
) {
    // SAFETY: each element may be read, unless it is regular.
    unsafe {
        if const { T::IS_REGULAR } {
            return T::measure(run.cast(), widths);
        }
        (0..run.len()).for_each(|index| T::measure(run.cast::<T>().add(index), widths));
    }
}

macro_rules! nested {
    ($($levels:literal over $fewer:literal),*) => {$(
        impl<R: Row<Item: Nested<$fewer>>> Nested<$levels> for R {
            type Innermost = <R::Item as Nested<$fewer>>::Innermost;
            const IS_REGULAR: bool = R::INLINE && <R::Item as Nested<$fewer>>::IS_REGULAR;

            #[inline(always)]
            #[track_caller]
            unsafe fn descend(this: *mut R, [_, inner @ ..]: [usize; $levels]) -> *mut Self::Innermost {
                const { assert!(!R::SHARED, "these rows are behind a shared reference, and cannot be written") };
                // SAFETY: the caller's promise, and `element` checks the index.
                unsafe { Nested::descend(Stretch::of(this).element(inner[0]), inner) }
            }

            #[inline(always)]
            unsafe fn measure<const ALL: usize>(this: *mut R, widths: &mut [usize; ALL]) {
                // SAFETY: the caller's promise; an array is its own run.
                unsafe {
                    let run = R::run(this);
                    widths[ALL - $fewer] = run.len().max(widths[ALL - $fewer]);
                    measure_all::<$fewer, _, ALL>(run, widths);
                }
            }
        }
    )*};
}
nested!(2 over 1, 3 over 2, 4 over 3);

impl<T, K, const WRITABLE: bool> Window<'_, T, K, WRITABLE> {
    /// As [`Addressing::widths`], of rows that are in the caller's memory.
    #[inline(always)]
    pub fn omp_widths<const LEVELS: usize>(&self) -> [usize; LEVELS]
    where
        T: Nested<LEVELS>,
    {
        let (Stretch { base, start, end, .. }, mut widths) = (self.stretch, [0; LEVELS]);
        let run = ptr::slice_from_raw_parts_mut(base.wrapping_add(start), end.wrapping_sub(start));
        // SAFETY: the window has borrowed them.
        unsafe { measure_all::<LEVELS, _, LEVELS>(run, &mut widths) };
        widths
    }
}

impl<T> Shareable for Rows<'_, T> {
    type Item = T;

    #[inline(always)]
    fn bounds(&self, _: usize) -> Range<usize> {
        self.stretch.start..self.stretch.end
    }

    #[inline(always)]
    fn starts_at_zero(&self) -> bool {
        self.omp_starts_at_zero()
    }
}

impl<T: Nested<LEVELS>, const LEVELS: usize> Addressing<LEVELS> for Rows<'_, T> {
    type Element = T::Innermost;

    #[inline(always)]
    #[track_caller]
    fn element(&self, indices: [usize; LEVELS]) -> *mut T::Innermost {
        // SAFETY: `element` checks the first index.
        unsafe { T::descend(self.unproven().element(indices[0]), indices) }
    }

    #[inline(always)]
    #[track_caller]
    fn own(&self, OwnElement { given, analysed, premises }: OwnElement<LEVELS>) -> *mut T::Innermost {
        let Premises { in_bounds, is_small, mut is_apart, .. } = premises;
        let is_proven = self.proven & in_bounds & analysed[0].is(given[0], is_small);
        let first = if is_proven { premises.element(self.stretch.base) } else { self.stretch.element(given[0]) };
        // SAFETY: the first index is in bounds, by the proof or the check. Only the rows' bounds are read.
        let element = unsafe { T::descend(first, given) };
        is_apart &= is_proven | (analysed[0].index() == given[0]);
        if const { LEVELS > 1 } {
            let mut level = 1;
            while level < LEVELS {
                is_apart &= analysed[level].index() == given[level];
                level += 1;
            }
        }
        require_apart(is_apart);
        element
    }

    #[inline(always)]
    fn widths(&self) -> [usize; LEVELS] {
        self.omp_widths()
    }

    #[inline(always)]
    #[track_caller]
    fn number(&self, indices: [usize; LEVELS], widths: [usize; LEVELS]) -> usize {
        let (mut number, mut level) = (indices[0].wrapping_sub(self.stretch.start), 1);
        while level < LEVELS {
            assert!(indices[level] < widths[level], "a row whose writes are checked is longer than at the launch");
            (number, level) = (number.wrapping_mul(widths[level]).wrapping_add(indices[level]), level + 1);
        }
        number
    }

    #[inline(always)]
    fn count(&self, widths: [usize; LEVELS]) -> usize {
        widths[1..]
            .iter()
            .fold(self.stretch.end.wrapping_sub(self.stretch.start), |count, &width| count.saturating_mul(width))
    }
}
