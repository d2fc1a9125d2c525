//! Has a thread that exits return from one function after another, up to its kernel.
//!
//! It sets a flag of its own, which its callers look at. One that calls a function which never returns need not look.

use std::collections::HashSet;

use omp_abi::hooks::Primitive;

use super::callers;
use crate::compile::kernel::Kernel;
use crate::llvm::{AddressSpace, Block, Builder, Linkage, Module, Position, Type, Value};

const EXIT: &str = Primitive::Exit.symbol();

/// Afterwards only kernels exit, in blocks that do nothing else.
pub fn return_to_kernels(module: &Module, kernels: &[Kernel]) {
    let Some(exit) = module.global(EXIT) else { return };
    let has_exited = module.add_variable("omp_has_exited", Type::int(1), AddressSpace::Thread);
    has_exited.set_initializer(Some(Value::zero(Type::int(1))));
    has_exited.set_linkage(Linkage::Internal);

    let entries: HashSet<_> = kernels.iter().map(|kernel| kernel.entry(module)).collect();
    let functions = callers(exit.calls());
    let may_exit: HashSet<_> = functions.iter().copied().chain([exit]).collect();
    let always_exits = |function: Value| function == exit || function.has_flag("noreturn");
    for &function in &functions {
        let way_out = || {
            let block = Block::new(function);
            let builder = Builder::at_end(block);
            if entries.contains(&function) {
                builder.call(exit, &[]);
                builder.unreachable();
                return block;
            }
            if !always_exits(function) {
                builder.store(Value::int(Type::int(1), 1), has_exited);
            }
            match function.content_type().result() {
                void if void == Type::void() => builder.return_void(),
                result => builder.return_result_of(Value::zero(result)),
            }
            block
        };
        for call in function.instructions() {
            let Some(callee) = call.callee().filter(|callee| may_exit.contains(callee)) else { continue };
            let rest = call.split_after();
            let builder = Builder::replacing_end_of(call.block());
            match always_exits(callee) {
                true => builder.jump(way_out()),
                false => builder.branch(builder.load(Type::int(1), has_exited), way_out(), rest),
            }
            call.remove_attribute(Position::Function, "noreturn");
            if callee == exit {
                call.erase();
            }
        }
    }
    functions.into_iter().for_each(|function| function.remove_attribute(Position::Function, "noreturn"));
}

/// In a kernel whose threads exit together, or after their last wait, that is a return.
pub fn end_kernels(module: &Module) {
    for exit in module.calls_of(EXIT) {
        Builder::replacing_end_of(exit.block()).return_void();
        exit.erase();
    }
}
