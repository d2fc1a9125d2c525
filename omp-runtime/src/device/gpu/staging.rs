//! The pinned memory in which the copies of a task or a batch wait.

use std::collections::VecDeque;
use std::mem;
use std::rc::Rc;

use parking_lot::Mutex;

use super::pinned::Pinned;
use super::queue::DriverQueue;
use super::transfer::Staging;
use crate::backend::Backend;
use crate::base::error::Result;
use crate::device::Transfer;
use crate::types::ALIGN;

/// Pinning takes several times as long as a copy, so this much is kept for later tasks.
const MOST_SPARE_BYTES: usize = 1 << 30;

/// The stages of tasks that have ended, oldest first.
pub(super) struct StagingPool {
    backend: &'static dyn Backend,
    spares: Mutex<VecDeque<Pinned>>,
}

impl StagingPool {
    pub fn new(backend: &'static dyn Backend) -> Self {
        Self { backend, spares: Mutex::default() }
    }

    pub fn empty(&self) {
        let _freed_with_the_list_unlocked = mem::take(&mut *self.spares.lock());
    }

    /// The smallest spare that wastes a quarter at most, or else new memory.
    fn lend(&'static self, bytes: usize) -> Result<StagingBuffer> {
        let (size, mut spares) = (Pinned::size_class(bytes), self.spares.lock());
        let fitting = spares.iter().enumerate().filter(|(_, spare)| (size..=size + size / 4).contains(&spare.bytes));
        let best = fitting.min_by_key(|(_, spare)| spare.bytes).map(|(index, _)| index);
        let found = best.and_then(|index| spares.remove(index));
        drop(spares);
        let allocate = || super::bind(self.backend).and_then(|()| Pinned::new(self.backend, bytes));
        found.map_or_else(allocate, Ok).map(|pinned| StagingBuffer { pinned, pool: self })
    }

    fn keep(&self, pinned: Pinned) {
        if pinned.bytes > MOST_SPARE_BYTES {
            return;
        }
        let (mut oldest, mut spares) = (Vec::new(), self.spares.lock());
        spares.push_back(pinned);
        while spares.iter().map(|spare| spare.bytes).sum::<usize>() > MOST_SPARE_BYTES {
            oldest.extend(spares.pop_front());
        }
        // The driver is slow to free them.
        drop(spares);
    }
}

/// Pinned memory that goes back to the spares.
pub(super) struct StagingBuffer {
    pinned: Pinned,
    pool: &'static StagingPool,
}

impl Drop for StagingBuffer {
    fn drop(&mut self) {
        self.pool.keep(mem::replace(&mut self.pinned, Pinned::empty(self.pool.backend)));
    }
}

/// One strand's stages. Its copies run in order, so a download may overwrite what an upload has read.
pub(super) struct Stages {
    pool: &'static StagingPool,
    /// Each with the bytes at its start that downloads have taken.
    buffers: Vec<(Rc<StagingBuffer>, usize)>,
}

impl Stages {
    pub fn new(pool: &'static StagingPool) -> Self {
        Self { pool, buffers: Vec::new() }
    }

    /// Memory that the host may write now.
    pub fn for_upload(&mut self, bytes: usize) -> Result<*mut u8> {
        self.add(bytes).map(|index| self.buffers[index].0.pinned.host)
    }

    /// Queues the downloads, and points their host sides to where the bytes will be. The result keeps those alive.
    ///
    /// # Safety
    ///
    /// Each is valid on the device, and the queue is waited for before the stages are released.
    pub unsafe fn download(&mut self, transfers: &mut [Transfer], queue: &DriverQueue) -> Result<Rc<StagingBuffer>> {
        let staging = Staging::for_download(transfers);
        let (stage, host) = self.for_download(staging.bytes)?;
        // SAFETY: the caller's promise, and the stage has room.
        unsafe { staging.download(host, queue) }?;
        let offsets: Vec<_> = staging.places().map(|(_, offset)| offset).collect();
        drop(staging);
        transfers.iter_mut().zip(offsets).for_each(|(transfer, offset)| transfer.host = host.wrapping_add(offset));
        Ok(stage)
    }

    /// Memory that the strand's next copy may write, and what keeps it alive.
    fn for_download(&mut self, bytes: usize) -> Result<(Rc<StagingBuffer>, *mut u8)> {
        let room = self.buffers.iter().map(|(buffer, taken)| buffer.pinned.bytes - taken).enumerate();
        let tightest = room.filter(|&(_, room)| room >= bytes).min_by_key(|&(_, room)| room);
        let index = tightest.map_or_else(|| self.add(bytes), |(index, _)| Ok(index))?;
        let (buffer, taken) = &mut self.buffers[index];
        let start = mem::replace(taken, *taken + bytes.next_multiple_of(ALIGN));
        Ok((Rc::clone(buffer), buffer.pinned.host.wrapping_add(start)))
    }

    /// The strand's copies have ended.
    pub fn release(&mut self) {
        self.buffers.clear();
    }

    fn add(&mut self, bytes: usize) -> Result<usize> {
        self.buffers.push((Rc::new(self.pool.lend(bytes)?), 0));
        Ok(self.buffers.len() - 1)
    }
}
