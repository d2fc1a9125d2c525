//! The proofs that a launch makes about its affine indices: that they are in bounds, and that no
//! two iterations touch one element. Nothing here allocates, so a device can make them too.

use std::ops::Range;

use crate::types::integer::Exact;

/// With every value below this, no sum in a proof can overflow.
const LARGEST: i64 = 1 << 56;

/// As many as the macro makes, which leaves a bit of a mask for each.
pub(super) const MOST_VARIABLES: usize = 48;

/// The index `offset + Σ stride * v`, over some variables `v` of a [`Nest`], each once.
pub struct Form<S> {
    pub offset: Exact,
    pub strides: S,
}

/// A slice, or in a team an array: on a GPU, a pointer in a table would move what it leads to into team memory.
pub trait Strides: AsRef<[(usize, Exact)]> {}
impl<S: AsRef<[(usize, Exact)]>> Strides for S {}

/// An access, with one form for each level of indexing.
pub struct Indexing<Forms> {
    pub indices: Forms,
    /// The variables of the loops around it.
    pub enclosing: u64,
}

/// Two runs of accesses, which may reach one element only where all `parallel` variables are equal.
pub struct Meeting {
    pub writes: Range<usize>,
    pub others: Range<usize>,
    pub parallel: u64,
}

/// The accesses to one variable.
pub struct Accesses<'a, Forms> {
    pub plain: &'a [Indexing<Forms>],
    /// The same, in terms of what the conditions around them bound.
    pub guarded: Option<&'a [Indexing<Forms>]>,
    pub meetings: &'a [Meeting],
}

/// Two accesses that a proof could not keep apart.
#[derive(Clone, Copy)]
pub struct Rivals {
    pub(crate) accesses: [usize; 2],
    pub(super) parallel: u64,
}

/// The values `first + step * t` for `t` in `0..count`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Axis {
    first: i64,
    step: i64,
    count: i64,
}

impl Axis {
    #[inline(always)]
    pub(crate) fn new(first: Exact, step: Exact, count: Exact) -> Option<Self> {
        Some(Self { first: first.0?, step: step.0?, count: count.0?.max(0) })
    }

    #[inline(always)]
    pub(crate) fn reversed(self) -> Option<Self> {
        let last = Exact::of(self.first) + Exact::of(self.step) * Exact::of((self.count - 1).max(0));
        Self::new(last, Exact::of(0) - Exact::of(self.step), Exact::of(self.count))
    }

    /// Every `step`th value from the `skip`th on, `count` in all.
    #[inline(always)]
    pub(crate) fn select(self, skip: Exact, step: Exact, count: Exact) -> Option<Self> {
        Self::new(Exact::of(self.first) + Exact::of(self.step) * skip, Exact::of(self.step) * step, count)
    }
}

/// A form in terms of each axis's `t`.
#[derive(Clone, Copy)]
pub(super) struct Steps<const N: usize> {
    pub offset: i64,
    pub strides: [i64; N],
    /// Its least and greatest value.
    span: (i64, i64),
}

/// The loop variables around a body's indices. `None` is a variable whose range overflowed.
pub struct Nest<const N: usize> {
    /// How many of the `N` there are.
    len: usize,
    axes: [Option<Axis>; N],
    /// For each variable, those that are equal in two iterations whenever it is.
    implies: [u64; N],
}

impl<const N: usize> Nest<N> {
    #[inline(always)]
    pub fn new(len: usize) -> Self {
        assert!(len <= N);
        Self { len, axes: [None; N], implies: [0; N] }
    }

    #[inline(always)]
    pub fn set(&mut self, variable: usize, axis: Option<Axis>) {
        self.axes[variable] = axis;
    }

    /// A variable that lies in `start..end`, both of which may depend on earlier variables.
    #[inline(always)]
    pub fn between(&mut self, variable: usize, start: &Form<impl Strides>, end: &Form<impl Strides>) {
        self.axes[variable] = self.steps(start).zip(self.steps(end)).map(|(start, end)| Axis {
            first: start.span.0,
            step: 1,
            count: (end.span.1 - start.span.0).max(0),
        });
    }

    /// A variable that equals `value`, where a condition holds that to `at_least..below`.
    #[inline(always)]
    pub fn guarded(
        &mut self,
        variable: usize,
        value: &Form<impl Strides>,
        at_least: Option<Exact>,
        below: Option<Exact>,
    ) {
        let Some(steps) = self.steps(value) else { return };
        let (least, greatest) = (Exact::of(steps.span.0), Exact::of(steps.span.1));
        let first = at_least.map_or(least, |bound| least.max(bound));
        let end = below.map_or(greatest + Exact::of(1), |bound| bound.min(greatest + Exact::of(1)));
        self.axes[variable] = Axis::new(first, Exact::of(1), end - first);
        self.implies[variable] = self.forced(&steps, &steps).unwrap_or(u64::MAX);
    }

    #[inline(always)]
    pub(super) fn count(&self, variable: usize) -> Option<i64> {
        self.axes[variable].map(|axis| axis.count)
    }

    #[inline(always)]
    pub(super) fn steps(&self, form: &Form<impl Strides>) -> Option<Steps<N>> {
        let small = |value: Exact| value.0.filter(|value| (-LARGEST..LARGEST).contains(value));
        let (mut offset, mut strides, mut below, mut above) = (form.offset, [0; N], 0, 0);
        for &(variable, stride) in form.strides.as_ref() {
            if stride != Exact::of(0) {
                let axis = self.axes[variable]?;
                offset = offset + stride * Exact::of(axis.first);
                strides[variable] = small(stride * Exact::of(axis.step))?;
                let reach = small(Exact::of(strides[variable]) * Exact::of((axis.count - 1).max(0)))?;
                (below, above) = (below + reach.min(0), above + reach.max(0));
            }
        }
        let offset = small(offset)?;
        Some(Steps { offset, strides, span: (offset + below, offset + above) })
    }

    /// Whether one of the variables in `mask` has no value, so that what it encloses never runs.
    #[inline(always)]
    fn is_empty(&self, mask: u64) -> bool {
        (0..self.len)
            .any(|variable| mask >> variable & 1 == 1 && self.axes[variable].is_some_and(|axis| axis.count == 0))
    }

    /// Whether the first index of each access always lies in `bounds`, and with `is_small` below 2³¹.
    #[inline(always)]
    pub fn all_fit<S: Strides, Forms: AsRef<[Form<S>]>>(
        &self,
        accesses: &[Indexing<Forms>],
        bounds: Option<Range<usize>>,
        is_small: bool,
    ) -> bool {
        let Some(Range { start, end }) = bounds else { return true };
        let end = if is_small { end.min(i32::MAX as usize) } else { end };
        accesses.iter().all(|Indexing { indices, enclosing }| self.fits(&indices.as_ref()[0], *enclosing, start..end))
    }

    #[inline(always)]
    fn fits(&self, index: &Form<impl Strides>, enclosing: u64, bounds: Range<usize>) -> bool {
        self.is_empty(enclosing)
            || self.steps(index).is_some_and(|Steps { span: (least, greatest), .. }| {
                least >= 0 && bounds.start <= least as usize && (greatest as usize) < bounds.end
            })
    }

    /// Whether it is never negative.
    #[inline(always)]
    pub fn is_natural(&self, form: &Form<impl Strides>) -> bool {
        self.steps(form).is_some_and(|steps| steps.span.0 >= 0)
    }

    /// Whether a range with these bounds has no other values in any type of 64 bits, or with `is_small` of 32.
    #[inline(always)]
    pub fn is_plain_range(&self, start: &Form<impl Strides>, end: &Form<impl Strides>, is_small: bool) -> bool {
        let fits =
            |Steps { span: (least, greatest), .. }: Steps<N>| i32::try_from(least).and(i32::try_from(greatest)).is_ok();
        let bounds = self.steps(start).zip(self.steps(end));
        bounds.is_some_and(|(start, end)| end.span.0 >= 0 && (!is_small || (fits(start) && fits(end))))
    }

    /// Proves that no two iterations meet, and tells whether that took the conditions around the accesses.
    /// Otherwise gives two that could.
    #[inline(always)]
    pub fn separate<S: Strides, Forms: AsRef<[Form<S>]>>(&self, accesses: &Accesses<Forms>) -> Result<bool, Rivals> {
        let mut needs_guards = false;
        for Meeting { writes, others, parallel } in accesses.meetings {
            for a in writes.clone() {
                for b in if writes == others { a..others.end } else { others.clone() } {
                    if !self.apart(&accesses.plain[a], &accesses.plain[b], *parallel) {
                        needs_guards = true;
                        match accesses.guarded {
                            Some(guarded) if self.apart(&guarded[a], &guarded[b], *parallel) => {}
                            _ => return Err(Rivals { accesses: [a, b], parallel: *parallel }),
                        }
                    }
                }
            }
        }
        Ok(needs_guards)
    }

    /// Whether two accesses reach the same element only when all the variables in `parallel` are the same,
    /// that is, in one iteration.
    #[inline(always)]
    fn apart<S: Strides, Forms: AsRef<[Form<S>]>>(
        &self,
        a: &Indexing<Forms>,
        b: &Indexing<Forms>,
        parallel: u64,
    ) -> bool {
        let (enclosing, a, b) = (a.enclosing | b.enclosing, a.indices.as_ref(), b.indices.as_ref());
        let (mut equal, mut never_meet) = (0, false);
        // Every level must be known, even after one has settled it, since the body compares each index with its form.
        for level in 0..a.len() {
            let Some((a, b)) = self.steps(&a[level]).zip(self.steps(&b[level])) else {
                return self.is_empty(enclosing);
            };
            match self.forced(&a, &b) {
                Some(forced) => equal |= forced,
                None => never_meet = true,
            }
        }
        for variable in (0..self.len).rev() {
            if equal >> variable & 1 == 1 {
                equal |= self.implies[variable];
            }
        }
        // These imply nothing: a condition that leaves one value may stand around neither access.
        for variable in 0..self.len {
            equal |= u64::from(self.axes[variable].is_some_and(|axis| axis.count == 1)) << variable;
        }
        never_meet || parallel & !equal == 0 || self.is_empty(enclosing)
    }

    /// The variables that are the same in two iterations where `a` equals `b`; `None` if it never does.
    #[inline(always)]
    fn forced(&self, a: &Steps<N>, b: &Steps<N>) -> Option<u64> {
        // Σ a.strides * t − Σ b.strides * t' = b.offset − a.offset, with one unknown for t − t'
        // where the strides agree.
        let mut terms = [[Term::ZERO; 2]; N];
        for (variable, terms) in terms[..self.len].iter_mut().enumerate() {
            let last = self.axes[variable].map_or(0, |axis| (axis.count - 1).max(0));
            let (a, b) = (a.strides[variable], b.strides[variable]);
            *terms = if a == b {
                [Term::new(a, -last, last), Term::ZERO]
            } else {
                [Term::new(a, 0, last), Term::new(-b, 0, last)]
            };
        }
        let (sum, terms, mut narrowed) = (b.offset - a.offset, &terms[..self.len], [[Term::ZERO; 2]; N]);
        let narrowed = &mut narrowed[..self.len];
        narrowed.copy_from_slice(terms);
        if !may_sum_to(narrowed, sum) {
            return None;
        }
        let mut forced = 0;
        for variable in 0..self.len {
            let term = terms[variable][0];
            if term.stride != 0 && a.strides[variable] == b.strides[variable] {
                narrowed.copy_from_slice(terms);
                narrowed[variable][0].least = 1;
                let mut differs = may_sum_to(narrowed, sum);
                if !differs && (sum != 0 || a.strides != b.strides) {
                    narrowed.copy_from_slice(terms);
                    narrowed[variable][0].greatest = -1;
                    differs = may_sum_to(narrowed, sum);
                }
                forced |= u64::from(!differs) << variable;
            }
        }
        Some(forced)
    }
}

/// `stride * x` for an unknown `x` in `least..=greatest`. The stride is not negative.
#[derive(Clone, Copy)]
struct Term {
    stride: i64,
    least: i64,
    greatest: i64,
}

impl Term {
    const ZERO: Self = Self { stride: 0, least: 0, greatest: 0 };

    #[inline(always)]
    fn new(stride: i64, least: i64, greatest: i64) -> Self {
        if stride < 0 {
            Self { stride: -stride, least: -greatest, greatest: -least }
        } else {
            Self { stride, least, greatest }
        }
    }
}

/// False only if the terms cannot add up to `sum`. Each unknown is narrowed by the reach of the
/// others, which settles row-major indices of any rank, one digit in each round.
#[inline(always)]
fn may_sum_to(terms: &mut [[Term; 2]], sum: i64) -> bool {
    let (rounds, terms) = (terms.len() + 1, terms.as_flattened_mut());
    let (mut least, mut greatest) = (0, 0);
    for term in terms.iter() {
        (least, greatest) = (least + term.stride * term.least, greatest + term.stride * term.greatest);
    }
    for _ in 0..rounds {
        let before = (least, greatest);
        for term in terms.iter_mut().filter(|term| term.stride != 0) {
            (least, greatest) = (least - term.stride * term.least, greatest - term.stride * term.greatest);
            if term.stride * term.least < sum - greatest {
                term.least = -(greatest - sum).div_euclid(term.stride);
            }
            if term.stride * term.greatest > sum - least {
                term.greatest = (sum - least).div_euclid(term.stride);
            }
            if term.least > term.greatest {
                return false;
            }
            (least, greatest) = (least + term.stride * term.least, greatest + term.stride * term.greatest);
        }
        if (least, greatest) == before {
            break;
        }
    }
    least <= sum && sum <= greatest
}

#[cfg(test)]
mod tests {
    use std::collections::HashMap;

    use super::*;

    type OverThree = Form<[(usize, Exact); 3]>;

    fn form(offset: i64, strides: [i64; 3]) -> Indexing<[OverThree; 1]> {
        let strides = [0, 1, 2].map(|variable| (variable, Exact::of(strides[variable])));
        Indexing { indices: [Form { offset: Exact::of(offset), strides }], enclosing: 0b111 }
    }

    fn nest(axes: [(i64, i64, i64); 3]) -> Nest<3> {
        let mut nest = Nest::new(3);
        for (variable, (first, step, count)) in axes.into_iter().enumerate() {
            nest.set(variable, Some(Axis { first, step, count }));
        }
        nest
    }

    #[test]
    fn row_major_indices_are_apart_until_a_row_is_too_long() {
        let cell = form(0, [100, 10, 1]);
        assert!(nest([(0, 1, 7), (0, 1, 10), (0, 1, 10)]).apart(&cell, &cell, 0b111));
        assert!(!nest([(0, 1, 7), (0, 1, 10), (0, 1, 11)]).apart(&cell, &cell, 0b111));
    }

    #[test]
    fn overflow_proves_nothing() {
        let huge = form(0, [i64::MAX / 2, 0, 0]);
        let nest = nest([(0, 1, 5), (0, 1, 1), (0, 1, 1)]);
        assert!(!nest.apart(&huge, &huge, 1));
        assert!(!nest.all_fit(&[huge], Some(0..usize::MAX), false));
    }

    /// Against brute force: a proof is never wrong, and is found in most cases where one exists.
    #[test]
    fn proofs_agree_with_enumeration() {
        let mut random = fastrand::Rng::with_seed(7);
        let (mut provable, mut proved) = (0, 0);
        for _ in 0..20_000 {
            let axes = [(); 3].map(|()| (random.i64(-2..4), *random.choice(&[1, 1, 2, -1]).unwrap(), random.i64(0..5)));
            let strides = [(); 3].map(|()| random.i64(-3..14));
            let other = strides.map(|stride| if random.u8(..6) == 0 { 0 } else { stride });
            let sides = [(random.i64(0..9), strides), (random.i64(0..9), other)];

            let values = |v: usize| (0..axes[v].2).map(move |t| axes[v].0 + axes[v].1 * t);
            let points: Vec<_> =
                values(0).flat_map(|i| values(1).flat_map(move |j| values(2).map(move |d| [i, j, d]))).collect();
            let index = |side: usize, point: &[i64; 3]| {
                sides[side].0 + (0..3).map(|v| sides[side].1[v] * point[v]).sum::<i64>()
            };
            let mut writers = HashMap::<_, Vec<_>>::new();
            points.iter().for_each(|point| writers.entry(index(0, point)).or_default().push([point[0], point[1]]));
            let races = |point: &[i64; 3]| {
                writers.get(&index(1, point)).is_some_and(|all| all.iter().any(|w| w[..] != point[..2]))
            };
            let apart = !points.iter().any(races);
            let fits = points.iter().all(|point| (2..30).contains(&index(0, point)));

            let (a, b) = (form(sides[0].0, sides[0].1), form(sides[1].0, sides[1].1));
            let proof = nest(axes).apart(&a, &b, 0b011);
            assert!(apart || !proof, "{axes:?} {sides:?}");
            assert_eq!(nest(axes).all_fit(&[a], Some(2..30), false), fits, "{axes:?} {sides:?}");
            provable += u32::from(apart);
            proved += u32::from(proof);
        }
        assert!(proved * 10 > provable * 9, "{proved} of {provable}");
    }
}
