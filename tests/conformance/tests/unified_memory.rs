//! `requires unified_shared_memory`. It holds for the whole program, so it has a program of its own.

use std::sync::atomic::AtomicI32;
use std::sync::atomic::Ordering::Relaxed;

use conformance::in_own_process;
use omp::prelude::*;

omp!(requires unified_address, unified_shared_memory);

const EMULATED: &[(&str, &str)] = &[("OMPX_DEVICES", "emulated")];

#[declare_target]
static COUNTER: AtomicI32 = AtomicI32::new(1);

#[target(map(to: values))]
fn negate_first(values: &mut [i32]) -> (usize, bool) {
    values[0] = -values[0];
    (values.as_ptr().addr(), omp::is_initial_device())
}

#[test]
fn a_device_uses_host_memory_in_place() {
    in_own_process(EMULATED, || {
        let mut values = vec![1, 2];
        omp!(target enter data map(alloc: values));
        assert_eq!(negate_first(&mut values), (values.as_ptr().addr(), false));
        assert_eq!(omp::get_mapped_ptr(&values[1], 0).unwrap().cast_const(), &raw const values[1]);
        omp!(target exit data map(delete: values));
        assert_eq!(values, [-1, 2]);
    });
}

#[test]
#[cfg(omp_cuda)]
fn a_gpu_uses_host_memory_in_place() {
    in_own_process(&[("OMP_TARGET_OFFLOAD", "default")], || {
        if !conformance::is_on_gpu() {
            return conformance::skip("no GPU can use host memory in place");
        }
        let mut values = vec![1, 2];
        assert_eq!(negate_first(&mut values), (values.as_ptr().addr(), false));
        assert_eq!(values, [-1, 2]);
    });
}

#[test]
#[offload]
fn private_copies_and_declared_statics_stay_separate() {
    in_own_process(EMULATED, || {
        let mut values = vec![1];
        COUNTER.store(5, Relaxed);
        #[omp(target firstprivate(values))]
        {
            values[0] += 1;
            COUNTER.fetch_add(values[0], Relaxed);
        }
        assert_eq!((values[0], COUNTER.load(Relaxed)), (1, 5));
        omp!(target update from(COUNTER));
        assert_eq!(COUNTER.load(Relaxed), 3);
    });
}

/// By default the simulated GPU cannot reach ordinary host memory.
#[cfg(omp_cuda)]
mod sim {
    use super::*;

    const WHY: &str = "cannot use host memory in place, as `requires unified_shared_memory` at";

    #[target]
    fn count_up(counts: &Vec<&AtomicI32>) {
        #[omp(teams distribute parallel for)]
        for _ in 0..40 {
            counts[0].fetch_add(1, Relaxed);
        }
    }

    #[test]
    fn atomics_hold_against_the_host_or_are_refused() {
        let reaches_host = ("CUDA_SIM_PAGEABLE_MEMORY_ACCESS", "1");
        in_own_process(&[reaches_host, ("CUDA_SIM_RIVAL_HOST", "1")], || {
            let count = AtomicI32::new(2);
            count_up(&vec![&count]);
            assert_eq!(count.into_inner(), 42);
        });
        in_own_process(&[reaches_host], || {
            let pinned = Buffer::from_fn_in(1, omp::ext::TARGET_HOST_MEM_ALLOC, |_| AtomicI32::new(0)).unwrap();
            conformance::assert_fails(omp::ErrorKind::Limit, &["pinned"], || count_up(&vec![&pinned[0]]));
        });
    }

    #[test]
    fn a_device_that_cannot_is_not_used_and_says_why() {
        let said = in_own_process(&[("OMP_TARGET_OFFLOAD", "default")], || {
            assert_eq!((omp::get_num_devices(), negate_first(&mut [1]).1), (0, true));
        });
        assert!(said.is_none_or(|said| said.contains(WHY) && said.lines().count() == 1));
        in_own_process(&[("OMP_TARGET_OFFLOAD", "mandatory")], || {
            conformance::assert_fails(omp::ErrorKind::NoDevice, &[WHY], || negate_first(&mut [1]));
        });
    }
}
