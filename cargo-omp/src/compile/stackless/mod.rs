//! Calls through pointers and recursion, for a target that has neither.

mod indirect;
mod recursion;

use anyhow::Result;

use super::kernel::Kernel;
use super::resumption;
use crate::llvm::{AddressSpace, Builder, Machine, Module, Type, Value};

/// Says whether it has added calls of builtins.
pub fn lower(module: &mut Module, kernels: &mut [Kernel], machine: &Machine) -> Result<bool> {
    resumption::loosen(module);
    copy_arguments(module);
    let has_choices = indirect::lower(module, kernels);
    machine.run(module, "globaldce,function(unreachableblockelim)")?;
    let has_stacks = recursion::lower(module, kernels);
    if has_stacks {
        machine.run(module, "globaldce,function(unreachableblockelim,mem2reg)")?;
    }
    Ok(has_choices || has_stacks)
}

/// Has the caller copy what C's convention would pass on the stack.
fn copy_arguments(module: &Module) {
    for call in module.instructions().into_iter().filter(|it| it.callee().is_some()) {
        for (index, argument) in (0..).zip(call.arguments()) {
            let Some(ty) = call.pass_by_address(index) else { continue };
            let (copy, builder) = (Builder::at_start(call.function()).slot(ty), Builder::before(call));
            copy.set_alignment(copy.alignment().max(call.argument_alignment(index) as u32));
            let (from, len) =
                (builder.cast(argument, AddressSpace::Generic), Value::int(Type::int(64), module.size_of(ty)));
            builder.call_named(
                module,
                "llvm.memcpy.p0.p0.i64",
                &[copy, from, len, Value::zero(Type::int(1))],
                Type::void(),
            );
            call.set_operand(index, copy);
        }
    }
}
