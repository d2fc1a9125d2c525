//! The routines and variables that steer host constructs.

use conformance::{assert_fails, in_own_process};
use omp::prelude::*;
use omp::{ErrorKind, Schedule};

/// Each iteration's thread, and how many there are.
#[offload]
fn dealt() -> ([usize; 6], usize) {
    let (mut owner, mut threads) = ([0; 6], 0);
    #[omp(parallel for schedule(runtime) reduction(max: threads))]
    for i in 0..6 {
        owner[i] = omp::get_thread_num();
        threads = threads.max(omp::get_num_threads());
    }
    (owner, threads)
}

#[test]
fn variables_and_routines_choose_threads_and_schedule() {
    let variables = [("OMP_NUM_THREADS", "2"), ("OMP_THREAD_LIMIT", "3"), ("OMP_SCHEDULE", " Monotonic: STATIC, 2")];
    in_own_process(&variables, || {
        assert_eq!((dealt(), omp::get_schedule()), (([0, 0, 1, 1, 0, 0], 2), Schedule::Static(Some(2))));
        omp::set_num_threads(5);
        omp::set_schedule(Schedule::Dynamic(None));
        assert_eq!((dealt(), omp::get_max_threads(), omp::get_thread_limit()), (([0, 1, 2, 0, 1, 2], 3), 5, 3));
    });
    in_own_process(&[("OMP_SCHEDULE", "static,0")], || assert_fails(ErrorKind::Environment, &["OMP_SCHEDULE"], dealt));
}

#[test]
#[offload]
fn threads_start_from_the_callers_settings_and_leave_them() {
    let host = omp::get_initial_device();
    omp::set_default_device(host);
    omp::set_num_threads(3);
    #[omp(parallel)]
    {
        assert_eq!((omp::get_num_threads(), omp::get_default_device()), (3, host));
        omp::set_num_threads(7);
    }
    assert_eq!(omp::get_max_threads(), 3);
    assert!(omp::get_num_procs() > 0 && omp::get_wtick() > 0.0 && omp::get_wtick() < 0.1);
    let none = 0;
    assert_fails(ErrorKind::InvalidArgument, &["`num_threads` is 0"], || {
        #[omp(parallel num_threads(none))]
        {}
    });
}
