//! The variables whose types decide how they are passed.

use super::{Launch, OnHost};
use crate::kernel::closure::{AsClosure, AsMapped, Closure, Holding, layout};
use crate::kernel::probe::{AsRow, AsWhole, Category};
use crate::kernel::share::{InPlace, RowWindow, Share};
use crate::kernel::view::cells::{Cells, Rows};
use crate::kernel::view::lattice::Lattice;
use crate::kernel::view::whole::{ScalarWithoutMapClause, Whole, mode};
use crate::kernel::view::window::window_mut;
use crate::mapping::{Captures, Item};
use crate::types::{Row, Section, Strided, Unnamed};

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

    /// For a variable whose elements many threads write, by `N` indices at once.
    #[inline(always)]
    #[track_caller]
    pub fn share<'a, M, const N: usize, C: Share<R::Item, M>, R: Row + ?Sized>(
        self,
        launch: &mut Launch<C>,
        row: &'a mut R,
        item: Item,
    ) -> Cells<'a, Rows<'a, R::Item>> {
        Cells::new(launch.window_mut(row, Section::ALL, item))
    }

    /// The same for a variable of a team's.
    #[inline(always)]
    pub fn share_in_place<const N: usize, R: Row + ?Sized>(self, row: &mut R) -> Cells<'_, Rows<'_, R::Item>> {
        Cells::new(window_mut(row))
    }
}

impl AsWhole {
    #[inline(always)]
    #[track_caller]
    pub fn share<'a, M, const N: usize, C: Share<S::Element, M>, S: Strided<N> + ?Sized>(
        self,
        launch: &mut Launch<C>,
        source: &'a mut S,
        item: Item,
    ) -> Cells<'a, Lattice<'a, S, N>> {
        let whole = source.addresses();
        Cells::lent_by(source, |elements| {
            let lent = elements.as_ptr_range();
            let [start, end] = [lent.start, lent.end].map(|it| it.addr().clamp(whole.start, whole.end));
            launch.0.require_on_host(whole.start..start, item);
            launch.0.require_on_host(end..whole.end, item);
            launch.window_mut::<M, _>(elements, Section::ALL, item)
        })
    }

    #[inline(always)]
    #[track_caller]
    pub fn share_in_place<const N: usize, S: Strided<N> + ?Sized>(
        self,
        source: &mut S,
    ) -> Cells<'_, Lattice<'_, S, N>> {
        Cells::in_place(source)
    }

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

impl Launch<Captures<'_>> {
    /// How a variable that the body calls is passed, from how it would cross.
    #[inline(always)]
    pub fn passage<P>(&self, passage: P) -> P {
        passage
    }
}

impl Launch<OnHost> {
    #[inline(always)]
    pub fn passage<P>(&self, _: P) -> AsMapped {
        AsMapped
    }
}

impl Launch<InPlace> {
    #[inline(always)]
    pub fn passage<P>(&self, _: P) -> AsMapped {
        AsMapped
    }
}

impl AsMapped {
    /// A variable that the body calls: a function pointer, or a closure that is used in place.
    #[inline(always)]
    #[track_caller]
    pub fn callee<'a, H, C: Share<V, Unnamed>, V, T>(
        self,
        launch: &mut Launch<C>,
        variable: &'a V,
        _: (H, &T),
        item: Item,
    ) -> Whole<'a, V, C, Unnamed, { mode::READ }> {
        launch.read(variable, item)
    }
}

impl AsClosure {
    /// One that is a closure, or a reference to one.
    #[inline(always)]
    #[track_caller]
    pub fn callee<'a, H: Holding, V, F: Sync>(
        self,
        launch: &mut Launch<Captures>,
        _: &V,
        (_, closure): (H, &'a F),
        _: Item,
    ) -> Closure<'a, F, H> {
        let _ = layout::Samples::<F>::CAN_CROSS;
        // SAFETY: it can, and the expansion gives a launch's handles to its job.
        unsafe { Closure::new(&mut launch.0, closure) }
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
