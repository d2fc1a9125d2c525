//! Statics: the declared ones, of which each device has a copy, and the others that a directive names.

use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};
use std::ptr;

use parking_lot::Mutex;

use super::{Element, Map, Repr, Shape};
use crate::base::error::Site;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum StaticKind {
    Enter,
    Link,
    /// The [`FunctionAddress`] of an `indirect` function.
    Function,
}

#[repr(transparent)]
pub struct FunctionAddress(pub *const ());

// SAFETY: it is only compared.
unsafe impl Sync for FunctionAddress {}

// SAFETY: each device has its own from the start, so it is never copied.
#[diagnostic::do_not_recommend]
unsafe impl Map for FunctionAddress {
    const SHAPE: Shape = Shape::scalar(Repr::SomeBits);
}

/// A `#[declare_target]` static.
pub struct Static {
    pub(crate) site: &'static Site,
    pub(crate) name: &'static str,
    /// What follows [`omp_abi::symbols::HOST_STATIC`] in its symbol.
    pub(crate) key: &'static str,
    pub(crate) kind: StaticKind,
    pub(crate) host: *mut u8,
    bytes: usize,
    pub(crate) element: &'static Element,
    pub(crate) mutable: bool,
    /// Writes the static's initial value to an address.
    pub(crate) initialise: unsafe fn(*mut u8),
}

// SAFETY: `host` is only an address until the owner of the static lets it be copied.
unsafe impl Sync for Static {}

static DECLARED: Mutex<Vec<&Static>> = Mutex::new(Vec::new());

impl Static {
    /// # Safety
    ///
    /// The arguments describe one static, and `initialise` writes a `T`.
    pub const unsafe fn new<T: Map>(
        site: &'static Site,
        [name, key]: [&'static str; 2],
        kind: StaticKind,
        host: *const T,
        mutable: bool,
        initialise: unsafe fn(*mut u8),
    ) -> Self {
        assert!(
            !T::SHAPE.is_structured(),
            "a `#[declare_target]` static must be `Plain`, an atomic, or an array of atomics"
        );
        Self {
            site,
            name,
            key,
            kind,
            host: host.cast_mut().cast(),
            bytes: size_of::<T>(),
            element: T::ELEMENT,
            mutable,
            initialise,
        }
    }

    pub fn register(&'static self) {
        DECLARED.lock().extend((self.bytes > 0).then_some(self));
    }

    pub(crate) fn all() -> impl Iterator<Item = &'static Self> {
        (0..).map_while(|index| DECLARED.lock().get(index).copied())
    }

    pub(crate) fn bytes(&self) -> usize {
        self.bytes
    }

    pub(crate) fn can_change(&self) -> bool {
        self.mutable || matches!(self.element.repr, Repr::Atomic(_))
    }

    /// Whether `host` lies in a declared static that a copy from a device may write.
    pub(crate) fn is_writable(host: usize) -> bool {
        Self::all().any(|item| item.can_change() && host.wrapping_sub(item.host.addr()) < item.bytes())
    }
}

/// Whether the program can write to the static at `address`, as the loader has laid it out.
#[cfg(target_os = "linux")]
pub(crate) fn can_change(address: usize) -> bool {
    unsafe extern "C" fn search(object: *mut libc::dl_phdr_info, _: usize, address: *mut libc::c_void) -> libc::c_int {
        // SAFETY: the loader passes a valid description, with that many headers.
        let (base, headers) = unsafe {
            ((*object).dlpi_addr, std::slice::from_raw_parts((*object).dlpi_phdr, (*object).dlpi_phnum.into()))
        };
        let offset = (address.addr() as u64).wrapping_sub(base);
        let mut around = headers.iter().filter(|it| offset.wrapping_sub(it.p_vaddr) < it.p_memsz).peekable();
        (around.peek().is_some() && around.all(|it| it.p_flags & libc::PF_W != 0 && it.p_type != libc::PT_GNU_RELRO))
            .into()
    }
    // SAFETY: `search` takes its last argument only as a number.
    unsafe { libc::dl_iterate_phdr(Some(search), ptr::without_provenance_mut(address)) != 0 }
}

#[cfg(not(target_os = "linux"))]
pub(crate) fn can_change(_: usize) -> bool {
    false
}

/// Stands at the address of a `static mut` that is not declared. It has no size, so only a dereference borrows the static.
pub struct Global<T>(PhantomData<T>);

impl<T> Global<T> {
    /// # Safety
    ///
    /// `place` is a static's, and the borrows through the result keep Rust's rules.
    #[inline(always)]
    pub unsafe fn at(place: *mut T) -> &'static mut Self {
        // SAFETY: a value of no size is valid at any address.
        unsafe { &mut *ptr::without_provenance_mut(place.expose_provenance()) }
    }
}

impl<T> Deref for Global<T> {
    type Target = T;

    #[inline(always)]
    fn deref(&self) -> &T {
        // SAFETY: `at` was promised that.
        unsafe { &*ptr::with_exposed_provenance(ptr::from_ref(self).addr()) }
    }
}

impl<T> DerefMut for Global<T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut T {
        // SAFETY: `at` was promised that.
        unsafe { &mut *ptr::with_exposed_provenance_mut(ptr::from_mut(self).addr()) }
    }
}
