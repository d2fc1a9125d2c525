//! One thread's section of a row that others write meanwhile, under the whole row's indices.

use std::ops::{Bound, RangeBounds};
use std::ptr;

use super::Section;
use super::row::{Row, Run};

/// `Elements` is a reference to the section.
pub struct Part<Elements> {
    elements: Elements,
    start: usize,
    len: usize,
}

impl<Elements: Row> Part<Elements> {
    /// For the `elements` at `range` of a row of `len`.
    ///
    /// # Safety
    ///
    /// Whatever takes it as a row uses just that section.
    pub unsafe fn new(elements: Elements, range: &impl RangeBounds<usize>, len: usize) -> Self {
        let start = match range.start_bound() {
            Bound::Included(&start) => start,
            Bound::Excluded(&before) => before + 1,
            Bound::Unbounded => 0,
        };
        Self { elements, start, len }
    }

    /// Panics unless it has all of `section`, which a loop is to run over.
    #[track_caller]
    pub fn require(&self, section: Section) {
        // SAFETY: the elements are borrowed.
        let len = unsafe { Elements::run(ptr::from_ref(&self.elements).cast_mut()) }.len();
        let (wanted, own) = (section.indices(self.len), self.start..self.start + len);
        assert!(
            wanted.is_empty() || (own.start <= wanted.start && wanted.end <= own.end),
            "the loop runs over {wanted:?}, outside the mapped section {own:?}"
        );
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn is_empty(&self) -> bool {
        self.len == 0
    }
}

// SAFETY: the section has its own indices in the run, and `new` was promised that no other is used.
unsafe impl<Elements: Row> Row for Part<Elements> {
    type Item = Elements::Item;
    const SHARED: bool = Elements::SHARED;

    unsafe fn run(this: *mut Self) -> Run<Self::Item> {
        // SAFETY: the caller's promise.
        let (section, start, len) = unsafe { (Elements::run(&raw mut (*this).elements), (*this).start, (*this).len) };
        ptr::slice_from_raw_parts_mut(section.cast::<Self::Item>().wrapping_sub(start), len)
    }
}
