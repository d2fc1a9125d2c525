//! The parallel constructs of host code, and the target regions in them.

// The tests index as OpenMP programs do.
#![allow(clippy::needless_range_loop)]

mod blocks;
mod loops;
mod offloading;
mod routines;

conformance::warms_the_drivers_cache!();
