//! `detach`. The task's body runs at once, like any other's. Whatever follows the task then waits for its event.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::{Condvar, Mutex};

use super::Depend;

/// What a `detach` clause sets its variable to. The default is no task's.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
#[doc(alias = "omp_event_handle_t")]
pub struct Event(u64);

static MADE: AtomicU64 = AtomicU64::new(0);
static UNFULFILLED: Mutex<BTreeSet<Event>> = Mutex::new(BTreeSet::new());
static FULFILLED: Condvar = Condvar::new();

thread_local! {
    /// This thread's tasks that it has not waited for.
    static DETACHED: RefCell<Vec<(Event, Vec<Depend>)>> = const { RefCell::new(Vec::new()) };
}

/// Completes the task that has this event. Any thread may call it, but only once: a second time it panics.
#[doc(alias = "omp_fulfill_event")]
#[track_caller]
pub fn fulfill_event(event: Event) {
    assert!(UNFULFILLED.lock().remove(&event), "this event is no task's, or has been fulfilled already");
    FULFILLED.notify_all();
}

#[doc(hidden)]
pub fn detach(depends: &[Depend]) -> Event {
    let event = Event(MADE.fetch_add(1, Ordering::Relaxed) + 1);
    UNFULFILLED.lock().insert(event);
    DETACHED.with_borrow_mut(|tasks| tasks.push((event, depends.to_vec())));
    event
}

/// All events that are made from now on are greater.
pub(super) fn latest() -> Event {
    Event(MADE.load(Ordering::Relaxed))
}

pub(super) fn await_those_after(earlier: Event) {
    await_tasks(|event, _| event > earlier);
}

pub(super) fn await_predecessors(depends: &[Depend]) {
    await_tasks(|_, theirs| theirs.iter().any(|their| depends.iter().any(|our| our.conflicts(their))));
}

/// A thread that unwinds only forgets them, since it may have been the one to fulfil them.
fn await_tasks(is_awaited: impl Fn(Event, &[Depend]) -> bool) {
    let take = |tasks: &RefCell<Vec<(Event, Vec<Depend>)>>| {
        Vec::from_iter(tasks.borrow_mut().extract_if(.., |(event, depends)| is_awaited(*event, depends)))
    };
    for (event, _) in DETACHED.try_with(take).unwrap_or_default() {
        FULFILLED.wait_while(&mut UNFULFILLED.lock(), |all| all.contains(&event) && !std::thread::panicking());
    }
}
