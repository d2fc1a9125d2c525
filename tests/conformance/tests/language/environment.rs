//! Environment variables, and the choice of a device.

use conformance::{assert_fails, in_own_process};
use omp::ErrorKind;
use omp::prelude::*;

#[target(device(device))]
fn mark(x: &mut i32, device: i32) {
    *x = omp::get_device_num();
}

#[target]
fn geometry() -> (usize, usize) {
    let (mut teams, mut threads) = (0, 0);
    #[omp(teams reduction(max: teams, threads))]
    {
        teams = omp::get_num_teams();
        #[omp(parallel reduction(max: threads))]
        {
            threads = omp::get_num_threads();
        }
    }
    (teams, threads)
}

#[test]
fn every_device_knows_its_number() {
    let mut x = -5;
    for device in 0..=omp::get_num_devices() {
        mark(&mut x, device);
        assert_eq!(x, device);
    }
    mark(&mut x, omp::INITIAL_DEVICE);
    assert_eq!(x, omp::get_initial_device());
}

#[test]
fn a_bad_device_number_leaves_the_data_alone() {
    let mut x = -5;
    assert_fails(ErrorKind::NoDevice, &["no device 99", "environment.rs"], || mark(&mut x, 99));
    assert_fails(ErrorKind::NoDevice, &["INVALID_DEVICE"], || mark(&mut x, omp::INVALID_DEVICE));
    assert_eq!(x, -5);
}

#[test]
fn teams_and_threads_have_defaults() {
    #[target]
    fn as_a_region_sees_them() -> [usize; 3] {
        [omp::get_max_teams(), omp::get_teams_thread_limit(), omp::get_initial_device() as usize]
    }
    in_own_process(&[("OMP_NUM_TEAMS", " 2"), ("OMP_TEAMS_THREAD_LIMIT", "1 ")], || {
        assert_eq!([geometry(), (omp::get_max_teams(), omp::get_teams_thread_limit())], [(2, 1); 2]);
        omp::set_num_teams(5);
        omp::set_teams_thread_limit(40);
        assert_eq!(geometry(), (5, 40));
        assert_eq!(as_a_region_sees_them(), [5, 40, omp::get_num_devices() as usize]);
    });
}

/// Their fastest kernels have no loop, and need a team or a thread for each iteration.
#[test]
fn few_teams_still_run_every_iteration() {
    #[target]
    fn fill(rows: &mut [[usize; 3]], sums: &mut [usize]) {
        #[omp(teams distribute)]
        for row in 0..rows.len() {
            #[omp(parallel for)]
            for column in 0..3 {
                rows[row][column] = row;
            }
        }
        #[omp(teams distribute parallel for)]
        for row in 0..sums.len() {
            for column in 0..3 {
                sums[row] += rows[row][column];
            }
        }
    }
    in_own_process(&[("OMP_NUM_TEAMS", "2"), ("OMP_TEAMS_THREAD_LIMIT", "4")], || {
        let mut sums = [0; 50];
        fill(&mut [[0; 3]; 50], &mut sums);
        assert_eq!(sums, std::array::from_fn(|row| 3 * row));
    });
}

#[test]
fn offload_can_be_disabled() {
    in_own_process(&[("OMP_TARGET_OFFLOAD", "Disabled"), ("OMP_NUM_THREADS", "3, 2,")], || {
        assert_eq!((omp::get_num_devices(), omp::get_max_threads(), geometry().0), (0, 3, 3));
    });
}

#[test]
fn a_bad_value_is_named() {
    for name in ["OMP_TARGET_OFFLOAD", "OMP_DEFAULT_DEVICE", "OMP_NUM_THREADS", "OMP_NUM_TEAMS", "OMPX_DEVICES"] {
        in_own_process(&[(name, "lots")], || assert_fails(ErrorKind::Environment, &[name, "\"lots\""], geometry));
    }
}

#[test]
fn a_driver_that_is_missing_is_told_once_or_is_an_error() {
    if !conformance::is_own_process() && conformance::device() == "opencl" {
        return conformance::skip("the program may have no code for CUDA's driver");
    }
    let missing =
        |offload| [("OMPX_CUDA_DRIVER", "no-such-driver.so"), ("OMPX_DEVICES", ""), ("OMP_TARGET_OFFLOAD", offload)];
    let cause = if cfg!(omp_cuda) { "no-such-driver.so" } else { "cargo omp build" };
    let errors = in_own_process(&missing("default"), || assert_eq!(geometry(), geometry()));
    assert!(errors.iter().all(|errors| errors.matches(cause).count() == 1), "{errors:?}");
    in_own_process(&missing("MANDATORY"), || assert_fails(ErrorKind::NoDevice, &["mandatory", cause], geometry));
}

/// These ask the simulated driver for a machine that is hard to come by.
#[cfg(omp_cuda)]
mod sim {
    use super::*;

    #[test]
    fn too_old_a_driver() {
        in_own_process(&[("CUDA_SIM_DRIVER_VERSION", "11020"), ("OMP_TARGET_OFFLOAD", "mandatory")], || {
            assert_fails(ErrorKind::NoDevice, &["CUDA 11.2", "11.8"], geometry);
        });
    }

    #[test]
    fn a_full_device() {
        #[target]
        fn clear(x: &mut [u8]) {
            x[0] = 0;
        }
        in_own_process(&[("CUDA_SIM_MEMORY", "8000000")], || {
            let mut x = vec![1; 16 << 20];
            assert_fails(ErrorKind::OutOfMemory, &["`x`", "16777216 bytes"], || clear(&mut x));
            assert_eq!(x[0], 1);
            clear(&mut x[..100]);
            assert_eq!(x[0], 0);
        });
    }
}
