//! Which of a team's changing variables each thread may keep a copy of.
//!
//! The copies stay alike if all threads make each change: a reduction of the team's, or an assignment that is a step of
//! its own. Every other use must just take the value, since a borrow would lead to one thread's copy.

use std::collections::{BTreeSet, HashMap};

use syn::Pat;

use super::arithmetic::{Family, family_of, is_maths};
use super::team::{Team, is_given_a_name, is_number};
use super::uniform::needs_context;
use crate::check::{Construct, Form, Holds, Item, Model, Origin, Private, Role, VariableId};
use crate::parse::Operator;
use crate::parse::tree::{Expr, Id, Kind, Let, Part, Statement};

pub struct Replica {
    /// Its type must be in each of these, so that its methods are the language's own.
    pub families: BTreeSet<Family>,
}

/// The expressions whose values are just taken, if their types are of these families.
type Reads = HashMap<Id, Family>;

impl<'a> Team<'a, '_, '_> {
    /// For the variables that a `let` among the statements of `block` gives this value.
    pub(super) fn replicate(
        &mut self,
        local: &Let,
        pattern: &Pat,
        value: &'a Expr,
        variables: &[VariableId],
        block: &[&'a Statement],
    ) -> Option<Replica> {
        let (model, &[variable]) = (self.planner.model, variables) else { return None };
        let is_plain = is_name(pattern)
            && local.attributes.is_empty()
            && model.placement(&local.pattern).is_none()
            && model[variable].holds == Holds::Unknown
            && is_number(value);
        if !is_plain || !(model[variable].is_mut || self.reads_replicated(value)) {
            return None;
        }
        let is_reduced = is_reduced(variable, model)?;
        let (mut reads, mut assigned) = (Reads::new(), Vec::new());
        note_block(block.iter().copied(), model, &mut reads);
        self.note_assigned(block, &mut assigned);
        assigned.retain(|&target| model[variable].is_mut && model.variable(target) == Some(variable));
        let read = model.uses_of(variable).filter(|&id| assigned.iter().all(|target| target.id != id));
        let families =
            read.map(|id| reads.get(&id).copied()).chain([Some(Family::Primitives)]).collect::<Option<_>>()?;

        // The test of its type comes first, so an assignment must not be what settles that.
        let has_type = matches!(pattern, Pat::Type(_)) || assigned.is_empty();
        (self.note_new_value(value, value.id) || (is_reduced && has_type)).then(|| {
            self.replicated.insert(variable);
            Replica { families }
        })
    }

    /// The replicated variable to which `expr` assigns.
    pub(super) fn note_assignment(&mut self, expr: &'a Expr) -> Option<VariableId> {
        let Kind::Assign(target, _, value) = &expr.kind else { return None };
        let variable = self.planner.model.variable(target).filter(|it| self.replicated.contains(it))?;
        if expr.attributes.is_empty() {
            self.note_new_value(value, expr.id);
        }
        Some(variable)
    }

    pub(super) fn reads_replicated(&self, expr: &Expr) -> bool {
        self.planner.model.uses_among(expr.all()).any(|(variable, _)| self.replicated.contains(&variable))
    }

    /// Notes under `id` when each thread may work out the value for its copy.
    fn note_new_value(&mut self, value: &'a Expr, id: Id) -> bool {
        // A struct could bring an operator of the user's to `+=`.
        let is_unfit = |part: &Expr| needs_context(part) || matches!(part.kind, Kind::Struct { .. });
        !value.all().into_iter().any(is_unfit) && self.note_uniform_as(value, id)
    }

    /// The targets of the assignments that would be steps of their own.
    fn note_assigned(&self, block: &[&'a Statement], targets: &mut Vec<&'a Expr>) {
        // What a macro declares is seen only by the statements that the first thread runs together with it.
        let may_part = !block.iter().any(|it| it.may_declare() || is_given_a_name(it));
        for expr in block.iter().filter_map(|it| it.as_expr()) {
            match &expr.kind {
                _ if self.is_collective(expr) => self.note_assigned_in(expr, targets),
                Kind::Assign(target, ..) if may_part => targets.push(target.bare()),
                _ => {}
            }
        }
    }

    fn note_assigned_in(&self, collective: &'a Expr, targets: &mut Vec<&'a Expr>) {
        if self.planner.model.construct_at(collective).is_some() {
            return;
        }
        for part in collective.parts() {
            match part {
                Part::Block(block) => self.note_assigned(&Vec::from_iter(&block.statements), targets),
                Part::Expr(inner) if self.is_collective(inner) => self.note_assigned_in(inner, targets),
                Part::Expr(_) => {}
            }
        }
    }
}

fn is_name(pattern: &Pat) -> bool {
    match pattern {
        Pat::Type(typed) => is_name(&typed.pat),
        _ => matches!(pattern, Pat::Ident(syn::PatIdent { by_ref: None, subpat: None, .. })),
    }
}

/// `None` if a directive needs it in one place.
fn is_reduced(variable: VariableId, model: &Model) -> Option<bool> {
    let mut is_reduced = false;
    for construct @ Construct { clauses, atomic, .. } in model.constructs() {
        let is_it = |item: &Item| item.place.variable == variable;
        let listed =
            clauses.items().chain(&clauses.broadcast).chain(&clauses.checked).filter(|item| is_it(item)).count();
        let copied = clauses.privates.iter().filter(|it| is_it(&it.item) && it.is_only_a_copy()).count();
        let is_atomic = atomic.as_ref().is_some_and(|it| model.variable(it.place) == Some(variable));
        let is_result = clauses.privates.iter().any(|it| is_it(&it.item) && !it.is_only_a_copy());
        if is_atomic
            || listed > copied + usize::from(is_result)
            || (is_result && !can_give_all_threads(construct, model))
        {
            return None;
        }
        is_reduced |= is_result;
    }
    Some(is_reduced)
}

/// Whether its results are all the language's reductions, each of a variable of the team's as a whole.
fn can_give_all_threads(construct: &Construct, model: &Model) -> bool {
    let is_simple = |private @ Private { item, .. }: &Private| {
        let is_whole = item.place.is_variable() && matches!(model[item.place.variable].origin, Origin::Local);
        let reduction = private.reduction().filter(|it| it.levels == 0 && !it.how.scans);
        is_whole && reduction.is_some_and(|it| !matches!(it.how.operator, Operator::Declared(_)))
    };
    let mut results = construct.clauses.privates.iter().filter(|private| !private.is_only_a_copy());
    construct.role == Role::InTeam && construct.form.has_parallel() && results.all(is_simple)
}

fn note_block<'e>(statements: impl IntoIterator<Item = &'e Statement>, model: &Model, reads: &mut Reads) {
    for statement in statements {
        match statement {
            Statement::Let(local) if is_name(&local.pattern.syntax) => note_values(&local.value, reads),
            Statement::Expr(value, None) => note_values([value], reads),
            Statement::Let(_) | Statement::Expr(_, Some(_)) | Statement::Item(..) => {}
        }
        statement.expressions().for_each(|expr| note_within(expr, model, reads));
    }
}

fn note_values<'e>(values: impl IntoIterator<Item = &'e Expr>, reads: &mut Reads) {
    reads.extend(values.into_iter().map(|value| (value.bare().id, Family::Primitives)));
}

#[deny(clippy::wildcard_enum_match_arm)]
fn note_within(expr: &Expr, model: &Model, reads: &mut Reads) {
    match &expr.kind {
        Kind::Negate(_)
        | Kind::Not(_)
        | Kind::Binary(..)
        | Kind::Cast(..)
        | Kind::Range { .. }
        | Kind::Tuple(_)
        | Kind::Array(_)
        | Kind::Repeat(..)
        | Kind::Closure { .. }
        | Kind::Break(..) => note_values(expr.children(), reads),
        Kind::Index(_, value) | Kind::If(value, ..) | Kind::While(_, value, _) => note_values([&**value], reads),
        Kind::Assign(target, _, value) => {
            note_values([&**value], reads);
            // On the left, a tuple or a call takes the value apart.
            if !matches!(target.bare().kind, Kind::Tuple(_) | Kind::Array(_) | Kind::Call(..) | Kind::Struct { .. }) {
                note_within(target, model, reads);
            }
            return note_within(value, model, reads);
        }
        Kind::Call(_, arguments) => note_values(arguments, reads),
        Kind::Method { receiver, name, arguments, .. } => {
            note_values(arguments, reads);
            reads.extend(family_for(name).map(|family| (receiver.bare().id, family)));
        }
        Kind::Struct { fields, .. } => note_values(fields.iter().map(|field| &field.value), reads),
        Kind::Match(_, arms) => note_values(arms.iter().flat_map(|arm| arm.guard.iter().chain([&arm.body])), reads),
        // It maps what it uses.
        Kind::Directive(..) if model.construct_at(expr).is_some_and(|it| it.form == Form::Target) => return,
        Kind::Directive(..) => {
            let parts = model.construct_at(expr).into_iter().flat_map(|first| {
                let later = model.constructs_in(first).iter().filter(|it| std::ptr::eq(it.directive, first.directive));
                later.chain([first])
            });
            let clauses = parts.map(|it| &it.clauses);
            for value in clauses.flat_map(|it| it.threads.expressions().chain(it.distribution.expressions())) {
                note_values([value], reads);
                note_within(value, model, reads);
            }
        }
        // Whatever its name, it may make anything of its tokens.
        Kind::Macro(_) => return,
        Kind::Literal(_)
        | Kind::Path(_)
        | Kind::Group(..)
        | Kind::Field(..)
        | Kind::Deref(_)
        | Kind::Borrow { .. }
        | Kind::Block(..)
        | Kind::Let(..)
        | Kind::Loop(..)
        | Kind::For(_)
        | Kind::Continue(_)
        | Kind::Return(_)
        | Kind::Try(_)
        | Kind::Await(_)
        | Kind::Verbatim(_) => {}
    }
    for part in expr.parts() {
        match part {
            Part::Expr(inner) => note_within(inner, model, reads),
            Part::Block(block) => note_block(&block.statements, model, reads),
        }
    }
}

/// A family of which each member takes its receiver by value in this method. It cannot go by an integer's sign, which
/// may be inferred only after the test.
fn family_for(method: &syn::Ident) -> Option<Family> {
    match family_of(method) {
        Some(Family::Signed) => Some(Family::Floats),
        Some(Family::Unsigned) => None,
        Some(family) => Some(family),
        None => is_maths(method).then_some(Family::Floats),
    }
}
