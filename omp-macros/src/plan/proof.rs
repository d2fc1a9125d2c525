//! What a launch must prove of its body's indices, and what the body must check of the proof's premises.

use std::collections::{BTreeSet, HashMap};

use super::access::{
    Access, Affine, Analysis, Axis, Index, InnerLoop, Level, Levels, Mirror, Polynomial, Term, Width, axes_in,
};
use super::captures::{Captures, View};

#[derive(Default)]
pub struct Proof {
    /// The axes and terms that the proof and the body's checks use.
    pub axes: BTreeSet<usize>,
    pub terms: BTreeSet<usize>,
    pub bounds: Vec<Bounds>,
    /// Whether an index passes through a cast. Then the launch also proves that indices fit 32 bits.
    pub has_casts: bool,
    /// Whether accesses may be apart only by the conditions around them.
    pub may_need_guards: bool,
}

/// What must hold of one row for the body to run without checking its affine indices.
pub struct Bounds {
    pub capture: usize,
    /// Which part of `[i, j]` it is about, or else 0.
    pub level: usize,
    /// Each with the axes of the loops around it.
    pub indices: Vec<(Polynomial, u64)>,
    /// Whether others are checked, which is faster for a section that starts at 0.
    pub has_checked_indices: bool,
}

/// The parts of a condition that the launch proves not negative. Then an unsigned comparison, such as the
/// user has written, also shows that the condition holds, and the optimiser has nothing left to check.
#[derive(Default)]
pub struct Signs {
    pub value: Option<Polynomial>,
    /// The upper bound.
    pub limit: Option<Polynomial>,
    /// From the lower bound to the upper.
    pub width: Option<Polynomial>,
}

/// The first levels of an indexed access, for which the body relies on the launch.
pub struct Key {
    pub indices: Vec<Index>,
    /// Which of the access's those are.
    pub levels: Levels,
    /// Whether they are all that a launch's proof of bounds needs.
    pub is_bounded: bool,
    /// The first, as the two steps that lead to its element.
    pub parts: [Polynomial; 2],
    /// The inner loops around it, by axis, whose ranges must be as they were analysed.
    pub loops: Vec<usize>,
    /// Those of them on which it depends that no other thread comes here.
    pub separating_loops: Vec<usize>,
    /// Whether that may also depend on the conditions around it.
    pub is_separated_by_proof: bool,
}

impl Proof {
    pub fn new(captures: &Captures) -> Self {
        let (mut proof, analysis) = (Self::default(), &captures.analysis);
        for (number, access) in analysis.accesses.iter().enumerate() {
            for Index { value, end, proved, unguarded, .. } in relied_on(captures, number) {
                [proved, unguarded].into_iter().for_each(|polynomial| proof.add(polynomial, analysis));
                [value].into_iter().chain(end).for_each(|affine| proof.add_affine(affine, analysis));
            }
            if captures.capture_of(number).is_some_and(|capture| capture.view.is_shared_out()) {
                for (axis, value) in &access.context.concurrency.pins {
                    proof.add(&(Polynomial::axis(*axis) + value.clone()), analysis);
                }
            }
        }
        let is_guarded = |&number: &usize| relied_on(captures, number).iter().any(|index| !index.guards.is_empty());
        proof.may_need_guards = captures.all.iter().flat_map(|capture| &capture.verdict.forms).any(is_guarded);
        proof
    }

    fn add_affine(&mut self, affine: &Affine, analysis: &Analysis) {
        self.has_casts |= affine.has_cast;
        self.add(&affine.polynomial, analysis);
        self.add_mirror(&affine.mirror, analysis);
    }

    fn add_mirror(&mut self, mirror: &Mirror, analysis: &Analysis) {
        match mirror {
            Mirror::Polynomial(polynomial) => self.add(polynomial, analysis),
            Mirror::Counter(axis) => self.add(&Polynomial::axis(*axis), analysis),
            Mirror::Ring(left, _, right) => [left, right].into_iter().for_each(|part| self.add_mirror(part, analysis)),
            Mirror::Derived(_, left, right, width) => {
                [left, right].into_iter().for_each(|part| self.add_mirror(part, analysis));
                self.add_width(*width, analysis);
            }
        }
    }

    fn add_width(&mut self, width: Width, analysis: &Analysis) {
        if let Width::OfTerm(term) = width {
            self.add(&Polynomial::term(term), analysis);
        }
    }

    fn add(&mut self, polynomial: &Polynomial, analysis: &Analysis) {
        for term in polynomial.terms() {
            if let (true, Term::Derived(_, left, right, width)) = (self.terms.insert(term), &analysis.terms[term]) {
                [left, right].into_iter().for_each(|part| self.add(part, analysis));
                self.add_width(*width, analysis);
            }
        }
        for axis in axes_in(polynomial.axes()) {
            match (self.axes.insert(axis), &analysis.axes[axis]) {
                (true, Axis::Between { start, end, .. }) => {
                    [start, end].into_iter().for_each(|part| self.add(part, analysis));
                    for InnerLoop { start, end, .. } in analysis.inner_loops.iter().filter(|each| each.axis == axis) {
                        [start, end].into_iter().for_each(|bound| self.add_affine(bound, analysis));
                    }
                }
                (true, Axis::Guarded { value, at_least, below }) => {
                    [value].into_iter().chain(at_least).chain(below).for_each(|part| self.add(part, analysis));
                }
                (false, _) | (true, Axis::Own { .. } | Axis::Opaque(_)) => {}
            }
        }
    }

    /// For the conditions that make this axis.
    pub fn signs(&self, axis: &Axis) -> Signs {
        let Axis::Guarded { value, at_least, below } = axis else { return Signs::default() };
        let is_plausible = |polynomial: &Polynomial| polynomial.as_constant().is_none_or(|constant| constant >= 0);
        // Without a cast, all that an index is made of is a `usize`.
        let is_sum_of_counters = !self.has_casts && value.0.values().all(|&factor| factor > 0);
        Signs {
            value: (at_least.is_some() && is_sum_of_counters).then(|| value.clone()),
            limit: below.clone().filter(is_plausible),
            width: below.clone().zip(at_least.clone()).map(|(below, least)| below - least).filter(is_plausible),
        }
    }

    /// The guesses that it uses, by number.
    pub fn guesses(&self, analysis: &Analysis) -> BTreeSet<usize> {
        let guess =
            |&term: &usize| if let Term::Guessed { guess, .. } = analysis.terms[term] { Some(guess) } else { None };
        self.terms.iter().filter_map(guess).collect()
    }

    /// The inner loops whose variables it uses.
    pub fn loops<'l, 'a>(&self, analysis: &'l Analysis<'a>) -> impl Iterator<Item = &'l InnerLoop<'a>> {
        analysis.inner_loops.iter().filter(|each| self.axes.contains(&each.axis))
    }
}

/// The indices of an access for which the body relies on the launch.
fn relied_on<'c>(captures: &'c Captures, number: usize) -> Vec<&'c Index> {
    let access = &captures.analysis.accesses[number];
    match captures.capture_of(number) {
        Some(capture) if capture.verdict.rivals.binary_search(&number).is_ok() => {
            access.affine(capture.verdict.levels).unwrap_or_default()
        }
        Some(capture) if capture.view == View::Window => access.checked_once().into_iter().collect(),
        _ => Vec::new(),
    }
}

impl Key {
    pub fn new(captures: &Captures, number: usize) -> Option<Self> {
        let (Access { context, .. }, capture) = (&captures.analysis.accesses[number], captures.capture_of(number)?);
        let indices: Vec<_> = relied_on(captures, number).into_iter().cloned().collect();
        let is_inner = |axis: &usize| {
            captures.proof.axes.contains(axis) && matches!(captures.analysis.axes[*axis], Axis::Between { .. })
        };
        let loops: Vec<_> = axes_in(context.enclosing).filter(is_inner).collect();
        let is_separated_by_proof = !capture.verdict.meetings.is_empty();
        let is_dealt = |axis: usize| matches!(captures.analysis.axes[axis], Axis::Between { dealing: Some(_), .. });
        let separating_loops = loops.iter().copied().filter(|&axis| is_separated_by_proof || is_dealt(axis)).collect();
        let parts = Self::parts(&indices.first()?.value.polynomial, captures);
        let levels = if capture.view == View::Window { Levels::first(1) } else { capture.verdict.levels };
        let is_bounded = captures.analysis.accesses[number].coordinates().is_none_or(|all| all.len() == levels.len());
        Some(Self { indices, levels, is_bounded, parts, loops, separating_loops, is_separated_by_proof })
    }

    /// The first step is one that accesses can share. In a flat loop that is all that varies, as in a stencil.
    /// A team's thread stays in its column while its loop unrolls.
    fn parts(index: &Polynomial, Captures { level, analysis, .. }: &Captures) -> [Polynomial; 2] {
        let is_constant = |&term: &usize| matches!(analysis.terms[term], Term::Constant(_));
        let mut first = index.clone();
        first.0.retain(|(axis, terms), _| axis.is_some() && (*level != Level::League || terms.iter().all(is_constant)));
        [first.clone(), index.clone() - first]
    }
}

impl Bounds {
    /// For each row that the body indexes. A team's own variables are always checked.
    pub fn all(captures: &Captures) -> Vec<Self> {
        let rows =
            captures.all.iter().enumerate().filter(|(_, capture)| matches!(capture.view, View::Window | View::Cells));
        let of_row = |(capture, level): (usize, usize)| {
            let (mut indices, mut has_checked_indices) = (Vec::new(), false);
            for (access, served) in captures.accesses_of(capture) {
                match served
                    .key
                    .as_ref()
                    .filter(|key| key.is_bounded)
                    .and_then(|key| key.indices.get(level))
                    .map(|index| &index.proved)
                {
                    Some(index) => indices.push((index.clone(), access.context.enclosing | index.axes())),
                    None => has_checked_indices |= level == 0 && (!access.is_length() || access.context.is_uncertain),
                }
            }
            Self { capture, level, indices: extremes(indices), has_checked_indices }
        };
        let levels = rows.flat_map(|(index, capture)| {
            let rank = captures.rank(index).filter(|_| capture.view == View::Cells);
            (0..rank.unwrap_or(1)).map(move |level| (index, level))
        });
        levels.filter(|_| matches!(captures.level, Level::Flat | Level::League)).map(of_row).collect()
    }
}

/// Of the indices that differ only by a number, the least and the greatest.
fn extremes(indices: Vec<(Polynomial, u64)>) -> Vec<(Polynomial, u64)> {
    let (mut families, mut spans) = (Vec::new(), HashMap::new());
    for (index, enclosing) in indices {
        let number = index.number();
        let (least, greatest) =
            spans.entry((index - Polynomial::constant(number), enclosing)).or_insert_with_key(|it| {
                families.push(it.clone());
                (number, number)
            });
        (*least, *greatest) = (number.min(*least), number.max(*greatest));
    }
    let ends = |family @ (rest, enclosing): &(Polynomial, u64)| {
        let ends = BTreeSet::from(<[_; 2]>::from(spans[family])).into_iter();
        ends.map(|number| (rest.clone() + Polynomial::constant(number), *enclosing)).collect::<Vec<_>>()
    };
    families.iter().flat_map(ends).collect()
}
