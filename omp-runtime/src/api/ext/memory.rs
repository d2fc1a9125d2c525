//! Pinned, managed and device memory, and pointers of any kind.

use std::alloc::Layout;
use std::ptr;

use crate::backend::SharedMemory;
use crate::base::error::{Error, ErrorKind};
pub use crate::device::Location;
use crate::device::{Device, devices};
use crate::memory::{self, Allocator, Backing, Pin};
pub use crate::memory::{location, memcpy};

/// Allocates page-locked host memory, which devices can use in place. It has no fallback.
#[doc(alias = "llvm_omp_target_host_mem_alloc")]
pub const TARGET_HOST_MEM_ALLOC: Allocator = Allocator::TARGET_HOST;

/// Allocates managed memory, which moves to whichever side uses it. It has no fallback.
#[doc(alias = "llvm_omp_target_shared_mem_alloc")]
pub const TARGET_SHARED_MEM_ALLOC: Allocator = Allocator::TARGET_SHARED;

/// Allocates memory of the default device. It has no fallback, and gives only raw pointers.
#[doc(alias = "llvm_omp_target_device_mem_alloc")]
pub const TARGET_DEVICE_MEM_ALLOC: Allocator = Allocator::TARGET_DEVICE;

/// Page-locks `data` while `work` runs, so that copies of it to and from a GPU need no staging.
///
/// Memory that is pinned or managed already is left as it is. Pinning takes about as long as a
/// copy does, so it pays for data that travels several times.
///
/// ```
/// use omp::ext::{self, Location};
///
/// let mut data = vec![0.0_f64; 1000];
/// let inside = ext::with_pinned(&mut data, |data| ext::location(data))??;
/// assert_eq!((inside, ext::location(data.as_ptr())?), (Location::Pinned, Location::Host));
/// # Ok::<(), omp::Error>(())
/// ```
#[doc(alias = "cudaHostRegister", alias = "llvm_omp_target_lock_mem")]
pub fn with_pinned<T, R>(data: &mut [T], work: impl FnOnce(&mut [T]) -> R) -> Result<R, Error> {
    let (start, bytes) = (data.as_mut_ptr().expose_provenance(), size_of_val(data));
    let is_pageable = bytes > 0 && location(data)? == Location::Host;
    // SAFETY: `work` gets only the elements, so it cannot free them. As they are borrowed
    // exclusively, no other pin has a part of them.
    let _pin = is_pageable.then(|| unsafe { Pin::new(start..start + bytes) }).transpose()?;
    Ok(work(data))
}

fn allocate<T>(
    len: usize,
    device: i32,
    allocator: Allocator,
    backing: impl FnOnce(&'static dyn Device, Layout) -> Result<Backing, Error>,
) -> Result<*mut T, Error> {
    let target = devices()?.numbered(device)?;
    let too_large = |_| Error::new(ErrorKind::OutOfMemory, format!("{len} elements are beyond any memory"));
    let layout = Layout::array::<T>(len).map_err(too_large)?;
    if layout.size() == 0 {
        return Ok(ptr::null_mut());
    }
    Ok(memory::adopt(allocator, layout.size(), backing(target, layout)?).cast())
}

fn free(memory: *mut u8, device: i32, allocator: Allocator, what: &str) -> Result<(), Error> {
    let number = devices()?.numbered(device)?.number();
    let cause = match memory::allocated_location(memory.addr()) {
        Some(Location::Device(owner)) if owner != number => format!("{memory:p} is on device {owner}, not {number}"),
        _ if memory.is_null() || memory::disown(allocator, memory) => return Ok(()),
        _ => format!("{memory:p} is not the start of a live allocation of {what} memory"),
    };
    Err(Error::new(ErrorKind::InvalidArgument, cause))
}

macro_rules! routines {
    ($($what:literal, $allocator:ident, $backing:expr, $allocate:ident $c_allocate:literal,
        $free:ident $c_free:literal;)*) => {$(
        #[doc = concat!("Uninitialised ", $what,
            " memory for `len` elements, which `device` can use through `is_device_ptr`.")]
        /// It is null for no bytes.
        #[doc(alias = $c_allocate)]
        pub fn $allocate<T>(len: usize, device: i32) -> Result<*mut T, Error> {
            allocate(len, device, $allocator, $backing)
        }

        #[doc = concat!("Frees what [`", stringify!($allocate), "`] or [`", stringify!($allocator),
            "`] gave; null is ignored.")]
        ///
        /// # Safety
        ///
        /// Nothing uses the memory any more.
        #[doc(alias = $c_free)]
        pub unsafe fn $free<T>(memory: *mut T, device: i32) -> Result<(), Error> {
            free(memory.cast(), device, $allocator, $what)
        }
    )*};
}

routines! {
    "pinned", TARGET_HOST_MEM_ALLOC, |target, layout| Backing::shared(SharedMemory::Pinned, target, layout),
        target_alloc_host "llvm_omp_target_alloc_host", target_free_host "llvm_omp_target_free_host";
    "managed", TARGET_SHARED_MEM_ALLOC, |target, layout| Backing::shared(SharedMemory::Managed, target, layout),
        target_alloc_shared "llvm_omp_target_alloc_shared", target_free_shared "llvm_omp_target_free_shared";
    "device", TARGET_DEVICE_MEM_ALLOC, Backing::on_device,
        target_alloc_device "llvm_omp_target_alloc_device", target_free_device "llvm_omp_target_free_device";
}
