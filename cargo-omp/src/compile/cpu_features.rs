//! Has code that asks the CPU for its features find none, so that it takes its portable path.
//!
//! Each way of asking keeps the answer in a static. That becomes a constant, and the optimiser then
//! drops the asking, and the host's instructions that it guards.

use omp_abi::builtins::Builtin;

use super::call_graph::CallGraph;
use super::rust_symbols::demangle;
use crate::llvm::{Kind, Linkage, Module, Type, Value};

/// `std`'s macros read these bits, and if all are zero call [`STD_DETECTION`].
const STD_ANSWER: &str = "std_detect::detect::cache::CACHE";
const STD_DETECTION: &str = "std_detect::detect::cache::detect_and_initialize";

/// Ends the path of the byte that a macro of the crate `cpufeatures` declares. Zero says no.
const CPUFEATURES_ANSWER: &str = "::STORAGE";

/// The extractor has left these statics undefined, as all writable ones.
pub fn deny(module: &Module) {
    for function in module.functions().into_iter().filter(|it| demangle(&it.name()) == STD_DETECTION) {
        function.calls().into_iter().for_each(|call| call.replace_with(Value::zero(call.ty())));
    }
    for variable in module.variables().into_iter().filter(|it| it.is_declaration()) {
        // The host's optimiser may have added a suffix.
        let name = demangle(&variable.name());
        let path = name.split('.').next().unwrap_or_default();
        if path == STD_ANSWER || path.ends_with(CPUFEATURES_ANSWER) && is_set_from_cpuid(module, variable) {
            variable.set_initializer(Some(Value::zero(variable.content_type())));
            variable.set_linkage(Linkage::Internal);
            variable.make_constant();
        }
    }
}

/// Tells it from a static of the user's that has the same name.
fn is_set_from_cpuid(module: &Module, variable: Value) -> bool {
    let (calls, mut questions) = (CallGraph::of(module), module.instructions());
    questions.retain(|it| it.called_asm().is_some_and(|asm| asm.asm_text().contains("cpuid")));
    let mut users = variable.users().into_iter().filter(|user| user.kind() == Kind::Instruction);
    module.size_of(variable.content_type()) == 1 && users.any(|user| calls.may_run(user.function(), &questions))
}

/// With its `arch` feature, `libm` keeps the `fma` that it has picked. This settles it, if that is the
/// static at `path`, before the extractor follows the pointer.
pub fn pick_fma(module: &Module, path: &str, variable: Value) {
    let (builtin, float) = match path {
        "libm::math::arch::x86::fma::fma::FUNC" => (Builtin::Fma, Type::f64()),
        "libm::math::arch::x86::fma::fmaf::FUNC" => (Builtin::Fmaf, Type::f32()),
        _ => return,
    };
    variable.set_initializer(Some(module.function(builtin.symbol(), Type::function(&[float; 3], float))));
    variable.make_constant();
}
