//! Where an instruction came from, according to its debug location.

use std::iter::successors;

use super::api::*;
use super::{context, copy_text};

/// A place in a function that may since have been inlined.
pub struct Frame {
    /// The function's mangled name.
    pub symbol: String,
    pub file: String,
    pub line: u32,
}

// The C API has no accessors for these operands of a scope.
const PARENT_SCOPE: u32 = 1;
const NAME: u32 = 2;
const LINKAGE_NAME: u32 = 3;

impl Value<'_> {
    /// The calls that were inlined to bring an instruction into its function, outermost first.
    pub fn frames(self) -> Vec<Frame> {
        let innermost = LLVMInstructionGetDebugLoc(self);
        let locations = successors(innermost, |&location| LLVMDILocationGetInlinedAt(location));
        let mut frames: Vec<_> = locations.filter_map(frame).collect();
        frames.reverse();
        frames
    }
}

fn frame(location: Metadata) -> Option<Frame> {
    const SUBPROGRAM: u32 = 17;
    let scope = LLVMDILocationGetScope(location);
    let parent = |&scope: &_| operand(scope, PARENT_SCOPE).map(LLVMValueAsMetadata);
    let function = successors(Some(scope), parent).find(|&s| LLVMGetMetadataKind(s) == SUBPROGRAM)?;
    let symbol = operand(function, LINKAGE_NAME).or_else(|| operand(function, NAME))?;

    let (mut symbol_len, mut file_len) = (0, 0);
    let symbol = LLVMGetMDString(symbol, &mut symbol_len);
    let file = LLVMDIFileGetFilename(LLVMDIScopeGetFile(scope)?, &mut file_len);
    // SAFETY: LLVM has just given these pointers and lengths.
    let (symbol, file) = unsafe { (copy_text(symbol, symbol_len as usize), copy_text(file, file_len as usize)) };
    Some(Frame { symbol, file, line: LLVMDILocationGetLine(location) })
}

fn operand(node: Metadata, index: u32) -> Option<Value<'static>> {
    LLVMGetOperand(LLVMMetadataAsValue(context(), node), index)
}
