//! Work that a device does later than it is asked to.

use std::any::Any;
use std::ops::Range;
use std::rc::Rc;

use super::{Device, GpuLaunch, Transfer};
use crate::base::error::Result;

/// What work does to a range of device memory.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Usage {
    Read,
    Write,
}

/// Keeps the runtime's own host memory alive, into which a download goes.
pub(crate) type Stage = Rc<dyn Any>;

/// The operations of one task. They run in order, and after all earlier work on the device that
/// conflicts with them. None touches the caller's host memory once it has returned, and device
/// memory that is freed meanwhile outlives them.
pub(crate) trait Stream: Any {
    /// Makes what follows wait for what `earlier` has been given.
    fn follow(&self, earlier: &dyn Stream) -> Result<()>;

    /// Tells of memory that the next operation uses, beyond what its transfers name.
    fn claim(&self, range: Range<usize>, usage: Usage);

    /// # Safety
    ///
    /// Each range is valid on both sides now.
    unsafe fn upload(&self, transfers: &[Transfer]) -> Result<()>;

    /// Points the host side of each transfer into the result, where its bytes are after [`wait`](Self::wait).
    ///
    /// # Safety
    ///
    /// Each range is valid on the device now.
    unsafe fn download(&self, transfers: &mut [Transfer]) -> Result<Stage>;

    /// Copies from memory that the device reaches without help: a `stage`, or else its own.
    ///
    /// # Safety
    ///
    /// Each range is valid on both sides now.
    unsafe fn forward(&self, transfers: &[Transfer], stage: Option<&Stage>) -> Result<()>;

    /// Launches a kernel, which leaves its output at the device address `result`.
    ///
    /// # Safety
    ///
    /// `launch.parameters` are what that kernel expects, and what it uses has been claimed.
    unsafe fn run(&self, launch: GpuLaunch<'_>, result: usize) -> Result<()>;

    /// How many bytes its uploads hold on the host.
    fn staged_bytes(&self) -> usize;

    fn is_done(&self) -> bool;

    /// Waits for the device, and leaves the rest to [`wait`](Self::wait). That may spare earlier streams their calls.
    fn await_end(&self) {}

    /// Waits for all operations, and gives the first failure. No other may follow.
    fn wait(&self) -> Result<()>;
}

/// The stream of an emulated device. It works at once, but stages its downloads as a GPU's does,
/// so that a missing wait shows.
pub(crate) struct Immediate(pub &'static dyn Device);

impl Stream for Immediate {
    fn follow(&self, _: &dyn Stream) -> Result<()> {
        Ok(())
    }

    fn claim(&self, _: Range<usize>, _: Usage) {}

    unsafe fn upload(&self, transfers: &[Transfer]) -> Result<()> {
        // SAFETY: the copy is made at once, while the ranges are valid.
        unsafe { self.0.upload(transfers) }
    }

    unsafe fn download(&self, transfers: &mut [Transfer]) -> Result<Stage> {
        let mut stage = Vec::<u8>::with_capacity(transfers.iter().map(|transfer| transfer.bytes).sum());
        let mut next = stage.as_mut_ptr();
        for transfer in &mut *transfers {
            (transfer.host, next) = (next, next.wrapping_add(transfer.bytes));
        }
        // SAFETY: the caller's promise, and the stage has room for all.
        unsafe { self.0.download(transfers) }?;
        Ok(Rc::new(stage))
    }

    unsafe fn forward(&self, transfers: &[Transfer], _: Option<&Stage>) -> Result<()> {
        // SAFETY: the caller's promise; this device's memory is the host's.
        unsafe { self.0.upload(transfers) }
    }

    unsafe fn run(&self, _: GpuLaunch<'_>, _: usize) -> Result<()> {
        unreachable!("only a GPU is given launches")
    }

    fn staged_bytes(&self) -> usize {
        0
    }

    fn is_done(&self) -> bool {
        true
    }

    fn wait(&self) -> Result<()> {
        Ok(())
    }
}
