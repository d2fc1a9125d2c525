//! Gives a launch what its loop's header runs over, by its type.

use super::Launch;
use crate::kernel::probe::AsRow;
use crate::kernel::share::RowWindow;
use crate::kernel::sources::AsRanges;
use crate::mapping::{Captures, Item};
use crate::types::{Map, Row, Section};

/// Each way has a `room`, which outlasts the launch. Only an array has a use for it.
impl AsRow {
    #[inline(always)]
    pub fn room(self) {}

    /// What stands for the source in its [admission](super::admission).
    #[inline(always)]
    pub fn stand_in<R: ?Sized>(self, row: &R) -> &R {
        row
    }

    #[inline(always)]
    #[track_caller]
    pub fn across<'a, 'r, M, R: Row<Item: Map<M>> + ?Sized>(
        self,
        launch: &mut Launch<Captures<'r>>,
        row: &'a R,
        item: Item,
        _: &mut (),
    ) -> RowWindow<'a, Captures<'r>, R, M, false> {
        launch.window(row, Section::ALL, item).narrow(Section::ALL)
    }

    #[inline(always)]
    #[track_caller]
    pub fn across_mut<'a, 'r, M, R: Row<Item: Map<M>> + ?Sized>(
        self,
        launch: &mut Launch<Captures<'r>>,
        row: &'a mut R,
        item: Item,
        _: &mut (),
    ) -> RowWindow<'a, Captures<'r>, R, M, true> {
        launch.window_mut(row, Section::ALL, item).narrow(Section::ALL)
    }
}

impl AsRanges {
    #[inline(always)]
    pub fn room(self) {}

    #[inline(always)]
    pub fn stand_in<T: ?Sized>(self, _: &T) -> &[u8] {
        &[]
    }

    #[inline(always)]
    #[expect(clippy::extra_unused_type_parameters, reason = "the expansion names a mapper for each way")]
    pub fn across<M, T: ?Sized>(self, _: &mut Launch<Captures>, _: &T, _: Item, _: &mut ()) -> Self {
        self
    }
}
