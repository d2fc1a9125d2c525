//! OpenMP's allocators.
//!
//! An [`Allocator`] is only a number. What it stands for is kept by a *store*: the host's outside
//! a region, and the device's heap inside one. A block is found again by its address alone, so it
//! outlives its allocator.

mod backing;
mod buffer;
mod by_address;
mod copy;
mod environment;
mod error;
mod handle;
mod heap;
mod host;
mod location;
mod pages;
pub mod routines;
mod store;
mod traits;
#[allow(missing_docs)]
pub mod variable;
mod vector;

pub(crate) use backing::{Backing, Pin};
pub use buffer::Buffer;
pub use by_address::{
    get_mapped_ptr, target_alloc, target_associate_ptr, target_disassociate_ptr, target_free, target_is_accessible,
    target_is_present,
};
pub use copy::{memcpy, target_memcpy, target_memcpy_async, target_memcpy_rect, target_memcpy_rect_async};
pub use error::AllocError;
pub use handle::Allocator;
pub(crate) use heap::DeviceHeap;
pub(crate) use host::{adopt, disown, is_shared, location as allocated_location};
pub use location::location;
pub use traits::{Access, AllocTrait, Fallback, MemorySpace, Partition, SyncHint};
