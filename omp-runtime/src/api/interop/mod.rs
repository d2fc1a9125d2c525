//! Working with other GPU software: the `interop` construct, foreign PTX, `cust` and MPI.

#[cfg(all(feature = "cust", omp_cuda))]
mod cust;
#[allow(missing_docs)]
mod launch;
mod module;
mod object;
mod signature;

pub use launch::ForeignLaunch;
pub use module::PtxModule;
pub use object::{ForeignRuntime, Interop, InteropRequest, destroy_interop, init_interop, use_interop};
