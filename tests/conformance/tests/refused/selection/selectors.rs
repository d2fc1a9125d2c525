//! Mistakes in `metadirective`, `dispatch`, the declarations of variants, and the directives that assume or report.
#![deny(deprecated)]

use omp::prelude::*;

#[target]
fn metadirectives(n: usize) {
    omp!(metadirective when(devise = {kind(gpu)}: barrier));
    omp!(metadirective when(device = {kind(tpu)}: barrier));
    omp!(metadirective when(device = {kind(score(2): gpu)}: barrier));
    omp!(metadirective when(user = {condition(score(n): true)}: barrier));
    omp!(metadirective when(user = {condition(false)}: barier));
    omp!(metadirective otherwise(flush) default(flush));
    omp!(metadirective when(construct = {teams}: flush) otherwise(error message("needs teams")));
}

#[target]
fn a_race_in_one_branch(y: &mut [usize], wide: bool) {
    #[omp(metadirective when(user = {condition(wide)}: teams distribute parallel for))]
    for i in 1..y.len() {
        y[i] = y[i - 1];
    }
}

#[offload]
fn dispatches(mut n: usize) {
    #[omp(dispatch)]
    n += 1;
    #[omp(dispatch is_device_ptr(p))]
    other(n);
    #[omp(target)]
    #[omp(dispatch)]
    other(n);
}

#[offload]
fn assumptions(n: usize) {
    #[omp(assume)]
    other(n);
    #[omp(assume holds(n))]
    other(n);
    #[omp(error)]
    other(n);
}

fn other(_: usize) {}

#[declare_variant(other)]
fn no_match(_: usize) {}

#[declare_variant(other, match(construct = {simd}))]
fn from_simd(_: usize) {}

#[declare_variant(other, match(device = {kind(gpu)}) adjust_args(need_device_ptr: n))]
fn not_dispatched(n: usize) {
    other(n);
}

#[declare_variant(other, match(implementation = {vendor(amd)}))]
fn another_signature(_: f64) {}

#[declare_simd(uniform(m))]
fn no_such_parameter(_: usize) {}

omp!(error severity(warning) message("take care"));
omp!(requires atomic_default_mem_order(consume));

fn main() {}
