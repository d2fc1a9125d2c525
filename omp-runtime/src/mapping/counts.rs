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
use super::lookup::{Entry, Extent, Found, Lookup, allow_absence};
use super::storage::Storage;
use super::trace;
use crate::base::error::Result;
use crate::task::Route;
use crate::types::Leaf;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd)]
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
    /// Tells the block from itself before it was moved.
    moves: u16,
}

impl Claim {
    #[inline]
    pub fn on(block: &Block) -> Self {
        Self { start: block.host.start, storage: block.storage.serial, moves: block.moves }
    }
}

/// What has become of a claimed block whose memory was freed or reallocated.
pub(super) struct Departure {
    pub host: Range<usize>,
    pub moved_to: Option<Claim>,
    /// How many of its regions have yet to end.
    pub regions: u32,
}

pub(super) type Claims = SmallVec<[Claim; 4]>;

impl Environment {
    /// The entry of a data region, or `enter data`.
    ///
    /// # Safety
    ///
    /// The leaves are borrowed, and in rising order.
    pub(super) unsafe fn enter(&'static self, leaves: &[Leaf], lifespan: Lifespan, route: Route<'_>) -> Result<Claims> {
        trace::items(leaves);
        let (mut claims, mut turn) = (Claims::new(), Turn::default());
        // SAFETY: the leaves are borrowed.
        unsafe { self.acquire(leaves, Extent::Whole, Keeper::Table(lifespan, &mut claims), &mut turn, route) }
            .inspect_err(|_| self.release(&claims, lifespan))?;
        Ok(claims)
    }

    /// Gives up claims without copying.
    pub(super) fn release(&self, claims: &[Claim], lifespan: Lifespan) {
        let (mut unmapped, mut state) = (Unmapped::default(), self.lock());
        for &claim in claims {
            let start = state.lower(claim, lifespan);
            unmapped.remove_if_unused(&mut state, start);
        }
        drop(state);
    }

    /// The end of a data region, where `leaves` are what its names hold now.
    ///
    /// # Safety
    ///
    /// The leaves are borrowed, exclusively where they say `from` and are not atomic.
    pub(super) unsafe fn exit(&self, claims: &[Claim], leaves: &[Leaf], route: Route<'_>) -> Result<()> {
        let mut turn = Turn::default();
        // Atomics that others still count on do not travel.
        let may_copy = |state: &State, leaf: &Leaf| {
            leaf.clause.always
                || !matches!(state.table.find(&leaf.range()), Found::Within(it) if it.state.count > Count::Finite(1))
        };
        let mut state = self.lock_in_turn(&mut turn, leaves, may_copy);
        let starts: SmallVec<[_; 4]> = claims.iter().map(|&claim| state.lower(claim, Lifespan::Structured)).collect();
        let (mut copies, mut unmapped) = (Copies::default(), Unmapped::default());
        let listed = leaves.iter().filter(|leaf| leaf.clause.motion.from).try_for_each(|leaf| {
            let entry = state.table.entry_for(leaf, Extent::Whole)?.filter(|entry| entry.is_copied_back_to(leaf));
            entry.into_iter().for_each(|entry| copies.push(leaf, &entry.block));
            Ok(())
        });
        starts.into_iter().for_each(|start| unmapped.remove_if_unused(&mut state, start));
        drop(state);
        // SAFETY: the leaves are borrowed, exclusively where they are written.
        listed.and_then(|()| unsafe { copies.download(route, AtomicChanges::default()) })
    }

    /// # Safety
    ///
    /// As for [`exit`](Self::exit), and the leaves are in rising order.
    pub(super) unsafe fn exit_data(&self, leaves: &[Leaf], route: Route<'_>) -> Result<()> {
        trace::items(leaves);
        let mut turn = Turn::default();
        let mut state = self.lock_in_turn(&mut turn, leaves, |_, _| true);
        for leaf in leaves {
            if state.table.entry_for(leaf, Extent::Whole)?.is_none() {
                allow_absence(leaf)?;
                trace::absent(leaf);
            }
        }
        let (mut rest, mut copies, mut unmapped) = (leaves, Copies::default(), Unmapped::default());
        while let Some(first) = rest.first() {
            let Some(entry) = state.table.holding(first.host.addr()) else {
                rest = &rest[1..];
                continue;
            };
            let count = rest.iter().take_while(|leaf| leaf.host.addr() < entry.block.host.end).count();
            let own = rest.split_off(..count).expect("they were counted");
            if let Count::Finite(count) = &mut entry.state.count
                && own.iter().any(|leaf| leaf.clause.delete)
            {
                *count = 1;
            }
            entry.lower(Lifespan::Dynamic);
            own.iter().filter(|leaf| entry.is_copied_back_to(leaf)).for_each(|leaf| copies.push(leaf, &entry.block));
            let start = entry.block.host.start;
            unmapped.remove_if_unused(&mut state, start);
        }
        drop(state);
        // SAFETY: the leaves are borrowed, exclusively where they are written.
        unsafe { copies.download(route, AtomicChanges::default()) }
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

    /// The host ranges of the claimed blocks that have left them, in rising order.
    pub(super) fn departed_among(&self, claims: &[Claim]) -> Vec<Range<usize>> {
        let state = self.lock();
        let mut ranges: Vec<_> =
            claims.iter().filter_map(|claim| Some(state.departed.get(claim)?.host.clone())).collect();
        ranges.sort_unstable_by_key(|range| range.start);
        ranges
    }

    /// Locks the table, after taking the turn if the directive `may_copy` an atomic leaf.
    #[inline]
    pub(super) fn lock_in_turn(
        &self,
        turn: &mut Turn,
        leaves: &[Leaf],
        may_copy: impl Fn(&State, &Leaf) -> bool,
    ) -> Locked<'_> {
        let state = self.lock();
        if !leaves.iter().any(|leaf| leaf.is_atomic() && may_copy(&state, leaf)) {
            return state;
        }
        drop(state);
        turn.take();
        self.lock()
    }
}

impl State {
    #[inline]
    pub(super) fn claimed(&mut self, claim: Claim) -> Option<&mut Entry<Presence>> {
        self.table.holding(claim.start).filter(|entry| Claim::on(&entry.block) == claim)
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

    /// Gives the address at which the block starts now, if it is still there.
    fn lower(&mut self, mut claim: Claim, lifespan: Lifespan) -> usize {
        while lifespan == Lifespan::Structured
            && let btree_map::Entry::Occupied(mut departure) = self.departed.entry(claim)
        {
            departure.get_mut().regions -= 1;
            let moved_to =
                if departure.get().regions == 0 { departure.remove().moved_to } else { departure.get().moved_to };
            let Some(next) = moved_to else { break };
            claim = next;
        }
        self.claimed(claim).into_iter().for_each(|entry| entry.lower(lifespan));
        claim.start
    }
}

impl Entry<Presence> {
    #[inline]
    fn lower(&mut self, lifespan: Lifespan) {
        let Count::Finite(count) = &mut self.state.count else { return };
        *count -= 1;
        self.state.regions -= u32::from(lifespan == Lifespan::Structured);
        if *count == 0 { trace::removed(&self.block) } else { trace::counted(&self.block, self.state.count) }
    }

    /// After the count has been lowered.
    #[inline]
    fn is_copied_back_to(&self, leaf: &Leaf) -> bool {
        leaf.clause.motion.from && (leaf.clause.always || self.state.count == Count::Finite(0))
    }
}

/// The storage of removed blocks, which is let go only when the table is unlocked.
#[derive(Default)]
struct Unmapped(SmallVec<[Arc<Storage>; 4]>);

impl Unmapped {
    #[inline]
    fn remove_if_unused(&mut self, state: &mut State, start: usize) {
        if let Some(Entry { block, .. }) = state.table.remove_if(start, |entry| entry.state.count == Count::Finite(0))
            && !self.0.last().is_some_and(|last| Arc::ptr_eq(last, &block.storage))
        {
            self.0.push(block.storage);
        }
    }
}

/// The counts that a `target` construct has on present atomics. If it has the last, it copies them back.
#[derive(Default)]
pub(super) struct CountedAtomics {
    environment: Option<&'static Environment>,
    claims: Claims,
    leaves: SmallVec<[Leaf; 1]>,
}

impl CountedAtomics {
    pub fn count(&mut self, environment: &'static Environment, state: &mut State, claim: Claim, leaf: Leaf) {
        self.environment = Some(environment);
        if self.claims.last() != Some(&claim) && state.raise(claim, Lifespan::Structured) {
            self.claims.push(claim);
        }
        // The construct makes the copies of `always` itself.
        self.leaves.extend((!leaf.clause.always).then_some(leaf));
    }

    /// Ends the counts, where `leaves` are what the construct's items hold now.
    ///
    /// # Safety
    ///
    /// The leaves are borrowed.
    pub unsafe fn exit_among(&mut self, leaves: &[Leaf], route: Route<'_>) -> Result<()> {
        let is_due = |leaf: &&Leaf| self.environment.is_some() && leaf.is_atomic() && !leaf.clause.always;
        self.leaves = leaves.iter().filter(is_due).copied().collect();
        // SAFETY: they are borrowed.
        unsafe { self.exit(route) }
    }

    /// # Safety
    ///
    /// The atomics are still borrowed.
    #[inline]
    pub unsafe fn exit(&mut self, route: Route<'_>) -> Result<()> {
        let Some(environment) = self.environment.take() else { return Ok(()) };
        // SAFETY: atomics may be written through any borrow.
        unsafe { environment.exit(&self.claims, &self.leaves, route) }
    }
}

impl Drop for CountedAtomics {
    #[inline]
    fn drop(&mut self) {
        self.environment.iter().for_each(|environment| environment.release(&self.claims, Lifespan::Structured));
    }
}
