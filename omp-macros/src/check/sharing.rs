//! The sharing of the variables that no clause lists: as `default` says, or by the rules for tasks and for scratch scalars.

use std::collections::HashSet;

use syn::Error;

use super::privates::Site;
use super::resolve::Checker;
use super::{Clauses, ConstructId, Form, Intent, Privacy, Shows, VariableId, assigned};
use crate::parse::tree::{Expr, Kind, Statement, all_within};
use crate::parse::{Directive, Leaf, ListItem, Sharing};

/// What is left to check of a directive's variables once its body has been.
pub(super) struct Unlisted {
    default: Option<Sharing>,
    listed: HashSet<VariableId>,
}

impl<'a> Checker<'a, '_> {
    /// Adds the copies that the directive implies.
    pub(super) fn imply_copies(
        &mut self,
        directive: &'a Directive,
        site: &Site<'a>,
        clauses: &mut Clauses<'a>,
    ) -> Unlisted {
        let reduced = clauses.task.reductions.iter().map(|(_, item)| item);
        let items = clauses.privates.iter().map(|private| &private.item).chain(&clauses.shared).chain(reduced);
        let (default, mut listed): (_, HashSet<_>) = (clauses.default, items.map(|item| item.place.variable).collect());
        let (exprs, mut seen) = (all_within(&site.body.statements), listed.clone());
        for name in directive.mentioned.iter().filter(|name| site.loop_of(name).is_none()) {
            let Some(original) = self.scope.find(name.name()).map(|found| found.variable) else { continue };
            let variable = self.through_copies(self.model.whole(original)).variable;
            // A copy of a reference would lead to the same elements.
            if !seen.insert(variable) || self.model[variable].is_reference() || !self.may_change(site.body, name) {
                continue;
            }
            let privacy = match default {
                Some(Sharing::Private) => Privacy::Private,
                Some(Sharing::FirstPrivate) => Privacy::First,
                None if !self.is_scratch(name, &exprs) => continue,
                None if directive.makes_tasks() && !self.is_shared_by_team(variable) => Privacy::First,
                None if self.is_lost_scalar(variable, directive, clauses) && is_set_first(name, site) => {
                    Privacy::Private
                }
                Some(Sharing::Shared | Sharing::None) | None => continue,
            };
            self.privatise(name.span(), std::slice::from_ref(name), || privacy.clone(), site, clauses);
            listed.insert(variable);
        }
        Unlisted { default, listed }
    }

    /// Whether `exprs` assign to all of the variable, and have a use for that value.
    fn is_scratch(&self, item: &ListItem, exprs: &[&Expr]) -> bool {
        let is_it = |expr: &Expr| expr.as_name() == Some(item.name());
        exprs.iter().any(|expr| matches!(&expr.kind, Kind::Assign(target, ..) if is_it(target)))
            && exprs.iter().any(|expr| is_it(expr) && self.model.intent(expr) != Intent::Write)
    }

    /// Whether it is `firstprivate` to the directive's `target`, so that nothing can see what its threads leave in it.
    fn is_lost_scalar(&self, variable: VariableId, directive: &Directive, Clauses { data, .. }: &Clauses) -> bool {
        let mut listed = data.maps.iter().map(|map| &map.item).chain(&data.on_device);
        directive.has(Leaf::Target)
            && self.model[variable].shows == Shows::Number
            && data.defaults.is_empty()
            && !listed.any(|item| item.place.variable == variable)
    }

    /// A task shares just these with the code around it, unless a clause says more.
    fn is_shared_by_team(&self, variable: VariableId) -> bool {
        self.model.enclosing(self.parent).take_while(|outer| outer.is_outer(variable)).any(|outer| match outer.form {
            Form::Target => outer.clauses.data.maps.iter().any(|map| map.item.place.variable == variable),
            form => (form.has_parallel() || form.has_teams()) && !outer.directive.has(Leaf::TaskLoop),
        })
    }

    /// `first` is the directive's outermost construct.
    pub(super) fn check_unlisted(
        &mut self,
        first: ConstructId,
        site: &Site<'a>,
        Unlisted { default, mut listed }: Unlisted,
    ) {
        let (construct, exprs) = (&self.model[first], all_within(&site.body.statements));
        let mut is_new = |variable| construct.is_outer(variable) && listed.insert(variable);
        let mut errors = Vec::new();
        match default {
            Some(Sharing::None) => {
                let calls = exprs
                    .iter()
                    .filter_map(|it| if let Kind::Call(callee, _) = &it.kind { Some(callee.id) } else { None });
                let callees: HashSet<_> = calls.collect();
                for expr in exprs.iter().filter(|expr| !callees.contains(&expr.id)) {
                    let variable = self.model.variable(expr).filter(|&it| !self.model[it].is_unwritten());
                    if let Some(name) = variable.filter(|&it| is_new(it)).map(|it| &self.model[it].name) {
                        let message =
                            format!("`{name}` needs a clause such as `shared({name})`, since `default` says `none`");
                        errors.push(Error::new(expr.span(), message));
                    }
                }
            }
            None if construct.directive.makes_tasks() => {
                let is_changed_copy = |place: &Expr| {
                    let shows = self.model.leading_place(place).map(|it| self.model[it.variable].shows);
                    matches!(shows, Some(Shows::ShortArray | Shows::Number))
                        && self.model.intent(place) == Intent::Write
                };
                let targets = exprs.iter().flat_map(|it| match &it.kind {
                    Kind::Assign(to, ..) => assigned(to),
                    Kind::Borrow { is_exclusive: true, place, .. } | Kind::Method { receiver: place, .. }
                        if is_changed_copy(place) =>
                    {
                        vec![&**place]
                    }
                    _ => Vec::new(),
                });
                for (target, place) in targets.filter_map(|target| Some((target, self.model.leading_place(target)?))) {
                    let variable = &self.model[place.variable];
                    let is_in_variable = self.model.place(target).is_some() || variable.shows == Shows::ShortArray;
                    if is_in_variable
                        && !variable.is_reference()
                        && !self.is_shared_by_team(place.variable)
                        && is_new(place.variable)
                    {
                        let name = &place.name;
                        let message = format!(
                            "a task has a copy of `{name}`, so this change would be lost; \
                             keep it with `shared({name})` or a reduction, or say `firstprivate({name})`"
                        );
                        errors.push(Error::new(place.span(), message));
                    }
                }
            }
            Some(Sharing::Shared | Sharing::Private | Sharing::FirstPrivate) | None => {}
        }
        errors.into_iter().for_each(|error| self.errors.push(error));
    }
}

/// Whether each iteration assigns to it before any other use. Threads that shared it would race, and a copy for each gives
/// what the serial loop does.
fn is_set_first(item: &ListItem, site: &Site) -> bool {
    let Some(statements) = site.loops.last().map(|innermost| &innermost.syntax.body.statements) else { return false };
    let is_it = |expr: &Expr| expr.as_name() == Some(item.name());
    let first = statements.iter().find(|&statement| all_within([statement]).into_iter().any(is_it));
    let sets = |expr: &Expr| match &expr.kind {
        Kind::Assign(target, None, value) => is_it(target) && !value.all().into_iter().any(is_it),
        _ => false,
    };
    first.and_then(Statement::as_expr).is_some_and(|expr| expr.attributes.is_empty() && sets(expr))
        && !Checker::declares(&site.body.statements, item.name())
}
