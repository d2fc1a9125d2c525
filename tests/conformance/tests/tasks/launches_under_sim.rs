//! How often the host calls the driver, and how often it waits. `docs/performance.md` gives these counts.

use conformance::sim::count;
use conformance::{assert_fails, in_own_process};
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
fn a_small_value_on_the_device_is_read_once() {
    in_own_process(&[], || {
        let (mut u, mut steps) = (vec![0; N], (1, 2));
        #[omp(target data map(u) map(to: steps))]
        {
            // The device keeps the old ones.
            steps = (10, 20);
            let counts = cost(|| {
                for _ in 0..100 {
                    #[omp(target teams distribute parallel for)]
                    for i in 0..N {
                        u[i] += steps.0 + steps.1;
                    }
                }
            });
            assert_eq!(counts, [105, 2]);
            for _ in 0..2 {
                #[omp(target teams distribute parallel for)]
                for i in 0..N {
                    u[i] += steps.0;
                }
                #[omp(target map(always, to: steps))]
                {}
            }
        }
        assert_eq!(u, [611; N]);
    });
}

#[test]
#[offload]
fn a_regions_stores_need_no_wait() {
    in_own_process(&[], || {
        let (mut u, mut v) = (vec![0; N], vec![0; N]);
        let counts = cost(|| {
            #[omp(target)]
            for step in 0..50 {
                #[omp(teams distribute parallel for)]
                for i in 1..N - 1 {
                    v[i] = u[i] + 1;
                }
                u[0] = v[1];
                u[N - 1] += step;
                #[omp(teams distribute parallel for)]
                for i in 1..N - 1 {
                    u[i] = v[i] + 1;
                }
            }
        });
        assert_eq!((counts, u[0], u[1], u[N - 1]), ([154, 1], 199, 200, 49 * 50));
    });
}

#[test]
fn a_loop_of_regions_shares_one_wait() {
    struct Clock {
        step: f64,
    }
    #[offload]
    fn advance(u: &mut Vec<f64>, v: &mut Vec<f64>, clock: &Clock) -> [u64; 2] {
        #[omp(target data map(u, v))]
        cost(|| {
            let mut time = 0.0_f64;
            for step in 0..100_u32 {
                let source = time.cos().round();
                #[omp(target teams distribute parallel for)]
                for i in 0..u.len() {
                    v[i] = u[i] + source;
                }
                std::mem::swap(u, v);
                time += clock.step;
                if step > 1000 {
                    println!("this would wait");
                }
            }
        })
    }
    in_own_process(&[], || {
        let (mut u, mut v) = (vec![0.0; N], vec![0.0; N]);
        assert_eq!((advance(&mut u, &mut v, &Clock { step: 1e-3 }), u), ([102, 1], vec![200.0; N]));
    });
}

/// The simulator runs a kernel only when the host waits for it.
fn assert_all_have_run() {
    assert_eq!(count(c"launches"), count(c"cuLaunchKernel"));
}

#[test]
#[offload]
fn code_that_could_tell_finds_the_regions_before_it_ended() {
    #[derive(Clone, Copy)]
    struct Spy;
    impl std::ops::AddAssign<u32> for Spy {
        fn add_assign(&mut self, _: u32) {
            assert_all_have_run();
        }
    }
    impl std::ops::Deref for Spy {
        type Target = (u32,);

        fn deref(&self) -> &(u32,) {
            assert_all_have_run();
            &(1,)
        }
    }
    struct Timer;
    impl Drop for Timer {
        fn drop(&mut self) {
            assert_all_have_run();
        }
    }
    fn swap(_: &mut Spy, _: &mut Spy) {
        assert_all_have_run();
    }
    in_own_process(&[], || {
        let (mut x, mut spy, mut other) = (vec![0], Spy, Spy);
        #[omp(target data map(x))]
        for case in 0..6 {
            assert_all_have_run();
            for _ in 0..2 {
                #[omp(target)]
                {
                    x[0] += 1;
                }
                if case == 0 {
                    let _timer = Timer;
                    #[omp(target)]
                    {
                        x[0] += 1;
                    }
                }
                if case == 1 {
                    assert_all_have_run();
                } else if case == 2 {
                    spy += 1;
                } else if case == 3 {
                    let _ = spy.0;
                } else if case == 4 {
                    swap(&mut spy, &mut other);
                }
            }
        }
        assert_eq!(x, [14]);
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

#[test]
#[offload]
fn a_panic_on_one_device_keeps_later_regions_from_another() {
    in_own_process(&[("CUDA_SIM_DEVICES", "2")], || {
        let mut x = vec![0];
        #[omp(target data map(x) device(0))]
        {
            #[omp(target data map(x) device(1))]
            assert_fails(omp::ErrorKind::Panic, &["at step 5"], || {
                for step in 0..10 {
                    #[omp(target device(step / 2 % 2))]
                    {
                        assert!(step != 5, "at step {step}");
                        x[0] += 1;
                    }
                }
            });
            assert_eq!(x, [2]);
        }
        assert_eq!(x, [3]);
    });
}

#[test]
#[offload]
fn regions_and_the_host_print_in_order() {
    let printed = in_own_process(&[], || {
        for step in 0..2 {
            for turn in 0..2 {
                #[omp(target teams distribute parallel for)]
                for _ in 0..1 {
                    eprint!("{step}{turn} ");
                }
            }
            eprint!("host ");
        }
    });
    assert!(printed.is_none_or(|printed| printed == "00 01 host 10 11 host "));
}
