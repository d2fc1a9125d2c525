//! `reduction(+: h[..])` over a slice.
//!
//! One kernel fills copies of the section with the identity, the loop updates them, and further
//! kernels fold them into the original. The larger the section, the more GPU threads share a copy.

pub(crate) mod layout;
mod log;
mod merge;
pub(crate) mod view;

/// What the expansion knows of a section's reduction.
pub trait Updates {
    /// Whether the operator is `+`.
    const ADD: bool;
    /// Whether the body uses elements only on the left of the operator's compound assignment, and so
    /// never learns what one holds.
    const ARE_BLIND: bool;
}

pub struct KnownUpdates<const ADD: bool, const ARE_BLIND: bool>;

impl<const ADD: bool, const ARE_BLIND: bool> Updates for KnownUpdates<ADD, ARE_BLIND> {
    const ADD: bool = ADD;
    const ARE_BLIND: bool = ARE_BLIND;
}
