//! Two host threads each feed the device a chain of tasks, while a third works on the host.
//!
//! `cargo omp run --release --example sections`
//!
//! Each integrates its function over 0..π by the midpoint rule.

use std::f64::consts::PI;

use omp::prelude::*;

const POINTS: usize = 2000;
const STEP: f64 = PI / POINTS as f64;

fn midpoint(i: usize) -> f64 {
    (i as f64 + 0.5) * STEP
}

/// Samples `f` on the device and then sums it there. The thread that calls it waits only at the end.
#[offload]
fn integral(f: impl Fn(f64) -> f64) -> f64 {
    let (mut samples, mut area) = (vec![0.0; POINTS], 0.0);
    omp!(target enter data map(alloc: samples) nowait depend(out: samples));
    #[omp(target teams distribute parallel for nowait depend(inout: samples))]
    for i in 0..POINTS {
        samples[i] = f(midpoint(i));
    }
    #[omp(target teams distribute parallel for nowait depend(in: samples) reduction(+: area))]
    for sample in samples.iter() {
        area += sample * STEP;
    }
    omp!(target exit data map(delete: samples) nowait depend(inout: samples));
    area
}

#[offload]
fn main() {
    let (mut sine, mut square, mut line) = (0.0, 0.0, 0.0);
    // Each section has a host thread, and may write what no other uses.
    #[omp(parallel sections num_threads(3))]
    {
        #[omp(section)]
        {
            sine = integral(f64::sin);
        }
        #[omp(section)]
        {
            square = integral(|x| x * x);
        }
        #[omp(section)]
        {
            line = (0..POINTS).map(|i| midpoint(i) * STEP).sum();
        }
    }
    for (name, found, exact) in [("sin x", sine, 2.0), ("x²", square, PI.powi(3) / 3.0), ("x", line, PI * PI / 2.0)] {
        println!("∫ {name} = {found:.6}");
        assert!((found - exact).abs() < 1e-5);
    }
}
