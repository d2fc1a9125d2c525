//! How a directive's work gets to its device: at once, or on the stream of its task.

use std::ops::Range;
use std::rc::Rc;

use super::Task;
use super::pending::{self, Landing};
use crate::base::error::{Result, Site};
use crate::device::{Device, Stream, Transfer, Usage};
use crate::types::Leaf;

#[derive(Clone, Copy)]
pub(crate) struct Route<'a> {
    pub device: &'static dyn Device,
    pub site: &'static Site,
    pub task: Option<&'a Task>,
}

impl Route<'_> {
    pub fn direct(device: &'static dyn Device, site: &'static Site) -> Self {
        Self { device, site, task: None }
    }

    #[inline]
    pub fn stream(self) -> Option<Rc<dyn Stream>> {
        self.task?.stream()
    }

    /// The stream, if its work may really end later.
    pub fn gpu_stream(self) -> Option<Rc<dyn Stream>> {
        self.stream().filter(|_| self.device.gpu().is_some())
    }

    /// Waits for the task's work so far, and has the rest done at once.
    pub fn stop_deferring(self) -> Result<()> {
        self.task.map_or(Ok(()), Task::finish)
    }

    /// Orders the next operation after the tasks whose use of `range` conflicts with this one.
    #[inline]
    pub fn claim(self, range: Range<usize>, usage: Usage) -> Result<()> {
        let Some(stream) = self.stream() else { return self.device.await_uses(range, usage) };
        stream.claim(range, usage);
        Ok(())
    }

    /// # Safety
    ///
    /// As for [`Device::upload`].
    #[inline]
    pub unsafe fn upload(self, transfers: &[Transfer]) -> Result<()> {
        // SAFETY: the ranges are valid now, and neither way reads the host once it has returned.
        unsafe { self.stream().map_or_else(|| self.device.upload(transfers), |stream| stream.upload(transfers)) }
    }

    /// Adds to the upload of `leaf` at `address` what tasks have yet to copy back to it.
    ///
    /// # Safety
    ///
    /// As for that upload.
    pub unsafe fn forward(self, leaf: &Leaf, address: usize) -> Result<()> {
        // SAFETY: the caller's promise, and the transfer's host side is a stage.
        unsafe { pending::forward(leaf, address, self.task, |transfer| self.device.upload(&[transfer])) }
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
