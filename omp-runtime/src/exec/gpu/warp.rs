//! What the threads of one warp exchange without memory.

use std::mem::MaybeUninit;

use super::{WARP, hooks};

/// A value as the 32-bit words that shuffles move.
#[repr(C, align(4))]
pub(crate) struct Words<T>(pub MaybeUninit<T>);

impl<T> Words<T> {
    pub const COUNT: usize = size_of::<Self>() / 4;

    /// Replaces each word, given its index.
    #[inline(always)]
    pub fn map(mut self, mut change: impl FnMut(usize, MaybeUninit<u32>) -> MaybeUninit<u32>) -> Self {
        for index in 0..Self::COUNT {
            // SAFETY: the word lies within the value, which may hold any bytes.
            unsafe {
                let word = (&raw mut self).cast::<MaybeUninit<u32>>().add(index);
                *word = change(index, *word);
            }
        }
        self
    }
}

/// Lanes of the caller's warp, all of which make the same calls on this value.
#[derive(Clone, Copy)]
pub(crate) struct Lanes {
    pub mask: u32,
}

impl Lanes {
    #[inline(always)]
    pub fn first(count: u32) -> Self {
        Self { mask: u32::MAX >> (WARP - count) }
    }

    /// The value of the lane `distance` above. Like the other shuffles, it gives arbitrary bytes
    /// for a lane that is not among these.
    #[inline(always)]
    pub fn above<T: Copy>(self, value: T, distance: u32) -> MaybeUninit<T> {
        // SAFETY: the mask names the lanes that are here.
        Words(MaybeUninit::new(value))
            .map(|_, word| unsafe { hooks::shuffle_down(self.mask, word, distance, WARP - 1) })
            .0
    }

    /// The value of the lane `distance` below, or the caller's own if there is none.
    #[inline(always)]
    pub fn below<T: Copy>(self, value: T, distance: u32) -> MaybeUninit<T> {
        // SAFETY: as above.
        Words(MaybeUninit::new(value)).map(|_, word| unsafe { hooks::shuffle_up(self.mask, word, distance, 0) }).0
    }

    #[inline(always)]
    pub fn at<T: Copy>(self, value: T, lane: u32) -> MaybeUninit<T> {
        // SAFETY: as above.
        Words(MaybeUninit::new(value)).map(|_, word| unsafe { hooks::shuffle_from(self.mask, word, lane, WARP - 1) }).0
    }

    /// Gives `take` each word of the caller's value, with its index. A shuffle has made even the
    /// padding into plain bits.
    #[inline(always)]
    pub fn words_of<T: Copy>(self, value: T, mut take: impl FnMut(usize, u32)) {
        Words(MaybeUninit::new(value)).map(|index, word| {
            // SAFETY: as above; what comes out of the instruction is a number.
            take(index, unsafe { hooks::shuffle_up(self.mask, word, 0, 0).assume_init() });
            word
        });
    }

    /// Fills `slot`, if the caller has one, so that another lane may read it word by word.
    ///
    /// # Safety
    ///
    /// The slot is valid for writes.
    #[inline(always)]
    pub unsafe fn store<T: Copy>(self, value: T, slot: Option<*mut Words<T>>) {
        // SAFETY: the caller's promise.
        self.words_of(value, |index, word| _ = slot.map(|slot| unsafe { slot.cast::<u32>().add(index).write(word) }));
    }

    /// Orders the lanes' accesses to memory, which a shuffle does not.
    #[inline(always)]
    pub fn sync(self) {
        // SAFETY: the mask names the lanes that are here.
        unsafe { hooks::sync_warp(self.mask) }
    }

    /// The lanes whose vote is true.
    #[inline(always)]
    pub fn ballot(self, vote: bool) -> u32 {
        // SAFETY: as above.
        unsafe { hooks::ballot(self.mask, vote) }
    }

    /// The lanes whose value is the caller's.
    #[inline(always)]
    pub fn matching(self, value: u64) -> u32 {
        // SAFETY: as above.
        unsafe { hooks::match_any(self.mask, value) }
    }
}

/// The places of the bits that are set, from the lowest up.
pub(crate) struct Ones(pub u64);

impl Iterator for Ones {
    type Item = usize;

    #[inline(always)]
    fn next(&mut self) -> Option<usize> {
        let lowest = (self.0 != 0).then_some(self.0.trailing_zeros() as usize);
        self.0 &= self.0.wrapping_sub(1);
        lowest
    }
}
