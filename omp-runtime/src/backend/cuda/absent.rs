//! The back end of a program that plain `cargo` has built.

use std::env;
use std::path::Path;

use crate::backend::{Backend, NoGpu};

pub(super) fn gpus() -> Result<Vec<&'static dyn Backend>, NoGpu> {
    const ADVICE: &str = "this program has no GPU code; build it with `cargo omp build`";
    // The driver's control file tells of a GPU without the second that starting the driver takes.
    if Path::new("/dev/nvidiactl").exists() || env::var_os("OMPX_CUDA_DRIVER").is_some() {
        Err(NoGpu::Unusable(format!("there is a GPU, but {ADVICE}")))
    } else {
        Err(NoGpu::Absent(ADVICE.into()))
    }
}
