//! Finds which threads of a team agree on each of a kernel's values, and come to each of its blocks together.
//!
//! A branch on a value parts those that disagree on it, until they must all have come to the same block. They may also
//! disagree on all that they compute on the way. A thread that fails is left out: [`votes`](super::votes) brings it back.

use std::collections::HashMap;

use omp_abi::hooks::Primitive;

use super::primitive_of;
use crate::llvm::{
    AddressSpace, Arithmetic, Block, Cast, Form, Opcode, Predicate, Type, Value, post_dominators, reverse_post_order,
};
use crate::target::{Group, Lockstep};

/// A block, or `None` for the kernel's end.
pub type Point<'m> = Option<Block<'m>>;

pub struct Uniformity<'m> {
    /// These two have only what is not the same in the whole team.
    values: HashMap<Value<'m>, Group>,
    blocks: HashMap<Block<'m>, Group>,
    reunions: HashMap<Point<'m>, Point<'m>>,
}

/// Those that must make a call together, if it waits.
pub fn needed_by(instruction: Value) -> Option<Group> {
    match primitive_of(instruction)? {
        Primitive::Exit => None,
        Primitive::Barrier | Primitive::BarrierCount => Some(Group::Team),
        _ => Some(Group::Warp),
    }
}

impl<'m> Uniformity<'m> {
    /// `None` unless the threads make each of the kernel's waits together.
    pub fn prove(entry: Value<'m>, target: &dyn Lockstep) -> Option<Self> {
        let instructions = entry.instructions();
        // The target has no instruction for these.
        let needs_meeting = |&it: &Value| {
            matches!(primitive_of(it), Some(Primitive::Sleep | Primitive::Yield | Primitive::MatchAny))
                || needed_by(it).is_some_and(|group| group < target.least_waiting_group())
        };
        if instructions.iter().any(needs_meeting) {
            return None;
        }
        let mut all = Self { values: HashMap::new(), blocks: HashMap::new(), reunions: post_dominators(entry) };
        let mut pending: Vec<_> = instructions.iter().map(|&it| (it, by_itself(it, target))).collect();
        while let Some((value, group)) = pending.pop() {
            if group < all.of(value) {
                all.values.insert(value, group);
                pending.extend(value.users().into_iter().map(|user| (user, passed_on(value, group, user, target))));
                if value == value.block().terminator() {
                    pending.extend(all.part(value.block(), group).into_iter().map(|it| (it, group)));
                }
            }
        }
        let is_sound = |it: Value<'m>| {
            needed_by(it).is_none_or(|needed| {
                let has_one_mask = needed == Group::Team || all.of(it.operand(0)) >= Group::Warp;
                has_one_mask && all.can_return(it.block()) && needed <= all.at(it.block())
            })
        };
        instructions.into_iter().all(is_sound).then_some(all)
    }

    pub fn of(&self, value: Value<'m>) -> Group {
        self.values.get(&value).copied().unwrap_or(Group::Team)
    }

    pub fn at(&self, block: Block<'m>) -> Group {
        self.blocks.get(&block).copied().unwrap_or(Group::Team)
    }

    pub fn can_return(&self, block: Block<'m>) -> bool {
        self.reunions.contains_key(&Some(block))
    }

    /// The blocks that may come after one that [can return](Self::can_return), and before the first point that must.
    pub fn up_to_reunion(&self, block: Block<'m>) -> (Vec<Block<'m>>, Point<'m>) {
        let reunion = self.reunions[&Some(block)];
        let onwards = |from: Point<'m>| {
            let next = from.unwrap_or(block).successors().into_iter().filter(|&next| self.can_return(next));
            next.map(Some).filter(|&next| next != reunion).collect()
        };
        (reverse_post_order(None, onwards).into_iter().flatten().collect(), reunion)
    }

    /// Notes that only a `group` goes the same way from `block`. Gives the values that this bears on.
    fn part(&mut self, block: Block<'m>, group: Group) -> Vec<Value<'m>> {
        if block.successors().into_iter().filter(|&next| self.can_return(next)).count() < 2 {
            return Vec::new();
        }
        let (mut apart, reunion) = self.up_to_reunion(block);
        apart.retain(|&it| group < self.at(it));
        self.blocks.extend(apart.iter().map(|&it| (it, group)));
        apart.into_iter().flat_map(Block::instructions).chain(reunion.into_iter().flat_map(Block::phis)).collect()
    }
}

/// Those that agree on an instruction's value if all agree on its operands. They do on a plain load, or else the
/// program would have a race.
fn by_itself(instruction: Value, target: &dyn Lockstep) -> Group {
    let is_same = match (primitive_of(instruction), instruction.callee()) {
        (Some(Primitive::BarrierCount), _) => true,
        (Some(Primitive::Ballot | Primitive::ShuffleFrom), _) => return Group::Warp,
        (_, Some(_)) if let Some(group) = target.agreeing(instruction) => return group,
        (_, Some(callee)) => callee.name().starts_with("llvm."),
        (_, None) => {
            let is_own = |global: &Value| global.ty() == Type::pointer_in(AddressSpace::Thread);
            instruction.opcode() != Opcode::StackSlot
                && !instruction.is_atomic()
                && (instruction.opcode() != Opcode::Load || instruction.is_plain_load())
                && !instruction.referenced_globals().iter().any(is_own)
        }
    };
    if is_same { Group::Team } else { Group::Thread }
}

/// Those that can still agree on `user`, if only a `group` does on its `operand`.
fn passed_on<'m>(operand: Value<'m>, group: Group, user: Value<'m>, target: &dyn Lockstep) -> Group {
    let is_shared_with_warp = match primitive_of(user) {
        Some(Primitive::Ballot | Primitive::ShuffleFrom) => {
            user.operands().enumerate().all(|(index, it)| it != operand || index == 1)
        }
        _ => is_thread_number(operand, target) && ignores_lane(user, target.warp_width()),
    };
    if is_shared_with_warp { Group::Warp } else { group }
}

fn is_thread_number(value: Value, target: &dyn Lockstep) -> bool {
    let keeps_it = value.form() == Some(Form::Cast(Cast::Resize)) && [32, 64].map(Type::int).contains(&value.ty());
    target.reads_thread_number(value) || keeps_it && is_thread_number(value.operand(0), target)
}

/// Whether an operation with a constant gives the same for all numbers in one warp.
fn ignores_lane(operation: Value, width: u64) -> bool {
    let constant = operation.operands().nth(1).filter(|it| [32, 64].map(Type::int).contains(&it.ty()));
    match (operation.form(), constant.and_then(Value::as_integer)) {
        (Some(Form::Integer(Arithmetic::ShiftRight)), Some(distance)) => distance >= width.ilog2().into(),
        (Some(Form::Integer(Arithmetic::And) | Form::CompareIntegers(Predicate::Below)), Some(bits)) => {
            bits % width == 0
        }
        (Some(Form::CompareIntegers(Predicate::Above)), Some(last)) => last % width == width - 1,
        _ => false,
    }
}
