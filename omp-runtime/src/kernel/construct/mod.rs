//! How each construct runs its body, on a GPU and on host cores.

pub mod atomic;
pub(crate) mod bare;
pub(crate) mod copies;
mod dealing;
pub(crate) mod flat;
pub(crate) mod league;
pub(crate) mod ordered;
pub(crate) mod parallel;
pub(crate) mod replicated;
pub(crate) mod serial;
pub(crate) mod taskloop;
pub(crate) mod team;
