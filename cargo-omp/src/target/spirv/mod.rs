//! Intel's GPUs, and other devices with an OpenCL driver that has unified shared memory. The code is SPIR-V.
//!
//! rustc's LLVM has no back end for it, and LLVM's own takes neither Rust's integers nor its address space. But a
//! kernel's SPIR-V is close to LLVM's IR, so [`body`] translates that instruction by instruction, and the driver does the rest.

mod assembler;
mod body;
mod data;
mod driver;
mod kernel;
mod offsets;
mod primitives;
mod warp_rows;

use std::env;
use std::ffi::CStr;
use std::fmt::{self, Display};

use anyhow::{Result, bail};
use omp_abi::hooks::Primitive;
use omp_abi::image::Vendor;
use omp_abi::spirv::{Program, WARP_WIDTH};
use serde::{Deserialize, Serialize};

use super::{CallStack, Group, INSTRUCTION_PREFIX, Launch, Lockstep, MathsLibrary, Row, Target};
use crate::llvm::{AddressSpace, Attribute, Builder, Machine, Module, Position, Scope, Type, Value};
use data::Layout;
use primitives::Instruction;

pub const ARCH: &str = "spirv64";

/// Leaves only what [`body`] translates: no vector arithmetic, no long division and no `switch`. Drivers want each loop
/// to have one way in.
const SIMPLIFY: &str = "require<libcall-lowering-info>,function(\
    lower-constant-intrinsics,scalarize-masked-mem-intrin,\
    scalarizer<load-store;variable-insert-extract>,expand-ir-insts<O2>,\
    lower-switch,unreachableblockelim,fix-irreducible,dce)";

#[derive(Hash, Serialize, Deserialize)]
pub struct Spirv {
    least_waiting_group: Group,
}

impl Spirv {
    pub fn new() -> Result<Self> {
        let least_waiting_group = match &*env::var_os("OMPX_SUB_GROUPS").unwrap_or_default().to_string_lossy() {
            "" => Group::Warp,
            "none" => Group::Team,
            other => bail!("OMPX_SUB_GROUPS is `{other}`; it can only be `none`"),
        };
        Ok(Self { least_waiting_group })
    }
}

impl Display for Spirv {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(ARCH)
    }
}

impl Lockstep for Spirv {
    fn warp_width(&self) -> u64 {
        WARP_WIDTH.into()
    }

    fn least_waiting_group(&self) -> Group {
        self.least_waiting_group
    }

    fn agreeing(&self, call: Value) -> Option<Group> {
        Instruction::called_by(call).map(Instruction::agreeing)
    }

    fn expose_warps<'m>(&self, module: &'m Module, entry: Value<'m>, launch: Launch) {
        warp_rows::arrange(module, entry, launch);
    }

    fn mark_as_irregular<'m>(&self, module: &'m Module, builder: &Builder<'m>) {
        Instruction::Irregular.call(module, builder, &[], Type::void());
    }

    fn sum_over_team<'m>(&self, module: &'m Module, builder: &Builder<'m>, value: Value<'m>) -> Value<'m> {
        primitives::sum_over_team(module, builder, value)
    }
}

impl Target for Spirv {
    fn vendor(&self) -> Vendor {
        Vendor::Intel
    }

    fn summary(&self) -> String {
        format!("SPIR-V for Intel's GPUs, with `--arch {self}`")
    }

    fn files<'c>(&self, code: &'c [u8]) -> Vec<(String, &'c [u8])> {
        let modules = Program::decode(code).into_iter().flat_map(|program| program.modules);
        modules.map(|module| (format!("{}.spv", module.symbol), module.code)).collect()
    }

    fn report(&self) -> Vec<Row> {
        driver::report()
    }

    fn maths_library(&self) -> Option<MathsLibrary<'_>> {
        Some(MathsLibrary { path: None, prefix: INSTRUCTION_PREFIX })
    }

    fn llvm_options(&self) -> &'static [&'static CStr] {
        &[]
    }

    /// It only guides the optimiser, to which one GPU is much like another. Its layout is the host's.
    fn machine(&self) -> Result<Machine> {
        Machine::gpu("NVPTX", "nvptx64-nvidia-cuda", "sm_70", "+ptx78")
    }

    fn lockstep(&self) -> Option<&dyn Lockstep> {
        Some(self)
    }

    fn call_stack(&self) -> Option<&dyn CallStack> {
        None
    }

    fn build<'m>(
        &self,
        module: &'m Module,
        builder: &Builder<'m>,
        primitive: Primitive,
        arguments: &[Value<'m>],
    ) -> Value<'m> {
        primitives::build(module, builder, primitive, arguments)
    }

    fn reads_thread_number(&self, instruction: Value) -> bool {
        primitives::reads_thread_number(instruction)
    }

    fn needs_plain_strides(&self) -> bool {
        true
    }

    fn define_entry(&self, entry: Value, Launch { parameter_bytes, .. }: Launch) -> Result<()> {
        let parameters = Type::bytes(parameter_bytes.max(1).next_multiple_of(16));
        entry.add_attribute(Position::FirstParameter, Attribute::typed("byval", parameters));
        entry.add_attribute(Position::FirstParameter, Attribute::number("align", 16));
        Ok(())
    }

    /// The instructions' own attributes tell.
    fn range_passes(&self) -> &'static str {
        "no-op-function"
    }

    fn set_scope(&self, atomic: Value, scope: Scope) {
        atomic.set_scope(scope);
    }

    fn shared_word_space(&self) -> AddressSpace {
        AddressSpace::Thread
    }

    fn share_with_team<'m>(&self, builder: &Builder<'m>, variable: Value<'m>, value: Value<'m>) {
        builder.store(value, variable);
    }

    /// All of Intel's GPUs have 64 KiB.
    fn team_memory_bytes(&self) -> u64 {
        64 << 10
    }

    fn emit(&self, mut module: Module, entries: &[&str], machine: &Machine) -> Result<Vec<u8>> {
        machine.run(&mut module, SIMPLIFY)?;
        offsets::sink(&module);
        module.verify()?;
        let layout = Layout::of(&module)?;
        let kernels = entries.iter().map(|symbol| kernel::translate(&module, &layout, symbol));
        let kernels = kernels.collect::<Result<Vec<_>>>()?;
        let modules = entries.iter().zip(&kernels).map(|(symbol, kernel)| kernel.as_module(symbol)).collect();
        Ok(Program { data: layout.as_data(), modules }.encode())
    }
}
