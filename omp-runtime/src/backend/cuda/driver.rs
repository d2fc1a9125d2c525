//! Opens the driver at run time, so that one binary starts on machines with and without one.

use std::cell::Cell;
use std::ffi::{CStr, c_char, c_void};
use std::ptr;
use std::sync::LazyLock;

use cust::error::CudaResult;
use cust::sys::CUresult;
use libloading::Library;

use crate::backend::{NoGpu, library};
use crate::base::error::{Error, ErrorKind, Result};

pub(super) const OUT_OF_MEMORY: i32 = 2;
pub(super) const NO_DEVICE: i32 = 100;
pub(super) const NO_CONTEXT: i32 = 201;
const NOT_FOUND: i32 = 500;

/// Whoever calls the driver first opens it, which may be the program's own use of `cust`.
static DRIVER: LazyLock<Result<Library, NoGpu>> =
    LazyLock::new(|| library::open("CUDA", "OMPX_CUDA_DRIVER", "libcuda.so.1"));

thread_local! {
    /// `cust`'s enum lacks the newer codes, so the driver's own is kept for the message.
    static LAST_CODE: Cell<i32> = const { Cell::new(0) };
}

pub(super) fn open() -> Result<(), NoGpu> {
    DRIVER.as_ref().map(drop).map_err(NoGpu::clone)
}

pub(super) fn last_code() -> i32 {
    LAST_CODE.get()
}

/// The outcome of a call through `cust`, or through its raw bindings.
pub(super) trait Checked<T> {
    /// `doing` completes "the driver cannot …".
    fn check(self, doing: &str) -> Result<T>;
}

impl<T> Checked<T> for CudaResult<T> {
    fn check(self, doing: &str) -> Result<T> {
        self.map_err(|_| failure(doing))
    }
}

impl Checked<()> for CUresult {
    #[inline]
    fn check(self, doing: &str) -> Result<()> {
        if self == Self::CUDA_SUCCESS { Ok(()) } else { Err(failure(doing)) }
    }
}

#[cold]
fn failure(doing: &str) -> Error {
    let code = last_code();
    let mut text: *const c_char = ptr::null();
    // SAFETY: the driver leaves a static string, or null for a code that it does not know.
    let text = unsafe {
        super::symbols::cuGetErrorString(code as usize, (&raw mut text).addr());
        if text.is_null() { "unknown error".into() } else { CStr::from_ptr(text).to_string_lossy() }
    };
    LAST_CODE.set(code);
    let kind = if code == OUT_OF_MEMORY { ErrorKind::OutOfMemory } else { ErrorKind::Driver };
    Error::new(kind, format!("the CUDA driver cannot {doing}: {text} (error {code})"))
}

/// The driver's function of this name, which ends with a NUL.
#[cold]
pub(super) fn find(name: &str) -> *mut c_void {
    // SAFETY: it is only an address.
    let symbol = |library: &Library| unsafe { library.get::<*mut c_void>(name.as_bytes()) }.ok().map(|symbol| *symbol);
    DRIVER.as_ref().ok().and_then(symbol).unwrap_or(ptr::null_mut())
}

/// The result that `cust` gets for a call that failed with `code`, or that the driver lacks.
#[cold]
pub(super) fn translate(code: Option<i32>) -> CUresult {
    let code = code.unwrap_or(if DRIVER.is_ok() { NOT_FOUND } else { NO_DEVICE });
    LAST_CODE.set(code);
    let is_variant = matches!(
        code,
        1..=8 | 34 | 100..=102 | 200..=202 | 205..=224 | 300..=304 | 400 | 401 | 500 | 600
            | 700..=705 | 708..=720 | 800..=809 | 900..=911
    );
    // SAFETY: these are discriminants of the enum, which is a `u32`.
    if is_variant { unsafe { std::mem::transmute::<i32, CUresult>(code) } } else { CUresult::CUDA_ERROR_UNKNOWN }
}
