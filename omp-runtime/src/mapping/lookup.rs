//! How a leaf stands to a set of disjoint blocks.

use std::ops::Range;

use super::block::{Block, describe};
use crate::base::error::{Error, Result};
use crate::types::Leaf;

pub(crate) struct Entry<State> {
    pub block: Block,
    pub state: State,
}

pub(super) enum Found<'a, State> {
    Absent,
    /// One block holds all of it.
    Within(&'a Entry<State>),
    /// One block holds a part of it.
    Partly(&'a Entry<State>),
    Spanning(&'a Entry<State>, &'a Entry<State>),
}

/// How much of a leaf a block must hold to stand for it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Extent {
    Whole,
    AnyPart,
}

pub(super) trait Lookup<State: 'static> {
    /// The entries that end after `address`, in rising order.
    fn ending_after(&self, address: usize) -> impl Iterator<Item = &Entry<State>>;

    #[inline]
    fn find(&self, range: &Range<usize>) -> Found<'_, State> {
        let mut overlapping = self.ending_after(range.start).take_while(|entry| entry.block.host.start < range.end);
        match overlapping.next() {
            None => Found::Absent,
            Some(one) if one.block.host.start <= range.start && range.end <= one.block.host.end => Found::Within(one),
            Some(first) => overlapping.next().map_or(Found::Partly(first), |next| Found::Spanning(first, next)),
        }
    }

    /// The one entry that stands for `leaf`, or `None` if no part of it is here.
    #[inline(always)]
    fn entry_for(&self, leaf: &Leaf, extent: Extent) -> Result<Option<&Entry<State>>> {
        match self.find(&leaf.range()) {
            Found::Absent => Ok(None),
            Found::Partly(entry) if extent == Extent::Whole => Err(overlap(leaf, &entry.block, None)),
            Found::Within(entry) | Found::Partly(entry) => entry.block.admit(leaf).map(|()| Some(entry)),
            Found::Spanning(first, next) => Err(overlap(leaf, &first.block, Some(&next.block))),
        }
    }
}

#[cold]
fn overlap(leaf: &Leaf, first: &Block, next: Option<&Block>) -> Error {
    let item = describe(&leaf.range());
    leaf.error(match next {
        None => format!("it ({item}) overlaps only in part the mapping of {first}"),
        Some(next) => format!("it ({item}) spans two mappings: {first}, and {next}"),
    })
}

/// The error for an absent leaf, if its clause says `present`.
#[inline]
pub(super) fn allow_absence(leaf: &Leaf) -> Result<()> {
    if leaf.clause.present { Err(absence(leaf)) } else { Ok(()) }
}

#[cold]
pub(super) fn absence(leaf: &Leaf) -> Error {
    leaf.error(format!("it must be `present`, but is not mapped ({})", describe(&leaf.range())))
}
