//! Mistakes in loop transformations, and nests that cannot be collapsed.

use omp::prelude::*;

#[offload]
fn transformations(x: &[usize]) {
    #[omp(tile)]
    for _ in 0..4 {}
    #[omp(tile sizes(0))]
    for _ in 0..4 {}
    #[omp(tile sizes(2, 2))]
    for _ in 0..4 {}
    #[omp(tile sizes(2))]
    for _ in x.iter() {}
    #[omp(tile sizes(2))]
    for _ in 0..4 {
        break;
    }
    #[omp(interchange)]
    for i in 0..4 {
        for _ in 0..i {}
    }
    #[omp(interchange permutation(1, 3))]
    for _ in 0..4 {}
    #[omp(reverse)]
    {}
}

#[offload]
fn under_other_directives(mut i: usize) {
    #[omp(target parallel for)]
    #[omp(unroll full)]
    for _ in 0..4 {}
    #[omp(tile sizes(2))]
    #[omp(target parallel for)]
    for _ in 0..4 {}
    #[omp(target parallel for lastprivate(i))]
    #[omp(tile sizes(2))]
    for i in 0..4 {}
}

#[target]
fn a_race_in_tiles(y: &mut [usize]) {
    let mut sum = 0;
    #[omp(parallel for)]
    #[omp(tile sizes(2))]
    for i in 0..y.len() {
        sum += y[i];
    }
}

#[target]
fn triangles(mut x: usize) {
    #[omp(parallel for collapse(2) linear(x))]
    for i in 0..4 {
        for _ in 0..i {}
    }
    #[omp(parallel for collapse(2) lastprivate(x))]
    for i in 0..4 {
        x = i;
        for _ in 0..i {}
    }
}

fn main() {}
