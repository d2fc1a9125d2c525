//! What a body does with the variables around it: each access, with its index form and its context.
//!
//! All of this is read from syntax, so it is only a claim. The body compares each index with its form
//! when it runs, and checks each condition that a proof has used.

mod affine;
mod collector;
mod conditions;
mod guess;
mod identity;
mod loops;
mod nested;
mod polynomial;

use std::collections::BTreeSet;
use std::rc::Rc;

pub use affine::{Affine, Constant, Derivation, Mirror, Term, Width};
pub use collector::Collector;
pub use guess::{Definition, Guess, MOST_LOOPS};
pub use loops::range_of;
pub use polynomial::{Polynomial, axes_in};

use crate::check::{ConstructId, Form, Intent, Place, VariableId};
use crate::parse::tree::{Expr, Id, Kind};
use crate::parse::words::field_name;

/// The most loop variables and conditions that one construct's indices may depend on.
const MAX_AXES: usize = 48;

/// The kind of construct that a body belongs to.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Level {
    Serial,
    /// A loop over all threads of all teams.
    Flat,
    /// Team-level code.
    League,
    /// A parallel construct in team-level code.
    Team,
}

/// All that is known of one construct's body.
#[derive(Default)]
pub struct Analysis<'a> {
    pub accesses: Vec<Access<'a>>,
    pub axes: Vec<Axis>,
    pub terms: Vec<Term<'a>>,
    /// The terms of variables whose declarations do not show a number, or for a length a row.
    untyped_terms: BTreeSet<usize>,
    pub inner_loops: Vec<InnerLoop<'a>>,
    pub guesses: Vec<Guess<'a>>,
    /// The language's macros that stand where threads meet at barriers.
    pub macros_in_blocks: Vec<Id>,
    /// The conditions, loops and jumps that were not understood.
    pub doubts: Vec<&'a Expr>,
}

/// One use of a variable from outside.
pub struct Access<'a> {
    /// That of the place's expression or list item, without the indices.
    pub id: Id,
    pub place: Place,
    pub shape: Shape,
    pub intent: Intent,
    pub context: Context,
    /// With the indices. A list item has none.
    pub syntax: Option<&'a Expr>,
    /// The fields, elements and methods that are taken of that in turn.
    pub continuation: Vec<&'a Expr>,
    /// The first term of its indices that is not affine.
    pub obstacle: Option<&'a Expr>,
    /// Whether it is the receiver of a method that may write, and whose result is dropped.
    pub is_for_effect: bool,
}

/// Some of an access's indices, as bits.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Levels(pub u64);

impl Levels {
    pub fn first(count: usize) -> Self {
        Self((1 << count.min(63)) - 1)
    }

    pub fn each(self) -> impl Iterator<Item = usize> {
        axes_in(self.0)
    }

    pub fn len(self) -> usize {
        self.0.count_ones() as usize
    }
}

pub enum Shape {
    Whole,
    /// A clause leaves a result in it.
    Result,
    /// The receiver of `len` or `is_empty`.
    Length,
    /// One entry for each level of indexing, or for each part of `[i, j]`; `None` where the index is not affine.
    Indexed(Vec<Option<Index>>),
}

#[derive(Clone)]
pub struct Index {
    /// The index, or the start of a range.
    pub value: Affine,
    pub end: Option<Affine>,
    /// What proofs are about: a range has an axis of its own, and so has a part that a condition bounds.
    pub proved: Polynomial,
    /// The same without the conditions, which makes accesses under different ones comparable.
    pub unguarded: Polynomial,
    /// The axes of those parts.
    pub guards: Vec<usize>,
}

/// A variable that indices may depend on.
#[derive(Clone, PartialEq)]
pub enum Axis {
    /// The counter of the construct's own loop, at this depth of `collapse`.
    Own { depth: usize, range: Literals },
    /// A variable of an inner loop, at this depth of nesting.
    Between { start: Polynomial, end: Polynomial, depth: usize, dealing: Option<Dealing> },
    /// A value that conditions hold within bounds.
    Guarded { value: Polynomial, at_least: Option<Polynomial>, below: Option<Polynomial> },
    /// A parallel loop whose variable cannot be used in a proof.
    Opaque(usize),
}

/// How a loop's iterations fall to teams or threads that do not wait for one another. Two loops with
/// the same range and the same of this give each iteration to the same one.
#[derive(Clone, PartialEq)]
pub struct Dealing {
    form: Form,
    /// The chunk of a `static` schedule, if there is such a schedule.
    schedule: Option<Option<Polynomial>>,
    /// Set where that is not enough to tell.
    only_for: Option<Id>,
}

/// What is plain to see of a loop's range, for errors that need not wait for a launch.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Literals {
    pub first: Option<i64>,
    pub len: Option<i64>,
    pub is_stepped: bool,
}

/// A loop in the body whose variable is an axis.
pub struct InnerLoop<'a> {
    pub at: LoopSite,
    /// Its variable and its range, if it has one.
    pub written: Option<(VariableId, &'a Expr)>,
    pub axis: usize,
    /// By how much the variable exceeds the axis's value.
    pub offset: Polynomial,
    pub start: Affine,
    /// As it is written, so the last value of an inclusive range.
    pub end: Affine,
    /// False if the range ends at the least of this and something else.
    pub ends_there: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum LoopSite {
    /// The `for` with this header.
    For(Id),
    /// The `for` with this header, which ends in `enumerate`.
    Count(Id),
    /// The teams of this loop.
    Teams(ConstructId),
    /// The threads of this `parallel` block or loop.
    Threads(ConstructId),
}

#[derive(Clone, PartialEq, Eq)]
pub enum Protection {
    None,
    Atomic,
    Critical(Option<syn::Ident>),
    /// The `ordered` blocks of this loop have a lock of their own.
    Ordered(Option<ConstructId>),
}

/// A construct whose threads all belong to one team.
#[derive(Clone, PartialEq)]
pub struct Teamwork {
    pub construct: ConstructId,
    /// The axes that tell its threads apart.
    pub threads: u64,
    /// The barriers that may be the last that a thread has passed.
    pub phases: BTreeSet<ConstructId>,
}

/// That an affine value lies in `at_least..below`.
#[derive(Clone, PartialEq)]
pub struct Bound {
    pub value: Polynomial,
    pub at_least: Option<Polynomial>,
    pub below: Option<Polynomial>,
}

/// Who could make an access while others run.
#[derive(Clone, PartialEq)]
pub struct Concurrency {
    /// The axes that tell apart what runs in different teams.
    pub league: u64,
    pub team: Option<Teamwork>,
    pub protection: Protection,
    /// Axes that a condition holds to one value.
    pub pins: Vec<(usize, Polynomial)>,
}

#[derive(Clone)]
pub struct Context {
    pub concurrency: Concurrency,
    /// The axes of all loops around it.
    pub enclosing: u64,
    pub bounds: Rc<Vec<Bound>>,
    /// Whether a condition on the loop variables was not understood. Then an index may well look
    /// out of bounds, so it keeps its check rather than spoil the proof for the others.
    pub is_uncertain: bool,
    /// Which of [`Analysis::doubts`] may keep an iteration of its loops from coming here.
    pub doubt: Option<usize>,
    /// Whether a loop or a closure in the body may bring one iteration here twice.
    pub repeats: bool,
    pub constructs: Vec<ConstructId>,
    /// The macros around it, each with whether it is one of the language's.
    pub macros: Vec<(Id, bool)>,
}

impl<'a> Access<'a> {
    pub fn indices(&self) -> &[Option<Index>] {
        if let Shape::Indexed(indices) = &self.shape { indices } else { &[] }
    }

    pub fn is_indexed(&self) -> bool {
        matches!(self.shape, Shape::Indexed(_))
    }

    pub fn is_length(&self) -> bool {
        matches!(self.shape, Shape::Length)
    }

    pub fn is_whole(&self) -> bool {
        matches!(self.shape, Shape::Whole | Shape::Result)
    }

    /// `i` and `j` of `a[[i, j]]`.
    pub fn coordinates(&self) -> Option<&'a [Expr]> {
        self.syntax?.split_indices().1.first()?.1.coordinates()
    }

    /// What the user has written for each of its [`indices`](Self::indices).
    pub fn written_indices(&self) -> Vec<&'a Expr> {
        self.syntax.map_or(Vec::new(), written_indices)
    }

    /// The name of the field that it takes of its element.
    pub fn field(&self) -> Option<String> {
        let is_element = self.coordinates().is_none() || self.syntax?.split_indices().1.len() == 1;
        match &self.continuation.first()?.kind {
            Kind::Field(_, member) if is_element && self.is_indexed() => Some(field_name(member)),
            _ => None,
        }
    }

    /// Whether it goes on to index a field of its element.
    pub fn is_indexed_further(&self) -> bool {
        self.continuation.iter().any(|it| matches!(it.kind, Kind::Index(..)))
    }

    /// Whether it is the receiver of `nrows`, `ncols` or `dim`.
    pub fn asks_extent(&self) -> bool {
        matches!(self.continuation.first().map(|it| &it.kind), Some(Kind::Method { name, arguments, .. })
            if self.is_whole() && arguments.is_empty() && ["nrows", "ncols", "dim"].iter().any(|it| name == it))
    }

    /// How many of its first indices each select one element of a row.
    pub fn single_indices(&self) -> usize {
        let is_single =
            |index: &&Expr| index.coordinates().is_none() && !matches!(index.bare().kind, Kind::Range { .. });
        self.written_indices().into_iter().take_while(is_single).count()
    }

    /// Whether it is the likes of `y[i].len()`.
    pub fn asks_row_length(&self) -> bool {
        let is_row = self.is_indexed() && self.coordinates().is_none() && self.single_indices() == self.indices().len();
        matches!(self.continuation.first().map(|it| &it.kind), Some(Kind::Method { name, arguments, .. })
            if is_row && arguments.is_empty() && (name == "len" || name == "is_empty"))
    }

    /// Whether each iteration of its loops makes it.
    pub fn is_certain(&self) -> bool {
        self.context.doubt.is_none() && self.context.bounds.is_empty()
    }

    /// Its indices at these levels, if they are all affine and only a single one may be a range.
    pub fn affine(&self, levels: Levels) -> Option<Vec<&Index>> {
        let indices: Vec<_> = levels.each().map(|level| self.indices().get(level)?.as_ref()).collect::<Option<_>>()?;
        ((levels.len() == 1 && self.coordinates().is_none()) || indices.iter().all(|index| index.end.is_none()))
            .then_some(indices)
    }

    /// Its first index, if one check before the loop can stand for its own.
    pub fn checked_once(&self) -> Option<&Index> {
        let is_worthwhile = |index: &&Index| index.end.is_none() && index.value.polynomial.axes() != 0;
        let is_plain = !self.context.is_uncertain && self.coordinates().is_none();
        self.indices().first()?.as_ref().filter(|index| is_worthwhile(index) && is_plain)
    }

    /// A block in it is left out, since it may be the body of a method.
    pub fn text(&self) -> String {
        let mut text = self.syntax.map_or_else(|| self.place.to_string(), Expr::text);
        if let Some((start, end)) = text.find("({").zip(text.rfind("})")).filter(|(start, end)| start < end) {
            text.replace_range(start..end + 2, "..");
        }
        text.replace("\n[", "[")
    }
}

fn written_indices(place: &Expr) -> Vec<&Expr> {
    let levels = place.split_indices().1;
    match levels.first().and_then(|(_, index)| index.coordinates()) {
        Some(coordinates) => coordinates.iter().collect(),
        None => levels.into_iter().map(|(_, index)| index).collect(),
    }
}
