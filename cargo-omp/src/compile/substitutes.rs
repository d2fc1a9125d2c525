//! Functions that the runtime replaces in device code.
//!
//! Every panic of `core` ends in one of a few entry points. The originals format a message, which
//! takes thousands of instructions; the substitutes note where the message is, and exit. The others
//! print, allocate, or are instructions of the host's.

use omp_abi::builtins::Builtin::{self, *};

use crate::llvm::{Kind, Module, Type, Value};

/// The substitute for the function at `path`.
pub fn for_function(path: &str, function: Value) -> Option<Builtin> {
    if !matches!(function.kind(), Kind::Function | Kind::Alias) {
        return None;
    }
    for_panic(path, function).or_else(|| for_host_service(path))
}

/// These have one signature each, which their callers' crates or LLVM fix.
fn for_host_service(path: &str) -> Option<Builtin> {
    Some(match path {
        "std::io::stdio::_print" => Print,
        "std::io::stdio::_eprint" => PrintError,
        "__rustc::__rust_alloc" => Allocate,
        "__rustc::__rust_alloc_zeroed" => AllocateZeroed,
        "__rustc::__rust_dealloc" => Deallocate,
        "__rustc::__rust_realloc" => Reallocate,
        "llvm.x86.sse.min.ps" => SseMin,
        "llvm.x86.sse.max.ps" => SseMax,
        "llvm.x86.sse.cmp.ps" => SseCompare,
        "llvm.x86.sse2.cvttps2dq" => SseTruncate,
        _ if path.starts_with("__rustc::__rust_no_alloc_shim") => RequireAllocator,
        _ => return None,
    })
}

fn for_panic(path: &str, function: Value) -> Option<Builtin> {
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
    (function.content_type() == Type::function(parameters, Type::void())).then_some(substitute)
}

/// Whether this is one of the runtime's functions that write a panic's report.
pub fn reports_panic(symbol: &str) -> bool {
    symbol == PanicRecord.symbol() || symbol.starts_with(omp_abi::out_of_line!(panic_))
}

/// Drops the checks that a debug build puts into those functions. They cannot fail, but would cost every kernel
/// a stack.
pub fn drop_nested_panics(module: &Module) {
    let calls = module.calls_of(PanicRecord.symbol()).into_iter();
    calls.filter(|call| reports_panic(&call.function().name())).for_each(Value::erase);
}
