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

/// Drops these `ManuallyDrop` fields in order. The compiler's own code for that would be compiled in each user's crate.
macro_rules! drop_here {
    ($owner:ty: $($field:ident),*) => {
        impl Drop for $owner {
            fn drop(&mut self) {
                // SAFETY: each is dropped once, and its owner is not used again.
                unsafe { $(::std::mem::ManuallyDrop::drop(&mut self.$field);)* }
            }
        }
    };
}
pub(crate) use drop_here;
