//! What a GPU offers to code that was not built here: its handles, streams, and other PTX modules.

use std::ffi::{CStr, c_void};

use super::Queue;
use crate::base::error::Result;

pub(crate) trait Foreign: Send + Sync {
    /// Makes the device's context current on this thread. Gives the `CUdevice` and the `CUcontext`.
    fn enter(&self) -> Result<(i32, usize)>;

    #[cfg(all(feature = "cust", omp_cuda))]
    fn wait_for_default_stream(&self) -> Result<()>;

    fn open_stream(&'static self) -> Result<Box<dyn ForeignStream>>;

    fn load(&'static self, ptx: &CStr) -> Result<Box<dyn ForeignModule>>;
}

/// Dropping it waits for its work.
pub(crate) trait ForeignStream: Send + Sync {
    fn handle(&self) -> *mut c_void;

    fn wait(&self) -> Result<()>;
}

pub(crate) trait ForeignModule: Send + Sync {
    /// Queues an entry. The device must be bound.
    ///
    /// # Safety
    ///
    /// The arguments point to what the entry expects, and it is sound to run with them.
    unsafe fn launch(&self, queue: Queue, entry: &str, grid: ForeignGrid, arguments: &[*mut c_void]) -> Result<()>;
}

/// No extent is zero.
#[derive(Clone, Copy)]
#[cfg_attr(not(omp_gpu), expect(dead_code))]
pub(crate) struct ForeignGrid {
    pub teams: [u32; 3],
    pub threads: [u32; 3],
    pub team_memory: usize,
}
