//! Room for the calls that a driver cannot follow: those through pointers, and recursion.
//!
//! Only recursion has no bound. It gets a budget, and device code checks that it keeps to it.

use omp_abi::image::Stack;
use parking_lot::Mutex;

use super::Gpu;
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::settings::settings;
use crate::device::Device;

const DEFAULT_BUDGET: usize = 16 << 10;

/// The driver reserves a stack for each thread that can be resident.
/// By default their budgets take at most this part of its memory.
const DEFAULT_SHARE: usize = 16;

impl Gpu {
    /// Enlarges the stacks for a kernel that needs `own` bytes besides its `calls`. Gives its budget for recursion.
    pub(super) fn provide_stack(&self, own: usize, calls: Stack) -> Result<usize> {
        /// Keeps a smaller request from undoing a larger one.
        static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());

        let default = DEFAULT_BUDGET.min(self.hardware.memory / DEFAULT_SHARE / self.concurrency());
        let (bounded, budget) = match calls {
            Stack::Static => return Ok(0),
            Stack::InFrame => return Ok(settings()?.stack_bytes.unwrap_or(DEFAULT_BUDGET)),
            Stack::Bounded { bytes } => (bytes, 0),
            Stack::Recursive { reserve } => (reserve, settings()?.stack_bytes.unwrap_or(default)),
        };
        let (_turn, wanted) = (ONE_AT_A_TIME.lock(), (own + bounded).saturating_add(budget));
        if self.backend.stack_bytes()? < wanted {
            self.cache.empty();
            self.backend.set_stack_bytes(wanted)?;
        }
        Ok(budget)
    }
}

pub(super) fn overflow(budget: u64) -> Error {
    let cause = format!(
        "a recursion is too deep for a GPU thread's stack of {budget} bytes; raise LIBOMPTARGET_STACK_SIZE, or use a loop"
    );
    Error::new(ErrorKind::Limit, cause)
}
