//! Metadata that guides the optimiser.

use super::api::*;
use super::context;

impl Value<'_> {
    /// Promises that a load gives the same value whenever it runs.
    pub fn make_invariant(self) {
        self.attach("invariant.load", node(&[]));
    }

    /// Keeps the loop that this branch closes from being unrolled.
    pub fn forbid_unrolling(self) {
        let name = "llvm.loop.unroll.disable";
        // SAFETY: the pointer and the length describe a string.
        let hint = node(&[unsafe { LLVMMDStringInContext2(context(), name.as_ptr(), name.len()) }]);
        // A loop's node must start with itself.
        let hints = node(&[hint, hint]);
        LLVMReplaceMDNodeOperandWith(LLVMMetadataAsValue(context(), hints), 0, hints);
        self.attach("llvm.loop", hints);
    }

    fn attach(self, kind: &str, node: Metadata) {
        // SAFETY: the pointer and the length describe a string.
        let kind = unsafe { LLVMGetMDKindIDInContext(context(), kind.as_ptr(), kind.len() as u32) };
        LLVMSetMetadata(self, kind, LLVMMetadataAsValue(context(), node));
    }
}

fn node(operands: &[Metadata]) -> Metadata {
    // SAFETY: the pointer and the count describe a slice.
    unsafe { LLVMMDNodeInContext2(context(), operands.as_ptr(), operands.len()) }
}
