//! The proofs that indices are in bounds and apart, and the checks of what they rest on.

pub(super) mod guess;
pub(crate) mod host_nest;
pub mod names;
pub(super) mod nest;
pub mod passed;
pub(super) mod premises;
mod witness;
