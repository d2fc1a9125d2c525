//! Where the values behind a launch's views come from.

use std::marker::PhantomData;
use std::ops::{Deref, DerefMut, Range};

use super::view::window::{Freezing, Window};
use crate::base::error::OrRaise;
use crate::mapping::{Access, AnyRun, Captured, Captures, Item};
use crate::types::{Leaf, Map, Row, Shape, Unnamed};

/// A way to give a kernel values of type `T`.
#[allow(clippy::missing_safety_doc, reason = "what is shared stays borrowed until the launch ends")]
pub trait Share<T, Mapper> {
    const SHAPE: Shape;

    #[doc(hidden)]
    unsafe fn share(&mut self, run: *mut [T], item: Item, access: Access) -> Captured;

    /// Overwrites `value`, a copy of `place`, with the device's own if that may differ.
    #[doc(hidden)]
    unsafe fn refresh(&self, place: *const T, value: *mut T, item: Item);

    /// Fails if the device has a copy of its own of these bytes of a `Strided`, which its `lend` has not seen.
    #[doc(hidden)]
    fn require_on_host(&self, addresses: Range<usize>, item: Item);
}

impl<T: Map<M>, M> Share<T, M> for Captures<'_> {
    const SHAPE: Shape = T::SHAPE;

    #[track_caller]
    unsafe fn share(&mut self, run: *mut [T], item: Item, access: Access) -> Captured {
        // SAFETY: the run stays borrowed until the launch ends.
        unsafe { self.add(AnyRun::of::<T, M>(run), item, access) }
            .map_err(|error| error.about(item.clause.name))
            .or_raise(self.region.site)
    }

    #[track_caller]
    unsafe fn refresh(&self, place: *const T, value: *mut T, item: Item) {
        // SAFETY: `value` has room for a `T`.
        unsafe { self.region.refresh(place, value, item.clause) }.or_raise(self.region.site);
    }

    #[track_caller]
    fn require_on_host(&self, addresses: Range<usize>, item: Item) {
        let leaf = Leaf {
            bytes: addresses.len(),
            ..Leaf::of::<u8, Unnamed>(std::ptr::without_provenance(addresses.start), item.clause)
        };
        if !addresses.is_empty() && self.region.may_differ(&leaf) {
            let cause = "more of it than its elements is on the device, but `Strided::lend` sees only the host's value; \
                         map just the elements, or index the field that holds them";
            leaf.error(cause.to_owned()).raise(self.region.site);
        }
    }
}

/// For a construct inside a region, whose variables are on the device already.
pub struct InPlace;

impl<T, M> Share<T, M> for InPlace {
    /// Nothing is known of it, so it goes by address, and may change.
    const SHAPE: Shape = Shape { atomics: true, ..Shape::STRUCTURED };

    #[inline(always)]
    unsafe fn share(&mut self, run: *mut [T], _: Item, _: Access) -> Captured {
        Captured::At(run.cast::<T>().expose_provenance(), 0..run.len())
    }

    unsafe fn refresh(&self, _: *const T, _: *mut T, _: Item) {}

    #[inline(always)]
    fn require_on_host(&self, _: Range<usize>, _: Item) {}
}

/// Marks elements of type `T` that came through `Context`.
pub struct Through<Context, T, Mapper>(PhantomData<(Context, T, Mapper)>);

impl<C: Share<T, M>, T, M> Freezing for Through<C, T, M> {
    const FROZEN: bool = !C::SHAPE.atomics;
}

pub type RowWindow<'a, C, R, M, const WRITABLE: bool> =
    Window<'a, <R as Row>::Item, Through<C, <R as Row>::Item, M>, WRITABLE>;

/// A raw pointer, which threads read in place.
pub struct SharedAddress<P>(P);

// SAFETY: a thread gets no more than the address, and needs `unsafe` to follow it.
unsafe impl<T: ?Sized> Sync for SharedAddress<*const T> {}
// SAFETY: as above.
unsafe impl<T: ?Sized> Sync for SharedAddress<*mut T> {}

impl<P> SharedAddress<P> {
    #[inline(always)]
    pub fn new(pointer: P) -> Self {
        Self(pointer)
    }
}

impl<P> Deref for SharedAddress<P> {
    type Target = P;

    #[inline(always)]
    fn deref(&self) -> &P {
        &self.0
    }
}

impl<P> DerefMut for SharedAddress<P> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut P {
        &mut self.0
    }
}
