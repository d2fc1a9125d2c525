//! Has all of a kernel's simple panics end in one inlined copy of the code that records them.
//!
//! A call, even one that never runs, costs the whole kernel registers. It also makes `ptxas` take the threads for
//! parted, and keep in each what a warp could share.

use anyhow::Result;
use omp_abi::builtins::Builtin;

use crate::llvm::{Attribute, Block, Builder, Machine, Module, Opcode, Position, Value};

pub fn inline_record(module: &mut Module, entries: &[&str], machine: &Machine) -> Result<()> {
    let all = module.calls_of(Builtin::PanicRecord.symbol());
    for entry in entries.iter().filter_map(|name| module.global(name)) {
        let calls = all.iter().filter(|call| call.function() == entry && call.next().opcode() == Opcode::Unreachable);
        let calls: Vec<_> = calls.collect();
        let Some(&&first) = calls.first() else { continue };
        let end = Block::new(entry);
        let builder = Builder::at_end(end);
        let arguments: Vec<_> = first.arguments().iter().map(|argument| builder.phi(argument.ty())).collect();
        for call in calls {
            arguments.iter().zip(call.arguments()).for_each(|(phi, argument)| phi.add_incoming(call.block(), argument));
            Builder::replacing_end_of(call.block()).jump(end);
        }
        let record = builder.call(first.callee().expect("it is a call"), &arguments);
        record.locate_as(first);
        record.add_attribute(Position::Function, Attribute::flag("alwaysinline"));
        builder.unreachable();
    }
    all.into_iter().filter(|call| call.next().opcode() == Opcode::Branch).for_each(Value::erase);
    machine.run(module, "always-inline,globaldce")
}
