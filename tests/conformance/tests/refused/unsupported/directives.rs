//! Each of OpenMP's directives that is not supported says what to write instead.

use omp::prelude::*;

#[target]
fn cancel() {
    #[omp(cancel for)]
    for _ in 0..4 {}
}

#[target]
fn cancellation() {
    #[omp(cancellation point for)]
    for _ in 0..4 {}
}

#[target]
fn tile() {
    #[omp(tile sizes(4))]
    for _ in 0..4 {}
}

#[target]
fn unroll() {
    #[omp(unroll full)]
    for _ in 0..4 {}
}

#[target]
fn threadprivate() {
    #[omp(threadprivate(x))]
    for _ in 0..4 {}
}

#[target]
fn metadirective() {
    #[omp(metadirective)]
    for _ in 0..4 {}
}

#[target]
fn dispatch() {
    #[omp(dispatch)]
    for _ in 0..4 {}
}

#[target]
fn assume() {
    #[omp(assume holds(true))]
    for _ in 0..4 {}
}

#[target]
fn error() {
    #[omp(error at(compilation))]
    for _ in 0..4 {}
}

omp!(declare simd);
omp!(declare variant(other) match(device = {kind(gpu)}));
omp!(requires reverse_offload);

fn main() {}
