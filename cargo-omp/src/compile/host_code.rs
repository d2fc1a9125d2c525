//! Host instructions that have a plain meaning on a GPU. Other assembly is marked as the host's.

use omp_abi::host;

use crate::llvm::{Attribute, Builder, Module, Position, Type, Value};

/// Tells the host's assembly from that of a vendor's library.
const HOST_ASM: &str = "omp-host-asm";

pub fn replace_portable(module: &Module) {
    forget_order(module);
    // `spin_loop`: a GPU schedules other threads anyway.
    module.calls_of("llvm.x86.sse2.pause").into_iter().for_each(Value::erase);

    for call in module.instructions() {
        let Some(asm) = call.called_asm() else {
            continue;
        };
        match asm.asm_text().as_str() {
            // `black_box`.
            "" if call.ty() == Type::void() => call.erase(),
            // `libm` with its `arch` feature, which any crate of the build can turn on.
            "sqrtsd ${0:x}, ${0:x}" => replace_with_sqrt(module, call, "llvm.sqrt.f64"),
            "sqrtss ${0:x}, ${0:x}" => replace_with_sqrt(module, call, "llvm.sqrt.f32"),
            _ => call.add_attribute(Position::Function, Attribute::text(HOST_ASM, "")),
        }
    }
}

/// Removes the hooks that tell which of a host core's iterations are independent.
pub fn forget_order(module: &Module) {
    module.calls_of(host!(iteration)).into_iter().for_each(|call| call.replace_with(call.operand(1)));
    module.calls_of(host!(independent)).into_iter().for_each(|call| call.replace_with(call.operand(0)));
    module.calls_of(host!(depend)).into_iter().for_each(Value::erase);
}

pub fn is_host_asm(instruction: Value) -> bool {
    instruction.called_asm().is_some() && instruction.has_text_attribute(HOST_ASM)
}

fn replace_with_sqrt(module: &Module, call: Value, intrinsic: &str) {
    let sqrt = module.function(intrinsic, Type::function(&[call.ty()], call.ty()));
    call.replace_with(Builder::before(call).call(sqrt, &[call.operand(0)]));
}
