//! Where the variables that tasks copy back to are held.
//!
//! What a task copies back is written at a wait, which must then have the variable borrowed. So
//! from the first statement with such a task to the end of the variable's scope or of the group, a
//! *guard* holds the variable and lends it on.

use super::lists::{Entry, List};
use super::{Lowering, Planner};
use crate::check::{Body, Construct, Form, Holds, Intent, Model, Origin, VariableId, assigned};
use crate::parse::tree::{Expr, Id, Kind, Part, Statement, all_within};

/// What holds the borrows of some variables, so that its `Drop` can write to them however the code
/// in its scope is left.
pub struct Guard<'a> {
    pub variables: Vec<VariableId>,
    /// Those that the code then reaches through it.
    pub lent: Vec<VariableId>,
    /// What it writes. Each item of a task has a list of its own, since one may lie in another.
    pub lists: Vec<List<'a>>,
}

/// Where a guard starts.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum GuardSite {
    /// At this statement, for the rest of its block.
    From(Id),
    /// Around this directive, which is no statement.
    Around(Id),
    /// Around this loop, whose items outlive it, so that no iteration waits.
    Loop(Id),
}

impl<'a> Guard<'a> {
    pub fn new(lists: Vec<List<'a>>, model: &Model) -> Self {
        let mut variables = Vec::new();
        for (place, _) in lists.iter().flat_map(|list| &list.borrows) {
            let is_static = matches!(model[place.variable].origin, Origin::Static(_));
            variables.extend((!is_static && !variables.contains(&place.variable)).then_some(place.variable));
        }
        let lent =
            variables.iter().copied().filter(|&it| model[it].is_mut || model[it].holds != Holds::Shared).collect();
        Self { variables, lent, lists }
    }
}

struct Placer<'a, 'p, 'e> {
    planner: &'p mut Planner<'a, 'e>,
    /// What the guards around the present code hold.
    held: Vec<Entry<'a>>,
    /// Where those of the innermost group start in that, if there is a group.
    group: Option<usize>,
}

impl<'a> Planner<'a, '_> {
    pub(super) fn place_guards(&mut self, statements: &'a [Statement]) {
        Placer { planner: self, held: Vec::new(), group: None }.statements(statements);
    }
}

impl<'a> Placer<'a, '_, '_> {
    fn statements(&mut self, statements: &'a [Statement]) {
        let outer = self.held.len();
        for (at, statement) in statements.iter().enumerate() {
            let unheld = |statements: &'a [Statement]| {
                self.unheld(statements.iter().flat_map(Statement::expressions), self.planner.model.horizon(statement))
            };
            if self.group.is_some() && !unheld(&statements[at..=at]).is_empty() {
                self.hold(GuardSite::From(statement.id()), unheld(&statements[at..]));
            }
            let all = all_within([statement]);
            if all.iter().any(|expr| matches!(expr.kind, Kind::Directive(..))) {
                statement.expressions().for_each(|expr| self.expr(expr));
            } else {
                self.land_before(statement, &all);
            }
        }
        self.held.truncate(outer);
    }

    /// The runtime finds the host's writes by comparing bytes, which misses a store of the value that is there. So
    /// where a statement is seen to write what a guard holds, the tasks' results come first.
    fn land_before(&mut self, statement: &Statement, all: &[&Expr]) {
        let model = self.planner.model;
        let moved: Vec<_> = all.iter().flat_map(|expr| moved_whole(expr)).collect();
        let written = all.iter().filter(|expr| !moved.contains(&expr.id)).flat_map(|expr| match &expr.kind {
            Kind::Assign(target, ..) => assigned(target),
            Kind::Borrow { is_exclusive: true, place, .. } => vec![&**place],
            Kind::Method { receiver, .. } if model.intent(receiver) == Intent::Write => vec![&**receiver],
            _ => Vec::new(),
        });
        let written: Vec<_> = written.filter_map(|place| model.leading_place(place)).collect();
        let due =
            distinct(self.held.iter().filter(|entry| written.iter().any(|it| it.overlaps(&entry.place))).cloned());
        if !due.is_empty() {
            let landings = self.landings(due);
            self.planner.plan.overwritten.insert(statement.id(), landings);
        }
    }

    fn expr(&mut self, expr: &'a Expr) {
        let (model, outer) = (self.planner.model, self.held.len());
        if let Some(construct) = model.construct_at(expr) {
            self.hold(GuardSite::Around(expr.id), self.unheld([expr], construct.first_variable));
            self.construct(construct);
        } else if let Kind::For(each) = &expr.kind {
            self.expr(&each.header);
            let body = &each.body.statements;
            let unheld = body
                .first()
                .map(|first| self.unheld(body.iter().flat_map(Statement::expressions), model.horizon(first)));
            let are_references = |all: &Vec<Entry>| all.iter().all(|entry| !model[entry.place.variable].is_mut);
            self.hold(GuardSite::Loop(expr.id), unheld.filter(are_references).unwrap_or_default());
            self.statements(body);
        } else if !matches!(expr.kind, Kind::Directive(..)) {
            expr.parts().into_iter().for_each(|part| match part {
                Part::Expr(inner) => self.expr(inner),
                Part::Block(block) => self.statements(&block.statements),
            });
        }
        self.held.truncate(outer);
    }

    fn construct(&mut self, construct: &'a Construct<'a>) {
        let task = &construct.clauses.task;
        if construct.form == Form::TaskWait || (!task.is_deferred && !task.depends.is_empty()) {
            let visible = self.held.iter().filter(|entry| construct.visible.contains(&entry.place.variable));
            let landings = self.landings(distinct(visible.cloned()));
            self.planner.plan.waits.insert(construct.id, landings);
        }
        if let (Form::TaskGroup | Form::TargetData, Body::Block(body)) = (construct.form, construct.body) {
            let outer = self.group;
            self.group = if construct.form == Form::TaskGroup { Some(self.held.len()) } else { outer };
            self.statements(&body.statements);
            self.group = outer;
        }
    }

    fn hold(&mut self, site: GuardSite, entries: Vec<Entry<'a>>) {
        if !entries.is_empty() {
            let guard = Guard::new(self.landings(entries.clone()), self.planner.model);
            self.planner.plan.guards.insert(site, guard);
            self.held.extend(entries);
        }
    }

    fn landings(&self, entries: Vec<Entry<'a>>) -> Vec<List<'a>> {
        entries.into_iter().map(|entry| List::returning(&[entry], self.planner.model)).collect()
    }

    /// What the tasks among `exprs` write of the variables before `horizon` that no guard of the group holds.
    fn unheld(&self, exprs: impl IntoIterator<Item = &'a Expr>, horizon: VariableId) -> Vec<Entry<'a>> {
        let Some(group) = self.group else { return Vec::new() };
        let mut written = Vec::new();
        exprs.into_iter().for_each(|expr| self.gather(expr, &mut written));
        let is_unheld = |Entry { place, .. }: &Entry| {
            place.variable < horizon
                && !matches!(self.planner.model[place.variable].origin, Origin::Static(_))
                && self.held[group..].iter().all(|held| held.place.variable != place.variable)
        };
        distinct(written.into_iter().filter(is_unheld).map(|entry| Entry { section: None, ..entry }))
    }

    fn gather(&self, expr: &'a Expr, written: &mut Vec<Entry<'a>>) {
        let construct = self.planner.model.construct_at(expr);
        match construct.map(|it| (it, self.planner.plan.lowerings.get(&it.id))) {
            // An inner group has guards of its own.
            Some((construct, _)) if construct.form == Form::TaskGroup => {}
            Some((task, Some(Lowering::Region(region)))) if task.clauses.task.is_deferred => {
                written.extend(region.returned.clone())
            }
            Some((task, Some(Lowering::Move(entries, _)))) if task.clauses.task.is_deferred => {
                written.extend(entries.iter().filter(|entry| entry.kind.copies_back()).cloned());
            }
            _ => expr.children().into_iter().for_each(|child| self.gather(child, written)),
        }
    }
}

/// The arguments of `mem::swap` and its kin, which hand buffers on with the results that are on their way.
fn moved_whole(expr: &Expr) -> impl Iterator<Item = Id> {
    let moves = |function: &Expr| {
        matches!(&function.kind, Kind::Path(it)
        if it.path.segments.last().is_some_and(|last| ["swap", "take", "replace"].iter().any(|name| last.ident == name)))
    };
    let arguments = match &expr.kind {
        Kind::Call(function, arguments) if moves(function) => &arguments[..],
        _ => &[],
    };
    arguments.iter().map(|argument| argument.id)
}

fn distinct<'a>(all: impl Iterator<Item = Entry<'a>>) -> Vec<Entry<'a>> {
    let mut found: Vec<Entry> = Vec::new();
    for entry in all {
        if !found.iter().any(|known| known.place == entry.place && known.mapper == entry.mapper) {
            found.push(entry);
        }
    }
    found
}
