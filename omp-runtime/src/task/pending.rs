//! What this thread's tasks have copied back, but the host's variables do not hold yet.
//!
//! Until it lands, it stands for that host memory in all that the runtime does: uploads take it
//! from here, and later downloads replace it. So tasks give the result of running in order.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::mem::ManuallyDrop;
use std::ops::Range;
use std::rc::Rc;

use super::{Task, Wait};
use crate::base::error::Result;
use crate::device::{Stage, Transfer};
use crate::exec::cpu::copy_in_parallel;
use crate::types::Leaf;

pub(crate) struct Download {
    pub leaf: Leaf,
    /// Where its bytes are in `stage`, once `task` has finished.
    pub staged: *const u8,
    pub stage: Stage,
    pub task: Task,
    /// Whether its maker has promised that the host memory may be written at any wait.
    pub promised: bool,
}

impl Download {
    fn suits(&self, leaf: &Leaf) -> bool {
        !leaf.is_atomic() && self.leaf.fits(leaf)
    }
}

/// The part of an download that nothing has replaced.
#[derive(Clone)]
struct Part {
    range: Range<usize>,
    download: Rc<Download>,
}

impl Part {
    fn staged(&self) -> *const u8 {
        self.download.staged.wrapping_add(self.range.start - self.download.leaf.host.addr())
    }

    /// Waits for it, and copies it to where it lies in `leaf`, as if that were at `to`.
    ///
    /// # Safety
    ///
    /// `to` is valid for writes of the leaf.
    unsafe fn copy(&self, leaf: &Leaf, to: *mut u8) {
        if self.download.task.finish().is_ok() {
            // SAFETY: the caller's promise, and the task has filled the stage.
            unsafe { copy_in_parallel(self.staged(), to.add(self.range.start - leaf.host.addr()), self.range.len()) };
        }
    }
}

thread_local! {
    /// Disjoint, by their start.
    static PARTS: ManuallyDrop<RefCell<BTreeMap<usize, Part>>> =
        const { ManuallyDrop::new(RefCell::new(BTreeMap::new())) };
    static ANY: Cell<bool> = const { Cell::new(false) };
}

/// Whether there is any. Nothing else here need be called if not.
#[inline]
pub(crate) fn any() -> bool {
    ANY.get()
}

fn parts<R>(work: impl FnOnce(&mut BTreeMap<usize, Part>) -> R) -> R {
    PARTS.with(|parts| {
        let mut parts = parts.borrow_mut();
        let outcome = work(&mut parts);
        ANY.set(!parts.is_empty());
        if parts.is_empty() {
            // An emptied map keeps a node.
            *parts = BTreeMap::new();
        }
        outcome
    })
}

/// The whole parts that overlap `range`.
fn touching(range: &Range<usize>) -> Vec<Part> {
    parts(|parts| {
        let before = parts.range(..range.end).rev().map(|(_, part)| part);
        before.take_while(|part| part.range.end > range.start).cloned().collect()
    })
}

/// What is on its way to `leaf`. The memory may have been freed and reused since a task was made,
/// so only bytes of the leaf's own type count.
fn within(leaf: &Leaf) -> impl Iterator<Item = Part> {
    let Range { start, end } = leaf.range();
    let suited = touching(&leaf.range()).into_iter().filter(|part| part.download.suits(leaf));
    suited.map(move |Part { range, download }| Part { range: range.start.max(start)..range.end.min(end), download })
}

fn cut(range: &Range<usize>) {
    for Part { range: whole, download } in touching(range) {
        let rests = [whole.start..range.start, range.end..whole.end].into_iter().filter(|rest| !rest.is_empty());
        let rests = rests.map(|range| (range.start, Part { range, download: Rc::clone(&download) }));
        parts(|parts| {
            parts.remove(&whole.start);
            parts.extend(rests);
        });
    }
}

/// Drops the parts that are `lost`, and fails their tasks.
fn abandon(lost: impl Fn(&Download) -> bool) {
    let lost: Vec<_> = parts(|parts| parts.extract_if(.., |_, part| lost(&part.download)).collect());
    for (_, Part { download, .. }) in lost {
        let cause = "it was moved, regrown or replaced before the task that copies it back was waited for";
        download.task.fail(download.leaf.error(cause.into()));
    }
}

pub(super) fn abandon_from(first: u64) {
    abandon(|download| download.task.0.number >= first);
}

pub(crate) fn overlap(leaf: &Leaf) -> bool {
    within(leaf).next().is_some()
}

/// Notes that `leaf` is about to get newer contents.
pub(crate) fn supersede(leaf: &Leaf) {
    // Cutting a value of another type in two would leave no value.
    for part in touching(&leaf.range()).iter().filter(|part| !part.download.suits(leaf)) {
        abandon(|download| std::ptr::eq(download, &*part.download));
    }
    cut(&leaf.range());
}

pub(crate) fn expect(download: Download) {
    supersede(&download.leaf);
    let part = Part { range: download.leaf.range(), download: Rc::new(download) };
    parts(|parts| parts.insert(part.range.start, part));
}

/// Waits for what is on its way to `leaf`, and writes it over the copy of the leaf at `copy`.
///
/// # Safety
///
/// `copy` is valid for writes of the leaf.
pub(crate) unsafe fn overlay(leaf: &Leaf, copy: *mut u8) {
    // SAFETY: the caller's promise.
    within(leaf).for_each(|part| unsafe { part.copy(leaf, copy) });
}

/// Writes to `leaves` what is on its way there, the oldest first.
///
/// # Safety
///
/// The leaves are borrowed exclusively, or are atomics.
pub(crate) unsafe fn land<'a>(leaves: impl IntoIterator<Item = &'a Leaf>, wait: Wait) {
    // SAFETY: the caller's promise.
    unsafe { land_each(&mut leaves.into_iter(), wait) }
}

/// Not generic, so that no program compiles it again.
unsafe fn land_each(leaves: &mut dyn Iterator<Item = &Leaf>, wait: Wait) {
    let mut due: Vec<_> = leaves.flat_map(|leaf| within(leaf).map(move |part| (leaf, part))).collect();
    due.retain(|(_, part)| wait == Wait::All || part.download.task.is_finished());
    due.sort_by_key(|(_, part)| part.download.task.0.number);
    for (leaf, part) in due {
        // SAFETY: the caller's promise; no download suits an atomic.
        unsafe { part.copy(leaf, leaf.host) };
        cut(&part.range);
    }
}

/// Lands what finished tasks have promised memory for.
pub(super) fn land_promised() {
    let is_due = |part: &Part| part.download.promised && part.download.task.is_finished();
    for (_, part) in parts(|parts| parts.extract_if(.., |_, part| is_due(part)).collect::<Vec<_>>()) {
        // SAFETY: its maker's promise.
        unsafe { part.copy(&part.download.leaf, part.download.leaf.host) };
    }
}

/// Brings up to date the copy of `leaf` at `address`, which has just been uploaded by `task`, or
/// else by `upload`. A task that is still deferred waits on the device, and not on the host.
///
/// # Safety
///
/// The address has room for the leaf.
pub(crate) unsafe fn forward(
    leaf: &Leaf,
    address: usize,
    task: Option<&Task>,
    upload: impl Fn(Transfer) -> Result<()>,
) -> Result<()> {
    for part in within(leaf).filter(|part| part.download.task.0.failure.get().is_none()) {
        let transfer = Transfer::new(part.staged(), address + (part.range.start - leaf.host.addr()), part.range.len());
        match task.and_then(|task| task.stream().map(|stream| (task, stream))) {
            Some((task, stream)) => {
                task.follow(&part.download.task)?;
                // SAFETY: the caller's promise, and the stream keeps the stage.
                unsafe { stream.forward(&[transfer], Some(&part.download.stage)) }?;
            }
            None if part.download.task.finish().is_ok() => upload(transfer)?,
            None => {}
        }
    }
    Ok(())
}
