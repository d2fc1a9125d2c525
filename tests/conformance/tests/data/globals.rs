//! Writable statics without `#[declare_target]`, which map like variables. Each test has its own.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use omp::prelude::*;

static mut TABLE: [i32; 4] = [1, 2, 3, 4];
static mut FACTOR: i32 = 1;

#[target]
fn scale() {
    #[omp(teams distribute parallel for)]
    for i in 0..4 {
        // SAFETY: only one test uses these.
        unsafe { TABLE[i] *= FACTOR };
    }
}

#[test]
#[offload]
fn a_mutable_static_is_mapped_and_a_scalar_one_copied() {
    // SAFETY: only this test uses these.
    unsafe {
        FACTOR = 2;
        #[omp(target data map(TABLE))]
        {
            scale();
            assert_eq!(TABLE, [1, 2, 3, 4]);
        }
        assert_eq!(TABLE, [2, 4, 6, 8]);
        #[omp(target teams distribute parallel for map(to: TABLE[0..4]) reduction(+: FACTOR) nowait)]
        for i in 0..4 {
            FACTOR += TABLE[i];
        }
        omp!(taskwait);
        assert_eq!(FACTOR, 22);
    }
}

#[test]
#[offload]
fn statics_of_the_function_atomics_and_private_copies() {
    static VISITS: AtomicU32 = AtomicU32::new(1);
    static mut SCRATCH: u32 = 5;
    static mut RESULT: [u32; 2] = [0; 2];
    // SAFETY: they are this test's own.
    #[omp(target firstprivate(SCRATCH) map(from: RESULT))]
    unsafe {
        SCRATCH += VISITS.fetch_add(1, Relaxed);
        RESULT = [SCRATCH; 2];
    }
    // SAFETY: likewise.
    assert_eq!(unsafe { (RESULT, SCRATCH, VISITS.load(Relaxed)) }, ([6; 2], 5, 2));
}

#[test]
fn a_declared_static_takes_a_reduction_in_the_devices_copy() {
    #[declare_target]
    static mut TOTAL: u32 = 1;
    #[offload]
    fn add_up() -> [u32; 2] {
        // SAFETY: it is this test's own.
        unsafe {
            #[omp(target teams distribute parallel for reduction(+: TOTAL))]
            for i in 0..5 {
                TOTAL += i;
            }
            let before = TOTAL;
            omp!(target update from(TOTAL));
            [before, TOTAL]
        }
    }
    conformance::in_own_process(&[], || assert_eq!(add_up(), [1, 11]));
}

#[test]
fn a_static_that_a_path_names_is_not_left_stale() {
    mod other {
        pub static mut CHANGING: u32 = 0;
        pub static FIXED: u32 = 0;
    }
    omp!(target update from(other::FIXED));
    // SAFETY: it is this test's own.
    conformance::assert_fails(omp::ErrorKind::Mapping, &["`CHANGING`", "declare_target(link)"], || unsafe {
        omp!(target update from(other::CHANGING));
    });
}
