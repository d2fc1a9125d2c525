//! Tells pending downloads that their host memory has been freed, which any thread may do.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crate::base::marks::Marks;
use crate::base::sync::Mutex;

/// The destinations that are still allocated, each as its start and its number.
static ALIVE: Mutex<BTreeSet<(usize, u64)>> = Mutex::new(BTreeSet::new());
static STARTS: Marks = Marks::new();

/// The host memory of one download.
pub(super) struct Destination((usize, u64));

impl Destination {
    pub fn new(start: usize) -> Self {
        static MADE: AtomicU64 = AtomicU64::new(0);
        let (key, mut alive) = ((start, MADE.fetch_add(1, Relaxed)), ALIVE.lock());
        alive.insert(key);
        STARTS.set(start, true);
        Self(key)
    }

    pub fn is_freed(&self) -> bool {
        !ALIVE.lock().contains(&self.0)
    }
}

impl Drop for Destination {
    fn drop(&mut self) {
        let ((start, _), mut alive) = (self.0, ALIVE.lock());
        alive.remove(&self.0);
        STARTS.set(start, alive.range((start, 0)..(start + 1, 0)).next().is_some());
    }
}

#[inline]
pub(crate) fn note_freed(range: &Range<usize>) {
    if STARTS.any_in(range) {
        ALIVE
            .lock()
            .extract_if((range.start, 0)..(range.end, 0), |_| true)
            .for_each(|(start, _)| STARTS.set(start, false));
    }
}
