//! Threads of a `parallel` block with no barrier between them, though there may seem to be one.

use omp::get_thread_num;
use omp::prelude::*;

#[target]
fn none(y: &mut [u32]) {
    #[omp(parallel)]
    {
        y[get_thread_num()] = 1;
        let _next = y[get_thread_num() + 1];
    }
}

#[target]
fn in_a_branch(y: &mut [u32], wait: bool) {
    #[omp(parallel)]
    {
        y[get_thread_num()] = 1;
        if wait {
            omp!(barrier);
        }
        let _next = y[get_thread_num() + 1];
    }
}

#[target]
fn in_a_loop_that_may_not_run(y: &mut [u32], rounds: u32) {
    #[omp(parallel)]
    {
        y[get_thread_num()] = 1;
        for _ in 0..rounds {
            omp!(barrier);
        }
        let _next = y[get_thread_num() + 1];
    }
}

#[target]
fn in_a_closure(y: &mut [u32]) {
    #[omp(parallel)]
    {
        y[get_thread_num()] = 1;
        let _never_called = || omp!(barrier);
        let _next = y[get_thread_num() + 1];
    }
}

#[target]
fn in_a_future(y: &mut [u32]) {
    #[omp(parallel)]
    {
        y[get_thread_num()] = 1;
        drop(async { omp!(barrier) });
        let _next = y[get_thread_num() + 1];
    }
}

#[target]
fn in_the_else_of_a_let(y: &mut [u32], given: Option<u32>) {
    #[omp(parallel)]
    {
        y[get_thread_num()] = 1;
        let Some(_) = given else {
            omp!(barrier);
            panic!()
        };
        let _next = y[get_thread_num() + 1];
    }
}

#[target]
fn configured_out(y: &mut [u32]) {
    #[omp(parallel)]
    {
        y[get_thread_num()] = 1;
        #[cfg(any())]
        {
            omp!(barrier);
        }
        let _next = y[get_thread_num() + 1];
    }
}

#[target]
fn before_the_write_that_it_is_part_of(y: &mut [u32]) {
    #[omp(parallel)]
    {
        y[get_thread_num()] = {
            omp!(barrier);
            1
        };
        let _next = y[get_thread_num() + 1];
    }
}

#[target]
fn of_a_nested_team_of_one(y: &mut [u32]) {
    #[omp(parallel)]
    {
        y[get_thread_num()] = 1;
        #[omp(parallel)]
        {
            omp!(barrier);
        }
        let _next = y[get_thread_num() + 1];
    }
}

#[target]
fn a_loop_shared_by_a_nested_team_of_one(y: &mut [u32]) {
    #[omp(parallel)]
    {
        #[omp(parallel)]
        {
            #[omp(for)]
            for i in 0..y.len() {
                y[i] += 1;
            }
        }
    }
}

#[target]
fn never_there_after_masked(x: &mut u32) {
    #[omp(parallel)]
    {
        #[omp(masked)]
        {
            *x = 1;
        }
        let _seen = *x;
    }
}

#[target]
fn in_a_parallel_loop() {
    #[omp(teams distribute parallel for)]
    for _ in 0..8 {
        omp!(barrier);
    }
}

#[target]
fn under_critical() {
    #[omp(parallel)]
    {
        #[omp(critical)]
        {
            omp!(barrier);
        }
    }
}

fn main() {}
