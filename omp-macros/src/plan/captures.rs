//! Decides what a body gets for each variable that it uses.

use std::collections::HashMap;

use proc_macro2::Span;
use syn::{Error, Result};

use super::access::{Access, Analysis, Level, Protection, Shape, Term};
use super::claims::{self, Claims};
use super::handover;
use super::mapping::{Mapping, Transfer, Treatment};
use super::proof::{Bounds, Key, Proof};
use super::races::{self, MAX_LEVELS, Verdict};
use crate::check::{Construct, ConstructId, Holds, Intent, Model, Place, Shows, Variable};
use crate::errors::Errors;
use crate::parse::Behaviour;
use crate::parse::tree::{Expr, Id, Kind};

/// The runtime's view of a variable.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum View {
    Read,
    /// The only thread may write it.
    Write,
    /// It is only indexed.
    Window,
    WindowMut,
    /// Many threads write its elements.
    Cells,
    /// Many threads write it, in turn.
    Guarded,
    Callable,
}

pub struct Capture<'a> {
    pub place: Place,
    pub view: View,
    pub verdict: Verdict<'a>,
    pub claims: Option<Claims<'a>>,
    /// The fewest indices that a key takes, so that no row is borrowed whose length another thread asks for.
    pub depth: usize,
    pub transfer: Transfer<'a>,
    pub keeping: Keeping,
    /// Whether the variable is a `&mut` that is not `mut` itself, and must be reborrowed.
    pub is_reborrowed: bool,
    /// Whether it is a reference, of which the only thread gets a copy.
    pub is_rebound: bool,
    /// Whether it is a raw pointer that threads read where it is.
    pub is_address: bool,
}

/// What becomes of the body's changes to a variable that it takes whole.
#[derive(Clone, Copy)]
pub enum Keeping {
    Kept,
    /// The body has a copy, as a clause or the signature says.
    Copy,
    /// It has a copy of a scalar, as `defaultmap` says.
    UnlessScalar,
    /// No clause says, so a change to a scalar would be lost, and must not compile. With the first assignment.
    Unlisted(Option<Span>),
}

/// How the body makes one access.
#[derive(Default)]
pub struct Served {
    /// `None` if it stays as it is.
    pub capture: Option<usize>,
    pub writes: bool,
    pub key: Option<Key>,
    /// Whether it asks for the length of a row whose elements other threads write.
    pub is_row_length: bool,
    /// Whether it is made atomic, as [`handover`] tells.
    pub is_relaxed: bool,
}

/// Where an `atomic` acts on a variable that many threads write.
#[derive(Clone, Copy)]
pub enum AtomicPlace {
    Variable,
    Referent,
    /// Or the part of it that its access goes on to.
    Element,
}

pub struct Captures<'a> {
    pub construct: &'a Construct<'a>,
    pub level: Level,
    pub analysis: Analysis<'a>,
    pub all: Vec<Capture<'a>>,
    /// For each access.
    pub served: Vec<Served>,
    pub proof: Proof,
    /// With the number of the access.
    pub atomics: HashMap<ConstructId, (usize, AtomicPlace)>,
    numbers: HashMap<Id, usize>,
}

impl View {
    pub fn writes(self) -> bool {
        matches!(self, Self::Write | Self::WindowMut) || self.is_shared_out()
    }

    pub fn is_shared_out(self) -> bool {
        matches!(self, Self::Cells | Self::Guarded)
    }
}

impl<'a> Captures<'a> {
    /// With `keeps_scalars`, the construct has nothing of its own to lose.
    pub fn new(
        construct: &'a Construct<'a>,
        level: Level,
        analysis: Analysis<'a>,
        mapping: &mut Mapping<'a>,
        keeps_scalars: bool,
        errors: &mut Errors,
    ) -> Self {
        let captures = Self {
            construct,
            level,
            all: Vec::new(),
            served: analysis.accesses.iter().map(|_| Served::default()).collect(),
            proof: Proof::default(),
            atomics: HashMap::new(),
            numbers: analysis.accesses.iter().enumerate().map(|(number, access)| (access.id, number)).collect(),
            analysis,
        };
        let mut server = Server { captures, model: mapping.model, mapping, errors };
        if level == Level::Serial {
            server.serve_one_thread();
        } else {
            server.serve_writes();
            server.serve_reads();
            server.check_accesses();
        }
        server.transfer(keeps_scalars);
        server.captures
    }

    pub fn capture_of(&self, number: usize) -> Option<&Capture<'a>> {
        self.served[number].capture.map(|index| &self.all[index])
    }

    /// How many parts an index of the capture has, if they are written out as `[i, j]`.
    pub fn rank(&self, capture: usize) -> Option<usize> {
        self.accesses_of(capture).find_map(|(access, _)| Some(access.coordinates()?.len()))
    }

    /// The claims that an access takes part in, and its position among theirs.
    pub fn claim_of(&self, number: usize) -> Option<(&Claims<'a>, usize)> {
        let claims = self.capture_of(number)?.claims.as_ref()?;
        Some((claims, claims.position(number)?))
    }

    /// The captures that have claims, by number.
    pub fn claims(&self) -> impl Iterator<Item = (usize, &Claims<'a>)> {
        self.all.iter().enumerate().filter_map(|(index, capture)| Some((index, capture.claims.as_ref()?)))
    }

    /// The number of the access with this id, if it has a capture.
    pub fn served_access(&self, id: Id) -> Option<usize> {
        self.numbers.get(&id).copied().filter(|&number| self.served[number].capture.is_some())
    }

    pub fn accesses_of(&self, capture: usize) -> impl Iterator<Item = (&Access<'a>, &Served)> {
        self.analysis.accesses.iter().zip(&self.served).filter(move |(_, served)| served.capture == Some(capture))
    }

    pub fn find(&self, place: &Place, views: &[View]) -> Option<usize> {
        self.all.iter().position(|capture| capture.place == *place && views.contains(&capture.view))
    }

    /// The capture that `expr` is, with nothing more.
    pub fn exactly(&self, expr: &Expr) -> Option<(usize, View)> {
        let number = self.served_access(expr.bare().id)?;
        let (index, capture) = (self.served[number].capture?, self.capture_of(number)?);
        (capture.place == self.analysis.accesses[number].place).then_some((index, capture.view))
    }

    /// The same, if no thread can change its value, or with `is_length` its length.
    pub fn steady(&self, expr: &Expr, is_length: bool) -> Option<(usize, View)> {
        self.exactly(expr)
            .filter(|&(_, view)| view == View::Read || (is_length && matches!(view, View::Window | View::Cells)))
    }

    /// The captures that threads write in the body of a construct.
    pub fn written_in(&self, construct: ConstructId) -> impl Iterator<Item = usize> {
        let is_used =
            move |&capture: &usize| self.accesses_of(capture).any(|(it, _)| it.context.constructs.contains(&construct));
        (0..self.all.len()).filter(|&capture| self.all[capture].view.is_shared_out()).filter(is_used)
    }

    /// The macros that must be the language's own: another of that name could take apart the code that
    /// reaches what threads write, or jump past a barrier.
    pub fn trusted_macros(&self) -> impl Iterator<Item = Id> {
        let written =
            (0..self.served.len()).filter(|&it| self.capture_of(it).is_some_and(|it| it.view.is_shared_out()));
        let around = written.flat_map(|number| &self.analysis.accesses[number].context.macros);
        around.map(|&(id, _)| id).chain(self.analysis.macros_in_blocks.iter().copied())
    }
}

/// What keeps the accesses to a written variable apart.
type Outcome<'a> = (Verdict<'a>, Option<Claims<'a>>);

struct Server<'a, 's> {
    captures: Captures<'a>,
    model: &'a Model<'a>,
    mapping: &'s mut Mapping<'a>,
    errors: &'s mut Errors,
}

impl<'a> Server<'a, '_> {
    fn accesses(&self) -> &[Access<'a>] {
        &self.captures.analysis.accesses
    }

    fn variable(&self, place: &Place) -> &'a Variable {
        &self.model[place.variable]
    }

    fn within(&self, place: &Place) -> Vec<usize> {
        (0..self.accesses().len()).filter(|&number| place.contains(&self.accesses()[number].place)).collect()
    }

    fn add(&mut self, place: &Place, view: View) -> usize {
        let is_callable = self.variable(place).holds == Holds::Callable && self.mapping.crosses();
        let view = if is_callable { View::Callable } else { view };
        self.captures.find(place, &[view]).unwrap_or_else(|| {
            if matches!(view, View::Read | View::Write | View::Guarded) {
                self.errors.keep(self.mapping.use_whole(place));
            }
            self.captures.all.push(Capture {
                place: place.clone(),
                view,
                verdict: Verdict::default(),
                claims: None,
                depth: 0,
                transfer: Transfer::default(),
                keeping: Keeping::Kept,
                is_reborrowed: false,
                is_rebound: false,
                is_address: false,
            });
            self.captures.all.len() - 1
        })
    }

    fn serve_one_thread(&mut self) {
        // A variable that is not `mut` can be written through a `&mut` in one of its fields, but not borrowed whole.
        let is_through_field = |it: &&Access| {
            it.intent == Intent::Write && !it.place.is_variable() && !self.variable(&it.place).may_write()
        };
        let split: Vec<_> = self.accesses().iter().filter(is_through_field).map(|it| it.place.variable).collect();
        let anchor = |it: &Access| {
            if split.contains(&it.place.variable) { it.place.clone() } else { self.mapping.anchor(&it.place) }
        };
        for place in outermost(self.accesses().iter().map(anchor)) {
            let numbers = self.within(&place);
            let accesses = || numbers.iter().map(|&number| &self.accesses()[number]);
            let writes = accesses().any(|access| self.writes_alone(access));
            let is_sectioned = self.mapping.section(&place).is_some();
            // A field that is used apart from its variable is borrowed through the reference that it may be.
            let is_split = !place.is_variable() && self.mapping.treatment(&place) != Treatment::Private;
            let is_only_indexed =
                accesses().all(|it| it.place == place && !it.is_whole()) && accesses().any(Access::is_indexed);
            let is_window = ((is_sectioned || is_split || self.mapping.may_be_partly_present(&place))
                && is_only_indexed)
                || (is_sectioned && accesses().all(Access::is_length));
            let view = match (is_window, writes) {
                (true, true) => View::WindowMut,
                (true, false) => View::Window,
                (false, true) => View::Write,
                (false, false) => View::Read,
            };
            // The access that makes it whole is the one to point at.
            let name = accesses().find(|it| it.is_whole()).map_or(place.name.clone(), |it| it.place.name.clone());
            let capture = Some(self.add(&Place { name, ..place }, view));
            numbers
                .into_iter()
                .for_each(|number| self.captures.served[number] = Served { capture, writes, ..Served::default() });
        }
    }

    fn writes_alone(&self, access: &Access) -> bool {
        let variable = self.variable(&access.place);
        match access.intent {
            Intent::Write => variable.holds != Holds::Shared,
            Intent::Method => variable.may_write(),
            // Passing a `&mut` on reborrows it.
            Intent::Read if access.is_whole() && access.place.is_variable() => {
                let is_returned = self.mapping.entry(&access.place).is_some_and(|entry| entry.kind.copies_back());
                variable.holds == Holds::Exclusive || (is_returned && variable.may_write())
            }
            Intent::Read => false,
        }
    }

    fn is_promised(&self, access: &Access) -> bool {
        let promises = access.context.constructs.iter().flat_map(|&id| &self.model[id].clauses.promises);
        promises.flat_map(|(_, items)| items).any(|item| item.place.contains(&access.place))
    }

    fn is_listed_as_checked(&self, access: &Access) -> bool {
        let around = access.context.constructs.iter().map(|&id| &self.model[id]);
        let constructs = around.chain(self.model.enclosing(self.captures.construct.parent));
        constructs.flat_map(|it| &it.clauses.checked).any(|item| item.place.contains(&access.place))
    }

    /// A method is taken to write only where it could, and where that could be no race.
    fn writes_among_others(&self, access: &Access) -> bool {
        let is_safe = || {
            access.context.concurrency.protection != Protection::None
                || self.is_promised(access)
                || ((self.is_listed_as_checked(access) || access.is_for_effect) && access.is_indexed())
                || races::is_alone(access)
                || races::levels_needed(access).is_some()
        };
        access.intent == Intent::Write
            || (access.intent == Intent::Method && self.variable(&access.place).may_write() && is_safe())
    }

    fn serve_writes(&mut self) {
        let mut writes: Vec<_> = self.accesses().iter().map(|access| self.writes_among_others(access)).collect();
        let written =
            self.accesses().iter().zip(&writes).filter(|(_, writes)| **writes).map(|(it, _)| it.place.clone());
        for place in outermost(written) {
            let numbers = self.within(&place);
            let accesses = || numbers.iter().map(|&number| &self.accesses()[number]);
            let is_sure = accesses().any(|access| access.intent == Intent::Write);
            let is_likely = accesses().any(|access| access.is_for_effect);
            let is_row = accesses().all(|access| access.place == place) && accesses().any(Access::is_indexed);
            let is_listed = accesses().any(|access| self.is_listed_as_checked(access));
            let judge = |writes: &[bool]| self.judge(&place, &numbers, writes, is_row, is_listed);
            let mut outcome = judge(&writes);
            let by_rows = (is_row && !matches!(outcome, Ok((_, None))) && is_sure)
                .then(|| self.judge_apart_from_lengths(&place, &numbers, &writes, is_listed));
            let (mut lengths, mut depth) = (Vec::new(), 0);
            if let Some((verdict, found)) = by_rows.flatten() {
                (outcome, (lengths, depth)) = (Ok(verdict), found);
            }
            let is_handed_over = is_sure
                && outcome.is_err()
                && handover::is_handed_over(self.captures.construct, &Vec::from_iter(accesses()), self.model);
            let (verdict, claims) = match outcome {
                _ if is_handed_over => Outcome::default(),
                Err(_) if !is_sure && !is_listed => continue,
                Ok((_, Some(Claims { cause: claims::Cause::Obstacle(_), .. }))) if !is_sure && !is_likely => continue,
                Ok(outcome) => outcome,
                // A method that would race if it wrote is taken to read, which rustc then confirms.
                Err(_) => {
                    let is_guess = |&number: &usize| writes[number] && self.accesses()[number].intent == Intent::Method;
                    let guesses: Vec<_> = numbers.iter().copied().filter(is_guess).collect();
                    guesses.iter().for_each(|&guess| writes[guess] = false);
                    for guess in guesses {
                        writes[guess] = true;
                        writes[guess] = judge(&writes).is_ok();
                    }
                    let outcome = judge(&writes);
                    self.errors.keep(outcome).unwrap_or_default()
                }
            };
            let capture = self.add(&place, if is_row { View::Cells } else { View::Guarded });
            for &number in &numbers {
                let writes =
                    writes[number] || claims.as_ref().is_some_and(|it| self.may_claim_to_write(number, &numbers, it));
                let is_row_length = lengths.contains(&number);
                let is_relaxed = is_handed_over && !handover::is_atomic(&self.accesses()[number]);
                self.captures.served[number] =
                    Served { capture: Some(capture), writes, key: None, is_row_length, is_relaxed };
            }
            let capture = &mut self.captures.all[capture];
            (capture.verdict, capture.claims, capture.depth) = (verdict, claims, depth);
        }
    }

    /// Leaves out the likes of `y[0].len()`, if all other accesses go on to the rows' elements, and so leave their
    /// lengths alone. It also gives those that it has left out, and how many indices the keys of the others must take.
    fn judge_apart_from_lengths(
        &self,
        place: &Place,
        numbers: &[usize],
        writes: &[bool],
        is_listed: bool,
    ) -> Option<(Outcome<'a>, (Vec<usize>, usize))> {
        let access = |&number: &usize| &self.accesses()[number];
        let (lengths, others): (Vec<_>, Vec<_>) = numbers.iter().partition(|it| access(it).asks_row_length());
        let depth = lengths.iter().map(|it| access(it).single_indices() + 1).max().filter(|&it| it <= MAX_LEVELS)?;
        let (verdict, mut claims) = self.judge(place, &others, writes, true, is_listed).ok()?;
        let rivals = claims.as_ref().map_or(&verdict.rivals, |claims| &claims.accesses);
        let is_keyed = |it: &usize| {
            rivals.contains(it) && access(it).coordinates().is_none() && access(it).single_indices() >= depth
        };
        others.iter().all(|it| is_keyed(it) || access(it).is_length()).then_some(())?;
        claims.iter_mut().for_each(|claims| claims.levels = claims.levels.max(depth));
        Some(((verdict, claims), (lengths, depth)))
    }

    /// Whether a method's claim can be as rustc finds that it needs it: all that it could meet must make claims too.
    fn may_claim_to_write(&self, number: usize, all: &[usize], claims: &Claims) -> bool {
        let (access, is_claimed) = (&self.accesses()[number], |it: usize| claims.position(it).is_some());
        let is_covered = |&other: &usize| {
            let it = &self.accesses()[other];
            is_claimed(other)
                || it.is_length()
                || it.asks_extent()
                || self.is_promised(it)
                || !races::can_meet(access, it)
        };
        access.intent == Intent::Method
            && self.variable(&access.place).may_write()
            && claims.are_certain()
            && is_claimed(number)
            && all.iter().all(is_covered)
    }

    fn judge(
        &self,
        place: &Place,
        numbers: &[usize],
        writes: &[bool],
        is_row: bool,
        is_listed: bool,
    ) -> Result<Outcome<'a>> {
        if let Some(whole) = self.accesses().iter().find(|it| it.place.contains(place) && it.place != *place) {
            let advice = "name the fields that are read, or copy them to variables first";
            let message = format!("data race: `{}` is used whole while threads write `{place}`; {advice}", whole.place);
            return Err(Error::new(whole.place.span(), message));
        }
        let within = || numbers.iter().map(|&number| &self.accesses()[number]);
        let is_shared = |it: &&Access| !races::is_alone(it) && !self.is_promised(it);
        let is_indexed = within().filter(is_shared).any(|it| it.place == *place && it.is_indexed());
        if let Some(field) = within().filter(is_shared).find(|it| is_indexed && it.place != *place) {
            let advice = "copy it to a variable before the loop";
            let message = format!("`{}` is used while threads write the elements of `{place}`; {advice}", field.place);
            return Err(Error::new(field.place.span(), message));
        }
        let Captures { construct, level, ref analysis, .. } = self.captures;
        let has_coordinates = numbers.iter().any(|&number| analysis.accesses[number].coordinates().is_some());
        let is_about_shape = |it: &Access| is_row && (it.is_length() || (has_coordinates && it.asks_extent()));
        let uses = numbers.iter().filter(|&&number| !is_about_shape(&analysis.accesses[number]));
        let uses: Vec<_> = uses.map(|&number| (number, writes[number])).collect();
        let judged: Vec<_> =
            uses.iter().copied().filter(|&(it, _)| !self.is_promised(&analysis.accesses[it])).collect();
        let verdict = races::judge(analysis, &judged)?;
        let problem = if self.is_teams_partial_result(place) {
            "is the team's part of a `reduction`, which only its first thread has; \
             list it in a `reduction` on the `parallel` construct too"
        } else if !is_row && !verdict.rivals.is_empty() {
            "is written both whole and by index; bind the part that is indexed to a variable first"
        } else if !races::have_one_rank(verdict.rivals.iter().map(|&it| &analysis.accesses[it])) {
            "is written by threads, so all its indices must have as many parts"
        } else {
            let body = claims::Body { construct, level, analysis, model: self.model };
            let is_tested = is_row && verdict.rivals.is_empty() && judged.len() < uses.len();
            let claims = if is_tested { body.promised(&uses) } else { body.claims(&verdict, is_listed) };
            if let Some(flaw) = claims.as_ref().and_then(|claims| body.flaw(claims)) {
                let advice = format!("promise that it has no race with `unsafe(ompx_disjoint({place}))`");
                return Err(Error::new(
                    place.span(),
                    format!("`{place}` cannot be checked as it runs, since {flaw};\n{advice}"),
                ));
            }
            return Ok(match claims {
                Some(claims) if claims.are_certain() => (Verdict::default(), Some(claims)),
                claims => (verdict, claims),
            });
        };
        Err(Error::new(place.span(), format!("`{place}` {problem}")))
    }

    fn is_teams_partial_result(&self, place: &Place) -> bool {
        let mut privates =
            self.model.enclosing(self.captures.construct.parent).flat_map(|outer| &outer.clauses.privates);
        self.captures.level == Level::Team
            && privates.any(|it| it.reduction().is_some() && it.copy == Some(place.variable))
    }

    /// A team's threads read its variables as they are.
    fn unserved(&self) -> Vec<usize> {
        let is_unserved = |&number: &usize| self.captures.served[number].capture.is_none();
        (0..self.accesses().len()).filter(|number| self.captures.level != Level::Team && is_unserved(number)).collect()
    }

    /// What threads write, through their views or through the loop's items.
    fn written(&self) -> impl Iterator<Item = Place> {
        let loops = self.captures.construct.nest.iter().flat_map(|nest| &nest.loops);
        let rows = loops.flat_map(|each| each.space.rows()).filter(|&(_, is_exclusive)| is_exclusive);
        let views = self.captures.all.iter().filter(|it| it.view.is_shared_out()).map(|it| it.place.clone());
        views.chain(rows.filter_map(|(row, _)| self.model.leading_place(row.without_deref())))
    }

    fn serve_reads(&mut self) {
        for number in self.unserved() {
            let access @ Access { place, .. } = &self.accesses()[number];
            let variable = self.variable(place);
            let is_short = place.is_variable() && variable.shows == Shows::ShortArray && !variable.is_reference();
            let is_sectioned = self.mapping.section(place).is_some();
            if (access.is_indexed() && (is_sectioned || !is_short)) || (access.is_length() && is_sectioned) {
                self.captures.served[number].capture = Some(self.add(&place.clone(), View::Window));
            }
        }
        self.captures.proof = Proof::new(&self.captures);
        self.captures.proof.terms.clone().into_iter().for_each(|term| self.serve_term(term));
        for number in self.unserved() {
            let access = &self.accesses()[number];
            let (place, anchor) = (access.place.clone(), self.mapping.anchor(&access.place));
            let is_split = self.written().any(|written| anchor.overlaps(&written));
            // Each thread of a team may read a number for itself only if no `Deref` leads to it.
            let is_number = self.captures.level == Level::League && access.intent == Intent::Read && access.is_whole();
            let known = self.captures.find(&place, &[if access.is_length() { View::Window } else { View::Read }]);
            let capture =
                known.unwrap_or_else(|| self.add(if is_split || is_number { &place } else { &anchor }, View::Read));
            self.captures.served[number].capture = Some(capture);
        }
        for number in 0..self.accesses().len() {
            self.captures.served[number].key = Key::new(&self.captures, number);
        }
        self.captures.proof.bounds = Bounds::all(&self.captures);
    }

    fn serve_term(&mut self, term: usize) {
        let is_written =
            |place: &Place| self.captures.all.iter().any(|it| it.view.is_shared_out() && it.place.overlaps(place));
        match &self.captures.analysis.terms[term] {
            Term::Value(place) if is_written(place) => {
                let message =
                    format!("an index depends on `{place}`, which threads write; copy it to a variable first");
                self.errors.at(place.span(), message);
            }
            _ if self.captures.level == Level::Team => {}
            Term::Value(place) => _ = self.add(&place.clone(), View::Read),
            Term::Length(place) if self.captures.find(place, &[View::Cells, View::Guarded]).is_none() => {
                self.add(&place.clone(), View::Window);
            }
            _ => {}
        }
    }

    /// Refuses the accesses to what threads write that no view can give.
    fn check_accesses(&mut self) {
        for (number, access) in self.captures.analysis.accesses.iter().enumerate() {
            let Some(capture) = self.captures.capture_of(number).filter(|capture| capture.view.is_shared_out()) else {
                continue;
            };
            let place = &access.place;
            if access.context.macros.iter().any(|(_, is_standard)| !is_standard) {
                let advice = "bind the part that it needs with `let` first";
                self.errors
                    .at(place.span(), format!("threads write `{place}`, so it cannot be used in this macro; {advice}"));
            }
            let (Protection::Atomic, Some(&id)) =
                (&access.context.concurrency.protection, access.context.constructs.last())
            else {
                continue;
            };
            let whole = self.model[id].atomic.as_ref().expect("only an `atomic` gives that protection").place.bare();
            let is_access = |expr: &Expr| access.syntax.is_some_and(|syntax| syntax.id == expr.bare().id);
            let located = match (capture.view, &whole.kind) {
                (View::Guarded, _) if capture.place != *place || access.is_indexed() => None,
                (View::Guarded, Kind::Deref(inner)) if is_access(inner) => Some(AtomicPlace::Referent),
                (View::Guarded, _) => is_access(whole).then_some(AtomicPlace::Variable),
                _ => {
                    let is_whole = access.continuation.last().map_or(is_access(whole), |last| last.id == whole.id);
                    (is_whole && access.is_indexed()).then_some(AtomicPlace::Element)
                }
            };
            match located {
                Some(located) => _ = self.captures.atomics.insert(id, (number, located)),
                None => self.errors.at(
                    place.span(),
                    "`atomic` works on a variable, a field of one, or an element of a slice, array or `Vec` or a part of that; \
                     use `critical` here",
                ),
            }
        }
    }

    fn transfer(&mut self, keeps_scalars: bool) {
        for index in 0..self.captures.all.len() {
            let Capture { place, view, .. } = &self.captures.all[index];
            let (place, view, variable) = (place.clone(), *view, self.variable(place));
            let keeping = self.keeping(index, keeps_scalars);
            let is_variable =
                view == View::Read || (view == View::Write && matches!(keeping, Keeping::Copy | Keeping::UnlessScalar));
            let transfer = (view != View::Callable).then(|| self.mapping.transfer(&place, is_variable, view.writes()));
            let transfer = transfer.and_then(|transfer| self.errors.keep(transfer)).unwrap_or_default();
            let is_plain_variable = place.is_variable() && !transfer.is_on_device;
            let is_reference = match view {
                View::Read => variable.holds == Holds::Shared,
                View::Write => variable.is_reference() || !variable.is_mut,
                View::Window | View::WindowMut | View::Cells | View::Guarded | View::Callable => false,
            };
            let capture = &mut self.captures.all[index];
            capture.is_reborrowed =
                matches!(view, View::Write | View::Guarded) && is_plain_variable && !variable.is_mut;
            capture.is_address =
                view == View::Read && is_plain_variable && variable.holds == Holds::Address && !self.mapping.crosses();
            capture.is_rebound = self.captures.level == Level::Serial && is_plain_variable && is_reference;
            (capture.transfer, capture.keeping) = (transfer, keeping);
        }
    }

    fn keeping(&self, capture: usize, keeps_scalars: bool) -> Keeping {
        let place = &self.captures.all[capture].place;
        let accesses = || self.captures.accesses_of(capture).map(|(access, _)| access);
        let is_result =
            |it: &Access| matches!(it.shape, Shape::Result) || it.context.concurrency.protection == Protection::Atomic;
        match (self.mapping.treatment(place), self.mapping.default_map(place, true)) {
            (Treatment::OnDevice | Treatment::Private | Treatment::Value, _) => Keeping::Copy,
            (Treatment::Mapped, _) | (_, Behaviour::Map(_) | Behaviour::Present) => Keeping::Kept,
            _ if keeps_scalars || !place.is_variable() || accesses().any(is_result) => Keeping::Kept,
            (_, Behaviour::Default) if self.variable(place).is_mut && !self.variable(place).is_reference() => {
                Keeping::Unlisted(accesses().find(|it| it.intent == Intent::Write).map(|it| it.place.span()))
            }
            (_, Behaviour::Default | Behaviour::FirstPrivate | Behaviour::None) => Keeping::UnlessScalar,
        }
    }
}

/// The places that lie in no other, each once.
fn outermost(places: impl Iterator<Item = Place>) -> Vec<Place> {
    let mut found: Vec<Place> = Vec::new();
    for place in places {
        if !found.iter().any(|known| known.contains(&place)) {
            found.retain(|known| !place.contains(known));
            found.push(place);
        }
    }
    found
}
