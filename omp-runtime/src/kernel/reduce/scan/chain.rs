//! How the tiles of a GPU launch learn what precedes them.
//!
//! Tiles post their totals as the leaves of a tree with 32 branches, and the last tile under a node
//! posts that node's. A tile's prefix is then at most 31 nodes from each level. Unlike the usual
//! look-back, which stops at whichever prefix is ready, this always combines the same nodes.
//!
//! Tiles are taken in order by ticket, so whatever one waits for has been started.

use std::marker::PhantomData;
use std::mem::MaybeUninit;
use std::sync::atomic::{AtomicU64, Ordering};

use omp_abi::hooks::WARP_WIDTHS;

use super::threads::across_warp;
use crate::exec::Reducer;
use crate::exec::gpu::{self, Lanes, Words};

/// Each word of a node travels with this bit, so that no fence is needed.
const POSTED: u64 = 1 << 32;
/// Any warp can read all the branches of a node at once.
const BRANCHES: usize = *WARP_WIDTHS.start() as usize;
/// Few warps wait for one node, and every later tile waits for them, so the pause does not grow.
const POLL_NANOSECONDS: u32 = 64;

/// Zeroed device memory: the ticket counter, and then the tree's levels.
pub(super) struct Chain<R> {
    cells: *const AtomicU64,
    tiles: usize,
    reducer: PhantomData<R>,
}

impl<R: Reducer> Chain<R> {
    const WORDS: usize = Words::<R::Partial>::COUNT;
    /// Enough for a tile's leaf, its part of the higher levels, and the counter.
    pub const BYTES_PER_TILE: usize = (2 * Self::WORDS + 1) * size_of::<AtomicU64>();

    /// # Safety
    ///
    /// `memory` has [`BYTES_PER_TILE`](Self::BYTES_PER_TILE) for each tile, zero when the launch began.
    #[inline(always)]
    pub unsafe fn new(memory: *mut u8, tiles: usize) -> Self {
        Self { cells: memory.cast(), tiles, reducer: PhantomData }
    }

    #[inline(always)]
    fn cell(&self, index: usize) -> &AtomicU64 {
        // SAFETY: a level has a 32nd of the nodes of the one below, so all lie in the memory of `new`.
        unsafe { &*self.cells.add(index) }
    }

    #[inline(always)]
    pub fn take_ticket(&self) -> usize {
        self.cell(0).fetch_add(1, Ordering::Relaxed) as usize
    }

    #[inline(always)]
    fn post(&self, node: usize, value: R::Partial, lanes: u32) {
        Lanes::first(lanes).words_of(value, |index, word| {
            if gpu::thread() == 0 {
                self.cell(1 + node * Self::WORDS + index).store(POSTED | u64::from(word), Ordering::Relaxed);
            }
        });
    }

    #[inline(always)]
    fn read(&self, node: usize) -> Option<R::Partial> {
        let mut all = POSTED;
        let words = Words::<R::Partial>(MaybeUninit::uninit()).map(|index, _| {
            let cell = self.cell(1 + node * Self::WORDS + index).load(Ordering::Relaxed);
            all &= cell;
            MaybeUninit::new(cell as u32)
        });
        // SAFETY: all words have been posted, from one value.
        (all != 0).then(|| unsafe { words.0.assume_init() })
    }

    /// Waits for `count` nodes from `first` on, and combines them.
    #[inline(always)]
    fn gather(&self, reducer: &R, first: usize, count: u32, lanes: u32) -> R::Partial {
        let (mut total, mut done) = (reducer.identity(), 0);
        while done < count {
            let mine = done + gpu::thread();
            let value = loop {
                let value = if mine < count { self.read(first + mine as usize) } else { Some(reducer.identity()) };
                if Lanes::first(lanes).ballot(value.is_none()).is_empty() {
                    break value.unwrap_or(reducer.identity());
                }
                gpu::sleep_for_other_team(POLL_NANOSECONDS);
            };
            let [_, row] = across_warp(reducer, value, lanes);
            (total, done) = (R::combine(total, row), done + lanes);
        }
        total
    }

    /// Posts a tile's total, and gives the combination of all earlier tiles. The first `lanes`
    /// threads of the team call it.
    #[inline(always)]
    pub fn before(&self, reducer: &R, tile: usize, total: R::Partial, lanes: u32) -> R::Partial {
        let (mut level, mut width, mut node) = (0, self.tiles, tile);
        let (mut before, mut ends_node) = (reducer.identity(), true);
        while node > 0 || ends_node {
            // The last node of a level has no later one to tell.
            if ends_node && node + 1 < width {
                self.post(level + node, R::combine(before, total), lanes);
            }
            let elders = node % BRANCHES;
            before = R::combine(self.gather(reducer, level + node - elders, elders as u32, lanes), before);
            ends_node &= elders == BRANCHES - 1;
            (level, width, node) = (level + width, width.div_ceil(BRANCHES), node / BRANCHES);
        }
        before
    }
}
