//! The iterations that fall to one team or thread.

use std::ops::Range;

/// The runs of numbers that one of several takers gets, when they are dealt round.
#[derive(Clone)]
pub(crate) struct Hand {
    left: Range<usize>,
    run: usize,
    round: usize,
}

impl Hand {
    #[inline(always)]
    pub fn deal(numbers: Range<usize>, run: usize, taker: usize, takers: usize) -> Self {
        let start = numbers.start.saturating_add(taker.saturating_mul(run));
        Self { left: start..numbers.end, run, round: takers.saturating_mul(run) }
    }
}

impl Iterator for Hand {
    type Item = Range<usize>;

    #[inline(always)]
    fn next(&mut self) -> Option<Range<usize>> {
        let Range { start, end } = self.left;
        self.left.start = start.saturating_add(self.round);
        (start < end).then_some(start..end.min(start.saturating_add(self.run)))
    }
}
