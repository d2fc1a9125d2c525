//! The data of a `target` construct: its `map` clauses.
//!
//! No directive can stand between a `target` construct's entry and its exit. So it takes no count
//! on present blocks, only keeps them alive, and the blocks that it makes stay out of the
//! presence table. Host threads can then offload overlapping shared slices at once.

use std::cell::RefCell;

use parking_lot::{ReentrantMutex, ReentrantMutexGuard};
use smallvec::SmallVec;

use super::block::Block;
use super::copies::Copies;
use super::directives::Choice;
use super::environment::{Absent, Environment, require_absent_allowed};
use super::list::{Leaves, List};
use super::route::Route;
use super::table::{Blocks, Found, Lookup};
use super::trace;
use crate::base::error::{OrRaise, Result, Site};
use crate::base::trace::Interval;
use crate::device::{Device, Transfer, Usage};
use crate::exec::gpu::Turns;
use crate::task::{Task, Wait, pending};
use crate::types::Map;
use crate::types::{Clause, Leaf};

/// Regions that copy host atomics take turns, or each would overwrite the other's counts.
///
/// A launch may hold storage while it waits for its turn, so exclusive locks come before the turn
/// wherever they can.
static HOST_ATOMICS: ReentrantMutex<()> = ReentrantMutex::new(());

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Origin {
    /// It was present before the construct.
    Present,
    /// The construct made it, and the device has not been able to change it.
    Copied,
    Written,
}

pub struct Region {
    pub(crate) site: &'static Site,
    pub(crate) device: &'static dyn Device,
    pub(crate) environment: Option<&'static Environment>,
    pub(super) blocks: Blocks<Origin, 8>,
    /// See [`GpuLaunch::exposed`](crate::device::GpuLaunch::exposed).
    pub(crate) exposed: RefCell<Vec<usize>>,
    /// For the loop whose sections' copies are being made.
    pub(crate) turns: Turns,
    task: Option<Task>,
    atomics_turn: Option<ReentrantMutexGuard<'static, ()>>,
    _interval: Interval,
}

impl Region {
    #[track_caller]
    pub fn new(site: &'static Site, choice: Choice) -> Self {
        let (target, environment) = choice.resolve().or_raise(site);
        Self {
            site,
            device: target,
            environment,
            blocks: Blocks::default(),
            exposed: RefCell::default(),
            turns: Turns::default(),
            task: None,
            atomics_turn: None,
            _interval: Interval::region(site, target.number(), environment.map(|it| it as _)),
        }
    }

    /// Makes the construct the work of `task`.
    #[track_caller]
    pub fn defer_to(&mut self, task: &Task) {
        self.task.insert(task.clone()).start(self.device).or_raise(self.site);
    }

    pub(crate) fn route(&self) -> Route<'_> {
        Route { device: self.device, site: self.site, task: self.task.as_ref() }
    }

    /// Notes that a kernel gets `address` without a borrow that keeps other threads from changing its memory.
    pub(super) fn expose(&self, address: usize) {
        if self.device.gpu().is_some() && address != 0 {
            self.exposed.borrow_mut().push(address);
        }
    }

    /// Orders the next kernel after the copies of the statics, any of which it may use.
    pub(crate) fn claim_statics(&self) -> Result<()> {
        let statics = self.environment.into_iter().flat_map(|environment| &environment.statics);
        statics
            .into_iter()
            .try_for_each(|(item, block)| self.route().claim(block.device..block.device + item.bytes(), Usage::Read))
    }

    #[track_caller]
    pub fn enter(&mut self, mut list: List<'_>) {
        list.leaves().and_then(|leaves| self.try_enter(leaves)).or_raise(self.site);
    }

    fn try_enter(&mut self, leaves: &mut Leaves) -> Result<()> {
        let Some(environment) = self.environment else { return Ok(()) };
        super::list::keep_separately_mapped(leaves);
        trace::items(leaves);
        let state = environment.lock();
        let (mut present, mut absent, mut refreshed) = (SmallVec::<[_; 8]>::new(), Absent::new(), Copies::default());
        for leaf in &*leaves {
            let Some(entry) = state.table.holding(leaf)? else {
                absent.push(require_absent_allowed(leaf)?);
                continue;
            };
            trace::present(leaf, &entry.block);
            present.push(&entry.block);
            if leaf.clause.always && leaf.clause.motion.to {
                refreshed.push(leaf, &entry.block);
            }
        }
        self.blocks.add(present.into_iter().cloned(), Origin::Present);
        drop(state);
        if leaves.iter().any(|leaf| leaf.is_atomic() && leaf.clause.always) {
            self.take_turn();
        }
        let (mut new, mut copies) = Default::default();
        environment.allocate(&mut absent, self.site, &mut new, &mut copies)?;
        self.blocks.add(new.into_blocks(), Origin::Copied);
        // SAFETY: a list's leaves are borrowed until it is used; no launch holds storage yet.
        unsafe { refreshed.upload(self.route()) }?;
        if absent.iter().any(|leaf| leaf.is_atomic()) {
            self.take_turn();
        }
        // SAFETY: as above, and nothing else has the new blocks.
        unsafe { copies.fill(self.route()) }
    }

    /// Ends the construct; `list` holds its `from` items.
    #[track_caller]
    pub fn exit(self, mut list: List<'_>) {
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
        // SAFETY: a list's leaves are borrowed until it is used.
        unsafe { copies.download(self.route()) }.or_raise(self.site);
    }

    /// Keeps other regions from copying host atomics until this one ends. False if it did so already.
    pub(super) fn take_turn(&mut self) -> bool {
        let is_new = self.atomics_turn.is_none();
        self.atomics_turn.get_or_insert_with(|| HOST_ATOMICS.lock());
        is_new
    }

    /// The block that holds `leaf`, if any, and whether it may differ from the host's memory.
    fn block_of(&self, leaf: &Leaf) -> Result<Option<(Block, bool)>> {
        let Some(environment) = self.environment else { return Ok(None) };
        Ok(match self.blocks.holding(leaf)? {
            Some(entry) => Some((entry.block.clone(), entry.state != Origin::Copied)),
            None => environment.lock().table.holding(leaf)?.map(|entry| (entry.block.clone(), true)),
        })
    }

    /// Overwrites `value`, a copy of the plain `place`, with what the device would read there.
    ///
    /// # Safety
    ///
    /// `value` is valid for writes of a `T`.
    pub(crate) unsafe fn refresh<T: Map<M>, M>(&self, place: *const T, value: *mut T, clause: Clause) -> Result<()> {
        let leaf = Leaf::of::<T, M>(place, clause);
        match self.block_of(&leaf)? {
            Some((block, true)) => {
                let _held = block.hold()?;
                block.watch.iter().for_each(|watch| watch.kernel_use(&leaf, self.site));
                Interval::name_next_copy([clause.name]);
                let transfer = Transfer::new(value.cast(), block.translate(place.addr()), leaf.bytes);
                // SAFETY: the caller's promise, and the block holds a `T` there.
                unsafe { self.device.download(&[transfer]) }
            }
            None if self.environment.is_some() && clause.present => require_absent_allowed(&leaf).map(drop),
            _ => {
                if pending::any() {
                    // SAFETY: the caller's promise.
                    unsafe { pending::overlay(&leaf, value.cast()) };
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
        let leaf = Leaf {
            bytes: run.len() * size_of::<T>(),
            ..Leaf::of(run.cast::<T>(), Clause::new(name, crate::types::Motion::TOFROM))
        };
        let block = if leaf.bytes == 0 { None } else { self.block_of(&leaf)? };
        let Some((block, _)) = block else {
            // SAFETY: the caller's promise.
            unsafe {
                if pending::any() {
                    pending::land([&leaf], Wait::All);
                }
                change(&mut *run);
            }
            return Ok(());
        };
        self.mark_written(&block);
        let _held = block.hold()?;
        let mut values = Box::<[T]>::new_uninit_slice(run.len());
        let transfer = [Transfer::new(values.as_mut_ptr().cast(), block.translate(run.addr()), leaf.bytes)];
        // SAFETY: the block holds these plain values, which no other thread can name meanwhile.
        unsafe {
            self.device.download(&transfer)?;
            change(&mut *std::ptr::slice_from_raw_parts_mut(transfer[0].host.cast(), run.len()));
            self.device.upload(&transfer)
        }
    }

    pub(super) fn mark_written(&mut self, block: &Block) {
        if let Some(entry) = self.blocks.at(block.host.start).filter(|entry| entry.state == Origin::Copied) {
            entry.state = Origin::Written;
        }
    }
}
