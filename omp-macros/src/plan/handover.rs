//! Scalars that threads hand to one another by a flag or a lock.
//!
//! No proof can follow such a protocol. So each access to the scalar becomes a relaxed atomic one, which has the meaning
//! of a plain one if the protocol is right, and is no data race if it is wrong.

use super::access::{Access, Protection, Shape};
use crate::check::{Construct, Form, Intent, Model};
use crate::parse::tree::{Expr, Kind, Statement, all_within};

/// Whether these, which are all of a construct's accesses to one variable, are of that kind.
pub fn is_handed_over(construct: &Construct, accesses: &[&Access], model: &Model) -> bool {
    let exprs = all_within(construct.statements(model));
    let is_assigned =
        |access: &Access| exprs.iter().any(|expr| matches!(&expr.kind, Kind::Assign(to, ..) if to.id == access.id));
    let is_scalar = |it: &&Access| {
        it.place.is_variable()
            && !model[it.place.variable].is_reference()
            && matches!(it.shape, Shape::Whole)
            && it.syntax.is_some_and(|syntax| syntax.id == it.id)
            && (it.intent != Intent::Write || is_atomic(it) || is_assigned(it))
    };
    // A directive for a device takes the variable's address.
    let is_offloading = model.constructs_in(construct).iter().any(Construct::is_host_directive);
    accesses.iter().all(is_scalar)
        && !is_offloading
        && (exprs.iter().any(|expr| waits(expr, model)) || accesses.iter().all(|it| is_under_lock(it, &exprs)))
}

pub fn is_atomic(access: &Access) -> bool {
    access.context.concurrency.protection == Protection::Atomic
}

/// Whether it is a loop that does nothing but look at a flag.
fn waits(expr: &Expr, model: &Model) -> bool {
    let (Kind::While(_, _, body) | Kind::Loop(_, body)) = &expr.kind else { return false };
    let looks = |statement: &Statement| {
        let mut constructs = statement.expressions().filter_map(|expr| model.construct_at(expr));
        constructs.any(|it| matches!(it.form, Form::Atomic | Form::Flush | Form::Critical))
    };
    let is_idle = |statement: &Statement| match statement.as_expr().map(|expr| &expr.kind) {
        Some(Kind::If(_, then, None)) => {
            matches!(&then.statements[..], [Statement::Expr(Expr { kind: Kind::Break(..), .. }, _)])
        }
        Some(_) => false,
        None => true,
    };
    body.statements.iter().any(looks) && body.statements.iter().all(|it| looks(it) || is_idle(it))
}

/// Whether it stands between a lock's `set` or `test`, and its `unset`.
fn is_under_lock(access: &Access, exprs: &[&Expr]) -> bool {
    let takes_lock = |expr: &&Expr| match &expr.kind {
        Kind::Method { name, arguments, .. } if arguments.is_empty() => {
            (name == "set" || name == "test").then_some(true).or((name == "unset").then_some(false))
        }
        _ => None,
    };
    let (before, after) = exprs.split_at(exprs.iter().position(|expr| expr.id == access.id).unwrap_or(0));
    before.iter().rev().find_map(takes_lock) == Some(true) && after.iter().find_map(takes_lock) == Some(false)
}
