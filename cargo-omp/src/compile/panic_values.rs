//! Lets a panic's message have its values, without formatting them on the device.
//!
//! `core::fmt` calls through pointers, and wants each value in memory. That would cost every kernel that asserts
//! a stack, and the registers of the formatting code. So a value's `fmt` is inlined, down to the [leaves](Leaf),
//! with a constant `Formatter` that only takes notes. What is left is loads, which end in registers, and a call for
//! each note. The host then formats the leaves.
//!
//! Each `fmt` is first tried in a function of its own, its *description*. One that does not dissolve is dropped,
//! and the host shows `{}` for its value.

use std::collections::BTreeSet;

use anyhow::Result;
use omp_abi::hooks::Hook;
use omp_abi::leaves::{Leaf, Primitive, Style};

use super::panic_paths;
use super::rust_symbols::demangle;
use super::substitutes::reports_panic;
use crate::llvm::{Attribute, Builder, Kind, Linkage, Machine, Module, Opcode, Position, Type, Value};

const DESCRIPTION: &str = "omp_description.";
/// The size of one of `format_args!`'s arguments.
const ARGUMENT_BYTES: u64 = 16;
/// Each round inlines one level of calls.
const MOST_ROUNDS: usize = 24;
/// A description is copied to each panic that has such a value.
const MOST_INSTRUCTIONS: usize = 1000;

const SIMPLIFY: &str = "sroa,early-cse<memssa>,instcombine<no-verify-fixpoint>,simplifycfg,\
    sroa,instcombine<no-verify-fixpoint>";
/// A struct with many fields is described by a loop over them.
const UNROLL: &str = "simplifycfg,loop(loop-rotate),loop-unroll<O3;no-partial;no-runtime;no-peeling>";

/// Whether this pass must find the calls of `function`, which therefore must not be inlined before.
pub fn looks_for(function: Value) -> bool {
    is_write(function) || leaf(function).is_some()
}

/// The host's optimiser may have changed the parameters of a crate's private copy, which is then like any other function.
fn takes(function: Value, parameters: &[Type]) -> bool {
    function.content_type() == Type::function(parameters, Type::int(1))
}

fn is_write(function: Value) -> bool {
    takes(function, &[Type::pointer(); 4]) && demangle(&function.name()) == "core::fmt::write"
}

/// The leaf that `function` formats, and the number of references before its value.
///
/// A reference's `fmt` counts because the standard library has its own copies of some, with the leaf inlined.
fn leaf(function: Value) -> Option<(Leaf, usize)> {
    let (path, pointer, size) = (demangle(&function.name()), Type::pointer(), Type::int(64));
    if path == "<core::fmt::Formatter>::pad" {
        return takes(function, &[pointer, pointer, size]).then_some((Leaf(Primitive::Str, Style::Display), 0));
    }
    let (ty, style) = path.strip_prefix('<')?.strip_suffix(">::fmt")?.split_once(" as core::fmt::")?;
    let primitive = ty.trim_start_matches('&');
    let found = (Leaf(Primitive::named(primitive)?, Style::named(style)?), ty.len() - primitive.len());
    match found {
        (Leaf(Primitive::Str, Style::Debug), 0) => takes(function, &[pointer, size, pointer]).then_some(found),
        // These only call that, or `pad`.
        (Leaf(Primitive::Str, _), _) => None,
        _ => takes(function, &[pointer; 2]).then_some(found),
    }
}

/// The names of what the runtime passes with each value.
struct Recorder {
    formatter: String,
    note_leaf: String,
    note_message: String,
}

pub fn lower(module: &mut Module, machine: &Machine) -> Result<()> {
    let Some(&call) = module.calls_of(Hook::Describe.symbol()).first() else { return Ok(()) };
    let [formatter, note_leaf, note_message] = [2, 3, 4].map(|index| call.operand(index).name());
    let recorder = Recorder { formatter, note_leaf, note_message };
    // Panics that share their last steps would hide their values behind phis.
    panic_paths::separate(module, machine)?;
    for _ in 0..MOST_ROUNDS {
        let mut changed = visit_arguments(module);
        changed.extend(call_descriptions(module, &recorder));
        changed.extend(descriptions(module).filter(|&it| dissolve(module, it, &recorder)).map(Value::name));
        if changed.is_empty() {
            break;
        }
        inline_and_simplify(module, machine, &changed)?;
    }
    let changed = settle(module, &recorder);
    inline_and_simplify(module, machine, &changed)?;
    machine.run(module, "globaldce")
}

fn descriptions(module: &Module) -> impl Iterator<Item = Value<'_>> {
    module.functions().into_iter().filter(|function| function.name().starts_with(DESCRIPTION))
}

fn inline_and_simplify(module: &mut Module, machine: &Machine, functions: &BTreeSet<String>) -> Result<()> {
    machine.run(module, "always-inline")?;
    for name in functions {
        if module.global(name).is_some() {
            let passes =
                if name.starts_with(DESCRIPTION) { &format!("{SIMPLIFY},{UNROLL},{SIMPLIFY}") } else { SIMPLIFY };
            machine.run_on_function(module, name, passes)?;
        }
    }
    Ok(())
}

fn inlined(call: Value) -> Value {
    call.add_attribute(Position::Function, Attribute::flag("alwaysinline"));
    call
}

/// Lowers [`Hook::ForEachArgument`] wherever the array can be seen. Gives the functions that it has changed.
fn visit_arguments(module: &Module) -> BTreeSet<String> {
    let lower = |call: Value| {
        let (array, each, builder) = (call.operand(0), call.operand(1), Builder::before(call));
        let bytes = match array.kind() {
            Kind::Variable => module.size_of(array.content_type()),
            Kind::Instruction if array.opcode() == Opcode::StackSlot => module.slot_layout(array).0,
            _ => return None,
        };
        for index in 0..bytes / ARGUMENT_BYTES {
            inlined(builder.call(each, &[builder.offset(array, index * ARGUMENT_BYTES)]));
        }
        let function = call.function().name();
        call.erase();
        Some(function)
    };
    module.calls_of(Hook::ForEachArgument.symbol()).into_iter().filter_map(lower).collect()
}

/// Lowers [`Hook::Describe`] wherever the `fmt` is known. Gives the functions that it has made or changed.
fn call_descriptions(module: &Module, recorder: &Recorder) -> BTreeSet<String> {
    let (pointer, mut changed) = (Type::pointer(), BTreeSet::new());
    let formatter = module.global(&recorder.formatter).expect("a hook has it as an operand");
    for call in module.calls_of(Hook::Describe.symbol()) {
        let (value, fmt) = (call.operand(0), call.operand(1));
        if fmt.kind() != Kind::Function || !takes(fmt, &[pointer; 2]) {
            continue;
        }
        if call.function().name().starts_with(DESCRIPTION) {
            Builder::before(call).call(fmt, &[value, formatter]);
        } else {
            let name = format!("{DESCRIPTION}{}", fmt.name());
            let description = module.function(&name, Type::function(&[pointer], Type::void()));
            if description.is_declaration() {
                let builder = Builder::at_start(description);
                builder.call(fmt, &[description.parameters()[0], formatter]);
                builder.return_void();
                changed.insert(name);
            }
            Builder::before(call).call(description, &[value]);
        }
        changed.insert(call.function().name());
        call.replace_with(Value::int(Type::int(1), 1));
    }
    changed
}

/// Turns the description's calls of leaves into notes, and has the others inlined. Says whether there were any.
fn dissolve(module: &Module, description: Value, recorder: &Recorder) -> bool {
    let instructions = description.instructions();
    if instructions.len() > 4 * MOST_INSTRUCTIONS {
        return false;
    }
    let named = |name| module.global(name).expect("a hook has it as an operand");
    let dissolve_call = |call: Value| {
        let callee = call.callee().filter(|callee| callee.kind() == Kind::Function)?;
        let (builder, mut arguments) = (Builder::before(call), call.arguments());
        let note = match leaf(callee) {
            Some((leaf @ Leaf(primitive, _), references)) => {
                arguments.remove(arguments.iter().position(|it| it.name() == recorder.formatter)?);
                arguments[0] = (0..references).fold(arguments[0], |place, _| builder.load(Type::pointer(), place));
                arguments.extend(primitive.bytes().map(|bytes| Value::int(Type::int(64), bytes as u64)));
                arguments.push(Value::int(Type::int(16), leaf.code().into()));
                builder.call(named(&recorder.note_leaf), &arguments)
            }
            // Only the recorder's output is a constant.
            None if is_write(callee) && !matches!(arguments[0].kind(), Kind::Instruction | Kind::Parameter) => {
                builder.call(named(&recorder.note_message), &arguments[2..])
            }
            None => return (!callee.is_declaration() && !callee.has_flag("noinline")).then(|| _ = inlined(call)),
        };
        call.replace_with(inlined(note));
        Some(())
    };
    instructions.into_iter().filter_map(dissolve_call).count() > 0
}

/// Whether all that is left of a description is fit to stand in a kernel.
fn has_dissolved(description: Value, recorder: &Recorder) -> bool {
    let is_fit = |global: Value| match (global.kind(), global.name()) {
        (Kind::Function, name) => {
            reports_panic(&name)
                || name == Hook::LaunchState.symbol()
                || name.starts_with("llvm.") && !name.starts_with("llvm.x86.")
        }
        (_, name) => !global.is_declaration() && name != recorder.formatter,
    };
    let instructions = description.instructions();
    instructions.len() <= MOST_INSTRUCTIONS
        && instructions.iter().filter_map(|it| it.callee()).all(|callee| callee.kind() == Kind::Function)
        && reached_globals(instructions).into_iter().all(is_fit)
}

/// Those that the instructions name, and those in the initial values of the variables among them.
fn reached_globals(mut pending: Vec<Value>) -> Vec<Value> {
    let mut reached = Vec::new();
    while let Some(user) = pending.pop() {
        for global in user.referenced_globals() {
            if !reached.contains(&global) {
                reached.push(global);
                pending.extend((global.kind() == Kind::Variable).then_some(global));
            }
        }
    }
    reached
}

/// Inlines or drops each description, and drops the hooks that are left. Gives the functions that it has changed.
fn settle(module: &Module, recorder: &Recorder) -> BTreeSet<String> {
    let mut dropped = [Hook::ForEachArgument, Hook::Describe].map(|hook| module.calls_of(hook.symbol())).concat();
    let mut kept = Vec::new();
    for description in descriptions(module) {
        description.set_linkage(Linkage::Internal);
        if has_dissolved(description, recorder) { &mut kept } else { &mut dropped }.extend(description.calls());
    }
    let changed = kept.iter().chain(&dropped).map(|call| call.function().name()).collect();
    kept.into_iter().for_each(|call| _ = inlined(call));
    for call in dropped {
        if call.ty() == Type::void() { call.erase() } else { call.replace_with(Value::zero(call.ty())) }
    }
    changed
}
