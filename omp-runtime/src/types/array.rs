//! The arrays of `ndarray`, and where their elements lie.

use std::ptr;

use ndarray::{
    ArrayBase, ArrayRef, ArrayView, ArrayViewMut, Axis, Data, DataMut, Dimension, LayoutRef, ShapeBuilder, StrideShape,
};

use super::Run;

/// An array or a view, behind any references, whose number of axes is a constant.
pub trait Array {
    type Element;
    type Axes: Dimension + Copy;

    fn array(&self) -> &ArrayRef<Self::Element, Self::Axes>;
}

#[diagnostic::on_unimplemented(message = "the elements of `{Self}` cannot be written")]
pub trait ArrayMut: Array {
    fn array_mut(&mut self) -> &mut ArrayRef<Self::Element, Self::Axes>;
}

/// Each is given with the way from a borrow of it to the array.
macro_rules! arrays {
    (read: $([$($generics:tt)*] $array:ty: $element:ty, $axes:ty, $way:expr;)*) => {$(
        impl<$($generics)*> Array for $array {
            type Element = $element;
            type Axes = $axes;

            #[inline(always)]
            fn array(&self) -> &ArrayRef<$element, $axes> {
                $way(self)
            }
        }
    )*};
    (written: $([$($generics:tt)*] $array:ty: $way:expr;)*) => {$(
        impl<$($generics)*> ArrayMut for $array {
            #[inline(always)]
            fn array_mut(&mut self) -> &mut ArrayRef<Self::Element, Self::Axes> {
                $way(self)
            }
        }
    )*};
}

arrays! {
    read:
    [T, D: Dimension + Copy] ArrayRef<T, D>: T, D, std::convert::identity;
    [S: Data, D: Dimension + Copy] ArrayBase<S, D>: S::Elem, D, std::ops::Deref::deref;
    [A: Array + ?Sized] &A: A::Element, A::Axes, A::array;
    [A: Array + ?Sized] &mut A: A::Element, A::Axes, A::array;
    [A: Array + ?Sized] Box<A>: A::Element, A::Axes, A::array;
}

arrays! {
    written:
    [T, D: Dimension + Copy] ArrayRef<T, D>: std::convert::identity;
    [S: DataMut, D: Dimension + Copy] ArrayBase<S, D>: std::ops::DerefMut::deref_mut;
    [A: ArrayMut + ?Sized] &mut A: A::array_mut;
    [A: ArrayMut + ?Sized] Box<A>: A::array_mut;
}

/// Where elements lie, relative to the *origin*: the one whose indices are all 0.
#[derive(Clone, Copy)]
pub struct Layout<D> {
    pub(crate) extents: D,
    /// A negative one wraps. Without elements all are 0, so that the origin may dangle.
    pub(crate) strides: D,
}

impl<D: Dimension + Copy> Layout<D> {
    #[inline(always)]
    pub(crate) fn of<T>(array: &LayoutRef<T, D>) -> Self {
        let extents = array.raw_dim();
        Self {
            extents,
            strides: per_axis(extents, |axis| if array.is_empty() { 0 } else { array.strides()[axis] as _ }),
        }
    }

    #[inline(always)]
    pub(crate) fn offset(&self, indices: D) -> usize {
        let along = |axis: usize| indices[axis].wrapping_mul(self.strides[axis]);
        (0..indices.ndim()).map(along).fold(0, usize::wrapping_add)
    }

    #[inline(always)]
    fn falls(&self, axis: usize) -> bool {
        self.strides[axis].cast_signed() < 0
    }

    /// How far the origin is from the element with the lowest address.
    #[inline(always)]
    pub(crate) fn origin(&self) -> usize {
        let lowest =
            per_axis(self.extents, |axis| if self.falls(axis) { self.extents[axis].wrapping_sub(1) } else { 0 });
        self.offset(lowest).wrapping_neg()
    }

    /// The same elements, with each axis in the order of their addresses.
    #[inline(always)]
    fn rising(&self) -> Self {
        Self { strides: per_axis(self.strides, |axis| self.strides[axis].cast_signed().unsigned_abs()), ..*self }
    }

    /// The elements, with any gaps between them.
    #[inline(always)]
    pub(crate) fn span<T>(&self, origin: *const T) -> Run<T> {
        let last = per_axis(self.extents, |axis| self.extents[axis].wrapping_sub(1));
        let len = if self.extents.size() == 0 { 0 } else { self.rising().offset(last).wrapping_add(1) };
        ptr::slice_from_raw_parts_mut(origin.cast_mut().wrapping_sub(self.origin()), len)
    }

    /// As `ndarray`'s constructors take it.
    #[inline(always)]
    pub(crate) fn shape(&self) -> StrideShape<D> {
        if self.extents.size() == 0 { self.extents.into() } else { self.extents.strides(self.strides) }
    }
}

macro_rules! views {
    ($($name:ident -> $view:ident;)*) => {$(
        impl<D: Dimension + Copy> Layout<D> {
            /// # Safety
            ///
            /// The elements around `origin` are borrowed for `'a`, as the view needs them.
            #[inline(always)]
            pub(crate) unsafe fn $name<'a, T>(&self, origin: *mut T) -> $view<'a, T, D> {
                // SAFETY: these are the same elements. The constructor takes no negative stride.
                let mut view = unsafe { $view::from_shape_ptr(self.rising().shape(), origin.wrapping_sub(self.origin())) };
                for axis in (0..self.extents.ndim()).filter(|&axis| self.falls(axis)) {
                    view.invert_axis(Axis(axis));
                }
                view
            }
        }
    )*};
}

views! {
    view -> ArrayView;
    view_mut -> ArrayViewMut;
}

/// A number for each of the axes that `numbers` has.
#[inline(always)]
pub(crate) fn per_axis<D: Dimension>(mut numbers: D, number: impl Fn(usize) -> usize) -> D {
    for axis in 0..numbers.ndim() {
        numbers[axis] = number(axis);
    }
    numbers
}

/// Whether the elements do not lie side by side, in any order.
#[inline(always)]
pub(crate) fn has_gaps<T, D: Dimension>(array: &ArrayRef<T, D>) -> bool {
    !array.is_empty() && array.as_slice_memory_order().is_none()
}
