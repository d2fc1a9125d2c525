//! Basic blocks.

use std::iter::successors;

use super::api::*;
use super::{Opcode, context};

impl<'m> Block<'m> {
    /// An empty block at the end of `function`.
    pub fn new(function: Value<'m>) -> Self {
        // SAFETY: the name is a C string.
        unsafe { LLVMAppendBasicBlockInContext(context(), function, c"".as_ptr()) }
    }

    pub fn instructions(self) -> Vec<Value<'m>> {
        successors(LLVMGetFirstInstruction(self), |&current| LLVMGetNextInstruction(current)).collect()
    }

    pub fn terminator(self) -> Value<'m> {
        LLVMGetBasicBlockTerminator(self)
    }

    pub fn phis(self) -> Vec<Value<'m>> {
        let instructions = self.instructions().into_iter();
        instructions.take_while(|instruction| instruction.opcode() == Opcode::Phi).collect()
    }

    /// One for each edge. A conditional branch lists its `true` edge first.
    pub fn successors(self) -> Vec<Self> {
        let terminator = self.terminator();
        (0..LLVMGetNumSuccessors(terminator)).map(|index| LLVMGetSuccessor(terminator, index)).collect()
    }

    /// One for each edge.
    pub fn predecessors(self) -> Vec<Self> {
        self.as_value().users().into_iter().map(Value::block).collect()
    }

    /// The block as an operand of a branch.
    pub fn as_value(self) -> Value<'m> {
        LLVMBasicBlockAsValue(self)
    }

    /// Makes the branches from this block to `old` go to `new`.
    pub fn redirect(self, old: Self, new: Self) {
        let (old, new) = (old.as_value(), new.as_value());
        self.terminator().map_operands(|target| (target == old).then_some(new));
    }
}
