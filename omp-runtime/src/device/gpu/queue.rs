//! A driver's queue, with an owner.

use crate::backend::{Backend, Queue};
use crate::base::error::Result;

pub(super) struct DriverQueue {
    pub backend: &'static dyn Backend,
    pub handle: Queue,
}

impl DriverQueue {
    pub fn new(backend: &'static dyn Backend) -> Result<Self> {
        Ok(Self { backend, handle: backend.create_queue()? })
    }

    pub fn wait(&self, doing: &str) -> Result<()> {
        self.backend.wait(self.handle, doing)
    }

    /// Waits for whatever is queued, well or not.
    pub fn drain(&self) {
        _ = self.wait("finish its work");
    }
}

impl Drop for DriverQueue {
    fn drop(&mut self) {
        // SAFETY: copies of the handle are used only while this is alive.
        unsafe { self.backend.destroy_queue(self.handle) }
    }
}
