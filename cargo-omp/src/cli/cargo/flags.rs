//! The flags for rustc and rustdoc: the user's own, and then those of a device build.

use std::env;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result};
use omp_abi::{DEVICE_BUILD_CFG, VERSION, VERSION_CFG};

use crate::settings::Settings;
use crate::target::BACK_END_CFGS;

/// Overrides every other source of rustc's flags, and is part of cargo's fingerprints.
pub const VARIABLE: &str = "CARGO_ENCODED_RUSTFLAGS";
pub const SEPARATOR: &str = "\x1f";

/// Keeps the user's own value of [`VARIABLE`] for a build that runs inside this one.
const REPLACED: &str = "OMPX_REPLACED_RUSTFLAGS";

/// rustc leaves bitcode, and ThinLTO to the linker. Fat LTO in rustc would vectorise for the host,
/// and merge functions, before the kernels are cut out.
const LEAVE_BITCODE: [&str; 2] = ["-Clinker-plugin-lto", "-Clto=off"];

pub fn cfgs() -> Vec<String> {
    let version = format!("{VERSION_CFG}=\"{VERSION}\"");
    [&version, DEVICE_BUILD_CFG].into_iter().chain(BACK_END_CFGS).map(|cfg| format!("--cfg={cfg}")).collect()
}

pub fn of_device_build(settings: &Settings) -> Result<Vec<String>> {
    let this_program = env::current_exe()?;
    let linker = format!("-Clinker={}", this_program.to_str().context("the path of `cargo-omp` is not UTF-8")?);
    // The linker cannot redirect a call that was inlined, as it would be in a crate with a `#[global_allocator]`.
    let keep_calls = settings.allocator.iter().map(|symbol| format!("-Cllvm-args=-force-attribute={symbol}:noinline"));
    Ok(cfgs().into_iter().chain(LEAVE_BITCODE.map(str::to_owned)).chain([linker]).chain(keep_calls).collect())
}

/// Has `cargo` pass the user's flags, which it has merged itself, and then those of a device build.
pub fn set(cargo: &mut Command, of_user: &[String], settings: &Settings) -> Result<()> {
    cargo.env(VARIABLE, [of_user, &of_device_build(settings)?].concat().join(SEPARATOR));
    match users_variable() {
        Some(flags) => cargo.env(REPLACED, flags),
        None => cargo.env_remove(REPLACED),
    };
    Ok(())
}

/// Hides from `cargo` the flags of any device build that this one runs inside.
pub fn disinherit(cargo: &mut Command) {
    match users_variable() {
        Some(flags) => cargo.env(VARIABLE, flags),
        None => cargo.env_remove(VARIABLE),
    };
}

fn users_variable() -> Option<String> {
    let flags = env::var(VARIABLE).ok()?;
    let is_inherited = flags.contains(&[cfgs().join(SEPARATOR), LEAVE_BITCODE.join(SEPARATOR)].join(SEPARATOR));
    if is_inherited { env::var(REPLACED).ok() } else { Some(flags) }
}

/// The linker that `flags` name.
pub fn linker(flags: &[String]) -> Option<PathBuf> {
    let linker = |flag: &String| {
        Some(flag.trim_start_matches("-C").trim_start_matches("--codegen=").strip_prefix("linker=")?.into())
    };
    flags.iter().rev().find_map(linker)
}
