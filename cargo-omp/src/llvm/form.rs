//! Exactly what an instruction does, for a target that translates each. The numbers are the C API's.

use std::fmt::{self, Display};
use std::slice;

use super::api::*;
use super::take_message;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Form {
    Return,
    Branch,
    Unreachable,
    Phi,
    Call,
    Select,
    Freeze,
    Integer(Arithmetic),
    Float(FloatArithmetic),
    CompareIntegers(Predicate),
    CompareFloats(Outcomes),
    Cast(Cast),
    StackSlot,
    Load,
    Store,
    /// `getelementptr`, with the type that its first index counts.
    Offset(Type),
    ExtractElement,
    InsertElement,
    ExtractValue,
    InsertValue,
    Fence,
    CompareExchange,
    AtomicUpdate(Update),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Arithmetic {
    Add,
    Subtract,
    Multiply,
    Divide,
    DivideSigned,
    Remainder,
    RemainderSigned,
    ShiftLeft,
    ShiftRight,
    ShiftRightSigned,
    And,
    Or,
    Xor,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum FloatArithmetic {
    Negate,
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
}

/// A comparison of integers or pointers.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Predicate {
    Equal,
    NotEqual,
    Above,
    AtLeast,
    Below,
    AtMost,
    Greater,
    GreaterOrEqual,
    Less,
    LessOrEqual,
}

/// Those for which a comparison of floats holds.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Outcomes {
    pub less: bool,
    pub equal: bool,
    pub greater: bool,
    pub unordered: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Cast {
    /// `trunc` or `zext`.
    Resize,
    ExtendSign,
    FloatToUnsigned,
    FloatToSigned,
    UnsignedToFloat,
    SignedToFloat,
    /// `fptrunc` or `fpext`.
    ResizeFloat,
    PointerToInteger,
    IntegerToPointer,
    Bits,
    AddressSpace,
}

/// What an `atomicrmw` makes of the old value and its operand.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Update {
    Exchange,
    Integer(Arithmetic),
    Nand,
    /// The operand, if this holds of it and the old value.
    Extreme(Predicate),
    Float(FloatArithmetic),
}

impl Value<'_> {
    /// That of an instruction or of a constant expression. `None` for one that Rust's device code does not have.
    pub fn form(self) -> Option<Form> {
        use {Arithmetic::*, Predicate::*};
        let opcode = match LLVMIsAConstantExpr(self) {
            Some(_) => LLVMGetConstOpcode(self),
            None => LLVMGetInstructionOpcode(self),
        };
        Some(match opcode {
            1 => Form::Return,
            2 | 70 | 71 => Form::Branch,
            7 => Form::Unreachable,
            8 => Form::Integer(Add),
            9 => Form::Float(FloatArithmetic::Add),
            10 => Form::Integer(Subtract),
            11 => Form::Float(FloatArithmetic::Subtract),
            12 => Form::Integer(Multiply),
            13 => Form::Float(FloatArithmetic::Multiply),
            14 => Form::Integer(Divide),
            15 => Form::Integer(DivideSigned),
            16 => Form::Float(FloatArithmetic::Divide),
            17 => Form::Integer(Remainder),
            18 => Form::Integer(RemainderSigned),
            19 => Form::Float(FloatArithmetic::Remainder),
            20..=25 => Form::Integer([ShiftLeft, ShiftRight, ShiftRightSigned, And, Or, Xor][opcode as usize - 20]),
            26 => Form::StackSlot,
            27 => Form::Load,
            28 => Form::Store,
            29 => Form::Offset(LLVMGetGEPSourceElementType(self)),
            30 | 31 => Form::Cast(Cast::Resize),
            32 => Form::Cast(Cast::ExtendSign),
            33 => Form::Cast(Cast::FloatToUnsigned),
            34 => Form::Cast(Cast::FloatToSigned),
            35 => Form::Cast(Cast::UnsignedToFloat),
            36 => Form::Cast(Cast::SignedToFloat),
            37 | 38 => Form::Cast(Cast::ResizeFloat),
            39 | 69 => Form::Cast(Cast::PointerToInteger),
            40 => Form::Cast(Cast::IntegerToPointer),
            41 => Form::Cast(Cast::Bits),
            42 => {
                let all = [Equal, NotEqual, Above, AtLeast, Below, AtMost, Greater, GreaterOrEqual, Less, LessOrEqual];
                Form::CompareIntegers(*all.get(LLVMGetICmpPredicate(self).checked_sub(32)? as usize)?)
            }
            43 => {
                let [equal, greater, less, unordered] = [1, 2, 4, 8].map(|bit| LLVMGetFCmpPredicate(self) & bit != 0);
                Form::CompareFloats(Outcomes { less, equal, greater, unordered })
            }
            44 => Form::Phi,
            45 => Form::Call,
            46 => Form::Select,
            50 => Form::ExtractElement,
            51 => Form::InsertElement,
            53 => Form::ExtractValue,
            54 => Form::InsertValue,
            55 => Form::Fence,
            56 => Form::CompareExchange,
            57 => Form::AtomicUpdate(match LLVMGetAtomicRMWBinOp(self) {
                0 => Update::Exchange,
                1 => Update::Integer(Add),
                2 => Update::Integer(Subtract),
                3 => Update::Integer(And),
                4 => Update::Nand,
                5 => Update::Integer(Or),
                6 => Update::Integer(Xor),
                update @ 7..=10 => Update::Extreme([Greater, Less, Above, Below][update as usize - 7]),
                11 => Update::Float(FloatArithmetic::Add),
                12 => Update::Float(FloatArithmetic::Subtract),
                _ => return None,
            }),
            60 => Form::Cast(Cast::AddressSpace),
            66 => Form::Float(FloatArithmetic::Negate),
            68 => Form::Freeze,
            _ => return None,
        })
    }

    /// The way from an aggregate to the part that an `extractvalue` or an `insertvalue` means.
    pub fn indices(self) -> Vec<u32> {
        // SAFETY: LLVM gives the instruction's own array, and its length.
        unsafe { slice::from_raw_parts(LLVMGetIndices(self), LLVMGetNumIndices(self) as usize) }.to_vec()
    }

    /// Whether an addition, a subtraction, a product or a left shift promises not to wrap: signed, and unsigned.
    pub fn never_wraps(self) -> [bool; 2] {
        [LLVMGetNSW(self) != 0, LLVMGetNUW(self) != 0]
    }
}

/// As in LLVM's assembly language.
impl Display for Value<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        // SAFETY: the text is a new message.
        f.write_str(unsafe { take_message(LLVMPrintValueToString(*self)) }.trim())
    }
}
