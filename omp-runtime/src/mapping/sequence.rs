//! Regions that follow each other with nothing between them that could tell whether the earlier ones have ended.
//!
//! They share one batch, and so one wait. The macro says where that is. Nothing is safe because of it: the device orders
//! all other work after a batch's, and a kernel that uses the host's memory is waited for at once.

use std::cell::{Cell, RefCell};
use std::{ptr, thread};

use super::region::Region;
use crate::base::error::{OrRaise, Site};
use crate::device::Batch;

/// Dropping it waits for its regions.
#[derive(Default)]
pub struct Sequence {
    /// With the place of the latest region that has had it.
    batch: RefCell<Option<(Batch, &'static Site)>>,
    /// Whether the types have shown that the code between its regions may tell after all.
    is_broken: Cell<bool>,
}

impl Sequence {
    pub fn new() -> Self {
        Self::default()
    }

    /// Gives a new region the batch of those before it, if they were on the same device.
    #[track_caller]
    pub fn admit(&self, region: &mut Region) {
        let Some(own) = region.batch.as_ref().filter(|own| own.is_deferring() && !self.is_broken.get()) else {
            return self.wait();
        };
        let shared = self.batch.borrow().clone().filter(|(shared, _)| ptr::eq(shared.gpu(), own.gpu()));
        let batch = match shared {
            Some((shared, _)) => shared,
            None => {
                self.wait();
                own.clone()
            }
        };
        batch.start_deferring();
        self.batch.replace(Some((batch.clone(), region.site)));
        (*region.batch, region.is_in_sequence) = (Some(batch), true);
    }

    /// Precedes code that could tell.
    #[track_caller]
    pub fn wait(&self) {
        if let Some((batch, site)) = self.batch.take() {
            batch.wait().or_raise(site);
        }
    }

    /// Precedes an assignment that whoever catches a panic could see.
    #[track_caller]
    pub fn await_panics(&self) {
        if self.batch.borrow().as_ref().is_some_and(|(batch, _)| batch.may_have_panicked()) {
            self.wait();
        }
    }

    /// Precedes a statement that is only arithmetic if the types say so.
    #[track_caller]
    pub fn require(&self, is_arithmetic: bool) {
        if !is_arithmetic {
            self.is_broken.set(true);
            self.wait();
        }
    }
}

impl Drop for Sequence {
    fn drop(&mut self) {
        // Otherwise the batch's own drop waits.
        if !thread::panicking() {
            self.wait();
        }
    }
}
