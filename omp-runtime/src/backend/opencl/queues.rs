//! Queues that run in order, and events that can be recorded again.
//!
//! A driver may hold work back until its queue is flushed, and another queue's wait for that work would never end. So
//! whatever is queued here is flushed.

use std::ptr;
use std::sync::Arc;

use opencl_sys::{CL_COMPLETE, CL_EVENT_COMMAND_EXECUTION_STATUS, cl_command_queue, cl_int};
use parking_lot::Mutex;

use super::OpenCl;
use super::driver::{self, Checked, Owned, Query};
use super::memory::pointer;
use crate::backend::{Event, Queue};
use crate::base::error::Result;

/// Those that are alive. OpenCL cannot wait for a device but through each of them.
#[derive(Default)]
pub(super) struct Queues(Mutex<Vec<Arc<Owned>>>);

/// An OpenCL event stands for one command, so an [`Event`] is a place for the latest.
type Latest = Mutex<Option<Arc<Owned>>>;

pub(super) fn new_event() -> Event {
    Event(Box::into_raw(Box::<Latest>::default()).expose_provenance())
}

fn latest(event: Event) -> &'static Latest {
    // SAFETY: a back end gets only its own driver's events, which `new_event` has leaked.
    unsafe { &*ptr::with_exposed_provenance(event.0) }
}

fn marker(event: Event) -> Option<Arc<Owned>> {
    latest(event).lock().clone()
}

impl OpenCl {
    pub(super) fn open_queue(&self) -> Result<Queue> {
        let (core, context) = (self.platform.core, self.platform.context()?);
        // SAFETY: the device is in the context. Without properties a queue runs in order.
        let handle = driver::create("make a queue", |code| unsafe {
            (core.clCreateCommandQueueWithProperties)(context, self.device.id, ptr::null(), code)
        })?;
        // SAFETY: it is a new queue.
        self.queues.0.lock().push(Arc::new(unsafe { Owned::new(handle, core.clReleaseCommandQueue) }));
        Ok(Queue(handle.expose_provenance()))
    }

    pub(super) fn close_queue(&self, queue: Queue) {
        self.queues.0.lock().retain(|open| open.handle.addr() != queue.0);
    }

    pub(super) fn finish(&self, queue: Queue, doing: &str) -> Result<()> {
        // SAFETY: a queue is not used after it has been closed.
        unsafe { (self.platform.core.clFinish)(pointer(queue.0)) }.check(doing)
    }

    pub(super) fn finish_all(&self) -> Result<()> {
        let open = self.queues.0.lock().clone();
        open.iter().try_for_each(|queue| self.finish(Queue(queue.handle.addr()), "finish the device's work"))
    }

    /// Starts what `enqueue` adds to the queue.
    pub(super) fn submit(
        &self,
        queue: Queue,
        doing: &str,
        enqueue: impl FnOnce(cl_command_queue) -> cl_int,
    ) -> Result<()> {
        enqueue(pointer(queue.0)).check(doing)?;
        // SAFETY: a queue is not used after it has been closed.
        unsafe { (self.platform.core.clFlush)(pointer(queue.0)) }.check(doing)
    }

    pub(super) fn mark(&self, queue: Queue, event: Event) -> Result<()> {
        let (core, mut marker) = (self.platform.core, ptr::null_mut());
        // SAFETY: it writes one event, which without a list stands for all that is queued.
        self.submit(queue, "mark a task", |queue| unsafe {
            (core.clEnqueueMarkerWithWaitList)(queue, 0, ptr::null(), &raw mut marker)
        })?;
        // SAFETY: it is a new event.
        *latest(event).lock() = Some(Arc::new(unsafe { Owned::new(marker, core.clReleaseEvent) }));
        Ok(())
    }

    pub(super) fn order_after(&self, queue: Queue, event: Event) -> Result<()> {
        let Some(marker) = marker(event) else { return Ok(()) };
        // SAFETY: the list is one live event of this context.
        self.submit(queue, "order two tasks", |queue| unsafe {
            (self.platform.core.clEnqueueBarrierWithWaitList)(queue, 1, &raw const marker.handle, ptr::null_mut())
        })
    }

    /// A failure, whose status is negative, also ends a command.
    pub(super) fn has_ended(&self, event: Event) -> bool {
        let Some(marker) = marker(event) else { return true };
        // SAFETY: the event is alive, and a query passes a buffer with its size.
        let status = |len, value, needed| unsafe {
            (self.platform.core.clGetEventInfo)(marker.handle, CL_EVENT_COMMAND_EXECUTION_STATUS, len, value, needed)
        };
        status.number().is_some_and(|status| status as cl_int <= CL_COMPLETE)
    }

    pub(super) fn await_end(&self, event: Event) -> Result<()> {
        let Some(marker) = marker(event) else { return Ok(()) };
        // SAFETY: the list is one live event.
        unsafe { (self.platform.core.clWaitForEvents)(1, &raw const marker.handle) }.check("finish a task")
    }
}
