//! Attributes of functions, parameters and calls, by their names in LLVM's language reference.

use std::ops::Range;

use super::api::*;
use super::{Kind, context, copy_text, give_up};

/// What an attribute describes.
#[derive(Clone, Copy)]
#[repr(u32)]
pub enum Position {
    Result = 0,
    FirstParameter = 1,
    Function = u32::MAX,
}

/// The number of a built-in attribute; `None` for one that is a free string.
fn built_in(name: &str) -> Option<u32> {
    // SAFETY: the pointer and the length describe a string.
    let kind = unsafe { LLVMGetEnumAttributeKindForName(name.as_ptr(), name.len()) };
    (kind != 0).then_some(kind)
}

fn known(name: &str) -> u32 {
    built_in(name).unwrap_or_else(|| give_up(format_args!("LLVM has no attribute `{name}`")))
}

impl Attribute {
    pub fn flag(name: &str) -> Self {
        Self::number(name, 0)
    }

    pub fn number(name: &str, value: u64) -> Self {
        LLVMCreateEnumAttribute(context(), known(name), value)
    }

    pub fn typed(name: &str, ty: Type) -> Self {
        LLVMCreateTypeAttribute(context(), known(name), ty)
    }

    /// Promises that an integer of 64 bits lies in `range`.
    pub fn range(range: Range<u64>) -> Self {
        LLVMCreateConstantRangeAttribute(context(), known("range"), u64::BITS, &range.start, &range.end)
    }

    pub fn text(key: &str, value: &str) -> Self {
        let (key_len, value_len) = (key.len() as u32, value.len() as u32);
        // SAFETY: the pointers and lengths describe two strings.
        unsafe { LLVMCreateStringAttribute(context(), key.as_ptr(), key_len, value.as_ptr(), value_len) }
    }
}

impl Value<'_> {
    /// Adds an attribute to a function or a call.
    pub fn add_attribute(self, position: Position, attribute: Attribute) {
        match self.kind() {
            Kind::Function => LLVMAddAttributeAtIndex(self, position as u32, attribute),
            _ => LLVMAddCallSiteAttribute(self, position as u32, attribute),
        }
    }

    /// Removes any attribute from a function, or a built-in one from a call.
    pub fn remove_attribute(self, position: Position, name: &str) {
        let index = position as u32;
        match (self.kind(), built_in(name)) {
            (Kind::Function, Some(kind)) => LLVMRemoveEnumAttributeAtIndex(self, index, kind),
            // SAFETY: the pointer and the length describe a string.
            (Kind::Function, None) => unsafe {
                LLVMRemoveStringAttributeAtIndex(self, index, name.as_ptr(), name.len() as u32);
            },
            _ => LLVMRemoveCallSiteEnumAttribute(self, index, known(name)),
        }
    }

    /// Promises that a function only computes its result, so that its calls can be merged and dropped.
    pub fn make_pure(self) {
        const NO_ACCESS: u64 = 0;
        self.add_attribute(Position::Function, Attribute::number("memory", NO_ACCESS));
        for flag in ["willreturn", "nosync", "nounwind"] {
            self.add_attribute(Position::Function, Attribute::flag(flag));
        }
    }

    /// Promises that a function touches nothing that the module can. Its calls still stay, and in their order.
    pub fn confine_effects(self) {
        const INACCESSIBLE_MEMORY: u64 = 0b11 << 2;
        self.make_pure();
        self.add_attribute(Position::Function, Attribute::number("memory", INACCESSIBLE_MEMORY));
    }

    /// The value of a function's attribute that was made by [`Attribute::text`].
    pub fn text_attribute(self, key: &str) -> Option<String> {
        let mut len = 0;
        // SAFETY: each pointer and length describe a string.
        unsafe {
            let attribute =
                LLVMGetStringAttributeAtIndex(self, Position::Function as u32, key.as_ptr(), key.len() as u32)?;
            let value = LLVMGetStringAttributeValue(attribute, &mut len);
            Some(copy_text(value, len as usize))
        }
    }

    /// Whether a function has a built-in attribute.
    pub fn has_flag(self, name: &str) -> bool {
        LLVMGetEnumAttributeAtIndex(self, Position::Function as u32, known(name)).is_some()
    }

    /// The alignment that a call promises for the argument at `index`.
    pub fn argument_alignment(self, index: u32) -> u64 {
        LLVMGetCallSiteEnumAttribute(self, index + 1, known("align")).map_or(1, LLVMGetEnumAttributeValue)
    }

    /// The type of what a function's first parameter points to, if that is passed by value.
    pub fn first_parameter_by_value(self) -> Option<Type> {
        let index = Position::FirstParameter as u32;
        LLVMGetEnumAttributeAtIndex(self, index, known("byval")).map(LLVMGetTypeAttributeValue)
    }

    /// Has a call pass the address at `index` as it is. Gives the type of which the callee was to get a copy, if any.
    pub fn pass_by_address(self, index: u32) -> Option<Type> {
        let ty = LLVMGetCallSiteEnumAttribute(self, index + 1, known("byval")).map(LLVMGetTypeAttributeValue)?;
        LLVMRemoveCallSiteEnumAttribute(self, index + 1, known("byval"));
        Some(ty)
    }

    /// Whether a call has an attribute made by [`Attribute::text`].
    pub fn has_text_attribute(self, key: &str) -> bool {
        let index = Position::Function as u32;
        // SAFETY: the pointer and the length describe a string.
        unsafe { LLVMGetCallSiteStringAttribute(self, index, key.as_ptr(), key.len() as u32) }.is_some()
    }
}
