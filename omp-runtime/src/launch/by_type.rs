//! The variables whose types decide how they are passed.

use super::Launch;
use crate::kernel::probe::{AsRow, AsWhole, Category};
use crate::kernel::share::{RowWindow, Share};
use crate::kernel::view::whole::{ScalarWithoutMapClause, Whole, mode};
use crate::mapping::Item;
use crate::types::{Row, Section};

impl AsRow {
    #[inline(always)]
    #[track_caller]
    pub fn read<'a, M, C: Share<R::Item, M>, R: Row + ?Sized>(
        self,
        launch: &mut Launch<C>,
        row: &'a R,
        item: Item,
    ) -> RowWindow<'a, C, R, M, false> {
        launch.window(row, Section::ALL, item)
    }

    #[inline(always)]
    #[track_caller]
    pub fn write<'a, M, C: Share<R::Item, M>, R: Row + ?Sized>(
        self,
        launch: &mut Launch<C>,
        row: &'a mut R,
        item: Item,
    ) -> RowWindow<'a, C, R, M, true> {
        launch.window_mut(row, Section::ALL, item)
    }
}

impl AsWhole {
    #[inline(always)]
    #[track_caller]
    pub fn read<'a, M, C: Share<T, M>, T>(
        self,
        launch: &mut Launch<C>,
        variable: &'a T,
        item: Item,
    ) -> Whole<'a, T, C, M, { mode::READ }> {
        launch.read(variable, item)
    }

    #[inline(always)]
    #[track_caller]
    pub fn write<'a, M, C: Share<T, M>, T>(
        self,
        launch: &mut Launch<C>,
        variable: &'a mut T,
        item: Item,
    ) -> Whole<'a, T, C, M, { mode::WRITE }> {
        launch.write(variable, item)
    }
}

impl Category<true> {
    /// A variable that no clause lists, and that a method could change.
    #[inline(always)]
    #[track_caller]
    pub fn unlisted<'a, M, C: Share<T, M>, T>(
        self,
        launch: &mut Launch<C>,
        variable: &'a mut T,
        item: Item,
    ) -> ScalarWithoutMapClause<Whole<'a, T, C, M, { mode::READ }>> {
        ScalarWithoutMapClause(launch.read(variable, item))
    }
}

impl Category<false> {
    #[inline(always)]
    #[track_caller]
    pub fn unlisted<'a, M, C: Share<T, M>, T>(
        self,
        launch: &mut Launch<C>,
        variable: &'a mut T,
        item: Item,
    ) -> Whole<'a, T, C, M, { mode::WRITE_UNLESS_POINTER }> {
        launch.write(variable, item)
    }
}
