//! A library, as the suites' dependency.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use omp::prelude::*;

#[derive(Clone, Copy, Debug, PartialEq, Plain)]
pub enum Shape {
    Point,
    Square(f64),
    Box { width: f64, height: f64 },
}

#[inline(never)]
pub fn area(shape: Shape) -> f64 {
    match shape {
        Shape::Point => 0.0,
        Shape::Square(side) => side * side,
        Shape::Box { width, height } => width * height,
    }
}

#[target]
pub fn increment(x: &mut i32) {
    *x += 1;
}

/// A region that only the caller's crate can instantiate.
#[target]
pub fn apply<T: Plain>(values: &mut [T], change: impl Fn(usize, T) -> T + Sync) {
    #[omp(teams distribute parallel for)]
    for i in 0..values.len() {
        values[i] = change(i, values[i]);
    }
}

/// Adds one in two steps, under `critical(tally)`.
#[declare_target]
pub fn tally(count: &AtomicU32) {
    #[omp(critical(tally))]
    {
        let before = count.load(Relaxed);
        omp!(flush);
        count.store(before + 1, Relaxed);
    }
}
