//! Types whose elements lie on a regular grid in one buffer.

use std::marker::PhantomData;
use std::ops::Range;

use super::Run;

/// A type whose elements a parallel loop can write as `a[[i, j]]` or `a[(i, j)]`.
///
/// The element at the indices `[i, j]` is the one at `i * strides[0] + j * strides[1]` in the buffer. In such a loop
/// that takes the place of the type's own `Index`, so the two should agree. Each launch checks that the elements lie
/// in the buffer and apart, so a wrong implementation can panic, but cannot race.
///
/// Before a launch, `lend` runs on the host's value. So only the buffer may be present on the device: if another part of
/// the value is, the launch fails with [`ErrorKind::Mapping`](crate::ErrorKind::Mapping). That is not noticed of
/// extents that lie behind a pointer, which no region may change while they are present.
///
/// The features `ndarray` and `nalgebra` implement it for those crates' arrays and matrices.
///
/// ```
/// use omp::prelude::*;
///
/// #[declare_mapper]
/// struct Image {
///     width: usize,
///     height: usize,
///     pixels: Vec<u8>,
/// }
///
/// impl omp::Strided<2> for Image {
///     type Element = u8;
///
///     fn lend(&mut self) -> (&mut [u8], [usize; 2], [usize; 2]) {
///         (&mut self.pixels, [self.height, self.width], [self.width, 1])
///     }
/// }
///
/// #[target]
/// fn shade(image: &mut Image) {
///     #[omp(teams distribute parallel for collapse(2))]
///     for row in 0..image.height {
///         for column in 0..image.width {
///             image[[row, column]] = (10 * row + column) as u8;
///         }
///     }
/// }
///
/// let mut image = Image { width: 3, height: 2, pixels: vec![0; 6] };
/// shade(&mut image);
/// assert_eq!(image.pixels, [0, 1, 2, 10, 11, 12]);
/// ```
#[diagnostic::on_unimplemented(
    message = "threads cannot write the elements of `{Self}` by index",
    label = "not a slice, array or `Vec`, and not `Strided<{N}>`",
    note = "implement `omp::Strided` for a type of your own, or name the field that holds its elements",
    note = "arrays and matrices need the feature `ndarray` or `nalgebra`, and their indices written out: `a[[i, j]]`"
)]
pub trait Strided<const N: usize> {
    /// What an index gives.
    type Element;

    /// The axis whose stride is 1 as a rule. Where it is not, each access has a bounds check.
    const FASTEST_AXIS: usize = N - 1;

    /// The buffer, and for each axis its extent and its stride in elements.
    fn lend(&mut self) -> (&mut [Self::Element], [usize; N], [usize; N]);

    /// The same for a value that is on the device already, whose buffer need not be borrowed between its elements.
    #[doc(hidden)]
    #[inline(always)]
    fn lend_in_place(&mut self) -> Loan<'_, Self::Element, N> {
        Loan::new(self.lend())
    }

    /// The addresses of the value that `lend` works on.
    #[doc(hidden)]
    #[inline(always)]
    fn addresses(&self) -> Range<usize> {
        let start = std::ptr::from_ref(self).addr();
        start..start + size_of_val(self)
    }

    /// Panics for indices that are not all below their extents.
    #[inline(always)]
    #[track_caller]
    fn out_of_bounds(indices: [usize; N], extents: [usize; N]) -> ! {
        let axis = (0..N).find(|&axis| indices[axis] >= extents[axis]).unwrap_or(0);
        // A slice's own check has the usual message on every device.
        let () = [(); usize::MAX][..extents[axis]][indices[axis]];
        unreachable!()
    }
}

/// The elements of a buffer that extents and strides reach, borrowed exclusively.
pub struct Loan<'a, T, const N: usize> {
    pub(crate) buffer: Run<T>,
    pub(crate) extents: [usize; N],
    /// A negative one wraps, and its axis starts at the far end.
    pub(crate) strides: [usize; N],
    borrow: PhantomData<&'a mut [T]>,
}

impl<'a, T, const N: usize> Loan<'a, T, N> {
    #[inline(always)]
    pub(crate) fn new((buffer, extents, strides): (&'a mut [T], [usize; N], [usize; N])) -> Self {
        Self { buffer, extents, strides, borrow: PhantomData }
    }
}

macro_rules! through {
    ($($pointer:ty),*) => {$(
        #[diagnostic::do_not_recommend]
        impl<S: Strided<N> + ?Sized, const N: usize> Strided<N> for $pointer {
            type Element = S::Element;
            const FASTEST_AXIS: usize = S::FASTEST_AXIS;

            #[inline(always)]
            fn lend(&mut self) -> (&mut [S::Element], [usize; N], [usize; N]) {
                S::lend(self)
            }

            #[inline(always)]
            fn lend_in_place(&mut self) -> Loan<'_, S::Element, N> {
                S::lend_in_place(self)
            }

            #[inline(always)]
            fn addresses(&self) -> Range<usize> {
                S::addresses(self)
            }

            #[inline(always)]
            #[track_caller]
            fn out_of_bounds(indices: [usize; N], extents: [usize; N]) -> ! {
                S::out_of_bounds(indices, extents)
            }
        }

        impl<S: Library<N> + ?Sized, const N: usize> Library<N> for $pointer {
            type Pattern = S::Pattern;

            #[inline(always)]
            fn pattern(extents: [usize; N]) -> S::Pattern {
                S::pattern(extents)
            }
        }
    )*};
}
through!(&mut S, Box<S>);

/// A type of `ndarray` or `nalgebra`, whose `len`, `nrows`, `ncols` and `dim` follow from its extents.
pub trait Library<const N: usize>: Strided<N> {
    /// What `dim` gives.
    type Pattern;

    fn pattern(extents: [usize; N]) -> Self::Pattern;
}

/// An index with `N` parts.
#[diagnostic::on_unimplemented(message = "`{Self}` is no index with {N} parts")]
pub trait Coordinates<const N: usize> {
    fn into_array(self) -> [usize; N];
}

impl Coordinates<1> for usize {
    #[inline(always)]
    fn into_array(self) -> [usize; 1] {
        [self]
    }
}

impl<const N: usize> Coordinates<N> for [usize; N] {
    #[inline(always)]
    fn into_array(self) -> Self {
        self
    }
}

macro_rules! tuples {
    ($($n:literal: $tuple:ty;)*) => {$(
        impl Coordinates<$n> for $tuple {
            #[inline(always)]
            fn into_array(self) -> [usize; $n] {
                self.into()
            }
        }
    )*};
}

tuples! {
    1: (usize,);
    2: (usize, usize);
    3: (usize, usize, usize);
    4: (usize, usize, usize, usize);
    5: (usize, usize, usize, usize, usize);
    6: (usize, usize, usize, usize, usize, usize);
}

#[cfg(feature = "nalgebra")]
mod for_nalgebra {
    use nalgebra::storage::{IsContiguous, RawStorageMut};
    use nalgebra::{Dim, Matrix};

    use super::{Library, Strided};

    /// One index goes down the columns, as it does for `Matrix`'s own `Index`.
    macro_rules! matrices {
        ($($n:literal: |$rows:ident, $columns:ident| $extents:expr, $strides:expr;)*) => {$(
            #[diagnostic::do_not_recommend]
            impl<T, R: Dim, C: Dim, S: RawStorageMut<T, R, C> + IsContiguous> Strided<$n> for Matrix<T, R, C, S> {
                type Element = T;
                const FASTEST_AXIS: usize = 0;

                #[inline(always)]
                fn lend(&mut self) -> (&mut [T], [usize; $n], [usize; $n]) {
                    let ($rows, $columns) = self.shape();
                    (self.as_mut_slice(), $extents, $strides)
                }

                #[inline(always)]
                #[track_caller]
                fn out_of_bounds(_: [usize; $n], _: [usize; $n]) -> ! {
                    panic!("Matrix index out of bounds.")
                }
            }
        )*};
    }

    matrices! {
        1: |rows, columns| [rows * columns], [1];
        2: |rows, columns| [rows, columns], [1, rows];
    }

    impl<T, R: Dim, C: Dim, S: RawStorageMut<T, R, C> + IsContiguous> Library<2> for Matrix<T, R, C, S> {
        type Pattern = (usize, usize);

        fn pattern(extents: [usize; 2]) -> (usize, usize) {
            extents.into()
        }
    }

    impl<T, R: Dim, S: RawStorageMut<T, R> + IsContiguous> Library<1> for Matrix<T, R, nalgebra::U1, S> {
        type Pattern = usize;

        fn pattern([len]: [usize; 1]) -> usize {
            len
        }
    }
}

#[cfg(feature = "ndarray")]
mod for_ndarray {
    use std::marker::PhantomData;

    use ndarray::{ArrayBase, ArrayRef, DataMut, Dim, Dimension};

    use super::{Library, Loan, Strided};
    use crate::types::array::Layout;

    macro_rules! arrays {
        ($([$($generics:tt)*] $array:ty;)*) => {$(
            #[diagnostic::do_not_recommend]
            impl<T, $($generics)* const N: usize> Strided<N> for $array where Dim<[usize; N]>: Dimension {
                type Element = T;

                #[inline(always)]
                fn lend(&mut self) -> (&mut [T], [usize; N], [usize; N]) {
                    let Loan { extents, strides, .. } = self.lend_in_place();
                    let elements = if self.is_empty() { Some(&mut [][..]) } else { self.as_slice_memory_order_mut() };
                    (elements.expect("an array that threads write by index must have no gaps"), extents, strides)
                }

                #[inline(always)]
                fn lend_in_place(&mut self) -> Loan<'_, T, N> {
                    let this: &mut ArrayRef<T, _> = self;
                    let layout = Layout::of(this);
                    let [extents, strides] = [layout.extents, layout.strides].map(|it| std::array::from_fn(|axis| it[axis]));
                    Loan { buffer: layout.span(this.as_mut_ptr()), extents, strides, borrow: PhantomData }
                }

                #[inline(always)]
                #[track_caller]
                fn out_of_bounds(indices: [usize; N], extents: [usize; N]) -> ! {
                    if cfg!(debug_assertions) {
                        panic!("ndarray: index {indices:?} is out of bounds for array of shape {extents:?}");
                    }
                    panic!("ndarray: index out of bounds")
                }
            }

            impl<T, $($generics)* const N: usize> Library<N> for $array where Dim<[usize; N]>: Dimension {
                type Pattern = <Dim<[usize; N]> as Dimension>::Pattern;

                #[inline(always)]
                fn pattern(extents: [usize; N]) -> Self::Pattern {
                    let mut dim = Dim::<[usize; N]>::zeros(N);
                    (0..N).for_each(|axis| dim[axis] = extents[axis]);
                    dim.into_pattern()
                }
            }
        )*};
    }

    arrays! {
        [S: DataMut<Elem = T>,] ArrayBase<S, Dim<[usize; N]>>;
        [] ArrayRef<T, Dim<[usize; N]>>;
    }
}
