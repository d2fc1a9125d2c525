//! The iteration space of `collapse`.

use std::hint::assert_unchecked;
use std::ops::Range;

use super::space::{Space, Taking};
use crate::exec::cpu::{InOrder, Order};

#[derive(Clone, Copy)]
pub struct Product<Outer, Inner> {
    outer: Outer,
    inner: Inner,
    len: usize,
    row: Divisor,
}

impl<Outer: Space, Inner: Space> Product<Outer, Inner> {
    #[inline(always)]
    #[track_caller]
    pub(crate) fn new(outer: Outer, inner: Inner) -> Self {
        let len = outer.len().checked_mul(inner.len()).expect("the collapsed loops have too many iterations");
        Product { outer, inner, len, row: Divisor::new(inner.len()) }
    }

    /// The quotient and the remainder by the length of a row.
    ///
    /// # Safety
    ///
    /// That is not 0. `how.small` only if it and `number` are below 2³¹.
    #[inline(always)]
    unsafe fn split(&self, number: usize, how: Taking) -> (usize, usize) {
        let width = self.inner.len();
        // SAFETY: the caller's promise. The device linker takes the ranges of the indices from these.
        unsafe {
            if !how.small {
                assert_unchecked(width != 0);
                return (number / width, number % width);
            }
            let row = self.row.divide(number as u32);
            let column = (number as u32).wrapping_sub(row.wrapping_mul(width as u32)) as usize;
            assert_unchecked(column < width);
            (row as usize, column)
        }
    }
}

#[diagnostic::on_unimplemented(
    message = "`collapse` would give each `{Self}` to many iterations at once",
    label = "collapses a loop over exclusive borrows",
    note = "loop over indices, or leave out `collapse`"
)]
pub trait Repeated: Copy {}

#[diagnostic::do_not_recommend]
impl<T: Copy> Repeated for T {}

// SAFETY: the items of both sides are taken many times, so both must be `Copy`.
unsafe impl<Outer: Space<Item: Repeated>, Inner: Space<Item: Repeated>> Space for Product<Outer, Inner> {
    type Item = (Outer::Item, Inner::Item);

    #[inline(always)]
    fn len(&self) -> usize {
        self.len
    }

    #[inline(always)]
    unsafe fn item(&self, number: usize, how: Taking) -> Self::Item {
        // SAFETY: there is an item, so no row is empty; quotient and remainder are in range.
        unsafe {
            let (row, column) = self.split(number, how);
            self.in_row(row, column, how)
        }
    }

    #[inline(always)]
    fn row_len(&self) -> Option<usize> {
        Some(self.inner.len())
    }

    #[inline(always)]
    unsafe fn in_row(&self, row: usize, column: usize, how: Taking) -> Self::Item {
        // SAFETY: the item exists, so both are in range.
        unsafe {
            assert_unchecked(!how.small || row < self.outer.len());
            (self.outer.item(row, how), self.inner.item(column, how))
        }
    }

    #[inline(always)]
    fn bundles<const SPACING: usize>(&self) -> usize {
        self.outer.bundles::<1>() * self.inner.len()
    }

    #[inline(always)]
    unsafe fn bundled<const SPACING: usize>(&self, bundle: u32, turn: usize, how: Taking) -> (usize, Self::Item) {
        // SAFETY: the quotient is one of the outer loops' bundles, and the remainder a column.
        unsafe {
            let (rows, column) = self.split(bundle as usize, how);
            let (row, outer) = self.outer.bundled::<1>(rows as u32, turn, how);
            (row.wrapping_mul(self.inner.len()).wrapping_add(column), (outer, self.inner.item(column, how)))
        }
    }

    #[inline(always)]
    unsafe fn for_each<const LANES: usize>(
        &self,
        numbers: Range<usize>,
        order: impl Order,
        mut body: impl FnMut(usize, usize, Self::Item),
    ) {
        let (width, mut next) = (self.inner.len(), numbers.start);
        // By rectangles: part of a row, whole rows, part of a row. Where the columns are the same for
        // each row, what a vector loop tests before it starts can be tested once.
        while next < numbers.end {
            let (row, column, left) = (next / width, next % width, numbers.end - next);
            let (height, columns) = if column == 0 && left >= width {
                (left / width, 0..width)
            } else {
                (1, column..column + left.min(width - column))
            };
            next += height * columns.len();
            // SAFETY: the caller's promise; the rectangle has only numbers that were asked for.
            unsafe {
                self.outer.for_each::<1>(
                    row..row + height,
                    InOrder,
                    #[inline(always)]
                    |_, row, outer| {
                        self.inner.for_each::<LANES>(
                            columns.clone(),
                            order,
                            #[inline(always)]
                            |lane, column, inner| body(lane, row * width + column, (outer, inner)),
                        );
                    },
                );
            }
        }
    }
}

/// Divides numbers below 2³¹ by one multiplication (Granlund and Montgomery, 1994).
#[derive(Clone, Copy)]
pub(super) struct Divisor {
    multiplier: u32,
    shift: u32,
}

impl Divisor {
    #[inline(always)]
    pub(super) fn new(divisor: usize) -> Self {
        let divisor = divisor.clamp(1, 1 << 31) as u64;
        let shift = divisor.next_power_of_two().ilog2();
        Self { multiplier: (1_u64 << (31 + shift)).div_ceil(divisor) as u32, shift }
    }

    #[inline(always)]
    pub(super) fn divide(self, number: u32) -> u32 {
        // Doubled, so that only the product's upper half is needed, and all of it is 32-bit arithmetic.
        let upper = u64::from(number << 1).wrapping_mul(u64::from(self.multiplier)) >> 32;
        (upper as u32).wrapping_shr(self.shift)
    }
}

#[cfg(test)]
mod tests {
    use super::{Divisor, InOrder};
    use crate::kernel::iter::space::{Space, count};

    #[test]
    fn any_stretch_of_a_collapsed_nest_is_taken_in_order() {
        let [planes, rows, columns] = [2, 3, 4].map(|len| count::<true, _>(0_usize..len));
        let nest = planes.times(rows).times(columns);
        for stretch in (0..=24).flat_map(|end| (0..=end).map(move |start| start..end)) {
            let mut taken = Vec::new();
            // SAFETY: the numbers are below the length, and the items are values.
            unsafe { nest.for_each::<2>(stretch.clone(), InOrder, |_, number, item| taken.push((number, item))) };
            assert_eq!(taken, stretch.map(|n| (n, ((n / 12, n / 4 % 3), n % 4))).collect::<Vec<_>>());
        }
    }

    #[test]
    fn division_by_multiplication_is_exact() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..100_000 {
            let divisor = (random.u32(..1 << 31) >> random.u32(..31)).max(1);
            let multiple = random.u32(..1 << 31) / divisor * divisor;
            for number in [0, multiple, multiple.saturating_sub(1), (1 << 31) - 1] {
                assert_eq!(Divisor::new(divisor as usize).divide(number), number / divisor);
            }
        }
    }
}
