//! Types.

use super::api::*;
use super::context;

/// Host code knows only the generic one. LLVM's back ends for GPUs agree on the numbers of the others.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum AddressSpace {
    Generic = 0,
    Global = 1,
    Team = 3,
    /// A thread's own.
    Thread = 5,
}

impl Type {
    pub fn void() -> Self {
        LLVMVoidTypeInContext(context())
    }

    pub fn int(bits: u32) -> Self {
        LLVMIntTypeInContext(context(), bits)
    }

    pub fn f32() -> Self {
        LLVMFloatTypeInContext(context())
    }

    pub fn f64() -> Self {
        LLVMDoubleTypeInContext(context())
    }

    pub fn pointer() -> Self {
        Self::pointer_in(AddressSpace::Generic)
    }

    pub fn pointer_in(space: AddressSpace) -> Self {
        LLVMPointerTypeInContext(context(), space as u32)
    }

    pub fn bytes(len: u64) -> Self {
        Self::array(Self::int(8), len)
    }

    pub fn array(element: Self, len: u64) -> Self {
        LLVMArrayType2(element, len)
    }

    pub fn function(parameters: &[Self], result: Self) -> Self {
        // SAFETY: the pointer and the count describe a slice.
        unsafe { LLVMFunctionType(result, parameters.as_ptr(), parameters.len() as u32, 0) }
    }

    /// The type of a function that takes `arguments`.
    pub fn function_of(arguments: &[Value], result: Self) -> Self {
        let parameters: Vec<_> = arguments.iter().map(|argument| argument.ty()).collect();
        Self::function(&parameters, result)
    }
}
