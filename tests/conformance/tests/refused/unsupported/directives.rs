//! Each of OpenMP's directives that is not supported says what to write instead.

use omp::prelude::*;

#[target]
fn threadprivate() {
    #[omp(threadprivate(x))]
    for _ in 0..4 {}
}

omp!(declare simd);
omp!(declare variant(other) match(device = {kind(gpu)}));
omp!(requires reverse_offload);

fn main() {}
