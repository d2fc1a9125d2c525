//! Refuses a runtime that is older than the contract's version. Any later one checks that itself.

use std::collections::BTreeSet;
use std::env;
use std::path::Path;
use std::process::Command;

use anyhow::{Result, ensure};

/// Only such a runtime uses this symbol.
const UNVERSIONED_IMAGE: &str = "omp.image";

pub fn require_match(hooks: &BTreeSet<&str>) -> Result<()> {
    ensure!(
        !hooks.contains(UNVERSIONED_IMAGE),
        "this `cargo-omp` is newer than the program's `omp-runtime`\n  help: {}",
        match locate_runtime().as_deref().and_then(install_options) {
            Some(options) => format!("run `cargo install --locked --force {options}`, or depend on a newer runtime"),
            None => "run `cargo update omp-runtime`".to_owned(),
        }
    );
    Ok(())
}

/// A line such as `omp-runtime v0.1.0 (SOURCE)`. Cargo runs the linker in the workspace.
fn locate_runtime() -> Option<String> {
    let mut tree = Command::new(env::var_os("CARGO")?);
    tree.args(["tree", "--frozen", "--workspace", "--all-features", "--invert=omp-runtime", "--depth=0"]);
    String::from_utf8(tree.output().ok()?.stdout).ok()
}

/// The options with which `cargo install` takes `cargo-omp` from the same source.
fn install_options(runtime: &str) -> Option<String> {
    let described = runtime.trim().strip_prefix("omp-runtime v")?;
    let Some((_, source)) = described.strip_suffix(')').and_then(|rest| rest.split_once(" (")) else {
        return Some(format!("cargo-omp --version {described}"));
    };
    if source.starts_with('/') {
        return Some(format!("--path {:?}", Path::new(source).with_file_name("cargo-omp")));
    }
    let (url, commit) = source.rsplit_once('#')?;
    Some(format!("cargo-omp --git {} --rev {commit}", url.split('?').next()?))
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_linker_comes_from_the_runtimes_source() {
        let options = |line| super::install_options(line).unwrap();
        assert_eq!(options("omp-runtime v0.1.0\n"), "cargo-omp --version 0.1.0");
        assert_eq!(options("omp-runtime v0.1.0 (/a (b)/omp-runtime)\n"), r#"--path "/a (b)/cargo-omp""#);
        assert_eq!(
            options("omp-runtime v0.1.0 (https://example.org/omp?branch=old#0123abcd)\n"),
            "cargo-omp --git https://example.org/omp --rev 0123abcd"
        );
    }
}
