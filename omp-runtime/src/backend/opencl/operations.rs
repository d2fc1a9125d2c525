//! Each operation of a back end, in OpenCL's terms.

use std::ffi::c_void;
use std::ops::Range;
use std::ptr;
use std::sync::atomic::Ordering::Relaxed;

use omp_abi::image::Image;
use opencl_sys::*;

use super::driver::{self, Query};
use super::memory::pointer;
use super::{OpenCl, queues};
use crate::backend::interop::Foreign;
use crate::backend::{Backend, Event, Function, Hardware, Kernel, Movement, Queue, Residence, Rows, SharedMemory, Way};
use crate::base::error::Result;
use crate::exec::geometry::MAX_THREADS;
use crate::exec::grid::Grid;

impl Backend for OpenCl {
    fn hardware(&self) -> &Hardware {
        &self.hardware
    }

    fn properties(&self) -> Result<Vec<(&'static str, String)>> {
        let (text, number) = (|what| self.device.info(what).text(), |what| self.device.number(what));
        Ok(vec![
            ("driver", format!("{}, version {}", text(CL_DEVICE_VERSION), text(CL_DRIVER_VERSION))),
            ("is a GPU", if self.device.is_gpu() { "yes" } else { "no" }.into()),
            ("most threads in a team", number(CL_DEVICE_MAX_WORK_GROUP_SIZE).min(MAX_THREADS as usize).to_string()),
            ("largest allocation", format!("{} MiB", number(CL_DEVICE_MAX_MEM_ALLOC_SIZE) >> 20)),
            ("managed memory", if self.can_migrate() { "moves to its user" } else { "stays on the host" }.into()),
        ])
    }

    /// Each call names its context, so no thread has one of its own.
    fn bind(&self) -> Result<()> {
        self.platform.context().map(drop)
    }

    fn is_started(&self) -> bool {
        self.platform.context.get().is_some_and(Result::is_ok)
    }

    fn wait_for_all(&self) -> Result<()> {
        self.finish_all()
    }

    fn allocate(&self, bytes: usize) -> Result<usize> {
        self.allocate_as(Residence::Own, bytes)
    }

    unsafe fn free(&self, address: usize) {
        // SAFETY: it was allocated so, and nothing uses it.
        unsafe { self.free_as(Residence::Own, address) }
    }

    fn free_bytes(&self) -> Result<usize> {
        Ok(self.hardware.memory.saturating_sub(self.allocated_bytes.load(Relaxed)))
    }

    fn allocate_shared(&self, kind: SharedMemory, bytes: usize) -> Result<usize> {
        self.allocate_as(Residence::Shared(kind), bytes)
    }

    unsafe fn free_shared(&self, kind: SharedMemory, address: usize) {
        // SAFETY: it was allocated so, and nothing uses it.
        unsafe { self.free_as(Residence::Shared(kind), address) }
    }

    fn locate(&self, address: usize) -> Option<Residence> {
        self.residence(address)
    }

    /// A device whose memory is the host's gains nothing from a stage.
    fn can_copy_in_place(&self, address: usize) -> bool {
        !self.device.is_gpu() || self.allocation(address).is_some()
    }

    fn allocation_around(&self, address: usize) -> Result<Range<usize>> {
        self.allocation(address).ok_or_else(|| driver::failure(CL_INVALID_VALUE, "describe pinned memory"))
    }

    fn create_queue(&self) -> Result<Queue> {
        self.open_queue()
    }

    unsafe fn destroy_queue(&self, queue: Queue) {
        self.close_queue(queue);
    }

    fn wait(&self, queue: Queue, doing: &str) -> Result<()> {
        self.finish(queue, doing)
    }

    /// Unified shared memory has no copy of several rows.
    unsafe fn copy(&self, queue: Queue, Movement { way, host, device, bytes, rows }: Movement) -> Result<()> {
        let (Rows { count, pitch }, memcpy) =
            (rows.unwrap_or(Rows { count: 1, pitch: 0 }), self.platform.usm.clEnqueueMemcpyINTEL);
        self.submit(queue, way.doing(), |queue| {
            let copy_row = |row: usize| {
                let (host, device) = (host.wrapping_add(row * bytes).cast(), pointer(device + row * pitch));
                let (to, from) = if way == Way::Download { (host, device) } else { (device, host) };
                // SAFETY: both sides outlive the copy.
                unsafe { memcpy(queue, CL_NON_BLOCKING, to, from, bytes, 0, ptr::null(), ptr::null_mut()) }
            };
            (0..if bytes == 0 { 0 } else { count }).map(copy_row).find(|&code| code != CL_SUCCESS).unwrap_or(CL_SUCCESS)
        })
    }

    unsafe fn zero(&self, queue: Queue, range: Range<usize>) -> Result<()> {
        // A fill goes by its pattern, so that is as wide as the range allows.
        let (pattern, fill) = ([0_u8; 16], self.platform.usm.clEnqueueMemFillINTEL);
        let width = 1 << (range.start | range.len() | pattern.len()).trailing_zeros();
        // SAFETY: the range outlives the fill, and the driver copies the pattern.
        self.submit(queue, "prepare a launch", |queue| unsafe {
            fill(
                queue,
                pointer(range.start),
                pattern.as_ptr().cast(),
                width,
                range.len(),
                0,
                ptr::null(),
                ptr::null_mut(),
            )
        })
    }

    fn create_event(&self) -> Result<Event> {
        Ok(queues::new_event())
    }

    fn record(&self, queue: Queue, event: Event) -> Result<()> {
        self.mark(queue, event)
    }

    fn follow(&self, queue: Queue, event: Event) -> Result<()> {
        self.order_after(queue, event)
    }

    fn is_reached(&self, event: Event) -> bool {
        self.has_ended(event)
    }

    fn await_event(&self, event: Event) -> Result<()> {
        self.await_end(event)
    }

    fn image(&self) -> Option<&Image<'static>> {
        self.code.map(|code| &code.image)
    }

    fn load_program(&self) -> Result<()> {
        if self.code.is_some() { self.data().map(drop) } else { Ok(()) }
    }

    fn kernel(&self, entry: &str, usual_threads: u32) -> Result<Kernel> {
        self.compile(entry, usual_threads)
    }

    fn variable(&self, symbol: &str, doing: &str) -> Result<usize> {
        self.global(symbol, doing)
    }

    unsafe fn launch(
        &self,
        queue: Queue,
        function: Function,
        grid: Grid,
        team_memory: usize,
        arguments: &[*mut c_void],
    ) -> Result<()> {
        // SAFETY: the one argument of a region's kernel is its block of parameters.
        unsafe { self.start(queue, function, grid, team_memory, arguments[0]) }
    }

    fn foreign(&'static self) -> &'static dyn Foreign {
        self
    }
}
