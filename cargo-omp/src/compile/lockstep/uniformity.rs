//! Proves that a team's threads come to each of a kernel's barriers and shuffles together, or not at all.
//!
//! A value *varies* if it may differ between threads. A branch on one parts them until they must all have come to
//! the same block, and all that they compute on the way varies too.

use std::collections::{HashMap, HashSet};

use omp_abi::hooks::Primitive;

use super::primitive_of;
use crate::llvm::{AddressSpace, Block, Form, Opcode, Type, Value, reverse_post_order};
use crate::target::Lockstep;

pub fn waits_together<'m>(entry: Value<'m>, target: &dyn Lockstep) -> bool {
    let instructions = entry.instructions();
    let mut waiting = HashSet::new();
    for &instruction in &instructions {
        match primitive_of(instruction) {
            // No target has an instruction for these.
            Some(Primitive::Sleep | Primitive::MatchAny) => return false,
            Some(Primitive::Exit) | None => {}
            Some(_) => _ = waiting.insert(instruction.block()),
        }
    }
    if waiting.is_empty() {
        return true;
    }

    let reunions = post_dominators(entry);
    let (mut varying, mut parted) = (HashSet::new(), HashSet::new());
    let mut pending: Vec<_> = instructions.into_iter().filter(|&it| starts_to_vary(it, target)).collect();
    while let Some(value) = pending.pop() {
        if !varying.insert(value) {
            continue;
        }
        pending.extend(value.users());
        let block = value.block();
        let Some(&reunion) = reunions.get(&Some(block)).filter(|_| value == block.terminator()) else { continue };
        // No thread takes a way that has no end.
        if block.successors().iter().filter(|&&next| reunions.contains_key(&Some(next))).count() < 2 {
            continue;
        }
        let onwards = |from: Point<'m>| {
            from.unwrap_or(block).successors().into_iter().map(Some).filter(|&next| next != reunion).collect()
        };
        for apart in reverse_post_order(None, onwards) {
            let Some(apart) = apart.filter(|&apart| parted.insert(apart)) else { continue };
            if waiting.contains(&apart) {
                return false;
            }
            pending.extend(apart.instructions());
        }
        pending.extend(reunion.into_iter().flat_map(Block::phis));
    }
    true
}

/// A plain load from one address gives all threads the same, or else the program would have a race.
fn starts_to_vary(instruction: Value, target: &dyn Lockstep) -> bool {
    match instruction.callee() {
        Some(callee) if callee.name().starts_with("llvm.") => false,
        Some(_) => primitive_of(instruction) != Some(Primitive::BarrierCount) && !target.is_same_in_team(instruction),
        None => {
            instruction.opcode() == Opcode::StackSlot
                || instruction.is_atomic()
                || instruction.opcode() == Opcode::Load && !instruction.is_plain_load()
                || instruction.referenced_globals().iter().any(|it| it.ty() == Type::pointer_in(AddressSpace::Thread))
        }
    }
}

/// A block, or `None` for the kernel's end.
type Point<'m> = Option<Block<'m>>;

/// For each point from which a thread can end, the first that lies on all its ways there.
///
/// It is the algorithm of Cooper, Harvey and Kennedy.
fn post_dominators(entry: Value<'_>) -> HashMap<Point<'_>, Point<'_>> {
    let is_end = |block: &Block| {
        block.terminator().form() == Some(Form::Return)
            || primitive_of(block.instructions()[0]) == Some(Primitive::Exit)
    };
    let ends: Vec<_> = entry.blocks().into_iter().filter(is_end).collect();
    let order = reverse_post_order(None, |point: Point| {
        point.map_or_else(|| ends.clone(), Block::predecessors).into_iter().map(Some).collect()
    });
    let ranks: HashMap<_, _> = order.iter().copied().zip(0_usize..).collect();

    let (mut dominators, mut is_settled) = (HashMap::from([(None, None)]), false);
    while !is_settled {
        is_settled = true;
        for block in order.iter().flatten() {
            let next = block.successors().into_iter().map(Some).filter(|next| dominators.contains_key(next));
            let common = next.reduce(|mut a, mut b| {
                while a != b {
                    if ranks[&a] > ranks[&b] { a = dominators[&a] } else { b = dominators[&b] }
                }
                a
            });
            is_settled &= dominators.insert(Some(*block), common.flatten()) == Some(common.flatten());
        }
    }
    dominators
}
