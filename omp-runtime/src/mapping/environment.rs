//! One device's presence table, and OpenMP's rules for its reference counts.
//!
//! Each operation first checks all its items, then changes the table, and copies last, with the
//! table unlocked. So one that is refused changes nothing.

use std::sync::Arc;

use parking_lot::{Mutex, MutexGuard};
use smallvec::SmallVec;

use super::block::{self, Block, Filling, Storage, describe};
use super::copies::Copies;
use super::route::Route;
use super::table::{Blocks, Entry, Found, Lookup, Table};
use super::trace;
use crate::base::error::{Error, ErrorKind, Result, Site};
use crate::base::settings::settings;
use crate::device::PerDevice;
use crate::device::{Device, Transfer};
use crate::types::Repr;
use crate::types::{Leaf, Static, StaticKind};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Count {
    Finite(usize),
    Static,
    Associated,
}

pub(crate) struct Presence {
    pub count: Count,
    /// The operation that made the block, which tells it from a later one at the same address.
    born: u64,
    /// The last operation that counted it, so that each does so once.
    counted: u64,
}

/// A count that a structured construct holds on a block.
#[derive(Clone, Copy)]
pub(crate) struct Claim {
    start: usize,
    born: u64,
}

pub(crate) type Claims = SmallVec<[Claim; 4]>;

/// Leaves that have no block yet.
pub(super) type Absent<'a> = SmallVec<[&'a Leaf; 8]>;

#[derive(Default)]
pub(crate) struct State {
    pub table: Table<Presence>,
    operations: u64,
    /// How many `DataRegion`s are alive.
    pub open_regions: usize,
}

pub(crate) struct Environment {
    pub device: &'static dyn Device,
    state: Mutex<State>,
    /// Each declared static with its storage here, whether or not it is present.
    pub statics: Vec<(&'static Static, Block)>,
    /// The host's and the device's address of each `indirect` function.
    functions: Vec<(usize, usize)>,
    check: bool,
}

static ENVIRONMENTS: PerDevice<Environment> = PerDevice::new();

impl Environment {
    /// `None` for the host, where mapped items are the originals. A GPU is first touched here, so
    /// that unused ones cost nothing.
    pub fn of(device: &'static dyn Device) -> Result<Option<&'static Self>> {
        let make = || Self::with_statics(device, settings()?.check);
        (!device.is_host()).then(|| ENVIRONMENTS.get_or_make(device, make)).transpose()
    }

    /// Those that a directive has used.
    pub fn all() -> impl Iterator<Item = &'static Self> {
        ENVIRONMENTS.made()
    }

    pub fn new(device: &'static dyn Device, check: bool) -> Self {
        Self { device, state: Mutex::default(), statics: Vec::new(), functions: Vec::new(), check }
    }

    pub fn with_statics(device: &'static dyn Device, check: bool) -> Result<Self> {
        let mut this = Self::new(device, check);
        for item in Static::all() {
            let block = Block {
                host: item.host.addr()..item.host.addr() + item.bytes(),
                device: device.static_address(item)?,
                slack: 0,
                element: item.element,
                name: item.name,
                site: item.site,
                storage: Storage::new(None),
                watch: None,
            };
            if item.kind == StaticKind::Function {
                let mut address = 0_usize;
                // SAFETY: both sides of this static hold one address, and never change.
                unsafe {
                    device.download(&[Transfer::new((&raw mut address).cast(), block.device, size_of::<usize>())])?;
                    this.functions.push((item.host.cast::<usize>().read(), address));
                }
                continue;
            }
            if item.kind == StaticKind::Enter {
                let presence = Presence { count: Count::Static, born: 0, counted: 0 };
                this.state.get_mut().table.insert(block.clone(), presence);
            }
            this.statics.push((item, block));
        }
        if check {
            super::check::report_live_mappings_at_exit();
        }
        Ok(this)
    }

    pub fn function(&self, host: usize) -> Result<usize> {
        let found = self.functions.iter().find(|&&(known, _)| known == host).map(|&(_, device)| device);
        found.ok_or_else(|| {
            Error::new(ErrorKind::Mapping, "it points to a function without `#[declare_target(indirect)]`")
        })
    }

    pub fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock()
    }

    /// Makes `blocks` for absent leaves, and lists the `copies` that must fill them.
    pub(super) fn allocate(
        &self,
        absent: &mut [&Leaf],
        site: &'static Site,
        blocks: &mut Blocks,
        copies: &mut Copies,
    ) -> Result<()> {
        if absent.is_empty() {
            return Ok(());
        }
        absent.sort_unstable_by_key(|leaf| leaf.order());
        let linked = |leaf: &Leaf| {
            self.statics.iter().map(|(_, block)| block).find(|block| block.host.contains(&leaf.host.addr()))
        };
        blocks.add_with((), |add| {
            let add = &mut |block| {
                trace::created(&block);
                add(block);
            };
            absent.iter().filter_map(|leaf| linked(leaf).cloned()).for_each(&mut *add);
            let ordinary = absent.iter().copied().filter(|leaf| linked(leaf).is_none());
            block::allocate(self.device, ordinary, site, self.check, add)
        })?;
        let mut block_at = blocks.cursor();
        for leaf in absent {
            let block = block_at(leaf.host.addr()).expect("it was just allocated");
            block.admit(leaf)?;
            // Fresh memory is a valid value only for plain numbers.
            if leaf.clause.motion.to || leaf.element.repr != Repr::AnyBits {
                copies.push(leaf, block);
            }
        }
        Ok(())
    }

    /// The entry of a data region, or `enter data`.
    ///
    /// # Safety
    ///
    /// The leaves are borrowed.
    pub unsafe fn enter(&self, leaves: &[Leaf], route: Route<'_>) -> Result<Claims> {
        trace::items(leaves);
        let mut state = self.lock();
        let (mut present, mut absent, mut refreshed) = (SmallVec::<[_; 8]>::new(), Absent::new(), Copies::default());
        for leaf in leaves {
            match state.table.holding(leaf)? {
                Some(entry) => {
                    trace::present(leaf, &entry.block);
                    present.push(entry.block.host.start);
                    if leaf.clause.always && leaf.clause.motion.to {
                        refreshed.push(leaf, &entry.block);
                    }
                }
                None => absent.push(require_absent_allowed(leaf)?),
            }
        }
        let (mut new, mut first_copies) = Default::default();
        self.allocate(&mut absent, route.site, &mut new, &mut first_copies)?;

        state.operations += 1;
        let now = state.operations;
        let mut claims = Claims::with_capacity(leaves.len());
        for start in present {
            let Entry { block, state: presence } = state.table.at(start).expect("it was just found");
            if let Count::Finite(count) = &mut presence.count
                && presence.counted != now
            {
                (*count, presence.counted) = (*count + 1, now);
                claims.push(Claim { start, born: presence.born });
                trace::counted(block, presence.count);
            }
        }
        let mut filling = SmallVec::<[Filling; 2]>::new();
        for block in new.into_blocks() {
            // Another thread that finds the block waits here until it is filled.
            if !filling.last().is_some_and(|last| Arc::ptr_eq(Filling::rwlock(last), &block.storage)) {
                filling.extend(block.storage.try_write_arc());
            }
            claims.push(Claim { start: block.host.start, born: now });
            state.table.insert(block, Presence { count: Count::Finite(1), born: now, counted: now });
        }
        drop(state);

        // SAFETY: the caller's promise, and `filling` keeps other threads out.
        let filled = unsafe { first_copies.fill(route) };
        filling.into_iter().for_each(|mut storage| storage.filled = filled.is_ok());
        // SAFETY: the caller's promise; `filling` is released.
        let copied = filled.and_then(|()| unsafe { refreshed.upload(route) });
        copied.inspect_err(|_| self.release(&claims))?;
        Ok(claims)
    }

    /// Gives up claims without copying.
    pub fn release(&self, claims: &[Claim]) {
        let _freed_with_the_table_unlocked = self.lock().lower(claims.iter().map(|&claim| (claim, Lower::ByOne)));
    }

    /// The end of a data region, where `leaves` are what its names hold now.
    ///
    /// # Safety
    ///
    /// The leaves are borrowed.
    pub unsafe fn exit(&self, claims: &[Claim], leaves: &[Leaf], route: Route<'_>) -> Result<()> {
        trace::items(leaves);
        let mut state = self.lock();
        let removed = state.lower(claims.iter().map(|&claim| (claim, Lower::ByOne)));
        let mut copies = Copies::default();
        let listed = state.copies_out(leaves, &removed, &mut copies);
        drop(state);
        // SAFETY: the caller's promise.
        unsafe { listed.and_then(|()| copies.download(route)) }
    }

    /// # Safety
    ///
    /// The leaves are borrowed.
    pub unsafe fn exit_data(&self, leaves: &[Leaf], route: Route<'_>) -> Result<()> {
        trace::items(leaves);
        let mut state = self.lock();
        let mut claims = SmallVec::<[_; 8]>::with_capacity(leaves.len());
        for leaf in leaves {
            let lower = if leaf.clause.delete { Lower::ToZero } else { Lower::ByOne };
            match state.table.holding(leaf)? {
                Some(entry) => claims.push((Claim { start: entry.block.host.start, born: entry.state.born }, lower)),
                None => trace::absent(require_absent_allowed(leaf)?),
            }
        }
        let removed = state.lower(claims.into_iter());
        let mut copies = Copies::default();
        let listed = state.copies_out(leaves, &removed, &mut copies);
        drop(state);
        // SAFETY: the caller's promise.
        unsafe { listed.and_then(|()| copies.download(route)) }
    }

    /// # Safety
    ///
    /// The leaves are borrowed.
    pub unsafe fn update(&self, leaves: &[Leaf], route: Route<'_>) -> Result<()> {
        trace::items(leaves);
        let (mut uploads, mut downloads) = (Copies::default(), Copies::default());
        let state = self.lock();
        for leaf in leaves {
            // A whole name stands for the one part of it that is present.
            match state.table.touching(leaf)? {
                Some(entry) if leaf.clause.motion.to => uploads.push(leaf, &entry.block),
                Some(entry) if leaf.clause.motion.from => downloads.push(leaf, &entry.block),
                Some(_) => {}
                None => trace::absent(require_absent_allowed(leaf)?),
            }
        }
        drop(state);
        // SAFETY: the caller's promise.
        unsafe { uploads.upload(route).and_then(|()| downloads.download(route)) }
    }

    /// Unmaps all but the declared statics, without copying, unless a data region is open.
    pub fn clear(&self) {
        let mut state = self.lock();
        if state.open_regions == 0 {
            let starts: Vec<_> = state.table.entries().map(|entry| entry.block.host.start).collect();
            let remove = |start| {
                state.table.remove_if(start, |entry| entry.state.count != Count::Static).inspect(trace::removed)
            };
            let _freed_with_the_table_unlocked: Vec<_> = starts.into_iter().filter_map(remove).collect();
            drop(state);
        }
    }

    /// The block that holds the byte at `host`.
    pub fn block_at(&self, host: usize) -> Option<Block> {
        match self.lock().table.find(&(host..host.saturating_add(1))) {
            Found::Within(entry) => Some(entry.block.clone()),
            _ => None,
        }
    }

    pub fn associate(&self, leaf: &Leaf, device: usize, site: &'static Site) -> Result<()> {
        let mut state = self.lock();
        match state.table.touching(leaf)? {
            None => {
                let block = Block {
                    host: leaf.range(),
                    device,
                    slack: 0,
                    element: leaf.element,
                    name: leaf.clause.name,
                    site,
                    storage: Storage::new(None),
                    watch: None,
                };
                state.operations += 1;
                let presence = Presence { count: Count::Associated, born: state.operations, counted: 0 };
                trace::created(&block);
                state.table.insert(block, presence);
                Ok(())
            }
            Some(entry) if entry.block.host == leaf.range() && entry.block.device == device => Ok(()),
            Some(entry) => Err(leaf.error(format!("it has other device storage already: {}", entry.block))),
        }
    }

    pub fn disassociate(&self, host: usize) -> Result<()> {
        let mut state = self.lock();
        let unknown = || Error::new(ErrorKind::Mapping, format!("no device storage is associated with {host:#x}"));
        let block = state.table.remove_if(host, |entry| entry.state.count == Count::Associated).ok_or_else(unknown)?;
        trace::removed(&block);
        Ok(())
    }
}

#[derive(Clone, Copy)]
enum Lower {
    ByOne,
    ToZero,
}

impl State {
    /// Lowers the count of each claimed block that still exists, and removes those that reach 0.
    fn lower(&mut self, claims: impl Iterator<Item = (Claim, Lower)>) -> Blocks {
        self.operations += 1;
        let now = self.operations;
        let lower = |(claim, lower): (Claim, Lower)| {
            self.table.remove_if(claim.start, |Entry { block, state }| match state {
                Presence { count: Count::Finite(count), born, counted } if *born == claim.born => {
                    match lower {
                        Lower::ToZero => *count = 0,
                        Lower::ByOne if *counted != now => *count -= 1,
                        Lower::ByOne => {}
                    }
                    *counted = now;
                    match *count {
                        0 => trace::removed(block),
                        count => trace::counted(block, Count::Finite(count)),
                    }
                    *count == 0
                }
                _ => false,
            })
        };
        let mut removed = Blocks::default();
        removed.add(claims.filter_map(lower), ());
        removed
    }

    fn copies_out(&self, leaves: &[Leaf], removed: &Blocks, copies: &mut Copies) -> Result<()> {
        for leaf in leaves.iter().filter(|leaf| leaf.clause.motion.from) {
            if let Some(entry) = removed.holding(leaf)? {
                copies.push(leaf, &entry.block);
            } else if leaf.clause.always
                && let Some(entry) = self.table.holding(leaf)?
            {
                copies.push(leaf, &entry.block);
            }
        }
        Ok(())
    }
}

pub(super) fn require_absent_allowed(leaf: &Leaf) -> Result<&Leaf> {
    if leaf.clause.present {
        return Err(leaf.error(format!("it must be `present`, but is not mapped ({})", describe(&leaf.range()))));
    }
    Ok(leaf)
}
