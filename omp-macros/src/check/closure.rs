//! What a closure, or another expression that runs elsewhere, uses of the variables around it.

use std::collections::HashSet;

use syn::Ident;

use super::names::Name;
use super::resolve::free_names;
use super::{Model, assigned, unseen};
use crate::errors::Errors;
use crate::parse::tree::{Expr, Id, Kind};

/// A variable or a field path.
#[derive(Clone)]
pub struct Use<'a> {
    /// Each time that it is written.
    pub places: Vec<&'a Expr>,
    /// Whether it is indexed or calculated with, as no closure can be.
    pub is_data: bool,
}

impl<'a> Use<'a> {
    pub fn place(&self) -> &'a Expr {
        self.places[0]
    }

    pub fn name(&self) -> &'a Ident {
        self.place().root().as_name().expect("it starts with a variable")
    }

    pub fn has_variable_of(&self, other: &Self) -> bool {
        Name::of(self.name()) == Name::of(other.name())
    }

    pub fn is_variable(&self) -> bool {
        self.place().as_name().is_some()
    }
}

impl Model<'_> {
    /// What `expr` uses of the function's variables.
    pub fn uses_from_outside<'e>(&self, expr: &'e Expr) -> Vec<Use<'e>> {
        uses(expr, &free_names(expr).into_iter().map(|(id, _)| id).filter(|id| self.uses.contains_key(id)).collect())
    }
}

/// The same for the closure of an `omp::closure!`, which sees no declarations.
pub fn uses_of_marked<'a>(closure: &'a Expr, errors: &mut Errors) -> Vec<Use<'a>> {
    let all = closure.all();
    let is_variable = unseen::could_be_variable(&all);
    let outer = free_names(closure).into_iter().filter(|(_, name)| is_variable(name)).map(|(id, _)| id).collect();
    for expr in &all {
        if let Kind::Directive(Some(directive), _) = &expr.kind {
            errors.push(directive.error("cannot stand in a marked closure; put it in a `#[declare_target]` function"));
        }
    }
    let uses = uses(closure, &outer);
    refuse_writes(closure, &uses, errors);
    with_calls_apart(uses, &all)
}

/// A generic function may have other types at each call, which one use could not stand for. Uses share the closure's
/// room, though, so there must be few.
fn with_calls_apart<'a>(uses: Vec<Use<'a>>, exprs: &[&Expr]) -> Vec<Use<'a>> {
    const MOST: usize = 10;
    let is_called = |used: &Use| {
        exprs.iter().any(|expr| matches!(&expr.kind, Kind::Call(function, _) if function.id == used.place().id))
    };
    let split = |used: &Use<'a>| match is_called(used) {
        true => used.places.iter().map(|&place| Use { places: vec![place], ..*used }).collect(),
        false => vec![used.clone()],
    };
    let apart: Vec<_> = uses.iter().flat_map(split).collect();
    if apart.len() <= MOST { apart } else { uses }
}

pub(super) fn refuse_writes(closure: &Expr, uses: &[Use], errors: &mut Errors) {
    let written = closure.all().into_iter().flat_map(|expr| match &expr.kind {
        Kind::Assign(target, ..) => assigned(target),
        Kind::Borrow { is_exclusive: true, place, .. } => vec![&**place],
        _ => Vec::new(),
    });
    for root in written.map(Expr::root) {
        if let Some(used) = uses.iter().find(|used| used.places.iter().any(|place| place.root().id == root.id)) {
            let advice = "return the value, take the element as a `&mut` parameter, or use atomics";
            let message = format!("a closure that crosses to a device only reads `{}`; {advice}", used.name());
            errors.at(root.span(), message);
        }
    }
}

/// `outer` are the names in `expr` that are variables from outside.
fn uses<'a>(expr: &'a Expr, outer: &HashSet<Id>) -> Vec<Use<'a>> {
    let (mut all, mut pending) = (Vec::<Use>::new(), vec![(expr, false)]);
    while let Some((expr, is_data)) = pending.pop() {
        if !(matches!(expr.kind, Kind::Path(_) | Kind::Field(..)) && is_path(expr) && outer.contains(&expr.root().id)) {
            let is_operand = |position| match &expr.kind {
                Kind::Group(..) => is_data,
                Kind::Index(..) | Kind::Binary(..) | Kind::Negate(_) | Kind::Not(_) | Kind::Cast(..) => true,
                Kind::Method { name, .. } => position == 0 && name != "clone",
                _ => false,
            };
            pending.extend(expr.children().into_iter().enumerate().rev().map(|(at, part)| (part, is_operand(at))));
            continue;
        }
        let new = Use { places: vec![expr], is_data };
        match all.iter_mut().find(|known| known.has_variable_of(&new) && known.place().text() == expr.text()) {
            Some(known) => {
                known.places.push(expr);
                known.is_data |= is_data;
            }
            None => all.push(new),
        }
    }
    all
}

/// Whether it is a name and fields.
fn is_path(expr: &Expr) -> bool {
    match &expr.kind {
        Kind::Group(_, base) | Kind::Field(base, _) | Kind::Deref(base) => is_path(base),
        _ => expr.as_name().is_some(),
    }
}
