//! Settles which products are fused, so that a kernel's bits do not depend on how the driver compiles it.
//!
//! LLVM has fused what it wants. The driver's compiler may fuse any other product and sum that name no rounding, and may choose
//! others in a copy with constant sizes, which would change a program's results in the middle of its run.

const OPEN_TO_FUSION: [&str; 3] = ["\tmul", "\tadd", "\tsub"];

pub fn pin(ptx: String) -> String {
    let opcodes = OPEN_TO_FUSION.into_iter().flat_map(|opcode| ["f32", "f64"].map(|ty| (opcode, ty)));
    opcodes.fold(ptx, |ptx, (opcode, ty)| ptx.replace(&format!("{opcode}.{ty}"), &format!("{opcode}.rn.{ty}")))
}
