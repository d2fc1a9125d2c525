//! How the values and the paths of consecutive iterations differ.

use std::collections::{HashMap, HashSet};

use super::step::{self, Signature, Step};
use crate::host::independence::is_access;
use crate::host::loops::Loop;
use crate::llvm::provenance::origins_of;
use crate::llvm::{Block, Comparison, Computation, Module, Opcode, Type, Value};

/// A longer body would take too long to compile, and would not fit in registers.
const MOST_INSTRUCTIONS: usize = 4000;

/// How a value changes from one lane to the next.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Shape {
    /// By this much, wrapping. The first lane's value then stands for all, even if that lane is idle.
    Strided(i64),
    /// Mostly by this much, as the index of a periodic neighbour does. It is only a guess.
    Likely(i64),
    Varying,
}

impl Shape {
    pub const UNIFORM: Self = Self::Strided(0);

    pub fn stride(self) -> Option<i64> {
        match self {
            Self::Strided(stride) | Self::Likely(stride) => Some(stride),
            Self::Varying => None,
        }
    }

    fn doubted(self) -> Self {
        self.stride().map_or(Self::Varying, Self::Likely)
    }

    /// Of a value that has one of the two shapes, and the same one in all lanes.
    fn either(self, other: Self) -> Self {
        match self.stride() == other.stride() {
            true if self == other => self,
            true => self.doubted(),
            false => Self::Varying,
        }
    }

    /// Of the sum with `factor` times a value of the other shape.
    fn plus(self, factor: i64, other: Self) -> Self {
        let stride = self.stride().zip(other.stride()).map(|(a, b)| a.wrapping_add(b.wrapping_mul(factor)));
        let is_certain = matches!((self, other), (Self::Strided(_), Self::Strided(_)));
        stride.map_or(Self::Varying, if is_certain { Self::Strided } else { Self::Likely })
    }

    /// Of a value that has one of the two shapes, where one stands in for the other at an edge.
    fn or_at_edge(self, other: Self) -> Self {
        match (self.stride(), other.stride()) {
            (Some(a), Some(b)) if a == b || a == 0 || b == 0 => Self::Likely(a | b),
            _ => Self::Varying,
        }
    }
}

/// What is known of a loop of independent iterations.
pub struct Analysis<'a, 'm> {
    pub module: &'m Module,
    pub parallel: &'a Loop<'m>,
    steps: HashMap<Value<'m>, Step>,
    shapes: HashMap<Value<'m>, Shape>,
    /// For each block but a header, the last one of the same loop that every path to it passes.
    forks: HashMap<Block<'m>, Block<'m>>,
    /// For a block that the same lanes run as an earlier one of its loop, that one.
    pub leaders: HashMap<Block<'m>, Block<'m>>,
    /// The blocks that some lanes may run while others wait.
    divergent: HashSet<Block<'m>>,
    headers: HashMap<Block<'m>, &'a Loop<'m>>,
}

impl<'a, 'm> Analysis<'a, 'm> {
    /// `None` if an iteration may depend on another after all, or does what no vector can.
    pub fn of(module: &'m Module, parallel: &'a Loop<'m>) -> Option<Self> {
        let steps: HashMap<_, _> =
            parallel.instructions().map(|it| Some((it, Step::of(it)?))).collect::<Option<_>>()?;
        if steps.len() > MOST_INSTRUCTIONS {
            return None;
        }
        let (shapes, forks, leaders, divergent, headers) = Default::default();
        let mut analysis = Self { module, parallel, steps, shapes, forks, leaders, divergent, headers };
        for counter in parallel.header().phis() {
            let stride = analysis.stride_of_counter(counter)?;
            analysis.shapes.insert(counter, Shape::Strided(stride));
        }
        analysis.find_leaders(parallel, &dominators(parallel));
        while analysis.refine() {}
        analysis.keeps_lanes_apart().then_some(analysis)
    }

    pub fn step(&self, instruction: Value<'m>) -> Step {
        self.steps[&instruction]
    }

    pub fn shape(&self, value: Value<'m>) -> Shape {
        self.shapes.get(&value).copied().unwrap_or(Shape::UNIFORM)
    }

    pub fn stores(&self) -> impl Iterator<Item = Value<'m>> {
        self.parallel.instructions().filter(|&it| self.step(it) == Step::Store)
    }

    pub fn is_divergent(&self, block: Block<'m>) -> bool {
        self.divergent.contains(&block)
    }

    pub fn is_header(&self, block: Block<'m>) -> bool {
        self.headers.contains_key(&block)
    }

    /// Where the lanes go from `block`. None leaves the loop, for then they all start again in the scalar one.
    pub fn successors(&self, block: Block<'m>) -> Vec<Block<'m>> {
        block.successors().into_iter().filter(|&next| self.parallel.contains(next)).collect()
    }

    /// Whether an iteration may leave the loop from `block` before its end, which it does to panic.
    pub fn leaves_early(&self, block: Block<'m>) -> bool {
        block != self.parallel.latch() && self.successors(block).len() < block.successors().len()
    }

    /// Whether some lanes may take an edge from `block` while others do not.
    pub fn diverges_after(&self, block: Block<'m>) -> bool {
        self.is_divergent(block) || self.splits_lanes(block)
    }

    /// Whether the lanes that run `block` may leave it by different edges.
    fn splits_lanes(&self, block: Block<'m>) -> bool {
        let is_varying = |condition| self.shape(condition) != Shape::UNIFORM;
        self.successors(block).len() > 1 && step::condition(block.terminator()).is_some_and(is_varying)
    }

    /// The factor of each operand, if `instruction` is their sum but for a constant. Wrapping does not change that.
    pub fn factors(&self, instruction: Value<'m>) -> Option<Vec<i64>> {
        let constant = || instruction.operand(1).as_signed();
        match self.step(instruction) {
            Step::Start => Some(vec![0, 1]),
            Step::Computation(Computation::Add) => Some(vec![1, 1]),
            Step::Computation(Computation::Subtract) => Some(vec![1, -1]),
            Step::Computation(Computation::Xor) if constant() == Some(-1) => Some(vec![-1, 0]),
            Step::Computation(Computation::Multiply) => Some(vec![constant()?, 0]),
            Step::Computation(Computation::ShiftLeft) => {
                Some(vec![1_i64.checked_shl(constant()?.try_into().ok()?)?, 0])
            }
            Step::Computation(Computation::Truncate | Computation::Freeze) => Some(vec![1]),
            Step::Computation(Computation::Offset) if has_one_index(instruction) => {
                Some(vec![1, self.module.size_of(instruction.unit()) as i64])
            }
            _ => None,
        }
    }

    fn stride_of_counter(&self, counter: Value<'m>) -> Option<i64> {
        let next = Some(counter.incoming(self.parallel.latch())).filter(|&next| self.parallel.defines(next))?;
        match (&self.factors(next)?[..], next.operand(0) == counter) {
            (&[1, factor], true) => Some(next.operand(1).as_signed()?.wrapping_mul(factor)),
            _ => None,
        }
    }

    /// Whether lanes may come to `block` by different edges, or after different turns of a loop that they have left.
    /// The lanes that are still in a loop have all made the same number of turns.
    fn mixes_lanes(&self, block: Block<'m>) -> bool {
        let Some(&fork) = self.forks.get(&block) else { return false };
        let (mut pending, mut seen) = (block.predecessors(), HashSet::new());
        while let Some(above) = pending.pop() {
            if self.splits_lanes(above) {
                return true;
            } else if above != fork && seen.insert(above) {
                pending.extend(above.predecessors());
            }
        }
        false
    }

    fn find_leaders(&mut self, level: &'a Loop<'m>, dominators: &HashMap<Block<'m>, Block<'m>>) {
        self.headers.insert(level.header(), level);
        let is_own = |block: &Block<'m>| !level.inner().any(|inner| inner.contains(*block));
        for block in level.blocks[1..].iter().copied().filter(is_own) {
            let mut above = std::iter::successors(Some(dominators[&block]), |it| dominators.get(it).copied());
            let leader = above.find(is_own).expect("the header dominates it");
            self.forks.insert(block, leader);
            if self.always_leads(leader, block, level) {
                self.leaders.insert(block, self.leaders.get(&leader).copied().unwrap_or(leader));
            }
        }
        level.inner().for_each(|inner| self.find_leaders(inner, dominators));
    }

    /// Whether no path from `from` ends a turn of `level` before it comes to `to`.
    fn always_leads(&self, from: Block<'m>, to: Block<'m>, level: &Loop<'m>) -> bool {
        let (mut pending, mut seen) = (self.successors(from), HashSet::from([to]));
        while let Some(block) = pending.pop() {
            if block == level.header() || !level.contains(block) {
                return false;
            } else if seen.insert(block) {
                pending.extend(self.successors(block));
            }
        }
        true
    }

    /// One pass over the loop, which starts from the hope that all is uniform. True if it has learnt something.
    fn refine(&mut self) -> bool {
        let mut has_changed = false;
        for &block in &self.parallel.blocks {
            let is_first = block == self.parallel.header();
            let is_joined = !is_first && block.predecessors().into_iter().any(|from| self.diverges_after(from));
            let is_divergent = match (self.leaders.get(&block), self.headers.get(&block)) {
                (Some(&leader), _) => self.is_divergent(leader),
                (_, Some(inner)) if !is_first => {
                    is_joined || inner.exits().any(|(from, to)| self.parallel.contains(to) && self.diverges_after(from))
                }
                _ => is_joined,
            };
            has_changed |= is_divergent && self.divergent.insert(block);

            for instruction in block.instructions() {
                let shape = match self.step(instruction) {
                    Step::Branch | Step::Store | Step::Hint => continue,
                    Step::Phi if is_first => continue,
                    Step::Phi => {
                        let is_known = |it: &Value<'m>| self.shapes.contains_key(it) || !self.parallel.defines(*it);
                        let known = instruction.operands().filter(is_known).map(|it| self.shape(it));
                        match known.reduce(Shape::either).expect("one edge comes from an earlier block") {
                            common if !self.mixes_lanes(block) => common,
                            common if common.stride() == Some(0) => Shape::Varying,
                            common => common.doubted(),
                        }
                    }
                    _ => self.shape_of_result(instruction),
                };
                let old = self.shapes.get(&instruction).copied();
                let new = old.map_or(shape, |old| old.either(shape));
                self.shapes.insert(instruction, new);
                has_changed |= old != Some(new);
            }
        }
        has_changed
    }

    fn shape_of_result(&self, instruction: Value<'m>) -> Shape {
        use Computation::*;
        /// A quotient by less than this changes within most vectors.
        const LARGE: u64 = 64;

        let shapes: Vec<_> = step::inputs(instruction).into_iter().map(|input| self.shape(input)).collect();
        if shapes.iter().all(|&shape| shape == Shape::UNIFORM) {
            return Shape::UNIFORM;
        } else if shapes.iter().all(|shape| shape.stride() == Some(0)) {
            return Shape::Likely(0);
        } else if let Some(factors) = self.factors(instruction).filter(|_| instruction.ty() != Type::int(1)) {
            return factors
                .into_iter()
                .zip(shapes)
                .fold(Shape::UNIFORM, |sum, (factor, shape)| sum.plus(factor, shape));
        }
        let is_smooth = shapes.iter().all(|shape| shape.stride().is_some());
        let is_large =
            |least| shapes[1] == Shape::UNIFORM && instruction.operand(1).as_integer().is_none_or(|it| it >= least);
        let is_equality = matches!(instruction.comparison(), Some(Comparison::Equal | Comparison::NotEqual));
        let keep_their_distance = matches!(shapes[..], [Shape::Strided(a), Shape::Strided(b)] if a == b);
        match self.step(instruction) {
            Step::Computation(ZeroExtend | SignExtend) => shapes[0].doubted(),
            Step::Computation(Remainder | SignedRemainder | And) if is_large(LARGE - 1) => shapes[0].doubted(),
            Step::Computation(Divide | SignedDivide) if is_smooth && is_large(LARGE) => Shape::Likely(0),
            Step::Computation(ShiftRight | SignedShiftRight) if is_smooth && is_large(LARGE.ilog2().into()) => {
                Shape::Likely(0)
            }
            Step::Computation(Compare) if is_equality && keep_their_distance => Shape::UNIFORM,
            Step::Computation(Compare) if is_smooth => Shape::Likely(0),
            Step::Computation(Select) if shapes[0] == Shape::UNIFORM && shapes[1] == shapes[2] => shapes[1],
            Step::Computation(Select) if is_smooth => shapes[1].or_at_edge(shapes[2]),
            Step::Intrinsic("smin" | "smax" | "umin" | "umax" | "usub.sat" | "uadd.sat", _) => {
                shapes[0].or_at_edge(shapes[1])
            }
            _ => Shape::Varying,
        }
    }

    /// The runtime's promise leaves out an iteration's own variables, which are at one place on the stack for all. Their
    /// first value is stored at a uniform address, so a variable whose elements go to different lanes is not one of them.
    fn keeps_lanes_apart(&self) -> bool {
        let slots =
            |access| origins_of(step::address(access)).into_iter().filter(|it| it.opcode() == Opcode::StackSlot);
        let accesses: Vec<_> = self.parallel.instructions().filter(|&it| is_access(it)).collect();
        let written: HashSet<_> = self.stores().flat_map(slots).collect();
        let is_spread = |access| matches!(self.shape(step::address(access)), Shape::Strided(stride) if stride != 0);
        let has_one_count = |it: Value<'m>| match self.step(it) {
            Step::Intrinsic(_, Signature::Counted) => self.shape(it.operand(1)) == Shape::UNIFORM,
            _ => true,
        };
        self.stores().all(|store| self.shape(step::address(store)) != Shape::UNIFORM)
            && accesses.iter().all(|&access| is_spread(access) || !slots(access).any(|slot| written.contains(&slot)))
            && self.parallel.instructions().all(has_one_count)
    }
}

pub fn has_one_index(offset: Value) -> bool {
    offset.operands().count() == 2 && offset.operand(1).ty() == Type::int(64)
}

/// For each block but the header, the last one that every path to it passes.
fn dominators<'m>(parallel: &Loop<'m>) -> HashMap<Block<'m>, Block<'m>> {
    let ranks: HashMap<_, _> = parallel.blocks.iter().copied().zip(0..).collect();
    let mut dominators = HashMap::new();
    for &block in &parallel.blocks[1..] {
        let earlier = block.predecessors().into_iter().filter(|from| ranks[from] < ranks[&block]);
        let common = earlier.reduce(|mut a, mut b| {
            while a != b {
                let later = if ranks[&a] > ranks[&b] { &mut a } else { &mut b };
                *later = dominators[later];
            }
            a
        });
        dominators.insert(block, common.expect("the header leads to it"));
    }
    dominators
}
