//! A team's number does not tell its threads apart, nor a thread's its team.

use omp::prelude::*;

#[target]
fn by_team(count: &mut usize) {
    #[omp(teams distribute parallel for)]
    for _ in 0..100 {
        if omp::get_team_num() == 0 {
            *count += 1;
        }
    }
}

#[target]
fn by_team_in_a_block(count: &mut usize) {
    #[omp(teams)]
    {
        let len = 100;
        #[omp(distribute parallel for)]
        for _ in 0..len {
            if omp::get_team_num() == 0 {
                *count += 1;
            }
        }
    }
}

#[target]
fn by_thread(count: &mut usize) {
    #[omp(teams distribute parallel for)]
    for _ in 0..100 {
        if omp::get_thread_num() == 0 {
            *count += 1;
        }
    }
}

fn main() {}
