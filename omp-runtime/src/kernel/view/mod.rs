//! What a body gets for each of its variables.

pub(crate) mod cells;
pub(crate) mod guarded;
pub(crate) mod keys;
pub(crate) mod lattice;
#[warn(missing_docs)]
pub(crate) mod per_thread;
pub(crate) mod whole;
pub(crate) mod window;
