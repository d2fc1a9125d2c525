//! The elements that a [`Strided`] type has lent.

use std::marker::PhantomData;
use std::ops::{Index, IndexMut, Range};

use super::cells::{Addressing, Cells, Rows, Shareable};
use super::keys::OwnElement;
use super::window::{Marker, Stretch, Window};
use crate::kernel::argument::{Argument, Bits, Decoding};
use crate::kernel::proof::premises::{Premises, require_apart};
use crate::types::Strided;
use crate::types::strided::{Coordinates, Library, Loan};

pub struct Lattice<'a, S: Strided<N> + ?Sized, const N: usize> {
    window: Rows<'a, S::Element>,
    axes: Axes<N>,
    source: PhantomData<Marker<*const S>>,
}

#[derive(Clone, Copy)]
struct Axes<const N: usize> {
    extents: [usize; N],
    /// A negative one wraps.
    strides: [usize; N],
    /// Where in the buffer the element is whose indices are all 0.
    origin: usize,
}

impl<const N: usize> Axes<N> {
    /// Checks that the elements are apart, and within a buffer of this length.
    #[inline(always)]
    #[track_caller]
    fn new(extents: [usize; N], strides: [usize; N], len: usize) -> Self {
        let rising = Self { extents, strides: strides.map(|stride| stride.cast_signed().unsigned_abs()), origin: 0 };
        if (0..N).all(|axis| extents[axis] > 0) {
            assert!(rising.reach(|_| true) < len, "the extents and strides of a `Strided` exceed its buffer");
            assert!(
                rising.are_apart(),
                "the strides of a `Strided` must nest, so that no two indices share an element"
            );
        }
        Self { extents, strides, origin: rising.reach(|axis| strides[axis].cast_signed() < 0) }
    }

    /// How far its last element is from its first along the axes that `is_wanted` picks.
    #[inline(always)]
    fn reach(&self, is_wanted: impl Fn(usize) -> bool) -> usize {
        let along = |axis: usize| self.strides[axis].saturating_mul(self.extents[axis].saturating_sub(1));
        (0..N).filter(|&axis| is_wanted(axis)).map(along).fold(0, usize::saturating_add)
    }

    /// Whether each step along an axis clears all that the finer ones reach.
    #[inline(always)]
    fn are_apart(&self) -> bool {
        let finer = |axis: usize| self.reach(|other| other != axis && self.strides[other] <= self.strides[axis]);
        (0..N).all(|axis| self.extents[axis] == 1 || finer(axis) < self.strides[axis])
    }

    #[inline(always)]
    fn offset(&self, indices: [usize; N]) -> usize {
        let (mut offset, mut axis) = (self.origin, 0);
        while axis < N {
            (offset, axis) = (offset.wrapping_add(indices[axis].wrapping_mul(self.strides[axis])), axis + 1);
        }
        offset
    }
}

impl<'a, S: Strided<N> + ?Sized, const N: usize> Cells<'a, Lattice<'a, S, N>> {
    /// `window` gives the elements to the device.
    #[inline(always)]
    #[track_caller]
    pub(crate) fn lent_by<K>(
        source: &'a mut S,
        window: impl FnOnce(&'a mut [S::Element]) -> Window<'a, S::Element, K, true>,
    ) -> Self {
        let (elements, extents, strides) = source.lend();
        let axes = Axes::new(extents, strides, elements.len());
        Self::of(Lattice { window: window(elements).unfrozen(), axes, source: PhantomData })
    }

    #[inline(always)]
    #[track_caller]
    pub(crate) fn in_place(source: &'a mut S) -> Self {
        let Loan { buffer, extents, strides, .. } = source.lend_in_place();
        // SAFETY: the elements that the axes reach are borrowed, and a lattice uses no others of its window.
        let window = unsafe { Window::new(Stretch::whole(buffer)) };
        Self::of(Lattice { window, axes: Axes::new(extents, strides, buffer.len()), source: PhantomData })
    }
}

/// The methods that are known not to read elements.
impl<S: Library<N> + ?Sized, const N: usize> Cells<'_, Lattice<'_, S, N>> {
    #[inline(always)]
    pub fn len(&self) -> usize {
        self.view().axes.extents.iter().product()
    }

    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    #[inline(always)]
    pub fn nrows(&self) -> usize {
        self.view().axes.extents[0]
    }

    #[inline(always)]
    pub fn ncols(&self) -> usize {
        self.view().axes.extents.get(1).copied().unwrap_or(1)
    }

    #[inline(always)]
    pub fn dim(&self) -> S::Pattern {
        S::pattern(self.view().axes.extents)
    }
}

impl<S: Strided<N> + ?Sized, const N: usize> Shareable for Lattice<'_, S, N> {
    type Item = S::Element;

    /// The proven form takes the fastest axis to be contiguous, none to be reversed, and the whole buffer to be present.
    #[inline(always)]
    fn bounds(&self, axis: usize) -> Range<usize> {
        let Axes { extents, strides, origin } = self.axes;
        let is_contiguous = strides[S::FASTEST_AXIS] == 1 || extents[S::FASTEST_AXIS] == 1;
        0..if is_contiguous && origin == 0 && self.window.bounds(0) == (0..self.window.len()) {
            extents[axis]
        } else {
            0
        }
    }

    #[inline(always)]
    fn starts_at_zero(&self) -> bool {
        self.window.starts_at_zero()
    }
}

impl<S: Strided<N> + ?Sized, const N: usize> Addressing<N> for Lattice<'_, S, N> {
    type Element = S::Element;

    #[inline(always)]
    #[track_caller]
    fn element(&self, indices: [usize; N]) -> *mut S::Element {
        let mut axis = 0;
        while axis < N {
            if indices[axis] >= self.axes.extents[axis] {
                S::out_of_bounds(indices, self.axes.extents);
            }
            axis += 1;
        }
        self.window.unproven().element(self.axes.offset(indices))
    }

    #[inline(always)]
    #[track_caller]
    fn own(&self, OwnElement { given, analysed, premises }: OwnElement<N>) -> *mut S::Element {
        let Premises { in_bounds, is_small, is_apart, .. } = premises;
        let (mut is_proven, mut is_same, mut axis) = (self.window.proven & in_bounds, true, 0);
        while axis < N {
            is_proven &= analysed[axis].is(given[axis], is_small);
            (is_same, axis) = (is_same & (analysed[axis].index() == given[axis]), axis + 1);
        }
        let element = if is_proven {
            let mut axes = Axes { origin: 0, ..self.axes };
            axes.strides[S::FASTEST_AXIS] = 1;
            self.window.stretch.base.wrapping_add(axes.offset(given))
        } else {
            self.element(given)
        };
        require_apart(is_apart & (is_proven | is_same));
        element
    }

    #[inline(always)]
    fn widths(&self) -> [usize; N] {
        self.axes.extents
    }

    #[inline(always)]
    fn number(&self, indices: [usize; N], _: [usize; N]) -> usize {
        self.axes.offset(indices)
    }

    #[inline(always)]
    fn count(&self, _: [usize; N]) -> usize {
        self.window.len()
    }
}

// SAFETY: it is written and read as its window and its axes.
unsafe impl<'a, S: Strided<N> + ?Sized, const N: usize> Argument for Lattice<'a, S, N> {
    const BYTES: usize = Rows::<S::Element>::BYTES + Bits::<Axes<N>>::BYTES;
    type View = Self;

    #[inline(always)]
    unsafe fn encode(&self, at: *mut u8) {
        // SAFETY: `at` has room for `BYTES`.
        unsafe {
            self.window.encode(at);
            Bits(self.axes).encode(at.add(Rows::<S::Element>::BYTES));
        }
    }

    #[inline(always)]
    unsafe fn decode(at: *const u8, how: Decoding) -> Self {
        // SAFETY: `encode` has written it there.
        let (window, axes) = unsafe { <(Rows<'a, S::Element>, Bits<Axes<N>>)>::decode(at, how) };
        Self { window, axes, source: PhantomData }
    }
}

impl<S: Strided<N> + ?Sized, I: Coordinates<N>, const N: usize> Index<I> for Lattice<'_, S, N> {
    type Output = S::Element;

    #[inline(always)]
    #[track_caller]
    fn index(&self, index: I) -> &S::Element {
        // SAFETY: `element` stays within the borrowed elements.
        unsafe { &*self.element(index.into_array()) }
    }
}

impl<S: Strided<N> + ?Sized, I: Coordinates<N>, const N: usize> IndexMut<I> for Lattice<'_, S, N> {
    #[inline(always)]
    #[track_caller]
    fn index_mut(&mut self, index: I) -> &mut S::Element {
        // SAFETY: `element` stays within the elements, which are borrowed exclusively.
        unsafe { &mut *self.element(index.into_array()) }
    }
}
