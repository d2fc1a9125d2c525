//! The controls of `cuda-sim`. A test that uses them runs [`in_own_process`](crate::in_own_process).

use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::mem::transmute_copy;

unsafe extern "C" {
    fn dlopen(path: *const c_char, flags: c_int) -> *mut c_void;
    fn dlsym(library: *mut c_void, name: *const c_char) -> *mut c_void;
}

/// # Safety
///
/// `F` is the function's pointer type.
unsafe fn control<F>(name: &CStr) -> F {
    const RTLD_NOW: c_int = 2;
    let path = std::env::var("OMPX_CUDA_DRIVER").expect("this test needs cuda-sim; skip `sim` on a GPU");
    // SAFETY: it is the library that the runtime loads, and the caller knows the type.
    unsafe {
        let function = dlsym(dlopen(CString::new(path).unwrap().as_ptr(), RTLD_NOW), name.as_ptr());
        assert!(!function.is_null(), "OMPX_CUDA_DRIVER does not name cuda-sim");
        transmute_copy(&function)
    }
}

/// The calls of a driver function so far, or the live `allocations`, or the `instructions` run.
pub fn count(what: &CStr) -> u64 {
    // SAFETY: that is its signature.
    unsafe { control::<unsafe extern "C" fn(*const c_char) -> u64>(c"cudaSimCount")(what.as_ptr()) }
}

/// The driver functions that were called since this one last was, in their order.
pub fn take_calls() -> Vec<String> {
    let mut names = vec![0; 1 << 16];
    // SAFETY: that is its signature, and the buffer has that length.
    let len = unsafe {
        control::<unsafe extern "C" fn(*mut u8, usize) -> usize>(c"cudaSimTakeCalls")(names.as_mut_ptr(), names.len())
    };
    str::from_utf8(&names[..len]).unwrap().split_whitespace().map(str::to_owned).collect()
}

/// Makes the next call of a driver function fail with this `CUresult`.
pub fn fail_next(function: &CStr, code: c_int) {
    // SAFETY: that is its signature.
    unsafe { control::<unsafe extern "C" fn(*const c_char, u64, c_int)>(c"cudaSimFail")(function.as_ptr(), 0, code) }
}
