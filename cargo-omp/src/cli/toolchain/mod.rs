//! The Rust toolchain of a build.

mod tools;

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

pub use tools::DeviceTools;

pub struct Toolchain {
    pub rustc: PathBuf,
    /// All that `rustc -vV` prints.
    pub version: String,
    pub release: String,
    pub host: String,
    pub llvm_version: String,
    sysroot: PathBuf,
}

impl Toolchain {
    pub fn of(rustc: &Path) -> Result<Self> {
        let version = output_of(Command::new(rustc).arg("-vV"))?;
        let field = |name| version.lines().find_map(|line| line.strip_prefix(name)).unwrap_or("unknown").to_owned();
        let sysroot = output_of(Command::new(rustc).args(["--print", "sysroot"]))?;
        Ok(Self {
            rustc: rustc.to_owned(),
            release: field("release: "),
            host: field("host: "),
            llvm_version: field("LLVM version: "),
            sysroot: sysroot.trim_end().into(),
            version,
        })
    }
}

/// Runs `command`, and gives what it printed.
pub fn output_of(command: &mut Command) -> Result<String> {
    let program = command.get_program().display().to_string();
    let output = command.output().with_context(|| format!("cannot run `{program}`"))?;
    let complaint = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "{}", complaint.trim().trim_start_matches("error: "));
    Ok(String::from_utf8(output.stdout)?)
}
