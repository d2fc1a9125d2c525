//! The routines and variables that steer host constructs.

use std::sync::Arc;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;
use std::time::Duration;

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

#[test]
#[offload]
fn one_level_is_active_or_none() {
    #[offload]
    fn nest() -> [Option<usize>; 5] {
        let mut seen = [None; 5];
        #[omp(parallel num_threads(2))]
        #[omp(masked)]
        {
            let (level, active) = (Some(omp::get_level()), Some(omp::get_active_level()));
            seen = [level, active, omp::get_ancestor_thread_num(1), omp::get_team_size(2), omp::get_team_size(3)];
        }
        seen
    }
    #[omp(parallel for num_threads(3))]
    for i in 0..3 {
        assert_eq!(nest(), [Some(2), Some(1), Some(i), Some(1), None]);
    }
    #[omp(parallel masked taskloop num_threads(2))]
    for _ in 0..4 {
        assert_eq!((omp::get_level(), omp::in_explicit_task(), omp::in_final()), (1, true, false));
    }
    omp::set_max_active_levels(0);
    assert_eq!((nest(), omp::get_max_active_levels()), ([Some(1), Some(0), Some(0), None, None], 0));
}

#[test]
#[offload]
fn a_threads_static_lasts_from_one_construct_to_the_next() {
    #[omp::threadprivate]
    static mut COUNT: usize = 1;
    let mut seen = [[0; 3]; 2];
    // SAFETY: each thread has its own, and keeps no borrow of it.
    unsafe {
        *COUNT = 5;
        #[omp(parallel num_threads(2))]
        {
            *COUNT += 10;
        }
        #[omp(parallel for num_threads(3))]
        for i in 0..3 {
            seen[0][i] = *COUNT;
        }
        #[omp(parallel num_threads(4) copyin(COUNT))]
        if omp::get_thread_num() > 0 {
            seen[1][omp::get_thread_num() - 1] = *COUNT;
        }
    }
    assert_eq!(seen, [[15, 11, 1], [15; 3]]);
}

#[test]
#[offload]
fn what_follows_a_detached_task_waits_for_its_event() {
    let (mut x, mut event, stage) = (0, omp::Event::default(), Arc::new(AtomicU32::new(0)));
    let fulfil_later = |event| {
        let stage = stage.clone();
        thread::spawn(move || {
            thread::sleep(Duration::from_millis(20));
            stage.fetch_add(1, Relaxed);
            omp::fulfill_event(event);
        })
    };
    #[omp(task detach(event) depend(out: x) shared(x))]
    {
        x = 10;
    }
    fulfil_later(event);
    #[omp(task depend(inout: x) shared(x))]
    {
        x += stage.load(Relaxed);
    }
    #[omp(taskgroup)]
    {
        #[omp(task detach(event))]
        fulfil_later(event);
    }
    assert_eq!((x, stage.load(Relaxed)), (11, 2));
    assert!(std::panic::catch_unwind(|| omp::fulfill_event(event)).is_err());
}

#[test]
#[offload]
fn threads_describe_where_they_run() {
    omp::set_affinity_format("%0.2n/%N at %{nesting_level}, from %a in %P");
    let mut lines = [String::new(), String::new()];
    #[omp(parallel num_threads(2))]
    {
        lines[omp::get_thread_num()] = omp::capture_affinity("");
    }
    assert_eq!(lines[1], format!("01/2 at 1, from 0 in {}", std::process::id()));
    assert!(omp::capture_affinity("%A").starts_with(|first: char| first.is_ascii_digit()));
    assert_eq!((omp::get_num_places(), omp::get_place_num()), (0, None));
}

/// `cargo omp` refuses such a region.
#[cfg(not(omp_gpu))]
#[test]
#[should_panic = "a target region cannot call `set_num_threads`"]
#[target]
fn a_region_cannot_change_the_hosts_settings() {
    omp::set_num_threads(3);
}
