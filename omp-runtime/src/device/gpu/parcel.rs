//! One allocation that a batch cuts its small ones from, so that their uploads travel in one copy.

use std::ops::Range;
use std::sync::Arc;

use crate::device::{Allocation, Transfer};
use crate::types::ALIGN;

pub(super) struct Parcel {
    memory: Arc<Allocation>,
    /// The memory that has been given out since it was last sent. No kernel has had it yet.
    unsent: Range<usize>,
    /// Pinned memory of the same size, in which uploads wait; null until the first.
    pub mirror: *mut u8,
    /// The span of the uploads that wait there.
    filled: Option<Range<usize>>,
}

impl Parcel {
    pub const BYTES: usize = 512 << 10;
    /// A call of the driver costs about as much as the bus takes for this.
    pub const LARGEST_PART: usize = 128 << 10;

    pub fn new(memory: Allocation) -> Self {
        let start = memory.address;
        Self { memory: Arc::new(memory), unsent: start..start, mirror: std::ptr::null_mut(), filled: None }
    }

    /// `None` if there is no room.
    pub fn cut(&mut self, bytes: usize) -> Option<Allocation> {
        let (start, end) = (self.unsent.end, self.unsent.end + bytes.max(1).next_multiple_of(ALIGN));
        (end <= self.memory.range().end).then(|| {
            self.unsent.end = end;
            Allocation::within(&self.memory, start, bytes)
        })
    }

    pub fn holds(&self, transfer: &Transfer) -> bool {
        self.memory.range().contains(&transfer.device)
    }

    /// Whether the upload can wait for others.
    pub fn takes(&self, transfer: &Transfer) -> bool {
        self.unsent.contains(&transfer.device)
    }

    /// # Safety
    ///
    /// It [takes](Self::takes) the transfer, which is valid, and it has a mirror.
    pub unsafe fn fill(&mut self, transfer: &Transfer) {
        let Range { start, end } = transfer.on_device();
        // SAFETY: the mirror has a place for each byte, and no queued copy reads those that are unsent.
        unsafe { self.mirror.add(start - self.memory.address).copy_from_nonoverlapping(transfer.host, transfer.bytes) };
        self.filled = Some(self.filled.take().map_or(start..end, |span| span.start.min(start)..span.end.max(end)));
    }

    /// The upload that must precede any other use of what has been given out. What lies between its parts is fresh.
    pub fn seal(&mut self) -> Option<Transfer> {
        self.unsent.start = self.unsent.end;
        let span = self.filled.take()?;
        Some(Transfer::new(self.mirror.wrapping_add(span.start - self.memory.address), span.start, span.len()))
    }
}
