//! New instructions.

use std::ffi::c_char;

use super::api::*;
use super::{AddressSpace, Comparison, Module, Operation, Ordering, Scope, context};

pub(super) const UNNAMED: *const c_char = c"".as_ptr();

/// The number of `atomicrmw fadd`.
pub(super) const FLOAT_ADD: u32 = 11;

pub struct Builder<'m>(pub(super) BuilderRef<'m>);

impl<'m> Builder<'m> {
    pub fn before(instruction: Value<'m>) -> Self {
        let builder = Self(LLVMCreateBuilderInContext(context()));
        LLVMPositionBuilderBefore(builder.0, instruction);
        builder
    }

    pub fn after(instruction: Value<'m>) -> Self {
        Self::before(LLVMGetNextInstruction(instruction).expect("a block ends in a terminator"))
    }

    /// Builds at the start of a function, and gives it a body if it has none.
    pub fn at_start(function: Value<'m>) -> Self {
        if let Some(first) = LLVMGetFirstBasicBlock(function).and_then(LLVMGetFirstInstruction) {
            return Self::before(first);
        }
        Self::at_end(Block::new(function))
    }

    pub fn at_end(block: Block<'m>) -> Self {
        let builder = Self(LLVMCreateBuilderInContext(context()));
        LLVMPositionBuilderAtEnd(builder.0, block);
        builder
    }

    /// Goes on at the end of `block`.
    pub fn move_to(&self, block: Block<'m>) {
        LLVMPositionBuilderAtEnd(self.0, block);
    }

    pub fn block(&self) -> Block<'m> {
        LLVMGetInsertBlock(self.0)
    }

    /// Gives what follows the place that `instruction` has in the source.
    pub fn locate_at(&self, instruction: Value<'m>) {
        LLVMSetCurrentDebugLocation2(self.0, LLVMInstructionGetDebugLoc(instruction));
    }

    /// Inserts a copy of `instruction`, with the same operands.
    pub fn copy(&self, instruction: Value<'m>) -> Value<'m> {
        let copy = LLVMInstructionClone(instruction);
        LLVMInsertIntoBuilder(self.0, copy);
        copy
    }

    pub fn call(&self, function: Value<'m>, arguments: &[Value<'m>]) -> Value<'m> {
        self.call_pointer(function.content_type(), function, arguments)
    }

    /// Calls the function of this name, which is declared if it is new.
    pub fn call_named(&self, module: &'m Module, name: &str, arguments: &[Value<'m>], result: Type) -> Value<'m> {
        self.call(module.function(name, Type::function_of(arguments, result)), arguments)
    }

    /// Calls a pointer to a function of the type `ty`.
    pub fn call_pointer(&self, ty: Type, function: Value<'m>, arguments: &[Value<'m>]) -> Value<'m> {
        let count = arguments.len() as u32;
        // SAFETY: the pointer and the count describe a slice, and the name is a C string.
        unsafe { LLVMBuildCall2(self.0, ty, function, arguments.as_ptr(), count, UNNAMED) }
    }

    pub fn load(&self, ty: Type, pointer: Value<'m>) -> Value<'m> {
        // SAFETY: the name is a C string.
        unsafe { LLVMBuildLoad2(self.0, ty, pointer, UNNAMED) }
    }

    pub fn store(&self, value: Value<'m>, pointer: Value<'m>) -> Value<'m> {
        LLVMBuildStore(self.0, value, pointer)
    }

    pub fn cast(&self, pointer: Value<'m>, space: AddressSpace) -> Value<'m> {
        // SAFETY: the name is a C string.
        unsafe { LLVMBuildAddrSpaceCast(self.0, pointer, Type::pointer_in(space), UNNAMED) }
    }

    pub fn compare(&self, comparison: Comparison, left: Value<'m>, right: Value<'m>) -> Value<'m> {
        // SAFETY: the name is a C string.
        unsafe { LLVMBuildICmp(self.0, comparison as u32, left, right, UNNAMED) }
    }

    pub fn compute(&self, operation: Operation, left: Value<'m>, right: Value<'m>) -> Value<'m> {
        // SAFETY: the name is a C string.
        unsafe { LLVMBuildBinOp(self.0, operation as u32, left, right, UNNAMED) }
    }

    /// Extends an unsigned integer.
    pub fn widen(&self, value: Value<'m>, ty: Type) -> Value<'m> {
        // SAFETY: the name is a C string.
        unsafe { LLVMBuildZExt(self.0, value, ty, UNNAMED) }
    }

    /// The low bits of an integer.
    pub fn narrow(&self, value: Value<'m>, ty: Type) -> Value<'m> {
        // SAFETY: the name is a C string.
        unsafe { LLVMBuildTrunc(self.0, value, ty, UNNAMED) }
    }

    /// `value`, or any fixed value if that is poison.
    pub fn freeze(&self, value: Value<'m>) -> Value<'m> {
        // SAFETY: the name is a C string.
        unsafe { LLVMBuildFreeze(self.0, value, UNNAMED) }
    }

    /// A phi that has no operands yet.
    pub fn phi(&self, ty: Type) -> Value<'m> {
        // SAFETY: the name is a C string.
        unsafe { LLVMBuildPhi(self.0, ty, UNNAMED) }
    }

    pub fn branch(&self, condition: Value<'m>, then: Block<'m>, otherwise: Block<'m>) {
        LLVMBuildCondBr(self.0, condition, then, otherwise);
    }

    pub fn jump(&self, target: Block<'m>) {
        LLVMBuildBr(self.0, target);
    }

    pub fn switch(&self, value: Value<'m>, cases: impl IntoIterator<Item = (u64, Block<'m>)>, otherwise: Block<'m>) {
        let switch = LLVMBuildSwitch(self.0, value, otherwise, 0);
        cases.into_iter().for_each(|(case, target)| LLVMAddCase(switch, Value::int(value.ty(), case), target));
    }

    pub fn unreachable(&self) {
        LLVMBuildUnreachable(self.0);
    }

    /// An `alloca`.
    pub fn slot(&self, ty: Type) -> Value<'m> {
        // SAFETY: the name is a C string.
        unsafe { LLVMBuildAlloca(self.0, ty, UNNAMED) }
    }

    /// A pointer as 64 bits.
    pub fn address(&self, pointer: Value<'m>) -> Value<'m> {
        // SAFETY: the name is a C string.
        unsafe { LLVMBuildPtrToInt(self.0, pointer, Type::int(64), UNNAMED) }
    }

    pub fn select(&self, condition: Value<'m>, then: Value<'m>, otherwise: Value<'m>) -> Value<'m> {
        // SAFETY: the name is a C string.
        unsafe { LLVMBuildSelect(self.0, condition, then, otherwise, UNNAMED) }
    }

    pub fn aggregate(&self, ty: Type, fields: &[Value<'m>]) -> Value<'m> {
        (0..).zip(fields).fold(Value::undefined(ty), |aggregate, (index, &field)| {
            // SAFETY: the name is a C string.
            unsafe { LLVMBuildInsertValue(self.0, aggregate, field, index, UNNAMED) }
        })
    }

    /// A fence among the threads of one GPU.
    pub fn fence(&self, ordering: Ordering) -> Value<'m> {
        // SAFETY: the name is a C string.
        unsafe { LLVMBuildFenceSyncScope(self.0, ordering as u32, Scope::Device.id(), UNNAMED) }
    }

    /// A relaxed atomic sum of floats, which gives the old value.
    pub fn atomic_add(&self, pointer: Value<'m>, value: Value<'m>) -> Value<'m> {
        let ordering = Ordering::Relaxed as u32;
        LLVMBuildAtomicRMWSyncScope(self.0, FLOAT_ADD, pointer, value, ordering, Scope::Device.id())
    }

    pub fn offset(&self, pointer: Value<'m>, bytes: u64) -> Value<'m> {
        // SAFETY: the pointer is to one index, and the name is a C string.
        unsafe { LLVMBuildGEP2(self.0, Type::int(8), pointer, &Value::int(Type::int(64), bytes), 1, UNNAMED) }
    }

    /// The address of an element in an array of `ty`.
    pub fn element(&self, ty: Type, array: Value<'m>, index: Value<'m>) -> Value<'m> {
        // SAFETY: the pointer is to one index, and the name is a C string.
        unsafe { LLVMBuildGEP2(self.0, ty, array, &index, 1, UNNAMED) }
    }

    /// Returns what `instruction` gives, if anything.
    pub fn return_result_of(&self, instruction: Value<'m>) {
        match instruction.ty() == Type::void() {
            true => self.return_void(),
            false => _ = LLVMBuildRet(self.0, instruction),
        }
    }

    pub fn return_void(&self) {
        LLVMBuildRetVoid(self.0);
    }
}

impl Drop for Builder<'_> {
    fn drop(&mut self) {
        LLVMDisposeBuilder(self.0);
    }
}
