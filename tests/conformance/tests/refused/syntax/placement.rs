//! Directives and clauses where they cannot stand.

use omp::prelude::*;

#[target]
struct NotAFunction;

#[target]
async fn not_at_once() {}

#[offload(map(to: x))]
fn clauses_on_offload(x: &[f64]) {}

#[target(collapse(2))]
fn a_clause_of_another_directive() {}

#[target(device(0), device(1))]
fn a_clause_twice() {}

#[target(map(to: x), firstprivate(x))]
fn mapped_and_private(x: f64) {}

#[target]
fn not_a_for_loop() {
    #[omp(teams distribute parallel for)]
    while false {}
}

#[target]
fn a_barrier_as_an_attribute() {
    #[omp(barrier)]
    {}
}

#[target]
fn a_loop_directive_alone() {
    omp!(parallel for);
}

#[offload]
fn teams_among_the_hosts_threads() {
    #[omp(parallel)]
    #[omp(teams distribute parallel for)]
    for _ in 0..4 {}
}

#[target]
fn target_in_target() {
    #[omp(target teams distribute parallel for)]
    for _ in 0..4 {}
}

#[target]
fn distribute_without_teams() {
    #[omp(distribute)]
    for _ in 0..4 {}
}

#[target]
fn a_construct_in_a_closure() {
    let run = || {
        #[omp(teams distribute parallel for)]
        for _ in 0..4 {}
    };
    run();
}

#[target]
fn a_construct_in_a_future() {
    drop(async {
        #[omp(teams distribute parallel for)]
        for _ in 0..4 {}
    });
}

#[target]
fn critical_inside_itself(x: &mut u32) {
    #[omp(parallel)]
    #[omp(critical)]
    {
        #[omp(critical)]
        {
            *x += 1;
        }
    }
}

#[target]
fn leaving_a_loop(x: &[f64]) {
    #[omp(teams distribute parallel for)]
    for i in 0..x.len() {
        if x[i] < 0.0 {
            break;
        }
    }
}

#[offload]
fn leaving_a_region() {
    #[omp(target)]
    {
        return;
    }
}

#[target]
fn too_few_loops() {
    #[omp(teams distribute parallel for collapse(2))]
    for _ in 0..4 {}
}

#[target]
fn a_filter(x: &[f64]) {
    #[omp(teams distribute parallel for)]
    for _ in x.iter().filter(|value| **value > 0.0).enumerate() {}
}

#[target(map(to: x[1..4]))]
fn a_section_passed_whole(x: &[f64]) -> f64 {
    x.iter().sum()
}

fn main() {}
