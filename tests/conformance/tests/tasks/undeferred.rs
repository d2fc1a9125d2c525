//! `task` and `taskloop`, which the thread that meets them runs.

use omp::prelude::*;

#[declare_target]
fn fibonacci(n: u32) -> u32 {
    if n < 2 {
        return n;
    }
    let (mut a, mut b) = (0, 0);
    #[omp(task shared(a) final(n < 5) mergeable)]
    {
        a = fibonacci(n - 1);
    }
    #[omp(task shared(b) if(task: n > 3))]
    {
        b = fibonacci(n - 2);
    }
    omp!(taskwait);
    a + b
}

#[target]
fn in_a_region(out: &mut [u32; 4]) -> (u32, u32) {
    let (mut by_group, mut by_threads) = (0, 0);
    #[omp(parallel num_threads(4) reduction(task, +: by_threads))]
    {
        let mut scratch = 5;
        #[omp(task in_reduction(+: by_threads) depend(inout: scratch))]
        {
            scratch += 1;
            by_threads += scratch;
        }
        out[omp::get_thread_num()] = scratch;
        #[omp(single)]
        #[omp(taskgroup task_reduction(+: by_group))]
        {
            #[omp(task in_reduction(+: by_group))]
            {
                by_group += fibonacci(6);
            }
            #[omp(taskloop simd in_reduction(+: by_group) nogroup)]
            for i in 0..5 {
                by_group += i;
            }
        }
    }
    (by_group, by_threads)
}

#[test]
fn tasks_share_and_reduce_as_their_clauses_say() {
    let mut out = [0; 4];
    assert_eq!((in_a_region(&mut out), out, fibonacci(10)), ((18, 24), [5; 4], 55));
}

/// For each iteration, how many its task has run before it.
#[target]
fn divided(before: &mut [[u8; 7]; 3], size: usize) -> usize {
    let (mut count, mut last) = (0, 0);
    #[omp(taskloop grainsize(size) firstprivate(count))]
    for i in 0..7 {
        before[0][i] = count;
        count += 1;
    }
    #[omp(taskloop grainsize(strict: size) lastprivate(last))]
    for i in 0..7 {
        before[1][i] = count;
        count += 1;
        last = i;
    }
    #[omp(taskloop num_tasks(size) firstprivate(count))]
    for i in 0..7 {
        before[2][i] = count;
        count += 1;
    }
    last
}

#[test]
fn each_task_of_a_loop_has_its_own_copies() {
    let mut before = [[9; 7]; 3];
    assert_eq!(divided(&mut before, 3), 6);
    assert_eq!(before, [[0, 1, 2, 3, 0, 1, 2], [0, 1, 2, 0, 1, 2, 0], [0, 1, 2, 0, 1, 0, 1]]);
}
