//! `cargo omp info`: what this machine can build and run.

use std::{env, fs, process};

use anyhow::{Context, Result};

use super::cargo::Arguments;
use super::cargo::inquiry::Inquiry;
use super::toolchain::{DeviceTools, Toolchain};
use crate::target::AnyTarget;

pub fn run() -> Result<()> {
    let (toolchain, targets) = (configured_toolchain()?, AnyTarget::of_all_vendors()?);
    row("cargo-omp", env!("CARGO_PKG_VERSION"));
    row("rustc", &format!("{} on {}, LLVM {}", toolchain.release, toolchain.host, toolchain.llvm_version));
    match DeviceTools::find(&toolchain) {
        Ok(DeviceTools { llvm, llvm_version, .. }) => {
            for target in &targets {
                row("GPU code", &target.summary());
            }
            row("LLVM", &format!("{llvm_version}, {}", llvm.display()));
        }
        Err(reason) => row("GPU code", &format!("none: {reason}")),
    }
    for (label, value) in targets.iter().flat_map(|target| target.report()) {
        row(&label, &value);
    }
    Ok(())
}

/// There may be no project, and so no target folder to ask in.
fn configured_toolchain() -> Result<Toolchain> {
    let dir = env::temp_dir().join(format!("cargo-omp-info-{}", process::id()));
    fs::create_dir(&dir).with_context(|| format!("cannot create {}", dir.display()))?;
    let selected = Inquiry::new(&dir, &Arguments::default()).and_then(|inquiry| inquiry.selected_targets());
    fs::remove_dir_all(dir)?;
    Toolchain::of(&selected?[0].rustc)
}

fn row(label: &str, value: &str) {
    println!("{label:<10} {value}");
}
