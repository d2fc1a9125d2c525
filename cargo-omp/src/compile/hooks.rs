//! The hooks that stand for one value or a few instructions.

use omp_abi::hooks::{Hook, IS_GPU, Primitive};

use super::lockstep;
use crate::llvm::{Builder, Module, Type, Value};
use crate::target::Target;

pub fn lower(module: &Module, target: &dyn Target) {
    for call in module.calls_of(IS_GPU) {
        call.replace_with(Value::int(Type::int(1), 1));
    }
    for call in module.calls_of(Hook::NeedsPlainStrides.symbol()) {
        call.replace_with(Value::int(Type::int(1), target.needs_plain_strides().into()));
    }
    for hook in [Hook::AtomicAddF32, Hook::AtomicAddF64] {
        for call in module.calls_of(hook.symbol()) {
            call.replace_with(Builder::before(call).atomic_add(call.operand(0), call.operand(1)));
        }
    }
    for &primitive in Primitive::ALL {
        if target.lockstep().is_some() && lockstep::involves_other_threads(primitive) {
            lockstep::defer(module, primitive);
        } else {
            lower_primitive(module, primitive, target);
        }
    }
}

pub fn lower_primitive(module: &Module, primitive: Primitive, target: &dyn Target) {
    for call in module.calls_of(primitive.symbol()) {
        call.replace_with(target.build(module, &Builder::before(call), primitive, &call.arguments()));
    }
}
