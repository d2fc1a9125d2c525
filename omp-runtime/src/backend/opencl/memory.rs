//! Unified shared memory: allocations that kernels and the host name by their addresses.

use std::ffi::c_void;
use std::ops::Range;
use std::ptr;
use std::sync::atomic::Ordering::Relaxed;

use opencl_sys::*;

use super::OpenCl;
use super::driver::{self, Query};
use crate::backend::{Residence, SharedMemory};
use crate::base::error::{Error, ErrorKind, Result};
use crate::types::ALIGN;

/// The size of the largest type, `long16`. No more may be asked for, so allocations are padded up to [`ALIGN`].
const DRIVERS_ALIGN: usize = 128;
const PADDING: usize = ALIGN - DRIVERS_ALIGN;

pub(super) fn pointer(address: usize) -> *mut c_void {
    ptr::with_exposed_provenance_mut(address)
}

impl OpenCl {
    pub(super) fn allocate_as(&self, residence: Residence, bytes: usize) -> Result<usize> {
        let (usm, context, device) = (&self.platform.usm, self.platform.context()?, self.device.id);
        let (padded, align, mut code) = (bytes.saturating_add(PADDING), DRIVERS_ALIGN as u32, CL_SUCCESS);
        let largest = self.device.number(CL_DEVICE_MAX_MEM_ALLOC_SIZE);
        if padded > largest {
            let kind = if bytes > self.hardware.memory { ErrorKind::OutOfMemory } else { ErrorKind::Limit };
            let name = &self.hardware.name;
            return Err(Error::new(kind, format!("{name} allocates at most {largest} bytes at once, not {bytes}")));
        }
        // SAFETY: the device is in the context, the properties may be null, and each call writes one code.
        let start = unsafe {
            match residence {
                Residence::Own => {
                    (usm.clDeviceMemAllocINTEL)(context, device, ptr::null(), padded, align, &raw mut code)
                }
                Residence::Shared(SharedMemory::Managed) if self.can_migrate() => {
                    (usm.clSharedMemAllocINTEL)(context, device, ptr::null(), padded, align, &raw mut code)
                }
                Residence::Shared(_) => (usm.clHostMemAllocINTEL)(context, ptr::null(), padded, align, &raw mut code),
            }
        };
        if start.is_null() {
            let error = driver::failure(code, &format!("allocate {bytes} bytes"));
            let is_shortage = matches!(code, CL_SUCCESS | CL_OUT_OF_RESOURCES | CL_INVALID_BUFFER_SIZE);
            return Err(if is_shortage { Error::new(ErrorKind::OutOfMemory, error.to_string()) } else { error });
        }
        if residence == Residence::Own {
            self.allocated_bytes.fetch_add(padded, Relaxed);
        }
        Ok(start.expose_provenance().next_multiple_of(ALIGN))
    }

    /// Whether memory that moves stays usable for all while any kernel runs. If not, managed memory stays on the host.
    pub(super) fn can_migrate(&self) -> bool {
        let sharing = match self.platform.devices.len() {
            1 => CL_DEVICE_SINGLE_DEVICE_SHARED_MEM_CAPABILITIES_INTEL,
            _ => CL_DEVICE_CROSS_DEVICE_SHARED_MEM_CAPABILITIES_INTEL,
        };
        let concurrent =
            CL_UNIFIED_SHARED_MEMORY_CONCURRENT_ACCESS_INTEL | CL_UNIFIED_SHARED_MEMORY_CONCURRENT_ATOMIC_ACCESS_INTEL;
        self.platform.devices.iter().all(|device| device.has(sharing, concurrent))
    }

    /// # Safety
    ///
    /// `address` came from `allocate_as(residence, _)`, and nothing uses it any more.
    pub(super) unsafe fn free_as(&self, residence: Residence, address: usize) {
        let (Ok(context), Some(whole)) = (self.platform.context(), self.allocation(address)) else { return };
        // SAFETY: the driver gave it out. It must block, since each running kernel counts as using all allocations.
        unsafe { (self.platform.usm.clMemBlockingFreeINTEL)(context, pointer(whole.start)) };
        if residence == Residence::Own {
            _ = self.allocated_bytes.try_update(Relaxed, Relaxed, |bytes| Some(bytes.saturating_sub(whole.len())));
        }
    }

    fn describe(&self, address: usize, what: cl_mem_info_intel) -> Option<usize> {
        // Nothing has been allocated before there is a context.
        let context = *self.platform.context.get()?.as_ref().ok()?;
        let ask = self.platform.usm.clGetMemAllocInfoINTEL;
        // SAFETY: any address may be asked about, and a query passes a buffer with its size.
        (|len, value, needed| unsafe { ask(context, pointer(address), what, len, value, needed) }).number()
    }

    /// The allocation of this driver's that holds `address`.
    pub(super) fn allocation(&self, address: usize) -> Option<Range<usize>> {
        let start = self.describe(address, CL_MEM_ALLOC_BASE_PTR_INTEL).filter(|&start| start != 0)?;
        Some(start..start + self.describe(address, CL_MEM_ALLOC_SIZE_INTEL)?)
    }

    pub(super) fn residence(&self, address: usize) -> Option<Residence> {
        match self.describe(address, CL_MEM_ALLOC_TYPE_INTEL)? as cl_unified_shared_memory_type_intel {
            CL_MEM_TYPE_HOST_INTEL => Some(Residence::Shared(SharedMemory::Pinned)),
            CL_MEM_TYPE_SHARED_INTEL => Some(Residence::Shared(SharedMemory::Managed)),
            CL_MEM_TYPE_DEVICE_INTEL => {
                (self.describe(address, CL_MEM_ALLOC_DEVICE_INTEL)? == self.device.id.addr()).then_some(Residence::Own)
            }
            _ => None,
        }
    }
}
