//! The statements that `atomic` stands on.

use std::cmp::Ordering;

use syn::{Error, Result};

use super::{Construct, Model};
use crate::parse::tree::{Block, Expr, Id, Kind, Operation, Statement};
use crate::parse::{AtomicAccess, MemoryOrder, Subject};

pub struct Atomic<'a> {
    pub place: &'a Expr,
    pub action: AtomicAction<'a>,
    pub order: MemoryOrder,
    /// The statements that take the result, and the expression in them that it replaces.
    pub delivery: Option<(Vec<&'a Statement>, Id, Moment)>,
}

#[derive(Clone, Copy)]
pub enum Moment {
    Before,
    After,
}

pub enum AtomicAction<'a> {
    Read,
    Write(&'a Expr),
    /// A variant of the runtime's `Operation`, and its operand.
    Apply(&'static str, &'a Expr),
    /// Any other change, which is repeated until no thread comes between.
    Retry {
        change: &'a Expr,
        /// Where the place occurs in it.
        occurrences: Vec<Id>,
        /// A part that does not depend on the place, and is evaluated once.
        operand: Option<&'a Expr>,
    },
}

impl<'a> Atomic<'a> {
    pub(super) fn new(construct: &Construct, body: &'a Block, model: &Model) -> Result<Self> {
        let (access, captures) = (construct.clauses.access, construct.clauses.captures);
        let [order, failure] =
            [construct.clauses.order, construct.clauses.failure_order].map(|it| it.unwrap_or(MemoryOrder::Relaxed));
        let order = match (order.with_failure(failure), access) {
            (MemoryOrder::Release, Some(AtomicAccess::Read)) | (MemoryOrder::Acquire, Some(AtomicAccess::Write)) => {
                return Err(construct.error("cannot release in a read, or acquire in a write"));
            }
            (MemoryOrder::AcqRel, Some(AtomicAccess::Read)) => MemoryOrder::Acquire,
            (MemoryOrder::AcqRel, Some(AtomicAccess::Write)) => MemoryOrder::Release,
            (order, _) => order,
        };
        let is_on_let = construct.directive.stands_on == Subject::Let;
        let read = |place: &'a Expr, statement| Self {
            place,
            action: AtomicAction::Read,
            order,
            delivery: Some((vec![statement], place.id, Moment::Before)),
        };
        let problem = match (access, captures, &body.statements[..]) {
            (Some(AtomicAccess::Read), false, [only @ Statement::Expr(value, _)]) if is_on_let => {
                return Ok(read(value, only));
            }
            _ if is_on_let => {
                "on a `let` is `atomic read`; to capture, write \
                 `let old = #[omp(atomic capture)] { let v = x; x += 1; v };`"
            }
            (Some(AtomicAccess::Read), false, [only @ Statement::Expr(..)]) if let Some(place) = stored(only) => {
                return Ok(read(place, only));
            }
            (Some(AtomicAccess::Read), ..) => "`read` stands on `v = x;` or `let v = x;`",
            (Some(AtomicAccess::Write), false, [Statement::Expr(write, _)])
                if let Kind::Assign(place, None, value) = &write.bare().kind =>
            {
                return Ok(Self { place, action: AtomicAction::Write(value), order, delivery: None });
            }
            (Some(AtomicAccess::Write), false, _) => "`write` stands on `x = value;`",
            (_, false, [Statement::Expr(change, _)]) => {
                let (place, action) = update(change, model)?;
                if matches!(action, AtomicAction::Apply("Swap", _)) {
                    return Err(Error::new(change.span(), "this does not update the old value; write `atomic write`"));
                }
                return Ok(Self { place, action, order, delivery: None });
            }
            (_, false, _) => "stands on one statement; use `critical` for more",
            (_, true, statements) if let Some(atomic) = Self::capture(statements, order, model)? => return Ok(atomic),
            (_, true, _) => "`capture` stands on `{ v = x; x += e; }` or `{ x += e; v = x; }`",
        };
        Err(construct.error(problem))
    }

    fn capture(statements: &'a [Statement], order: MemoryOrder, model: &Model) -> Result<Option<Self>> {
        let [first, second, rest @ ..] = statements else { return Ok(None) };
        let changed = second.as_expr().and_then(changed_place);
        let reads_first = changed.zip(stored(first)).is_some_and(|(place, read)| model.is_same(place, read));
        let (read, change, moment) =
            if reads_first { (first, second, Moment::Before) } else { (second, first, Moment::After) };
        let Some(change) = change.as_expr().filter(|_| rest.len() <= 1) else { return Ok(None) };
        let (place, action) = update(change, model)?;
        let takes_result = |part: &&Expr| match read {
            Statement::Let(local) => {
                model.variable(part).is_some_and(|it| model.declared(&local.pattern).contains(&it))
            }
            other => other.as_expr().and_then(changed_place).is_some_and(|captured| model.is_same(captured, part)),
        };
        if let Some(part) = change.all().into_iter().find(takes_result).filter(|_| reads_first) {
            let message = "the update of an `atomic capture` cannot use the captured value; write `x = f(x)`";
            return Err(Error::new(part.span(), message));
        }
        Ok(stored(read).filter(|value| model.is_same(value, place)).map(|value| {
            let delivery = Some(([read].into_iter().chain(rest).collect(), value.id, moment));
            Self { place, action, order, delivery }
        }))
    }
}

/// The `x` of `v = x` or `let v = x`.
fn stored(statement: &Statement) -> Option<&Expr> {
    match statement {
        Statement::Let(local) => local.value.as_ref(),
        Statement::Expr(expr, _) if let Kind::Assign(_, None, value) = &expr.bare().kind => Some(value),
        Statement::Expr(..) | Statement::Item(..) => None,
    }
}

fn changed_place(change: &Expr) -> Option<&Expr> {
    match &change.bare().kind {
        Kind::Assign(place, ..) => Some(place),
        Kind::If(_, then, None) => match &then.statements[..] {
            [Statement::Expr(store, _)] if let Kind::Assign(place, None, _) = &store.kind => Some(place),
            _ => None,
        },
        _ => None,
    }
}

fn update<'a>(change: &'a Expr, model: &Model) -> Result<(&'a Expr, AtomicAction<'a>)> {
    let place = changed_place(change).ok_or_else(|| {
        Error::new(change.span(), "`atomic` stands on `x += e`, `x = x.max(e)`, `x = f(x)` or `if x < e { x = e; }`")
    })?;
    let is_independent = |operand: &&Expr| occurrences(operand, place, model).is_empty();
    let action = match (instruction(change, place, model), &change.bare().kind) {
        (Some((operation, operand)), _) if is_independent(&operand) => AtomicAction::Apply(operation, operand),
        (_, kind) => {
            let operand = if let Kind::Assign(_, Some(_), operand) = kind { Some(&**operand) } else { None };
            let occurrences = occurrences(change, place, model);
            AtomicAction::Retry { change, occurrences, operand: operand.filter(is_independent) }
        }
    };
    Ok((place, action))
}

fn occurrences(expr: &Expr, place: &Expr, model: &Model) -> Vec<Id> {
    if model.is_same(expr, place) {
        return vec![expr.id];
    }
    expr.children().into_iter().flat_map(|child| occurrences(child, place, model)).collect()
}

/// The operation and its operand, if processors have an instruction for the change.
fn instruction<'a>(change: &'a Expr, place: &Expr, model: &Model) -> Option<(&'static str, &'a Expr)> {
    let name = |operation| match operation {
        Operation::Add => Some("Add"),
        Operation::Sub => Some("Sub"),
        Operation::BitAnd => Some("And"),
        Operation::BitOr => Some("Or"),
        Operation::BitXor => Some("Xor"),
        _ => None,
    };
    let other =
        |a: &'a Expr, b: &'a Expr| if model.is_same(a, place) { Some(b) } else { model.is_same(b, place).then_some(a) };
    match &change.bare().kind {
        Kind::Assign(_, Some(operation), operand) => Some((name(*operation)?, operand)),
        Kind::Assign(_, None, value) => match &value.bare().kind {
            Kind::Binary(left, operation, right) if *operation != Operation::Sub || model.is_same(left, place) => {
                name(*operation).zip(other(left, right))
            }
            Kind::Method { receiver, name, arguments, .. } if let [argument] = &arguments[..] => {
                let operation = [("min", "Min"), ("max", "Max")].into_iter().find(|(method, _)| name == method);
                operation.map(|(_, operation)| operation).zip(other(receiver, argument))
            }
            _ => None,
        }
        .or(Some(("Swap", value))),
        _ => {
            extremum(change, model).map(|(_, operand, keeps)| (if keeps.is_gt() { "Raise" } else { "Lower" }, operand))
        }
    }
}

/// For `if x < e { x = e; }` and its kin: `x`, `e`, and how the value that stays compares with the other.
pub(super) fn extremum<'a>(expr: &'a Expr, model: &Model) -> Option<(&'a Expr, &'a Expr, Ordering)> {
    let Kind::If(test, then, None) = &expr.bare().kind else { return None };
    let (Kind::Binary(left, comparison, right), [Statement::Expr(store, _)]) =
        (&test.bare().kind, &then.statements[..])
    else {
        return None;
    };
    let Kind::Assign(place, None, value) = &store.kind else { return None };
    let left_is = match comparison {
        Operation::Lt => Ordering::Less,
        Operation::Gt => Ordering::Greater,
        _ => return None,
    };
    let is_pair = |a, b| model.is_same(a, place) && model.is_same(b, value);
    let keeps = if is_pair(left, right) { Some(left_is.reverse()) } else { is_pair(right, left).then_some(left_is) };
    Some((place, value, keeps?))
}
