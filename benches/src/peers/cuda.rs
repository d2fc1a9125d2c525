//! Launches the CUDA peers straight through the driver, which is the fastest way that there is.

use std::ffi::{CStr, CString, c_char, c_void};
use std::path::{Path, PathBuf};
use std::{env, fmt, fs, ptr};

use anyhow::{Result, bail, ensure};

use super::Library;
use crate::report::Counted;

type Handle = *mut c_void;

const MULTIPROCESSOR_COUNT: i32 = 16;
const COMPUTE_CAPABILITY: [i32; 2] = [75, 76];
const STREAM_NON_BLOCKING: u32 = 1;
const MOST_ARGUMENTS: usize = 8;

/// The driver's functions, each as a method that checks its status.
macro_rules! driver {
    ($($name:ident($($parameter:ident: $type:ty),*);)*) => {
        #[allow(non_snake_case)]
        pub(super) struct Driver {
            describe: unsafe extern "C" fn(i32, *mut *const c_char) -> i32,
            $($name: unsafe extern "C" fn($($type),*) -> i32,)*
        }

        #[allow(non_snake_case, clippy::too_many_arguments)]
        impl Driver {
            fn new(library: &Library) -> Result<Self> {
                // SAFETY: these are the types in `cuda.h`.
                unsafe {
                    let describe = library.function("cuGetErrorString")?;
                    Ok(Self { describe, $($name: library.function(stringify!($name))?,)* })
                }
            }

            $(pub(super) unsafe fn $name(&self, $($parameter: $type),*) -> Result<()> {
                // SAFETY: the caller makes the promises that the function asks for.
                self.check(unsafe { (self.$name)($($parameter),*) }, stringify!($name))
            })*
        }
    };
}

driver! {
    cuInit(flags: u32);
    cuDeviceGet(device: *mut i32, ordinal: i32);
    cuDeviceGetAttribute(value: *mut i32, attribute: i32, device: i32);
    cuDevicePrimaryCtxRetain(context: *mut Handle, device: i32);
    cuCtxSetCurrent(context: Handle);
    cuStreamCreate(stream: *mut Handle, flags: u32);
    cuStreamSynchronize(stream: Handle);
    cuModuleLoadData(module: *mut Handle, image: *const c_char);
    cuModuleGetFunction(function: *mut Handle, module: Handle, name: *const c_char);
    cuLaunchKernel(
        function: Handle, grid_x: u32, grid_y: u32, grid_z: u32, block_x: u32, block_y: u32, block_z: u32,
        shared: u32, stream: Handle, parameters: *const *const u64, extra: *mut Handle
    );
    cuMemAlloc_v2(address: *mut u64, bytes: usize);
    cuMemFree_v2(address: u64);
    cuMemHostAlloc(host: *mut Handle, bytes: usize, flags: u32);
    cuMemHostGetDevicePointer_v2(address: *mut u64, host: Handle, flags: u32);
    cuMemFreeHost(host: Handle);
    cuMemsetD8Async(address: u64, value: u8, bytes: usize, stream: Handle);
    cuMemcpyHtoDAsync_v2(address: u64, host: *const c_void, bytes: usize, stream: Handle);
    cuMemcpyDtoHAsync_v2(host: Handle, address: u64, bytes: usize, stream: Handle);
}

impl Driver {
    fn check(&self, status: i32, function: &str) -> Result<()> {
        if status == 0 {
            return Ok(());
        }
        let mut text = ptr::null();
        // SAFETY: the driver leaves a static string, or null for a status that it does not know.
        let text = unsafe {
            (self.describe)(status, &raw mut text);
            if text.is_null() { c"unknown error" } else { CStr::from_ptr(text) }
        };
        bail!("{function} failed: {} (error {status})", text.to_string_lossy())
    }
}

/// The first GPU, in the primary context that the runtime uses too.
pub struct Cuda {
    pub arch: u32,
    pub processors: usize,
    pub(super) driver: Driver,
    pub(super) stream: Handle,
    module: Handle,
    /// An entry point that only cuda-sim has.
    count: Option<unsafe extern "C" fn(*const c_char) -> u64>,
}

impl Cuda {
    pub fn open() -> Result<Self> {
        let named = env::var_os("OMPX_CUDA_DRIVER").filter(|name| !name.is_empty());
        let library = Library::open(&named.map_or("libcuda.so.1".into(), PathBuf::from))?;
        let driver = Driver::new(&library)?;
        let (mut device, mut context, mut stream) = (0, ptr::null_mut(), ptr::null_mut());
        // SAFETY: each call writes one value of the type that it is given.
        unsafe {
            driver.cuInit(0)?;
            driver.cuDeviceGet(&raw mut device, 0)?;
            driver.cuDevicePrimaryCtxRetain(&raw mut context, device)?;
            driver.cuCtxSetCurrent(context)?;
            driver.cuStreamCreate(&raw mut stream, STREAM_NON_BLOCKING)?;
        }
        let attribute = |attribute| {
            let mut value = 0;
            // SAFETY: it writes one integer.
            unsafe { driver.cuDeviceGetAttribute(&raw mut value, attribute, device) }.map(|()| value as u32)
        };
        let [major, minor] = COMPUTE_CAPABILITY.map(attribute);
        let (arch, processors) = (10 * major? + minor?, attribute(MULTIPROCESSOR_COUNT)? as usize);
        // SAFETY: this is its type in cuda-sim.
        let count = unsafe { library.function("cudaSimCount") }.ok();
        Ok(Self { arch, processors, driver, stream, module: ptr::null_mut(), count })
    }

    pub fn load(&mut self, ptx: &Path) -> Result<()> {
        let text = fs::read_to_string(ptx)?;
        let text = CString::new(text.trim_end_matches('\0'))?;
        // SAFETY: the text ends with a NUL.
        unsafe { self.driver.cuModuleLoadData(&raw mut self.module, text.as_ptr()) }
    }

    /// One of the counts of cuda-sim, if that is the driver.
    fn count(&self, what: &str) -> Option<u64> {
        let what = CString::new(what).ok()?;
        // SAFETY: it takes a C string.
        self.count.map(|count| unsafe { count(what.as_ptr()) })
    }

    /// How many kernels have run, if the driver is cuda-sim.
    pub fn launches(&self) -> Option<u64> {
        self.count("launches")
    }

    /// Likewise what the longest kernel after the first `earlier` has done, for this many elements.
    pub fn longest_launch(&self, earlier: u64, elements: usize) -> Option<Counted> {
        const LANES: f64 = 32.0;
        let of_launch = |what, number| self.count(&format!("{what} of launch {number}"));
        let longest = (earlier..self.launches()?).max_by_key(|&number| of_launch("instructions", number))?;
        let count = |what| of_launch(what, longest);
        let each = |what| Some(count(what)? as f64 / elements as f64);
        Some(Counted {
            instructions: each("instructions")?,
            loads: LANES * each("global loads")?,
            read_only_loads: LANES * each("read-only loads")?,
            barriers: count("barriers")? as f64 / count("teams")? as f64,
            registers: count("registers")?,
            stack_bytes: count("stack bytes")?,
            resident_threads: count("resident threads")?,
        })
    }

    pub fn wait(&self) -> Result<()> {
        // SAFETY: the stream is never destroyed.
        unsafe { self.driver.cuStreamSynchronize(self.stream) }
    }

    /// A launch of the kernel `name`. `arguments` follow its output, each in a word's low bytes.
    pub fn launch(&self, name: &str, shape: Shape, arguments: &[u64]) -> Result<Launch<'_>> {
        ensure!(arguments.len() < MOST_ARGUMENTS, "`{name}` has too many arguments");
        let mut function = ptr::null_mut();
        // SAFETY: the module is never unloaded, and the name ends with a NUL.
        unsafe { self.driver.cuModuleGetFunction(&raw mut function, self.module, CString::new(name)?.as_ptr()) }?;
        let mut words = [0; MOST_ARGUMENTS];
        words[1..=arguments.len()].copy_from_slice(arguments);
        Ok(Launch { cuda: self, name: name.into(), function, shape, words })
    }
}

#[derive(Clone, Copy)]
pub struct Shape {
    pub grid: [usize; 3],
    pub block: [usize; 3],
}

impl Shape {
    /// A thread for each point.
    pub fn covering(points: [usize; 3], block: [usize; 3]) -> Self {
        Self { grid: [0, 1, 2].map(|axis| points[axis].div_ceil(block[axis])), block }
    }

    /// A thread for each item.
    pub fn line(items: usize, threads: usize) -> Self {
        Self::covering([items, 1, 1], [threads, 1, 1])
    }
}

pub struct Launch<'a> {
    cuda: &'a Cuda,
    name: String,
    function: Handle,
    shape: Shape,
    words: [u64; MOST_ARGUMENTS],
}

impl Launch<'_> {
    /// Launches, and waits.
    pub fn run(&self, output: u64) -> Result<()> {
        self.queue(output)?;
        self.cuda.wait()
    }

    pub fn queue(&self, output: u64) -> Result<()> {
        let mut parameters = self.words.each_ref().map(ptr::from_ref);
        parameters[0] = &raw const output;
        let ([gx, gy, gz], [bx, by, bz]) = (self.shape.grid.map(|n| n as u32), self.shape.block.map(|n| n as u32));
        let Cuda { driver, stream, .. } = self.cuda;
        // SAFETY: no kernel has more parameters than these, or one wider than a word. Kernels reach
        // only the GPU's memory and `Pinned` outputs.
        unsafe {
            driver.cuLaunchKernel(
                self.function,
                gx,
                gy,
                gz,
                bx,
                by,
                bz,
                0,
                *stream,
                parameters.as_ptr(),
                ptr::null_mut(),
            )
        }
    }
}

impl fmt::Display for Launch<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.name, self.shape)
    }
}

impl fmt::Display for Shape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let extents = |extents: [usize; 3]| {
            let used = extents.iter().rposition(|&extent| extent > 1).unwrap_or(0);
            extents[..=used].iter().map(usize::to_string).collect::<Vec<_>>().join("x")
        };
        write!(f, "<<<{}, {}>>>", extents(self.grid), extents(self.block))
    }
}
