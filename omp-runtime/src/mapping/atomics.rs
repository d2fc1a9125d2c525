//! Brings back atomics, which host threads may have changed while a device had a copy.
//!
//! Each is compared with the value that it had when it last travelled. One that the device has left alone keeps the
//! host's value, and one that the host has left alone gets the device's. If both have changed it, no value would be
//! right for every kind of update, so that is an error, and the host keeps its own.
//!
//! Regions are not each other's rivals: those that copy atomics take turns.

use std::cell::Cell;
use std::slice;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU8, AtomicU16, AtomicU32, AtomicU64};

use crate::base::error::{Error, ErrorKind, Result};
use crate::base::sync::{Mutex, MutexGuard, thread_local};
use crate::types::{Leaf, Repr};

static TURN: Mutex<()> = Mutex::new(());

thread_local! {
    /// A clause's expression may hold another directive.
    static HAS_TURN: Cell<bool> = const { Cell::new(false) };
}

/// A directive's right to copy atomics, from when it takes it until it is dropped.
#[derive(Default)]
pub(super) struct Turn(Option<MutexGuard<'static, ()>>);

impl Turn {
    pub fn is_taken(&self) -> bool {
        self.0.is_some()
    }

    /// False if this thread had it already. The thread must hold no other lock that another could want.
    pub fn take(&mut self) -> bool {
        let is_new = !HAS_TURN.with(|has_turn| has_turn.replace(true));
        if is_new {
            self.0 = Some(TURN.lock());
        }
        is_new
    }
}

impl Drop for Turn {
    #[inline]
    fn drop(&mut self) {
        if self.0.is_some() {
            HAS_TURN.with(|has_turn| has_turn.set(false));
        }
    }
}

/// What a device has done to atomics.
#[derive(Default)]
pub(super) struct AtomicChanges {
    runs: Vec<Run>,
    /// Whether a conflict keeps all from the host, and not just the atomic that has it.
    is_all_or_none: bool,
}

struct Run {
    leaf: Leaf,
    before: Vec<u8>,
    after: Vec<u8>,
}

impl AtomicChanges {
    /// For a region, which has had no effect if it fails. The end of a mapping saves what it can instead.
    #[inline]
    pub fn all_or_none() -> Self {
        Self { runs: Vec::new(), is_all_or_none: true }
    }

    /// # Safety
    ///
    /// `before` and `after` each hold a copy of the leaf, which is atomic.
    pub unsafe fn add(&mut self, leaf: Leaf, before: *const u8, after: *const u8) {
        // SAFETY: atomics have no padding.
        let [before, after] = [before, after].map(|copy| unsafe { slice::from_raw_parts(copy, leaf.bytes) });
        if before != after {
            self.runs.push(Run { leaf, before: before.to_vec(), after: after.to_vec() });
        }
    }

    /// Writes the changes to the host, and has `rest` write what goes with them.
    ///
    /// # Safety
    ///
    /// The leaves are still borrowed.
    #[inline]
    pub unsafe fn commit(self, rest: impl FnOnce() -> Result<()>) -> Result<()> {
        // SAFETY: the leaves are borrowed.
        let pass = |is_final| self.runs.iter().map(|run| unsafe { run.exchange(is_final) }).fold(Ok(()), Result::and);
        if self.is_all_or_none {
            // After this, the final pass fails only if a host thread comes between the two.
            pass(false)?;
        }
        pass(true).and(rest())
    }
}

impl Run {
    /// # Safety
    ///
    /// The leaf is borrowed.
    unsafe fn exchange(&self, is_final: bool) -> Result<()> {
        macro_rules! first_conflict {
            ($atomic:ty, $number:ty) => {{
                // SAFETY: the leaf is made of such atomics, or of `AtomicBool`s, which get only values that they had.
                let host = unsafe {
                    slice::from_raw_parts(self.leaf.host.cast::<$atomic>(), self.leaf.bytes / size_of::<$number>())
                };
                let [before, after] = [&self.before, &self.after]
                    .map(|bytes| bytes.as_chunks().0.iter().map(|it| <$number>::from_ne_bytes(*it)));
                host.iter()
                    .zip(before.zip(after))
                    .map(|(host, (before, after))| match is_final {
                        _ if before == after => false,
                        false => host.load(Relaxed) != before,
                        true => host.compare_exchange(before, after, Relaxed, Relaxed).is_err(),
                    })
                    .enumerate()
                    .fold(None, |first, (index, is_lost)| first.or(is_lost.then_some(index)))
            }};
        }
        let conflict = match self.leaf.element.repr {
            Repr::Atomic(1) => first_conflict!(AtomicU8, u8),
            Repr::Atomic(2) => first_conflict!(AtomicU16, u16),
            Repr::Atomic(4) => first_conflict!(AtomicU32, u32),
            _ => first_conflict!(AtomicU64, u64),
        };
        let Some(index) = conflict else { return Ok(()) };
        let cause = format!(
            "the host changed atomic {index} of it while the device changed its own copy, so the host keeps its value; \
             give each side its own, or share one in managed memory with `is_device_ptr`"
        );
        Err(Error::new(ErrorKind::Race, cause).about(self.leaf.clause.name))
    }
}
