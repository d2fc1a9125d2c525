//! Makes one branch of several checks in a row.
//!
//! The back end orders loads only within a block, so a branch after each check has each load wait for the one before.
//! Where nothing but loads and arithmetic lies between two checks, the second is made together with the first. If
//! they fail, the first is looked at again, so the panic is the same.

use std::collections::{HashMap, HashSet};

use super::panic_paths::is_dead_end;
use crate::llvm::{
    Arithmetic, Block, Builder, Comparison, Form, Kind, Module, Opcode, Type, Value, reverse_post_order,
};

/// Each keeps its index in a register until the branch.
const MOST_CHECKS: usize = 32;

/// Each check must have [its own way](super::panic_paths::separate) to its panic.
pub fn merge(module: &Module) {
    for function in module.functions().into_iter().filter(|function| !function.is_declaration()) {
        let blocks = reverse_post_order(function.blocks()[0], Block::successors);
        let mut checks: HashMap<_, _> =
            blocks.iter().filter_map(|&block| Some((block, Check::ending(block)?))).collect();
        for block in blocks {
            let mut run = Vec::from_iter(checks.remove(&block));
            while let Some(last) = run.last().filter(|_| run.len() < MOST_CHECKS)
                && let Some(&next) = checks.get(&last.onwards)
                && next.block.predecessors().len() == 1
                && next.onwards.predecessors().len() == 1
                && next.onwards.phis().is_empty()
                && hoist(&next, &run, function)
            {
                run.extend(checks.remove(&next.block));
            }
            join(&run, function);
        }
    }
}

#[derive(Clone, Copy)]
struct Check<'m> {
    block: Block<'m>,
    condition: Value<'m>,
    passes_if: bool,
    onwards: Block<'m>,
    panic: Block<'m>,
}

impl<'m> Check<'m> {
    fn ending(block: Block<'m>) -> Option<Self> {
        let (branch, &[then, otherwise]) = (block.terminator(), &block.successors()[..]) else { return None };
        let passes_if = is_dead_end(otherwise);
        let [onwards, panic] = if passes_if { [then, otherwise] } else { [otherwise, then] };
        let is_check = branch.opcode() == Opcode::Branch && is_dead_end(panic) && !is_dead_end(onwards);
        (is_check && panic.phis().is_empty()).then(|| Self {
            block,
            condition: branch.operand(0),
            passes_if,
            onwards,
            panic,
        })
    }
}

/// Moves all that `next` and its panic need to before the first branch of `run`, if that can be done.
fn hoist<'m>(next: &Check<'m>, run: &[Check<'m>], function: Value<'m>) -> bool {
    let between: Vec<_> = run.iter().flat_map(|check| check.onwards.instructions()).collect();
    let panic = reverse_post_order(next.panic, Block::successors).into_iter().flat_map(Block::instructions);
    let mut needed: HashSet<_> = panic.flat_map(Value::operands).chain([next.condition]).collect();
    let mut moved = Vec::new();
    for &instruction in between.iter().rev() {
        if needed.contains(&instruction) {
            needed.extend(instruction.operands());
            moved.push(instruction);
        }
    }
    let has_no_effect = |it: &Value<'m>| {
        it.is_plain_load() || it.opcode() == Opcode::Branch || is_harmless(*it, function) || is_hint(*it)
    };
    let is_covered = |load: Value<'m>| {
        load.mark().is_some() && run.iter().all(|check| mark_behind(check.condition, 3) == load.mark())
    };
    let can_move =
        between.iter().all(has_no_effect) && moved.iter().all(|&it| is_harmless(it, function) || is_covered(it));
    if can_move {
        moved.into_iter().rev().for_each(|instruction| instruction.move_before(run[0].block.terminator()));
    }
    can_move
}

fn is_hint(instruction: Value) -> bool {
    instruction.intrinsic().is_some_and(|name| name == "assume" || name == "experimental.noalias.scope.decl")
}

/// The loop from whose [covered loads](super::bounds_checks) a value is computed in so few steps. In an unrolled loop, a
/// check of such a value does not guard the covered loads of later iterations.
fn mark_behind(value: Value<'_>, steps: u32) -> Option<Value<'_>> {
    let is_computed = matches!(value.form(), Some(Form::Integer(_) | Form::Cast(_) | Form::CompareIntegers(_)));
    value
        .mark()
        .or_else(|| (is_computed && steps > 0).then(|| value.operands().find_map(|it| mark_behind(it, steps - 1)))?)
}

/// Whether it may run for any operands, and has no effect.
fn is_harmless<'m>(instruction: Value<'m>, function: Value<'m>) -> bool {
    use Arithmetic::{Divide, DivideSigned, Remainder, RemainderSigned};
    match instruction.form() {
        Some(Form::Integer(Divide | DivideSigned | Remainder | RemainderSigned)) => false,
        Some(Form::Integer(_) | Form::Float(_) | Form::CompareIntegers(_) | Form::CompareFloats(_)) => true,
        Some(Form::Cast(_) | Form::Select | Form::Freeze | Form::Offset(_) | Form::ExtractElement) => true,
        Some(Form::Load) => instruction.is_plain_load() && is_parameter(instruction.operand(0), function),
        Some(Form::Call) => {
            instruction.callee().is_some_and(|it| it.kind() == Kind::Function && it.has_flag("speculatable"))
        }
        _ => false,
    }
}

fn is_parameter<'m>(address: Value<'m>, function: Value<'m>) -> bool {
    match address.opcode() {
        Opcode::Offset => {
            address.operands().skip(1).all(|it| it.as_integer().is_some()) && is_parameter(address.operand(0), function)
        }
        Opcode::AddressSpaceCast => is_parameter(address.operand(0), function),
        _ => Some(address) == function.first_parameter() && function.first_parameter_by_value().is_some(),
    }
}

fn join<'m>(run: &[Check<'m>], function: Value<'m>) {
    let [first, .., last] = run else { return };
    let (builder, flag) =
        (Builder::replacing_end_of(first.block), |value: bool| Value::int(Type::int(1), value.into()));
    // A `select`, since a later condition may be poison where an earlier one fails.
    let all_pass = run.iter().fold(flag(true), |earlier, check| {
        let passes = builder.compare(Comparison::Equal, check.condition, flag(check.passes_if));
        builder.select(earlier, passes, flag(false))
    });
    let mut failure = Block::new(function);
    builder.branch(all_pass, first.onwards, failure);
    for check in &run[..run.len() - 1] {
        let (builder, later) = (Builder::at_end(failure), Block::new(function));
        let [then, otherwise] = if check.passes_if { [later, check.panic] } else { [check.panic, later] };
        builder.branch(check.condition, then, otherwise);
        failure = later;
    }
    Builder::at_end(failure).jump(last.panic);
    run[1..].iter().for_each(|check| Builder::replacing_end_of(check.block).jump(check.onwards));
    compute_early(run.iter().flat_map(|check| check.onwards.instructions()), function);
}

/// The optimiser has moved all arithmetic past the last check, where it would keep every loaded value in a register.
/// This puts each operation on floats back after its operands.
fn compute_early<'m>(instructions: impl Iterator<Item = Value<'m>>, function: Value<'m>) {
    // Some stay where they are. An operation's rank is the last of those that it waits for. A loose one waits for none.
    let (mut fixed, mut ranks, mut loose) = (Vec::new(), HashMap::new(), HashMap::new());
    for instruction in instructions {
        let is_arithmetic = matches!(instruction.form(), Some(Form::Float(_) | Form::ExtractElement));
        match instruction.operands().filter_map(|operand| ranks.get(&operand).copied()).max() {
            Some(rank) if is_arithmetic => {
                if let Some(&next) = fixed.get(rank + 1) {
                    move_with_operands(instruction, next, rank + 1, &mut loose);
                }
                ranks.insert(instruction, rank);
            }
            None if is_harmless(instruction, function) => _ = loose.insert(instruction, fixed.len()),
            _ => {
                ranks.insert(instruction, fixed.len());
                fixed.push(instruction);
            }
        }
    }
}

/// `next` is the fixed instruction with the number `place`. `loose` has the number of the one that follows each.
fn move_with_operands<'m>(
    instruction: Value<'m>,
    next: Value<'m>,
    place: usize,
    loose: &mut HashMap<Value<'m>, usize>,
) {
    for operand in instruction.operands() {
        if let Some(later) = loose.get_mut(&operand).filter(|later| **later > place) {
            *later = place;
            move_with_operands(operand, next, place, loose);
        }
    }
    instruction.move_before(next);
}
