//! Device memory with an owner.

use std::ops::Range;

use super::Device;
use crate::base::error::Result;

/// Device memory that is freed on drop.
pub(crate) struct Allocation {
    pub device: &'static dyn Device,
    pub address: usize,
    bytes: usize,
}

impl Allocation {
    pub fn new(device: &'static dyn Device, bytes: usize) -> Result<Self> {
        Ok(Self { device, address: device.allocate(bytes)?, bytes })
    }

    pub fn range(&self) -> Range<usize> {
        self.address..self.address + self.bytes
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        // SAFETY: it came from `allocate`, and whoever uses it keeps it alive.
        unsafe { self.device.free(self.address, self.bytes) }
    }
}
