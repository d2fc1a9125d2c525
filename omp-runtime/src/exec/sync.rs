//! Locks, `critical`, and the other ways in which one thread waits for another.
//!
//! **A lock** is one word: 0 while unset, 1 while set. Setting it acquires, and unsetting it releases. Nobody
//! queues. A thread that waits reads the word until it is 0, and backs off between reads, which lets the holder
//! run and ends the wait if another thread of the launch has panicked. On host cores a panic unwinds, and so
//! leaves each `critical`. On a GPU it does not, and the host clears the launch's locks.
//!
//! **A `critical` name** is known by a hash that is the same in every crate, and is too long for two names to
//! share. The first use of a name claims a free entry of a table for good, and the lock is that entry's. Each
//! launch on a GPU has a table, and all regions on host cores share one. Host code has another, so it may hold a lock
//! while it runs a region.

use std::sync::atomic::{AtomicU32, AtomicU64, Ordering};

use crate::exec::geometry::MAX_THREADS;
use crate::exec::{cpu, gpu};
use crate::types::{Map, Repr, Shape};

/// OpenMP's simple lock. It maps like an atomic, so an array or `Vec` of locks can guard the
/// elements of another. What it guards is written under `unsafe(ompx_disjoint(..))`.
#[doc(alias = "omp_lock_t")]
#[derive(Debug, Default)]
#[repr(transparent)]
pub struct Lock(AtomicU32);

// SAFETY: it is one atomic integer.
#[diagnostic::do_not_recommend]
unsafe impl Map for Lock {
    const SHAPE: Shape = Shape::aggregate(Repr::Atomic(4));
}

impl Lock {
    /// An unset lock. There is one kind, whatever a hint would say.
    #[doc(alias = "omp_init_lock", alias = "omp_init_lock_with_hint")]
    pub const fn new() -> Self {
        Self(AtomicU32::new(0))
    }

    /// Waits until the lock is unset, and sets it. The wait ends if another thread of the region panics.
    #[doc(alias = "omp_set_lock")]
    #[inline(always)]
    pub fn set(&self) {
        prepare_to_lock();
        self.set_briefly();
    }

    /// For a holder that waits for nothing.
    #[inline(always)]
    pub(crate) fn set_briefly(&self) {
        let mut backoff = gpu::Backoff::NEW;
        while !self.try_set() {
            if gpu::is_running() { backoff.pause() } else { cpu::back_off() }
        }
    }

    /// Sets the lock if it is unset, and says whether it was.
    #[doc(alias = "omp_test_lock")]
    #[inline(always)]
    pub fn test(&self) -> bool {
        prepare_to_lock();
        let was_unset = self.try_set();
        if !was_unset {
            poll();
        }
        was_unset
    }

    #[inline(always)]
    fn try_set(&self) -> bool {
        let was_unset = self.0.load(Ordering::Relaxed) == 0
            && self.0.compare_exchange(0, 1, Ordering::Acquire, Ordering::Relaxed).is_ok();
        if was_unset && !gpu::is_running() {
            cpu::stacks::count_lock(1);
        }
        was_unset
    }

    /// Unsets the lock.
    #[doc(alias = "omp_unset_lock")]
    #[inline(always)]
    pub fn unset(&self) {
        self.0.store(0, Ordering::Release);
        if !gpu::is_running() {
            cpu::stacks::count_lock(-1);
        }
    }
}

/// A [`Lock`] that its holder may set again, and then unsets as often.
#[doc(alias = "omp_nest_lock_t")]
#[derive(Debug, Default)]
#[repr(C)]
pub struct NestLock {
    lock: Lock,
    /// The holder's identity, or 0. Only that thread can find its own here, and only it uses the depth.
    holder: AtomicU32,
    depth: AtomicU32,
}

// SAFETY: it is three atomic integers.
#[diagnostic::do_not_recommend]
unsafe impl Map for NestLock {
    const SHAPE: Shape = Shape::aggregate(Repr::Atomic(4));
}

impl NestLock {
    /// An unset lock.
    #[doc(alias = "omp_init_nest_lock", alias = "omp_init_nest_lock_with_hint")]
    pub const fn new() -> Self {
        Self { lock: Lock::new(), holder: AtomicU32::new(0), depth: AtomicU32::new(0) }
    }

    /// Waits until no other thread holds the lock, and sets it once more.
    #[doc(alias = "omp_set_nest_lock")]
    #[inline(always)]
    pub fn set(&self) {
        if !self.is_held() {
            self.lock.set();
        }
        self.deepen();
    }

    /// Sets the lock once more unless another thread holds it. Gives how often the caller has set it, which is 0 then.
    #[doc(alias = "omp_test_nest_lock")]
    #[inline(always)]
    pub fn test(&self) -> usize {
        if self.is_held() || self.lock.test() { self.deepen() as usize } else { 0 }
    }

    /// Undoes one `set`. It panics if the caller does not hold the lock.
    #[doc(alias = "omp_unset_nest_lock")]
    #[inline(always)]
    #[track_caller]
    pub fn unset(&self) {
        assert!(self.is_held(), "only the thread that holds a lock can unset it");
        if self.depth.fetch_sub(1, Ordering::Relaxed) == 1 {
            self.holder.store(0, Ordering::Relaxed);
            self.lock.unset();
        }
    }

    #[inline(always)]
    fn is_held(&self) -> bool {
        self.holder.load(Ordering::Relaxed) == identity()
    }

    #[inline(always)]
    fn deepen(&self) -> u32 {
        self.holder.store(identity(), Ordering::Relaxed);
        self.depth.fetch_add(1, Ordering::Relaxed).wrapping_add(1)
    }
}

/// A number above 0 that no other running thread has.
#[inline(always)]
fn identity() -> u32 {
    if !gpu::is_running() {
        return cpu::Place::identity();
    }
    let position = gpu::position();
    (position.team_rank() as u32).wrapping_mul(MAX_THREADS).wrapping_add(position.rank()).wrapping_add(1).max(1)
}

#[inline(always)]
fn prepare_to_lock() {
    if gpu::is_running() {
        gpu::Warp::prepare_to_lock();
    }
}

/// Marks a step that may be one turn of a wait for another thread: a `flush`, an `atomic read`, a lock's test.
#[inline(always)]
pub fn poll() {
    if gpu::is_running() { gpu::poll() } else { cpu::poll() }
}

/// The locks of all `critical` constructs.
#[repr(C)]
pub(crate) struct CriticalLocks {
    unnamed: Lock,
    named: [Entry; MOST_NAMES],
}

const MOST_NAMES: usize = 1024;

/// Each part of the hash is 0 until a name claims it. Of names that agree in the first, the second decides.
#[repr(C)]
struct Entry {
    first: AtomicU64,
    second: AtomicU32,
    lock: Lock,
}

impl CriticalLocks {
    pub const fn new() -> Self {
        let named = [const { Entry { first: AtomicU64::new(0), second: AtomicU32::new(0), lock: Lock::new() } }; _];
        Self { unnamed: Lock::new(), named }
    }

    #[inline(always)]
    fn current() -> &'static Self {
        static IN_REGIONS: CriticalLocks = CriticalLocks::new();
        static IN_HOST_CODE: CriticalLocks = CriticalLocks::new();
        if gpu::is_running() {
            &gpu::launch_state().critical
        } else if cpu::Place::current().device.is_some() {
            &IN_REGIONS
        } else {
            &IN_HOST_CODE
        }
    }

    #[inline(always)]
    #[track_caller]
    fn of_name(&self, hash: u128) -> &Lock {
        macro_rules! claims {
            ($word:expr, $part:expr) => {
                match $word.load(Ordering::Relaxed) {
                    0 => $word.compare_exchange(0, $part, Ordering::Relaxed, Ordering::Relaxed).err().unwrap_or($part),
                    held => held,
                } == $part
            };
        }
        let (first, second, start) = (hash as u64 | 1, (hash >> 64) as u32 | 1, (hash >> 96) as usize % MOST_NAMES);
        let mut index = start;
        loop {
            let entry = &self.named[index];
            if (claims!(entry.first, first)) && (claims!(entry.second, second)) {
                return &entry.lock;
            }
            index = index.wrapping_add(1) % MOST_NAMES;
            assert!(index != start, "a program's `critical` constructs may have at most 1024 names");
        }
    }
}

/// Holds the lock of one `critical` name.
pub struct Critical(&'static Lock);

#[allow(missing_docs)]
impl Critical {
    #[inline(always)]
    #[track_caller]
    pub fn enter(name: Option<u128>) -> Self {
        let locks = CriticalLocks::current();
        let lock = match name {
            Some(hash) => locks.of_name(hash),
            None => &locks.unnamed,
        };
        lock.set();
        Self(lock)
    }

    /// That of the `ordered` blocks of the caller's `parallel` block. No name will do, since one may call its own function.
    pub fn of_host_team() -> Self {
        let lock = &cpu::team::commons().expect("the caller is in a block").ordered;
        lock.set();
        Self(lock)
    }
}

impl Drop for Critical {
    #[inline(always)]
    fn drop(&mut self) {
        self.0.unset();
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;
    use std::ptr;

    use super::*;

    /// They all start at one entry, and each agrees with others in one part.
    fn alike(number: usize) -> u128 {
        ((number as u128 / 32) << 1) | ((number as u128 % 32) << 65)
    }

    #[test]
    fn each_name_keeps_a_lock_of_its_own() {
        let table = CriticalLocks::new();
        let locks = || (0..MOST_NAMES).map(|number| ptr::from_ref(table.of_name(alike(number)))).collect::<Vec<_>>();
        let first = locks();
        assert_eq!(first.iter().collect::<HashSet<_>>().len(), MOST_NAMES);
        assert_eq!(first, locks());
    }

    #[test]
    #[should_panic = "at most 1024 names"]
    fn one_name_too_many_is_an_error() {
        let table = CriticalLocks::new();
        (0..=MOST_NAMES).for_each(|number| _ = table.of_name(alike(number)));
    }
}
