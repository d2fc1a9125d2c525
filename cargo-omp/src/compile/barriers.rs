//! Drops the barriers that order nothing.
//!
//! Team-level code has one after each step. Two steps need none between them unless a thread could meet another's
//! write, or shuffle with one that has panicked.
//!
//! The host's optimiser may have given some threads their own copy of a barrier, which must not go without the other. So this
//! takes only a kernel in which each barrier lies on all ways to the next, and none in a loop. There the first that
//! any thread comes to is the same, and so on.

use std::collections::HashSet;

use omp_abi::hooks::Primitive;

use super::kernel::Kernel;
use crate::llvm::provenance::origins_of;
use crate::llvm::{
    AddressSpace, Block, Builder, Comparison, Dominators, Kind, Module, Opcode, Shape, Type, Value, reverse_post_order,
};
use crate::target::Target;

pub fn drop_needless(module: &Module, kernels: &[Kernel], target: &dyn Target) {
    for entry in kernels.iter().map(|kernel| kernel.entry(module)) {
        let Some(barrier) = barrier_function(module, entry, target) else { return };
        let blocks = reverse_post_order(entry.blocks()[0], Block::successors);
        let calls: Vec<_> =
            blocks.iter().flat_map(|block| block.instructions()).filter(|it| it.callee().is_some()).collect();
        let barriers: Vec<_> = calls.iter().copied().filter(|call| call.callee() == Some(barrier)).collect();
        if barriers.is_empty()
            || calls.iter().filter_map(|call| call.callee()).any(|callee| callee != barrier && may_wait(callee))
        {
            continue;
        }
        let dominators = Dominators::of(entry);
        let is_in_order = barriers.windows(2).all(|pair| dominators.dominates(pair[0].block(), pair[1].block()));
        if !is_in_order || barriers.iter().any(|barrier| is_in_loop(barrier.block())) {
            continue;
        }
        let alone: Vec<_> = blocks.iter().copied().filter(|&block| admits_only_first_thread(block, target)).collect();
        let deeds_after = |start| -> HashSet<_> {
            let is_alone = |it: Value| alone.iter().any(|&block| dominators.dominates(block, it.block()));
            step_from(start, &barriers).into_iter().flat_map(|it| Deed::of(it, entry, is_alone(it))).collect()
        };
        let steps: Vec<_> = barriers.iter().map(|barrier| deeds_after(barrier.next())).collect();
        let mut earlier = deeds_after(blocks[0].instructions()[0]);
        for (barrier, later) in barriers.iter().zip(steps) {
            if earlier.iter().any(|first| later.iter().any(|second| first.must_precede(*second))) {
                earlier.clear();
            } else {
                barrier.erase();
            }
            earlier.extend(later);
        }
    }
}

/// What a barrier calls by now.
fn barrier_function<'m>(module: &'m Module, entry: Value<'m>, target: &dyn Target) -> Option<Value<'m>> {
    if target.lockstep().is_some() {
        return module.global(Primitive::Barrier.symbol());
    }
    let sample = target.build(module, &Builder::at_start(entry), Primitive::Barrier, &[]);
    let function = sample.callee();
    sample.erase();
    function
}

/// Whether a function may hold a barrier, or be one of another kind.
fn may_wait(callee: Value) -> bool {
    match callee.kind() {
        Kind::Function if callee.is_declaration() => callee.name().contains("barrier"),
        Kind::Function => callee.has_flag("convergent") && !callee.has_flag("noreturn"),
        _ => true,
    }
}

fn is_in_loop(block: Block) -> bool {
    reverse_post_order(block, Block::successors).into_iter().any(|later| later.successors().contains(&block))
}

fn admits_only_first_thread(block: Block, target: &dyn Target) -> bool {
    let [from] = block.predecessors()[..] else { return false };
    let (branch, &[then, _]) = (from.terminator(), &from.successors()[..]) else { return false };
    let (test, needed) = (branch.operand(0), if block == then { Comparison::Equal } else { Comparison::NotEqual });
    branch.opcode() == Opcode::Branch
        && test.comparison() == Some(needed)
        && target.reads_thread_number(test.operand(0))
        && test.operand(1).as_integer() == Some(0)
}

/// The instructions that a thread may run from `start` on, before it comes to a barrier.
fn step_from<'m>(start: Value<'m>, barriers: &[Value<'m>]) -> Vec<Value<'m>> {
    let (mut step, mut seen, mut pending) = (Vec::new(), HashSet::new(), vec![start]);
    while let Some(instruction) = pending.pop() {
        if barriers.contains(&instruction) {
            continue;
        }
        step.push(instruction);
        if instruction == instruction.block().terminator() {
            let onwards = instruction.block().successors().into_iter().filter(|&block| seen.insert(block));
            pending.extend(onwards.map(|block| block.instructions()[0]));
        } else {
            pending.push(instruction.next());
        }
    }
    step
}

/// What an instruction does that other threads could notice.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Deed<'m> {
    /// `is_alone` if only the first thread makes it.
    Access {
        memory: Memory<'m>,
        writes: bool,
        is_alone: bool,
    },
    Exit,
    /// A fence, or a call.
    Unknown,
    Shuffle,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Memory<'m> {
    Team(Value<'m>),
    Global,
    Any,
}

impl<'m> Deed<'m> {
    fn of(instruction: Value<'m>, entry: Value<'m>, is_alone: bool) -> Vec<Self> {
        let access = |index, writes| {
            let memories = match instruction.operand(index) {
                address if address.ty() == Type::pointer_in(AddressSpace::Global) => vec![Memory::Global],
                address => origins_of(address).into_iter().filter_map(|origin| Memory::of(origin, entry)).collect(),
            };
            memories.into_iter().map(|memory| Self::Access { memory, writes, is_alone }).collect()
        };
        match instruction.opcode() {
            Opcode::Load if instruction.is_plain_load() && instruction.is_invariant() => Vec::new(),
            Opcode::Load => access(0, !instruction.is_plain_load()),
            Opcode::Store => access(1, true),
            Opcode::AtomicUpdate | Opcode::CompareExchange => access(0, true),
            Opcode::Fence => vec![Self::Unknown],
            Opcode::Unreachable => vec![Self::Exit],
            Opcode::Call if let Some(callee) = instruction.callee() => {
                let takes_address =
                    instruction.arguments().iter().any(|it| matches!(it.ty().shape(), Shape::Pointer(_)));
                // A function without a body is one of the target's instructions, or stands for one.
                match callee.is_declaration() {
                    _ if callee.has_flag("noreturn") || callee.name().starts_with("llvm.lifetime") => Vec::new(),
                    true if callee.has_flag("convergent") => vec![Self::Shuffle],
                    true if !takes_address => Vec::new(),
                    _ => vec![Self::Unknown],
                }
            }
            _ => Vec::new(),
        }
    }

    fn must_precede(self, later: Self) -> bool {
        match (self, later) {
            (Self::Unknown, _) | (_, Self::Unknown) | (Self::Exit, Self::Shuffle) => true,
            (
                Self::Access { memory: a, writes: first, is_alone: x },
                Self::Access { memory: b, writes: second, is_alone: y },
            ) => (a == b || a == Memory::Any || b == Memory::Any) && (first || second) && !(x && y),
            // The thread's write may be missing, but then the reader conflicts with that too.
            (Self::Exit | Self::Shuffle | Self::Access { .. }, _) => false,
        }
    }
}

impl<'m> Memory<'m> {
    /// `None` for what is a thread's own, or never changes.
    fn of(origin: Value<'m>, entry: Value<'m>) -> Option<Self> {
        let globals = if origin.kind() == Kind::Compound { origin.referenced_globals() } else { vec![origin] };
        Some(match globals[..] {
            _ if origin.opcode() == Opcode::StackSlot || Some(origin) == entry.first_parameter() => return None,
            [variable]
                if variable.kind() == Kind::Variable && variable.ty() == Type::pointer_in(AddressSpace::Team) =>
            {
                Self::Team(variable)
            }
            _ => Self::Any,
        })
    }
}
