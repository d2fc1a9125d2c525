//! Gives code at any call depth the first pointer of its kernel's parameters.

use std::collections::HashSet;

use omp_abi::hooks::Hook;

use super::addresses::assume_global;
use super::call_graph::CallGraph;
use super::kernel::Kernel;
use crate::llvm::{Attribute, Builder, Linkage, Module, Opcode, Position, Type, Value};
use crate::target::Target;

const HOOK: &str = Hook::LaunchState.symbol();

/// Lets the optimiser merge and drop calls of the hook, which is lowered after all inlining.
pub fn make_pure(module: &Module) {
    module.global(HOOK).into_iter().for_each(Value::make_pure);
}

pub fn lower(module: &Module, kernels: &[Kernel], target: &dyn Target) {
    let entries: HashSet<_> = kernels.iter().map(|kernel| kernel.entry(module)).collect();
    let (in_entries, deeper): (Vec<_>, Vec<_>) =
        module.calls_of(HOOK).into_iter().partition(|call| entries.contains(&call.function()));

    for call in in_entries {
        // The optimiser has merged the calls, but a load where it is needed is cheaper than a register until then.
        for user in call.users().into_iter().filter(|user| user.opcode() != Opcode::Phi) {
            let near = Builder::before(user).copy(call);
            user.map_operands(|operand| (operand == call).then_some(near));
            replace(near, |builder| load_from_parameters(builder, call.function()));
        }
        replace(call, |builder| load_from_parameters(builder, call.function()));
    }
    if deeper.is_empty() {
        return;
    }

    // A function cannot see its kernel's parameters, so the pointer goes through a variable.
    let (slot, calls) = (add_shared_word(module, "omp_launch_state", Type::pointer(), target), CallGraph::of(module));
    for entry in kernels.iter().map(|kernel| kernel.entry(module)).filter(|&entry| calls.may_run(entry, &deeper)) {
        let builder = Builder::at_start(entry);
        target.share_with_team(&builder, slot, load_from_parameters(&builder, entry));
    }
    for call in deeper {
        replace(call, |builder| builder.load(Type::pointer(), slot));
    }
}

/// A variable for [`Target::share_with_team`].
pub fn add_shared_word<'m>(module: &'m Module, name: &str, ty: Type, target: &dyn Target) -> Value<'m> {
    let variable = module.add_variable(name, ty, target.shared_word_space());
    variable.set_initializer(Some(Value::undefined(ty)));
    variable.set_linkage(Linkage::Internal);
    variable.set_alignment(8);
    variable
}

fn replace<'m>(call: Value<'m>, load: impl FnOnce(&Builder<'m>) -> Value<'m>) {
    let state = load(&Builder::before(call));
    call.replace_with(state);
    assume_global(state);
}

fn load_from_parameters<'m>(builder: &Builder<'m>, entry: Value<'m>) -> Value<'m> {
    // The optimiser may have concluded that the parameters are never read.
    entry.remove_attribute(Position::FirstParameter, "readnone");
    entry.add_attribute(Position::FirstParameter, Attribute::flag("readonly"));
    builder.load(Type::pointer(), entry.first_parameter().expect("an entry takes a pointer"))
}
