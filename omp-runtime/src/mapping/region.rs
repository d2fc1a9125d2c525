//! The data of a `target` construct: its `map` clauses.

use std::cell::RefCell;
use std::mem::ManuallyDrop;

use super::acquire::Keeper;
use super::atomics::{AtomicChanges, Turn};
use super::block::Block;
use super::construct_blocks::{ConstructBlocks, Origin};
use super::copies::Copies;
use super::counts::CountedAtomics;
use super::directives::Choice;
use super::environment::Environment;
use super::list::{Leaves, List};
use super::lookup::{Extent, Found, Lookup, allow_absence};
use super::trace;
use crate::base::drop_here;
use crate::base::error::{OrRaise, Result, Site};
use crate::base::requirement::Requirement;
use crate::base::trace::Interval;
use crate::device::{Batch, Device, Transfer, Usage};
use crate::exec::gpu::Turns;
use crate::task::{Route, Task, Wait, pending};
use crate::types::{Clause, Leaf, Map, Motion};

pub struct Region {
    pub(crate) site: &'static Site,
    pub(crate) device: &'static dyn Device,
    pub(crate) environment: Option<&'static Environment>,
    pub(super) blocks: ManuallyDrop<ConstructBlocks>,
    /// See [`GpuLaunch::exposed`](crate::device::GpuLaunch::exposed).
    pub(crate) exposed: RefCell<Vec<usize>>,
    /// For the loop whose sections' copies are being made.
    pub(crate) turns: Turns,
    pub(super) leaves_copies_to_launch: bool,
    /// The downloads of its items that the launch has made.
    pub(super) returned: ManuallyDrop<Vec<Transfer>>,
    task: ManuallyDrop<Option<Task>>,
    /// Each region on a GPU has one, for the work that is not its task's.
    pub(super) batch: ManuallyDrop<Option<Batch>>,
    /// Whether that outlives it, in a [`Sequence`](super::Sequence).
    pub(super) is_in_sequence: bool,
    atomics: ManuallyDrop<CountedAtomics>,
    pub(super) atomics_turn: ManuallyDrop<Turn>,
    interval: ManuallyDrop<Interval>,
}

drop_here!(Region: batch, blocks, returned, task, atomics, atomics_turn, interval);

/// The kernels that a region has not waited for.
pub struct QueuedKernels(Option<Batch>);

impl QueuedKernels {
    pub(crate) fn wait(self) -> Result<()> {
        self.0.map_or(Ok(()), |batch| batch.wait())
    }
}

impl Region {
    #[track_caller]
    pub fn new(site: &'static Site, choice: Choice) -> Self {
        let (device, environment) = choice.resolve().or_raise(site);
        let this = Self::on(site, device, environment);
        // Its kernels then use the host's memory, which they may borrow no longer than a launch does.
        if this.batch.is_some() && Requirement::shares_host_memory() {
            this.route().stop_deferring().or_raise(site);
        }
        this
    }

    #[inline]
    pub(super) fn on(
        site: &'static Site,
        device: &'static dyn Device,
        environment: Option<&'static Environment>,
    ) -> Self {
        Self {
            site,
            device,
            environment,
            blocks: Default::default(),
            exposed: RefCell::default(),
            turns: Turns::default(),
            leaves_copies_to_launch: false,
            returned: Default::default(),
            task: Default::default(),
            batch: ManuallyDrop::new(device.gpu().map(Batch::new)),
            is_in_sequence: false,
            atomics: Default::default(),
            atomics_turn: Default::default(),
            interval: ManuallyDrop::new(Interval::region(site, device.number(), environment.map(|it| it as _))),
        }
    }

    /// Makes the construct the work of `task`.
    #[track_caller]
    pub fn defer_to(&mut self, task: &Task) {
        self.task.insert(task.clone()).start(self.device).or_raise(self.site);
    }

    pub(crate) fn batch(&self) -> Option<&Batch> {
        self.batch.as_ref()
    }

    pub fn queued_kernels(&self) -> QueuedKernels {
        QueuedKernels((*self.batch).clone())
    }

    pub(crate) fn route(&self) -> Route<'_> {
        Route { device: self.device, site: self.site, task: self.task.as_ref(), batch: self.batch.as_ref() }
    }

    /// Notes that a kernel gets `address` without a borrow that keeps other threads from changing its memory.
    pub(super) fn expose(&self, address: usize) {
        if self.device.gpu().is_some() && address != 0 {
            self.exposed.borrow_mut().push(address);
        }
    }

    /// Orders the next kernel after the copies of the statics, any of which it may use.
    pub(super) fn claim_statics(&self) -> Result<()> {
        let statics = self.environment.into_iter().flat_map(|environment| &environment.statics);
        statics
            .into_iter()
            .try_for_each(|(item, block)| self.route().claim(block.device..block.device + item.bytes(), Usage::Read))
    }

    #[track_caller]
    pub fn enter(&mut self, mut list: List<'_>) {
        self.enter_leaves(list.separate_leaves().or_raise(self.site));
    }

    /// Maps those of the items of which no part is on the device, so that no launch has to. Atomics are left to those.
    #[track_caller]
    pub fn enter_absent(&mut self, mut list: List<'_>) {
        let Some(environment) = self.environment else { return };
        let is_absent = |leaf: &&Leaf| {
            !leaf.is_atomic()
                && matches!(self.blocks.find(&leaf.range()), Found::Absent)
                && !environment.has_part_of(&leaf.range())
        };
        let absent: Leaves = list.separate_leaves().or_raise(self.site).iter().filter(is_absent).copied().collect();
        self.enter_leaves(&absent);
    }

    /// They are a list's, and so are borrowed.
    #[track_caller]
    fn enter_leaves(&mut self, leaves: &[Leaf]) {
        let Some(environment) = self.environment else { return };
        trace::items(leaves);
        let route =
            Route { device: self.device, site: self.site, task: self.task.as_ref(), batch: self.batch.as_ref() };
        // SAFETY: a list's leaves are borrowed until it is used.
        unsafe {
            environment.acquire(
                leaves,
                Extent::Whole,
                Keeper::Construct(&mut self.blocks, &mut self.atomics),
                &mut self.atomics_turn,
                route,
            )
        }
        .or_raise(self.site);
        // The clauses and headers come next. In a sequence they are known to be arithmetic.
        self.batch.iter().filter(|_| !self.is_in_sequence).for_each(|batch| batch.expect_other_libraries());
    }

    /// Finds or makes the blocks for a launch's leaves, which the construct has none for.
    ///
    /// # Safety
    ///
    /// The leaves are borrowed.
    #[inline]
    pub(super) unsafe fn acquire(&mut self, leaves: &[Leaf], extent: Extent, keeper: Keeper<'_>) -> Result<()> {
        let environment = self.environment.expect("only private items are copied on the host");
        let route =
            Route { device: self.device, site: self.site, task: self.task.as_ref(), batch: self.batch.as_ref() };
        // SAFETY: the leaves are borrowed.
        unsafe { environment.acquire(leaves, extent, keeper, &mut self.atomics_turn, route) }
    }

    /// Ends the construct; `list` holds its `from` items.
    #[track_caller]
    pub fn exit(mut self, mut list: List<'_>) {
        if self.environment.is_none() {
            return;
        }
        let mut copies = Copies::default();
        let leaves = list.leaves().or_raise(self.site);
        trace::items(leaves);
        for leaf in leaves.iter().filter(|leaf| leaf.clause.motion.from) {
            if let Found::Within(entry) = self.blocks.find(&leaf.range())
                && (leaf.clause.always || entry.state != Origin::Present)
            {
                copies.push(leaf, &entry.block);
            }
        }
        copies.omit(self.returned.iter().copied());
        // SAFETY: a list's leaves are borrowed until it is used.
        unsafe { copies.download(self.route(), AtomicChanges::all_or_none()) }.or_raise(self.site);
        let route =
            Route { device: self.device, site: self.site, task: self.task.as_ref(), batch: self.batch.as_ref() };
        // SAFETY: the list has borrowed these again.
        unsafe { self.atomics.exit_among(leaves, route) }.or_raise(self.site);
        self.end();
    }

    /// Ends a construct that has no `from` item.
    #[track_caller]
    pub fn end(self) {
        if !self.is_in_sequence {
            self.route().await_batch().or_raise(self.site);
        }
    }

    /// The block that holds `leaf`, if any, and whether it may differ from the host's memory.
    fn block_of(&self, leaf: &Leaf) -> Result<Option<(Block, bool)>> {
        let Some(environment) = self.environment else { return Ok(None) };
        Ok(match self.blocks.entry_for(leaf, Extent::Whole)? {
            Some(entry) => Some((entry.block.clone(), entry.state != Origin::Copied)),
            None => environment.block_for(leaf, Extent::Whole)?.map(|block| (block, true)),
        })
    }

    /// Whether the device may read something other than the host does in any part of `leaf`, whatever its type.
    pub(crate) fn may_differ(&self, leaf: &Leaf) -> bool {
        let Some(environment) = self.environment else { return false };
        let range = leaf.range();
        let mut own = self.blocks.ending_after(range.start).take_while(|entry| entry.block.host.start < range.end);
        own.any(|entry| entry.state != Origin::Copied)
            || environment.has_part_of(&range)
            || (pending::any() && pending::overlap(leaf))
    }

    /// Overwrites `value`, a copy of the plain `place`, with what the device would read there.
    ///
    /// # Safety
    ///
    /// `value` is valid for writes of a `T`.
    #[inline]
    pub(crate) unsafe fn refresh<T: Map<M>, M>(&self, place: *const T, value: *mut T, clause: Clause) -> Result<()> {
        // SAFETY: the leaf is a `T`, and `value` has room for one.
        unsafe { self.read_leaf(Leaf::of::<T, M>(place, clause), value.cast()) }
    }

    /// # Safety
    ///
    /// `value` is valid for writes of the leaf's bytes.
    unsafe fn read_leaf(&self, leaf @ Leaf { clause, .. }: Leaf, value: *mut u8) -> Result<()> {
        match self.block_of(&leaf)? {
            Some((block, true)) => {
                let steady = self.route().batch().filter(|_| !block.may_be_written());
                if steady.is_none() {
                    self.route().await_batch()?;
                }
                let _held = block.storage.hold(clause.name)?;
                block.check_use(&leaf, self.site);
                Interval::name_next_copy([clause.name]);
                let transfer = Transfer::new(value, block.translate(leaf.host.addr()), leaf.bytes);
                let on_device = block.device..block.device + block.host.len();
                // SAFETY: `value` has room for the leaf, which the block holds there.
                unsafe {
                    match steady {
                        Some(batch) => batch.read_steady(block.storage.serial, on_device, transfer),
                        None => self.device.download(&[transfer]),
                    }
                }
            }
            None if self.environment.is_some() && clause.present => allow_absence(&leaf),
            _ => {
                if pending::any() {
                    // SAFETY: `value` has room for the leaf.
                    unsafe { pending::overlay(&leaf, value) };
                }
                Ok(())
            }
        }
    }

    /// Changes the plain values at `run` where the device would: in its copy if there is one.
    ///
    /// # Safety
    ///
    /// `run` is borrowed exclusively.
    pub(crate) unsafe fn modify<T: Map>(
        &mut self,
        run: *mut [T],
        name: &'static str,
        change: impl FnOnce(&mut [T]),
    ) -> Result<()> {
        let leaf =
            Leaf { bytes: run.len() * size_of::<T>(), ..Leaf::of(run.cast::<T>(), Clause::new(name, Motion::TOFROM)) };
        let block = if leaf.bytes == 0 { None } else { self.block_of(&leaf)? };
        let Some((block, _)) = block else {
            // SAFETY: the run is borrowed exclusively.
            unsafe {
                if pending::any() {
                    pending::land([&leaf], Wait::All);
                }
                change(&mut *run);
            }
            return Ok(());
        };
        self.note_write(&block);
        self.route().await_batch()?;
        let _held = block.storage.hold(name)?;
        let mut values = Box::<[T]>::new_uninit_slice(run.len());
        let transfer = [Transfer::new(values.as_mut_ptr().cast(), block.translate(run.addr()), leaf.bytes)];
        // SAFETY: the block holds these plain values, which no other thread can name meanwhile.
        unsafe {
            self.device.download(&transfer)?;
            change(&mut *std::ptr::slice_from_raw_parts_mut(transfer[0].host.cast(), run.len()));
            self.device.upload(&transfer)
        }
    }

    pub(super) fn note_write(&mut self, block: &Block) {
        block.storage.set_written(block.device, true);
        self.blocks.note_write(block.host.start);
    }
}
