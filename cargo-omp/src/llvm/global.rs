//! Functions, global variables and aliases.

use std::iter::successors;

use anyhow::Result;

use super::api::*;
use super::{Kind, Module, c_string};

#[derive(Clone, Copy)]
pub enum Linkage {
    External = 0,
    /// Only a copy of a definition that another object has.
    Elsewhere = 1,
    /// Linked only if something refers to it.
    OnDemand = 3,
    /// Always linked, and merged with any other definition of its name.
    Mergeable = 6,
    Internal = 8,
}

#[derive(Clone, Copy)]
pub struct Convention(u32);

impl Convention {
    pub const C: Self = Self(0);

    /// The calling convention that has this name in LLVM's assembly language.
    pub fn named(name: &str) -> Result<Self> {
        let module = Module::parse(&format!("declare {name} void @sample()"))?;
        Ok(Self(LLVMGetFunctionCallConv(module.functions()[0])))
    }
}

impl<'m> Value<'m> {
    pub fn is_declaration(self) -> bool {
        LLVMIsDeclaration(self) != 0
    }

    /// The signature of a function, or the type of a variable's contents.
    pub fn content_type(self) -> Type {
        LLVMGlobalGetValueType(self)
    }

    /// Whether other modules cannot refer to this global.
    pub fn is_local(self) -> bool {
        const PRIVATE: u32 = 9;
        [Linkage::Internal as u32, PRIVATE].contains(&LLVMGetLinkage(self))
    }

    /// Sets the linkage, and takes the global out of any section or group of the host's.
    pub fn set_linkage(self, linkage: Linkage) {
        LLVMSetLinkage(self, linkage as u32);
        LLVMSetVisibility(self, 0);
        if self.kind() != Kind::Alias {
            LLVMSetComdat(self, 0);
            self.set_section("");
        }
    }

    pub fn hide(self) {
        LLVMSetVisibility(self, 1);
    }

    pub fn set_section(self, section: &str) {
        // SAFETY: the name is a C string.
        unsafe { LLVMSetSection(self, c_string(section).as_ptr()) }
    }

    pub fn alignment(self) -> u32 {
        LLVMGetAlignment(self)
    }

    pub fn set_alignment(self, bytes: u32) {
        LLVMSetAlignment(self, bytes);
    }

    /// Defines a variable, or with `None` turns it into a declaration.
    pub fn set_initializer(self, initializer: Option<Self>) {
        LLVMSetInitializer(self, initializer);
    }

    pub fn is_writable(self) -> bool {
        LLVMIsGlobalConstant(self) == 0
    }

    /// Whether the program could tell a variable from a copy of it.
    pub fn has_significant_address(self) -> bool {
        const NOWHERE: u32 = 2;
        LLVMGetUnnamedAddress(self) != NOWHERE
    }

    pub fn make_constant(self) {
        LLVMSetGlobalConstant(self, 1);
    }

    /// Tells the optimiser that a variable may hold anything when a kernel starts.
    pub fn make_externally_writable(self) {
        LLVMSetGlobalConstant(self, 0);
        LLVMSetUnnamedAddress(self, 0);
        LLVMSetExternallyInitialized(self, 1);
    }

    pub fn is_thread_local(self) -> bool {
        LLVMIsThreadLocal(self) != 0
    }

    pub fn set_thread_local(self, is_thread_local: bool) {
        LLVMSetThreadLocal(self, is_thread_local.into());
    }

    pub fn first_parameter(self) -> Option<Self> {
        LLVMGetFirstParam(self)
    }

    pub fn parameters(self) -> Vec<Self> {
        successors(self.first_parameter(), |&parameter| LLVMGetNextParam(parameter)).collect()
    }

    /// Whether a function may have landing pads.
    pub fn has_personality(self) -> bool {
        LLVMHasPersonalityFn(self) != 0
    }

    pub fn remove_personality(self) {
        LLVMSetPersonalityFn(self, None);
    }

    /// Sets the calling convention of a function or a call.
    pub fn set_convention(self, convention: Convention) {
        match self.kind() {
            Kind::Function => LLVMSetFunctionCallConv(self, convention.0),
            _ => LLVMSetInstructionCallConv(self, convention.0),
        }
    }

    pub fn blocks(self) -> Vec<Block<'m>> {
        successors(LLVMGetFirstBasicBlock(self), |&block| LLVMGetNextBasicBlock(block)).collect()
    }

    /// A function's instructions, in order.
    pub fn instructions(self) -> Vec<Self> {
        self.blocks().into_iter().flat_map(Block::instructions).collect()
    }

    /// The direct calls of a function.
    pub fn calls(self) -> Vec<Self> {
        let mut calls = self.users();
        calls.retain(|user| user.callee() == Some(self));
        calls.dedup();
        calls
    }
}
