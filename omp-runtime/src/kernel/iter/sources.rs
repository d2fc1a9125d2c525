//! What a loop's header runs over, where only its type can tell.

use super::space::{Count, Counted, count};
use crate::kernel::probe::{AsRow, Probe, answers};
use crate::kernel::view::window::{Unfrozen, Window, window, window_mut};
use crate::types::Row;

answers! {
    MayBeRow for [T: ?Sized] &Probe<'_, T> { fn omp_source(&self) -> AsRow { AsRow } }
    MayGiveRanges for [T: ?Sized] &Probe<'_, T> { fn omp_source_or_ranges(&self) -> AsRanges { AsRanges } }
}

impl AsRow {
    #[inline(always)]
    pub fn here<R: Row + ?Sized>(self, row: &R) -> Window<'_, R::Item, Unfrozen, false> {
        window(row)
    }

    #[inline(always)]
    pub fn here_mut<R: Row + ?Sized>(self, row: &mut R) -> Window<'_, R::Item, Unfrozen, true> {
        window_mut(row)
    }
}

/// A type of the user's, whose method has the name of one of an array's, and gives a range.
pub struct AsRanges;

impl AsRanges {
    #[inline(always)]
    pub fn here<T: ?Sized>(self, _: &T) -> Self {
        self
    }

    #[inline(always)]
    #[track_caller]
    pub fn rows_or<R: Counted>(self, range: R) -> Count<R::Integer, false> {
        count(range)
    }

    #[inline(always)]
    #[track_caller]
    pub fn columns_or<R: Counted>(self, range: R) -> Count<R::Integer, false> {
        count(range)
    }
}
