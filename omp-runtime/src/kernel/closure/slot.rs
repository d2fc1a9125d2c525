//! Where a marked closure keeps one thing that it uses.
//!
//! A small value lies in the slot itself, so that it travels in a kernel's parameters and stays in registers through a
//! loop. For a `Vec` or an array of another crate's that is the pointer and the extents, not the elements.

use std::marker::PhantomData;
use std::mem::{self, MaybeUninit};
use std::ops::Deref;
use std::ptr;

use super::{AsClosure, AsMapped, Crossing, Holding, layout, reading, watched};
use crate::kernel::share::Share;
use crate::mapping::{Captured, Inline, Item, Rule};
use crate::types::{Category, Clause, Map, Motion, Unnamed};

pub struct ByValue;
pub struct ByReference;

/// Stands for a variable that is a reference.
pub struct Reference<'v, T>(&'v T);

impl<'v, T> Deref for Reference<'v, T> {
    type Target = &'v T;

    #[inline(always)]
    fn deref(&self) -> &&'v T {
        &self.0
    }
}

impl ByValue {
    #[inline(always)]
    pub fn value<'a, T>(&self, variable: &'a T) -> &'a T {
        variable
    }
}

impl ByReference {
    #[inline(always)]
    pub fn value<'a, R: Deref>(&self, variable: &'a R) -> &'a R::Target {
        variable
    }
}

impl Holding for ByValue {
    type View<'v, T: 'v> = &'v T;
    const IS_REFERENCE: bool = false;

    #[inline(always)]
    fn view<T>(value: &T) -> &T {
        value
    }
}

impl Holding for ByReference {
    type View<'v, T: 'v> = Reference<'v, T>;
    const IS_REFERENCE: bool = true;

    #[inline(always)]
    fn view<T>(value: &T) -> Reference<'_, T> {
        Reference(value)
    }
}

/// How a slot's value gets to a device.
pub trait Passage<T> {
    /// Whether a bitwise copy can stand for the value while that is borrowed.
    const IS_STEADY: bool;
    const IS_PLAIN: bool;

    /// The address at which a body reads the value.
    #[inline(always)]
    fn reach(value: *const T) -> *const T {
        value
    }

    /// Replaces a copy of `value` by the device's form.
    ///
    /// # Safety
    ///
    /// `copy` is one, and the value stays borrowed until the launch ends.
    unsafe fn redirect(value: &T, copy: *mut T, crossing: &mut Crossing, item: Item);

    /// Gives the address of that form on the device.
    ///
    /// # Safety
    ///
    /// The value stays borrowed until the launch ends.
    unsafe fn send(value: &T, crossing: &mut Crossing, item: Item) -> usize;
}

impl<T: Map> Passage<T> for AsMapped {
    const IS_STEADY: bool =
        matches!(T::SHAPE.category, Category::Reference(_)) || !(T::SHAPE.atomics || T::SHAPE.omits_fields);
    const IS_PLAIN: bool = T::SHAPE.is_plain();

    unsafe fn redirect(value: &T, copy: *mut T, crossing: &mut Crossing, item: Item) {
        let is_private = T::SHAPE.category == Category::Scalar && item.rule == Rule::Variable;
        // SAFETY: the caller's promise; each form is a `T`.
        unsafe {
            if T::SHAPE.is_structured() {
                match Share::<T, Unnamed>::share(crossing.captures, run(value), item, reading(Inline::Value)) {
                    Captured::Bytes(form) => copy.cast::<u8>().copy_from(form, size_of::<T>()),
                    Captured::Reference(form) => copy.copy_from(form.as_ptr().cast(), 1),
                    Captured::At(..) => debug_assert_eq!(size_of::<T>(), 0),
                }
            } else if size_of::<T>() > 0 && !is_private {
                Share::<T, Unnamed>::refresh(crossing.captures, value, copy, item);
            }
        }
    }

    unsafe fn send(value: &T, crossing: &mut Crossing, item: Item) -> usize {
        // SAFETY: the contract is the same.
        unsafe { crossing.place(run(value), item) }
    }
}

fn run<T>(value: &T) -> *mut [T] {
    ptr::slice_from_raw_parts_mut(ptr::from_ref(value).cast_mut(), 1)
}

impl<F> Passage<F> for AsClosure {
    // Nothing can change in one that builds.
    const IS_STEADY: bool = true;
    const IS_PLAIN: bool = !layout::is_marked::<F>();

    #[inline(always)]
    fn reach(closure: *const F) -> *const F {
        watched(closure)
    }

    unsafe fn redirect(closure: &F, copy: *mut F, crossing: &mut Crossing, _: Item) {
        // SAFETY: the contract is the same.
        unsafe { crossing.write(closure, copy) }
    }

    unsafe fn send(closure: &F, crossing: &mut Crossing, item: Item) -> usize {
        // SAFETY: the contract is the same.
        unsafe { crossing.send(closure, item) }
    }
}

/// Whoever has one keeps its value borrowed.
pub struct Slot<T, P, H, const ROOM: usize> {
    /// It is null in a device's form.
    original: *const T,
    /// A copy of the value, or else its address.
    room: [MaybeUninit<usize>; ROOM],
    kind: PhantomData<fn() -> (P, H)>,
}

impl<T, P, H, const ROOM: usize> Clone for Slot<T, P, H, ROOM> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T, P, H, const ROOM: usize> Copy for Slot<T, P, H, ROOM> {}

// SAFETY: it is a shared borrow.
unsafe impl<T: Sync, P, H, const ROOM: usize> Send for Slot<T, P, H, ROOM> {}
// SAFETY: as above.
unsafe impl<T: Sync, P, H, const ROOM: usize> Sync for Slot<T, P, H, ROOM> {}

/// A slot, with the borrow of its value.
pub struct Borrow<'a, S>(S, PhantomData<&'a ()>);

/// A chain of those.
pub trait Borrows {
    type Slots: Slots;

    /// # Safety
    ///
    /// The slots are used only while their values could be.
    unsafe fn into_slots(self) -> Self::Slots;
}

impl Borrows for () {
    type Slots = ();

    #[inline(always)]
    unsafe fn into_slots(self) {}
}

impl<S, Rest: Borrows> Borrows for (Borrow<'_, S>, Rest)
where
    (S, Rest::Slots): Slots,
{
    type Slots = (S, Rest::Slots);

    #[inline(always)]
    unsafe fn into_slots(self) -> Self::Slots {
        // SAFETY: the contract is the same.
        (self.0.0, unsafe { self.1.into_slots() })
    }
}

impl AsMapped {
    #[inline(always)]
    pub fn slot<const ROOM: usize, T: Map, H: Holding>(self, _: H, value: &T) -> Borrow<'_, Slot<T, Self, H, ROOM>> {
        Slot::new(value)
    }
}

/// For a value that is indexed or calculated with. Its slot takes any type, so this is the only error.
#[inline(always)]
pub fn require_data<T: Map>(_: &T) {}

impl AsClosure {
    #[inline(always)]
    pub fn slot<const ROOM: usize, F, H: Holding>(self, _: H, closure: &F) -> Borrow<'_, Slot<F, Self, H, ROOM>> {
        let _ = layout::Samples::<F>::CAN_CROSS;
        Slot::new(closure)
    }
}

impl<T, P: Passage<T>, H: Holding, const ROOM: usize> Slot<T, P, H, ROOM> {
    const HAS_COPY: bool =
        P::IS_STEADY && size_of::<T>() <= ROOM * size_of::<usize>() && align_of::<T>() <= align_of::<usize>();

    #[inline(always)]
    fn new(value: &T) -> Borrow<'_, Self> {
        let mut room = [MaybeUninit::uninit(); ROOM];
        // SAFETY: the value fits if it is copied, and its address always does.
        unsafe {
            match Self::HAS_COPY {
                true => room.as_mut_ptr().cast::<T>().copy_from_nonoverlapping(value, 1),
                false => room.as_mut_ptr().cast::<*const T>().write(value),
            }
        }
        Borrow(Self { original: value, room, kind: PhantomData }, PhantomData)
    }

    #[inline(always)]
    pub fn view(&self) -> H::View<'_, T> {
        let room = self.room.as_ptr();
        // SAFETY: the room holds what `new` or `redirect` has written, and the value is borrowed.
        H::view(unsafe { &*P::reach(if Self::HAS_COPY { room.cast() } else { room.cast::<*const T>().read() }) })
    }
}

/// A chain of slots.
pub trait Slots: Copy {
    const ARE_PLAIN: bool;

    /// Gives each the device's form.
    ///
    /// # Safety
    ///
    /// They have the host's form. Their values stay borrowed until the launch ends, and only its kernel uses them.
    unsafe fn redirect(&mut self, crossing: &mut Crossing, uses: &[(&'static str, Rule)]);
}

impl Slots for () {
    const ARE_PLAIN: bool = true;

    unsafe fn redirect(&mut self, _: &mut Crossing, _: &[(&'static str, Rule)]) {}
}

impl<T, P: Passage<T>, H: Holding, const ROOM: usize, Rest: Slots> Slots for (Slot<T, P, H, ROOM>, Rest) {
    const ARE_PLAIN: bool = P::IS_PLAIN && Rest::ARE_PLAIN;

    unsafe fn redirect(&mut self, crossing: &mut Crossing, uses: &[(&'static str, Rule)]) {
        let ((slot, rest), (name, rule)) = (self, uses[0]);
        let rule = if H::IS_REFERENCE { Rule::Implicit } else { rule };
        let item = Item { clause: Clause::new(name, Motion::TOFROM), rule };
        let (original, room) = (mem::replace(&mut slot.original, ptr::null()), slot.room.as_mut_ptr());
        // SAFETY: the caller's promise, and the room holds what `HAS_COPY` says.
        unsafe {
            let value = &*original;
            match Slot::<T, P, H, ROOM>::HAS_COPY {
                true => P::redirect(value, room.cast(), crossing, item),
                false => room.cast::<*const T>().write(ptr::with_exposed_provenance(P::send(value, crossing, item))),
            }
            rest.redirect(crossing, &uses[1..]);
        }
    }
}
