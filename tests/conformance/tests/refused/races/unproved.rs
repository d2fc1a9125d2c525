//! Writes that are checked as they run. They build, with a warning that names what the proof could not follow.

#![deny(deprecated)]

use omp::prelude::*;

#[target]
fn a_scatter(y: &mut [f64], p: &[usize]) {
    #[omp(teams distribute parallel for)]
    for i in 0..p.len() {
        let place = 2 * p[i] + 1;
        y[place] = 1.0;
    }
}

#[target]
fn a_colour(y: &mut [f64]) {
    #[omp(teams distribute parallel for)]
    for i in 1..y.len() {
        if i % 2 == 0 {
            y[i] = y[i - 1];
        }
    }
}

#[target]
fn a_narrowing_cast(y: &mut [f64]) {
    #[omp(teams distribute parallel for)]
    for i in 0..y.len() {
        y[i as u8 as usize] = 1.0;
    }
}

macro_rules! halve {
    ($name:ident) => {
        let $name = $name / 2;
    };
}

#[target]
fn a_rebound_counter(y: &mut [f64]) {
    #[omp(teams distribute parallel for)]
    for i in 0..y.len() {
        halve!(i);
        y[i] += 1.0;
    }
}

#[target]
fn a_let_that_is_configured_out(y: &mut [f64]) {
    #[omp(teams distribute parallel for)]
    for i in 0..y.len() {
        let k = i / 2;
        #[cfg(any())]
        let k = i;
        y[k] += 1.0;
    }
}

#[target]
fn a_promise_about_another_variable(y: &mut [f64], z: &mut [f64], p: &[usize]) {
    #[omp(teams distribute parallel for unsafe(ompx_disjoint(y)))]
    for i in 0..p.len() {
        y[p[i]] = 1.0;
        z[p[i]] = 1.0;
    }
}

#[offload]
fn a_scalar_under_a_lock(lock: &omp::Lock, mut count: u32) -> u32 {
    #[omp(parallel)]
    {
        lock.set();
        count += 1;
        lock.unset();
    }
    count
}

fn main() {}
