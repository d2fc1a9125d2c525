//! Replaces the host's function attributes with a GPU's.

use omp_abi::builtins::Builtin;

use super::rust_symbols::demangle;
use crate::llvm::{Attribute, Convention, Module, Opcode, Position, Value};

const HOST_MACHINE: &[&str] = &[
    "target-cpu",
    "target-features",
    "tune-cpu",
    "probe-stack",
    "frame-pointer",
    "uwtable",
    "nonlazybind",
    "ssp",
    "sspreq",
    "sspstrong",
];

/// Debug builds, and hints that suit a CPU, must not hold the optimiser back.
const RESTRAINTS: &[&str] = &["noinline", "optnone", "cold", "optsize", "minsize", "no-builtins"];

/// Large and seldom run, but behind every sine and cosine.
const ARGUMENT_REDUCTION: &str = "libm::math::rem_pio2_large::rem_pio2_large";

pub fn apply(module: &Module) {
    for function in module.functions() {
        if !function.name().starts_with("llvm.") {
            retarget_function(function);
        }
    }
}

fn retarget_function(function: Value) {
    for name in HOST_MACHINE.iter().chain(RESTRAINTS) {
        function.remove_attribute(Position::Function, name);
    }
    function.set_convention(Convention::C);
    add_flag(function, "nounwind");
    if function.is_declaration() {
        return;
    }

    // Any function may wait at a barrier, until the optimiser proves otherwise.
    add_flag(function, "convergent");
    if function.name() == Builtin::PanicRecord.symbol() {
        add_flag(function, "noinline");
        // See `panic_paths`.
        add_flag(function, "nomerge");
    } else if function.name().starts_with(omp_abi::out_of_line!()) || demangle(&function.name()) == ARGUMENT_REDUCTION {
        add_flag(function, "noinline");
    } else if function.has_flag("noreturn") {
        // The inliner would leave a panic's wrappers alone, and their arguments on the stack.
        add_flag(function, "alwaysinline");
    }

    for call in function.instructions().into_iter().filter(|i| i.opcode() == Opcode::Call) {
        call.remove_attribute(Position::Function, "noinline");
        call.remove_attribute(Position::Function, "cold");
        call.set_convention(Convention::C);
    }
}

fn add_flag(function: Value, name: &str) {
    function.add_attribute(Position::Function, Attribute::flag(name));
}
