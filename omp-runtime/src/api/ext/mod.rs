//! Routines that OpenMP does not have.

mod bare;
mod memory;
#[cfg(feature = "mpi")]
pub mod mpi;
pub(super) mod space;
mod token;

pub use bare::*;
pub use memory::*;
pub use space::*;
pub use token::{Token, UniqueToken};

pub use crate::api::interop::PtxModule;
use crate::base::error::Error;
pub use crate::base::trace::set_info_flag;
use crate::device::devices;
use crate::exec::cpu::Place;
use crate::exec::gpu;

/// A device's name: the GPU's, `emulated`, or `host`.
pub fn device_name(device: i32) -> Result<&'static str, Error> {
    Ok(devices()?.numbered(device)?.name())
}

/// The most threads that can run at once on a device, in all teams together.
pub fn concurrency(device: i32) -> Result<usize, Error> {
    Ok(devices()?.numbered(device)?.concurrency())
}

/// The start of the team memory that `dyn_groupprivate` or `LIBOMPTARGET_SHARED_MEMORY_SIZE` has
/// sized, aligned to 16. It is null outside a region.
///
/// It is uninitialised, and team-level arrays of run-time length are placed in it from the start.
#[doc(alias = "llvm_omp_target_dynamic_shared_alloc")]
#[inline]
pub fn target_dynamic_shared_alloc() -> *mut u8 {
    if gpu::is_running() { gpu::dynamic_team_memory() } else { Place::current().team_memory }
}
