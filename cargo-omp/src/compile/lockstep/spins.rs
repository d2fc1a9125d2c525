//! Makes the user's own waits pause, as the runtime's do.
//!
//! A thread that spins on an atomic would keep the neighbour from running that is to change it. So a loop yields now and
//! then if an atomic decides when it ends. That is needless if each turn waits anyway, or follows a lost race for an update:
//! the winner has then run.

use std::collections::{HashMap, HashSet};

use omp_abi::hooks::Primitive;

use super::primitive_of;
use crate::llvm::{
    Block, Builder, Cast, Comparison, Form, Kind, Module, Opcode, Operation, Type, Value, immediate_dominators,
    post_dominators, reverse_post_order,
};

/// A power of two. Most such loops are searches, which have ended by then.
const TURNS_PER_PAUSE: u64 = 64;

pub fn add_pauses(module: &Module) {
    // The runtime's functions pause by themselves if they wait.
    let is_users = |function: &Value| {
        ![omp_abi::builtin!(), omp_abi::out_of_line!()].iter().any(|prefix| function.name().starts_with(prefix))
    };
    let (mut pending, mut reads, mut readers) = (module.instructions(), HashSet::new(), Vec::new());
    pending.retain(|&it| is_read(it));
    while let Some(read) = pending.pop() {
        reads.insert(read);
        let function = read.function();
        if is_users(&function) && !readers.contains(&function) {
            readers.push(function);
            pending.extend(function.calls());
        }
    }
    for function in readers {
        let flow = Flow::of(function);
        let spins = flow.cycles().filter(|cycle| cycle.ends_by(&reads) && cycle.can_idle());
        Vec::from_iter(spins.map(|cycle| cycle.header)).into_iter().for_each(|header| pause_at(module, header));
    }
}

/// Whether an instruction gives what another thread may be changing.
fn is_read(instruction: Value) -> bool {
    match instruction.form() {
        Some(Form::Load) => !instruction.is_plain_load(),
        Some(Form::CompareExchange | Form::AtomicUpdate(_)) => !instruction.users().is_empty(),
        _ => false,
    }
}

/// A function without its ways to panics.
struct Flow<'m> {
    order: Vec<Block<'m>>,
    ranks: HashMap<Block<'m>, usize>,
    dominators: HashMap<Block<'m>, Block<'m>>,
}

impl<'m> Flow<'m> {
    fn of(function: Value<'m>) -> Self {
        let (entry, returning) = (function.blocks()[0], post_dominators(function));
        let onwards = |block: Block<'m>| {
            block.successors().into_iter().filter(|&next| returning.contains_key(&Some(next))).collect()
        };
        let order = reverse_post_order(entry, onwards);
        Self {
            ranks: order.iter().copied().zip(0..).collect(),
            order,
            dominators: immediate_dominators(entry, onwards),
        }
    }

    fn ways_from(&self, block: Block<'m>) -> impl Iterator<Item = Block<'m>> {
        block.successors().into_iter().filter(|next| self.ranks.contains_key(next))
    }

    /// The blocks that lead to `block`, and do not come before `first`.
    fn leading_to(&self, block: Block<'m>, first: Block<'m>) -> Vec<Block<'m>> {
        let mut blocks = block.predecessors();
        blocks.retain(|from| self.ranks.get(from) >= self.ranks.get(&first));
        blocks
    }

    fn cycles(&self) -> impl Iterator<Item = Cycle<'_, 'm>> {
        let headers = self.order.iter().copied().filter(|&block| !self.leading_to(block, block).is_empty());
        headers.map(|header| {
            let blocks = reverse_post_order(header, |block| self.leading_to(block, header));
            Cycle { flow: self, header, blocks: blocks.into_iter().collect() }
        })
    }
}

/// A loop, which may have several ways in and back.
struct Cycle<'f, 'm> {
    flow: &'f Flow<'m>,
    header: Block<'m>,
    blocks: HashSet<Block<'m>>,
}

impl<'m> Cycle<'_, 'm> {
    fn defines(&self, value: Value<'m>) -> bool {
        value.kind() == Kind::Instruction && self.blocks.contains(&value.block())
    }

    /// Whether one of `reads` has a say in when the loop ends.
    fn ends_by(&self, reads: &HashSet<Value<'m>>) -> bool {
        let causes = |value: Value<'m>| {
            let mut causes = Vec::from_iter(value.operands());
            if value.opcode() == Opcode::Phi && self.inputs(value).collect::<HashSet<_>>().len() > 1 {
                causes.extend(self.forks_before(value.block()));
            }
            causes.retain(|&cause| self.defines(cause));
            causes
        };
        let ends =
            self.blocks.iter().filter(|&&block| self.flow.ways_from(block).any(|next| !self.blocks.contains(&next)));
        ends.flat_map(|block| reverse_post_order(block.terminator(), causes)).any(|cause| reads.contains(&cause))
    }

    /// The branches that decide by which way a block is entered.
    fn forks_before(&self, join: Block<'m>) -> impl Iterator<Item = Value<'m>> {
        let first = if join == self.header { join } else { self.flow.dominators[&join] };
        let blocks = reverse_post_order(join, |block| self.flow.leading_to(block, first));
        blocks.into_iter().filter(|&block| self.flow.ways_from(block).count() > 1).map(Block::terminator)
    }

    /// What a phi takes from within the loop.
    fn inputs(&self, phi: Value<'m>) -> impl Iterator<Item = Value<'m>> {
        phi.incoming_blocks().into_iter().filter(|from| self.blocks.contains(from)).map(move |from| phi.incoming(from))
    }

    /// Whether a turn can pass without a wait, and without a lost race.
    fn can_idle(&self) -> bool {
        let onwards = |block: Block<'m>| {
            let (mut next, waits) =
                (block.successors(), block.instructions().into_iter().any(|it| primitive_of(it).is_some()));
            if self.branches_on_race(block) {
                next.pop();
            }
            next.retain(|next| !waits && self.blocks.contains(next));
            next
        };
        reverse_post_order(self.header, onwards).into_iter().any(|block| onwards(block).contains(&self.header))
    }

    /// Whether a block takes its second way if an atomic has changed since it was last read.
    fn branches_on_race(&self, block: Block<'m>) -> bool {
        let branch = block.terminator();
        let exchange = Some(branch).filter(|_| branch.opcode() == Opcode::Branch && block.successors().len() == 2);
        exchange.and_then(|branch| exchange_behind(branch.operand(0), 1)).is_some_and(|exchange| {
            let sources = |value: Value<'m>| match self.defines(value).then(|| value.form()).flatten() {
                Some(Form::Phi) => self.inputs(value).collect(),
                Some(Form::Freeze | Form::Cast(Cast::Bits)) => vec![value.operand(0)],
                _ => Vec::new(),
            };
            let mut expected = reverse_post_order(exchange.operand(1), sources);
            expected.retain(|&value| sources(value).is_empty());
            let is_fresh = |it: Value<'m>| self.defines(it) && (is_read(it) || exchange_behind(it, 0).is_some());
            !expected.is_empty() && expected.into_iter().all(is_fresh)
        })
    }
}

/// The `cmpxchg` of whose result `value` is this field.
fn exchange_behind(value: Value<'_>, field: u32) -> Option<Value<'_>> {
    let is = |value: Value, form| value.kind() == Kind::Instruction && value.form() == Some(form);
    let is_field = is(value, Form::ExtractValue) && value.indices() == [field];
    is_field.then(|| value.operand(0)).filter(|&whole| is(whole, Form::CompareExchange))
}

fn pause_at<'m>(module: &'m Module, header: Block<'m>) {
    let (function, count) = (header.terminator().function(), Type::int(32));
    let builder = Builder::at_start(function);
    let turns = builder.slot(count);
    builder.store(Value::zero(count), turns);

    let builder = Builder::at_top(header);
    let turn = builder.compute(Operation::Add, builder.load(count, turns), Value::int(count, 1));
    builder.store(turn, turns);
    let since_pause = builder.compute(Operation::And, turn, Value::int(count, TURNS_PER_PAUSE - 1));
    let is_due = builder.compare(Comparison::Equal, since_pause, Value::zero(count));
    let (rest, pause) = (is_due.split_after(), Block::new(function));
    Builder::replacing_end_of(is_due.block()).branch(is_due, pause, rest);
    let builder = Builder::at_end(pause);
    builder.call_named(module, Primitive::Yield.symbol(), &[], Type::void());
    builder.jump(rest);
}
