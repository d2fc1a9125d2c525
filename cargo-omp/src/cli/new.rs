//! `cargo omp new`: starts a project.

use std::ffi::OsString;
use std::fs;
use std::path::{self, PathBuf};
use std::process::ExitStatus;

use anyhow::{Context, Result, bail};

use super::cargo;
use crate::files;

const MAIN: &str = include_str!("../../template/main.rs");
const USAGE: &str = "usage: cargo omp new NAME [--git URL | --path DIR]";

pub fn run(arguments: &[OsString]) -> Result<ExitStatus> {
    let arguments: Vec<_> = arguments
        .iter()
        .map(|argument| argument.to_str())
        .collect::<Option<_>>()
        .context("an argument is not UTF-8")?;
    let words: Vec<_> =
        arguments.iter().flat_map(|word| word.splitn(if word.starts_with("--") { 2 } else { 1 }, '=')).collect();
    let (dir, source) = match *words {
        [dir] if !dir.starts_with('-') => (dir, quote(env!("CARGO_PKG_VERSION"))?),
        [dir, "--git", url] | ["--git", url, dir] => (dir, format!("{{ git = {} }}", quote(url)?)),
        [dir, "--path", runtime] | ["--path", runtime, dir] => {
            (dir, format!("{{ path = {} }}", quote(&runtime_in(runtime)?.to_string_lossy())?))
        }
        _ => bail!(USAGE),
    };

    let status = cargo::program().args(["new", "--bin", dir]).status().context("cannot run cargo")?;
    if status.success() {
        let manifest = PathBuf::from(dir).join("Cargo.toml");
        let dependency = format!("[dependencies]\nomp-runtime = {source}\n");
        files::write(&manifest, fs::read_to_string(&manifest)?.replace("[dependencies]\n", &dependency))?;
        files::write(&manifest.with_file_name("src/main.rs"), MAIN)?;
        eprintln!("Run it with `cargo omp run --release` in {dir}");
    }
    Ok(status)
}

/// `dir` is the runtime's package, or a checkout that holds it.
fn runtime_in(dir: &str) -> Result<PathBuf> {
    let dir = path::absolute(dir)?;
    let candidates = [dir.join("omp-runtime"), dir.clone()];
    let package = candidates.into_iter().find(|dir| dir.join("Cargo.toml").is_file());
    package.with_context(|| format!("{} holds no `omp-runtime` package", dir.display()))
}

/// A JSON string is a TOML string too.
fn quote(text: &str) -> Result<String> {
    Ok(serde_json::to_string(text)?)
}
