//! Asks the OpenCL drivers what this machine has.

use std::ffi::{CStr, c_void};
use std::{env, ptr};

use anyhow::{Context, Result, ensure};
use libloading::Library;
use omp_abi::spirv::{has_sub_groups, missing_settings};

use crate::target::Row;

const LOADER: &str = "libOpenCL.so.1";
const SHARED_MEMORY: &str = "cl_intel_unified_shared_memory";

const ANY_DEVICE: u64 = 0xffff_ffff;
const GPU: u8 = 1 << 2;
const TYPE: u32 = 0x1000;
const NAME: u32 = 0x102b;
const DRIVER_VERSION: u32 = 0x102d;
const VERSION: u32 = 0x102f;
const EXTENSIONS: u32 = 0x1030;
const IL_VERSION: u32 = 0x105b;

type Handle = *mut c_void;

pub fn report() -> Vec<Row> {
    let help = "for an Intel GPU install `intel-opencl-icd` and `ocl-icd-libopencl1`";
    let lines = devices().unwrap_or_else(|reason| vec![format!("{reason:#}; {help}")]);
    lines.into_iter().map(|line| ("OpenCL".to_owned(), line)).collect()
}

fn devices() -> Result<Vec<String>> {
    let name = env::var_os("OMPX_OPENCL_DRIVER").filter(|name| !name.is_empty()).unwrap_or_else(|| LOADER.into());
    // SAFETY: the library is OpenCL's loader.
    let loader = unsafe { Library::new(&name) }.ok().with_context(|| format!("cannot load {}", name.display()))?;
    // It is never unloaded, since drivers leave threads running.
    let loader = Box::leak(Box::new(loader));
    // SAFETY: the signatures are those of `cl.h`.
    let (get_platforms, get_devices, get_info) = unsafe {
        (
            loader.get::<unsafe extern "C" fn(u32, *mut Handle, *mut u32) -> i32>("clGetPlatformIDs")?,
            loader.get::<unsafe extern "C" fn(Handle, u64, u32, *mut Handle, *mut u32) -> i32>("clGetDeviceIDs")?,
            loader.get::<unsafe extern "C" fn(Handle, u32, usize, *mut u8, *mut usize) -> i32>("clGetDeviceInfo")?,
        )
    };
    // SAFETY: `list` gives room for that many handles, and for their count.
    let platforms = list(|room, handles, count| unsafe { get_platforms(room, handles, count) });
    // SAFETY: as above, and the platform is the loader's.
    let devices_of =
        |platform| list(|room, handles, count| unsafe { get_devices(platform, ANY_DEVICE, room, handles, count) });
    let info = |device, what| {
        let mut bytes = vec![0; 1 << 14];
        // SAFETY: the buffer has that size. It stays zero if the driver has no answer.
        unsafe { get_info(device, what, bytes.len(), bytes.as_mut_ptr(), ptr::null_mut()) };
        bytes
    };
    let devices: Vec<_> =
        platforms.into_iter().flat_map(devices_of).map(|device| describe(|what| info(device, what))).collect();
    ensure!(!devices.is_empty(), "no driver has a device");
    Ok(devices)
}

/// Empty if the call fails.
fn list(call: impl Fn(u32, *mut Handle, *mut u32) -> i32) -> Vec<Handle> {
    let (mut handles, mut count) = (vec![ptr::null_mut(); 64], 0);
    let code = call(handles.len() as u32, handles.as_mut_ptr(), &mut count);
    handles.truncate(if code == 0 { count as usize } else { 0 });
    handles
}

fn describe(info: impl Fn(u32) -> Vec<u8>) -> String {
    let text = |what| CStr::from_bytes_until_nul(&info(what)).unwrap_or_default().to_string_lossy().trim().to_owned();
    let has = |extension| text(EXTENSIONS).split(' ').any(|it| it == extension);
    let settings = missing_settings(&text(VERSION));
    let remarks = [
        (!text(IL_VERSION).contains("SPIR-V"), "; unusable without SPIR-V".to_owned()),
        (!has(SHARED_MEMORY), format!("; unusable without {SHARED_MEMORY}")),
        (settings.is_some(), format!("; unusable without {}", settings.unwrap_or_default())),
        (!has_sub_groups(&text(VERSION), &text(EXTENSIONS)), "; build for it with OMPX_SUB_GROUPS=none".to_owned()),
        (!has("cl_khr_fp64"), "; no f64".to_owned()),
        (info(TYPE)[0] & GPU == 0, "; no GPU, so it needs OMPX_DEVICES=opencl".to_owned()),
    ];
    let remarks: String = remarks.into_iter().filter(|(applies, _)| *applies).map(|(_, remark)| remark).collect();
    format!("{}, driver {}{remarks}", text(NAME), text(DRIVER_VERSION))
}
