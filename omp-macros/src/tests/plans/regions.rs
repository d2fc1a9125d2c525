#[target]
fn sweeps(steps: usize, grid: &Grid, u: &mut [f64]) {
    for _ in 0..steps {
        let scale = grid.spacing.abs() / WEIGHTS.len() as f64;
        #[omp(teams distribute parallel for)]
        for i in 0..u.len() {
            u[i] *= scale;
        }
    }
}

#[offload]
fn with_boundaries(u: &mut [f64], n: usize) {
    for _ in 0..n {
        #[omp(target)]
        {
            #[omp(teams distribute parallel for)]
            for i in 1..n {
                u[i] *= 2.0;
            }
            u[0] = u[1];
            mirror(u);
        }
    }
}

#[target]
fn calls_first(u: &mut [f64]) {
    let scale = Scale::new();
    #[omp(teams distribute parallel for)]
    for i in 0..u.len() {
        u[i] *= scale.0;
    }
}

#[target]
fn row_sums(rows: usize, a: &[f32], sums: &mut [f32]) {
    #[omp(teams distribute thread_limit(64))]
    for row in 0..rows {
        let first = row * 64;
        let mut tile = [0.0; 64];
        #[omp(parallel for)]
        for k in 0..64 {
            tile[k] = a[first + k];
        }
        let mut sum = 0.0;
        #[omp(parallel for reduction(+: sum))]
        for k in 0..64 {
            sum += tile[63 - k];
        }
        sums[row] = sum;
    }
}
