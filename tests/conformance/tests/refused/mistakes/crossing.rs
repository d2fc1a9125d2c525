//! Types that cannot cross to a device, or to another thread.

use std::cell::Cell;
use std::collections::HashMap;
use std::io::Write;
use std::sync::Arc;

use omp::prelude::*;

#[derive(Clone, Copy, Default)]
struct Underived(f64);

impl std::ops::AddAssign for Underived {
    fn add_assign(&mut self, other: Self) {
        self.0 += other.0;
    }
}

#[target]
fn an_argument(y: &mut [f64], scale: Underived) {
    #[omp(teams distribute parallel for)]
    for i in 0..y.len() {
        y[i] *= scale.0; // here
    }
}

#[offload]
fn elements_in_three_constructs(x: &mut [Underived], y: &mut [f64]) {
    #[omp(target data map(tofrom: x))] // here
    {
        #[omp(target teams distribute parallel for)]
        for each in x.iter_mut() {
            each.0 = 1.0;
        }
        #[omp(target teams distribute parallel for)]
        for i in 0..y.len() {
            y[i] = x[i].0;
        }
    }
}

#[target]
fn elements_of_an_array(grid: &mut ndarray::Array2<Underived>) /* here */ {
    #[omp(teams distribute parallel for)]
    for i in 0..4 {
        grid[[i, 0]].0 = 1.0;
    }
}

#[target]
fn a_type_parameter<T: Copy>(y: &mut [T]) {
    #[omp(teams distribute parallel for)]
    for i in 0..y.len() / 2 {
        y[2 * i] = y[2 * i + 1]; // here
    }
}

#[offload]
fn a_reduction(x: &[f64]) {
    let mut sum = Underived(0.0);
    #[omp(target teams distribute parallel for reduction(+: sum))] // here
    for i in 0..x.len() {
        sum += Underived(x[i]);
    }
}

#[offload]
fn a_reduction_over_elements(sums: &mut [Underived]) {
    #[omp(target teams distribute parallel for reduction(+: sums[..]))] // here
    for i in 0..8 {
        sums[i % 2] += Underived(1.0);
    }
}

#[target]
fn a_result() -> Underived /* here */ {
    Underived(1.0)
}

#[target]
fn a_result_with_a_pointer(len: usize) -> Vec<f64> /* here */ {
    vec![0.0; len]
}

struct Run {
    scheme: String,
    values: Vec<f64>,
}

impl Run {
    #[offload]
    fn a_string(&mut self) {
        #[omp(target teams distribute parallel for)]
        for i in 0..self.values.len() {
            self.values[i] = if self.scheme == "upwind" { 1.0 } else { 0.0 }; // here
        }
    }
}

#[target]
fn a_counted_pointer(y: &mut [f64], x: Arc<Vec<f64>>) {
    #[omp(teams distribute parallel for)]
    for i in 0..x.len() {
        y[i] = x[i]; // here
    }
}

#[target]
fn a_table(y: &mut [f64], table: &HashMap<usize, f64>) /* here */ {
    #[omp(teams distribute parallel for)]
    for i in 0..y.len() {
        y[i] = table[&i];
    }
}

#[offload]
fn a_cell(count: &Cell<u32>) {
    #[omp(target teams distribute parallel for)]
    for i in 0..4 {
        count.set(i); // here
    }
}

#[offload]
fn a_file(x: &[f64], file: &mut std::fs::File) {
    #[omp(target)]
    writeln!(file, "{}", x[0]).unwrap(); // here
}

#[target]
fn a_trait_object(shape: &dyn AsRef<[f64]>) -> f64 {
    shape.as_ref()[0] // here
}

#[offload]
fn a_cell_for_host_threads(count: &Cell<u32>) {
    #[omp(parallel for)]
    for i in 0..4 {
        count.set(i); // here
    }
}

#[derive(Clone, Copy, Plain)]
struct Particle {
    position: Underived, // here
    velocity: Underived,
}

#[declare_mapper]
struct Field {
    name: String, // here
    values: Vec<f64>,
}

#[target]
fn their_uses_add_no_error(_particles: &[Particle], field: &Field) -> f64 {
    field.values[0]
}

#[offload]
fn a_misspelt_mapper(field: &Field) {
    omp!(target enter data map(mapper(light), to: field)); // here
}

#[declare_target]
static WEIGHTS: [Underived; 1] = [Underived(1.0)]; // here

fn main() {}
