//! The tests of [guesses](super::guess) that have passed lately, which a solver's next step need not repeat.
//!
//! No safety rests on them, since the body compares each index with its form.

use std::cell::Cell;
use std::hash::{DefaultHasher, Hash, Hasher};

use crate::kernel::probe::{Probe, answers};
use crate::types::{Plain, Repr};

const REMEMBERED: usize = 64;

thread_local! {
    /// The latest comes first.
    static PASSED: Cell<[Option<Test>; REMEMBERED]> = const { Cell::new([None; REMEMBERED]) };
}

/// A digest of all that a test's outcome depends on.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Test(u64);

impl Test {
    /// `None` unless all inputs have bytes to compare.
    #[inline]
    pub fn of(subject: impl Hash, inputs: &[Option<&[u8]>]) -> Option<Self> {
        let mut hasher = DefaultHasher::new();
        (subject, inputs).hash(&mut hasher);
        inputs.iter().all(Option::is_some).then(|| Self(hasher.finish()))
    }

    pub fn has_passed(self) -> bool {
        PASSED.get().contains(&Some(self))
    }

    pub fn note_passed(self) {
        let mut passed = PASSED.get();
        passed.rotate_right(1);
        passed[0] = Some(self);
        PASSED.set(passed);
    }
}

pub trait MayHaveBytes {
    fn omp_bytes(&self) -> Option<&[u8]>;
}

impl<T: Plain> MayHaveBytes for Probe<'_, T> {
    #[inline(always)]
    fn omp_bytes(&self) -> Option<&[u8]> {
        // SAFETY: such a type has no padding.
        let bytes = || unsafe { std::slice::from_raw_parts(std::ptr::from_ref(self.0).cast(), size_of::<T>()) };
        (T::SHAPE.repr == Repr::AnyBits).then(bytes)
    }
}

answers!(HasNoBytes for [T: ?Sized] &Probe<'_, T> { fn omp_bytes(&self) -> Option<&[u8]> { None } });
