//! Vectorises a loop across its independent iterations, also where they branch, have loops of their own, or may panic.
//!
//! A *group* of consecutive iterations runs in lockstep, one in each lane, as a GPU's warp does. The blocks of the body follow
//! each other in one line, and a *mask* says which lanes are at work in each. An inner loop turns until its last lane is done.
//! Each lane does the operations of its iteration in their order, so it gets the same bits.
//!
//! **Panics.** A group makes all its checks before its first store. If one fails in any lane, the group starts again in the scalar loop,
//! which then panics exactly where, and after writing exactly what, it would have.
//!
//! Every value and mask is kept in a stack slot, from which `mem2reg` makes the phis.

mod analysis;
mod checks;
mod control;
mod cost;
mod edges;
mod groups;
mod memory;
mod step;
mod values;

use std::collections::HashMap;

use super::Vectors;
use super::loops::Loop;
use crate::llvm::{Block, Builder, Comparison, Computation, Type, Value};
pub use analysis::Analysis;
use analysis::Shape;
use checks::{Checks, Pass};
use edges::Edge;
use groups::Count;

/// What a stack slot holds.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Slot<'m> {
    /// An instruction's result: the first lane's if it is strided, and otherwise a vector.
    Result(Value<'m>),
    /// What a phi will be when its block runs.
    Incoming(Value<'m>),
    /// The lanes that will run a block: a mask if it is divergent, and otherwise whether the group does.
    Arrivals(Block<'m>),
    /// How many iterations are left, with those of the group.
    Left,
}

struct Widener<'a, 'm> {
    analysis: &'a Analysis<'a, 'm>,
    vectors: Vectors,
    lanes: u32,
    checks: Checks,
    pass: Pass,
    function: Value<'m>,
    builder: Builder<'m>,
    slots: HashMap<Slot<'m>, Value<'m>>,
    /// The lanes that have an iteration, of which the first is one.
    group: Value<'m>,
    /// The lanes that run the current block, of which there is at least one if it accesses memory or divides.
    mask: Value<'m>,
    /// In a whole group: whether the thread's data is more than the caches keep.
    is_large: Option<Value<'m>>,
    /// Whether the group's aligned stores then go past them.
    streams: bool,
    /// Whether a run has a constant length, as a tile's row has. It then ends before a processor has seen where it goes.
    is_short: bool,
    /// In a whole group: the tests that are known to go their usual way.
    passed: Vec<Edge<'m>>,
    /// Starts the scalar loop at the group's first iteration.
    restart: Block<'m>,
}

/// What the runtime has said of a loop.
#[derive(Clone, Copy)]
pub struct Run<'m> {
    pub count: Value<'m>,
    pub share: Value<'m>,
    pub is_put_away: bool,
}

/// `None` if that is impossible.
pub fn widen<'m>(analysis: &Analysis<'_, 'm>, run: Run<'m>, vectors: Vectors, lanes: u32) -> Option<()> {
    let (count, checks) = (Count::of(analysis)?, Checks::of(analysis)?);
    let (parallel, function) = (analysis.parallel, analysis.parallel.header().terminator().function());
    let (start, restart, unset) = (Block::new(function), Block::new(function), Value::poison(Type::int(1)));
    parallel.preheader.redirect(parallel.header(), start);
    leave_scalar(parallel);

    let (builder, slots) = (Builder::at_end(start), HashMap::new());
    Widener {
        analysis,
        vectors,
        lanes,
        checks,
        pass: Pass::Both,
        function,
        builder,
        slots,
        group: unset,
        mask: unset,
        is_large: None,
        streams: false,
        is_short: run.count.as_integer().is_some(),
        passed: Vec::new(),
        restart,
    }
    .run_groups(count, run);
    Some(())
}

/// It runs only on the way to a panic, and for the last few iterations.
fn leave_scalar(level: &Loop) {
    level.latch().terminator().forbid_copies();
    level.inner().for_each(leave_scalar);
}

impl<'m> Widener<'_, 'm> {
    fn type_of(&self, slot: Slot<'m>) -> Type {
        match slot {
            Slot::Result(value) | Slot::Incoming(value) => match self.analysis.shape(value) {
                Shape::Strided(_) => value.ty(),
                Shape::Likely(_) | Shape::Varying => value.ty().times(self.lanes),
            },
            Slot::Arrivals(block) if self.analysis.is_divergent(block) => self.mask_type(),
            Slot::Arrivals(_) => Type::int(1),
            Slot::Left => Type::int(64),
        }
    }

    fn write(&mut self, slot: Slot<'m>, value: Value<'m>) {
        let place = *self.slots.entry(slot).or_insert_with(|| Builder::at_start(self.function).slot(value.ty()));
        self.builder.store(value, place);
    }

    fn read(&self, slot: Slot<'m>) -> Value<'m> {
        self.builder.load(self.type_of(slot), self.slots[&slot])
    }

    fn intrinsic(&self, name: &str, operands: [Value<'m>; 2]) -> Value<'m> {
        self.builder.call(self.analysis.module.intrinsic(name, &[operands[0].ty()]), &operands)
    }

    fn mask_type(&self) -> Type {
        Type::int(1).times(self.lanes)
    }

    /// A mask as an integer.
    fn bits(&self, mask: Value<'m>) -> Value<'m> {
        self.builder.convert(Computation::Reinterpret, mask, Type::int(self.lanes))
    }

    fn not(&self, value: Value<'m>) -> Value<'m> {
        self.builder.combine(Computation::Xor, value, Value::all_ones(value.ty()))
    }

    /// The lanes at work in which `condition` holds. In the others it may be poison.
    fn among_working(&self, condition: Value<'m>) -> Value<'m> {
        self.builder.select(self.mask, condition, Value::zero(self.mask_type()))
    }

    fn any(&self, mask: Value<'m>) -> Value<'m> {
        self.builder.compare(Comparison::NotEqual, self.bits(mask), Value::zero(Type::int(self.lanes)))
    }

    /// Goes on in a new block if `condition` holds. Gives the one for the other case, which is still empty.
    fn only_if(&mut self, condition: Value<'m>) -> Block<'m> {
        let (then, otherwise) = (Block::new(self.function), Block::new(self.function));
        self.builder.branch(condition, then, otherwise);
        self.builder.move_to(then);
        otherwise
    }

    fn go_on_in(&mut self, block: Block<'m>) {
        self.builder.jump(block);
        self.builder.move_to(block);
    }

    /// Runs `usual` if `is_usual`, and otherwise `rare`.
    fn choose(&mut self, is_usual: Value<'m>, usual: impl FnOnce(&mut Self), rare: impl FnOnce(&mut Self)) {
        let (test, join) = (self.builder.block(), Block::new(self.function));
        let otherwise = self.only_if(is_usual);
        test.terminator().expect_to_hold();
        usual(self);
        self.builder.jump(join);
        self.builder.move_to(otherwise);
        rare(self);
        self.go_on_in(join);
    }
}
