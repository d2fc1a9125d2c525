//! Teams, and the threads of a team's loops, that could meet.

use omp::prelude::*;

#[target]
fn every_team_writes(y: &mut [f64]) {
    #[omp(teams)]
    {
        y[0] = 1.0;
    }
}

#[target]
fn every_team_runs_the_whole_loop(y: &mut [f64]) {
    #[omp(teams)]
    {
        #[omp(parallel for)]
        for i in 0..y.len() {
            y[i] += 1.0;
        }
    }
}

#[target]
fn every_team_reduces_into_one_variable(sum: &mut u32) {
    #[omp(teams distribute)]
    for _ in 0..4 {
        #[omp(parallel for reduction(+: sum))]
        for i in 0..8 {
            *sum += i;
        }
    }
}

#[target]
fn every_team_takes_all_items(y: &mut [f64]) {
    #[omp(teams)]
    {
        #[omp(parallel for)]
        for value in y.iter_mut() {
            *value += 1.0;
        }
    }
}

#[target]
fn a_team_variable(y: &mut [usize]) {
    #[omp(teams distribute)]
    for team in 0..y.len() {
        let mut sum = 0;
        #[omp(parallel for)]
        for i in 0..8 {
            sum += i;
        }
        y[team] = sum;
    }
}

#[target]
fn a_row_borrowed_between_collapsed_loops(a: &mut [[usize; 8]; 8]) {
    #[omp(teams num_teams(1))]
    {
        #[omp(parallel for collapse(2))]
        for i in 0..8 {
            let row = &mut a[i];
            for j in 0..8 {
                row[0] += j;
            }
        }
    }
}

#[target]
fn a_serial_loop_between_collapsed_loops(a: &mut [[usize; 8]; 8]) {
    #[omp(teams num_teams(1))]
    {
        #[omp(parallel for collapse(2))]
        for i in 0..8 {
            let () = for k in 0..8 {
                a[i][k] += 1;
            };
            for _ in 0..8 {}
        }
    }
}

#[target]
fn a_stride_that_threads_change() {
    #[omp(teams)]
    {
        let mut c = [0; 64];
        let mut stride = 1_usize;
        #[omp(parallel num_threads(8))]
        {
            #[omp(single)]
            {
                stride = 2;
            }
            c[omp::get_thread_num() * stride] = 1;
        }
    }
}

#[target]
fn critical_in_a_condition(left: &mut u32) {
    #[omp(teams)]
    {
        while {
            #[omp(critical)]
            {
                *left = left.saturating_sub(1);
                *left > 0
            }
        } {
            #[omp(parallel for)]
            for _ in 0..8 {}
        }
    }
}

#[target]
fn several_iterations_on_one_accumulator(y: &mut [u32; 8]) {
    #[omp(teams num_teams(1))]
    {
        let mut own = PerThread::new(0);
        #[omp(parallel for schedule(static, 4))]
        for i in 0..8 {
            *own += 1;
            y[i] = *own;
        }
    }
}

#[target]
fn a_pattern_that_would_change_a_copy(y: &mut [u32; 8], mut left: Option<u32>) {
    #[omp(teams num_teams(1))]
    if let Some(ref mut count) = left {
        *count -= 1;
        #[omp(parallel for)]
        for i in 0..8 {
            y[i] = 1;
        }
    }
}

#[offload]
fn a_scalar_beside_a_lock_and_a_loop_that_does_not_wait(lock: &omp::Lock, mut count: u32, mut next: u32) {
    #[omp(parallel)]
    while count < 8 {
        lock.set();
        lock.unset();
        #[omp(atomic)]
        next += 1;
        count += 1;
    }
}

fn main() {}
