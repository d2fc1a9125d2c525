//! Writes that a variable's type does not allow, and slips that serial Rust would refuse too.

use omp::prelude::*;

#[target]
fn a_shared_borrow(y: &[f64]) {
    #[omp(teams distribute parallel for)]
    for i in 0..y.len() {
        y[i] = 1.0; // here
    }
}

#[offload]
fn a_copy_back_to_a_shared_borrow(y: &[f64]) {
    omp!(target update from(y)); // here
}

#[offload]
fn a_forgotten_mut(x: &[f64]) {
    let sum = 0.0;
    #[omp(target teams distribute parallel for reduction(+: sum))] // here
    for i in 0..x.len() {
        sum += x[i];
    }
}

#[target]
fn a_forgotten_reduction(x: &[f64]) -> f64 {
    let mut sum = 0.0;
    #[omp(teams distribute parallel for)]
    for i in 0..x.len() {
        sum += x[i]; // here
    }
    sum
}

#[derive(Clone, Copy, Plain)]
struct Generator(u64);

impl Generator {
    fn draw(&mut self) -> u64 {
        self.0 += 1;
        self.0
    }
}

#[target]
fn one_generator_for_all(y: &mut [u64], generator: &mut Generator) {
    #[omp(teams distribute parallel for)]
    for i in 0..y.len() {
        y[i] = generator.draw(); // here
    }
}

#[target]
fn one_generator_passed_on(y: &mut [u64], generator: &mut Generator) {
    #[omp(teams distribute parallel for)]
    for i in 0..y.len() {
        y[i] = Generator::draw(generator); // here
    }
}

#[target]
fn a_slice_reduced_by_teams(keys: &[usize], counts: &mut [u32]) {
    #[omp(teams distribute reduction(+: counts[..]))] // here
    for i in 0..keys.len() {
        counts[keys[i]] += 1;
    }
}

#[offload]
fn a_private_vector(y: &mut [f64], mut work: Vec<f64>) {
    #[omp(target teams distribute parallel for firstprivate(work))] // here
    for i in 0..y.len() {
        work[0] = y[i];
        y[i] = work[0] + work[1];
    }
}

#[declare_mapper]
struct Grid(Vec<f64>);

#[target]
fn a_grid_that_is_not_strided(grid: &mut Grid) /* here */ {
    #[omp(teams distribute parallel for)]
    for i in 0..4 {
        grid[(i, 0)] = 1.0;
    }
}

#[target]
fn an_atomic_on_a_wide_integer(sums: &mut [u128]) {
    #[omp(teams distribute parallel for)]
    for i in 0..8 {
        #[omp(atomic)]
        sums[i % 2] += 1; // here
    }
}

#[target]
fn an_index_of_the_wrong_type(y: &mut [f64], len: i32) {
    #[omp(teams distribute parallel for)]
    for i in 0..len {
        y[i] = 1.0; // here
    }
}

#[target]
fn a_value_of_the_wrong_type(y: &mut [f64], x: &[f32]) {
    #[omp(teams distribute parallel for)]
    for i in 0..y.len() {
        y[i] = x[i]; // here
    }
}

#[target]
fn a_misspelt_name(y: &mut [f64], count: usize) {
    #[omp(teams distribute parallel for)]
    for i in 0..cuont /* here */ {
        y[i] = 1.0;
    }
}

fn main() {}
