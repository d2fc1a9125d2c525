//! A GPU of any vendor.

mod batch;
mod cache;
mod footprint;
mod frames;
mod launch;
mod order;
mod output;
mod overlap;
mod parcel;
mod pinned;
mod queue;
mod scope;
mod stack;
mod staging;
mod strand;
mod task_stream;
mod transfer;
mod variants;
mod workspace;

use std::cell::Cell;
use std::ops::Range;
use std::rc::Rc;
use std::{iter, mem, ptr};

use omp_abi::symbols;
use parking_lot::Mutex;

pub use self::batch::Batch;
pub(crate) use self::batch::Downloads;
use self::cache::Cache;
use self::launch::Kernels;
pub use self::launch::{GpuLaunch, KernelIds};
use self::order::Unfinished;
pub(crate) use self::overlap::Flow;
pub use self::overlap::{Overlap, Sweep};
use self::staging::StagingPool;
use self::task_stream::TaskStream;
use self::transfer::Copier;
pub(crate) use self::transfer::LARGE;
use self::workspace::Workspace;
use super::{Device, Location, Stream, Transfer, Usage, trace_copy};
use crate::backend::interop::Foreign;
use crate::backend::{Backend, Hardware, Residence, SharedMemory};
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::trace::Direction;
use crate::types::Static;

/// A device that runs the kernels which `cargo omp` compiled.
pub struct Gpu {
    number: i32,
    backend: &'static dyn Backend,
    hardware: &'static Hardware,
    kernels: Kernels,
    cache: Cache,
    /// Those that no thread is using.
    workspaces: Mutex<Vec<Workspace>>,
    copiers: Mutex<Vec<Copier>>,
    unfinished: Unfinished,
    staging: StagingPool,
}

thread_local! {
    /// The back end that the runtime has last bound on this thread. Other libraries may have changed that since.
    static BOUND: Cell<*const ()> = const { Cell::new(ptr::null()) };
}

fn bind(backend: &'static dyn Backend) -> Result<()> {
    backend.bind().map(|()| BOUND.set(ptr::from_ref(backend).cast()))
}

impl Gpu {
    pub(super) fn new(number: i32, backend: &'static dyn Backend) -> Self {
        Self {
            number,
            backend,
            hardware: backend.hardware(),
            kernels: Kernels::default(),
            cache: Cache::new(backend),
            workspaces: Mutex::default(),
            copiers: Mutex::default(),
            unfinished: Unfinished::default(),
            staging: StagingPool::new(backend),
        }
    }

    fn bound(&self) -> Result<&'static dyn Backend> {
        bind(self.backend).map(|()| self.backend)
    }

    /// Binds it only if the runtime has bound another since, for a caller who knows that no other library has run.
    fn keep_bound(&self) -> Result<()> {
        if ptr::addr_eq(BOUND.get(), self.backend) { Ok(()) } else { bind(self.backend) }
    }

    pub(crate) fn hardware(&self) -> &Hardware {
        self.hardware
    }

    pub(crate) fn processors(&self) -> usize {
        self.hardware.processors
    }

    pub(crate) fn warp_width(&self) -> usize {
        self.hardware.warp
    }

    pub(crate) fn foreign(&self) -> &'static dyn Foreign {
        self.backend.foreign()
    }

    /// Where kernels look for the address of the heap; `None` if none does.
    pub(crate) fn heap_pointer(&self) -> Result<Option<usize>> {
        let is_used = self.backend.image().is_some_and(|image| image.kernels.iter().any(|kernel| kernel.uses_heap));
        is_used.then(|| self.bound()?.variable(symbols::HEAP, "find the heap's address")).transpose()
    }

    /// At least one byte, at the same address on the host and on all devices.
    pub(crate) fn allocate_shared(&self, kind: SharedMemory, bytes: usize) -> Result<usize> {
        self.bound()?.allocate_shared(kind, bytes)
    }

    /// # Safety
    ///
    /// `address` came from `allocate_shared(kind, _)`, and nothing uses it any more.
    pub(crate) unsafe fn free_shared(&self, kind: SharedMemory, address: usize) {
        // This fails only once the driver has shut down, which has freed everything.
        if let Ok(backend) = self.bound() {
            // SAFETY: the back end's contract is the same.
            unsafe { backend.free_shared(kind, address) }
        }
    }

    /// # Safety
    ///
    /// The range is writable host memory, and stays so until `unpin`.
    pub(crate) unsafe fn pin(&self, range: Range<usize>) -> Result<()> {
        // SAFETY: the back end's contract is the same.
        unsafe { self.bound()?.pin(range) }
    }

    pub(crate) fn unpin(&self, start: usize) {
        _ = self.bound().map(|backend| backend.unpin(start));
    }
}

impl Device for Gpu {
    fn number(&self) -> i32 {
        self.number
    }

    fn name(&self) -> &str {
        &self.hardware.name
    }

    fn kind(&self) -> &str {
        self.hardware.kind
    }

    fn allocate(&self, bytes: usize) -> Result<usize> {
        // Strands keep what was freed under them until they end.
        let may_help = |error: &Error| error.kind() == ErrorKind::OutOfMemory && self.unfinished.any();
        match self.cache.allocate(bytes) {
            Err(error) if may_help(&error) => self.await_all_strands().and_then(|()| self.cache.allocate(bytes)),
            outcome => outcome,
        }
    }

    unsafe fn free(&self, address: usize, bytes: usize) {
        if !self.unfinished.retire(address, bytes) {
            // SAFETY: its owner has given it up, and no work is unfinished.
            unsafe { self.cache.give_back(address, bytes) }
        }
    }

    unsafe fn upload(&self, transfers: &[Transfer]) -> Result<()> {
        self.await_conflicts(transfers.iter().map(Transfer::on_device), Usage::Write)?;
        let _interval = trace_copy(Direction::ToDevice, self.number, transfers);
        // SAFETY: the ranges are valid, and no task uses them any more.
        self.with_copier(|copier| unsafe { copier.upload(transfers) })
    }

    unsafe fn download(&self, transfers: &[Transfer]) -> Result<()> {
        self.await_conflicts(transfers.iter().map(Transfer::on_device), Usage::Read)?;
        let _interval = trace_copy(Direction::FromDevice, self.number, transfers);
        // SAFETY: the ranges are valid, and no task writes them any more.
        self.with_copier(|copier| unsafe { copier.download(transfers) })
    }

    unsafe fn copy_from_device(&self, transfers: &[Transfer]) -> Result<()> {
        self.await_conflicts(transfers.iter().map(Transfer::on_device), Usage::Write)?;
        self.with_copier(|copier| {
            transfers.iter().take(1).for_each(|first| self.backend.link_to_owner(first.host.addr()));
            // SAFETY: the ranges are valid until this returns, and the copies are waited for.
            unsafe { copier.main().forward(transfers) }?;
            copier.main().wait("copy between devices")
        })
    }

    fn stream(&'static self) -> Result<Rc<dyn Stream>> {
        Ok(Rc::new(TaskStream::new(self)))
    }

    fn await_uses(&self, range: Range<usize>, usage: Usage) -> Result<()> {
        self.await_conflicts(iter::once(range), usage)
    }

    fn static_address(&self, item: &'static Static) -> Result<usize> {
        self.bound()?
            .variable(&symbols::device_static(item.key), "find a static")
            .map_err(|error| error.about(item.name))
    }

    fn reaches_host_memory(&self) -> bool {
        self.hardware.reaches_host_memory
    }

    fn gpu(&self) -> Option<&Gpu> {
        Some(self)
    }

    fn locate(&self, address: usize) -> Option<Location> {
        Some(match self.backend.locate(address)? {
            Residence::Own => Location::Device(self.number),
            Residence::Shared(kind) => Location::of_shared(kind),
        })
    }

    fn start(&self) -> Result<()> {
        self.with_copier(|_| self.backend.load_program())
    }

    fn wait(&self) -> Result<()> {
        if !self.backend.is_started() {
            return Ok(());
        }
        self.await_all_strands()?;
        self.bound()?.wait_for_all()
    }

    fn trim(&self) {
        if self.backend.is_started() && self.bound().is_ok() {
            let _freed_with_the_list_unlocked = mem::take(&mut *self.workspaces.lock());
            let _likewise = mem::take(&mut *self.copiers.lock());
            self.unfinished.drop_idle_queues();
            self.staging.empty();
            self.cache.empty();
        }
    }

    fn concurrency(&self) -> usize {
        self.hardware.processors * self.hardware.resident_threads
    }

    fn properties(&self) -> Result<Vec<(&'static str, String)>> {
        let Hardware { processors, memory, most_team_memory, reaches_host_memory, .. } = *self.hardware;
        let mut properties = self.backend.properties()?;
        properties.extend([
            ("multiprocessors", processors.to_string()),
            ("memory", format!("{} MiB", memory >> 20)),
            ("most team memory", format!("{} KiB", most_team_memory >> 10)),
            ("uses ordinary host memory in place", if reaches_host_memory { "yes" } else { "no" }.into()),
        ]);
        Ok(properties)
    }
}
