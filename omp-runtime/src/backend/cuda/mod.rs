//! NVIDIA GPUs, through `cust`.

mod constants;
mod driver;
mod excerpt;
mod image;
mod interop;
mod operations;
mod pointers;
mod program;
mod symbols;

use std::collections::BTreeSet;
use std::sync::OnceLock;

use cust::context::Context;
use cust::device::DeviceAttribute;
use cust::module::Module;
use cust::{CudaApiVersion, CudaFlags, sys};
use omp_abi::image::{Image, Vendor};
use parking_lot::Mutex;

use self::driver::Checked;
use super::{Backend, Driver, Hardware, NoGpu};
use crate::base::error::{Error, ErrorKind, Result};

/// The first driver that reads the PTX which `cargo omp` writes.
const OLDEST_DRIVER: (i32, i32) = (11, 8);
const OLDEST_ARCHITECTURE: i32 = 7;

struct Cuda {
    hardware: Hardware,
    device: cust::device::Device,
    context: OnceLock<Result<Context>>,
    image: Option<Image<'static>>,
    module: OnceLock<Result<Module>>,
    /// The other contexts that it has asked to reach.
    peers: Mutex<BTreeSet<usize>>,
}

// SAFETY: the driver's handles may be used from any thread that has made the context current.
unsafe impl Send for Cuda {}
// SAFETY: the driver locks what its calls share.
unsafe impl Sync for Cuda {}

pub(super) fn gpus() -> Result<Vec<&'static dyn Backend>, NoGpu> {
    let unusable = |error: Error| NoGpu::Unusable(error.to_string());
    driver::open()?;
    cust::init(CudaFlags::empty()).check("start").map_err(|error| match driver::last_code() {
        driver::NO_DEVICE => NoGpu::Absent(error.to_string()),
        _ => unusable(error),
    })?;
    let version = CudaApiVersion::get().check("tell its version").map_err(unusable)?;
    let (major, minor) = (version.major(), version.minor());
    if (major, minor) < OLDEST_DRIVER {
        let (needed_major, needed_minor) = OLDEST_DRIVER;
        return Err(NoGpu::Unusable(format!(
            "the driver supports CUDA {major}.{minor}, but {needed_major}.{needed_minor} is needed"
        )));
    }
    let (mut found, mut refusal) = (Vec::<&dyn Backend>::new(), NoGpu::Absent("the CUDA driver has no device".into()));
    for ordinal in 0..cust::device::Device::num_devices().check("count its devices").map_err(unusable)? {
        match Cuda::new(ordinal) {
            Ok(cuda) => found.push(Box::leak(Box::new(cuda))),
            Err(error) => refusal = unusable(error),
        }
    }
    if found.is_empty() { Err(refusal) } else { Ok(found) }
}

impl Cuda {
    fn new(ordinal: u32) -> Result<Self> {
        let device = cust::device::Device::get_device(ordinal).check("open a device")?;
        let name = device.name().check("name a device")?;
        let attribute = |attribute| device.get_attribute(attribute).check("describe a device");
        let major = attribute(DeviceAttribute::ComputeCapabilityMajor)?;
        if major < OLDEST_ARCHITECTURE {
            let cause = format!("{name} has compute capability {major}, but {OLDEST_ARCHITECTURE} is needed");
            return Err(Error::new(ErrorKind::NoDevice, cause));
        }
        let mut most_team_memory = 0;
        let opt_in = sys::CUdevice_attribute::CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN;
        // SAFETY: it writes one integer.
        unsafe { sys::cuDeviceGetAttribute(&raw mut most_team_memory, opt_in, device.as_raw()) }
            .check("describe a device")?;
        let capability = 10 * major + attribute(DeviceAttribute::ComputeCapabilityMinor)?;
        let image = image::choose(omp_abi::image::linked(), capability);
        let hardware = Hardware {
            kind: "cuda",
            driver: Driver(0),
            name,
            architecture: Vendor::Nvidia.architecture(),
            instruction_set: image.as_ref().map_or("", |image| image.arch),
            memory: device.total_memory().check("describe a device")?,
            processors: attribute(DeviceAttribute::MultiprocessorCount)? as usize,
            warp: 32,
            resident_threads: attribute(DeviceAttribute::MaxThreadsPerMultiprocessor)? as usize,
            resident_teams: 32,
            usual_team_memory: 48 << 10,
            most_team_memory: most_team_memory as usize,
            reaches_host_memory: attribute(DeviceAttribute::PageableMemoryAccess)? != 0,
            has_host_atomics: attribute(DeviceAttribute::HostNativeAtomicSupported)? != 0,
            pins_host_memory: true,
        };
        Ok(Self { hardware, device, context: OnceLock::new(), image, module: OnceLock::new(), peers: Mutex::default() })
    }

    /// The device's primary context, which other libraries use too.
    fn context(&self) -> Result<&Context> {
        self.context.get_or_init(|| Context::new(self.device).check("make a context")).as_ref().map_err(Error::clone)
    }

    fn attribute(&self, attribute: DeviceAttribute) -> Result<i32> {
        self.device.get_attribute(attribute).check("describe a device")
    }
}
