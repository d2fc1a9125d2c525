//! Keeps small what a thread carries through the meeting, where each value takes a register in every turn.
//!
//! What follows from the thread's number and the parameters is computed again where it is used. The rest share slots,
//! as far as no stop needs two of them.

use std::collections::{HashMap, HashSet};

use crate::compile::resumption::{keep_in_slot, rebuild_at_uses, resumption};
use crate::llvm::provenance::origins_of;
use crate::llvm::{Builder, Form, Kind, Type, Value};

/// The most instructions that a value may take to compute again.
const MOST_STEPS: usize = 16;

/// `live` has the values that outlast each of the `stops`.
pub fn carry<'m>(entry: Value<'m>, stops: &[Value<'m>], live: &[HashSet<Value<'m>>]) {
    let mut shared = Vec::<(Type, Value, HashSet<usize>)>::new();
    let mut lasting = entry.instructions();
    lasting.retain(|value| live.iter().any(|values| values.contains(value)));
    let (fixed, changing): (Vec<_>, Vec<_>) = lasting.into_iter().partition(|&it| recipe(it).is_some());
    for value in fixed {
        let steps = recipe(value).expect("copies of its operands take the same steps");
        rebuild_at_uses(value, |builder| follow(&steps, builder));
    }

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
