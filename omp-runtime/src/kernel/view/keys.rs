//! What [cells](super::cells) are indexed by: the user's indices, with the reason why no other thread comes there.

use std::marker::PhantomData;
use std::ptr;

use super::cells::{Addressing, Rows};
use super::lattice::Lattice;
use super::window::{Elements, IndexRange, RowIndex};
use crate::kernel::claim::Claim;
use crate::kernel::probe::TypeOf;
use crate::kernel::proof::premises::{Premises, require_apart};
use crate::types::integer::Wrapped;
use crate::types::{Section, Strided};

pub trait Key<V> {
    type Output: ?Sized;

    #[doc(hidden)]
    fn select(self, view: &V, writes: bool) -> *mut Self::Output;
}

/// An element that no other iteration touches, by one index for each level of nesting.
pub struct OwnElement<const LEVELS: usize> {
    pub(super) given: [usize; LEVELS],
    pub(super) analysed: [Wrapped; LEVELS],
    pub(super) premises: Premises,
}

impl<const LEVELS: usize> OwnElement<LEVELS> {
    /// # Safety
    ///
    /// Under the premises, the launch has proved `analysed` to be apart from all other iterations' accesses,
    /// and, if it says that its indices are proven, to be in the view's [bounds](super::cells::Shareable::bounds).
    #[inline(always)]
    pub unsafe fn new(given: [usize; LEVELS], analysed: [Wrapped; LEVELS], premises: Premises) -> Self {
        Self { given, analysed, premises }
    }
}

impl<V: Addressing<LEVELS>, const LEVELS: usize> Key<V> for OwnElement<LEVELS> {
    type Output = V::Element;

    #[inline(always)]
    #[track_caller]
    fn select(self, view: &V, _: bool) -> *mut V::Element {
        view.own(self)
    }
}

/// The same for a single index that may turn out to be a range, of which nothing has been proved.
pub struct OwnIndex<I>(I, Wrapped, Premises);

impl<I: Clone> OwnIndex<I> {
    /// # Safety
    ///
    /// As for [`OwnElement::new`].
    #[inline(always)]
    pub unsafe fn new(given: &I, analysed: Wrapped, premises: Premises) -> Self {
        Self(given.clone(), analysed, premises)
    }
}

impl<T, I: RowIndex> Key<Rows<'_, T>> for OwnIndex<I> {
    type Output = I::Output<T>;

    #[inline(always)]
    #[track_caller]
    fn select(self, window: &Rows<'_, T>, _: bool) -> *mut Self::Output {
        self.0.select(&OwnIndex(window, self.1, self.2))
    }
}

impl<S: Strided<1> + ?Sized> Key<Lattice<'_, S, 1>> for OwnIndex<usize> {
    type Output = S::Element;

    #[inline(always)]
    #[track_caller]
    fn select(self, lattice: &Lattice<'_, S, 1>, _: bool) -> *mut S::Element {
        lattice.own(OwnElement { given: [self.0], analysed: [self.1], premises: self.2 })
    }
}

/// With the window in the place of the index, it takes one.
impl<T> Elements<T> for OwnIndex<&Rows<'_, T>> {
    #[inline(always)]
    #[track_caller]
    fn element(&self, index: usize) -> *mut T {
        self.0.own(OwnElement { given: [index], analysed: [self.1], premises: self.2 })
    }

    #[inline(always)]
    #[track_caller]
    fn run(&self, range: impl IndexRange) -> *mut [T] {
        require_apart(false);
        self.0.run(range)
    }
}

/// A run of elements that no other iteration touches.
pub struct OwnRange<R> {
    given: R,
    analysed: [Wrapped; 2],
    premises: Premises,
}

impl<R: IndexRange> OwnRange<R> {
    /// # Safety
    ///
    /// As for [`OwnElement::new`], for every index from the first of `analysed` up to the second.
    #[inline(always)]
    pub unsafe fn new(given: &R, analysed: [Wrapped; 2], premises: Premises) -> Self {
        Self { given: given.clone(), analysed, premises }
    }
}

impl<T, R: IndexRange> Key<Rows<'_, T>> for OwnRange<R> {
    type Output = [T];

    #[inline(always)]
    #[track_caller]
    fn select(self, window: &Rows<'_, T>, _: bool) -> *mut [T] {
        let Self { given, analysed: [start, end], premises: premises @ Premises { in_bounds, is_small, is_apart, .. } } =
            self;
        let (indices, len) = (Section::new(given.clone(), 1).indices(window.stretch.len), end - start);
        let is_same = |is_small| start.is(indices.start, is_small) && end.is(indices.end, is_small);
        if window.proven && in_bounds && is_apart && Wrapped::of(0).is_below(len) && is_same(is_small) {
            return ptr::slice_from_raw_parts_mut(premises.element(window.stretch.base), len.index());
        }
        let run = window.stretch.run(given);
        require_apart(run.is_empty() || (is_apart && is_same(false)));
        run
    }
}

/// An element that is kept from races by something other than its index.
pub struct AnyElement<const LEVELS: usize>([usize; LEVELS]);

impl<const LEVELS: usize> AnyElement<LEVELS> {
    /// # Safety
    ///
    /// The access races with no other.
    #[inline(always)]
    pub unsafe fn new(indices: [usize; LEVELS]) -> Self {
        Self(indices)
    }
}

impl<V: Addressing<LEVELS>, const LEVELS: usize> Key<V> for AnyElement<LEVELS> {
    type Output = V::Element;

    #[inline(always)]
    #[track_caller]
    fn select(self, view: &V, _: bool) -> *mut V::Element {
        view.element(self.0)
    }
}

/// An element that is claimed, if its ledger is on.
pub struct ClaimedElement<'l, const LEVELS: usize, const CHECKS: u8>([usize; LEVELS], Claim<'l, LEVELS, CHECKS>);

/// The same for a single index that may be a range.
pub struct Claimed<'l, I, const CHECKS: u8>(I, Claim<'l, 1, CHECKS>);

#[allow(
    clippy::missing_safety_doc,
    reason = "the ledger is that of the cells; while it is off, the access cannot race"
)]
impl<'l, const LEVELS: usize, const CHECKS: u8> Claim<'l, LEVELS, CHECKS> {
    #[inline(always)]
    pub unsafe fn element(self, indices: [usize; LEVELS]) -> ClaimedElement<'l, LEVELS, CHECKS> {
        ClaimedElement(indices, self)
    }
}

#[allow(clippy::missing_safety_doc, reason = "as for an element")]
impl<'l, const CHECKS: u8> Claim<'l, 1, CHECKS> {
    #[inline(always)]
    pub unsafe fn index<I>(self, index: I) -> Claimed<'l, I, CHECKS> {
        Claimed(index, self)
    }
}

impl<V: Addressing<LEVELS>, const LEVELS: usize, const CHECKS: u8> Key<V> for ClaimedElement<'_, LEVELS, CHECKS> {
    type Output = V::Element;

    #[inline(always)]
    #[track_caller]
    fn select(self, view: &V, writes: bool) -> *mut V::Element {
        let element = view.element(self.0);
        if self.1.is_on() {
            // SAFETY: its maker's promise, and the indices have been checked.
            unsafe { self.1.stake(view, self.0, writes) };
        }
        element
    }
}

impl<T, I: RowIndex, const CHECKS: u8> Key<Rows<'_, T>> for Claimed<'_, I, CHECKS> {
    type Output = I::Output<T>;

    #[inline(always)]
    #[track_caller]
    fn select(self, window: &Rows<'_, T>, writes: bool) -> *mut Self::Output {
        self.0.select(&Claiming { window, claim: self.1, writes })
    }
}

impl<S: Strided<1> + ?Sized, const CHECKS: u8> Key<Lattice<'_, S, 1>> for Claimed<'_, usize, CHECKS> {
    type Output = S::Element;

    #[inline(always)]
    #[track_caller]
    fn select(self, lattice: &Lattice<'_, S, 1>, writes: bool) -> *mut S::Element {
        ClaimedElement([self.0], self.1).select(lattice, writes)
    }
}

struct Claiming<'c, T, const CHECKS: u8> {
    window: &'c Rows<'c, T>,
    claim: Claim<'c, 1, CHECKS>,
    writes: bool,
}

impl<T, const CHECKS: u8> Elements<T> for Claiming<'_, T, CHECKS> {
    #[inline(always)]
    #[track_caller]
    fn element(&self, index: usize) -> *mut T {
        ClaimedElement([index], self.claim).select(self.window, self.writes)
    }

    #[inline(always)]
    #[track_caller]
    fn run(&self, range: impl IndexRange) -> *mut [T] {
        let run = self.window.run(range.clone());
        let start = Section::new(range, 1).indices(self.window.len()).start;
        for offset in 0..if self.claim.is_on() { run.len() } else { 0 } {
            // SAFETY: the key's maker's promise, and the range has been checked.
            unsafe { self.claim.stake(self.window, [start.wrapping_add(offset)], self.writes) };
        }
        run
    }
}

/// A field `F` of the element that `K` selects. Other threads may use its other fields, so it is never borrowed whole.
pub struct FieldKey<K, ToRead, ToWrite, F: ?Sized> {
    element: K,
    to_read: ToRead,
    to_write: ToWrite,
    field: PhantomData<F>,
}

impl<K, ToRead, ToWrite, F: ?Sized> FieldKey<K, ToRead, ToWrite, F> {
    /// The borrow compiles only if safe code can make it, which it cannot in a union or a packed struct.
    ///
    /// # Safety
    ///
    /// All three closures lead to the field that `element` was made for.
    #[inline(always)]
    pub unsafe fn new<E>(
        _: &TypeOf<&E>,
        element: K,
        _borrow: impl FnOnce(&E) -> &F,
        to_read: ToRead,
        to_write: ToWrite,
    ) -> Self
    where
        ToRead: FnOnce(*const E) -> *const F,
        ToWrite: FnOnce(*mut E) -> *mut F,
    {
        Self { element, to_read, to_write, field: PhantomData }
    }
}

impl<V, K: Key<V>, ToRead, ToWrite, F: ?Sized> Key<V> for FieldKey<K, ToRead, ToWrite, F>
where
    ToRead: FnOnce(*const K::Output) -> *const F,
    ToWrite: FnOnce(*mut K::Output) -> *mut F,
{
    type Output = F;

    #[inline(always)]
    #[track_caller]
    fn select(self, view: &V, writes: bool) -> *mut F {
        let element = self.element.select(view, writes);
        if writes { (self.to_write)(element) } else { (self.to_read)(element).cast_mut() }
    }
}

/// The key of a claim if the launch's proof has failed, and else that of the proof.
pub struct Either<Claimed, Own> {
    pub is_claimed: bool,
    pub claimed: Claimed,
    pub own: Own,
}

impl<V, Claimed: Key<V>, Own: Key<V, Output = Claimed::Output>> Key<V> for Either<Claimed, Own> {
    type Output = Claimed::Output;

    #[inline(always)]
    #[track_caller]
    fn select(self, view: &V, writes: bool) -> *mut Self::Output {
        if self.is_claimed { self.claimed.select(view, writes) } else { self.own.select(view, writes) }
    }
}
