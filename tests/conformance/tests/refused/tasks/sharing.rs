//! Changes that a task would lose, and what host threads may not do.

use omp::prelude::*;

#[offload]
fn a_sum_in_a_copy(mut sum: i32) -> i32 {
    #[omp(task)]
    {
        sum += 1;
    }
    sum
}

#[offload]
fn an_array_in_a_copy() -> [i32; 4] {
    let mut x = [0; 4];
    #[omp(taskloop)]
    for i in 0..4 {
        x[i] = 1;
    }
    x
}

#[offload]
fn a_method_on_a_copy() {
    let mut x = [0; 4];
    #[omp(task)]
    x.fill(1);
}

#[offload]
fn an_object_with_nothing_to_do(object: omp::Depend) {
    omp!(depobj(object));
}

#[offload]
fn two_sections_write_one_variable(x: &mut Vec<i32>) {
    #[omp(parallel sections)]
    {
        #[omp(section)]
        x.push(1);
        #[omp(section)]
        x.push(2);
    }
}

#[offload]
fn all_threads_copy_one_array_back(x: &mut [i32]) {
    #[omp(parallel for)]
    for i in 0..x.len() {
        #[omp(target)]
        {
            x[i] = 1;
        }
    }
}

#[offload]
fn threads_share_a_cell(count: &std::cell::Cell<i32>) {
    #[omp(parallel for)]
    for _ in 0..4 {
        count.set(1);
    }
}

fn main() {}
