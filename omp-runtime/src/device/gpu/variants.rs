//! Copies of a kernel that have its sizes as constants, for the sizes with which it runs most.
//!
//! A copy serves only launches whose sizes are its own, byte for byte, and takes the shape of the kernel that it stands
//! in for. None is ever unloaded: queued work may run it, and the report of a panic may point into it.

use std::sync::atomic::{AtomicUsize, Ordering};

use parking_lot::Mutex;

use crate::backend::Function;
use crate::base::settings::Specialising;

const MOST_FOR_A_KERNEL: usize = 4;
const MOST_FOR_A_DEVICE: usize = 64;
/// The sets of sizes whose launches are counted, such as the levels of a multigrid.
const MOST_TALLIES: usize = 16;

/// The driver's compiler holds up the launch. With eight bytes for each, this many items are a terabyte of traffic, so the
/// kernel has by then taken far longer than that.
const LEAST_ITEMS: u64 = 1 << 37;
const LEAST_LAUNCHES: u64 = 16;

/// How many copies a device has asked its driver for.
#[derive(Default)]
pub(super) struct Budget(AtomicUsize);

impl Budget {
    fn is_spent(&self) -> bool {
        self.0.load(Ordering::Relaxed) >= MOST_FOR_A_DEVICE
    }

    fn take(&self) -> bool {
        self.0.fetch_add(1, Ordering::Relaxed) < MOST_FOR_A_DEVICE
    }
}

/// One kernel's. Its lock is taken last, and held while the driver compiles.
pub(super) struct Variants<Code = Function>(Mutex<Known<Code>>);

struct Known<Code> {
    /// `None` where the driver has given none that is as good as the kernel.
    compiled: Vec<(Vec<u8>, Option<Code>)>,
    /// The latest first.
    tallies: Vec<Tally>,
}

#[derive(Default)]
struct Tally {
    sizes: Vec<u8>,
    launches: u64,
    items: u64,
}

impl Tally {
    fn has_earned_a_copy(&self, when: Specialising) -> bool {
        match when {
            Specialising::ByWork => self.launches >= LEAST_LAUNCHES && self.items >= LEAST_ITEMS,
            Specialising::After(launches) => self.launches >= launches,
            Specialising::Never => false,
        }
    }
}

impl<Code: Copy> Variants<Code> {
    pub fn new() -> Self {
        Self(Mutex::new(Known { compiled: Vec::new(), tallies: Vec::new() }))
    }

    /// The copy for a launch over `items`, if those before it have earned one.
    pub fn for_launch(
        &self,
        (sizes, items): (&[u8], u64),
        (when, budget): (Specialising, &Budget),
        compile: impl FnOnce() -> Option<Code>,
    ) -> Option<Code> {
        let Known { compiled, tallies } = &mut *self.0.lock();
        if let Some(&(_, code)) = compiled.iter().find(|(its_sizes, _)| its_sizes == sizes) {
            return code;
        }
        if compiled.len() == MOST_FOR_A_KERNEL || budget.is_spent() {
            return None;
        }
        let tally = bring_to_front(tallies, sizes);
        if !tally.has_earned_a_copy(when) {
            (tally.launches, tally.items) = (tally.launches + 1, tally.items.saturating_add(items));
            return None;
        }
        let code = budget.take().then(compile).flatten();
        compiled.push((tallies.remove(0).sizes, code));
        code
    }
}

/// New sizes take the place of those that have gone unused longest.
fn bring_to_front<'t>(tallies: &'t mut Vec<Tally>, sizes: &[u8]) -> &'t mut Tally {
    let place = tallies.iter().position(|tally| tally.sizes == sizes).unwrap_or_else(|| {
        let mut room = tallies.drain(tallies.len().min(MOST_TALLIES - 1)..).next().unwrap_or_default().sizes;
        sizes.clone_into(&mut room);
        tallies.push(Tally { sizes: room, ..Tally::default() });
        tallies.len() - 1
    });
    tallies[..=place].rotate_right(1);
    &mut tallies[0]
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Its copy for a size is that size.
    fn launch(variants: &Variants<u8>, size: u8, items: u64, when: Specialising, budget: &Budget) -> Option<u8> {
        variants.for_launch((&[size], items), (when, budget), || Some(size))
    }

    fn launches_before_a_copy(items: u64) -> Option<usize> {
        let (variants, budget) = (Variants::new(), Budget::default());
        (0..10_000).position(|_| launch(&variants, 1, items, Specialising::ByWork, &budget).is_some())
    }

    #[test]
    fn a_copy_takes_both_work_and_launches() {
        assert_eq!([1 << 20, 1 << 26, u64::MAX].map(launches_before_a_copy), [None, Some(2048), Some(16)]);
    }

    #[test]
    fn sizes_that_come_back_outlast_those_that_do_not() {
        let (variants, budget, when) = (Variants::new(), Budget::default(), Specialising::After(100));
        for passing in 1..=100 {
            assert_eq!([0, passing].map(|size| launch(&variants, size, 1, when, &budget)), [None; 2]);
        }
        assert_eq!([0, 100].map(|size| launch(&variants, size, 1, when, &budget)), [Some(0), None]);
        assert!(variants.0.lock().tallies.len() <= MOST_TALLIES);
    }

    #[test]
    fn kernels_and_devices_have_few_copies() {
        let budget = Budget::default();
        let copies = |_| {
            let variants = Variants::new();
            (0..10).filter_map(|size| launch(&variants, size, 1, Specialising::After(0), &budget)).count()
        };
        let counts: Vec<_> = (0..20).map(copies).collect();
        assert_eq!(counts, [[4; 16].as_slice(), &[0; 4]].concat());
    }

    #[test]
    fn a_refusal_is_not_asked_for_again() {
        let (variants, budget, mut asked) = (Variants::<u8>::new(), Budget::default(), 0);
        for _ in 0..3 {
            let compile = || {
                asked += 1;
                None
            };
            assert_eq!(variants.for_launch((&[1], 1), (Specialising::After(0), &budget), compile), None);
        }
        assert_eq!(asked, 1);
    }
}
