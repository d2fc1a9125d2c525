//! `Map` and `Plain` for other crates' types, each behind the feature of that crate's name.

#[cfg(feature = "half")]
super::primitives::scalars!(AnyBits: half::f16, half::bf16);

#[cfg(feature = "glam")]
mod for_glam {
    use std::any::TypeId;

    use glam::*;

    use crate::types::{Map, Plain, Repr, Shape, has_part};

    macro_rules! numbers {
        ($($number:ty: $($type:ty),+;)*) => {$($(
            // SAFETY: it is nothing but such numbers, side by side.
            #[diagnostic::do_not_recommend]
            unsafe impl Map for $type {
                const SHAPE: Shape = Shape::aggregate(<$number as Map>::SHAPE.repr);

                fn has_field(offset: usize, part: TypeId) -> bool {
                    has_part::<$number, _>(0, offset % size_of::<$number>(), part)
                }
            }
            // SAFETY: as above.
            #[diagnostic::do_not_recommend]
            unsafe impl Plain for $type {}
        )+)*};
    }

    numbers! {
        f32: Vec2, Vec3, Vec4, Quat, Mat2, Mat3, Mat4, Affine3;
        f64: DVec2, DVec3, DVec4, DQuat, DMat2, DMat3, DMat4, DAffine2, DAffine3;
        i32: IVec2, IVec3, IVec4;
        u32: UVec2, UVec3, UVec4;
        bool: BVec2, BVec3, BVec4;
    }

    macro_rules! padded {
        ($($type:ty),+) => {$(
            // SAFETY: it is numbers and, with some of glam's features, padding.
            #[diagnostic::do_not_recommend]
            unsafe impl Map for $type {
                const SHAPE: Shape = Shape::aggregate(Repr::SomeBits);
            }
            // SAFETY: as above.
            #[diagnostic::do_not_recommend]
            unsafe impl Plain for $type {}
        )+};
    }

    padded!(Vec3A, Mat3A, Affine2, Affine3A, BVec3A, BVec4A, EulerRot);
}

#[cfg(feature = "nalgebra")]
mod for_nalgebra {
    use std::any::TypeId;

    use nalgebra::{Point, Quaternion, SMatrix, Scalar, Unit};

    use crate::types::{Map, Plain, Shape, has_part};

    macro_rules! wrappers {
        ($([$($generics:tt)*] $wrapper:ty => $inner:ty;)*) => {$(
            // SAFETY: nalgebra lays it out as its one field.
            #[diagnostic::do_not_recommend]
            unsafe impl<$($generics)*> Map for $wrapper {
                const SHAPE: Shape = <$inner as Map>::SHAPE;

                fn has_field(offset: usize, part: TypeId) -> bool {
                    has_part::<$inner, _>(0, offset, part)
                }
            }
            // SAFETY: that field is `Plain`.
            #[diagnostic::do_not_recommend]
            unsafe impl<$($generics)*> Plain for $wrapper {}
        )*};
    }

    wrappers! {
        [T: Plain, const R: usize, const C: usize] SMatrix<T, R, C> => [[T; R]; C];
        [T: Plain + Scalar, const D: usize] Point<T, D> => [T; D];
        [T: Plain] Quaternion<T> => [T; 4];
        [T: Plain] Unit<T> => T;
    }
}

#[cfg(feature = "ndarray")]
mod for_ndarray {
    use ndarray::{Array, ArrayView, ArrayViewMut, Dim, Dimension};

    use crate::types::array::{Layout, has_gaps};
    use crate::types::{Hold, Map, Motion, Plain, Pointer, Shape, Visitor};

    macro_rules! arrays {
        ($($hold:ident $array:ty, |$layout:ident, $elements:ident| $rebuilt:expr;)*) => {$(
            // SAFETY: the image has the same shape and strides, over as many elements.
            unsafe impl<T: Plain, const N: usize> Pointer for $array where Dim<[usize; N]>: Dimension {
                type Element = T;
                const HOLD: Hold = Hold::$hold;

                fn is_contiguous(&self) -> bool {
                    !has_gaps(self)
                }

                unsafe fn elements(this: *mut Self) -> *mut [T] {
                    // SAFETY: `this` is a valid array, and the borrow does not reach its elements.
                    let this = unsafe { &*this };
                    Layout::of(this).span(this.as_ptr())
                }

                unsafe fn redirect(this: *mut Self, image: *mut Self, $elements: *mut [T]) {
                    // SAFETY: the caller's promise; the strides are those of a contiguous array.
                    unsafe {
                        let $layout = Layout::of(&*this);
                        image.write_unaligned($rebuilt);
                    }
                }
            }

            // SAFETY: it shows its one pointer.
            #[diagnostic::do_not_recommend]
            unsafe impl<T: Plain, const N: usize> Map for $array where Dim<[usize; N]>: Dimension {
                const SHAPE: Shape = Shape::STRUCTURED;

                unsafe fn visit<V: Visitor>(this: *mut Self, visitor: &mut V) {
                    // SAFETY: `this` is a valid pointer of this type.
                    unsafe { visitor.pointer(this, None, Motion::TOFROM) }
                }
            }
        )*};
    }

    arrays! {
        Owned Array<T, Dim<[usize; N]>>, |layout, elements| {
            let buffer = Vec::from_raw_parts(elements.cast(), elements.len(), elements.len());
            Array::from_shape_vec_unchecked(layout.shape(), buffer)
        };
        Shared ArrayView<'_, T, Dim<[usize; N]>>, |layout, elements| {
            layout.view(elements.cast::<T>().wrapping_add(layout.origin()))
        };
        Exclusive ArrayViewMut<'_, T, Dim<[usize; N]>>, |layout, elements| {
            layout.view_mut(elements.cast::<T>().wrapping_add(layout.origin()))
        };
    }
}
