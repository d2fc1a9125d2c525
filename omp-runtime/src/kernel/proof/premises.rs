//! A launch's proofs are about what the macro has read from the syntax. With these the body checks
//! that reading against its own values. As a rule the optimiser finds the two the same, and no check is left.

use std::ops::{Range, RangeInclusive};

use crate::kernel::argument::{Argument, Decoding};
use crate::types::integer::{Integer, Wrapped};

/// What the launch's proofs have taken for granted about an access.
#[derive(Clone, Copy)]
pub struct Premises {
    /// Its first index, in two steps, of which other accesses may share the first.
    pub first: [Wrapped; 2],
    /// Whether the loops and conditions around it are as the proof of its bounds has them.
    pub in_bounds: bool,
    /// Whether that proof also keeps it below 2³¹.
    pub is_small: bool,
    /// Whether they are as the proof has them that no other thread comes there.
    pub is_apart: bool,
}

impl Premises {
    /// The element at the first index, unchecked.
    #[inline(always)]
    pub(crate) fn element<T>(self, base: *mut T) -> *mut T {
        base.wrapping_add(self.first[0].index()).wrapping_add(self.first[1].index())
    }
}

/// Tells a body whether it is the copy for a launch that has proved its indices.
pub struct Proof(bool);

impl Proof {
    pub const PENDING: Self = Self(false);

    /// For an unsigned comparison, which means the same as the signed one if the launch has proved the signs.
    #[inline(always)]
    pub fn shows(&self, comparison: bool) -> bool {
        self.0 & comparison
    }

    /// Whether an inner loop's range starts no sooner than `start`, and ends no later than `end`.
    /// A launch counts as proved only if [`is_plain_range`](crate::kernel::Nest::is_plain_range) holds of them.
    #[inline(always)]
    pub fn is_within<const IS_SMALL: bool, const ENDS_THERE: bool, R: Ends>(
        &self,
        range: &R,
        start: Wrapped,
        end: Wrapped,
    ) -> bool {
        let [first, last] = range.ends();
        let holds_bounds = size_of_val(&first) == 8 || (size_of_val(&first) == 4 && IS_SMALL);
        let [expected_first, expected_last] = [Integer::from_wrapped(start), Integer::from_wrapped(end)];
        let ends_in_time = if ENDS_THERE { last == expected_last } else { last <= expected_last };
        if self.0 && holds_bounds && first == expected_first && ends_in_time {
            return true;
        }
        match (first.exact().0, last.exact().0) {
            (Some(first), Some(last)) => start.wide <= first && last <= end.wide,
            // Beyond `i64`, the body compares with the wrapped counter, which must then rise through the whole range.
            (None, None) if first <= last => {
                let (len, [first, last]) = (first.distance(last), [first.wrapped().wide, last.wrapped().wide]);
                len.is_some() && first <= last && start.wide <= first && last <= end.wide
            }
            _ => false,
        }
    }
}

// SAFETY: it has no bytes.
unsafe impl Argument for Proof {
    const BYTES: usize = 0;
    type View = Self;

    unsafe fn encode(&self, _: *mut u8) {}
    #[inline(always)]
    unsafe fn decode(_: *const u8, how: Decoding) -> Self {
        Self(how.proven)
    }
}

/// A range, with its two bounds as they were written.
pub trait Ends {
    type Bound: Integer;

    fn ends(&self) -> [Self::Bound; 2];
}

impl<T: Integer> Ends for Range<T> {
    type Bound = T;

    #[inline(always)]
    fn ends(&self) -> [T; 2] {
        [self.start, self.end]
    }
}

impl<T: Integer> Ends for RangeInclusive<T> {
    type Bound = T;

    #[inline(always)]
    fn ends(&self) -> [T; 2] {
        [*self.start(), *self.end()]
    }
}

/// Stops an access unless the proof that no other thread comes there applies to it.
#[inline(always)]
#[track_caller]
pub fn require_apart(is_apart: bool) {
    assert!(
        is_apart,
        "data race: two iterations could touch the same element: \
         an index has wrapped around, a name does not mean what it seems to, or a function has changed its result; \
         if they do not, add `ompx_checked` to the directive"
    );
}
