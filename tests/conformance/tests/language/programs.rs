//! Small scientific programs, as they were written for one thread. With a directive each, they must give the same.

#![allow(deprecated, reason = "some writes are checked as they run")]
#![allow(clippy::needless_range_loop)]

/// Without arguments, they have no attributes.
macro_rules! programs {
    ($($offload:meta, $omp:ident)?) => {
        use std::f64::consts::TAU;

        use ndarray::{Array2, array, s};
        use num_complex::Complex64;

        fn noise(len: usize) -> Vec<f64> {
            let mut random = fastrand::Rng::with_seed(1);
            (0..len).map(|_| f64::from(random.u8(..)) / 256.0).collect()
        }

        $(#[$offload])?
        pub fn k_means() -> Vec<[f64; 2]> {
            const K: usize = 3;
            let points: Vec<[f64; 2]> = noise(80).chunks(2).map(|p| [p[0], p[1]]).collect();
            let mut centres = points[..K].to_vec();
            let mut labels = vec![0; points.len()];
            for _ in 0..3 {
                let mut sums = vec![[0.0; 2]; K];
                let mut counts = vec![0_usize; K];
                $(#[$omp(target teams distribute parallel for reduction(+: sums[..], counts[..]))])?
                for (point, label) in points.iter().zip(&mut labels) {
                    let distance = |c: &[f64; 2]| c.iter().zip(point).map(|(a, b)| (a - b) * (a - b)).sum::<f64>();
                    let (nearest, _) =
                        centres.iter().map(distance).enumerate().min_by(|a, b| a.1.total_cmp(&b.1)).unwrap();
                    *label = nearest;
                    counts[nearest] += 1;
                    for d in 0..2 {
                        sums[nearest][d] += point[d];
                    }
                }
                centres = sums.iter().zip(&counts).map(|(sum, &count)| sum.map(|x| x / count as f64)).collect();
            }
            centres
        }

        $(#[$offload])?
        pub fn life() -> Vec<Vec<bool>> {
            let (height, width) = (6, 7);
            let mut board: Vec<Vec<bool>> = noise(42).chunks(7).map(|row| row.iter().map(|&x| x < 0.4).collect()).collect();
            for _ in 0..3 {
                let mut next = board.clone();
                $(#[$omp(target teams distribute parallel for)])?
                for r in 0..height {
                    for c in 0..next[r].len() {
                        let mut alive = 0;
                        for dr in [height - 1, 0, 1] {
                            for dc in [width - 1, 0, 1] {
                                if (dr, dc) != (0, 0) && board[(r + dr) % height][(c + dc) % width] {
                                    alive += 1;
                                }
                            }
                        }
                        next[r][c] = matches!((board[r][c], alive), (true, 2) | (_, 3));
                    }
                }
                board = next;
            }
            board
        }

        #[cfg(omp_cuda)]
        $(#[$offload])?
        pub fn n_body() -> Vec<glam::DVec3> {
            use glam::DVec3;
            #[derive(Clone, Copy, omp::Plain)]
            struct Body {
                position: DVec3,
                velocity: DVec3,
                mass: f64,
            }
            let body = |x: &[f64]| Body { position: DVec3::from_slice(x), velocity: DVec3::ZERO, mass: x[3] };
            let mut bodies: Vec<_> = noise(40).chunks(4).map(body).collect();
            $(#[$omp(target teams distribute parallel for)])?
            for i in 0..bodies.len() {
                let acceleration: DVec3 = (0..bodies.len())
                    .filter(|&j| j != i)
                    .map(|j| {
                        let d = bodies[j].position - bodies[i].position;
                        bodies[j].mass * d / (d.length_squared() * d.length())
                    })
                    .sum();
                bodies[i].velocity += 0.01 * acceleration;
            }
            bodies.iter().map(|body| body.velocity).collect()
        }

        $(#[$offload])?
        pub fn fft() -> Vec<Complex64> {
            let n = 16;
            let mut a: Vec<_> = noise(n).into_iter().map(Complex64::from).collect();
            let roots: Vec<_> = (0..n / 2).map(|k| TAU * k as f64 / n as f64).map(|x| Complex64::new(x.cos(), -x.sin())).collect();
            $(#[$omp(target teams distribute parallel for)])?
            for i in 0..n {
                let j = i.reverse_bits() >> (usize::BITS - n.ilog2());
                if i < j {
                    a.swap(i, j);
                }
            }
            let mut len = 2;
            while len <= n {
                $(#[$omp(target teams distribute parallel for)])?
                for start in (0..n).step_by(len) {
                    for k in 0..len / 2 {
                        let (u, v) = (a[start + k], a[start + k + len / 2] * roots[k * n / len]);
                        a[start + k] = u + v;
                        a[start + k + len / 2] = u - v;
                    }
                }
                len *= 2;
            }
            a
        }

        $(#[$offload])?
        pub fn page_rank() -> Vec<f64> {
            let n: usize = 12;
            let incoming: Vec<Vec<usize>> = (0..n).map(|v| (0..n).filter(|u| (u * 5 + v * v) % 4 == 0).collect()).collect();
            let degree: Vec<usize> = (0..n).map(|u| incoming.iter().filter(|from| from.contains(&u)).count()).collect();
            let (mut rank, damping) = (vec![1.0 / n as f64; n], 0.85);
            loop {
                let mut next = vec![0.0; n];
                let mut change: f64 = 0.0;
                $(#[$omp(target teams distribute parallel for reduction(max: change))])?
                for (v, sources) in incoming.iter().enumerate() {
                    let gathered: f64 = sources.iter().map(|&u| rank[u] / degree[u] as f64).sum();
                    next[v] = (1.0 - damping) / n as f64 + damping * gathered;
                    change = change.max((next[v] - rank[v]).abs());
                }
                rank = next;
                if change < 1e-3 {
                    return rank;
                }
            }
        }

        fn rk4<const N: usize>(f: impl Fn([f64; N]) -> [f64; N], y: [f64; N], h: f64) -> [f64; N] {
            let along = |k: [f64; N], h: f64| std::array::from_fn(|i| y[i] + h * k[i]);
            let k1 = f(y);
            let k2 = f(along(k1, h / 2.0));
            let k3 = f(along(k2, h / 2.0));
            let k4 = f(along(k3, h));
            along(std::array::from_fn(|i| k1[i] + 2.0 * (k2[i] + k3[i]) + k4[i]), h / 6.0)
        }

        $(#[$offload])?
        pub fn lorenz_ensemble() -> Vec<[f64; 3]> {
            let (sigma, beta, steps) = (10.0, 8.0 / 3.0, 5);
            let rhos: Vec<f64> = (20..30).map(f64::from).collect();
            let mut states = vec![[1.0; 3]; rhos.len()];
            $(#[$omp(target teams distribute parallel for)])?
            for (state, &rho) in std::iter::zip(&mut states, &rhos) {
                let lorenz = |[x, y, z]: [f64; 3]| [sigma * (y - x), x * (rho - z) - y, x * y - beta * z];
                *state = (0..steps).fold(*state, |y, _| rk4(lorenz, y, 0.01));
            }
            states
        }

        $(#[$offload])?
        pub fn convolution() -> Array2<f64> {
            let image = Array2::from_shape_vec((6, 7), noise(42)).unwrap();
            let kernel = array![[1.0, 2.0, 1.0], [0.0, 0.0, 0.0], [-1.0, -2.0, -1.0]];
            let mut edges = Array2::zeros((image.nrows() - 2, image.ncols() - 2));
            $(#[$omp(target teams distribute parallel for)])?
            for ((y, x), pixel) in edges.indexed_iter_mut() {
                let patch = image.slice(s![y..y + 3, x..x + 3]);
                *pixel = patch.iter().zip(&kernel).map(|(a, b)| a * b).sum::<f64>();
            }
            edges
        }

        $(#[$offload])?
        pub fn mandelbrot() -> Vec<u8> {
            let (width, height) = (9, 6);
            let mut pixels = vec![0_u8; 3 * width * height];
            $(#[$omp(target teams distribute parallel for schedule(dynamic))])?
            for (y, row) in pixels.chunks_mut(3 * width).enumerate() {
                for (x, pixel) in row.chunks_exact_mut(3).enumerate() {
                    let c = Complex64::new(3.0 * x as f64 / width as f64 - 2.0, 2.0 * y as f64 / height as f64 - 1.0);
                    let orbit = std::iter::successors(Some(c), |z| Some(z * z + c));
                    let colour = match orbit.take(20).position(|z| z.norm_sqr() > 4.0) {
                        Some(escape) => [10 * escape as u8, 0, 255],
                        None => [0; 3],
                    };
                    pixel.copy_from_slice(&colour);
                }
            }
            pixels
        }

        $(#[$offload])?
        pub fn ising() -> (Array2<i8>, i32) {
            let (n, beta) = (6, 0.4);
            let acceptance = [0.0, 4.0, 8.0].map(|cost: f64| (-beta * cost).exp());
            let chance = Array2::from_shape_vec((n, n), noise(n * n)).unwrap();
            let mut spins = chance.t().mapv(|x| if x < 0.5 { 1_i8 } else { -1 });
            let mut flips = 0;
            for colour in 0..2 {
                $(#[$omp(target teams distribute parallel for reduction(+: flips))])?
                for i in 0..n {
                    for j in ((i + colour) % 2..n).step_by(2) {
                        let neighbours = [((i + 1) % n, j), ((i + n - 1) % n, j), (i, (j + 1) % n), (i, (j + n - 1) % n)];
                        let field: i8 = neighbours.iter().map(|&site| spins[site]).sum();
                        let cost = (spins[(i, j)] * field / 2).max(0);
                        if chance[(i, j)] < acceptance[cost as usize] {
                            spins[(i, j)] *= -1;
                            flips += 1;
                        }
                    }
                }
            }
            (spins, flips)
        }
    };
}

mod parallel {
    programs!(omp::offload, omp);
}

mod serial {
    programs!();
}

macro_rules! compare {
    ($($(#[$condition:meta])? $name:ident),*) => {$(
        #[test]
        $(#[$condition])?
        fn $name() {
            assert_eq!(parallel::$name(), serial::$name());
        }
    )*};
}

compare!(
    k_means,
    life,
    #[cfg(omp_cuda)]
    n_body,
    fft,
    page_rank,
    lorenz_ensemble,
    convolution,
    mandelbrot,
    ising
);

/// Its methods are read from this file, so no macro may write them.
struct Plate {
    nx: usize,
    ny: usize,
    u: Vec<f64>,
    next: Vec<f64>,
}

impl Plate {
    fn idx(&self, i: usize, j: usize) -> usize {
        i * self.ny + j
    }

    #[omp::offload]
    #[deny(deprecated, reason = "it is proved")]
    fn sweep(&mut self) {
        #[omp(target teams distribute parallel for collapse(2))]
        for i in 1..self.nx - 1 {
            for j in 1..self.ny - 1 {
                let k = self.idx(i, j);
                self.next[k] =
                    0.25 * (self.u[self.idx(i - 1, j)] + self.u[self.idx(i + 1, j)] + self.u[k - 1] + self.u[k + 1]);
            }
        }
        std::mem::swap(&mut self.u, &mut self.next);
    }
}

#[test]
fn jacobi() {
    // The mean of the four squares around `k²` exceeds it by `(1² + 7²) / 2`.
    let square = |k: usize| (k * k) as f64;
    let mut plate = Plate { nx: 6, ny: 7, u: (0..42).map(square).collect(), next: vec![0.0; 42] };
    plate.sweep();
    let is_inside = |k: usize| (1..5).contains(&(k / 7)) && (1..6).contains(&(k % 7));
    assert_eq!(plate.u, Vec::from_iter((0..42).map(|k| if is_inside(k) { square(k) + 25.0 } else { 0.0 })));
}

#[test]
fn histograms_of_a_region_that_makes_its_own_values() {
    #[omp::target]
    fn run(counts: &mut [u32], len: usize) -> u32 {
        let (bins, mut highest) = (Vec::from_iter((0..len).map(|i| i % 3)), vec![0; 4]);
        for _ in 0..2 {
            #[omp(teams distribute parallel for reduction(+: counts[1..]) reduction(max: highest[..]))]
            for i in 0..len {
                counts[1 + bins[i]] += 1;
                highest[bins[i]] = highest[bins[i]].max(i as u32);
            }
        }
        highest.iter().sum()
    }
    let mut counts = [7; 4];
    assert_eq!((run(&mut counts, 10), counts), (9 + 7 + 8, [7, 15, 13, 13]));
}
