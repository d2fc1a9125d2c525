//! Polynomials: linear in the axes, over terms that no iteration changes.
//!
//! Their factors wrap, so that one has the value of the arithmetic that it was made from, modulo 2⁶⁴.

use std::collections::BTreeMap;
use std::ops::{Add, Neg, Sub};

const MAX_MONOMIALS: usize = 256;

/// The product of at most one axis's variable and of some terms, by their numbers.
type Monomial = (Option<usize>, Vec<usize>);

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Polynomial(pub BTreeMap<Monomial, i64>);

impl Polynomial {
    fn of(monomials: impl IntoIterator<Item = (Monomial, i64)>) -> Self {
        let mut sum = BTreeMap::<_, i64>::new();
        for (monomial, factor) in monomials {
            let total = sum.entry(monomial).or_default();
            *total = total.wrapping_add(factor);
        }
        sum.retain(|_, factor| *factor != 0);
        Self(sum)
    }

    pub fn constant(value: i64) -> Self {
        Self::of([((None, Vec::new()), value)])
    }

    pub fn axis(axis: usize) -> Self {
        Self::of([((Some(axis), Vec::new()), 1)])
    }

    pub fn term(term: usize) -> Self {
        Self::of([((None, vec![term]), 1)])
    }

    /// `None` if the product is not linear, or grows unreasonably.
    pub fn times(&self, other: &Self) -> Option<Self> {
        if (self.axes() != 0 && other.axes() != 0) || self.0.len() * other.0.len() > MAX_MONOMIALS {
            return None;
        }
        let mut products = Vec::new();
        for ((axis, terms), factor) in &self.0 {
            for ((other_axis, other_terms), other_factor) in &other.0 {
                let mut terms = [terms.as_slice(), other_terms].concat();
                terms.sort_unstable();
                products.push(((axis.or(*other_axis), terms), factor.checked_mul(*other_factor)?));
            }
        }
        products.iter().all(|((_, terms), _)| terms.len() <= 16).then(|| Self::of(products))
    }

    /// The axes that it depends on, as bits.
    pub fn axes(&self) -> u64 {
        self.0.keys().filter_map(|(axis, _)| *axis).fold(0, |mask, axis| mask | 1 << axis)
    }

    pub fn terms(&self) -> impl Iterator<Item = usize> {
        self.0.keys().flat_map(|(_, terms)| terms.iter().copied())
    }

    /// The factor of an axis's variable, or with `None` the part that has no variable.
    pub fn stride(&self, axis: Option<usize>) -> Self {
        Self::of(
            self.0
                .iter()
                .filter(|((its, _), _)| *its == axis)
                .map(|((_, terms), &factor)| ((None, terms.clone()), factor)),
        )
    }

    /// The part that has neither a variable nor a term.
    pub fn number(&self) -> i64 {
        self.0.get(&(None, Vec::new())).copied().unwrap_or(0)
    }

    pub fn as_constant(&self) -> Option<i64> {
        self.0.iter().try_fold(0, |_, (monomial, &factor)| (*monomial == (None, Vec::new())).then_some(factor))
    }

    /// The single monomial `q` for which `self == q * divisor`, if there is one.
    pub fn quotient(&self, divisor: &Self) -> Option<Self> {
        let ((_, divisor_terms), &divisor_factor) = divisor.0.iter().next()?;
        self.0.iter().find_map(|((_, terms), &factor)| {
            let mut rest = terms.clone();
            for term in divisor_terms {
                rest.remove(rest.iter().position(|it| it == term)?);
            }
            let quotient = Self::of([((None, rest), factor.checked_div(divisor_factor)?)]);
            (quotient.times(divisor)? == *self).then_some(quotient)
        })
    }

    /// The greatest `steps` that leaves a remainder in `self - steps * stride`, judged by one monomial of
    /// `stride`. Two polynomials differ by a multiple of `stride` if and only if those remainders are equal.
    pub fn steps_of(&self, stride: &Self) -> Option<i64> {
        let (monomial, &factor) = stride.0.iter().next()?;
        self.0.get(monomial).unwrap_or(&0).checked_div_euclid(factor)
    }

    /// Itself with the variable of `axis`, which equals `value`, in place of the variables of `value`.
    pub fn in_terms_of(&self, axis: usize, value: &Self) -> Option<Self> {
        let first = value.axes().trailing_zeros() as usize;
        let (ours, theirs) = (self.stride(Some(first)), value.stride(Some(first)));
        let factor = if theirs.as_constant() == Some(1) { ours } else { ours.quotient(&theirs)? };
        let rest = self.clone() - factor.times(value)?;
        (rest.axes() & value.axes() == 0 && !factor.0.is_empty()).then_some(rest + factor.times(&Self::axis(axis))?)
    }
}

impl Add for Polynomial {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self::of(self.0.into_iter().chain(other.0))
    }
}

impl Neg for Polynomial {
    type Output = Self;

    fn neg(self) -> Self {
        Self::of(self.0.into_iter().map(|(monomial, factor)| (monomial, factor.wrapping_neg())))
    }
}

impl Sub for Polynomial {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        self + -other
    }
}

/// The numbers of the bits that are set.
pub fn axes_in(mask: u64) -> impl Iterator<Item = usize> {
    (0..64).filter(move |axis| mask >> axis & 1 == 1)
}

#[cfg(test)]
mod tests {
    use fastrand::Rng;

    use super::*;

    const AXES: usize = 4;

    fn value(polynomial: &Polynomial, axes: &[i64], terms: &[i64]) -> i64 {
        polynomial.0.iter().fold(0, |sum, ((axis, its_terms), &factor)| {
            let factors = axis.iter().map(|&axis| axes[axis]).chain(its_terms.iter().map(|&term| terms[term]));
            sum.wrapping_add(factors.fold(factor, i64::wrapping_mul))
        })
    }

    /// Random arithmetic, both as a polynomial and worked out.
    fn arithmetic(depth: u32, axes: &[i64], terms: &[i64], random: &mut Rng) -> Option<(Polynomial, i64)> {
        let (choice, leaf) = (random.u8(if depth == 0 { 0..3 } else { 0..7 }), random.usize(..3));
        let constant = random.i64(..) >> random.u32(..64);
        let mut operand = || arithmetic(depth - 1, axes, terms, random);
        Some(match choice {
            0 => (Polynomial::axis(leaf), axes[leaf]),
            1 => (Polynomial::term(leaf), terms[leaf]),
            2 => (Polynomial::constant(constant), constant),
            3 => operand().map(|(a, x)| (-a, x.wrapping_neg()))?,
            4 => operand().zip(operand()).map(|((a, x), (b, y))| (a + b, x.wrapping_add(y)))?,
            5 => operand().zip(operand()).map(|((a, x), (b, y))| (a - b, x.wrapping_sub(y)))?,
            _ => operand().zip(operand()).and_then(|((a, x), (b, y))| Some((a.times(&b)?, x.wrapping_mul(y))))?,
        })
    }

    /// Safety rests on this: a launch proves the polynomial, and the body checks the arithmetic.
    #[test]
    fn a_polynomial_has_the_value_of_its_arithmetic() {
        let (mut random, mut substituted) = (Rng::with_seed(11), 0);
        for _ in 0..5000 {
            let [mut axes, terms] = [(); 2].map(|()| [(); AXES].map(|()| random.i64(..) >> random.u32(..64)));
            let Some((index, expected)) = arithmetic(4, &axes, &terms, &mut random) else { continue };
            assert_eq!(value(&index, &axes, &terms), expected);
            let Some((part, its_value)) = arithmetic(1, &axes, &terms, &mut random) else { continue };
            if let Some(index) = (part.axes() != 0).then(|| index.in_terms_of(AXES - 1, &part)).flatten() {
                axes[AXES - 1] = its_value;
                assert_eq!(value(&index, &axes, &terms), expected);
                substituted += 1;
            }
        }
        assert!(substituted > 100, "{substituted}");
    }
}
