//! What an `if` says of the loop variables in its branches.

use std::collections::BTreeSet;
use std::rc::Rc;

use super::affine::wide_type;
use super::collector::Collector;
use super::{Access, Bound, Polynomial, Width, axes_in};
use crate::check::Intent;
use crate::check::jumps::exits;
use crate::parse::tree::{Block, Expr, Kind, Operation, Statement};
use crate::plan::arithmetic::routine;
use crate::plan::races::{self, Verdict};

#[derive(Default)]
pub(super) struct Known<'a> {
    bounds: Vec<Bound>,
    /// What else must hold.
    doubt: Option<&'a Expr>,
    is_uncertain: bool,
}

impl Bound {
    /// That `value` lies in `least..=greatest`, if it has an axis.
    fn on(value: Polynomial, least: Option<i64>, greatest: Option<i64>) -> Option<Self> {
        let (_, &first_factor) = value.0.iter().find(|((axis, _), _)| axis.is_some())?;
        let negated = |limit: Option<i64>| limit.map(|limit| -limit);
        let (value, least, greatest) =
            if first_factor < 0 { (-value, negated(greatest), negated(least)) } else { (value, least, greatest) };
        let offset = value.stride(None);
        let limit = |limit: i64| Polynomial::constant(limit) - offset.clone();
        Some(Self { at_least: least.map(limit), below: greatest.map(|it| limit(it + 1)), value: value - offset })
    }
}

impl<'a> Collector<'a, '_> {
    /// What holds where `condition` has the value `holds`.
    pub(super) fn conditions(&mut self, condition: &'a Expr, holds: bool) -> Known<'a> {
        match &condition.bare().kind {
            Kind::Not(inner) => self.conditions(inner, !holds),
            Kind::Path(_) if let Some(test) = self.test_of_identity(condition.bare()) => self.conditions(test, holds),
            Kind::Binary(left, operation, right)
                if *operation == if holds { Operation::And } else { Operation::Or } =>
            {
                let (mut left, right) = (self.conditions(left, holds), self.conditions(right, holds));
                left.bounds.extend(right.bounds);
                Known {
                    is_uncertain: left.is_uncertain || right.is_uncertain,
                    doubt: left.doubt.or(right.doubt),
                    ..left
                }
            }
            Kind::Binary(left, operation, right) if let Some(bounds) = self.bounds(left, *operation, right, holds) => {
                Known { bounds, ..Known::default() }
            }
            _ => self.unknown_condition(condition),
        }
    }

    /// The value of a `let is_first = get_team_num() == 0`, unless other threads have started since.
    fn test_of_identity(&self, name: &Expr) -> Option<&'a Expr> {
        let variable = self.model.variable(name)?;
        let (test, mut around) =
            (self.definitions.get(&variable)?.value, self.context.constructs.iter().map(|&it| &self.model[it]));
        let has_other_threads = around.any(|it| it.form.has_parallel() && it.is_outer(variable));
        (!has_other_threads && test.all().into_iter().any(|part| routine(part).is_some())).then_some(test)
    }

    fn bounds(&mut self, left: &'a Expr, comparison: Operation, right: &'a Expr, holds: bool) -> Option<Vec<Bound>> {
        use Operation::*;
        let (lesser, greater, greatest) = match (comparison, holds) {
            (Lt, true) | (Ge, false) => (left, right, -1),
            (Gt, true) | (Le, false) => (right, left, -1),
            (Le | Eq, true) | (Gt | Ne, false) => (left, right, 0),
            (Ge, true) | (Lt, false) => (right, left, 0),
            _ => return None,
        };
        let (lesser_value, greater_value) = (self.affine(lesser)?.polynomial, self.affine(greater)?.polynomial);
        let least = matches!(comparison, Eq | Ne).then_some(0);
        let is_unsigned =
            |it: &Expr| matches!(&it.bare().kind, Kind::Cast(_, to) if wide_type(to) == Some(Width::Unsigned));
        // `(k as usize) >= n` also holds if `k` is negative, as an offset may make it.
        let is_counter = axes_in(greater_value.axes()).next().is_none_or(|it| greater_value == Polynomial::axis(it));
        if least.is_none() && is_unsigned(greater) && !is_counter {
            return None;
        }
        let bound = Bound::on(lesser_value.clone() - greater_value, least, Some(greatest))?;
        // `(k as usize) < n` is also the usual test that `k` is not negative.
        let sign = (is_unsigned(lesser) && least.is_none()).then(|| Bound::on(lesser_value, Some(0), None)).flatten();
        Some(sign.into_iter().chain([bound]).collect())
    }

    /// A condition that is not understood matters if it tests a loop variable, and not just data.
    pub(super) fn unknown_condition(&self, condition: &'a Expr) -> Known<'a> {
        Known { bounds: Vec::new(), doubt: Some(condition), is_uncertain: self.tests_an_axis(condition) }
    }

    fn tests_an_axis(&self, expr: &Expr) -> bool {
        let value = self.model.variable(expr).and_then(|variable| self.values.get(&variable));
        value.is_some_and(|value| value.polynomial.axes() != 0)
            || routine(expr).is_some()
            || (!matches!(expr.kind, Kind::Index(..)) && expr.children().into_iter().any(|it| self.tests_an_axis(it)))
    }

    pub(super) fn assume(&mut self, known: Known<'a>) {
        known.doubt.into_iter().for_each(|cause| self.doubt(cause));
        self.context.is_uncertain |= known.is_uncertain;
        known.bounds.into_iter().for_each(|bound| self.assume_bound(bound));
    }

    pub(super) fn assume_bound(&mut self, bound: Bound) {
        let axis = bound.value.axes().trailing_zeros() as usize;
        if let Some(only) = &bound.at_least
            && bound.below == Some(only.clone() + Polynomial::constant(1))
            && bound.value == Polynomial::axis(axis)
        {
            self.context.concurrency.pins.push((axis, only.clone()));
        }
        let bounds = Rc::make_mut(&mut self.context.bounds);
        match bounds.iter_mut().find(|known| known.value == bound.value) {
            Some(known) => {
                known.at_least = bound.at_least.or(known.at_least.take());
                known.below = bound.below.or(known.below.take());
            }
            None => bounds.push(bound),
        }
    }

    /// Forgets that a condition chooses one iteration, for a variable that can do without. The body tests each such premise
    /// again, and one that rests on a method of the user's would fail there. Where that may be, even claims are better.
    pub(super) fn drop_needless_pins(&mut self) {
        let is_pinned = |it: &&Access| !it.context.concurrency.pins.is_empty() && !it.is_length();
        let pinned = self.analysis.accesses.iter().filter(is_pinned).map(|it| it.place.variable);
        for variable in BTreeSet::from_iter(pinned) {
            let accesses = self.analysis.accesses.iter_mut().enumerate();
            let accesses = accesses.filter(|(_, it)| it.place.variable == variable && !it.is_length());
            let (numbers, pins): (Vec<_>, Vec<_>) = accesses
                .map(|(number, it)| {
                    ((number, it.intent != Intent::Read), std::mem::take(&mut it.context.concurrency.pins))
                })
                .unzip();
            let may_mislead = pins.iter().flatten().any(|(_, value)| self.analysis.may_call_the_user(value));
            let is_apart =
                |verdict: Verdict| may_mislead || (verdict.obstacle.is_none() && verdict.meetings.is_empty());
            let place = &self.analysis.accesses[numbers[0].0].place;
            let is_one_row = numbers
                .iter()
                .map(|&(it, _)| &self.analysis.accesses[it])
                .all(|it| it.place == *place && it.is_indexed());
            if !(is_one_row && races::judge(&self.analysis, &numbers).is_ok_and(is_apart)) {
                for ((number, _), pins) in numbers.into_iter().zip(pins) {
                    self.analysis.accesses[number].context.concurrency.pins = pins;
                }
            }
        }
    }

    pub(super) fn assuming(&mut self, known: Known<'a>, visit: impl FnOnce(&mut Self)) {
        let outer = self.context.clone();
        self.assume(known);
        visit(self);
        self.leave(outer);
    }

    pub(super) fn branch(&mut self, condition: &'a Expr, then: &'a Block, otherwise: Option<&'a Expr>) {
        let (if_true, if_false) = (self.conditions(condition, true), self.conditions(condition, false));
        self.expr(condition);
        let before = self.context.concurrency.team.clone();
        self.assuming(if_true, |this| this.statements(&then.statements));
        let after_then = std::mem::replace(&mut self.context.concurrency.team, before);
        self.assuming(if_false, |this| otherwise.into_iter().for_each(|otherwise| this.expr(otherwise)));
        if let Some((team, after_then)) = self.context.concurrency.team.as_mut().zip(after_then) {
            team.phases.extend(after_then.phases);
        }
    }

    /// What holds after `statement`, if it is like `if i >= n { continue; }`.
    pub(super) fn after_early_exit(&mut self, statement: &'a Statement) -> Known<'a> {
        match statement.as_expr().map(|expr| &expr.kind) {
            Some(Kind::If(condition, then, None))
                if let Some(last) = then.statements.last().and_then(Statement::as_expr)
                    && matches!(last.kind, Kind::Continue(_) | Kind::Break(..))
                    && !last.is_conditional()
                    && !statement.is_conditional() =>
            {
                self.conditions(condition, false)
            }
            Some(Kind::Macro(invocation)) if invocation.may_interfere() => {
                Known { doubt: statement.as_expr(), ..Known::default() }
            }
            _ => Known { doubt: exits([statement]).first().copied(), ..Known::default() },
        }
    }
}
