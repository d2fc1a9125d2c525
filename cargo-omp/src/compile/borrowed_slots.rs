//! Stack slots whose address thread 0 may hand to its team.
//!
//! Each thread has its own copy of a team's numbers, and team-level code such as `let r = &n;`
//! borrows thread 0's. No other thread can read that thread's stack, so its copy moves to team memory.

use omp_abi::hooks::Primitive;

use super::kernel::Kernel;
use super::team_memory;
use crate::llvm::provenance::{Depth, derived_from};
use crate::llvm::{Builder, Comparison, Kind, Module, Opcode, Type, Value};
use crate::target::Target;

/// What team-level code can borrow from the stack is small. Anything larger is a thread's own array.
const LARGEST: u64 = 1024;

pub fn move_to_team_memory(module: &Module, kernels: &[Kernel], target: &dyn Target) {
    for entry in kernels.iter().map(|kernel| kernel.entry(module)) {
        let instructions = entry.instructions();
        let slots = instructions.iter().copied().filter(|it| it.opcode() == Opcode::StackSlot);
        let borrowed: Vec<_> = slots.filter(|&slot| module.slot_layout(slot).0 <= LARGEST && escapes(slot)).collect();
        if !borrowed.is_empty()
            && instructions
                .iter()
                .flat_map(|it| it.referenced_globals())
                .any(|global| team_memory::is_variable(&global))
        {
            borrowed.into_iter().for_each(|slot| redirect(module, slot, target));
        }
    }
}

fn escapes(slot: Value) -> bool {
    derived_from(&[slot], Depth::Object).into_iter().any(is_kept)
}

/// Whether `value` is stored, alone or as part of another, or given to a function that could do that.
fn is_kept(value: Value) -> bool {
    value.users().into_iter().any(|user| match user.opcode() {
        Opcode::Store => user.operand(0) == value,
        Opcode::Call => user.callee().is_some_and(|callee| {
            callee.kind() != Kind::Function || !(callee.is_declaration() || callee.has_flag("noreturn"))
        }),
        Opcode::Other => user.comparison().is_none() && is_kept(user),
        _ => false,
    })
}

fn redirect(module: &Module, slot: Value, target: &dyn Target) {
    let (size, align) = module.slot_layout(slot);
    let shared = team_memory::add_variable(module, "omp_borrowed", Type::bytes(size.max(1)), align);

    let (users, builder) = (slot.users(), Builder::after(slot));
    let axes = [Primitive::ThreadX, Primitive::ThreadY, Primitive::ThreadZ];
    let address = axes.into_iter().fold(shared.generic_address(), |if_first, axis| {
        let thread = target.build(module, &builder, axis, &[]);
        builder.select(builder.compare(Comparison::Equal, thread, Value::zero(thread.ty())), if_first, slot)
    });
    // The optimiser may load an enum's unused bytes, which checkers report in team memory.
    let arguments = [address, Value::zero(Type::int(8)), Value::int(Type::int(64), size), Value::zero(Type::int(1))];
    builder.call_named(module, "llvm.memset.p0.i64", &arguments, Type::void());
    for user in users {
        if user.callee().is_some_and(|callee| callee.name().starts_with("llvm.lifetime.")) {
            user.erase();
        } else {
            user.map_operands(|operand| (operand == slot).then_some(address));
        }
    }
}
