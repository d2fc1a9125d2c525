//! The one path by which leaves get onto a device: find, allocate, upload.

use smallvec::SmallVec;

use super::atomics::Turn;
use super::construct_blocks::{ConstructBlocks, Origin};
use super::copies::Copies;
use super::counts::{Claim, Claims, Count, Lifespan, Presence};
use super::environment::Environment;
use super::lookup::{Entry, Extent, Lookup, allow_absence};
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
    /// One `target` construct. No directive can stand between its entry and its exit, so it takes no count, and its
    /// new blocks stay out of the table. Host threads can then offload overlapping shared slices at once.
    Construct(&'a mut ConstructBlocks),
}

impl Environment {
    /// Gives each leaf a block that holds its `extent`, and makes the copies that its clause asks for.
    ///
    /// # Safety
    ///
    /// The leaves are borrowed.
    #[inline]
    pub(super) unsafe fn acquire(
        &self,
        leaves: &[Leaf],
        extent: Extent,
        mut keeper: Keeper<'_>,
        turn: &mut Turn,
        route: Route<'_>,
    ) -> Result<()> {
        let is_shared = matches!(keeper, Keeper::Table(..));
        turn.take_for(leaves.iter().filter(|leaf| is_shared || leaf.clause.always));

        let state = self.lock();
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
                Keeper::Construct(blocks) => blocks.push(block.clone(), Origin::Present),
            }
        }
        let mut state = is_shared.then_some(state);
        turn.take_for(absent.iter().copied().filter(|_| !is_shared));

        let new = self.packing().allocate(&mut absent, route.site)?;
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
            (Keeper::Construct(blocks), _) => {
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
