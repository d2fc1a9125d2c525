//! How often the host calls the driver, and how often it waits. `docs/performance.md` gives these counts.

use conformance::in_own_process;
use conformance::sim::count;
use omp::prelude::*;

const N: usize = 8;

/// The calls and the waits of `work`, once an earlier run has filled the runtime's caches.
fn cost(mut work: impl FnMut()) -> [u64; 2] {
    let counts = || [count(c"calls"), count(c"waits")];
    work();
    let before = counts();
    work();
    let after = counts();
    [after[0] - before[0], after[1] - before[1]]
}

#[target]
fn ping_pong(u: &mut [u32], v: &mut [u32], steps: u32) {
    for _ in 0..steps {
        #[omp(teams distribute parallel for)]
        for i in 0..N {
            v[i] = u[i] + 1;
        }
        #[omp(teams distribute parallel for)]
        for i in 0..N {
            u[i] = v[i] + 1;
        }
    }
}

#[test]
#[offload]
fn the_kernels_of_a_region_share_one_wait() {
    in_own_process(&[], || {
        let (mut u, mut v) = (vec![0; N], vec![0; N]);
        assert_eq!(cost(|| ping_pong(&mut u, &mut v, 50)), [104, 1]);
        #[omp(target data map(u, v))]
        assert_eq!(cost(|| ping_pong(&mut u, &mut v, 50)), [102, 1]);
        assert_eq!(u, [400; N]);
    });
}

#[test]
#[offload]
fn a_chain_of_tasks_shares_a_stream() {
    in_own_process(&[], || {
        let (mut u, mut v) = (vec![0; N], vec![0; N]);
        #[omp(target data map(u, v))]
        {
            let counts = cost(|| {
                #[omp(taskgroup)]
                for _ in 0..500 {
                    #[omp(target teams distribute parallel for nowait depend(in: u) depend(out: v))]
                    for i in 0..N {
                        v[i] = u[i] + 1;
                    }
                    #[omp(target teams distribute parallel for nowait)]
                    for i in 0..N {
                        u[i] = v[i] + 1;
                    }
                }
            });
            assert_eq!(counts, [2080, 16]);
        }
        assert_eq!(u, [2000; N]);
    });
}

#[test]
fn small_slices_travel_together() {
    #[target]
    fn add(a: &[f64], b: &mut [f64], c: &mut [f64]) {
        #[omp(teams distribute parallel for)]
        for i in 0..a.len() {
            c[i] += a[i];
            b[i] = c[i];
        }
    }
    in_own_process(&[], || {
        let (a, mut b, mut c) = (vec![1.0; 100], vec![0.0; 100], vec![5.0; 100]);
        assert_eq!(cost(|| add(&a, &mut b, &mut c)), [5, 1]);
        assert_eq!((b, c), (vec![7.0; 100], vec![7.0; 100]));
    });
}
