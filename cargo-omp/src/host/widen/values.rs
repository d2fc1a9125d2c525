//! The body's values, for all lanes.

use super::analysis::Shape;
use super::step::{self, Signature, Step};
use super::{Slot, Widener};
use crate::host::maths;
use crate::llvm::{Comparison, Computation, Kind, Type, Value};

impl<'m> Widener<'_, 'm> {
    /// What a strided value is in the first lane.
    pub(super) fn first(&self, value: Value<'m>) -> Value<'m> {
        if self.analysis.parallel.defines(value) { self.read(Slot::Result(value)) } else { value }
    }

    pub(super) fn vector(&self, value: Value<'m>) -> Value<'m> {
        match self.analysis.shape(value) {
            Shape::Strided(stride) => self.ramp(self.first(value), stride),
            Shape::Likely(_) | Shape::Varying => self.read(Slot::Result(value)),
        }
    }

    fn ramp(&self, first: Value<'m>, stride: i64) -> Value<'m> {
        let steps = |ty| Value::vector(ty, (0..self.lanes).map(|lane| stride.wrapping_mul(lane.into())));
        match stride {
            0 => self.builder.splat(first, self.lanes),
            _ if first.ty() == Type::pointer() => self.builder.index(Type::int(8), first, &[steps(Type::int(64))]),
            _ => self.builder.combine(Computation::Add, self.builder.splat(first, self.lanes), steps(first.ty())),
        }
    }

    pub(super) fn lane(&self, vector: Value<'m>, lane: u32) -> Value<'m> {
        self.builder.lane(vector, Value::int(Type::int(32), lane.into()))
    }

    /// What a value that is likely to be strided is in the first lane, and whether it is so in all that are at work.
    ///
    /// Only the terms of a sum are tested, so that the addresses which come from one index share a test.
    pub(super) fn guess(&self, value: Value<'m>) -> (Value<'m>, Value<'m>) {
        let (builder, truth) = (&self.builder, Value::all_ones(Type::int(1)));
        let Shape::Likely(stride) = self.analysis.shape(value) else { return (self.first(value), truth) };
        if let Some(Step::Computation(_)) = self.analysis.factors(value).map(|_| self.analysis.step(value)) {
            let (firsts, tests): (Vec<_>, Vec<_>) = value.operands().map(|operand| self.guess(operand)).unzip();
            let holds = tests.into_iter().fold(truth, |all, test| builder.combine(Computation::And, all, test));
            return (builder.repeat(value, &firsts, value.ty()), holds);
        }
        let vector = builder.freeze(self.vector(value));
        let first = self.lane(vector, 0);
        let strays = builder.compare(Comparison::NotEqual, vector, self.ramp(first, stride));
        (first, self.not(self.any(self.among_working(strays))))
    }

    /// A test on scalars that implies that `condition` has this `outcome` in all lanes at work, as for an index in a row.
    pub(super) fn holds_plainly(&self, condition: Value<'m>, outcome: bool) -> Option<Value<'m>> {
        let (builder, shape) = (&self.builder, |value| self.analysis.shape(value));
        let both = |a, b| builder.combine(Computation::And, a, b);
        if shape(condition) == Shape::UNIFORM {
            return Some(builder.freeze(if outcome { self.first(condition) } else { self.not(self.first(condition)) }));
        }
        let [left, right] = [0, 1].map(|place| condition.operands().nth(place));
        let comparison = match (condition.computation()?, outcome) {
            (Computation::And, true) | (Computation::Or, false) => {
                return Some(both(self.holds_plainly(left?, outcome)?, self.holds_plainly(right?, outcome)?));
            }
            (_, true) => condition.comparison()?,
            (_, false) => condition.comparison()?.negated(),
        };
        let (index, comparison, bound) = if shape(left?) == Shape::UNIFORM {
            (right?, comparison.mirrored(), left?)
        } else {
            (left?, comparison, right?)
        };
        let stride = shape(index).stride().and_then(|stride| u16::try_from(stride).ok())?;
        if shape(bound) != Shape::UNIFORM || index.ty() != Type::int(64) {
            return None;
        }
        let (first, is_in_row) = self.guess(index);
        Some(builder.freeze(both(is_in_row, self.holds_in_row(first, stride, comparison, self.first(bound))?)))
    }

    /// A test on scalars that implies that a comparison holds in all lanes, of an index that rises from `first`.
    pub(super) fn holds_in_row(
        &self,
        first: Value<'m>,
        stride: u16,
        comparison: Comparison,
        bound: Value<'m>,
    ) -> Option<Value<'m>> {
        let (builder, span) = (&self.builder, Value::int(first.ty(), u64::from(stride) * u64::from(self.lanes - 1)));
        let does_not_wrap = builder.compare(Comparison::AtMost, first, self.not(span));
        let while_rising =
            |index| builder.combine(Computation::And, builder.compare(comparison, index, bound), does_not_wrap);
        Some(match comparison {
            Comparison::Below | Comparison::AtMost => while_rising(builder.combine(Computation::Add, first, span)),
            Comparison::Above | Comparison::AtLeast => while_rising(first),
            Comparison::NotEqual => {
                builder.compare(Comparison::Above, builder.combine(Computation::Subtract, bound, first), span)
            }
            Comparison::Equal => return None,
        })
    }

    pub(super) fn compute(&mut self, instruction: Value<'m>) {
        let (step, inputs) = (self.analysis.step(instruction), step::inputs(instruction));
        let result = if let Shape::Strided(_) = self.analysis.shape(instruction) {
            let firsts: Vec<_> = inputs.iter().map(|&input| self.first(input)).collect();
            match (step, instruction.callee()) {
                (Step::Start, _) => firsts[1],
                (_, Some(callee)) => self.builder.call(callee, &firsts),
                (_, None) => self.builder.repeat(instruction, &firsts, instruction.ty()),
            }
        } else if let Some(edge) = self.passed.iter().find(|edge| edge.test == instruction) {
            self.builder.splat(Value::int(instruction.ty(), edge.usual_outcome.into()), self.lanes)
        } else if let Step::Computation(division) = step
            && division.divides_integers()
        {
            return self.divide(instruction, division);
        } else {
            self.compute_vector(instruction, &inputs)
        };
        self.write(Slot::Result(instruction), result);
    }

    fn compute_vector(&self, instruction: Value<'m>, inputs: &[Value<'m>]) -> Value<'m> {
        let (builder, module, step) = (&self.builder, self.analysis.module, self.analysis.step(instruction));
        let stays_scalar = |place: usize| match step {
            Step::Computation(Computation::Offset) => self.analysis.shape(inputs[place]) == Shape::UNIFORM,
            Step::Intrinsic(_, Signature::Flagged | Signature::Counted) => place == 1,
            _ => false,
        };
        // An earlier pass of the analysis may have doubted a value whose inputs are all uniform.
        let widened = (0..inputs.len()).position(|place| !stays_scalar(place)).unwrap_or(0);
        let operand = |(place, &input)| {
            if stays_scalar(place) && place != widened { self.first(input) } else { self.vector(input) }
        };
        let (operands, ty) =
            (Vec::from_iter(inputs.iter().enumerate().map(operand)), instruction.ty().times(self.lanes));
        let callee = || instruction.callee().expect("it is a call");
        match step {
            Step::Start => operands[1],
            Step::Intrinsic(name, signature) => {
                let types: &[_] = match signature {
                    Signature::Same | Signature::Flagged => &[operands[0].ty()],
                    Signature::Converting => &[ty, operands[0].ty()],
                    Signature::Counted => &[ty, operands[1].ty()],
                };
                let call = builder.call(module.intrinsic(&format!("llvm.{name}"), types), &operands);
                call.copy_float_flags(instruction);
                call
            }
            Step::Patch => {
                builder.call(maths::twin(module, callee(), self.lanes).expect("each width has one"), &operands)
            }
            Step::Library => (0..self.lanes).fold(Value::poison(ty), |results, lane| {
                let arguments: Vec<_> =
                    operands.iter().map(|&operand| builder.freeze(self.lane(operand, lane))).collect();
                builder.with_lane(results, lane, builder.call(callee(), &arguments))
            }),
            _ => builder.repeat(instruction, &operands, ty),
        }
    }

    /// No vector divides integers, but an `f64` holds any quotient of 32 bits exactly enough to be truncated.
    fn divide(&mut self, instruction: Value<'m>, division: Computation) {
        use Computation::*;
        let (ty, lanes) = (instruction.ty(), self.lanes);
        let [dividend, divisor] = [0, 1].map(|place| self.vector(instruction.operand(place)));
        let directly = |this: &mut Self, [dividend, divisor]: [Value<'m>; 2]| {
            this.write(Slot::Result(instruction), this.builder.combine(division, dividend, divisor));
        };
        let constant = Some(instruction.operand(1)).filter(|it| it.kind() == Kind::Integer).and_then(Value::as_signed);
        if constant.is_some_and(|constant| constant > 0 && (ty != Type::int(64) || constant.count_ones() == 1)) {
            return directly(self, [dividend, divisor]);
        }

        // An idle lane must not trap.
        let one = self.builder.splat(Value::int(ty, 1), lanes);
        let operands =
            [dividend, divisor].map(|operand| self.builder.freeze(self.builder.select(self.mask, operand, one)));
        let by_floats = |this: &mut Self| {
            let (builder, narrow, float) = (&this.builder, Type::int(32).times(lanes), Type::f64().times(lanes));
            let resize = |value, from: Type, to: Type, conversion| {
                if from == to { value } else { builder.convert(conversion, value, to) }
            };
            let to_float = |it| builder.convert(SignedToFloat, resize(it, one.ty(), narrow, Truncate), float);
            let exact = builder.combine(FloatDivide, to_float(operands[0]), to_float(operands[1]));
            let quotient = resize(builder.convert(FloatToSigned, exact, narrow), narrow, one.ty(), ZeroExtend);
            let result = match division {
                Divide | SignedDivide => quotient,
                _ => builder.combine(Subtract, operands[0], builder.combine(Multiply, quotient, operands[1])),
            };
            this.write(Slot::Result(instruction), result);
        };
        if ty.bits() < Some(32) {
            return directly(self, operands);
        }
        let greatest = self.builder.splat(Value::int(ty, i32::MAX as u64), lanes);
        let is_large =
            self.builder.compare(Comparison::Above, self.builder.combine(Or, operands[0], operands[1]), greatest);
        self.choose(self.not(self.any(is_large)), by_floats, |this| directly(this, operands));
    }
}
