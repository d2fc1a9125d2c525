//! A set of addresses that every deallocation can afford to ask about.

use std::ops::Range;
use std::ptr;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicPtr, AtomicU16, AtomicU32, AtomicU64, AtomicUsize};

const WORD: usize = u64::BITS as usize;
const PAGE: usize = 4096;
const LEAF: usize = 1 << 20;
/// Two levels of this many reach every address that Linux gives out unasked.
const FAN_OUT: usize = 1 << 14;

/// How many sets have marks, and how many [`Interest`]s there are.
static INTERESTS: AtomicUsize = AtomicUsize::new(0);

/// For each page number, modulo the length: how many such pages have marks, in all sets together.
static MARKED_PAGES: [AtomicU32; 1 << 14] = [const { AtomicU32::new(0) }; _];

/// False while no set has a mark.
#[inline(always)]
pub(crate) fn is_any_of_interest() -> bool {
    INTERESTS.load(Relaxed) != 0
}

/// False if no set has a mark in `range`. It is true for some others, and for all that reach past one page.
#[inline(always)]
pub(crate) fn may_be_of_interest(range: &Range<usize>) -> bool {
    is_any_of_interest()
        && (range.start % PAGE + range.len() > PAGE
            || MARKED_PAGES[range.start / PAGE % MARKED_PAGES.len()].load(Relaxed) != 0
            || INTERESTS.load(Relaxed) >= Interest::IN_ALL)
}

/// While one lives, every range is of interest.
pub(crate) struct Interest(());

impl Interest {
    const IN_ALL: usize = 1 << 32;

    pub fn in_all() -> Self {
        INTERESTS.fetch_add(Self::IN_ALL, Relaxed);
        Self(())
    }
}

impl Drop for Interest {
    fn drop(&mut self) {
        INTERESTS.fetch_sub(Self::IN_ALL, Relaxed);
    }
}

/// A bit for each address, in a tree that has nodes only where there have been marks.
///
/// Changes must take turns. A question takes no lock, and sees each change that happened before it.
#[derive(Default)]
pub(crate) struct Marks {
    count: AtomicUsize,
    root: Link<Branch<Branch<Leaf>>>,
}

type Branch<Child> = [Link<Child>; FAN_OUT];

struct Leaf {
    in_page: [AtomicU16; LEAF / PAGE],
    bits: [AtomicU64; LEAF / WORD],
}

/// It is only ever set once, to a node of which all zeros are a value.
struct Link<Node>(AtomicPtr<Node>);

impl<Node> Default for Link<Node> {
    fn default() -> Self {
        Self(AtomicPtr::new(ptr::null_mut()))
    }
}

impl<Node> Link<Node> {
    #[inline]
    fn get(&self) -> Option<&Node> {
        // SAFETY: a node lives as long as its link.
        unsafe { self.0.load(Acquire).as_ref() }
    }

    #[inline]
    fn get_or_make(&self) -> &Node {
        self.get().unwrap_or_else(|| {
            self.0.store(Box::into_raw(Box::<Node>::new_zeroed()).cast(), Release);
            self.get().expect("it was just made")
        })
    }
}

impl<Node> Drop for Link<Node> {
    fn drop(&mut self) {
        let node = *self.0.get_mut();
        if !node.is_null() {
            // SAFETY: `get_or_make` has boxed it.
            drop(unsafe { Box::from_raw(node) });
        }
    }
}

impl Marks {
    pub const fn new() -> Self {
        Self { count: AtomicUsize::new(0), root: Link(AtomicPtr::new(ptr::null_mut())) }
    }

    #[inline]
    pub fn set(&self, address: usize, is_marked: bool) {
        let (number, offset) = (address / LEAF, address % LEAF);
        let leaf = self.root.get_or_make()[number / FAN_OUT % FAN_OUT].get_or_make()[number % FAN_OUT].get_or_make();
        let (word, bit, in_page) = (&leaf.bits[offset / WORD], 1 << (offset % WORD), &leaf.in_page[offset / PAGE]);
        if (word.load(Relaxed) & bit != 0) == is_marked {
            return;
        }
        let (change, edge) = if is_marked { (1_i16, 0) } else { (-1, 1) };
        let (here, in_all) = (in_page.load(Relaxed), self.count.load(Relaxed));
        word.store(word.load(Relaxed) ^ bit, Relaxed);
        in_page.store(here.wrapping_add_signed(change), Relaxed);
        self.count.store(in_all.wrapping_add_signed(change.into()), Relaxed);
        if here == edge {
            MARKED_PAGES[address / PAGE % MARKED_PAGES.len()].fetch_add(i32::from(change).cast_unsigned(), Relaxed);
        }
        if in_all == edge.into() {
            INTERESTS.fetch_add(isize::from(change).cast_unsigned(), Relaxed);
        }
    }

    #[inline]
    pub fn any_in(&self, range: &Range<usize>) -> bool {
        self.count.load(Relaxed) != 0 && any_part(range.clone(), LEAF, |number, part| self.any_in_leaf(number, part))
    }

    #[inline]
    fn any_in_leaf(&self, number: usize, part: Range<usize>) -> bool {
        let leaf = || self.root.get()?[number / FAN_OUT % FAN_OUT].get()?[number % FAN_OUT].get();
        let Some(leaf) = leaf() else { return false };
        any_part(part, PAGE, |page, part| {
            let in_word = |word: usize, bits: Range<usize>| {
                leaf.bits[page * (PAGE / WORD) + word].load(Relaxed) >> bits.start << (WORD - bits.len()) != 0
            };
            leaf.in_page[page].load(Relaxed) != 0 && any_part(part, WORD, in_word)
        })
    }
}

/// Cuts `range` at the multiples of `unit`. `test` gets the number of each unit, and the range's part of it.
#[inline(always)]
fn any_part(Range { mut start, end }: Range<usize>, unit: usize, test: impl Fn(usize, Range<usize>) -> bool) -> bool {
    while start < end {
        let len = (end - start).min(unit - start % unit);
        if test(start / unit, start % unit..start % unit + len) {
            return true;
        }
        start += len;
    }
    false
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::{FAN_OUT, LEAF, Marks, may_be_of_interest};

    #[test]
    fn it_answers_as_an_ordered_set_does() {
        let (marks, mut set, mut random) = (Marks::new(), BTreeSet::new(), fastrand::Rng::with_seed(1));
        let mut answers = [0; 2];
        for _ in 0..20_000 {
            let [distance, len] = [23, 23].map(|bits| random.usize(..1 << random.clone().u32(..bits)));
            let address = if random.bool() { LEAF * FAN_OUT + distance } else { LEAF * FAN_OUT - distance };
            let expected = set.range(address..address + len).next().is_some();
            assert_eq!(marks.any_in(&(address..address + len)), expected, "{len} bytes at {address:#x}");
            assert!(may_be_of_interest(&(address..address + len)) || !expected);
            answers[usize::from(expected)] += 1;
            let is_marked = set.len() < 8;
            let address = if is_marked { address } else { *random.choice(&set).unwrap() };
            _ = if is_marked { set.insert(address) } else { set.remove(&address) };
            marks.set(address, is_marked);
        }
        assert!(answers.iter().all(|&count| count > 1000), "{answers:?}");
    }
}
