//! Each operation of a back end, as a call of the driver.

use std::ffi::c_void;
use std::ops::Range;
use std::ptr;

use cust::CudaApiVersion;
use cust::context::CurrentContext;
use cust::device::DeviceAttribute;
use cust::sys::{self, CUevent_flags, CUfunction_attribute, CUlimit, CUmemorytype, CUresult};
use omp_abi::image::Image;

use super::driver::Checked;
use super::{Cuda, pointers};
use crate::backend::interop::Foreign;
use crate::backend::{
    Backend, Event, Function, Hardware, Kernel, Movement, Queue, Residence, Rows, SharedMemory, Sizes, Way,
};
use crate::base::error::{Error, ErrorKind, Result};
use crate::exec::grid::Grid;

/// Every context then finds pinned memory at its host address.
const FOR_ALL_DEVICES: u32 = sys::CU_MEMHOSTALLOC_PORTABLE | sys::CU_MEMHOSTALLOC_DEVICEMAP;
const ATTACH_GLOBAL: u32 = 1;
const STREAM_DEFAULT: u32 = 0;

fn handle<T>(address: usize) -> *mut T {
    ptr::with_exposed_provenance_mut(address)
}

/// The address or handle that `call` leaves in the one word that it is given.
fn obtain<T>(doing: &str, call: impl FnOnce(*mut T) -> CUresult) -> Result<usize> {
    const { assert!(size_of::<T>() == size_of::<usize>()) };
    let mut word = 0_usize;
    call((&raw mut word).cast()).check(doing).map(|()| word)
}

impl Backend for Cuda {
    fn hardware(&self) -> &Hardware {
        &self.hardware
    }

    fn properties(&self) -> Result<Vec<(&'static str, String)>> {
        use DeviceAttribute::{ComputeCapabilityMajor, ComputeCapabilityMinor, MaxThreadsPerBlock};
        let driver = CudaApiVersion::get().check("tell its version")?;
        let (major, minor) = (self.attribute(ComputeCapabilityMajor)?, self.attribute(ComputeCapabilityMinor)?);
        Ok(vec![
            ("driver", format!("CUDA {}.{}", driver.major(), driver.minor())),
            ("compute capability", format!("{major}.{minor}")),
            ("most threads in a team", self.attribute(MaxThreadsPerBlock)?.to_string()),
        ])
    }

    fn bind(&self) -> Result<()> {
        CurrentContext::set_current(self.context()?).check("use its context")
    }

    fn is_started(&self) -> bool {
        self.context.get().is_some_and(Result::is_ok)
    }

    fn wait_for_all(&self) -> Result<()> {
        CurrentContext::synchronize().check("finish the device's work")
    }

    fn allocate(&self, bytes: usize) -> Result<usize> {
        // SAFETY: it writes one address.
        obtain("allocate", |address| unsafe { sys::cuMemAlloc_v2(address, bytes) })
    }

    unsafe fn free(&self, address: usize) {
        // SAFETY: the driver gave it out, and nothing uses it.
        unsafe { sys::cuMemFree_v2(address as u64) };
    }

    fn free_bytes(&self) -> Result<usize> {
        cust::memory::mem_get_info().check("tell its free memory").map(|(free, _)| free)
    }

    fn allocate_shared(&self, kind: SharedMemory, bytes: usize) -> Result<usize> {
        match kind {
            // SAFETY: it writes one address.
            SharedMemory::Pinned => obtain(&format!("allocate {bytes} bytes of pinned memory"), |address| unsafe {
                sys::cuMemHostAlloc(address, bytes, FOR_ALL_DEVICES)
            }),
            // Without this, the host faults on managed memory whenever another thread's kernel runs.
            SharedMemory::Managed if self.attribute(DeviceAttribute::ConcurrentManagedAccess)? == 0 => {
                let name = &self.hardware.name;
                let cause = format!("{name} cannot share managed memory with a running host; use pinned memory");
                Err(Error::new(ErrorKind::NoDevice, cause))
            }
            // SAFETY: it writes one address.
            SharedMemory::Managed => obtain(&format!("allocate {bytes} bytes of managed memory"), |address| unsafe {
                sys::cuMemAllocManaged(address, bytes, ATTACH_GLOBAL)
            }),
        }
    }

    unsafe fn free_shared(&self, kind: SharedMemory, address: usize) {
        // SAFETY: the driver gave it out as this kind, and nothing uses it.
        unsafe {
            match kind {
                SharedMemory::Pinned => sys::cuMemFreeHost(handle(address)),
                SharedMemory::Managed => sys::cuMemFree_v2(address as u64),
            }
        };
    }

    unsafe fn pin(&self, range: Range<usize>) -> Result<()> {
        // SAFETY: the range outlives the registration.
        unsafe { sys::cuMemHostRegister_v2(handle(range.start), range.len(), sys::CU_MEMHOSTREGISTER_PORTABLE) }
            .check(&format!("pin {} bytes", range.len()))
    }

    fn unpin(&self, start: usize) {
        // SAFETY: the driver refuses an address that it has not pinned.
        unsafe { sys::cuMemHostUnregister(handle(start)) };
    }

    fn locate(&self, address: usize) -> Option<Residence> {
        self.residence(address)
    }

    fn can_copy_in_place(&self, address: usize) -> bool {
        pointers::memory_type(address).is_some()
    }

    fn allocation_around(&self, address: usize) -> Result<Range<usize>> {
        pointers::allocation_around(address)
    }

    fn link_to_owner(&self, address: usize) {
        if let Some(owner) = pointers::owner(address)
            && self.context().is_ok_and(|own| own.as_raw().addr() != owner)
            && self.peers.lock().insert(owner)
        {
            // SAFETY: the driver checks the handle.
            unsafe { sys::cuCtxEnablePeerAccess(handle(owner), 0) };
        }
    }

    fn create_queue(&self) -> Result<Queue> {
        // SAFETY: it writes one handle.
        obtain("make a stream", |stream| unsafe { sys::cuStreamCreateWithPriority(stream, STREAM_DEFAULT, 0) })
            .map(Queue)
    }

    unsafe fn destroy_queue(&self, queue: Queue) {
        // SAFETY: this is the stream's last use.
        unsafe { sys::cuStreamDestroy_v2(handle(queue.0)) };
    }

    fn wait(&self, queue: Queue, doing: &str) -> Result<()> {
        // SAFETY: a queue is not used after it has been destroyed.
        unsafe { sys::cuStreamSynchronize(handle(queue.0)) }.check(doing)
    }

    unsafe fn copy(&self, queue: Queue, copy: Movement) -> Result<()> {
        let (Movement { way, host, device, bytes, rows }, stream) = (copy, handle(queue.0));
        // SAFETY: both sides outlive the copy, and the driver reads the description at once.
        let queued = unsafe {
            match (way, rows) {
                (_, Some(rows)) => sys::cuMemcpy2DAsync_v2(&describe_rows(copy, rows), stream),
                (Way::Upload, None) => sys::cuMemcpyHtoDAsync_v2(device as u64, host.cast(), bytes, stream),
                (Way::Download, None) => sys::cuMemcpyDtoHAsync_v2(host.cast(), device as u64, bytes, stream),
                (Way::Forward, None) => sys::cuMemcpyAsync(device as u64, host.addr() as u64, bytes, stream),
            }
        };
        queued.check(way.doing())
    }

    unsafe fn zero(&self, queue: Queue, range: Range<usize>) -> Result<()> {
        // SAFETY: the range outlives the fill.
        unsafe { sys::cuMemsetD8Async(range.start as u64, 0, range.len(), handle(queue.0)) }.check("prepare a launch")
    }

    fn create_event(&self) -> Result<Event> {
        let flags = CUevent_flags::CU_EVENT_DISABLE_TIMING as u32;
        // SAFETY: it writes one handle.
        obtain("make an event", |event| unsafe { sys::cuEventCreate(event, flags) }).map(Event)
    }

    fn record(&self, queue: Queue, event: Event) -> Result<()> {
        // SAFETY: the queue is alive, and events are never destroyed.
        unsafe { sys::cuEventRecord(handle(event.0), handle(queue.0)) }.check("mark a task")
    }

    fn follow(&self, queue: Queue, event: Event) -> Result<()> {
        // SAFETY: the queue is alive, and events are never destroyed.
        unsafe { sys::cuStreamWaitEvent(handle(queue.0), handle(event.0), 0) }.check("order two tasks")
    }

    fn is_reached(&self, event: Event) -> bool {
        // SAFETY: events are never destroyed.
        unsafe { sys::cuEventQuery(handle(event.0)) == CUresult::CUDA_SUCCESS }
    }

    fn await_event(&self, event: Event) -> Result<()> {
        // SAFETY: events are never destroyed.
        unsafe { sys::cuEventSynchronize(handle(event.0)) }.check("finish a task")
    }

    fn image(&self) -> Option<&Image<'static>> {
        self.image.as_ref()
    }

    fn load_program(&self) -> Result<()> {
        if self.image.is_some() { self.module().map(drop) } else { Ok(()) }
    }

    fn kernel(&self, entry: &str, usual_threads: u32) -> Result<Kernel> {
        self.describe_kernel(entry, usual_threads)
    }

    fn specialised_kernel(&self, entry: &str, sizes: Sizes, usual_threads: u32) -> Option<Kernel> {
        self.specialise(entry, sizes, usual_threads)
    }

    fn variable(&self, symbol: &str, doing: &str) -> Result<usize> {
        self.global(symbol, doing)
    }

    fn stack_bytes(&self) -> Result<usize> {
        // SAFETY: it writes one size.
        obtain("tell its stack size", |bytes| unsafe { sys::cuCtxGetLimit(bytes, CUlimit::CU_LIMIT_STACK_SIZE) })
    }

    fn set_stack_bytes(&self, bytes: usize) -> Result<()> {
        // SAFETY: it takes only numbers.
        unsafe { sys::cuCtxSetLimit(CUlimit::CU_LIMIT_STACK_SIZE, bytes) }
            .check(&format!("give each thread a stack of {bytes} bytes, which LIBOMPTARGET_STACK_SIZE sets"))
    }

    fn grant_team_memory(&self, function: Function, bytes: usize) -> Result<()> {
        let attribute = CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
        // SAFETY: a function is used only while its module is loaded.
        unsafe { sys::cuFuncSetAttribute(handle(function.0), attribute, bytes as i32) }.check("enlarge team memory")
    }

    unsafe fn launch(
        &self,
        queue: Queue,
        function: Function,
        Grid { teams: [tx, ty, tz], threads: [x, y, z] }: Grid,
        team_memory: usize,
        arguments: &[*mut c_void],
    ) -> Result<()> {
        let (function, memory, stream) = (handle(function.0), team_memory as u32, handle(queue.0));
        let arguments = arguments.as_ptr().cast_mut();
        // SAFETY: the arguments suit the function, and the driver only reads their list.
        unsafe { sys::cuLaunchKernel(function, tx, ty, tz, x, y, z, memory, stream, arguments, ptr::null_mut()) }
            .check("launch the kernel")
    }

    fn foreign(&'static self) -> &'static dyn Foreign {
        self
    }
}

fn describe_rows(Movement { way, host, device, bytes, .. }: Movement, rows: Rows) -> sys::CUDA_MEMCPY2D {
    let host_side = (CUmemorytype::CU_MEMORYTYPE_HOST, host, 0, bytes);
    let device_side = (CUmemorytype::CU_MEMORYTYPE_DEVICE, ptr::null_mut(), device as u64, rows.pitch);
    let (from, to) = if way == Way::Download { (device_side, host_side) } else { (host_side, device_side) };
    sys::CUDA_MEMCPY2D {
        srcXInBytes: 0,
        srcY: 0,
        srcMemoryType: from.0,
        srcHost: from.1.cast(),
        srcDevice: from.2,
        srcArray: ptr::null_mut(),
        srcPitch: from.3,
        dstXInBytes: 0,
        dstY: 0,
        dstMemoryType: to.0,
        dstHost: to.1.cast(),
        dstDevice: to.2,
        dstArray: ptr::null_mut(),
        dstPitch: to.3,
        WidthInBytes: bytes,
        Height: rows.count,
    }
}
