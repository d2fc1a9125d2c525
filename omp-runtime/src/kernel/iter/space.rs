//! Iteration spaces: the iterators of a parallel loop, with random access.

use std::hint::assert_unchecked;
use std::ops::{Range, RangeInclusive};

use super::product::Product;
use crate::exec::cpu::Order;
use crate::kernel::proof::nest::Axis;
use crate::types::integer::{Exact, Integer};

/// How many items a GPU thread takes at once from a light loop, to have their loads in flight together.
pub(crate) const BUNDLE: usize = 4;

/// A loop's items, by number.
///
/// # Safety
///
/// Items of different numbers share nothing that may be written, and [`axis`](Self::axis) is true.
#[diagnostic::on_unimplemented(
    message = "a parallel loop cannot run over `{Self}`",
    note = "use an integer range, or `iter`, `iter_mut`, `chunks` and their kin on a slice"
)]
#[expect(clippy::len_without_is_empty, reason = "only expansions use it")]
pub unsafe trait Space: Copy + Sync {
    type Item;

    fn len(&self) -> usize;

    /// # Safety
    ///
    /// `number < len()`, and no number is taken twice while its item lives. `how.small` only if
    /// the length is below 2³¹.
    unsafe fn item(&self, number: usize, how: Taking) -> Self::Item;

    /// How many [bundles](Self::bundled) there are. They hold the first items.
    #[inline(always)]
    fn bundles<const SPACING: usize>(&self) -> usize {
        self.len() / (BUNDLE * SPACING) * SPACING
    }

    /// An item of a bundle, with its number. A GPU thread takes the [`BUNDLE`] of them together, and those of the
    /// next thread lie next to them. Their numbers are `SPACING` apart, or in a nest one step of the outermost loop.
    ///
    /// # Safety
    ///
    /// As for [`item`](Self::item), where `bundle < bundles()` and `turn < BUNDLE`. The length is below 2³¹.
    #[inline(always)]
    unsafe fn bundled<const SPACING: usize>(&self, bundle: u32, turn: usize, how: Taking) -> (usize, Self::Item) {
        let round = bundle - bundle % SPACING as u32;
        let first = round.wrapping_mul(BUNDLE as u32 - 1).wrapping_add(bundle) as usize;
        let number = first.wrapping_add(turn.wrapping_mul(SPACING));
        // SAFETY: it lies in one of the whole rounds, each of which is `SPACING` bundles.
        unsafe {
            assert_unchecked(first < self.len());
            (number, self.item(number, how))
        }
    }

    /// In a nest: the length of its innermost loop.
    #[inline(always)]
    fn row_len(&self) -> Option<usize> {
        None
    }

    /// The item at a place in a row.
    ///
    /// # Safety
    ///
    /// As for [`item`](Self::item) of its number, and `column` is below the [length of a row](Self::row_len).
    #[inline(always)]
    unsafe fn in_row(&self, _row: usize, column: usize, how: Taking) -> Self::Item {
        // SAFETY: a single loop is one row.
        unsafe { self.item(column, how) }
    }

    /// The values of the loop's counter: the items of a range, or the count of `enumerate`.
    fn axis(&self) -> Option<Axis> {
        None
    }

    /// Takes the items with these numbers in order, `LANES` at a time where it can, and tells
    /// `body` each one's lane and number.
    ///
    /// # Safety
    ///
    /// As for [`item`](Self::item).
    #[inline(always)]
    unsafe fn for_each<const LANES: usize>(
        &self,
        numbers: Range<usize>,
        order: impl Order,
        mut body: impl FnMut(usize, usize, Self::Item),
    ) {
        let mut next = numbers.start;
        // SAFETY: each number is below the length, and is taken once.
        unsafe {
            if const { LANES > 1 } {
                while numbers.end - next >= LANES {
                    order.in_lanes().run(
                        next,
                        LANES,
                        self.len(),
                        #[inline(always)]
                        |lane, number| body(lane, number, self.item(number, Taking::PLAIN)),
                    );
                    next += LANES;
                }
            }
            order.run(
                next,
                numbers.end - next,
                self.len(),
                #[inline(always)]
                |_, number| body(0, number, self.item(number, Taking::PLAIN)),
            );
        }
    }

    fn rev(self) -> Reversed<Self> {
        Reversed(self)
    }

    fn enumerate(self) -> Zip<Count<usize, true>, Self> {
        Zip(Count { first: 0, len: self.len() }, self)
    }

    fn zip<Other: Space>(self, other: Other) -> Zip<Self, Other> {
        Zip(self, other)
    }

    #[track_caller]
    fn step_by(self, step: usize) -> Selection<Self, true> {
        assert!(step != 0, "the step of a parallel loop is 0");
        Selection { all: self, skip: 0, step, len: self.len().div_ceil(step) }
    }

    fn skip(self, skip: usize) -> Selection<Self, false> {
        Selection { all: self, skip, step: 1, len: self.len().saturating_sub(skip) }
    }

    fn take(self, len: usize) -> Selection<Self, false> {
        Selection { all: self, skip: 0, step: 1, len: self.len().min(len) }
    }

    fn copied(self) -> Copied<Self> {
        Copied(self)
    }

    /// `collapse`: all of `inner` for each item of `self`.
    #[inline(always)]
    #[track_caller]
    fn times<Inner: Space>(self, inner: Inner) -> Product<Self, Inner> {
        Product::new(self, inner)
    }
}

/// Constants of one compiled copy of a loop.
#[derive(Clone, Copy)]
pub struct Taking {
    pub(crate) freeze: bool,
    pub(crate) small: bool,
}

impl Taking {
    pub(crate) const PLAIN: Self = Self { freeze: false, small: false };
}

/// Consecutive integers. `FROM_ZERO` saves an addition in each iteration.
#[derive(Clone, Copy)]
pub struct Count<T, const FROM_ZERO: bool> {
    first: T,
    len: usize,
}

/// A range of integers.
#[diagnostic::on_unimplemented(
    message = "a parallel loop cannot run over `{Self}`",
    note = "use an integer range, or write out `iter()`, `iter_mut()` or `chunks(n)` on a slice, array or `Vec`"
)]
pub trait Counted {
    type Integer: Integer;

    fn first_and_len(self) -> (Self::Integer, Option<usize>);
}

#[diagnostic::do_not_recommend]
impl<T: Integer> Counted for Range<T> {
    type Integer = T;

    #[inline(always)]
    fn first_and_len(self) -> (T, Option<usize>) {
        (self.start, if self.is_empty() { Some(0) } else { self.start.distance(self.end) })
    }
}

#[diagnostic::do_not_recommend]
impl<T: Integer> Counted for RangeInclusive<T> {
    type Integer = T;

    #[inline(always)]
    fn first_and_len(self) -> (T, Option<usize>) {
        let len = if self.is_empty() {
            Some(0)
        } else {
            self.start().distance(*self.end()).and_then(|last| last.checked_add(1))
        };
        (*self.start(), len)
    }
}

#[inline(always)]
#[track_caller]
pub fn count<const FROM_ZERO: bool, R: Counted>(range: R) -> Count<R::Integer, FROM_ZERO> {
    let (first, len) = range.first_and_len();
    Count { first, len: len.expect("the loop has more iterations than a `usize` holds") }
}

// SAFETY: its items are values.
unsafe impl<T: Integer, const FROM_ZERO: bool> Space for Count<T, FROM_ZERO> {
    type Item = T;

    #[inline(always)]
    fn len(&self) -> usize {
        self.len
    }

    #[inline(always)]
    unsafe fn item(&self, number: usize, _: Taking) -> T {
        if FROM_ZERO { T::ZERO } else { self.first }.advance(number)
    }

    #[inline(always)]
    fn axis(&self) -> Option<Axis> {
        Axis::new(if FROM_ZERO { T::ZERO } else { self.first }.exact(), Exact::of(1), self.len.exact())
    }
}

#[derive(Clone, Copy)]
pub struct Reversed<S>(S);

// SAFETY: it permutes the numbers.
unsafe impl<S: Space> Space for Reversed<S> {
    type Item = S::Item;

    #[inline(always)]
    fn len(&self) -> usize {
        self.0.len()
    }

    #[inline(always)]
    unsafe fn item(&self, number: usize, how: Taking) -> S::Item {
        // SAFETY: the number is below the length, and is taken once.
        unsafe { self.0.item(self.0.len().wrapping_sub(1).wrapping_sub(number), how) }
    }

    #[inline(always)]
    fn axis(&self) -> Option<Axis> {
        self.0.axis()?.reversed()
    }
}

#[derive(Clone, Copy)]
pub struct Selection<S, const STEPPED: bool> {
    all: S,
    skip: usize,
    step: usize,
    len: usize,
}

// SAFETY: the step is not 0, so different numbers select different items.
unsafe impl<S: Space, const STEPPED: bool> Space for Selection<S, STEPPED> {
    type Item = S::Item;

    #[inline(always)]
    fn len(&self) -> usize {
        self.len
    }

    #[inline(always)]
    unsafe fn item(&self, number: usize, how: Taking) -> S::Item {
        let number = if STEPPED { number.wrapping_mul(self.step) } else { number.wrapping_add(self.skip) };
        // SAFETY: `len` keeps it within the whole, which need not be small.
        unsafe { self.all.item(number, Taking { small: false, ..how }) }
    }

    #[inline(always)]
    fn axis(&self) -> Option<Axis> {
        self.all.axis()?.select(self.skip.exact(), self.step.exact(), self.len.exact())
    }
}

/// The runs of items that fall to one of several takers, when they are dealt round.
#[derive(Clone, Copy)]
pub struct Portion<S> {
    all: S,
    run: usize,
    first: usize,
    round: usize,
    len: usize,
}

impl<S: Space> Portion<S> {
    #[inline(always)]
    pub(crate) fn new(all: S, run: usize, taker: usize, takers: usize) -> Self {
        let (first, round) = (taker.saturating_mul(run), takers.saturating_mul(run));
        let len = all.len() / round * run + (all.len() % round).saturating_sub(first).min(run);
        Self { all, run, first, round, len }
    }
}

// SAFETY: different numbers select different items. The axis is that of the whole, which has them all.
unsafe impl<S: Space> Space for Portion<S> {
    type Item = S::Item;

    #[inline(always)]
    fn len(&self) -> usize {
        self.len
    }

    #[inline(always)]
    unsafe fn item(&self, number: usize, how: Taking) -> S::Item {
        let offset = if number < self.run { number } else { number / self.run * self.round + number % self.run };
        // SAFETY: `len` keeps it within the whole, which need not be small.
        unsafe { self.all.item(self.first + offset, Taking { small: false, ..how }) }
    }

    #[inline(always)]
    fn axis(&self) -> Option<Axis> {
        self.all.axis()
    }
}

#[derive(Clone, Copy)]
pub struct Zip<A, B>(A, B);

// SAFETY: each side gives each of its items once. The counter is that of the first.
unsafe impl<A: Space, B: Space> Space for Zip<A, B> {
    type Item = (A::Item, B::Item);

    #[inline(always)]
    fn len(&self) -> usize {
        self.0.len().min(self.1.len())
    }

    #[inline(always)]
    unsafe fn item(&self, number: usize, how: Taking) -> Self::Item {
        let how = Taking { small: false, ..how };
        // SAFETY: the number is within both, either of which may be longer.
        unsafe { (self.0.item(number, how), self.1.item(number, how)) }
    }

    #[inline(always)]
    fn axis(&self) -> Option<Axis> {
        self.0.axis()?.select(Exact::of(0), Exact::of(1), self.len().exact())
    }
}

#[derive(Clone, Copy)]
pub struct Copied<S>(S);

// SAFETY: its items are values.
unsafe impl<'a, T: Copy + 'a, S: Space<Item = &'a T>> Space for Copied<S> {
    type Item = T;

    #[inline(always)]
    fn len(&self) -> usize {
        self.0.len()
    }

    #[inline(always)]
    unsafe fn item(&self, number: usize, how: Taking) -> T {
        // SAFETY: the number is below the length, and is taken once.
        unsafe { *self.0.item(number, how) }
    }
}

/// A space whose counter takes equal steps.
#[diagnostic::on_unimplemented(message = "only the counter of a loop has a value after it")]
pub trait Progression: Space {
    type Counter: Integer;

    /// The first value, and the step, which wraps if it is negative.
    fn first_and_step(&self) -> (Self::Counter, usize);

    /// The value that the counter has after the same loop in C.
    #[inline(always)]
    fn after(&self) -> Self::Counter {
        let (first, step) = self.first_and_step();
        first.advance(step.wrapping_mul(self.len()))
    }
}

impl<T: Integer, const FROM_ZERO: bool> Progression for Count<T, FROM_ZERO> {
    type Counter = T;

    #[inline(always)]
    fn first_and_step(&self) -> (T, usize) {
        (self.first, 1)
    }
}

impl<S: Progression> Progression for Reversed<S> {
    type Counter = S::Counter;

    #[inline(always)]
    fn first_and_step(&self) -> (S::Counter, usize) {
        let step = self.0.first_and_step().1.wrapping_neg();
        (self.0.after().advance(step), step)
    }
}

impl<S: Progression, const STEPPED: bool> Progression for Selection<S, STEPPED> {
    type Counter = S::Counter;

    #[inline(always)]
    fn first_and_step(&self) -> (S::Counter, usize) {
        let (first, step) = self.all.first_and_step();
        (first.advance(step.wrapping_mul(self.skip)), step.wrapping_mul(self.step))
    }
}

impl<A: Progression, B: Space> Progression for Zip<A, B> {
    type Counter = A::Counter;

    #[inline(always)]
    fn first_and_step(&self) -> (A::Counter, usize) {
        self.0.first_and_step()
    }
}
