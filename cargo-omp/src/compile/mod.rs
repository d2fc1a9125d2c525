//! Cuts the kernels out of the host's bitcode, and compiles them for a target.
//!
//! The host and the device share one compilation by rustc, so they agree on every layout. Each file
//! here is one step of [`Compiler`], and holds for every vendor.

mod activity;
mod addresses;
mod assumptions;
mod atomics;
mod barriers;
mod borrowed_slots;
pub mod bounds_checks;
mod bulk_memory;
mod bundles;
mod call_graph;
mod captured_pointers;
mod cpu_features;
mod extract;
mod frames;
mod halts;
mod heap;
mod hooks;
pub mod host_code;
mod host_only;
pub mod inputs;
mod kernel;
mod launch_state;
mod libcalls;
mod lockstep;
mod merged_checks;
mod panic_paths;
mod panic_values;
mod resumption;
mod retarget;
pub mod rust_symbols;
mod simple_loop;
mod stack;
mod stackless;
mod standing;
mod statics;
mod substitutes;
mod team_memory;
mod whole_elements;

use std::collections::BTreeSet;
use std::error::Error;
use std::ffi::CStr;
use std::hash::Hash;
use std::ops::Range;
use std::path::Path;
use std::{fmt, fs};

use anyhow::{Context, Result, bail};
use omp_abi::builtins::Builtin;
use omp_abi::hooks::Hook;
use omp_abi::image::{self, Image, Stack};

use crate::llvm::{Attribute, Linkage, Machine, Module, Position, Value};
use crate::target::Target;
use call_graph::CallGraph;
use extract::{DebugInfo, Extent, Extractor, Index};
use inputs::Unit;
use kernel::Kernel;

pub const LLVM_OPTIONS: &[&CStr] = &[
    // A call costs a GPU far more than a CPU, and hides address spaces, so nearly all are inlined.
    c"-inline-threshold=2000",
    c"-inlinecold-threshold=2000",
    c"-inline-cold-callsite-threshold=2000",
    // Loops are unrolled even if they keep a bounds check, or their length takes work to find.
    c"-scev-cheap-expansion-budget=16",
    c"-unroll-runtime-multi-exit",
    c"-unroll-max-upperbound=16",
    // An address is worked out before a short branch, so that its neighbours can share the work.
    c"-spec-exec-max-speculation-cost=30",
    // An address from a 32-bit index is one instruction, and a step of a pointer two.
    c"-disable-lsr",
    c"-debugify-level=locations",
    c"-debugify-quiet",
];

/// Inlines and simplifies, until the arguments of hooks are constants and closures have dissolved.
const FLATTEN: &str = "globalopt,\
    function(sroa,early-cse,simplifycfg),\
    globaldce,\
    cgscc(devirt<4>(inline,function-attrs,function(\
        sroa,early-cse<memssa>,instcombine<no-verify-fixpoint>,simplifycfg,sroa))),\
    function(early-cse<memssa>,instcombine<no-verify-fixpoint>,simplifycfg),\
    globaldce";

/// Unrolls the loops that have a small bound, such as a thread's turns at a tile, which depend on its number.
const UNROLL_SHORT_LOOPS: &str = "loop-unroll<O3;upperbound;no-partial;no-runtime;no-peeling>";

/// The first half of `default<O3>`, which leaves loops whole unless their counts are constants.
const SIMPLIFY: &str = "thinlto-pre-link<O3>,function(loop-simplify)";

/// What a GPU needs of the second half. It unrolls the other loops, and would not widen their counters again.
const FINISH: &str = "elim-avail-extern,rpo-function-attrs,\
    function(\
        adce,float2int,lower-constant-intrinsics,instcombine<no-verify-fixpoint>,infer-alignment,simplifycfg,\
        early-cse<memssa>,drop-unnecessary-assumes,loop-mssa(licm,loop-rotate,loop-deletion),\
        simplifycfg<switch-range-to-icmp;switch-to-lookup;hoist-common-insts;sink-common-insts>,\
        vector-combine,instcombine<no-verify-fixpoint>,loop-unroll<O3>,sroa<preserve-cfg>,infer-alignment,\
        instcombine<no-verify-fixpoint>,loop-mssa(licm),instsimplify,div-rem-pairs,tailcallelim,simplifycfg),\
    globaldce,constmerge";

pub fn has_kernels(units: &[Unit]) -> bool {
    units.iter().any(kernel::is_marked_in)
}

/// Some of a program's kernels and declared statics, by their numbers.
pub type Roots = Range<usize>;
pub const ALL_ROOTS: Roots = 0..usize::MAX;

/// A mistake in the program, which names its place. Any other error is the compiler's own.
#[derive(Debug)]
pub struct Refusal(pub String);

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl Error for Refusal {}

pub struct Compiler<'a> {
    index: Index<'a>,
    roots: Roots,
    target: &'a dyn Target,
    machine: Machine,
}

/// The host's code for the kernels, and for everything they refer to.
pub struct Program(Module);

impl<'a> Compiler<'a> {
    pub fn new(units: &'a [Unit<'a>], roots: Roots, target: &'a dyn Target) -> Result<Self> {
        Ok(Self { index: Index::new(units), roots, target, machine: target.machine()? })
    }

    /// The number of roots in the whole program.
    pub fn count_roots(&self) -> Result<usize> {
        Ok(Extractor::new(&self.index, &self.machine, DebugInfo::Strip).kernels_and_statics()?.len())
    }

    /// The roots, as the user knows them.
    pub fn describe_roots(&self) -> Result<Vec<String>> {
        let mut module = self.extract_with(Extent::Name, DebugInfo::Strip)?;
        self.flatten(&mut module)?;
        let kernels = kernel::define_all(&module, self.target)?;
        statics::declare(&module);
        Ok(subjects(&module, &kernels).map(|(subject, _)| subject).collect())
    }

    pub fn extract(&self) -> Result<Program> {
        let mut module = self.extract_with(Extent::Whole, DebugInfo::Keep)?;
        self.machine.run(&mut module, "strip-nonlinetable-debuginfo")?;
        Ok(Program(module))
    }

    /// All the code that decides the image of `program`, as bitcode.
    pub fn fingerprint(&self, program: &Program) -> impl Hash {
        let helpers = Builtin::ALL.iter().map(|builtin| builtin.symbol()).chain([omp_abi::maths!(exp)]);
        let helpers: BTreeSet<_> = helpers.filter_map(|name| Some(self.index.unit_of(name)?.bitcode)).collect();
        (program.0.bitcode(), helpers)
    }

    /// Gives a table that holds the one image.
    pub fn compile(&self, Program(mut module): Program) -> Result<Vec<u8>> {
        let mut kernels = self.optimise(&mut module)?;
        if let Some(terse) = host_only::find(&module, &kernels) {
            bail!(Refusal(self.explain_host_only()?.unwrap_or(terse).to_string()));
        }
        self.expand(&mut module, &mut kernels)?;
        assumptions::sizes::find(&module, &mut kernels);
        let facts = Self::facts(&module, &kernels);
        module.calls_of(Hook::MarkPrinting.symbol()).into_iter().for_each(Value::erase);
        heap::lower(&module);
        launch_state::lower(&module, &kernels, self.target);
        if let Some(lockstep) = self.target.lockstep() {
            lockstep::lower(&mut module, &kernels, lockstep, &self.machine)?;
        }
        team_memory::require_room(&module, &kernels, self.target)?;
        team_memory::release_addresses(&module)?;

        let entries: Vec<_> = facts.iter().map(|kernel| kernel.symbol).collect();
        let code = &self.target.emit(module, &entries, &self.machine)?;
        let (vendor, arch) = (self.target.vendor(), &self.target.to_string());
        Ok(image::encode(&[Image { vendor, arch, code, kernels: facts }]))
    }

    /// Compiles again with debug locations, which cost time but remember the inlined calls.
    fn explain_host_only(&self) -> Result<Option<host_only::Report>> {
        let mut module = self.extract_with(Extent::Whole, DebugInfo::Keep)?;
        // Makes locations up if the build has none.
        self.machine.run(&mut module, "debugify")?;
        let kernels = self.optimise(&mut module)?;
        Ok(host_only::find(&module, &kernels))
    }

    fn extract_with(&self, extent: Extent, debug_info: DebugInfo) -> Result<Module> {
        let mut extractor = Extractor::new(&self.index, &self.machine, debug_info);
        extractor.keep_kernels_and_statics(&self.roots, extent)?;
        extractor.finish()
    }

    fn optimise(&self, module: &mut Module) -> Result<Vec<Kernel>> {
        self.flatten(module)?;
        let mut kernels = kernel::define_all(module, self.target)?;
        assumptions::admit(module, &mut kernels);
        statics::declare(module);
        activity::lower(module, &kernels);
        standing::lower(module, &kernels);
        captured_pointers::mark(module);
        bundles::decide(module, &mut kernels, self.target);
        self.lower_memory(module, &mut kernels)?;
        self.link_libcalls(module)?;
        launch_state::make_pure(module);
        panic_paths::separate(module, &self.machine)?;
        self.machine.run(module, bounds_checks::PREPARE)?;
        bounds_checks::hoist(module);
        if let Some(target) = self.target.lockstep() {
            lockstep::expose_warps(module, &kernels, target);
        }
        self.machine.run(module, &format!("function({},{UNROLL_SHORT_LOOPS})", self.target.range_passes()))?;
        self.machine.run(module, SIMPLIFY)?;
        assumptions::make(module, &mut kernels, self.target);
        self.machine.run(module, FINISH)?;
        Ok(kernels)
    }

    fn flatten(&self, module: &mut Module) -> Result<()> {
        retarget::apply(module);
        cpu_features::deny(module);
        host_code::replace_portable(module);
        hooks::lower(module, self.target);
        team_memory::evaluate_tags(module);
        self.machine.run(module, FLATTEN)?;
        substitutes::drop_nested_panics(module);
        panic_values::lower(module, &self.machine)
    }

    fn lower_memory(&self, module: &mut Module, kernels: &mut [Kernel]) -> Result<()> {
        team_memory::allocate_variables(module)?;
        borrowed_slots::mark(module, kernels);
        team_memory::keep_addresses_from_initialisers(module);
        whole_elements::split_copies(module);
        addresses::annotate(module, kernels);
        frames::move_to_device_memory(module, kernels, self.target, &self.machine)?;
        // At once, for `instcombine` would fold the casts that carry the annotations.
        self.machine.run(module, "globaldce,function(sroa,infer-address-spaces)")
    }

    /// Adds the code that the optimiser must not see, or that is needed only for what it has left.
    fn expand(&self, module: &mut Module, kernels: &mut [Kernel]) -> Result<()> {
        borrowed_slots::place(module, self.target);
        if bulk_memory::lower(module) {
            self.link_libcalls(module)?;
            self.machine.run(module, bulk_memory::FINISH)?;
        }
        let has_added_calls = match self.target.call_stack() {
            Some(stack) => stack::check_recursion(module, kernels, self.target, stack),
            None => stackless::lower(module, kernels, &self.machine)?,
        };
        if has_added_calls {
            self.link_libcalls(module)?;
            self.inline(module, Builtin::CheckStack)?;
        }
        if self.target.lockstep().is_some() {
            lockstep::spins::add_pauses(module);
        }
        if atomics::lower(module, self.target) {
            self.link_libcalls(module)?;
            atomics::confine_admission(module);
            self.inline(module, Builtin::AdmitUpdate)?;
        }
        panic_paths::separate(module, &self.machine)?;
        barriers::drop_needless(module, kernels, self.target);
        merged_checks::merge(module);
        whole_elements::gather_loads(module);
        Ok(())
    }

    /// Inlines `builtin`, and whatever else must always be.
    fn inline(&self, module: &mut Module, builtin: Builtin) -> Result<()> {
        if let Some(function) = module.global(builtin.symbol()) {
            function.add_attribute(Position::Function, Attribute::flag("alwaysinline"));
        }
        self.machine.run(module, "always-inline,globaldce")
    }

    fn facts<'k>(module: &Module, kernels: &'k [Kernel]) -> Vec<image::Kernel<'k>> {
        let calls = CallGraph::of(module);
        let (mut stacks, heap_uses) = (stack::Needs::new(module, &calls), module.calls_of(Hook::Heap.symbol()));
        let prints = module.calls_of(Hook::MarkPrinting.symbol());
        let conduct = halts::lower(module, kernels, &calls);
        let facts = |kernel: &'k Kernel| image::Kernel {
            symbol: &kernel.symbol,
            bundles: kernel.bundles,
            assumptions: &kernel.assumptions,
            sizes: &kernel.sizes,
            frame_bytes: kernel.frame_bytes as usize,
            stack: if kernel.has_stack_in_frame { Stack::InFrame } else { stacks.of(kernel.entry(module)) },
            uses_heap: calls.may_run(kernel.entry(module), &heap_uses),
            prints: calls.may_run(kernel.entry(module), &prints),
            may_panic: conduct.may_panic.contains(&kernel.entry(module)),
            halts: conduct.halts.contains(&kernel.entry(module)),
        };
        kernels.iter().map(facts).collect()
    }

    /// Links the functions that stand in for what a GPU lacks, and then those that they need.
    fn link_libcalls(&self, module: &mut Module) -> Result<()> {
        let library = self.target.maths_library();
        loop {
            let needed = libcalls::lower(module, library);
            if needed.is_empty() {
                return Ok(());
            }
            if let Some(path) = library.and_then(|library| library.path).filter(|_| !needed.library.is_empty()) {
                module.link(self.read_library(path).with_context(|| format!("cannot read {}", path.display()))?)?;
            }
            module.link(self.compile_helpers(&needed.rust)?)?;

            for name in needed.library.iter().chain(&needed.rust) {
                match module.global(name) {
                    Some(helper) if !helper.is_declaration() => helper.set_linkage(Linkage::Internal),
                    _ => bail!("no library defines `{name}`"),
                }
            }
        }
    }

    fn read_library(&self, path: &Path) -> Result<Module> {
        let library = Module::read_lazily(&fs::read(path)?)?;
        self.machine.adopt(&library);
        for global in library.definitions() {
            if !global.is_local() {
                global.set_linkage(Linkage::OnDemand);
            }
        }
        Ok(library)
    }

    fn compile_helpers(&self, names: &BTreeSet<String>) -> Result<Module> {
        let mut extractor = Extractor::new(&self.index, &self.machine, DebugInfo::Strip);
        for name in names {
            extractor.keep_symbol(name)?;
        }
        let mut helpers = extractor.finish()?;
        self.flatten(&mut helpers)?;
        self.lower_memory(&mut helpers, &mut [])?;
        Ok(helpers)
    }
}

/// The kernels and the declared statics, each with the words for it in a message.
fn subjects<'m>(module: &'m Module, kernels: &[Kernel]) -> impl Iterator<Item = (String, Value<'m>)> {
    let regions = kernels.iter().map(|kernel| {
        let subject = format!("the target region `{}` at {}:{}", kernel.name, kernel.file, kernel.line);
        (subject, kernel.entry(module))
    });
    let statics = statics::all(module).into_iter();
    regions.chain(statics.map(|(key, variable)| (format!("the declared item `{key}`"), variable)))
}
