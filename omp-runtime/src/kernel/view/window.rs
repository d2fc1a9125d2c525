//! A slice, array or `Vec` that a body only indexes. It keeps the original indices, even if only
//! a section is on the device.

use std::marker::PhantomData;
use std::ops::{self, Index, IndexMut, Range, RangeBounds};
use std::ptr;
use std::slice::SliceIndex;

use crate::kernel::argument::{Argument, Decoding};
use crate::kernel::proof::premises::Premises;
use crate::types::integer::Wrapped;
use crate::types::{Row, Section};

/// Says whether a shared borrow of the elements rules out all writes.
pub trait Freezing {
    const FROZEN: bool;
}

/// Elements, with the indices that may be used.
#[repr(C, align(16))]
pub(crate) struct Stretch<T> {
    /// Where index 0 would be.
    pub base: *mut T,
    pub start: usize,
    pub end: usize,
    /// The length of the whole.
    pub len: usize,
}

impl<T> Clone for Stretch<T> {
    fn clone(&self) -> Self {
        *self
    }
}
impl<T> Copy for Stretch<T> {}

impl<T> Stretch<T> {
    #[inline(always)]
    pub fn whole(run: *mut [T]) -> Self {
        Self { base: run.cast(), start: 0, end: run.len(), len: run.len() }
    }

    /// # Safety
    ///
    /// `row` is valid for reads.
    #[inline(always)]
    pub unsafe fn of<R: Row<Item = T> + ?Sized>(row: *mut R) -> Self {
        // SAFETY: the caller's promise.
        let (run, Range { start, end }) = unsafe { (R::run(row), R::reach(row)) };
        Self { start, end, ..Self::whole(run) }
    }

    #[inline(always)]
    #[track_caller]
    pub fn element(&self, index: usize) -> *mut T {
        if index >= self.end || index < self.start {
            out_of_bounds(index, self.len);
        }
        self.base.wrapping_add(index)
    }

    #[inline(always)]
    #[track_caller]
    pub fn run(&self, range: impl IndexRange) -> *mut [T] {
        let len = units(self.len)[range.clone()].len();
        if len == 0 {
            return ptr::slice_from_raw_parts_mut(ptr::dangling_mut(), 0);
        }
        let start = Section::new(range, 1).indices(self.len).start;
        assert!(self.start <= start && start.wrapping_add(len) <= self.end, "the range is outside the mapped section");
        ptr::slice_from_raw_parts_mut(self.base.wrapping_add(start), len)
    }
}

/// One of the language's ranges of `usize`.
pub trait IndexRange: SliceIndex<[()], Output = [()]> + RangeBounds<usize> + Clone {}
impl<R: SliceIndex<[()], Output = [()]> + RangeBounds<usize> + Clone> IndexRange for R {}

/// A slice for the language's own checks, which give the usual messages on every device.
#[inline(always)]
pub(super) fn units(len: usize) -> &'static [()] {
    // SAFETY: elements of no size are valid anywhere.
    unsafe { &*ptr::slice_from_raw_parts(ptr::dangling(), len) }
}

#[cold]
#[inline(always)]
#[track_caller]
fn out_of_bounds(index: usize, len: usize) -> ! {
    let () = units(len)[index];
    panic!("the index is outside the mapped section")
}

/// Names a type without holding one, so that it has no say in `Sync`.
pub(crate) type Marker<T> = fn() -> T;

pub struct Window<'a, T, K, const WRITABLE: bool> {
    pub(crate) stretch: Stretch<T>,
    pub(crate) proven: bool,
    borrow: PhantomData<(&'a (), Marker<K>)>,
}

impl<T, K> Clone for Window<'_, T, K, false> {
    fn clone(&self) -> Self {
        *self
    }
}
impl<T, K> Copy for Window<'_, T, K, false> {}

// SAFETY: a shared window gives only shared borrows.
unsafe impl<T: Sync, K, const WRITABLE: bool> Sync for Window<'_, T, K, WRITABLE> {}

/// For elements of which nothing more is known.
pub struct Unfrozen;

impl Freezing for Unfrozen {
    const FROZEN: bool = false;
}

/// A window on a row that is on the device already.
#[inline(always)]
pub fn window<R: Row + ?Sized>(row: &R) -> Window<'_, R::Item, Unfrozen, false> {
    // SAFETY: the window keeps the borrow.
    unsafe { Window::new(Stretch::of(ptr::from_ref(row).cast_mut())) }
}

#[inline(always)]
pub fn window_mut<R: Row + ?Sized>(row: &mut R) -> Window<'_, R::Item, Unfrozen, true> {
    const { assert!(!R::SHARED, "these elements are behind a shared reference, and cannot be written") };
    // SAFETY: the window keeps the borrow.
    unsafe { Window::new(Stretch::of(row)) }
}

impl<T, K, const WRITABLE: bool> Window<'_, T, K, WRITABLE> {
    /// # Safety
    ///
    /// The stretch's elements are borrowed for the window's lifetime, exclusively if `WRITABLE`.
    #[inline(always)]
    pub(crate) unsafe fn new(stretch: Stretch<T>) -> Self {
        Self { stretch, proven: false, borrow: PhantomData }
    }

    #[inline(always)]
    pub fn len(&self) -> usize {
        self.stretch.len
    }

    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.stretch.len == 0
    }

    /// The indices that may be used.
    #[inline(always)]
    pub fn omp_bounds(&self, _level: usize) -> Option<Range<usize>> {
        Some(self.stretch.start..self.stretch.end)
    }

    #[inline(always)]
    pub fn omp_starts_at_zero(&self) -> bool {
        self.stretch.start == 0
    }

    /// The stretch for the indices that a launch's proof leaves out. A proof with any such has found that it starts at 0.
    #[inline(always)]
    pub(crate) fn unproven(&self) -> Stretch<T> {
        Stretch { start: if self.proven { 0 } else { self.stretch.start }, ..self.stretch }
    }

    /// The user's index, with the same as the launch's proof has it.
    ///
    /// # Safety
    ///
    /// If the launch says that its indices are proven, `analysed` is among them, under these premises.
    #[inline(always)]
    pub unsafe fn omp_locate(&self, given: usize, analysed: Wrapped, premises: Premises) -> Located {
        let is_proven = self.proven & premises.in_bounds & analysed.is(given, premises.is_small);
        Located { given, is_proven, premises }
    }

    /// Makes it the section of a row of `len` that starts where `range` does.
    #[inline(always)]
    pub fn placed(mut self, range: impl RangeBounds<usize>, len: usize) -> Self {
        let (start, Stretch { base, len: own, .. }) = (Section::new(range, 1).indices(len).start, self.stretch);
        assert!(self.stretch.start == 0 && self.stretch.end == own && own <= len && start <= len - own);
        self.stretch = Stretch { base: base.wrapping_sub(start), start, end: start + own, len };
        self
    }

    /// Narrows it to the elements that a loop runs over.
    #[inline(always)]
    #[track_caller]
    pub fn narrow(mut self, section: Section) -> Self {
        self.stretch = Stretch::whole(self.stretch.run(section.indices(self.stretch.len)));
        self
    }

    #[inline(always)]
    #[track_caller]
    pub(crate) fn into_run(self) -> *mut [T] {
        self.stretch.run(0..self.stretch.len)
    }
}

impl<'a, T, K> Window<'a, T, K, true> {
    #[inline(always)]
    pub(crate) fn unfrozen(self) -> Window<'a, T, Unfrozen, true> {
        // SAFETY: the borrow carries over.
        unsafe { Window::new(self.stretch) }
    }
}

// SAFETY: it borrows the elements of its stretch, exclusively if it is writable.
unsafe impl<T, K, const WRITABLE: bool> Row for Window<'_, T, K, WRITABLE> {
    type Item = T;
    const SHARED: bool = !WRITABLE;

    #[inline(always)]
    unsafe fn run(this: *mut Self) -> *mut [T] {
        // SAFETY: the caller's promise.
        let Stretch { base, len, .. } = unsafe { (*this).stretch };
        ptr::slice_from_raw_parts_mut(base, len)
    }

    #[inline(always)]
    unsafe fn reach(this: *mut Self) -> Range<usize> {
        // SAFETY: the caller's promise.
        unsafe { (*this).stretch.start..(*this).stretch.end }
    }
}

// SAFETY: it is written and read as its stretch.
unsafe impl<T, K: Freezing, const WRITABLE: bool> Argument for Window<'_, T, K, WRITABLE> {
    const BYTES: usize = size_of::<Stretch<T>>();
    type View = Self;

    #[inline(always)]
    unsafe fn encode(&self, at: *mut u8) {
        // SAFETY: `at` has room for `BYTES`.
        unsafe { at.cast::<Stretch<T>>().write(self.stretch) }
    }

    #[inline(always)]
    unsafe fn decode(at: *const u8, how: Decoding) -> Self {
        // SAFETY: `encode` has written it there.
        let mut stretch = unsafe { at.cast::<Stretch<T>>().read() };
        stretch.base = crate::exec::gpu::freeze(stretch.base, how.freeze && K::FROZEN && !WRITABLE);
        Self { stretch, proven: how.proven, borrow: PhantomData }
    }
}

pub struct Located {
    given: usize,
    is_proven: bool,
    premises: Premises,
}

/// Elements that are indexed as a slice is.
pub trait Elements<T> {
    fn element(&self, index: usize) -> *mut T;
    fn run(&self, range: impl IndexRange) -> *mut [T];
}

impl<T, K, const WRITABLE: bool> Elements<T> for Window<'_, T, K, WRITABLE> {
    #[inline(always)]
    #[track_caller]
    fn element(&self, index: usize) -> *mut T {
        self.unproven().element(index)
    }

    #[inline(always)]
    #[track_caller]
    fn run(&self, range: impl IndexRange) -> *mut [T] {
        self.unproven().run(range)
    }
}

/// An index that a slice takes.
#[diagnostic::on_unimplemented(
    message = "a slice cannot be indexed by `{Self}`",
    label = "slice indices are `usize` or ranges of it"
)]
pub trait RowIndex {
    type Output<T>: ?Sized;

    #[doc(hidden)]
    fn select<T>(self, from: &impl Elements<T>) -> *mut Self::Output<T>;
}

impl RowIndex for usize {
    type Output<T> = T;

    #[inline(always)]
    #[track_caller]
    fn select<T>(self, from: &impl Elements<T>) -> *mut T {
        from.element(self)
    }
}

macro_rules! ranges {
    ($($range:ty),*) => {$(
        impl RowIndex for $range {
            type Output<T> = [T];

            #[inline(always)]
            #[track_caller]
            fn select<T>(self, from: &impl Elements<T>) -> *mut [T] {
                from.run(self)
            }
        }
    )*};
}
ranges!(
    Range<usize>,
    ops::RangeInclusive<usize>,
    ops::RangeFrom<usize>,
    ops::RangeTo<usize>,
    ops::RangeToInclusive<usize>,
    ops::RangeFull
);

impl<T, K, const WRITABLE: bool> Index<Located> for Window<'_, T, K, WRITABLE> {
    type Output = T;

    #[inline(always)]
    #[track_caller]
    fn index(&self, Located { given, is_proven, premises }: Located) -> &T {
        // SAFETY: the proof or the check keeps it within the borrowed elements.
        unsafe { &*if is_proven { premises.element(self.stretch.base) } else { self.stretch.element(given) } }
    }
}

impl<T, K, I: RowIndex, const WRITABLE: bool> Index<I> for Window<'_, T, K, WRITABLE> {
    type Output = I::Output<T>;

    #[inline(always)]
    #[track_caller]
    fn index(&self, index: I) -> &Self::Output {
        // SAFETY: `select` stays within the borrowed elements.
        unsafe { &*index.select(self) }
    }
}

impl<T, K, I: RowIndex> IndexMut<I> for Window<'_, T, K, true> {
    #[inline(always)]
    #[track_caller]
    fn index_mut(&mut self, index: I) -> &mut Self::Output {
        // SAFETY: `select` stays within the elements, which are borrowed exclusively.
        unsafe { &mut *index.select(self) }
    }
}
