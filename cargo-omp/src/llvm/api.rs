//! The part of LLVM's C API that the linker calls, looked up in a `libLLVM` at run time.
//!
//! A function that takes only handles and numbers is declared safe, on the terms that the parent
//! module states. One that takes a raw pointer is `unsafe`. In each signature `'m` is a borrow of
//! the module that the handles point into.

#![allow(non_snake_case, clippy::too_many_arguments, clippy::extra_unused_lifetimes, clippy::needless_lifetimes)]

use std::ffi::{c_char, c_int, c_void};
use std::marker::PhantomData;
use std::mem;
use std::path::Path;
use std::ptr::NonNull;
use std::sync::OnceLock;

use libloading::Library;

macro_rules! handles {
    ($($(#[$doc:meta])* $name:ident $(<$borrow:lifetime>)?,)*) => {$(
        $(#[$doc])*
        #[repr(transparent)]
        #[derive(Clone, Copy, PartialEq, Eq, Hash)]
        pub struct $name$(<$borrow>)?(NonNull<c_void> $(, PhantomData<&$borrow ()>)?);
    )*};
}

handles! {
    /// An attribute of a function, a parameter or a call.
    Attribute,
    /// A basic block.
    Block<'m>,
    Buffer,
    BuilderRef<'m>,
    Context,
    Diagnostic,
    Error,
    MachineRef,
    Metadata,
    ModuleRef<'m>,
    PassManager,
    PassOptions,
    Target,
    TargetData,
    /// The type of a [`Value`].
    Type,
    Use<'m>,
    /// A function, a global variable, an instruction, a parameter or a constant.
    Value<'m>,
}

/// A function of the library, whose type is yet to be told.
type Address = unsafe extern "C" fn();

macro_rules! functions {
    ($($safety:ident fn $name:ident($($argument:ident: $type:ty),*) $(-> $result:ty)?;)*) => {
        struct Table {
            $($name: Address,)*
            library: Library,
        }

        impl Table {
            fn new(library: Library) -> Result<Self, libloading::Error> {
                // SAFETY: each is only an address until it is called, and the table keeps the library.
                Ok(Self { $($name: *unsafe { library.get(stringify!($name)) }?,)* library })
            }
        }

        $(functions!(@$safety $name($($argument: $type),*) $(-> $result)?);)*
    };
    (@safe $name:ident($($argument:ident: $type:ty),*) $(-> $result:ty)?) => {
        pub fn $name<'m>($($argument: $type),*) $(-> $result)? {
            // SAFETY: this is its signature in LLVM's headers, and the arguments are live handles and plain numbers.
            unsafe { functions!(@typed $name($($type),*) $(-> $result)?)($($argument),*) }
        }
    };
    (@unsafe $name:ident($($argument:ident: $type:ty),*) $(-> $result:ty)?) => {
        pub unsafe fn $name<'m>($($argument: $type),*) $(-> $result)? {
            // SAFETY: this is its signature in LLVM's headers, and the caller vouches for the pointers.
            unsafe { functions!(@typed $name($($type),*) $(-> $result)?)($($argument),*) }
        }
    };
    (@typed $name:ident($($type:ty),*) $(-> $result:ty)?) => {
        mem::transmute::<Address, unsafe extern "C" fn($($type),*) $(-> $result)?>(table().$name)
    };
}

static TABLE: OnceLock<Table> = OnceLock::new();

fn table() -> &'static Table {
    TABLE.get().expect("LLVM is loaded before it is used")
}

/// # Safety
///
/// `path` names a `libLLVM`.
pub unsafe fn load(path: &Path) -> Result<(), libloading::Error> {
    // SAFETY: LLVM's initialisers only register its options.
    let table = Table::new(unsafe { Library::new(path) }?)?;
    TABLE.get_or_init(|| table);
    Ok(())
}

/// Registers a back end, by its name in LLVM's sources. It fails if the library was built without it.
pub fn initialise_back_end(name: &str) -> Result<(), libloading::Error> {
    for part in ["TargetInfo", "Target", "TargetMC", "AsmPrinter"] {
        // SAFETY: `llvm-c/Target.h` declares these for each back end, without parameters.
        unsafe { table().library.get::<Address>(&*format!("LLVMInitialize{name}{part}"))?() };
    }
    Ok(())
}

type Bool = c_int;
type Text = *const c_char;

functions! {
    safe fn LLVMGetVersion(major: &mut u32, minor: &mut u32, patch: &mut u32);
    safe fn LLVMContextCreate() -> Context;
    safe fn LLVMContextSetDiscardValueNames(context: Context, discard: Bool);
    safe fn LLVMContextSetDiagnosticHandler(context: Context, handler: extern "C" fn(Diagnostic, usize), data: usize);
    safe fn LLVMGetDiagInfoSeverity(diagnostic: Diagnostic) -> u32;
    safe fn LLVMGetDiagInfoDescription(diagnostic: Diagnostic) -> *mut c_char;
    safe fn LLVMInstallFatalErrorHandler(handler: unsafe extern "C" fn(Text));
    unsafe fn LLVMParseCommandLineOptions(count: c_int, arguments: *const Text, overview: Text);
    unsafe fn LLVMDisposeMessage(message: *mut c_char);
    safe fn LLVMGetErrorMessage(error: Error) -> *mut c_char;
    unsafe fn LLVMDisposeErrorMessage(message: *mut c_char);

    unsafe fn LLVMCreateMemoryBufferWithMemoryRangeCopy(bytes: *const u8, len: usize, name: Text) -> Buffer;
    safe fn LLVMGetBufferStart(buffer: Buffer) -> *const u8;
    safe fn LLVMGetBufferSize(buffer: Buffer) -> usize;
    safe fn LLVMDisposeMemoryBuffer(buffer: Buffer);

    unsafe fn LLVMModuleCreateWithNameInContext(name: Text, context: Context) -> ModuleRef<'m>;
    safe fn LLVMGetBitcodeModuleInContext2(
        context: Context, bitcode: Buffer, module: &mut Option<ModuleRef<'m>>
    ) -> Bool;
    safe fn LLVMParseIRInContext2(
        context: Context, text: Buffer, module: &mut Option<ModuleRef<'m>>, message: &mut *mut c_char
    ) -> Bool;
    safe fn LLVMWriteBitcodeToMemoryBuffer(module: ModuleRef<'m>) -> Buffer;
    safe fn LLVMDisposeModule(module: ModuleRef<'m>);
    safe fn LLVMLinkModules2(destination: ModuleRef<'m>, source: ModuleRef<'m>) -> Bool;
    safe fn LLVMVerifyModule(module: ModuleRef<'m>, action: u32, message: &mut *mut c_char) -> Bool;
    safe fn LLVMStripModuleDebugInfo(module: ModuleRef<'m>) -> Bool;
    unsafe fn LLVMSetTarget(module: ModuleRef<'m>, triple: Text);
    unsafe fn LLVMSetModuleInlineAsm2(module: ModuleRef<'m>, text: *const u8, len: usize);
    safe fn LLVMGetFirstFunction(module: ModuleRef<'m>) -> Option<Value<'m>>;
    safe fn LLVMGetNextFunction(function: Value<'m>) -> Option<Value<'m>>;
    safe fn LLVMGetFirstGlobal(module: ModuleRef<'m>) -> Option<Value<'m>>;
    safe fn LLVMGetNextGlobal(variable: Value<'m>) -> Option<Value<'m>>;
    safe fn LLVMGetFirstGlobalAlias(module: ModuleRef<'m>) -> Option<Value<'m>>;
    safe fn LLVMGetNextGlobalAlias(alias: Value<'m>) -> Option<Value<'m>>;
    unsafe fn LLVMGetNamedFunction(module: ModuleRef<'m>, name: Text) -> Option<Value<'m>>;
    unsafe fn LLVMGetNamedGlobal(module: ModuleRef<'m>, name: Text) -> Option<Value<'m>>;
    unsafe fn LLVMGetNamedGlobalAlias(module: ModuleRef<'m>, name: *const u8, len: usize) -> Option<Value<'m>>;
    unsafe fn LLVMAddFunction(module: ModuleRef<'m>, name: Text, ty: Type) -> Value<'m>;
    unsafe fn LLVMAddGlobalInAddressSpace(module: ModuleRef<'m>, ty: Type, name: Text, space: u32) -> Value<'m>;
    safe fn LLVMCreateFunctionPassManagerForModule(module: ModuleRef<'m>) -> PassManager;
    safe fn LLVMRunFunctionPassManager(manager: PassManager, function: Value<'m>) -> Bool;
    safe fn LLVMDisposePassManager(manager: PassManager);

    safe fn LLVMVoidTypeInContext(context: Context) -> Type;
    safe fn LLVMIntTypeInContext(context: Context, bits: u32) -> Type;
    safe fn LLVMFloatTypeInContext(context: Context) -> Type;
    safe fn LLVMDoubleTypeInContext(context: Context) -> Type;
    safe fn LLVMPointerTypeInContext(context: Context, space: u32) -> Type;
    safe fn LLVMArrayType2(element: Type, len: u64) -> Type;
    unsafe fn LLVMFunctionType(result: Type, parameters: *const Type, count: u32, variadic: Bool) -> Type;

    safe fn LLVMGetTypeKind(ty: Type) -> u32;
    safe fn LLVMGetIntTypeWidth(ty: Type) -> u32;
    safe fn LLVMGetPointerAddressSpace(ty: Type) -> u32;
    safe fn LLVMGetElementType(ty: Type) -> Type;
    safe fn LLVMGetArrayLength2(ty: Type) -> u64;
    safe fn LLVMGetVectorSize(ty: Type) -> u32;
    safe fn LLVMCountStructElementTypes(ty: Type) -> u32;
    safe fn LLVMStructGetTypeAtIndex(ty: Type, index: u32) -> Type;
    safe fn LLVMGetReturnType(ty: Type) -> Type;
    safe fn LLVMOffsetOfElement(layout: TargetData, ty: Type, index: u32) -> u64;
    safe fn LLVMABIAlignmentOfType(layout: TargetData, ty: Type) -> u32;
    safe fn LLVMPrintTypeToString(ty: Type) -> *mut c_char;

    safe fn LLVMPrintValueToString(value: Value<'m>) -> *mut c_char;
    safe fn LLVMIsNull(value: Value<'m>) -> Bool;
    safe fn LLVMIsAConstantDataSequential(value: Value<'m>) -> Option<Value<'m>>;
    safe fn LLVMGetRawDataValues(constant: Value<'m>, len: &mut usize) -> *const u8;
    safe fn LLVMConstBitCast(constant: Value<'m>, ty: Type) -> Value<'m>;
    safe fn LLVMConstIntToPtr(constant: Value<'m>, ty: Type) -> Value<'m>;
    safe fn LLVMGetGEPSourceElementType(offset: Value<'m>) -> Type;
    safe fn LLVMGetNumIndices(instruction: Value<'m>) -> u32;
    safe fn LLVMGetIndices(instruction: Value<'m>) -> *const u32;
    safe fn LLVMGetFCmpPredicate(comparison: Value<'m>) -> u32;
    safe fn LLVMGetCmpXchgSuccessOrdering(exchange: Value<'m>) -> u32;
    safe fn LLVMGetAtomicSyncScopeID(atomic: Value<'m>) -> u32;
    safe fn LLVMGetNUW(operation: Value<'m>) -> Bool;
    safe fn LLVMGetNSW(operation: Value<'m>) -> Bool;
    safe fn LLVMSetNUW(operation: Value<'m>, is_set: Bool);
    safe fn LLVMSetNSW(operation: Value<'m>, is_set: Bool);
    safe fn LLVMGetIsDisjoint(or: Value<'m>) -> Bool;
    unsafe fn LLVMBuildIntCast2(
        builder: BuilderRef<'m>, value: Value<'m>, ty: Type, is_signed: Bool, name: Text
    ) -> Value<'m>;
    safe fn LLVMGetTypeAttributeValue(attribute: Attribute) -> Type;
    safe fn LLVMCreateConstantRangeAttribute(
        context: Context, kind: u32, bits: u32, start: &u64, end: &u64
    ) -> Attribute;

    safe fn LLVMInstructionRemoveFromParent(instruction: Value<'m>);
    safe fn LLVMRemoveBasicBlockFromParent(block: Block<'m>);
    safe fn LLVMAppendExistingBasicBlock(function: Value<'m>, block: Block<'m>);
    unsafe fn LLVMInsertBasicBlockInContext(context: Context, before: Block<'m>, name: Text) -> Block<'m>;
    safe fn LLVMBuildBr(builder: BuilderRef<'m>, target: Block<'m>) -> Value<'m>;
    safe fn LLVMBuildUnreachable(builder: BuilderRef<'m>) -> Value<'m>;
    safe fn LLVMBuildSwitch(builder: BuilderRef<'m>, value: Value<'m>, otherwise: Block<'m>, cases: u32) -> Value<'m>;
    safe fn LLVMAddCase(switch: Value<'m>, value: Value<'m>, target: Block<'m>);
    unsafe fn LLVMBuildAlloca(builder: BuilderRef<'m>, ty: Type, name: Text) -> Value<'m>;
    unsafe fn LLVMBuildPtrToInt(builder: BuilderRef<'m>, pointer: Value<'m>, ty: Type, name: Text) -> Value<'m>;

    safe fn LLVMTypeOf(value: Value<'m>) -> Type;
    safe fn LLVMIsAArgument(value: Value<'m>) -> Option<Value<'m>>;
    safe fn LLVMIsAFunction(value: Value<'m>) -> Option<Value<'m>>;
    safe fn LLVMIsAGlobalAlias(value: Value<'m>) -> Option<Value<'m>>;
    safe fn LLVMIsAGlobalVariable(value: Value<'m>) -> Option<Value<'m>>;
    safe fn LLVMIsAConstantExpr(value: Value<'m>) -> Option<Value<'m>>;
    safe fn LLVMIsAConstantArray(value: Value<'m>) -> Option<Value<'m>>;
    safe fn LLVMIsAConstantStruct(value: Value<'m>) -> Option<Value<'m>>;
    safe fn LLVMIsAConstantVector(value: Value<'m>) -> Option<Value<'m>>;
    safe fn LLVMIsAConstantInt(value: Value<'m>) -> Option<Value<'m>>;
    safe fn LLVMIsAConstantPointerNull(value: Value<'m>) -> Option<Value<'m>>;
    safe fn LLVMIsAUndefValue(value: Value<'m>) -> Option<Value<'m>>;
    safe fn LLVMIsAInlineAsm(value: Value<'m>) -> Option<Value<'m>>;
    safe fn LLVMIsAInstruction(value: Value<'m>) -> Option<Value<'m>>;
    safe fn LLVMGetValueName2(value: Value<'m>, len: &mut usize) -> *const u8;
    unsafe fn LLVMSetValueName2(value: Value<'m>, name: *const u8, len: usize);
    safe fn LLVMReplaceAllUsesWith(old: Value<'m>, new: Value<'m>);
    safe fn LLVMGetFirstUse(value: Value<'m>) -> Option<Use<'m>>;
    safe fn LLVMGetNextUse(current: Use<'m>) -> Option<Use<'m>>;
    safe fn LLVMGetUser(current: Use<'m>) -> Value<'m>;
    safe fn LLVMGetNumOperands(user: Value<'m>) -> u32;
    safe fn LLVMGetOperand(user: Value<'m>, index: u32) -> Option<Value<'m>>;
    safe fn LLVMSetOperand(user: Value<'m>, index: u32, operand: Value<'m>);

    safe fn LLVMConstInt(ty: Type, value: u64, signed: Bool) -> Value<'m>;
    safe fn LLVMConstNull(ty: Type) -> Value<'m>;
    safe fn LLVMGetUndef(ty: Type) -> Value<'m>;
    safe fn LLVMConstAddrSpaceCast(pointer: Value<'m>, ty: Type) -> Value<'m>;
    unsafe fn LLVMConstStringInContext2(
        context: Context, bytes: *const u8, len: usize, unterminated: Bool
    ) -> Value<'m>;
    unsafe fn LLVMGetInlineAsm(
        ty: Type, text: *const u8, text_len: usize, constraints: *const u8, constraints_len: usize, has_effects: Bool,
        aligns_stack: Bool, dialect: u32, unwinds: Bool
    ) -> Value<'m>;
    safe fn LLVMConstIntGetZExtValue(constant: Value<'m>) -> u64;
    safe fn LLVMGetAggregateElement(constant: Value<'m>, index: u32) -> Option<Value<'m>>;
    safe fn LLVMGetConstOpcode(constant: Value<'m>) -> u32;

    safe fn LLVMIsDeclaration(global: Value<'m>) -> Bool;
    safe fn LLVMGlobalGetValueType(global: Value<'m>) -> Type;
    safe fn LLVMGetLinkage(global: Value<'m>) -> u32;
    safe fn LLVMSetLinkage(global: Value<'m>, linkage: u32);
    safe fn LLVMSetVisibility(global: Value<'m>, visibility: u32);
    safe fn LLVMSetComdat(global: Value<'m>, comdat: usize);
    safe fn LLVMGetAlignment(slot: Value<'m>) -> u32;
    safe fn LLVMGetAllocatedType(slot: Value<'m>) -> Type;
    safe fn LLVMSetAlignment(global: Value<'m>, bytes: u32);
    safe fn LLVMSetUnnamedAddress(global: Value<'m>, unnamed: u32);
    unsafe fn LLVMSetSection(global: Value<'m>, section: Text);
    safe fn LLVMGetInitializer(variable: Value<'m>) -> Option<Value<'m>>;
    safe fn LLVMSetInitializer(variable: Value<'m>, initializer: Option<Value<'m>>);
    safe fn LLVMIsGlobalConstant(variable: Value<'m>) -> Bool;
    safe fn LLVMSetGlobalConstant(variable: Value<'m>, constant: Bool);
    safe fn LLVMIsThreadLocal(variable: Value<'m>) -> Bool;
    safe fn LLVMSetThreadLocal(variable: Value<'m>, thread_local: Bool);
    safe fn LLVMSetExternallyInitialized(variable: Value<'m>, external: Bool);

    safe fn LLVMGetFirstParam(function: Value<'m>) -> Option<Value<'m>>;
    safe fn LLVMGetNextParam(parameter: Value<'m>) -> Option<Value<'m>>;
    safe fn LLVMHasPersonalityFn(function: Value<'m>) -> Bool;
    safe fn LLVMSetPersonalityFn(function: Value<'m>, personality: Option<Value<'m>>);
    safe fn LLVMGetFunctionCallConv(function: Value<'m>) -> u32;
    safe fn LLVMSetFunctionCallConv(function: Value<'m>, convention: u32);
    safe fn LLVMGetFirstBasicBlock(function: Value<'m>) -> Option<Block<'m>>;
    safe fn LLVMGetNextBasicBlock(block: Block<'m>) -> Option<Block<'m>>;
    safe fn LLVMGetBasicBlockTerminator(block: Block<'m>) -> Value<'m>;
    safe fn LLVMBasicBlockAsValue(block: Block<'m>) -> Value<'m>;
    safe fn LLVMGetBasicBlockParent(block: Block<'m>) -> Value<'m>;
    unsafe fn LLVMAppendBasicBlockInContext(context: Context, function: Value<'m>, name: Text) -> Block<'m>;

    unsafe fn LLVMGetEnumAttributeKindForName(name: *const u8, len: usize) -> u32;
    safe fn LLVMCreateEnumAttribute(context: Context, kind: u32, value: u64) -> Attribute;
    safe fn LLVMCreateTypeAttribute(context: Context, kind: u32, ty: Type) -> Attribute;
    unsafe fn LLVMCreateStringAttribute(
        context: Context, key: *const u8, key_len: u32, value: *const u8, value_len: u32
    ) -> Attribute;
    safe fn LLVMAddAttributeAtIndex(function: Value<'m>, index: u32, attribute: Attribute);
    safe fn LLVMGetEnumAttributeAtIndex(function: Value<'m>, index: u32, kind: u32) -> Option<Attribute>;
    safe fn LLVMRemoveEnumAttributeAtIndex(function: Value<'m>, index: u32, kind: u32);
    unsafe fn LLVMRemoveStringAttributeAtIndex(function: Value<'m>, index: u32, key: *const u8, len: u32);
    safe fn LLVMGetCallSiteEnumAttribute(call: Value<'m>, index: u32, kind: u32) -> Option<Attribute>;
    safe fn LLVMGetEnumAttributeValue(attribute: Attribute) -> u64;
    safe fn LLVMAddCallSiteAttribute(call: Value<'m>, index: u32, attribute: Attribute);
    safe fn LLVMRemoveCallSiteEnumAttribute(call: Value<'m>, index: u32, kind: u32);
    unsafe fn LLVMGetCallSiteStringAttribute(
        call: Value<'m>, index: u32, key: *const u8, len: u32
    ) -> Option<Attribute>;

    safe fn LLVMGetFirstInstruction(block: Block<'m>) -> Option<Value<'m>>;
    safe fn LLVMGetNextInstruction(instruction: Value<'m>) -> Option<Value<'m>>;
    safe fn LLVMGetInstructionParent(instruction: Value<'m>) -> Block<'m>;
    safe fn LLVMGetInstructionOpcode(instruction: Value<'m>) -> u32;
    safe fn LLVMInstructionEraseFromParent(instruction: Value<'m>);
    safe fn LLVMInstructionClone(instruction: Value<'m>) -> Value<'m>;
    safe fn LLVMGetIncomingBlock(phi: Value<'m>, index: u32) -> Block<'m>;
    unsafe fn LLVMAddIncoming(phi: Value<'m>, values: *const Value<'m>, blocks: *const Block<'m>, count: u32);
    safe fn LLVMGetNumSuccessors(terminator: Value<'m>) -> u32;
    safe fn LLVMGetSuccessor(terminator: Value<'m>, index: u32) -> Block<'m>;
    safe fn LLVMGetICmpPredicate(comparison: Value<'m>) -> u32;
    safe fn LLVMGetCalledValue(call: Value<'m>) -> Value<'m>;
    safe fn LLVMGetCalledFunctionType(call: Value<'m>) -> Type;
    safe fn LLVMSetTailCall(call: Value<'m>, is_tail: Bool);
    safe fn LLVMSetInstructionCallConv(call: Value<'m>, convention: u32);
    safe fn LLVMGetInlineAsmAsmString(asm: Value<'m>, len: &mut usize) -> *const u8;
    safe fn LLVMGetVolatile(access: Value<'m>) -> Bool;
    safe fn LLVMIsAtomic(instruction: Value<'m>) -> Bool;
    safe fn LLVMIsAtomicSingleThread(atomic: Value<'m>) -> Bool;
    safe fn LLVMGetAtomicRMWBinOp(update: Value<'m>) -> u32;
    safe fn LLVMGetOrdering(atomic: Value<'m>) -> u32;
    safe fn LLVMSetOrdering(atomic: Value<'m>, ordering: u32);
    unsafe fn LLVMGetSyncScopeID(context: Context, name: *const u8, len: usize) -> u32;
    safe fn LLVMSetAtomicSyncScopeID(atomic: Value<'m>, scope: u32);
    safe fn LLVMGetFastMathFlags(operation: Value<'m>) -> u32;
    safe fn LLVMSetFastMathFlags(operation: Value<'m>, flags: u32);

    unsafe fn LLVMGetMDKindIDInContext(context: Context, name: *const u8, len: u32) -> u32;
    unsafe fn LLVMMDNodeInContext2(context: Context, operands: *const Metadata, count: usize) -> Metadata;
    unsafe fn LLVMMDStringInContext2(context: Context, text: *const u8, len: usize) -> Metadata;
    safe fn LLVMReplaceMDNodeOperandWith(node: Value<'m>, index: u32, operand: Metadata);
    safe fn LLVMMetadataAsValue(context: Context, metadata: Metadata) -> Value<'m>;
    safe fn LLVMValueAsMetadata(value: Value<'m>) -> Metadata;
    safe fn LLVMGetMetadata(instruction: Value<'m>, kind: u32) -> Option<Value<'m>>;
    safe fn LLVMSetMetadata(instruction: Value<'m>, kind: u32, node: Value<'m>);
    safe fn LLVMGetMetadataKind(metadata: Metadata) -> u32;
    safe fn LLVMGetMDString(string: Value<'m>, len: &mut u32) -> *const u8;
    safe fn LLVMInstructionGetDebugLoc(instruction: Value<'m>) -> Option<Metadata>;
    safe fn LLVMInstructionSetDebugLoc(instruction: Value<'m>, location: Option<Metadata>);
    safe fn LLVMDILocationGetLine(location: Metadata) -> u32;
    safe fn LLVMDILocationGetScope(location: Metadata) -> Metadata;
    safe fn LLVMDILocationGetInlinedAt(location: Metadata) -> Option<Metadata>;
    safe fn LLVMDIScopeGetFile(scope: Metadata) -> Option<Metadata>;
    safe fn LLVMDIFileGetFilename(file: Metadata, len: &mut u32) -> *const u8;

    safe fn LLVMCreateBuilderInContext(context: Context) -> BuilderRef<'m>;
    safe fn LLVMDisposeBuilder(builder: BuilderRef<'m>);
    safe fn LLVMPositionBuilderBefore(builder: BuilderRef<'m>, instruction: Value<'m>);
    safe fn LLVMPositionBuilderAtEnd(builder: BuilderRef<'m>, block: Block<'m>);
    unsafe fn LLVMBuildCall2(
        builder: BuilderRef<'m>, ty: Type, callee: Value<'m>, arguments: *const Value<'m>, count: u32, name: Text
    ) -> Value<'m>;
    unsafe fn LLVMBuildLoad2(builder: BuilderRef<'m>, ty: Type, pointer: Value<'m>, name: Text) -> Value<'m>;
    unsafe fn LLVMBuildAddrSpaceCast(builder: BuilderRef<'m>, pointer: Value<'m>, ty: Type, name: Text) -> Value<'m>;
    unsafe fn LLVMBuildFenceSyncScope(builder: BuilderRef<'m>, ordering: u32, scope: u32, name: Text) -> Value<'m>;
    unsafe fn LLVMBuildICmp(
        builder: BuilderRef<'m>, predicate: u32, left: Value<'m>, right: Value<'m>, name: Text
    ) -> Value<'m>;
    unsafe fn LLVMBuildSelect(
        builder: BuilderRef<'m>, condition: Value<'m>, then: Value<'m>, otherwise: Value<'m>, name: Text
    ) -> Value<'m>;
    unsafe fn LLVMBuildInsertValue(
        builder: BuilderRef<'m>, aggregate: Value<'m>, field: Value<'m>, index: u32, name: Text
    ) -> Value<'m>;
    unsafe fn LLVMBuildBinOp(
        builder: BuilderRef<'m>, opcode: u32, left: Value<'m>, right: Value<'m>, name: Text
    ) -> Value<'m>;
    unsafe fn LLVMBuildZExt(builder: BuilderRef<'m>, value: Value<'m>, ty: Type, name: Text) -> Value<'m>;
    unsafe fn LLVMBuildTrunc(builder: BuilderRef<'m>, value: Value<'m>, ty: Type, name: Text) -> Value<'m>;
    unsafe fn LLVMBuildPhi(builder: BuilderRef<'m>, ty: Type, name: Text) -> Value<'m>;
    unsafe fn LLVMBuildFreeze(builder: BuilderRef<'m>, value: Value<'m>, name: Text) -> Value<'m>;
    safe fn LLVMBuildCondBr(
        builder: BuilderRef<'m>, condition: Value<'m>, then: Block<'m>, otherwise: Block<'m>
    ) -> Value<'m>;
    safe fn LLVMBuildStore(builder: BuilderRef<'m>, value: Value<'m>, pointer: Value<'m>) -> Value<'m>;
    safe fn LLVMBuildAtomicRMWSyncScope(
        builder: BuilderRef<'m>, operation: u32, pointer: Value<'m>, value: Value<'m>, ordering: u32, scope: u32
    ) -> Value<'m>;
    safe fn LLVMInsertIntoBuilder(builder: BuilderRef<'m>, instruction: Value<'m>);
    unsafe fn LLVMBuildGEP2(
        builder: BuilderRef<'m>, element: Type, pointer: Value<'m>, indices: *const Value<'m>, count: u32, name: Text
    ) -> Value<'m>;
    safe fn LLVMBuildRet(builder: BuilderRef<'m>, value: Value<'m>) -> Value<'m>;
    safe fn LLVMBuildRetVoid(builder: BuilderRef<'m>) -> Value<'m>;

    safe fn LLVMVectorType(element: Type, lanes: u32) -> Type;
    safe fn LLVMGetPoison(ty: Type) -> Value<'m>;
    safe fn LLVMConstAllOnes(ty: Type) -> Value<'m>;
    unsafe fn LLVMConstVector(lanes: *const Value<'m>, count: u32) -> Value<'m>;
    safe fn LLVMConstIntGetSExtValue(constant: Value<'m>) -> i64;
    safe fn LLVMGetUnnamedAddress(global: Value<'m>) -> u32;
    unsafe fn LLVMGetStringAttributeAtIndex(
        function: Value<'m>, index: u32, key: *const u8, len: u32
    ) -> Option<Attribute>;
    safe fn LLVMGetStringAttributeValue(attribute: Attribute, len: &mut u32) -> *const u8;
    unsafe fn LLVMLookupIntrinsicID(name: *const u8, len: usize) -> u32;
    unsafe fn LLVMGetIntrinsicDeclaration(module: ModuleRef<'m>, id: u32, types: *const Type, count: usize) -> Value<'m>;
    safe fn LLVMSetVolatile(access: Value<'m>, is_volatile: Bool);
    safe fn LLVMCanValueUseFastMathFlags(instruction: Value<'m>) -> Bool;
    safe fn LLVMGetInsertBlock(builder: BuilderRef<'m>) -> Block<'m>;
    safe fn LLVMSetCurrentDebugLocation2(builder: BuilderRef<'m>, location: Option<Metadata>);
    unsafe fn LLVMBuildCast(builder: BuilderRef<'m>, opcode: u32, value: Value<'m>, ty: Type, name: Text) -> Value<'m>;
    unsafe fn LLVMBuildFNeg(builder: BuilderRef<'m>, value: Value<'m>, name: Text) -> Value<'m>;
    unsafe fn LLVMBuildFCmp(
        builder: BuilderRef<'m>, predicate: u32, left: Value<'m>, right: Value<'m>, name: Text
    ) -> Value<'m>;
    unsafe fn LLVMBuildExtractElement(builder: BuilderRef<'m>, vector: Value<'m>, index: Value<'m>, name: Text) -> Value<'m>;
    unsafe fn LLVMBuildInsertElement(
        builder: BuilderRef<'m>, vector: Value<'m>, value: Value<'m>, index: Value<'m>, name: Text
    ) -> Value<'m>;
    unsafe fn LLVMBuildShuffleVector(
        builder: BuilderRef<'m>, first: Value<'m>, second: Value<'m>, lanes: Value<'m>, name: Text
    ) -> Value<'m>;
    safe fn LLVMIsAShuffleVectorInst(value: Value<'m>) -> Option<Value<'m>>;
    unsafe fn LLVMGetNumMaskElements(shuffle: Value<'m>) -> u32;
    unsafe fn LLVMGetMaskValue(shuffle: Value<'m>, place: u32) -> i32;
    safe fn LLVMPassBuilderOptionsSetSLPVectorization(options: PassOptions, is_on: Bool);

    unsafe fn LLVMGetTargetFromTriple(triple: Text, target: &mut Option<Target>, message: &mut *mut c_char) -> Bool;
    unsafe fn LLVMCreateTargetMachine(
        target: Target, triple: Text, cpu: Text, features: Text, level: u32, relocation: u32, code_model: u32
    ) -> MachineRef;
    safe fn LLVMDisposeTargetMachine(machine: MachineRef);
    safe fn LLVMCreateTargetDataLayout(machine: MachineRef) -> TargetData;
    safe fn LLVMGetModuleDataLayout(module: ModuleRef<'m>) -> TargetData;
    safe fn LLVMABISizeOfType(layout: TargetData, ty: Type) -> u64;
    safe fn LLVMSetModuleDataLayout(module: ModuleRef<'m>, layout: TargetData);
    safe fn LLVMDisposeTargetData(layout: TargetData);
    safe fn LLVMTargetMachineEmitToMemoryBuffer(
        machine: MachineRef, module: ModuleRef<'m>, file_type: u32, message: &mut *mut c_char, output: &mut Option<Buffer>
    ) -> Bool;
    safe fn LLVMCreatePassBuilderOptions() -> PassOptions;
    safe fn LLVMDisposePassBuilderOptions(options: PassOptions);
    unsafe fn LLVMRunPassesOnFunction(
        function: Value<'m>, passes: Text, machine: MachineRef, options: PassOptions
    ) -> Option<Error>;
    unsafe fn LLVMRunPasses(
        module: ModuleRef<'m>, passes: Text, machine: MachineRef, options: PassOptions
    ) -> Option<Error>;
}
