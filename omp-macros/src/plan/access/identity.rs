//! Accesses that belong to a team or a thread, whichever iteration makes them: `sums[get_thread_num()] += x[i]`, or a write
//! under `if get_team_num() == 0`.
//!
//! In a loop that asks for them, those two numbers are axes. Two accesses are made by one thread if their iterations are
//! the same, or if these are. So either set may stand as the parallel axes, and each variable gets the one that its writes name.

use super::collector::Collector;
use super::{Access, Affine, Axis, Concurrency, Dealing, InnerLoop, Level, LoopSite, Polynomial};
use crate::check::{Construct, Form, Intent, Role};
use crate::parse::tree::all_within;
use crate::plan::arithmetic::routine;
use crate::plan::races;

impl<'a> Collector<'a, '_> {
    /// Declares the numbers of the teams and threads that `construct` makes for its loop.
    pub(super) fn identity_axes(&mut self, construct: &'a Construct<'a>) {
        let exprs = all_within(construct.statements(self.model));
        let asks = |name: &&str| exprs.iter().any(|expr| routine(expr).is_some_and(|it| it == name));
        let (form, id) = (construct.form, construct.id);
        let sites = [
            (form.has_teams(), "get_team_num", LoopSite::Teams(id)),
            (form.has_parallel_for(), "get_thread_num", LoopSite::Threads(id)),
        ];
        for (_, name, at) in
            sites.into_iter().filter(|(is_made, name, _)| *is_made && construct.role != Role::Alone && asks(name))
        {
            let (start, end, offset) = (Affine::constant(0), Affine::constant(i32::MAX.into()), Polynomial::default());
            let (depth, dealing) =
                (self.context.enclosing.count_ones() as usize, Some(Dealing { form, schedule: None, only_for: None }));
            let Some(axis) =
                self.axis(Axis::Between { start: offset.clone(), end: end.polynomial.clone(), depth, dealing })
            else {
                return;
            };
            self.context.enclosing |= 1 << axis;
            self.routines.push((name, Affine::of(Polynomial::axis(axis))));
            self.analysis.inner_loops.push(InnerLoop {
                at,
                written: None,
                axis,
                offset,
                start,
                end,
                ends_there: false,
            });
        }
    }

    /// Tells a variable's accesses apart by their teams or threads, if their iterations will not do and those will.
    pub(super) fn choose_identities(&mut self) {
        let is_named =
            |it: &Access| it.intent != Intent::Write || races::is_alone(it) || races::levels_needed(it).is_some();
        let unnamed = self.analysis.accesses.iter().filter(|it| !is_named(it)).map(|it| it.place.variable);
        for variable in std::collections::BTreeSet::from_iter(unnamed) {
            let own =
                (0..self.analysis.accesses.len()).filter(|&it| self.analysis.accesses[it].place.variable == variable);
            let own: Vec<_> = own.map(|it| (it, self.analysis.accesses[it].context.concurrency.clone())).collect();
            for (by_team, by_thread) in [(false, true), (true, false), (true, true), (false, false)] {
                for (number, by_iteration) in &own {
                    let chosen = self.identified(by_iteration, by_team, by_thread);
                    self.analysis.accesses[*number].context.concurrency = chosen;
                }
                if own.iter().all(|&(number, _)| is_named(&self.analysis.accesses[number])) {
                    break;
                }
            }
        }
    }

    /// `by_iteration`, with the numbers of teams and threads for its axes as far as asked and known.
    fn identified(&self, by_iteration: &Concurrency, by_team: bool, by_thread: bool) -> Concurrency {
        let axis = |site| self.analysis.inner_loops.iter().find(|each| each.at == site).map(|each| 1 << each.axis);
        let (Construct { id, form, nest, .. }, mut chosen) = (self.construct, by_iteration.clone());
        // Without a loop, a construct's own axis is that number.
        let own = |site| if nest.is_some() { axis(site) } else { (*form != Form::Bare).then_some(1) };
        let league = match (self.level, form.has_teams()) {
            (Level::Flat, true) => {
                own(LoopSite::Teams(*id)).zip(own(LoopSite::Threads(*id))).map(|(team, thread)| team | thread)
            }
            (Level::Flat, false) => own(LoopSite::Threads(*id)),
            (Level::League, _) => own(LoopSite::Teams(*id)),
            (Level::Serial | Level::Team, _) => None,
        };
        let league = league.filter(|_| by_team && chosen.league != 0);
        // The league's axes of a `distribute parallel for` tell a team's threads apart too.
        if let Some(team) =
            chosen.team.as_mut().filter(|it| league.is_some() && self.model[it.construct].form.has_distribute())
        {
            let Some(threads) = axis(LoopSite::Threads(team.construct)) else { return chosen };
            team.threads = threads;
        }
        chosen.league = league.unwrap_or(chosen.league);
        if let Some(team) = chosen.team.as_mut().filter(|team| by_thread && team.threads != 0) {
            let site = LoopSite::Threads(team.construct);
            team.threads = if team.construct == *id { own(site) } else { axis(site) }.unwrap_or(team.threads);
        }
        chosen
    }
}
