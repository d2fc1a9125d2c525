//! Host memory that a GPU copies without help.

use std::ptr;

use super::cache;
use crate::backend::{Backend, SharedMemory};
use crate::base::error::Result;

const PAGE: usize = 4096;

/// Page-locked host memory, which kernels can write at the same address.
pub(super) struct Pinned {
    backend: &'static dyn Backend,
    pub host: *mut u8,
    pub bytes: usize,
}

// SAFETY: it owns its memory.
unsafe impl Send for Pinned {}

impl Pinned {
    pub fn empty(backend: &'static dyn Backend) -> Self {
        Self { backend, host: ptr::null_mut(), bytes: 0 }
    }

    pub fn size_class(bytes: usize) -> usize {
        cache::size_class(bytes).next_multiple_of(PAGE)
    }

    pub fn new(backend: &'static dyn Backend, bytes: usize) -> Result<Self> {
        let bytes = Self::size_class(bytes);
        let host = ptr::with_exposed_provenance_mut(backend.allocate_shared(SharedMemory::Pinned, bytes)?);
        Ok(Self { backend, host, bytes })
    }

    /// Makes it at least this large, while nothing uses it. Its contents are lost if it grows.
    pub fn reserve(&mut self, bytes: usize) -> Result<()> {
        if bytes > self.bytes {
            *self = Self::new(self.backend, bytes.next_power_of_two())?;
        }
        Ok(())
    }
}

impl Drop for Pinned {
    fn drop(&mut self) {
        if !self.host.is_null() {
            // SAFETY: it came from the back end, and its queue is idle.
            unsafe { self.backend.free_shared(SharedMemory::Pinned, self.host.addr()) };
        }
    }
}
