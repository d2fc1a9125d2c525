//! Room for recursion. A driver sizes a kernel's stack only as far as its calls are bounded.

use parking_lot::Mutex;

use super::Gpu;
use crate::base::error::Result;
use crate::base::settings::settings;
use crate::device::Device;

const DEFAULT_BYTES: usize = 16 << 10;

/// The driver reserves a stack for each thread that can be resident.
/// By default they take at most this part of its memory.
const DEFAULT_SHARE: usize = 16;

impl Gpu {
    /// Enlarges the stacks for a kernel that may recurse, and needs `least` bytes if it does not.
    pub(super) fn provide_stack(&self, least: usize) -> Result<()> {
        /// Keeps a smaller request from undoing a larger one.
        static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());

        let default = DEFAULT_BYTES.min(self.hardware.memory / DEFAULT_SHARE / self.concurrency());
        let (_turn, wanted) = (ONE_AT_A_TIME.lock(), least.saturating_add(settings()?.stack_bytes.unwrap_or(default)));
        if self.backend.stack_bytes()? >= wanted {
            return Ok(());
        }
        self.cache.empty();
        self.backend.set_stack_bytes(wanted)
    }
}
