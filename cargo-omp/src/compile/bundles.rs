//! Decides which kernels have a thread take several items at once.
//!
//! The macro offers that for a short body, but cannot see how long the functions are that it calls. Copies of a long
//! one would save nothing, and cost registers.

use omp_abi::hooks::Hook;

use super::kernel::Kernel;
use super::libcalls;
use super::panic_paths::is_dead_end;
use crate::llvm::{Block, Kind, Module, Type, Value};
use crate::target::Target;

/// In a kernel that has five copies of its body, and perhaps a reduction.
const MOST_INSTRUCTIONS: usize = 800;
/// What a maths function counts for, which is still to be linked.
const LIBRARY_CALL: usize = 50;

pub fn decide(module: &Module, kernels: &mut [Kernel], target: &dyn Target) {
    for call in module.calls_of(Hook::Bundles.symbol()) {
        let kernel = kernels.iter_mut().find(|kernel| kernel.entry(module) == call.function());
        let bundles = kernel.is_some_and(|kernel| {
            kernel.bundles = !target.needs_plain_strides() && is_short(call.function());
            kernel.bundles
        });
        call.replace_uses_with(Value::int(Type::int(1), bundles.into()));
    }
    // Only now, so that all calls in a kernel have had the same answer.
    module.calls_of(Hook::Bundles.symbol()).into_iter().for_each(Value::erase);
}

/// Whether it has few instructions outside its panics, once all calls are inlined.
fn is_short(entry: Value) -> bool {
    let (mut pending, mut count) = (vec![entry], 0);
    while let Some(function) = pending.pop().filter(|_| count <= MOST_INSTRUCTIONS) {
        let blocks = function.blocks().into_iter().filter(|&block| !is_dead_end(block));
        for instruction in blocks.flat_map(Block::instructions) {
            let callee = instruction.callee().filter(|callee| callee.kind() == Kind::Function);
            count += if callee.is_some_and(|it| libcalls::is_replaced(&it.name())) { LIBRARY_CALL } else { 1 };
            pending.extend(callee);
        }
    }
    count <= MOST_INSTRUCTIONS
}
