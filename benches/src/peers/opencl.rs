//! Launches the OpenCL peers straight through the driver, on the very data that our kernels read.

use std::ffi::{CString, c_void};
use std::fmt;
use std::path::PathBuf;
use std::ptr::{null, null_mut};

use anyhow::{Context, Result, ensure};
use omp::{Interop, omp};
use opencl_sys::cl_function_types::*;
use opencl_sys::*;

use super::{Library, Shape};

const SOURCE: &str = include_str!("../../peers/kernels.cl");

/// The loader's function whose type has this name.
macro_rules! function {
    ($library:expr, $type:ident) => {
        $library.function::<$type>(stringify!($type).trim_end_matches("_t"))?.context("a function is null")?
    };
}

fn check(status: cl_int, doing: &str) -> Result<()> {
    ensure!(status == CL_SUCCESS, "OpenCL cannot {doing} (error {status})");
    Ok(())
}

/// The default device, in the runtime's context.
pub struct OpenCl {
    pub is_gpu: bool,
    loader: Library,
    object: Interop,
    program: cl_program,
    set_pointer: clSetKernelArgMemPointerINTEL_t,
    enqueue: clEnqueueNDRangeKernel_t,
    finish: clFinish_t,
}

impl OpenCl {
    /// It compiles the peers, which round as our kernels do.
    pub fn open() -> Result<Self> {
        let named = std::env::var_os("OMPX_OPENCL_DRIVER").filter(|name| !name.is_empty());
        let loader = Library::open(&named.map_or("libOpenCL.so.1".into(), PathBuf::from))?;
        let mut object = Interop::NONE;
        omp!(interop init(targetsync: object));
        let handles = object.platform().zip(object.device_handle()).zip(object.device_context());
        let ((platform, device), context) = handles.context("the device is not OpenCL's")?;
        // SAFETY: each function has the type of its name, the handles are alive, and each buffer has the size given.
        unsafe {
            let describe = function!(loader, clGetDeviceInfo_t);
            let has = |what, bit: cl_bitfield| {
                let mut bits: cl_bitfield = 0;
                describe(device, what, size_of_val(&bits), (&raw mut bits).cast(), null_mut());
                bits & bit != 0
            };
            let is_intels = object.vendor() == Some("intel");
            let options = match is_intels || has(CL_DEVICE_SINGLE_FP_CONFIG, CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT) {
                true => c"-cl-std=CL3.0 -cl-uniform-work-group-size -cl-fp32-correctly-rounded-divide-sqrt",
                false => c"-cl-std=CL3.0 -cl-uniform-work-group-size",
            };
            let (mut text, read) = (SOURCE.as_ptr().cast(), function!(loader, clCreateProgramWithSource_t));
            let program = read(context, 1, &mut text, &SOURCE.len(), null_mut());
            let built = function!(loader, clBuildProgram_t)(program, 1, &device, options.as_ptr(), None, null_mut());
            let (mut log, ask) = (vec![0_u8; 1 << 16], function!(loader, clGetProgramBuildInfo_t));
            ask(program, device, CL_PROGRAM_BUILD_LOG, log.len(), log.as_mut_ptr().cast(), null_mut());
            check(built, &format!("compile the peers: {}", String::from_utf8_lossy(&log).trim_end_matches('\0')))?;
            let find = function!(loader, clGetExtensionFunctionAddressForPlatform_t);
            let set_pointer = find(platform, c"clSetKernelArgMemPointerINTEL".as_ptr());
            let set_pointer = std::mem::transmute::<*mut c_void, clSetKernelArgMemPointerINTEL_t>(set_pointer);
            let (enqueue, finish) = (loader.function("clEnqueueNDRangeKernel")?, loader.function("clFinish")?);
            Ok(Self {
                is_gpu: has(CL_DEVICE_TYPE, CL_DEVICE_TYPE_GPU),
                loader,
                object,
                program,
                set_pointer,
                enqueue,
                finish,
            })
        }
    }

    /// A launch of the kernel `name`. `arguments` follow its output.
    pub fn launch(&self, name: &str, shape: Shape, arguments: &[&dyn Argument]) -> Result<Launch<'_>> {
        let mut status = CL_SUCCESS;
        // SAFETY: the function has the type of its name, and the program is never released.
        let kernel = unsafe {
            function!(self.loader, clCreateKernel_t)(self.program, CString::new(name)?.as_ptr(), &raw mut status)
        };
        check(status, &format!("find `{name}`"))?;
        let launch = Launch { opencl: self, name: name.into(), kernel, shape };
        (1..).zip(arguments).try_for_each(|(index, &argument)| launch.set(index, argument))?;
        Ok(launch)
    }
}

pub enum Passed {
    Value(Vec<u8>),
    Address(*const c_void),
}

pub trait Argument {
    fn passed(&self) -> Result<Passed>;
}

/// Mapped data.
impl<T> Argument for Vec<T> {
    fn passed(&self) -> Result<Passed> {
        let address = omp::get_mapped_ptr(self.as_ptr(), omp::get_default_device())?;
        ensure!(!address.is_null(), "an argument is not mapped");
        Ok(Passed::Address(address.cast()))
    }
}

/// An `int` or a `uint`.
impl Argument for usize {
    fn passed(&self) -> Result<Passed> {
        Ok(Passed::Value(i32::try_from(*self)?.to_ne_bytes().into()))
    }
}

impl Argument for f32 {
    fn passed(&self) -> Result<Passed> {
        Ok(Passed::Value(self.to_ne_bytes().into()))
    }
}

impl Argument for f64 {
    fn passed(&self) -> Result<Passed> {
        Ok(Passed::Value(self.to_ne_bytes().into()))
    }
}

/// A kernel that has all of its arguments but the output.
pub struct Launch<'a> {
    opencl: &'a OpenCl,
    name: String,
    kernel: cl_kernel,
    shape: Shape,
}

impl Launch<'_> {
    fn set(&self, index: cl_uint, argument: &dyn Argument) -> Result<()> {
        let OpenCl { loader, set_pointer, .. } = self.opencl;
        // SAFETY: the function has the type of its name, and a value has the size given.
        let status = unsafe {
            match argument.passed()? {
                Passed::Value(it) => {
                    function!(loader, clSetKernelArg_t)(self.kernel, index, it.len(), it.as_ptr().cast())
                }
                Passed::Address(it) => set_pointer.context("a function is null")?(self.kernel, index, it),
            }
        };
        check(status, "set an argument")
    }

    /// Launches, and waits.
    pub fn run(&self, output: &dyn Argument) -> Result<()> {
        self.set(0, output)?;
        let OpenCl { object, enqueue, finish, .. } = self.opencl;
        let ((enqueue, finish), queue) = enqueue.zip(*finish).zip(object.targetsync()).context("a handle is null")?;
        let Shape { grid, block } = self.shape;
        let all = [0, 1, 2].map(|axis| grid[axis] * block[axis]);
        let axes = all.iter().rposition(|&extent| extent > 1).unwrap_or(0) as u32 + 1;
        // SAFETY: the arguments stay mapped until the race ends, and kernels reach only the device's memory.
        unsafe {
            let queued = enqueue(queue, self.kernel, axes, null(), all.as_ptr(), block.as_ptr(), 0, null(), null_mut());
            check(queued, "launch a peer").and_then(|()| check(finish(queue), "finish a peer"))
        }
    }
}

impl fmt::Display for Launch<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.name, self.shape)
    }
}
