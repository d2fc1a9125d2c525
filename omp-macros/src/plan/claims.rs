//! Decides which accesses claim their elements as they run, because no proof covers them or one may fail.

use super::access::{Access, Analysis, Axis, Level, Levels, Polynomial, Protection, Term, axes_in};
use super::races::{self, MAX_LEVELS, Obstacle, Verdict};
use crate::check::{Construct, Form, Intent, Model};
use crate::parse::print::{Print, Serial};
use crate::parse::words::has_word;

/// How many protections a claim's word tells apart.
const MAX_PROTECTIONS: usize = 7;

/// The claims on one variable.
pub struct Claims<'a> {
    pub cause: Cause<'a>,
    /// By number.
    pub accesses: Vec<usize>,
    /// How many of their indices say which element is claimed.
    pub levels: usize,
    /// The fields that are claimed apart, if any are.
    pub fields: Vec<String>,
    /// Whether different teams or iterations of the launch make them, and whether different threads of a team do.
    pub in_league: bool,
    pub in_team: bool,
    /// Whether an iteration makes at most one, to write.
    pub is_once: bool,
    /// The protections among them, of which accesses with the same one do not conflict.
    pub protections: Vec<Protection>,
}

#[derive(Clone, Copy)]
pub enum Cause<'a> {
    /// `ompx_checked` says so.
    Clause,
    Obstacle(Obstacle<'a>),
    /// They are made only in a launch whose proof fails.
    FailedProof,
    /// They are made only in a debug build, to test `ompx_disjoint`.
    Promise,
}

/// The body whose accesses are planned.
#[derive(Clone, Copy)]
pub struct Body<'b, 'a> {
    pub construct: &'a Construct<'a>,
    pub level: Level,
    pub analysis: &'b Analysis<'a>,
    pub model: &'a Model<'a>,
}

impl<'a> Body<'_, 'a> {
    /// The claims that a verdict needs. `is_listed` if `ompx_checked` has the variable.
    pub fn claims(self, verdict: &Verdict<'a>, is_listed: bool) -> Option<Claims<'a>> {
        let accesses = self.accesses(&verdict.rivals);
        let cause = match verdict.obstacle {
            _ if accesses.is_empty() => return None,
            _ if is_listed => Cause::Clause,
            Some(obstacle) => Cause::Obstacle(obstacle),
            None if verdict.fields.is_empty() && self.is_decisive(verdict) => return None,
            None => Cause::FailedProof,
        };
        let levels = match (cause, accesses.iter().find_map(|it| it.coordinates())) {
            (_, Some(coordinates)) => coordinates.len(),
            _ if !verdict.fields.is_empty() => accesses[0].indices().len(),
            (Cause::FailedProof, _) => verdict.levels.len(),
            _ => self.telling_levels(&accesses).max(verdict.levels.len()),
        };
        Some(self.plan(cause, verdict.rivals.clone(), levels, verdict.fields.clone()))
    }

    /// The claims that test a promise, unless they could fail though it is kept. `numbers` are all accesses.
    pub fn promised(self, numbers: &[(usize, bool)]) -> Option<Claims<'a>> {
        // With a lock, a token or a barrier of their own, iterations can take turns at an element.
        const ORDERING: &[&str] = &["set", "test", "acquire", "sync_block", "Acquire", "AcqRel", "SeqCst"];
        let orders = |it: &Construct| it.form == Form::Flush || it.clauses.order.is_some();
        let launch = self.model.enclosing(Some(self.construct.id)).take_while(|it| it.form != Form::Target).last()?;
        let takes_turns = has_word(Serial.statements(launch.statements(self.model)), ORDERING)
            || self.model.constructs_in(launch).iter().any(orders);
        let rivals = races::rivals(self.analysis, numbers);
        let (accesses, fields) = (self.accesses(&rivals), races::fields(&self.accesses(&rivals)));
        let depth = accesses.first()?.indices().len();
        let is_exact = |it: &&Access| {
            it.indices().len() == depth
                && !it.is_indexed_further()
                && (!fields.is_empty() || it.field() == accesses[0].field())
        };
        // A further index may go to the element's own `Index`, which no claim can follow.
        let of_rows = || self.telling_levels(&accesses).min(self.known_levels(accesses[0]));
        let levels = accesses[0].coordinates().map_or_else(of_rows, <[_]>::len);
        (!takes_turns && levels == depth && accesses.iter().all(is_exact))
            .then(|| self.plan(Cause::Promise, rivals.clone(), levels, fields.clone()))
    }

    /// Why these claims could fail in a program that has no race.
    pub fn flaw(self, claims: &Claims) -> Option<String> {
        let comes_again = claims.accesses.len() > 1 || self.accesses(&claims.accesses)[0].context.repeats;
        let has_barrier = || has_word(Serial.statements(self.construct.statements(self.model)), &["sync_block"]);
        if self.construct.form == Form::Bare && claims.are_certain() && comes_again && has_barrier() {
            Some("`sync_block` does not end a thread's claims".to_owned())
        } else {
            (claims.are_certain() && claims.protections.len() > 1 + MAX_PROTECTIONS).then(|| {
                format!("it is used under more than {MAX_PROTECTIONS} of `atomic` and the names of `critical`")
            })
        }
    }

    fn accesses(&self, numbers: &[usize]) -> Vec<&Access<'a>> {
        numbers.iter().map(|&number| &self.analysis.accesses[number]).collect()
    }

    fn plan(self, cause: Cause<'a>, numbers: Vec<usize>, levels: usize, fields: Vec<String>) -> Claims<'a> {
        let (accesses, mut protections) = (self.accesses(&numbers), vec![Protection::None]);
        for access in &accesses {
            let protection = &access.context.concurrency.protection;
            protections.extend((!protections.contains(protection)).then(|| protection.clone()));
        }
        let is_once = matches!(accesses[..], [only] if only.intent == Intent::Write && !only.context.repeats)
            && self.level == Level::Flat
            && self.construct.phases.is_none();
        Claims {
            cause,
            in_league: accesses.iter().any(|it| it.context.concurrency.league != 0),
            in_team: accesses.iter().any(|it| it.context.concurrency.team.is_some()),
            accesses: numbers,
            levels,
            fields,
            is_once,
            protections,
        }
    }

    /// Whether a failure of the proof would show a race. Only a team's is relied on for that, since it has no
    /// second copy of its loop to make the claims in.
    fn is_decisive(self, verdict: &Verdict) -> bool {
        let forms = self.accesses(&verdict.forms);
        let strides = |it: &&Access| -> Vec<_> {
            let indices = it.affine(verdict.levels).into_iter().flatten().map(|index| &index.unguarded);
            indices.map(|index| index.clone() - index.stride(None)).collect()
        };
        let Some(first) = forms.first().map(strides) else { return true };
        let axes = first.iter().fold(0, |mask, index: &Polynomial| mask | index.axes());
        // A proof counts in `i64`, and fails on any larger number.
        let is_huge = |term: &Term| matches!(term, Term::Constant(it) if it.path.text().ends_with("MAX"));
        let may_call_the_user = |it: &&Access| {
            it.affine(verdict.levels).into_iter().flatten().any(|it| self.analysis.may_call_the_user(&it.unguarded))
        };
        self.level == Level::Team
            && !forms.iter().any(may_call_the_user)
            && !self.analysis.terms.iter().any(is_huge)
            && forms.iter().all(|it| it.context.doubt.is_none() && it.intent != Intent::Method && strides(it) == first)
            && (forms.len() == 1
                || (axes.count_ones() == 1 && forms.iter().all(|it| it.context.bounds == forms[0].context.bounds)))
    }

    /// The levels of indexing that the variable's declaration shows to be of rows.
    fn known_levels(self, Access { place, .. }: &Access) -> usize {
        if place.is_variable() { self.model[place.variable].nesting.max(1) } else { 1 }
    }

    /// The levels of indexing that are known to be of rows, or likely to tell iterations apart. The rest stay the
    /// user's, whose types need not be rows.
    fn telling_levels(self, accesses: &[&Access]) -> usize {
        let most = accesses.iter().map(|it| it.single_indices()).min().unwrap_or(1).clamp(1, MAX_LEVELS);
        let tells = |&levels: &usize| {
            let last = |it: &&Access| Some(it.affine(Levels(1 << (levels - 1)))?[0].unguarded.clone());
            let is_serial = |index: Polynomial| {
                let parallel = |it: &&Access| {
                    it.context.concurrency.league | it.context.concurrency.team.as_ref().map_or(0, |it| it.threads)
                };
                let is_fixed = |axis: usize| matches!(&self.analysis.axes[axis], Axis::Between { start, end, .. } if start.axes() | end.axes() == 0);
                accesses.iter().all(|it| parallel(it) & index.axes() == 0) && axes_in(index.axes()).all(is_fixed)
            };
            let has_same_start = |it: &&Access| {
                let pairs = it.written_indices().into_iter().zip(accesses[0].written_indices()).take(levels - 1);
                pairs.into_iter().all(|(ours, first)| self.model.is_same(ours, first))
            };
            !accesses.iter().all(|it| last(it).is_some_and(is_serial))
                || !(accesses.iter().all(|it| last(it) == last(&accesses[0])) || accesses.iter().all(has_same_start))
        };
        (2..=most).rev().find(tells).unwrap_or(1).max(self.known_levels(accesses[0]).min(most))
    }
}

impl Claims<'_> {
    /// Whether they are made in every launch of a release build.
    pub fn are_certain(&self) -> bool {
        matches!(self.cause, Cause::Clause | Cause::Obstacle(_))
    }

    pub fn position(&self, access: usize) -> Option<usize> {
        self.accesses.binary_search(&access).ok()
    }
}
