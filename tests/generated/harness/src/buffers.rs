//! The buffers of a program, which the region has as slices and its twin as records.

use std::ops::{Index, IndexMut};

use omp::prelude::*;

use crate::record::Recorded;

/// One of a program's two forms.
pub trait Form {
    type Buffer<T>: ?Sized;
    type Grid<'a>;
}

pub enum InRegion {}
pub enum InTwin {}

impl Form for InRegion {
    type Buffer<T> = [T];
    type Grid<'a> = Grid<'a>;
}

impl Form for InTwin {
    type Buffer<T> = Recorded<T>;
    type Grid<'a> = RecordedGrid<'a>;
}

/// All that a program may use by index.
pub struct Buffers<'a, F: Form> {
    pub y: &'a mut F::Buffer<u32>,
    pub z: &'a mut F::Buffer<u32>,
    /// Bins, for `atomic` and `critical`.
    pub h: &'a mut F::Buffer<u32>,
    /// Extremes, for `atomic compare`. The first is a NaN.
    pub f: &'a mut F::Buffer<f64>,
    pub g: &'a mut F::Buffer<Tally>,
    pub r: &'a mut F::Buffer<[u32; 2]>,
    pub u: F::Grid<'a>,
    pub x: &'a F::Buffer<u32>,
}

/// An element whose fields threads use apart.
#[derive(Clone, Copy, PartialEq, Plain)]
pub struct Tally {
    pub count: u32,
    pub parts: [u32; 2],
    pub own: u32,
}

/// What a buffer holds.
pub(crate) trait Element: Copy + PartialEq {
    /// The value of the cells around the buffer.
    const GUARD: Self;

    fn words(self) -> impl IntoIterator<Item = u64>;
}

impl Element for u32 {
    const GUARD: Self = 0xdead_beef;

    fn words(self) -> impl IntoIterator<Item = u64> {
        [self.into()]
    }
}

impl Element for f64 {
    const GUARD: Self = -1.0;

    fn words(self) -> impl IntoIterator<Item = u64> {
        [self.to_bits()]
    }
}

impl Element for [u32; 2] {
    const GUARD: Self = [u32::GUARD; 2];

    fn words(self) -> impl IntoIterator<Item = u64> {
        self.map(u64::from)
    }
}

impl Element for Tally {
    const GUARD: Self = Self { count: u32::GUARD, parts: Element::GUARD, own: u32::GUARD };

    fn words(self) -> impl IntoIterator<Item = u64> {
        [self.count, self.parts[0], self.parts[1], self.own].map(u64::from)
    }
}

#[derive(Clone, Copy, Debug, Plain)]
pub struct Layout {
    pub(crate) extents: [usize; 2],
    pub(crate) strides: [usize; 2],
}

impl Layout {
    pub(crate) fn cells(self) -> usize {
        (self.extents[0] * self.strides[0]).max(self.extents[1] * self.strides[1])
    }

    /// It panics as `omp::Strided` does.
    #[track_caller]
    fn offset(self, [row, column]: [usize; 2]) -> usize {
        let ((), ()) = ([(); usize::MAX][..self.extents[0]][row], [(); usize::MAX][..self.extents[1]][column]);
        row * self.strides[0] + column * self.strides[1]
    }
}

#[declare_mapper]
pub struct Grid<'a> {
    pub(crate) cells: &'a mut [u32],
    pub(crate) layout: Layout,
}

impl omp::Strided<2> for Grid<'_> {
    type Element = u32;

    fn lend(&mut self) -> (&mut [u32], [usize; 2], [usize; 2]) {
        (self.cells, self.layout.extents, self.layout.strides)
    }
}

pub struct RecordedGrid<'a> {
    pub(crate) cells: &'a mut Recorded<u32>,
    pub(crate) layout: Layout,
}

macro_rules! index_by_pairs {
    ($($grid:ident),*) => {$(
        impl<Pair: Into<[usize; 2]>> Index<Pair> for $grid<'_> {
            type Output = u32;

            #[track_caller]
            fn index(&self, pair: Pair) -> &u32 {
                &self.cells[self.layout.offset(pair.into())]
            }
        }

        impl<Pair: Into<[usize; 2]>> IndexMut<Pair> for $grid<'_> {
            #[track_caller]
            fn index_mut(&mut self, pair: Pair) -> &mut u32 {
                &mut self.cells[self.layout.offset(pair.into())]
            }
        }
    )*};
}
index_by_pairs!(Grid, RecordedGrid);
