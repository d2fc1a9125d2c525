//! Moves large stack frames to device memory that each launch provides.
//!
//! The driver reserves a kernel's stack for every thread that the GPU can hold, however few the
//! launch has: for 128 KiB that is 33 GiB on a GPU of 132 multiprocessors.

use std::collections::HashMap;

use anyhow::Result;
use omp_abi::builtins::Builtin;

use super::call_graph::CallGraph;
use super::kernel::Kernel;
use crate::llvm::{Builder, Machine, Module, Opcode, Type, Value};
use crate::target::Target;

/// The most that stays on the stack, which interleaves the threads' words so that a warp's accesses coalesce.
const MOST_BYTES: u64 = 4 << 10;
/// The same if there is no warp to gain from that: the stack that the driver reserves in any case.
const MOST_BYTES_ALONE: u64 = 1 << 10;
/// A smaller slot may yet end in registers.
const SMALLEST_SLOT: u64 = 512;
/// That of device allocations.
const MOST_ALIGNMENT: u32 = 256;

/// Where a function's slots end in a thread's frame, and the alignment that they need.
#[derive(Clone, Copy, Default)]
struct Extent {
    end: u64,
    align: u64,
}

/// Notes in each kernel how much it needs.
pub fn move_to_device_memory(
    module: &mut Module,
    kernels: &mut [Kernel],
    target: &dyn Target,
    machine: &Machine,
) -> Result<()> {
    if kernels.is_empty() {
        return Ok(());
    }
    // Copies of an array are easier to remove while it is on the stack.
    let names: Vec<_> = with_large_frames(module, kernels, target).into_iter().map(Value::name).collect();
    names.iter().try_for_each(|name| machine.run_on_function(module, name, "simplifycfg,memcpyopt,dse,sroa"))?;

    // A function's slots follow those of all that it may call, so it must not call itself. It reaches
    // more functions than any of those does.
    let (calls, large) = (CallGraph::of(module), with_large_frames(module, kernels, target));
    let mut large: Vec<_> = large.into_iter().map(|function| (function, calls.reached_from(function))).collect();
    large.retain(|(function, reached)| !reached.contains(function));
    large.sort_by_key(|(_, reached)| reached.len());
    let mut extents = HashMap::new();
    for (function, reached) in large {
        extents.insert(function, move_slots(module, function, widest(&extents, reached)));
    }

    for kernel in kernels {
        let entry = kernel.entry(module);
        let Extent { end, align } = widest(&extents, calls.reached_from(entry).into_iter().chain([entry]));
        if end > 0 {
            hold_frame(module, entry);
            kernel.frame_bytes = end.next_multiple_of(align);
        }
    }
    Ok(())
}

fn with_large_frames<'m>(module: &'m Module, kernels: &[Kernel], target: &dyn Target) -> Vec<Value<'m>> {
    let entries: Vec<_> = kernels.iter().map(|kernel| kernel.entry(module)).collect();
    // A kernel whose teams have several threads asks which one it is.
    let is_serial = |entry: Value| !entry.instructions().into_iter().any(|it| target.reads_thread_number(it));
    let mut functions = module.functions();
    functions.retain(|&function| {
        let bytes: u64 = large_slots(module, function).into_iter().map(|slot| module.slot_layout(slot).0).sum();
        bytes > MOST_BYTES || bytes > MOST_BYTES_ALONE && entries.contains(&function) && is_serial(function)
    });
    functions
}

fn large_slots<'m>(module: &Module, function: Value<'m>) -> Vec<Value<'m>> {
    let mut slots = slots(function);
    slots.retain(|&slot| matches!(module.slot_layout(slot), (SMALLEST_SLOT.., ..=MOST_ALIGNMENT)));
    slots
}

fn slots(function: Value<'_>) -> Vec<Value<'_>> {
    let first_block = function.blocks().into_iter().take(1).flat_map(|block| block.instructions());
    first_block.filter(|instruction| instruction.opcode() == Opcode::StackSlot).collect()
}

fn widest<'m>(extents: &HashMap<Value<'m>, Extent>, functions: impl IntoIterator<Item = Value<'m>>) -> Extent {
    let known = functions.into_iter().filter_map(|function| extents.get(&function));
    known.fold(Extent::default(), |a, b| Extent { end: a.end.max(b.end), align: a.align.max(b.align) })
}

fn move_slots(module: &Module, function: Value, mut extent: Extent) -> Extent {
    gather_slots(function);
    for slot in large_slots(module, function) {
        let (size, align) = module.slot_layout(slot);
        // So that neighbouring elements can be loaded together.
        let align = u64::from(align).max(16);
        let start = extent.end.next_multiple_of(align);
        extent = Extent { end: start + size, align: extent.align.max(align) };

        let is_lifetime = |user: &Value| user.callee().is_some_and(|it| it.name().starts_with("llvm.lifetime."));
        slot.users().into_iter().filter(is_lifetime).for_each(Value::erase);
        let builder = after_slots(function);
        let frame = builder.call_named(module, Builtin::FrameAddress.symbol(), &[], Type::pointer());
        slot.replace_with(builder.offset(frame, start));
    }
    extent
}

/// Has each thread of a kernel hold a frame while it runs.
pub fn hold_frame(module: &Module, entry: Value) {
    gather_slots(entry);
    after_slots(entry).call_named(module, Builtin::FrameAcquire.symbol(), &[], Type::void());
    for block in entry.blocks() {
        if block.successors().is_empty() && block.terminator().opcode() != Opcode::Unreachable {
            Builder::before(block.terminator()).call_named(module, Builtin::FrameRelease.symbol(), &[], Type::void());
        }
    }
}

/// Moves them to the function's start. Inlining a call that stood before one would take it out of the first block.
fn gather_slots(function: Value) {
    let builder = after_slots(function);
    slots(function).into_iter().for_each(|slot| slot.replace_with(builder.copy(slot)));
}

pub fn after_slots(function: Value<'_>) -> Builder<'_> {
    let first = function.instructions().into_iter().find(|instruction| instruction.opcode() != Opcode::StackSlot);
    Builder::before(first.expect("a block ends in a terminator"))
}
