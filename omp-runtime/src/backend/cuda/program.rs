//! The program's own module: its kernels and its variables. The context must be current.

use std::ffi::{CStr, CString, c_void};
use std::mem::ManuallyDrop;
use std::ptr;

use cust::function::FunctionAttribute;
use cust::module::Module;
use cust::sys::{self, CUjit_option};

use super::driver::Checked;
use super::{Cuda, constants, excerpt};
use crate::backend::{Function, Kernel, Sizes};
use crate::base::error::{Error, ErrorKind, Result};

impl Cuda {
    pub(super) fn module(&self) -> Result<&Module> {
        let load = || {
            let image =
                self.image.as_ref().ok_or_else(|| Error::new(ErrorKind::Driver, "the program holds no GPU code"))?;
            compile(&CString::new(image.code).expect("PTX has no NUL"), "compile the program's GPU code")
        };
        self.module.get_or_init(load).as_ref().map_err(Error::clone)
    }

    pub(super) fn describe_kernel(&self, entry: &str, usual_threads: u32) -> Result<Kernel> {
        describe(self.module()?, entry, usual_threads)
    }

    /// `None` if the driver fails, since the kernel itself will do.
    pub(super) fn specialise(&self, entry: &str, sizes: Sizes, usual_threads: u32) -> Option<Kernel> {
        let program = str::from_utf8(self.image.as_ref()?.code).ok()?;
        let ptx = excerpt::of_kernel(program, entry, |kernel| constants::insert(kernel, entry, sizes));
        let module = Module::from_ptx_cstr(&CString::new(ptx).ok()?, &[]).ok()?;
        describe(&ManuallyDrop::new(module), entry, usual_threads).ok()
    }

    pub(super) fn global(&self, symbol: &str, doing: &str) -> Result<usize> {
        let (mut address, symbol) = (0, CString::new(symbol).expect("a symbol has no NUL"));
        // SAFETY: a `Module` is its one handle, which `cust` gives out only for typed symbols. The
        // call writes one address, and the size may be null.
        let found = unsafe {
            let module = std::mem::transmute_copy::<Module, sys::CUmodule>(self.module()?);
            sys::cuModuleGetGlobal_v2(&raw mut address, ptr::null_mut(), module, symbol.as_ptr())
        };
        found.check(doing).map(|()| address as usize)
    }
}

fn describe(module: &Module, entry: &str, usual_threads: u32) -> Result<Kernel> {
    let function = module.get_function(entry).check("find the region's kernel")?;
    let attribute = |attribute| function.get_attribute(attribute).check("describe a kernel");
    let most_threads = attribute(FunctionAttribute::MaxThreadsPerBlock)? as u32;
    let usual = most_threads.min(usual_threads);
    let teams = function.max_active_blocks_per_multiprocessor(usual.into(), 0).check("describe a kernel")?;
    Ok(Kernel {
        function: Function(function.to_raw().expose_provenance()),
        most_threads,
        static_team_memory: attribute(FunctionAttribute::SharedMemorySizeBytes)? as usize,
        resident_threads: (teams.max(1) * usual) as usize,
        own_stack: attribute(FunctionAttribute::LocalSizeBytes)? as usize,
        needs_whole_warps: false,
    })
}

/// The context must be current.
pub(super) fn compile(ptx: &CStr, doing: &str) -> Result<Module> {
    let loaded = Module::from_ptx_cstr(ptx, &[]).check(doing);
    loaded.map_err(|error| Error::new(error.kind(), format!("{error}\n{}", compiler_log(ptx))))
}

/// Why the driver refuses `ptx`. `cust` cannot ask for the log, so this compiles it again.
fn compiler_log(ptx: &CStr) -> String {
    let mut log = [0_u8; 4096];
    let mut options = [CUjit_option::CU_JIT_ERROR_LOG_BUFFER, CUjit_option::CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES];
    let mut values = [log.as_mut_ptr().cast::<c_void>(), ptr::without_provenance_mut(log.len() - 1)];
    // SAFETY: the buffer has the size that the options say.
    unsafe {
        sys::cuModuleLoadDataEx(&mut ptr::null_mut(), ptx.as_ptr().cast(), 2, options.as_mut_ptr(), values.as_mut_ptr())
    };
    CStr::from_bytes_until_nul(&log).unwrap_or_default().to_string_lossy().into_owned()
}
