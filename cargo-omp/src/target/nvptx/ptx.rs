//! Catches the PTX that LLVM writes without complaint, and that a driver would refuse.

use anyhow::{Result, bail, ensure};

use super::Arch;

pub fn check(ptx: &str, arch: Arch) -> Result<()> {
    // For a GPU that it does not know, LLVM takes its default.
    let target = ptx.lines().find_map(|line| line.strip_prefix(".target ")).unwrap_or_default();
    ensure!(target == arch.to_string(), "it does not know that architecture");

    // Its back end may call a function of a library that no GPU has.
    if let Some(declaration) = ptx.lines().find_map(|line| line.strip_prefix(".extern .func")) {
        let name = declaration.rsplit_once(") ").map_or(declaration, |(_results, name)| name);
        bail!("it calls `{}`, which nothing defines", name.trim().trim_end_matches(['(', ')']));
    }
    Ok(())
}
