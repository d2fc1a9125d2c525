//! Chooses the scope of a launch's atomic operations.
//!
//! With the system's scope they are atomic in managed memory, in ordinary host memory that the GPU
//! can reach, and in GPUs' memory. In pinned memory an update is so only if the bus has atomics.

use super::Gpu;
use super::workspace::Workspace;
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::requirement::Requirement;
use crate::device::{Device, Location, devices};
use crate::exec::gpu::Scope;

impl Gpu {
    /// For the workspace's next kernel, which shares the memory at `exposed`.
    pub(super) fn scope(&self, workspace: &mut Workspace, exposed: &[usize]) -> Result<Scope> {
        let (mut is_system, mut unfit) = (Requirement::shares_host_memory(), Vec::new());
        for &address in exposed {
            let location = self.locate(address);
            is_system |= location != Some(Location::Device(self.number)) || devices()?.offload.len() > 1;
            if location == Some(Location::Pinned) && !self.hardware.has_host_atomics {
                let allocation = self.backend.allocation_around(address)?;
                unfit.push([allocation.start, allocation.end]);
            }
        }
        let mut scope = Scope { is_system: is_system.into(), unfit: 0, unfit_count: unfit.len() };
        if !unfit.is_empty() {
            scope.unfit = self.lease(workspace, size_of_val(&*unfit))?;
            // SAFETY: the lease has that size.
            unsafe { workspace.send(&unfit, scope.unfit) }?;
        }
        Ok(scope)
    }
}

pub(super) fn unfit_update() -> Error {
    let cause = "the region makes an atomic update, or sets a lock, in pinned memory that other threads can reach, \
                 but this GPU's bus cannot make that atomic; use managed memory, or pass a `&mut Buffer`, which no \
                 other thread has";
    Error::new(ErrorKind::Limit, cause)
}
