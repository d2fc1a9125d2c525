#[target]
fn saxpy(a: f32, x: &[f32], y: &mut [f32]) {
    #[omp(teams distribute parallel for)]
    for i in 0..x.len() {
        y[i] += a * x[i];
    }
}

#[target]
fn stencil(n: i32, u: &[f64], next: &mut [f64]) {
    #[omp(teams distribute parallel for collapse(2))]
    for i in 1..n - 1 {
        for j in 1..n - 1 {
            let at = i * n + j;
            next[at as usize] = u[(at - n) as usize] + u[(at + n) as usize];
        }
    }
}

#[target]
fn gather_rows(starts: &[usize], columns: &[usize], x: &[f64], y: &mut [f64]) {
    #[omp(teams distribute parallel for)]
    for row in 0..y.len() {
        for k in starts[row]..starts[row + 1] {
            y[row] += x[columns[k]];
        }
    }
}

#[target]
fn guarded_tiles(n: usize, y: &mut [f64]) {
    #[omp(teams distribute parallel for)]
    for tile in 0..n.div_ceil(8) {
        for k in 0..8 {
            if tile * 8 + k < n {
                y[tile * 8 + k] = 0.0;
            }
        }
    }
}

#[target]
fn histogram(samples: &[u8], counts: &mut [u32]) {
    #[omp(teams distribute parallel for)]
    for &sample in samples.iter() {
        #[omp(atomic)]
        {
            counts[usize::from(sample)] += 1;
        }
    }
}

#[target]
fn claims(y: &mut [u32], u: &mut Array2<f64>, p: &mut [Particle], places: &[usize], n: usize) {
    #[omp(teams distribute parallel for)]
    for i in 1..n {
        y[places[i]] = 1;
        if i % 2 == 0 {
            u[[i, 0]] = u[[i - 1, 0]];
        }
        p[i].force = p[places[i]].position;
    }
}

#[target]
fn chunks(x: &[[u64; 6]], y: &mut [[u64; 6]]) {
    #[omp(teams distribute parallel for)]
    for (i, cell) in y[1..x.len() - 2].iter_mut().enumerate() {
        cell[5] ^= x[i][5] ^ x[i + 3][0];
    }
}
