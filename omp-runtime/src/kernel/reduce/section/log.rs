//! The elements of a section that a GPU thread's present iteration has touched, with their values.
//!
//! It is a hash table in device memory. A bit for each bucket stays in a register, so emptying it
//! costs nothing, and an element that is new is seldom searched for.

use std::cell::Cell;
use std::marker::PhantomData;

use crate::exec::gpu::Warp;
use crate::kernel::Construct;

const BUCKETS: usize = u64::BITS as usize;
/// The memory for the logs of one multiprocessor.
const PROCESSOR_BYTES: usize = 1 << 20;
const END: u8 = u8::MAX;

#[repr(C)]
pub(crate) struct Entry<T> {
    pub index: usize,
    pub value: T,
    /// What a whole copy held before `value` moved there.
    pub displaced: T,
    /// The entry that was in its bucket before it.
    next: u8,
}

/// A warp's logs lie together: first the latest entry of each bucket, then the entries, and in both
/// the lanes side by side.
pub(crate) struct Log<C, T> {
    warps: *mut u8,
    lane: usize,
    lanes: usize,
    len: Cell<u32>,
    used_buckets: Cell<u64>,
    entries: PhantomData<(C, T)>,
}

impl<C: Construct, T> Log<C, T> {
    /// A body without a loop touches few elements. Entries take 4 KiB at most, unless one is larger.
    const CAPACITY: usize = {
        let (wanted, affordable) = (if C::DESCRIPTION.light { 24 } else { 128 }, (4 << 10) / size_of::<Entry<T>>());
        if affordable >= wanted { wanted } else { affordable + (affordable == 0) as usize }
    };
    /// For each thread.
    pub const BYTES: usize = BUCKETS + Self::CAPACITY * size_of::<Entry<T>>();
    pub const PER_PROCESSOR: usize = PROCESSOR_BYTES / Self::BYTES;

    /// `logs` has room for whole warps.
    #[inline(always)]
    pub fn new(logs: *mut u8, Warp { number, lane, width: lanes, .. }: Warp) -> Self {
        let warps = logs.wrapping_add(number.wrapping_mul(lanes.wrapping_mul(Self::BYTES)));
        Self { warps, lane, lanes, len: Cell::new(0), used_buckets: Cell::new(0), entries: PhantomData }
    }

    #[inline(always)]
    pub fn len(&self) -> usize {
        self.len.get() as usize
    }

    #[inline(always)]
    pub fn is_full(&self) -> bool {
        self.len() == Self::CAPACITY
    }

    #[inline(always)]
    pub fn clear(&self) {
        self.len.set(0);
        self.used_buckets.set(0);
    }

    /// Of any lane in the warp.
    #[inline(always)]
    pub fn entry_of(&self, lane: usize, number: usize) -> *mut Entry<T> {
        let entries = self.warps.wrapping_add(BUCKETS.wrapping_mul(self.lanes)).cast::<Entry<T>>();
        entries.wrapping_add(number.wrapping_mul(self.lanes).wrapping_add(lane))
    }

    #[inline(always)]
    pub fn entry(&self, number: usize) -> *mut Entry<T> {
        self.entry_of(self.lane, number)
    }

    #[inline(always)]
    pub fn entries(&self) -> impl Iterator<Item = *mut Entry<T>> {
        (0..self.len()).map(|number| self.entry(number))
    }

    /// The bucket's bit, and where its latest entry is noted.
    #[inline(always)]
    fn bucket(&self, index: usize) -> (u64, *mut u8) {
        let bucket = (index as u32).wrapping_mul(0x9e37_79b9) >> (u32::BITS - BUCKETS.ilog2());
        (
            1_u64.wrapping_shl(bucket),
            self.warps.wrapping_add((bucket as usize).wrapping_mul(self.lanes).wrapping_add(self.lane)),
        )
    }

    #[inline(always)]
    fn latest(&self, index: usize) -> u8 {
        let (bit, latest) = self.bucket(index);
        // SAFETY: `push` has written it, and then set the bit.
        if self.used_buckets.get() & bit == 0 { END } else { unsafe { latest.read() } }
    }

    #[inline(always)]
    pub fn find(&self, index: usize) -> Option<*mut T> {
        let mut number = self.latest(index);
        while number != END {
            // SAFETY: a bucket leads only to entries that `push` has written.
            unsafe {
                let entry = self.entry(number.into());
                if (*entry).index == index {
                    return Some(&raw mut (*entry).value);
                }
                number = (*entry).next;
            }
        }
        None
    }

    /// # Safety
    ///
    /// It is not full.
    #[inline(always)]
    pub unsafe fn push(&self, index: usize, value: T) -> *mut T {
        let (entry, (bit, latest)) = (self.entry(self.len()), self.bucket(index));
        // SAFETY: the caller's promise; only this lane writes its log.
        unsafe {
            ((*entry).index, (*entry).next) = (index, self.latest(index));
            (&raw mut (*entry).value).write(value);
            latest.write(self.len() as u8);
            self.len.set(self.len.get().wrapping_add(1));
            self.used_buckets.set(self.used_buckets.get() | bit);
            &raw mut (*entry).value
        }
    }
}
