#[target]
fn dot(x: &[f64], y: &[f64]) -> f64 {
    let mut sum = 0.0;
    #[omp(teams distribute parallel for reduction(+: sum))]
    for i in 0..x.len() {
        sum += x[i] * y[i];
    }
    sum
}

#[offload]
fn generator(n: usize, y: &mut [u64], counts: &mut [u32]) {
    let (mut state, mut i, mut last) = (1_u64, 0, 0);
    #[omp(target teams distribute parallel for firstprivate(state) lastprivate(i, last) reduction(+: counts[..]))]
    for i in 0..n {
        state = state.wrapping_mul(3);
        last = state;
        y[i] = state;
        counts[i % 4] += 1;
    }
}

#[offload]
fn mapped(n: usize, x: &[f64], y: &mut [f64]) {
    let (mut seen, mut scratch) = (0, Counter::new());
    #[omp(target data map(to: x[..n]))]
    {
        #[omp(target map(from: y[..n]) map(tofrom: seen))]
        {
            scratch.bump();
            y[0] = x[0];
            seen += 1;
        }
        omp!(target update to(x[..1]));
    }
}

#[target]
fn team_numbers(y: &mut [f32], x: &[f32], n: usize) {
    #[omp(teams distribute)]
    for row in 0..y.len() {
        let (mut mean, mut lent, mut last) = (0.0, 0.0, 0);
        #[omp(parallel for reduction(+: mean))]
        for j in 0..n {
            mean += x[row * n + j];
        }
        mean /= n as f32;
        let twice = 2.0 * mean;
        change(&mut lent);
        #[omp(parallel for lastprivate(last))]
        for j in 0..n {
            last = j;
        }
        y[row] = twice + lent + last as f32;
    }
}
