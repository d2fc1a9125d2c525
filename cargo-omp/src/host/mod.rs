//! Cuts the loops of host cores out of the program's bitcode, and compiles them for one width of vector.
//!
//! That lets the linker do what Rust cannot ask for: fuse where `ompx_contract` allows it, replace the calls of maths
//! functions, and vectorise across the iterations that the runtime calls independent. Each file here is one step of [`compile`].

mod contraction;
mod entries;
mod fields;
mod gather;
mod independence;
mod loops;
mod maths;
mod own_arrays;
mod prefetch;
mod widen;

use std::ffi::CStr;

use anyhow::Result;
use omp_abi::hooks::IS_GPU;
use serde::{Deserialize, Serialize};

use crate::compile::bounds_checks;
use crate::llvm::{Attribute, Machine, Module, Output, Position, Type, Value};
use crate::settings::Vectorise;
pub use entries::is_marked_in;
pub use gather::gather;

pub const LLVM_OPTIONS: &[&CStr] = &[
    // A loop with a call in it stays scalar.
    c"-inline-threshold=1000",
    c"-inlinehint-threshold=1000",
];

/// Inlines and simplifies, until the arguments of hooks are constants.
const FLATTEN: &str = "function(sroa,early-cse,simplifycfg),\
    cgscc(devirt<4>(inline,function-attrs,function(sroa,early-cse,instcombine<no-verify-fixpoint>,simplifycfg))),\
    globaldce";

/// Hoists what it can from loops, unrolls the short ones, and leaves all in LLVM's canonical form. First it drops the
/// tests that a condition around them settles, for they may be hoisted past that.
const SIMPLIFY: &str = "function(constraint-elimination,instsimplify,\
    loop-mssa(loop-instsimplify,loop-simplifycfg,licm,loop-rotate,licm,simple-loop-unswitch<nontrivial>),\
    simplifycfg,instcombine<no-verify-fixpoint>,loop(indvars,loop-deletion,loop-unroll-full),\
    sroa,gvn,jump-threading,correlated-propagation,constraint-elimination,dse,instcombine<no-verify-fixpoint>,\
    simplifycfg<hoist-common-insts;sink-common-insts>,lower-switch,loop-mssa(loop-rotate,licm),loop-simplify,lcssa)";

/// The sets of instructions for which each loop has a copy.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Vectors {
    Avx2,
    Avx512,
}

impl Vectors {
    pub const ALL: [Self; 2] = [Self::Avx2, Self::Avx512];

    pub fn name(self) -> &'static str {
        match self {
            Self::Avx2 => "avx2",
            Self::Avx512 => "avx512",
        }
    }

    /// The runtime has detected each of these before it asks for a copy.
    fn features(self) -> &'static str {
        match self {
            Self::Avx2 => "+avx2,+fma,+bmi2,+lzcnt,+popcnt",
            Self::Avx512 => "+avx512f,+avx512bw,+avx512dq,+avx512vl,+bmi2,+lzcnt,+popcnt",
        }
    }

    fn bits(self) -> u32 {
        match self {
            Self::Avx2 => 256,
            Self::Avx512 => 512,
        }
    }
}

/// Gives an object that defines the hook which finds these copies.
pub fn compile(mut module: Module, vectors: Vectors, when: Vectorise, machine: &Machine) -> Result<Vec<u8>> {
    retarget(&module, vectors);
    entries::enable(&module);
    machine.run(&mut module, FLATTEN)?;
    for entry in entries::list(&module, vectors)?.into_iter().filter(|entry| entry.contract) {
        contraction::fuse(&module, entry.function);
    }
    own_arrays::align(&module, vectors);
    independence::admit(&module);
    maths::replace_calls(&mut module, machine)?;
    machine.run(&mut module, SIMPLIFY)?;
    independence::vectorise(&module, vectors, when);
    module.verify()?;
    machine.run(&mut module, "function(mem2reg)")?;
    machine.run(&mut module, bounds_checks::PREPARE)?;
    bounds_checks::hoist(&module);
    own_arrays::set_apart(&module);
    machine.run(&mut module, "default<O3>")?;
    if vectors == Vectors::Avx2 {
        fields::replace_wide_loads(&module);
    }
    maths::finish(&mut module, machine)?;
    machine.emit(module, Output::Object)
}

fn retarget(module: &Module, vectors: Vectors) {
    const FEATURES: &str = "target-features";
    for function in module.functions().into_iter().filter(|function| !function.is_declaration()) {
        let features = function.text_attribute(FEATURES).map_or(String::new(), |own| own + ",") + vectors.features();
        function.add_attribute(Position::Function, Attribute::text(FEATURES, &features));
    }
    for call in module.calls_of(IS_GPU) {
        call.replace_with(Value::int(Type::int(1), 0));
    }
}
