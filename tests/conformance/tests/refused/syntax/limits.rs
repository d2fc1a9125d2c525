//! The limits that the reference states.

use omp::prelude::*;

#[target]
fn collapse() {
    #[omp(teams distribute parallel for collapse(9))]
    for _ in 0..4 {}
}

#[target]
fn nesting() {
    #[omp(parallel)] #[omp(parallel)] #[omp(parallel)] #[omp(parallel)]
    #[omp(parallel)] #[omp(parallel)] #[omp(parallel)] #[omp(parallel)]
    #[omp(parallel)] #[omp(parallel)] #[omp(parallel)] #[omp(parallel)]
    #[omp(parallel)] #[omp(parallel)] #[omp(parallel)]
    #[omp(parallel)]
    {}
}

#[target]
fn levels_of_a_written_index(y: &mut [[[[[u8; 2]; 2]; 2]; 2]; 2]) {
    #[omp(teams distribute parallel for)]
    for i in 0..2 {
        y[0][0][0][0][i] = 1;
    }
}

fn main() {}
