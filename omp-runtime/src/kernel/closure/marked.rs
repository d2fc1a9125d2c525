//! The one value that a closure from `omp::closure!` captures.

use std::hash::{BuildHasher, RandomState};
use std::marker::PhantomData;
use std::mem::MaybeUninit;
use std::ptr;
use std::sync::{Arc, LazyLock};

use super::Crossing;
use super::layout::{MARKED_BYTES, Mark, is_marked};
use super::slot::{Borrows, Slots};
use crate::base::bytes::are_equal;
use crate::exec::gpu;
use crate::mapping::Rule;

/// Another type could be made to have the same layout, but safe code cannot learn this.
static SECRET: LazyLock<u64> = LazyLock::new(|| RandomState::new().hash_one(()) | 1);

const SLOT_WORDS: usize = (MARKED_BYTES - size_of::<Header>() - size_of::<Owned<()>>()) / size_of::<usize>();

/// For each slot, the name of its place and the rule that maps it.
pub type Uses = &'static [(&'static str, Rule)];

#[derive(Clone, Copy)]
#[repr(C)]
pub struct Marked<S: Slots, Owner> {
    header: Header,
    /// What the slots borrow from: the values of a `move` closure, or else only a lifetime.
    owner: Owner,
    slots: Padded<S>,
}

#[derive(Clone, Copy)]
#[repr(C)]
struct Header {
    /// It is 0 in a device's form, which has no `origin`.
    secret: u64,
    mark: Mark,
    origin: MaybeUninit<Origin>,
}

#[derive(Clone, Copy)]
struct Origin {
    uses: Uses,
    slots: &'static SlotTypes,
}

/// What a launch must know of the slots, whose types it cannot name.
struct SlotTypes {
    redirect: unsafe fn(*mut Header, &mut Crossing, Uses),
    are_plain: bool,
}

#[derive(Clone, Copy)]
#[repr(C, align(16))]
union Padded<S: Copy> {
    slots: S,
    words: [MaybeUninit<usize>; SLOT_WORDS],
}

/// The values of a `move` closure. A device's form has none.
pub struct Owned<Values>(Option<Arc<Values>>);

// SAFETY: another thread could drop the values only through a clone, which needs them to be `Send`.
unsafe impl<Values: Sync> Sync for Owned<Values> {}

impl<Values: Send> Clone for Owned<Values> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<Values> Default for Owned<Values> {
    fn default() -> Self {
        Self(None)
    }
}

/// The words of room that each of so many slots has.
pub const fn room(slots: usize) -> usize {
    assert!(slots <= SLOT_WORDS / 2, "a marked closure can use at most 45 variables; gather some in a struct");
    SLOT_WORDS / slots - 1
}

impl Header {
    const ON_DEVICE: Self = Self { secret: 0, mark: Mark::A, origin: MaybeUninit::zeroed() };

    /// # Safety
    ///
    /// `this` is a value with the layout of a marked closure.
    unsafe fn origin(this: *const Self) -> Option<Origin> {
        // SAFETY: the caller's promise. Only a header that has an origin starts with the secret.
        unsafe {
            are_equal(this.cast(), ptr::from_ref(&*SECRET).cast(), size_of::<u64>())
                .then(|| (*this).origin.assume_init())
        }
    }
}

#[inline(always)]
pub fn borrowing<B: Borrows>(uses: Uses, borrows: B) -> Marked<B::Slots, PhantomData<B>> {
    // SAFETY: the result's type keeps the borrows.
    Marked::new(uses, PhantomData, unsafe { borrows.into_slots() })
}

/// # Safety
///
/// `borrow` keeps its argument nowhere but in its result, and borrows nothing else.
#[inline(always)]
pub unsafe fn owning<'a, Values: 'a, B: Borrows>(
    uses: Uses,
    values: Values,
    borrow: impl FnOnce(&'a Values) -> B,
) -> Marked<B::Slots, Owned<Values>> {
    let owner = Arc::new(values);
    // SAFETY: every copy of the slots has a share in the values, and lends them for no longer than it lives.
    let slots = unsafe { borrow(&*Arc::as_ptr(&owner)).into_slots() };
    Marked::new(uses, Owned(Some(owner)), slots)
}

/// Tells the last argument of [`owning`] the type of its parameter.
#[inline(always)]
pub fn borrower<'a, Values: 'a, S, F: FnOnce(&'a Values) -> S>(_: &Values, borrow: F) -> F {
    borrow
}

impl<S: Slots, Owner: Default> Marked<S, Owner> {
    #[inline(always)]
    fn new(uses: Uses, owner: Owner, slots: S) -> Self {
        const { assert!(is_marked::<Self>(), "this compiler lays a marked closure out in an unknown way") };
        let mut header = Header::ON_DEVICE;
        if !gpu::is_running() {
            header.secret = *SECRET;
            let slots = const { &SlotTypes { redirect: Self::redirect, are_plain: S::ARE_PLAIN } };
            header.origin.write(Origin { uses, slots });
        }
        Self { header, owner, slots: Padded { slots } }
    }

    #[inline(always)]
    pub fn slots(&self) -> &S {
        // SAFETY: the other field is only padding.
        unsafe { &self.slots.slots }
    }

    /// # Safety
    ///
    /// As for [`redirect`], and the closure has captured this type.
    unsafe fn redirect(form: *mut Header, crossing: &mut Crossing, uses: Uses) {
        // SAFETY: the caller's promise. The copy has no share of its own to give up.
        unsafe {
            let this = &mut *form.cast::<Self>();
            this.header = Header::ON_DEVICE;
            ptr::write(&mut this.owner, Owner::default());
            this.slots.slots.redirect(crossing, uses);
        }
    }
}

/// Makes a closure's copy the device's form.
///
/// # Safety
///
/// `form` is a bitwise copy of a closure that has the layout of a marked one, and stays borrowed until the launch ends.
pub(super) unsafe fn redirect(form: *mut u8, crossing: &mut Crossing) {
    // SAFETY: the caller's promise, and the function is that of the value around the header.
    unsafe {
        if let Some(Origin { uses, slots }) = Header::origin(form.cast()) {
            (slots.redirect)(form.cast(), crossing, uses);
        }
    }
}

/// Whether a call on the host reads no buffer that a device may have a newer copy of, and changes no atomic.
pub fn holds_only_plain_values<F>(closure: &F) -> bool {
    // SAFETY: it has that layout.
    !is_marked::<F>()
        || unsafe { Header::origin(ptr::from_ref(closure).cast()) }.is_some_and(|origin| origin.slots.are_plain)
}
