//! Replaces the host's function attributes with a GPU's.

use omp_abi::builtins::Builtin;

use super::panic_values;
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

/// Inlined and unrolled, the printing of one `f64` would take a megabyte.
const FORMATTING: &[&str] = &[
    "core::fmt::float::",
    "core::fmt::Formatter>::pad_",
    "core::fmt::Formatter>::write_formatted_parts",
    "core::num::bignum::",
    "core::num::flt2dec::",
    "core::num::imp::bignum::",
    "core::num::imp::flt2dec::",
    "core::str::count::",
];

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
    } else if demangle(&function.name()) == ARGUMENT_REDUCTION {
        add_flag(function, "noinline");
    } else if stays_small(function) {
        add_flag(function, "noinline");
        add_flag(function, "optsize");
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

/// Whether it formats or allocates, where the size of the code counts for more than its speed.
fn stays_small(function: Value) -> bool {
    let path = demangle(&function.name());
    function.name().starts_with(omp_abi::out_of_line!())
        || FORMATTING.iter().any(|module| path.trim_start_matches('<').starts_with(module))
        || panic_values::looks_for(function)
}

fn add_flag(function: Value, name: &str) {
    function.add_attribute(Position::Function, Attribute::flag(name));
}
