//! The axes of a body's loops and threads, and the phases between its barriers.

use std::collections::BTreeSet;

use syn::Pat;

use super::collector::Collector;
use super::{
    Affine, Axis, Bound, Dealing, Derivation, InnerLoop, Level, Literals, LoopSite, MAX_AXES, Polynomial, Teamwork,
    Term,
};
use crate::check::jumps::exits;
use crate::check::{Construct, ConstructId, Form, Role, Space, plain_name};
use crate::parse::Schedule;
use crate::parse::tree::{Expr, ForLoop, Kind, Pattern, Statement, all_within};

/// For each of a bare region's axes, the routines that give its variable and its extent.
const GRID: [(&str, &str); 6] = [
    ("block_id_x", "grid_dim_x"),
    ("block_id_y", "grid_dim_y"),
    ("block_id_z", "grid_dim_z"),
    ("thread_id_x", "block_dim_x"),
    ("thread_id_y", "block_dim_y"),
    ("thread_id_z", "block_dim_z"),
];

impl<'a> Collector<'a, '_> {
    /// Declares what sets the construct's own iterations apart.
    pub(super) fn own_axes(&mut self) {
        let Construct { form, nest, clauses, has_one_team, .. } = self.construct;
        let is_one = |extents: Option<(_, &[Expr])>, along: usize| {
            extents.is_some_and(|(_, all)| all.get(along).is_none_or(|extent| extent.as_integer() == Some(1)))
        };
        match (form, nest) {
            _ if self.level == Level::Serial => {}
            (_, Some(nest)) if let coordinates @ [_, ..] = nest.coordinates() => {
                for &variable in coordinates {
                    let axis = self.own_axis(Some(Literals { first: Some(0), ..Literals::default() }), true);
                    self.values.insert(variable, axis);
                }
            }
            (_, Some(nest)) => {
                for each in &nest.loops {
                    let axis = self.own_axis(each.counter.map(|_| literals(&each.space)), true);
                    self.values.extend(each.counter.map(|counter| (counter.variable, axis.counting(each.header))));
                    let chunks = each.space.chunks(&each.pattern.syntax).into_iter();
                    let declared = |(name, size)| Some((self.model.declared_as(each.pattern, name)?, size));
                    self.chunks.extend(chunks.filter_map(declared).collect::<Vec<_>>());
                }
            }
            (Form::Bare, None) => {
                for (depth, (number, count)) in GRID.into_iter().enumerate() {
                    let extents = if depth < 3 { clauses.sizes.num_teams } else { clauses.sizes.thread_limit };
                    self.own_routines(number, (count, Term::Extent(depth)), !is_one(extents, depth % 3));
                }
            }
            (Form::Teams, None) => {
                let is_parallel = !has_one_team && !is_one(clauses.sizes.num_teams, 0);
                self.own_routines("get_team_num", ("get_num_teams", Term::Teams), is_parallel);
            }
            (_, None) => self.own_routines("get_thread_num", ("get_num_threads", Term::Threads), true),
        }
    }

    /// `range` is `None` for a loop without a counter. With `is_parallel` false, there is one iteration.
    fn own_axis(&mut self, range: Option<Literals>, is_parallel: bool) -> Affine {
        let (depth, is_parallel) = (self.analysis.axes.len(), is_parallel && range.is_none_or(|it| it.len != Some(1)));
        self.analysis.axes.push(range.map_or(Axis::Opaque(depth), |range| Axis::Own { depth, range }));
        self.context.enclosing |= 1 << depth;
        let concurrency = &mut self.context.concurrency;
        *concurrency.team.as_mut().map_or(&mut concurrency.league, |team| &mut team.threads) |=
            u64::from(is_parallel) << depth;
        Affine::of(Polynomial::axis(depth))
    }

    fn own_routines(&mut self, number: &'static str, (count, extent): (&'static str, Term<'a>), is_parallel: bool) {
        let (axis, extent) = (self.own_axis(Some(Literals::default()), is_parallel), self.term(extent));
        self.routines.extend([(number, axis), (count, extent)]);
    }

    pub(super) fn is_in_block(&self) -> bool {
        self.context.concurrency.team.as_ref().is_some_and(|team| self.model[team.construct].form == Form::Parallel)
    }

    /// Enters a `parallel` block of a team.
    pub(super) fn threads(&mut self, block: &'a Construct<'a>) {
        let (limit, clauses) = (self.term(Term::ThreadLimit), &block.clauses.threads);
        let asked = clauses
            .number
            .map(|asked| self.affine(asked).and_then(|asked| self.derived(Derivation::Min, &limit, &asked)));
        let is_exact = clauses.conditions.is_empty() && !matches!(asked, Some(None));
        let end = asked.flatten().unwrap_or(limit);
        let dealing = Some(Dealing { form: Form::Parallel, schedule: None, only_for: None });
        let depth = self.context.enclosing.count_ones() as usize;
        let axis =
            self.axis(Axis::Between { start: Polynomial::default(), end: end.polynomial.clone(), depth, dealing });
        let threads = 1 << axis.unwrap_or(MAX_AXES);
        self.context.concurrency.team =
            Some(Teamwork { construct: block.id, threads, phases: BTreeSet::from([block.id]) });
        let Some(axis) = axis else { return };
        self.context.enclosing |= threads;
        self.routines.push(("get_thread_num", Affine::of(Polynomial::axis(axis))));
        self.routines.extend(is_exact.then(|| ("get_num_threads", end.clone())));
        let (at, offset, start) = (LoopSite::Threads(block.id), Polynomial::default(), Affine::constant(0));
        self.analysis.inner_loops.push(InnerLoop { at, written: None, axis, offset, start, end, ends_there: false });
        let is_false = |it: &&Expr| matches!(&it.bare().kind, Kind::Literal(syn::Lit::Bool(it)) if !it.value);
        if clauses.number.and_then(Expr::as_integer) == Some(1) || clauses.conditions.iter().any(is_false) {
            self.pin_thread(None);
        }
    }

    /// Notes that only the thread with this number, or else the first, runs the present code.
    pub(super) fn pin_thread(&mut self, filter: Option<&'a Expr>) {
        let thread = filter.map_or(Some(Affine::constant(0)), |filter| self.affine(filter)).map(|it| it.polynomial);
        let number = self.routines.iter().rev().find(|(name, _)| *name == "get_thread_num");
        if let Some(((_, value), at_least)) = number.zip(thread.filter(|thread| thread.axes() == 0)) {
            let below = at_least.clone() + Polynomial::constant(1);
            self.assume_bound(Bound { value: value.polynomial.clone(), at_least: Some(at_least), below: Some(below) });
        }
    }

    pub(super) fn pass_barrier(&mut self, id: ConstructId) {
        if let Some(team) = &mut self.context.concurrency.team {
            team.phases.retain(|_| self.is_branching);
            team.phases.insert(id);
        }
    }

    /// The barriers that may be the last one passed when a loop with this body goes round.
    fn last_barriers(&self, body: &'a [Statement]) -> Vec<ConstructId> {
        let is_barrier =
            |construct: &&Construct| matches!(construct.role, Role::Collective(_)) && construct.ends_in_barrier();
        let may_jump = all_within(body).iter().any(|expr| match &expr.kind {
            Kind::Break(..) | Kind::Continue(_) => true,
            Kind::Macro(invocation) => invocation.standard_name().is_none() || invocation.has_unread_tokens(),
            _ => false,
        });
        let is_sure = |statement: &Statement| {
            let construct = statement.as_expr().and_then(|expr| self.model.construct_at(expr));
            !may_jump && !statement.is_conditional() && construct.is_some_and(|it| is_barrier(&it))
        };
        let last_sure = body.iter().rposition(is_sure).unwrap_or(0);
        self.model.constructs_among(all_within(&body[last_sure..])).filter(is_barrier).map(|it| it.id).collect()
    }

    /// Visits a loop's body, which may run any number of times.
    pub(super) fn repeating(&mut self, body: &'a [Statement], visit: impl FnOnce(&mut Self)) {
        let barriers = self.is_in_block().then(|| self.last_barriers(body));
        let at_start = self.context.concurrency.team.as_mut().zip(barriers).map(|(team, barriers)| {
            team.phases.extend(barriers);
            team.phases.clone()
        });
        visit(self);
        if let Some((team, at_start)) = self.context.concurrency.team.as_mut().zip(at_start) {
            team.phases.extend(at_start);
        }
    }

    pub(super) fn serial_loop(&mut self, ForLoop { pattern, header, body, .. }: &'a ForLoop) {
        self.expr(header);
        let outer = self.context.clone();
        if self.loop_variable(pattern, header, None).is_none() {
            self.doubt(header);
        }
        let leaves = |jump: &&Expr| !matches!(jump.kind, Kind::Continue(None));
        exits(&body.statements).into_iter().find(leaves).into_iter().for_each(|jump| self.doubt(jump));
        self.context.repeats = true;
        self.repeating(&body.statements, |this| this.statements(&body.statements));
        self.leave(outer);
    }

    /// Enters the loops of a construct that deals their iterations out.
    pub(super) fn shared_loops(&mut self, construct: &'a Construct<'a>) {
        let loops = &construct.nest.as_ref().expect("it is a loop").loops;
        loops.iter().for_each(|each| self.expr(each.header));
        let (id, concurrency) = (construct.id, &mut self.context.concurrency);
        let is_among_teams = construct.form.has_distribute();
        match (construct.role, &mut concurrency.team) {
            (Role::Alone, _) => {}
            (Role::InTeam, team) => {
                let threads = Teamwork { construct: id, threads: 0, phases: BTreeSet::from([id]) };
                *team = construct.form.has_parallel().then_some(threads);
                concurrency.league = if is_among_teams { 0 } else { concurrency.league };
            }
            (_, team) => team.iter_mut().for_each(|team| team.threads = 0),
        }
        for each in loops {
            // Each team, and each thread of a block, works out its share for itself.
            let is_dealt = is_among_teams || matches!(construct.role, Role::Collective(_));
            let dealing = is_dealt.then(|| self.dealing(construct, each.header, loops.len()));
            let axis = match dealing {
                Some(None) => None,
                dealing => self.loop_variable(each.pattern, each.header, dealing.flatten()),
            };
            self.context.repeats = true;
            if axis.is_none() && (construct.role == Role::Alone || each.counter.is_some()) {
                self.doubt(each.header);
            }
            if construct.role != Role::Alone {
                let bit = 1 << axis.or_else(|| self.axis(Axis::Opaque(self.analysis.axes.len()))).unwrap_or(MAX_AXES);
                self.context.enclosing |= bit;
                let concurrency = &mut self.context.concurrency;
                let threads = concurrency.team.as_mut().filter(|_| !is_among_teams).map(|team| &mut team.threads);
                *threads.unwrap_or(&mut concurrency.league) |= bit;
            }
        }
    }

    /// `None` unless all that share the loop are sure to agree on it.
    fn dealing(&mut self, construct: &'a Construct<'a>, header: &'a Expr, depth: usize) -> Option<Dealing> {
        let Kind::Range { start: Some(start), end: Some(end), .. } = &header.bare().kind else { return None };
        let mut invariant = |expr| self.affine(expr).map(|it| it.polynomial).filter(|it| it.axes() == 0);
        invariant(start).and(invariant(end))?;
        let distribution = &construct.clauses.distribution;
        let schedule = match distribution.dist_schedule.or(distribution.schedule) {
            None | Some((_, Schedule::Auto)) => None,
            Some((_, Schedule::Runtime)) => return None,
            Some((_, Schedule::Even)) => Some(None),
            Some((_, Schedule::Chunks(chunk))) => Some(Some(invariant(chunk)?)),
        };
        let only_for = (depth > 1 || construct.form.has_parallel()).then_some(header.id);
        Some(Dealing { form: construct.form, schedule, only_for })
    }

    /// Enters `for i in a..b`, and gives its axis. A `min` in `b` sets further bounds.
    fn loop_variable(&mut self, pattern: &Pattern, header: &'a Expr, dealing: Option<Dealing>) -> Option<usize> {
        let Some(ident) = plain_name(&pattern.syntax) else { return self.count_variable(pattern, header) };
        let Kind::Range { start, is_inclusive, end } = &range_of(header).kind else { return None };
        let (variable, start) = (self.model.declared_as(pattern, ident)?, self.affine(start.as_deref()?)?);
        let candidates = self.upper_bounds(end.as_deref()?);
        let (ends_there, mut ends) = (candidates.len() == 1, candidates.into_iter().flatten().collect::<Vec<_>>());
        let first = &start.polynomial;
        let tile =
            ends.iter().position(|end| first.axes() != 0 && (end.polynomial.clone() - first.clone()).axes() == 0);
        let end = (!ends.is_empty()).then(|| ends.remove(tile.unwrap_or(0)))?;
        let past = |end: &Affine| end.polynomial.clone() + Polynomial::constant((*is_inclusive).into());
        let offset = if tile.is_some() { first.clone() } else { Polynomial::default() };
        let depth = self.context.enclosing.count_ones() as usize;
        let axis = self.axis(Axis::Between {
            start: first.clone() - offset.clone(),
            end: past(&end) - offset.clone(),
            depth,
            dealing,
        })?;
        let value = offset.clone() + Polynomial::axis(axis);
        for other in ends.iter().filter(|end| end.polynomial.axes() == 0) {
            let fixed = value.stride(None);
            self.assume_bound(Bound {
                value: value.clone() - fixed.clone(),
                at_least: None,
                below: Some(past(other) - fixed),
            });
        }
        let is_ragged = (first.clone() - offset.clone()).axes() | (past(&end) - offset.clone()).axes() != 0;
        if is_ragged || !ends_there || has_steps(header) {
            self.doubt(header);
        }
        self.context.enclosing |= 1 << axis;
        self.values.insert(variable, Affine::counter(axis, value, &start).counting(header));
        self.analysis.inner_loops.push(InnerLoop {
            at: LoopSite::For(header.id),
            written: Some((variable, range_of(header))),
            axis,
            offset,
            start,
            end,
            ends_there,
        });
        Some(axis)
    }

    /// Enters `for (i, item) in items.enumerate()`, and gives the axis of `i`.
    fn count_variable(&mut self, pattern: &Pattern, header: &'a Expr) -> Option<usize> {
        let (Pat::Tuple(pair), Kind::Method { receiver, name, .. }) = (&pattern.syntax, &header.bare().kind) else {
            return None;
        };
        let variable =
            self.model.declared_as(pattern, plain_name(pair.elems.first().filter(|_| name == "enumerate")?)?)?;
        let (start, end) = (Affine::constant(0), self.most_items(receiver).filter(|it| it.polynomial.axes() == 0)?);
        let (offset, depth) = (Polynomial::default(), self.context.enclosing.count_ones() as usize);
        let axis =
            self.axis(Axis::Between { start: offset.clone(), end: end.polynomial.clone(), depth, dealing: None })?;
        self.doubt(header);
        self.context.enclosing |= 1 << axis;
        self.values.insert(variable, Affine::counter(axis, Polynomial::axis(axis), &start));
        let at = LoopSite::Count(header.id);
        self.analysis.inner_loops.push(InnerLoop { at, written: None, axis, offset, start, end, ends_there: false });
        Some(axis)
    }

    /// The most items that an iterator has, or elements a row.
    fn most_items(&mut self, items: &'a Expr) -> Option<Affine> {
        match &items.bare().kind {
            Kind::Method { receiver, name, arguments, .. } => match (&*name.to_string(), &arguments[..]) {
                ("iter" | "iter_mut" | "into_iter" | "copied" | "cloned" | "rev", []) | ("map", [_]) => {
                    self.most_items(receiver)
                }
                ("zip", [other]) => self.most_items(receiver).or_else(|| self.most_items(other)),
                ("take", [count]) => self.affine(count),
                _ => None,
            },
            Kind::Borrow { place, .. } => self.most_items(place),
            Kind::Index(_, range) if matches!(range.bare().kind, Kind::Range { .. }) => self.most_items(range),
            Kind::Range { start, is_inclusive, end } => {
                let start = start.as_deref().map_or(Some(Affine::constant(0)), |start| self.affine(start))?;
                let len = self.affine(end.as_deref()?)?.polynomial - start.polynomial;
                Some(Affine::of(len + Polynomial::constant((*is_inclusive).into())))
            }
            Kind::Array(elements) => Some(Affine::constant(elements.len().try_into().ok()?)),
            _ => match self.model.variable(items).map(|it| (self.chunks.get(&it), self.definitions.get(&it))) {
                Some((Some(&size), _)) => self.affine(size),
                Some((_, Some(definition))) => self.most_items(definition.value),
                _ => self.length(items),
            },
        }
    }

    /// The values that `end` is the least of; `None` for one that is not affine.
    fn upper_bounds(&mut self, end: &'a Expr) -> Vec<Option<Affine>> {
        match (self.affine(end), &end.bare().kind) {
            (None, Kind::Method { receiver, name, arguments, .. }) if name == "min" && arguments.len() == 1 => {
                [self.upper_bounds(receiver), self.upper_bounds(&arguments[0])].concat()
            }
            (affine, _) => vec![affine],
        }
    }
}

fn has_steps(header: &Expr) -> bool {
    matches!(&header.bare().kind, Kind::Method { receiver, name, .. } if name == "step_by" || has_steps(receiver))
}

/// The range in a loop's header, of which `rev` and `step_by` give a part.
pub fn range_of(header: &Expr) -> &Expr {
    match &header.bare().kind {
        Kind::Method { receiver, name, arguments, .. }
            if (name == "rev" && arguments.is_empty()) || (name == "step_by" && arguments.len() == 1) =>
        {
            range_of(receiver)
        }
        _ => header.bare(),
    }
}

fn literals(space: &Space) -> Literals {
    match space {
        Space::Range(Expr { kind: Kind::Range { start, is_inclusive, end }, .. }) => {
            let [first, end] = [start, end].map(|bound| bound.as_deref().and_then(Expr::as_integer));
            let len =
                first.zip(end).and_then(|(first, end)| end.checked_sub(first)?.checked_add((*is_inclusive).into()));
            Literals { first, len, is_stepped: false }
        }
        Space::Adapted(inner, adapter, _) if *adapter == "rev" => literals(inner),
        Space::Adapted(_, adapter, _) if *adapter == "enumerate" => Literals { first: Some(0), ..Literals::default() },
        Space::Adapted(inner, adapter, _) => {
            Literals { is_stepped: *adapter == "step_by" || literals(inner).is_stepped, ..Literals::default() }
        }
        Space::Zip(first, _) => Literals { is_stepped: literals(first).is_stepped, ..Literals::default() },
        Space::Range(_) | Space::Counted(_) | Space::Parts(..) | Space::LanesOrCounted(..) => Literals::default(),
    }
}
