//! Iterations of one parallel loop that could meet.

use omp::prelude::*;

#[target]
fn one_scalar(sum: &mut f64, x: &[f64]) {
    #[omp(teams distribute parallel for)]
    for i in 0..x.len() {
        *sum += x[i];
    }
}

#[target]
fn one_element(y: &mut [usize]) {
    #[omp(teams distribute parallel for)]
    for i in 0..8 {
        y[0] = i;
    }
}

#[target]
fn a_neighbour(y: &mut [f64]) {
    #[omp(teams distribute parallel for)]
    for i in 1..y.len() {
        y[i] = y[i - 1];
    }
}

#[target]
fn the_first_element(y: &mut [f64]) {
    #[omp(teams distribute parallel for)]
    for i in 0..y.len() {
        y[i] /= y[0];
    }
}

#[target]
fn only_the_serial_counter(y: &mut [f64]) {
    #[omp(teams distribute parallel for)]
    for _ in 0..8 {
        for j in 0..y.len() {
            y[j] += 1.0;
        }
    }
}

#[target]
fn only_one_of_two_collapsed_counters(y: &mut [usize]) {
    #[omp(teams distribute parallel for collapse(2))]
    for i in 0..8 {
        for j in 0..8 {
            y[i] += j;
        }
    }
}

#[target]
fn a_transpose_in_place(a: &mut [[f64; 8]; 8]) {
    #[omp(teams distribute parallel for collapse(2))]
    for i in 0..8 {
        for j in 0..8 {
            a[i][j] = a[j][i];
        }
    }
}

#[target]
fn a_method_on_the_whole(y: &mut [f64]) {
    #[omp(teams distribute parallel for)]
    for i in 0..y.len() / 2 {
        y.fill(i as f64);
    }
}

#[target]
fn a_read_of_the_whole(y: &mut [f64]) {
    #[omp(teams distribute parallel for)]
    for i in 0..y.len() {
        y[i] = y.iter().sum();
    }
}

#[declare_mapper]
struct Grid {
    n: usize,
    u: Vec<f64>,
}

#[target]
fn the_struct_around_a_written_field(grid: &mut Grid, mean: impl Fn(&Grid) -> f64) {
    #[omp(teams distribute parallel for)]
    for i in 0..grid.n {
        grid.u[i] = mean(grid);
    }
}

#[target]
fn a_plain_read_beside_an_atomic(y: &mut [u32], count: &mut u32) {
    #[omp(teams distribute parallel for)]
    for i in 0..y.len() {
        #[omp(atomic)]
        *count += 1;
        y[i] = *count;
    }
}

#[target]
fn atomic_beside_critical(count: &mut u32) {
    #[omp(teams distribute parallel for)]
    for _ in 0..8 {
        #[omp(atomic)]
        *count += 1;
        #[omp(critical)]
        {
            *count += 1;
        }
    }
}

#[target]
fn two_names_of_critical(count: &mut u32) {
    #[omp(teams distribute parallel for)]
    for _ in 0..8 {
        #[omp(critical(first))]
        {
            *count += 1;
        }
        #[omp(critical(second))]
        {
            *count += 1;
        }
    }
}

#[target]
fn a_reduction_on_an_inner_loop_only(sum: &mut u32) {
    #[omp(teams distribute parallel for)]
    for _ in 0..8 {
        #[omp(simd reduction(+: sum))]
        for j in 0..8 {
            *sum += j;
        }
    }
}

fn main() {}
