//! Variables in team memory.

use std::collections::{HashMap, HashSet};

use anyhow::{Result, bail, ensure};
use omp_abi::hooks::Hook;

use super::Refusal;
use super::kernel::Kernel;
use crate::llvm::{AddressSpace, Builder, Kind, Linkage, Module, Type, Value};
use crate::target::Target;

const VARIABLE: &str = Hook::TeamVariable.symbol();
const TAGGED_VARIABLE: &str = "omp.team_variable.tagged";
const DYNAMIC: &str = Hook::DynamicTeamMemory.symbol();

/// The one variable that an image may leave undefined: the launch gives it its size.
pub const DYNAMIC_SYMBOL: &str = "omp_dynamic_team_memory";

/// Puts each tag's value in place of its function, for inlining to fold. Two crates can each have
/// an instance of the hook's caller, and only that value shows that they mean one variable.
pub fn evaluate_tags(module: &Module) {
    for call in module.calls_of(VARIABLE) {
        let builder = Builder::before(call);
        let tag = builder.call_pointer(Type::function(&[], Type::int(128)), call.operand(2), &[]);
        let arguments = [call.operand(0), call.operand(1), tag];
        let hook = module.function(TAGGED_VARIABLE, Type::function_of(&arguments, call.ty()));
        call.replace_with(builder.call(hook, &arguments));
    }
}

/// A variable that starts uninitialised.
pub fn add_variable<'m>(module: &'m Module, name: &str, ty: Type, align: u32) -> Value<'m> {
    let variable = module.add_variable(name, ty, AddressSpace::Team);
    variable.set_initializer(Some(Value::undefined(ty)));
    variable.set_linkage(Linkage::Internal);
    variable.set_alignment(align);
    variable
}

pub fn allocate_variables(module: &Module) -> Result<()> {
    let mut variables = HashMap::new();
    for call in module.calls_of(TAGGED_VARIABLE) {
        let [size, align, tag] = [0, 1, 2].map(|index| call.operand(index));
        let (Some(size), Some(align), Kind::Integer) = (size.as_integer(), align.as_integer(), tag.kind()) else {
            bail!("the layout or the tag of a variable in team memory is not a constant");
        };
        let variable = *variables.entry((tag, size, align)).or_insert_with(|| {
            // So that neighbouring elements can be loaded together.
            let align = if size >= 16 { align.max(16) } else { align };
            add_variable(module, "omp_team", Type::bytes(size.max(1)), align as u32)
        });
        call.replace_with(variable.generic_address());
    }

    let calls = module.calls_of(DYNAMIC);
    if !calls.is_empty() {
        let memory = module.add_variable(DYNAMIC_SYMBOL, Type::bytes(0), AddressSpace::Team);
        memory.set_alignment(16);
        calls.into_iter().for_each(|call| call.replace_with(memory.generic_address()));
    }
    Ok(())
}

/// Has the optimiser treat the variables' addresses as values that are known only at run time.
///
/// A GPU allows none of them in an initialiser, but LLVM takes them for constants, and makes tables of
/// them. A thread-local's address is barred from initialisers on every target, so each pass knows that rule.
pub fn keep_addresses_from_initialisers(module: &Module) {
    module.variables().into_iter().filter(is_variable).for_each(|variable| variable.set_thread_local(true));
}

/// Undoes [`keep_addresses_from_initialisers`], once no pass is left to run.
pub fn release_addresses(module: &Module) -> Result<()> {
    for variable in module.variables() {
        let name = variable.name();
        ensure!(!variable.referenced_globals().iter().any(is_variable), "`{name}` holds an address in team memory");
        if is_variable(&variable) {
            variable.set_thread_local(false);
        }
    }
    Ok(())
}

pub fn is_variable(global: &Value) -> bool {
    global.ty() == Type::pointer_in(AddressSpace::Team)
}

/// Refuses a kernel whose variables are past the target's limit, for which a driver would refuse all the program's kernels.
pub fn require_room(module: &Module, kernels: &[Kernel], target: &dyn Target) -> Result<()> {
    let limit = target.team_memory_bytes();
    for kernel @ Kernel { name, file, line, .. } in kernels {
        let instructions = kernel.entry(module).instructions();
        let mut variables: HashSet<_> = instructions.iter().flat_map(|it| it.referenced_globals()).collect();
        variables.retain(is_variable);
        let bytes: u64 = variables.iter().map(|variable| module.size_of(variable.content_type())).sum();
        if bytes > limit {
            bail!(Refusal(format!(
                "{file}:{line}: the team variables of the region `{name}` take {bytes} bytes, but the limit is \
                 {limit}\nhelp: give a large array a variable as its length, and size it with `dyn_groupprivate`"
            )));
        }
    }
    Ok(())
}
