//! NVIDIA's GPUs, through LLVM's NVPTX back end. The code is PTX, which the driver compiles.

mod arch;
mod atomics;
mod barriers;
mod cycles;
mod driver;
mod entry;
mod libdevice;
mod line_tables;
mod panics;
mod popular;
mod primitives;
mod ptx;
mod rounding;
mod widening;

use std::ffi::CStr;
use std::fmt::{self, Display};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
use omp_abi::hooks::Primitive;
use omp_abi::image::Vendor;
use serde::{Deserialize, Serialize};

use super::{CallStack, Launch, Lockstep, MathsLibrary, Row, Target};
use crate::files;
use crate::llvm::{self, AddressSpace, Builder, Machine, Module, Output, Scope, Type, Value};
pub use arch::Arch;

pub const CFG: &str = "omp_cuda";

#[derive(Hash, Serialize, Deserialize)]
pub struct Nvptx {
    arch: Arch,
    libdevice: Option<PathBuf>,
}

impl Nvptx {
    pub fn new(arch: Arch) -> Result<Self> {
        Ok(Self { arch, libdevice: libdevice::find()? })
    }
}

/// Makes a stand-in for the CUDA toolkit, in which `cust`'s build script looks for a driver to link.
/// Its `libcuda.so` is an empty linker script, since the runtime opens the driver when it runs.
pub fn prepare_back_end(cargo: &mut Command, dir: &Path) -> Result<()> {
    let toolkit = dir.join("cuda");
    files::update(&toolkit.join("lib64/libcuda.so"), "/* The driver is opened at run time. */\n")?;
    cargo.env("CUDA_LIBRARY_PATH", toolkit);
    Ok(())
}

impl Display for Nvptx {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.arch.fmt(f)
    }
}

impl CallStack for Nvptx {
    fn pointer<'m>(&self, builder: &Builder<'m>) -> Value<'m> {
        // LLVM's intrinsic would make a generic address of this local one.
        let ty = Type::function(&[], Type::int(64));
        builder.call_pointer(ty, Value::assembly(ty, "stacksave.u64 $0;", "=l"), &[])
    }
}

impl Target for Nvptx {
    fn vendor(&self) -> Vendor {
        Vendor::Nvidia
    }

    fn summary(&self) -> String {
        format!("PTX for {self} and later")
    }

    fn files<'c>(&self, code: &'c [u8]) -> Vec<(String, &'c [u8])> {
        vec![("ptx".to_owned(), code)]
    }

    fn report(&self) -> Vec<Row> {
        let libdevice = match &self.libdevice {
            Some(path) => path.display().to_string(),
            None => "none; maths functions come from the runtime".to_owned(),
        };
        [("libdevice".to_owned(), libdevice)].into_iter().chain(driver::report()).collect()
    }

    fn maths_library(&self) -> Option<MathsLibrary<'_>> {
        self.libdevice.as_deref().map(|path| MathsLibrary { path: Some(path), prefix: "__nv_" })
    }

    fn llvm_options(&self) -> &'static [&'static CStr] {
        // The runtime asks for `atom.add.f32` only where it gives the host's bits. LLVM 23 would make a loop of each.
        if llvm::version().major >= 23 { &[c"-nvptx-allow-ftz-atomics"] } else { &[] }
    }

    fn machine(&self) -> Result<Machine> {
        Machine::gpu("NVPTX", "nvptx64-nvidia-cuda", &self.arch.to_string(), &self.arch.ptx_feature())
    }

    fn lockstep(&self) -> Option<&dyn Lockstep> {
        None
    }

    fn call_stack(&self) -> Option<&dyn CallStack> {
        Some(self)
    }

    fn build<'m>(
        &self,
        module: &'m Module,
        builder: &Builder<'m>,
        primitive: Primitive,
        arguments: &[Value<'m>],
    ) -> Value<'m> {
        primitives::build(&self.arch, module, builder, primitive, arguments)
    }

    fn reads_thread_number(&self, instruction: Value) -> bool {
        primitives::reads_thread_number(instruction)
    }

    fn needs_plain_strides(&self) -> bool {
        false
    }

    fn define_entry(&self, entry: Value, launch: Launch) -> Result<()> {
        entry::define(entry, launch)
    }

    fn range_passes(&self) -> &'static str {
        "nvvm-intr-range"
    }

    fn set_scope(&self, atomic: Value, scope: Scope) {
        atomics::set_scope(atomic, scope);
    }

    fn shared_word_space(&self) -> AddressSpace {
        AddressSpace::Team
    }

    fn share_with_team<'m>(&self, builder: &Builder<'m>, variable: Value<'m>, value: Value<'m>) {
        barriers::share_with_team(builder, variable, value);
    }

    fn team_memory_bytes(&self) -> u64 {
        48 << 10
    }

    fn emit(&self, mut module: Module, entries: &[&str], machine: &Machine) -> Result<Vec<u8>> {
        let functions: Vec<_> = entries.iter().filter_map(|name| module.global(name)).collect();
        functions.iter().for_each(|&entry| entry::expose_parameters(entry));
        barriers::guard_against_exits(&module, &functions);
        panics::inline_record(&mut module, entries, machine)?;
        machine.run(&mut module, "function(unreachableblockelim)")?;
        widening::move_to_users(&module);
        cycles::cut(&module);
        popular::make_visible(&module);
        module.verify()?;
        let ptx = String::from_utf8(machine.emit(module, Output::Assembly)?)?;
        let ptx = rounding::pin(line_tables::drop_other_debug_info(ptx));
        let ptx = cycles::close(atomics::restore_scopes(&ptx))?;
        ptx::check(&ptx, self.arch)?;
        Ok(ptx.into_bytes())
    }
}
