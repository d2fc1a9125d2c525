//! Tells a kernel whether its threads note the constructs that they enter alone. That takes team memory, and few have any.

use omp_abi::hooks::Hook;

use super::call_graph::CallGraph;
use super::kernel::Kernel;
use crate::llvm::{Module, Type, Value};

pub fn lower(module: &Module, kernels: &[Kernel]) {
    let (marks, mut others) =
        (module.calls_of(Hook::MarkStanding.symbol()), module.calls_of(Hook::IsStandingKept.symbol()));
    let mut kept = Vec::new();
    if !marks.is_empty() {
        let (calls, mut spreading) = (CallGraph::of(module), marks.clone());
        let mut entries: Vec<_> = kernels.iter().map(|kernel| kernel.entry(module)).collect();
        // A function that reads the notes for one kernel does so for all its callers, which must then keep them too.
        while !spreading.is_empty() {
            let keeping: Vec<_> = entries.extract_if(.., |entry| calls.may_run(*entry, &spreading)).collect();
            let reached: Vec<_> =
                keeping.iter().flat_map(|&entry| calls.reached_from(entry)).chain(keeping.clone()).collect();
            spreading = others.extract_if(.., |call| reached.contains(&call.function())).collect();
            kept.extend(&spreading);
        }
    }
    for (questions, answer) in [(kept, true), (others, false)] {
        questions.into_iter().for_each(|call: Value| call.replace_with(Value::int(Type::int(1), answer.into())));
    }
    marks.into_iter().for_each(Value::erase);
}
