//! Which granules of a heap are taken: one bit each.
//!
//! No thread ever waits for another, so the lanes of a warp cannot deadlock, and a thread that
//! panics holds nothing up. Free neighbours are one run without further work.

use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};

pub(super) const WORD: usize = u64::BITS as usize;

#[derive(Clone, Copy)]
pub(super) struct Bitmap<'a> {
    pub words: &'a [AtomicU64],
    pub len: usize,
}

/// The words that a run, which is not empty, touches.
#[inline]
fn words_of(run: &Range<usize>) -> Range<usize> {
    run.start / WORD..run.end.div_ceil(WORD)
}

/// The run's bits in one of its words.
#[inline]
fn mask(run: &Range<usize>, word: usize) -> u64 {
    let (first, past) = (word * WORD, (word + 1) * WORD);
    (u64::MAX << run.start.saturating_sub(first)) & (u64::MAX >> past.saturating_sub(run.end))
}

impl Bitmap<'_> {
    /// Takes the first free run of `count` granules from `from` on, and gives its start.
    pub fn take(self, mut from: usize, count: usize) -> Option<usize> {
        let last_start = self.len.checked_sub(count)?;
        while from <= last_start {
            let start = self.first(from..last_start + 1, |word| !word)?;
            let run = start..start + count;
            match self.first(run.clone(), |word| word) {
                Some(taken) => from = taken + 1,
                None if self.claim(&run) => return Some(start),
                // Another thread came first. Going on, not back, bounds the search.
                None => from = start + 1,
            }
        }
        None
    }

    /// For a run that the caller knows to be free.
    #[cfg(omp_gpu)]
    pub fn mark(self, run: Range<usize>) {
        for word in words_of(&run) {
            self.words[word].fetch_or(mask(&run, word), Ordering::Relaxed);
        }
    }

    pub fn give_back(self, run: Range<usize>) {
        for word in words_of(&run) {
            self.words[word].fetch_and(!mask(&run, word), Ordering::Release);
        }
    }

    /// The first granule of `run` whose bit is set in what `view` makes of its word.
    #[inline]
    fn first(self, run: Range<usize>, view: impl Fn(u64) -> u64) -> Option<usize> {
        words_of(&run).find_map(|word| {
            let bits = view(self.words[word].load(Ordering::Relaxed)) & mask(&run, word);
            (bits != 0).then(|| word * WORD + bits.trailing_zeros() as usize)
        })
    }

    /// Takes all of `run`, or none of it.
    fn claim(self, run: &Range<usize>) -> bool {
        for word in words_of(run) {
            let wanted = mask(run, word);
            let take = |bits| (bits & wanted == 0).then_some(bits | wanted);
            if self.words[word].try_update(Ordering::Acquire, Ordering::Relaxed, take).is_err() {
                if word * WORD > run.start {
                    self.give_back(run.start..word * WORD);
                }
                return false;
            }
        }
        true
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_takes_the_first_fit_as_a_list_of_flags_does() {
        const LEN: usize = 300;
        let words: Vec<_> = (0..LEN.div_ceil(WORD)).map(|_| AtomicU64::new(0)).collect();
        let bitmap = Bitmap { words: &words, len: LEN };
        let (mut random, mut flags, mut live) = (fastrand::Rng::with_seed(1), [false; LEN], Vec::new());
        for _ in 0..5000 {
            if random.bool() && !live.is_empty() {
                let run: Range<usize> = live.swap_remove(random.usize(..live.len()));
                flags[run.clone()].fill(false);
                bitmap.give_back(run);
                continue;
            }
            let longest = if random.bool() { 8 } else { LEN + 10 };
            let (from, count) = (random.usize(..LEN) * random.usize(..2), random.usize(1..longest));
            let fits = |&start: &usize| flags.get(start..start + count).is_some_and(|run| !run.contains(&true));
            let expected = (from..LEN).find(fits);
            assert_eq!(bitmap.take(from, count), expected);
            if let Some(start) = expected {
                flags[start..start + count].fill(true);
                live.push(start..start + count);
            }
        }
    }

    #[test]
    fn a_claim_that_fails_halfway_takes_nothing() {
        let words = [0, 0, 1 << 5].map(AtomicU64::new);
        assert!(!Bitmap { words: &words, len: 192 }.claim(&(10..140)));
        assert_eq!(words.map(AtomicU64::into_inner), [0, 0, 1 << 5]);
    }
}
