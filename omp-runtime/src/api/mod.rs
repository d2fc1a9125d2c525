//! What a program calls by name: OpenMP's routines, the extensions, and the ways to other GPU software.

mod affinity;
pub mod ext;
pub(crate) mod interop;
pub(crate) mod nesting;
#[allow(missing_docs)]
pub mod requires;
pub(crate) mod routines;
#[allow(missing_docs)]
pub mod selection;
