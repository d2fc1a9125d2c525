//! Real kernels in safe, ordinary code. The examples, tests and benchmarks share them.

#![forbid(unsafe_code)]
#![warn(missing_docs)]

pub mod black_scholes;
pub mod boltzmann;
pub mod dense;
pub mod histogram;
pub mod lattice;
pub mod nbody;
pub mod neighbours;
pub mod scan;
pub mod search;
pub mod softmax;
pub mod sparse;
pub mod stencil;
pub mod stream;
