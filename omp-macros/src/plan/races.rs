//! Decides whether the accesses to one written variable can race.
//!
//! What is plainly a race is a compile error. What depends on strides and extents is left as a proof for each
//! launch to make, and what no proof can follow is left to [claims](super::claims). Accesses that the same threads
//! make in the same way are judged as one group, so that the proof's size grows with their number, and not with
//! that of their pairs.

use std::collections::HashSet;
use std::ops::Range;

use syn::Error;

use super::access::{Access, Analysis, Axis, Concurrency, Index, Levels, Literals, Polynomial, Protection, axes_in};
use crate::check::Intent;
use crate::parse::tree::Expr;

pub const MAX_LEVELS: usize = 4;

/// What is wrong, and the safe ways out.
type Race = (&'static str, &'static str);

const WITH_ITSELF: Race = (
    "several threads could write the same part of",
    "write at an index that differs for each iteration (`y[i]`, `u[i * n + j]`, `y[places[i]]`),\n\
     loop over `iter_mut` or `chunks_mut`, use `reduction`, `atomic` or `critical`",
);
const ALL_OF_IT: Race = (
    "several threads could write all of",
    "to combine their values, list it in a `reduction`, or write it under `atomic` or `critical`;\n\
     for a scratch value, declare it inside the loop; for a slice, write at an index that differs for each iteration",
);
const TOO_DEEP: Race = (
    "the first 4 levels of indexing do not tell the threads apart in",
    "put the parallel loop variables in those levels, flatten the array",
);
const IN_A_FIELD: Race = (
    "an index after a field does not tell the threads apart in",
    "borrow that field with `let` before the parallel loop, and index the borrow",
);
const WITH_ANOTHER: Race = (
    "this could touch what another thread writes of",
    "read one array and write another, or part the two with a second loop or a `barrier`,\n\
     put both under `atomic` or under one `critical`",
);

#[derive(Default)]
pub struct Verdict<'a> {
    /// The accesses, by number, that can be made at the same time as one that they would race with.
    pub rivals: Vec<usize>,
    /// The fields that those take of their elements, if the fields keep some of them apart.
    pub fields: Vec<String>,
    /// What no proof can follow. With one, the rest is empty.
    pub obstacle: Option<Obstacle<'a>>,
    /// The levels of indexing that tell the iterations apart.
    pub levels: Levels,
    /// One access for each index form that the launch must prove apart from others.
    pub forms: Vec<usize>,
    pub meetings: Vec<Meeting>,
}

#[derive(Clone, Copy)]
pub enum Obstacle<'a> {
    /// A term of an index.
    Term(&'a Expr),
    /// A condition, loop or jump, without which two accesses would meet.
    Control(&'a Expr),
}

/// Why there is no proof.
enum Failure<'a> {
    Race(Error),
    Obstacle(Obstacle<'a>),
    /// Two accesses meet at these levels, but differ at the next.
    TooShallow,
}

/// Two runs of [`Verdict::forms`], which may reach one element only where all `parallel` axes are equal.
pub struct Meeting {
    pub writes: Range<usize>,
    pub others: Range<usize>,
    pub parallel: u64,
}

struct Group<'g> {
    concurrency: &'g Concurrency,
    writes: bool,
    field: Option<String>,
    members: Vec<usize>,
}

/// The axes that must be equal for two accesses to be in one thread, among those that can run at once.
fn parallel(a: &Concurrency, b: &Concurrency) -> u64 {
    if a.protection == b.protection && a.protection != Protection::None {
        return 0;
    }
    let threads = match (&a.team, &b.team) {
        (Some(a), Some(b)) if a.construct == b.construct && !a.phases.is_disjoint(&b.phases) => a.threads | b.threads,
        _ => 0,
    };
    let pinned = a.pins.iter().filter(|pin| b.pins.contains(pin)).fold(0, |mask, (axis, _)| mask | 1 << axis);
    (a.league | b.league | threads) & !pinned
}

/// Whether two threads can make these accesses at the same time.
pub fn can_meet(a: &Access, b: &Access) -> bool {
    parallel(&a.context.concurrency, &b.context.concurrency) != 0
}

/// Whether only one thread at a time can make this access.
pub fn is_alone(access: &Access) -> bool {
    is_for_one(&access.context.concurrency)
}

/// Whether only one thread at a time runs such code.
pub fn is_for_one(code: &Concurrency) -> bool {
    parallel(code, code) == 0
}

/// Whether it is sure to be made as it was analysed, by a thread of its own for each value of its parallel axes.
pub fn is_sure(access: &Access, analysis: &Analysis) -> bool {
    let is_dealt = |axis: usize| matches!(analysis.axes.get(axis), Some(Axis::Between { dealing: Some(_), .. }) | None);
    access.is_certain() && access.intent != Intent::Method && !axes_in(access.context.enclosing).any(is_dealt)
}

/// Whether those that write out their indices as `[i, j]` all have as many.
pub fn have_one_rank<'a>(accesses: impl Iterator<Item = &'a Access<'a>>) -> bool {
    HashSet::<usize>::from_iter(accesses.filter_map(|it| Some(it.coordinates()?.len()))).len() <= 1
}

/// The levels that all of these accesses index with affine parts of `[i, j]`, if they do so index.
fn affine_coordinates(accesses: &[&Access]) -> Option<Levels> {
    let count = accesses.first()?.coordinates()?.len();
    let is_affine = |&level: &usize| accesses.iter().all(|it| it.affine(Levels(1 << level)).is_some());
    Some(Levels(Levels::first(count).each().filter(is_affine).fold(0, |mask, level| mask | 1 << level)))
}

/// Whether a write's indices at these levels name all its parallel axes.
fn names_its_axes(write: &Access, levels: Levels) -> bool {
    let named = |indices: Vec<&Index>| indices.iter().fold(0, |mask, index| mask | index.value.polynomial.axes());
    let needed = parallel(&write.context.concurrency, &write.context.concurrency);
    write.is_indexed() && write.affine(levels).is_some_and(|indices| needed & !named(indices) == 0)
}

/// The levels of a write's indices that it takes to name all its parallel axes.
pub fn levels_needed(write: &Access) -> Option<Levels> {
    let candidates = affine_coordinates(&[write]).map_or((1..=MAX_LEVELS).map(Levels::first).collect(), |it| vec![it]);
    candidates.into_iter().find(|&levels| levels.len() > 0 && names_its_axes(write, levels))
}

/// Groups of accesses, and the pairs of them that can run at once, of which the first writes.
struct Encounters<'g> {
    groups: Vec<Group<'g>>,
    /// With their parallel axes. A write that races with itself is the better thing to point at, and comes first.
    pairs: Vec<(usize, usize, u64)>,
}

impl<'g> Encounters<'g> {
    fn new(accesses: &'g [Access], numbers: &[(usize, bool)], by_field: bool) -> Self {
        let mut groups: Vec<Group> = Vec::new();
        for &(number, writes) in numbers {
            let (concurrency, field) =
                (&accesses[number].context.concurrency, accesses[number].field().filter(|_| by_field));
            match groups.iter_mut().find(|it| (it.writes, &it.field, it.concurrency) == (writes, &field, concurrency)) {
                Some(group) => group.members.push(number),
                None => groups.push(Group { concurrency, writes, field, members: vec![number] }),
            }
        }
        let mut pairs = Vec::new();
        for (a, writers) in groups.iter().enumerate().filter(|(_, group)| group.writes) {
            for (b, others) in groups.iter().enumerate().filter(|&(b, others)| !others.writes || b >= a) {
                let parallel = parallel(writers.concurrency, others.concurrency);
                pairs.extend((parallel != 0 && writers.field == others.field).then_some((a, b, parallel)));
            }
        }
        pairs.sort_by_key(|&(a, b, _)| a != b);
        Self { groups, pairs }
    }

    fn writes(&self) -> impl Iterator<Item = usize> {
        self.pairs.iter().flat_map(|&(a, ..)| &self.groups[a].members).copied()
    }

    fn rivals(&self) -> Vec<usize> {
        let others = self.pairs.iter().flat_map(|&(_, b, _)| &self.groups[b].members).copied();
        std::collections::BTreeSet::from_iter(self.writes().chain(others)).into_iter().collect()
    }
}

/// Those of a variable's accesses that can be made at the same time as one that they would race with.
pub fn rivals(analysis: &Analysis, numbers: &[(usize, bool)]) -> Vec<usize> {
    Encounters::new(&analysis.accesses, numbers, false).rivals()
}

/// The fields that the accesses take of their elements, if each takes one, and not all the same.
pub fn fields(accesses: &[&Access]) -> Vec<String> {
    let mut fields = Vec::new();
    for access in accesses {
        match access.field().filter(|_| access.indices().len() == accesses[0].indices().len().min(MAX_LEVELS)) {
            Some(field) => fields.extend((!fields.contains(&field)).then_some(field)),
            None => return Vec::new(),
        }
    }
    if fields.len() > 1 { fields } else { Vec::new() }
}

/// `numbers` are a variable's accesses, each with whether it writes.
pub fn judge<'a>(analysis: &Analysis<'a>, numbers: &[(usize, bool)]) -> syn::Result<Verdict<'a>> {
    let whole = Encounters::new(&analysis.accesses, numbers, false);
    let rivals = whole.rivals();
    let accesses: Vec<_> = rivals.iter().map(|&number| &analysis.accesses[number]).collect();
    if let Some(write) = whole.writes().map(|number| &analysis.accesses[number]).find(|it| !it.is_indexed()) {
        return Err(error(write, ALL_OF_IT));
    } else if let Some(other) = accesses.iter().find(|it| !it.is_indexed()) {
        return Err(error(other, WITH_ANOTHER));
    }
    if let Some(packed) = accesses.iter().find(|it| it.coordinates().is_none())
        && accesses.iter().any(|it| it.coordinates().is_some())
    {
        let obstacle = Some(Obstacle::Term(packed.written_indices()[0]));
        return Ok(Verdict { rivals, obstacle, ..Verdict::default() });
    }
    let (mut outcome, mut fields) = (prove(analysis, &whole, None), fields(&accesses));
    // A field that a `Deref` leads to takes claims, so fields are not told apart without need.
    let depth = Levels::first(accesses.first().map_or(0, |it| it.indices().len()));
    fields.retain(|_| match &outcome {
        Ok(Verdict { levels, .. }) => {
            let forms =
                |it: &&Access| it.affine(*levels).into_iter().flatten().map(|it| it.unguarded.clone()).collect();
            *levels == depth && accesses.iter().map(forms).collect::<HashSet<Vec<_>>>().len() > 1
        }
        Err(_) => true,
    });
    if !fields.is_empty() {
        let numbers: Vec<_> = numbers.iter().copied().filter(|(it, _)| rivals.binary_search(it).is_ok()).collect();
        outcome = prove(analysis, &Encounters::new(&analysis.accesses, &numbers, true), Some(depth));
    }
    let may_drop_bits = |it: &&&Access| it.indices().iter().flatten().any(|index| index.value.may_drop_bits);
    if let Some(shifted) = accesses.iter().find(may_drop_bits).filter(|_| outcome.is_ok()) {
        outcome = Err(Failure::Obstacle(Obstacle::Term(shifted.written_indices()[0])));
    }
    match outcome {
        Ok(verdict) => Ok(Verdict { rivals, fields, ..verdict }),
        Err(Failure::Obstacle(obstacle)) => {
            Ok(Verdict { rivals, fields, obstacle: Some(obstacle), ..Verdict::default() })
        }
        Err(Failure::Race(error)) => Err(error),
        Err(Failure::TooShallow) => unreachable!("`prove` goes deeper itself"),
    }
}

/// What is left for a launch to prove: at the `given` levels, or else at as few as will do.
fn prove<'a>(
    analysis: &Analysis<'a>,
    encounters: &Encounters,
    given: Option<Levels>,
) -> Result<Verdict<'a>, Failure<'a>> {
    let writes: Vec<_> = encounters.writes().map(|number| &analysis.accesses[number]).collect();
    let mut unnamed: Vec<_> =
        writes.iter().filter(|it| levels_needed(it).is_none()).map(|it| failure(it, analysis)).collect();
    if !unnamed.is_empty() {
        return Err(unnamed.swap_remove(unnamed.iter().position(|it| matches!(it, Failure::Race(_))).unwrap_or(0)));
    }
    let rivals: Vec<_> = encounters.rivals().into_iter().map(|number| &analysis.accesses[number]).collect();
    let fixed = given.or(affine_coordinates(&rivals));
    let mut levels =
        fixed.unwrap_or(Levels(writes.iter().filter_map(|it| levels_needed(it)).fold(0, |all, it| all | it.0)));
    loop {
        let is_named = levels.len() > 0 && writes.iter().all(|write| names_its_axes(write, levels));
        if let Some(opaque) =
            rivals.iter().find(|it| it.affine(levels).is_none() || (!is_named && it.obstacle.is_some()))
        {
            let whole = opaque.syntax.expect("it is indexed");
            return Err(Failure::Obstacle(Obstacle::Term(opaque.obstacle.unwrap_or(whole))));
        }
        let next = levels.len() + 1;
        let can_deepen = fixed.is_none() && next <= MAX_LEVELS && rivals.iter().all(|it| it.indices().len() >= next);
        match meetings(analysis, encounters, levels, can_deepen) {
            Err(Failure::TooShallow) => levels = Levels::first(next),
            outcome => return outcome,
        }
    }
}

/// For a write whose affine indices do not name all its parallel axes.
fn failure<'a>(write: &Access<'a>, analysis: &Analysis<'a>) -> Failure<'a> {
    let is_too_deep = write.indices().len() > MAX_LEVELS && write.affine(Levels::first(MAX_LEVELS)).is_some();
    let needed = parallel(&write.context.concurrency, &write.context.concurrency);
    let is_guarded = write.context.bounds.iter().any(|bound| bound.value.axes() & needed != 0);
    let whole = write.syntax.expect("it is indexed");
    match (write.obstacle, write.context.doubt) {
        _ if is_too_deep => Failure::Race(error(write, TOO_DEEP)),
        (Some(term), _) => Failure::Obstacle(Obstacle::Term(term)),
        _ if write.affine(Levels::first(write.indices().len())).is_none() => Failure::Obstacle(Obstacle::Term(whole)),
        (None, Some(doubt)) => Failure::Obstacle(Obstacle::Control(analysis.doubts[doubt])),
        (None, None) if is_guarded => Failure::Obstacle(Obstacle::Term(whole)),
        (None, None) => Failure::Race(error(write, if write.is_indexed_further() { IN_A_FIELD } else { WITH_ITSELF })),
    }
}

fn meetings<'a>(
    analysis @ Analysis { accesses, doubts, .. }: &Analysis<'a>,
    Encounters { groups, pairs }: &Encounters,
    levels: Levels,
    can_deepen: bool,
) -> Result<Verdict<'a>, Failure<'a>> {
    let (mut verdict, mut runs) = (Verdict { levels, ..Verdict::default() }, vec![None; groups.len()]);
    let mut obstacle = None;
    for &(a, b, parallel) in pairs {
        let [writes, others] = [a, b].map(|group| distinct(&groups[group].members, accesses, levels));
        for axis in axes_in(parallel) {
            let [ours, theirs] =
                [&writes, &others].map(|forms| Vec::from_iter(forms.iter().map(|it| Along::new(it, axis, analysis))));
            let all = theirs.iter().flat_map(|other| ours.iter().map(move |write| (write, other)));
            for (write, other) in all.filter(|(write, other)| write.plainly_meets(other)) {
                let [write, other] = [write, other].map(|it| &accesses[it.number]);
                let next = |it: &Access| Some(it.indices()[levels.len()].as_ref()?.unguarded.clone());
                match write.context.doubt.or(other.context.doubt) {
                    _ if can_deepen && (next(write).is_none() || next(write) != next(other)) => {
                        return Err(Failure::TooShallow);
                    }
                    Some(doubt) => _ = obstacle.get_or_insert(Obstacle::Control(doubts[doubt])),
                    None if write.context.bounds != other.context.bounds => {}
                    None => return Err(Failure::Race(error(other, WITH_ANOTHER))),
                }
            }
        }
        // A guess may turn out wrong, which a proof must notice.
        let is_guessed = writes[0].indices.iter().any(|index| analysis.is_guessed(&index.unguarded));
        // So may a `len`, `min` or the like be the user's own.
        let mut indices = writes.iter().chain(&others).flat_map(|form| &form.indices);
        let has_method = indices.any(|index| analysis.may_be_method(&index.unguarded));
        if is_guessed
            || has_method
            || !writes.iter().chain(&others).all(|form| form.is_plainly_apart(&writes[0], parallel))
        {
            let [writes, others] = [(a, writes), (b, others)].map(|(group, forms)| {
                let run = runs[group].get_or_insert_with(|| {
                    verdict.forms.extend(forms.iter().map(|form| form.number));
                    verdict.forms.len() - forms.len()..verdict.forms.len()
                });
                Range::clone(run)
            });
            verdict.meetings.push(Meeting { writes, others, parallel });
        }
    }
    obstacle.map_or(Ok(verdict), |obstacle| Err(Failure::Obstacle(obstacle)))
}

fn error(at: &Access, (what, ways_out): Race) -> Error {
    let name = &at.place;
    let promise = format!("or promise that no two iterations meet with `unsafe(ompx_disjoint({name}))`");
    Error::new(name.span(), format!("data race: {what} `{name}`\n{ways_out},\n{promise}"))
}

/// The indices of an access that tell iterations apart.
struct Form<'f> {
    number: usize,
    indices: Vec<&'f Index>,
}

/// Each form among the accesses, once. They are affine at these levels.
fn distinct<'f>(numbers: &[usize], accesses: &'f [Access], levels: Levels) -> Vec<Form<'f>> {
    let (mut forms, mut seen) = (Vec::new(), HashSet::new());
    // One that every iteration makes stands best for the others.
    let (certain, others): (Vec<usize>, Vec<usize>) =
        numbers.iter().partition(|&&number| accesses[number].is_certain());
    for number in certain.into_iter().chain(others) {
        let (access, indices) = (&accesses[number], accesses[number].affine(levels).unwrap_or_default());
        let key: Vec<_> = indices.iter().map(|index| (&index.proved, &index.unguarded)).collect();
        forms.extend(seen.insert((key, access.context.enclosing)).then_some(Form { number, indices }));
    }
    forms
}

impl Form<'_> {
    /// The same indices, and each parallel axis alone at some level, with a stride of 1.
    fn is_plainly_apart(&self, other: &Self, parallel: u64) -> bool {
        let is_alone = |index: &Index, axis: usize| {
            let value = &index.value.polynomial;
            index.end.is_none()
                && value.axes() == 1 << axis
                && matches!(value.stride(Some(axis)).as_constant(), Some(1 | -1))
        };
        self.indices.iter().zip(&other.indices).all(|(ours, theirs)| ours.unguarded == theirs.unguarded)
            && axes_in(parallel).all(|axis| self.indices.iter().any(|index| is_alone(index, axis)))
    }
}

/// Whether a condition, or an inner loop that may be empty, keeps some values of an axis from making the access.
fn may_skip_turns(Access { context, .. }: &Access, axis: usize, axes: &[Axis]) -> bool {
    let tested = context.bounds.iter().flat_map(|it| [&it.value].into_iter().chain(&it.at_least).chain(&it.below));
    let lengths = axes_in(context.enclosing).filter_map(|inner| match axes.get(inner)? {
        Axis::Between { start, end, .. } => Some(end.clone() - start.clone()),
        _ => None,
    });
    tested.cloned().chain(lengths).any(|value| value.axes() >> axis & 1 == 1)
}

/// A form as one axis moves it. Each vector has an entry for each level.
struct Along {
    number: usize,
    strides: Vec<Polynomial>,
    is_moved: bool,
    values: Vec<Polynomial>,
    /// The values in the first iteration.
    at_first: Option<Vec<Polynomial>>,
    /// The values as so many strides and a remainder.
    steps: Option<(i64, Vec<Polynomial>)>,
    len: Option<i64>,
    /// Whether the values depend only on the construct's own loops, which start at 0 and take each number.
    is_from_origin: bool,
}

impl Along {
    fn new(form: &Form, axis: usize, Analysis { accesses, axes, .. }: &Analysis) -> Self {
        let range = |axis: usize| match axes.get(axis) {
            Some(Axis::Own { range, .. }) => *range,
            Some(Axis::Between { start, end, .. }) => {
                Literals { len: (end.clone() - start.clone()).as_constant(), ..Literals::default() }
            }
            _ => Literals::default(),
        };
        let is_full = |axis| range(axis).first == Some(0) && !range(axis).is_stepped;
        let is_from_origin = form.indices.iter().flat_map(|index| axes_in(index.unguarded.axes())).all(is_full);
        let mut range = range(axis);
        if may_skip_turns(&accesses[form.number], axis, axes) {
            // Then only neighbours plainly meet, and only in a long loop.
            range.len = range.len.map(|len| if len < 16 { 1 } else { 2 });
        }
        let values: Vec<_> = form.indices.iter().map(|index| index.value.polynomial.clone()).collect();
        let strides: Vec<_> = values.iter().map(|value| value.stride(Some(axis))).collect();
        let levels = || values.iter().zip(&strides);
        let moved = |by: Polynomial| levels().map(|(value, stride)| Some(value.clone() + stride.times(&by)?)).collect();
        let steps = levels().find_map(|(value, stride)| value.steps_of(stride)).filter(|_| !range.is_stepped);
        Self {
            at_first: range.first.and_then(|first| moved(Polynomial::constant(first) - Polynomial::axis(axis))),
            steps: steps.and_then(|steps| Some((steps, moved(-Polynomial::constant(steps))?))),
            is_moved: strides.iter().any(|stride| !stride.0.is_empty()),
            len: range.len,
            number: form.number,
            is_from_origin,
            values,
            strides,
        }
    }

    /// Whether this write and `other` meet in different iterations for all but degenerate extents.
    fn plainly_meets(&self, other: &Self) -> bool {
        match (self.is_moved, other.is_moved, &self.steps, &other.steps) {
            (false, false, ..) => self.values == other.values,
            (true, false, ..) => self.at_first.as_ref() == Some(&other.values),
            (false, true, ..) => false,
            _ if self.strides != other.strides => {
                let is_linear = |value: &Polynomial| value.terms().next().is_none() && value.number() == 0;
                [self, other]
                    .iter()
                    .all(|it| it.is_from_origin && it.len.is_none_or(|len| len > 2) && it.values.iter().all(is_linear))
            }
            (_, _, Some((ours, remainder)), Some((theirs, other_remainder))) => {
                let shift = ours.abs_diff(*theirs);
                shift != 0 && shift < self.len.map_or(2, i64::unsigned_abs) && remainder == other_remainder
            }
            _ => false,
        }
    }
}
