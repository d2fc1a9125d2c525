//! `cargo omp ptx`: builds, and prints the PTX in what was linked.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::{ExitStatus, Stdio};

use anyhow::{Context, Result, ensure};
use object::{Object, ObjectSection};
use omp_abi::image::{self, Vendor};
use serde::Deserialize;

use super::cargo::{self, Arguments, Subcommand};

/// One of cargo's messages about a finished artefact.
#[derive(Deserialize)]
struct Artifact {
    filenames: Vec<PathBuf>,
}

pub fn run(mut arguments: Arguments) -> Result<ExitStatus> {
    arguments.options.push("--message-format=json-render-diagnostics".into());
    let build =
        cargo::command(Subcommand::Build, &arguments)?.stderr(Stdio::inherit()).output().context("cannot run cargo")?;
    if !build.status.success() {
        return Ok(build.status);
    }

    let messages = String::from_utf8_lossy(&build.stdout);
    let artifacts = messages.lines().filter_map(|line| serde_json::from_str::<Artifact>(line).ok());
    let mut files: Vec<_> = artifacts.flat_map(|artifact| artifact.filenames).collect();
    files.retain(|file| file.extension().is_none_or(|extension| extension == "so"));
    files.sort();
    let modules: Vec<_> = files.iter().filter_map(|file| Some((file, embedded_ptx(file)?))).collect();
    ensure!(
        !modules.is_empty(),
        "nothing that was linked runs a target region; select a binary, an example or a test that does"
    );

    let mut stdout = io::stdout().lock();
    for (file, ptx) in &modules {
        let heading = if modules.len() > 1 { format!("// {}\n", file.display()) } else { String::new() };
        match write!(stdout, "{heading}{ptx}") {
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => break,
            result => result?,
        }
    }
    Ok(build.status)
}

/// That of each architecture, one after the other.
fn embedded_ptx(file: &Path) -> Option<String> {
    let bytes = fs::read(file).ok()?;
    let mut images = image::decode(object::File::parse(&*bytes).ok()?.section_by_name(image::SECTION)?.data().ok()?)?;
    images.retain(|image| image.vendor == Vendor::Nvidia);
    (!images.is_empty()).then(|| images.iter().map(|image| String::from_utf8_lossy(image.code)).collect())
}
