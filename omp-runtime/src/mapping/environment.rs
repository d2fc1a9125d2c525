//! One device's data environment: its presence table, and what the program has declared for it.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::ops::{Deref, DerefMut, Range};
use std::sync::Arc;

use super::block::Block;
use super::counts::{Claim, Count, Departure, Presence};
use super::lookup::{Entry, Extent, Found, Lookup};
use super::packing::Packing;
use super::storage::Label;
use super::table::Table;
use super::{check, lifetime, trace};
use crate::base::error::{Error, ErrorKind, Result, Site};
use crate::base::marks::Marks;
use crate::base::settings::settings;
use crate::base::sync::{Mutex, MutexGuard, thread_local};
use crate::device::{Device, PerDevice, Transfer};
use crate::types::{Leaf, Static, StaticKind};

pub(crate) struct Environment {
    pub device: &'static dyn Device,
    state: Mutex<State>,
    /// Where the table's blocks start.
    marks: Arc<Marks>,
    /// Each declared static with its storage here, whether or not it is present.
    pub statics: Vec<(&'static Static, Block)>,
    linked: Vec<Block>,
    /// The host's and the device's address of each `indirect` function.
    functions: Vec<(usize, usize)>,
    pub(super) is_checked: bool,
}

pub(super) struct State {
    pub table: Table<Presence>,
    /// How many `DataRegion`s are alive.
    pub open_regions: usize,
    /// The blocks that have left their addresses under open regions.
    pub departed: BTreeMap<Claim, Departure>,
}

static ENVIRONMENTS: PerDevice<Environment> = PerDevice::new();

thread_local! {
    static HOLDS_A_TABLE: Cell<bool> = const { Cell::new(false) };
}

pub(super) struct Locked<'a>(MutexGuard<'a, State>);

impl Environment {
    /// `None` for the host, where mapped items are the originals. A GPU is first touched here, so
    /// that unused ones cost nothing.
    #[inline]
    pub fn of(device: &'static dyn Device) -> Result<Option<&'static Self>> {
        if device.is_host() {
            return Ok(None);
        }
        lifetime::end_with_returned_frames();
        ENVIRONMENTS.get_or_make(device, || Self::start(device)).map(Some)
    }

    /// Those that a directive has used.
    #[inline]
    pub fn all() -> impl Iterator<Item = &'static Self> {
        ENVIRONMENTS.made()
    }

    pub(super) fn new(device: &'static dyn Device, is_checked: bool) -> Self {
        let marks = Arc::<Marks>::default();
        let state =
            Mutex::new(State { table: Table::new(Arc::clone(&marks)), open_regions: 0, departed: BTreeMap::new() });
        Self { device, state, marks, statics: Vec::new(), linked: Vec::new(), functions: Vec::new(), is_checked }
    }

    fn start(device: &'static dyn Device) -> Result<Self> {
        let mut this = Self::new(device, settings()?.check);
        Static::all().try_for_each(|item| this.declare(item))?;
        if this.is_checked {
            check::report_live_mappings_at_exit();
        }
        lifetime::watch_deallocations();
        Ok(this)
    }

    fn declare(&mut self, item: &'static Static) -> Result<()> {
        let (host, label) = (item.host.addr(), Label { name: item.name, element: item.element });
        let block = Block::foreign(host..host + item.bytes(), self.device.static_address(item)?, label, item.site);
        match item.kind {
            StaticKind::Enter => {
                self.state.get_mut().table.insert(Entry { block: block.clone(), state: Presence::new(Count::Static) });
            }
            StaticKind::Link => self.linked.push(block.clone()),
            StaticKind::Function => {
                let mut address = 0_usize;
                // SAFETY: both sides of this static hold one address, and never change.
                unsafe {
                    self.device.download(&[Transfer::new(
                        (&raw mut address).cast(),
                        block.device,
                        size_of::<usize>(),
                    )])?;
                    self.functions.push((item.host.cast::<usize>().read(), address));
                }
                return Ok(());
            }
        }
        self.statics.push((item, block));
        Ok(())
    }

    pub(super) fn function(&self, host: usize) -> Result<usize> {
        let found = self.functions.iter().find(|&&(known, _)| known == host).map(|&(_, device)| device);
        found.ok_or_else(|| {
            Error::new(ErrorKind::Mapping, "it points to a function without `#[declare_target(indirect)]`")
        })
    }

    pub(super) fn packing(&self) -> Packing<'_> {
        Packing { linked: &self.linked, is_watched: self.is_checked }
    }

    #[inline]
    pub(super) fn lock(&self) -> Locked<'_> {
        let state = self.state.lock();
        HOLDS_A_TABLE.with(|holds| holds.set(true));
        Locked(state)
    }

    /// The state, if a block starts in `range`. It takes no lock to say that none does.
    #[inline]
    pub(super) fn lock_if_mapped(&self, range: &Range<usize>) -> Option<Locked<'_>> {
        // What the runtime frees under the lock is its own, even if a block has outlived an earlier owner there.
        (self.marks.any_in(range) && !HOLDS_A_TABLE.with(Cell::get)).then(|| self.lock())
    }

    /// The block that holds all of `leaf`, or `None` if no part of it is present.
    pub(super) fn block_for(&self, leaf: &Leaf, extent: Extent) -> Result<Option<Block>> {
        Ok(self.lock().table.entry_for(leaf, extent)?.map(|entry| entry.block.clone()))
    }

    pub(super) fn has_part_of(&self, range: &std::ops::Range<usize>) -> bool {
        !matches!(self.lock().table.find(range), Found::Absent)
    }

    /// The block that holds the byte at `host`.
    pub fn block_at(&self, host: usize) -> Option<Block> {
        match self.lock().table.find(&(host..host.saturating_add(1))) {
            Found::Within(entry) => Some(entry.block.clone()),
            _ => None,
        }
    }

    pub fn has_open_regions(&self) -> bool {
        self.lock().open_regions > 0
    }

    /// Unmaps all but the declared statics, without copying, unless a data region is open.
    pub fn clear(&self) {
        let mut state = self.lock();
        let starts = state.table.entries().filter(|_| state.open_regions == 0).map(|entry| entry.block.host.start);
        let starts: Vec<_> = starts.collect();
        let remove = |start| state.table.remove_if(start, |entry| entry.state.count != Count::Static);
        let removed: Vec<_> = starts.into_iter().filter_map(remove).collect();
        drop(state);
        removed.iter().for_each(|entry| trace::removed(&entry.block));
    }

    pub fn associate(&self, leaf: &Leaf, device: usize, site: &'static Site) -> Result<()> {
        let mut state = self.lock();
        match state.table.entry_for(leaf, Extent::AnyPart)? {
            None => {
                let block = Block::foreign(leaf.range(), device, Label::of(leaf), site);
                trace::created(&block);
                state.table.insert(Entry { block, state: Presence::new(Count::Associated) });
                Ok(())
            }
            Some(entry) if entry.block.host == leaf.range() && entry.block.device == device => Ok(()),
            Some(entry) => Err(leaf.error(format!("it has other device storage already: {}", entry.block))),
        }
    }

    pub fn disassociate(&self, host: usize) -> Result<()> {
        let removed = self.lock().table.remove_if(host, |entry| entry.state.count == Count::Associated);
        let unknown = || Error::new(ErrorKind::Mapping, format!("no device storage is associated with {host:#x}"));
        removed.map(|entry| trace::removed(&entry.block)).ok_or_else(unknown)
    }
}

impl Deref for Locked<'_> {
    type Target = State;

    #[inline]
    fn deref(&self) -> &State {
        &self.0
    }
}

impl DerefMut for Locked<'_> {
    #[inline]
    fn deref_mut(&mut self) -> &mut State {
        &mut self.0
    }
}

impl Drop for Locked<'_> {
    #[inline]
    fn drop(&mut self) {
        HOLDS_A_TABLE.with(|holds| holds.set(false));
    }
}
