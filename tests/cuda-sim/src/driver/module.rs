//! Loaded modules, and their kernels and variables.

use std::cell::OnceCell;
use std::sync::Arc;

use super::{Driver, Handle};
use crate::hardware::{self, CONST_BYTES, DEFAULT_SHARED_BYTES, MAX_REGISTERS, MAX_STACK_BYTES};
use crate::memory::{Allocation, Kind};
use crate::ptx::{self, Kernel, Module};
use crate::sass;
use crate::status::{Result, Status, bail};
use crate::storage::Storage;

pub struct LoadedModule {
    pub device: usize,
    code: Arc<Module>,
    assembly: Option<sass::Assembly>,
    kernels: Vec<Handle>,
}

pub struct LoadedKernel {
    pub device: usize,
    pub module: Arc<Module>,
    pub kernel: Arc<Kernel>,
    pub sass: Option<Arc<sass::Code>>,
    pub dynamic_shared_limit: usize,
    /// What a thread would take without any bound. Most kernels of a module are never asked.
    wanted_registers: OnceCell<usize>,
}

impl LoadedKernel {
    /// Each thread's registers. An assembler spills what the kernel's directives leave no room for.
    pub fn registers(&self) -> usize {
        let entry = &self.module.functions[self.kernel.entry];
        let wanted = *self.wanted_registers.get_or_init(|| self.module.registers(&self.kernel));
        let most = wanted.min(entry.max_registers.unwrap_or(MAX_REGISTERS)).clamp(1, MAX_REGISTERS);
        let (threads, teams) = (entry.max_threads.map(|_| self.kernel.max_threads), entry.min_teams.unwrap_or(1));
        let fits = |&count: &usize| threads.is_none_or(|threads| hardware::occupancy(threads, count, 0) >= teams);
        (1..=most).rfind(fits).unwrap_or(most)
    }

    pub fn max_threads(&self) -> usize {
        self.kernel.max_threads.min(hardware::threads_by_registers(self.registers()))
    }

    /// How many such teams a multiprocessor holds; 0 if one could not be launched.
    pub fn occupancy(&self, threads: usize, dynamic_shared_size: usize) -> usize {
        if threads > self.max_threads() || dynamic_shared_size > self.dynamic_shared_limit {
            return 0;
        }
        hardware::occupancy(threads, self.registers(), self.kernel.static_shared_size + dynamic_shared_size)
    }
}

impl Driver {
    pub fn load(&mut self, text: &str) -> Result<Handle> {
        let device = self.current()?;
        let code = Arc::new(ptx::parse(text, &self.config, &mut self.memory.arena)?);
        let entries = (0..code.functions.len()).filter(|&index| code.functions[index].is_kernel);
        let kernels: Vec<_> = entries.map(|entry| code.kernel(entry)).collect();
        for kernel in &kernels {
            check_resources(&code, kernel)?;
        }

        let assembly = self.config.runs_sass.then(|| sass::Assembly::of(text)).transpose()?;

        let size: usize = code.variables.iter().map(|variable| variable.size).sum();
        if size > self.free_memory(device) {
            return Err(Status::OutOfMemory.into());
        }
        for variable in &code.variables {
            self.memory.insert(Allocation {
                start: variable.address,
                kind: Kind::Variable,
                device,
                storage: Storage::initialised(variable.size, &variable.initial)?,
            });
        }
        self.note_peaks();

        let kernels = kernels.into_iter().map(|kernel| {
            self.kernels.insert(LoadedKernel {
                device,
                module: Arc::clone(&code),
                dynamic_shared_limit: DEFAULT_SHARED_BYTES - kernel.static_shared_size,
                kernel: Arc::new(kernel),
                sass: None,
                wanted_registers: self.config.registers.map(OnceCell::from).unwrap_or_default(),
            })
        });
        let kernels = kernels.collect();
        Ok(self.modules.insert(LoadedModule { device, code, assembly, kernels }))
    }

    pub fn unload(&mut self, module: Handle) -> Result {
        self.current()?;
        let LoadedModule { device, code, kernels, .. } = self.modules.remove(module)?;
        let outcome = self.synchronize(device);
        for kernel in kernels {
            self.kernels.remove(kernel)?;
        }
        let mut starts: Vec<_> = code.variables.iter().map(|variable| variable.address).collect();
        starts.sort_unstable();
        self.memory.remove(|allocation| starts.binary_search(&allocation.start).is_ok());
        outcome
    }

    pub fn find_kernel(&mut self, module: Handle, name: &str) -> Result<Handle> {
        self.current()?;
        let LoadedModule { code, assembly, kernels, .. } = self.modules.get(module)?;
        let entries = code.functions.iter().filter(|function| function.is_kernel);
        let found = entries.zip(kernels).find(|(entry, _)| entry.name == name);
        let handle = *found.ok_or(Status::NotFound)?.1;
        let kernel = self.kernels.get(handle)?;
        if let Some(assembly) = assembly.as_ref().filter(|_| kernel.sass.is_none()) {
            let assembled = sass::Code::new(assembly, code, name)?;
            kernel.wanted_registers = assembled.registers.into();
            kernel.sass = Some(Arc::new(assembled));
        }
        Ok(handle)
    }

    /// A variable's address and size.
    pub fn find_variable(&mut self, module: Handle, name: &str) -> Result<(u64, usize)> {
        self.current()?;
        let mut variables = self.modules.get(module)?.code.variables.iter();
        let variable = variables.find(|variable| variable.name == name).ok_or(Status::NotFound)?;
        Ok((variable.address, variable.size))
    }

    pub fn kernel(&mut self, function: Handle) -> Result<&mut LoadedKernel> {
        let device = self.current()?;
        let kernel = self.kernels.get(function)?;
        if kernel.device != device {
            bail!(InvalidHandle, "the function belongs to another context");
        }
        Ok(kernel)
    }
}

fn check_resources(module: &Module, kernel: &Kernel) -> Result {
    let entry = &module.functions[kernel.entry];
    let parameter_limit = if module.version >= (8, 1) { 32_764 } else { 4096 };
    for (resource, used, limit) in [
        ("parameters", kernel.parameter_size, parameter_limit),
        ("static shared memory", kernel.static_shared_size, DEFAULT_SHARED_BYTES),
        ("constant memory", module.const_size(), CONST_BYTES),
        ("stack", kernel.stack_size, MAX_STACK_BYTES),
    ] {
        if used > limit {
            bail!(InvalidPtx, "`{}` has {used} bytes of {resource}; the limit is {limit}", entry.name);
        }
    }
    Ok(())
}
