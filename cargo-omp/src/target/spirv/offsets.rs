//! Puts each constant offset from an address back beside its accesses.
//!
//! The optimiser has hoisted it from its loop, where it was part of an access and took no register.

use crate::llvm::{Module, Opcode, Value};

pub fn sink(module: &Module) {
    for address in module.instructions().into_iter().rev() {
        let is_access = |user: &Value| matches!(user.opcode(), Opcode::Load | Opcode::Store);
        if address.opcode() == Opcode::Offset
            && address.operands().skip(1).all(|index| index.as_integer().is_some())
            && address.users().iter().all(is_access)
        {
            address.rebuild_at_uses(|builder| builder.copy(address));
            address.erase();
        }
    }
}
