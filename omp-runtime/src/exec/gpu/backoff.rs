//! The pauses of a thread that waits for a lock.
//!
//! Memory serves the accesses to one word in turn, so those who poll it delay its holder's release.
//! Each pause is twice the one before, until all of a launch's threads together poll at a rate that
//! the word can bear.

use super::{MOST_WARPS, position, sleep, warp_width};

const FIRST_PAUSE: u32 = 64;
/// The most that a thread can sleep.
const LONGEST_PAUSE: u32 = 1_000_000;
/// With pauses this much longer for each thread, one warp polls about once in a memory access's time.
const PAUSE_PER_THREAD: u32 = 8;

pub(crate) struct Backoff {
    nanoseconds: u32,
}

impl Backoff {
    pub const NEW: Self = Self { nanoseconds: FIRST_PAUSE };

    /// One turn of the wait.
    #[inline(always)]
    pub fn pause(&mut self) {
        let here = position();
        // Warps that started to wait together would also wake together, so each takes its own part
        // of a pause, from a half to the whole. Lanes keep in step, since they poll with one access.
        let warp = (here.team_rank() as u32).wrapping_mul(MOST_WARPS as u32).wrapping_add(here.rank() / warp_width());
        let in_256ths = 128 | warp.wrapping_mul(0x9e37_79b9) >> 25;
        sleep(self.nanoseconds.wrapping_mul(in_256ths) / 256);

        let threads = here.grid.team_count().saturating_mul(here.grid.team_size().into());
        let longest = threads.saturating_mul(PAUSE_PER_THREAD.into()).min(LONGEST_PAUSE.into()) as u32;
        self.nanoseconds = self.nanoseconds.wrapping_mul(2).min(longest).max(FIRST_PAUSE);
    }
}
