//! LLVM's back ends, and its passes.

use std::ffi::{CStr, CString};
use std::ptr;

use anyhow::{Context as _, Result, bail};

use super::api::*;
use super::{Module, c_string, check_errors, take_bytes, take_message};

/// The only platform whose programs can hold device code.
pub const HOST: &str = "x86_64-unknown-linux-gnu";

pub struct Machine {
    handle: MachineRef,
    triple: CString,
}

#[derive(Clone, Copy)]
pub enum Output {
    Assembly = 0,
    Object = 1,
}

impl Machine {
    /// `back_end` is the name of its folder in LLVM's sources.
    pub fn gpu(back_end: &str, triple: &str, cpu: &str, features: &str) -> Result<Self> {
        const DEFAULT_RELOCATION: u32 = 0;
        Self::new(back_end, triple, cpu, features, DEFAULT_RELOCATION)
    }

    pub fn host() -> Result<Self> {
        const POSITION_INDEPENDENT: u32 = 2;
        Self::new("X86", HOST, "", "", POSITION_INDEPENDENT)
    }

    fn new(back_end: &str, triple: &str, cpu: &str, features: &str, relocation: u32) -> Result<Self> {
        const AGGRESSIVE: u32 = 3;
        initialise_back_end(back_end).with_context(|| format!("it has no back end for {back_end}"))?;
        let [triple, cpu, features] = [triple, cpu, features].map(c_string);
        let (mut target, mut message) = (None, ptr::null_mut());
        // SAFETY: the triple is a C string, and the message is null or new.
        let message = unsafe {
            LLVMGetTargetFromTriple(triple.as_ptr(), &mut target, &mut message);
            take_message(message)
        };
        let target = target.context(message)?;
        // SAFETY: all three are C strings.
        let handle = unsafe {
            LLVMCreateTargetMachine(target, triple.as_ptr(), cpu.as_ptr(), features.as_ptr(), AGGRESSIVE, relocation, 0)
        };
        Ok(Self { handle, triple })
    }

    /// Gives `module` this machine's triple and data layout.
    pub fn adopt(&self, module: &Module) {
        // SAFETY: the triple is a C string.
        unsafe { LLVMSetTarget(module.handle(), self.triple.as_ptr()) };
        let layout = LLVMCreateTargetDataLayout(self.handle);
        LLVMSetModuleDataLayout(module.handle(), layout);
        LLVMDisposeTargetData(layout);
    }

    /// Runs a pipeline, spelt as for `opt -passes`.
    pub fn run(&self, module: &mut Module, passes: &str) -> Result<()> {
        // SAFETY: the pipeline is a C string.
        run_pipeline(passes, |passes, options| unsafe {
            LLVMPassBuilderOptionsSetSLPVectorization(options, (self.triple.as_bytes() == HOST.as_bytes()).into());
            LLVMRunPasses(module.handle(), passes.as_ptr(), self.handle, options)
        })
    }

    pub fn run_on_function(&self, module: &mut Module, name: &str, passes: &str) -> Result<()> {
        let function = module.global(name).with_context(|| format!("there is no function `{name}`"))?;
        // SAFETY: the pipeline is a C string.
        run_pipeline(passes, |passes, options| unsafe {
            LLVMRunPassesOnFunction(function, passes.as_ptr(), self.handle, options)
        })
    }

    pub fn emit(&self, module: Module, kind: Output) -> Result<Vec<u8>> {
        let (mut message, mut output) = (ptr::null_mut(), None);
        let failed =
            LLVMTargetMachineEmitToMemoryBuffer(self.handle, module.handle(), kind as u32, &mut message, &mut output);
        check_errors()?;
        // SAFETY: the message is null or new.
        let message = unsafe { take_message(message) };
        output.filter(|_| failed == 0).map(take_bytes).context(message)
    }
}

impl Drop for Machine {
    fn drop(&mut self) {
        LLVMDisposeTargetMachine(self.handle);
    }
}

fn run_pipeline(passes: &str, run: impl FnOnce(&CStr, PassOptions) -> Option<Error>) -> Result<()> {
    let options = LLVMCreatePassBuilderOptions();
    let error = run(&c_string(passes), options);
    LLVMDisposePassBuilderOptions(options);
    let Some(message) = error.map(LLVMGetErrorMessage) else {
        return check_errors();
    };
    // SAFETY: the message is a new C string, and is copied before it is freed.
    let message = unsafe {
        let text = CStr::from_ptr(message).to_string_lossy().into_owned();
        LLVMDisposeErrorMessage(message);
        text
    };
    bail!("LLVM refused the passes `{passes}`: {message}")
}
