//! What the driver knows of an address.

use std::ops::Range;

use cust::sys::CUpointer_attribute::{self, *};
use cust::sys::{self, CUmemorytype};

use super::Cuda;
use super::driver::{self, Checked};
use crate::backend::{Backend, Residence, SharedMemory};
use crate::base::error::Result;

/// An attribute of one word at most.
fn ask(attribute: CUpointer_attribute, address: usize) -> (sys::CUresult, usize) {
    let mut value = 0_usize;
    // SAFETY: it writes no more than that word, whose low bytes come first.
    (unsafe { sys::cuPointerGetAttribute((&raw mut value).cast(), attribute, address as u64) }, value)
}

fn known(attribute: CUpointer_attribute, address: usize) -> Option<usize> {
    let (outcome, value) = ask(attribute, address);
    (outcome == sys::CUresult::CUDA_SUCCESS).then_some(value)
}

pub(super) fn memory_type(address: usize) -> Option<usize> {
    known(CU_POINTER_ATTRIBUTE_MEMORY_TYPE, address)
}

/// The context that has allocated it.
pub(super) fn owner(address: usize) -> Option<usize> {
    known(CU_POINTER_ATTRIBUTE_CONTEXT, address)
}

pub(super) fn allocation_around(address: usize) -> Result<Range<usize>> {
    let require = |attribute| {
        let (outcome, value) = ask(attribute, address);
        outcome.check("describe pinned memory").map(|()| value)
    };
    let start = require(CU_POINTER_ATTRIBUTE_RANGE_START_ADDR)?;
    Ok(start..start + require(CU_POINTER_ATTRIBUTE_RANGE_SIZE)?)
}

impl Cuda {
    pub(super) fn residence(&self, address: usize) -> Option<Residence> {
        // A context takes long to make, so it is left alone unless the driver asks for one.
        let in_context =
            || (driver::last_code() == driver::NO_CONTEXT && self.bind().is_ok()).then(|| memory_type(address))?;
        let kind = memory_type(address).or_else(in_context)?;
        if known(CU_POINTER_ATTRIBUTE_IS_MANAGED, address).is_some_and(|is_managed| is_managed != 0) {
            Some(Residence::Shared(SharedMemory::Managed))
        } else if kind == CUmemorytype::CU_MEMORYTYPE_HOST as usize {
            Some(Residence::Shared(SharedMemory::Pinned))
        } else {
            let ordinal = known(CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, address)?;
            (ordinal as i32 == self.device.as_raw()).then_some(Residence::Own)
        }
    }
}
