//! The variables that a region assigns to. One that is a scalar and has no clause is `firstprivate`, so the
//! assignment is either for the region's own use or a mistake.

use std::collections::BTreeMap;

use crate::check::{Construct, Intent, Model, Place, VariableId};
use crate::parse::tree::{Expr, Kind, all_within};

pub struct Assigned {
    /// As its last assignment names it.
    pub place: Place,
    /// Whether the region then reads it, for more than its own next value.
    pub is_read: bool,
}

/// What an `atomic` or a clause such as `reduction` leaves in a variable is meant for the host, so those are left out.
pub fn assigned_by(target: &Construct, model: &Model) -> Vec<Assigned> {
    let exprs = all_within(target.statements(model));
    let extent = |at: usize| at..at + exprs[at].all().len();
    let assigned = |expr: &Expr| match &expr.kind {
        Kind::Assign(to, ..) => model.place(to).filter(Place::is_variable),
        _ => None,
    };
    let is_loop = |&at: &usize| matches!(exprs[at].kind, Kind::For(_) | Kind::While(..) | Kind::Loop(..));
    let is_read_after = |written: usize, variable: VariableId| {
        // In a loop a read comes after the assignments below it too.
        let around = (0..written).filter(is_loop).find(|&each| extent(each).contains(&written));
        let assigns = |expr: &Expr| assigned(expr).is_some_and(|it| it.variable == variable);
        let is_update = |at: usize| match &exprs[at].kind {
            Kind::If(_, then, None) => then.statements.iter().any(|it| it.as_expr().is_some_and(assigns)),
            _ => assigns(exprs[at]),
        };
        let is_read =
            |&at: &usize| model.variable(exprs[at]) == Some(variable) && model.intent(exprs[at]) != Intent::Write;
        let mut reads = (around.unwrap_or(extent(written).end)..exprs.len()).filter(is_read);
        reads.any(|read| !(0..read).any(|at| is_update(at) && extent(at).contains(&read)))
    };
    let all = exprs.iter().enumerate().filter_map(|(at, expr)| Some((at, assigned(expr)?)));
    let mut last: BTreeMap<_, _> = all.map(|(at, place)| (place.variable, (at, place))).collect();
    for inner in model.constructs_in(target) {
        let results = inner.clauses.privates.iter().filter(|it| !it.is_only_a_copy()).map(|it| it.item.place.variable);
        let atomic = inner.atomic.as_ref().and_then(|atomic| model.variable(atomic.place));
        results.chain(atomic).for_each(|variable| _ = last.remove(&variable));
    }
    last.retain(|&variable, _| target.is_outer(variable));
    last.into_values().map(|(at, place)| Assigned { is_read: is_read_after(at, place.variable), place }).collect()
}
