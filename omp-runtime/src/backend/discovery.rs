//! Asks each vendor's driver for the GPUs that the program has code for.

use std::env;
use std::path::Path;

use super::Backend;
use crate::base::settings::DeviceChoice;

/// The usable GPUs, and why there are no others.
pub(crate) struct Found {
    pub gpus: Vec<&'static dyn Backend>,
    pub refusals: Vec<NoGpu>,
}

/// Why a GPU, or all of a driver's, cannot be used.
#[derive(Clone)]
pub(crate) enum NoGpu {
    /// The machine has none, which is no surprise to its user.
    Absent(String),
    /// It has one, or was told of one, so doing without deserves a word.
    Unusable(String),
}

impl Found {
    pub fn none(why: NoGpu) -> Self {
        Self { gpus: Vec::new(), refusals: vec![why] }
    }
}

/// NVIDIA's GPUs come first. A driver is not even opened if the program's kernels are all for other vendors.
#[cfg(omp_gpu)]
pub(crate) fn discover(choice: DeviceChoice) -> Found {
    use omp_abi::image::Vendor;

    use super::opencl::Wanted;

    let images = omp_abi::image::linked();
    let image_for = |vendor| images.iter().find(|image| image.vendor == vendor);
    let can_use = |vendor| images.is_empty() || image_for(vendor).is_some();
    let lacks = |code, arch| format!("this program has no {code}; add `{arch}` to the `--arch` of `cargo omp build`");
    let wanted = if choice == DeviceChoice::AlsoOpenCl { Wanted::Any } else { Wanted::IntelGpus };

    let mut found = match wanted {
        _ if can_use(Vendor::Intel) => super::opencl::discover(image_for(Vendor::Intel).cloned(), wanted),
        Wanted::Any => Found::none(NoGpu::Unusable(lacks("code for OpenCL", "spirv64"))),
        Wanted::IntelGpus => Found::none(NoGpu::Absent(lacks("code for Intel's GPUs", "spirv64"))),
    };
    if can_use(Vendor::Nvidia) {
        match super::cuda::gpus() {
            Ok(gpus) => drop(found.gpus.splice(..0, gpus)),
            Err(why) => found.refusals.insert(0, why),
        }
    } else if found.gpus.is_empty() && has_nvidia_gpu() {
        found.refusals.push(NoGpu::Unusable(format!("there is an NVIDIA GPU, but {}", lacks("code for it", "sm_70"))));
    }
    found
}

/// Plain `cargo` has built this program.
#[cfg(not(omp_gpu))]
pub(crate) fn discover(choice: DeviceChoice) -> Found {
    let advice = |command| format!("this program has no GPU code; build it with `{command}`");
    Found::none(match choice {
        DeviceChoice::AlsoOpenCl => NoGpu::Unusable(advice("cargo omp build --arch spirv64")),
        _ if has_nvidia_gpu() => NoGpu::Unusable(format!("there is a GPU, but {}", advice("cargo omp build"))),
        _ => NoGpu::Absent(advice("cargo omp build")),
    })
}

/// The driver's control file tells of a GPU without the second that starting the driver takes.
fn has_nvidia_gpu() -> bool {
    Path::new("/dev/nvidiactl").exists() || env::var_os("OMPX_CUDA_DRIVER").is_some_and(|name| !name.is_empty())
}
