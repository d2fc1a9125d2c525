//! Keeps recursion within a thread's stack, since an overflow would spoil the device.
//!
//! Each function that may recurse starts by comparing the stack in use with the runtime's budget.
//! Between two checks lies a chain of calls without a cycle, whose frames the runtime reserves on top.
//! The driver lays those out, so their sizes here are estimates from above.
//!
//! The stack in use is the distance from the stack pointer at the kernel's start. That is the same
//! in all threads, so a team keeps it once.

use std::collections::{HashMap, HashSet};

use omp_abi::builtins::Builtin;
use omp_abi::image::Stack;

use super::call_graph::{CallGraph, is_indirect_call};
use super::frames::after_slots;
use super::kernel::Kernel;
use super::launch_state::add_shared_word;
use crate::llvm::{Block, Kind, Module, Opcode, Operation, Type, Value};
use crate::target::{CallStack, Target};

/// A function may have to save all of a thread's registers for its caller.
const REGISTER_BYTES: u64 = 1 << 10;
/// The return address, padding, and the temporaries of instructions that the driver expands.
const CALL_BYTES: u64 = 128;

/// Says whether it has added calls of [`Builtin::CheckStack`].
pub fn check_recursion(module: &Module, kernels: &[Kernel], target: &dyn Target, stack: &dyn CallStack) -> bool {
    let (calls, mut recursive) = (CallGraph::of(module), module.functions());
    recursive.retain(|&function| calls.may_recurse(function));
    if recursive.is_empty() {
        return false;
    }

    let word = Type::int(64);
    let start = add_shared_word(module, "omp_stack_start", word, target);
    let check = |function| {
        let builder = after_slots(function);
        let offset = builder.compute(Operation::Subtract, builder.load(word, start), stack.pointer(&builder));
        // A stack may grow either way.
        let in_use = builder.call_named(module, "llvm.abs.i64", &[offset, Value::zero(Type::int(1))], word);
        builder.call_named(module, Builtin::CheckStack.symbol(), &[in_use], Type::void())
    };
    let checks: Vec<_> = recursive.into_iter().map(check).collect();
    for entry in kernels.iter().map(|kernel| kernel.entry(module)).filter(|&entry| calls.may_run(entry, &checks)) {
        let builder = after_slots(entry);
        target.share_with_team(&builder, start, stack.pointer(&builder));
    }
    true
}

/// Works out what kernels need, and each function's frame only once.
pub struct Needs<'a, 'm> {
    module: &'m Module,
    calls: &'a CallGraph<'m>,
    frames: HashMap<Value<'m>, u64>,
    chains: HashMap<Value<'m>, u64>,
}

impl<'a, 'm> Needs<'a, 'm> {
    pub fn new(module: &'m Module, calls: &'a CallGraph<'m>) -> Self {
        Self { module, calls, frames: HashMap::new(), chains: HashMap::new() }
    }

    pub fn of(&mut self, entry: Value<'m>) -> Stack {
        let (calls, reached) = (self.calls, self.calls.reached_from(entry));
        let recursive = reached.iter().copied().filter(|&function| calls.may_recurse(function));
        if let Some(reserve) = recursive.map(|function| self.unchecked_below(function)).max() {
            Stack::Recursive { reserve: reserve.max(self.unchecked_below(entry)) as usize }
        } else if reached.into_iter().chain([entry]).flat_map(Value::instructions).any(is_indirect_call) {
            Stack::Bounded { bytes: self.unchecked_below(entry) as usize }
        } else {
            Stack::Static
        }
    }

    /// The most that the calls of `function` can take before they return, or pass a check.
    fn unchecked_below(&mut self, function: Value<'m>) -> u64 {
        if let Some(&bytes) = self.chains.get(&function) {
            return bytes;
        }
        let (calls, mut bytes) = (self.calls, 0);
        for callee in calls.callees(function) {
            let below = match calls.may_recurse(callee) {
                true => self.failed_check(callee),
                false => self.unchecked_below(callee),
            };
            bytes = bytes.max(self.frame(callee) + below);
        }
        self.chains.insert(function, bytes);
        bytes
    }

    /// What `function` takes to record that its check has failed.
    fn failed_check(&mut self, function: Value<'m>) -> u64 {
        let recorders = self.calls.callees(function).filter(|it| it.name().starts_with(Builtin::PanicRecord.symbol()));
        recorders.map(|recorder| self.frame(recorder)).max().unwrap_or(0)
    }

    /// Room for its variables, for the registers that it saves, and to spill all values that are live at once.
    fn frame(&mut self, function: Value<'m>) -> u64 {
        let module = self.module;
        *self.frames.entry(function).or_insert_with(|| {
            let instructions = function.instructions();
            let slots = instructions.iter().filter(|it| it.opcode() == Opcode::StackSlot);
            let variables: u64 =
                slots.map(|&it| module.slot_layout(it)).map(|(size, align)| size + u64::from(align)).sum();
            let values: u64 = function.parameters().iter().chain(&instructions).map(|&it| bytes_of(module, it)).sum();
            CALL_BYTES + variables + values.min(REGISTER_BYTES) + most_live_bytes(module, function)
        })
    }
}

fn bytes_of(module: &Module, value: Value) -> u64 {
    if value.ty() == Type::void() { 0 } else { module.size_of(value.ty()).next_multiple_of(4) }
}

fn most_live_bytes(module: &Module, function: Value) -> u64 {
    let mut most = 0;
    for (block, mut live) in live_at_ends(function) {
        let mut bytes: u64 = live.iter().map(|&value| bytes_of(module, value)).sum();
        for instruction in block.instructions().into_iter().rev().filter(|it| it.opcode() != Opcode::Phi) {
            let operands = instruction.operands().filter(|&operand| is_local(operand) && live.insert(operand));
            bytes += operands.map(|operand| bytes_of(module, operand)).sum::<u64>();
            most = most.max(bytes);
            if live.remove(&instruction) {
                bytes -= bytes_of(module, instruction);
            }
        }
    }
    most
}

/// For each block, the values that a later one may use.
pub fn live_at_ends(function: Value<'_>) -> HashMap<Block<'_>, HashSet<Value<'_>>> {
    let mut live: HashMap<_, _> = function.blocks().into_iter().map(|block| (block, HashSet::new())).collect();
    for user in function.instructions() {
        for (index, value) in user.operands().enumerate().filter(|&(_, operand)| is_local(operand)) {
            let home = (value.kind() == Kind::Instruction).then(|| value.block());
            let before = |block| if Some(block) == home { Vec::new() } else { Block::predecessors(block) };
            let mut pending = match user.opcode() {
                Opcode::Phi => vec![user.incoming_blocks()[index]],
                _ => before(user.block()),
            };
            while let Some(block) = pending.pop() {
                if live.entry(block).or_default().insert(value) {
                    pending.extend(before(block));
                }
            }
        }
    }
    live
}

fn is_local(value: Value) -> bool {
    matches!(value.kind(), Kind::Instruction | Kind::Parameter)
}
