//! What differs between vendors. Each has a folder, and the rest of the linker sees only [`Target`].

mod nvptx;
mod spirv;

use std::ffi::CStr;
use std::fmt::Display;
use std::ops::Deref;
use std::path::Path;
use std::process::Command;

use anyhow::{Result, bail};
use omp_abi::hooks::Primitive;
use omp_abi::image::Vendor;
use serde::{Deserialize, Serialize};

use crate::llvm::{AddressSpace, Builder, Machine, Module, Scope, Value};
use nvptx::Nvptx;
use spirv::Spirv;

/// The cfgs that name the runtime's back ends. They are set whatever `--arch` says, so that another
/// architecture only relinks.
pub const BACK_END_CFGS: [&str; 1] = [nvptx::CFG];

/// Starts the name of a function that has no body, because [`Target::emit`] knows its meaning.
pub const INSTRUCTION_PREFIX: &str = "omp.target.";

/// One architecture of one vendor. It is displayed as `--arch` names it.
///
/// The methods are in the order in which a compilation comes to them.
pub trait Target: Display {
    fn vendor(&self) -> Vendor;

    /// For `cargo omp info`: its code, and what runs that.
    fn summary(&self) -> String;

    /// What [`emit`](Self::emit) has made, as files for the vendor's tools. Each comes with the end of its name.
    fn files<'c>(&self, code: &'c [u8]) -> Vec<(String, &'c [u8])>;

    /// For `cargo omp info`: what this machine has of the vendor's tools and devices.
    fn report(&self) -> Vec<Row>;

    /// A library of the vendor's that has the C library's maths functions. Without one, the runtime's serve.
    fn maths_library(&self) -> Option<MathsLibrary<'_>>;

    /// For LLVM's command line. Each target is compiled in a process of its own.
    fn llvm_options(&self) -> &'static [&'static CStr];

    fn machine(&self) -> Result<Machine>;

    /// `None` if each thread goes its own way: it may exit at any point, wait for any other, and meet them
    /// at a barrier or a shuffle from anywhere in the code.
    fn lockstep(&self) -> Option<&dyn Lockstep>;

    /// `None` if functions can neither recurse nor be called through pointers.
    fn call_stack(&self) -> Option<&dyn CallStack>;

    /// Builds the instructions for a call of `primitive`, and gives the one that stands for its result.
    fn build<'m>(
        &self,
        module: &'m Module,
        builder: &Builder<'m>,
        primitive: Primitive,
        arguments: &[Value<'m>],
    ) -> Value<'m>;

    /// Whether `instruction` is what [`build`](Self::build) makes of [`Primitive::ThreadX`].
    fn reads_thread_number(&self, instruction: Value) -> bool;

    /// See [`Hook::NeedsPlainStrides`](omp_abi::hooks::Hook). Bundles hide a stride, and so do indices that wrap at 32 bits.
    fn needs_plain_strides(&self) -> bool;

    /// Makes a kernel of `entry`, a function that takes a pointer to its parameters.
    fn define_entry(&self, entry: Value, launch: Launch) -> Result<()>;

    /// The function passes that tell the optimiser the ranges of threads' and teams' numbers.
    fn range_passes(&self) -> &'static str;

    /// Gives an atomic instruction its scope, in such a way that the back end keeps that and its ordering.
    fn set_scope(&self, atomic: Value, scope: Scope);

    /// Where a kernel leaves a word for the functions that it calls.
    fn shared_word_space(&self) -> AddressSpace;

    /// At a kernel's start, stores the 64 bits of `value` in `variable`, which is in
    /// [that space](Self::shared_word_space). The value is the same in all threads.
    fn share_with_team<'m>(&self, builder: &Builder<'m>, variable: Value<'m>, value: Value<'m>);

    /// The most that a kernel's variables in team memory may take.
    fn team_memory_bytes(&self) -> u64;

    /// The code that the driver loads. `module` is optimised, and has no hook left.
    fn emit(&self, module: Module, entries: &[&str], machine: &Machine) -> Result<Vec<u8>>;
}

/// A target whose threads must all come to a barrier or a shuffle by the same way, and cannot end in a function.
///
/// Its [`build`](Target::build) gets those only where that holds, and never [`Primitive::Exit`], [`Primitive::Sleep`],
/// [`Primitive::Yield`] or [`Primitive::MatchAny`]. Each thread must have its own copy of a variable in [`AddressSpace::Thread`].
pub trait Lockstep: Target {
    /// What [`Primitive::WarpWidth`] gives.
    fn warp_width(&self) -> u64;

    /// The fewest threads that can wait for each other without the rest of their team.
    fn least_waiting_group(&self) -> Group;

    /// The threads to which a call gives the same for the same arguments, if it is one of the target's instructions.
    fn agreeing(&self, call: Value) -> Option<Group>;

    /// Shows the driver which threads are a warp, in a kernel that waits at barriers and for which another can stand in.
    fn expose_warps<'m>(&self, module: &'m Module, entry: Value<'m>, launch: Launch);

    /// Tells the driver that the threads of the builder's kernel seldom run the same code at the same time.
    fn mark_as_irregular<'m>(&self, module: &'m Module, builder: &Builder<'m>);

    /// A barrier that gives the wrapping sum of all threads' 32 bits.
    fn sum_over_team<'m>(&self, module: &'m Module, builder: &Builder<'m>, value: Value<'m>) -> Value<'m>;
}

/// The threads that agree.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Group {
    Thread,
    Warp,
    Team,
}

/// A target whose threads have stacks.
pub trait CallStack {
    /// The top of the caller's, as 64 bits that are the same in all threads at a kernel's start.
    fn pointer<'m>(&self, builder: &Builder<'m>) -> Value<'m>;
}

/// A label, and what is said of it.
pub type Row = (String, String);

#[derive(Clone, Copy)]
pub struct MathsLibrary<'a> {
    /// A file of bitcode, or `None` if the driver has the functions.
    pub path: Option<&'a Path>,
    /// It precedes each function's name in C.
    pub prefix: &'static str,
}

/// How a kernel is started.
#[derive(Clone, Copy)]
pub struct Launch {
    /// They are aligned to 16, and passed by value.
    pub parameter_bytes: u64,
    pub max_threads: Option<u64>,
}

/// A target in a form that `cargo omp` can send to the linker.
#[derive(Hash, Serialize, Deserialize)]
pub enum AnyTarget {
    Nvptx(Nvptx),
    Spirv(Spirv),
}

impl AnyTarget {
    /// The target for an architecture, with whatever of the vendor's tools is installed.
    pub fn named(arch: &str) -> Result<Self> {
        match nvptx::Arch::named(arch) {
            Some(arch) => Nvptx::new(arch).map(Self::Nvptx),
            None if arch == spirv::ARCH => Spirv::new().map(Self::Spirv),
            None => {
                let (nvidia, intel) = (nvptx::Arch::names().join(", "), spirv::ARCH);
                bail!("unsupported architecture `{arch}`; choose one of {nvidia}, or {intel} for Intel's GPUs")
            }
        }
    }

    /// Those of a build that names no architecture.
    pub fn defaults() -> Result<Vec<Self>> {
        Ok(vec![Self::Nvptx(Nvptx::new(nvptx::Arch::default())?)])
    }

    /// The oldest of each vendor.
    pub fn of_all_vendors() -> Result<[Self; 2]> {
        Ok([Self::Nvptx(Nvptx::new(nvptx::Arch::default())?), Self::Spirv(Spirv::new()?)])
    }
}

impl Deref for AnyTarget {
    type Target = dyn Target;

    fn deref(&self) -> &Self::Target {
        match self {
            Self::Nvptx(target) => target,
            Self::Spirv(target) => target,
        }
    }
}

/// Gives `cargo` what it needs to build the runtime's back ends. Any files go in `dir`.
pub fn prepare_back_ends(cargo: &mut Command, dir: &Path) -> Result<()> {
    nvptx::prepare_back_end(cargo, dir)
}
