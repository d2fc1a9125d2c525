//! Tells the linker which iterations of a host core may run side by side, in the lanes of its vectors.

use std::hint;
use std::marker::PhantomData;

use omp_abi::host;

/// What is known of the iterations of a loop. [`InOrder`] is always true.
pub trait Order: Copy {
    /// Starts an iteration. Its body must get the number from here.
    ///
    /// # Safety
    ///
    /// `number < len`.
    unsafe fn begin(self, number: usize, len: usize) -> usize;

    /// The same of at most `most` iterations, which all have partial results of their own.
    fn in_lanes(self, most: usize) -> impl Order;
}

/// An iteration may use what an earlier one has written.
#[derive(Clone, Copy)]
pub struct InOrder;

impl Order for InOrder {
    #[inline(always)]
    unsafe fn begin(self, number: usize, _: usize) -> usize {
        number
    }

    #[inline(always)]
    fn in_lanes(self, _: usize) -> impl Order {
        self
    }
}

/// The iterations could each be another thread's, but for their `Copies` and their `Partial` result.
pub(crate) struct Parallel<Copies, Partial> {
    token: usize,
    shared: PhantomData<fn(Copies, Partial)>,
}

impl<Copies, Partial> Clone for Parallel<Copies, Partial> {
    fn clone(&self) -> Self {
        *self
    }
}
impl<Copies, Partial> Copy for Parallel<Copies, Partial> {}

impl<Copies, Partial> Parallel<Copies, Partial> {
    const IS_TOLD: bool = cfg!(omp_tuned) && size_of::<Copies>() == 0 && size_of::<Partial>() == 0;

    /// # Safety
    ///
    /// That holds of the iterations that begin with this value, of which there are at most `most`.
    #[inline(always)]
    pub(crate) unsafe fn new(most: usize) -> Self {
        // SAFETY: threads do not race, and the iterations have nothing else in common.
        Self { token: if Self::IS_TOLD { unsafe { host::independent(most) } } else { 0 }, shared: PhantomData }
    }
}

impl<Copies, Partial> Order for Parallel<Copies, Partial> {
    #[inline(always)]
    unsafe fn begin(self, number: usize, len: usize) -> usize {
        if !Self::IS_TOLD {
            return number;
        }
        // SAFETY: the token is this run's, and the hook gives the number back.
        unsafe {
            let number = host::iteration(self.token, number);
            hint::assert_unchecked(number < len);
            number
        }
    }

    #[inline(always)]
    fn in_lanes(self, most: usize) -> impl Order {
        // SAFETY: they are some of these iterations, and share no partial result.
        unsafe { Parallel::<Copies, ()>::new(most) }
    }
}

/// Keeps the calling iteration from running beside others.
#[inline(always)]
pub(crate) fn depend() {
    if cfg!(omp_tuned) {
        host::depend();
    }
}
