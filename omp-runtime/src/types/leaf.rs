//! A buffer in host memory, with the clause that has named it.

use std::cmp::Reverse;
use std::ops::Range;
use std::ptr;

use super::{Element, Map, Motion, Repr};
use crate::base::error::{Error, ErrorKind};

/// One list item's name, map type and modifiers.
#[derive(Clone, Copy, Debug)]
pub struct Clause {
    pub name: &'static str,
    pub motion: Motion,
    pub always: bool,
    pub present: bool,
    pub delete: bool,
}

impl Clause {
    pub const fn new(name: &'static str, motion: Motion) -> Self {
        Self { name, motion, always: false, present: false, delete: false }
    }

    /// It compares the names' addresses, so it is quick, and may tell equal clauses apart.
    #[inline]
    pub(crate) fn is(&self, other: &Self) -> bool {
        let modifiers = |it: &Self| (it.motion, it.always, it.present, it.delete);
        ptr::eq(self.name, other.name) && modifiers(self) == modifiers(other)
    }

    /// Whether it asks for the device's values, whatever the host has done to its own since they last travelled.
    pub(crate) fn overwrites_host(&self) -> bool {
        self.always && !self.motion.to
    }
}

/// A run of bitwise elements in host memory, never empty.
#[derive(Clone, Copy)]
pub(crate) struct Leaf {
    pub host: *mut u8,
    pub bytes: usize,
    pub element: &'static Element,
    /// Its motion says `from` only if the host memory may be written.
    pub clause: Clause,
}

impl Leaf {
    /// The one bitwise value at `place`.
    pub fn of<T: Map<M>, M>(place: *const T, clause: Clause) -> Self {
        Self { host: place.cast_mut().cast(), bytes: size_of::<T>(), element: T::ELEMENT, clause }
    }

    /// By address, with the longest first.
    #[inline]
    pub fn order(&self) -> (usize, Reverse<usize>) {
        (self.host.addr(), Reverse(self.bytes))
    }

    #[inline]
    pub fn range(&self) -> Range<usize> {
        self.host.addr()..self.host.addr() + self.bytes
    }

    /// The part of it that lies in `range`, which it overlaps.
    #[inline]
    pub fn clipped(&self, range: &Range<usize>) -> Self {
        let start = self.host.addr().max(range.start);
        Self { host: self.host.with_addr(start), bytes: self.range().end.min(range.end) - start, ..*self }
    }

    /// Whether the bytes where the two overlap are valid for either if they are for the other: both
    /// are numbers, or one is made of whole parts of the other.
    pub fn fits(&self, other: &Self) -> bool {
        let lies_in = |inner: &Self, outer: &Self| {
            let (part, size) = (inner.clipped(&outer.range()), inner.element.size);
            let offset = part.host.addr() - outer.host.addr();
            let is_whole =
                (part.host.addr() - inner.host.addr()).is_multiple_of(size) && part.bytes.is_multiple_of(size);
            let same_type = ptr::eq(outer.element, inner.element) && offset.is_multiple_of(size);
            is_whole && (same_type || outer.element.may_hold(inner.element, offset, part.bytes / size))
        };
        let are_numbers = self.element.repr == Repr::AnyBits && other.element.repr == Repr::AnyBits;
        are_numbers || lies_in(self, other) || lies_in(other, self)
    }

    #[inline]
    pub fn is_atomic(&self) -> bool {
        matches!(self.element.repr, Repr::Atomic(_))
    }

    pub fn error(&self, cause: String) -> Error {
        Error::new(ErrorKind::Mapping, cause).about(self.clause.name)
    }
}
