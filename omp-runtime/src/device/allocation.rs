//! Device memory with an owner.

use std::ops::Range;
use std::sync::Arc;

use super::Device;
use crate::base::error::Result;

/// Device memory that is freed on drop.
pub(crate) struct Allocation {
    pub device: &'static dyn Device,
    pub address: usize,
    bytes: usize,
    /// The allocation that it is a part of, and that is freed in its place.
    whole: Option<Arc<Self>>,
}

impl Allocation {
    pub fn new(device: &'static dyn Device, bytes: usize) -> Result<Self> {
        Ok(Self { device, address: device.allocate(bytes)?, bytes, whole: None })
    }

    /// # Safety
    ///
    /// The address is as good as one from `device.allocate(bytes)`, and has no other owner.
    pub(super) unsafe fn adopt(device: &'static dyn Device, address: usize, bytes: usize) -> Self {
        Self { device, address, bytes, whole: None }
    }

    pub(super) fn within(whole: &Arc<Self>, address: usize, bytes: usize) -> Self {
        Self { device: whole.device, address, bytes, whole: Some(Arc::clone(whole)) }
    }

    pub fn range(&self) -> Range<usize> {
        self.address..self.address + self.bytes
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        if self.whole.is_none() {
            // SAFETY: it came from `allocate`, and whoever uses it keeps it alive.
            unsafe { self.device.free(self.address, self.bytes) }
        }
    }
}
