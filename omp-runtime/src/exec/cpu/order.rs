//! Tells the linker which iterations of a host core may run side by side, in the lanes of its vectors.

use std::hint;
use std::marker::PhantomData;

use omp_abi::host;

/// What is known of the iterations of a loop. [`InOrder`] is always true.
pub trait Order: Copy {
    /// Runs `count` iterations from the number `first` on, and gives `body` each one's place among them, and its number.
    ///
    /// # Safety
    ///
    /// All the numbers are below `len`.
    unsafe fn run(self, first: usize, count: usize, len: usize, body: impl FnMut(usize, usize));

    /// The same of iterations that each have a partial result of their own.
    fn in_lanes(self) -> impl Order;
}

/// An iteration may use what an earlier one has written.
#[derive(Clone, Copy)]
pub struct InOrder;

impl Order for InOrder {
    #[inline(always)]
    unsafe fn run(self, first: usize, count: usize, _: usize, mut body: impl FnMut(usize, usize)) {
        for place in 0..count {
            body(place, first + place);
        }
    }

    #[inline(always)]
    fn in_lanes(self) -> impl Order {
        self
    }
}

/// The iterations could each be another thread's, but for their `Copies` and their `Partial` result.
pub(crate) struct Parallel<Copies, Partial> {
    share: usize,
    is_put_away: bool,
    shared: PhantomData<fn(Copies, Partial)>,
}

impl<Copies, Partial> Clone for Parallel<Copies, Partial> {
    fn clone(&self) -> Self {
        *self
    }
}
impl<Copies, Partial> Copy for Parallel<Copies, Partial> {}

impl<Copies, Partial> Parallel<Copies, Partial> {
    /// The thread runs about `share` of them in all, or else that is 0.
    ///
    /// # Safety
    ///
    /// That holds of the iterations that it runs.
    #[inline(always)]
    pub(crate) unsafe fn new(share: usize) -> Self {
        Self { share, is_put_away: false, shared: PhantomData }
    }

    /// Lets their stores go past the caches, if they are many.
    ///
    /// # Safety
    ///
    /// No other thread looks at what they write until the [`Vectors`](super::Vectors) around them have returned.
    #[inline(always)]
    pub(crate) unsafe fn putting_away(self) -> Self {
        Self { is_put_away: true, ..self }
    }
}

impl<Copies, Partial> Order for Parallel<Copies, Partial> {
    #[inline(always)]
    unsafe fn run(self, first: usize, count: usize, len: usize, mut body: impl FnMut(usize, usize)) {
        // SAFETY: threads do not race, and the iterations have nothing else in common. The hook gives the number back.
        unsafe {
            if const { !cfg!(omp_tuned) || size_of::<Copies>() != 0 || size_of::<Partial>() != 0 } {
                return InOrder.run(first, count, len, body);
            }
            let token = host::independent(count, self.share, self.is_put_away);
            for place in 0..token {
                let number = host::iteration(token, first + place);
                hint::assert_unchecked(number < len);
                hint::assert_unchecked(place < count);
                body(place, number);
            }
        }
    }

    #[inline(always)]
    fn in_lanes(self) -> impl Order {
        // SAFETY: they are some of these iterations, and share no partial result.
        unsafe { Parallel::<Copies, ()>::new(0) }
    }
}

/// Keeps the calling iteration from running beside others.
#[inline(always)]
pub(crate) fn depend() {
    if cfg!(omp_tuned) {
        host::depend();
    }
}
