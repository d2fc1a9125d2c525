//! The operations of one task or batch, which run in order and after all that [conflicts](super::order) with them.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::{mem, ptr};

use super::Gpu;
use super::footprint::Footprint;
use super::order::{StrandId, Track};
use super::queue::DriverQueue;
use crate::backend::Event;
use crate::base::error::Result;
use crate::device::{Transfer, Usage};

pub(super) struct Strand {
    gpu: &'static Gpu,
    pub id: StrandId,
    /// `None` until its first operation.
    track: Option<Arc<Track>>,
    /// The number of its latest operation.
    latest: u64,
    /// What its next operation uses.
    pub claimed: Footprint,
    /// What that follows besides: strands of this device, and events of others.
    named: BTreeSet<StrandId>,
    events: Vec<Event>,
}

impl Strand {
    pub fn new(gpu: &'static Gpu) -> Self {
        let (claimed, named, events) = Default::default();
        Self { gpu, id: StrandId::fresh(), track: None, latest: 0, claimed, named, events }
    }

    /// Whether it has been given nothing since it last ended.
    pub fn is_idle(&self) -> bool {
        self.track.is_none()
    }

    pub fn claim_all(&mut self, transfers: &[Transfer], usage: Usage) {
        transfers.iter().for_each(|transfer| self.claimed.add(transfer.on_device(), usage));
    }

    /// Makes its next operation wait for what `earlier` has been given, or has been told to follow.
    pub fn follow(&mut self, earlier: &Self) -> Result<()> {
        if ptr::eq(self.gpu, earlier.gpu) {
            self.named.extend(earlier.named.iter().chain([&earlier.id]));
            self.events.extend(&earlier.events);
            return Ok(());
        }
        let mut events = earlier.gpu.events_of(|id| id == earlier.id || earlier.named.contains(&id))?;
        events.extend(&earlier.events);
        // A driver knows only its own events.
        if self.gpu.hardware.driver != earlier.gpu.hardware.driver {
            return earlier.gpu.bound().and_then(|_| earlier.gpu.await_events(events));
        }
        self.events.append(&mut events);
        Ok(())
    }

    /// Queues `operation` behind what it must follow, and makes it known to later work. The device is bound.
    pub fn queue<R>(&mut self, operation: impl FnOnce(&DriverQueue) -> Result<R>) -> Result<R> {
        let (Gpu { backend, unfinished, .. }, named) = (self.gpu, mem::take(&mut self.named));
        self.claimed.tidy();
        let (track, events) = unfinished.prepare(*backend, &mut self.track, &self.claimed, |id| named.contains(&id))?;
        let mut events = events.into_iter().chain(self.events.drain(..));
        let ordered = events.try_for_each(|event| backend.follow(track.queue.handle, event));
        // No footprint tells of the part that was queued before a failure, so it must end here.
        let outcome = ordered.and_then(|()| operation(&track.queue)).inspect_err(|_| track.queue.drain())?;
        self.latest = unfinished.publish(self.id, track, &mut self.claimed);
        Ok(outcome)
    }

    /// Its queue, unless all that it was given is known to have ended.
    fn busy_track(&self) -> Option<&Track> {
        self.track.as_deref().filter(|track| track.ended.load(Acquire) < self.latest)
    }

    pub fn is_done(&self) -> bool {
        let are_reached = |events: Vec<_>| events.into_iter().all(|event| self.gpu.backend.is_reached(event));
        self.gpu.events_of(|id| id == self.id).is_ok_and(are_reached)
    }

    /// Waits for its operations. It calls `bind` if it needs the driver.
    pub fn wait(&self, bind: impl FnOnce() -> Result<()>) -> Result<()> {
        let Some(track) = self.busy_track() else { return Ok(()) };
        bind()?;
        let ended = match self.gpu.unfinished.own_mark(self.id) {
            Some(event) => self.gpu.backend.await_event(event).map(|()| self.latest),
            // Only this thread gives the queue work.
            None => track.queue.wait("finish the kernel").map(|()| track.given.load(Relaxed)),
        };
        ended.map(|ended| track.ended.store(ended, Release))
    }

    /// Waits likewise, and gives up its queue even if that fails. It keeps its claims, and may start again.
    pub fn end(&mut self, bind: impl FnOnce() -> Result<()>) -> Result<()> {
        let outcome = self.wait(bind);
        if let Some(track) = self.track.take() {
            if outcome.is_err() {
                track.queue.drain();
            }
            self.gpu.note_end(self.id, track);
        }
        outcome
    }
}
