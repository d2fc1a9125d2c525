//! Turns the functions that call [`Hook::Kernel`] into a target's entries.

use anyhow::{Context, Result, ensure};
use omp_abi::hooks::Hook;
use omp_abi::symbols;

use super::Refusal;
use super::inputs::Unit;
use super::rust_symbols::demangle;
use crate::llvm::{Attribute, Linkage, Machine, Module, Opcode, Position, Type, Value};
use crate::target::{Launch, Target};

const MARKER: &str = Hook::Kernel.symbol();

pub struct Kernel {
    /// The entry's name in the image.
    pub symbol: String,
    pub name: String,
    pub file: String,
    pub line: u64,
    /// What each thread needs for the variables that were moved off its stack.
    pub frame_bytes: u64,
    /// Whether it recurses on a stack that follows those.
    pub has_stack_in_frame: bool,
    /// The first byte of its parameters of which it may assume anything.
    pub assumes_from: Option<u64>,
    pub assumptions: Vec<u8>,
    /// As [`omp_abi::image::Kernel::sizes`].
    pub sizes: Vec<u8>,
    pub bundles: bool,
    pub launch: Launch,
    contract: bool,
}

pub fn is_marked_in(unit: &Unit) -> bool {
    unit.imports().any(|name| name == MARKER)
}

/// The marked functions of a module that was read lazily.
pub fn entries(module: &Module) -> Vec<Value<'_>> {
    let signature = Type::function(&[Type::pointer()], Type::void());
    let mut entries = module.functions();
    entries.retain(|function| function.content_type() == signature);
    entries.iter().for_each(|&function| module.load_body(function));
    let marked: Vec<_> = module.calls_of(MARKER).into_iter().map(Value::function).collect();
    entries.retain(|function| marked.contains(function));
    entries
}

/// Drops the code that follows an entry's description of itself.
pub fn end_at_marker(module: &mut Module, entry: &str, machine: &Machine) -> Result<()> {
    for marker in module.calls_of(MARKER).into_iter().filter(|marker| marker.function().name() == entry) {
        marker.add_attribute(Position::Function, Attribute::flag("noreturn"));
    }
    machine.run_on_function(module, entry, "simplifycfg")
}

pub fn define_all(module: &Module, target: &dyn Target) -> Result<Vec<Kernel>> {
    let mut kernels = Vec::new();
    for marker in module.calls_of(MARKER) {
        let entry = marker.function();
        let kernel = Kernel::read(marker)
            .with_context(|| format!("`{}` does not describe its kernel with constants", demangle(&entry.name())))?;
        ensure!(
            kernel.name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_'),
            Refusal(format!(
                "{}:{}: device code allows only ASCII letters, digits and `_` in the name of the region `{}`",
                kernel.file, kernel.line, kernel.name,
            ))
        );
        marker.erase();
        if module.global(&kernel.symbol).is_some() {
            // Another codegen unit had the same instance.
            entry.set_linkage(Linkage::Internal);
        } else {
            kernel.define(entry, target)?;
            kernels.push(kernel);
        }
    }
    kernels.sort_by(|a, b| (&a.file, a.line).cmp(&(&b.file, b.line)));
    Ok(kernels)
}

impl Kernel {
    fn read(marker: Value) -> Option<Self> {
        let integer = |index| marker.operand(index).as_integer();
        let text = |index| marker.operand(index).as_text(integer(index + 1)?);
        let name = text(5)?;
        Some(Self {
            symbol: symbols::kernel(&name, u128::from(integer(0)?) << 64 | u128::from(integer(1)?)),
            frame_bytes: 0,
            assumes_from: None,
            bundles: false,
            assumptions: Vec::new(),
            sizes: Vec::new(),
            has_stack_in_frame: false,
            launch: Launch {
                parameter_bytes: integer(2)?,
                max_threads: Some(integer(3)?).filter(|&threads| threads != 0),
            },
            contract: integer(4)? != 0,
            name,
            file: text(7)?,
            line: integer(9)?,
        })
    }

    pub fn entry<'m>(&self, module: &'m Module) -> Value<'m> {
        module.global(&self.symbol).expect("a kernel is never removed")
    }

    /// The address of the kernel's parameters.
    pub fn parameters<'m>(&self, module: &'m Module) -> Value<'m> {
        self.entry(module).first_parameter().expect("an entry takes a pointer")
    }

    fn define(&self, entry: Value, target: &dyn Target) -> Result<()> {
        entry.set_name(&self.symbol);
        entry.remove_attribute(Position::Function, "alwaysinline");
        // The launch state is read from the parameters even if the host's code never reads them.
        entry.remove_attribute(Position::FirstParameter, "readnone");
        entry.add_attribute(Position::FirstParameter, Attribute::flag("readonly"));

        if self.contract {
            let operations = entry.instructions().into_iter();
            operations.filter(|i| i.opcode() == Opcode::FusableFloat).for_each(Value::allow_contraction);
        }
        target.define_entry(entry, self.launch)
    }
}
