//! Turns a call through a pointer into a choice among the functions that it may mean. An address becomes a number.
//!
//! A pointer that one kernel has made may be called by another, so any function of the right signature may be meant.
//! But a large program has hundreds of `fmt` methods. A kernel chooses only among those that its own code or a static
//! refers to, and so it gets its own copies of the functions that choose.

use std::collections::{HashMap, HashSet};

use omp_abi::builtins::Builtin;

use crate::compile::call_graph::is_indirect_call;
use crate::compile::kernel::Kernel;
use crate::compile::rust_symbols::demangle;
use crate::compile::statics;
use crate::llvm::{Attribute, Block, Builder, Kind, Module, Position, Type, Value, reverse_post_order};

/// Says whether there was such a call.
pub fn lower(module: &Module, kernels: &[Kernel]) -> bool {
    let mut pointed_to = module.functions();
    pointed_to.retain(|&function| function.users().iter().any(|user| is_address_in(*user, function)));
    let program = Program::of(module, pointed_to);

    let mut copies = HashMap::<_, HashMap<_, _>>::new();
    let mut entries: Vec<_> = kernels.iter().map(|kernel| kernel.entry(module)).collect();
    entries.retain(|entry| program.choosers.contains(entry));
    let candidates: Vec<_> = entries.iter().map(|&entry| program.candidates(entry)).collect();
    for (&entry, candidates) in entries.iter().zip(&candidates) {
        program.specialise(entry, candidates, copies.entry(candidates).or_default());
    }

    for (index, &function) in program.pointed_to.iter().enumerate() {
        let calls = function.calls();
        function.replace_uses_with(Value::pointer_at(address(index)));
        calls.into_iter().for_each(|call| call.set_callee(function));
    }
    !entries.is_empty()
}

fn is_address_in<'m>(user: Value<'m>, function: Value<'m>) -> bool {
    user.callee() != Some(function) || user.arguments().contains(&function)
}

/// It is not null, and has any alignment that the optimiser may have counted on.
fn address(index: usize) -> u64 {
    (index as u64 + 1) * 64
}

struct Program<'m> {
    module: &'m Module,
    /// The functions whose addresses are taken.
    pointed_to: Vec<Value<'m>>,
    /// Those of them that any kernel may get from another, by signature.
    portable: HashMap<Type, Vec<Value<'m>>>,
    /// The functions that may come to a call through a pointer.
    choosers: HashSet<Value<'m>>,
}

impl<'m> Program<'m> {
    fn of(module: &'m Module, pointed_to: Vec<Value<'m>>) -> Self {
        let mut portable = HashMap::<_, Vec<_>>::new();
        for &function in pointed_to.iter().filter(|function| !demangle(&function.name()).contains("core::fmt::")) {
            portable.entry(function.content_type()).or_default().push(function);
        }
        let mut calls = module.instructions();
        calls.retain(|&call| is_indirect_call(call));
        let mut choosers = HashSet::new();
        while let Some(function) = calls.pop().map(Value::function) {
            if choosers.insert(function) {
                calls.extend(function.calls());
            }
        }
        Self { module, pointed_to, portable, choosers }
    }

    /// The places in `pointed_to` of what a kernel's calls may mean.
    fn candidates(&self, entry: Value<'m>) -> Vec<usize> {
        let references = |user: Value<'m>| {
            let signature = is_indirect_call(user).then(|| user.called_type());
            let callees = signature.and_then(|signature| self.portable.get(&signature));
            user.referenced_globals().into_iter().chain(callees.into_iter().flatten().copied())
        };
        let reached = reverse_post_order(entry, |global| match global.kind() {
            Kind::Function => {
                let statics = (global == entry).then(|| statics::all(self.module)).into_iter().flatten();
                global.instructions().into_iter().flat_map(references).chain(statics.map(|(_, it)| it)).collect()
            }
            _ => global.referenced_globals(),
        });
        let reached: HashSet<_> = reached.into_iter().collect();
        (0..self.pointed_to.len()).filter(|&index| reached.contains(&self.pointed_to[index])).collect()
    }

    /// `copies` has those that earlier kernels with the same candidates have made.
    fn specialise(&self, entry: Value<'m>, candidates: &[usize], copies: &mut HashMap<Value<'m>, Value<'m>>) {
        let mut pending = vec![entry];
        while let Some(function) = pending.pop() {
            let mut own = |callee: Value<'m>| match self.choosers.contains(&callee) {
                true => *copies.entry(callee).or_insert_with(|| *pending.push_mut(self.copy(callee))),
                false => callee,
            };
            for call in function.instructions() {
                if is_indirect_call(call) {
                    let functions = candidates.iter().map(|&index| (address(index), self.pointed_to[index]));
                    let fitting = functions.filter(|(_, function)| function.content_type() == call.called_type());
                    choose(self.module, call, fitting.map(|(address, function)| (address, own(function))).collect());
                } else if let Some(callee) = call.callee() {
                    call.set_callee(own(callee));
                }
            }
        }
    }

    fn copy(&self, function: Value<'m>) -> Value<'m> {
        let copy = self.module.copy_function(function);
        for flag in ["noinline", "noreturn", "convergent"].into_iter().filter(|flag| function.has_flag(flag)) {
            copy.add_attribute(Position::Function, Attribute::flag(flag));
        }
        copy
    }
}

fn choose<'m>(module: &'m Module, call: Value<'m>, callees: Vec<(u64, Value<'m>)>) {
    let (function, rest) = (call.function(), call.split_after());
    let result = (call.ty() != Type::void()).then(|| Builder::at_top(rest).phi(call.ty()));
    let case = |(address, callee)| {
        let block = Block::new(function);
        let builder = Builder::at_end(block);
        let direct = builder.copy(call);
        direct.set_callee(callee);
        builder.jump(rest);
        result.inspect(|result| result.add_incoming(block, direct));
        (address, block)
    };
    let cases: Vec<_> = callees.into_iter().map(case).collect();

    let unknown = Block::new(function);
    let builder = Builder::at_end(unknown);
    builder.call_named(module, Builtin::PanicUnknownCallee.symbol(), &[], Type::void());
    builder.unreachable();

    let builder = Builder::replacing_end_of(call.block());
    builder.switch(builder.address(call.callee().expect("it is a call")), cases, unknown);
    result.inspect(|&result| call.replace_uses_with(result));
    call.erase();
}
