//! What tasks ask of the CUDA driver. `cuda-sim` does no work until something waits for it, so the
//! count of instructions tells whether the host has waited.

use conformance::library::increment;
use conformance::sim::{count, fail_next};
use conformance::{assert_fails, in_own_process};
use omp::prelude::*;

#[path = "../../../../examples/pipeline.rs"]
#[expect(dead_code, reason = "it has a `main` of its own")]
mod pipeline;

#[test]
fn the_pipeline_example_queues_each_chunk_on_independent_streams() {
    const CHUNKS: u64 = 6;
    in_own_process(&[], || {
        let (x, mut y) = (Vec::from_iter((1..=600).map(f64::from)), vec![0.0; 600]);
        pipeline::pipelined(&x, &mut y, 100, 3, || {
            assert_eq!((count(c"instructions"), count(c"cuLaunchKernel")), (0, CHUNKS));
            // Each chunk's upload can start now, and its kernel and download follow it on the same stream.
            assert_eq!((count(c"busy streams"), count(c"ready streams")), (CHUNKS, CHUNKS));
        });
        assert!(x.iter().zip(y).all(|(&x, y)| y == pipeline::root(x, 3)));
    });
}

#[test]
#[offload]
fn the_host_waits_at_no_nowait() {
    in_own_process(&[], || {
        let (mut a, mut rows, mut sum, mut bins) = (vec![1; 300_000], vec![vec![0; 2]; 2], 0, vec![0; 2]);
        #[omp(taskgroup task_reduction(+: sum))]
        {
            for _ in 0..2 {
                #[omp(target teams distribute parallel for in_reduction(+: sum) reduction(+: bins[..]) nowait)]
                for i in 0..4 {
                    a[i] += 1;
                    sum += a[i];
                    bins[i % 2] += 1;
                }
                #[omp(target nowait)]
                {
                    rows.iter_mut().for_each(|row| row[1] += a[0]);
                }
            }
            for part in a.chunks_mut(200_000) {
                omp!(target enter data map(to: part) nowait);
                #[omp(target nowait)]
                {
                    part[0] *= 2;
                }
                omp!(target exit data map(from: part) nowait);
                assert_eq!(count(c"instructions"), 0);
            }
        }
        assert_eq!((a[0], a[3], a[200_000], sum, bins, rows), (6, 3, 2, 20, vec![4, 4], vec![vec![0, 5]; 2]));
    });
}

#[test]
#[offload]
fn a_halo_is_exchanged_while_the_interior_waits_its_turn() {
    in_own_process(&[], || {
        let (mut u, mut v) = (vec![1; 10], vec![0; 10]);
        #[omp(target data map(to: u) map(tofrom: v))]
        #[omp(taskgroup)]
        {
            #[omp(target teams distribute parallel for map(alloc: u[1..9]) nowait)]
            for i in 2..8 {
                v[i] = u[i - 1] + u[i + 1];
            }
            omp!(target update from(u[1..2], u[8..9]));
            u[0] = u[8];
            omp!(target update to(u[..1]));
            assert_eq!(count(c"instructions"), 0);
            omp!(target update to(u[1..2]));
            assert_ne!(count(c"instructions"), 0);
        }
    });
}

#[test]
#[offload]
fn only_depend_orders_tasks_on_different_data() {
    in_own_process(&[], || {
        let (mut a, token) = ([0; 4], ());
        #[omp(taskgroup)]
        {
            for i in 0..2 {
                #[omp(target map(a[i]) nowait depend(in: token))]
                {
                    a[i] = 1;
                }
            }
            assert_eq!(count(c"longest chain of streams"), 1);
            for i in 2..4 {
                #[omp(target map(a[i]) nowait depend(out: token))]
                {
                    a[i] = 1;
                }
            }
            assert_eq!((count(c"busy streams"), count(c"longest chain of streams")), (2, 2));
            omp::ext::fence().unwrap();
            assert_eq!((count(c"busy streams"), a), (0, [0; 4]));
        }
        assert_eq!(a, [1; 4]);
    });
}

#[test]
#[offload]
fn memory_that_tasks_have_finished_with_is_reclaimed_when_the_device_is_full() {
    in_own_process(&[("CUDA_SIM_MEMORY", "8388608")], || {
        let (x, mut first) = (vec![3_u8; 2 << 20], [0; 12]);
        #[omp(taskgroup)]
        for i in 0..12 {
            #[omp(target map(first[i]) nowait)]
            {
                first[i] = x[i];
            }
        }
        assert_eq!(first, [3; 12]);
        omp::ext::finalize().unwrap();
        assert_eq!(count(c"allocations"), 0);
    });
}

#[test]
#[offload]
fn the_pinned_buffers_of_large_uploads_that_have_ended_are_used_again() {
    in_own_process(&[], || {
        let mut x = vec![0_u8; 24 << 20];
        #[omp(target data map(from: x))]
        #[omp(taskgroup)]
        {
            let mut pinned = Vec::new();
            for round in 0..6 {
                x[0] = round;
                omp!(target update to(x) nowait);
                pinned.push(count(c"cuMemHostAlloc"));
            }
            assert_eq!(pinned[2], pinned[5]);
            x[0] = 0;
        }
        assert_eq!(x[0], 5);
    });
}

#[test]
#[offload]
fn a_failure_of_any_driver_call_surfaces_at_the_wait() {
    in_own_process(&[], || {
        increment(&mut 0);
        for function in [c"cuMemcpyHtoDAsync", c"cuLaunchKernel", c"cuMemcpyDtoHAsync", c"cuCtxSetCurrent"] {
            let (mut a, mut passed) = (vec![1], false);
            fail_next(function, 999);
            assert_fails(omp::ErrorKind::Driver, &[&format!("sim.rs:{}:", line!() + 3)], || {
                #[omp(taskgroup)]
                {
                    #[omp(target nowait)]
                    {
                        a[0] = 5;
                    }
                    passed = true;
                }
            });
            increment(&mut a[0]);
            assert_eq!((a[0], passed), (2, true), "{function:?}");
        }
    });
}

#[test]
#[offload]
fn a_round_trip_pins_little_more_than_its_data() {
    in_own_process(&[], || {
        let (mut x, mut y) = (vec![1_u8; (4 << 20) + 1], vec![2_u8; (2 << 20) + 1]);
        #[omp(taskgroup)]
        {
            #[omp(target nowait)]
            {
                (x[4 << 20], y[0]) = (y[1] + 1, x[1] + 3);
            }
        }
        assert_eq!((x[0], x[4 << 20], y[0], y[2 << 20]), (1, 3, 4, 2));
        assert!(count(c"peak pinned bytes") < 7 << 20, "{}", count(c"peak pinned bytes"));
    });
}

#[test]
#[offload]
fn a_task_keeps_the_scratch_memory_of_its_queued_kernels() {
    in_own_process(&[], || {
        let mut totals = [0_u64; 2];
        #[omp(taskgroup)]
        {
            #[omp(target nowait)]
            {
                #[omp(teams distribute parallel for num_teams(2) reduction(+: totals))]
                for i in 0..100 {
                    totals[0] += i;
                }
                #[omp(teams distribute parallel for num_teams(40) reduction(+: totals))]
                for i in 0..100 {
                    totals[1] += i;
                }
            }
        }
        assert_eq!(totals, [4950; 2]);
    });
}
