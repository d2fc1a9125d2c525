//! Whether it pays to widen a loop, and to how many lanes.
//!
//! The unit of cost is a simple scalar instruction, of which a core runs about three in a cycle.

use std::collections::HashSet;

use super::analysis::{Analysis, Shape};
use super::memory::Bundles;
use super::step::{self, Step};
use crate::host::Vectors;
use crate::host::independence::is_access;
use crate::host::loops::{Loop, Part};
use crate::llvm::{Computation, Kind, Type, Value};

/// How many turns an inner loop is taken to make.
const TURNS: f64 = 16.0;
/// How many more it makes if the lanes wait for the slowest.
const WAITING: f64 = 1.4;
/// A body of fewer instructions than this leaves registers for twice the lanes, which hide each other's latency.
const SHORT: usize = 32;
/// Likewise for four times the lanes.
const TINY: usize = 8;
/// With this many instructions for each access, a body waits for its own results, and so gains by twice the lanes too.
const ARITHMETIC: usize = 8;
/// What a masked group costs beyond a whole one with AVX2, mostly for its stores.
const MASKING: f64 = 60.0;
/// What a turn costs that cannot start before the last one's load has ended, as in a search.
const CHASING: f64 = 16.0;

impl<'m> Analysis<'_, 'm> {
    /// `count` is the number of iterations, if that is a constant.
    pub fn lanes(&self, vectors: Vectors, count: Option<u64>) -> Option<u32> {
        let varying: Vec<_> =
            self.parallel.instructions().filter(|&it| !matches!(self.shape(it), Shape::Strided(_))).collect();
        let bits = if varying.iter().any(|it| it.ty() == Type::f64()) { 64 } else { 32 };
        let accesses = varying.iter().filter(|&&it| is_access(it)).count() + self.stores().count();
        let vectors_at_once = match (self.parallel.inner().next(), vectors) {
            (Some(_), Vectors::Avx2) if varying.len() < TINY => 4,
            (Some(_), _) if varying.len() < SHORT => 2,
            (None, Vectors::Avx2) if varying.len() > ARITHMETIC * accesses => 2,
            _ => 1,
        };
        let lanes = u64::from(vectors.bits() / bits * vectors_at_once)
            .min(1 << count.unwrap_or(u64::MAX).checked_ilog2()?) as u32;
        (lanes >= 4).then_some(lanes)
    }

    pub fn pays(&self, vectors: Vectors, lanes: u32) -> bool {
        let (scalar, vector) = Model { analysis: self, vectors, lanes: lanes.into() }.of_loop(self.parallel);
        vector < 0.85 * scalar && !self.suits_llvm()
    }

    /// Whether half a group, which is what a run has left on average, is faster in the scalar loop.
    pub(super) fn prefers_scalar_tail(&self, vectors: Vectors, lanes: u32) -> bool {
        let (scalar, vector) = Model { analysis: self, vectors, lanes: lanes.into() }.of_loop(self.parallel);
        vectors == Vectors::Avx2 && scalar / 2.0 < vector + MASKING
    }

    /// Whether the address of one of an inner loop's loads depends on what that load gave in an earlier turn.
    fn chases(inner: &Loop<'m>) -> bool {
        inner.instructions().filter(|it| it.is_plain_load()).any(|load| {
            let (mut pending, mut reached) = (vec![load], HashSet::new());
            while let Some(value) = pending.pop() {
                pending.extend(value.users().into_iter().filter(|&user| inner.defines(user) && reached.insert(user)));
            }
            reached.contains(&load)
        })
    }

    /// Whether it is a simple loop over fields or narrow numbers, for which LLVM has better shuffles and longer vectors.
    fn suits_llvm(&self) -> bool {
        let accesses = || {
            self.parallel.instructions().filter(|&it| is_access(it) && self.shape(step::address(it)) != Shape::UNIFORM)
        };
        let stride =
            |access| if let Shape::Strided(stride) = self.shape(step::address(access)) { Some(stride) } else { None };
        let is_special =
            |access| stride(access) != Some(step::accessed_bytes(access)) || step::accessed_bytes(access) < 4;
        self.parallel.inner().next().is_none()
            && self.parallel.exits().count() == 1
            && accesses()
                .all(|access| stride(access).is_some_and(|stride| stride.abs() <= 8 * step::accessed_bytes(access)))
            && accesses().any(is_special)
    }

    /// Whether LLVM may vectorise an inner loop by itself: it has no sum of floats, no search, and no irregular access.
    fn is_vectorisable(inner: &Loop<'m>) -> bool {
        let mut regular = HashSet::new();
        for instruction in inner.instructions() {
            let is_regular = if inner.header().phis().contains(&instruction) {
                let next = instruction.incoming(inner.latch());
                matches!(next.computation(), Some(Computation::Add | Computation::Offset))
                    && next.operand(1).kind() == Kind::Integer
            } else {
                instruction.computation().is_some()
                    && instruction.operands().all(|it| !inner.defines(it) || regular.contains(&it))
            };
            regular.extend(is_regular.then_some(instruction));
        }
        let tests = inner.exits().filter_map(|(from, _)| step::condition(from.terminator()));
        let mut addresses = inner.instructions().filter(|&it| is_access(it)).map(step::address).peekable();
        inner.inner().next().is_none()
            && !inner.header().phis().iter().any(|phi| phi.ty().is_float())
            && addresses.peek().is_some()
            && tests.chain(addresses).all(|it| !inner.defines(it) || regular.contains(&it))
    }
}

struct Model<'a, 'm> {
    analysis: &'a Analysis<'a, 'm>,
    vectors: Vectors,
    lanes: f64,
}

impl<'m> Model<'_, 'm> {
    /// Of one turn for all lanes: one by one, and together.
    fn of_loop(&self, level: &Loop<'m>) -> (f64, f64) {
        let of_part = |part: &Part<'m>| match part {
            Part::Block(block) => {
                let (bundles, instructions) = (Bundles::of(self.analysis, *block), block.instructions());
                let scalar = instructions.iter().map(|&it| self.scalar(it)).sum::<f64>() * self.lanes;
                (scalar, instructions.iter().map(|&it| self.vector(it, &bundles)).sum())
            }
            Part::Loop(inner) => {
                let (scalar, vector) = self.of_loop(inner);
                let own_lanes = if Analysis::is_vectorisable(inner) { 4.0 } else { 1.0 };
                let is_uneven = inner.exits().any(|(from, _)| {
                    let test = step::condition(from.terminator()).filter(|_| !self.analysis.leaves_early(from));
                    test.is_some_and(|test| self.analysis.shape(test) == Shape::Varying)
                });
                let scalar = scalar + if Analysis::chases(inner) { CHASING * self.lanes } else { 0.0 };
                (scalar * TURNS / own_lanes, vector * TURNS * if is_uneven { WAITING } else { 1.0 })
            }
        };
        level.parts.iter().map(of_part).fold((0.0, 0.0), |(a, b), (scalar, vector)| (a + scalar, b + vector))
    }

    fn scalar(&self, instruction: Value<'m>) -> f64 {
        use Computation::*;
        match self.analysis.step(instruction) {
            Step::Phi | Step::Start | Step::Hint | Step::Branch => 0.0,
            Step::Computation(Offset | Truncate | ZeroExtend | Freeze) => 0.0,
            Step::Computation(computation) if computation.divides_integers() => 16.0,
            Step::Computation(FloatDivide) | Step::Intrinsic("sqrt", _) => 10.0,
            Step::Computation(FloatRemainder) | Step::Library => 60.0,
            Step::Load | Step::Store => 1.5,
            _ if instruction.ty().is_float() => 1.5,
            _ => 1.0,
        }
    }

    fn vector(&self, instruction: Value<'m>, bundles: &Bundles<'m>) -> f64 {
        use Computation::*;
        let (analysis, step) = (self.analysis, self.analysis.step(instruction));
        let widest = instruction
            .operands()
            .chain([instruction])
            .filter(|it| it.kind() != Kind::Function)
            .filter_map(|it| it.ty().bits());
        let registers = |bits: u32| (self.lanes * f64::from(bits) / f64::from(self.vectors.bits())).max(1.0);
        let simple = 1.5 * registers(widest.max().unwrap_or(1));
        match step {
            Step::Load | Step::Store => {
                let bytes = step::accessed_bytes(instruction);
                match (analysis.shape(step::address(instruction)), bundles.len_with(instruction)) {
                    (Shape::UNIFORM, _) => 1.5,
                    (shape, _) if shape.stride() == Some(bytes) => 3.0 * registers(8 * bytes as u32),
                    (_, len) => self.lanes * if step == Step::Load { 2.5 } else { 4.0 } / len as f64,
                }
            }
            Step::Branch if analysis.diverges_after(instruction.block()) => 4.0,
            _ if matches!(analysis.shape(instruction), Shape::Strided(_)) => self.scalar(instruction),
            Step::Computation(Offset | Freeze) => 0.0,
            Step::Computation(FloatRemainder) | Step::Library => self.lanes * 70.0,
            Step::Computation(computation) if computation.divides_integers() => self.lanes * 8.0,
            Step::Computation(FloatDivide) | Step::Intrinsic("sqrt", _) => self.lanes * 3.0,
            Step::Intrinsic("fptosi.sat" | "fptoui.sat", _) => 4.0 * simple,
            _ => simple,
        }
    }
}
