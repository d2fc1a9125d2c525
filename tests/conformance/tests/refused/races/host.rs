//! What only seems to keep the host's threads apart.

use omp::prelude::*;

#[offload]
fn under_two_locks(count: &mut usize) {
    #[omp(parallel for ordered)]
    for _ in 0..100 {
        #[omp(critical)]
        {
            *count += 1;
        }
        #[omp(ordered)]
        {
            *count += 1;
        }
    }
}

#[offload]
fn a_reduction_beyond_the_section(y: &mut [i32]) {
    #[omp(parallel for)]
    for part in 0..2 {
        #[omp(target teams distribute parallel for map(y[4 * part..4 * part + 4]) reduction(+: y[0..8]))]
        for i in 0..8 {
            y[i] += 1;
        }
    }
}

fn main() {}
