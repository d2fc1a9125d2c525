//! Keeps products of 32-bit numbers to one instruction.
//!
//! The optimiser moves the extension of a factor out of its loop. The back end sees one block at a
//! time, and would then multiply in 64 bits, which takes a GPU three instructions.

use crate::llvm::{Builder, Module, Opcode, Operation, Type, Value};

pub fn move_to_products(module: &Module) {
    let is_widening = |value: &Value| value.opcode() == Opcode::Extend && value.operand(0).ty() == Type::int(32);
    for extension in module.instructions().into_iter().filter(is_widening) {
        let mut products = extension.users();
        products.retain(|user| user.opcode() == Opcode::Integer(Operation::Multiply));
        for product in products.into_iter().filter(|product| product.block() != extension.block()) {
            let near = Builder::before(product).copy(extension);
            product.map_operands(|operand| (operand == extension).then_some(near));
        }
        if extension.users().is_empty() {
            extension.erase();
        }
    }
}
