//! A directive's list items, flattened to the bitwise buffers that they reach.

use std::marker::PhantomData;
use std::ops::Range;
use std::ptr;

use smallvec::SmallVec;

use super::walk::Walk;
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::requirement::Requirement;
use crate::task::{Wait, pending};
use crate::types::{Clause, Leaf, Map, Pointee, Row, Section, Static, can_change, select, subrun};

pub(crate) type Leaves = SmallVec<[Leaf; 8]>;

/// A borrow of a list item.
pub struct Borrow<'a, P: ?Sized, const EXCLUSIVE: bool>(pub(crate) *mut P, PhantomData<&'a ()>);
pub type Shared<'a, P> = Borrow<'a, P, false>;
pub type Exclusive<'a, P> = Borrow<'a, P, true>;

/// `item.omp_access()` borrows through a `&mut` exclusively, and anything else shared: method
/// lookup tries this trait first on a `&mut`, and [`SharedAccess`] first on the rest.
pub trait ExclusiveAccess {
    fn omp_access(&mut self) -> Exclusive<'_, Self> {
        Borrow(self, PhantomData)
    }
}
impl<P: ?Sized> ExclusiveAccess for P {}

pub trait SharedAccess {
    fn omp_access(&self) -> Shared<'_, Self> {
        Borrow(ptr::from_ref(self).cast_mut(), PhantomData)
    }
}
impl<P: ?Sized> SharedAccess for P {}

pub trait Reborrow {
    /// `&mut item` for a value, and `&mut *item` for a reference.
    #[inline(always)]
    fn omp_reborrow(&mut self) -> &mut Self {
        self
    }
}
impl<P: ?Sized> Reborrow for P {}

/// The dimensions of a section of an `R`, outermost first.
pub trait Dimensions<R: Row + ?Sized, M>: Copy {
    const ATOMICS: bool;

    /// # Safety
    ///
    /// `row` is valid, for writes too if `writable`.
    unsafe fn add(self, row: *mut R, list: &mut List<'_>, clause: Clause, writable: bool) -> Result<()>;
}

impl<R: Row<Item: Map<M>> + ?Sized, M> Dimensions<R, M> for Section {
    const ATOMICS: bool = R::Item::SHAPE.atomics;

    unsafe fn add(self, row: *mut R, list: &mut List<'_>, clause: Clause, writable: bool) -> Result<()> {
        // SAFETY: the row may be read.
        let (run, range) = unsafe { select(row, self) }?;
        let piece = if self.step == 1 { range.len().max(1) } else { 1 };
        let mut walk = Walk::new(&mut list.leaves, None, clause, writable && !R::SHARED);
        for start in range.step_by(self.step.max(piece)) {
            // SAFETY: the piece lies within the row.
            unsafe { walk.elements::<R::Item, M>(subrun(run, &(start..start + piece))) };
        }
        walk.finish()
    }
}

impl<R: Row<Item: Row> + ?Sized, M, Inner: Dimensions<R::Item, M>> Dimensions<R, M> for (Section, Inner) {
    const ATOMICS: bool = Inner::ATOMICS;

    unsafe fn add(self, row: *mut R, list: &mut List<'_>, clause: Clause, writable: bool) -> Result<()> {
        let (outer, inner) = self;
        // SAFETY: the row may be read.
        let (run, range) = unsafe { select(row, outer) }?;
        range.step_by(outer.step).try_for_each(|index| {
            // SAFETY: the index is within the row.
            unsafe { inner.add(run.cast::<R::Item>().add(index), list, clause, writable && !R::SHARED) }
        })
    }
}

/// The same, of which some must leave nothing out.
pub trait Extents<R: Row + ?Sized>: Copy {
    /// The first that does, with the length of its row. The outermost counts only if `is_whole`.
    ///
    /// # Safety
    ///
    /// `row` is valid for reads.
    unsafe fn gap(self, row: *mut R, is_whole: bool) -> Result<Option<(Range<usize>, usize)>>;
}

impl<R: Row + ?Sized> Extents<R> for Section {
    unsafe fn gap(self, row: *mut R, is_whole: bool) -> Result<Option<(Range<usize>, usize)>> {
        // SAFETY: the caller's promise.
        let (run, range) = unsafe { select(row, self) }?;
        Ok((is_whole && range.len() < run.len()).then_some((range, run.len())))
    }
}

impl<R: Row<Item: Row> + ?Sized, Inner: Extents<R::Item>> Extents<R> for (Section, Inner) {
    unsafe fn gap(self, row: *mut R, is_whole: bool) -> Result<Option<(Range<usize>, usize)>> {
        // SAFETY: the caller's promise, and each index is within the row.
        unsafe {
            let (run, range) = select(row, self.0)?;
            let inner = range.map(|index| self.1.gap(run.cast::<R::Item>().add(index), true));
            std::iter::once(self.0.gap(row, is_whole)).chain(inner).find_map(Result::transpose).transpose()
        }
    }
}

/// The items of one directive, borrowed for `'a`.
#[derive(Default)]
pub struct List<'a> {
    leaves: Leaves,
    error: Option<Error>,
    borrows: PhantomData<&'a mut ()>,
}

impl<'a> List<'a> {
    pub fn whole<M, const FROM: bool, P: Pointee<M> + ?Sized, const EXCLUSIVE: bool>(
        &mut self,
        item: &Borrow<'a, P, EXCLUSIVE>,
        clause: Clause,
    ) {
        const { require_writable(FROM, EXCLUSIVE || P::Element::SHAPE.atomics) };
        let mut walk = Walk::new(&mut self.leaves, None, clause, EXCLUSIVE);
        // SAFETY: the item is borrowed.
        unsafe { walk.elements::<P::Element, M>(P::elements(item.0)) };
        let outcome = walk.finish();
        self.note(outcome, clause);
    }

    pub fn section<M, const FROM: bool, R: Row + ?Sized, D: Dimensions<R, M>, const EXCLUSIVE: bool>(
        &mut self,
        item: &Borrow<'a, R, EXCLUSIVE>,
        dimensions: D,
        clause: Clause,
    ) {
        const { require_writable(FROM, (EXCLUSIVE && !R::SHARED) || D::ATOMICS) };
        // SAFETY: the item is borrowed.
        let outcome = unsafe { dimensions.add(item.0, self, clause, EXCLUSIVE) };
        self.note(outcome, clause);
    }

    /// Requires that the rows of a section are whole, and with `is_whole` that it is too.
    pub fn without_gaps<R: Row + ?Sized, const EXCLUSIVE: bool>(
        &mut self,
        item: &Borrow<'a, R, EXCLUSIVE>,
        extents: impl Extents<R>,
        is_whole: bool,
        clause: Clause,
    ) {
        let why = match is_whole {
            true => "the region uses the variable whole; index it there, reslice it, or map all of it",
            false => "a mapped section must be contiguous; map whole rows, or a part of one as `m[r][a..b]`",
        };
        let refuse =
            |(range, len)| Err(Error::new(ErrorKind::Mapping, format!("{range:?} is not all of 0..{len}, but {why}")));
        // SAFETY: the item is borrowed.
        let gap = unsafe { extents.gap(item.0, is_whole) };
        self.note(gap.and_then(|gap| gap.map_or(Ok(()), refuse)), clause);
    }

    /// Refuses to leave a static as it is that a clause copies back to, and that a region may have written.
    pub fn require_declared<P: ?Sized>(&mut self, item: &Exclusive<'a, P>, clause: Clause) {
        if !Static::is_writable(item.0.addr()) && can_change(item.0.addr()) {
            let cause = "only a static of the directive's own file is copied back as it is; \
                put `#[declare_target(link)]` on this one";
            self.note(Err(Error::new(ErrorKind::Mapping, cause)), clause);
        }
    }

    /// What `value` holds itself, or owns.
    pub(super) fn of_owned<T: Map>(value: &'a mut T, clause: Clause) -> Self {
        let mut this = Self::default();
        let mut walk = Walk::new(&mut this.leaves, None, clause, true).owned_only();
        // SAFETY: the value is borrowed exclusively.
        unsafe { walk.elements(ptr::slice_from_raw_parts_mut(value, 1)) };
        let outcome = walk.finish();
        this.note(outcome, clause);
        this
    }

    fn note(&mut self, outcome: Result<()>, clause: Clause) {
        if let Err(error) = outcome {
            self.error.get_or_insert(error.about(clause.name));
        }
    }

    /// The leaves in order of address, in which the table is quickest to search.
    pub(super) fn leaves(&mut self) -> Result<&mut Leaves> {
        // Buffers that were allocated in turn come in long runs, which the stable sort only merges.
        self.leaves.sort_by_key(Leaf::order);
        self.error.take().map_or(Ok(&mut self.leaves), Err)
    }

    /// Those that a device has copies of. With unified shared memory only declared statics are.
    pub(super) fn separate_leaves(&mut self) -> Result<&mut Leaves> {
        if Requirement::shares_host_memory() {
            self.leaves.retain(|leaf| {
                Static::all().any(|item| leaf.host.addr().wrapping_sub(item.host.addr()) < item.bytes())
            });
        }
        self.leaves()
    }
}

impl<'a, P: ?Sized> Exclusive<'a, P> {
    /// Borrows a static, exclusively only if it is a declared `static mut`.
    ///
    /// # Safety
    ///
    /// No other thread uses a `static mut` meanwhile. Only if the second result is true may a
    /// clause copy to it.
    pub unsafe fn of_static(place: *const P) -> (Self, bool) {
        (Borrow(place.cast_mut(), PhantomData), Static::is_writable(place.addr()))
    }

    pub fn into_reference(self) -> &'a mut P {
        // SAFETY: it was made from one.
        unsafe { &mut *self.0 }
    }
}

impl<'a, T, const EXCLUSIVE: bool> Borrow<'a, T, EXCLUSIVE> {
    pub(super) fn as_array(&self) -> Borrow<'a, [T; 1], EXCLUSIVE> {
        Borrow(self.0.cast(), PhantomData)
    }
}

impl<'a, P: ?Sized> Shared<'a, P> {
    pub fn into_reference(self) -> &'a P {
        // SAFETY: it was made from one.
        unsafe { &*self.0 }
    }
}

/// Lends out a reference of either kind.
pub trait Relend {
    type Reference<'a>
    where
        Self: 'a;

    fn relend(&mut self) -> Self::Reference<'_>;
}

impl<'r, P: ?Sized> Relend for &'r P {
    type Reference<'a>
        = &'r P
    where
        Self: 'a;

    fn relend(&mut self) -> &'r P {
        self
    }
}

impl<P: ?Sized> Relend for &mut P {
    type Reference<'a>
        = &'a mut P
    where
        Self: 'a;

    fn relend(&mut self) -> &mut P {
        self
    }
}

const fn require_writable(from: bool, writable: bool) {
    assert!(
        writable || !from,
        "an item mapped `from` or `tofrom` must be `mut`, behind `&mut`, or atomic; map it `to`"
    );
}

impl Wait {
    /// Writes what the tasks copy back to the list's items.
    pub fn land(self, mut list: List<'_>) {
        // An item that cannot be walked gets nothing, which the end of the group reports.
        let leaves = list.leaves().into_iter().flatten().filter(|leaf| leaf.clause.motion.from);
        // SAFETY: a list's leaves are borrowed until it is used, exclusively if they say `from`.
        unsafe { pending::land(leaves.map(|leaf| &*leaf), self) }
    }
}
