//! The one path by which leaves get onto a device: find, allocate, upload.

use smallvec::SmallVec;

use super::atomics::Turn;
use super::construct_blocks::{ConstructBlocks, Origin};
use super::copies::Copies;
use super::counts::{Claim, Claims, Count, CountedAtomics, Lifespan, Presence};
use super::environment::{Environment, State};
use super::lookup::{Entry, Extent, Found, Lookup, allow_absence};
use super::storage::Contents;
use super::trace;
use crate::base::error::Result;
use crate::task::Route;
use crate::types::Leaf;

/// Who keeps the blocks.
pub(super) enum Keeper<'a> {
    /// The presence table, with a count for each claim. The leaves must be in rising order. After a failure the
    /// claims are still to be released.
    Table(Lifespan, &'a mut Claims),
    /// One `target` construct. Its new blocks stay out of the table, so host threads can offload overlapping shared
    /// slices at once. Of present ones it counts only the atomics: no other thread can end the mapping of anything
    /// else that a kernel writes.
    Construct(&'a mut ConstructBlocks, &'a mut CountedAtomics),
}

impl Environment {
    /// Gives each leaf a block that holds its `extent`, and makes the copies that its clause asks for.
    ///
    /// # Safety
    ///
    /// The leaves are borrowed.
    #[inline]
    pub(super) unsafe fn acquire(
        &'static self,
        leaves: &[Leaf],
        extent: Extent,
        mut keeper: Keeper<'_>,
        turn: &mut Turn,
        route: Route<'_>,
    ) -> Result<()> {
        let is_shared = matches!(keeper, Keeper::Table(..));
        let may_copy =
            |state: &State, leaf: &Leaf| leaf.clause.always || matches!(state.table.find(&leaf.range()), Found::Absent);
        let mut state = self.lock_in_turn(turn, leaves, may_copy);
        let (mut present, mut absent, mut refreshed) = (Claims::new(), SmallVec::<[_; 8]>::new(), Copies::default());
        for leaf in leaves {
            let Some(Entry { block, .. }) = state.table.entry_for(leaf, extent)? else {
                allow_absence(leaf)?;
                absent.push(leaf);
                continue;
            };
            trace::present(leaf, block);
            if leaf.clause.always && leaf.clause.motion.to {
                refreshed.push(leaf, block);
            }
            match &mut keeper {
                Keeper::Table(..) if present.last() == Some(&Claim::on(block)) => {}
                Keeper::Table(..) => present.push(Claim::on(block)),
                Keeper::Construct(blocks, atomics) => {
                    blocks.push(block.clone(), Origin::Present);
                    if leaf.is_atomic() {
                        let (claim, part) = (Claim::on(block), leaf.clipped(&block.host));
                        atomics.count(self, &mut state, claim, part);
                    }
                }
            }
        }
        let mut state = is_shared.then_some(state);
        if let (Keeper::Construct(blocks, _), []) = (&mut keeper, &*absent) {
            blocks.sort();
            // SAFETY: the leaves are borrowed.
            return unsafe { refreshed.upload(route) };
        }

        let new = self.packing().allocate(&mut absent, route)?;
        // Another thread that finds one of the blocks waits until it is filled.
        let filling: SmallVec<[_; 2]> =
            new.storages.iter().filter(|_| is_shared).map(|it| it.hold_exclusively()).collect();
        let first_copies = match (keeper, &mut state) {
            (Keeper::Table(lifespan, claims), Some(state)) => {
                claims.reserve_exact(leaves.len());
                let copies = new.distribute(|block| {
                    trace::created(&block);
                    claims.push(Claim::on(&block));
                    let mut presence = Presence::new(Count::Finite(0));
                    presence.raise(lifespan);
                    state.table.insert(Entry { block, state: presence });
                });
                copies.inspect(|_| claims.extend(present.into_iter().filter(|&claim| state.raise(claim, lifespan))))
            }
            (Keeper::Construct(blocks, _), _) => {
                let copies = new.distribute(|block| {
                    trace::created(&block);
                    blocks.push(block, Origin::Copied);
                });
                blocks.sort();
                copies
            }
            (Keeper::Table(..), None) => unreachable!("the table stays locked for its own blocks"),
        };
        drop(state);

        // SAFETY: the leaves are borrowed, and no other thread can use the new storage yet.
        let filled = first_copies.and_then(|copies| unsafe { copies.fill(route) });
        filling.into_iter().filter(|_| filled.is_err()).for_each(|mut contents| *contents = Contents::Lost);
        // SAFETY: the leaves are borrowed.
        filled.and_then(|()| unsafe { refreshed.upload(route) })
    }
}
