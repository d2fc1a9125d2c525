//! The program's kernels, each compiled when it is first needed, and the block that holds its variables.

use std::ffi::{CString, c_void};
use std::ptr;

use omp_abi::spirv::{Data, MOST_BYTES_BY_VALUE, Module, Program, WARP_WIDTH};
use opencl_sys::*;
use parking_lot::Mutex;

use super::OpenCl;
use super::driver::{self, Checked, Owned, Query};
use super::memory::pointer;
use crate::backend::{Backend, Function, Kernel, Movement, Queue, Residence, Way};
use crate::base::error::{Error, ErrorKind, Result};
use crate::exec::geometry::MAX_THREADS;
use crate::exec::grid::Grid;

const PARAMETERS: cl_uint = 0;
const DATA: cl_uint = 1;
const TEAM_MEMORY: cl_uint = 2;

/// OpenCL takes no empty argument in team memory.
const LEAST_TEAM_MEMORY: usize = 16;

/// What a [`Function`] points to.
struct Compiled {
    /// It holds its arguments, so it is locked from the first of them until it is queued.
    kernel: Mutex<cl_kernel>,
    module: &'static Module<'static>,
}

impl OpenCl {
    fn program(&self) -> Result<&'static Program<'static>> {
        let code = self.code.ok_or_else(|| Error::new(ErrorKind::Driver, "the program holds no GPU code"))?;
        Ok(&code.program)
    }

    /// The address of the program's variables, or 0 if it has none.
    pub(super) fn data(&self) -> Result<usize> {
        let place = || {
            let data = &self.program()?.data;
            if data.len == 0 {
                return Ok(0);
            }
            let device = self.allocate_as(Residence::Own, data.len + Data::ALIGN)?.next_multiple_of(Data::ALIGN);
            let queue = self.open_queue()?;
            let mut contents = data.placed_at(device);
            let upload =
                Movement { way: Way::Upload, host: contents.as_mut_ptr(), device, bytes: data.len, rows: None };
            // SAFETY: both sides have that length, and outlive the wait.
            let queued = unsafe { self.copy(queue, upload) };
            let outcome = self.finish(queue, "load the program's variables").and(queued);
            self.close_queue(queue);
            outcome.map(|()| device)
        };
        self.data.get_or_init(place).clone()
    }

    pub(super) fn global(&self, symbol: &str, doing: &str) -> Result<usize> {
        let missing = || Error::new(ErrorKind::Driver, format!("the OpenCL driver cannot {doing}: no kernel uses it"));
        Ok(self.program()?.data.offset_of(symbol).ok_or_else(missing)? + self.data()?)
    }

    pub(super) fn compile(&self, entry: &str, usual_threads: u32) -> Result<Kernel> {
        let core = self.platform.core;
        let module = self.program()?.modules.iter().find(|module| module.symbol == entry);
        let module = module.ok_or_else(|| Error::new(ErrorKind::Driver, "the program lacks the region's kernel"))?;
        let program = self.build(module.code)?;
        let name = CString::new(entry).expect("a symbol has no NUL");
        // SAFETY: the program is built. The kernel keeps it alive.
        let kernel = driver::create("find the region's kernel", |code| unsafe {
            (core.clCreateKernel)(program.handle, name.as_ptr(), code)
        })?;
        self.admit_any_address(kernel)?;
        // SAFETY: that argument is a global pointer, and no other thread has the kernel yet.
        unsafe { (self.platform.usm.clSetKernelArgMemPointerINTEL)(kernel, DATA, pointer(self.data()?)) }
            .check("give a kernel its variables")?;
        let attribute = |what| {
            // SAFETY: the kernel is built for this device, and a query passes a buffer with its size.
            let query = |len, value, needed| unsafe {
                (core.clGetKernelWorkGroupInfo)(kernel, self.device.id, what, len, value, needed)
            };
            query.number().ok_or_else(|| driver::failure(CL_INVALID_VALUE, "describe a kernel"))
        };
        let most_threads = attribute(CL_KERNEL_WORK_GROUP_SIZE)?.min(MAX_THREADS as usize);
        let static_team_memory = attribute(CL_KERNEL_LOCAL_MEM_SIZE)?;
        let usual = most_threads.min(usual_threads as usize);
        let teams =
            (self.hardware.resident_threads / usual).min(self.hardware.most_team_memory / static_team_memory.max(1));
        let compiled = Box::new(Compiled { kernel: Mutex::new(kernel), module });
        Ok(Kernel {
            function: Function(Box::into_raw(compiled).expose_provenance()),
            most_threads: most_threads as u32,
            static_team_memory,
            resident_threads: teams.max(1) * usual,
            own_stack: 0,
            needs_whole_warps: module.has_warps_as_rows,
        })
    }

    fn build(&self, spirv: &[u8]) -> Result<Owned> {
        let (core, context, device) = (self.platform.core, self.platform.context()?, self.device.id);
        // A driver may read the words in place, and the image does not align them.
        let words: Vec<_> = spirv.as_chunks().0.iter().copied().map(u32::from_ne_bytes).collect();
        // SAFETY: the words have that size, and the call gives a new program.
        let program = unsafe {
            let read = |code| (core.clCreateProgramWithIL)(context, words.as_ptr().cast(), size_of_val(&*words), code);
            Owned::new(driver::create("read the region's kernel", read)?, core.clReleaseProgram)
        };
        let options = self.build_options();
        // SAFETY: the list is one device of the program's context. Without a callback it returns when it is done.
        let built = unsafe {
            (core.clBuildProgram)(program.handle, 1, &raw const device, options.as_ptr(), None, ptr::null_mut())
        };
        if let Err(error) = built.check("compile the region's kernel") {
            // SAFETY: the program is alive, and a query passes a buffer with its size.
            let log = |len, value, needed| unsafe {
                (core.clGetProgramBuildInfo)(program.handle, device, CL_PROGRAM_BUILD_LOG, len, value, needed)
            };
            let log = log.text();
            let lines: Vec<_> = log.lines().filter(|line| !line.starts_with("remark:")).collect();
            return Err(Error::new(error.kind(), format!("{error}\n{}", lines.join("\n"))));
        }
        Ok(program)
    }

    fn build_options(&self) -> CString {
        // Without a version, Intel's CPU driver has no atomics on generic pointers.
        let is_version_2 = self.device.info(CL_DEVICE_VERSION).text().starts_with("OpenCL 2");
        let mut options = String::from(if is_version_2 { "-cl-std=CL2.0" } else { "-cl-std=CL3.0" });
        // Otherwise an `f32` may get other bits than on the host. Intel's drivers take this also where they do not say so.
        if self.device.is_intels() || self.device.has(CL_DEVICE_SINGLE_FP_CONFIG, CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT) {
            options += " -cl-fp32-correctly-rounded-divide-sqrt";
        }
        CString::new(options + " -cl-uniform-work-group-size").expect("an option has no NUL")
    }

    /// A GPU's driver makes only the allocations resident that are a kernel's arguments, and these kernels have their
    /// addresses in their parameters and in mapped data.
    fn admit_any_address(&self, kernel: cl_kernel) -> Result<()> {
        let kinds = [
            (CL_KERNEL_EXEC_INFO_INDIRECT_DEVICE_ACCESS_INTEL, CL_DEVICE_DEVICE_MEM_CAPABILITIES_INTEL),
            (CL_KERNEL_EXEC_INFO_INDIRECT_HOST_ACCESS_INTEL, CL_DEVICE_HOST_MEM_CAPABILITIES_INTEL),
            (CL_KERNEL_EXEC_INFO_INDIRECT_SHARED_ACCESS_INTEL, CL_DEVICE_SINGLE_DEVICE_SHARED_MEM_CAPABILITIES_INTEL),
        ];
        let yes: cl_bool = CL_TRUE;
        kinds.into_iter().filter(|&(_, memory)| self.device.number(memory) != 0).try_for_each(|(access, _)| {
            // SAFETY: each takes a `cl_bool`, and no other thread has the kernel yet.
            unsafe {
                (self.platform.core.clSetKernelExecInfo)(kernel, access, size_of_val(&yes), (&raw const yes).cast())
            }
            .check("let a kernel follow pointers")
        })
    }

    /// # Safety
    ///
    /// `parameters` are a whole block for `function`, and it is sound to run with them.
    pub(super) unsafe fn start(
        &self,
        queue: Queue,
        function: Function,
        grid: Grid,
        team_memory: usize,
        parameters: *mut c_void,
    ) -> Result<()> {
        const DOING: &str = "launch the kernel";
        let core = self.platform.core;
        // SAFETY: a back end gets only its own functions, which `compile` has leaked.
        let Compiled { kernel, module: Module { parameter_bytes, has_warps_as_rows, .. } } =
            unsafe { &*ptr::with_exposed_provenance(function.0) };
        let buffer = if *parameter_bytes > MOST_BYTES_BY_VALUE {
            let (context, flags) = (self.platform.context()?, CL_MEM_READ_ONLY | CL_MEM_COPY_HOST_PTR);
            // SAFETY: the block has that size, and the call gives a new buffer with a copy of it.
            Some(unsafe {
                let copy = |code| (core.clCreateBuffer)(context, flags, *parameter_bytes, parameters, code);
                Owned::new(driver::create(DOING, copy)?, core.clReleaseMemObject)
            })
        } else {
            None
        };
        let (size, value) = match &buffer {
            Some(buffer) => (size_of::<cl_mem>(), (&raw const buffer.handle).cast()),
            None => (*parameter_bytes, parameters.cast_const()),
        };
        let threads = if *has_warps_as_rows { [WARP_WIDTH, grid.threads[0] / WARP_WIDTH, 1] } else { grid.threads };
        let threads = threads.map(|extent| extent as usize);
        let all_threads = [0, 1, 2].map(|axis| grid.teams[axis] as usize * threads[axis]);
        let axes = if all_threads[1..] == [1, 1] { 1 } else { 3 };
        let kernel = kernel.lock();
        // SAFETY: the arguments are those of every kernel, and the driver has copied them when it returns.
        unsafe {
            (core.clSetKernelArg)(*kernel, PARAMETERS, size, value).check(DOING)?;
            (core.clSetKernelArg)(*kernel, TEAM_MEMORY, team_memory.max(LEAST_TEAM_MEMORY), ptr::null())
                .check(DOING)?;
            self.submit(queue, DOING, |queue| {
                let (no_offset, global, local) = (ptr::null(), all_threads.as_ptr(), threads.as_ptr());
                (core.clEnqueueNDRangeKernel)(
                    queue,
                    *kernel,
                    axes,
                    no_offset,
                    global,
                    local,
                    0,
                    ptr::null(),
                    ptr::null_mut(),
                )
            })
        }
    }
}
