//! `allocator-api2`: its trait for [`Allocator`], and the mapping of its `Vec`.

use std::alloc::Layout;
use std::ptr::{self, NonNull};

use allocator_api2::alloc::{self as api, Global};
use allocator_api2::vec::Vec;

use super::Allocator;
use super::error::{Cause, Refusal, Result};
use super::host::Host;
use super::store::{self, Request, Store, Use};
use crate::exec::gpu;
use crate::types::{Hold, Map, Motion, Pointer, Row, Run, Shape, SlicePointer, Visitor};

impl Allocator {
    /// On host cores the runtime lends a region memory of the global allocator, which a container
    /// may free or regrow as a `Vec` would. On a GPU it lends memory that no store knows or frees.
    #[inline(always)]
    fn is_global(self) -> bool {
        !gpu::is_running() && self == Self::LENT
    }

    /// Memory that the caller can make references to.
    pub(crate) fn obtain(self, layout: Layout) -> Result<NonNull<u8>> {
        if layout.size() == 0 {
            return Ok(layout.dangling_ptr());
        }
        if self.is_global() {
            return api::Allocator::allocate(&Global, layout).map(NonNull::cast).map_err(|_| Cause::Overflow.into());
        }
        let request = Request { layout, allocator: self, purpose: Use::Reference };
        // SAFETY: no store gives null.
        store::allocate(request).map(|memory| unsafe { NonNull::new_unchecked(memory) })
    }

    /// # Safety
    ///
    /// It came from `self.obtain(layout)`, or was lent with that layout. Nothing uses it any more.
    pub(crate) unsafe fn relinquish(self, memory: NonNull<u8>, layout: Layout) {
        // SAFETY: it goes back to where `obtain` took it from, with the same layout.
        unsafe {
            if self.is_global() {
                api::Allocator::deallocate(&Global, memory, layout);
            } else if layout.size() > 0 {
                store::release(memory.as_ptr());
            }
        }
    }
}

/// A request for device-only memory fails, since the caller would read it on the host.
// SAFETY: memory stays valid until it is freed, whatever becomes of the allocator, and every copy
// of the handle frees it alike.
unsafe impl api::Allocator for Allocator {
    fn allocate(&self, layout: Layout) -> std::result::Result<NonNull<[u8]>, api::AllocError> {
        let memory = match self.obtain(layout) {
            // A region on the host has the host's own vectors, and a failure to grow one aborts.
            Err(error)
                if crate::exec::is_initial_device()
                    && matches!(error.0, Cause::Foreign(_) | Cause::Refused(Refusal::HostOnly)) =>
            {
                Host.serve(Request { layout, allocator: *self, purpose: Use::Reference }).ok().and_then(NonNull::new)
            }
            outcome => outcome.ok(),
        };
        memory.map(|memory| NonNull::slice_from_raw_parts(memory, layout.size())).ok_or(api::AllocError)
    }

    unsafe fn deallocate(&self, memory: NonNull<u8>, layout: Layout) {
        // SAFETY: `allocate` has obtained it with this layout.
        unsafe { self.relinquish(memory, layout) }
    }
}

// SAFETY: it is indexed as the slice of its elements.
unsafe impl<T, A: api::Allocator> Row for Vec<T, A> {
    type Item = T;

    unsafe fn run(this: *mut Self) -> Run<T> {
        // SAFETY: the caller's promise. `as_ptr` makes no reference to the elements.
        let this = unsafe { &*this };
        ptr::slice_from_raw_parts_mut(this.as_ptr().cast_mut(), this.len())
    }
}

/// Another allocator's state could point into the host, so only these two cross.
macro_rules! vectors {
    ($($allocator:ty => $on_device:expr),*) => {$(
        // SAFETY: the image has no spare capacity, and its allocator frees as `Owned` allows.
        unsafe impl<T> Pointer for Vec<T, $allocator> {
            type Element = T;
            const HOLD: Hold = Hold::Owned;

            fn truncated_len(before: &Self, after: &Self) -> Option<usize> {
                (before.as_ptr() == after.as_ptr() && before.capacity() == after.capacity()).then_some(after.len())
            }

            fn truncate(&mut self, len: usize) {
                Vec::truncate(self, len);
            }

            unsafe fn elements(this: *mut Self) -> *mut [T] {
                // SAFETY: `this` may be read.
                unsafe { Self::run(this) }
            }

            unsafe fn redirect(_: *mut Self, image: *mut Self, elements: *mut [T]) {
                let len = elements.len();
                // SAFETY: as for the standard `Vec`.
                unsafe { image.write_unaligned(Vec::from_raw_parts_in(elements.cast(), len, len, $on_device)) }
            }
        }

        impl<T> SlicePointer for Vec<T, $allocator> {}

        // SAFETY: it shows its one pointer.
        #[diagnostic::do_not_recommend]
        unsafe impl<T: Map<M>, M> Map<M> for Vec<T, $allocator> {
            const SHAPE: Shape = T::SHAPE.structured();

            unsafe fn visit<V: Visitor>(this: *mut Self, visitor: &mut V) {
                // SAFETY: `this` is a valid pointer of this type.
                unsafe { visitor.pointer::<Self, M>(this, None, Motion::TOFROM) }
            }
        }
    )*};
}
vectors!(Allocator => Allocator::LENT, Global => Global);
