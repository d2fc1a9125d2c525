//! The statements of a region that only store to the device's data, as one for a boundary does.
//!
//! Nothing comes back from them. So where the host runs a region's other statements, each run of these is a kernel of one
//! thread, which it need not wait for.

use std::collections::HashSet;

use syn::Lit;

use super::mapping::{Mapping, Treatment};
use crate::check::{Form, Holds, Intent, Model, Place, Shows, VariableId, assigned, jumps};
use crate::parse::tree::{Expr, Id, Kind, Let, Statement, all_within};

/// What a region's statements have shown so far.
#[derive(Default)]
pub struct Stores<'a> {
    pub runs: Vec<&'a [Statement]>,
    /// The region's own variables whose types may be unable to cross.
    doubtful: HashSet<VariableId>,
}

impl Stores<'_> {
    pub(super) fn note(&mut self, local: &Let, model: &Model) {
        if local.value.as_ref().is_none_or(|value| self.may_not_cross(value, model)) {
            self.doubtful.extend(model.declared(&local.pattern).iter().filter(|&&it| !model[it].is_numeric));
        }
    }

    fn may_not_cross(&self, value: &Expr, model: &Model) -> bool {
        match &value.bare().kind {
            Kind::Negate(_) | Kind::Not(_) | Kind::Binary(..) | Kind::Cast(..) | Kind::Method { .. } => false,
            Kind::Literal(literal) => !matches!(literal, Lit::Int(_) | Lit::Float(_) | Lit::Bool(_)),
            Kind::Tuple(_) | Kind::Array(_) | Kind::If(..) | Kind::Block(..) => {
                value.bare().children().into_iter().any(|part| self.may_not_cross(part, model))
            }
            _ => model.variable(value.root()).is_none_or(|variable| self.doubtful.contains(&variable)),
        }
    }

    /// Whether the statement stores to the device's data, changes nothing that the host keeps, and has no value.
    pub(super) fn takes(&self, statement: &Statement, mapping: &Mapping) -> bool {
        let (model, all) = (mapping.model, all_within([statement]));
        let Statement::Expr(expr, semicolon) = statement else { return false };
        let is_unit = matches!(expr.kind, Kind::Assign(..) | Kind::For(_) | Kind::While(..) | Kind::If(_, _, None));
        let is_opaque = |it: &&Expr| match &it.kind {
            Kind::Macro(invocation) => it.id == expr.id || invocation.standard_name().is_none(),
            kind => matches!(kind, Kind::Directive(..) | Kind::Closure { .. } | Kind::Verbatim(_)),
        };
        let ends_block = semicolon.is_none() && !is_unit && !is_unit_choice(expr);
        if ends_block || expr.is_conditional() || all.iter().any(is_opaque) || !jumps::exits([statement]).is_empty() {
            return false;
        }
        let horizon = model.horizon(statement);
        let is_earlier = |it: &&Expr| model.variable(it.root()).is_some_and(|variable| variable < horizon);
        let written = all.iter().flat_map(|expr| written_by(expr, model)).filter(is_earlier);
        let stores: HashSet<Id> = written.filter(|place| is_on_device(place, mapping)).map(|it| it.root().id).collect();
        let is_harmless = |it: &&Expr| match (&it.kind, model.variable(it).filter(|&variable| variable < horizon)) {
            (Kind::Path(_), Some(variable)) => {
                let may_change = match model.intent(it) {
                    Intent::Read => false,
                    Intent::Method => model[variable].may_write() && model[variable].shows != Shows::Number,
                    Intent::Write => true,
                };
                !self.doubtful.contains(&variable) && (!may_change || stores.contains(&it.id))
            }
            _ => true,
        };
        !stores.is_empty() && all.iter().all(is_harmless)
    }
}

/// Whether it is an `if` with an `else`, whose first branch ends in a statement.
fn is_unit_choice(expr: &Expr) -> bool {
    let is_store = |last: &Statement| matches!(last, Statement::Expr(Expr { kind: Kind::Assign(..), .. }, _));
    matches!(&expr.kind, Kind::If(_, then, _) if then.statements.last().is_some_and(is_store))
}

/// The places whose contents `expr` itself may write, without replacing any variable.
fn written_by<'e>(expr: &'e Expr, model: &Model) -> Vec<&'e Expr> {
    let declared = |place: &Expr| model.variable(place).map(|variable| &model[variable]);
    let is_part = |place: &&Expr| declared(place).is_none();
    match &expr.kind {
        Kind::Assign(target, ..) => assigned(target).into_iter().filter(is_part).collect(),
        Kind::Borrow { is_exclusive: true, place, .. } if matches!(place.bare().kind, Kind::Index(..)) => vec![place],
        Kind::Method { receiver, .. } if model.intent(receiver) != Intent::Read => {
            let is_slice = declared(receiver).is_some_and(|it| it.shows == Shows::Slice);
            Vec::from_iter((is_slice || matches!(receiver.bare().kind, Kind::Index(..))).then_some(&**receiver))
        }
        Kind::Call(_, arguments) => {
            arguments.iter().filter(|it| declared(it).is_some_and(|it| it.holds == Holds::Exclusive)).collect()
        }
        _ => Vec::new(),
    }
}

fn is_on_device(written: &Expr, mapping: &Mapping) -> bool {
    let model = mapping.model;
    model.leading_place(written).is_some_and(|place| match mapping.treatment(&place) {
        Treatment::Mapped | Treatment::OnDevice => true,
        Treatment::Implicit => {
            mapping.target.is_some_and(|target| target.is_outer(place.variable))
                && (model[place.variable].is_reference() || model.place(written).is_none())
        }
        Treatment::Private | Treatment::Value => false,
    })
}

/// Whether a row that no clause names can be mapped once for all launches of a region in block form.
pub(super) fn can_keep(place: &Place, mapping: &Mapping) -> bool {
    let (variable, target) = (&mapping.model[place.variable], mapping.target.expect("the region crosses"));
    let mut privates = mapping.model.constructs_in(target).iter().flat_map(|inner| &inner.clauses.privates);
    place.is_variable()
        && (variable.shows == Shows::Slice || variable.shows == Shows::Array)
        && target.is_outer(place.variable)
        && target.clauses.data.defaults.is_empty()
        && mapping.treatment(place) == Treatment::Implicit
        && mapping.entries.iter().all(|entry| entry.place.variable != place.variable)
        && privates.all(|private| private.item.place.variable != place.variable)
}

/// Whether no launch of the region would have to copy an array for itself, which one thread that ran it all would not.
pub(super) fn has_its_arrays(mapping: &Mapping) -> bool {
    let (model, target) = (mapping.model, mapping.target.expect("the region crosses"));
    let around = || model.enclosing(target.parent).filter(|outer| outer.form == Form::TargetData);
    let is_there = |place: Place| {
        !target.is_outer(place.variable)
            || mapping.treatment(&place) != Treatment::Implicit
            || model[place.variable].shows == Shows::ShortArray
            || can_keep(&place, mapping)
            || around().flat_map(|data| &data.clauses.data.maps).any(|map| map.item.place.contains(&place))
    };
    let indexed = all_within(target.statements(model)).into_iter().filter(|expr| matches!(expr.kind, Kind::Index(..)));
    mapping.is_function() || indexed.filter_map(|expr| model.leading_place(expr)).all(is_there)
}
