//! The items of parallel loops.

pub mod adapters;
#[cfg(feature = "ndarray")]
pub mod arrays;
pub(super) mod product;
pub(super) mod slices;
pub mod sources;
pub mod space;
