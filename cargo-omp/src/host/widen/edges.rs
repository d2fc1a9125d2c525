//! Tests for the edge of a grid or a tile, such as `i < rows` and `x == 0`, which go one way in nearly all groups.
//!
//! A group makes them first, on scalars. If all go the usual way in every lane, it runs a copy of the body in which they are
//! constants, and so has none of their masks.

use super::Widener;
use super::analysis::{Analysis, Shape};
use super::step::Step;
use crate::llvm::{Comparison, Computation, Type, Value};

/// An index is usually above a constant up to this, and below any other bound.
const MARGIN: u64 = 8;

#[derive(Clone, Copy)]
pub struct Edge<'m> {
    pub test: Value<'m>,
    pub usual_outcome: bool,
    index: Value<'m>,
    /// What holds of the index and the bound then.
    comparison: Comparison,
    bound: Value<'m>,
}

impl<'m> Edge<'m> {
    pub fn all(analysis: &Analysis<'_, 'm>) -> Vec<Self> {
        analysis.parallel.instructions().filter_map(|test| Self::of(analysis, test)).collect()
    }

    fn of(analysis: &Analysis<'_, 'm>, test: Value<'m>) -> Option<Self> {
        let (written, [left, right]) = (test.comparison()?, [0, 1].map(|place| test.operands().nth(place)));
        let (index, written, bound) = match analysis.shape(left?) {
            Shape::UNIFORM => (right?, written.mirrored(), left?),
            _ => (left?, written, right?),
        };
        let usual_outcome = match written {
            Comparison::Equal => false,
            Comparison::NotEqual => true,
            Comparison::Below | Comparison::AtMost => bound.as_integer().is_none_or(|bound| bound > MARGIN),
            Comparison::Above | Comparison::AtLeast => bound.as_integer().is_some_and(|bound| bound <= MARGIN),
        };
        let is_edge = index.ty() == Type::int(64)
            && matches!(analysis.shape(index), Shape::Strided(1..=0xffff))
            && analysis.shape(bound) == Shape::UNIFORM
            && [index, bound].into_iter().all(|value| analysis.is_known_early(value))
            && parts_lanes(analysis, test);
        let comparison = if usual_outcome { written } else { written.negated() };
        is_edge.then_some(Self { test, usual_outcome, index, comparison, bound })
    }
}

/// Whether a condition chooses between values or paths, other than a way to a panic.
fn parts_lanes<'m>(analysis: &Analysis<'_, 'm>, condition: Value<'m>) -> bool {
    condition.users().into_iter().filter(|&user| analysis.parallel.defines(user)).any(|user| {
        match analysis.step(user) {
            Step::Branch => analysis.successors(user.block()).len() > 1,
            Step::Computation(_) if user.ty() == Type::int(1) => parts_lanes(analysis, user),
            step => step == Step::Computation(Computation::Select),
        }
    })
}

impl<'m> Analysis<'_, 'm> {
    /// Whether it takes only arithmetic that cannot fail, on the counter and on values from outside the loop.
    pub(super) fn is_known_early(&self, value: Value<'m>) -> bool {
        if !self.parallel.defines(value) || self.parallel.header().phis().contains(&value) {
            true
        } else if self.step(value) == Step::Start {
            self.is_known_early(value.operand(1))
        } else {
            self.factors(value).is_some() && value.operands().all(|operand| self.is_known_early(operand))
        }
    }
}

impl<'m> Widener<'_, 'm> {
    /// Whether all the tests will go the usual way in the next group, which is whole.
    pub(super) fn is_inside(&self, edges: &[Edge<'m>]) -> Value<'m> {
        edges.iter().fold(Value::all_ones(Type::int(1)), |all, &Edge { index, comparison, bound, .. }| {
            let stride = self.analysis.shape(index).stride().and_then(|stride| u16::try_from(stride).ok());
            let holds = self.holds_in_row(self.early(index), stride.expect("it rises"), comparison, self.early(bound));
            self.builder.combine(Computation::And, all, holds.expect("it is no equality"))
        })
    }

    /// What a value that is known early will be in the group's first iteration.
    pub(super) fn early(&self, value: Value<'m>) -> Value<'m> {
        let parallel = self.analysis.parallel;
        if !parallel.defines(value) || parallel.header().phis().contains(&value) {
            self.builder.freeze(self.first(value))
        } else if self.analysis.step(value) == Step::Start {
            self.early(value.operand(1))
        } else {
            let operands: Vec<_> = value.operands().map(|operand| self.early(operand)).collect();
            self.builder.freeze(self.builder.repeat(value, &operands, value.ty()))
        }
    }
}
