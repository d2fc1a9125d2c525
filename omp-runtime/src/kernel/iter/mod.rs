//! The items of parallel loops.

pub mod adapters;
pub(super) mod product;
pub(super) mod slices;
pub mod space;
