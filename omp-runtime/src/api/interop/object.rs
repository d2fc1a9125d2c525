//! The `interop` construct.

use std::ffi::c_void;
use std::{fmt, ptr};

use crate::backend::interop::{Foreign, ForeignStream};
use crate::base::error::{OrRaise, Result, Site};
use crate::device::Gpu;
use crate::mapping::Choice;

/// The runtime whose handles an [`Interop`] gives. Both take the same ones.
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
pub struct Interop(Option<Handles>);

struct Handles {
    gpu: &'static dyn Foreign,
    runtime: ForeignRuntime,
    number: i32,
    device: i32,
    context: usize,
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

    /// The first runtime in `prefer_type` that the device has, or else [`ForeignRuntime::Cuda`].
    #[doc(alias = "omp_ipr_fr_id", alias = "omp_ipr_fr_name")]
    pub fn foreign_runtime(&self) -> Option<ForeignRuntime> {
        self.0.as_ref().map(|handles| handles.runtime)
    }

    /// The device's maker, as OpenMP spells it: `nvidia`.
    #[doc(alias = "omp_ipr_vendor", alias = "omp_ipr_vendor_name")]
    pub fn vendor(&self) -> Option<&'static str> {
        self.0.as_ref().map(|_| "nvidia")
    }

    /// OpenMP's number for the device.
    #[doc(alias = "omp_ipr_device_num")]
    pub fn device_num(&self) -> Option<i32> {
        self.0.as_ref().map(|handles| handles.number)
    }

    /// The `CUdevice`, which is also the argument of `cudaSetDevice`.
    #[doc(alias = "omp_ipr_device")]
    pub fn device(&self) -> Option<i32> {
        self.0.as_ref().map(|handles| handles.device)
    }

    /// The `CUcontext`: the device's primary one, which `init` and `use` make current on their thread.
    #[doc(alias = "omp_ipr_device_context")]
    pub fn device_context(&self) -> Option<*mut c_void> {
        self.0.as_ref().map(|handles| ptr::with_exposed_provenance_mut(handles.context))
    }

    /// The object's own `CUstream` or `cudaStream_t`, if `init` asked for `targetsync`.
    #[doc(alias = "omp_ipr_targetsync")]
    pub fn targetsync(&self) -> Option<*mut c_void> {
        Some(self.0.as_ref()?.stream.as_ref()?.handle())
    }

    fn wait(&self) -> Result<()> {
        let Some(Handles { gpu, stream, .. }) = &self.0 else { return Ok(()) };
        gpu.enter()?;
        stream.iter().try_for_each(|stream| stream.wait())
    }
}

impl fmt::Debug for Interop {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some(Handles { runtime, number, .. }) = &self.0 else { return f.write_str("Interop::NONE") };
        let mut fields = f.debug_struct("Interop");
        fields.field("foreign_runtime", runtime).field("device_num", number);
        fields.field("targetsync", &self.targetsync()).finish_non_exhaustive()
    }
}

/// The modifiers of an `init` clause.
#[allow(missing_docs)]
pub struct InteropRequest {
    pub runtime: ForeignRuntime,
    pub targetsync: bool,
}

/// The `init` clause.
#[track_caller]
pub fn init_interop(site: &'static Site, choice: Choice, request: InteropRequest, object: &mut Interop) {
    let open = || {
        object.wait()?;
        let (target, _) = choice.resolve()?;
        let Some(gpu) = target.gpu().map(Gpu::foreign) else { return Ok(None) };
        let (device, context) = gpu.enter()?;
        let stream = request.targetsync.then(|| gpu.open_stream()).transpose()?;
        Ok(Some(Handles { gpu, runtime: request.runtime, number: target.number(), device, context, stream }))
    };
    *object = Interop(open().or_raise(site));
    // Dropping the old handles may have made another device's context current.
    object.0.iter().try_for_each(|handles| handles.gpu.enter().map(drop)).or_raise(site);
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
