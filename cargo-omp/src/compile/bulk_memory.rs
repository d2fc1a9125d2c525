//! Copies and fills aligned memory a word at a time, where LLVM would loop over its bytes.
//!
//! Every long move goes the same way, however it is aligned: LLVM silently drops one that has a
//! generic pointer on just one side.

use omp_abi::builtins::Builtin::{self, *};

use crate::llvm::{AddressSpace, Builder, Module, Type, Value};

/// The passes that must run once the runtime's functions are linked.
pub const FINISH: &str = "cgscc(inline),globaldce,function(instcombine<no-verify-fixpoint>,simplifycfg)";

/// LLVM unrolls shorter ones itself.
const MIN_BYTES: u64 = 128;

/// Says whether it changed anything.
pub fn lower(module: &Module) -> bool {
    let mut changed = false;
    for intrinsic in module.functions() {
        // With the alignment that each needs.
        let (pointers, builtins): (_, &[(u64, Builtin)]) = match intrinsic.name() {
            name if name.starts_with("llvm.memcpy.p") => (0..2, &[(8, Copy64), (4, Copy32)]),
            name if name.starts_with("llvm.memmove.p") => (0..2, &[(8, Move64), (4, Move32), (1, Move8)]),
            name if name.starts_with("llvm.memset.p") => (0..1, &[(8, Fill64), (4, Fill32)]),
            _ => continue,
        };
        for call in intrinsic.calls() {
            let len = call.operand(2);
            let is_long = len.ty() == Type::int(64) && len.as_integer().is_none_or(|len| len >= MIN_BYTES);
            let is_aligned = |bytes| pointers.clone().all(|index| call.argument_alignment(index) >= bytes);
            let Some((_, builtin)) = builtins.iter().find(|&&(bytes, _)| is_long && is_aligned(bytes)) else {
                continue;
            };
            let builder = Builder::before(call);
            let mut arguments: Vec<Value> = call.operands().take(3).collect();
            for index in pointers.clone() {
                arguments[index as usize] = builder.cast(call.operand(index), AddressSpace::Generic);
            }
            builder.call_named(module, builtin.symbol(), &arguments, Type::void());
            call.erase();
            changed = true;
        }
    }
    changed
}
