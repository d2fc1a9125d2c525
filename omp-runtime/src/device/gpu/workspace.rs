//! A queue with the buffers that its copies and launches need. One thread uses it at a time.

use std::any::Any;
use std::ops::Range;
use std::sync::atomic::AtomicU32;
use std::{mem, ptr};

use super::{Gpu, cache};
use crate::backend::{Backend, Queue, SharedMemory, Way};
use crate::base::error::Result;
use crate::device::{Device, Transfer};
use crate::exec::geometry::Mode;
use crate::exec::gpu::fault::{Fault, Report};
use crate::exec::gpu::output::Output;
use crate::exec::gpu::{LaunchState, Setup};
use crate::exec::sync::CriticalLocks;

const PAGE: usize = 4096;

/// Page-locked host memory, which kernels can write at the same address.
pub(super) struct Pinned {
    backend: &'static dyn Backend,
    pub host: *mut u8,
    pub bytes: usize,
}

// SAFETY: it owns its memory.
unsafe impl Send for Pinned {}

impl Pinned {
    pub fn empty(backend: &'static dyn Backend) -> Self {
        Self { backend, host: ptr::null_mut(), bytes: 0 }
    }

    pub fn size_class(bytes: usize) -> usize {
        cache::size_class(bytes).next_multiple_of(PAGE)
    }

    pub fn new(backend: &'static dyn Backend, bytes: usize) -> Result<Self> {
        let bytes = Self::size_class(bytes);
        let host = ptr::with_exposed_provenance_mut(backend.allocate_shared(SharedMemory::Pinned, bytes)?);
        Ok(Self { backend, host, bytes })
    }

    /// Makes it at least this large, while nothing uses it. Its contents are lost if it grows.
    pub fn reserve(&mut self, bytes: usize) -> Result<()> {
        if bytes > self.bytes {
            *self = Self::new(self.backend, bytes.next_power_of_two())?;
        }
        Ok(())
    }
}

impl Drop for Pinned {
    fn drop(&mut self) {
        if !self.host.is_null() {
            // SAFETY: it came from the back end, and its queue is idle.
            unsafe { self.backend.free_shared(SharedMemory::Pinned, self.host.addr()) };
        }
    }
}

/// Device memory that stays with a workspace.
struct Scratch {
    backend: &'static dyn Backend,
    address: usize,
    bytes: usize,
}

impl Scratch {
    fn new(backend: &'static dyn Backend, bytes: usize) -> Result<Self> {
        Ok(Self { backend, address: if bytes == 0 { 0 } else { backend.allocate(bytes)? }, bytes })
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        if self.bytes > 0 {
            // SAFETY: it came from the back end, and its workspace is idle.
            unsafe { self.backend.free(self.address) };
        }
    }
}

/// A queue, and the pinned buffer through which it copies.
pub(super) struct StagedQueue {
    pub backend: &'static dyn Backend,
    pub handle: Queue,
    pub stage: Pinned,
}

impl StagedQueue {
    fn new(backend: &'static dyn Backend) -> Result<Self> {
        Ok(Self { backend, handle: backend.create_queue()?, stage: Pinned::empty(backend) })
    }

    pub fn wait(&self, doing: &str) -> Result<()> {
        self.backend.wait(self.handle, doing)
    }
}

impl Drop for StagedQueue {
    fn drop(&mut self) {
        // SAFETY: copies of the handle last only while this is borrowed.
        unsafe { self.backend.destroy_queue(self.handle) }
    }
}

const MODES: [Mode; 4] = [Mode::Serial, Mode::Loop, Mode::Teams, Mode::Bare];

pub(super) struct Workspace {
    /// Kernels use the first. Large copies alternate, so that one is filled while the other travels.
    pub queues: [StagedQueue; 2],
    pub fault: Pinned,
    pub result: Pinned,
    /// The leased buffer for what the queued kernels print, if any can.
    pub output: Option<Output>,
    partials: Scratch,
    /// Earlier `partials`, which queued kernels may still use. The driver need not wait for those before it frees.
    outgrown: Vec<Scratch>,
    /// One launch state for each mode.
    states: Scratch,
    /// What each of them holds.
    setups: [Setup; MODES.len()],
    /// The sources of queued uploads.
    sent: Vec<Box<dyn Any + Send>>,
    /// The device's allocations that queued kernels use.
    leases: Vec<Range<usize>>,
    device: i32,
}

impl Workspace {
    fn new(backend: &'static dyn Backend, device: i32) -> Result<Self> {
        let mut this = Self {
            queues: [StagedQueue::new(backend)?, StagedQueue::new(backend)?],
            fault: Pinned::new(backend, size_of::<Report>())?,
            result: Pinned::empty(backend),
            output: None,
            partials: Scratch::new(backend, 0)?,
            outgrown: Vec::new(),
            states: Scratch::new(backend, size_of::<[LaunchState; MODES.len()]>())?,
            setups: Default::default(),
            sent: Vec::new(),
            leases: Vec::new(),
            device,
        };
        this.reset()?;
        Ok(this)
    }

    pub fn main(&self) -> &StagedQueue {
        &self.queues[0]
    }

    /// The address of this much device memory for the next kernel's partial results.
    pub fn partials(&mut self, bytes: usize) -> Result<usize> {
        if bytes > self.partials.bytes {
            let larger = Scratch::new(self.partials.backend, bytes.next_power_of_two())?;
            self.outgrown.push(mem::replace(&mut self.partials, larger));
        }
        Ok(self.partials.address)
    }

    /// The launch state for the next kernel.
    pub fn state(&mut self, mode: Mode, setup: Setup) -> Result<*const LaunchState> {
        let state = ptr::without_provenance::<LaunchState>(self.states.address).wrapping_add(mode as usize);
        if self.setups[mode as usize] != setup {
            // SAFETY: that is the field's place.
            unsafe { self.send(vec![setup], state.addr() + mem::offset_of!(LaunchState, setup)) }?;
            self.setups[mode as usize] = setup;
        }
        Ok(state)
    }

    /// Queues an upload before the next kernel.
    ///
    /// # Safety
    ///
    /// `address` has room for the values, and only this workspace's kernels use it.
    pub unsafe fn send<T: Copy + Send + 'static>(&mut self, values: Vec<T>, address: usize) -> Result<()> {
        let transfer = Transfer::new(values.as_ptr().cast(), address, size_of_val(&*values));
        self.sent.push(Box::new(values));
        // SAFETY: the address has room, and the values are kept until the workspace is idle.
        unsafe { self.main().enqueue(transfer, Way::Upload) }
    }

    /// Queues a fill with zeros before the next kernel.
    ///
    /// # Safety
    ///
    /// Only this workspace's kernels use these bytes, if there are any.
    pub unsafe fn clear(&self, address: usize, bytes: usize) -> Result<()> {
        if bytes == 0 {
            return Ok(());
        }
        // SAFETY: they are this workspace's until it is idle.
        unsafe { self.main().backend.zero(self.main().handle, address..address + bytes) }
    }

    /// Clears what a launch that panicked has left.
    pub fn reset(&mut self) -> Result<()> {
        self.setups = Default::default();
        let states = MODES.map(|mode| LaunchState {
            panicked: AtomicU32::new(0),
            finished_teams: AtomicU32::new(0),
            fault: self.fault.host,
            setup: Setup::default(),
            mode,
            device: self.device,
            critical: CriticalLocks::new(),
            seats: [const { AtomicU32::new(0) }; _],
        });
        // SAFETY: both buffers were reserved for these, and no kernel is running on this workspace.
        unsafe {
            let report = self.fault.host.cast::<Report>();
            ((*report).fault, (*report).notes_len) = (Fault::default(), 0);
            self.upload(&[Transfer::new(states.as_ptr().cast(), self.states.address, size_of_val(&states))])
        }
    }

    /// Waits for whatever is queued, well or not.
    pub fn drain(&self) {
        self.queues.iter().for_each(|queue| _ = queue.wait("finish its work"));
    }
}

impl Gpu {
    pub(super) fn take_workspace(&self) -> Result<Workspace> {
        self.backend.bind()?;
        let spare = self.workspaces.lock().pop();
        spare.map_or_else(|| Workspace::new(self.backend, self.number), Ok)
    }

    /// All that was queued on the workspace has ended.
    pub(super) fn give_back_workspace(&self, mut workspace: Workspace) {
        workspace.outgrown.clear();
        workspace.sent.clear();
        workspace.output = None;
        // SAFETY: `lease` has allocated them, for kernels that have ended.
        workspace.leases.drain(..).for_each(|lease| unsafe { self.free(lease.start, lease.len()) });
        self.workspaces.lock().push(workspace);
    }

    /// The address of device memory that lasts until the workspace is given back.
    pub(super) fn lease(&self, workspace: &mut Workspace, bytes: usize) -> Result<usize> {
        self.allocate(bytes).inspect(|&address| workspace.leases.push(address..address + bytes))
    }

    /// Runs `work` with a workspace that no other thread has.
    pub(super) fn with_workspace<R>(&self, work: impl FnOnce(&mut Workspace) -> Result<R>) -> Result<R> {
        let mut workspace = self.take_workspace()?;
        // After a failure, work that was queued before it may still be reading the caller's memory.
        let outcome = work(&mut workspace).inspect_err(|_| workspace.drain());
        self.give_back_workspace(workspace);
        outcome
    }
}
