//! Sends the host's calls of the global allocator's `dealloc` and `realloc` through the runtime, so
//! that a mapping ends with its allocation.
//!
//! LLD's `--wrap=NAME` makes every reference to `NAME`, in bitcode and in `std`'s machine code, one
//! to `__wrap_NAME`, and `__real_NAME` the original. Device code was cut out before, and sees none of it.

use std::process::Command;

use omp_abi::builtins::Builtin;

use crate::compile::inputs::Unit;
use crate::compile::rust_symbols::Allocator;
use crate::llvm::{Builder, Module, Type};

/// Defines the wrappers of `symbols` in `module`, if the runtime is among `units`, and tells `linker`.
pub fn wrap(module: &Module, linker: &mut Command, symbols: &[String], units: &[Unit]) {
    let (pointer, size) = (Type::pointer(), Type::int(64));
    for symbol in symbols {
        let (builtin, parameters, result): (_, &[_], _) = match Allocator::of(symbol) {
            Some(Allocator::Dealloc) => (Builtin::HostDeallocate, &[pointer, size, size], Type::void()),
            Some(Allocator::Realloc) => (Builtin::HostReallocate, &[pointer, size, size, size], pointer),
            Some(Allocator::Alloc | Allocator::AllocZeroed) | None => continue,
        };
        if !units.iter().any(|unit| unit.defines(builtin.symbol())) {
            continue;
        }
        let signature = Type::function(parameters, result);
        let [wrapper, real] = ["wrap", "real"].map(|role| module.function(&format!("__{role}_{symbol}"), signature));
        wrapper.hide();

        let builder = Builder::at_start(wrapper);
        let call = builder.call_named(module, builtin.symbol(), &[wrapper.parameters(), vec![real]].concat(), result);
        call.allow_tail_call();
        builder.return_result_of(call);
        linker.arg(format!("-Wl,--wrap={symbol}"));
    }
}
