//! The items of parallel loops.

pub(super) mod product;
pub(super) mod slices;
pub mod space;
