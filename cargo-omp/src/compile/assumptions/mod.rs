//! Makes a kernel faster by assuming things of its parameters, which [each launch confirms](omp_abi::assumptions).
//!
//! Only a kernel for which another can stand in does that. So a launch that breaks an assumption is slower, but
//! as right as any. The [`ranges`] of the kernel's integers show which indices fit in 32 bits, and which checks pass.

mod alignment;
mod facts;
mod narrowing;
mod ranges;
mod sheet;
pub mod sizes;

use omp_abi::assumptions;
use omp_abi::hooks::{Hook, Primitive};

use self::facts::Fact;
use self::ranges::Ranges;
use super::kernel::Kernel;
use super::panic_paths::is_dead_end;
use crate::llvm::{Block, Builder, Cast, Form, Module, Type, Value};
use crate::target::Target;

/// Notes which kernels may assume, before the hook could stand in the optimiser's way.
pub fn admit(module: &Module, kernels: &mut [Kernel]) {
    for call in module.calls_of(Hook::MayAssume.symbol()) {
        if let Some(kernel) = kernels.iter_mut().find(|kernel| kernel.entry(module) == call.function()) {
            kernel.assumes_from = call.operand(0).as_integer();
        }
        call.erase();
    }
}

pub fn make(module: &Module, kernels: &mut [Kernel], target: &dyn Target) {
    for kernel in kernels {
        let Some(first_offset) = kernel.assumes_from else { continue };
        let entry = kernel.entry(module);
        let parameters = Parameters { start: kernel.parameters(module), first_offset };
        let thread_readers = [Primitive::ThreadX, Primitive::ThreadsX].map(|it| reader(module, entry, it, target));
        let mut ranges = Ranges::new(entry, parameters, thread_readers);
        let passed = passed_checks(entry, &mut ranges);
        alignment::assume(module, entry, parameters, &mut ranges.sheet);
        if !target.needs_plain_strides() {
            narrowing::apply(module, entry, &mut ranges);
        }
        for (branch, outcome) in passed {
            branch.set_operand(0, Value::int(Type::int(1), outcome.into()));
        }
        kernel.assumptions = assumptions::encode(&ranges.sheet.required_steps());
    }
}

/// The function that the target calls for a primitive, if it is only that and a cast.
fn reader<'m>(module: &'m Module, entry: Value<'m>, primitive: Primitive, target: &dyn Target) -> Option<Value<'m>> {
    let unused = target.build(module, &Builder::at_start(entry), primitive, &[]);
    if unused.form() == Some(Form::Cast(Cast::Resize)) { unused.operand(0).callee() } else { unused.callee() }
}

/// The branches that the launch will show not to lead to their panics, each with its condition's value.
fn passed_checks<'m>(entry: Value<'m>, ranges: &mut Ranges<'m>) -> Vec<(Value<'m>, bool)> {
    let check = |block: Block<'m>| {
        let (branch, &[then, otherwise]) = (block.terminator(), &block.successors()[..]) else { return None };
        let is_check = branch.form() == Some(Form::Branch) && is_dead_end(then) != is_dead_end(otherwise);
        let outcome = is_check.then(|| is_dead_end(otherwise))?;
        ranges.assume(Fact::of(branch.operand(0), outcome)?, block).then_some((branch, outcome))
    };
    entry.blocks().into_iter().filter_map(check).collect()
}

/// The part of a kernel's parameters that is settled when the launch chooses the kernel.
#[derive(Clone, Copy)]
struct Parameters<'m> {
    start: Value<'m>,
    first_offset: u64,
}

impl<'m> Parameters<'m> {
    /// Where `value` is loaded from, if that is among them.
    fn offset_of(self, value: Value<'m>) -> Option<usize> {
        let (mut address, mut offset) = (value.is_plain_load().then(|| value.operand(0))?, 0_u64);
        while address != self.start {
            if address.form() != Some(Form::Cast(Cast::AddressSpace)) {
                let is_in_bytes = address.form() == Some(Form::Offset(Type::int(8))) && address.operands().count() == 2;
                offset = offset.checked_add(is_in_bytes.then(|| address.operand(1))?.as_integer()?)?;
            }
            address = address.operand(0);
        }
        (offset >= self.first_offset).then_some(offset as usize)
    }
}
