//! What a type is made of, and where its parts lie.

use std::fmt::{self, Display};

use super::api::*;
use super::{AddressSpace, Module, take_message};

pub enum Shape {
    Void,
    /// With its bits, as are floats.
    Integer(u32),
    Float(u32),
    Pointer(AddressSpace),
    Struct(Vec<Type>),
    /// An array or a vector.
    Repeated {
        element: Type,
        len: u64,
    },
    /// Such as a float of 16 or 128 bits.
    Other,
}

impl Type {
    pub fn shape(self) -> Shape {
        let repeated = |len| Shape::Repeated { element: LLVMGetElementType(self), len };
        match LLVMGetTypeKind(self) {
            0 => Shape::Void,
            2 => Shape::Float(32),
            3 => Shape::Float(64),
            8 => Shape::Integer(LLVMGetIntTypeWidth(self)),
            10 => {
                let fields = 0..LLVMCountStructElementTypes(self);
                Shape::Struct(fields.map(|index| LLVMStructGetTypeAtIndex(self, index)).collect())
            }
            11 => repeated(LLVMGetArrayLength2(self)),
            12 => {
                let spaces = [AddressSpace::Generic, AddressSpace::Global, AddressSpace::Team, AddressSpace::Thread];
                let space = spaces.into_iter().find(|&space| space as u32 == LLVMGetPointerAddressSpace(self));
                space.map_or(Shape::Other, Shape::Pointer)
            }
            13 => repeated(LLVMGetVectorSize(self).into()),
            _ => Shape::Other,
        }
    }

    /// The types of a struct's fields, or of each element.
    pub fn parts(self) -> Vec<Self> {
        match self.shape() {
            Shape::Struct(fields) => fields,
            Shape::Repeated { element, len } => vec![element; len as usize],
            _ => Vec::new(),
        }
    }

    /// What a function of this type returns.
    pub fn result(self) -> Self {
        LLVMGetReturnType(self)
    }
}

impl Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        // SAFETY: the text is a new message.
        f.write_str(&unsafe { take_message(LLVMPrintTypeToString(*self)) })
    }
}

impl Module {
    pub fn alignment_of(&self, ty: Type) -> u32 {
        LLVMABIAlignmentOfType(LLVMGetModuleDataLayout(self.handle()), ty)
    }

    /// Where one of the [parts](Type::parts) of `ty` starts.
    pub fn offset_in(&self, ty: Type, index: u32) -> u64 {
        match ty.shape() {
            Shape::Repeated { element, .. } => self.size_of(element) * u64::from(index),
            _ => LLVMOffsetOfElement(LLVMGetModuleDataLayout(self.handle()), ty, index),
        }
    }
}
