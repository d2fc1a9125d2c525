//! Walks and rearranges the flow of control.

use std::collections::{HashMap, HashSet};
use std::hash::Hash;

use super::api::*;
use super::{Builder, Linkage, Module, Opcode, context};

/// What can be reached from `start`. Each comes after all that lie on every way to it.
pub fn reverse_post_order<T: Copy + Eq + Hash>(start: T, successors: impl Fn(T) -> Vec<T>) -> Vec<T> {
    let (mut order, mut seen) = (Vec::new(), HashSet::from([start]));
    let mut path = vec![(start, successors(start))];
    while let Some((node, left)) = path.last_mut() {
        match left.pop() {
            Some(next) if seen.insert(next) => path.push((next, successors(next))),
            Some(_) => {}
            None => {
                order.push(*node);
                path.pop();
            }
        }
    }
    order.reverse();
    order
}

impl<'m> Block<'m> {
    /// Moves it to the end of another function.
    pub fn move_to(self, function: Value<'m>) {
        LLVMRemoveBasicBlockFromParent(self);
        LLVMAppendExistingBasicBlock(function, self);
    }
}

impl<'m> Value<'m> {
    /// Ends an instruction's block after it, with a jump to a block of the instructions that followed. Gives that one.
    pub fn split_after(self) -> Block<'m> {
        // The rest stays in the old block, for that is the one which its successors' phis name.
        let rest = self.block();
        // SAFETY: the name is a C string.
        let head = unsafe { LLVMInsertBasicBlockInContext(context(), rest, c"".as_ptr()) };
        rest.predecessors().into_iter().for_each(|predecessor| predecessor.redirect(rest, head));
        let builder = Builder::at_end(head);
        while let Some(first) = LLVMGetFirstInstruction(rest).filter(|_| self.block() == rest) {
            LLVMInstructionRemoveFromParent(first);
            LLVMInsertIntoBuilder(builder.0, first);
        }
        builder.jump(rest);
        rest
    }

    /// Makes an instruction the first of its function.
    pub fn move_to_start(self) {
        let function = self.function();
        LLVMInstructionRemoveFromParent(self);
        LLVMInsertIntoBuilder(Builder::at_start(function).0, self);
    }

    /// The instruction after one that is no terminator.
    pub fn next(self) -> Self {
        LLVMGetNextInstruction(self).expect("a block ends in a terminator")
    }

    /// Gives an instruction the place in the source that `other` has.
    pub fn locate_as(self, other: Self) {
        LLVMInstructionSetDebugLoc(self, LLVMInstructionGetDebugLoc(other));
    }

    pub fn move_before(self, instruction: Self) {
        LLVMInstructionRemoveFromParent(self);
        LLVMInsertIntoBuilder(Builder::before(instruction).0, self);
    }

    /// Gives each user, in place of this value, one that `build` makes just before it.
    pub fn rebuild_at_uses(self, build: impl Fn(&Builder<'m>) -> Self) {
        let mut done = HashSet::new();
        for user in self.users().into_iter().filter(|&user| done.insert(user)) {
            if user.opcode() != Opcode::Phi {
                let new = build(&Builder::before(user));
                user.map_operands(|operand| (operand == self).then_some(new));
                continue;
            }
            // Several edges from one block must bring one value.
            let mut built = HashMap::new();
            for (index, from) in (0..).zip(user.incoming_blocks()).filter(|&(index, _)| user.operand(index) == self) {
                user.set_operand(
                    index,
                    *built.entry(from).or_insert_with(|| build(&Builder::before(from.terminator()))),
                );
            }
        }
    }

    pub fn set_callee(self, function: Self) {
        self.set_operand(LLVMGetNumOperands(self) - 1, function);
    }
}

impl<'m> Builder<'m> {
    /// Builds after a block's phis.
    pub fn at_top(block: Block<'m>) -> Self {
        let first = block.instructions().into_iter().find(|instruction| instruction.opcode() != Opcode::Phi);
        Self::before(first.expect("a block ends in a terminator"))
    }

    /// Erases a block's terminator, to build another.
    pub fn replacing_end_of(block: Block<'m>) -> Self {
        block.terminator().erase();
        Self::at_end(block)
    }
}

impl Module {
    /// A new function without a body, which other modules cannot refer to. A name that is taken gets a suffix.
    pub fn add_function(&self, name: &str, ty: Type) -> Value<'_> {
        // SAFETY: the name is a C string.
        let function = unsafe { LLVMAddFunction(self.handle(), super::c_string(name).as_ptr(), ty) };
        function.set_linkage(Linkage::Internal);
        function
    }

    /// A function with the same instructions, and no attributes. The module must have no debug information.
    pub fn copy_function<'m>(&'m self, function: Value<'m>) -> Value<'m> {
        let copy = self.add_function(&function.name(), function.content_type());
        let blocks: HashMap<_, _> = function.blocks().into_iter().map(|block| (block, Block::new(copy))).collect();
        let mut twins: HashMap<_, _> = blocks.iter().map(|(old, new)| (old.as_value(), new.as_value())).collect();
        twins.extend(function.parameters().into_iter().zip(copy.parameters()));
        for instruction in function.instructions() {
            let builder = Builder::at_end(blocks[&instruction.block()]);
            let twin = if instruction.opcode() == Opcode::Phi {
                let (phi, edges) = (builder.phi(instruction.ty()), instruction.incoming_blocks());
                edges
                    .iter()
                    .zip(instruction.operands())
                    .for_each(|(from, value)| phi.add_incoming(blocks[from], value));
                phi
            } else {
                builder.copy(instruction)
            };
            twins.insert(instruction, twin);
        }
        copy.instructions().into_iter().for_each(|twin| twin.map_operands(|operand| twins.get(&operand).copied()));
        copy
    }
}
