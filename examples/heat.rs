//! Lets a square plate cool, whose edges are held at zero, and checks its temperature against the exact one.
//!
//! `cargo omp run --release --example heat -- --cells 1024 --time 0.001`
//!
//! The grids are `ndarray`'s, which takes the feature `ndarray` of `omp-runtime`.

use std::f64::consts::PI;
use std::time::Instant;

use anyhow::{Result, ensure};
use clap::Parser;
use ndarray::Array2;
use omp::prelude::*;

/// The most that a time step may be, in units of the spacing's square. Past 1/4 the scheme is unstable.
const COURANT: f64 = 0.2;

/// Solves the heat equation on the unit square by explicit finite differences.
#[derive(Parser)]
struct Options {
    /// The number of cells along each side
    #[arg(long, value_name = "N", default_value_t = 256, value_parser = clap::value_parser!(u16).range(8..=8192))]
    cells: u16,
    /// How long the plate cools
    #[arg(long, value_name = "T", default_value_t = 0.01)]
    time: f64,
}

/// The solution of `∂u/∂t = ∇²u`: two standing waves, of which the shorter fades sooner.
fn exact(x: f64, y: f64, time: f64) -> f64 {
    let wave = |p: f64, q: f64| (p * PI * x).sin() * (q * PI * y).sin() * (-(p * p + q * q) * PI * PI * time).exp();
    wave(1.0, 1.0) + 0.5 * wave(3.0, 2.0)
}

/// Takes so many steps, each of `ratio` times the spacing's square.
#[offload]
fn cool(u: &mut Array2<f64>, ratio: f64, steps: usize) {
    let (rows, columns) = u.dim();
    let mut next = u.clone();
    // Both grids stay on the device for all the steps, and only the last one comes back.
    #[omp(target data map(tofrom: u) map(to: next))]
    for _ in 0..steps {
        #[omp(target teams distribute parallel for collapse(2))]
        for i in 1..rows - 1 {
            for j in 1..columns - 1 {
                let around = u[[i - 1, j]] + u[[i + 1, j]] + u[[i, j - 1]] + u[[i, j + 1]];
                next[[i, j]] = u[[i, j]] + ratio * (around - 4.0 * u[[i, j]]);
            }
        }
        std::mem::swap(u, &mut next);
    }
}

#[target]
fn greatest_error(u: &Array2<f64>, spacing: f64, time: f64) -> f64 {
    let mut worst = 0.0_f64;
    #[omp(teams distribute parallel for reduction(max: worst))]
    for ((i, j), found) in u.indexed_iter() {
        worst = worst.max((found - exact(i as f64 * spacing, j as f64 * spacing, time)).abs());
    }
    worst
}

fn main() -> Result<()> {
    let Options { cells, time } = Options::parse();
    ensure!(time > 0.0 && time.is_finite(), "the time must be positive");
    println!("device: {}", omp::catch(|| omp::ext::device_name(omp::get_default_device()))??);
    let (points, spacing) = (usize::from(cells) + 1, f64::from(cells).recip());
    let mut u = Array2::from_shape_fn((points, points), |(i, j)| exact(i as f64 * spacing, j as f64 * spacing, 0.0));

    let steps = (time / (COURANT * spacing * spacing)).ceil();
    let start = Instant::now();
    omp::catch(|| cool(&mut u, time / steps / (spacing * spacing), steps as usize))?;
    println!("{steps} steps in {:.3} s", start.elapsed().as_secs_f64());
    println!("temperature at the centre: {:.6}", u[[points / 2, points / 2]]);

    // The scheme's error falls with the square of the spacing.
    let error = omp::catch(|| greatest_error(&u, spacing, time))?;
    println!("greatest error: {error:.1e}");
    ensure!(u.sum().is_finite() && error < 2.0 * spacing * spacing, "the solution is wrong");
    Ok(())
}
