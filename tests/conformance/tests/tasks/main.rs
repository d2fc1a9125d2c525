//! Tasks: on every device they give the result of running in the order in which they were made.

// The tests index as OpenMP programs do.
#![allow(clippy::needless_range_loop)]

mod chunks;
mod copies;
mod failures;
mod graphs;
mod host_writes;
mod implied;
#[cfg(omp_cuda)]
mod launches_under_sim;
mod ordering;
mod reductions;
mod scopes;
mod sequences;
#[cfg(omp_cuda)]
mod sim;
mod threads;
mod undeferred;

/// Whether the default device has memory of its own.
fn has_own_memory() -> bool {
    omp::get_num_devices() > 0
}

conformance::warms_the_drivers_cache!();
