//! Statics that cannot be used or declared so.

use omp::prelude::*;

static mut TABLE: [i32; 4] = [0; 4];

#[target]
fn without_unsafe() {
    TABLE[0] = 1;
}

#[offload]
fn a_clause_without_unsafe() {
    omp!(target update from(TABLE));
}

#[target]
fn a_race() {
    #[omp(parallel for)]
    for i in 0..4 {
        unsafe { TABLE[0] = i };
    }
}

#[omp::groupprivate]
static mut WITH_A_VALUE: i32 = 1;

#[omp::groupprivate]
static SHARED: i32;

#[omp::threadprivate]
static mut WITHOUT_A_VALUE: i32;

fn main() {}
