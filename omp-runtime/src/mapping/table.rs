//! Disjoint host ranges, in order.

use std::collections::{BTreeMap, btree_map};
use std::ops::Range;

use smallvec::SmallVec;

use super::block::{Block, describe};
use crate::base::error::Result;
use crate::types::Leaf;

const SLOTS_WORTH_FREEING: usize = 4096;

pub(crate) struct Entry<State> {
    pub block: Block,
    pub state: State,
}

/// How a range stands to a table.
pub(crate) enum Found<E> {
    Absent,
    /// One block holds all of it.
    Within(E),
    /// One block holds a part of it.
    Partly(E),
    Spanning(E, E),
}

pub(crate) trait Lookup<State: 'static> {
    /// Last first.
    fn overlapping(&self, range: Range<usize>) -> impl Iterator<Item = &Entry<State>>;

    fn find(&self, range: &Range<usize>) -> Found<&Entry<State>> {
        let mut overlapping = self.overlapping(range.clone());
        match overlapping.next() {
            None => Found::Absent,
            Some(last) if last.block.host.start <= range.start && range.end <= last.block.host.end => {
                Found::Within(last)
            }
            Some(last) => overlapping.next().map_or(Found::Partly(last), |before| Found::Spanning(before, last)),
        }
    }

    /// The entry that holds all of `leaf`, or `None` if no part of it is here.
    fn holding(&self, leaf: &Leaf) -> Result<Option<&Entry<State>>> {
        match self.find(&leaf.range()) {
            Found::Partly(Entry { block, .. }) => {
                let item = describe(&leaf.range());
                Err(leaf.error(format!("it ({item}) overlaps only in part the mapping of {block}")))
            }
            found => found.only(leaf),
        }
    }

    /// The one entry that holds all or a part of `leaf`.
    fn touching(&self, leaf: &Leaf) -> Result<Option<&Entry<State>>> {
        self.find(&leaf.range()).only(leaf)
    }
}

impl<'a, State> Found<&'a Entry<State>> {
    fn only(self, leaf: &Leaf) -> Result<Option<&'a Entry<State>>> {
        match self {
            Self::Absent => Ok(None),
            Self::Within(entry) | Self::Partly(entry) => entry.block.admit(leaf).map(|()| Some(entry)),
            Self::Spanning(a, b) => {
                let item = describe(&leaf.range());
                Err(leaf.error(format!("it ({item}) spans two mappings: {}, and {}", a.block, b.block)))
            }
        }
    }
}

/// A device's blocks, which come and go one by one.
pub(crate) struct Table<State> {
    /// Each block's end and slot, by its start. The entries stay out of it, so that it is dense.
    index: BTreeMap<usize, (usize, usize)>,
    slots: Vec<Option<Entry<State>>>,
    vacant: Vec<usize>,
}

impl<State> Default for Table<State> {
    fn default() -> Self {
        Self { index: BTreeMap::new(), slots: Vec::new(), vacant: Vec::new() }
    }
}

impl<State: 'static> Lookup<State> for Table<State> {
    fn overlapping(&self, Range { start, end }: Range<usize>) -> impl Iterator<Item = &Entry<State>> {
        let near = self.index.range(..end).rev().take_while(move |&(_, &(end, _))| end > start);
        near.filter_map(|(_, &(_, slot))| self.slots[slot].as_ref())
    }
}

impl<State> Table<State> {
    /// The entry that starts at `start`.
    pub fn at(&mut self, start: usize) -> Option<&mut Entry<State>> {
        self.slots[self.index.get(&start)?.1].as_mut()
    }

    /// Adds a block that overlaps none here.
    pub fn insert(&mut self, block: Block, state: State) {
        let slot = self.vacant.pop().unwrap_or_else(|| {
            self.slots.push(None);
            self.slots.len() - 1
        });
        self.index.insert(block.host.start, (block.host.end, slot));
        self.slots[slot] = Some(Entry { block, state });
    }

    /// Removes the block that starts at `start`, if `wanted` says so.
    pub fn remove_if(&mut self, start: usize, wanted: impl FnOnce(&mut Entry<State>) -> bool) -> Option<Block> {
        let btree_map::Entry::Occupied(indexed) = self.index.entry(start) else { return None };
        let entry = self.slots[indexed.get().1].take_if(wanted)?;
        self.vacant.push(indexed.remove().1);
        if self.index.is_empty() && self.slots.len() > SLOTS_WORTH_FREEING {
            *self = Self::default();
        }
        Some(entry.block)
    }

    pub fn entries(&self) -> impl Iterator<Item = &Entry<State>> {
        self.index.values().filter_map(|&(_, slot)| self.slots[slot].as_ref())
    }
}

/// One directive's blocks, which come in batches. The first `INLINE` need no allocation.
pub(crate) struct Blocks<State = (), const INLINE: usize = 1>(SmallVec<[Entry<State>; INLINE]>);

impl<State, const INLINE: usize> Default for Blocks<State, INLINE> {
    fn default() -> Self {
        Self(SmallVec::new_const())
    }
}

impl<State: 'static, const INLINE: usize> Lookup<State> for Blocks<State, INLINE> {
    fn overlapping(&self, Range { start, end }: Range<usize>) -> impl Iterator<Item = &Entry<State>> {
        let before = &self.0[..self.0.partition_point(|entry| entry.block.host.start < end)];
        before.iter().rev().take_while(move |entry| entry.block.host.end > start)
    }
}

impl<State: Copy, const INLINE: usize> Blocks<State, INLINE> {
    pub fn at(&mut self, start: usize) -> Option<&mut Entry<State>> {
        let index = self.0.binary_search_by_key(&start, |entry| entry.block.host.start).ok()?;
        self.0.get_mut(index)
    }

    /// Adds the blocks that `make` gives to its argument. Of those that overlap, only the first in
    /// memory stays.
    pub fn add_with<R>(&mut self, state: State, make: impl FnOnce(&mut dyn FnMut(Block)) -> R) -> R {
        let outcome = make(&mut |block| self.0.push(Entry { block, state }));
        if !self.0.is_sorted_by(|a, b| a.block.host.end <= b.block.host.start) {
            self.0.sort_unstable_by_key(|entry| entry.block.host.start);
            self.0.dedup_by(|later, earlier| later.block.host.start < earlier.block.host.end);
        }
        outcome
    }

    pub fn add(&mut self, blocks: impl Iterator<Item = Block>, state: State) {
        self.add_with(state, |add| blocks.for_each(add));
    }

    /// The block that starts last at or before each of a rising series of addresses.
    pub fn cursor<'a>(&'a self) -> impl FnMut(usize) -> Option<&'a Block> {
        let mut passed = 0;
        move |address| {
            passed += self.0[passed..].iter().take_while(|entry| entry.block.host.start <= address).count();
            self.0[..passed].last().map(|entry| &entry.block)
        }
    }

    pub fn into_blocks(self) -> impl Iterator<Item = Block> {
        self.0.into_iter().map(|entry| entry.block)
    }
}
