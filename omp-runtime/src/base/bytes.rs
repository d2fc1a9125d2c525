//! Memory as the machine sees it.

use std::hint::black_box;

/// Whether two ranges hold the same bytes. They may have padding, which Rust cannot read, so the C library does.
///
/// # Safety
///
/// Both are valid for reads of `bytes`.
pub(crate) unsafe fn are_equal(a: *const u8, b: *const u8, bytes: usize) -> bool {
    let compare: unsafe extern "C" fn(_, _, _) -> _ = libc::memcmp;
    // SAFETY: it reads no more than both have, and the optimiser cannot see that it is `memcmp`.
    unsafe { black_box(compare)(a.cast(), b.cast(), bytes) == 0 }
}
