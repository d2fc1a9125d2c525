//! The order of the work that all host threads have queued on one GPU.
//!
//! The operations of one task or batch are a [strand](super::strand), which runs on one queue. After each operation it
//! publishes its footprint: the device memory that it reads, and that it writes. An operation first waits for each
//! unfinished strand whose footprint conflicts with its own: a strand's on the device, any other on the host. So all
//! work on the same memory runs in the order in which it was given.
//!
//! That takes no call if both are on one queue. So a new strand that must follow the last on one of its thread's queues
//! joins that queue, and a chain of tasks is just its launches. Otherwise it follows an event, which is recorded only when
//! someone needs it. By then the queue may hold later strands, for which that one would wait in vain. So a strand is
//! also *marked* with its event when another joins it, unless the queue has proved to be a plain chain.
//!
//! Memory that is freed meanwhile is *retired*, and is reused only when each strand from before then has ended.

use std::collections::VecDeque;
use std::mem;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64};
use std::thread::{self, ThreadId};

use parking_lot::Mutex;
use smallvec::SmallVec;

use super::footprint::Footprint;
use super::queue::DriverQueue;
use super::{Gpu, cache};
use crate::backend::{Backend, Event};
use crate::base::error::Result;
use crate::device::Usage;

/// A queue that has had so many strands, of which none was needed once another had joined it, is a plain chain.
const CHAIN: u32 = 4;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct StrandId(u64);

impl StrandId {
    pub fn fresh() -> Self {
        static MADE: AtomicU64 = AtomicU64::new(0);
        Self(MADE.fetch_add(1, Relaxed))
    }
}

/// A queue with the strands of one thread. Operations are numbered from 1, across the device.
pub(super) struct Track {
    pub queue: DriverQueue,
    thread: ThreadId,
    /// Its latest operation, and the latest that is known to have ended.
    pub given: AtomicU64,
    pub ended: AtomicU64,
    strands: AtomicU32,
    has_forked: AtomicBool,
}

/// What a strand has published.
struct Work {
    id: StrandId,
    track: Arc<Track>,
    footprint: Footprint,
    first: u64,
    latest: u64,
    /// It keeps one to its end, so that whoever has taken that can only wait too long.
    event: Option<Event>,
    /// Whether that was recorded after its latest operation.
    is_marked: bool,
}

impl Work {
    fn has_ended(&self) -> bool {
        self.track.ended.load(Acquire) >= self.latest
    }

    fn is_last(&self) -> bool {
        self.track.given.load(Relaxed) == self.latest
    }

    /// An event that is reached only after it. The device is bound.
    fn mark(&mut self, spares: &mut Vec<Event>) -> Result<Event> {
        let DriverQueue { backend, handle } = self.track.queue;
        let event = self.event.or_else(|| spares.pop()).map_or_else(|| backend.create_event(), Ok)?;
        self.event = Some(event);
        if !self.is_marked {
            backend.record(handle, event)?;
            self.is_marked = true;
        }
        Ok(event)
    }
}

/// Freed memory, which the operations up to `after` may still use.
struct Retired {
    after: u64,
    address: usize,
    bytes: usize,
}

#[derive(Default)]
struct State {
    /// By their latest operations.
    works: Vec<Work>,
    retired: VecDeque<Retired>,
    operations: u64,
    spare_events: Vec<Event>,
    /// Empty, with their capacity, so that a launch allocates nothing.
    spare_footprints: Vec<Footprint>,
    idle_tracks: Vec<Arc<Track>>,
}

impl State {
    /// The positions of the unfinished works that are `wanted`: the latest on each queue, and the very latest first.
    fn latest(&self, wanted: impl Fn(&Work) -> bool) -> SmallVec<[usize; 4]> {
        let mut found = SmallVec::<[usize; 4]>::new();
        for (position, work) in self.works.iter().enumerate().rev() {
            let is_covered = found.iter().any(|&later| Arc::ptr_eq(&self.works[later].track, &work.track));
            found.extend((!is_covered && !work.has_ended() && wanted(work)).then_some(position));
        }
        found
    }

    /// The events by which to wait for these works. The device is bound.
    fn events(&mut self, positions: impl IntoIterator<Item = usize>) -> Result<Vec<Event>> {
        let event = |position: usize| {
            let work = &mut self.works[position];
            work.track.has_forked.fetch_or(!work.is_last(), Relaxed);
            work.mark(&mut self.spare_events)
        };
        positions.into_iter().map(event).collect()
    }

    /// The queue for a new strand that follows these works.
    fn track(&mut self, backend: &'static dyn Backend, earlier: &[usize]) -> Result<Arc<Track>> {
        let thread = thread::current().id();
        let can_join =
            |&&position: &&usize| self.works[position].is_last() && self.works[position].track.thread == thread;
        if let Some(&position) = earlier.iter().find(can_join) {
            let work = &mut self.works[position];
            if work.track.strands.fetch_add(1, Relaxed) < CHAIN || work.track.has_forked.load(Relaxed) {
                work.mark(&mut self.spare_events)?;
            }
            return Ok(Arc::clone(&work.track));
        }
        if let Some(mut idle) = self.idle_tracks.pop() {
            let track = Arc::get_mut(&mut idle).expect("no strand has it");
            (track.thread, track.strands, track.has_forked) = (thread, 1.into(), false.into());
            return Ok(idle);
        }
        let queue = DriverQueue::new(backend)?;
        let (given, ended, has_forked) = Default::default();
        Ok(Arc::new(Track { queue, thread, given, ended, strands: 1.into(), has_forked }))
    }
}

#[derive(Default)]
pub(super) struct Unfinished {
    /// Whether there is any, so that a program's copies take no lock between its regions.
    any: AtomicBool,
    state: Mutex<State>,
}

impl Unfinished {
    #[inline]
    pub fn any(&self) -> bool {
        self.any.load(Acquire)
    }

    /// Gives a strand its `track` if it has none, and the events that its next operation must follow: those of the
    /// strands that conflict with its footprint, or that it has `named`. The device is bound.
    pub fn prepare(
        &self,
        backend: &'static dyn Backend,
        track: &mut Option<Arc<Track>>,
        footprint: &Footprint,
        named: impl Fn(StrandId) -> bool,
    ) -> Result<(Arc<Track>, Vec<Event>)> {
        let mut state = self.state.lock();
        let mut earlier = state.latest(|work| named(work.id) || work.footprint.conflicts(footprint));
        let own = track.clone().map_or_else(|| state.track(backend, &earlier), Ok)?;
        *track = Some(Arc::clone(&own));
        earlier.retain(|&mut position| !Arc::ptr_eq(&state.works[position].track, &own));
        state.events(earlier).map(|events| (own, events))
    }

    /// Notes an operation that has been queued, and gives its number. It takes over what that has `claimed`.
    pub fn publish(&self, id: StrandId, track: Arc<Track>, claimed: &mut Footprint) -> u64 {
        let mut state = self.state.lock();
        state.operations += 1;
        let (latest, known) = (state.operations, state.works.iter().rposition(|work| work.id == id));
        let (first, event, mut footprint) = match known.map(|position| state.works.remove(position)) {
            Some(earlier) => (earlier.first, earlier.event, earlier.footprint),
            None => (latest, None, state.spare_footprints.pop().unwrap_or_default()),
        };
        footprint.append(claimed);
        track.given.store(latest, Relaxed);
        state.works.push(Work { id, track, footprint, first, latest, event, is_marked: false });
        self.any.store(true, Release);
        latest
    }

    /// The strand's event, if that stands for less than all of its queue.
    pub fn own_mark(&self, id: StrandId) -> Option<Event> {
        self.state.lock().works.iter().find(|work| work.id == id && work.is_marked && !work.is_last())?.event
    }

    /// Keeps freed memory from being reused while a strand may use it. False if there is none.
    pub fn retire(&self, address: usize, bytes: usize) -> bool {
        self.any() && {
            let mut state = self.state.lock();
            let (after, any) = (state.operations, !state.works.is_empty());
            state.retired.extend(any.then_some(Retired { after, address, bytes }));
            any
        }
    }

    /// Retired memory that only this strand may still use, and so can have again for its later operations.
    pub fn reuse(&self, id: StrandId, bytes: usize) -> Option<usize> {
        let mut state = self.state.lock();
        let others = state.works.iter().filter(|work| work.id != id).map(|work| work.first).min().unwrap_or(u64::MAX);
        let mut unshared = state.retired.iter().take_while(|retired| retired.after < others);
        let position = unshared.position(|retired| cache::size_class(retired.bytes) == cache::size_class(bytes))?;
        state.retired.remove(position).map(|retired| retired.address)
    }

    /// The device is bound.
    pub fn drop_idle_queues(&self) {
        let _destroyed_with_the_list_unlocked = mem::take(&mut self.state.lock().idle_tracks);
    }
}

impl Gpu {
    /// Waits for the strands that conflict with these uses.
    #[inline]
    pub(super) fn await_conflicts(&self, ranges: impl Iterator<Item = Range<usize>>, usage: Usage) -> Result<()> {
        if !self.unfinished.any() {
            return Ok(());
        }
        let mut footprint = Footprint::default();
        ranges.for_each(|range| footprint.add(range, usage));
        self.await_footprint(footprint)
    }

    pub(super) fn await_footprint(&self, mut footprint: Footprint) -> Result<()> {
        footprint.tidy();
        self.await_events(self.events(|work| work.footprint.conflicts(&footprint))?)
    }

    /// Waits for all strands. Their failures stay with them.
    pub(super) fn await_all_strands(&self) -> Result<()> {
        let now = self.unfinished.state.lock().operations;
        self.await_events(self.events(|_| true)?)?;
        self.forget(|work| work.latest <= now);
        Ok(())
    }

    /// The events by which to wait for these strands. It may bind the device.
    pub(super) fn events_of(&self, named: impl Fn(StrandId) -> bool) -> Result<Vec<Event>> {
        self.events(|work| named(work.id))
    }

    fn events(&self, wanted: impl Fn(&Work) -> bool) -> Result<Vec<Event>> {
        let mut state = self.unfinished.state.lock();
        match state.latest(wanted) {
            none if none.is_empty() => Ok(Vec::new()),
            positions => self.bound().and_then(|_| state.events(positions)),
        }
    }

    /// The device is bound, if there are any.
    pub(super) fn await_events(&self, events: Vec<Event>) -> Result<()> {
        // An event that another strand has by now only makes the wait longer.
        events.into_iter().try_for_each(|event| self.backend.await_event(event))
    }

    /// Notes that a strand has ended, and is done with its queue.
    pub(super) fn note_end(&self, id: StrandId, track: Arc<Track>) {
        self.forget(|work| work.id == id);
        if Arc::strong_count(&track) == 1 {
            self.unfinished.state.lock().idle_tracks.push(track);
        }
    }

    fn forget(&self, has_ended: impl Fn(&Work) -> bool) {
        let mut state = self.unfinished.state.lock();
        let State { works, retired, spare_events, spare_footprints, .. } = &mut *state;
        for Work { event, footprint, .. } in works.extract_if(.., |work| has_ended(work)) {
            spare_events.extend(event);
            spare_footprints.push_mut(footprint).clear();
        }
        self.unfinished.any.store(!works.is_empty(), Release);
        let oldest = works.iter().map(|work| work.first).min().unwrap_or(u64::MAX);
        let unused: Vec<_> = retired.drain(..retired.partition_point(|retired| retired.after < oldest)).collect();
        drop(state);
        for Retired { address, bytes, .. } in unused {
            // SAFETY: its owner has freed it, and all work from before then has ended.
            unsafe { self.cache.give_back(address, bytes) };
        }
    }
}
