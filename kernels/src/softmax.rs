//! The softmax of each row of a matrix.

use omp::prelude::*;

/// Sets each row of `y` to the exponentials of that of `x`, scaled so that their sum is 1.
#[target(map(from: y), ompx_contract)]
pub fn by_rows(y: &mut [f32], x: &[f32], rows: usize, columns: usize) {
    #[omp(teams distribute thread_limit(128))]
    for row in 0..rows {
        let mut top = f32::NEG_INFINITY;
        #[omp(parallel for reduction(max: top))]
        for j in 0..columns {
            top = top.max(x[row * columns + j]);
        }
        let mut sum = 0.0;
        #[omp(parallel for reduction(+: sum))]
        for j in 0..columns {
            sum += (x[row * columns + j] - top).exp();
        }
        let scale = 1.0 / sum;
        #[omp(parallel for)]
        for j in 0..columns {
            y[row * columns + j] = (x[row * columns + j] - top).exp() * scale;
        }
    }
}
