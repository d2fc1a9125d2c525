//! `parallel` blocks, and the directives by which their threads work together.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{Acquire, Release};

use conformance::assert_fails;
use omp::prelude::*;
use omp::{Lock, get_num_threads, get_thread_num};

#[test]
fn a_team_has_the_threads_that_its_clauses_allow() {
    #[target]
    fn sizes(limit: usize, asked: usize, parallel: bool) -> usize {
        let mut size = 0;
        #[omp(teams num_teams(2) thread_limit(limit) reduction(max: size))]
        {
            assert!(get_num_threads() == 1 && omp::get_num_teams() == 2);
            #[omp(parallel num_threads(asked) if(parallel) reduction(max: size))]
            {
                assert!(get_thread_num() < get_num_threads());
                size = get_num_threads();
            }
        }
        size
    }
    assert_eq!([sizes(12, 100, true), sizes(100, 37, true), sizes(100, 37, false)], [12, 37, 1]);
}

#[test]
fn threads_exchange_values_across_barriers() {
    #[target]
    fn tree_sum(x: &[u32], threads: usize) -> u32 {
        let mut total = 0;
        #[omp(teams num_teams(1) thread_limit(threads) reduction(+: total))]
        {
            let mut partial = [0; 128];
            #[omp(parallel)]
            {
                let me = get_thread_num();
                partial[me] = x[me];
                let mut half = 64;
                while half > 0 {
                    omp!(barrier);
                    let other = if me < half { partial[me + half] } else { 0 };
                    omp!(barrier);
                    partial[me] += other;
                    half /= 2;
                }
            }
            total += partial[0];
        }
        total
    }
    let x: Vec<_> = (1..=128).collect();
    for threads in [1, 2, 33, 100, 128] {
        assert_eq!(tree_sum(&x, threads) as usize, threads * (threads + 1) / 2);
    }
}

#[test]
fn single_masked_and_nowait() {
    #[target]
    fn run(a: &mut [u32], b: &mut [u32], once: &mut [usize; 2], sum: &mut u32) {
        #[omp(parallel num_threads(6))]
        {
            #[omp(single)]
            {
                once[0] += 1;
            }
            #[omp(masked filter(4))]
            {
                once[1] += get_thread_num();
            }
            #[omp(for nowait schedule(static))]
            for i in 0..a.len() {
                a[i] = 1;
            }
            #[omp(for schedule(static, 3))]
            for i in 0..b.len() {
                b[i] = 2;
            }
            #[omp(for reduction(+: sum))]
            for i in 0..a.len() {
                *sum += a[a.len() - 1 - i] + b[i];
            }
        }
    }
    let (mut once, mut sum) = ([0; 2], 1);
    run(&mut [0; 20], &mut [0; 20], &mut once, &mut sum);
    assert_eq!((once, sum), ([1, 4], 61));
}

/// This thread's part of a sum that the team shares.
#[declare_target]
fn shared_sum(x: &[u32]) -> u32 {
    let mut mine = 0;
    #[omp(for)]
    for &value in x {
        mine += value;
    }
    omp!(barrier);
    mine
}

#[test]
fn a_helper_shares_a_loop_among_whatever_threads_call_it() {
    #[target]
    fn run(x: &[u32]) -> (u32, u32) {
        let mut together = 0;
        #[omp(parallel num_threads(40) reduction(+: together))]
        {
            together += shared_sum(x);
        }
        (together, shared_sum(x))
    }
    assert_eq!(run(&(1..=100).collect::<Vec<_>>()), (5050, 5050));
}

#[test]
fn a_barrier_that_some_threads_miss_is_reported() {
    #[target]
    fn run(reaching: usize) {
        #[omp(parallel num_threads(8))]
        {
            if get_thread_num() < reaching {
                omp!(barrier);
            }
        }
    }
    assert_fails(omp::ErrorKind::Panic, &["not all threads"], || run(3));
    run(8);
}

#[test]
fn a_thread_may_wait_for_a_later_one() {
    /// Each wait is for the thread above, which has the answer only after its own.
    #[target]
    fn run(flags: &[AtomicU32; 2], locks: &[Lock; 2], mut plain: u32) -> usize {
        let mut ended = 0;
        locks[0].set();
        locks[1].set();
        #[omp(parallel num_threads(6) reduction(+: ended))]
        {
            match get_thread_num() {
                0 => while flags[0].load(Acquire) == 0 {},
                1 => {
                    while flags[1].load(Acquire) == 0 {
                        omp!(flush);
                    }
                    flags[0].store(1, Release);
                }
                2 => {
                    let mut seen = 0;
                    while seen == 0 {
                        #[omp(atomic read acquire)]
                        seen = plain;
                    }
                    flags[1].store(1, Release);
                }
                3 => {
                    while !locks[0].test() {}
                    #[omp(atomic write release)]
                    plain = 1;
                }
                4 => {
                    locks[1].set();
                    locks[0].unset();
                }
                _ => locks[1].unset(),
            }
            ended += 1;
        }
        ended
    }
    assert_eq!(run(&Default::default(), &Default::default(), 0), 6);
}

#[test]
fn a_wait_for_a_lock_ends_when_its_holder_panics() {
    #[target]
    fn run(lock: &Lock) {
        #[omp(parallel num_threads(2))]
        {
            lock.set();
            panic!("it keeps the lock");
        }
    }
    assert_fails(omp::ErrorKind::Panic, &["it keeps the lock"], || run(&Lock::new()));
}
