//! The memory of the devices that run on host cores: the host itself, and the emulated ones.

use std::alloc::{self, Layout};
use std::ptr;
use std::rc::Rc;

use super::{Device, Immediate, Stream, Transfer};
use crate::base::error::{Error, ErrorKind, Result};
use crate::types::{ALIGN, Static};

/// New memory is filled with this, so that a missing copy shows, as it would on a GPU.
pub(crate) const FILL: u8 = 0xa5;

pub(crate) struct HostMemory {
    pub name: &'static str,
    pub number: i32,
}

fn layout(bytes: usize) -> Option<Layout> {
    Layout::from_size_align(bytes.max(1), ALIGN).ok()
}

impl Device for HostMemory {
    fn name(&self) -> &str {
        self.name
    }

    fn number(&self) -> i32 {
        self.number
    }

    /// Other devices only borrow its ways with memory.
    fn is_host(&self) -> bool {
        true
    }

    fn stream(&'static self) -> Result<Rc<dyn Stream>> {
        Ok(Rc::new(Immediate(self)))
    }

    fn allocate(&self, bytes: usize) -> Result<usize> {
        // SAFETY: the layout's size is not zero.
        let memory = layout(bytes).map_or(ptr::null_mut(), |layout| unsafe { alloc::alloc(layout) });
        if memory.is_null() {
            let cause = format!("the {} device cannot allocate {bytes} bytes", self.name);
            return Err(Error::new(ErrorKind::OutOfMemory, cause));
        }
        // SAFETY: that many bytes were just allocated.
        unsafe { memory.write_bytes(FILL, bytes) };
        Ok(memory.expose_provenance())
    }

    unsafe fn free(&self, address: usize, bytes: usize) {
        let layout = layout(bytes).expect("it was allocated");
        // SAFETY: `allocate` has made it with this layout, and it is no longer used.
        unsafe { alloc::dealloc(ptr::with_exposed_provenance_mut(address), layout) }
    }

    unsafe fn upload(&self, transfers: &[Transfer]) -> Result<()> {
        for transfer in transfers {
            // SAFETY: both sides are valid, and in the host's memory.
            unsafe { transfer.host.copy_to(ptr::with_exposed_provenance_mut(transfer.device), transfer.bytes) };
        }
        Ok(())
    }

    unsafe fn download(&self, transfers: &[Transfer]) -> Result<()> {
        for transfer in transfers {
            // SAFETY: both sides are valid, and in the host's memory.
            unsafe { transfer.host.copy_from(ptr::with_exposed_provenance(transfer.device), transfer.bytes) };
        }
        Ok(())
    }

    fn static_address(&self, item: &'static Static) -> Result<usize> {
        let address = self.allocate(item.bytes())?;
        // SAFETY: the allocation has the static's size, and no type is aligned more strictly.
        unsafe { (item.initialise)(ptr::with_exposed_provenance_mut(address)) };
        Ok(address)
    }

    fn reaches_host_memory(&self) -> bool {
        true
    }
}
