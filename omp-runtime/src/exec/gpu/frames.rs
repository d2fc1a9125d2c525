//! The device memory that stands in for large stack frames. The device linker moves them there, and
//! calls these functions.
//!
//! A team's threads have neighbouring frames, which make a berth. A launch with more teams than
//! berths lends each berth to one team at a time.

/// The part of the launch state that tells where they are.
#[repr(C)]
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Frames {
    pub address: usize,
    pub frame_bytes: usize,
    pub berths: usize,
    /// The address of a zeroed `u64` for each berth, or 0 if each team has its own.
    pub tenants: usize,
}

#[cfg(omp_gpu)]
mod builtins {
    use std::ptr;
    use std::sync::atomic::AtomicU64;
    use std::sync::atomic::Ordering::{Acquire, Release};

    use omp_abi::builtin;

    use super::Frames;
    use crate::exec::geometry::MAX_THREADS;
    use crate::exec::gpu::{Backoff, global, launch_state, position};

    /// A tenant's word holds the number of its threads that have yet to end, and above that its team.
    const THREADS: u64 = 2 * MAX_THREADS as u64 - 1;

    impl Frames {
        #[inline(always)]
        fn berth(&self) -> usize {
            let team = position().team_rank() as usize;
            if self.tenants == 0 { team } else { team.checked_rem(self.berths).unwrap_or(0) }
        }

        #[inline(always)]
        fn tenant(&self) -> Option<&AtomicU64> {
            let first = global(ptr::with_exposed_provenance_mut::<u64>(self.tenants));
            // SAFETY: the launch has one for each berth.
            (self.tenants != 0).then(|| unsafe { AtomicU64::from_ptr(first.wrapping_add(self.berth())) })
        }
    }

    #[unsafe(export_name = builtin!(frame_address))]
    extern "C" fn address() -> *mut u8 {
        let (frames, here) = (&launch_state().setup.frames, position());
        let number = frames.berth().wrapping_mul(here.grid.team_size() as usize).wrapping_add(here.rank() as usize);
        global(ptr::with_exposed_provenance_mut::<u8>(frames.address))
            .wrapping_add(number.wrapping_mul(frames.frame_bytes))
    }

    /// Waits until the berth is the caller's team's. Whichever thread finds it empty takes it for all.
    #[unsafe(export_name = builtin!(frame_acquire))]
    extern "C" fn acquire() {
        let Some(tenant) = launch_state().setup.frames.tenant() else { return };
        let (here, mut backoff) = (position(), Backoff::NEW);
        let team = here.team_rank().wrapping_mul(THREADS + 1);
        loop {
            let word = tenant.load(Acquire);
            if word & THREADS == 0 {
                if tenant.compare_exchange(word, team | u64::from(here.grid.team_size()), Acquire, Acquire).is_ok() {
                    return;
                }
            } else if word & !THREADS == team {
                return;
            } else {
                backoff.pause();
            }
        }
    }

    #[unsafe(export_name = builtin!(frame_release))]
    extern "C" fn release() {
        if let Some(tenant) = launch_state().setup.frames.tenant() {
            tenant.fetch_sub(1, Release);
        }
    }
}
