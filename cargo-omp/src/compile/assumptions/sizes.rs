//! Finds a kernel's sizes: the integer parameters on which its addresses and branches depend.
//!
//! The runtime may compile the kernel again with those as constants. That copy is a module of its own, so this gives no
//! sizes for a kernel that could tell.

use std::collections::HashSet;

use omp_abi::hooks::Hook;

use super::Parameters;
use crate::compile::call_graph::{CallGraph, is_indirect_call};
use crate::compile::kernel::Kernel;
use crate::llvm::{AddressSpace, Cast, Form, Kind, Module, Shape, Type, Value};

pub fn find(module: &Module, kernels: &mut [Kernel]) {
    // The heap is a variable that a later pass adds.
    let (calls, heap_uses) = (CallGraph::of(module), module.calls_of(Hook::Heap.symbol()));
    for kernel in kernels {
        let entry = kernel.entry(module);
        if calls.may_run(entry, &heap_uses) || !can_stand_alone(entry, &calls) {
            continue;
        }
        let parameters = Parameters { start: kernel.parameters(module), first_offset: 0 };
        for load in entry.instructions() {
            if let Some(offset) = parameters.offset_of(load).filter(|_| is_integral(load.ty()) && steers(load)) {
                let end = offset + module.size_of(load.ty()) as usize;
                kernel.sizes.resize(end.max(kernel.sizes.len()), 0);
                kernel.sizes[offset..end].fill(u8::MAX);
            }
        }
    }
}

fn is_integral(ty: Type) -> bool {
    match ty.shape() {
        Shape::Integer(_) => true,
        Shape::Repeated { element, .. } => is_integral(element),
        Shape::Struct(fields) => fields.into_iter().all(is_integral),
        Shape::Void | Shape::Float(_) | Shape::Pointer(_) | Shape::Other => false,
    }
}

/// Whether integer arithmetic leads from it to an address or a branch, and it is not itself an address.
fn steers(load: Value) -> bool {
    let (mut seen, mut pending, mut steers) = (HashSet::new(), vec![load], false);
    while let Some(value) = pending.pop() {
        for user in value.users().into_iter().filter(|&user| seen.insert(user)) {
            match user.form() {
                Some(Form::Cast(Cast::IntegerToPointer)) => return false,
                Some(Form::Offset(_) | Form::Branch) => steers = true,
                Some(Form::AtomicUpdate(_) | Form::CompareExchange) => {}
                _ => pending.extend(is_integral(user.ty()).then_some(user)),
            }
        }
    }
    steers
}

/// Whether copies would do for all the functions and variables that it reaches.
fn can_stand_alone<'m>(entry: Value<'m>, calls: &CallGraph<'m>) -> bool {
    let mut pending = Vec::new();
    for instruction in calls.reached_from(entry).into_iter().chain([entry]).flat_map(Value::instructions) {
        if is_indirect_call(instruction) {
            return false;
        }
        let mut globals = instruction.referenced_globals();
        // The callee is the last operand.
        globals.pop_if(|last| Some(*last) == instruction.callee());
        pending.extend(globals);
    }
    let mut seen = HashSet::new();
    while let Some(global) = pending.pop() {
        if global.ty() == Type::pointer_in(AddressSpace::Team) || !seen.insert(global) {
            continue;
        }
        if global.kind() != Kind::Variable || global.is_writable() || global.has_significant_address() {
            return false;
        }
        pending.extend(global.referenced_globals());
    }
    true
}
