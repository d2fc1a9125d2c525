//! The execution space, the `interop` construct, foreign PTX, `cust` and OpenCL.

#[cfg(omp_cuda)]
mod cust_data;
mod entries;
mod objects;
#[cfg(omp_gpu)]
mod opencl;
#[cfg(omp_cuda)]
mod sim;
mod space;

conformance::warms_the_drivers_cache!();

fn is_on_cuda() -> bool {
    conformance::device() == "cuda"
}

/// Whether a test that needs CUDA must be left out, which this then says.
fn lacks_cuda() -> bool {
    if !is_on_cuda() {
        conformance::skip("the default device is not a CUDA GPU");
    }
    !is_on_cuda()
}
