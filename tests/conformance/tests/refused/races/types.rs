//! Types whose own code would let iterations meet.

use std::cell::Cell;
use std::ops::{Index, IndexMut};

use omp::prelude::*;

/// Every index is the same element.
#[derive(Clone, Copy, Plain)]
struct Constant(u32);

impl Index<usize> for Constant {
    type Output = u32;

    fn index(&self, _: usize) -> &u32 {
        &self.0
    }
}

impl IndexMut<usize> for Constant {
    fn index_mut(&mut self, _: usize) -> &mut u32 {
        &mut self.0
    }
}

#[target]
fn its_own_indexing(y: &mut Constant) {
    #[omp(teams distribute parallel for)]
    for i in 0..8 {
        y[i] += 1;
    }
}

#[target]
fn its_own_indexing_inside_a_slice(y: &mut [Constant]) {
    #[omp(teams distribute parallel for collapse(2))]
    for i in 0..8 {
        for j in 0..8 {
            y[i][j] += 1;
        }
    }
}

#[target]
fn a_cell_of_the_region() {
    let count = Cell::new(0);
    #[omp(teams distribute parallel for)]
    for _ in 0..8 {
        count.set(count.get() + 1);
    }
}

#[target]
fn a_cell_of_the_team() {
    #[omp(teams)]
    {
        let count = Cell::new(0);
        #[omp(parallel for)]
        for _ in 0..8 {
            count.set(count.get() + 1);
        }
    }
}

#[target]
fn collapsed_items(y: &mut [u32]) {
    #[omp(teams distribute parallel for collapse(2))]
    for value in y.iter_mut() {
        for _ in 0..8 {
            *value += 1;
        }
    }
}

static mut COUNT: u32 = 0;

#[target]
fn a_mutable_static(y: &mut [u32]) {
    #[omp(teams distribute parallel for)]
    for i in 0..8 {
        COUNT += 1;
        #[omp(atomic)]
        y[i] += COUNT;
    }
}

unsafe fn unchecked(i: usize) -> usize {
    i
}

/// The expansion's own `unsafe` blocks do not cover the user's code.
#[target]
fn an_unsafe_index(y: &mut [u32]) {
    #[omp(teams distribute parallel for)]
    for i in 0..8 {
        #[omp(atomic)]
        y[unchecked(i)] += 1;
    }
}

#[target]
fn an_atomic_field_behind_a_deref(y: &mut [nalgebra::Vector2<f32>]) {
    #[omp(teams distribute parallel for)]
    for i in 0..8 {
        #[omp(atomic)]
        y[i % 2].x += 1.0;
    }
}

#[target]
fn a_header_that_counts(y: &mut [u32], mut count: u32) {
    #[omp(teams distribute parallel for firstprivate(count))]
    for () in y.iter().map(|_| count += 1) {}
}

fn main() {}
