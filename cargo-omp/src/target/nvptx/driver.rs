//! Asks the CUDA driver what this machine has.

use std::env;
use std::ffi::{CStr, OsStr, c_int};

use anyhow::{Context, Result, ensure};
use libloading::Library;

use crate::target::Row;

pub fn report() -> Vec<Row> {
    let library = env::var_os("OMPX_CUDA_DRIVER").unwrap_or_else(|| "libcuda.so.1".into());
    let absent = |reason| {
        vec![("driver".to_owned(), format!("{reason:#}; without another device, regions will run on the host"))]
    };
    driver_and_devices(&library).unwrap_or_else(absent)
}

fn driver_and_devices(library: &OsStr) -> Result<Vec<Row>> {
    let driver = Driver::open(library)?;
    let version = driver.query("cuDriverGetVersion")?;
    let version = format!("{}, CUDA {}.{}", library.display(), version / 1000, version % 1000 / 10);
    let mut rows = vec![("driver".to_owned(), version)];
    for ordinal in 0..driver.query("cuDeviceGetCount")? {
        rows.push((format!("device {ordinal}"), driver.describe(ordinal)?));
    }
    Ok(rows)
}

/// The few calls of the CUDA driver API that describe a machine.
struct Driver(Library);

/// Calls a function of the driver, whose parameters have the given types.
macro_rules! call {
    ($driver:expr, $name:expr, $($argument:expr => $type:ty),*) => {{
        let function = $driver.0.get::<unsafe extern "C" fn($($type),*) -> c_int>($name)?;
        let code = function($($argument),*);
        ensure!(code == 0, "{} failed with CUDA error {code}", $name);
    }};
}

impl Driver {
    fn open(library: &OsStr) -> Result<Self> {
        // SAFETY: the library is the CUDA driver, or one that the user has put in its place.
        let driver = unsafe { Library::new(library) }
            .map(Self)
            .ok()
            .with_context(|| format!("cannot load {}", library.display()))?;
        // SAFETY: the signature is that of `cuda.h`.
        unsafe { call!(driver, "cuInit", 0 => u32) };
        Ok(driver)
    }

    fn query(&self, function: &str) -> Result<c_int> {
        let mut value = 0;
        // SAFETY: both callers name a function that writes one `int`.
        unsafe { call!(self, function, &mut value => *mut c_int) };
        Ok(value)
    }

    fn describe(&self, ordinal: c_int) -> Result<String> {
        const MULTIPROCESSORS: c_int = 16;
        const CAPABILITY_MAJOR: c_int = 75;
        const CAPABILITY_MINOR: c_int = 76;

        let (mut device, mut name, mut bytes) = (0, [0u8; 256], 0);
        // SAFETY: the signatures are those of `cuda.h`, and each pointer has room for its result.
        unsafe {
            call!(self, "cuDeviceGet", &mut device => *mut c_int, ordinal => c_int);
            call!(self, "cuDeviceGetName", name.as_mut_ptr() => *mut u8, 255 => c_int, device => c_int);
            call!(self, "cuDeviceTotalMem_v2", &mut bytes => *mut usize, device => c_int);
        }
        let attribute = |attribute| {
            let mut value = 0;
            // SAFETY: as above.
            unsafe {
                call!(self, "cuDeviceGetAttribute", &mut value => *mut c_int, attribute => c_int, device => c_int)
            };
            Ok(value)
        };
        Ok(format!(
            "{}, sm_{}{}, {} multiprocessors, {} MiB",
            CStr::from_bytes_until_nul(&name)?.to_string_lossy(),
            attribute(CAPABILITY_MAJOR)?,
            attribute(CAPABILITY_MINOR)?,
            attribute(MULTIPROCESSORS)?,
            bytes >> 20,
        ))
    }
}
