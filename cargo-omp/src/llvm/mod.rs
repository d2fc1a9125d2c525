//! LLVM, as far as the linker needs it. All of the foreign calls are in this module.
//!
//! A thread has one context, which is never freed, and no handle is `Send`. So what belongs to the
//! context alone, such as a [`Type`] or a number, cannot outlive it. A [`Value`], a [`Block`] and a
//! [`Builder`] borrow their [`Module`]. Whatever may free its contents, as passes and linking do,
//! takes the module by `&mut` or by value, so values must be found afresh after that, by name.
//!
//! Two rules are left to the caller, as in LLVM itself: an instruction is not used after it was
//! erased, and a method that names a kind of value is given that kind.

mod api;
mod attribute;
mod block;
mod builder;
mod computation;
mod constant;
mod debug;
mod dominance;
mod flow;
mod form;
mod global;
mod hints;
mod instruction;
mod integers;
mod machine;
mod module;
mod opcode;
pub mod provenance;
mod self_test;
mod shape;
mod types;
mod value;
mod vectors;

use std::cell::RefCell;
use std::ffi::{CStr, CString, c_char};
use std::fmt::{self, Display};
use std::ops::RangeInclusive;
use std::path::Path;
use std::{process, slice};

use anyhow::{Context as _, Result, bail};

use api::*;
pub use api::{Attribute, Block, Type, Value};
pub use attribute::Position;
pub use builder::Builder;
pub use computation::Computation;
pub use constant::Constant;
pub use debug::Frame;
pub use dominance::{Dominators, immediate_dominators, post_dominators};
pub use flow::reverse_post_order;
pub use form::{Arithmetic, Cast, FloatArithmetic, Form, Outcomes, Predicate, Update};
pub use global::{Convention, Linkage};
pub use instruction::{Ordering, Scope};
pub use machine::{HOST, Machine, Output};
pub use module::Module;
pub use opcode::{Comparison, Opcode, Operation};
pub use self_test::self_test;
pub use shape::Shape;
pub use types::AddressSpace;
pub use value::Kind;

/// The major releases that the tests run with. A later one is tried, and fails on anything unknown.
pub const TESTED: RangeInclusive<u32> = 22..=23;

#[derive(Clone, Copy, Default)]
pub struct Version {
    pub major: u32,
    minor: u32,
    patch: u32,
}

impl Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}.{}.{}", self.major, self.minor, self.patch)
    }
}

thread_local! {
    static CONTEXT: Context = {
        let context = LLVMContextCreate();
        LLVMContextSetDiscardValueNames(context, 1);
        LLVMContextSetDiagnosticHandler(context, collect_error, 0);
        context
    };
    static ERRORS: RefCell<Vec<String>> = const { RefCell::new(Vec::new()) };
}

pub fn load(library: &Path) -> Result<()> {
    // SAFETY: the path comes from the compiler's sysroot, or the user has named it as a `libLLVM`.
    unsafe { api::load(library) }.with_context(|| format!("cannot load {}", library.display()))?;
    LLVMInstallFatalErrorHandler(exit_on_fatal_error);
    Ok(())
}

/// Sets LLVM's command-line options, once.
pub fn set_options(options: &[&CStr]) {
    let arguments = [c"cargo-omp"].iter().chain(options);
    let arguments: Vec<_> = arguments.map(|argument| argument.as_ptr()).collect();
    // SAFETY: `arguments` holds that many C strings.
    unsafe { LLVMParseCommandLineOptions(arguments.len() as _, arguments.as_ptr(), c"".as_ptr()) };
}

pub fn version() -> Version {
    let mut version = Version::default();
    LLVMGetVersion(&mut version.major, &mut version.minor, &mut version.patch);
    version
}

fn context() -> Context {
    CONTEXT.with(|context| *context)
}

extern "C" fn collect_error(diagnostic: Diagnostic, _: usize) {
    const ERROR: u32 = 0;
    if LLVMGetDiagInfoSeverity(diagnostic) == ERROR {
        // SAFETY: the description is a new message.
        let message = unsafe { take_message(LLVMGetDiagInfoDescription(diagnostic)) };
        ERRORS.with_borrow_mut(|errors| errors.push(message));
    }
}

/// Fails with the errors that LLVM has reported since the last call, if there are any.
fn check_errors() -> Result<()> {
    let errors = ERRORS.take();
    if !errors.is_empty() {
        bail!("{}", errors.join("\n"));
    }
    Ok(())
}

/// # Safety
///
/// `reason` is a C string.
unsafe extern "C" fn exit_on_fatal_error(reason: *const c_char) {
    // SAFETY: the caller's promise.
    give_up(unsafe { CStr::from_ptr(reason) }.to_string_lossy())
}

/// Ends the process, as LLVM does where it cannot go on.
fn give_up(reason: impl Display) -> ! {
    eprintln!("error: {reason}");
    process::exit(1);
}

fn c_string(text: &str) -> CString {
    CString::new(text).expect("names hold no NUL")
}

/// # Safety
///
/// `bytes` points to `len` readable bytes, unless `len` is zero.
unsafe fn copy_text(bytes: *const u8, len: usize) -> String {
    if len == 0 {
        return String::new();
    }
    // SAFETY: the caller's promise.
    String::from_utf8_lossy(unsafe { slice::from_raw_parts(bytes, len) }).into_owned()
}

/// # Safety
///
/// `message` is null, or a string that LLVM allocated and that nobody else frees.
unsafe fn take_message(message: *mut c_char) -> String {
    if message.is_null() {
        return String::new();
    }
    // SAFETY: the caller's promise.
    unsafe {
        let text = CStr::from_ptr(message).to_string_lossy().into_owned();
        LLVMDisposeMessage(message);
        text
    }
}

fn copy_to_buffer(bytes: &[u8]) -> Buffer {
    // SAFETY: the pointer and the length describe a slice, and the name is a C string.
    unsafe { LLVMCreateMemoryBufferWithMemoryRangeCopy(bytes.as_ptr(), bytes.len(), c"".as_ptr()) }
}

fn take_bytes(buffer: Buffer) -> Vec<u8> {
    // SAFETY: a buffer's start and size describe its contents.
    let bytes = unsafe { slice::from_raw_parts(LLVMGetBufferStart(buffer), LLVMGetBufferSize(buffer)) }.to_vec();
    LLVMDisposeMemoryBuffer(buffer);
    bytes
}
