//! Which blocks lie on every way to which others.

use std::collections::HashMap;
use std::hash::Hash;
use std::iter::successors;

use super::{Block, Form, Value, reverse_post_order};

/// For each node that can be reached from `start`, the last that lies on all ways to it. That of `start` is itself.
///
/// It is the algorithm of Cooper, Harvey and Kennedy.
pub fn immediate_dominators<T: Copy + Eq + Hash>(start: T, successors: impl Fn(T) -> Vec<T>) -> HashMap<T, T> {
    let order = reverse_post_order(start, &successors);
    let ranks: HashMap<_, _> = order.iter().copied().zip(0_usize..).collect();
    let mut predecessors = vec![Vec::new(); order.len()];
    for (rank, &node) in order.iter().enumerate() {
        successors(node).iter().for_each(|next| predecessors[ranks[next]].push(rank));
    }

    let (mut dominators, mut is_settled) = (vec![None; order.len()], false);
    dominators[0] = Some(0);
    while !is_settled {
        is_settled = true;
        for rank in 1..order.len() {
            let known = predecessors[rank].iter().copied().filter(|&from| dominators[from].is_some());
            let common = known.reduce(|mut a, mut b| {
                while a != b {
                    let later = if a > b { &mut a } else { &mut b };
                    *later = dominators[*later].unwrap_or(0);
                }
                a
            });
            is_settled &= std::mem::replace(&mut dominators[rank], common) == common;
        }
    }
    order.iter().zip(dominators).map(|(&node, dominator)| (node, order[dominator.unwrap_or(0)])).collect()
}

/// For each block from which a function can return, the first that lies on all its ways there. `None` is the function's end.
pub fn post_dominators(function: Value<'_>) -> HashMap<Option<Block<'_>>, Option<Block<'_>>> {
    let mut ends = function.blocks();
    ends.retain(|block| block.terminator().form() == Some(Form::Return));
    immediate_dominators(None, |block: Option<Block>| {
        block.map_or_else(|| ends.clone(), Block::predecessors).into_iter().map(Some).collect()
    })
}

pub struct Dominators<'m>(HashMap<Block<'m>, Block<'m>>);

impl<'m> Dominators<'m> {
    pub fn of(function: Value<'m>) -> Self {
        Self(function.blocks().first().map(|&entry| immediate_dominators(entry, Block::successors)).unwrap_or_default())
    }

    /// Whether `first` is `second`, or lies on every way to it.
    pub fn dominates(&self, first: Block<'m>, second: Block<'m>) -> bool {
        let above = |block: &Block<'m>| self.0.get(block).copied().filter(|dominator| dominator != block);
        successors(Some(second), above).any(|block| block == first)
    }

    pub fn is_reached(&self, block: Block<'m>) -> bool {
        self.0.contains_key(&block)
    }
}
