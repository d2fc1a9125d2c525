//! What `uses_allocators`, `allocate` and `requires dynamic_allocators` expand to.

use std::alloc::Layout;
use std::mem::{ManuallyDrop, MaybeUninit};
use std::ops::{Deref, DerefMut};
use std::ptr::NonNull;

use super::traits::Recipe;
use super::{AllocTrait, Allocator, DeviceHeap, MemorySpace};
use crate::base::error::{ErrorKind, OrRaise, Result};
use crate::mapping::Region;
use crate::types::{Row, Run};

/// An allocator that `uses_allocators` has made, until its region ends.
pub struct RegionAllocator {
    pub handle: Allocator,
    heap: &'static DeviceHeap,
    record: usize,
}

impl RegionAllocator {
    #[track_caller]
    pub fn new(region: &Region, name: &'static str, space: MemorySpace, traits: &[AllocTrait]) -> Self {
        let open = || -> Result<Self> {
            // The allocator is closed when the construct ends, so its kernels must have too.
            region.route().stop_deferring()?;
            let (recipe, heap) = (Recipe::new(space, traits)?, DeviceHeap::of(region.device)?);
            heap.open(recipe).map(|(handle, record)| Self { handle, heap, record })
        };
        open().map_err(|error| error.about(name)).or_raise(region.site)
    }
}

impl Drop for RegionAllocator {
    fn drop(&mut self) {
        self.heap.close(self.record);
    }
}

/// A variable that `allocate` has put on the device's heap.
pub struct Allocated<T>(NonNull<T>, Allocator, Layout);

/// The value of an `align` clause.
pub const fn alignment(bytes: usize) -> usize {
    assert!(bytes.is_power_of_two(), "`align` takes a power of two");
    bytes
}

// SAFETY: it owns its value.
unsafe impl<T: Send> Send for Allocated<T> {}
// SAFETY: a shared handle gives only shared borrows.
unsafe impl<T: Sync> Sync for Allocated<T> {}

impl<T> Allocated<MaybeUninit<T>> {
    /// It comes before the value, so that a large one can be built in place.
    #[inline(always)]
    #[track_caller]
    pub fn room(allocator: Allocator, alignment: usize) -> Self {
        let Ok(layout) = Layout::new::<T>().align_to(alignment) else { panic!("`align` is too large") };
        // A GPU cannot format the error.
        match allocator.obtain(layout) {
            Ok(place) => Self(place.cast(), allocator, layout),
            Err(error) if error.kind() == ErrorKind::OutOfMemory => {
                panic!("`allocate` has no room in the allocator's pool, or in the heap of LIBOMPTARGET_HEAP_SIZE")
            }
            Err(_) => panic!("`allocate` names an allocator that is destroyed, or was not made for this device"),
        }
    }

    #[inline(always)]
    pub fn omp_fill(mut self, value: T) -> Allocated<T> {
        self.write(value);
        let this = ManuallyDrop::new(self);
        Allocated(this.0.cast(), this.1, this.2)
    }
}

// SAFETY: indexing goes through the pointer.
unsafe impl<R: Row> Row for Allocated<R> {
    type Item = R::Item;
    const SHARED: bool = R::SHARED;
    const ON_DEVICE: bool = R::ON_DEVICE;

    #[inline(always)]
    unsafe fn run(this: *mut Self) -> Run<R::Item> {
        // SAFETY: the caller's promise, and it owns the value.
        unsafe { R::run((*this).0.as_ptr()) }
    }

    unsafe fn reach(this: *mut Self) -> std::ops::Range<usize> {
        // SAFETY: as above.
        unsafe { R::reach((*this).0.as_ptr()) }
    }
}

impl<T> Deref for Allocated<T> {
    type Target = T;

    #[inline(always)]
    fn deref(&self) -> &T {
        // SAFETY: it owns the value.
        unsafe { self.0.as_ref() }
    }
}

impl<T> DerefMut for Allocated<T> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut T {
        // SAFETY: it owns the value.
        unsafe { self.0.as_mut() }
    }
}

impl<T> Drop for Allocated<T> {
    #[inline(always)]
    fn drop(&mut self) {
        // SAFETY: it owns the value, whose memory has this layout.
        unsafe {
            self.0.drop_in_place();
            self.1.relinquish(self.0.cast(), self.2);
        }
    }
}

/// `requires dynamic_allocators` imports [`DynamicAllocators`]. Where it is in scope,
/// `(&Requirements).omp_allocators()` finds its method before that of [`StaticAllocators`].
pub struct Requirements;

pub struct Required;
pub struct NotRequired;

pub trait DynamicAllocators {
    fn omp_allocators(&self) -> Required {
        Required
    }
}
impl DynamicAllocators for Requirements {}

pub trait StaticAllocators {
    fn omp_allocators(&self) -> NotRequired {
        NotRequired
    }
}
impl StaticAllocators for &Requirements {}

#[diagnostic::on_unimplemented(
    message = "in a target region, `allocate` must name an allocator that `uses_allocators` lists",
    label = "no listed allocator here",
    note = "name one and list it on the `target` construct, \
        or write `omp!(requires dynamic_allocators);` in this module"
)]
pub trait AllowsAnyAllocator {}
#[diagnostic::do_not_recommend]
impl AllowsAnyAllocator for Required {}

pub fn require_dynamic_allocators(_: impl AllowsAnyAllocator) {}
