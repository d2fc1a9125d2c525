//! Keeps the loads of a small struct in a form that the back end can make one wide load from the read-only cache.

use std::collections::HashMap;

use omp_abi::hooks::Hook;

use crate::llvm::provenance::{Depth, derived_only_from, origins_of};
use crate::llvm::{AddressSpace, Builder, Dominators, Form, Module, Type, Value};

/// The bytes of the widest load.
const WIDEST: u64 = 16;
/// Longer copies are left to become loops.
const LONGEST_COPY: u64 = 4 * WIDEST;

/// Turns each short copy from memory that does not change into loads and stores, since only a load can say so.
pub fn split_copies(module: &Module) {
    let frozen = derived_only_from(&module.calls_of(Hook::Frozen.symbol()), Depth::Reachable);
    let copies =
        module.functions().into_iter().filter(|it| it.name().starts_with("llvm.memcpy.p")).flat_map(Value::calls);
    for copy in copies.filter(|copy| frozen.contains(&copy.operand(1)) && copy.operand(3).as_integer() == Some(0)) {
        let [to, from] = [0, 1].map(|index| (copy.operand(index), copy.argument_alignment(index).max(1)));
        let Some(len) = copy.operand(2).as_integer().filter(|len| len % 4 == 0 && *len <= LONGEST_COPY) else {
            continue;
        };
        // A copy to a variable is taken apart later, by the types of its fields.
        if from.1 < 4 || !origins_of(to.0).iter().all(|origin| origin.is_plain_load()) {
            continue;
        }
        let builder = Builder::before(copy);
        let word = if from.1.min(to.1) >= 8 && len % 8 == 0 { 8 } else { 4 };
        let align = |access: Value, alignment: u64, offset: u64| {
            access.set_alignment(1 << (alignment | offset).trailing_zeros())
        };
        for offset in (0..len).step_by(word) {
            let value = builder.load(Type::int(8 * word as u32), builder.offset(from.0, offset));
            align(value, from.1, offset);
            align(builder.store(value, builder.offset(to.0, offset)), to.1, offset);
        }
        copy.erase();
    }
}

/// The optimiser moves the load of a field to the branch that uses it. This brings it back to those of its neighbours,
/// if they are within the same aligned bytes, of which none can then be out of bounds.
pub fn gather_loads(module: &Module) {
    for function in module.functions() {
        let mut loads = function.instructions();
        loads.retain(|load| load.is_plain_load() && load.is_invariant());
        let is_first = |load: &&Value| {
            u64::from(load.alignment()) >= WIDEST && load.operand(0).ty() == Type::pointer_in(AddressSpace::Global)
        };
        let firsts: HashMap<_, _> = loads.iter().filter(is_first).map(|&load| (load.operand(0), load)).collect();
        let dominators = (!firsts.is_empty()).then(|| Dominators::of(function));
        for load in loads {
            let address = load.operand(0);
            if address.form() == Some(Form::Offset(Type::int(8)))
                && let (Some(first), Some(offset)) = (firsts.get(&address.operand(0)), address.operand(1).as_integer())
                && offset.saturating_add(module.size_of(load.ty())) <= WIDEST
                && first.block() != load.block()
                && dominators.as_ref().is_some_and(|it| it.dominates(first.block(), load.block()))
            {
                let builder = Builder::after(*first);
                let field = builder.load(load.ty(), builder.offset(first.operand(0), offset));
                field.set_alignment(1 << (WIDEST | offset).trailing_zeros());
                field.make_invariant();
                load.replace_uses_with(field);
            }
        }
    }
}
