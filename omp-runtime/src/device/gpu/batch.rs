//! The work of regions without `nowait`, for which the host waits only where it could tell.
//!
//! A batch queues a region's uploads and kernels, and goes on. It waits when the host needs something back, and at the end
//! of the region, or of a sequence of regions with nothing between them that could tell. Until then it is a
//! [strand](super::strand), so all other work on the device sees it as done.
//!
//! **Panics.** A wait reports the first, and then nothing is copied back. A kernel that is queued behind one that may
//! panic must [halt](crate::exec::gpu::halts) if that did. Where the linker has not given it the code for that,
//! the batch waits first.

use std::cell::{Cell, RefCell};
use std::mem::MaybeUninit;
use std::ops::Range;
use std::rc::Rc;
use std::{mem, ptr, thread};

use smallvec::SmallVec;

use super::Gpu;
use super::parcel::Parcel;
use super::queue::DriverQueue;
use super::staging::{Stages, StagingBuffer};
use super::strand::Strand;
use super::transfer::{LARGE, Staging};
use super::workspace::Workspace;
use crate::backend::Way;
use crate::base::error::Result;
use crate::base::trace::{self, Direction};
use crate::device::{Allocation, Device, GpuLaunch, Transfer, Usage, trace_copy};

/// It waits after so many, so that a loop without an end learns of a panic.
const MOST_LAUNCHES: usize = 4096;
/// It also waits when its queued work holds this much pinned memory, or this part of the device's.
const MOST_STAGED_BYTES: usize = 16 << 20;
const SHARE: usize = 16;
/// It remembers so many small values, and reads all of a block up to this size for any part of it.
const MOST_STEADY: usize = 32;
const LARGEST_STEADY: usize = 4096;

/// Its clones are the same batch. Dropping the last waits for it.
#[derive(Clone)]
pub struct Batch(Rc<Shared>);

struct Shared {
    gpu: &'static Gpu,
    queued: RefCell<Queued>,
    is_deferring: Cell<bool>,
    /// The large uploads that are left to the next launch, if any may be.
    postponed: RefCell<Option<Vec<Transfer>>>,
    steady: RefCell<Vec<Steady>>,
}

/// A small value that the host has read from the device, and that no kernel has been able to change.
struct Steady {
    /// Tells it from a later value at the same address.
    owner: u64,
    place: Range<usize>,
    bytes: Box<[MaybeUninit<u8>]>,
}

thread_local! {
    /// One that has ended, and holds nothing of the driver's. It spares the next region an allocation.
    static SPARE: Cell<Option<Rc<Shared>>> = const { Cell::new(None) };
}

/// What a batch has until its next wait.
struct Queued {
    gpu: &'static Gpu,
    strand: Strand,
    workspace: Option<Workspace>,
    stages: Stages,
    parcel: Option<Parcel>,
    /// Whether it has bound the device, and no other library can have run since.
    has_bound: bool,
    launches: usize,
    staged_bytes: usize,
    /// What it has allocated anew while it had work queued.
    allocated_bytes: usize,
}

impl Batch {
    pub(crate) fn new(gpu: &'static Gpu) -> Self {
        let spare = SPARE.try_with(Cell::take).ok().flatten().filter(|spare| ptr::eq(spare.gpu, gpu));
        let fresh = || {
            Rc::new(Shared {
                gpu,
                queued: RefCell::new(Queued::new(gpu)),
                is_deferring: Cell::new(false),
                postponed: RefCell::new(None),
                steady: RefCell::default(),
            })
        };
        let this = Self(spare.unwrap_or_else(fresh));
        this.start_deferring();
        this
    }

    pub(crate) fn gpu(&self) -> &'static Gpu {
        self.0.gpu
    }

    /// False if it waits for each kernel, and copies are to be made at once.
    pub(crate) fn is_deferring(&self) -> bool {
        self.0.is_deferring.get()
    }

    /// It does not while each operation is being timed.
    pub(crate) fn start_deferring(&self) {
        self.0.is_deferring.set(!trace::takes_times());
    }

    /// Waits for its work, and for all that conflicts with its claims.
    pub(crate) fn stop_deferring(&self) -> Result<()> {
        self.0.is_deferring.set(false);
        self.0.steady.borrow_mut().clear();
        self.wait()?;
        self.0.gpu.await_footprint(mem::take(&mut self.0.queued.borrow_mut().strand.claimed))
    }

    /// Notes that code may run which binds another library's device.
    pub(crate) fn expect_other_libraries(&self) {
        self.0.queued.borrow_mut().has_bound = false;
    }

    /// Tells of memory that the next kernel uses.
    pub(crate) fn claim(&self, range: Range<usize>, usage: Usage) {
        self.0.queued.borrow_mut().strand.claimed.add(range, usage);
    }

    /// Memory that only this batch's work may use before the next wait.
    pub(crate) fn allocate(&self, bytes: usize) -> Result<Allocation> {
        let mut queued = self.0.queued.borrow_mut();
        if bytes > Parcel::LARGEST_PART || !self.is_deferring() {
            return queued.allocate(bytes);
        } else if let Some(part) = queued.parcel.as_mut().and_then(|parcel| parcel.cut(bytes)) {
            return Ok(part);
        }
        queued.send_parcel()?;
        // A device that is nearly full may have room for the part alone.
        let Ok(memory) = queued.allocate(Parcel::BYTES) else { return queued.allocate(bytes) };
        Ok(queued.parcel.insert(Parcel::new(memory)).cut(bytes).expect("a new parcel has room"))
    }

    /// The same, filled with zeros.
    pub(crate) fn allocate_zeroed(&self, bytes: usize) -> Result<Allocation> {
        let mut queued = self.0.queued.borrow_mut();
        let memory = queued.allocate(bytes.max(1))?;
        // SAFETY: it is new, and is retired if it is freed before the wait.
        queued.queue(|queue| unsafe { queue.backend.zero(queue.handle, memory.range()) })?;
        Ok(memory)
    }

    /// It has read the host's side when it returns.
    ///
    /// # Safety
    ///
    /// As for [`Device::upload`].
    pub(crate) unsafe fn upload(&self, transfers: &[Transfer]) -> Result<()> {
        let meets =
            |place: &Range<usize>| transfers.iter().any(|it| it.device < place.end && place.start < it.on_device().end);
        self.0.steady.borrow_mut().retain(|value| !meets(&value.place));
        let mut queued = self.0.queued.borrow_mut();
        if transfers.iter().all(|transfer| transfer.bytes == 0) {
            return Ok(());
        } else if !are_small(transfers) {
            // SAFETY: the caller's promise, and no work of the batch's uses the memory any more.
            return queued.wait_if_busy().and_then(|()| unsafe { self.0.gpu.upload(transfers) });
        }
        let _interval = trace_copy(Direction::ToDevice, self.0.gpu.number, transfers);
        // SAFETY: the caller's promise.
        unsafe { queued.upload(transfers) }
    }

    /// Downloads a part of a `block` that no kernel has been able to change, unless the batch has done so before.
    ///
    /// # Safety
    ///
    /// As for [`Device::download`], and all of the block is valid on the device.
    pub(crate) unsafe fn read_steady(&self, owner: u64, block: Range<usize>, part: Transfer) -> Result<()> {
        let mut known = self.0.steady.borrow_mut();
        let place = if block.len() <= LARGEST_STEADY { block } else { part.on_device() };
        let position = known.iter().position(|value| value.owner == owner && value.place == place);
        let value = if let Some(position) = position {
            &known[position]
        } else {
            let mut bytes = Box::new_uninit_slice(place.len());
            // SAFETY: the place is the block's, and the bytes have its size.
            unsafe { self.0.gpu.download(&[Transfer::new(bytes.as_mut_ptr().cast(), place.start, place.len())]) }?;
            known.truncate(MOST_STEADY - 1);
            known.push_mut(Steady { owner, place, bytes })
        };
        let bytes = &value.bytes[part.device - value.place.start..][..part.bytes];
        // SAFETY: the caller's promise.
        unsafe { part.host.copy_from_nonoverlapping(bytes.as_ptr().cast(), bytes.len()) };
        Ok(())
    }

    /// Lets large uploads be left to the next launch, so that it can [overlap](super::overlap) them.
    pub(crate) fn start_postponing(&self) {
        if self.is_deferring() && !trace::is_on() {
            self.0.postponed.borrow_mut().get_or_insert_default();
        }
    }

    pub(crate) fn is_postponing(&self) -> bool {
        self.0.postponed.borrow().is_some()
    }

    /// False if the upload is to be made now.
    pub(crate) fn postpone(&self, transfer: Transfer) -> bool {
        let mut postponed = self.0.postponed.borrow_mut();
        postponed.as_mut().filter(|_| transfer.bytes >= LARGE).map(|postponed| postponed.push(transfer)).is_some()
    }

    /// Whether any has been.
    pub(crate) fn has_postponed(&self) -> bool {
        self.0.postponed.borrow().as_ref().is_some_and(|postponed| !postponed.is_empty())
    }

    /// The uploads that the next launch must be given.
    pub(crate) fn stop_postponing(&self) -> Vec<Transfer> {
        self.0.postponed.take().unwrap_or_default()
    }

    pub(crate) fn downloads(&self) -> Downloads<'_> {
        Downloads { batch: self, in_parcel: SmallVec::new(), arriving: SmallVec::new(), stages: SmallVec::new() }
    }

    /// Queues a kernel. If that leaves `bytes` for the host, it waits, and `result` receives them.
    ///
    /// # Safety
    ///
    /// `launch.parameters` are what that kernel expects. All that they point to has been claimed or allocated here,
    /// or else lasts until the next wait.
    pub(crate) unsafe fn run(&self, mut launch: GpuLaunch<'_>, result: *mut u8, bytes: usize) -> Result<()> {
        let mut queued = self.0.queued.borrow_mut();
        queued.bind()?;
        if let Some(overlap) = launch.overlap.take() {
            let chunk = overlap.divide(self.0.gpu, &mut launch)?;
            if chunk.is_some() {
                queued.wait()?;
                self.0.gpu.await_footprint(mem::take(&mut queued.strand.claimed))?;
            } else if overlap.flows.iter().any(|flow| flow.uploads) {
                queued.wait_if_busy()?;
            }
            // SAFETY: the caller's promise, and all work that could conflict has ended.
            unsafe {
                overlap.upload_rest(self.0.gpu)?;
                if let Some(steps) = chunk {
                    return self.0.gpu.run_in_chunks(launch, overlap, steps);
                }
            }
        }
        if queued.may_have_panicked() && !self.0.gpu.conduct(&mut launch)?.halts {
            queued.wait()?;
        }
        // Other threads can see what it does to memory that they share.
        let is_observed = bytes > 0 || !launch.exposed.is_empty() || !self.is_deferring();
        queued.send_parcel()?;
        queued.bind()?;
        let Queued { strand, workspace, .. } = &mut *queued;
        let _interval = strand.queue(|queue| {
            let workspace = self.0.gpu.workspace(workspace, queue.handle)?;
            workspace.result.reserve(bytes.max(1))?;
            // SAFETY: the caller's promise.
            unsafe { self.0.gpu.enqueue(workspace, launch, workspace.result.host.addr()) }
        })?;
        queued.launches += 1;
        if !is_observed && !queued.is_full() {
            return Ok(());
        }
        // SAFETY: a kernel that has ended well has left its output.
        queued.wait_and(|workspace| unsafe { result.copy_from_nonoverlapping(workspace.result.host, bytes) })
    }

    /// Waits for all that it has been given, and gives the first failure.
    pub(crate) fn wait(&self) -> Result<()> {
        self.0.queued.borrow_mut().wait()
    }

    /// Precedes a change that must not follow a panic, and that no kernel makes.
    pub(crate) fn await_panics(&self) -> Result<()> {
        if self.may_have_panicked() { self.wait() } else { Ok(()) }
    }

    pub(crate) fn may_have_panicked(&self) -> bool {
        self.0.queued.borrow().may_have_panicked()
    }
}

impl Drop for Batch {
    fn drop(&mut self) {
        if Rc::strong_count(&self.0) > 1 {
            return;
        }
        let mut queued = self.0.queued.borrow_mut();
        (queued.parcel, queued.has_bound) = (None, false);
        queued.strand.claimed.clear();
        self.0.postponed.take();
        self.0.steady.borrow_mut().clear();
        if let Err(error) = queued.wait()
            && thread::panicking()
        {
            eprintln!("omp: before that failure, {error}");
        }
        _ = SPARE.try_with(|spare| spare.set(Some(Rc::clone(&self.0))));
    }
}

/// Whether it pays to keep them in pinned memory as a whole.
fn are_small(transfers: &[Transfer]) -> bool {
    transfers.iter().all(|transfer| transfer.bytes < LARGE)
        && transfers.iter().map(|transfer| transfer.bytes).sum::<usize>() < MOST_STAGED_BYTES / 2
}

impl Queued {
    fn new(gpu: &'static Gpu) -> Self {
        let (strand, stages) = (Strand::new(gpu), Stages::new(&gpu.staging));
        let (workspace, parcel, has_bound, launches, staged_bytes, allocated_bytes) = Default::default();
        Self { gpu, strand, workspace, stages, parcel, has_bound, launches, staged_bytes, allocated_bytes }
    }

    fn bind(&mut self) -> Result<()> {
        if self.has_bound { self.gpu.keep_bound() } else { self.gpu.bound().map(|_| self.has_bound = true) }
    }

    /// Queues what is no kernel, and so leaves the claims for that.
    fn queue_copy<R>(
        &mut self,
        (transfers, usage): (&[Transfer], Usage),
        copy: impl FnOnce(&DriverQueue, &mut Stages) -> Result<R>,
    ) -> Result<R> {
        self.bind()?;
        let for_kernel = mem::take(&mut self.strand.claimed);
        self.strand.claim_all(transfers, usage);
        let outcome = self.strand.queue(|queue| copy(queue, &mut self.stages));
        self.strand.claimed = for_kernel;
        outcome
    }

    /// The same for work on memory that no other strand knows.
    fn queue(&mut self, operation: impl FnOnce(&DriverQueue) -> Result<()>) -> Result<()> {
        self.queue_copy((&[], Usage::Write), |queue, _| operation(queue))
    }

    fn allocate(&mut self, bytes: usize) -> Result<Allocation> {
        if self.strand.is_idle() {
            return Allocation::new(self.gpu, bytes);
        } else if let Some(address) = self.gpu.unfinished.reuse(self.strand.id, bytes) {
            // SAFETY: it has been freed, and has the same size class.
            return Ok(unsafe { Allocation::adopt(self.gpu, address, bytes) });
        }
        Allocation::new(self.gpu, bytes).inspect(|_| self.allocated_bytes += bytes)
    }

    /// # Safety
    ///
    /// As for [`Device::upload`].
    unsafe fn upload(&mut self, transfers: &[Transfer]) -> Result<()> {
        if self.parcel.as_ref().is_some_and(|parcel| parcel.takes(&transfers[0]) && parcel.mirror.is_null()) {
            let mirror = self.stages.for_upload(Parcel::BYTES)?;
            self.parcel.iter_mut().for_each(|parcel| parcel.mirror = mirror);
            self.staged_bytes += Parcel::BYTES;
        }
        if let Some(parcel) = self.parcel.as_mut().filter(|parcel| parcel.takes(&transfers[0])) {
            // SAFETY: all lie in one allocation, which the parcel has given out whole.
            transfers.iter().for_each(|transfer| unsafe { parcel.fill(transfer) });
            return Ok(());
        }
        let staging = Staging::for_upload(transfers);
        self.staged_bytes += staging.bytes;
        // SAFETY: the caller's promise, and the stage has room.
        let upload =
            |queue: &_, stages: &mut Stages| unsafe { staging.upload(stages.for_upload(staging.bytes)?, queue) };
        self.queue_copy((transfers, Usage::Write), upload)
    }

    fn send_parcel(&mut self) -> Result<()> {
        let Some(transfer) = self.parcel.as_mut().and_then(Parcel::seal) else { return Ok(()) };
        // SAFETY: the mirror lasts until the wait, and the parcel is retired if it is freed before that.
        self.queue(|queue| unsafe { queue.enqueue(transfer, Way::Upload) })
    }

    fn may_have_panicked(&self) -> bool {
        self.workspace.as_ref().is_some_and(Workspace::has_suspects)
    }

    /// A kernel that prints, or that has large frames, has a lease, and so is waited for at once.
    fn is_full(&self) -> bool {
        self.launches >= MOST_LAUNCHES
            || self.staged_bytes >= MOST_STAGED_BYTES
            || self.allocated_bytes >= self.gpu.hardware.memory / SHARE
            || self.workspace.as_ref().is_some_and(Workspace::has_leases)
    }

    fn wait_if_busy(&mut self) -> Result<()> {
        if self.strand.is_idle() { Ok(()) } else { self.wait() }
    }

    fn wait(&mut self) -> Result<()> {
        self.wait_and(|_| ())
    }

    /// Waits, and lets `read` see what the kernels have left, if none has failed.
    fn wait_and(&mut self, read: impl FnOnce(&Workspace)) -> Result<()> {
        let sent = self.send_parcel();
        let (gpu, has_bound) = (self.gpu, mem::take(&mut self.has_bound));
        let ended = self.strand.end(|| if has_bound { gpu.keep_bound() } else { gpu.bound().map(drop) });
        (self.parcel, self.launches, self.staged_bytes, self.allocated_bytes) = Default::default();
        self.stages.release();
        let Some(workspace) = self.workspace.take() else { return sent.and(ended) };
        let culprit = match (&ended, workspace.report()) {
            (Ok(()), Some(_)) => workspace.culprit(gpu),
            (Ok(()), None) => {
                read(&workspace);
                None
            }
            (Err(_), _) => None,
        };
        let closed = gpu.close(workspace, ended);
        closed.map_err(|error| culprit.into_iter().fold(error, |error, site| error.at(site))).and(sent)
    }
}

/// Copies to the host that share one wait. They write nothing before that has found no failure.
pub(crate) struct Downloads<'b> {
    batch: &'b Batch,
    /// These are not queued yet, so that they can travel as one.
    in_parcel: SmallVec<[Transfer; 4]>,
    /// Each with its place in one of the stages.
    arriving: SmallVec<[(Transfer, *const u8); 4]>,
    stages: SmallVec<[Rc<StagingBuffer>; 2]>,
}

impl Downloads<'_> {
    /// # Safety
    ///
    /// As for [`Device::download`], until [`finish`](Self::finish).
    pub unsafe fn add(&mut self, transfers: &[Transfer]) -> Result<()> {
        let gpu = self.batch.gpu();
        let is_in_parcel = self.batch.0.queued.borrow().parcel.as_ref().is_some_and(|it| it.holds(&transfers[0]));
        if !are_small(transfers) {
            // SAFETY: the caller's promise, and the batch's kernels have ended.
            return self.batch.wait().and_then(|()| unsafe { gpu.download(transfers) });
        }
        let _interval = trace_copy(Direction::FromDevice, gpu.number, transfers);
        if is_in_parcel {
            self.in_parcel.extend_from_slice(transfers);
            return Ok(());
        }
        // SAFETY: the caller's promise.
        unsafe { self.queue(transfers) }
    }

    /// # Safety
    ///
    /// As for [`add`](Self::add).
    unsafe fn queue(&mut self, transfers: &[Transfer]) -> Result<()> {
        let (mut queued, mut staged) = (self.batch.0.queued.borrow_mut(), SmallVec::<[_; 4]>::from_slice(transfers));
        queued.send_parcel()?;
        // SAFETY: the caller's promise, and the batch keeps the stage until its wait.
        let download = |queue: &_, stages: &mut Stages| unsafe { stages.download(&mut staged, queue) };
        self.stages.push(queued.queue_copy((transfers, Usage::Read), download)?);
        self.arriving.extend(transfers.iter().copied().zip(staged.iter().map(|staged| staged.host.cast_const())));
        Ok(())
    }

    /// Waits, unless there are none.
    pub fn finish(mut self) -> Result<()> {
        let mut in_parcel = mem::take(&mut self.in_parcel);
        in_parcel.sort_unstable_by_key(|transfer| transfer.device);
        if !in_parcel.is_empty() {
            // SAFETY: that was promised of each when it was added.
            unsafe { self.queue(&in_parcel) }?;
        }
        if !self.arriving.is_empty() {
            self.batch.wait()?;
        }
        for &(Transfer { host, bytes, .. }, staged) in &self.arriving {
            // SAFETY: likewise, and the bytes have arrived.
            unsafe { ptr::copy_nonoverlapping(staged, host, bytes) };
        }
        Ok(())
    }
}
