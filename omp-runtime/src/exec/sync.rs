//! Locks and `critical`.

use std::sync::atomic::{AtomicU32, Ordering};

use crate::exec::{cpu, gpu};
use crate::types::{Map, Repr, Shape};

/// How many `critical` names can be told apart; the expansion reduces a name's hash to this.
pub const CRITICAL_NAMES: usize = 256;

/// OpenMP's simple lock. It maps like an atomic, so an array or `Vec` of locks can guard the
/// elements of another. What it guards is written under `unsafe(ompx_disjoint(..))`.
#[doc(alias = "omp_lock_t")]
#[derive(Debug, Default)]
#[repr(transparent)]
pub struct Lock(AtomicU32);

// SAFETY: it is one atomic integer.
unsafe impl Map for Lock {
    const SHAPE: Shape = Shape::aggregate(Repr::Atomic(4));
}

impl Lock {
    /// An unset lock.
    #[doc(alias = "omp_init_lock")]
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
        self.try_set()
    }

    #[inline(always)]
    fn try_set(&self) -> bool {
        self.0.load(Ordering::Relaxed) == 0
            && self.0.compare_exchange(0, 1, Ordering::Acquire, Ordering::Relaxed).is_ok()
    }

    /// Unsets the lock.
    #[doc(alias = "omp_unset_lock")]
    #[inline(always)]
    pub fn unset(&self) {
        self.0.store(0, Ordering::Release);
    }
}

#[inline(always)]
fn prepare_to_lock() {
    if gpu::is_running() {
        gpu::Warp::prepare_to_lock();
    }
}

/// Holds the lock of one `critical` name for all threads of the launch.
pub struct Critical(*const Lock);

impl Critical {
    #[inline(always)]
    #[allow(missing_docs)]
    pub fn enter(name: usize) -> Self {
        static ON_HOST_CORES: [Lock; CRITICAL_NAMES] = [const { Lock::new() }; _];
        let locks = if gpu::is_running() { &gpu::launch_state().critical } else { &ON_HOST_CORES };
        let lock = &locks[name % CRITICAL_NAMES];
        lock.set();
        Self(lock)
    }
}

impl Drop for Critical {
    #[inline(always)]
    fn drop(&mut self) {
        // SAFETY: the lock outlives the launch.
        unsafe { (*self.0).unset() }
    }
}
