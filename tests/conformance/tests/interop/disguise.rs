//! An OpenCL library that passes each call on to the loader, but calls every device an Intel GPU, and refuses the
//! launches in which a GPU would fault. `DISGUISE_LACKS` names an extension to hide, and `DISGUISE_VERSION` replaces the version.

use std::ffi::{CStr, c_char, c_void};
use std::sync::Mutex;
use std::{env, mem, ptr, slice};

type Handle = usize;

const TYPE: u32 = 0x1000;
const VENDOR_ID: u32 = 0x1001;
const VERSION: u32 = 0x102f;
const EXTENSIONS: u32 = 0x1030;
const SHARED_MEMORY: u32 = 0x4192;
const SYSTEM_MEMORY: u32 = 0x4194;
/// To host, device and shared memory.
const INDIRECT_ACCESS: [u32; 3] = [0x4200, 0x4201, 0x4202];
const INVALID_OPERATION: i32 = -59;

static GRANTED: Mutex<Vec<(Handle, u32)>> = Mutex::new(Vec::new());

unsafe extern "C" {
    fn dlsym(library: *mut c_void, name: *const c_char) -> *mut c_void;
}

/// # Safety
///
/// `F` is the function's pointer type.
unsafe fn of_loader<F>(name: &CStr) -> F {
    const RTLD_NEXT: *mut c_void = ptr::without_provenance_mut(usize::MAX);
    // SAFETY: the loader is the next library, and the caller knows the type.
    unsafe { mem::transmute_copy(&dlsym(RTLD_NEXT, name.as_ptr())) }
}

/// Exports a function of OpenCL's, whose body has the loader's as the closure that it names.
macro_rules! intercept {
    ($(fn $name:ident($($parameter:ident: $type:ty),*) |$real:ident| $body:block)*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name($($parameter: $type),*) -> i32 {
            let name = CStr::from_bytes_with_nul(concat!(stringify!($name), "\0").as_bytes()).unwrap();
            // SAFETY: it has this function's type, and the same contract.
            let $real = || unsafe { of_loader::<unsafe extern "C" fn($($type),*) -> i32>(name)($($parameter),*) };
            $body
        }
    )*};
}

intercept! {
    fn clGetDeviceInfo(device: Handle, what: u32, len: usize, value: *mut u8, needed: *mut usize) |real| {
        let code = real();
        if code != 0 || value.is_null() {
            return code;
        }
        // SAFETY: the driver has just filled it.
        let value = unsafe { slice::from_raw_parts_mut(value, len) };
        match (what, env::var("DISGUISE_LACKS")) {
            (TYPE, _) => value[..8].copy_from_slice(&4_u64.to_ne_bytes()),
            (VENDOR_ID, _) => value[..4].copy_from_slice(&0x8086_u32.to_ne_bytes()),
            // Access and atomics, but none beside the host's.
            (SHARED_MEMORY, _) => value[..8].copy_from_slice(&3_u64.to_ne_bytes()),
            (SYSTEM_MEMORY, _) => value.fill(0),
            (VERSION, _) if let Ok(version) = env::var("DISGUISE_VERSION") => {
                value.fill(0);
                value[..version.len()].copy_from_slice(version.as_bytes());
            }
            (EXTENSIONS, Ok(hidden)) => {
                let start = String::from_utf8_lossy(value).find(&hidden).unwrap();
                value[start..start + hidden.len()].fill(b' ');
            }
            _ => {}
        }
        code
    }

    fn clSetKernelExecInfo(kernel: Handle, what: u32, len: usize, value: *const u32) |real| {
        // SAFETY: each value has at least the size of a `cl_bool`.
        GRANTED.lock().unwrap().extend((unsafe { *value } != 0).then_some((kernel, what)));
        real()
    }

    fn clEnqueueNDRangeKernel(
        queue: Handle, kernel: Handle, axes: u32, offset: *const usize, global: *const usize, local: *const usize,
        waits: u32, list: *const Handle, event: *mut Handle
    ) |real| {
        let may_follow_pointers = INDIRECT_ACCESS.iter().all(|&kind| GRANTED.lock().unwrap().contains(&(kernel, kind)));
        if may_follow_pointers { real() } else { INVALID_OPERATION }
    }
}
