//! The declared statics, as the regions of an emulated device see them.
//!
//! Such a region is the host's own machine code, so it names the host's statics. It must reach the device's
//! copies instead, from any function, while host threads go on using theirs.
//!
//! - A static that cannot change is the same everywhere.
//! - One that holds atomics becomes a [`Declared`], whose `deref` asks where the calling thread stands.
//! - A `static mut` is read and assigned without any call. So for the length of a kernel the device's value
//!   takes the host's place, and such kernels take turns. The static has whole pages to itself, which are
//!   meanwhile [withheld](protection) from all other threads.

pub(crate) mod private;
#[cfg_attr(not(all(target_os = "linux", target_arch = "x86_64")), path = "no_protection.rs")]
pub(super) mod protection;

use std::any::TypeId;
use std::mem::{ManuallyDrop, MaybeUninit};
use std::ops::Deref;
use std::{fmt, ptr};

use parking_lot::Mutex;
use smallvec::SmallVec;

use super::Place;
use crate::exec::gpu;
use crate::types::{Element, Map, Row, Shape, Static, Unnamed, has_part};

/// What `#[declare_target]` makes of a static that holds atomics. It dereferences to the copy of the device
/// that the caller runs on, or to the host's.
#[repr(transparent)]
pub struct Declared<T>(T);

impl<T> Deref for Declared<T> {
    type Target = T;

    #[inline(always)]
    fn deref(&self) -> &T {
        if gpu::is_running() {
            return &self.0;
        }
        // SAFETY: the list outlives the launch that this thread works for, and is empty outside one.
        let copies = unsafe { &*Place::current().statics };
        let copy = copies.iter().find(|copy| copy.item.host.addr() == ptr::from_ref(self).addr() && size_of::<T>() > 0);
        // SAFETY: an emulated device made its copy as a `T`, and never frees it. All accesses to it are atomic.
        copy.map_or(&self.0, |copy| unsafe { &*copy.address.cast() })
    }
}

impl<T: fmt::Debug> fmt::Debug for Declared<T> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        T::fmt(self, f)
    }
}

impl<'a, T, const N: usize> IntoIterator for &'a Declared<[T; N]> {
    type Item = &'a T;
    type IntoIter = std::slice::Iter<'a, T>;

    #[inline(always)]
    fn into_iter(self) -> Self::IntoIter {
        self.iter()
    }
}

// SAFETY: it has the layout of `T`, which is bitwise.
#[diagnostic::do_not_recommend]
unsafe impl<T: Map> Map for Declared<T> {
    const SHAPE: Shape = T::SHAPE;
    const ELEMENT: &'static Element = T::ELEMENT;

    fn has_field(offset: usize, part: TypeId) -> bool {
        has_part::<T, Unnamed>(0, offset, part)
    }
}

// SAFETY: indexing goes through `deref`, and so does this.
unsafe impl<T, const N: usize> Row for Declared<[T; N]> {
    type Item = T;
    const INLINE: bool = true;

    unsafe fn run(this: *mut Self) -> *mut [T] {
        // SAFETY: `run` asks that `this` is valid for reads. The elements are atomics, which a shared borrow can write.
        ptr::from_ref(unsafe { &*this }.as_slice()).cast_mut()
    }
}

/// Chooses the type of a declared static, by whether it holds atomics.
pub struct Storage<const ATOMICS: bool>;

pub trait Stores<T> {
    type Type;
}

impl<T> Stores<T> for Storage<false> {
    type Type = T;
}

impl<T> Stores<T> for Storage<true> {
    type Type = Declared<T>;
}

impl<const ATOMICS: bool> Storage<ATOMICS> {
    pub const fn of<T>(value: T) -> <Self as Stores<T>>::Type
    where
        Self: Stores<T>,
    {
        union Either<T, Stored> {
            value: ManuallyDrop<T>,
            stored: ManuallyDrop<Stored>,
        }
        // SAFETY: both implementations of `Stores` give a type with the layout of `T`.
        ManuallyDrop::into_inner(unsafe { Either { value: ManuallyDrop::new(value) }.stored })
    }
}

/// The storage of a declared `static mut`.
#[repr(C)]
#[cfg_attr(all(target_os = "linux", target_arch = "x86_64"), repr(align(4096)))]
pub struct OwnPages<T>(pub T);

/// A static that can change, with its storage on an emulated device.
#[derive(Clone, Copy)]
pub(crate) struct DeviceCopy {
    item: &'static Static,
    address: *mut u8,
}

/// Runs `kernel`, which must not unwind, in a place that has these statics at these addresses.
pub(super) fn with_copies<R>(
    place: Place,
    statics: impl Iterator<Item = (&'static Static, usize)>,
    kernel: impl FnOnce(Place) -> R,
) -> R {
    /// Its holder has the turn, and keeps two values of each static in it.
    static TURN: Mutex<Vec<MaybeUninit<u8>>> = Mutex::new(Vec::new());

    let of_launch = private::Copies::new();
    let place = if place.device.is_some() { Place { private_copies: &of_launch, ..place } } else { place };
    let copy = |(item, address)| DeviceCopy { item, address: ptr::with_exposed_provenance_mut(address) };
    let copies: SmallVec<[_; 8]> = statics.filter(|(item, _)| item.can_change()).map(copy).collect();
    let (place, mutable) = (Place { statics: &raw const *copies, ..place }, copies.iter().filter(|it| it.item.mutable));
    if mutable.clone().next().is_none() {
        return kernel(place);
    }
    let mut room = TURN.lock();
    room.resize(mutable.clone().map(|copy| 2 * copy.item.bytes()).sum(), MaybeUninit::uninit());
    let each = mutable.clone().scan(room.as_mut_ptr().cast::<u8>(), |next, copy| {
        let (hosts, before) = (*next, next.wrapping_add(copy.item.bytes()));
        *next = before.wrapping_add(copy.item.bytes());
        Some((copy.item.host, copy.address, hosts, before, copy.item.bytes()))
    });
    let values = mutable.map(|copy| ptr::slice_from_raw_parts_mut(copy.item.host, copy.item.bytes()));
    // SAFETY: the expansion stores each `static mut` as `OwnPages`, and this thread has the turn.
    let _withheld = unsafe { protection::withhold(values) };
    for (named, device, hosts, before, bytes) in each.clone() {
        // SAFETY: the four places have the static's size, and are apart. Other threads cannot reach the static now,
        // or, where nothing is withheld, their `unsafe` has promised not to.
        unsafe {
            named.copy_to_nonoverlapping(hosts, bytes);
            device.copy_to_nonoverlapping(before, bytes);
            before.copy_to_nonoverlapping(named, bytes);
        }
    }
    let outcome = kernel(place);
    for (named, device, hosts, before, bytes) in each {
        // SAFETY: as above. Padding that differs only causes a needless copy.
        unsafe {
            // If the kernel left it alone, another thread's `update` may have set the device's since.
            if libc::memcmp(named.cast(), before.cast(), bytes) != 0 {
                named.copy_to_nonoverlapping(device, bytes);
            }
            hosts.copy_to_nonoverlapping(named, bytes);
        }
    }
    outcome
}
