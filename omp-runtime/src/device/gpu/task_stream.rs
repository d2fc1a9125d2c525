//! A task's stream. Each task has a workspace to itself, so that a panic is known to be its own.

use std::any::Any;
use std::cell::{Cell, RefCell};
use std::ops::Range;
use std::rc::Rc;
use std::{mem, ptr};

use super::Gpu;
use super::queue::DriverQueue;
use super::staging::Stages;
use super::strand::Strand;
use super::transfer::{LARGE, Staging};
use super::workspace::Workspace;
use crate::base::error::Result;
use crate::base::trace::Direction;
use crate::device::{GpuLaunch, Stage, Stream, Transfer, Usage, trace_copy};

pub(super) struct TaskStream {
    gpu: &'static Gpu,
    strand: RefCell<Strand>,
    /// From its first kernel to the wait.
    workspace: RefCell<Option<Workspace>>,
    stages: RefCell<Stages>,
    /// Other tasks' stages, from which it copies.
    borrowed: RefCell<Vec<Stage>>,
    staged_bytes: Cell<usize>,
}

impl TaskStream {
    pub fn new(gpu: &'static Gpu) -> Self {
        let (strand, stages) = (RefCell::new(Strand::new(gpu)), RefCell::new(Stages::new(&gpu.staging)));
        let (workspace, borrowed, staged_bytes) = Default::default();
        Self { gpu, strand, workspace, stages, borrowed, staged_bytes }
    }

    fn bind(&self) -> Result<()> {
        self.gpu.bound().map(drop)
    }

    fn queue<R>(&self, operation: impl FnOnce(&DriverQueue) -> Result<R>) -> Result<R> {
        self.bind().and_then(|()| self.strand.borrow_mut().queue(operation))
    }
}

impl Stream for TaskStream {
    fn follow(&self, earlier: &dyn Stream) -> Result<()> {
        let earlier: &Self = (earlier as &dyn Any).downcast_ref().expect("all devices are of one kind");
        if ptr::eq(self, earlier) { Ok(()) } else { self.strand.borrow_mut().follow(&earlier.strand.borrow()) }
    }

    fn claim(&self, range: Range<usize>, usage: Usage) {
        self.strand.borrow_mut().claimed.add(range, usage);
    }

    unsafe fn upload(&self, transfers: &[Transfer]) -> Result<()> {
        let _interval = trace_copy(Direction::ToDevice, self.gpu.number, transfers);
        let staging = Staging::for_upload(transfers);
        self.staged_bytes.set(self.staged_bytes.get() + staging.bytes);
        self.strand.borrow_mut().claim_all(transfers, Usage::Write);
        self.queue(|queue| {
            let stage = self.stages.borrow_mut().for_upload(staging.bytes)?;
            // SAFETY: the caller's promise, and the stage has room.
            unsafe { staging.upload(stage, queue) }
        })
    }

    unsafe fn download(&self, transfers: &mut [Transfer]) -> Result<Stage> {
        let _interval = trace_copy(Direction::FromDevice, self.gpu.number, transfers);
        self.strand.borrow_mut().claim_all(transfers, Usage::Read);
        self.queue(|queue| {
            // Each large one goes alone, so that it can take the place of an upload.
            let groups = transfers.chunk_by_mut(|a, b| a.bytes.max(b.bytes) < LARGE);
            // SAFETY: the caller's promise, and the stages last until the wait.
            let stages = groups.map(|group| unsafe { self.stages.borrow_mut().download(group, queue) });
            Ok(Rc::new(stages.collect::<Result<Vec<_>>>()?) as Stage)
        })
    }

    unsafe fn forward(&self, transfers: &[Transfer], stage: Option<&Stage>) -> Result<()> {
        match stage {
            Some(stage) => self.borrowed.borrow_mut().push(Rc::clone(stage)),
            None => transfers.iter().for_each(|transfer| self.claim(transfer.on_host(), Usage::Read)),
        }
        self.strand.borrow_mut().claim_all(transfers, Usage::Write);
        // SAFETY: the caller's promise; the stage is kept, and device memory is retired.
        self.queue(|queue| unsafe { queue.forward(transfers) })
    }

    unsafe fn run(&self, launch: GpuLaunch<'_>, result: usize) -> Result<()> {
        self.queue(|queue| {
            let mut workspace = self.workspace.borrow_mut();
            // SAFETY: what the kernel uses is claimed, so it outlives the wait.
            unsafe { self.gpu.enqueue(self.gpu.workspace(&mut workspace, queue.handle)?, launch, result) }.map(drop)
        })
    }

    fn staged_bytes(&self) -> usize {
        self.staged_bytes.get()
    }

    fn is_done(&self) -> bool {
        self.strand.borrow().is_done()
    }

    fn await_end(&self) {
        _ = self.strand.borrow().wait(|| self.bind());
    }

    fn wait(&self) -> Result<()> {
        let mut strand = self.strand.borrow_mut();
        let mut outcome = strand.end(|| self.bind());
        // What was claimed last may be for work that is done after the wait.
        if !strand.claimed.is_empty() {
            outcome = outcome.and_then(|()| self.gpu.await_footprint(mem::take(&mut strand.claimed)));
        }
        if let Some(workspace) = self.workspace.take() {
            outcome = self.gpu.close(workspace, outcome);
        }
        self.stages.borrow_mut().release();
        self.borrowed.take();
        outcome
    }
}
