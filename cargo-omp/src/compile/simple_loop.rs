//! Innermost loops, from which checks branch off to panics.
//!
//! The module must be in the form that `loop-simplify` and `lcssa` leave.

use std::collections::{HashMap, HashSet};

use super::panic_paths::is_dead_end;
use crate::llvm::{Block, Builder, Kind, Opcode, Value, reverse_post_order};

/// A longer loop hides the cost of its checks, and is expensive to copy.
const MAX_INSTRUCTIONS: usize = 400;
const MAX_BLOCKS: usize = 64;

pub struct SimpleLoop<'m> {
    pub preheader: Block<'m>,
    /// From the header to the latch. No other branch goes backwards.
    blocks: Vec<Block<'m>>,
    instructions: HashSet<Value<'m>>,
}

/// A conditional branch that stays in the loop on one outcome, and leaves it on the other.
#[derive(Clone, Copy)]
pub struct Exit<'m> {
    pub branch: Value<'m>,
    pub stays_if: bool,
}

impl<'m> SimpleLoop<'m> {
    pub fn with_header(header: Block<'m>) -> Option<Self> {
        let [a, b] = header.predecessors()[..] else {
            return None;
        };
        let (blocks, preheader) =
            [(a, b), (b, a)].into_iter().find_map(|(latch, preheader)| Some((body(header, latch)?, preheader)))?;
        let instructions: HashSet<_> = blocks.iter().flat_map(|block| block.instructions()).collect();
        let is_simple = preheader.successors() == [header]
            && blocks.iter().all(|block| block.terminator().opcode() == Opcode::Branch)
            && instructions.len() <= MAX_INSTRUCTIONS
            && !instructions.iter().any(|&instruction| may_synchronise(instruction));
        is_simple.then_some(Self { preheader, blocks, instructions })
    }

    pub fn header(&self) -> Block<'m> {
        self.blocks[0]
    }

    pub fn latch(&self) -> Block<'m> {
        self.blocks[self.blocks.len() - 1]
    }

    pub fn is_invariant(&self, value: Value<'m>) -> bool {
        !self.instructions.contains(&value)
    }

    pub fn exit_from(&self, block: Block<'m>) -> Option<Exit<'m>> {
        let [if_true, _] = block.successors()[..] else {
            return None;
        };
        Some(Exit { branch: block.terminator(), stays_if: self.blocks.contains(&if_true) })
    }

    /// The exits that panic, and that each iteration comes to.
    pub fn checks(&self) -> impl Iterator<Item = Exit<'m>> {
        let place = move |block| self.blocks.iter().position(|&it| it == block).unwrap_or(0);
        let is_skipped =
            move |at| self.blocks[..at].iter().flat_map(|block| block.successors()).any(|next| place(next) > at);
        let always = (0..self.blocks.len() - 1).filter(move |&at| !is_skipped(at)).map(|at| self.blocks[at]);
        always.filter(|block| block.successors().into_iter().any(is_dead_end)).filter_map(|block| self.exit_from(block))
    }

    /// Copies the loop, and runs the copy when `condition` holds. Gives each instruction's twin.
    pub fn version(&self, condition: Value<'m>) -> HashMap<Value<'m>, Value<'m>> {
        let function = self.header().terminator().function();
        let blocks: HashMap<_, _> = self.blocks.iter().map(|&block| (block, Block::new(function))).collect();
        let mut twins: HashMap<_, _> = blocks.iter().map(|(old, new)| (old.as_value(), new.as_value())).collect();
        for block in &self.blocks {
            let builder = Builder::at_end(blocks[block]);
            for instruction in block.instructions() {
                let twin = match instruction.opcode() {
                    Opcode::Phi => builder.phi(instruction.ty()),
                    _ => builder.copy(instruction),
                };
                twin.map_operands(|operand| twins.get(&operand).copied());
                twins.insert(instruction, twin);
            }
        }

        let twin = |value| twins.get(&value).copied().unwrap_or(value);
        for phi in self.blocks.iter().flat_map(|block| block.phis()) {
            for (value, from) in phi.operands().zip(phi.incoming_blocks()) {
                twin(phi).add_incoming(blocks.get(&from).copied().unwrap_or(from), twin(value));
            }
        }
        for &block in &self.blocks {
            let outside = block.successors().into_iter().filter(|next| !blocks.contains_key(next));
            for phi in outside.flat_map(Block::phis) {
                phi.add_incoming(blocks[&block], twin(phi.incoming(block)));
            }
        }

        self.preheader.terminator().erase();
        Builder::at_end(self.preheader).branch(condition, blocks[&self.header()], self.header());
        twins
    }
}

/// The blocks on the ways from `header` to `latch`, in order, if they are few and hold no loop of their own.
fn body<'m>(header: Block<'m>, latch: Block<'m>) -> Option<Vec<Block<'m>>> {
    let (mut inside, mut pending) = (HashSet::from([header]), vec![latch]);
    while let Some(block) = pending.pop() {
        if inside.insert(block) {
            let before = block.predecessors();
            (!before.is_empty() && inside.len() <= MAX_BLOCKS).then(|| pending.extend(before))?;
        }
    }
    let onwards = |block: Block<'m>| {
        block.successors().into_iter().filter(|next| inside.contains(next) && *next != header).collect::<Vec<_>>()
    };
    let blocks = reverse_post_order(header, onwards);
    let goes_forwards = |at: usize| onwards(blocks[at]).iter().all(|next| blocks[at + 1..].contains(next));
    (blocks.len() == inside.len() && blocks.last() == Some(&latch) && (0..blocks.len()).all(goes_forwards))
        .then_some(blocks)
}

fn may_synchronise(instruction: Value) -> bool {
    instruction.callee().is_some_and(|callee| callee.kind() != Kind::Function || callee.has_flag("convergent"))
}
