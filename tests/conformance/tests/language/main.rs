//! What a region computes. Every test here holds on the host, the emulated device, CUDA and OpenCL.

mod arrays;
mod assumptions;
mod atomics;
mod bare;
mod called;
mod checked;
mod closures;
mod constant_sizes;
mod environment;
mod functions;
#[cfg(not(omp_cuda))]
mod host_cores;
mod indices;
mod linking;
mod loops;
mod names;
mod nests;
mod one_writer;
mod overflow;
mod panics;
mod parallel_blocks;
mod printing;
mod privates;
mod programs;
mod races;
mod reductions;
mod scans;
mod sections;
mod selection;
mod simd;
mod strided;
mod team_bindings;
mod team_numbers;
mod teams;
mod tokens;
mod unfolded;
mod worksharing;

conformance::warms_the_drivers_cache!();
