//! Raw pointers, parts of elements, iterators and alignments that cannot be mapped so.

use omp::prelude::*;

#[offload]
fn a_pointer_in_safe_code(p: *const i32) {
    omp!(target update to(p[0..4]));
}

#[offload]
fn another_row(m: &mut [[i32; 4]], r: usize) {
    #[omp(target map(m[r][0..2]))]
    for r in 0..2 {
        m[r].fill(1);
    }
}

#[target(map(_m[0][0..2]))]
fn a_part_on_a_function(_m: &mut [[i32; 4]]) {}

#[offload]
fn arithmetic_on_an_iterator(x: &[i32]) {
    omp!(target update to(iterator(i = 0..2): x[2 * i]));
}

#[offload]
fn a_maximum_that_is_lost(x: &[i32], mut best: i32) {
    #[omp(target)]
    for &value in x {
        if value > best {
            best = value;
        }
    }
}

#[offload]
fn the_next_row(m: &mut [[i32; 4]], mut at: (usize, usize)) {
    #[omp(target data map(to: m[at.0][0..2]))]
    {
        at.1 += 1;
        at.0 += 1;
        m[at.0][at.1] = 1;
    }
}

#[offload]
fn the_next_row_by_a_call(m: &mut [[i32; 4]], at: &mut (usize, usize)) {
    #[omp(target data map(to: m[at.0][0..2]))]
    std::mem::take(at);
}

#[offload]
fn a_result_that_is_lost(x: &[i32], mut found: usize) {
    #[omp(target teams distribute parallel for)]
    for i in 0..x.len() {
        if i == 3 {
            found = i;
        }
    }
}

fn main() {}
