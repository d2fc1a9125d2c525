//! Inlines the runtime's maths functions in place of the C library's, which no vector can call.
//!
//! A partial function is followed by its *patch*, which asks the C library where the result is a NaN. That branch would keep a
//! loop scalar, so the patch stays a call until the end, and has a twin for each number of lanes.

use anyhow::{Context, Result};
use omp_abi::host::{MATHS, PARTIAL_MATHS, PREFIX};

use crate::llvm::{Attribute, Builder, Linkage, Machine, Module, Position, Value};

const PATCH: &str = "omp.patch.";
const LANES: [u32; 5] = [2, 4, 8, 16, 32];

#[derive(Clone, Copy)]
struct Precision {
    /// What ends the name of a function in C.
    suffix: &'static str,
    /// What ends that of an intrinsic.
    overload: &'static str,
    ty: &'static str,
}

const PRECISIONS: [Precision; 2] =
    [Precision { suffix: "", overload: "f64", ty: "double" }, Precision { suffix: "f", overload: "f32", ty: "float" }];

fn functions() -> impl Iterator<Item = (&'static str, Precision)> {
    MATHS.iter().flat_map(|&name| PRECISIONS.map(|precision| (name, precision)))
}

pub fn symbols() -> impl Iterator<Item = String> {
    functions().map(|(name, Precision { suffix, .. })| format!("{PREFIX}{name}{suffix}"))
}

pub fn replace_calls(module: &mut Module, machine: &Machine) -> Result<()> {
    for ((name, precision), symbol) in functions().zip(symbols()) {
        let intrinsic = format!("llvm.{name}.{}", precision.overload);
        let patch = PARTIAL_MATHS.contains(&name).then(|| format!("{PATCH}{name}{}", precision.suffix));
        let calls = module.calls_of(&intrinsic);
        let Some(ours) = module.global(&symbol).filter(|ours| !ours.is_declaration()) else { continue };
        ours.set_linkage(Linkage::Internal);
        ours.add_attribute(Position::Function, Attribute::flag("alwaysinline"));
        for &call in &calls {
            let (builder, arguments) = (Builder::before(call), call.arguments());
            let mut result = builder.call(ours, &arguments);
            if let Some(patch) = &patch {
                result = builder.call_named(module, patch, &[result, arguments[0]], call.ty());
                let twins = LANES.map(|lanes| format!("_ZGV_LLVM_N{lanes}vv_{patch}({patch}.{lanes})")).join(",");
                result.add_attribute(Position::Function, Attribute::text("vector-function-abi-variant", &twins));
            }
            call.replace_with(result);
        }
        if let Some(patch) = patch.filter(|_| !calls.is_empty()) {
            let features = ours.text_attribute("target-features").context("the maths functions have no features")?;
            let patches = Module::parse(&patches(&patch, name, precision, &features))?;
            machine.adopt(&patches);
            module.link(patches)?;
        }
    }
    machine.run(module, "always-inline,globaldce")
}

/// The twin of a patch for so many lanes.
pub fn twin<'m>(module: &'m Module, patch: Value<'m>, lanes: u32) -> Option<Value<'m>> {
    module.global(&format!("{}.{lanes}", patch.name()))
}

pub fn is_patch(function: Value) -> bool {
    function.name().starts_with(PATCH)
}

/// Inlines the patches.
pub fn finish(module: &mut Module, machine: &Machine) -> Result<()> {
    let patches: Vec<_> = module.functions().into_iter().filter(|&function| is_patch(function)).collect();
    if patches.is_empty() {
        return Ok(());
    }
    for patch in patches {
        patch.set_linkage(Linkage::Internal);
        patch.remove_attribute(Position::Function, "noinline");
        patch.add_attribute(Position::Function, Attribute::flag("alwaysinline"));
    }
    machine.run(module, "always-inline,globaldce")
}

/// A patch and its twins, in LLVM's assembly language. The back end makes a call of the C library for each lane.
fn patches(patch: &str, function: &str, Precision { overload, ty, .. }: Precision, features: &str) -> String {
    let define = |name: String, overload: String, ty: String, truth: String, lanes: u32| {
        format!(
            r#"
            define {ty} @{name}({ty} %ours, {ty} %x) noinline speculatable #0 {{
                %usual = freeze {ty} %ours
                %unanswered = fcmp uno {ty} %usual, %usual
                %bits = bitcast {truth} %unanswered to i{lanes}
                %any = icmp ne i{lanes} %bits, 0
                br i1 %any, label %ask, label %done
            ask:
                %theirs = call {ty} @ask.{name}({ty} %x)
                %patched = select {truth} %unanswered, {ty} %theirs, {ty} %usual
                ret {ty} %patched
            done:
                ret {ty} %usual
            }}
            define internal {ty} @ask.{name}({ty} %x) noinline cold #0 {{
                %theirs = call {ty} @llvm.{function}.{overload}({ty} %x)
                ret {ty} %theirs
            }}"#
        )
    };
    let twins = LANES.map(|lanes| {
        let vector = |element| format!("<{lanes} x {element}>");
        define(format!("{patch}.{lanes}"), format!("v{lanes}{overload}"), vector(ty), vector("i1"), lanes)
    });
    let scalar = define(patch.into(), overload.into(), ty.into(), "i1".into(), 1);
    let attributes =
        format!(r#"memory(none) nounwind willreturn "target-cpu"="x86-64" "target-features"="{features}""#);
    format!("{scalar}{}\nattributes #0 = {{ {attributes} }}", twins.concat())
}
