//! The one walk over a mapped value: it lists the leaves and, for a launch, drafts the image.

use std::mem;

use super::image::{Image, Length, Referent};
use super::lifetime;
use super::list::Leaves;
use crate::base::error::{Error, ErrorKind, Result};
use crate::task::{Wait, pending};
use crate::types::{ALIGN, Clause, Hold, Leaf, Map, Motion, Pointer, Visitor, subrun};

pub(super) struct Walk<'a> {
    leaves: &'a mut Leaves,
    image: Option<&'a mut Image>,
    clause: Clause,
    position: Position,
    error: Option<Error>,
    /// Whether it leaves out what lies behind references.
    is_owned_only: bool,
}

/// What holds for the part that is being visited.
#[derive(Clone, Copy)]
struct Position {
    motion: Motion,
    /// False below a shared reference.
    writable: bool,
    /// Added to a host address of the present node, it gives the offset in the image.
    to_image: usize,
}

impl<'a> Walk<'a> {
    pub fn new(leaves: &'a mut Leaves, image: Option<&'a mut Image>, clause: Clause, writable: bool) -> Self {
        let position = Position { motion: clause.motion, writable, to_image: 0 };
        Self { leaves, image, clause, position, error: None, is_owned_only: false }
    }

    pub fn owned_only(self) -> Self {
        Self { is_owned_only: true, ..self }
    }

    pub fn finish(self) -> Result<()> {
        self.error.map_or(Ok(()), Err)
    }

    /// Visits a run of elements, as one leaf or as one node of the image.
    ///
    /// # Safety
    ///
    /// `run` is valid for reads.
    #[inline]
    pub unsafe fn elements<T: Map<M>, M>(&mut self, run: *mut [T]) -> Referent {
        const { assert!(align_of::<T>() <= ALIGN, "a type aligned to more than 256 bytes cannot be mapped") };
        let bytes = run.len() * size_of::<T>();
        if bytes == 0 {
            return Referent::Nothing;
        }
        if !T::SHAPE.is_structured() {
            let clause = Clause { motion: self.motion_of::<T, M>(), ..self.clause };
            self.leaves.push(Leaf { host: run.cast(), bytes, element: T::ELEMENT, clause });
            return Referent::Leaf(self.leaves.len() - 1);
        }
        let outer = self.position;
        let mut referent = Referent::Nothing;
        if let Some(image) = &mut self.image {
            // SAFETY: `run` may be read.
            let (node, offset) = unsafe { image.add_node(run) };
            self.position.to_image = offset.wrapping_sub(run.addr());
            referent = Referent::Node(node);
        }
        for index in 0..run.len() {
            // SAFETY: the index is within the run.
            unsafe { T::visit(run.cast::<T>().add(index), self) };
        }
        self.position = outer;
        referent
    }

    fn motion_of<T: Map<M>, M>(&self) -> Motion {
        let Position { motion, writable, .. } = self.position;
        Motion { from: motion.from && (writable || T::SHAPE.atomics), ..motion }
    }

    fn offset<T>(&self, place: *mut T) -> usize {
        place.addr().wrapping_add(self.position.to_image)
    }

    fn fail(&mut self, cause: String) {
        self.error.get_or_insert(Error::new(ErrorKind::Mapping, cause));
    }
}

impl Visitor for Walk<'_> {
    #[inline]
    unsafe fn field<T: Map<M>, M>(&mut self, place: *mut T, motion: Motion) {
        let outer = self.position;
        self.position.motion = outer.motion.decay(motion);
        if T::SHAPE.is_structured() {
            // SAFETY: a field of a valid value is valid.
            unsafe { T::visit(place, self) };
        } else {
            let (offset, returns) = (self.offset(place), self.motion_of::<T, M>().from);
            if let Some(image) = self.image.as_mut().filter(|_| size_of::<T>() > 0) {
                if pending::any() {
                    let leaf = Leaf::of(place, self.clause);
                    // SAFETY: the field is at that offset, and is borrowed exclusively if it returns.
                    unsafe {
                        image.overlay(offset, &leaf);
                        pending::land(returns.then_some(&leaf), Wait::All);
                    }
                }
                if returns {
                    image.add_return(offset, Leaf::of::<T, M>(place, self.clause));
                }
            }
        }
        self.position = outer;
    }

    fn present(&mut self, visit: impl FnOnce(&mut Self)) {
        let outer = mem::replace(&mut self.clause.present, true);
        visit(self);
        self.clause.present = outer;
    }

    unsafe fn unmapped<T: Default>(&mut self, place: *mut T) {
        let offset = self.offset(place);
        let Some(image) = &mut self.image else { return };
        image.add_default::<T>(offset);
        if mem::needs_drop::<T>() && image.is_for_own_memory && lifetime::owns_memory(T::default()) {
            let name = std::any::type_name::<T>();
            self.fail(format!(
                "its mapper leaves out a `{name}`, whose `Default` points into the host's memory; \
                 map that field, or put it in an `Option`"
            ));
        }
    }

    unsafe fn variant<T>(&mut self, place: *mut T) {
        let offset = self.offset(place);
        if let Some(image) = &mut self.image {
            image.add_variant::<T>(offset);
        }
    }

    unsafe fn function(&mut self, place: *mut usize) {
        let offset = self.offset(place);
        if let Some(image) = &mut self.image {
            image.add_function(offset);
        }
    }

    #[inline]
    unsafe fn pointer<P: Pointer<Element: Map<M>>, M>(&mut self, place: *mut P, prefix: Option<usize>, motion: Motion) {
        if self.is_owned_only && P::HOLD != Hold::Owned {
            return;
        }
        // SAFETY: a field of a valid value is valid.
        if !unsafe { &*place }.is_contiguous() {
            return self.fail("the array's elements do not lie side by side".into());
        }
        // SAFETY: as above, and its elements are contiguous.
        let all = unsafe { P::elements(place) };
        let len = prefix.unwrap_or(all.len());
        if len > all.len() {
            return self.fail(format!("its mapper's section 0..{len} is not within 0..{}", all.len()));
        }
        let outer = self.position;
        let offset = self.offset(place);
        self.position.motion = outer.motion.decay(motion);
        let length = match self.position.motion.from && self.position.writable {
            false => Length::Discarded,
            true if len == all.len() => Length::Returned,
            true => Length::Refused,
        };
        // A pointer is checked before what it leads to, so its link comes first.
        let link = self.image.as_mut().map(|image| image.add_link(offset, place, len, length));
        self.position.writable &= P::HOLD != Hold::Shared;
        // SAFETY: a valid pointer's elements are valid.
        let referent = unsafe { self.elements::<P::Element, M>(subrun(all, &(0..len))) };
        self.position = outer;
        if let Some((image, link)) = self.image.as_mut().zip(link) {
            image.set_referent(link, referent);
        }
    }
}
