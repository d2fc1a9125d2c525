//! Each kernel against plain serial Rust, at sizes around its tiles and teams.
//!
//! The inputs are small integers, so every sum is exact in whatever order it is taken.

use std::iter::repeat_with;

use fastrand::Rng;
use kernels::nbody::Body;
use kernels::neighbours::Atom;
use kernels::sparse::Csr;
use kernels::{black_scholes, boltzmann, dense, histogram, nbody, neighbours, scan, search, softmax, stencil, stream};

fn numbers<T: From<i8>>(random: &mut Rng, len: usize) -> Vec<T> {
    repeat_with(|| random.i8(-9..10).into()).take(len).collect()
}

#[test]
fn streams() {
    let random = &mut Rng::with_seed(1);
    for len in [0, 1, 31, 257, 1025, 70_001] {
        let (a, b): (Vec<f64>, Vec<f64>) = (numbers(random, len), numbers(random, len));
        let pairs = |combine: fn(f64, f64) -> f64| a.iter().zip(&b).map(|(&a, &b)| combine(a, b)).collect::<Vec<_>>();
        let mut out = vec![f64::NAN; len];
        stream::copy(&mut out, &a);
        assert_eq!(out, a);
        stream::mul(&mut out, 3.0, &a);
        assert_eq!(out, pairs(|a, _| 3.0 * a));
        stream::add(&mut out, &a, &b);
        assert_eq!(out, pairs(|a, b| a + b));
        stream::triad(&mut out, &a, 3.0, &b);
        assert_eq!(out, pairs(|a, b| a + 3.0 * b));
        assert_eq!(stream::dot(&a, &b), pairs(|a, b| a * b).iter().sum::<f64>());
    }
}

#[test]
fn five_point_stencil() {
    let random = &mut Rng::with_seed(2);
    for (rows, columns) in [(0, 0), (2, 9), (3, 3), (17, 65), (130, 33)] {
        let u: Vec<f64> = numbers(random, rows * columns);
        let mut expected = vec![7.0; u.len()];
        let mut next = expected.clone();
        for k in 0..u.len() {
            if (1..rows - 1).contains(&(k / columns)) && (1..columns - 1).contains(&(k % columns)) {
                expected[k] = (u[k - 1] + u[k + 1] + u[k - columns] + u[k + columns]) / 4.0;
            }
        }
        stencil::five_point(&mut next, &u, rows, columns);
        assert_eq!(next, expected);
    }
}

/// The discrete Laplacian of `x² + 2y² + 3z²` is 12 everywhere.
#[test]
fn seven_point_stencil() {
    for n in [1, 3, 19] {
        let point = |k: usize| [k % n, k / n % n, k / n / n];
        let u: Vec<_> = (0..n * n * n).map(point).map(|[x, y, z]| (x * x + 2 * y * y + 3 * z * z) as f64).collect();
        let mut next = u.clone();
        stencil::seven_point(&mut next, &u, n, 0.5);
        for k in 0..u.len() {
            let is_interior = point(k).iter().all(|&at| at > 0 && at < n - 1);
            assert_eq!(next[k] - u[k], if is_interior { 6.0 } else { 0.0 });
        }
    }
}

#[test]
fn sparse_products() {
    let random = &mut Rng::with_seed(3);
    for (rows, longest) in [(0, 0), (1, 0), (40, 100), (300, 5)] {
        let x: Vec<f64> = numbers(random, 50);
        let mut matrix = Csr { start: vec![0], ..Csr::default() };
        let mut expected = vec![0.0; rows];
        for sum in &mut expected {
            for _ in 0..random.usize(..=longest) {
                let (column, value) = (random.u32(..50), random.i8(..).into());
                matrix.column.push(column);
                matrix.value.push(value);
                *sum += value * x[column as usize];
            }
            matrix.start.push(matrix.value.len() as u32);
        }
        for product in [Csr::product, Csr::product_by_teams] {
            let mut y = vec![f64::NAN; rows];
            product(&matrix, &mut y, &x);
            assert_eq!(y, expected);
        }
    }
}

#[test]
fn dense_product() {
    let random = &mut Rng::with_seed(4);
    for (rows, inner, columns) in [(0, 3, 3), (2, 0, 3), (1, 1, 1), (32, 32, 32), (33, 37, 65)] {
        let (a, b): (Vec<f32>, Vec<f32>) = (numbers(random, rows * inner), numbers(random, inner * columns));
        let entry = |k: usize| (0..inner).map(|l| a[k / columns * inner + l] * b[l * columns + k % columns]).sum();
        let mut c = vec![f32::NAN; rows * columns];
        dense::product(&mut c, &a, &b, rows, inner, columns);
        assert_eq!(c, (0..rows * columns).map(entry).collect::<Vec<f32>>());
    }
}

#[test]
fn transpose() {
    for (rows, columns) in [(0, 5), (1, 1), (32, 64), (33, 95)] {
        let a: Vec<_> = (0..rows * columns).map(|k| k as f32).collect();
        let mut turned = vec![f32::NAN; a.len()];
        dense::transpose(&mut turned, &a, rows, columns);
        assert_eq!(turned, (0..a.len()).map(|k| a[k % rows * columns + k / rows]).collect::<Vec<_>>());
    }
}

#[test]
fn histogram() {
    let random = &mut Rng::with_seed(5);
    for len in [0, 1, 255, 140_001] {
        let samples: Vec<_> = repeat_with(|| random.u8(..) & random.u8(..)).take(len).collect();
        let (mut counts, mut expected) = ([1; 256], [1; 256]);
        samples.iter().for_each(|&sample| expected[usize::from(sample)] += 1);
        histogram::count(&mut counts, &samples);
        assert_eq!(counts, expected);
    }
}

#[test]
fn gravity() {
    let random = &mut Rng::with_seed(6);
    let body = || Body { position: [(); 3].map(|()| random.f32()), mass: random.f32() };
    let bodies: Vec<_> = repeat_with(body).take(67).collect();
    let mut velocities = vec![[1.0; 3]; bodies.len()];
    nbody::accelerate(&mut velocities, &bodies, 0.5);
    for (velocity, body) in velocities.iter().zip(&bodies) {
        for (axis, &speed) in velocity.iter().enumerate() {
            let pull: f64 = bodies.iter().map(|other| f64::from(other.pull(body.position)[axis])).sum();
            assert!((f64::from(speed) - (1.0 + 0.5 * pull)).abs() < 1e-3, "{speed} against a pull of {pull}");
        }
    }
}

#[test]
fn prefix_sums() {
    let random = &mut Rng::with_seed(9);
    for len in [0, 1, 4095, 4096, 4097, 140_001] {
        let x: Vec<u32> = repeat_with(|| random.u32(..)).take(len).collect();
        let mut expected = x.clone();
        (1..len).for_each(|i| expected[i] = expected[i].wrapping_add(expected[i - 1]));
        let mut sums = vec![7; len];
        scan::inclusive(&mut sums, &x);
        assert!(sums == expected, "{len}");
    }
}

/// Without collisions each population only moves. With them, mass is still kept.
#[test]
fn lattice_boltzmann() {
    let random = &mut Rng::with_seed(10);
    for (nx, ny) in [(0, 4), (1, 1), (37, 9)] {
        let now: Vec<f32> = repeat_with(|| random.u8(1..).into()).take(9 * nx * ny).collect();
        let source = |k: usize| {
            let (q, y, x) = (k / nx / ny, k / nx % ny, k % nx);
            now[(q * ny + (y + ny + 1 - q / 3) % ny) * nx + (x + nx + 1 - q % 3) % nx]
        };
        let mut next = vec![f32::NAN; now.len()];
        boltzmann::step(&mut next, &now, nx, ny, 0.0);
        assert_eq!(next, (0..now.len()).map(source).collect::<Vec<_>>());
        boltzmann::step(&mut next, &now, nx, ny, 1.2);
        let mass = |cells: &[f32]| cells.iter().copied().map(f64::from).sum::<f64>();
        assert!((mass(&next) - mass(&now)).abs() <= 1e-6 * mass(&now));
    }
}

/// Atoms a diameter apart repel with 24 times the depth, and those further apart are out of reach.
#[test]
fn forces_in_a_chain() {
    let n = 300;
    let atoms: Vec<_> = (0..n).map(|i| Atom { position: [0.0, i as f32, 0.0], depth: (i % 5) as f32 }).collect();
    let counts: Vec<_> = (0..n as u32).map(|i| i % 11).collect();
    let lists: Vec<_> = (0..10 * n).map(|k| ((k % n + 10 - k / n) % n) as u32).collect();
    let mut forces = vec![[f32::NAN; 3]; n];
    neighbours::forces(&mut forces, &atoms, &counts, &lists, 2.0);
    for (i, force) in forces.into_iter().enumerate() {
        let push = if counts[i] == 10 { -24.0 * atoms[i].depth * atoms[i + 1].depth } else { 0.0 };
        assert_eq!(force, [0.0, push, 0.0]);
    }
}

#[test]
fn binary_search() {
    let random = &mut Rng::with_seed(11);
    for entries in [0, 1, 2, 100] {
        let (mut table, keys): (Vec<f32>, Vec<f32>) = (numbers(random, entries), numbers(random, 300));
        table.sort_by(f32::total_cmp);
        let mut places = vec![u32::MAX; keys.len()];
        search::lower_bounds(&mut places, &table, &keys);
        assert_eq!(places, keys.iter().map(|key| table.partition_point(|x| x < key) as u32).collect::<Vec<_>>());
    }
}

#[test]
fn softmax_of_rows() {
    let random = &mut Rng::with_seed(12);
    for (rows, columns) in [(0, 1), (3, 1), (2, 127), (3, 700)] {
        let x: Vec<f32> = numbers(random, rows * columns);
        let mut y = vec![f32::NAN; x.len()];
        softmax::by_rows(&mut y, &x, rows, columns);
        for (y, x) in y.chunks(columns).zip(x.chunks(columns)) {
            let sum: f64 = x.iter().map(|&x| f64::from(x).exp()).sum();
            assert!(y.iter().zip(x).all(|(&y, &x)| (f64::from(y) * sum / f64::from(x).exp() - 1.0).abs() < 1e-4));
        }
    }
}

/// The first is the example in Hull's "Options, Futures, and Other Derivatives". The others are all but certain.
#[test]
fn prices_of_calls() {
    let mut prices = [f64::NAN; 3];
    black_scholes::calls(&mut prices, &[42.0, 900.0, 1.0], &[40.0; 3], &[0.5; 3], 0.1, 0.2);
    let expected = [4.7594, 900.0 - 40.0 * (-0.05_f64).exp(), 0.0];
    assert!(prices.iter().zip(expected).all(|(price, expected)| (price - expected).abs() < 1e-4), "{prices:?}");
}
