//! Finds what optimised device code still asks of the host, and how it gets there.

use std::collections::{HashSet, VecDeque};
use std::fmt::{self, Display};

use omp_abi::hooks::{self, Hook, Primitive};
use omp_abi::{RUNTIME_CRATE, symbols};

use super::kernel::Kernel;
use super::rust_symbols::{demangle, is_in_std};
use super::{borrowed_slots, captured_pointers, host_code, subjects, team_memory};
use crate::llvm::{Frame, Kind, Module, Value};
use crate::target::INSTRUCTION_PREFIX;

const LOWERED_LATER: [Hook; 4] = [Hook::LaunchState, Hook::Heap, Hook::MarkPrinting, Hook::MayFollowPanic];

/// The first culprit of each region, or declared static, that has one.
#[derive(Debug)]
pub struct Report(Vec<Finding>);

#[derive(Debug, PartialEq)]
struct Finding {
    subject: String,
    /// The functions from the subject to the culprit, each with the place of its call, if known.
    chain: Vec<String>,
    culprit: Culprit,
}

#[derive(Debug, PartialEq)]
enum Culprit {
    System(String),
    /// A static or a thread-local that the user cannot change.
    StateOfStd(String),
    ThreadLocal(String),
    Static(String),
    Assembly,
    Intrinsic(String),
    HostFunction(String),
    CapturedPointer,
    UnknownHook(String),
    Undefined(String),
}

pub fn find(module: &Module, kernels: &[Kernel]) -> Option<Report> {
    let mut findings: Vec<Finding> = Vec::new();
    for (subject, root) in subjects(module, kernels) {
        // The instances of a generic region would all say the same.
        if findings.iter().all(|finding| finding.subject != subject)
            && let Some((chain, culprit)) = search(root)
        {
            findings.push(Finding { subject, chain, culprit });
        }
    }
    (!findings.is_empty()).then_some(Report(findings))
}

/// Breadth first, for the shortest chain.
fn search(root: Value) -> Option<(Vec<String>, Culprit)> {
    let mut seen = HashSet::from([root]);
    let mut pending = VecDeque::from([(root, Vec::new())]);
    while let Some((global, path)) = pending.pop_front() {
        let users = match global.kind() {
            Kind::Function => global.instructions(),
            _ => vec![global],
        };
        for user in users {
            let path = || [&path[..], &[user]].concat();
            if host_code::is_host_asm(user) {
                return Some((describe(&path()), Culprit::Assembly));
            }
            for global in user.referenced_globals() {
                if !seen.insert(global) {
                    continue;
                }
                if !global.is_declaration() {
                    pending.push_back((global, path()));
                } else if let Some(culprit) = Culprit::of(global) {
                    return Some((describe(&path()), culprit));
                }
            }
        }
    }
    None
}

/// Names the functions that the instructions on a path were written in.
fn describe(path: &[Value]) -> Vec<String> {
    let instructions = path.iter().filter(|user| user.kind() == Kind::Instruction);
    let mut chain = Vec::new();
    for instruction in instructions {
        let frames = instruction.frames();
        if frames.is_empty() {
            chain.push(demangle(&instruction.function().name()));
        }
        chain.extend(frames.iter().map(describe_frame));
    }
    // The way from the entry to the region's body is the runtime's business.
    let plumbing = chain.iter().take_while(|step| is_plumbing(step)).count();
    chain.split_off(plumbing)
}

fn describe_frame(frame: &Frame) -> String {
    let function = demangle(&frame.symbol);
    // Locations that were made up belong to no source file.
    if frame.file.ends_with(".rs") && frame.line != 0 {
        format!("{function}, at {}:{}", frame.file, frame.line)
    } else {
        function
    }
}

fn is_plumbing(step: &str) -> bool {
    step.trim_start_matches('<').split_once("::").is_some_and(|(first, _)| [RUNTIME_CRATE, "core"].contains(&first))
}

impl Culprit {
    /// What is wrong with using an undefined symbol.
    fn of(declaration: Value) -> Option<Self> {
        let name = declaration.name();
        let is_provided = match name.strip_prefix("llvm.") {
            Some(intrinsic) => !intrinsic.starts_with("x86."),
            None => {
                [team_memory::DYNAMIC_SYMBOL, borrowed_slots::UNDECIDED].contains(&&*name)
                    || LOWERED_LATER.iter().any(|hook| hook.symbol() == name)
                    || Primitive::ALL.iter().any(|primitive| primitive.symbol() == name)
                    || name.starts_with(INSTRUCTION_PREFIX)
            }
        };
        if is_provided {
            return None;
        }
        let path = demangle(&name);
        Some(match declaration.kind() {
            _ if name.starts_with("llvm.") => Self::Intrinsic(name),
            _ if let Some(function) = name.strip_prefix(symbols::HOST_ONLY) => Self::HostFunction(function.to_owned()),
            _ if name == captured_pointers::FOLLOWED => Self::CapturedPointer,
            _ if name.starts_with(hooks::PREFIX) => Self::UnknownHook(name),
            Kind::Variable if is_in_std(&path) => Self::StateOfStd(path),
            Kind::Variable if declaration.is_thread_local() => Self::ThreadLocal(path),
            Kind::Variable => Self::Static(path),
            _ if is_in_std(&path) => Self::System(path),
            _ => Self::Undefined(path),
        })
    }

    fn help(&self) -> &'static str {
        match self {
            Self::System(_) => "write results to a mapped buffer, and do I/O on the host after the region",
            Self::StateOfStd(_) => "make that call on the host, and pass its result into the region",
            Self::ThreadLocal(_) => "use a local variable, or pass the value into the region",
            Self::Static(_) => "put `#[declare_target]` on the static, or pass its value into the region",
            Self::Assembly | Self::Intrinsic(_) => "write this step in portable Rust",
            Self::HostFunction(_) => "call it outside the region, or declare it with `device_type(any)`",
            Self::CapturedPointer => "put `omp::closure!(..)` around the closure, which maps what it uses",
            Self::UnknownHook(_) => "leave symbols that start with `omp.` to the runtime",
            Self::Undefined(_) => "call it outside the region, or use a Rust implementation of it",
        }
    }
}

impl Display for Culprit {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::System(path) => write!(f, "it calls `{path}`, which needs the operating system"),
            Self::StateOfStd(path) => write!(f, "it uses `{path}`, which the standard library keeps on the host"),
            Self::ThreadLocal(path) => write!(f, "it uses the thread-local `{path}`"),
            Self::Static(path) => write!(f, "it uses the writable static `{path}`"),
            Self::Assembly => write!(f, "it holds inline assembly for the host"),
            Self::Intrinsic(name) => write!(f, "it uses the host's instruction `{name}`"),
            Self::HostFunction(name) => write!(f, "`{name}` is device_type(host)"),
            Self::CapturedPointer => write!(f, "it follows a host address that a closure has captured"),
            Self::UnknownHook(name) => {
                write!(f, "it uses `{name}`, which means nothing on a device")
            }
            Self::Undefined(path) => {
                write!(f, "it calls `{path}`, which has no Rust code in this build")
            }
        }
    }
}

impl Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        for (index, Finding { subject, chain, culprit }) in self.0.iter().enumerate() {
            if index > 0 {
                write!(f, "\n\nerror: ")?;
            }
            writeln!(f, "{subject} cannot run on a GPU: {culprit}")?;
            for step in chain {
                writeln!(f, "    in {step}")?;
            }
            write!(f, "  help: {}", culprit.help())?;
        }
        Ok(())
    }
}
