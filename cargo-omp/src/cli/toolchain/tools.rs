//! The LLVM that compiles device code, and the LLD that links the host's bitcode.

use std::path::{self, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result, anyhow, ensure};

use super::{Toolchain, output_of};
use crate::llvm::{self, Version};

const LLVM_OVERRIDE: &str = "OMPX_LLVM";
const LLD_OVERRIDE: &str = "OMPX_LLD";

/// The only name under which a C compiler looks for LLD.
const LLD: &str = "ld.lld";

pub struct DeviceTools {
    pub llvm: PathBuf,
    pub llvm_version: Version,
    /// The folder that holds `ld.lld`.
    pub lld_dir: PathBuf,
}

impl DeviceTools {
    /// Finds the tools and tries them. An error says what to install.
    pub fn find(toolchain: &Toolchain) -> Result<Self> {
        let Toolchain { host, release, llvm_version, .. } = toolchain;
        ensure!(
            host == llvm::HOST,
            "GPU code can be built only on {}, and this is {host}\n  help: plain `cargo` builds for the host's cores",
            llvm::HOST
        );
        let of_rustc =
            major(llvm_version).with_context(|| format!("Rust {release} does not generate code with LLVM"))?;

        // LLVM reads the bitcode of earlier releases, but not of later ones.
        let needed = of_rustc.max(*llvm::TESTED.start());
        let (llvm, llvm_version) = find_llvm(toolchain, needed).map_err(|reason| {
            anyhow!(
                "cannot compile GPU code: {reason:#}\n  help: install the newest `cargo-omp`, and Rust with rustup; or \
                 install LLVM {needed} (the package `libllvm{needed}` of conda-forge or Debian), and set \
                 {LLVM_OVERRIDE} to the path of its `libLLVM.so.{needed}.1`"
            )
        })?;
        let lld_dir = find_lld(toolchain, of_rustc).map_err(|reason| {
            anyhow!(
                "cannot link GPU code: {reason:#}\n  help: install Rust with rustup; or install LLD {of_rustc} (the \
                 package `lld` of conda-forge, or `lld-{of_rustc}` of Debian), and set {LLD_OVERRIDE} to the path of \
                 its `{LLD}`"
            )
        })?;
        Ok(Self { llvm, llvm_version, lld_dir })
    }
}

fn find_llvm(toolchain: &Toolchain, needed: u32) -> Result<(PathBuf, Version)> {
    let library = match path_in(LLVM_OVERRIDE)? {
        Some(library) => library,
        None => own_llvm(toolchain)?,
    };
    llvm::load(&library)?;
    let version = llvm::version();
    ensure!(
        version.major >= needed,
        "{} is LLVM {version}, but Rust {} needs {needed} or later",
        library.display(),
        toolchain.release
    );
    llvm::self_test().with_context(|| format!("`cargo-omp` does not understand LLVM {version}"))?;
    Ok((library, version))
}

/// In a conda environment the toolchain's `libLLVM` may lie among others.
fn own_llvm(Toolchain { sysroot, release, .. }: &Toolchain) -> Result<PathBuf> {
    let files = fs::read_dir(sysroot.join("lib")).into_iter().flatten().flatten();
    let is_own = |name: &str| name.starts_with("libLLVM.so.") && name.contains("-rust-");
    let mut libraries = files.filter(|file| file.file_name().to_str().is_some_and(is_own));
    let library =
        libraries.next().with_context(|| format!("Rust {release} in {} has no libLLVM", sysroot.display()))?;
    Ok(library.path())
}

fn find_lld(Toolchain { sysroot, release, host, .. }: &Toolchain, needed: u32) -> Result<PathBuf> {
    let Some(mut lld) = path_in(LLD_OVERRIDE)? else {
        let dir = sysroot.join("lib/rustlib").join(host).join("bin/gcc-ld");
        ensure!(dir.join(LLD).is_file(), "Rust {release} in {} has no LLD", sysroot.display());
        return Ok(dir);
    };
    ensure!(lld.ends_with(LLD), "{LLD_OVERRIDE} is `{}`, which is not called `{LLD}`", lld.display());
    let banner = output_of(Command::new(&lld).arg("--version"))?;
    ensure!(
        banner.split_once("LLD ").and_then(|(_, version)| major(version)) >= Some(needed),
        "{} is `{}`, but Rust {release} needs LLD {needed} or later",
        lld.display(),
        banner.trim()
    );
    lld.pop();
    Ok(lld)
}

/// The file that an environment variable names, if it is set.
fn path_in(variable: &str) -> Result<Option<PathBuf>> {
    let Some(value) = env::var_os(variable).filter(|value| !value.is_empty()) else {
        return Ok(None);
    };
    let path = path::absolute(&value)?;
    ensure!(path.is_file(), "{variable} is `{}`, which is not a file", value.display());
    Ok(Some(path))
}

fn major(version: &str) -> Option<u32> {
    version.split('.').next()?.parse().ok()
}
