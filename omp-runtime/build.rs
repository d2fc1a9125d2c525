//! Refuses a `cargo-omp` whose linker has another version of the contract in `omp-abi`, and tells the crate
//! whether it is optimised, and whether the linker tunes the loops of host cores.

use std::env;
use std::path::Path;

use omp_abi::{DEVICE_BUILD_CFG, UNVERSIONED_BUILD_CFG, VERSION, VERSION_CFG};

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::rustc-check-cfg=cfg(omp_unoptimised, omp_tuned)");
    if env::var("OPT_LEVEL").is_ok_and(|level| level == "0") {
        println!("cargo::rustc-cfg=omp_unoptimised");
    }
    let is_device_build = cfg(UNVERSIONED_BUILD_CFG).or(cfg(DEVICE_BUILD_CFG)).is_some();
    if is_device_build && cfg("debug_assertions").is_none() {
        println!("cargo::rustc-cfg=omp_tuned");
    }
    let of_linker = cfg(VERSION_CFG).and_then(|version| version.parse().ok()).unwrap_or(0);
    if is_device_build && of_linker != VERSION {
        let age = if of_linker < VERSION { "older" } else { "newer" };
        println!(
            "cargo::error=this `cargo-omp` is {age} than the program's `omp-runtime`; run `cargo install --locked --force {}`",
            matching_linker()
        );
    }
}

fn cfg(name: &str) -> Option<String> {
    env::var(format!("CARGO_CFG_{}", name.to_uppercase())).ok()
}

/// A checkout, also one that cargo has made from a git URL, has it beside this crate.
fn matching_linker() -> String {
    match Path::new(env!("CARGO_MANIFEST_DIR")).with_file_name("cargo-omp") {
        beside if beside.join("Cargo.toml").is_file() => format!("--path {beside:?}"),
        _ => format!("cargo-omp --version {}", env!("CARGO_PKG_VERSION")),
    }
}
