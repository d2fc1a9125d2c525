//! Each of OpenMP's clauses that is not supported says what to write instead.

use omp::prelude::*;

#[target]
fn copyin() {
    #[omp(parallel for copyin(x))]
    for _ in 0..4 {}
}

#[target]
fn align() {
    #[omp(allocate align(64))]
    for _ in 0..4 {}
}

#[target(device(ancestor: 1))]
fn ancestor() {}

#[target(map(iterator(i = 0..2), to: _x[i]))]
fn iterator(_x: &[u32]) {}

#[offload]
fn detach() {
    #[omp(task detach(event))]
    {}
}

fn main() {}
