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
    /// False if this thread had it already. The thread must hold no other lock that another could want.
    pub fn take(&mut self) -> bool {
        let is_new = !HAS_TURN.with(|has_turn| has_turn.replace(true));
        if is_new {
            self.0 = Some(TURN.lock());
        }
        is_new
    }

    #[inline]
    pub fn take_for<'a>(&mut self, leaves: impl IntoIterator<Item = &'a Leaf>) {
        if leaves.into_iter().any(Leaf::is_atomic) {
            self.take();
        }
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

/// What a device has done to atomics. All of it reaches the host, or else an error does.
#[derive(Default)]
pub(super) struct AtomicChanges(Vec<Run>);

struct Run {
    leaf: Leaf,
    before: Vec<u8>,
    after: Vec<u8>,
}

impl AtomicChanges {
    /// # Safety
    ///
    /// `before` and `after` each hold a copy of the leaf, which is atomic.
    pub unsafe fn add(&mut self, leaf: Leaf, before: *const u8, after: *const u8) {
        // SAFETY: atomics have no padding.
        let [before, after] = [before, after].map(|copy| unsafe { slice::from_raw_parts(copy, leaf.bytes) });
        if before != after {
            self.0.push(Run { leaf, before: before.to_vec(), after: after.to_vec() });
        }
    }

    /// # Safety
    ///
    /// The leaves are still borrowed.
    #[inline]
    pub unsafe fn commit(self) -> Result<()> {
        // The first pass changes nothing. The second fails only if a host thread has come between the two.
        for is_final in [false, true] {
            // SAFETY: the leaf is borrowed.
            self.0.iter().try_for_each(|run| unsafe { run.exchange(is_final) })?;
        }
        Ok(())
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
                host.iter().zip(before.zip(after)).position(|(host, (before, after))| match is_final {
                    _ if before == after => false,
                    false => host.load(Relaxed) != before,
                    true => host.compare_exchange(before, after, Relaxed, Relaxed).is_err(),
                })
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
