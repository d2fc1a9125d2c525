//! Gives each check its own way to the panic handler.
//!
//! The host's optimiser merges those ways, and picks their arguments with phis. Those keep checks
//! inside their loops, and make the back end prepare the arguments on the path that passes a check too.

use std::collections::{HashMap, HashSet};

use anyhow::Result;

use crate::llvm::{Block, Builder, Machine, Module, Opcode, Value};

/// The most blocks that a way to a panic may branch into.
const MAX_BLOCKS: usize = 8;

pub fn separate(module: &mut Module, machine: &Machine) -> Result<()> {
    for block in module.functions().into_iter().flat_map(Value::blocks) {
        if !block.phis().is_empty() && is_dead_end(block) {
            // A `switch` can come here by several edges.
            let mut done = HashSet::new();
            for predecessor in block.predecessors().into_iter().filter(|&from| done.insert(from)) {
                predecessor.redirect(block, copy(block, predecessor, HashMap::new()));
            }
        }
    }
    machine.run(module, "function(unreachableblockelim)")
}

/// Copies even the ways that have no phi. The originals are left, and cannot be reached.
pub fn give_each_check_its_own(function: Value) {
    for check in function.blocks().into_iter().filter(|&block| !is_dead_end(block)) {
        let mut ways = check.successors();
        ways.dedup();
        for way in ways.into_iter().filter(|&way| is_dead_end(way)) {
            check.redirect(way, copy(way, check, HashMap::new()));
        }
    }
}

/// Whether every path from `block` soon ends the thread.
pub fn is_dead_end(block: Block) -> bool {
    let mut pending = vec![block];
    for _ in 0..=MAX_BLOCKS {
        let Some(block) = pending.pop() else { return true };
        match block.terminator().opcode() {
            Opcode::Unreachable => {}
            Opcode::Branch => pending.extend(block.successors()),
            _ => return false,
        }
    }
    false
}

/// Copies `block` and all that follows it, as it runs when it is entered from `predecessor`.
fn copy<'m>(block: Block<'m>, predecessor: Block<'m>, mut values: HashMap<Value<'m>, Value<'m>>) -> Block<'m> {
    let phis = block.phis();
    let incoming =
        |&phi: &Value<'m>| (phi, *values.get(&phi.incoming(predecessor)).unwrap_or(&phi.incoming(predecessor)));
    values.extend(phis.iter().map(incoming).collect::<Vec<_>>());

    let path = Block::new(block.terminator().function());
    let builder = Builder::at_end(path);
    for instruction in block.instructions().into_iter().skip(phis.len()) {
        let twin = builder.copy(instruction);
        twin.map_operands(|operand| values.get(&operand).copied());
        values.insert(instruction, twin);
    }
    for successor in block.successors() {
        path.redirect(successor, copy(successor, block, values.clone()));
    }
    path
}
