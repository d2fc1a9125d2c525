//! Keeps small what a thread carries through the meeting, where each value takes a register in every turn.
//!
//! What follows from the thread's number and the parameters is computed again where it is used. The rest share slots,
//! as far as no stop needs two of them. If that is still too much, all stay in the thread's memory.

use std::collections::{HashMap, HashSet};

use omp_abi::hooks::Primitive;

use crate::compile::resumption::{keep_in_slot, resumption};
use crate::llvm::provenance::origins_of;
use crate::llvm::{Block, Builder, Form, Kind, Module, Operation, Type, Value};
use crate::target::Target;

/// The most instructions that a value may take to compute again.
const MOST_STEPS: usize = 16;

/// The most values to carry in registers, counted once for each stop. A driver's time to compile grows faster than that.
const MOST_IN_REGISTERS: usize = 1024;

/// `live` has the values that outlast each of the `stops`. Gives the slots that must [stay in memory](stow), if any.
pub fn carry<'m>(entry: Value<'m>, stops: &[Value<'m>], live: &[HashSet<Value<'m>>]) -> Option<Vec<Value<'m>>> {
    let (mut lasting, all) = (entry.instructions(), live.iter().flatten().collect::<HashSet<_>>());
    lasting.retain(|value| all.contains(value));
    let (fixed, changing): (Vec<_>, Vec<_>) = lasting.into_iter().partition(|&it| recipe(it).is_some());
    for value in fixed {
        let steps = recipe(value).expect("copies of its operands take the same steps");
        value.rebuild_at_uses(|builder| follow(&steps, builder));
    }

    let most = live.iter().map(|values| changing.iter().filter(|it| values.contains(it)).count()).max();
    if (most.unwrap_or(0) + 1) * stops.len() > MOST_IN_REGISTERS {
        return Some(changing.into_iter().map(keep_in_slot).collect());
    }
    let mut shared = Vec::<(Type, Value, HashSet<usize>)>::new();
    for value in changing {
        let (ty, own) = (value.ty(), keep_in_slot(value));
        let places: HashSet<_> = (0..stops.len()).filter(|&index| live[index].contains(&value)).collect();
        let free = shared.iter().position(|(its_type, _, taken)| *its_type == ty && taken.is_disjoint(&places));
        let (_, slot, taken) = match free {
            Some(index) => &mut shared[index],
            None => shared.push_mut((ty, Builder::at_start(entry).slot(ty), HashSet::new())),
        };
        for &stop in places.iter().map(|&index| &stops[index]) {
            let (before, after) = (Builder::before(stop), Builder::at_top(resumption(stop)));
            before.store(before.load(ty, own), *slot);
            after.store(after.load(ty, *slot), own);
        }
        taken.extend(places);
    }
    None
}

/// Puts slots in one array, at places that no optimiser knows, so that none makes registers of them. Gives the array.
pub fn stow<'m>(module: &'m Module, entry: Value<'m>, slots: &[Value<'m>], target: &dyn Target) -> Value<'m> {
    let (builder, word) = (Builder::at_start(entry), Type::int(64));
    let words = |slot| module.slot_layout(slot).0.div_ceil(8);
    let array = builder.slot(Type::array(word, slots.iter().copied().map(words).sum()));
    let (zero, mut index) = (hidden_zero(module, &builder, target), 0);
    for &slot in slots {
        slot.rebuild_at_uses(|builder| {
            builder.element(word, array, builder.compute(Operation::Add, zero, Value::int(word, index)))
        });
        index += words(slot);
    }
    slots.iter().copied().for_each(Value::erase);
    array
}

/// Has each thread name its `arrays` at the kernel's `end`.
///
/// PoCL lets all threads share one whose uses it sees between just two barriers, though a loop passes those many times.
/// It would split off a byte at a place that it knows, and share the rest.
pub fn show<'m>(module: &'m Module, arrays: impl Iterator<Item = Value<'m>>, end: Block<'m>, target: &dyn Target) {
    for array in arrays.filter(|&array| module.slot_layout(array).0 > 0) {
        let (builder, byte) = (Builder::at_top(end), Type::int(8));
        builder.load(byte, builder.element(byte, array, hidden_zero(module, &builder, target))).make_volatile();
    }
}

/// A zero that no optimiser knows.
fn hidden_zero<'m>(module: &'m Module, builder: &Builder<'m>, target: &dyn Target) -> Value<'m> {
    let teams = builder.widen(target.build(module, builder, Primitive::TeamsZ, &[]), Type::int(64));
    builder.compute(Operation::And, teams, Value::int(teams.ty(), 1 << 31))
}

/// The instructions that give `value` anywhere in its kernel, each after its operands.
fn recipe(value: Value<'_>) -> Option<Vec<Value<'_>>> {
    fn add<'m>(value: Value<'m>, steps: &mut Vec<Value<'m>>, budget: &mut usize) -> Option<()> {
        if value.kind() == Kind::Instruction && value.form() != Some(Form::StackSlot) {
            *budget = budget.checked_sub(1).filter(|_| depends_only_on_operands(value))?;
            value.operands().try_for_each(|operand| add(operand, steps, budget))?;
            steps.push(value);
        }
        Some(())
    }
    let mut steps = Vec::new();
    add(value, &mut steps, &mut { MOST_STEPS }).map(|()| steps)
}

fn depends_only_on_operands(instruction: Value) -> bool {
    match instruction.form() {
        Some(Form::Integer(_) | Form::CompareIntegers(_) | Form::Cast(_) | Form::Select | Form::Offset(_)) => true,
        Some(Form::Load) => origins_of(instruction.operand(0)).iter().all(|it| it.kind() == Kind::Parameter),
        Some(Form::Call) => {
            instruction.callee().is_some_and(|it| it.kind() == Kind::Function && it.has_flag("speculatable"))
        }
        _ => false,
    }
}

fn follow<'m>(steps: &[Value<'m>], builder: &Builder<'m>) -> Value<'m> {
    let mut twins = HashMap::new();
    for &step in steps {
        if !twins.contains_key(&step) {
            let twin = builder.copy(step);
            twin.map_operands(|operand| twins.get(&operand).copied());
            twins.insert(step, twin);
        }
    }
    twins[&steps[steps.len() - 1]]
}
