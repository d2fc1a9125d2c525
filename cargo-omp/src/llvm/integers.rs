//! Builds integer instructions of any [`Form`](super::Form).

use super::api::*;
use super::{Arithmetic, Builder, Kind, Predicate, Shape};

impl<'m> Builder<'m> {
    /// The same operation as `original`, on other operands.
    pub fn compute_as(&self, original: Value<'m>, left: Value<'m>, right: Value<'m>) -> Value<'m> {
        // SAFETY: the name is a C string.
        unsafe { LLVMBuildBinOp(self.0, LLVMGetInstructionOpcode(original), left, right, c"".as_ptr()) }
    }

    /// The same for a comparison.
    pub fn compare_as(&self, original: Value<'m>, left: Value<'m>, right: Value<'m>) -> Value<'m> {
        // SAFETY: the name is a C string.
        unsafe { LLVMBuildICmp(self.0, LLVMGetICmpPredicate(original), left, right, c"".as_ptr()) }
    }

    /// Truncates or extends an integer, or leaves it.
    pub fn resize(&self, value: Value<'m>, ty: Type, is_signed: bool) -> Value<'m> {
        // SAFETY: the name is a C string.
        unsafe { LLVMBuildIntCast2(self.0, value, ty, is_signed.into(), c"".as_ptr()) }
    }
}

impl Value<'_> {
    /// The width of an integer.
    pub fn bits(self) -> Option<u32> {
        if let Shape::Integer(bits) = self.ty().shape() { Some(bits) } else { None }
    }

    /// The value of an integer constant of at most 64 bits, with its sign.
    pub fn as_signed_integer(self) -> Option<i64> {
        let unused = 64_u32.checked_sub(self.bits()?)?;
        Some((self.as_integer()? << unused).cast_signed() >> unused)
    }

    /// What an instruction computes, where an `or` of numbers that share no bit is a sum.
    pub fn arithmetic(self) -> Option<Arithmetic> {
        match self.form() {
            Some(super::Form::Integer(Arithmetic::Or)) if LLVMGetIsDisjoint(self) != 0 => Some(Arithmetic::Add),
            Some(super::Form::Integer(arithmetic)) => Some(arithmetic),
            _ => None,
        }
    }

    /// Sets what [`never_wraps`](Self::never_wraps) gives. A constant is left alone.
    pub fn promise_not_to_wrap(self, [signed, unsigned]: [bool; 2]) {
        if self.kind() == Kind::Instruction {
            LLVMSetNSW(self, signed.into());
            LLVMSetNUW(self, unsigned.into());
        }
    }

    /// The name of the intrinsic that this value calls, such as `umin`, without its types.
    pub fn intrinsic(self) -> Option<String> {
        let name = self.callee()?.name();
        let parts = name.strip_prefix("llvm.")?.split('.');
        Some(parts.take_while(|part| !part.ends_with(|last: char| last.is_ascii_digit())).collect::<Vec<_>>().join("."))
    }
}

impl Predicate {
    /// The comparison that holds when this one does not.
    pub fn negated(self) -> Self {
        match self {
            Self::Equal => Self::NotEqual,
            Self::NotEqual => Self::Equal,
            Self::Above => Self::AtMost,
            Self::AtLeast => Self::Below,
            Self::Below => Self::AtLeast,
            Self::AtMost => Self::Above,
            Self::Greater => Self::LessOrEqual,
            Self::GreaterOrEqual => Self::Less,
            Self::Less => Self::GreaterOrEqual,
            Self::LessOrEqual => Self::Greater,
        }
    }

    /// The same comparison, with its operands swapped.
    pub fn mirrored(self) -> Self {
        match self {
            Self::Equal | Self::NotEqual => self,
            Self::Above => Self::Below,
            Self::AtLeast => Self::AtMost,
            Self::Below => Self::Above,
            Self::AtMost => Self::AtLeast,
            Self::Greater => Self::Less,
            Self::GreaterOrEqual => Self::LessOrEqual,
            Self::Less => Self::Greater,
            Self::LessOrEqual => Self::GreaterOrEqual,
        }
    }

    pub fn is_signed(self) -> bool {
        matches!(self, Self::Greater | Self::GreaterOrEqual | Self::Less | Self::LessOrEqual)
    }
}
