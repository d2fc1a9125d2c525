//! Each of OpenMP's clauses that is not supported says what to write instead.

use omp::prelude::*;

#[target]
fn copyin() {
    #[omp(parallel for copyin(x))]
    for _ in 0..4 {}
}

#[target(device(ancestor: 1))]
fn ancestor() {}

#[offload]
fn detach(mut event: omp::Event) {
    #[omp(parallel)]
    #[omp(task detach(event))]
    {}
}

fn main() {}
