//! The body's branches, as masks.

use std::collections::HashMap;

use super::analysis::Shape;
use super::checks::{Checks, Pass};
use super::memory::Bundles;
use super::step::{self, Step};
use super::{Slot, Widener};
use crate::host::loops::{Loop, Part};
use crate::llvm::{Block, Computation, Type, Value};

/// A divergent block of fewer instructions than this runs for no lane in less time than it takes to skip it.
const SHORT: usize = 24;

impl<'m> Widener<'_, 'm> {
    pub(super) fn run_body(&mut self) {
        let all = self.analysis.parallel.parts.len();
        match self.checks {
            Checks::InPlace => self.run_pass(Pass::Both, all),
            Checks::Rehearsed(parts) => {
                self.run_pass(Pass::Checks, parts);
                self.run_pass(Pass::Stores, all);
            }
        }
    }

    fn run_pass(&mut self, pass: Pass, parts: usize) {
        let parallel = self.analysis.parallel;
        self.pass = pass;
        parallel.blocks[1..].iter().for_each(|&block| self.await_arrivals(block));
        self.run_turn(parallel, &parallel.parts[..parts], Value::all_ones(Type::int(1)));
    }

    fn await_arrivals(&mut self, block: Block<'m>) {
        self.write(Slot::Arrivals(block), Value::zero(self.type_of(Slot::Arrivals(block))));
        block.phis().into_iter().for_each(|phi| self.clear(Slot::Incoming(phi)));
    }

    /// Tells the optimiser that an earlier turn's value is of no more use.
    fn clear(&mut self, slot: Slot<'m>) {
        self.write(slot, Value::poison(self.type_of(slot)));
    }

    /// The lanes that have come to `block`, whose phis now take their values.
    fn take_arrivals(&mut self, block: Block<'m>) -> Value<'m> {
        let arrivals = self.read(Slot::Arrivals(block));
        block.phis().into_iter().for_each(|phi| self.write(Slot::Result(phi), self.read(Slot::Incoming(phi))));
        self.await_arrivals(block);
        arrivals
    }

    fn has_any(&self, arrivals: Value<'m>) -> Value<'m> {
        if arrivals.ty() == Type::int(1) { arrivals } else { self.any(arrivals) }
    }

    /// One turn of a loop, for the `entrants` that have come to its header.
    fn run_turn(&mut self, level: &Loop<'m>, parts: &[Part<'m>], entrants: Value<'m>) {
        let mut runners = HashMap::from([(level.header(), entrants)]);
        for part in parts {
            let block = match *part {
                Part::Block(block) => block,
                Part::Loop(ref inner) => {
                    self.run_loop(inner);
                    continue;
                }
            };
            if block != level.header() {
                runners.insert(block, self.take_arrivals(block));
            }
            let leader = self.analysis.leaders.get(&block).copied().unwrap_or(block);
            let is_divergent = self.analysis.is_divergent(block);
            self.mask = if is_divergent { runners[&leader] } else { self.group };
            if leader == level.header() || is_divergent && self.is_harmless(block) {
                self.run_block(block);
                continue;
            }
            for instruction in block.instructions() {
                if !matches!(self.analysis.step(instruction), Step::Phi | Step::Store | Step::Branch | Step::Hint) {
                    self.clear(Slot::Result(instruction));
                }
            }
            let after = self.only_if(self.has_any(runners[&leader]));
            self.run_block(block);
            self.go_on_in(after);
        }
    }

    fn run_loop(&mut self, inner: &Loop<'m>) {
        let is_wanted = |this: &Self| this.has_any(this.read(Slot::Arrivals(inner.header())));
        let after = self.only_if(is_wanted(self));
        let top = self.builder.block();
        let entrants = self.take_arrivals(inner.header());
        self.run_turn(inner, &inner.parts, entrants);
        self.builder.branch(is_wanted(self), top, after);
        self.builder.move_to(after);
    }

    /// Whether it may run when no lane is at work.
    fn is_harmless(&self, block: Block<'m>) -> bool {
        let is_harmless = |&instruction: &Value<'m>| match self.analysis.step(instruction) {
            Step::Computation(computation) => {
                !computation.divides_integers() && computation != Computation::FloatRemainder
            }
            Step::Phi | Step::Branch | Step::Start | Step::Hint | Step::Intrinsic(..) => true,
            Step::Load | Step::Store | Step::Patch | Step::Library => false,
        };
        block.instructions().len() < SHORT && block.instructions().iter().all(is_harmless)
    }

    fn run_block(&mut self, block: Block<'m>) {
        let mut bundles = Bundles::of(self.analysis, block);
        for instruction in block.instructions() {
            self.builder.locate_at(instruction);
            match self.analysis.step(instruction) {
                Step::Phi | Step::Hint => {}
                Step::Load => self.load(instruction, &mut bundles),
                Step::Store if self.pass == Pass::Checks => {}
                Step::Store => self.store(instruction),
                Step::Branch if block == self.analysis.parallel.latch() => {}
                Step::Branch => self.branch(block),
                Step::Computation(_) | Step::Start | Step::Intrinsic(..) | Step::Patch | Step::Library => {
                    self.compute(instruction)
                }
            }
        }
    }

    fn branch(&mut self, from: Block<'m>) {
        let all = if self.analysis.is_divergent(from) { self.mask } else { Value::all_ones(Type::int(1)) };
        let (successors, test) = (from.successors(), step::condition(from.terminator()));
        let takers = |this: &Self, side: usize| {
            let Some(test) = test else { return all };
            let is_uniform = this.analysis.shape(test) == Shape::UNIFORM && !this.analysis.is_divergent(from);
            let holds = if is_uniform { this.first(test) } else { this.vector(test) };
            let taken = if side == 0 { holds } else { this.not(holds) };
            if is_uniform { taken } else { this.among_working(taken) }
        };
        match successors.iter().position(|&next| !self.analysis.parallel.contains(next)) {
            Some(exit) if self.pass == Pass::Stores => self.send(all, from, successors[1 - exit]),
            Some(exit) => {
                let passes = Block::new(self.function);
                if let Some(is_plain) = test.and_then(|test| self.holds_plainly(test, exit == 1)) {
                    let by_lanes = Block::new(self.function);
                    self.builder.branch(is_plain, passes, by_lanes);
                    self.builder.block().terminator().expect_to_hold();
                    self.builder.move_to(by_lanes);
                }
                self.builder.branch(self.not(self.has_any(takers(self, exit))), passes, self.restart);
                self.builder.block().terminator().expect_to_hold();
                self.builder.move_to(passes);
                self.send(all, from, successors[1 - exit]);
            }
            None => successors.into_iter().enumerate().for_each(|(side, to)| self.send(takers(self, side), from, to)),
        }
    }

    /// Has the `takers` of an edge arrive at its end: those of a mask, or else all or none of the group.
    fn send(&mut self, takers: Value<'m>, from: Block<'m>, to: Block<'m>) {
        let is_header = self.analysis.is_header(to);
        for phi in to.phis() {
            let value = phi.incoming(from);
            let mut value =
                if self.type_of(Slot::Incoming(phi)) == phi.ty() { self.first(value) } else { self.vector(value) };
            // A lane that does not go on in a loop has no use for its phis.
            if !is_header {
                let takers = if value.ty() == phi.ty() { self.has_any(takers) } else { takers };
                value = self.builder.select(takers, value, self.read(Slot::Incoming(phi)));
            }
            self.write(Slot::Incoming(phi), value);
        }
        // The others have their leader's lanes.
        if !self.analysis.leaders.contains_key(&to) {
            let takers = match takers.ty() == self.type_of(Slot::Arrivals(to)) {
                true => takers,
                false => self.builder.select(takers, self.group, Value::zero(self.mask_type())),
            };
            self.write(
                Slot::Arrivals(to),
                self.builder.combine(Computation::Or, self.read(Slot::Arrivals(to)), takers),
            );
        }
    }
}
