//! Gives atomic operations the scope that a launch asks for.
//!
//! The system's scope makes a fence wait for the bus, so each operation gets a form with that and
//! one with the GPU's. A word of the launch state chooses.

use omp_abi::builtins::Builtin;
use omp_abi::hooks::Hook;
use omp_abi::symbols::IS_SYSTEM_SCOPE_OFFSET;

use crate::llvm::provenance::{Depth, derived_only_from};
use crate::llvm::{
    AddressSpace, Attribute, Block, Builder, Comparison, Linkage, Module, Opcode, Position, Scope, Type, Value,
};
use crate::target::Target;

/// Says whether it has added functions, which must be inlined once [`Builtin::AdmitUpdate`] is linked.
pub fn lower(module: &Module, target: &dyn Target) -> bool {
    let mut added = 0;
    for function in module.functions() {
        let instructions = function.instructions();
        let mut stack_slots = instructions.clone();
        stack_slots.retain(|instruction| instruction.opcode() == Opcode::StackSlot);
        let on_stack = derived_only_from(&stack_slots, Depth::Object);
        let is_private = |place: Value| on_stack.contains(&place) || place.ty() == Type::pointer_in(AddressSpace::Team);

        // Each link of helpers brings a copy, whose name gets a suffix.
        let records_panic = function.name().starts_with(Builtin::PanicRecord.symbol());

        let mut is_system = None;
        for atomic in instructions.into_iter().filter(|i| i.is_atomic()) {
            match atomic.opcode() {
                // `compiler_fence` has done its work once the optimiser has run.
                Opcode::Fence if atomic.is_single_threaded() => atomic.erase(),
                Opcode::CompareExchange if on_stack.contains(&atomic.operand(0)) => exchange_plainly(atomic),
                _ if place_of(atomic).is_some_and(is_private) || records_panic => {
                    target.set_scope(atomic, Scope::Device);
                }
                _ => {
                    let is_system = *is_system.get_or_insert_with(|| load_is_system(module, function));
                    let arguments: Vec<_> = atomic.operands().chain([is_system]).collect();
                    let ty = Type::function_of(&arguments, atomic.ty());
                    let either = module.function(&format!("omp_atomic_{added}"), ty);
                    define_both_forms(module, either, atomic, target);
                    atomic.replace_with(Builder::before(atomic).call(either, &arguments));
                    added += 1;
                }
            }
        }
    }
    added > 0
}

/// What the runtime's check of an update does with atomics concerns this GPU alone.
pub fn confine_admission(module: &Module) {
    let instructions = module.global(Builtin::AdmitUpdate.symbol()).into_iter().flat_map(Value::instructions);
    instructions.filter(|it| it.is_atomic()).for_each(|atomic| atomic.set_scope(Scope::Device));
}

fn place_of(atomic: Value<'_>) -> Option<Value<'_>> {
    match atomic.opcode() {
        Opcode::Fence => None,
        Opcode::Store => Some(atomic.operand(1)),
        _ => Some(atomic.operand(0)),
    }
}

/// Loads it once, at the start of `function`.
fn load_is_system<'m>(module: &'m Module, function: Value<'m>) -> Value<'m> {
    let builder = Builder::at_start(function);
    let state = builder.call_named(module, Hook::LaunchState.symbol(), &[], Type::pointer());
    let word = builder.load(Type::int(32), builder.offset(state, IS_SYSTEM_SCOPE_OFFSET as u64));
    word.make_invariant();
    builder.compare(Comparison::NotEqual, word, Value::zero(word.ty()))
}

/// `function` takes the operands of `atomic`, and then whether the scope is the system's.
fn define_both_forms(module: &Module, function: Value, atomic: Value, target: &dyn Target) {
    function.set_linkage(Linkage::Internal);
    function.add_attribute(Position::Function, Attribute::flag("alwaysinline"));
    let mut operands = function.parameters();
    let is_system = operands.pop().expect("it is the last");
    let [start, device, system] = [(); 3].map(|()| Block::new(function));
    Builder::at_end(start).branch(is_system, system, device);

    for (block, scope) in [(device, Scope::Device), (system, Scope::System)] {
        let builder = Builder::at_end(block);
        let form = builder.copy(atomic);
        (0..).zip(&operands).for_each(|(index, &operand)| form.set_operand(index, operand));
        builder.return_result_of(form);
        if scope == Scope::System && matches!(form.opcode(), Opcode::AtomicUpdate | Opcode::CompareExchange) {
            let builder = Builder::before(form);
            let place = [builder.cast(form.operand(0), AddressSpace::Generic)];
            builder.call_named(module, Builtin::AdmitUpdate.symbol(), &place, Type::void());
        }
        target.set_scope(form, scope);
    }
}

/// A GPU has no atomics on a thread's stack, which no other thread can reach. LLVM knows that for
/// every operation but this one.
fn exchange_plainly(exchange: Value) {
    let [pointer, expected, new] = [0, 1, 2].map(|index| exchange.operand(index));
    let builder = Builder::before(exchange);
    let old = builder.load(expected.ty(), pointer);
    let matches = builder.compare(Comparison::Equal, old, expected);
    builder.store(builder.select(matches, new, old), pointer);
    exchange.replace_with(builder.aggregate(exchange.ty(), &[old, matches]));
}
