use omp::prelude::*;

#[target]
fn call(f: impl Fn(usize) -> f64) -> f64 {
    f(0)
}

fn a_marked_closure_that_writes(x: &mut [f64]) {
    call(omp::closure!(|i| {
        x[i] += 1.0;
        0.0
    }));
}

fn a_marked_closure_with_data_that_cannot_cross(names: std::collections::HashMap<usize, f64>) {
    call(omp::closure!(|i| names[&i]));
}

fn a_mark_on_a_name(f: impl Fn(usize) -> f64) {
    let _ = omp::closure!(f);
}

#[offload]
fn a_closure_that_reads_what_the_loop_writes(y: &mut [f64]) {
    let before = |i: usize| y[i - 1];
    #[omp(target teams distribute parallel for)]
    for i in 1..8 {
        y[i] = before(i);
    }
}

fn a_race_in_a_region(y: &mut [f64]) {
    omp::region! {
        #[omp(target teams distribute parallel for)]
        for i in 1..8 {
            y[i] = y[i - 1];
        }
    }
}

#[target]
fn a_reduction_whose_variable_is_hidden(first: u32) -> u32 {
    omp!(declare reduction(least: u32: u32::min) initializer(omp_priv = first));
    let first = first + 1;
    let mut result = first;
    #[omp(teams distribute parallel for reduction(least: result))]
    for i in 0..8 {
        result = result.min(i);
    }
    result
}

fn main() {}
