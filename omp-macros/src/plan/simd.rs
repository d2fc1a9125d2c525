//! `simd reduction(..)`, whose variables take a vector lane's value for each iteration.

use crate::check::{Construct, Form, Item, Model, Privacy, Role};
use crate::parse::Operator;
use crate::parse::tree::{Expr, Kind, all_within};

/// The variables that may have lanes, with their operators. With none, the loop runs as it is written.
pub fn lanes<'a>(construct: &'a Construct<'a>, model: &'a Model<'a>) -> Vec<(&'a Item<'a>, &'a Operator)> {
    let privates = &construct.clauses.privates;
    let needs_order = construct.scans()
        || privates.iter().any(|it| matches!(it.privacy, Privacy::Last | Privacy::LastAssigned | Privacy::Linear(_)));
    // A loop that can end early has no nest.
    let is_single_loop = construct.nest.as_ref().is_some_and(|nest| nest.loops.len() == 1);
    if construct.form != Form::Simd || needs_order || !is_single_loop || !is_self_contained(construct, model) {
        return Vec::new();
    }
    let listed = privates.iter().filter_map(|private| Some((&private.item, &private.reduction()?.how.operator)));
    listed
        .filter(|(item, operator)| {
            item.syntax.is_whole() && matches!(operator, Operator::Add | Operator::Mul | Operator::Min | Operator::Max)
        })
        .collect()
}

/// False if the loop assigns to an outer variable that no clause lists, which may record the order
/// of iterations, or has a macro that may hide a jump.
fn is_self_contained<'a>(construct: &Construct<'a>, model: &'a Model<'a>) -> bool {
    fn is_outer(target: &Expr, construct: &Construct, model: &Model) -> bool {
        match &target.without_deref().kind {
            Kind::Tuple(parts) => parts.iter().any(|part| is_outer(part, construct, model)),
            // An element records the order only by way of a value that a reduction has reached.
            _ if construct.clauses.privates.iter().filter_map(|it| it.reduction()).any(|it| it.is_observed) => {
                model.leading_place(target).is_some_and(|place| construct.is_outer(place.variable))
            }
            _ => model.place(target.without_deref()).is_some_and(|place| construct.is_outer(place.variable)),
        }
    }
    all_within(construct.statements(model)).into_iter().all(|expr| match &expr.kind {
        Kind::Assign(target, ..) => !is_outer(target, construct, model),
        Kind::Macro(invocation) => invocation.standard_name().is_some(),
        _ => model.construct_at(expr).is_none_or(|inner| inner.role != Role::Launch),
    })
}
