//! OpenMP's presence counts, and the directives that change them.
//!
//! Each block in the table has one count. An entry raises it by one, however many of its leaves lie in the block, and
//! gets a [`Claim`]. An exit lowers it by one, and `delete` to 0; a block at 0 is copied back and removed. A claim names
//! the block's storage too, so one on a block that has gone does nothing to a later block at the same address.
//!
//! A directive first checks all its leaves, then changes the table, and copies last, with the table unlocked. So one
//! that is refused changes nothing, and an entry whose copy fails gives its claims up again.

use std::collections::btree_map;
use std::ops::Range;
use std::sync::Arc;

use smallvec::SmallVec;

use super::acquire::Keeper;
use super::atomics::{AtomicChanges, Turn};
use super::block::Block;
use super::copies::Copies;
use super::environment::{Environment, Locked, State};
use super::lookup::{Entry, Extent, Lookup, allow_absence};
use super::storage::Storage;
use super::trace;
use crate::base::error::Result;
use crate::task::Route;
use crate::types::Leaf;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Count {
    Finite(u32),
    Static,
    Associated,
}

/// What will lower a count again.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Lifespan {
    /// The end of a region, by its claims.
    Structured,
    /// An `exit data`, by its leaves.
    Dynamic,
}

pub(super) struct Presence {
    pub count: Count,
    /// How many open regions have a claim on it.
    pub regions: u32,
}

impl Presence {
    pub fn new(count: Count) -> Self {
        Self { count, regions: 0 }
    }

    /// False if the count is infinite.
    #[inline]
    pub fn raise(&mut self, lifespan: Lifespan) -> bool {
        let Count::Finite(count) = &mut self.count else { return false };
        *count = count.saturating_add(1);
        self.regions += u32::from(lifespan == Lifespan::Structured);
        true
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Claim {
    pub start: usize,
    storage: u64,
}

impl Claim {
    #[inline]
    pub fn on(block: &Block) -> Self {
        Self { start: block.host.start, storage: block.storage.serial }
    }
}

pub(super) type Claims = SmallVec<[Claim; 4]>;

impl Environment {
    /// The entry of a data region, or `enter data`.
    ///
    /// # Safety
    ///
    /// The leaves are borrowed, and in rising order.
    pub(super) unsafe fn enter(&self, leaves: &[Leaf], lifespan: Lifespan, route: Route<'_>) -> Result<Claims> {
        trace::items(leaves);
        let (mut claims, mut turn) = (Claims::new(), Turn::default());
        // SAFETY: the leaves are borrowed.
        unsafe { self.acquire(leaves, Extent::Whole, Keeper::Table(lifespan, &mut claims), &mut turn, route) }
            .inspect_err(|_| self.release(&claims, lifespan))?;
        Ok(claims)
    }

    /// Gives up claims without copying.
    pub(super) fn release(&self, claims: &[Claim], lifespan: Lifespan) {
        let mut state = self.lock();
        claims.iter().for_each(|&claim| state.lower(claim, lifespan));
        state.remove_unused(claims);
    }

    /// The end of a data region, where `leaves` are what its names hold now.
    ///
    /// # Safety
    ///
    /// The leaves are borrowed, exclusively where they say `from` and are not atomic.
    pub(super) unsafe fn exit(&self, claims: &[Claim], leaves: &[Leaf], route: Route<'_>) -> Result<()> {
        trace::items(leaves);
        let mut turn = Turn::default();
        turn.take_for(leaves);
        let mut state = self.lock();
        claims.iter().for_each(|&claim| state.lower(claim, Lifespan::Structured));
        // SAFETY: the contract is the same.
        unsafe { state.copy_back_and_remove(claims, leaves, route) }
    }

    /// # Safety
    ///
    /// As for [`exit`](Self::exit), and the leaves are in rising order.
    pub(super) unsafe fn exit_data(&self, leaves: &[Leaf], route: Route<'_>) -> Result<()> {
        trace::items(leaves);
        let mut turn = Turn::default();
        turn.take_for(leaves);
        let mut state = self.lock();
        let (mut claims, mut deleted) = (Claims::with_capacity(leaves.len()), Claims::new());
        for leaf in leaves {
            let Some(entry) = state.table.entry_for(leaf, Extent::Whole)? else {
                allow_absence(leaf)?;
                trace::absent(leaf);
                continue;
            };
            let claim = Claim::on(&entry.block);
            if claims.last() != Some(&claim) {
                claims.push(claim);
            }
            if leaf.clause.delete {
                deleted.push(claim);
            }
        }
        for claim in deleted {
            if let Some(Presence { count: Count::Finite(count), .. }) = state.claimed(claim).map(|it| &mut it.state) {
                *count = 1;
            }
        }
        claims.iter().for_each(|&claim| state.lower(claim, Lifespan::Dynamic));
        // SAFETY: the leaves are borrowed as it needs.
        unsafe { state.copy_back_and_remove(&claims, leaves, route) }
    }

    /// # Safety
    ///
    /// As for [`exit`](Self::exit).
    pub(super) unsafe fn update(&self, leaves: &[Leaf], route: Route<'_>) -> Result<()> {
        trace::items(leaves);
        let (mut uploads, mut downloads) = (Copies::default(), Copies::default());
        let state = self.lock();
        for leaf in leaves {
            // A whole name stands for the one part of it that is present.
            match state.table.entry_for(leaf, Extent::AnyPart)? {
                Some(entry) if leaf.clause.motion.to => uploads.push(leaf, &entry.block),
                Some(entry) if leaf.clause.motion.from => downloads.push(leaf, &entry.block),
                Some(_) => {}
                None => allow_absence(leaf).map(|()| trace::absent(leaf))?,
            }
        }
        drop(state);
        // SAFETY: the leaves are borrowed, exclusively where they are written.
        unsafe { uploads.upload(route).and_then(|()| downloads.download(route, AtomicChanges::default())) }
    }

    /// The host ranges of the claimed blocks that have ended with their memory.
    pub(super) fn freed_among(&self, claims: &[Claim]) -> Vec<Range<usize>> {
        let state = self.lock();
        claims.iter().filter_map(|claim| state.freed.get(claim)).map(|(range, _)| range.clone()).collect()
    }
}

impl State {
    #[inline]
    pub(super) fn claimed(&mut self, claim: Claim) -> Option<&mut Entry<Presence>> {
        self.table.at(claim.start).filter(|entry| Claim::on(&entry.block) == claim)
    }

    /// False if the count is infinite.
    pub(super) fn raise(&mut self, claim: Claim, lifespan: Lifespan) -> bool {
        let Some(Entry { block, state }) = self.claimed(claim) else { return false };
        let is_counted = state.raise(lifespan);
        if is_counted {
            trace::counted(block, state.count);
        }
        is_counted
    }

    #[inline]
    fn lower(&mut self, claim: Claim, lifespan: Lifespan) {
        let ended_regions = u32::from(lifespan == Lifespan::Structured);
        if let Some(Entry { block, state }) = self.claimed(claim) {
            let Count::Finite(count) = &mut state.count else { return };
            (*count, state.regions) = (*count - 1, state.regions - ended_regions);
            if *count == 0 { trace::removed(block) } else { trace::counted(block, state.count) }
        } else if let btree_map::Entry::Occupied(mut freed) = self.freed.entry(claim) {
            freed.get_mut().1 -= ended_regions;
            if freed.get().1 == 0 {
                freed.remove();
            }
        }
    }
}

impl Locked<'_> {
    /// Removes the claimed blocks whose count is 0, unlocks the table, and only then lets their storage go.
    fn remove_unused(mut self, claims: &[Claim]) {
        let mut storages = SmallVec::<[Arc<Storage>; 4]>::new();
        for claim in claims {
            if let Some(Entry { block, .. }) =
                self.table.remove_if(claim.start, |it| it.state.count == Count::Finite(0))
                && !storages.last().is_some_and(|last| Arc::ptr_eq(last, &block.storage))
            {
                storages.push(block.storage);
            }
        }
        drop(self);
    }

    /// # Safety
    ///
    /// As for [`Environment::exit`].
    unsafe fn copy_back_and_remove(self, claims: &[Claim], leaves: &[Leaf], route: Route<'_>) -> Result<()> {
        let mut copies = Copies::default();
        let listed = leaves.iter().filter(|leaf| leaf.clause.motion.from).try_for_each(|leaf| {
            let is_due = |entry: &&Entry<Presence>| leaf.clause.always || entry.state.count == Count::Finite(0);
            self.table.entry_for(leaf, Extent::Whole)?.filter(is_due).inspect(|entry| copies.push(leaf, &entry.block));
            Ok(())
        });
        self.remove_unused(claims);
        // SAFETY: the leaves are borrowed, exclusively where they are written.
        listed.and_then(|()| unsafe { copies.download(route, AtomicChanges::default()) })
    }
}
