//! Statements that cannot stand where they do, and indices that do not part the threads.

use omp::prelude::*;

#[declare_mapper]
struct Row {
    values: [u32; 8],
}

#[target]
fn an_index_after_a_field(rows: &mut [Row]) {
    #[omp(teams distribute parallel for)]
    for i in 0..8 {
        rows[0].values[i] = 1; // here
    }
}

#[target]
fn a_barrier_for_one_thread() {
    #[omp(teams)]
    {
        omp!(barrier); // here
    }
}

#[target]
fn a_team_variable_from_a_construct(y: &mut [usize]) {
    #[omp(teams num_teams(1))]
    {
        let total = /* here */ {
            let mut sum = 0;
            #[omp(parallel for reduction(+: sum))]
            for i in 0..4 {
                sum += i;
            }
            sum
        };
        y[0] = total;
    }
}

#[target]
fn a_teams_sum_written_by_its_threads() {
    let mut sum = 0;
    #[omp(teams distribute reduction(+: sum))]
    for _ in 0..2 {
        #[omp(parallel for)]
        for i in 0..4 {
            #[omp(atomic)]
            sum += i; // here
        }
    }
}

#[target]
fn an_atomic_assignment(last: &mut usize) {
    #[omp(teams distribute parallel for)]
    for i in 0..4 {
        #[omp(atomic)]
        *last = i; // here
    }
}

#[target]
fn two_statements_under_atomic(pair: &mut [usize; 2]) {
    #[omp(teams distribute parallel for)]
    for i in 0..4 {
        #[omp(atomic)] // here
        {
            pair[0] += i;
            pair[1] += 1;
        }
    }
}

#[target]
fn a_reduction_in_a_bare_region() {
    let mut sum = 0;
    #[omp(teams ompx_bare num_teams(1) thread_limit(4) reduction(+: sum))] // here
    {
        sum += 1;
    }
}

#[declare_mapper(map(row.values))] // here
struct Outer {
    row: Row,
}

fn main() {}
