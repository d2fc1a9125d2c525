//! Array sections.

use std::ops::{Bound, Range, RangeBounds};
use std::ptr;

use super::Row;
use crate::base::error::{Error, ErrorKind, Result};

/// One dimension of an array section.
#[derive(Clone, Copy, Debug)]
pub struct Section {
    start: Bound<usize>,
    end: Bound<usize>,
    pub(crate) step: usize,
}

impl Section {
    pub const ALL: Self = Self { start: Bound::Unbounded, end: Bound::Unbounded, step: 1 };

    #[inline]
    pub fn new(range: impl RangeBounds<usize>, step: usize) -> Self {
        Self { start: range.start_bound().cloned(), end: range.end_bound().cloned(), step }
    }

    /// The section's indices, whether or not an array of `len` has them.
    #[inline]
    pub(crate) fn indices(self, len: usize) -> Range<usize> {
        let start = match self.start {
            Bound::Included(start) => start,
            Bound::Excluded(before) => before.saturating_add(1),
            Bound::Unbounded => 0,
        };
        let end = match self.end {
            Bound::Included(last) => last.saturating_add(1),
            Bound::Excluded(end) => end,
            Bound::Unbounded => len,
        };
        start..end
    }

    pub(crate) fn within(self, len: usize) -> Result<Range<usize>> {
        let range = self.indices(len);
        let cause = if self.step == 0 {
            format!("the section {range:?} has a step of 0")
        } else if range.start > range.end || range.end > len {
            format!("the section {range:?} is not within 0..{len}")
        } else {
            return Ok(range);
        };
        Err(Error::new(ErrorKind::Mapping, cause))
    }
}

/// The elements of `row`, and the indices among them of `section`, which must all be at hand.
///
/// # Safety
///
/// `row` is valid for reads.
pub(crate) unsafe fn select<R: Row + ?Sized>(row: *mut R, section: Section) -> Result<(*mut [R::Item], Range<usize>)> {
    // SAFETY: the caller's promise.
    let (run, reach) = unsafe { (R::run(row), R::reach(row)) };
    match section.within(run.len())? {
        range if range.is_empty() || (reach.start <= range.start && range.end <= reach.end) => Ok((run, range)),
        range => {
            Err(Error::new(ErrorKind::Mapping, format!("the section {range:?} is not within this thread's, {reach:?}")))
        }
    }
}

/// The part `range` of `run`, which it lies within.
pub(crate) fn subrun<T>(run: *mut [T], range: &Range<usize>) -> *mut [T] {
    ptr::slice_from_raw_parts_mut(run.cast::<T>().wrapping_add(range.start), range.len())
}
