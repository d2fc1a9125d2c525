//! The devices of this process, and the policy that no vendor owns: caches, staging and the order of streams.
//!
//! It deals in bytes and device addresses. It knows no mapping, and no driver but through a back end.

mod allocation;
mod emulated;
mod gpu;
mod host;
mod registry;
mod stream;

use std::ops::Range;
use std::rc::Rc;

pub(crate) use allocation::Allocation;
pub use gpu::{Batch, Gpu, GpuLaunch, KernelIds, Overlap, Sweep};
pub(crate) use gpu::{Downloads, Flow, LARGE};
pub(crate) use host::{FILL, HostMemory};
pub(crate) use registry::{PerDevice, devices, is_in_use, note_use};
pub(crate) use stream::{Immediate, Stage, Stream, Usage};

use crate::backend::SharedMemory;
use crate::base::error::Result;
use crate::base::trace::{Direction, Interval};
use crate::exec::cpu::pool;
use crate::exec::geometry::MAX_THREADS;
use crate::types::Static;

/// One contiguous copy between the host and a device.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Transfer {
    pub host: *mut u8,
    pub device: usize,
    pub bytes: usize,
    /// How many bytes of padding precede it on the device, which an upload may overwrite.
    pub lead: u32,
    /// For its maker's own use.
    pub tag: u32,
}

impl Transfer {
    pub fn new(host: *const u8, device: usize, bytes: usize) -> Self {
        Self { host: host.cast_mut(), device, bytes, lead: 0, tag: 0 }
    }

    pub fn on_host(&self) -> Range<usize> {
        self.host.addr()..self.host.addr() + self.bytes
    }

    pub fn on_device(&self) -> Range<usize> {
        self.device..self.device + self.bytes
    }
}

fn trace_copy(direction: Direction, device: i32, transfers: &[Transfer]) -> Interval {
    Interval::copy(direction, device, transfers.iter().map(|it| [it.host.addr(), it.device, it.bytes]))
}

/// Memory, and maybe a way to run kernels other than on the host's cores.
pub(crate) trait Device: Send + Sync {
    /// OpenMP's number for it.
    fn number(&self) -> i32;

    fn name(&self) -> &str;

    /// `host`, `emulated`, or the back end's name.
    fn kind(&self) -> &str {
        self.name()
    }

    fn is_host(&self) -> bool {
        false
    }

    /// At least one byte, aligned to [`ALIGN`](crate::types::ALIGN), with arbitrary but defined contents.
    fn allocate(&self, bytes: usize) -> Result<usize>;

    /// # Safety
    ///
    /// `address` came from `allocate(bytes)`, and nothing uses it any more.
    unsafe fn free(&self, address: usize, bytes: usize);

    /// Returns when the device has the bytes.
    ///
    /// # Safety
    ///
    /// Each range is valid on both sides, and nothing else uses its destination meanwhile. On the device all lie
    /// in one allocation.
    unsafe fn upload(&self, transfers: &[Transfer]) -> Result<()>;

    /// # Safety
    ///
    /// As for [`upload`](Self::upload).
    unsafe fn download(&self, transfers: &[Transfer]) -> Result<()>;

    /// Like [`upload`](Self::upload), but the host side is memory of this device or of another.
    ///
    /// # Safety
    ///
    /// As for `upload`.
    unsafe fn copy_from_device(&self, transfers: &[Transfer]) -> Result<()> {
        // SAFETY: the caller's promise; only GPUs have memory that is not the host's.
        unsafe { self.upload(transfers) }
    }

    /// A stream for one task.
    fn stream(&'static self) -> Result<Rc<dyn Stream>>;

    /// Waits for the tasks of any thread whose use of `range` conflicts with this one. Copies do so themselves.
    fn await_uses(&self, _range: Range<usize>, _usage: Usage) -> Result<()> {
        Ok(())
    }

    /// The device's copy of a declared static, which holds its initial value at first.
    fn static_address(&self, item: &'static Static) -> Result<usize>;

    /// Whether kernels can use ordinary host memory in place.
    fn reaches_host_memory(&self) -> bool;

    /// `None` if kernels run on the host's cores.
    fn gpu(&self) -> Option<&Gpu> {
        None
    }

    /// What kind of memory `address` lies in, if this device knows it.
    fn locate(&self, _address: usize) -> Option<Location> {
        None
    }

    /// Does now what its first launch would have to.
    fn start(&self) -> Result<()> {
        Ok(())
    }

    /// Waits for all that anyone has queued on it.
    fn wait(&self) -> Result<()> {
        Ok(())
    }

    /// Frees what it keeps only for reuse.
    fn trim(&self) {}

    /// The most threads that run at once. A host core runs one team at a time, and takes its threads in turn.
    fn concurrency(&self) -> usize {
        pool::workers() * MAX_THREADS as usize
    }

    /// Facts to show to a person, each with its name.
    fn properties(&self) -> Result<Vec<(&'static str, String)>> {
        Ok(vec![("host threads", pool::workers().to_string())])
    }
}

/// The kind of memory that a pointer leads to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Location {
    /// Ordinary host memory, or none at all.
    Host,
    /// Page-locked host memory.
    Pinned,
    /// Memory that moves between the host and the devices.
    Managed,
    /// Memory of the device with this number.
    Device(i32),
}

impl Location {
    pub(crate) fn of_shared(kind: SharedMemory) -> Self {
        match kind {
            SharedMemory::Pinned => Self::Pinned,
            SharedMemory::Managed => Self::Managed,
        }
    }
}
