//! Stack slots whose address thread 0 may hand to its team.
//!
//! Each thread has its own copy of a team's numbers, and team-level code such as `let r = &n;`
//! borrows thread 0's. No other thread can read that thread's stack, so its copy moves to team memory.
//!
//! The optimiser does not see the choice between the two places. It would have every thread load
//! from both, and so read what thread 0 is writing.

use std::collections::HashSet;

use omp_abi::hooks::Primitive;

use super::kernel::Kernel;
use super::team_memory;
use crate::llvm::provenance::{Depth, derived_from, origins_of};
use crate::llvm::{Builder, Comparison, Kind, Module, Opcode, Type, Value};
use crate::target::Target;

/// Stands for the address of a slot, until [`place`] knows where that is.
pub const UNDECIDED: &str = "omp.undecided_slot";

/// What team-level code can borrow from the stack is small. Anything larger is a thread's own array.
const LARGEST: u64 = 1024;

/// Hides the addresses of the slots that may have to move.
pub fn mark(module: &Module, kernels: &[Kernel]) {
    for entry in kernels.iter().map(|kernel| kernel.entry(module)) {
        let instructions = entry.instructions();
        if !instructions.iter().flat_map(|it| it.referenced_globals()).any(|it| team_memory::is_variable(&it)) {
            continue;
        }
        let mut slots = instructions;
        slots.retain(|&it| it.opcode() == Opcode::StackSlot && module.slot_layout(it).0 <= LARGEST && escapes(it));
        for slot in slots {
            let is_lifetime = |user: &Value| user.callee().is_some_and(|it| it.name().starts_with("llvm.lifetime."));
            slot.users().into_iter().filter(is_lifetime).for_each(Value::erase);
            let address = Builder::after(slot).call_named(module, UNDECIDED, &[slot], Type::pointer());
            slot.replace_uses_with(address);
            address.set_operand(0, slot);
        }
    }
    module.global(UNDECIDED).into_iter().for_each(Value::make_pure);
}

/// Moves those that still escape once the optimiser has run.
pub fn place(module: &Module, target: &dyn Target) {
    let marks: Vec<_> = module.calls_of(UNDECIDED).into_iter().map(|mark| (mark, escapes(mark))).collect();
    for (mark, escapes) in marks {
        let slot = mark.operand(0);
        mark.replace_with(if escapes { first_thread_in_team_memory(module, slot, target) } else { slot });
    }
}

fn first_thread_in_team_memory<'m>(module: &'m Module, slot: Value<'m>, target: &dyn Target) -> Value<'m> {
    let (size, align) = module.slot_layout(slot);
    let shared = team_memory::add_variable(module, "omp_borrowed", Type::bytes(size.max(1)), align);

    let builder = Builder::after(slot);
    let axes = [Primitive::ThreadX, Primitive::ThreadY, Primitive::ThreadZ];
    let address = axes.into_iter().fold(shared.generic_address(), |if_first, axis| {
        let thread = target.build(module, &builder, axis, &[]);
        builder.select(builder.compare(Comparison::Equal, thread, Value::zero(thread.ty())), if_first, slot)
    });
    // The optimiser may load an enum's unused bytes, which checkers report in team memory.
    let arguments = [address, Value::zero(Type::int(8)), Value::int(Type::int(64), size), Value::zero(Type::int(1))];
    builder.call_named(module, "llvm.memset.p0.i64", &arguments, Type::void());
    address
}

/// How a value is related to the slot in question.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Relation {
    /// It may be, or contain, the slot's address.
    Address,
    /// It may also point to another slot that holds such a value.
    Holder,
}

/// Whether `address` can get anywhere but into the same thread's other slots.
fn escapes(address: Value) -> bool {
    let (mut seen, mut pending) = (HashSet::new(), vec![(address, Relation::Address)]);
    while let Some((origin, relation)) = pending.pop() {
        for value in derived_from(&[origin], Depth::Object).into_iter().filter(|&it| seen.insert((it, relation))) {
            for user in value.users() {
                let is_holder = relation == Relation::Holder;
                let written = match user.opcode() {
                    Opcode::Store if user.operand(0) == value => user.operand(1),
                    Opcode::AtomicUpdate | Opcode::CompareExchange if is_holder || user.operand(0) != value => {
                        return true;
                    }
                    Opcode::Call if may_keep_arguments(user) => return true,
                    Opcode::Call if is_holder && is_copy(user) && user.operand(1) == value => user.operand(0),
                    Opcode::Load | Opcode::Call if is_holder && may_hold_address(user.ty()) => {
                        pending.push((user, relation));
                        continue;
                    }
                    Opcode::Other if user.comparison().is_none() => {
                        pending.push((user, relation));
                        continue;
                    }
                    _ => continue,
                };
                let holders = origins_of(written);
                if !holders.iter().all(|holder| holder.opcode() == Opcode::StackSlot) {
                    return true;
                }
                pending.extend(holders.into_iter().map(|holder| (holder, Relation::Holder)));
            }
        }
    }
    false
}

fn may_keep_arguments(call: Value) -> bool {
    call.callee().is_some_and(|it| it.kind() != Kind::Function || !(it.is_declaration() || it.has_flag("noreturn")))
}

fn is_copy(call: Value) -> bool {
    call.callee().is_some_and(|it| ["llvm.memcpy.", "llvm.memmove."].iter().any(|start| it.name().starts_with(start)))
}

fn may_hold_address(ty: Type) -> bool {
    ![Type::void(), Type::f32(), Type::f64()].into_iter().chain([1, 8, 16, 32].map(Type::int)).any(|plain| plain == ty)
}
