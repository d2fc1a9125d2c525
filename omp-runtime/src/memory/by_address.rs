//! Device memory by address. Lengths and offsets count elements, where C's count bytes.

use std::collections::BTreeMap;
use std::ptr;

use parking_lot::Mutex;

use crate::base::error::{Error, ErrorKind, Result, Site};
use crate::base::requirement::Requirement;
use crate::device::{Allocation, Device, devices};
use crate::mapping::Environment;
use crate::types::{ALIGN, Clause, Leaf, Motion, Plain};

/// What `target_alloc` has given out, by device number and address.
static ALLOCATIONS: Mutex<BTreeMap<(i32, usize), Allocation>> = Mutex::new(BTreeMap::new());

pub(super) fn target(device: i32) -> Result<&'static dyn Device> {
    devices()?.numbered(device)
}

pub(super) fn invalid(cause: impl Into<String>) -> Error {
    Error::new(ErrorKind::InvalidArgument, cause)
}

/// The size of `len` elements, if the address space has room for them.
pub(super) fn bytes<T>(len: usize) -> Result<usize> {
    let bytes = len.checked_mul(size_of::<T>()).filter(|&bytes| isize::try_from(bytes).is_ok());
    bytes.ok_or_else(|| invalid(format!("{len} elements of {} bytes exceed the address space", size_of::<T>())))
}

/// Allocates `len` uninitialised elements on a device, aligned to 256 bytes. It is null for no bytes.
///
/// It makes no mapping. [`DeviceBuffer`](crate::DeviceBuffer) is the safe form.
///
/// ```
/// let (device, host) = (omp::get_default_device(), omp::INITIAL_DEVICE);
/// let (values, mut last_two) = ([1, 2, 3], [0; 2]);
/// let memory = omp::target_alloc::<i32>(3, device)?;
/// // SAFETY: the copies stay within all three, and nothing else uses `memory`.
/// unsafe {
///     omp::target_memcpy(memory, values.as_ptr(), 3, 0, 0, device, host)?;
///     omp::target_memcpy(last_two.as_mut_ptr(), memory, 2, 0, 1, host, device)?;
///     omp::target_free(memory, device)?;
/// }
/// assert_eq!(last_two, [2, 3]);
/// # Ok::<(), omp::Error>(())
/// ```
#[doc(alias = "omp_target_alloc")]
pub fn target_alloc<T>(len: usize, device: i32) -> Result<*mut T> {
    const { assert!(align_of::<T>() <= ALIGN, "device memory is aligned to no more than 256 bytes") };
    let (target, bytes) = (target(device)?, bytes::<T>(len)?);
    if bytes == 0 {
        return Ok(ptr::null_mut());
    }
    let allocation = Allocation::new(target, bytes)?;
    let address = allocation.address;
    ALLOCATIONS.lock().insert((target.number(), address), allocation);
    Ok(ptr::with_exposed_provenance_mut(address))
}

/// Frees what [`target_alloc`] gave for this device. Null is ignored, and any other pointer is an error.
///
/// # Safety
///
/// Nothing uses the memory any more, and no host memory is still associated with it.
#[doc(alias = "omp_target_free")]
pub unsafe fn target_free<T>(memory: *mut T, device: i32) -> Result<()> {
    let number = target(device)?.number();
    let allocation = ALLOCATIONS.lock().remove(&(number, memory.addr()));
    if allocation.is_none() && !memory.is_null() {
        return Err(invalid(format!("{memory:p} is not a live result of `target_alloc` for device {number}")));
    }
    Ok(())
}

/// Whether the byte at `host` is mapped to the device. On the host everything is.
///
/// A `Vec` is identified by its buffer: ask about `v.as_ptr()` or `&v[i]`, not `&v`.
#[doc(alias = "omp_target_is_present")]
pub fn target_is_present<T: ?Sized>(host: *const T, device: i32) -> Result<bool> {
    let is_present = |environment: &Environment| {
        Requirement::shares_host_memory() && !host.is_null() || environment.block_at(host.addr()).is_some()
    };
    Ok(Environment::of(target(device)?)?.is_none_or(is_present))
}

/// Whether the device's kernels can use these `len` elements of host memory in place.
#[doc(alias = "omp_target_is_accessible")]
pub fn target_is_accessible<T>(host: *const T, len: usize, device: i32) -> Result<bool> {
    let target = target(device)?;
    let is_a_range = !host.is_null() && host.addr().checked_add(bytes::<T>(len)?).is_some();
    let is_shared = || crate::memory::is_shared(target, host.addr(), len * size_of::<T>());
    Ok(is_a_range && (target.reaches_host_memory() || is_shared()))
}

/// The device's address for `host`, or null if that is not mapped. For the host it is `host`.
#[doc(alias = "omp_get_mapped_ptr")]
pub fn get_mapped_ptr<T>(host: *const T, device: i32) -> Result<*mut T> {
    let Some(environment) = Environment::of(target(device)?)? else { return Ok(host.cast_mut()) };
    Ok(match environment.block_at(host.addr()) {
        Some(block) => ptr::with_exposed_provenance_mut(block.expose(host.addr())),
        None if Requirement::shares_host_memory() => host.cast_mut(),
        None => ptr::null_mut(),
    })
}

/// Maps `len` elements at `host` to the device memory at `memory + offset`, without copying.
///
/// The mapping's count is infinite, so only `update` and `always` move data. Repeating the call is
/// harmless, but other storage for the same host memory is an error.
///
/// # Safety
///
/// The device range stays valid until [`target_disassociate_ptr`], holds valid values whenever it
/// is read, and is used in no other way while a directive uses it.
#[doc(alias = "omp_target_associate_ptr")]
pub unsafe fn target_associate_ptr<T: Plain>(
    host: *const T,
    memory: *mut T,
    len: usize,
    offset: usize,
    device: i32,
) -> Result<()> {
    const SITE: &Site = &Site { directive: "omp::target_associate_ptr", file: file!(), line: line!() };
    let (environment, bytes) = (separate_memory(device)?, bytes::<T>(len)?);
    require_pointers(memory, host)?;
    if bytes == 0 || host.addr().checked_add(bytes).is_none() {
        return Err(invalid(format!("{len} elements at {host:p} are no storage to associate")));
    }
    let leaf = Leaf { bytes, ..Leaf::of(host, Clause::new("host", Motion::ALLOC)) };
    environment.associate(&leaf, memory.wrapping_add(offset).expose_provenance(), SITE)
}

/// Removes the mapping that [`target_associate_ptr`] made for `host`. It copies and frees nothing.
#[doc(alias = "omp_target_disassociate_ptr")]
pub fn target_disassociate_ptr<T: ?Sized>(host: *const T, device: i32) -> Result<()> {
    separate_memory(device)?.disassociate(host.addr())
}

fn separate_memory(device: i32) -> Result<&'static Environment> {
    let cause = || invalid(format!("device {device} is the host, which has no mappings"));
    Environment::of(target(device)?)?.ok_or_else(cause)
}

pub(super) fn require_pointers<T>(first: *const T, second: *const T) -> Result<()> {
    if first.is_null() || second.is_null() { Err(invalid("a pointer is null")) } else { Ok(()) }
}
