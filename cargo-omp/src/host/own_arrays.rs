//! The arrays on a thread's stack, such as a tile or the partial results of its lanes.

use super::Vectors;
use super::independence::is_access;
use crate::llvm::provenance::{Depth, derived_from, derived_only_from};
use crate::llvm::{Module, Opcode, Value};

/// An access of a whole vector takes twice as long if it lies in two lines of the cache.
pub fn align(module: &Module, vectors: Vectors) {
    let bytes = vectors.bits() / 8;
    for slot in module.instructions().into_iter().filter(|it| it.opcode() == Opcode::StackSlot) {
        if let (256.., alignment) = module.slot_layout(slot) {
            slot.set_alignment(alignment.max(bytes));
        }
    }
}

/// Tells the optimiser that no other pointer leads to those whose addresses stay in their function.
///
/// It loses track of a pointer that steps through nested loops, and would then compare the addresses at run time.
pub fn set_apart(module: &Module) {
    let mut slots = module.instructions();
    slots.retain(|&it| it.opcode() == Opcode::StackSlot && !escapes(it));
    let (inside, maybe_inside) = (derived_only_from(&slots, Depth::Object), derived_from(&slots, Depth::Object));
    for access in module.instructions().into_iter().filter(|&it| is_access(it)) {
        let address = access.operand((access.opcode() == Opcode::Store).into());
        if inside.contains(&address) {
            access.declare_on_own_stack();
        } else if !maybe_inside.contains(&address) {
            access.declare_off_own_stack();
        }
    }
}

fn escapes(slot: Value) -> bool {
    let addresses = derived_from(&[slot], Depth::Object);
    let keeps_it = |user: Value| match user.opcode() {
        Opcode::Load => true,
        Opcode::Store => !addresses.contains(&user.operand(0)),
        Opcode::Call => user.callee().is_some_and(|it| {
            ["llvm.lifetime.", "llvm.memset.", "llvm.memcpy."].iter().any(|prefix| it.name().starts_with(prefix))
        }),
        _ => addresses.contains(&user),
    };
    !addresses.iter().flat_map(|address| address.users()).all(keeps_it)
}
