//! The handles and queues that other libraries get.

use std::ffi::c_void;

use super::OpenCl;
use super::memory::pointer;
use crate::backend::Queue;
use crate::backend::interop::{Foreign, ForeignStream, Handles};
use crate::base::error::Result;

impl Foreign for OpenCl {
    fn enter(&self) -> Result<Handles> {
        Ok(Handles::OpenCl {
            vendor: if self.device.is_intels() { "intel" } else { "unknown" },
            platform: self.platform.id.expose_provenance(),
            device: self.device.id.expose_provenance(),
            context: self.platform.context()?.expose_provenance(),
        })
    }

    fn open_stream(&'static self) -> Result<Box<dyn ForeignStream>> {
        Ok(Box::new(InteropQueue { owner: self, queue: self.open_queue()? }))
    }
}

struct InteropQueue {
    owner: &'static OpenCl,
    queue: Queue,
}

impl ForeignStream for InteropQueue {
    fn handle(&self) -> *mut c_void {
        pointer(self.queue.0)
    }

    fn wait(&self) -> Result<()> {
        self.owner.finish(self.queue, "finish the queue's work")
    }
}

impl Drop for InteropQueue {
    fn drop(&mut self) {
        _ = self.wait();
        self.owner.close_queue(self.queue);
    }
}
