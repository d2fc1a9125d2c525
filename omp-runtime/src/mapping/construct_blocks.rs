//! The blocks that one `target` construct, or one of its launches, keeps alive.

use smallvec::SmallVec;

use super::block::Block;
use super::lookup::{Entry, Lookup};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Origin {
    /// It was present before the construct.
    Present,
    /// The construct made it, and the device has not been able to change it.
    Copied,
    Written,
}

/// The first few need no allocation.
#[derive(Default)]
pub(super) struct ConstructBlocks(SmallVec<[Entry<Origin>; 8]>);

impl Lookup<Origin> for ConstructBlocks {
    #[inline]
    fn ending_after(&self, address: usize) -> impl Iterator<Item = &Entry<Origin>> {
        self.0[self.0.partition_point(|entry| entry.block.host.end <= address)..].iter()
    }
}

impl ConstructBlocks {
    /// A [`sort`](Self::sort) must follow before any search.
    #[inline]
    pub fn push(&mut self, block: Block, state: Origin) {
        self.0.push(Entry { block, state });
    }

    /// Of blocks that overlap, only the first in memory stays.
    #[inline]
    pub fn sort(&mut self) {
        if !self.0.is_sorted_by(|a, b| a.block.host.end <= b.block.host.start) {
            self.0.sort_unstable_by_key(|entry| entry.block.host.start);
            self.0.dedup_by(|later, earlier| later.block.host.start < earlier.block.host.end);
        }
    }

    /// Takes over those that `other` has made itself.
    #[inline]
    pub fn adopt_new(&mut self, other: &mut Self) {
        self.0.extend(other.0.drain(..).filter(|entry| entry.state != Origin::Present));
        self.sort();
    }

    #[inline]
    pub fn note_write(&mut self, start: usize) {
        if let Ok(index) = self.0.binary_search_by_key(&start, |entry| entry.block.host.start)
            && self.0[index].state == Origin::Copied
        {
            self.0[index].state = Origin::Written;
        }
    }
}
