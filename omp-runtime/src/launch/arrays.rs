//! Gives a launch the array of `ndarray` that its loop runs over.
//!
//! The gaps in a view are not borrowed, so they must not travel. Such a view is used where it is, if the device has it
//! there; otherwise a packed copy travels in its place.

use std::mem::{ManuallyDrop, MaybeUninit};
use std::ptr;

use ndarray::{ArrayView, ArrayViewMut, Dimension};

use super::Launch;
use crate::kernel::arrays::{ArrayWindow, AsArray};
use crate::kernel::share::{Share, Through};
use crate::mapping::{Access, Captured, Captures, Inline, Item, Rule};
use crate::task::pending;
use crate::types::array::{Array, ArrayMut, Layout, has_gaps};
use crate::types::{Clause, Leaf, Map, Motion, Run, Unnamed};

type Across<'a, 'r, A, M, const WRITABLE: bool> = ArrayWindow<
    'a,
    <A as Array>::Element,
    Through<Captures<'r>, <A as Array>::Element, M>,
    <A as Array>::Axes,
    WRITABLE,
>;

/// The copy of a view's elements, without its gaps.
pub struct Packed<'a, T, D: Dimension> {
    elements: Vec<ManuallyDrop<T>>,
    /// Where they go back to in the end.
    home: Option<ArrayViewMut<'a, MaybeUninit<T>, D>>,
}

impl<T, D: Dimension> Drop for Packed<'_, T, D> {
    fn drop(&mut self) {
        for (place, element) in self.home.iter_mut().flatten().zip(self.elements.drain(..)) {
            place.write(ManuallyDrop::into_inner(element));
        }
    }
}

impl AsArray {
    #[inline(always)]
    pub fn room<'a, T, D: Dimension>(self) -> Packed<'a, T, D> {
        Packed { elements: Vec::new(), home: None }
    }

    #[inline(always)]
    pub fn stand_in<A: Array + ?Sized>(self, _: &A) -> &[A::Element] {
        &[]
    }

    #[track_caller]
    pub fn across<'p, 'a, 'r, M, A: Array<Element: Map<M>> + ?Sized>(
        self,
        launch: &mut Launch<Captures<'r>>,
        array: &'a A,
        item: Item,
        packed: &'p mut Packed<'a, A::Element, A::Axes>,
    ) -> Across<'p, 'r, A, M, false> {
        // SAFETY: `packed` keeps the borrow.
        unsafe { launch.array(array.array().view(), item, packed) }
    }

    #[track_caller]
    pub fn across_mut<'p, 'a, 'r, M, A: ArrayMut<Element: Map<M>> + ?Sized>(
        self,
        launch: &mut Launch<Captures<'r>>,
        array: &'a mut A,
        item: Item,
        packed: &'p mut Packed<'a, A::Element, A::Axes>,
    ) -> Across<'p, 'r, A, M, true> {
        // SAFETY: `packed` keeps the borrow, which is exclusive.
        unsafe { launch.array(array.array_mut().view(), item, packed) }
    }
}

impl<'r> Launch<Captures<'r>> {
    /// # Safety
    ///
    /// If `WRITABLE`, the view's elements are borrowed exclusively for `'a`.
    #[track_caller]
    unsafe fn array<'p, 'a, M, T: Map<M>, D: Dimension + Copy, const WRITABLE: bool>(
        &mut self,
        view: ArrayView<'a, T, D>,
        mut item: Item,
        packed: &'p mut Packed<'a, T, D>,
    ) -> ArrayWindow<'p, T, Through<Captures<'r>, T, M>, D, WRITABLE> {
        let (mut origin, mut layout) = (view.as_ptr().cast_mut(), Layout::of(&view));
        if has_gaps(&view) {
            match self.way_past_gaps::<M, T>(layout.span(origin), item) {
                // SAFETY: the elements are borrowed, and the device is the host.
                Way::InPlace => return unsafe { ArrayWindow::new(origin, origin, layout) },
                Way::Present => {
                    let clause = Clause { present: true, ..Clause::new(item.clause.name, Motion::ALLOC) };
                    item = Item { clause, rule: Rule::Implicit };
                }
                Way::Packed => {
                    // SAFETY: they are plain bits, and may be written only if `WRITABLE`.
                    unsafe {
                        packed.elements = view.iter().map(|element| ManuallyDrop::new(ptr::read(element))).collect();
                        packed.home = WRITABLE.then(|| layout.view_mut(origin.cast()));
                    }
                    let dense = ArrayView::from_shape(layout.extents, &packed.elements).expect("there are as many");
                    (layout, origin) = (Layout::of(&dense), packed.elements.as_mut_ptr().cast());
                }
            }
        }
        let access = Access { writable: WRITABLE, whole: true, in_struct: false, inline: Inline::Nothing };
        // SAFETY: the window keeps the borrow. Of a span with gaps, nothing is copied.
        unsafe {
            let Captured::At(address, _) = Share::<T, M>::share(&mut self.0, layout.span(origin), item, access) else {
                unreachable!()
            };
            ArrayWindow::new(
                ptr::with_exposed_provenance_mut::<T>(address).wrapping_add(layout.origin()),
                origin,
                layout,
            )
        }
    }

    #[track_caller]
    fn way_past_gaps<M, T: Map<M>>(&self, span: Run<T>, item: Item) -> Way {
        let (region, bytes) = (&*self.0.region, span.len() * size_of::<T>());
        let leaf = Leaf { bytes, ..Leaf::of::<u8, Unnamed>(span.cast(), item.clause) };
        let refuse = |cause: &str| leaf.error(format!("this view has gaps, {cause}")).raise(region.site);
        let is_shared = item.rule != Rule::Private;
        if pending::any() && pending::overlap(&leaf) {
            refuse("and a task has yet to copy back to its array; put a `taskwait` first")
        } else if is_shared && region.environment.is_none() {
            Way::InPlace
        } else if !T::SHAPE.is_plain() {
            refuse("so its elements must be `Plain`; slice the array in the loop's header instead")
        } else if is_shared && region.may_differ(&leaf) {
            Way::Present
        } else if region.route().task.is_some() {
            refuse("so a task cannot copy it; slice the array in the loop's header instead")
        } else {
            Way::Packed
        }
    }
}

/// How a kernel reaches the elements of a view with gaps.
enum Way {
    InPlace,
    /// The device has the array that it is a view of.
    Present,
    Packed,
}
