//! `sections`, `ordered`, `default`, `copyprivate` and the hints, where they make no sense.

use omp::prelude::*;

#[target]
fn a_section_alone() {
    #[omp(section)]
    {}
}

#[target]
fn leaving_a_section() {
    for _ in 0..2 {
        #[omp(parallel sections)]
        {
            continue;
        }
    }
}

#[target]
fn ordered_without_the_clause() {
    #[omp(parallel for)]
    for _ in 0..4 {
        #[omp(ordered)]
        {}
    }
}

#[target]
fn ordered_among_teams() {
    #[omp(teams distribute parallel for ordered)]
    for _ in 0..4 {}
}

#[target]
fn an_unlisted_variable(x: &mut [i32], a: i32) {
    #[omp(parallel for default(none) shared(x))]
    for i in 0..x.len() {
        x[i] = a;
    }
}

#[target]
fn a_shared_variable_handed_on(mut x: i32) {
    #[omp(parallel)]
    #[omp(single copyprivate(x))]
    {
        x = 1;
    }
}

#[target]
fn hints_that_are_no_constants(n: usize) {
    #[omp(simd simdlen(n) safelen(0))]
    for _ in 0..4 {
        #[omp(critical(a) hint(quickly))]
        {}
    }
}

fn main() {}
