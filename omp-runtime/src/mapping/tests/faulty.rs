//! A device that fails when it is told to, and lets other threads run in each call.

use std::cell::Cell;
use std::rc::Rc;
use std::sync::atomic::{AtomicUsize, Ordering};

use shuttle::{thread, thread_local};

use crate::base::error::{Error, ErrorKind, Result};
use crate::device::{Device, HostMemory, Immediate, Stream, Transfer};
use crate::types::Static;

const MEMORY: HostMemory = HostMemory { name: "faulty", number: 0 };

thread_local! {
    /// How many more of this thread's calls succeed before one fails.
    static FUSE: Cell<Option<u32>> = const { Cell::new(None) };
}

/// Has a call of this thread fail after this many, or none.
pub fn set_fuse(calls: Option<u32>) {
    FUSE.with(|fuse| fuse.set(calls));
}

pub fn is_injected(error: &Error) -> bool {
    error.to_string().ends_with("injected")
}

#[derive(Default)]
pub struct Faulty {
    pub allocations: AtomicUsize,
}

fn burn(kind: ErrorKind) -> Result<()> {
    thread::yield_now();
    let left = FUSE.with(Cell::get);
    set_fuse(left.and_then(|left| left.checked_sub(1)));
    if left == Some(0) { Err(Error::new(kind, "injected")) } else { Ok(()) }
}

impl Device for Faulty {
    fn name(&self) -> &str {
        MEMORY.name
    }

    fn number(&self) -> i32 {
        0
    }

    fn stream(&'static self) -> Result<Rc<dyn Stream>> {
        Ok(Rc::new(Immediate(self)))
    }

    fn allocate(&self, bytes: usize) -> Result<usize> {
        burn(ErrorKind::OutOfMemory)?;
        self.allocations.fetch_add(1, Ordering::Relaxed);
        MEMORY.allocate(bytes)
    }

    unsafe fn free(&self, address: usize, bytes: usize) {
        self.allocations.fetch_sub(1, Ordering::Relaxed);
        // SAFETY: the host's memory has the same contract.
        unsafe { MEMORY.free(address, bytes) }
    }

    unsafe fn upload(&self, transfers: &[Transfer]) -> Result<()> {
        // SAFETY: the host's memory has the same contract.
        transfers.chunks(1).try_for_each(|one| burn(ErrorKind::Driver).and_then(|()| unsafe { MEMORY.upload(one) }))
    }

    unsafe fn download(&self, transfers: &[Transfer]) -> Result<()> {
        // SAFETY: the host's memory has the same contract.
        transfers.chunks(1).try_for_each(|one| burn(ErrorKind::Driver).and_then(|()| unsafe { MEMORY.download(one) }))
    }

    fn static_address(&self, item: &'static Static) -> Result<usize> {
        MEMORY.static_address(item)
    }

    fn reaches_host_memory(&self) -> bool {
        false
    }
}
