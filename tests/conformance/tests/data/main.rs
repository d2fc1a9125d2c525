//! The device data environment, on a device with memory of its own: emulated, or a GPU.
//!
//! The tests share one presence table, so each unmaps what it maps. One that counts on an address being
//! reused, or looks at a mutable static, runs in a process of its own.

// A test changes the host's copy to see that the device's is used, and indexes as OpenMP programs do.
#![allow(unused_assignments, clippy::needless_range_loop)]

mod addresses;
mod bad_input;
mod block_form;
mod check;
mod counts;
mod data_regions;
mod devices;
mod foreign;
mod from_c;
mod globals;
mod heap;
mod implicit;
mod lifetime;
mod mapper_forms;
mod mapper_rules;
mod resident;
mod routines;
mod sections;
#[cfg(omp_cuda)]
mod sim;
mod statics;
mod support;
mod threads;

#[ctor::ctor(unsafe)]
fn choose_devices() {
    let variables: &[_] = if cfg!(omp_cuda) {
        &[("OMP_TARGET_OFFLOAD", "mandatory"), ("CUDA_SIM_DEVICES", "2")]
    } else {
        &[("OMPX_DEVICES", "emulated:2")]
    };
    // A test's own process keeps what the test has set.
    for (name, value) in variables.iter().filter(|_| !conformance::is_own_process()) {
        // SAFETY: there is no other thread before `main`.
        unsafe { std::env::set_var(name, value) };
    }
}

conformance::warms_the_drivers_cache!();
