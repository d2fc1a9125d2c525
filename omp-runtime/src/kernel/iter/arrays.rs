//! The iteration spaces over an array of `ndarray`, which give what its iterators do, in their order.

use std::marker::PhantomData;
use std::ops::Range;

use ndarray::{ArrayView, ArrayViewMut, Axis, Dimension, IntoDimension, Ix1, RemoveAxis, SliceArg};

use super::product::Divisor;
use super::space::{Space, Taking};
use crate::exec::cpu::Order;
use crate::kernel::probe::{Probe, answers};
use crate::kernel::proof::nest;
use crate::kernel::view::window::{Freezing, Unfrozen, Window};
use crate::types::array::{Array, ArrayMut, Layout, per_axis};
use crate::types::integer::{Exact, Integer};

/// The most axes that a type of `ndarray` has.
const MOST_AXES: usize = 6;

answers! {
    IsArraySource for [A: Array + ?Sized] Probe<'_, A> { fn omp_source(&self) -> AsArray { AsArray } }
    GivesNoRanges for [A: Array + ?Sized] Probe<'_, A> { fn omp_source_or_ranges(&self) -> AsArray { AsArray } }
}

pub struct AsArray;

/// For an array that is on the device already.
impl AsArray {
    #[inline(always)]
    pub fn here<A: Array + ?Sized>(self, array: &A) -> ArrayWindow<'_, A::Element, Unfrozen, A::Axes, false> {
        let origin = array.array().as_ptr().cast_mut();
        // SAFETY: the window keeps the borrow.
        unsafe { ArrayWindow::new(origin, origin, Layout::of(array.array())) }
    }

    #[inline(always)]
    pub fn here_mut<A: ArrayMut + ?Sized>(self, array: &mut A) -> ArrayWindow<'_, A::Element, Unfrozen, A::Axes, true> {
        let array = array.array_mut();
        let origin = array.as_mut_ptr();
        // SAFETY: the window keeps the borrow.
        unsafe { ArrayWindow::new(origin, origin, Layout::of(array)) }
    }
}

/// An array's elements, as the device has them.
pub struct ArrayWindow<'a, T, K, D, const WRITABLE: bool> {
    origin: *mut T,
    /// The same element as the caller has it.
    callers_origin: *mut T,
    layout: Layout<D>,
    source: PhantomData<Window<'a, T, K, WRITABLE>>,
}

impl<'a, T, K, D: Dimension + Copy, const WRITABLE: bool> ArrayWindow<'a, T, K, D, WRITABLE> {
    /// # Safety
    ///
    /// The elements around both origins are borrowed for `'a`. If `WRITABLE`, they are so exclusively, and are apart.
    #[inline(always)]
    pub(crate) unsafe fn new(origin: *mut T, callers_origin: *mut T, layout: Layout<D>) -> Self {
        Self { origin, callers_origin, layout, source: PhantomData }
    }

    #[inline(always)]
    #[track_caller]
    pub fn slice<I: SliceArg<D, OutDim: Copy>>(self, ranges: I) -> ArrayWindow<'a, T, K, I::OutDim, WRITABLE> {
        // SAFETY: the elements are borrowed, and none is read.
        let part = unsafe { self.layout.view(self.callers_origin) }.slice_move(ranges);
        let distance = if part.is_empty() { 0 } else { part.as_ptr().addr().wrapping_sub(self.callers_origin.addr()) };
        let [origin, callers_origin] = [self.origin, self.callers_origin].map(|it| it.wrapping_byte_add(distance));
        // SAFETY: they are some of the same elements.
        unsafe { ArrayWindow::new(origin, callers_origin, Layout::of(&part)) }
    }

    /// A part at each point of `starts`.
    #[inline(always)]
    fn parts<G: Dimension + Copy, P>(self, starts: Layout<G>, part: P) -> Parts<'a, T, K, G, P, WRITABLE> {
        let (extents, axes, len) = (starts.extents, starts.extents.ndim(), starts.extents.size());
        let is_line = axes > 0 && len == extents[axes - 1];
        let divisors = std::array::from_fn(|at| Divisor::new(if at + 1 < axes { extents[at + 1] } else { 1 }));
        Parts { origin: self.origin, starts, len, is_line, divisors, part, source: PhantomData }
    }

    /// The layout along one axis.
    #[inline(always)]
    #[track_caller]
    fn along(&self, Axis(axis): Axis) -> Layout<Ix1> {
        Layout { extents: Ix1(self.layout.extents[axis]), strides: Ix1(self.layout.strides[axis]) }
    }

    #[inline(always)]
    pub fn each(self) -> Parts<'a, T, K, D, Element, WRITABLE> {
        let (mut starts, extents) = (self.layout, self.layout.extents);
        // SAFETY: the elements are borrowed, and none is read.
        if unsafe { self.layout.view(self.callers_origin) }.is_standard_layout() {
            // As one line, it needs no division.
            starts.extents = per_axis(extents, |axis| if axis + 1 == extents.ndim() { extents.size() } else { 1 });
            starts.strides = per_axis(extents, |_| 1);
        }
        self.parts(starts, Element)
    }

    #[inline(always)]
    pub fn indexed_iter(self) -> Parts<'a, T, K, D, Indexed, WRITABLE> {
        let starts = self.layout;
        self.parts(starts, Indexed)
    }

    #[inline(always)]
    #[track_caller]
    pub fn lanes(self, axis: Axis) -> Parts<'a, T, K, D, Block<Ix1>, WRITABLE> {
        let (lane, mut starts) = (self.along(axis), self.layout);
        starts.extents[axis.index()] = 1;
        self.parts(starts, Block(lane))
    }

    #[inline(always)]
    #[track_caller]
    pub fn rows(self) -> Parts<'a, T, K, D, Block<Ix1>, WRITABLE> {
        let last = self.layout.extents.ndim().saturating_sub(1);
        self.lanes(Axis(last))
    }

    #[inline(always)]
    #[track_caller]
    pub fn columns(self) -> Parts<'a, T, K, D, Block<Ix1>, WRITABLE> {
        self.lanes(Axis(0))
    }

    /// It is given the value of the user's own call, which for another type is a range.
    #[inline(always)]
    #[track_caller]
    pub fn rows_or<Lanes>(self, _: Lanes) -> Parts<'a, T, K, D, Block<Ix1>, WRITABLE> {
        self.rows()
    }

    #[inline(always)]
    #[track_caller]
    pub fn columns_or<Lanes>(self, _: Lanes) -> Parts<'a, T, K, D, Block<Ix1>, WRITABLE> {
        self.columns()
    }

    #[inline(always)]
    #[track_caller]
    pub fn axis_iter(self, axis: Axis) -> Parts<'a, T, K, Ix1, Block<D::Smaller>, WRITABLE>
    where
        D: RemoveAxis,
    {
        let (starts, Layout { extents, strides }) = (self.along(axis), self.layout);
        self.parts(starts, Block(Layout { extents: extents.remove_axis(axis), strides: strides.remove_axis(axis) }))
    }

    #[inline(always)]
    pub fn outer_iter(self) -> Parts<'a, T, K, Ix1, Block<D::Smaller>, WRITABLE>
    where
        D: RemoveAxis,
    {
        self.axis_iter(Axis(0))
    }

    #[inline(always)]
    #[track_caller]
    pub fn axis_chunks_iter(self, axis: Axis, size: usize) -> Parts<'a, T, K, Ix1, Slab<D>, WRITABLE> {
        assert!(size != 0, "the chunks of a parallel loop have size 0");
        let (Layout { extents, strides }, whole) = (self.along(axis), self.layout);
        let starts = Layout { extents: Ix1(extents[0].div_ceil(size)), strides: Ix1(strides[0].wrapping_mul(size)) };
        self.parts(starts, Slab { whole, axis: axis.index(), size })
    }

    #[inline(always)]
    #[track_caller]
    pub fn exact_chunks(self, size: impl IntoDimension<Dim = D>) -> Parts<'a, T, K, D, Block<D>, WRITABLE> {
        let (size, Layout { extents, strides }) = (size.into_dimension(), self.layout);
        let starts = Layout {
            extents: per_axis(extents, |axis| extents[axis] / size[axis]),
            strides: per_axis(strides, |axis| strides[axis].wrapping_mul(size[axis])),
        };
        self.parts(starts, Block(Layout { extents: size, strides }))
    }
}

impl<'a, T, K, D: Dimension + Copy> ArrayWindow<'a, T, K, D, false> {
    /// They overlap, so they can only be shared.
    #[inline(always)]
    #[track_caller]
    pub fn windows(self, size: impl IntoDimension<Dim = D>) -> Parts<'a, T, K, D, Block<D>, false> {
        let (size, Layout { extents, strides }) = (size.into_dimension(), self.layout);
        assert!((0..size.ndim()).all(|axis| size[axis] != 0), "the chunks of a parallel loop have size 0");
        let starts =
            Layout { extents: per_axis(extents, |axis| extents[axis].saturating_sub(size[axis] - 1)), strides };
        self.parts(starts, Block(Layout { extents: size, strides }))
    }
}

/// How a part of an array becomes an item.
pub trait Part<'a, T, G, const WRITABLE: bool> {
    type Item;

    /// # Safety
    ///
    /// The part at these indices has this origin, and is borrowed for `'a`.
    unsafe fn item(&self, origin: *mut T, indices: G) -> Self::Item;
}

#[derive(Clone, Copy)]
pub struct Element;

/// An element with its indices.
#[derive(Clone, Copy)]
pub struct Indexed;

/// A view that has the same layout wherever it starts.
#[derive(Clone, Copy)]
pub struct Block<D>(Layout<D>);

/// So many indices along one axis, or as many as are left.
#[derive(Clone, Copy)]
pub struct Slab<D> {
    whole: Layout<D>,
    axis: usize,
    size: usize,
}

impl<D: Dimension + Copy> Slab<D> {
    #[inline(always)]
    fn layout(&self, number: usize) -> Layout<D> {
        let Self { whole: Layout { extents, strides }, axis, size } = *self;
        let cut = |extent: usize| extent.wrapping_sub(number.wrapping_mul(size)).min(size);
        Layout { extents: per_axis(extents, |it| if it == axis { cut(extents[it]) } else { extents[it] }), strides }
    }
}

macro_rules! parts {
    ($($part:ty $([$axes:ident])?, $writable:literal => $item:ty,
        |$this:pat_param, $origin:ident, $indices:pat_param| $make:expr;)*) => {$(
        impl<'a, T: 'a, G: Dimension $(, $axes: Dimension + Copy)?> Part<'a, T, G, $writable> for $part {
            type Item = $item;

            #[inline(always)]
            unsafe fn item(&self, $origin: *mut T, $indices: G) -> $item {
                let $this = self;
                // SAFETY: the part is borrowed, as the item needs it.
                unsafe { $make }
            }
        }
    )*};
}

parts! {
    Element, false => &'a T, |_, origin, _| &*origin;
    Element, true => &'a mut T, |_, origin, _| &mut *origin;
    Indexed, false => (G::Pattern, &'a T), |_, origin, indices| (indices.into_pattern(), &*origin);
    Indexed, true => (G::Pattern, &'a mut T), |_, origin, indices| (indices.into_pattern(), &mut *origin);
    Block<D> [D], false => ArrayView<'a, T, D>, |block, origin, _| block.0.view(origin);
    Block<D> [D], true => ArrayViewMut<'a, T, D>, |block, origin, _| block.0.view_mut(origin);
    Slab<D> [D], false => ArrayView<'a, T, D>, |slab, origin, indices| slab.layout(indices[0]).view(origin);
    Slab<D> [D], true => ArrayViewMut<'a, T, D>, |slab, origin, indices| slab.layout(indices[0]).view_mut(origin);
}

/// The parts of an array, which start at the points of a grid. Its last index runs fastest.
pub struct Parts<'a, T, K, G, P, const WRITABLE: bool> {
    origin: *mut T,
    starts: Layout<G>,
    len: usize,
    /// Whether only the last index varies.
    is_line: bool,
    /// The extents after the first.
    divisors: [Divisor; MOST_AXES - 1],
    part: P,
    source: PhantomData<Window<'a, T, K, WRITABLE>>,
}

impl<T, K, G: Copy, P: Copy, const WRITABLE: bool> Clone for Parts<'_, T, K, G, P, WRITABLE> {
    fn clone(&self) -> Self {
        *self
    }
}
impl<T, K, G: Copy, P: Copy, const WRITABLE: bool> Copy for Parts<'_, T, K, G, P, WRITABLE> {}

// SAFETY: a thread gets only items from it.
unsafe impl<'a, T, K, G, P: Part<'a, T, G, WRITABLE, Item: Send>, const WRITABLE: bool> Sync
    for Parts<'a, T, K, G, P, WRITABLE>
{
}

impl<T, K, G: Dimension + Copy, P, const WRITABLE: bool> Parts<'_, T, K, G, P, WRITABLE> {
    /// The values of one of the indices.
    #[inline(always)]
    pub fn coordinate(&self, axis: usize) -> Option<nest::Axis> {
        nest::Axis::new(Exact::of(0), Exact::of(1), self.starts.extents[axis].exact())
    }

    /// `number` is below the length, which `is_small` if it is below 2³¹.
    #[inline(always)]
    fn indices(&self, mut number: usize, is_small: bool) -> G {
        let (extents, mut indices) = (self.starts.extents, G::zeros(self.starts.extents.ndim()));
        for axis in (0..extents.ndim()).rev() {
            let rest = match axis {
                _ if axis == 0 || self.is_line => 0,
                _ if is_small => self.divisors[axis - 1].divide(number as u32) as usize,
                _ => number.checked_div(extents[axis]).unwrap_or(0),
            };
            (indices[axis], number) = (number.wrapping_sub(rest.wrapping_mul(extents[axis])), rest);
        }
        indices
    }
}

// SAFETY: different numbers have different indices, and the parts that may be written do not overlap.
unsafe impl<'a, T, K, G, P, const WRITABLE: bool> Space for Parts<'a, T, K, G, P, WRITABLE>
where
    K: Freezing,
    G: Dimension + Copy,
    P: Part<'a, T, G, WRITABLE, Item: Send> + Copy,
{
    type Item = P::Item;

    #[inline(always)]
    fn len(&self) -> usize {
        self.len
    }

    #[inline(always)]
    unsafe fn item(&self, number: usize, how: Taking) -> P::Item {
        let origin = crate::exec::gpu::freeze(self.origin, how.freeze && K::FROZEN && !WRITABLE);
        let indices = self.indices(number, how.small || self.len < 1 << 31);
        // SAFETY: the indices are within the grid, and are taken once.
        unsafe { self.part.item(origin.wrapping_add(self.starts.offset(indices)), indices) }
    }

    /// It goes line by line, so that the inner loop has no division, and can fill vectors.
    #[inline(always)]
    unsafe fn for_each<const LANES: usize>(
        &self,
        numbers: Range<usize>,
        order: impl Order,
        mut body: impl FnMut(usize, usize, P::Item),
    ) {
        let (mut next, last) = (numbers.start, self.starts.extents.ndim().checked_sub(1));
        while next < numbers.end {
            let first = self.indices(next, false);
            let len = last.map_or(1, |last| self.starts.extents[last] - first[last]).min(numbers.end - next);
            // SAFETY: the steps stay within the line, and each of its numbers was asked for.
            unsafe {
                super::space::count::<true, _>(0..len).for_each::<LANES>(
                    0..len,
                    order,
                    #[inline(always)]
                    |lane, step, _| {
                        let indices = per_axis(first, |axis| first[axis] + if Some(axis) == last { step } else { 0 });
                        let origin = self.origin.wrapping_add(self.starts.offset(indices));
                        body(lane, next + step, self.part.item(origin, indices));
                    },
                );
            }
            next += len;
        }
    }
}
