//! `#[declare_target]` statics, of which each device has a copy.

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
