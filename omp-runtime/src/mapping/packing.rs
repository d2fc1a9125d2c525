//! Lays out and allocates the blocks for leaves that have none.
//!
//! Small blocks share an allocation, so that many of them travel in one copy. The layout is worked out twice, to size
//! the allocations and to make the blocks, since that is quicker than to store it.

use std::iter;
use std::ops::Range;
use std::sync::Arc;

use smallvec::SmallVec;

use super::block::Block;
use super::check::Watch;
use super::copies::Copies;
use super::storage::{BLOCK_ALIGN, Label, Labels, Storage};
use crate::base::error::Result;
use crate::task::Route;
use crate::types::{ALIGN, Leaf, Repr};

/// Blocks below this size share an allocation, until that has the second size.
const SMALL_BLOCK: usize = 64 << 10;
const FULL_ALLOCATION: usize = 4 << 20;

/// What decides where new blocks go.
#[derive(Clone, Copy)]
pub(super) struct Packing<'a> {
    /// The `link` statics, whose storage exists already.
    pub linked: &'a [Block],
    /// Whether `OMPX_CHECK` watches each, for which it needs an allocation to itself.
    pub is_watched: bool,
}

/// Storage whose blocks nobody has yet.
pub(super) struct NewStorage<'a> {
    packing: Packing<'a>,
    leaves: &'a [&'a Leaf],
    pub storages: SmallVec<[Arc<Storage>; 2]>,
}

/// Where one block goes. Leaves that overlap, as shared slices may, share it.
struct Slot<'a> {
    leaves: &'a [&'a Leaf],
    host: Range<usize>,
    linked: Option<&'a Block>,
    /// Storages are numbered in the order of their first slots.
    storage: usize,
    offset: usize,
    lead: usize,
}

impl<'a> Packing<'a> {
    pub fn allocate(self, leaves: &'a mut [&Leaf], route: Route<'_>) -> Result<NewStorage<'a>> {
        leaves.sort_unstable_by_key(|leaf| leaf.order());
        // For each storage its first slot, and the offsets of its last.
        let mut plans = SmallVec::<[(Slot<'_>, Range<usize>, Labels); 2]>::new();
        for slot in self.slots(leaves) {
            let (leaf, number, offsets) = (slot.leaves[0], slot.storage, slot.offset..slot.offset + slot.host.len());
            if number == plans.len() {
                plans.push((slot, 0..0, Labels::new()));
            }
            let (_, last, labels) = &mut plans[number];
            *last = offsets;
            if !labels.iter().any(|label| label.is_of(leaf)) {
                labels.push(Label::of(leaf));
            }
        }
        let make = |(first, last, labels): (Slot<'_>, Range<usize>, Labels)| {
            if let Some(block) = first.linked {
                return Ok(Arc::new(Storage::foreign(
                    block.storage.device.clone(),
                    *block.label(),
                    block.storage.site,
                )));
            }
            let clause = first.leaves[0].clause;
            let allocation = route.allocate(last.end).map_err(|error| error.about(clause.name))?;
            let mut storage = Storage::owning(allocation, last.start, labels, route.site);
            storage.watch = self.is_watched.then(|| Watch::new(storage.device.clone(), clause, route.site));
            Ok(Arc::new(storage))
        };
        Ok(NewStorage { packing: self, leaves, storages: plans.into_iter().map(make).collect::<Result<_>>()? })
    }

    /// The leaves are in rising order.
    #[inline]
    fn slots(self, mut leaves: &'a [&'a Leaf]) -> impl Iterator<Item = Slot<'a>> {
        // The storage that takes small blocks, with the bytes that it has given out.
        let (mut storages, mut shared) = (0, None::<(usize, usize)>);
        iter::from_fn(move || {
            let first = leaves.first()?;
            let linked = self.linked.iter().find(|block| block.host.contains(&first.host.addr()));
            let (mut host, mut count) = (linked.map_or(first.range(), |block| block.host.clone()), 1);
            while let Some(next) = leaves.get(count).filter(|next| next.host.addr() < host.end) {
                (host.end, count) = (host.end.max(next.range().end), count + 1);
            }
            let is_small = host.len() < SMALL_BLOCK && linked.is_none() && !self.is_watched;
            let (storage, used) = shared.filter(|&(_, used)| is_small && used < FULL_ALLOCATION).unwrap_or_else(|| {
                storages += 1;
                (storages - 1, 0)
            });
            // Whole cache lines matter only to arrays that fill several.
            let align = if host.len() >= 4 * ALIGN { ALIGN } else { first.element.align.max(BLOCK_ALIGN) };
            let offset = (used + align - 1) & !(align - 1);
            if is_small {
                shared = Some((storage, offset + host.len()));
            }
            Some(Slot { leaves: leaves.split_off(..count)?, host, linked, storage, offset, lead: offset - used })
        })
    }
}

impl NewStorage<'_> {
    /// Gives each block to `keep`, in rising order, and lists the copies that must fill them.
    #[inline]
    pub fn distribute(&self, mut keep: impl FnMut(Block)) -> Result<Copies> {
        let mut copies = Copies::default();
        for Slot { leaves, host, storage, offset, lead, .. } in self.packing.slots(self.leaves) {
            let storage = Arc::clone(&self.storages[storage]);
            // A static has only its own.
            let label = storage.labels.iter().position(|label| label.is_of(leaves[0])).unwrap_or(0) as u32;
            let block =
                Block { host, device: storage.device.start + offset, storage, label, lead: lead as u16, moves: 0 };
            for leaf in leaves {
                block.admit(leaf)?;
                // Fresh memory is a valid value only for plain numbers.
                if leaf.clause.motion.to || leaf.element.repr != Repr::AnyBits {
                    copies.push(leaf, &block);
                }
            }
            keep(block);
        }
        Ok(copies)
    }
}
