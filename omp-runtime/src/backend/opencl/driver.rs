//! Opens OpenCL at run time, so that one binary starts on machines with and without it.

#![allow(non_snake_case, reason = "the functions keep the specification's names")]

use std::ffi::{CStr, CString, c_void};
use std::sync::LazyLock;
use std::{mem, ptr};

use libloading::Library;
use opencl_sys::cl_function_types::*;
use opencl_sys::*;

use crate::backend::{NoGpu, library};
use crate::base::error::{Error, ErrorKind, Result};

/// `opencl-sys` spells each function's type as an `Option`.
pub(super) trait Nullable {
    type Function;
}

impl<F> Nullable for Option<F> {
    type Function = F;
}

macro_rules! functions {
    ($(#[$doc:meta])* $table:ident { $($name:ident: $type:ty,)* }) => {
        $(#[$doc])*
        pub(super) struct $table {
            $(pub $name: <$type as Nullable>::Function,)*
        }

        impl $table {
            /// The error is the name of a function that is missing.
            ///
            /// # Safety
            ///
            /// `address_of` gives null, or the function that OpenCL means by the name.
            unsafe fn find(address_of: impl Fn(&CStr) -> *mut c_void) -> Result<Self, &'static str> {
                let address_of = |name| address_of(&CString::new(name).expect("a name has no NUL"));
                Ok(Self {$(
                    // SAFETY: null is `None`, and any other address has the type that goes with its name.
                    $name: unsafe { mem::transmute::<*mut c_void, $type>(address_of(stringify!($name))) }
                        .ok_or(stringify!($name))?,
                )*})
            }
        }
    };
}

functions! {
    /// What the loader exports, and passes on to the driver that a handle belongs to.
    Core {
        clBuildProgram: clBuildProgram_t,
        clCreateBuffer: clCreateBuffer_t,
        clCreateCommandQueueWithProperties: clCreateCommandQueueWithProperties_t,
        clCreateContext: clCreateContext_t,
        clCreateKernel: clCreateKernel_t,
        clCreateProgramWithIL: clCreateProgramWithIL_t,
        clEnqueueBarrierWithWaitList: clEnqueueBarrierWithWaitList_t,
        clEnqueueMarkerWithWaitList: clEnqueueMarkerWithWaitList_t,
        clEnqueueNDRangeKernel: clEnqueueNDRangeKernel_t,
        clFinish: clFinish_t,
        clFlush: clFlush_t,
        clGetDeviceIDs: clGetDeviceIDs_t,
        clGetDeviceInfo: clGetDeviceInfo_t,
        clGetEventInfo: clGetEventInfo_t,
        clGetExtensionFunctionAddressForPlatform: clGetExtensionFunctionAddressForPlatform_t,
        clGetKernelWorkGroupInfo: clGetKernelWorkGroupInfo_t,
        clGetPlatformIDs: clGetPlatformIDs_t,
        clGetProgramBuildInfo: clGetProgramBuildInfo_t,
        clReleaseCommandQueue: clReleaseCommandQueue_t,
        clReleaseEvent: clReleaseEvent_t,
        clReleaseMemObject: clReleaseMemObject_t,
        clReleaseProgram: clReleaseProgram_t,
        clSetKernelArg: clSetKernelArg_t,
        clSetKernelExecInfo: clSetKernelExecInfo_t,
        clWaitForEvents: clWaitForEvents_t,
    }
}

functions! {
    /// `cl_intel_unified_shared_memory`, which each driver exports for itself.
    Usm {
        clDeviceMemAllocINTEL: clDeviceMemAllocINTEL_t,
        clEnqueueMemFillINTEL: clEnqueueMemFillINTEL_t,
        clEnqueueMemcpyINTEL: clEnqueueMemcpyINTEL_t,
        clGetMemAllocInfoINTEL: clGetMemAllocInfoINTEL_t,
        clHostMemAllocINTEL: clHostMemAllocINTEL_t,
        clMemBlockingFreeINTEL: clMemBlockingFreeINTEL_t,
        clSetKernelArgMemPointerINTEL: clSetKernelArgMemPointerINTEL_t,
        clSharedMemAllocINTEL: clSharedMemAllocINTEL_t,
    }
}

impl Core {
    pub fn open() -> Result<&'static Self, NoGpu> {
        static LOADER: LazyLock<Result<Core, NoGpu>> = LazyLock::new(|| {
            let loader: &Library =
                Box::leak(Box::new(library::open("OpenCL", "OMPX_OPENCL_DRIVER", "libOpenCL.so.1")?));
            // SAFETY: the loader exports OpenCL's functions by their names, and stays loaded.
            let core = unsafe { Core::find(|name| loader.get(name).map_or(ptr::null_mut(), |symbol| *symbol)) };
            core.map_err(|name| NoGpu::Unusable(format!("the OpenCL loader is too old: it lacks `{name}`")))
        });
        LOADER.as_ref().map_err(NoGpu::clone)
    }
}

impl Usm {
    pub fn of(core: &Core, platform: cl_platform_id) -> Result<Self, &'static str> {
        // SAFETY: that is how a platform gives out the functions of its extensions.
        unsafe { Self::find(|name| (core.clGetExtensionFunctionAddressForPlatform)(platform, name.as_ptr())) }
    }
}

/// The outcome of a call.
pub(super) trait Checked {
    /// `doing` completes "the driver cannot …".
    fn check(self, doing: &str) -> Result<()>;
}

impl Checked for cl_int {
    #[inline]
    fn check(self, doing: &str) -> Result<()> {
        if self == CL_SUCCESS { Ok(()) } else { Err(failure(self, doing)) }
    }
}

#[cold]
pub(super) fn failure(code: cl_int, doing: &str) -> Error {
    let (kind, text) = match code {
        CL_MEM_OBJECT_ALLOCATION_FAILURE => (ErrorKind::OutOfMemory, "out of memory"),
        CL_OUT_OF_HOST_MEMORY => (ErrorKind::OutOfMemory, "out of host memory"),
        CL_OUT_OF_RESOURCES => (ErrorKind::Driver, "out of resources"),
        CL_DEVICE_NOT_AVAILABLE => (ErrorKind::Driver, "the device is not available"),
        CL_COMPILER_NOT_AVAILABLE => (ErrorKind::Driver, "it has no compiler"),
        CL_BUILD_PROGRAM_FAILURE => (ErrorKind::Driver, "its compiler failed"),
        CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST => (ErrorKind::Driver, "earlier work failed"),
        CL_INVALID_WORK_GROUP_SIZE | CL_INVALID_WORK_ITEM_SIZE => (ErrorKind::Limit, "the team is too large"),
        _ => (ErrorKind::Driver, "it refuses the call"),
    };
    Error::new(kind, format!("the OpenCL driver cannot {doing}: {text} (error {code})"))
}

/// The handle that `call` returns, if it leaves no error in the place that it is given.
pub(super) fn create<T>(doing: &str, call: impl FnOnce(*mut cl_int) -> T) -> Result<T> {
    let mut code = CL_SUCCESS;
    let handle = call(&raw mut code);
    code.check(doing).map(|()| handle)
}

/// One of the `clGet*Info` functions, with all but its last three arguments given.
pub(super) trait Query: Fn(usize, *mut c_void, *mut usize) -> cl_int + Sized {
    /// An integer or a handle of at most 64 bits; `None` if the driver does not know the question.
    fn number(self) -> Option<usize> {
        let mut bytes = self.bytes().filter(|bytes| bytes.len() <= size_of::<usize>())?;
        bytes.resize(size_of::<usize>(), 0);
        bytes.first_chunk().copied().map(usize::from_le_bytes)
    }

    fn sizes(self) -> Option<Vec<usize>> {
        Some(self.bytes()?.as_chunks().0.iter().copied().map(usize::from_le_bytes).collect())
    }

    fn text(self) -> String {
        let bytes = self.bytes().unwrap_or_default();
        CStr::from_bytes_until_nul(&bytes).unwrap_or_default().to_string_lossy().trim().to_owned()
    }

    fn bytes(self) -> Option<Vec<u8>> {
        let mut len = 0;
        (self(0, ptr::null_mut(), &raw mut len) == CL_SUCCESS).then_some(())?;
        let mut bytes = vec![0_u8; len];
        (self(len, bytes.as_mut_ptr().cast(), ptr::null_mut()) == CL_SUCCESS).then_some(bytes)
    }
}

impl<F: Fn(usize, *mut c_void, *mut usize) -> cl_int> Query for F {}

/// The handles that `clGetPlatformIDs` or `clGetDeviceIDs` gives, for which having none is an error.
pub(super) fn list(call: impl Fn(cl_uint, *mut *mut c_void, *mut cl_uint) -> cl_int) -> Vec<*mut c_void> {
    let mut count = 0;
    call(0, ptr::null_mut(), &raw mut count);
    let mut handles = vec![ptr::null_mut(); count as usize];
    if count > 0 && call(count, handles.as_mut_ptr(), ptr::null_mut()) == CL_SUCCESS { handles } else { Vec::new() }
}

/// One reference to an object of the driver's, which is released on drop.
pub(super) struct Owned {
    pub handle: *mut c_void,
    release: unsafe extern "C" fn(*mut c_void) -> cl_int,
}

// SAFETY: OpenCL's objects belong to no thread.
unsafe impl Send for Owned {}
// SAFETY: all calls are thread-safe, but for those that change a kernel, which is never an `Owned`.
unsafe impl Sync for Owned {}

impl Owned {
    /// # Safety
    ///
    /// The caller gives up its reference to `handle`, and `release` is the function for its kind.
    pub unsafe fn new(handle: *mut c_void, release: unsafe extern "C" fn(*mut c_void) -> cl_int) -> Self {
        Self { handle, release }
    }
}

impl Drop for Owned {
    fn drop(&mut self) {
        // SAFETY: it holds a reference. The driver keeps an object for as long as queued work needs it.
        unsafe { (self.release)(self.handle) };
    }
}
