//! Where the variables that tasks copy back to are held.
//!
//! What a task copies back is written at a wait, which must then have the variable borrowed. So
//! from the first statement with such a task to the end of the variable's scope or of the group, a
//! *guard* holds the variable and lends it on. It ends sooner at a `taskwait` in its own block. In a group that
//! is only implied it also ends, and so waits, before the variable is moved or makes the block's value.

use super::lists::{Entry, List};
use super::{Lowering, Planner};
use crate::check::{Body, Construct, Form, Holds, Intent, Model, Origin, Role, VariableId, assigned};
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
            let variable = &model[place.variable];
            let is_unborrowed =
                matches!(variable.origin, Origin::Static(_) | Origin::Global(_)) || variable.holds == Holds::Address;
            variables.extend((!is_unborrowed && !variables.contains(&place.variable)).then_some(place.variable));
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
    is_implied: bool,
}

impl<'a> Planner<'a, '_> {
    pub(super) fn place_guards(&mut self, statements: &'a [Statement]) {
        Placer { planner: self, held: Vec::new(), group: None, is_implied: false }.statements(statements);
    }
}

impl<'a> Placer<'a, '_, '_> {
    fn statements(&mut self, statements: &'a [Statement]) {
        let (model, outer) = (self.planner.model, self.held.len());
        let (mut sites, mut end) = (Vec::new(), statements.len());
        for (at, statement) in statements.iter().enumerate() {
            if at == end {
                self.planner.plan.releases.insert(statement.id(), sites.drain(..).rev().collect());
                self.held.truncate(outer);
                end = statements.len();
            }
            let unheld = |statements: &'a [Statement]| {
                self.unheld(statements.iter().flat_map(Statement::expressions), model.horizon(statement))
            };
            if self.group.is_some() && !unheld(&statements[at..=at]).is_empty() {
                end = end.min(at + self.lifetime(&statements[at..], &unheld(&statements[at..])));
                self.hold(*sites.push_mut(GuardSite::From(statement.id())), unheld(&statements[at..end]));
            }
            let all = all_within([statement]);
            let directives: Vec<_> = model.constructs_among(all.clone()).collect();
            if directives.iter().all(|it| it.role != Role::Host) {
                self.land_before(statement, &all, is_value(statements, at));
            }
            if !directives.is_empty() {
                statement.expressions().for_each(|expr| self.expr(expr));
            }
        }
        self.held.truncate(outer);
    }

    /// How many of `statements` a guard for `entries` spans.
    fn lifetime(&self, statements: &'a [Statement], entries: &[Entry]) -> usize {
        let model = self.planner.model;
        let can_move =
            |variable| entries.iter().any(|it| it.place.variable == variable) && !model[variable].is_reference();
        let owns = entries.iter().any(|entry| can_move(entry.place.variable));
        let is_wait = |statement: &Statement| {
            let construct = statement.as_expr().filter(|it| !it.is_conditional()).and_then(|it| model.construct_at(it));
            construct.is_some_and(|it| it.form == Form::TaskWait && it.clauses.task.depends.is_empty())
        };
        let takes = |at: usize| {
            let all = all_within([&statements[at]]);
            let mut taken = all.iter().flat_map(|expr| operands(expr)).chain(statements[at].expressions());
            model.constructs_among(all.clone()).next().is_none()
                && (is_value(statements, at) || taken.any(|it| model.variable(it).is_some_and(can_move)))
        };
        // A witness would hide the variable from the statements after the guard.
        let can_end = entries.iter().all(|entry| !model[entry.place.variable].is_doubted);
        let is_item = |at: &usize| matches!(statements[*at], Statement::Item(..));
        let end = (1..statements.len())
            .find(|&at| can_end && ((owns && is_wait(&statements[at - 1])) || (self.is_implied && takes(at))));
        end.and_then(|end| (end..statements.len()).find(|at| !is_item(at))).unwrap_or(statements.len())
    }

    /// The runtime finds the host's writes by comparing bytes, which misses a store of the value that is there. So
    /// where a statement is seen to write what a guard holds, the tasks' results come first.
    fn land_before(&mut self, statement: &Statement, all: &[&Expr], is_value: bool) {
        let model = self.planner.model;
        let moved: Vec<_> = all.iter().flat_map(|expr| moved_whole(expr)).collect();
        let written = all.iter().filter(|expr| !moved.contains(&expr.id)).flat_map(|expr| match &expr.kind {
            Kind::Assign(target, ..) => assigned(target),
            Kind::Borrow { is_exclusive: true, place, .. } => vec![&**place],
            Kind::Method { receiver, .. } if model.intent(receiver) == Intent::Write => vec![&**receiver],
            _ => Vec::new(),
        });
        // What a function returns comes after its tasks, though their group ends later.
        let is_returned = |expr: &Expr| matches!(expr.kind, Kind::Return(_)) || (is_value && expr.id == statement.id());
        let returned = all.iter().filter(|expr| self.is_implied && is_returned(expr)).flat_map(|it| it.all());
        let written: Vec<_> = written.chain(returned).filter_map(|place| model.leading_place(place)).collect();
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
        if construct.form == Form::TaskWait
            || (!task.is_deferred && !task.depends.is_empty())
            || (self.group.is_some() && ends_in_wait(construct, self.planner.model))
        {
            let visible = self.held.iter().filter(|entry| construct.visible.contains(&entry.place.variable));
            let landings = self.landings(distinct(visible.cloned()));
            self.planner.plan.waits.insert(construct.id, landings);
        }
        let outer = (self.group, self.is_implied);
        // Other threads have other tasks.
        let ours = (construct.role == Role::Launch).then(|| std::mem::take(&mut self.held));
        match (construct.form, construct.role) {
            (Form::TaskGroup, Role::Host) => {
                (self.group, self.is_implied) = (Some(self.held.len()), construct.directive.is_implied);
            }
            (_, Role::Launch) => self.group = None,
            _ => {}
        }
        match (construct.body, construct.nest.as_ref().filter(|_| !construct.works_in_place())) {
            _ if construct.form == Form::Target => {}
            (Body::Construct(inner), _) => self.construct(&self.planner.model[inner]),
            (Body::Block(_), Some(nest)) => self.statements(&nest.body.statements),
            (Body::Block(body), None) => self.statements(&body.statements),
        }
        (self.group, self.is_implied) = outer;
        self.held.extend(ours.into_iter().flatten());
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

/// Whether the statement `at` makes the value of its block.
fn is_value(statements: &[Statement], at: usize) -> bool {
    at + 1 == statements.len() && matches!(statements[at], Statement::Expr(_, None))
}

/// Whether the tasks of a host thread end with `construct`: at its barrier, or with the group that a `taskloop` is.
pub fn ends_in_wait(construct: &Construct, model: &Model) -> bool {
    let has_tasks = || model.constructs_in(construct).iter().any(|inner| inner.clauses.task.is_deferred);
    construct.is_on_host
        && ((construct.role == Role::Collective(None) && construct.ends_in_barrier())
            || (construct.form == Form::TaskLoop && has_tasks()))
}

/// The parts of `expr` that it takes by value, as far as syntax tells.
fn operands(expr: &Expr) -> Vec<&Expr> {
    match &expr.kind {
        Kind::Field(..) | Kind::Borrow { .. } | Kind::Deref(_) | Kind::Group(..) => Vec::new(),
        Kind::Index(_, value) | Kind::Assign(_, _, value) => vec![value],
        Kind::Method { name, arguments, .. } if !name.to_string().starts_with("into") => arguments.iter().collect(),
        _ => expr.children(),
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
