//! Functions that the runtime replaces in device code.
//!
//! Every panic of `core` ends in one of these entry points. The originals format a message, which
//! takes thousands of instructions; the substitutes note where the message is, and exit.

use omp_abi::builtins::Builtin::{self, *};

use crate::llvm::{Kind, Module, Type, Value};

/// The substitute for the function at `path`.
pub fn for_function(path: &str, function: Value) -> Option<Builtin> {
    let (pointer, size) = (Type::pointer(), Type::int(64));
    let (substitute, parameters): (_, &[_]) = match path {
        "core::panicking::panic_fmt" => (PanicFormatted, &[pointer; 3]),
        "core::panicking::panic_nounwind_fmt" => (PanicWithoutUnwinding, &[pointer, pointer, Type::int(1), pointer]),
        "core::panicking::panic"
        | "core::option::expect_failed"
        | "std::panicking::begin_panic"
        | "std::panicking::begin_panic::<&str>" => (PanicLiteral, &[pointer, size, pointer]),
        "core::panicking::panic_bounds_check" => (PanicIndex, &[size, size, pointer]),
        "core::slice::index::slice_index_fail" => (PanicRange, &[size, size, size, pointer]),
        "core::str::slice_error_fail" => (PanicStringRange, &[pointer, size, size, size, pointer]),
        "core::result::unwrap_failed" => (PanicUnwrap, &[pointer, size, pointer, pointer, pointer]),
        "core::panicking::assert_failed_inner" => {
            (PanicComparison, &[Type::int(8), pointer, pointer, pointer, pointer, pointer, pointer, pointer])
        }
        "alloc::alloc::handle_alloc_error" => (PanicAllocation, &[size, size]),
        "llvm.trap" | "std::process::abort" => (PanicAbort, &[]),
        _ => return None,
    };
    let is_function = matches!(function.kind(), Kind::Function | Kind::Alias);
    (is_function && function.content_type() == Type::function(parameters, Type::void())).then_some(substitute)
}

/// Makes a constant of the static at `path`, if it holds what the host has found out about its CPU.
pub fn fix_variable(module: &Module, path: &str, variable: Value) {
    // With its `arch` feature, `libm` keeps the `fma` that it has picked.
    let (builtin, float) = match path {
        "libm::math::arch::x86::fma::fma::FUNC" => (Fma, Type::f64()),
        "libm::math::arch::x86::fma::fmaf::FUNC" => (Fmaf, Type::f32()),
        _ => return,
    };
    variable.set_initializer(Some(module.function(builtin.symbol(), Type::function(&[float; 3], float))));
    variable.make_constant();
}

/// Drops the checks that a debug build puts into the function that records a panic. They cannot
/// fail, but would make it recursive, which costs every kernel a stack.
pub fn drop_nested_panics(module: &Module) {
    let calls = module.calls_of(PanicRecord.symbol()).into_iter();
    calls.filter(|call| call.callee() == Some(call.function())).for_each(Value::erase);
}
