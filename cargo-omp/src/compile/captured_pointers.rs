//! Finds the host addresses in closures that have crossed bit for bit.
//!
//! The runtime refuses nearly all such closures by their layout. For the others, each access through a pointer from the
//! closure's bytes gets a call of a function that no device has. If the optimiser leaves one, the region is refused.

use omp_abi::hooks::Hook;

use crate::llvm::provenance::{Depth, derived_from, is_pointer_load};
use crate::llvm::{Builder, Module, Opcode, Type, Value};

pub const FOLLOWED: &str = "omp.follows_captured_pointer";

pub fn mark(module: &Module) {
    let closures = module.calls_of(Hook::Pointerless.symbol());
    let in_closures = derived_from(&closures, Depth::Object);
    let captured: Vec<_> = in_closures.iter().flat_map(|it| it.users()).filter(|&it| is_pointer_load(it)).collect();
    for pointer in derived_from(&captured, Depth::Object) {
        for access in pointer.users().into_iter().filter(|&user| follows(user, pointer)) {
            Builder::before(access).call_named(module, FOLLOWED, &[], Type::void());
        }
    }
    closures.into_iter().for_each(|call| call.replace_with(call.operand(0)));
}

fn follows(user: Value, pointer: Value) -> bool {
    match user.opcode() {
        Opcode::Load | Opcode::AtomicUpdate | Opcode::CompareExchange => user.operand(0) == pointer,
        Opcode::Store => user.operand(1) == pointer,
        Opcode::Call => user.callee().is_some_and(|it| it.name().starts_with("llvm.mem")),
        _ => false,
    }
}
