//! Deferred directives: `taskgroup`, `nowait`, `depend` and `taskwait`.
//!
//! A task changes the presence table when it is made, and queues its copies and launches on its stream. The
//! device orders those by the memory that they use, and `depend` adds order by host address. So the results are those of
//! running a thread's tasks in the order in which it made them; these tasks are *siblings*.
//!
//! A task borrows nothing: an upload is staged at once, and a download is [`pending`] in its stage until a wait has the
//! variable borrowed again. So soundness does not rest on any wait. This layer knows no presence table.

mod depend;
pub(crate) mod event;
#[allow(missing_docs)]
mod group;
pub(crate) mod pending;
mod route;

use std::cell::{OnceCell, RefCell};
use std::collections::VecDeque;
use std::mem::ManuallyDrop;
use std::rc::Rc;

pub use depend::Depend;
pub use group::{Landing, TaskGroup, Wait};
pub(crate) use route::Route;

use crate::base::error::{Error, Result, Site};
use crate::base::requirement::Requirement;
use crate::base::sync::thread_local;
use crate::device::{Device, Stream};

/// Past this many, making a task waits for the older half, as a driver's full queue does.
const MOST_UNFINISHED: usize = 64;
/// Past this much staged data, making a task first looks for tasks that have ended.
const STAGED_BYTES_WORTH_REUSING: usize = 64 << 20;

#[derive(Default)]
struct Siblings {
    /// How many groups are open, and how many tasks have been made in them.
    groups: usize,
    made: u64,
    /// Oldest first. Some may have finished.
    unfinished: VecDeque<Task>,
    dependences: Vec<(Depend, Task)>,
    failed: Vec<Task>,
}

thread_local! {
    /// It holds nothing outside a group. With no destructor, an exit inside one calls no driver.
    static SIBLINGS: ManuallyDrop<RefCell<Siblings>> = ManuallyDrop::default();
}

/// `work` must not call into a task.
fn siblings<R>(work: impl FnOnce(&mut Siblings) -> R) -> R {
    SIBLINGS.with(|siblings| work(&mut siblings.borrow_mut()))
}

type Check = Box<dyn FnOnce() -> Result<()>>;

/// One directive with `nowait`.
#[derive(Clone)]
pub struct Task(Rc<Inner>);

struct Inner {
    site: &'static Site,
    number: u64,
    /// `None` before it has a device, and once all that it was given has ended.
    stream: RefCell<Option<Rc<dyn Stream>>>,
    predecessors: RefCell<Vec<Task>>,
    checks: RefCell<Vec<Check>>,
    failure: OnceCell<Error>,
}

impl Task {
    /// Makes a task, to which `issue` gives its work. Outside a group that is waited for at once.
    pub(crate) fn spawn(
        site: &'static Site,
        depends: &[Depend],
        issue: impl FnOnce(&Self) -> Result<()>,
    ) -> Result<()> {
        make_room();
        let (number, is_in_group) = siblings(|siblings| {
            siblings.made += 1;
            (siblings.made, siblings.groups > 0)
        });
        let (stream, checks, failure) = Default::default();
        let predecessors = RefCell::new(predecessors(depends));
        let task = Self(Rc::new(Inner { site, number, stream, predecessors, checks, failure }));
        siblings(|siblings| {
            siblings.unfinished.push_back(task.clone());
            siblings.dependences.extend(depends.iter().map(|&depend| (depend, task.clone())));
        });
        issue(&task).unwrap_or_else(|error| task.fail(error));
        if is_in_group { Ok(()) } else { end_group(number) }
    }

    /// Gives the task its device. One that works on the host's memory cannot be deferred.
    pub(crate) fn start(&self, target: &'static dyn Device) -> Result<()> {
        if target.is_host() || Requirement::shares_host_memory() {
            return self.finish();
        }
        let stream = target.stream()?;
        self.0.stream.replace(Some(stream));
        self.0.predecessors.borrow().iter().try_for_each(|earlier| self.follow(earlier))
    }

    /// `None` if further work is done at once.
    pub(crate) fn stream(&self) -> Option<Rc<dyn Stream>> {
        self.0.stream.borrow().clone()
    }

    fn follow(&self, earlier: &Self) -> Result<()> {
        self.stream().zip(earlier.stream()).map_or(Ok(()), |(stream, earlier)| stream.follow(&*earlier))
    }

    /// Adds a test that can be made only when the stream has been waited for.
    pub(crate) fn check_later(&self, check: impl FnOnce() -> Result<()> + 'static) {
        self.0.checks.borrow_mut().push(Box::new(check));
    }

    fn is_finished(&self) -> bool {
        self.0.stream.borrow().is_none() && self.0.predecessors.borrow().is_empty()
    }

    /// Waits for what the task has been given, and for its predecessors. The failure, if it has
    /// one, is also kept for the wait that reports it.
    pub(crate) fn finish(&self) -> Result<()> {
        self.0.predecessors.take().iter().for_each(|earlier| _ = earlier.finish());
        if let Some(stream) = self.0.stream.take() {
            let (ended, checks) = (stream.wait(), self.0.checks.take());
            ended
                .and_then(|()| checks.into_iter().try_for_each(|check| check()))
                .unwrap_or_else(|error| self.fail(error));
        }
        self.0.failure.get().cloned().map_or(Ok(()), Err)
    }

    fn fail(&self, error: Error) {
        if self.0.failure.set(error.at(self.0.site)).is_ok() {
            siblings(|siblings| siblings.failed.push(self.clone()));
        }
    }
}

fn predecessors(depends: &[Depend]) -> Vec<Task> {
    let mut found: Vec<_> = siblings(|siblings| {
        let conflicts = |(earlier, _): &&(Depend, Task)| depends.iter().any(|depend| depend.conflicts(earlier));
        siblings.dependences.iter().filter(conflicts).map(|(_, task)| task.clone()).collect()
    });
    found.dedup_by_key(|task| task.0.number);
    found
}

/// Bounds the streams and the staged memory that unfinished tasks hold.
fn make_room() {
    let unfinished = siblings(|siblings| {
        siblings.unfinished.retain(|task| !task.is_finished());
        siblings.dependences.retain(|(_, task)| !task.is_finished());
        siblings.unfinished.clone()
    });
    let excess = if unfinished.len() < MOST_UNFINISHED { 0 } else { unfinished.len() - MOST_UNFINISHED / 2 };
    finish_all(unfinished.iter().take(excess));
    let mut staged: usize = unfinished.iter().filter_map(Task::stream).map(|stream| stream.staged_bytes()).sum();
    for task in unfinished.iter().skip(excess) {
        let stream = task.stream();
        if staged <= STAGED_BYTES_WORTH_REUSING || stream.as_ref().is_some_and(|stream| !stream.is_done()) {
            return;
        }
        staged = staged.saturating_sub(stream.map_or(0, |stream| stream.staged_bytes()));
        _ = task.finish();
    }
}

/// Waits for the newest first, since the older ones may share its queue, but takes their results in order.
fn finish_all<'t>(tasks: impl DoubleEndedIterator<Item = &'t Task> + Clone) {
    tasks.clone().rev().filter_map(Task::stream).for_each(|stream| stream.await_end());
    tasks.for_each(|task| _ = task.finish());
}

/// Waits for this thread's tasks from number `first` on.
fn finish_from(first: u64) {
    let unfinished = siblings(|siblings| siblings.unfinished.clone());
    finish_all(unfinished.iter().filter(|task| task.0.number >= first));
}

/// The failures that are known of the tasks from number `first` on, led by the earliest.
fn take_failures(first: u64) -> Result<()> {
    let mut failed: Vec<_> =
        siblings(|siblings| siblings.failed.extract_if(.., |task| task.0.number >= first).collect());
    failed.sort_by_key(|task| task.0.number);
    let mut errors = failed.iter().filter_map(|task| task.finish().err());
    errors.next().map_or(Ok(()), |earliest| Err(earliest.along_with(errors)))
}

fn end_group(first: u64) -> Result<()> {
    finish_from(first);
    pending::land_promised();
    pending::abandon_from(first);
    let outcome = take_failures(first);
    drop(siblings(|siblings| (siblings.groups == 0).then(|| std::mem::take(siblings))));
    outcome
}
