//! Tells a kernel whether any of its code asks what its team is doing. Keeping the answer ready costs
//! barriers, and few kernels ask.

use omp_abi::hooks::Hook;

use super::call_graph::CallGraph;
use super::kernel::Kernel;
use crate::llvm::{Module, Type, Value};

pub fn lower(module: &Module, kernels: &[Kernel]) {
    let (calls, questions) = (CallGraph::of(module), module.calls_of(Hook::AskActivity.symbol()));
    let mut asking: Vec<_> = kernels.iter().map(|kernel| kernel.entry(module)).collect();
    asking.retain(|&entry| calls.may_run(entry, &questions));
    for call in module.calls_of(Hook::IsActivityAsked.symbol()) {
        let is_asked = asking.iter().any(|&entry| calls.may_run(entry, &[call]));
        call.replace_with(Value::int(Type::int(1), is_asked.into()));
    }
    questions.into_iter().for_each(Value::erase);
}
