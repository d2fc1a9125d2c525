//! Keeps freed device memory for reuse, since the driver takes far longer than a launch to
//! allocate, and waits for the whole device to free.

use std::collections::BTreeMap;

use parking_lot::Mutex;

use super::bind;
use crate::backend::Backend;
use crate::base::error::{Error, ErrorKind, Result};
use crate::types::ALIGN;

/// It keeps this part of the device's memory at most: other libraries in the process cannot ask for it back.
const SHARE: usize = 4;

pub(super) struct Cache {
    backend: &'static dyn Backend,
    spare: Mutex<Spare>,
}

#[derive(Default)]
struct Spare {
    by_size: BTreeMap<usize, Vec<usize>>,
    bytes: usize,
}

/// Rounds up by an eighth at most, and by no more than the driver's own granule.
pub(super) fn size_class(bytes: usize) -> usize {
    let granule = (bytes.checked_ilog2().map_or(0, |log| 1 << log) / 8).clamp(ALIGN, 2 << 20);
    bytes.max(1).checked_next_multiple_of(granule).unwrap_or(bytes)
}

impl Cache {
    pub fn new(backend: &'static dyn Backend) -> Self {
        Self { backend, spare: Mutex::default() }
    }

    fn take(&self, size: usize) -> Option<usize> {
        let mut spare = self.spare.lock();
        spare.by_size.get_mut(&size)?.pop().inspect(|_| spare.bytes -= size)
    }

    pub fn allocate(&self, bytes: usize) -> Result<usize> {
        let size = size_class(bytes);
        if let Some(address) = self.take(size) {
            return Ok(address);
        }
        bind(self.backend)?;
        let is_shortage =
            |outcome: &Result<usize>| outcome.as_ref().is_err_and(|it| it.kind() == ErrorKind::OutOfMemory);
        let mut outcome = self.backend.allocate(size);
        if is_shortage(&outcome) {
            self.empty();
            outcome = self.backend.allocate(size);
        }
        if is_shortage(&outcome) {
            let (free, total) = (self.backend.free_bytes()?, self.backend.hardware().memory);
            let cause =
                format!("the device is out of memory: {bytes} bytes are needed, and {free} of {total} are free");
            return Err(Error::new(ErrorKind::OutOfMemory, cause));
        }
        outcome
    }

    /// # Safety
    ///
    /// The address came from here for that many bytes, and nothing uses it any more.
    pub unsafe fn give_back(&self, address: usize, bytes: usize) {
        let (size, mut spare) = (size_class(bytes), self.spare.lock());
        spare.bytes += size;
        spare.by_size.entry(size).or_default().push(address);
        let is_full = spare.bytes > self.backend.hardware().memory / SHARE;
        drop(spare);
        // Sizes that fill the cache and are not asked for again would otherwise stay for good.
        if is_full && bind(self.backend).is_ok() {
            self.empty();
        }
    }

    /// The device must be bound.
    pub fn empty(&self) {
        let spare = std::mem::take(&mut *self.spare.lock());
        for address in spare.by_size.into_values().flatten() {
            // SAFETY: nothing uses spare memory.
            unsafe { self.backend.free(address) };
        }
    }
}
