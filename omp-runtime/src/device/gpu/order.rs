//! The order of the tasks of all host threads on one GPU.
//!
//! Each task has a queue of its own, and an event that it records after each operation. With the event it publishes
//! its footprint: the device memory that it reads, and that it writes. An operation first waits for the event of each
//! unfinished task whose footprint conflicts with its own: a task's on the device, any other on the host. So all work
//! on the same memory runs in the order in which it was given.
//!
//! Memory that is freed meanwhile is *retired*, and is reused only when each task from before then has ended.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::Mutex;

use super::Gpu;
use crate::backend::Event;
use crate::base::error::Result;
use crate::device::Usage;

/// Ranges of device memory. Once tidied they are in order, and apart.
#[derive(Default)]
struct Ranges(Vec<Range<usize>>);

impl Ranges {
    fn tidy(&mut self) {
        self.0.sort_unstable_by_key(|range| range.start);
        self.0.dedup_by(|later, earlier| {
            let joins = later.start <= earlier.end;
            earlier.end = if joins { earlier.end.max(later.end) } else { earlier.end };
            joins
        });
    }

    /// Both are tidy.
    fn overlap(&self, other: &Self) -> bool {
        let (few, many) = if self.0.len() < other.0.len() { (&self.0, &other.0) } else { (&other.0, &self.0) };
        let meets = |range: &Range<usize>| {
            many.get(many.partition_point(|it| it.end <= range.start)).is_some_and(|it| it.start < range.end)
        };
        few.iter().any(meets)
    }
}

#[derive(Default)]
pub(super) struct Footprint {
    reads: Ranges,
    writes: Ranges,
}

impl Footprint {
    pub fn add(&mut self, range: Range<usize>, usage: Usage) {
        let ranges = if usage == Usage::Read { &mut self.reads } else { &mut self.writes };
        ranges.0.extend((!range.is_empty()).then_some(range));
    }

    pub fn is_empty(&self) -> bool {
        self.reads.0.is_empty() && self.writes.0.is_empty()
    }

    fn tidy(&mut self) {
        self.reads.tidy();
        self.writes.tidy();
    }

    fn conflicts(&self, other: &Self) -> bool {
        self.writes.overlap(&other.writes) || self.writes.overlap(&other.reads) || self.reads.overlap(&other.writes)
    }
}

struct Task {
    /// Recorded after the task's latest operation. No other task has it.
    event: Event,
    footprint: Footprint,
    /// The numbers of its first and its latest operation.
    operations: (u64, u64),
}

/// Freed memory, which the operations before `before` may still use.
struct Retired {
    before: u64,
    address: usize,
    bytes: usize,
}

#[derive(Default)]
struct State {
    tasks: Vec<Task>,
    retired: VecDeque<Retired>,
    operations: u64,
}

#[derive(Default)]
pub(super) struct Unfinished {
    /// Whether there is any, so that programs without tasks take no lock.
    any: AtomicBool,
    state: Mutex<State>,
}

impl Unfinished {
    #[inline]
    pub fn any(&self) -> bool {
        self.any.load(Ordering::Acquire)
    }

    /// The events of the tasks that work with this footprint must follow.
    pub fn conflicting(&self, footprint: &mut Footprint) -> Vec<Event> {
        footprint.tidy();
        let state = self.state.lock();
        state.tasks.iter().filter(|task| task.footprint.conflicts(footprint)).map(|task| task.event).collect()
    }

    /// Notes an operation after which `event` has been recorded.
    pub fn publish(&self, event: Event, mut footprint: Footprint) {
        let mut state = self.state.lock();
        let now = state.operations;
        state.operations += 1;
        let known = state.tasks.iter().position(|task| task.event == event);
        let first = known.map(|index| state.tasks.swap_remove(index)).map_or(now, |mut earlier| {
            footprint.reads.0.append(&mut earlier.footprint.reads.0);
            footprint.writes.0.append(&mut earlier.footprint.writes.0);
            earlier.operations.0
        });
        footprint.tidy();
        state.tasks.push(Task { event, footprint, operations: (first, now) });
        self.any.store(true, Ordering::Release);
    }

    /// Keeps freed memory from being reused while a task may use it. False if there is none.
    pub fn retire(&self, address: usize, bytes: usize) -> bool {
        self.any() && {
            let mut state = self.state.lock();
            let (before, any) = (state.operations, !state.tasks.is_empty());
            state.retired.extend(any.then_some(Retired { before, address, bytes }));
            any
        }
    }
}

impl Gpu {
    /// Waits for the tasks that conflict with these uses.
    #[inline]
    pub(super) fn await_conflicts(&self, ranges: impl Iterator<Item = Range<usize>>, usage: Usage) -> Result<()> {
        if !self.unfinished.any() {
            return Ok(());
        }
        let mut footprint = Footprint::default();
        ranges.for_each(|range| footprint.add(range, usage));
        self.await_events(self.unfinished.conflicting(&mut footprint))
    }

    /// Waits for all tasks. Their failures stay with their tasks.
    pub(super) fn await_all_tasks(&self) -> Result<()> {
        let state = self.unfinished.state.lock();
        let (now, events) = (state.operations, state.tasks.iter().map(|task| task.event).collect());
        drop(state);
        self.await_events(events)?;
        self.forget_tasks(|task| task.operations.1 < now);
        Ok(())
    }

    /// Notes that the task with this event has ended.
    pub(super) fn note_end(&self, event: Event) {
        self.forget_tasks(|task| task.event == event);
    }

    fn await_events(&self, events: Vec<Event>) -> Result<()> {
        // An event that another task has by now only makes the wait longer.
        events.into_iter().try_for_each(|event| self.bound()?.await_event(event))
    }

    fn forget_tasks(&self, has_ended: impl Fn(&Task) -> bool) {
        let mut state = self.unfinished.state.lock();
        state.tasks.retain(|task| !has_ended(task));
        self.unfinished.any.store(!state.tasks.is_empty(), Ordering::Release);
        let oldest = state.tasks.iter().map(|task| task.operations.0).min().unwrap_or(u64::MAX);
        let unused = state.retired.partition_point(|retired| retired.before <= oldest);
        let unused: Vec<_> = state.retired.drain(..unused).collect();
        drop(state);
        for Retired { address, bytes, .. } in unused {
            // SAFETY: its owner has freed it, and all work from before then has ended.
            unsafe { self.cache.give_back(address, bytes) };
        }
    }
}
