//! Which of the program's images a GPU runs.

use omp_abi::image::{Image, Vendor};

/// The latest that is no later than the GPU's compute capability, such as 86. If all are, it is the
/// earliest, whose refusal the driver will explain.
pub(super) fn choose(mut images: Vec<Image<'static>>, capability: i32) -> Option<Image<'static>> {
    let needs = |image: &Image| image.arch.strip_prefix("sm_").and_then(|digits| digits.parse::<i32>().ok());
    images.retain(|image| image.vendor == Vendor::Nvidia);
    images.into_iter().min_by_key(|image| needs(image).map(|needed| (needed > capability, needed.abs_diff(capability))))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_gpu_gets_the_latest_image_that_it_can_run() {
        let image = |arch| Image { vendor: Vendor::Nvidia, arch, code: &[], kernels: Vec::new() };
        let chosen = |capability| choose(["sm_100", "sm_75", "sm_90"].map(image).into(), capability).unwrap().arch;
        assert_eq!([70, 75, 89, 90, 120].map(chosen), ["sm_75", "sm_75", "sm_75", "sm_90", "sm_100"]);
    }
}
