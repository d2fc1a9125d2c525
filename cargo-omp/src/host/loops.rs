//! Nests of loops, in the form that `loop-simplify` leaves.

use std::collections::{HashMap, HashSet};

use crate::llvm::{Block, Kind, Value, reverse_post_order};

/// The place of each of a function's blocks in reverse postorder, where only a loop's latch leads backwards.
pub struct Ranks<'m>(HashMap<Block<'m>, usize>);

impl<'m> Ranks<'m> {
    pub fn of(function: Value<'m>) -> Self {
        Self(reverse_post_order(function.blocks()[0], Block::successors).into_iter().zip(0..).collect())
    }

    /// `None` for a block that nothing reaches.
    fn get(&self, block: Block<'m>) -> Option<usize> {
        self.0.get(&block).copied()
    }
}

pub struct Loop<'m> {
    pub preheader: Block<'m>,
    /// From the header to the latch, each after those that lead to it. Those of inner loops are among them.
    pub blocks: Vec<Block<'m>>,
    /// In the same order.
    pub parts: Vec<Part<'m>>,
    members: HashSet<Block<'m>>,
}

pub enum Part<'m> {
    Block(Block<'m>),
    Loop(Loop<'m>),
}

impl<'m> Part<'m> {
    pub fn blocks(&self) -> &[Block<'m>] {
        match self {
            Self::Block(block) => std::slice::from_ref(block),
            Self::Loop(inner) => &inner.blocks,
        }
    }
}

impl<'m> Loop<'m> {
    /// `None` if `header` starts no loop, or if that or one in it has a second way in or back.
    pub fn with_header(header: Block<'m>, ranks: &Ranks<'m>) -> Option<Self> {
        let mut ways_in: [_; 2] = header.predecessors().try_into().ok()?;
        ways_in.sort_by_key(|&block| ranks.get(block));
        let ([preheader, latch], rank) = (ways_in, ranks.get(header)?);
        if ranks.get(preheader)? >= rank || preheader.successors() != [header] {
            return None;
        }
        let (mut members, mut pending) = (HashSet::from([header]), vec![latch]);
        while let Some(block) = pending.pop() {
            if ranks.get(block)? < rank {
                return None;
            } else if members.insert(block) {
                pending.extend(block.predecessors());
            }
        }
        let mut blocks = Vec::from_iter(members.iter().copied());
        blocks.sort_by_key(|&block| ranks.get(block));

        let (mut parts, mut taken) = (Vec::new(), HashSet::new());
        for &block in &blocks {
            if taken.contains(&block) {
                continue;
            }
            let is_header = block.predecessors().into_iter().any(|from| ranks.get(from) >= ranks.get(block));
            let part = if is_header && block != header {
                Part::Loop(Self::with_header(block, ranks)?)
            } else {
                Part::Block(block)
            };
            taken.extend(part.blocks().iter().copied());
            parts.push(part);
        }
        (blocks.last() == Some(&latch)).then_some(Self { preheader, blocks, parts, members })
    }

    pub fn header(&self) -> Block<'m> {
        self.blocks[0]
    }

    pub fn latch(&self) -> Block<'m> {
        self.blocks[self.blocks.len() - 1]
    }

    pub fn contains(&self, block: Block<'m>) -> bool {
        self.members.contains(&block)
    }

    pub fn defines(&self, value: Value<'m>) -> bool {
        value.kind() == Kind::Instruction && self.contains(value.block())
    }

    pub fn instructions(&self) -> impl Iterator<Item = Value<'m>> {
        self.blocks.iter().flat_map(|block| block.instructions())
    }

    /// The loops directly in it.
    pub fn inner(&self) -> impl Iterator<Item = &Self> {
        self.parts.iter().filter_map(|part| if let Part::Loop(inner) = part { Some(inner) } else { None })
    }

    /// The edges that leave it.
    pub fn exits(&self) -> impl Iterator<Item = (Block<'m>, Block<'m>)> {
        let edges = self.blocks.iter().flat_map(|&from| from.successors().into_iter().map(move |to| (from, to)));
        edges.filter(|&(_, to)| !self.contains(to))
    }
}
