//! The claims on one element in one scope.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use super::Actor;

/// What others may do beside an access: the lowest bit is a plain read, and each other one anything under a protection.
const COMPANY: u64 = 0xff;
/// Whether more than one actor has a claim. The word has the number of the first.
const SEVERAL: u64 = 1 << 8;
const ACCESS_SHIFT: u32 = 9;
const ACTOR_SHIFT: u32 = 19;
const LAST_ACCESS: u16 = (1 << (ACTOR_SHIFT - ACCESS_SHIFT)) - 1;

/// An access, as the low bits of a word.
#[derive(Clone, Copy)]
pub(super) struct Kind(u64);

impl Kind {
    /// `protection` is 0 for none. The protections past the seventh admit no company.
    #[inline(always)]
    pub fn new(access: u16, writes: bool, protection: u32) -> Self {
        let protected = if matches!(protection, 1..8) { 1 << protection } else { 0 };
        Self(u64::from(access.min(LAST_ACCESS)) << ACCESS_SHIFT | protected | u64::from(!writes))
    }
}

/// Claims the element, or gives the number of an access whose claim stands against that.
///
/// Relaxed order is enough: a claim passes no data on, and only a barrier lets one lapse.
#[inline(always)]
#[track_caller]
pub(super) fn stake(word: &AtomicU64, Actor { since, number }: Actor, Kind(kind): Kind) -> Result<(), u16> {
    assert!(number >> (u64::BITS - ACTOR_SHIFT) == 0, "the loop has too many iterations for its writes to be checked");
    let mut seen = word.load(Relaxed);
    loop {
        let (holder, company) = (seen >> ACTOR_SHIFT, seen & kind & COMPANY);
        let next = if holder <= since {
            number << ACTOR_SHIFT | kind
        } else if holder == number && seen & SEVERAL == 0 {
            if company == seen & COMPANY { seen } else { number << ACTOR_SHIFT | kind & !COMPANY | company }
        } else if company != 0 {
            seen & !COMPANY | SEVERAL | company
        } else {
            return Err((seen >> ACCESS_SHIFT) as u16 & LAST_ACCESS);
        };
        if next == seen {
            return Ok(());
        }
        match word.compare_exchange(seen, next, Relaxed, Relaxed) {
            Ok(_) => return Ok(()),
            Err(newer) => seen = newer,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Against the definition of a race, for readers, writers, and updates under two protections.
    #[test]
    fn an_access_fails_if_and_only_if_it_races_with_an_earlier_one() {
        let (mut random, mut failures) = (fastrand::Rng::with_seed(3), 0);
        for _ in 0..5000 {
            let (word, mut since, mut earlier) = (AtomicU64::new(0), 0, Vec::new());
            for access in 0..6 {
                if random.u8(..5) == 0 {
                    since += 3;
                    earlier.clear();
                }
                let (thread, (writes, protection)) =
                    (random.usize(..3), [(false, 0), (false, 0), (true, 0), (true, 1), (true, 7)][random.usize(..5)]);
                let races = earlier.iter().any(|&(other, it_writes, its_protection)| {
                    other != thread && (writes || it_writes) && (protection == 0 || protection != its_protection)
                });
                let outcome = stake(&word, Actor::after(since, thread), Kind::new(access, writes, protection));
                assert_eq!(outcome.is_err(), races, "{earlier:?} {thread} {writes} {protection}");
                if let Err(rival) = outcome {
                    assert!(rival < access);
                    failures += 1;
                    break;
                }
                earlier.push((thread, writes, protection));
            }
        }
        assert!((1000..4900).contains(&failures), "{failures}");
    }
}
