//! What this thread's tasks have copied back, but the host's variables do not hold yet.
//!
//! Until such a download lands, it stands for that host memory in all that the runtime does: uploads take it from here,
//! and later downloads replace it. What the host writes meanwhile comes after the task, and so stays: a download keeps
//! the bytes that the host had when it was queued, and gives up the elements that differ from those.

mod freed;

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::mem::{ManuallyDrop, MaybeUninit};
use std::ops::Range;
use std::rc::Rc;

use self::freed::Destination;
pub(crate) use self::freed::note_freed;
use super::{Task, Wait};
use crate::base::bytes::are_equal;
use crate::base::error::Result;
use crate::base::sync::thread_local;
use crate::device::{Stage, Transfer};
use crate::exec::cpu::copy_in_parallel;
use crate::types::Leaf;

/// When a download may write its host memory.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Landing {
    WhenBorrowed,
    /// Its maker has promised that nothing uses the memory until then.
    AtAnyWait,
}

struct Download {
    leaf: Leaf,
    destination: Destination,
    /// Where its bytes are in `stage`, once `task` has finished.
    staged: *const u8,
    stage: Stage,
    task: Task,
    /// What the host held when it was queued; `None` if it may land at any wait.
    earlier: Option<Box<[MaybeUninit<u8>]>>,
}

impl Download {
    /// Its memory may have come to hold something else.
    fn suits(&self, leaf: &Leaf) -> bool {
        !self.destination.is_freed() && !leaf.is_atomic() && self.leaf.fits(leaf)
    }
}

/// The part of a download that nothing has replaced.
#[derive(Clone)]
struct Part {
    range: Range<usize>,
    download: Rc<Download>,
}

impl Part {
    fn staged(&self) -> *const u8 {
        self.download.staged.wrapping_add(self.range.start - self.download.leaf.host.addr())
    }

    fn within(&self, range: Range<usize>) -> Self {
        Self { range, download: Rc::clone(&self.download) }
    }

    /// Whether `bytes`, a copy of this part, are what the host held when the download was queued.
    ///
    /// # Safety
    ///
    /// That many bytes may be read.
    unsafe fn is_as_earlier(&self, bytes: *const u8) -> bool {
        let offset = self.range.start - self.download.leaf.host.addr();
        // SAFETY: the part lies within the earlier bytes.
        (self.download.earlier.as_ref())
            .is_none_or(|it| unsafe { are_equal(it[offset..].as_ptr().cast(), bytes, self.range.len()) })
    }

    /// Gives `keep` all but the elements that the host has written in `leaf`.
    ///
    /// # Safety
    ///
    /// The leaf is borrowed, and holds this part.
    unsafe fn yield_to_host(self, leaf: &Leaf, keep: &mut dyn FnMut(Self)) {
        let Range { start, end } = self.range;
        // SAFETY: the leaf may be read.
        if unsafe { self.is_as_earlier(leaf.host.with_addr(start)) } {
            return keep(self);
        }
        let Download { leaf: own, task, .. } = &*self.download;
        let size = own.element.size.min(leaf.element.size);
        if self.range.len() >= 2 * size {
            let middle = start + self.range.len() / size / 2 * size;
            // SAFETY: both halves lie in the part.
            return [start..middle, middle..end]
                .into_iter()
                .for_each(|half| unsafe { self.within(half).yield_to_host(leaf, keep) });
        }
        // The host may have built on the old value, or have written only some of a struct's fields.
        // SAFETY: the task has filled the stage.
        if task.finish().is_ok() && !unsafe { self.is_as_earlier(self.staged()) } {
            let index = (start - own.host.addr()) / own.element.size;
            task.fail(
                own.error(format!("the host and the task both changed element {index} of it; wait for the task first")),
            );
        }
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
    ANY.with(Cell::get)
}

fn parts<R>(work: impl FnOnce(&mut BTreeMap<usize, Part>) -> R) -> R {
    PARTS.with(|parts| {
        let mut parts = parts.borrow_mut();
        let outcome = work(&mut parts);
        ANY.with(|any| any.set(!parts.is_empty()));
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

/// What is on its way to `leaf`.
fn within(leaf: &Leaf) -> impl Iterator<Item = Part> {
    let Range { start, end } = leaf.range();
    let suited = touching(&leaf.range()).into_iter().filter(|part| part.download.suits(leaf));
    suited.map(move |Part { range, download }| Part { range: range.start.max(start)..range.end.min(end), download })
}

/// What is left of `parts` once they have given up what the host has written in `leaf`.
///
/// # Safety
///
/// The leaf is borrowed, and holds the parts.
unsafe fn unwritten(parts: impl IntoIterator<Item = Part>, leaf: &Leaf) -> Vec<Part> {
    let mut left = Vec::<Part>::new();
    for part in parts {
        let (Range { mut start, end }, first) = (part.range.clone(), left.len());
        let mut keep = |piece: Part| match left[first..].last_mut() {
            Some(last) if last.range.end == piece.range.start => last.range.end = piece.range.end,
            _ => left.push(piece),
        };
        // SAFETY: the leaf is borrowed.
        unsafe { part.yield_to_host(leaf, &mut keep) };
        for kept in left[first..].iter().map(|piece| piece.range.clone()).chain(std::iter::once(end..end)) {
            if start < kept.start {
                cut(&(start..kept.start));
            }
            start = kept.end;
        }
    }
    left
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

/// Notes that `task` downloads `leaf` to that place in a stage.
///
/// # Safety
///
/// The leaf is borrowed, and the place has its bytes once the task has finished.
pub(super) unsafe fn expect(leaf: Leaf, landing: Landing, (stage, staged): (Stage, *const u8), task: &Task) {
    supersede(&leaf);
    let earlier = (landing == Landing::WhenBorrowed).then(|| {
        let mut bytes = Box::<[u8]>::new_uninit_slice(leaf.bytes);
        // SAFETY: the leaf may be read, and the box has its size.
        unsafe { copy_in_parallel(leaf.host, bytes.as_mut_ptr().cast(), leaf.bytes) };
        bytes
    });
    let download =
        Download { leaf, destination: Destination::new(leaf.host.addr()), staged, stage, task: task.clone(), earlier };
    let part = Part { range: download.leaf.range(), download: Rc::new(download) };
    parts(|parts| parts.insert(part.range.start, part));
}

/// Waits for what is on its way to `leaf`, and writes it over the copy of the leaf at `copy`.
///
/// # Safety
///
/// The leaf is borrowed, and `copy` is valid for writes of it.
pub(crate) unsafe fn overlay(leaf: &Leaf, copy: *mut u8) {
    // SAFETY: each part lies in the leaf, and so has a place in the copy.
    unsafe { unwritten(within(leaf), leaf).iter().for_each(|part| part.copy(leaf, copy)) };
}

/// Writes to `leaves` what is on its way there, the oldest first.
///
/// # Safety
///
/// The leaves are borrowed exclusively, or are atomics.
pub(crate) unsafe fn land<'a>(leaves: impl IntoIterator<Item = &'a Leaf>, wait: Wait) {
    // SAFETY: the leaves may be written.
    unsafe { land_each(&mut leaves.into_iter(), wait) }
}

/// Not generic, so that no program compiles it again.
unsafe fn land_each(leaves: &mut dyn Iterator<Item = &Leaf>, wait: Wait) {
    let mut due: Vec<_> = leaves.flat_map(|leaf| within(leaf).map(move |part| (leaf, part))).collect();
    due.retain(|(_, part)| wait == Wait::All || part.download.task.is_finished());
    due.sort_by_key(|(_, part)| part.download.task.0.number);
    for (leaf, part) in due {
        let range = part.range.clone();
        // SAFETY: the leaf is borrowed exclusively, since no download suits an atomic.
        unsafe { unwritten([part], leaf).iter().for_each(|part| part.copy(leaf, leaf.host)) };
        cut(&range);
    }
}

/// Lands what finished tasks have promised memory for.
pub(super) fn land_promised() {
    let is_due = |part: &Part| {
        part.download.earlier.is_none() && !part.download.destination.is_freed() && part.download.task.is_finished()
    };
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
    // SAFETY: the leaf has just been uploaded, so it is borrowed.
    let parts = unsafe { unwritten(within(leaf), leaf) };
    for part in parts.iter().filter(|part| part.download.task.0.failure.get().is_none()) {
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
