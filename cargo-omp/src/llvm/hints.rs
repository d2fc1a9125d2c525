//! Metadata that guides the optimiser.

use super::api::*;
use super::{Module, context, give_up};

const MARK: &str = "omp.mark";

impl Value<'_> {
    /// Promises that a load gives the same value whenever it runs.
    pub fn make_invariant(self) {
        self.attach("invariant.load", node(&[]));
    }

    pub fn is_invariant(self) -> bool {
        LLVMGetMetadata(self, kind("invariant.load")).is_some()
    }

    /// Gives a load a number, which its copies keep. A pass that moves or merges it may drop that.
    pub fn set_mark(self, number: u64) {
        self.attach(MARK, node(&[LLVMValueAsMetadata(Value::int(Type::int(64), number))]));
    }

    /// It is the same for the same number.
    pub fn mark(self) -> Option<Self> {
        self.is_plain_load().then(|| LLVMGetMetadata(self, kind(MARK)))?
    }

    /// Keeps the loop that this branch closes from being unrolled.
    pub fn forbid_unrolling(self) {
        self.describe_loop(&[hint("llvm.loop.unroll.disable", &[])]);
    }

    /// Keeps it from being vectorised.
    pub fn declare_vectorised(self) {
        self.describe_loop(&[hint("llvm.loop.isvectorized", &[number(1)])]);
    }

    /// Keeps it from both.
    pub fn forbid_copies(self) {
        self.describe_loop(&[hint("llvm.loop.unroll.disable", &[]), hint("llvm.loop.isvectorized", &[number(1)])]);
    }

    /// Promises that these accesses of the loop that this branch closes do not depend on those of other iterations.
    pub fn declare_parallel(self, accesses: impl Iterator<Item = Self>) {
        // The C API cannot make a node that is empty and yet distinct.
        let sample = Module::parse("define void @sample() { ret void, !group !0 } !0 = distinct !{}");
        let sample = sample.unwrap_or_else(|error| give_up(error));
        let group = LLVMValueAsMetadata(LLVMGetMetadata(sample.instructions()[0], kind("group")).unwrap());
        accesses.for_each(|access| access.attach("llvm.access.group", group));
        self.describe_loop(&[hint("llvm.loop.parallel_accesses", &[group])]);
    }

    /// Promises that an access meets none in its function that is [off the stack](Self::declare_off_own_stack).
    pub fn declare_on_own_stack(self) {
        self.attach("alias.scope", own_stack());
    }

    pub fn declare_off_own_stack(self) {
        self.attach("noalias", own_stack());
    }

    /// Has an aligned store go past the caches. Other threads may then see it late, until an `sfence`.
    pub fn make_non_temporal(self) {
        self.attach("nontemporal", node(&[number(1)]));
    }

    /// Says that the condition of this branch is nearly always true.
    pub fn expect_to_hold(self) {
        self.attach("prof", hint("branch_weights", &[number(2000), number(1)]));
    }

    fn describe_loop(self, hints: &[Metadata]) {
        // A loop's node must start with itself.
        let hints = node(&[&hints[..1], hints].concat());
        LLVMReplaceMDNodeOperandWith(LLVMMetadataAsValue(context(), hints), 0, hints);
        self.attach("llvm.loop", hints);
    }

    fn attach(self, name: &str, node: Metadata) {
        LLVMSetMetadata(self, kind(name), LLVMMetadataAsValue(context(), node));
    }
}

fn kind(name: &str) -> u32 {
    // SAFETY: the pointer and the length describe a string.
    unsafe { LLVMGetMDKindIDInContext(context(), name.as_ptr(), name.len() as u32) }
}

fn hint(name: &str, operands: &[Metadata]) -> Metadata {
    // SAFETY: the pointer and the length describe a string.
    node(&[&[unsafe { LLVMMDStringInContext2(context(), name.as_ptr(), name.len()) }], operands].concat())
}

/// A list of one scope, in a domain of its own.
fn own_stack() -> Metadata {
    node(&[hint("omp.own_stack", &[hint("omp.stacks", &[])])])
}

fn number(value: u64) -> Metadata {
    LLVMValueAsMetadata(Value::int(Type::int(32), value))
}

fn node(operands: &[Metadata]) -> Metadata {
    // SAFETY: the pointer and the count describe a slice.
    unsafe { LLVMMDNodeInContext2(context(), operands.as_ptr(), operands.len()) }
}
