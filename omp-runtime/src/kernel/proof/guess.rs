//! The affine form of an index that a function or a macro of the user's gives.
//!
//! The host guesses it from the first values, and tests it at every point of the loops. Where the optimiser can see
//! the function, that test folds away. Elsewhere a long one is made once for the same inputs. The body compares its own index with the form all the same.

use super::passed::Test;
use crate::base::panic_place::try_quietly;
use crate::kernel::argument::{Argument, Bits, Decoding};
use crate::kernel::probe::Term;
use crate::kernel::space::Progression;
use crate::types::integer::{Exact, Integer};

/// The loops that an index may depend on. The innermost is the last, and those that it lacks come first.
const LOOPS: usize = 4;
/// A test with fewer points costs about as much as a launch.
const LONG_TEST: usize = 1024;

/// The values of a loop's counter, of which there is at least one.
#[derive(Clone, Copy, Hash)]
pub struct Line<T> {
    first: T,
    step: usize,
    len: usize,
}

impl<T: Integer> Line<T> {
    #[inline(always)]
    pub fn of(space: &impl Progression<Counter = T>) -> Option<Self> {
        let ((first, step), len) = (space.first_and_step(), space.len());
        (len > 0).then_some(Self { first, step, len })
    }

    #[inline(always)]
    pub fn at(self, number: usize) -> T {
        self.first.advance(self.step.wrapping_mul(number))
    }

    #[inline(always)]
    pub fn exact(self) -> Option<Line<i64>> {
        Some(Line { first: self.first.exact().0?, step: self.step, len: self.len })
    }
}

impl Line<i64> {
    pub const ABSENT: Self = Self { first: 0, step: 1, len: 1 };
}

/// `offset + Σ factor * counter`.
#[derive(Clone, Copy)]
pub struct Guess {
    offset: i64,
    factors: [i64; LOOPS],
    holds: bool,
}

impl Guess {
    /// If the user's function panics here, it will in the body too, unless something before it does.
    #[inline(always)]
    pub fn or_wrong(guess: impl FnOnce() -> Option<Self>) -> Self {
        try_quietly(guess).flatten().unwrap_or(Self { offset: 0, factors: [1; LOOPS], holds: false })
    }

    /// `index` is given the number of each loop's iteration. `inputs` are the bytes of all else that it is given.
    #[inline(always)]
    pub fn test<F: Fn([usize; LOOPS]) -> Term>(
        lines: [Line<i64>; LOOPS],
        inputs: &[Option<&[u8]>],
        index: F,
    ) -> Option<Self> {
        let (origin, value) = (index([0; LOOPS]).exact, |point| index(point).wrapped.wide);
        let start = origin.0?;
        let rise = |axis: usize| match lines[axis] {
            Line { len: 1, step, .. } => step as i64,
            _ => value(std::array::from_fn(|it| usize::from(it == axis))).wrapping_sub(start),
        };
        let (rises, lens) = (std::array::from_fn(rise), lines.map(|line| line.len));
        // The last point tells most wrong guesses, such as that of a periodic shift, at once.
        let reach = |sum: i64, axis: usize| sum.wrapping_add(rises[axis].wrapping_mul(lens[axis] as i64 - 1));
        if value(lens.map(|len| len - 1)) != (0..LOOPS).fold(start, reach) {
            return None;
        }
        let is_long = lens.into_iter().fold(1, usize::saturating_mul) >= LONG_TEST;
        let test = if is_long { Test::of((typeid::of::<F>(), lines, start, rises), inputs) } else { None };
        if !test.is_some_and(Test::has_passed) {
            rises_evenly(lens, rises, value).then_some(())?;
            test.into_iter().for_each(Test::note_passed);
        }
        let (mut offset, mut factors) = (origin, [0; LOOPS]);
        for (axis, Line { first, step, .. }) in lines.into_iter().enumerate() {
            factors[axis] =
                rises[axis].checked_div(step as i64).filter(|factor| factor * step as i64 == rises[axis])?;
            offset = offset - Exact::of(factors[axis]) * Exact::of(first);
        }
        Some(Self { offset: offset.0?, factors, holds: true })
    }

    #[inline(always)]
    fn term(self, value: i64) -> Term {
        Term { exact: if self.holds { Exact::of(value) } else { Exact::UNKNOWN }, ..Term::of(value) }
    }

    #[inline(always)]
    pub fn offset(self) -> Term {
        self.term(self.offset)
    }

    #[inline(always)]
    pub fn factor(self, axis: usize) -> Term {
        self.term(self.factors[axis])
    }

    /// The kernel for proved launches takes the innermost factor to be 1. Its comparison then leaves the inner loop.
    #[inline(always)]
    pub fn admits_proof(self) -> bool {
        self.factors[LOOPS - 1] == 1
    }
}

/// Whether each step along an axis raises the value by the same amount.
#[inline(always)]
fn rises_evenly(lens: [usize; LOOPS], rises: [i64; LOOPS], value: impl Fn([usize; LOOPS]) -> i64) -> bool {
    // Neighbours are compared, since their difference is what the optimiser can show to be the same for all.
    macro_rules! along {
        ($axis:literal, |$at:ident| $point:expr) => {{
            let value = |$at| value($point);
            (1..lens[$axis]).all(|at| value(at).wrapping_sub(value(at - 1)) == rises[$axis])
        }};
    }
    let plane = |a, b| along!(2, |c| [a, b, c, 0]) && (0..lens[2]).all(|c| along!(3, |d| [a, b, c, d]));
    let block = |a| along!(1, |b| [a, b, 0, 0]) && (0..lens[1]).all(|b| plane(a, b));
    along!(0, |a| [a, 0, 0, 0]) && (0..lens[0]).all(block)
}

// SAFETY: it is written and read as its bits.
unsafe impl Argument for Guess {
    const BYTES: usize = Bits::<Self>::BYTES;
    type View = Self;

    #[inline(always)]
    unsafe fn encode(&self, at: *mut u8) {
        // SAFETY: `at` has room for `BYTES`.
        unsafe { Bits(*self).encode(at) }
    }

    #[inline(always)]
    unsafe fn decode(at: *const u8, how: Decoding) -> Self {
        // SAFETY: `encode` has written it there.
        let mut guess = unsafe { Bits::<Self>::decode(at, how) };
        if how.proven {
            guess.factors[LOOPS - 1] = 1;
        }
        guess
    }
}
