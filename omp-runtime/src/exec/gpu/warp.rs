//! What the threads of one warp exchange without memory.

use std::mem::MaybeUninit;

use omp_abi::hooks::{self, WARP_WIDTHS};

use super::warp_width;
use crate::exec::geometry::MAX_THREADS;

/// In a team, on any GPU. One warp has a lane for each.
pub(crate) const MOST_WARPS: usize = (MAX_THREADS / *WARP_WIDTHS.start()) as usize;
const _: () = assert!(MOST_WARPS <= *WARP_WIDTHS.start() as usize);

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
    pub mask: u64,
}

impl Lanes {
    /// Whether a mask fits in 32 bits, in which a GPU computes much faster. It becomes a constant.
    #[inline(always)]
    fn are_few() -> bool {
        warp_width() <= u32::BITS
    }

    #[inline(always)]
    pub fn first(count: u32) -> Self {
        let mask =
            if Self::are_few() { (u32::MAX >> (u32::BITS - count)).into() } else { u64::MAX >> (u64::BITS - count) };
        Self { mask }
    }

    #[inline(always)]
    pub fn is_empty(self) -> bool {
        self.mask == 0
    }

    /// The number of the lowest, or of no lane if there is none.
    #[inline(always)]
    pub fn lowest(self) -> usize {
        (if Self::are_few() { (self.mask as u32).trailing_zeros() } else { self.mask.trailing_zeros() }) as usize
    }

    /// The numbers of all but the lowest, in order.
    #[inline(always)]
    pub fn others(mut self) -> impl Iterator<Item = usize> {
        std::iter::from_fn(
            #[inline(always)]
            move || {
                let (few, many) = (self.mask as u32, self.mask);
                self.mask =
                    if Self::are_few() { (few & few.wrapping_sub(1)).into() } else { many & many.wrapping_sub(1) };
                (!self.is_empty()).then_some(self.lowest())
            },
        )
    }

    /// The value of the lane `distance` above. Like the other shuffles, it gives arbitrary bytes
    /// for a lane that is not among these.
    #[inline(always)]
    pub fn above<T: Copy>(self, value: T, distance: u32) -> MaybeUninit<T> {
        // SAFETY: the mask names the lanes that are here.
        Words(MaybeUninit::new(value)).map(|_, word| unsafe { hooks::shuffle_down(self.mask, word, distance) }).0
    }

    /// The value of the lane `distance` below, or the caller's own if there is none.
    #[inline(always)]
    pub fn below<T: Copy>(self, value: T, distance: u32) -> MaybeUninit<T> {
        // SAFETY: as above.
        Words(MaybeUninit::new(value)).map(|_, word| unsafe { hooks::shuffle_up(self.mask, word, distance) }).0
    }

    #[inline(always)]
    pub fn at<T: Copy>(self, value: T, lane: u32) -> MaybeUninit<T> {
        // SAFETY: as above.
        Words(MaybeUninit::new(value)).map(|_, word| unsafe { hooks::shuffle_from(self.mask, word, lane) }).0
    }

    /// Gives `take` each word of the caller's value, with its index. A shuffle has made even the
    /// padding into plain bits.
    #[inline(always)]
    pub fn words_of<T: Copy>(self, value: T, mut take: impl FnMut(usize, u32)) {
        Words(MaybeUninit::new(value)).map(|index, word| {
            // SAFETY: as above; what comes out of the instruction is a number.
            take(index, unsafe { hooks::shuffle_up(self.mask, word, 0).assume_init() });
            word
        });
    }

    /// Fills `slot`, if the caller is its writer, so that another lane may read it word by word.
    ///
    /// # Safety
    ///
    /// Then the slot is valid for writes.
    #[inline(always)]
    pub unsafe fn store<T: Copy>(self, value: T, slot: *mut Words<T>, is_writer: bool) {
        // SAFETY: the mask names the lanes that are here. A shuffle makes even the padding into plain bits.
        let plain = Words(MaybeUninit::new(value)).map(|_, word| unsafe { hooks::shuffle_up(self.mask, word, 0) });
        if is_writer {
            // SAFETY: the slot may be written, and holds this many words.
            plain.map(|index, word| unsafe {
                *slot.cast::<MaybeUninit<u32>>().add(index) = word;
                word
            });
        }
    }

    /// Orders the lanes' accesses to memory, which a shuffle does not.
    #[inline(always)]
    pub fn sync(self) {
        // SAFETY: the mask names the lanes that are here.
        unsafe { hooks::sync_warp(self.mask) }
    }

    /// The lanes whose vote is true.
    #[inline(always)]
    pub fn ballot(self, vote: bool) -> Self {
        // SAFETY: as above.
        Self { mask: unsafe { hooks::ballot(self.mask, vote) } }
    }

    /// The lanes whose value is the caller's.
    #[inline(always)]
    pub fn matching(self, value: u64) -> Self {
        // SAFETY: as above.
        Self { mask: unsafe { hooks::match_any(self.mask, value) } }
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
