//! How many copies of a section there are, and where they lie.
//!
//! Sizes are given for one multiprocessor, so that a section is treated alike on every GPU.

use std::ops::Range;
use std::ptr;
use std::sync::atomic::{AtomicU64, Ordering};

use super::log::Log;
use crate::exec::gpu::{MOST_SEATS, Ones};
use crate::exec::sync::Lock;
use crate::kernel::Construct;
use crate::kernel::view::window::Stretch;
use crate::types::ALIGN;

/// A multiprocessor runs this many threads at least, and four times as many if they cost little memory.
const LEAST_THREADS: usize = 256;
const MOST_THREADS: usize = 4 * LEAST_THREADS;
/// What copies may take for the sake of those further threads.
const BYTES_FOR_MORE_THREADS: usize = 256 << 10;

/// The largest sections of which each thread, and each warp, has a copy.
const THREADS_SECTION: usize = 8 << 10;
const WARPS_SECTION: usize = 512 << 10;
/// An update of a shared copy moves a whole element. For longer rows, fewer threads with copies of their own are faster.
const LARGEST_SHARED_ELEMENT: usize = 2 << 10;

/// The bytes of the whole launch's spare copies, unless one is larger.
const SPARE_BYTES: usize = 64 << 20;
/// Elements share this many locks.
const LOCKS: usize = 1 << 16;

/// Who has a copy.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Owner {
    Thread,
    /// Its lanes update the copy in a fixed order.
    Warp,
    /// All update the one copy atomically, in any order.
    Launch,
}

#[derive(Clone, Copy)]
pub(crate) struct Plan {
    owner: Owner,
    pub copies: usize,
    pub threads: usize,
    /// Whole copies that the warps of an [`Owner::Launch`] borrow.
    pub spares: usize,
}

impl Plan {
    pub fn for_cores(cores: usize) -> Self {
        Self { owner: Owner::Thread, copies: cores, threads: cores, spares: 0 }
    }

    pub fn for_gpu<C: Construct, T>(len: usize, processors: usize, warp: usize) -> Self {
        let bytes = (len * size_of::<T>()).max(1);
        let threads = |affordable: usize| {
            processors * (affordable / LEAST_THREADS * LEAST_THREADS).clamp(LEAST_THREADS, MOST_THREADS)
        };
        let (copies, logs) = (BYTES_FOR_MORE_THREADS / bytes, Log::<C, T>::PER_PROCESSOR);
        if bytes <= THREADS_SECTION {
            Self::for_cores(threads(copies))
        } else if size_of::<T>() > LARGEST_SHARED_ELEMENT {
            Self::for_cores((processors * LEAST_THREADS * THREADS_SECTION / bytes).max(1))
        } else if bytes <= WARPS_SECTION {
            let threads = threads(logs.min(copies * warp));
            Self { owner: Owner::Warp, copies: threads / warp, threads, spares: 0 }
        } else {
            let spares = (SPARE_BYTES / bytes).clamp(1, MOST_SEATS);
            Self { owner: Owner::Launch, copies: 1, threads: threads(logs), spares }
        }
    }

    /// The copies come first. If they are shared, the original values, the spares and a [`Tail`] follow.
    fn rows(&self) -> usize {
        self.copies + usize::from(self.owner != Owner::Thread) + self.spares
    }

    fn tail_offset<T>(&self, len: usize) -> usize {
        (len * size_of::<T>()).saturating_mul(self.rows()).checked_next_multiple_of(ALIGN).unwrap_or(usize::MAX)
    }

    pub fn bytes<C: Construct, T>(&self, len: usize) -> usize {
        let tail = if self.owner == Owner::Thread { 0 } else { size_of::<Tail>() + self.threads * Log::<C, T>::BYTES };
        self.tail_offset::<T>(len).saturating_add(tail)
    }
}

/// The warps' logs follow it.
#[repr(C, align(256))]
struct Tail {
    /// A bit for each spare that has been filled.
    used_spares: AtomicU64,
    locks: [Lock; LOCKS],
}

pub(crate) struct Layout<T> {
    first: Stretch<T>,
    pub owner: Owner,
    pub copies: usize,
    tail: *mut Tail,
}

impl<T> Clone for Layout<T> {
    fn clone(&self) -> Self {
        *self
    }
}
impl<T> Copy for Layout<T> {}

// SAFETY: it is only addresses until a thread picks what is its own.
unsafe impl<T: Send> Sync for Layout<T> {}

impl<T> Layout<T> {
    /// For the part `start..end` of `len` elements, in the plan's bytes at `address`.
    pub fn new(plan: Plan, address: usize, Range { start, end }: Range<usize>, len: usize) -> Self {
        let base = ptr::with_exposed_provenance_mut::<T>(address).wrapping_sub(start);
        let tail = ptr::with_exposed_provenance_mut(address + plan.tail_offset::<T>(end - start));
        let Plan { owner, copies, .. } = plan;
        Self { first: Stretch { base, start, end, len }, owner, copies, tail }
    }

    pub fn indices(&self) -> Range<usize> {
        self.first.start..self.first.end
    }

    #[inline(always)]
    fn row(&self, number: usize) -> Stretch<T> {
        let offset = number.wrapping_mul(self.first.end.wrapping_sub(self.first.start));
        Stretch { base: self.first.base.wrapping_add(offset), ..self.first }
    }

    #[inline(always)]
    pub fn copy(&self, number: usize) -> Stretch<T> {
        assert!(number < self.copies, "there are more threads than private copies");
        self.row(number)
    }

    /// The values before the loop, from which identities are made.
    #[inline(always)]
    pub fn originals(&self) -> Stretch<T> {
        self.row(self.copies)
    }

    #[inline(always)]
    pub fn spare(&self, seat: usize) -> Stretch<T> {
        self.row(self.copies.wrapping_add(1).wrapping_add(seat))
    }

    /// Only shared copies have it.
    #[inline(always)]
    fn tail(&self) -> &Tail {
        // SAFETY: it lies in the plan's bytes, and any bits are a value of it.
        unsafe { self.tail.as_ref_unchecked() }
    }

    /// Says whether the spare was unused until now.
    #[inline(always)]
    pub fn start_using_spare(&self, seat: usize) -> bool {
        let bit = 1_u64.wrapping_shl(seat as u32);
        self.tail().used_spares.fetch_or(bit, Ordering::Relaxed) & bit == 0
    }

    /// After the loop.
    #[inline(always)]
    pub fn used_spares(&self) -> impl Iterator<Item = Stretch<T>> {
        // SAFETY: there is a tail, and nothing changes it any more.
        let seats = if self.owner == Owner::Launch { unsafe { self.tail().used_spares.as_ptr().read() } } else { 0 };
        Ones(seats).map(|seat| self.spare(seat))
    }

    #[inline(always)]
    pub fn lock(&self, index: usize) -> &Lock {
        &self.tail().locks[index.wrapping_sub(self.first.start) % LOCKS]
    }

    #[inline(always)]
    pub fn logs(&self) -> *mut u8 {
        self.tail.wrapping_add(1).cast()
    }

    /// Writes what shared copies need of one element.
    ///
    /// # Safety
    ///
    /// It is called once for each index of the section, before the loop.
    #[inline(always)]
    pub unsafe fn prepare_sharing(&self, index: usize, original: T) {
        let offset = index.wrapping_sub(self.first.start);
        // SAFETY: the caller's promise; the plan has these parts for these owners.
        unsafe {
            if self.owner != Owner::Thread {
                self.originals().element(index).write(original);
            }
            if self.owner == Owner::Launch && offset < LOCKS {
                (&raw mut (*self.tail).locks[offset]).write(Lock::new());
                if offset == 0 {
                    (&raw mut (*self.tail).used_spares).write(AtomicU64::new(0));
                }
            }
        }
    }
}
