//! Barriers that a panic cannot hang or mislead.
//!
//! A thread that panics exits, and the hardware then lets the others through the barrier, to data
//! that it never wrote. So where a thread may exit, a barrier counts the arrivals, and all leave if
//! one is missing. The optimiser sees a plain barrier: a branch after it would draw the arithmetic
//! of the phase before across it, and keep all its operands in registers.

use crate::llvm::{Attribute, Builder, Kind, Module, Position, Type, Value};

/// Not `.aligned`: the host's passes may have put the threads on different copies of a call.
const PLAIN: &str = "llvm.nvvm.barrier.cta.sync.all";

const COUNTING: &str = "{ .reg .pred %missing; .reg .u32 %arrived, %all;
\tbarrier.red.popc.u32 %arrived, 0, 1;
\tmov.u32 %all, %ntid.x;
\tsetp.ne.u32 %missing, %arrived, %all;
\t@%missing exit; }";

/// The team's first thread stores a word, and all wait for it. None can have exited yet.
const SHARE: &str = "{ .reg .pred %first; .reg .u32 %x, %y, %z;
\tmov.u32 %x, %tid.x; mov.u32 %y, %tid.y; mov.u32 %z, %tid.z;
\tor.b32 %x, %x, %y; or.b32 %x, %x, %z;
\tsetp.eq.u32 %first, %x, 0;
\t@%first st.shared.b64 [$0], $1;
\tbarrier.sync 0; }";

pub fn plain<'m>(module: &'m Module, builder: &Builder<'m>) -> Value<'m> {
    builder.call_named(module, PLAIN, &[Value::zero(Type::int(32))], Type::void())
}

/// A barrier that gives the number of threads that arrived.
pub fn count<'m>(module: &'m Module, builder: &Builder<'m>) -> Value<'m> {
    let arguments = [Value::zero(Type::int(32)), Value::int(Type::int(1), 1)];
    builder.call_named(module, "llvm.nvvm.barrier.cta.red.popc.all", &arguments, Type::int(32))
}

pub fn share_with_team<'m>(builder: &Builder<'m>, variable: Value<'m>, value: Value<'m>) {
    let arguments = [variable, value];
    let ty = Type::function_of(&arguments, Type::void());
    let share = builder.call_pointer(ty, Value::assembly(ty, SHARE, "l,l,~{memory}"), &arguments);
    share.add_attribute(Position::Function, Attribute::flag("convergent"));
}

pub fn guard_against_exits(module: &Module, entries: &[Value]) {
    let mut safe = entries.to_vec();
    safe.retain(|&entry| !may_exit(entry));
    let ty = Type::function(&[], Type::void());
    for barrier in module.calls_of(PLAIN).into_iter().filter(|barrier| !safe.contains(&barrier.function())) {
        let counting = Builder::before(barrier).call_pointer(ty, Value::assembly(ty, COUNTING, "~{memory}"), &[]);
        counting.add_attribute(Position::Function, Attribute::flag("convergent"));
        barrier.erase();
    }
}

/// Nearly everything has been inlined, so any call that is left is taken to be able to panic. Assembly is
/// the linker's own.
fn may_exit(entry: Value) -> bool {
    let mut callees = entry.instructions().into_iter().filter_map(Value::callee).filter(|it| it.kind() != Kind::Asm);
    callees.any(|callee| callee.kind() != Kind::Function || !callee.is_declaration() || callee.has_flag("noreturn"))
}
