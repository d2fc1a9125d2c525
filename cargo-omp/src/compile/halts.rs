//! Finds the kernels that may panic, and so those that must look whether the one before them has.
//!
//! Kernels that are queued with no wait between them come from one function. If none of those can panic, none looks.
//! The kernel that a launch falls back on when its proof fails does not count, or else each loop would.

use std::collections::HashSet;

use omp_abi::hooks::Hook;

use super::call_graph::CallGraph;
use super::kernel::Kernel;
use crate::llvm::{Module, Opcode, Type, Value};

/// The entries of either kind.
pub struct Conduct<'m> {
    pub may_panic: HashSet<Value<'m>>,
    pub halts: HashSet<Value<'m>>,
}

pub fn lower<'m>(module: &'m Module, kernels: &[Kernel], calls: &CallGraph<'m>) -> Conduct<'m> {
    let exits = exits(module);
    let entries = kernels.iter().map(|kernel| kernel.entry(module));
    let may_panic: HashSet<_> = entries.filter(|&entry| calls.may_run(entry, &exits)).collect();

    let is_fallback = |question: Value| question.operand(0).as_integer() != Some(0);
    let home = |question: Value| {
        let kernel = kernels.iter().find(|kernel| kernel.entry(module) == question.function());
        kernel.map(|kernel| (&kernel.file, &kernel.name))
    };
    let questions = module.calls_of(Hook::MayFollowPanic.symbol());
    let sources = questions.iter().copied().filter(|&it| !is_fallback(it) && may_panic.contains(&it.function()));
    let (panicking, mut halts): (HashSet<_>, _) = (sources.map(home).collect(), HashSet::new());
    for question in questions {
        let must_look = is_fallback(question) || panicking.contains(&home(question));
        halts.extend(must_look.then(|| question.function()));
        question.replace_with(Value::int(Type::int(1), must_look.into()));
    }
    Conduct { may_panic, halts }
}

/// The ends of the blocks with a call that does not return.
fn exits(module: &Module) -> Vec<Value<'_>> {
    let blocks = module.functions().into_iter().flat_map(Value::blocks);
    let dead_ends = blocks.filter(|block| block.terminator().opcode() == Opcode::Unreachable);
    let with_calls = dead_ends.filter(|block| block.instructions().iter().any(|it| it.callee().is_some()));
    with_calls.map(|block| block.terminator()).collect()
}
