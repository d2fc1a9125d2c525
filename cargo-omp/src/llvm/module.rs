//! Modules.

use std::iter::successors;
use std::mem::ManuallyDrop;
use std::ptr;

use anyhow::{Context as _, Result, ensure};

use super::api::*;
use super::{AddressSpace, Kind, c_string, check_errors, context, copy_to_buffer, take_bytes, take_message};

/// Its values borrow it.
pub struct Module(ModuleRef<'static>);

impl Module {
    pub fn new() -> Self {
        // SAFETY: the name is a C string.
        Self(unsafe { LLVMModuleCreateWithNameInContext(c"omp".as_ptr(), context()) })
    }

    /// Reads `bitcode`, but leaves each function's body until it is [loaded](Self::load_body) or linked.
    pub fn read_lazily(bitcode: &[u8]) -> Result<Self> {
        let mut module = None;
        LLVMGetBitcodeModuleInContext2(context(), copy_to_buffer(bitcode), &mut module);
        check_errors()?;
        module.map(Self).context("the bitcode is invalid")
    }

    /// Reads LLVM's assembly language.
    pub fn parse(text: &str) -> Result<Self> {
        let (text, mut module, mut message) = (copy_to_buffer(text.as_bytes()), None, ptr::null_mut());
        LLVMContextSetDiscardValueNames(context(), 0);
        LLVMParseIRInContext2(context(), text, &mut module, &mut message);
        LLVMContextSetDiscardValueNames(context(), 1);
        LLVMDisposeMemoryBuffer(text);
        // SAFETY: the message is null or new.
        module.map(Self).context(unsafe { take_message(message) })
    }

    pub(super) fn handle(&self) -> ModuleRef<'_> {
        self.0
    }

    pub fn load_body(&self, function: Value) {
        // The C API reads a body only on the way to running passes over it, so run none.
        let passes = LLVMCreateFunctionPassManagerForModule(self.0);
        LLVMRunFunctionPassManager(passes, function);
        LLVMDisposePassManager(passes);
    }

    pub fn bitcode(&self) -> Vec<u8> {
        take_bytes(LLVMWriteBitcodeToMemoryBuffer(self.0))
    }

    pub fn link(&mut self, other: Self) -> Result<()> {
        LLVMLinkModules2(self.0, ManuallyDrop::new(other).0);
        check_errors()
    }

    pub fn verify(&self) -> Result<()> {
        const RETURN_STATUS: u32 = 2;
        let mut message = ptr::null_mut();
        let broken = LLVMVerifyModule(self.0, RETURN_STATUS, &mut message);
        // SAFETY: the verifier has left a new message.
        let message = unsafe { take_message(message) };
        ensure!(broken == 0, "the device code is not valid LLVM IR: {message}");
        Ok(())
    }

    /// Drops debug information, also from bodies that are loaded later.
    pub fn strip_debug_info(&mut self) {
        LLVMStripModuleDebugInfo(self.0);
    }

    pub fn remove_assembly(&self) {
        // SAFETY: the pointer and the length describe an empty string.
        unsafe { LLVMSetModuleInlineAsm2(self.0, "".as_ptr(), 0) }
    }

    pub fn functions(&self) -> Vec<Value<'_>> {
        successors(LLVMGetFirstFunction(self.0), |&function| LLVMGetNextFunction(function)).collect()
    }

    pub fn variables(&self) -> Vec<Value<'_>> {
        successors(LLVMGetFirstGlobal(self.0), |&variable| LLVMGetNextGlobal(variable)).collect()
    }

    pub fn aliases(&self) -> Vec<Value<'_>> {
        successors(LLVMGetFirstGlobalAlias(self.0), |&alias| LLVMGetNextGlobalAlias(alias)).collect()
    }

    /// The functions, variables and aliases that the module defines.
    pub fn definitions(&self) -> Vec<Value<'_>> {
        let mut globals = [self.functions(), self.variables(), self.aliases()].concat();
        globals.retain(|global| !global.is_declaration());
        globals
    }

    pub fn instructions(&self) -> Vec<Value<'_>> {
        self.functions().into_iter().flat_map(Value::instructions).collect()
    }

    /// The function, variable or alias of this name.
    pub fn global(&self, name: &str) -> Option<Value<'_>> {
        let c_name = c_string(name);
        // SAFETY: the name is given as a C string twice, and then with its length.
        unsafe {
            LLVMGetNamedFunction(self.0, c_name.as_ptr())
                .or_else(|| LLVMGetNamedGlobal(self.0, c_name.as_ptr()))
                .or_else(|| LLVMGetNamedGlobalAlias(self.0, name.as_ptr(), name.len()))
        }
    }

    /// The direct calls of the function of this name.
    pub fn calls_of(&self, name: &str) -> Vec<Value<'_>> {
        self.global(name).map(Value::calls).unwrap_or_default()
    }

    /// The function of this name, which is declared if it is new.
    pub fn function(&self, name: &str, ty: Type) -> Value<'_> {
        // SAFETY: the name is a C string.
        let declare = || unsafe { LLVMAddFunction(self.0, c_string(name).as_ptr(), ty) };
        self.global(name).unwrap_or_else(declare)
    }

    /// Declares a function or a variable that is used as `model` is.
    pub fn declare_like(&self, name: &str, model: Value) -> Value<'_> {
        if model.kind() != Kind::Function {
            return self.add_variable(name, model.content_type(), AddressSpace::Generic);
        }
        let function = self.function(name, model.content_type());
        LLVMSetFunctionCallConv(function, LLVMGetFunctionCallConv(model));
        function
    }

    /// The size and the alignment of an `alloca`.
    pub fn slot_layout(&self, slot: Value) -> (u64, u32) {
        (LLVMABISizeOfType(LLVMGetModuleDataLayout(self.0), LLVMGetAllocatedType(slot)), LLVMGetAlignment(slot))
    }

    pub fn size_of(&self, ty: Type) -> u64 {
        LLVMABISizeOfType(LLVMGetModuleDataLayout(self.0), ty)
    }

    /// Declares a new variable. A name that is taken gets a suffix.
    pub fn add_variable(&self, name: &str, ty: Type, space: AddressSpace) -> Value<'_> {
        // SAFETY: the name is a C string.
        unsafe { LLVMAddGlobalInAddressSpace(self.0, ty, c_string(name).as_ptr(), space as u32) }
    }
}

impl Drop for Module {
    fn drop(&mut self) {
        LLVMDisposeModule(self.0);
    }
}
