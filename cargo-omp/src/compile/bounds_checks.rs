//! Takes the bounds checks of affine indices out of inner loops.
//!
//! One test of the last iteration's indices picks a copy of the loop without those checks. If it
//! fails, the original runs, and panics where it would have. LLVM's own passes give up here, since
//! the panic reports an index that depends on the enclosing loop.

use super::simple_loop::{Exit, SimpleLoop};
use crate::llvm::{Builder, Comparison, Module, Opcode, Operation, Type, Value};

/// The passes that must run first.
pub const PREPARE: &str = "function(\
    loop-mssa(licm,loop-rotate,licm),instcombine<no-verify-fixpoint>,simplifycfg,loop-simplify,lcssa)";

pub fn hoist(module: &Module) {
    for (header, number) in module.functions().into_iter().flat_map(Value::blocks).zip(0..) {
        if let Some(simple) = SimpleLoop::with_header(header) {
            hoist_from(&simple, number);
        }
    }
}

fn hoist_from(simple: &SimpleLoop, number: u64) -> Option<()> {
    let analysis = Analysis { simple, builder: Builder::before(simple.preheader.terminator()) };
    // An operand may be poison if the loop panics before it gets to it.
    let freeze = |value| analysis.builder.freeze(value);
    let last = freeze(analysis.last_iteration()?);
    let provable = |check| Some((check, freeze(analysis.passes_until(check, last)?)));
    let (checks, proofs): (Vec<_>, Vec<_>) = simple.checks().filter_map(provable).unzip();
    let all_pass = proofs.into_iter().reduce(|a, b| analysis.builder.compute(Operation::And, a, b))?;

    let twins = simple.version(all_pass);
    if last.operand(0).as_integer().is_none() {
        covered_loads(simple, &checks).iter().for_each(|load| twins[load].set_mark(number));
    }
    for Exit { branch, stays_if } in checks {
        twins[&branch].set_operand(0, Value::int(Type::int(1), stays_if.into()));
    }
    simple.latch().terminator().forbid_unrolling();
    Some(())
}

/// The loads that are in bounds in each iteration of the copy, whatever checks of earlier ones have failed: those
/// by an index of one of the `hoisted` checks, before any other branch. They are [marked](Value::set_mark) with their loop.
fn covered_loads<'m>(simple: &SimpleLoop<'m>, hoisted: &[Exit<'m>]) -> Vec<Value<'m>> {
    let (mut loads, mut indices, mut block) = (Vec::new(), Vec::new(), simple.header());
    loop {
        let is_covered = |address: Value<'m>| {
            address.opcode() == Opcode::Offset
                && matches!(address.operands().collect::<Vec<_>>()[..], [array, index] if simple.is_invariant(array) && indices.contains(&index))
        };
        loads.extend(block.instructions().into_iter().filter(|it| it.is_plain_load() && is_covered(it.operand(0))));
        let Some(check) = hoisted.iter().find(|check| check.branch == block.terminator()) else { return loads };
        indices.extend(check.branch.operand(0).operands().filter(|&side| !simple.is_invariant(side)));
        block = block.successors()[usize::from(!check.stays_if)];
    }
}

/// The value `start + step * t` in iteration `t`, wrapping. Both are known before the loop.
#[derive(Clone, Copy)]
struct Affine<'m> {
    start: Value<'m>,
    step: Value<'m>,
}

/// Computes facts about a loop in its preheader. What goes unused is optimised away.
struct Analysis<'a, 'm> {
    simple: &'a SimpleLoop<'m>,
    builder: Builder<'m>,
}

impl<'m> Analysis<'_, 'm> {
    /// The number of the last iteration, counted from zero.
    fn last_iteration(&self) -> Option<Value<'m>> {
        let (counter, comparison, end) = self.condition_to_stay(self.simple.exit_from(self.simple.latch())?)?;
        let distance = self.builder.compute(Operation::Subtract, end, counter.start);
        match (comparison, counter.step.as_integer()?) {
            (Comparison::NotEqual, 1) => Some(distance),
            (Comparison::Below, 1) => {
                let repeats = self.builder.compare(Comparison::Below, counter.start, end);
                Some(self.builder.select(repeats, distance, Value::zero(end.ty())))
            }
            _ => None,
        }
    }

    /// A condition under which `check` passes in each iteration up to `last`.
    fn passes_until(&self, check: Exit<'m>, last: Value<'m>) -> Option<Value<'m>> {
        let (index, Comparison::Below | Comparison::AtMost | Comparison::NotEqual, len) =
            self.condition_to_stay(check)?
        else {
            return None;
        };
        let (builder, small) = (&self.builder, Value::int(last.ty(), u32::MAX.into()));
        let advance = builder.compute(Operation::Multiply, index.step, last);
        let largest = builder.compute(Operation::Add, index.start, advance);
        // If neither the product nor the sum wraps, the last index is the largest.
        let mut conditions = vec![(index.start, Comparison::AtMost, largest), (largest, Comparison::Below, len)];
        if index.step.as_integer().is_none_or(|step| step > 1) {
            conditions.extend([index.step, last].map(|factor| (factor, Comparison::AtMost, small)));
        }
        let conditions =
            conditions.into_iter().map(|(left, comparison, right)| builder.compare(comparison, left, right));
        conditions.reduce(|a, b| builder.compute(Operation::And, a, b))
    }

    /// The comparison of an affine value with an invariant one that keeps the loop running.
    fn condition_to_stay(&self, Exit { branch, stays_if }: Exit<'m>) -> Option<(Affine<'m>, Comparison, Value<'m>)> {
        let condition = branch.operand(0);
        let comparison = condition.comparison()?;
        let comparison = if stays_if { comparison } else { comparison.negated() };
        match [0, 1].map(|index| condition.operand(index)) {
            [left, _] if left.ty() != Type::int(64) => None,
            [left, right] if self.simple.is_invariant(right) => Some((self.affine(left)?, comparison, right)),
            [left, right] if self.simple.is_invariant(left) => Some((self.affine(right)?, comparison.mirrored(), left)),
            _ => None,
        }
    }

    fn affine(&self, value: Value<'m>) -> Option<Affine<'m>> {
        if self.simple.is_invariant(value) {
            return Some(Affine { start: value, step: Value::zero(value.ty()) });
        }
        if value.opcode() == Opcode::Phi && value.block() == self.simple.header() {
            return self.counter(value);
        }

        let Opcode::Integer(operation) = value.opcode() else {
            return None;
        };
        let compute = |left, right| self.builder.compute(operation, left, right);
        let scale =
            |Affine { start, step }, factor| Affine { start: compute(start, factor), step: compute(step, factor) };
        let (left, right) = (value.operand(0), value.operand(1));
        Some(match operation {
            Operation::Add | Operation::Subtract => {
                let (left, right) = (self.affine(left)?, self.affine(right)?);
                Affine { start: compute(left.start, right.start), step: compute(left.step, right.step) }
            }
            Operation::Multiply if self.simple.is_invariant(left) => scale(self.affine(right)?, left),
            Operation::Multiply if self.simple.is_invariant(right) => scale(self.affine(left)?, right),
            Operation::ShiftLeft if right.as_integer().is_some() => scale(self.affine(left)?, right),
            _ => return None,
        })
    }

    /// A phi of the header to which each iteration adds the same amount.
    fn counter(&self, phi: Value<'m>) -> Option<Affine<'m>> {
        let next = phi.incoming(self.simple.latch());
        if next.opcode() != Opcode::Integer(Operation::Add) || !next.operands().any(|operand| operand == phi) {
            return None;
        }
        let step = next.operands().find(|&operand| self.simple.is_invariant(operand))?;
        Some(Affine { start: phi.incoming(self.simple.preheader), step })
    }
}
