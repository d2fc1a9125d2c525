//! The clauses of tasks.

use syn::parse::ParseStream;
use syn::{Ident, Result, Token};

use super::iterator::{Coverage, Iterators};
use super::tree::Expr;
use super::words::{has_colon, keyword};
use super::{Clause, Dimension, Directive, Leaf, ListItem, Schedule};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Dependence {
    Reads,
    Writes,
    /// The item is an `omp::Depend`.
    Object,
}

/// Running a set's tasks in order is one of the ways that `mutexinoutset` and `inoutset` allow.
const DEPENDENCES: &[(&str, Dependence)] = &[
    ("in", Dependence::Reads),
    ("out", Dependence::Writes),
    ("inout", Dependence::Writes),
    ("mutexinoutset", Dependence::Writes),
    ("inoutset", Dependence::Writes),
    ("depobj", Dependence::Object),
];

/// `grainsize` or `num_tasks`.
pub struct Division {
    pub kind: DivisionKind,
    /// Chunks of the clause's number, as a loop's threads would take the tasks of a `grainsize`.
    pub size: Schedule,
}

/// The variants of the runtime's `Division`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DivisionKind {
    Grainsize,
    StrictGrainsize,
    NumTasks,
}

/// `kinds` are those without and with `strict`.
pub(super) fn division(input: ParseStream, kinds: [DivisionKind; 2]) -> Result<Clause> {
    let is_strict = has_colon(input);
    if is_strict {
        keyword(input, "modifier", &[("strict", ())])?;
        input.parse::<Token![:]>()?;
    }
    Ok(Clause::Division(Division { kind: kinds[usize::from(is_strict)], size: Schedule::Chunks(input.parse()?) }))
}

/// `update` on `depobj`.
pub(super) fn update(input: ParseStream, _: &Directive) -> Result<Clause> {
    keyword(input, "dependence type", &DEPENDENCES[..5]).map(|dependence| Clause::Renew(Some(dependence)))
}

/// The iterations of such a loop run one after another, which meets any dependence that it can name.
pub(super) fn doacross(input: ParseStream, _: &Directive) -> Result<Clause> {
    keyword(input, "dependence type", &[("sink", ()), ("source", ())])?;
    if input.parse::<Option<Token![:]>>()?.is_some() {
        input.parse_terminated(<Expr as syn::parse::Parse>::parse, Token![,])?;
    }
    Ok(Clause::Doacross)
}

/// `destroy(object)` on `depobj`, whose object the directive has named.
pub(super) fn destroy(input: ParseStream, _: &Directive) -> Result<Clause> {
    input.parse::<Ident>().map(|_| Clause::Renew(None))
}

pub(super) fn depend(input: ParseStream, directive: &Directive) -> Result<Clause> {
    if directive.has(Leaf::Ordered) {
        return doacross(input, directive);
    } else if !has_colon(input) {
        return Err(input.error("`depend` needs a type, as in `depend(inout: x)`"));
    }
    let mut iterators = Iterators::default();
    if input.peek2(syn::token::Paren) {
        keyword(input, "`depend` modifier", &[("iterator", ())])?;
        iterators = Iterators::parse(input, Coverage::AtLeast)?;
        input.parse::<Token![,]>()?;
    }
    let dependence = keyword(input, "dependence type", DEPENDENCES)?;
    input.parse::<Token![:]>()?;
    let items = iterators.items(input, true)?;
    for item in &items {
        let is_contiguous = item.section.iter().all(|it| it.step.is_none()) && item.section.len() <= 1;
        if dependence == Dependence::Object && !item.section.iter().all(Dimension::is_index) {
            return Err(item.error("`depobj` takes single objects"));
        } else if !is_contiguous {
            return Err(item.error("`depend` takes one range without a step; name the rows that hold these elements"));
        } else if item.is_all_memory() && dependence != Dependence::Writes {
            return Err(item.error("it goes with `out` or `inout`"));
        }
    }
    Ok(Clause::Depend(dependence, items))
}

impl ListItem {
    pub fn is_all_memory(&self) -> bool {
        self.text == "omp_all_memory"
    }
}
