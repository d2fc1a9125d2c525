//! The loop over groups of iterations.
//!
//! A short body has a copy without masks for the whole groups. The masked one then takes the groups at an
//! [edge](super::edges), the last few iterations unless the scalar loop is faster, and before a long run also the first few, up to
//! where the stores fill whole lines of the cache.

use super::analysis::{Analysis, Shape};
use super::edges::Edge;
use super::step;
use super::{Run, Slot, Widener};
use crate::host::{Vectors, prefetch};
use crate::llvm::{Block, Builder, Comparison, Computation, Type, Value};

/// A longer body hides the cost of its masks.
const SHORT: usize = 400;
/// The same for one with a loop.
const SHORT_NEST: usize = 100;
/// How many groups a run must have for one more to pay, which aligns the others.
const LONG: u64 = 64;
/// The same with AVX-512's cheap masks, if the aligned ones can then go past the caches.
const LONG_IF_STREAMED: u64 = 8;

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

        let most_instructions = if parallel.inner().next().is_none() { SHORT } else { SHORT_NEST };
        if parallel.instructions().count() < most_instructions {
            self.run_whole_groups(count, run, [top, done]);
        } else {
            self.run_masked_group(count, lanes, [top, done]);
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

    /// Runs as many as it can, and then one other group.
    fn run_whole_groups(&mut self, count: Count<'m>, run: Run<'m>, [top, done]: [Block<'m>; 2]) {
        let (lanes, zero, edges) = (number(self.lanes), number(0_u64), Edge::all(self.analysis));
        let lead = self.lead(run);
        let is_aligned = self.builder.compare(Comparison::Equal, lead.unwrap_or(zero), zero);
        let has_group = |this: &Self| this.builder.compare(Comparison::AtLeast, this.read(Slot::Left), lanes);
        let goes_on = |this: &Self| this.builder.combine(Computation::And, has_group(this), this.is_inside(&edges));

        let rest = self.only_if(self.builder.combine(Computation::And, is_aligned, goes_on(self)));
        let whole = self.builder.block();
        (self.is_large, self.streams, self.passed) =
            (Some(self.overflows_caches(run)), lead.is_some() && run.is_put_away, edges.clone());
        self.run_group(count, lanes, Value::all_ones(self.mask_type()));
        (self.is_large, self.streams, self.passed) = (None, false, Vec::new());
        self.builder.branch(goes_on(self), whole, rest);
        self.builder.block().terminator().declare_vectorised();

        self.builder.move_to(rest);
        self.go_on_if(self.has_more(), done);
        if self.analysis.prefers_scalar_tail(self.vectors, self.lanes) {
            self.go_on_if(has_group(self), self.restart);
        }
        if lead.is_none() && edges.is_empty() {
            self.run_partial_group(count, lanes);
            self.builder.jump(done);
        } else {
            if lead.is_some() && run.is_put_away {
                self.prefetch_later_end(run);
            }
            self.run_masked_group(count, self.builder.select(is_aligned, lanes, lead.unwrap_or(lanes)), [top, done]);
        }
    }

    /// The line at which two streamed runs meet goes through the caches. Asks for that of a later pair, if the runs adjoin.
    fn prefetch_later_end(&mut self, run: Run<'m>) {
        const RUNS_AHEAD: u64 = 4;
        let store = self.leading_store().expect("the run has a lead");
        self.choose(
            self.not(self.overflows_caches(run)),
            |_| {},
            |this| {
                let bytes = number(RUNS_AHEAD * step::accessed_bytes(store) as u64);
                let ahead = this.builder.combine(Computation::Multiply, run.count, bytes);
                let later = this.builder.index(Type::int(8), this.early(step::address(store)), &[ahead]);
                prefetch::line(this.analysis.module, &this.builder, later);
            },
        );
    }

    fn go_on_if(&mut self, condition: Value<'m>, otherwise: Block<'m>) {
        let then = Block::new(self.function);
        self.builder.branch(condition, then, otherwise);
        self.builder.move_to(then);
    }

    fn run_masked_group(&mut self, count: Count<'m>, most: Value<'m>, [top, done]: [Block<'m>; 2]) {
        self.run_partial_group(count, most);
        self.builder.branch(self.has_more(), top, done);
        self.builder.block().terminator().forbid_copies();
    }

    fn run_partial_group(&mut self, count: Count<'m>, most: Value<'m>) {
        let taken = self.intrinsic("llvm.umin", [self.read(Slot::Left), most]);
        let numbers = Value::vector(Type::int(32), (0..self.lanes).map(i64::from));
        let end = self.builder.splat(self.builder.narrow(taken, Type::int(32)), self.lanes);
        self.run_group(count, taken, self.builder.compare(Comparison::Below, numbers, end));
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
    fn lead(&self, run: Run<'m>) -> Option<Value<'m>> {
        let if_streamed = if self.vectors == Vectors::Avx512 && run.is_put_away { LONG_IF_STREAMED } else { LONG };
        let [long, if_streamed] = [LONG, if_streamed].map(|groups| groups * u64::from(self.lanes));
        if self.analysis.parallel.inner().next().is_some()
            || run.count.as_integer().is_some_and(|count| count < if_streamed)
        {
            return None;
        }
        let store = self.leading_store()?;
        let address = self.early(step::address(store));
        let (builder, bytes) = (&self.builder, step::accessed_bytes(store) as u64);
        let gap = builder.combine(Computation::Subtract, number(0_u64), self.misalignment(address, store));
        let gap = builder.combine(Computation::Remainder, gap, number(self.alignment(store)));
        let long = builder.select(self.overflows_caches(run), number(if_streamed), number(long));
        let is_long = builder.compare(Comparison::AtLeast, self.read(Slot::Left), long);
        Some(builder.select(is_long, builder.combine(Computation::Divide, gap, number(bytes)), number(0_u64)))
    }

    fn leading_store(&self) -> Option<Value<'m>> {
        self.stores_in_a_row().find(|&store| self.analysis.is_known_early(step::address(store)))
    }

    /// Whether the caches would not keep the arrays that the thread only writes, or for want of those, one that it reads.
    fn overflows_caches(&self, run: Run<'m>) -> Value<'m> {
        const CACHED_BYTES: u64 = 8 << 20;
        let streams = self.stores_in_a_row().filter(|&store| self.may_stream(store));
        let bytes = streams.map(step::accessed_bytes).reduce(|a, b| a + b).unwrap_or(8);
        self.builder.compare(Comparison::Above, run.share, number(CACHED_BYTES / bytes as u64))
    }

    fn stores_in_a_row(&self) -> impl Iterator<Item = Value<'m>> {
        self.analysis
            .stores()
            .filter(|&store| self.analysis.shape(step::address(store)) == Shape::Strided(step::accessed_bytes(store)))
    }
}
