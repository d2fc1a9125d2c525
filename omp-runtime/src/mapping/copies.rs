//! The copies between leaves and their blocks.

use std::ptr;
use std::sync::Arc;

use smallvec::{SmallVec, smallvec};

use super::atomics::AtomicChanges;
use super::block::Block;
use super::storage::Storage;
use crate::base::error::Result;
use crate::base::trace::Interval;
use crate::device::{Batch, Downloads, Transfer, Usage};
use crate::task::{Route, pending};
use crate::types::{Clause, Element, Leaf, Repr, Static};

/// How far back a new copy looks for its like.
const RECENT: usize = 8;

/// Copies that one directive has decided on, to be made once the table is unlocked.
#[derive(Default)]
pub(super) struct Copies {
    groups: SmallVec<[Group; 2]>,
    /// What each transfer's tag stands for.
    items: SmallVec<[(&'static Element, Clause); 2]>,
}

/// Copies that a device can be given at once.
struct Group {
    storage: Arc<Storage>,
    /// The host may touch atomics only atomically, so they go through a buffer.
    is_atomic: bool,
    transfers: SmallVec<[Transfer; 1]>,
}

impl Group {
    /// Atomics come first, so that a conflict over them can leave all else as it was.
    fn order(&self) -> (bool, u64) {
        (!self.is_atomic, self.storage.serial)
    }

    /// The transfers, with their host sides at their own offsets in `buffer`.
    fn through(&self, buffer: &mut [u64]) -> Vec<Transfer> {
        let start = buffer.as_mut_ptr().cast::<u8>();
        let moved = |it: &Transfer| Transfer { host: start.wrapping_add(it.device - self.storage.device.start), ..*it };
        self.transfers.iter().map(moved).collect()
    }
}

impl Copies {
    /// Adds the part of `leaf` that lies in `block`.
    #[inline(always)]
    pub fn push(&mut self, leaf: &Leaf, block: &Block) {
        let is_item =
            |(element, clause): &(&Element, Clause)| ptr::eq(*element, leaf.element) && clause.is(&leaf.clause);
        let tag = recent(&self.items, is_item).unwrap_or_else(|| {
            self.items.push((leaf.element, leaf.clause));
            self.items.len() - 1
        });
        let (Leaf { host, bytes, .. }, is_atomic) = (leaf.clipped(&block.host), leaf.is_atomic());
        let lead = if host.addr() == block.host.start { block.lead.into() } else { 0 };
        let transfer = Transfer { host, device: block.translate(host.addr()), bytes, lead, tag: tag as u32 };
        match recent(&self.groups, |it| Arc::ptr_eq(&it.storage, &block.storage) && it.is_atomic == is_atomic) {
            Some(index) => self.groups[index].transfers.push(transfer),
            None => self.groups.push(Group {
                storage: Arc::clone(&block.storage),
                is_atomic,
                transfers: smallvec![transfer],
            }),
        }
    }

    /// Leaves out those that have been made already.
    #[inline]
    pub fn omit(&mut self, made: impl Iterator<Item = Transfer>) {
        for made in made {
            self.groups.iter_mut().for_each(|group| group.transfers.retain(|it| it.on_device() != made.on_device()));
            self.groups.retain(|group| !group.transfers.is_empty());
        }
    }

    /// Uploads to storage that no other thread can use yet, or leaves that to the launch.
    ///
    /// # Safety
    ///
    /// The leaves are still borrowed.
    #[inline]
    pub unsafe fn fill(mut self, route: Route<'_>) -> Result<()> {
        self.sort();
        let is_postponed = |group: &&Group| match (&group.transfers[..], route.batch()) {
            ([only], Some(batch)) if !group.storage.is_foreign() && !pending::any() => {
                self.leaf(only).element.repr == Repr::AnyBits && batch.postpone(*only)
            }
            _ => false,
        };
        // SAFETY: the leaves are borrowed, and the storage is this thread's alone.
        self.groups.iter().filter(|group| !is_postponed(group)).try_for_each(|group| unsafe { self.send(group, route) })
    }

    /// Uploads to storage that kernels of other threads may be using, after them.
    ///
    /// # Safety
    ///
    /// The leaves are still borrowed.
    #[inline]
    pub unsafe fn upload(mut self, route: Route<'_>) -> Result<()> {
        self.sort();
        self.groups.iter().try_for_each(|group| {
            route.batch().map_or(Ok(()), Batch::await_panics)?;
            let _exclusive = group.storage.hold_exclusively();
            // SAFETY: the leaves are borrowed, and the lock keeps others from the storage.
            unsafe { self.send(group, route) }
        })
    }

    /// Downloads, and commits `changes` with those of its own atomics.
    ///
    /// # Safety
    ///
    /// The leaves, those of `changes` too, are still borrowed, and may be written.
    #[inline]
    pub unsafe fn download(mut self, route: Route<'_>, mut changes: AtomicChanges) -> Result<()> {
        self.sort();
        let (atomic, plain) = self.groups.split_at(self.groups.partition_point(|group| group.is_atomic));
        // SAFETY: the leaves are borrowed as these need.
        unsafe {
            atomic.iter().try_for_each(|group| self.receive_atomics(group, route, &mut changes))?;
            changes.commit(|| {
                let mut together = route.downloads();
                plain.iter().try_for_each(|group| self.receive(group, &group.transfers, route, together.as_mut()))?;
                together.map_or(Ok(()), Downloads::finish)
            })
        }
    }

    /// Leaves one group for each storage and kind, in order of device address.
    #[inline]
    fn sort(&mut self) {
        if self.groups.len() > 1 {
            self.groups.sort_unstable_by_key(Group::order);
            self.groups.dedup_by(|later, earlier| {
                let is_same = later.order() == earlier.order();
                if is_same {
                    earlier.transfers.append(&mut later.transfers);
                }
                is_same
            });
        }
        self.groups.iter_mut().for_each(|group| group.transfers.sort_unstable_by_key(|transfer| transfer.device));
    }

    fn leaf(&self, transfer: &Transfer) -> Leaf {
        let (element, clause) = self.items[transfer.tag as usize];
        Leaf { host: transfer.host, bytes: transfer.bytes, element, clause }
    }

    /// Each with its device address.
    fn leaves(&self, group: &Group) -> impl Iterator<Item = (Leaf, usize)> {
        group.transfers.iter().map(|transfer| (self.leaf(transfer), transfer.device))
    }

    /// # Safety
    ///
    /// The leaves are still borrowed, and nothing else uses the storage.
    unsafe fn send(&self, group: &Group, route: Route<'_>) -> Result<()> {
        if let Some(watch) = &group.storage.watch {
            self.leaves(group).for_each(|(leaf, address)| watch.upload(&leaf, address, route.site));
        }
        Interval::name_next_copy(self.leaves(group).map(|(leaf, _)| leaf.clause.name));
        // SAFETY: each transfer leads from a borrowed leaf, or from its place in the storage's buffer, to its block.
        let sent = unsafe {
            if group.is_atomic {
                let mut last = group.storage.last_atomics();
                let buffered = group.through(&mut last);
                for ((leaf, _), transfer) in self.leaves(group).zip(&buffered) {
                    leaf.element.repr.copy(leaf.host, transfer.host, leaf.bytes);
                }
                route.upload(&buffered)
            } else {
                let mut overlaid = self.leaves(group).take_while(|_| pending::any());
                (route.upload(&group.transfers))
                    .and_then(|()| overlaid.try_for_each(|(leaf, address)| route.forward(&leaf, address)))
            }
        };
        sent.map_err(|error| error.about(self.leaf(&group.transfers[0]).clause.name))
    }

    /// Makes the group's downloads, to the host sides of `transfers`, or adds them to those that go `together`.
    ///
    /// # Safety
    ///
    /// Those may be written, and the leaves are still borrowed.
    unsafe fn receive(
        &self,
        group: &Group,
        transfers: &[Transfer],
        route: Route<'_>,
        together: Option<&mut Downloads<'_>>,
    ) -> Result<()> {
        let (storage, name) = (&group.storage, self.leaf(&transfers[0]).clause.name);
        let _held = storage.hold(name)?;
        // Other threads see atomics at once, and the check compares with what the host holds.
        if group.is_atomic || storage.watch.is_some() {
            route.stop_deferring()?;
        }
        let together = together.filter(|_| !storage.is_foreign());
        if storage.is_foreign() {
            route.await_batch()?;
            // A static is only known to be read by every kernel, though one may change it.
            let direct = Route { batch: None, ..route };
            transfers.iter().try_for_each(|transfer| direct.claim(transfer.on_device(), Usage::Write))?;
        }
        if let Some(watch) = &storage.watch {
            self.leaves(group).for_each(|(leaf, address)| watch.download(&leaf, address, route.site));
        }
        Interval::name_next_copy(self.leaves(group).map(|(leaf, _)| leaf.clause.name));
        let is_static = |leaf: &Leaf| storage.is_foreign() && Static::is_writable(leaf.host.addr());
        // SAFETY: the host sides may be written, and the lock keeps uploads from the device's.
        let received = unsafe {
            match together {
                Some(downloads) => downloads.add(transfers),
                None => route.download(transfers, self.leaves(group).map(|(leaf, _)| leaf), is_static),
            }
        };
        received.map_err(|error| error.about(name))
    }

    /// # Safety
    ///
    /// The leaves are still borrowed.
    unsafe fn receive_atomics(&self, group: &Group, route: Route<'_>, changes: &mut AtomicChanges) -> Result<()> {
        let mut buffer = vec![0; group.storage.device.len().div_ceil(size_of::<u64>())];
        let arrived = group.through(&mut buffer);
        // SAFETY: the buffer has the storage's size.
        unsafe { self.receive(group, &arrived, route, None) }?;
        let mut last = group.storage.last_atomics();
        for (((leaf, _), now), before) in self.leaves(group).zip(arrived).zip(group.through(&mut last)) {
            // SAFETY: both buffers hold a copy of the leaf there, aligned as on the device.
            unsafe {
                if leaf.clause.overwrites_host() {
                    leaf.element.repr.copy(now.host, leaf.host, leaf.bytes);
                } else {
                    changes.add(leaf, before.host, now.host);
                }
                before.host.copy_from_nonoverlapping(now.host, leaf.bytes);
            }
        }
        Ok(())
    }
}

#[inline]
fn recent<T>(all: &[T], is_wanted: impl Fn(&T) -> bool) -> Option<usize> {
    (all.len().saturating_sub(RECENT)..all.len()).rev().find(|&index| is_wanted(&all[index]))
}
