//! Gives threads that run in lockstep the freedom that the runtime counts on.
//!
//! The runtime lets a thread exit anywhere, wait for a lock that its neighbour holds, and come to a barrier or a
//! shuffle on a way of its own. On a [`Lockstep`] target each of those may hang, or is undefined. So a thread that
//! exits [returns to its kernel](exits), and all functions that wait are inlined there. Where all threads
//! [provably wait together](uniformity), the waits stay where they are, and a thread that fails is [voted out](votes).
//! In any other kernel they wait at [one place](meeting), to which a thread that [spins] comes too.

mod exits;
mod luggage;
mod meeting;
pub mod spins;
mod uniformity;
mod votes;

use std::collections::HashSet;

use anyhow::Result;
use omp_abi::hooks::Primitive;

use super::kernel::Kernel;
use super::{hooks, panic_paths, resumption};
use crate::llvm::{Attribute, Kind, Machine, Module, Position, Value};
use crate::target::Lockstep;
use uniformity::{Uniformity, needed_by};

/// Whether a primitive must stay a hook until this pass.
pub fn involves_other_threads(primitive: Primitive) -> bool {
    use Primitive::*;
    match primitive {
        Barrier | BarrierCount | Exit | Sleep | Yield => true,
        ShuffleDown | ShuffleUp | ShuffleFrom | Ballot | MatchAny | SyncWarp => true,
        ThreadX | ThreadY | ThreadZ | ThreadsX | ThreadsY | ThreadsZ => false,
        TeamX | TeamY | TeamZ | TeamsX | TeamsY | TeamsZ => false,
        SleepForOtherTeam | IsInTeamMemory | Architecture | InstructionSet | WarpWidth => false,
        EstimateExp2 | EstimateLog2 | EstimateReciprocal | EstimateDoubleReciprocal => false,
    }
}

/// Keeps the optimiser from parting the threads at a primitive's calls.
pub fn defer(module: &Module, primitive: Primitive) {
    if let Some(hook) = module.global(primitive.symbol()).filter(|_| primitive != Primitive::Exit) {
        hook.add_attribute(Position::Function, Attribute::flag("convergent"));
    }
}

pub fn expose_warps(module: &Module, kernels: &[Kernel], target: &dyn Lockstep) {
    for kernel in kernels.iter().filter(|kernel| kernel.assumes_from.is_some()) {
        if kernel.entry(module).instructions().into_iter().any(|it| needed_by(it).is_some()) {
            target.expose_warps(module, kernel.entry(module), kernel.launch);
        }
    }
}

pub fn lower(module: &mut Module, kernels: &[Kernel], target: &dyn Lockstep, machine: &Machine) -> Result<()> {
    let waits = Primitive::ALL.iter().filter(|&&it| involves_other_threads(it) && it != Primitive::Exit);
    for function in callers(waits.flat_map(|wait| module.calls_of(wait.symbol())).collect()) {
        function.remove_attribute(Position::Function, "noinline");
        function.add_attribute(Position::Function, Attribute::flag("alwaysinline"));
    }
    machine.run(module, "always-inline,globaldce")?;
    resumption::loosen(module);
    // From here on the attributes of functions are not true, so no pass may run that trusts them.
    exits::return_to_kernels(module, kernels);
    machine.run(module, "function(unreachableblockelim)")?;

    meeting::link(module, target, machine)?;
    for kernel @ Kernel { symbol, .. } in kernels {
        if kernel.entry(module).instructions().into_iter().all(|it| needed_by(it).is_none()) {
            continue;
        }
        machine.run_on_function(module, symbol, "lower-switch")?;
        panic_paths::give_each_check_its_own(kernel.entry(module));
        machine.run_on_function(module, symbol, "unreachableblockelim,break-crit-edges")?;
        let entry = kernel.entry(module);
        let is_in_place = Uniformity::prove(entry, target).is_some_and(|it| votes::hold(module, entry, &it, target));
        if !is_in_place {
            meeting::join(module, entry, target);
        }
    }
    exits::end_kernels(module);
    machine.run(module, "always-inline,globaldce,function(unreachableblockelim,mem2reg)")?;
    Primitive::ALL.iter().for_each(|&primitive| hooks::lower_primitive(module, primitive, target));
    Ok(())
}

/// The primitive that `instruction` calls, if it is one of those that this pass lowers.
fn primitive_of(instruction: Value) -> Option<Primitive> {
    let name = instruction.callee().filter(|callee| callee.kind() == Kind::Function)?.name();
    Primitive::ALL.iter().copied().find(|&it| it.symbol() == name && involves_other_threads(it))
}

/// The functions that hold `instructions`, and those that call them at any depth.
fn callers(mut instructions: Vec<Value<'_>>) -> Vec<Value<'_>> {
    let (mut callers, mut seen) = (Vec::new(), HashSet::new());
    while let Some(function) = instructions.pop().map(Value::function) {
        if seen.insert(function) {
            callers.push(function);
            instructions.extend(function.calls());
        }
    }
    callers
}
