//! How a directive's work gets to its device: on the stream of its task, in the batch of its region, or at once.

use std::ops::Range;
use std::rc::Rc;

use super::Task;
use super::pending::{self, Landing};
use crate::base::error::{Result, Site};
use crate::device::{Allocation, Batch, Device, Downloads, Stream, Transfer, Usage};
use crate::types::Leaf;

#[derive(Clone, Copy)]
pub(crate) struct Route<'a> {
    pub device: &'static dyn Device,
    pub site: &'static Site,
    pub task: Option<&'a Task>,
    pub batch: Option<&'a Batch>,
}

impl<'a> Route<'a> {
    pub fn direct(device: &'static dyn Device, site: &'static Site) -> Self {
        Self { device, site, task: None, batch: None }
    }

    #[inline]
    pub fn stream(self) -> Option<Rc<dyn Stream>> {
        self.task?.stream()
    }

    /// The stream, if its work may really end later.
    pub fn gpu_stream(self) -> Option<Rc<dyn Stream>> {
        self.stream().filter(|_| self.device.gpu().is_some())
    }

    /// The batch, if the work goes there.
    #[inline]
    pub fn batch(self) -> Option<&'a Batch> {
        self.batch.filter(|batch| batch.is_deferring() && self.stream().is_none())
    }

    /// Waits for the work so far, and has the rest done at once.
    pub fn stop_deferring(self) -> Result<()> {
        self.task.map_or(Ok(()), Task::finish)?;
        self.batch.map_or(Ok(()), Batch::stop_deferring)
    }

    /// Waits for the batch, before the host reads or writes the device's memory by another way.
    #[inline]
    pub fn await_batch(self) -> Result<()> {
        self.batch.map_or(Ok(()), Batch::wait)
    }

    /// Memory for work that goes this way.
    #[inline]
    pub fn allocate(self, bytes: usize) -> Result<Allocation> {
        self.batch().map_or_else(|| Allocation::new(self.device, bytes), |batch| batch.allocate(bytes))
    }

    /// Orders the next operation after the tasks whose use of `range` conflicts with this one.
    #[inline]
    pub fn claim(self, range: Range<usize>, usage: Usage) -> Result<()> {
        match (self.stream(), self.batch()) {
            (Some(stream), _) => stream.claim(range, usage),
            (None, Some(batch)) => batch.claim(range, usage),
            (None, None) => self.device.await_uses(range, usage)?,
        }
        Ok(())
    }

    /// # Safety
    ///
    /// As for [`Device::upload`].
    #[inline]
    pub unsafe fn upload(self, transfers: &[Transfer]) -> Result<()> {
        // SAFETY: the ranges are valid now, and no way reads the host once it has returned.
        unsafe {
            match (self.stream(), self.batch()) {
                (Some(stream), _) => stream.upload(transfers),
                (None, Some(batch)) => batch.upload(transfers),
                (None, None) => self.device.upload(transfers),
            }
        }
    }

    /// Adds to the upload of `leaf` at `address` what tasks have yet to copy back to it.
    ///
    /// # Safety
    ///
    /// As for that upload.
    pub unsafe fn forward(self, leaf: &Leaf, address: usize) -> Result<()> {
        // SAFETY: the caller's promise, and the transfer's host side is a stage.
        unsafe { pending::forward(leaf, address, self.task, |transfer| self.upload(&[transfer])) }
    }

    /// What may take several downloads in place of [`download`](Self::download), for one wait.
    #[inline]
    pub fn downloads(self) -> Option<Downloads<'a>> {
        self.batch().filter(|_| !pending::any()).map(Batch::downloads)
    }

    /// Downloads to `leaves`, one for each transfer. A deferred task leaves them for a wait, which
    /// may write them without a borrow if they are `promised`.
    ///
    /// # Safety
    ///
    /// As for [`Device::download`].
    #[inline]
    pub unsafe fn download(
        self,
        transfers: &[Transfer],
        leaves: impl Iterator<Item = Leaf>,
        promised: impl Fn(&Leaf) -> bool,
    ) -> Result<()> {
        let Some((task, stream)) = self.task.zip(self.stream()) else {
            self.await_batch()?;
            // SAFETY: the ranges are valid until this returns, when the copies have ended.
            unsafe { self.device.download(transfers) }?;
            leaves.take_while(|_| pending::any()).for_each(|leaf| pending::supersede(&leaf));
            return Ok(());
        };
        let mut staged = transfers.to_vec();
        // SAFETY: the device's side of each is valid.
        let stage = unsafe { stream.download(&mut staged) }?;
        for (leaf, transfer) in leaves.zip(staged) {
            let landing = if promised(&leaf) { Landing::AtAnyWait } else { Landing::WhenBorrowed };
            // SAFETY: the leaf is borrowed, and the stream fills that place in the stage.
            unsafe { pending::expect(leaf, landing, (Rc::clone(&stage), transfer.host), task) };
        }
        Ok(())
    }
}
