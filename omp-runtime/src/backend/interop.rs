//! What a GPU offers to code that was not built here: its handles, streams, and other PTX modules.

use std::ffi::{CStr, c_void};

use super::Queue;
use crate::base::error::Result;

pub(crate) trait Foreign: Send + Sync {
    /// Starts the device, and makes its context current on this thread if its driver has such a thing.
    fn enter(&self) -> Result<Handles>;

    fn open_stream(&'static self) -> Result<Box<dyn ForeignStream>>;

    /// The function of Open MPI and MPICH that tells whether they take this device's addresses.
    #[cfg(feature = "mpi")]
    fn mpi_query(&self) -> Option<&'static CStr> {
        None
    }

    fn cuda(&'static self) -> Option<&'static dyn ForeignCuda> {
        None
    }
}

/// What a driver calls a device. The words are addresses.
#[derive(Clone, Copy)]
#[cfg_attr(not(omp_gpu), expect(dead_code))]
pub(crate) enum Handles {
    Cuda { device: i32, context: usize },
    OpenCl { vendor: &'static str, platform: usize, device: usize, context: usize },
}

/// What only a CUDA device offers.
pub(crate) trait ForeignCuda: Send + Sync {
    #[cfg(all(feature = "cust", omp_cuda))]
    fn wait_for_default_stream(&self) -> Result<()>;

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
