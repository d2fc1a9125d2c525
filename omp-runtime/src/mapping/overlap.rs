//! Leaves the large copies of a loop to its launch, which [overlaps](crate::device::Overlap) them with the kernel.

use std::mem;

use super::captures::{Captures, Use};
use super::construct_blocks::Origin;
use super::lookup::{Found, Lookup};
use super::region::Region;
use crate::device::{Batch, Flow, LARGE, Overlap, Sweep, Transfer};
use crate::task::pending;
use crate::types::{Leaf, Repr};

/// What a launch has been told of its loop.
#[derive(Default)]
pub(super) struct Sweeps {
    steps: usize,
    /// The rows, each with the indices that the steps use, from its first on the device.
    rows: Vec<(&'static str, Sweep)>,
    /// The large blocks that are copied back after this launch.
    returning: Vec<Transfer>,
}

impl Region {
    /// Lets the construct's launch see to the copies of its items.
    ///
    /// # Safety
    ///
    /// The construct is that launch alone, which borrows each item, and none is moved or freed before that.
    pub unsafe fn leave_copies_to_launch(&mut self) {
        self.leaves_copies_to_launch = true;
        self.postpone_uploads();
    }

    pub(crate) fn postpone_uploads(&self) {
        self.route().batch().into_iter().for_each(Batch::start_postponing);
    }

    /// Whether its launch may copy back `leaf`, which it would otherwise do itself.
    pub(super) fn lets_launch_return(&self, leaf: &Leaf) -> bool {
        self.leaves_copies_to_launch
            && leaf.clause.motion.from
            && matches!(self.blocks.find(&leaf.range()), Found::Within(entry) if entry.state != Origin::Present)
    }
}

impl Captures<'_> {
    /// Notes that the construct's or the launch's own block for `leaf`, which the kernel writes, is all copied back.
    pub(super) fn note_returning(&mut self, leaf: &Leaf, device: usize) {
        let is_postponing = || self.region.batch().is_some_and(Batch::is_postponing);
        if leaf.bytes >= LARGE && leaf.element.repr == Repr::AnyBits && !pending::any() && is_postponing() {
            self.sweeps.returning.push(Transfer::new(leaf.host, device, leaf.bytes));
        }
    }

    pub(crate) fn has_large_copies(&self) -> bool {
        self.region.batch().is_some_and(|batch| batch.has_postponed() || !self.sweeps.returning.is_empty())
    }

    pub(crate) fn note_sweeps(&mut self, steps: usize, rows: &[(&'static str, Option<Sweep>)]) {
        self.sweeps.steps = steps;
        self.sweeps.rows = rows.iter().filter_map(|&(name, sweep)| Some((name, sweep?))).collect();
    }

    /// The copies that the launch must or may make, once it has all its variables.
    pub(crate) fn take_overlap(&mut self) -> Option<Overlap> {
        let uploads = self.region.batch()?.stop_postponing();
        let mut downloads = mem::take(&mut self.sweeps.returning);
        // A region that fails after its kernel, for a change of shape or a conflict over atomics, has had no effect.
        downloads.retain(|_| !self.has_images() && !self.region.atomics_turn.is_taken());
        let is_among = |all: &[Transfer], one: &Transfer| all.iter().any(|it| it.on_device() == one.on_device());
        let flow = |transfer: &Transfer| Flow {
            transfer: *transfer,
            sweep: self.sweep_over(transfer),
            uploads: is_among(&uploads, transfer),
            downloads: is_among(&downloads, transfer),
        };
        let flows: Vec<_> =
            downloads.iter().chain(uploads.iter().filter(|it| !is_among(&downloads, it))).map(flow).collect();
        (!flows.is_empty()).then_some(Overlap { steps: self.sweeps.steps, flows })
    }

    /// It is known if the kernel reaches these bytes through one row only.
    fn sweep_over(&self, transfer: &Transfer) -> Option<Sweep> {
        let bytes = transfer.on_device();
        let sole = |is_wanted: &dyn Fn(&Use) -> bool| {
            let mut found = self.uses.iter().filter(|it| is_wanted(it));
            found.next().filter(|_| found.next().is_none())
        };
        let row = sole(&|it| it.range.start < bytes.end && bytes.start < it.range.end)?;
        let (_, sweep) = self.sweeps.rows.iter().find(|&&(name, _)| name == row.name)?;
        sole(&|it| it.name == row.name)?;
        sweep.in_bytes(row.element_size? as i64, row.range.start.wrapping_sub(bytes.start) as i64)
    }

    /// Notes the downloads that the launch has made.
    pub(crate) fn note_returns(&mut self, overlap: Overlap) {
        let returned = overlap.flows.iter().filter(|flow| flow.downloads).map(|flow| flow.transfer);
        self.returning.omit(returned.clone());
        if self.region.leaves_copies_to_launch {
            self.region.returned.extend(returned);
        }
    }
}
