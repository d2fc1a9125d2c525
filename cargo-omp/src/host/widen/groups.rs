//! The loop over groups of iterations.
//!
//! A short body has a copy without masks for the whole groups. The masked one then takes the last few iterations, and before a
//! long run also the first few, up to where the stores fill whole lines of the cache.

use super::analysis::{Analysis, Shape};
use super::step::{self, Step};
use super::{Run, Slot, Widener};
use crate::llvm::{Block, Builder, Comparison, Computation, Type, Value};

/// A longer body, or one with a loop, hides the cost of its masks.
const SHORT: usize = 400;
/// How many groups a run must have for one more to pay, which aligns the others.
const LONG: u64 = 8;

/// How the latch ends the loop: when a counter of steps of 1, or its next value, reaches a limit.
#[derive(Clone, Copy)]
pub struct Count<'m> {
    counter: Value<'m>,
    limit: Value<'m>,
    tests_next: bool,
    /// Whether it also ends above the limit.
    is_ordered: bool,
    end: Block<'m>,
}

impl<'m> Count<'m> {
    /// `None` for any other end, and for one that takes a value of the loop along.
    pub fn of(analysis: &Analysis<'_, 'm>) -> Option<Self> {
        let (parallel, latch) = (analysis.parallel, analysis.parallel.latch());
        let ([counter], (_, end)) =
            (parallel.header().phis().try_into().ok()?, parallel.exits().find(|&(from, _)| from == latch)?);
        let test = step::condition(latch.terminator())?;
        let stays = if latch.successors()[0] == end { test.comparison()?.negated() } else { test.comparison()? };
        let (tested, stays, limit) = match parallel.defines(test.operand(0)) {
            true => (test.operand(0), stays, test.operand(1)),
            false => (test.operand(1), stays.mirrored(), test.operand(0)),
        };
        let (tests_next, is_ordered) = (tested == counter.incoming(latch), stays == Comparison::Below);
        let is_counted = (counter.ty(), analysis.shape(counter)) == (Type::int(64), Shape::Strided(1))
            && (tests_next || tested == counter)
            && (is_ordered || stays == Comparison::NotEqual)
            && !end.phis().iter().map(|phi| phi.incoming(latch)).chain([limit]).any(|it| parallel.defines(it));
        is_counted.then_some(Self { counter, limit, tests_next, is_ordered, end })
    }
}

fn number<'m>(value: impl Into<u64>) -> Value<'m> {
    Value::int(Type::int(64), value.into())
}

impl<'m> Widener<'_, 'm> {
    pub(super) fn run_groups(&mut self, count: Count<'m>, run: Run<'m>) {
        let (parallel, lanes) = (self.analysis.parallel, number(self.lanes));
        let first = count.counter.incoming(parallel.preheader);
        self.write(Slot::Result(count.counter), first);
        self.write(Slot::Left, self.iterations(count, first));
        let (top, done) = (Block::new(self.function), Block::new(self.function));
        self.go_on_in(top);

        let is_short = parallel.inner().next().is_none() && parallel.instructions().count() < SHORT;
        let may_be_long = run.count.as_integer().is_none_or(|count| count >= LONG * u64::from(self.lanes));
        let lead = (is_short && may_be_long).then(|| self.lead()).flatten();
        let mut most = lanes;
        if is_short {
            let is_aligned = self.builder.compare(Comparison::Equal, lead.unwrap_or(number(0_u64)), number(0_u64));
            most = self.builder.select(is_aligned, lanes, lead.unwrap_or(lanes));
            let has_group = |this: &Self| this.builder.compare(Comparison::AtLeast, this.read(Slot::Left), lanes);
            let rest = self.only_if(self.builder.combine(Computation::And, is_aligned, has_group(self)));
            let whole = self.builder.block();
            self.streams = lead.map(|_| self.is_worth_streaming(run));
            self.run_group(count, lanes, Value::all_ones(self.mask_type()));
            self.streams = None;
            self.builder.branch(has_group(self), whole, rest);
            self.builder.block().terminator().declare_vectorised();
            self.builder.move_to(rest);
            let masked = Block::new(self.function);
            self.builder.branch(self.has_more(), masked, done);
            self.builder.move_to(masked);
        }

        let taken = self.intrinsic("llvm.umin", [self.read(Slot::Left), most]);
        let numbers = Value::vector(Type::int(32), (0..self.lanes).map(i64::from));
        let end = self.builder.splat(self.builder.narrow(taken, Type::int(32)), self.lanes);
        self.run_group(count, taken, self.builder.compare(Comparison::Below, numbers, end));
        if is_short && lead.is_none() {
            self.builder.jump(done);
        } else {
            self.builder.branch(self.has_more(), top, done);
            self.builder.block().terminator().forbid_copies();
        }
        Builder::at_end(done).jump(count.end);
        count.end.phis().into_iter().for_each(|phi| phi.add_incoming(done, phi.incoming(parallel.latch())));

        self.builder.move_to(self.restart);
        let restarted = Builder::before(count.counter).phi(count.counter.ty());
        restarted.add_incoming(self.restart, self.first(count.counter));
        restarted.add_incoming(parallel.latch(), count.counter.incoming(parallel.latch()));
        self.builder.jump(parallel.header());
        count.counter.replace_with(restarted);
    }

    /// How many the loop makes from `first` on, which is at least one.
    fn iterations(&self, count: Count<'m>, first: Value<'m>) -> Value<'m> {
        let tested = self.builder.combine(Computation::Add, first, number(count.tests_next));
        let repeats = match count.is_ordered {
            true => self.intrinsic("llvm.usub.sat", [count.limit, tested]),
            false => self.builder.combine(Computation::Subtract, count.limit, tested),
        };
        self.builder.combine(Computation::Add, repeats, number(1_u64))
    }

    fn has_more(&self) -> Value<'m> {
        self.builder.compare(Comparison::NotEqual, self.read(Slot::Left), number(0_u64))
    }

    fn run_group(&mut self, count: Count<'m>, len: Value<'m>, mask: Value<'m>) {
        self.group = mask;
        self.run_body();
        self.write(Slot::Result(count.counter), self.builder.combine(Computation::Add, self.first(count.counter), len));
        self.write(Slot::Left, self.builder.combine(Computation::Subtract, self.read(Slot::Left), len));
    }

    /// How many iterations come before the first whose store is aligned, or 0 if too few follow.
    fn lead(&self) -> Option<Value<'m>> {
        let (store, address) =
            self.stores_in_a_row().find_map(|store| Some((store, self.early(step::address(store))?)))?;
        let (builder, bytes) = (&self.builder, step::accessed_bytes(store) as u64);
        let gap = builder.combine(Computation::Subtract, number(0_u64), self.misalignment(address, store));
        let gap = builder.combine(Computation::Remainder, gap, number(self.alignment(store)));
        let is_long = builder.compare(Comparison::AtLeast, self.read(Slot::Left), number(LONG * u64::from(self.lanes)));
        Some(builder.select(is_long, builder.combine(Computation::Divide, gap, number(bytes)), number(0_u64)))
    }

    /// Whether the thread writes so much that the caches would not keep it. Then they need not fetch it either.
    fn is_worth_streaming(&self, run: Run<'m>) -> Value<'m> {
        const CACHED_BYTES: u64 = 8 << 20;
        let streams = self.stores_in_a_row().filter(|&store| self.may_stream(store));
        let least = CACHED_BYTES.checked_div(streams.map(step::accessed_bytes).sum::<i64>() as u64);
        self.builder.compare(Comparison::Above, run.unobserved, number(least.unwrap_or(u64::MAX)))
    }

    fn stores_in_a_row(&self) -> impl Iterator<Item = Value<'m>> {
        let stores = self.analysis.parallel.instructions().filter(|&it| self.analysis.step(it) == Step::Store);
        stores.filter(|&store| self.analysis.shape(step::address(store)) == Shape::Strided(step::accessed_bytes(store)))
    }

    /// What a value will be in the group's first iteration, if it takes only arithmetic that cannot fail.
    fn early(&self, value: Value<'m>) -> Option<Value<'m>> {
        let parallel = self.analysis.parallel;
        if !parallel.defines(value) || parallel.header().phis().contains(&value) {
            return Some(self.builder.freeze(self.first(value)));
        } else if self.analysis.step(value) == Step::Start {
            return self.early(value.operand(1));
        }
        self.analysis.factors(value)?;
        let operands: Vec<_> = value.operands().map(|operand| self.early(operand)).collect::<Option<_>>()?;
        Some(self.builder.repeat(value, &operands, value.ty()))
    }
}
