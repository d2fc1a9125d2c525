//! The proofs of a launch from the host.
//!
//! A team's proofs are inlined, so that they fold away. These are compiled once, here, for nests of any size:
//! a copy for each launch took half of a program's build.

use std::ops::Range;

use super::nest::{self, Axis, MOST_VARIABLES, Nest};
use crate::types::integer::Exact;

type Form<'a> = nest::Form<&'a [(usize, Exact)]>;
type Indexing<'a> = nest::Indexing<&'a [Form<'a>]>;
type Accesses<'a> = nest::Accesses<'a, &'a [Form<'a>]>;

pub struct HostNest(Nest<MOST_VARIABLES>);

impl HostNest {
    #[inline(never)]
    pub fn new(variables: usize) -> Self {
        Self(Nest::new(variables))
    }

    #[inline(never)]
    pub fn set(&mut self, variable: usize, axis: Option<Axis>) {
        self.0.set(variable, axis);
    }

    #[inline(never)]
    pub fn between(&mut self, variable: usize, start: &Form, end: &Form) {
        self.0.between(variable, start, end);
    }

    #[inline(never)]
    pub fn guarded(&mut self, variable: usize, value: &Form, at_least: Option<Exact>, below: Option<Exact>) {
        self.0.guarded(variable, value, at_least, below);
    }

    #[inline(never)]
    pub fn all_fit(&self, accesses: &[Indexing], bounds: Option<Range<usize>>, is_small: bool) -> bool {
        self.0.all_fit(accesses, bounds, is_small)
    }

    #[inline(never)]
    pub fn is_natural(&self, form: &Form) -> bool {
        self.0.is_natural(form)
    }

    #[inline(never)]
    pub fn is_plain_range(&self, start: &Form, end: &Form, is_small: bool) -> bool {
        self.0.is_plain_range(start, end, is_small)
    }

    #[inline(never)]
    pub fn separate(&self, accesses: &Accesses) -> Result<bool, [usize; 2]> {
        self.0.separate(accesses)
    }
}
