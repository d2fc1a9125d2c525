//! Keeps a product of 32-bit numbers, or an address from a 32-bit index, to one instruction.
//!
//! The optimiser extends a number once, and outside any loop. The back end sees one block at a time, and would then
//! compute in 64 bits, which takes two instructions or three.

use std::collections::HashMap;

use crate::llvm::{Arithmetic, Block, Builder, Cast, Form, Module, Opcode, Type, Value};

pub fn move_to_users(module: &Module) {
    for extension in extensions(module) {
        let is_far = |user: &Value| user.opcode() != Opcode::Phi && user.block() != extension.block();
        for user in extension.users().into_iter().filter(is_far) {
            let near = Builder::before(user).copy(extension);
            user.map_operands(|operand| (operand == extension).then_some(near));
        }
        if extension.users().is_empty() {
            extension.erase();
        }
    }
    keep_apart(module);
}

fn extensions(module: &Module) -> Vec<Value<'_>> {
    let mut all = module.instructions();
    all.retain(|it| {
        matches!(it.form(), Some(Form::Cast(Cast::Resize | Cast::ExtendSign)))
            && it.ty() == Type::int(64)
            && it.operand(0).ty() == Type::int(32)
    });
    all
}

/// The back end's own passes would move the extensions of a load or a loop's variable back to it. So each stretch of code
/// gets its own copy of such a number, which only `ptxas` sees through.
fn keep_apart(module: &Module) {
    let (ty, mut copies) = (Type::function(&[Type::int(32)], Type::int(32)), HashMap::new());
    for taker in extensions(module).into_iter().map(first_taker) {
        let (number, stretch) = (taker.operand(0), start_of_stretch(taker.block()));
        if matches!(number.opcode(), Opcode::Load | Opcode::Phi) && start_of_stretch(number.block()) != stretch {
            let copy =
                || Builder::at_top(stretch).call_pointer(ty, Value::assembly(ty, "mov.b32 $0, $1;", "=r,r"), &[number]);
            taker.set_operand(0, *copies.entry((number, stretch)).or_insert_with(copy));
        }
    }
}

/// The extension, or the addition of a constant before it. The back end makes that part of the access, so that
/// neighbours share one address.
fn first_taker(extension: Value<'_>) -> Value<'_> {
    let number = extension.operand(0);
    let is_offset = number.arithmetic() == Some(Arithmetic::Add) && number.operand(1).as_integer().is_some();
    if is_offset && start_of_stretch(number.block()) == start_of_stretch(extension.block()) {
        number
    } else {
        extension
    }
}

/// The first of the blocks that the back end will join with this one.
fn start_of_stretch<'m>(block: Block<'m>) -> Block<'m> {
    let earlier = |block: &Block<'m>| match block.predecessors()[..] {
        [from] if from.successors().len() == 1 => Some(from),
        _ => None,
    };
    std::iter::successors(Some(block), earlier).last().unwrap_or(block)
}
