//! Lets a function be left after a call, and be taken up again there from elsewhere.

use std::collections::HashSet;

use super::stack::live_at_ends;
use crate::llvm::{Block, Builder, Kind, Module, Opcode, Value};

/// Ends each call's block with a jump to its [`resumption`]. `result` builds the call's value there, if that is used.
///
/// Gives the values that outlast each call. Once those are [in slots](keep_in_slot), a resumption may be entered from
/// any block that the function's start leads to.
pub fn prepare<'m>(
    function: Value<'m>,
    calls: &[Value<'m>],
    result: impl Fn(&Builder<'m>, Value<'m>) -> Value<'m>,
) -> Vec<HashSet<Value<'m>>> {
    function.instructions().into_iter().filter(|it| it.opcode() == Opcode::StackSlot).for_each(Value::move_to_start);
    for &call in calls {
        let rest = call.split_after();
        if !call.users().is_empty() {
            call.replace_uses_with(result(&Builder::at_top(rest), call));
        }
    }
    let mut live = live_at_ends(function);
    let is_computed = |value: &Value| value.kind() == Kind::Instruction && value.opcode() != Opcode::StackSlot;
    calls.iter().map(|call| live.remove(&call.block()).into_iter().flatten().filter(is_computed).collect()).collect()
}

/// Where a prepared call goes on.
pub fn resumption(call: Value<'_>) -> Block<'_> {
    call.block().successors()[0]
}

/// Gives the slot.
pub fn keep_in_slot(value: Value<'_>) -> Value<'_> {
    let slot = Builder::at_start(value.function()).slot(value.ty());
    value.rebuild_at_uses(|builder| builder.load(value.ty(), slot));
    let builder = if value.opcode() == Opcode::Phi { Builder::at_top(value.block()) } else { Builder::after(value) };
    builder.store(value, slot);
    slot
}

/// Drops what ties code to its place in a function: debug locations, and the marks of its slots' lifetimes.
pub fn loosen(module: &mut Module) {
    module.strip_debug_info();
    let is_mark = |it: &Value| it.kind() == Kind::Function && it.name().starts_with("llvm.lifetime.");
    module.functions().into_iter().filter(is_mark).flat_map(Value::calls).for_each(Value::erase);
}
