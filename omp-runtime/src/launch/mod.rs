//! From a region to kernels on a device: it gathers a body's variables, and starts the body.

pub mod admission;
#[cfg(feature = "ndarray")]
mod arrays;
mod by_type;
mod claims;
mod deferred;
mod erased;
mod gather;
pub mod hoisted;
mod on_host;
mod run;
mod section;
mod sources;
mod staged;
mod staged_section;
mod team_size;

pub use gather::Launch;
pub use on_host::{HostThreads, OnHost};
pub use section::PrivateCopies;
pub use staged::Staged;
pub use staged_section::StagedCopies;
