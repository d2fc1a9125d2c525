//! The instructions that only compute, as far as it takes to compute the same on other operands.

use super::api::*;
use super::builder::UNNAMED;
use super::{Builder, Kind};

macro_rules! computation {
    ($($name:ident = $opcode:literal,)*) => {
        /// The numbers are the C API's.
        #[derive(Clone, Copy, PartialEq, Eq)]
        pub enum Computation {
            $($name = $opcode,)*
        }

        impl Computation {
            fn from_raw(opcode: u32) -> Option<Self> {
                match opcode {
                    $($opcode => Some(Self::$name),)*
                    _ => None,
                }
            }
        }
    };
}

computation! {
    Add = 8, Subtract = 10, Multiply = 12, Divide = 14, SignedDivide = 15, Remainder = 17, SignedRemainder = 18,
    FloatAdd = 9, FloatSubtract = 11, FloatMultiply = 13, FloatDivide = 16, FloatRemainder = 19, Negate = 66,
    ShiftLeft = 20, ShiftRight = 21, SignedShiftRight = 22, And = 23, Or = 24, Xor = 25,
    Truncate = 30, ZeroExtend = 31, SignExtend = 32, FloatTruncate = 37, FloatExtend = 38,
    FloatToUnsigned = 33, FloatToSigned = 34, UnsignedToFloat = 35, SignedToFloat = 36,
    PointerToInteger = 39, IntegerToPointer = 40, Reinterpret = 41,
    Offset = 29, Compare = 42, FloatCompare = 43, Select = 46, Freeze = 68,
}

impl Computation {
    /// Whether it is undefined for some divisors.
    pub fn divides_integers(self) -> bool {
        matches!(self, Self::Divide | Self::SignedDivide | Self::Remainder | Self::SignedRemainder)
    }

    fn is_conversion(self) -> bool {
        (Self::Truncate as u32..=Self::Reinterpret as u32).contains(&(self as u32))
    }
}

impl Value<'_> {
    /// An `or` of numbers that have no bit in common counts as their sum.
    pub fn computation(self) -> Option<Computation> {
        match Computation::from_raw(LLVMGetInstructionOpcode(self))? {
            Computation::Or if LLVMGetIsDisjoint(self) != 0 => Some(Computation::Add),
            other => Some(other),
        }
    }

    /// The type in which the first index of an [`Offset`](Computation::Offset) counts.
    pub fn unit(self) -> Type {
        LLVMGetGEPSourceElementType(self)
    }

    /// The value of an integer constant of at most 64 bits, with its sign.
    pub fn as_signed(self) -> Option<i64> {
        (self.kind() == Kind::Integer).then(|| LLVMConstIntGetSExtValue(self))
    }

    /// Takes over what `original` lets the optimiser assume of floats.
    pub fn copy_float_flags(self, original: Self) {
        if [self, original]
            .into_iter()
            .all(|it| it.kind() == Kind::Instruction && LLVMCanValueUseFastMathFlags(it) != 0)
        {
            LLVMSetFastMathFlags(self, LLVMGetFastMathFlags(original));
        }
    }
}

impl<'m> Builder<'m> {
    /// What `original` computes, of other operands and with a result of the type `ty`. It may overflow.
    pub fn repeat(&self, original: Value<'m>, operands: &[Value<'m>], ty: Type) -> Value<'m> {
        let first = operands[0];
        match original.computation().expect("it only computes") {
            Computation::Offset => self.index(original.unit(), first, &operands[1..]),
            // SAFETY: the name is a C string.
            Computation::Compare => unsafe {
                LLVMBuildICmp(self.0, LLVMGetICmpPredicate(original), first, operands[1], UNNAMED)
            },
            // SAFETY: the name is a C string.
            Computation::FloatCompare => unsafe {
                LLVMBuildFCmp(self.0, LLVMGetFCmpPredicate(original), first, operands[1], UNNAMED)
            },
            Computation::Select => self.select(first, operands[1], operands[2]),
            Computation::Freeze => self.freeze(first),
            Computation::Negate => self.negate(first),
            conversion if conversion.is_conversion() => self.convert(conversion, first, ty),
            binary => self.combine(binary, first, operands[1]),
        }
    }

    pub fn combine(&self, binary: Computation, left: Value<'m>, right: Value<'m>) -> Value<'m> {
        // SAFETY: the name is a C string.
        unsafe { LLVMBuildBinOp(self.0, binary as u32, left, right, UNNAMED) }
    }

    pub fn convert(&self, conversion: Computation, value: Value<'m>, ty: Type) -> Value<'m> {
        // SAFETY: the name is a C string.
        unsafe { LLVMBuildCast(self.0, conversion as u32, value, ty, UNNAMED) }
    }

    pub fn negate(&self, float: Value<'m>) -> Value<'m> {
        // SAFETY: the name is a C string.
        unsafe { LLVMBuildFNeg(self.0, float, UNNAMED) }
    }

    pub fn index(&self, unit: Type, pointer: Value<'m>, indices: &[Value<'m>]) -> Value<'m> {
        // SAFETY: the pointer and the count describe a slice, and the name is a C string.
        unsafe { LLVMBuildGEP2(self.0, unit, pointer, indices.as_ptr(), indices.len() as u32, UNNAMED) }
    }
}
