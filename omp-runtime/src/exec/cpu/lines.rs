//! Names lines of the cache, so that another core can ask for them all at once.

/// The bytes of a line.
pub(crate) const LINE: usize = 64;
/// How many bits count the lines. A core cannot wait for more of them at once.
const COUNT_BITS: u32 = 5;

/// The number of a first line and a count, in one word.
#[derive(Clone, Copy)]
pub(crate) struct Lines(pub(super) u64);

impl Lines {
    pub const NONE: Self = Self(0);

    #[inline]
    pub fn of<T: ?Sized>(value: &T) -> Self {
        let start = std::ptr::from_ref(value).addr();
        let (first, end) = (start / LINE, (start + size_of_val(value)).div_ceil(LINE));
        Self((first as u64) << COUNT_BITS | (end - first).min((1 << COUNT_BITS) - 1) as u64)
    }

    pub(super) fn prefetch(self) {
        #[cfg(target_arch = "x86_64")]
        for line in (self.0 >> COUNT_BITS..).take(self.0 as usize % (1 << COUNT_BITS)) {
            use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
            // SAFETY: every such processor has the instruction, which takes any address.
            unsafe { _mm_prefetch::<_MM_HINT_T0>(std::ptr::without_provenance(line as usize * LINE)) };
        }
    }
}
