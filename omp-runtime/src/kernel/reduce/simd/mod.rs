//! Reductions in the inner loops of a host core, which deal their iterations to lanes.

mod hint;
mod variable;

use hint::Hint;
pub use hint::{HasAnyHint, HasTrueHint};
pub use variable::{Add, HasLanes, HasNoLanes, Max, Min, Mul};

use super::Reducer;
use super::partials::Partials;
use crate::exec::cpu::{InOrder, Order};
use crate::exec::gpu;

/// The same on every processor, so that all give the same bits.
const LANES: usize = 32;
/// Larger values gain nothing that would pay for their copies.
const MOST_BYTES: usize = 64;

/// Runs, in order, as many of `len` iterations as fill all lanes. Gives their number and their total.
#[inline(always)]
pub(crate) fn in_lanes<R: Reducer>(
    len: usize,
    order: impl Order,
    reducer: R,
    mut run: impl FnMut(usize, &mut R::Partial),
) -> (usize, R::Partial) {
    if const { matches!(size_of::<R::Partial>(), 1..=MOST_BYTES) } && len >= LANES {
        let mut partials = Partials::<R, LANES>::new(reducer);
        for round in 0..len / LANES {
            // SAFETY: a whole round fits.
            unsafe {
                order.in_lanes().run(
                    round * LANES,
                    LANES,
                    len,
                    #[inline(always)]
                    |lane, number| {
                        partials.update(
                            lane,
                            #[inline(always)]
                            |partial| run(number, partial),
                        )
                    },
                )
            };
        }
        return (len / LANES * LANES, partials.total());
    }
    (0, reducer.identity())
}

/// `simd reduction(..)`. An iteration with a lane works on that lane's values, and any other on
/// the variables themselves. Gives the lanes' total, if there were any.
#[inline(always)]
pub fn run<I: Iterator, R: Reducer>(
    hint: Hint<I>,
    mut items: I,
    reducer: R,
    mut body: impl FnMut(I::Item, Option<&mut R::Partial>),
) -> Option<R::Partial> {
    let len = if hint.is_true && !gpu::is_running() { items.size_hint().0 } else { 0 };
    let (done, total) = in_lanes(
        len,
        // Nothing has proved what `simd` claims.
        InOrder,
        reducer,
        // SAFETY: there are that many items. A check for each would keep the loop scalar.
        #[inline(always)]
        |_, lane| body(unsafe { items.next().unwrap_unchecked() }, Some(lane)),
    );
    for item in items {
        body(item, None);
    }
    (done > 0).then_some(total)
}
