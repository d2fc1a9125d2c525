//! Closures that cross to a device.
//!
//! No trait tells what a closure has captured, so its [`layout`] does, once the type is known. One that owns only plain
//! values crosses bit for bit. One that borrows must be [`marked`]: it keeps each thing that it uses in a [`slot`], and a
//! launch sends a copy of it whose slots hold the device's forms.

pub(crate) mod layout;
mod marked;
mod slot;

use std::marker::PhantomData;
use std::mem::MaybeUninit;
use std::ops::{Deref, Range};
use std::ptr;

pub use marked::{borrower, borrowing, holds_only_plain_values, owning, room};
pub use slot::{ByReference, ByValue, Reference, require_data};

use super::argument::{Argument, Decoding, SLOT};
use super::share::Share;
use crate::exec::gpu;
use crate::mapping::{Access, Captured, Captures, Inline, Item, Rule};
use crate::types::{Bitwise, Map, Unnamed};

/// A variable that may be a closure has a `Map` type.
pub struct AsMapped;
/// It has none, and is taken for a closure.
pub struct AsClosure;

type Chunk = Bitwise<MaybeUninit<u128>>;

/// The way of one closure into a launch, with the closures that it calls.
pub struct Crossing<'c, 'r> {
    captures: &'c mut Captures<'r>,
    nested: Vec<Nested>,
}

/// A closure that another calls, and that lies in the device's memory.
struct Nested {
    on_host: Range<usize>,
    on_device: usize,
    /// Host cores use it where it is.
    _form: Vec<Chunk>,
}

impl Crossing<'_, '_> {
    /// Writes the device's form of `closure`.
    ///
    /// # Safety
    ///
    /// `form` has room for an `F`, and the closure stays borrowed until the launch ends.
    #[inline(always)]
    #[track_caller]
    unsafe fn write<F>(&mut self, closure: &F, form: *mut F) {
        // SAFETY: the caller's promise.
        unsafe {
            form.copy_from_nonoverlapping(closure, 1);
            if const { layout::is_marked::<F>() } {
                marked::redirect(form.cast(), self);
            }
        }
    }

    /// Puts that form in the device's memory, and gives its address.
    ///
    /// # Safety
    ///
    /// The closure stays borrowed until the launch ends.
    #[track_caller]
    unsafe fn send<F>(&mut self, closure: &F, item: Item) -> usize {
        let start = ptr::from_ref(closure).addr();
        let on_host = start..start + size_of::<F>();
        if let Some(sent) = self.nested.iter().find(|sent| sent.on_host == on_host) {
            return sent.on_device;
        }
        // SAFETY: a chunk is only bits, and as aligned as a closure that crosses. It lives as long as the argument.
        unsafe {
            let mut form =
                vec![Chunk::new_unchecked(MaybeUninit::uninit()); size_of::<F>().div_ceil(size_of::<Chunk>())];
            self.write(closure, form.as_mut_ptr().cast());
            let run = ptr::slice_from_raw_parts_mut(form.as_mut_ptr(), form.len());
            let on_device = self.place(run, Item { rule: Rule::Private, ..item });
            self.nested.push(Nested { on_host, on_device, _form: form });
            on_device
        }
    }

    /// Gives the device's address of a value that the kernel reads.
    ///
    /// # Safety
    ///
    /// The value stays borrowed until the launch ends.
    #[track_caller]
    unsafe fn place<T: Map>(&mut self, value: *mut [T], item: Item) -> usize {
        // SAFETY: the contract is the same.
        match unsafe { Share::<T, Unnamed>::share(self.captures, value, item, reading(Inline::Nothing)) } {
            Captured::At(address, _) => address,
            Captured::Bytes(_) | Captured::Reference(_) => unreachable!("nothing of it is inline"),
        }
    }
}

/// Has the device linker look for the pointers that a layout does not show, such as one in an enum's third variant.
#[inline(always)]
fn watched<F>(closure: *const F) -> *const F {
    if const { size_of::<F>() > 0 && !layout::is_marked::<F>() } && gpu::is_running() {
        // SAFETY: it gives its argument back.
        unsafe { gpu::hooks::pointerless(closure.cast()) }.cast()
    } else {
        closure
    }
}

fn reading(inline: Inline) -> Access {
    Access { writable: false, whole: true, in_struct: true, inline }
}

/// A closure or function that a region calls, in the device's form. The variable holds it as `Holding` says.
pub struct Closure<'a, F, Holding> {
    form: MaybeUninit<F>,
    _nested: Vec<Nested>,
    borrow: PhantomData<(&'a F, Holding)>,
}

impl<'a, F: Sync, Holding> Closure<'a, F, Holding> {
    /// # Safety
    ///
    /// The closure [can cross](layout::Samples::CAN_CROSS), and only this launch gets the result.
    #[inline(always)]
    #[track_caller]
    pub(crate) unsafe fn new(captures: &mut Captures, closure: &'a F) -> Self {
        let (mut crossing, mut form) = (Crossing { captures, nested: Vec::new() }, MaybeUninit::uninit());
        // SAFETY: the result keeps the borrow.
        unsafe { crossing.write(closure, form.as_mut_ptr()) };
        Self { form, _nested: crossing.nested, borrow: PhantomData }
    }
}

/// How a variable holds a value: itself, or behind a reference.
pub trait Holding {
    /// It dereferences to what stands for the variable.
    type View<'v, T: 'v>: Deref;

    const IS_REFERENCE: bool;

    fn view<T>(value: &T) -> Self::View<'_, T>;
}

// SAFETY: it is written and read as an `F`, which needs no more alignment than a slot has.
unsafe impl<'a, F, H: Holding> Argument for Closure<'a, F, H> {
    const BYTES: usize = size_of::<F>().next_multiple_of(SLOT);
    type View = H::View<'a, F>;

    #[inline(always)]
    unsafe fn encode(&self, at: *mut u8) {
        // SAFETY: `at` has room for `BYTES`.
        unsafe { at.copy_from_nonoverlapping(self.form.as_ptr().cast(), size_of::<F>()) }
    }

    #[inline(always)]
    unsafe fn decode(at: *const u8, _: Decoding) -> Self::View {
        // SAFETY: `encode` has written it there, and nothing in it can change.
        H::view(unsafe { &*if const { size_of::<F>() == 0 } { ptr::dangling() } else { watched(at.cast::<F>()) } })
    }
}
