//! What a constant holds.

use std::slice;

use super::api::*;
use super::{Builder, Kind, Shape, context};

pub enum Constant<'m> {
    /// All its bits are zero, or may be.
    Zero,
    /// The bits of an integer or a float, 64 at a time from the lowest.
    Number(Vec<u64>),
    /// A struct, an array or a vector.
    Parts(Vec<Value<'m>>),
    /// The address of a variable or a function.
    Address,
    /// It has a [`Form`](super::Form) and operands, as an instruction does.
    Expression,
}

impl<'m> Value<'m> {
    /// A pointer that is only a number.
    pub fn pointer_at(address: u64) -> Self {
        LLVMConstIntToPtr(Self::int(Type::int(64), address), Type::pointer())
    }

    /// Whether it is `undef` or `poison`.
    pub fn is_undefined(self) -> bool {
        LLVMIsAUndefValue(self).is_some()
    }

    pub fn constant(self) -> Constant<'m> {
        if LLVMIsNull(self) != 0 || self.kind() == Kind::Nothing {
            return Constant::Zero;
        }
        if LLVMIsAConstantExpr(self).is_some() {
            return Constant::Expression;
        }
        match self.ty().shape() {
            Shape::Integer(bits) => {
                Constant::Number((0..bits.div_ceil(64)).map(|index| self.limb(bits, index)).collect())
            }
            Shape::Float(bits) => LLVMConstBitCast(self, Type::int(bits)).constant(),
            Shape::Struct(_) | Shape::Repeated { .. } => {
                Constant::Parts((0..).map_while(|index| LLVMGetAggregateElement(self, index)).collect())
            }
            Shape::Pointer(_) | Shape::Void | Shape::Other => Constant::Address,
        }
    }

    fn limb(self, bits: u32, index: u32) -> u64 {
        const SHIFT_RIGHT: u32 = 21;
        if bits <= 64 {
            return LLVMConstIntGetZExtValue(self);
        }
        // The C API reads no more than 64 bits. A builder folds constants, and so needs no place to build at.
        let builder = Builder(LLVMCreateBuilderInContext(context()));
        let distance = Self::int(self.ty(), (64 * index).into());
        // SAFETY: the name is a C string.
        let shifted = unsafe { LLVMBuildBinOp(builder.0, SHIFT_RIGHT, self, distance, c"".as_ptr()) };
        LLVMConstIntGetZExtValue(builder.narrow(shifted, Type::int(64)))
    }

    /// The bytes of a constant array of numbers, if LLVM keeps it as such.
    pub fn as_bytes(self) -> Option<&'m [u8]> {
        let mut len = 0;
        let start = LLVMGetRawDataValues(LLVMIsAConstantDataSequential(self)?, &mut len);
        // SAFETY: LLVM has just given this pointer and length, and a constant's data last as long as the context.
        Some(unsafe { slice::from_raw_parts(start, len) })
    }

    pub fn initializer(self) -> Option<Self> {
        LLVMGetInitializer(self)
    }
}
