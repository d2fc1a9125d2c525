//! The constructs that a directive stands for.
//!
//! One directive may give several. `target teams` is a `target` around a `teams`, and a region's own
//! `parallel` block gets a `teams` of one team around it. One may also take in the next: `teams`
//! around nothing but `distribute` is `teams distribute`.

use syn::{Error, Result};

use super::host::map_results;
use super::nesting::Within;
use super::resolve::Checker;
use super::{Clauses, Distribution, Form};
use crate::parse::tree::{Block, Expr, Kind, Statement, all_within};
use crate::parse::{Binding, Clause, Directive, Leaf};

/// A construct that is yet to be checked.
pub(super) struct Draft<'a> {
    pub form: Form,
    pub clauses: Clauses<'a>,
    pub has_one_team: bool,
}

impl<'a> Checker<'a, '_> {
    /// The constructs that a directive stands for, outermost first.
    pub(super) fn drafts(
        &mut self,
        directive: &Directive,
        leaves: &[Leaf],
        mut clauses: Clauses<'a>,
        body: &Block,
    ) -> Result<Vec<Draft<'a>>> {
        let draft = |form, clauses| Draft { form, clauses, has_one_team: false };
        self.check_host_directive(directive, &mut clauses)?;
        let mut drafts = Vec::new();
        let target = self.model.enclosing(self.parent).next().filter(|outer| outer.form == Form::Target);
        let mut inherited = target.filter(|it| it.clauses.entry.is_none()).map(|it| it.clauses.sizes.clone());
        let mut leaves = leaves.to_vec();
        if leaves[0] == Leaf::Target && leaves.len() > 1 {
            if !self.is_on_host() {
                return Err(directive.error("stands in a target region already; leave out `target`"));
            }
            let outer = Clauses {
                device: std::mem::take(&mut clauses.device),
                data: std::mem::take(&mut clauses.data),
                task: std::mem::take(&mut clauses.task),
                sizes: clauses.sizes.clone(),
                ..Clauses::default()
            };
            drafts.push(draft(Form::Target, outer));
            leaves.remove(0);
            inherited = None;
        }
        let form = Form::of(&self.without_loop(leaves, directive, clauses.binding, body), clauses.sizes.is_bare);
        let form = if drafts.is_empty() { self.task_form(form, directive, &mut clauses) } else { form };
        let form = self.orphaned(form, &mut clauses.distribution);
        let may_launch = matches!(self.within, Within::Region | Within::Host) || !drafts.is_empty();
        let is_launch = may_launch && (form.has_teams() || form.has_parallel());
        if let Some(target) = drafts.first_mut().filter(|_| !is_launch) {
            map_results(&clauses, &mut target.clauses);
        }
        if form == Form::Distribute && directive.has(Leaf::Simd) {
            // It is the `simd`'s, which may as well update the team's variable in order.
            clauses.privates.retain(|private| private.reduction().is_none());
        }
        // The barrier that `nowait` allows to be left out is what hands these over.
        let has_results = clauses.privates.iter().any(|private| !private.is_only_a_copy());
        clauses.distribution.nowait &= !has_results && !clauses.distribution.is_ordered;
        if let Some(target) = inherited.filter(|_| is_launch) {
            clauses.sizes = clauses.sizes.or(&target);
        }
        if form != Form::Target {
            check_sizes(directive, form, &clauses)?;
        }
        if is_launch && form == Form::Parallel {
            let privates = clauses.privates.iter().filter(|it| it.reduction().is_some()).cloned().collect();
            // The host has just as many threads as the block asks for.
            let is_on_host = self.within == Within::Host && drafts.is_empty();
            let threads = if is_on_host { std::mem::take(&mut clauses.threads) } else { Default::default() };
            let team = Clauses { sizes: std::mem::take(&mut clauses.sizes), privates, threads, ..Clauses::default() };
            drafts.push(Draft { has_one_team: true, ..draft(Form::Teams, team) });
        }
        drafts.push(draft(form, clauses));
        Ok(drafts)
    }

    /// A `distribute` whose `teams` is its function's caller is a loop that teams share as threads do a `for`.
    fn orphaned(&self, form: Form, distribution: &mut Distribution) -> Form {
        if !matches!(
            (form, self.within),
            (Form::Distribute | Form::DistributeParallelFor, Within::Function | Within::Host)
        ) {
            return form;
        }
        (distribution.schedule, distribution.nowait, distribution.is_among_teams) =
            (distribution.dist_schedule.take(), true, true);
        Form::For
    }

    /// Replaces `loop` by the worksharing that it means where it stands.
    fn without_loop(
        &self,
        mut leaves: Vec<Leaf>,
        directive: &Directive,
        bound: Option<Binding>,
        body: &Block,
    ) -> Vec<Leaf> {
        if leaves.pop_if(|last| *last == Leaf::Loop).is_none() {
            return leaves;
        }
        let is_inner = |expr: &&Expr| match &expr.kind {
            Kind::Directive(Some(inner), _) => inner.has(Leaf::Parallel) || inner.has(Leaf::Loop),
            _ => false,
        };
        let around = self.parent.filter(|_| !directive.has(Leaf::Target)).map(|parent| self.model[parent].form);
        let binding = match (leaves.last(), bound) {
            (Some(&leaf), _) => Some(Form::of(&[leaf], false)),
            (None, Some(Binding::Thread)) => None,
            (None, Some(Binding::Parallel)) if !around.is_some_and(Form::is_team_level) => Some(Form::Parallel),
            (None, Some(Binding::Teams)) => Some(Form::Teams),
            (None, Some(Binding::Parallel) | None) => around,
        };
        leaves.extend(match binding {
            Some(Form::Teams) if all_within(&body.statements).iter().any(is_inner) => &[Leaf::Distribute][..],
            Some(Form::Teams) => &[Leaf::Distribute, Leaf::Parallel, Leaf::For],
            Some(Form::TeamsDistribute | Form::Distribute) => &[Leaf::Parallel, Leaf::For],
            Some(Form::Parallel) => &[Leaf::For],
            _ => &[Leaf::Simd],
        });
        leaves
    }
}

/// The directive that is all of a `teams` block, if the two can be one.
pub(super) fn only_distribute<'a>(teams: &Directive, body: &'a Block) -> Option<(&'a Directive, &'a Block)> {
    let has_copies = teams.clauses.iter().any(|(_, it)| matches!(it, Clause::Private(_) | Clause::FirstPrivate(_)));
    let ([Leaf::Teams] | [Leaf::Target, Leaf::Teams], [Statement::Expr(only, _)]) =
        (&teams.leaves[..], &body.statements[..])
    else {
        return None;
    };
    let Kind::Directive(Some(inner), inner_body) = &only.kind else { return None };
    let is_distribute = matches!(inner.leaves[0], Leaf::Distribute | Leaf::Loop);
    (is_distribute && !has_copies && !only.is_conditional()).then_some((inner, inner_body))
}

pub(super) fn repeats_reduction(clause: &Clause, outer: &Directive) -> bool {
    let is_reduced = |text: &str| {
        (outer.clauses.iter())
            .any(|(_, it)| matches!(it, Clause::Reduction(_, items) if items.iter().any(|it| it.text == text)))
    };
    matches!(clause, Clause::Reduction(_, items) if items.iter().all(|item| is_reduced(&item.text)))
}

fn check_sizes(directive: &Directive, form: Form, Clauses { sizes, privates, .. }: &Clauses) -> Result<()> {
    let extents = [sizes.num_teams, sizes.thread_limit];
    if sizes.is_bare && form != Form::Bare {
        Err(directive.error("takes no `ompx_bare`, which goes on `teams` with a plain block"))
    } else if let Some((span, _)) = sizes.num_teams.filter(|_| !form.has_teams()) {
        Err(Error::new(span, "`num_teams` needs a `teams` construct"))
    } else if form != Form::Bare {
        let several = extents.into_iter().flatten().find(|(_, extents)| extents.len() > 1);
        several.map_or(Ok(()), |(span, _)| Err(Error::new(span, "only an `ompx_bare` region has several dimensions")))
    } else if let Some(private) = privates.iter().find(|private| private.reduction().is_some()) {
        Err(Error::new(private.clause, "an `ompx_bare` region has no reductions; use shuffles and `atomic`"))
    } else if directive.is_whole && extents.iter().any(Option::is_none) {
        Err(directive.error("with `ompx_bare` needs both `num_teams` and `thread_limit`"))
    } else {
        Ok(())
    }
}
