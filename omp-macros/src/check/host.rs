//! The directives that the host carries out, and what becomes of tasks elsewhere.
//!
//! Only a target task is ever deferred, and only inside a `taskgroup` of its own thread, written or implied. Any other
//! task is run by the thread that makes it, there and then, as OpenMP allows.

use syn::Result;

use super::nesting::Within;
use super::resolve::Checker;
use super::{Clauses, Form, Holds, Item, Map, Origin, Privacy, Private, Role};
use crate::parse::tree::{Block, all_within};
use crate::parse::{Action, Clause, Directive, DivisionKind, Leaf, ListItem, MapType, Reducing, deferred_in};

impl<'a> Checker<'a, '_> {
    /// Whether the present code is in an `#[offload]` function, and in no target region.
    pub(super) fn is_on_host(&self) -> bool {
        let parent = self.parent.map(|parent| &self.model[parent]);
        parent.map_or(self.within == Within::Host, |parent| parent.is_on_host && parent.form != Form::Target)
    }

    /// Whether a host thread carries it out as it would outside any parallel construct.
    pub(super) fn is_for_host(&self, form: Form, directive: &Directive, body: &Block) -> bool {
        use Form::*;
        self.is_on_host()
            && match form {
                Target | TargetData | EnterData | ExitData | Update | Interop | DepObj => true,
                TaskGroup => deferred_in(&body.statements)
                    .is_some_and(|task| !(directive.is_implied && self.shares_rows(task, body))),
                _ => form == ParallelFor && directive.has(Leaf::TaskLoop),
            }
    }

    /// Whether `task` maps a section of a row that other threads use while its `group` is open. A group would hold
    /// all of the row, so that thread waits for each of its tasks instead.
    fn shares_rows(&self, task: &Directive, group: &Block) -> bool {
        let mut around = self.model.enclosing(self.parent);
        let is_beside_others = self.parent.is_some_and(|parent| !self.model[parent].ends_in_barrier());
        let Some(launch) = around.find(|outer| outer.role == Role::Launch).filter(|_| is_beside_others) else {
            return false;
        };
        let is_shared = |item: &ListItem| {
            let count =
                |statements| all_within(statements).iter().filter(|it| it.as_name() == Some(item.name())).count();
            !item.is_whole() && count(launch.statements(&self.model)) > count(&group.statements)
        };
        task.clauses.iter().any(|(_, clause)| matches!(clause, Clause::Map(map) if map.items.iter().any(is_shared)))
    }

    /// What a directive for tasks amounts to where it stands.
    pub(super) fn task_form(&mut self, form: Form, directive: &Directive, clauses: &mut Clauses<'a>) -> Form {
        let is_idle = match form {
            Form::Task | Form::TaskWait => self.within != Within::Host,
            Form::DepObj => !self.is_on_host(),
            _ => false,
        };
        // Where nothing is deferred, every dependence has been met.
        for (_, item) in clauses.task.depends.extract_if(.., |_| is_idle) {
            item.inspect(|item| self.model.variables[item.place.variable.0].is_privatised = true);
        }
        match form {
            Form::TaskWait | Form::DepObj if is_idle => Form::Flush,
            Form::Critical if directive.is_stand_alone() => Form::Flush,
            Form::TaskLoop if self.can_share_tasks(clauses) => {
                match clauses.distribution.division.take() {
                    Some(division) if division.kind == DivisionKind::NumTasks => {
                        clauses.threads.hints.extend(division.size.chunk())
                    }
                    grains => clauses.distribution.schedule = grains.map(|grains| (directive.span, &grains.size)),
                }
                Form::ParallelFor
            }
            _ => form,
        }
    }

    /// Whether a `taskloop` here is a parallel loop for as many threads as its team has: it is one thread's to make, and
    /// no task needs copies of its own.
    fn can_share_tasks(&self, clauses: &Clauses) -> bool {
        let maker = self.model.enclosing(self.parent).find(|outer| !matches!(outer.form, Form::TaskGroup | Form::Task));
        let is_for_one = maker.is_some_and(|it| matches!(it.form, Form::Single | Form::Masked | Form::Section));
        // In a league, or a team inside another, several threads make one each.
        let written = self.model.enclosing(self.parent).filter(|it| !it.has_one_team);
        let forks = written.filter(|it| it.form.has_parallel() || it.form.has_teams());
        self.is_on_host()
            && (self.within == Within::Host || is_for_one)
            && forks.count() <= 1
            && clauses.threads.is_final.is_none()
            && !clauses.privates.iter().any(|private| matches!(private.privacy, Privacy::First))
    }

    pub(super) fn check_host_directive(&mut self, directive: &Directive, clauses: &mut Clauses<'a>) -> Result<()> {
        let mut own_thread = self.model.enclosing(self.parent).take_while(|outer| outer.role != Role::Launch);
        let group = own_thread.find(|outer| outer.form == Form::TaskGroup && outer.role == Role::Host);
        let is_in_group = group.is_some_and(|group| !(group.directive.is_implied && self.is_in_closure));
        clauses.task.is_deferred &= is_in_group;
        // No guard can hold what a raw pointer leads to.
        let is_raw = |map: &Map| map.kind.copies_back() && self.model[map.item.place.variable].holds == Holds::Address;
        clauses.task.is_deferred &= !clauses.data.maps.iter().any(is_raw);
        let Clauses { task, data, interop, device, object, renewal, .. } = &*clauses;
        let has_items = directive.clauses.iter().any(|(_, it)| matches!(it, Clause::Map(_) | Clause::UseDevice(_)));
        let has_data = has_items || !data.maps.is_empty();
        let initialises = interop.iter().any(|(action, _)| matches!(action, Action::Init { .. }));
        let problem = match directive.leaves[0] {
            Leaf::Task if object.is_some() && (self.within != Within::Host || !is_in_group) => {
                "takes `detach` only in host code; among threads, put it in `single`, `masked` or a `taskgroup`"
            }
            Leaf::Target | Leaf::Task => return self.join_reductions(directive, clauses),
            _ if !directive.is_whole => return Ok(()),
            Leaf::Update if !has_data => "needs a `to` or `from` clause",
            Leaf::Data | Leaf::EnterData | Leaf::ExitData if !has_data => "needs a `map` clause",
            Leaf::Interop if interop.is_empty() => "needs an `init`, `use` or `destroy` clause",
            Leaf::Interop if !initialises && device.number.is_some() => {
                "takes `device` only with `init`; an object keeps its device"
            }
            Leaf::DepObj if object.is_none() || task.depends.len() + usize::from(renewal.is_some()) != 1 => {
                "takes an object and one thing to do, as in `depobj(object) depend(inout: x)`"
            }
            _ => return Ok(()),
        };
        Err(directive.error(problem))
    }

    /// Turns `in_reduction` into what it amounts to among tasks that run in order. A `task` uses the variable itself. A
    /// `target` has `map(always, tofrom)` and, if it is combined, `reduction`.
    fn join_reductions(&self, directive: &Directive, clauses: &mut Clauses<'a>) -> Result<()> {
        for (how, item) in std::mem::take(&mut clauses.task.reductions) {
            let variable = &self.model[item.place.variable];
            let is_callers =
                variable.is_reference() || matches!(variable.origin, Origin::Global(_) | Origin::Static(_));
            match self.declared_reduction(&item) {
                // The group may be the caller's.
                None if directive.has(Leaf::Task) && self.parent.is_none() && is_callers => continue,
                None => return Err(item.error("no `taskgroup` around this names it in `task_reduction`")),
                Some(outer) if outer.operator.text() != how.operator.text() => {
                    return Err(item.error("its `task_reduction` has another operator"));
                }
                Some(_) if directive.has(Leaf::Task) => continue,
                Some(_) => {}
            }
            if directive.leaves.len() > 1 && clauses.privates.iter().all(|it| it.item.place != item.place) {
                let (clause, privacy) = (item.span(), Privacy::reduction(how));
                clauses.privates.push(Private { item: item.clone(), clause, privacy, copy: None, heap: None });
            }
            clauses.data.maps.push(Map { always: true, ..to_and_from(item) });
        }
        Ok(())
    }

    /// That of a group around the present code, or the one whose copy `item` is.
    fn declared_reduction(&self, item: &Item) -> Option<&'a Reducing> {
        self.model.enclosing(self.parent).find_map(|outer| {
            let of_group = outer.clauses.task.reductions.iter().find(|(_, listed)| listed.place == item.place);
            let of_threads = outer.clauses.privates.iter().find(|private| private.copy == Some(item.place.variable));
            of_group.map(|&(how, _)| how).or_else(|| Some(of_threads?.reduction()?.how))
        })
    }
}

/// Maps the results of a loop that a `target` is combined with, and whose one thread runs it.
pub(super) fn map_results<'a>(of_loop: &Clauses<'a>, target: &mut Clauses<'a>) {
    for Private { item, .. } in of_loop.privates.iter().filter(|private| !private.is_only_a_copy()) {
        if target.data.maps.iter().all(|map| !map.item.place.overlaps(&item.place)) {
            target.data.maps.push(to_and_from(item.clone()));
        }
    }
}

fn to_and_from(item: Item) -> Map {
    Map { item, kind: MapType::ToFrom, explicit: true, always: false, present: false, mapper: None }
}
