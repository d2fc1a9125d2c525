//! The `interop` construct.

use std::ffi::c_void;
use std::{fmt, ptr};

use crate::backend::interop::{Foreign, ForeignStream, Handles};
use crate::base::error::{OrRaise, Result, Site};
use crate::device::Gpu;
use crate::mapping::Choice;

/// The runtime whose handles an [`Interop`] gives. Both of CUDA's take the same ones.
#[doc(alias = "omp_interop_fr_t")]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ForeignRuntime {
    /// CUDA's runtime API.
    #[doc(alias = "omp_ifr_cuda")]
    Cuda = 1,
    /// CUDA's driver API.
    #[doc(alias = "omp_ifr_cuda_driver")]
    CudaDriver = 2,
    /// OpenCL.
    #[doc(alias = "omp_ifr_opencl")]
    OpenCl = 3,
}

/// A device's handles, for libraries such as cuBLAS. The `interop` directive fills it.
///
/// Only a GPU has any. For another device it stays [`NONE`](Self::NONE), and each query gives `None`.
/// Dropping it does what `destroy` does.
///
/// ```
/// let mut object = omp::Interop::NONE;
/// omp::omp!(interop init(targetsync: object));
/// if let Some(stream) = object.targetsync() {
///     println!("a library can queue work on the stream {stream:p}");
/// }
/// omp::omp!(interop destroy(object));
/// assert!(object.is_none());
/// ```
#[doc(alias = "omp_interop_t", alias = "omp_get_interop_int", alias = "omp_get_interop_ptr")]
#[doc(alias = "omp_get_interop_str")]
#[derive(Default)]
pub struct Interop(Option<Opened>);

struct Opened {
    gpu: &'static dyn Foreign,
    runtime: ForeignRuntime,
    number: i32,
    handles: Handles,
    stream: Option<Box<dyn ForeignStream>>,
}

impl Interop {
    /// An object without handles.
    #[doc(alias = "omp_interop_none")]
    pub const NONE: Self = Self(None);

    /// Whether it has no handles.
    pub fn is_none(&self) -> bool {
        self.0.is_none()
    }

    /// The first runtime in `prefer_type` that the device has, or else [`Cuda`](ForeignRuntime::Cuda) or
    /// [`OpenCl`](ForeignRuntime::OpenCl).
    #[doc(alias = "omp_ipr_fr_id", alias = "omp_ipr_fr_name")]
    pub fn foreign_runtime(&self) -> Option<ForeignRuntime> {
        self.0.as_ref().map(|opened| opened.runtime)
    }

    /// The device's maker, as OpenMP spells it: `nvidia`, `intel` or `unknown`.
    #[doc(alias = "omp_ipr_vendor", alias = "omp_ipr_vendor_name")]
    pub fn vendor(&self) -> Option<&'static str> {
        Some(match self.0.as_ref()?.handles {
            Handles::Cuda { .. } => "nvidia",
            Handles::OpenCl { vendor, .. } => vendor,
        })
    }

    /// OpenMP's number for the device.
    #[doc(alias = "omp_ipr_device_num")]
    pub fn device_num(&self) -> Option<i32> {
        self.0.as_ref().map(|opened| opened.number)
    }

    /// OpenCL's `cl_platform_id`. CUDA has none.
    #[doc(alias = "omp_ipr_platform")]
    pub fn platform(&self) -> Option<*mut c_void> {
        match self.0.as_ref()?.handles {
            Handles::Cuda { .. } => None,
            Handles::OpenCl { platform, .. } => Some(ptr::with_exposed_provenance_mut(platform)),
        }
    }

    /// The `CUdevice`, which is also the argument of `cudaSetDevice`. OpenCL has a [pointer](Self::device_handle).
    #[doc(alias = "omp_ipr_device")]
    pub fn device(&self) -> Option<i32> {
        match self.0.as_ref()?.handles {
            Handles::Cuda { device, .. } => Some(device),
            Handles::OpenCl { .. } => None,
        }
    }

    /// OpenCL's `cl_device_id`. CUDA has an [integer](Self::device).
    #[doc(alias = "omp_ipr_device")]
    pub fn device_handle(&self) -> Option<*mut c_void> {
        match self.0.as_ref()?.handles {
            Handles::Cuda { .. } => None,
            Handles::OpenCl { device, .. } => Some(ptr::with_exposed_provenance_mut(device)),
        }
    }

    /// The `cl_context`, or the `CUcontext`: the device's primary one, which `init` and `use` make current on their
    /// thread.
    #[doc(alias = "omp_ipr_device_context")]
    pub fn device_context(&self) -> Option<*mut c_void> {
        let (Handles::Cuda { context, .. } | Handles::OpenCl { context, .. }) = self.0.as_ref()?.handles;
        Some(ptr::with_exposed_provenance_mut(context))
    }

    /// The object's own `CUstream`, `cudaStream_t` or `cl_command_queue`, if `init` asked for `targetsync`.
    #[doc(alias = "omp_ipr_targetsync")]
    pub fn targetsync(&self) -> Option<*mut c_void> {
        Some(self.0.as_ref()?.stream.as_ref()?.handle())
    }

    fn wait(&self) -> Result<()> {
        let Some(Opened { gpu, stream, .. }) = &self.0 else { return Ok(()) };
        gpu.enter()?;
        stream.iter().try_for_each(|stream| stream.wait())
    }
}

impl fmt::Debug for Interop {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some(Opened { runtime, number, .. }) = &self.0 else { return f.write_str("Interop::NONE") };
        let mut fields = f.debug_struct("Interop");
        fields.field("foreign_runtime", runtime).field("device_num", number);
        fields.field("targetsync", &self.targetsync()).finish_non_exhaustive()
    }
}

/// The modifiers of an `init` clause.
#[allow(missing_docs)]
pub struct InteropRequest {
    pub preferred: &'static [ForeignRuntime],
    pub targetsync: bool,
}

/// The `init` clause.
#[track_caller]
pub fn init_interop(site: &'static Site, choice: Choice, request: InteropRequest, object: &mut Interop) {
    let open = || {
        object.wait()?;
        let (target, _) = choice.resolve()?;
        let Some(gpu) = target.gpu().map(Gpu::foreign) else { return Ok(None) };
        let handles = gpu.enter()?;
        let offered: &[_] = match handles {
            Handles::Cuda { .. } => &[ForeignRuntime::Cuda, ForeignRuntime::CudaDriver],
            Handles::OpenCl { .. } => &[ForeignRuntime::OpenCl],
        };
        let runtime = *request.preferred.iter().find(|runtime| offered.contains(runtime)).unwrap_or(&offered[0]);
        let stream = request.targetsync.then(|| gpu.open_stream()).transpose()?;
        Ok(Some(Opened { gpu, runtime, number: target.number(), handles, stream }))
    };
    *object = Interop(open().or_raise(site));
    // Dropping the old handles may have made another device's context current.
    object.0.iter().try_for_each(|opened| opened.gpu.enter().map(drop)).or_raise(site);
}

/// The `use` clause.
#[track_caller]
pub fn use_interop(site: &'static Site, object: &Interop) {
    object.wait().or_raise(site);
}

/// The `destroy` clause.
#[track_caller]
pub fn destroy_interop(site: &'static Site, object: &mut Interop) {
    std::mem::take(object).wait().or_raise(site);
}
