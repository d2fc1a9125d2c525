//! Partial results that fill a host core's vectors.
//!
//! The optimiser may not reorder a floating-point sum, so a loop with one partial result stays
//! scalar. With one for each lane, consecutive iterations are independent.

use std::mem::MaybeUninit;

use super::Reducer;

/// Stored word by word, so that a vector holds the same field of several lanes. `LANES` is a power of two.
#[repr(align(64))]
pub(crate) struct Partials<R: Reducer, const LANES: usize>([MaybeUninit<R::Partial>; LANES]);

impl<R: Reducer, const LANES: usize> Partials<R, LANES> {
    const WORD: usize = align_of::<R::Partial>();
    const WORDS: usize = size_of::<R::Partial>() / Self::WORD;

    #[inline(always)]
    pub(crate) fn new(reducer: R) -> Self {
        let mut partials = Self([MaybeUninit::uninit(); LANES]);
        for lane in 0..LANES {
            partials.set(lane, reducer.identity());
        }
        partials
    }

    #[inline(always)]
    pub(crate) fn update(&mut self, lane: usize, change: impl FnOnce(&mut R::Partial)) {
        if const { LANES == 1 } {
            // SAFETY: the words of a single lane are in order. It may be too large to copy.
            return change(unsafe { self.0[0].assume_init_mut() });
        }
        let mut partial = self.get(lane);
        change(&mut partial);
        self.set(lane, partial);
    }

    #[inline(always)]
    pub(crate) fn total(mut self) -> R::Partial {
        let mut width = LANES;
        while const { LANES > 1 } && width > 1 {
            width /= 2;
            for lane in 0..width {
                self.set(lane, R::combine(self.get(lane), self.get(lane + width)));
            }
        }
        self.get(0)
    }

    /// Where a word of a lane is, in bytes.
    #[inline(always)]
    fn offset(lane: usize, word: usize) -> usize {
        assert!(lane < LANES);
        (word * LANES + lane) * Self::WORD
    }

    #[inline(always)]
    fn get(&self, lane: usize) -> R::Partial {
        let mut value = MaybeUninit::<R::Partial>::uninit();
        let (from, to) = (self.0.as_ptr().cast::<u8>(), value.as_mut_ptr().cast::<u8>());
        // SAFETY: these are the words of the value that `set` last gave this lane.
        unsafe {
            for word in 0..Self::WORDS {
                from.add(Self::offset(lane, word)).copy_to_nonoverlapping(to.add(word * Self::WORD), Self::WORD);
            }
            value.assume_init()
        }
    }

    #[inline(always)]
    fn set(&mut self, lane: usize, value: R::Partial) {
        let (from, to) = ((&raw const value).cast::<u8>(), self.0.as_mut_ptr().cast::<u8>());
        for word in 0..Self::WORDS {
            // SAFETY: there is room for `WORDS` rows of `LANES` words.
            unsafe { from.add(word * Self::WORD).copy_to_nonoverlapping(to.add(Self::offset(lane, word)), Self::WORD) };
        }
    }
}
