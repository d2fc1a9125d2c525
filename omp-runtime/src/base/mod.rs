//! Errors, settings, source places and tracing. It knows no device, and no type of the user's.

pub(crate) mod bytes;
pub(crate) mod control;
pub(crate) mod error;
pub(crate) mod marks;
pub(crate) mod panic_place;
#[allow(missing_docs)]
pub(crate) mod requirement;
pub(crate) mod settings;
pub(crate) mod sync;
pub(crate) mod trace;
