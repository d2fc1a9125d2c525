//! Whose accesses a kernel's atomic operations must be ordered against.
//!
//! The device linker gives each operation two forms, and the launch's [`Scope`] chooses. Only a
//! launch that can reach the memory of host threads or other GPUs pays for the system's scope.

/// The part of the launch state that tells this.
#[repr(C)]
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Scope {
    /// 1 for the whole system, and 0 for this GPU.
    pub is_system: usize,
    /// The address and the number of the `[start, end]` pairs of shared memory in which the bus
    /// cannot make an update atomic.
    pub unfit: usize,
    pub unfit_count: usize,
}

/// Precedes each update with the system's scope. A refused thread goes on, since a kernel in which
/// one may exit needs slower barriers. For that reason nothing here may panic, in a debug build either.
#[cfg(omp_gpu)]
#[unsafe(export_name = omp_abi::builtin!(admit_update))]
extern "C" fn admit_update(place: *const u8) {
    use std::sync::atomic::Ordering::Relaxed;

    let state = super::launch_state();
    let Scope { unfit, mut unfit_count, .. } = state.setup.scope;
    let ranges = super::global(std::ptr::with_exposed_provenance_mut::<[usize; 2]>(unfit));
    while unfit_count > 0 {
        unfit_count -= 1;
        // SAFETY: the launch has that many.
        let [start, end] = unsafe { ranges.wrapping_add(unfit_count).read() };
        if start <= place.addr() && place.addr() < end && state.panicked.swap(1, Relaxed) == 0 {
            // SAFETY: a fault starts with its kind, and only the thread that sets `panicked` writes it.
            unsafe { super::global(state.fault.cast::<u32>()).write(super::fault::UNFIT_UPDATE) };
        }
    }
}
