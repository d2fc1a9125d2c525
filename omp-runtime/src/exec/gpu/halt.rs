//! Keeps a kernel from running after one that has panicked.

use std::sync::atomic::Ordering::Relaxed;

use super::{hooks, launch_state};
use crate::exec::parameters::Header;

/// Whether the kernel before this one has panicked or halted. Then this one's flag is one more than that one's, which
/// halts the next, and tells the host how far back the panic was.
///
/// It costs a thread one load, which a cache serves, since the flag is not the kernel's own. The linker leaves even that out
/// where no kernel of the same function can panic, unless this one `is_fallback` for a proof that has failed.
///
/// # Safety
///
/// These are the parameters of a running GPU kernel, whose entry is the caller.
#[inline(always)]
pub(crate) unsafe fn halts(parameters: *const u8, is_fallback: bool) -> bool {
    // SAFETY: the header leads to another launch state of the same allocation, which no running kernel writes.
    let earlier = unsafe {
        if !hooks::may_follow_panic(is_fallback) {
            return false;
        }
        let state = hooks::launch_state().offset(Header::of(parameters).earlier_state as isize);
        (*state.cast::<super::LaunchState>()).panicked.as_ptr().read()
    };
    if earlier != 0 {
        launch_state().panicked.store(earlier.wrapping_add(1), Relaxed);
    }
    earlier != 0
}
