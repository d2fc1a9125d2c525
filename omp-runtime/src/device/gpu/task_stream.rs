//! A task's stream. Each task has a workspace to itself, so that a panic is known to be its own.

use std::any::Any;
use std::cell::{Cell, RefCell};
use std::ops::Range;
use std::rc::Rc;

use super::Gpu;
use super::order::Footprint;
use super::staging::Stages;
use super::transfer::{LARGE, Staging};
use super::workspace::Workspace;
use crate::backend::Event;
use crate::base::error::Result;
use crate::base::trace::Direction;
use crate::device::{GpuLaunch, Stage, Stream, Transfer, Usage, trace_copy};

pub(super) struct TaskStream {
    gpu: &'static Gpu,
    /// `None` after the wait.
    workspace: RefCell<Option<Workspace>>,
    event: Event,
    claimed: RefCell<Footprint>,
    stages: RefCell<Stages>,
    /// Other tasks' stages, from which it copies.
    borrowed: RefCell<Vec<Stage>>,
    staged_bytes: Cell<usize>,
}

impl TaskStream {
    pub fn new(gpu: &'static Gpu) -> Result<Self> {
        let workspace = RefCell::new(Some(gpu.take_workspace()?));
        let spare = gpu.events.lock().pop();
        let event = spare.map_or_else(|| gpu.backend.create_event(), Ok)?;
        let (claimed, borrowed, staged_bytes) = Default::default();
        let stages = RefCell::new(Stages::new(&gpu.staging));
        Ok(Self { gpu, workspace, event, claimed, stages, borrowed, staged_bytes })
    }

    /// Queues `operation` behind what conflicts with the claims, and makes it known to later work.
    fn queue<R>(&self, operation: impl FnOnce(&mut Workspace) -> Result<R>) -> Result<R> {
        let (mut workspace, mut footprint) = (self.workspace.borrow_mut(), self.claimed.take());
        let workspace = workspace.as_mut().expect("nothing follows the wait");
        let handle = workspace.main().handle;
        let queue = || {
            let backend = self.gpu.bound()?;
            let conflicts = self.gpu.unfinished.conflicting(&mut footprint).into_iter();
            conflicts.filter(|&event| event != self.event).try_for_each(|event| backend.follow(handle, event))?;
            let outcome = operation(workspace)?;
            backend.record(handle, self.event).map(|()| outcome)
        };
        // No footprint tells of the part that was queued before a failure, so it must end here.
        let outcome = { queue }().inspect_err(|_| workspace.drain())?;
        self.gpu.unfinished.publish(self.event, footprint);
        Ok(outcome)
    }

    fn claim_all(&self, transfers: &[Transfer], usage: Usage) {
        transfers.iter().for_each(|transfer| self.claim(transfer.on_device(), usage));
    }
}

impl Stream for TaskStream {
    fn follow(&self, earlier: &dyn Stream) -> Result<()> {
        let earlier: &Self = (earlier as &dyn Any).downcast_ref().expect("all devices are of one kind");
        self.queue(|workspace| self.gpu.backend.follow(workspace.main().handle, earlier.event))
    }

    fn claim(&self, range: Range<usize>, usage: Usage) {
        self.claimed.borrow_mut().add(range, usage);
    }

    unsafe fn upload(&self, transfers: &[Transfer]) -> Result<()> {
        let _interval = trace_copy(Direction::ToDevice, self.gpu.number, transfers);
        let staging = Staging::for_upload(transfers);
        self.staged_bytes.set(self.staged_bytes.get() + staging.bytes);
        self.claim_all(transfers, Usage::Write);
        self.queue(|workspace| {
            let stage = self.stages.borrow_mut().for_upload(staging.bytes)?;
            // SAFETY: the caller's promise, and the stage has room.
            unsafe { staging.upload(stage, workspace.main()) }
        })
    }

    unsafe fn download(&self, transfers: &mut [Transfer]) -> Result<Stage> {
        let _interval = trace_copy(Direction::FromDevice, self.gpu.number, transfers);
        self.claim_all(transfers, Usage::Read);
        self.queue(|workspace| {
            let mut stages = Vec::new();
            // Each large one goes alone, so that it can take the place of an upload.
            for group in transfers.chunk_by_mut(|a, b| a.bytes.max(b.bytes) < LARGE) {
                let staging = Staging::for_download(group);
                let (stage, host) = self.stages.borrow_mut().for_download(staging.bytes)?;
                // SAFETY: the caller's promise, and the stage has room.
                unsafe { staging.download(host, workspace.main()) }?;
                let offsets: Vec<_> = staging.places().map(|(_, offset)| offset).collect();
                drop(staging);
                group.iter_mut().zip(offsets).for_each(|(transfer, offset)| transfer.host = host.wrapping_add(offset));
                stages.push(stage);
            }
            Ok(Rc::new(stages) as Stage)
        })
    }

    unsafe fn forward(&self, transfers: &[Transfer], stage: Option<&Stage>) -> Result<()> {
        match stage {
            Some(stage) => self.borrowed.borrow_mut().push(Rc::clone(stage)),
            None => transfers.iter().for_each(|transfer| self.claim(transfer.on_host(), Usage::Read)),
        }
        self.claim_all(transfers, Usage::Write);
        // SAFETY: the caller's promise; the stage is kept, and device memory is retired.
        self.queue(|workspace| unsafe { workspace.main().forward(transfers) })
    }

    unsafe fn run(&self, launch: GpuLaunch<'_>, result: usize) -> Result<()> {
        // SAFETY: what the kernel uses is claimed, so it outlives the wait.
        self.queue(|workspace| unsafe { self.gpu.enqueue(workspace, launch, result) }.map(drop))
    }

    fn staged_bytes(&self) -> usize {
        self.staged_bytes.get()
    }

    fn is_done(&self) -> bool {
        self.gpu.bound().is_ok_and(|backend| backend.is_reached(self.event))
    }

    fn wait(&self) -> Result<()> {
        // What was claimed last may be for work that is done after the wait.
        let ordered = if self.claimed.borrow().is_empty() { self.gpu.backend.bind() } else { self.queue(|_| Ok(())) };
        let mut workspace = self.workspace.take().expect("it is waited for once");
        let outcome = ordered.and_then(|()| workspace.finish()).inspect_err(|_| workspace.drain());
        self.gpu.note_end(self.event);
        self.gpu.events.lock().push(self.event);
        self.gpu.give_back_workspace(workspace);
        self.stages.borrow_mut().release();
        self.borrowed.take();
        outcome
    }
}
