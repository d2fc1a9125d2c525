//! What all values have in common, and constants.

use std::iter::successors;

use super::api::*;
use super::{AddressSpace, Opcode, context, copy_text};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Parameter,
    Function,
    Alias,
    Variable,
    /// A constant made of other constants: an expression, an array or a struct.
    Compound,
    Integer,
    /// A null pointer, `undef` or `poison`.
    Nothing,
    Asm,
    Instruction,
    Other,
}

/// One of LLVM's tests of a value's class, which gives the value or nothing.
type Test = for<'m> fn(Value<'m>) -> Option<Value<'m>>;

/// The commonest first. `LLVMGetValueKind` would be one call, but its numbers shift between releases.
const KINDS: [(Test, Kind); 13] = [
    (LLVMIsAInstruction, Kind::Instruction),
    (LLVMIsAConstantInt, Kind::Integer),
    (LLVMIsAFunction, Kind::Function),
    (LLVMIsAArgument, Kind::Parameter),
    (LLVMIsAGlobalVariable, Kind::Variable),
    (LLVMIsAGlobalAlias, Kind::Alias),
    (LLVMIsAConstantPointerNull, Kind::Nothing),
    (LLVMIsAUndefValue, Kind::Nothing),
    (LLVMIsAConstantExpr, Kind::Compound),
    (LLVMIsAConstantStruct, Kind::Compound),
    (LLVMIsAConstantArray, Kind::Compound),
    (LLVMIsAConstantVector, Kind::Compound),
    (LLVMIsAInlineAsm, Kind::Asm),
];

impl<'m> Value<'m> {
    pub fn int(ty: Type, value: u64) -> Self {
        LLVMConstInt(ty, value, 0)
    }

    pub fn zero(ty: Type) -> Self {
        LLVMConstNull(ty)
    }

    pub fn undefined(ty: Type) -> Self {
        LLVMGetUndef(ty)
    }

    pub fn array(bytes: &[u8]) -> Self {
        // SAFETY: the pointer and the length describe a slice.
        unsafe { LLVMConstStringInContext2(context(), bytes.as_ptr(), bytes.len(), 1) }
    }

    /// Inline assembly with side effects, to be called as a function of the type `ty`.
    pub fn assembly(ty: Type, text: &str, constraints: &str) -> Self {
        // SAFETY: the pointers and lengths describe two strings.
        unsafe { LLVMGetInlineAsm(ty, text.as_ptr(), text.len(), constraints.as_ptr(), constraints.len(), 1, 0, 0, 0) }
    }

    /// The generic address of a variable in another address space.
    pub fn generic_address(self) -> Self {
        LLVMConstAddrSpaceCast(self, Type::pointer_in(AddressSpace::Generic))
    }

    pub fn kind(self) -> Kind {
        KINDS.iter().find(|(test, _)| test(self).is_some()).map_or(Kind::Other, |&(_, kind)| kind)
    }

    pub fn ty(self) -> Type {
        LLVMTypeOf(self)
    }

    pub fn name(self) -> String {
        let mut len = 0;
        let name = LLVMGetValueName2(self, &mut len);
        // SAFETY: LLVM has just given this pointer and length.
        unsafe { copy_text(name, len) }
    }

    pub fn set_name(self, name: &str) {
        // SAFETY: the pointer and the length describe a string.
        unsafe { LLVMSetValueName2(self, name.as_ptr(), name.len()) }
    }

    pub fn users(self) -> Vec<Self> {
        let uses = successors(LLVMGetFirstUse(self), |&current| LLVMGetNextUse(current));
        uses.map(LLVMGetUser).collect()
    }

    pub fn replace_uses_with(self, new: Self) {
        LLVMReplaceAllUsesWith(self, new);
    }

    /// The operands of an instruction or a constant. A call's arguments come first.
    pub fn operands(self) -> impl Iterator<Item = Self> {
        (0..LLVMGetNumOperands(self)).filter_map(move |index| LLVMGetOperand(self, index))
    }

    pub fn operand(self, index: u32) -> Self {
        assert!(index < LLVMGetNumOperands(self), "no operand {index}");
        LLVMGetOperand(self, index).expect("an operand is set")
    }

    pub fn set_operand(self, index: u32, operand: Self) {
        LLVMSetOperand(self, index, operand);
    }

    /// Replaces each operand for which `replacement` gives a value.
    pub fn map_operands(self, replacement: impl Fn(Self) -> Option<Self>) {
        for index in 0..LLVMGetNumOperands(self) {
            if let Some(operand) = replacement(self.operand(index)) {
                self.set_operand(index, operand);
            }
        }
    }

    /// The functions, variables and aliases among the operands, and inside compound constants.
    pub fn referenced_globals(self) -> Vec<Self> {
        let mut globals = Vec::new();
        for operand in self.operands() {
            match operand.kind() {
                Kind::Function | Kind::Variable | Kind::Alias => globals.push(operand),
                Kind::Compound => globals.extend(operand.referenced_globals()),
                _ => {}
            }
        }
        globals
    }

    /// The value of an integer constant of at most 64 bits.
    pub fn as_integer(self) -> Option<u64> {
        (self.kind() == Kind::Integer).then(|| LLVMConstIntGetZExtValue(self))
    }

    pub fn is_constant_offset(self) -> bool {
        LLVMIsAConstantExpr(self).is_some() && Opcode::from_raw(LLVMGetConstOpcode(self)) == Opcode::Offset
    }

    /// The `len` bytes at this address, if it lies in a constant string.
    pub fn as_text(self, len: u64) -> Option<String> {
        let (variable, start) = match self.is_constant_offset() {
            true => (self.operand(0), self.operand(1).as_integer()?),
            false => (self, 0),
        };
        if variable.kind() != Kind::Variable {
            return None;
        }
        let mut array = LLVMGetInitializer(variable)?;
        if LLVMIsAConstantStruct(array).is_some() {
            array = LLVMGetAggregateElement(array, 0)?;
        }
        let byte = |index| Some(LLVMGetAggregateElement(array, index as u32)?.as_integer()? as u8);
        String::from_utf8((start..start + len).map(byte).collect::<Option<_>>()?).ok()
    }

    /// The text of inline assembly.
    pub fn asm_text(self) -> String {
        let mut len = 0;
        let text = LLVMGetInlineAsmAsmString(self, &mut len);
        // SAFETY: LLVM has just given this pointer and length.
        unsafe { copy_text(text, len) }
    }
}
