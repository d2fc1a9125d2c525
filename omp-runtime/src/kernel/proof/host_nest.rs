//! The proofs of a launch from the host.
//!
//! A team's proofs are inlined, so that they fold away. These are compiled once, here, for nests of any size:
//! a copy for each launch took half of a program's build.

use std::ops::Range;

use super::nest::{self, Axis, MOST_VARIABLES, Nest, Rivals};
use super::witness;
use crate::device::Sweep;
use crate::types::integer::Exact;

type Form<'a> = nest::Form<&'a [(usize, Exact)]>;
type Indexing<'a> = nest::Indexing<&'a [Form<'a>]>;
pub(crate) type Accesses<'a> = nest::Accesses<'a, &'a [Form<'a>]>;

/// Most nests have no more variables. Clearing the tables for the most would take longer than their proofs.
const FEW: usize = 4;

pub struct HostNest(Size);

enum Size {
    Few(Nest<FEW>),
    Many(Box<Nest<MOST_VARIABLES>>),
}

/// Evaluates `$body` with the nest, whatever its size.
macro_rules! either {
    ($sized:expr, |$nest:ident| $body:expr) => {
        match $sized {
            Size::Few($nest) => $body,
            Size::Many($nest) => $body,
        }
    };
}

impl HostNest {
    #[inline(never)]
    pub fn new(variables: usize) -> Self {
        Self(if variables <= FEW {
            Size::Few(Nest::new(variables))
        } else {
            Size::Many(Box::new(Nest::new(variables)))
        })
    }

    #[inline(never)]
    pub fn set(&mut self, variable: usize, axis: Option<Axis>) {
        either!(&mut self.0, |nest| nest.set(variable, axis));
    }

    #[inline(never)]
    pub fn between(&mut self, variable: usize, start: &Form, end: &Form) {
        either!(&mut self.0, |nest| nest.between(variable, start, end));
    }

    #[inline(never)]
    pub fn guarded(&mut self, variable: usize, value: &Form, at_least: Option<Exact>, below: Option<Exact>) {
        either!(&mut self.0, |nest| nest.guarded(variable, value, at_least, below));
    }

    #[inline(never)]
    pub fn all_fit(&self, accesses: &[Indexing], bounds: Option<Range<usize>>, is_small: bool) -> bool {
        either!(&self.0, |nest| nest.all_fit(accesses, bounds, is_small))
    }

    #[inline(never)]
    pub fn is_natural(&self, form: &Form) -> bool {
        either!(&self.0, |nest| nest.is_natural(form))
    }

    #[inline(never)]
    pub fn is_plain_range(&self, start: &Form, end: &Form, is_small: bool) -> bool {
        either!(&self.0, |nest| nest.is_plain_range(start, end, is_small))
    }

    #[inline(never)]
    pub fn separate(&self, accesses: &Accesses) -> Result<bool, Rivals> {
        either!(&self.0, |nest| nest.separate(accesses))
    }

    /// Which of a row's `present` indices each value of the first variable takes these to, if all move alike.
    #[inline(never)]
    pub fn sweep(&self, indices: &[Form], present: Option<Range<usize>>) -> Option<Sweep> {
        either!(&self.0, |nest| nest.sweep(indices, present))
    }

    /// Whether two iterations are found in which the rivals do meet, if each makes its access in all of its loops.
    pub(crate) fn do_meet(&self, accesses: &Accesses, rivals: Rivals) -> bool {
        either!(&self.0, |nest| nest.do_meet(accesses, rivals))
    }
}

impl<const N: usize> Nest<N> {
    fn sweep(&self, indices: &[Form], present: Option<Range<usize>>) -> Option<Sweep> {
        let start = i64::try_from(present?.start).ok()?;
        let of_index = |index: &Form| {
            let nest::Steps { offset, strides, .. } = self.steps(index)?;
            let reach = |(variable, stride): (usize, i64)| stride * (self.count(variable).unwrap_or(0) - 1).max(0);
            let inner = strides.into_iter().enumerate().skip(1).map(reach);
            let (below, above) = inner.fold((0, 0), |(below, above), it| (below + it.min(0), above + it.max(0)));
            Some(Sweep { first: offset + below - start, end: offset + above + 1 - start, stride: strides[0] })
        };
        let join = |a: Option<Sweep>, b: Option<Sweep>| {
            let (a, b) = a.zip(b).filter(|(a, b)| a.stride == b.stride)?;
            Some(Sweep { first: a.first.min(b.first), end: a.end.max(b.end), ..a })
        };
        indices.iter().map(of_index).reduce(join)?
    }

    fn do_meet(&self, accesses: &Accesses, Rivals { accesses: pair, parallel }: Rivals) -> bool {
        let [a, b] = pair.map(|number| &accesses.plain[number]);
        let count = |variable: usize| {
            let is_used = (a.enclosing | b.enclosing) >> variable & 1 == 1 || self.count(variable).is_some();
            if is_used { self.count(variable) } else { Some(1) }
        };
        let level = |(a, b)| Some([self.steps(a)?, self.steps(b)?].map(|it| (it.offset, it.strides.to_vec())));
        let (counts, levels) = ((0..N).map(count), a.indices.iter().zip(b.indices).map(level));
        let (Some(counts), Some(levels)) = (counts.collect::<Option<Vec<_>>>(), levels.collect::<Option<Vec<_>>>())
        else {
            return false;
        };
        witness::exists(&counts, &levels, parallel & a.enclosing & b.enclosing)
    }
}
