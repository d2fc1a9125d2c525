//! Intel GPUs, and any other OpenCL device that takes SPIR-V and has unified shared memory.
//!
//! The `opencl-sys` crate gives the types of OpenCL's functions. The wrappers that are built on it cannot call an
//! extension's, and all memory here is an extension's.

mod device;
mod driver;
mod interop;
mod memory;
mod operations;
mod program;
mod queues;

use std::ptr;
use std::sync::OnceLock;
use std::sync::atomic::AtomicUsize;

use omp_abi::image::Image;
use omp_abi::spirv::Program;
use opencl_sys::{CL_CONTEXT_PLATFORM, CL_DEVICE_TYPE_ALL, cl_context, cl_platform_id};

use self::device::Device;
use self::driver::{Core, Usm};
use self::queues::Queues;
use super::{Backend, Driver, Found, Hardware, NoGpu};
use crate::base::error::{Error, Result};

/// Which devices to take.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Wanted {
    IntelGpus,
    Any,
}

/// One driver. Its devices have one context, so that they share events and pinned memory.
struct Platform {
    core: &'static Core,
    usm: Usm,
    id: cl_platform_id,
    devices: Vec<Device>,
    context: OnceLock<Result<cl_context>>,
}

struct OpenCl {
    hardware: Hardware,
    platform: &'static Platform,
    device: Device,
    code: Option<&'static Code>,
    /// Where the program's variables lie.
    data: OnceLock<Result<usize>>,
    queues: Queues,
    /// OpenCL does not tell how much memory is free.
    allocated_bytes: AtomicUsize,
}

// SAFETY: OpenCL's objects belong to no thread.
unsafe impl Send for OpenCl {}
// SAFETY: all of its calls are thread-safe but those that change a kernel, which has a lock.
unsafe impl Sync for OpenCl {}

struct Code {
    image: Image<'static>,
    program: Program<'static>,
}

/// The devices that can run `image`: discrete GPUs first, then integrated ones, and then the rest.
pub(super) fn discover(image: Option<Image<'static>>, wanted: Wanted) -> Found {
    let missing = |why| if wanted == Wanted::Any { NoGpu::Unusable(why) } else { NoGpu::Absent(why) };
    let core = match Core::open() {
        Ok(core) => core,
        Err(NoGpu::Absent(why)) => return Found::none(missing(why)),
        Err(unusable) => return Found::none(unusable),
    };
    let code = image.map(|image| {
        let program = Program::decode(image.code).expect("the linker has this version of the contract");
        &*Box::leak(Box::new(Code { image, program }))
    });
    let (mut found, mut refusals, mut unfit) = (Vec::new(), Vec::new(), Vec::new());
    // SAFETY: a list passes a buffer with its length.
    for id in driver::list(|len, ids, count| unsafe { (core.clGetPlatformIDs)(len, ids, count) }) {
        // SAFETY: as above.
        let ids =
            driver::list(|len, ids, count| unsafe { (core.clGetDeviceIDs)(id, CL_DEVICE_TYPE_ALL, len, ids, count) });
        let mut devices = Vec::new();
        for device in ids.into_iter().map(|id| Device { core, id }) {
            let is_intel_gpu = device.is_gpu() && device.is_intels();
            if !is_intel_gpu && wanted == Wanted::IntelGpus {
                continue;
            }
            match device.takes_programs().map(|()| code.map_or(Ok(()), |code| device.suits(&code.program))) {
                Ok(Ok(())) => devices.push(device),
                // Other vendors' drivers are installed for other programs, which is no news to their user.
                Err(why) if !is_intel_gpu => unfit.push(why),
                Ok(Err(why)) | Err(why) => refusals.push(NoGpu::Unusable(why)),
            }
        }
        match Usm::of(core, id) {
            _ if devices.is_empty() => {}
            Ok(usm) => {
                let platform = &*Box::leak(Box::new(Platform { core, usm, id, devices, context: OnceLock::new() }));
                found.extend(platform.devices.iter().map(|&device| OpenCl::new(platform, device, code)));
            }
            Err(name) => refusals.push(NoGpu::Unusable(format!("the driver of {} lacks `{name}`", devices[0].name()))),
        }
    }
    if found.is_empty() && refusals.is_empty() {
        refusals.push(missing(match wanted {
            Wanted::IntelGpus => "OpenCL has no Intel GPU".into(),
            Wanted::Any if unfit.is_empty() => "OpenCL has no device".into(),
            Wanted::Any => unfit.join("; "),
        }));
    }
    found.sort_by_key(|it| (!it.device.is_gpu(), it.device.is_integrated()));
    Found { gpus: found.into_iter().map(|it| &*Box::leak(Box::new(it)) as &dyn Backend).collect(), refusals }
}

impl Platform {
    fn context(&self) -> Result<cl_context> {
        let create = || {
            let properties = [CL_CONTEXT_PLATFORM, self.id.expose_provenance().cast_signed(), 0];
            let ids: Vec<_> = self.devices.iter().map(|device| device.id).collect();
            // SAFETY: the properties end with 0, and the list has that many devices of this platform.
            driver::create("make a context", |code| unsafe {
                (self.core.clCreateContext)(
                    properties.as_ptr(),
                    ids.len() as u32,
                    ids.as_ptr(),
                    None,
                    ptr::null_mut(),
                    code,
                )
            })
        };
        self.context.get_or_init(create).as_ref().copied().map_err(Error::clone)
    }
}

impl OpenCl {
    fn new(platform: &'static Platform, device: Device, code: Option<&'static Code>) -> Self {
        Self {
            hardware: device.hardware(Driver(platform.id.addr())),
            platform,
            device,
            code,
            data: OnceLock::new(),
            queues: Queues::default(),
            allocated_bytes: AtomicUsize::new(0),
        }
    }
}
