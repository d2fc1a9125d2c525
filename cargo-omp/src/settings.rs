//! What `cargo omp` tells the linker, through cargo and rustc.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::{Context, Result, bail};
use serde::{Deserialize, Serialize};

use crate::target::AnyTarget;

/// The environment variable that holds the settings. Cargo relinks when it changes.
pub const VARIABLE: &str = "OMPX_LINKER_SETTINGS";

#[derive(Hash, Serialize, Deserialize)]
pub struct Settings {
    pub targets: Vec<AnyTarget>,
    pub llvm: PathBuf,
    /// The folder that holds `ld.lld`.
    pub lld_dir: PathBuf,
    /// The C compiler that links for the host.
    pub host_linker: PathBuf,
    /// The rustdoc that cargo would run, were this program not standing in for it.
    pub rustdoc: PathBuf,
    /// The object that defines `omp.is_gpu` for the host.
    pub is_gpu_object: PathBuf,
    /// The symbols of the global allocator's functions.
    pub allocator: Vec<String>,
    pub cache_dir: PathBuf,
    pub keep_code_in: Option<PathBuf>,
    /// The crates that may be optimised in a program which is not; `*` for any.
    pub tuned_crates: Vec<String>,
    pub vectorise: Vectorise,
    /// Changes when the linker, LLVM or a maths library is replaced.
    pub revision: u64,
}

impl Settings {
    /// The settings of the build that started this process, if one did.
    pub fn inherited() -> Option<Result<Self>> {
        let text = env::var(VARIABLE).ok()?;
        Some(serde_json::from_str(&text).with_context(|| format!("{VARIABLE} is damaged")))
    }

    pub fn encode(&self) -> Result<String> {
        serde_json::to_string(self).context("a path is not UTF-8")
    }
}

/// When a host core runs a loop's independent iterations side by side.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Vectorise {
    /// Only LLVM vectorises, and is told nothing.
    Never,
    WhereItPays,
    Always,
}

impl Vectorise {
    pub fn from_environment() -> Result<Self> {
        Ok(match &*env::var_os("OMPX_VECTORISE").unwrap_or_default().to_string_lossy() {
            "" => Self::WhereItPays,
            "never" => Self::Never,
            "always" => Self::Always,
            other => bail!("OMPX_VECTORISE is `{other}`; it can be `always` or `never`"),
        })
    }
}

/// A number that changes whenever one of `files` does.
pub fn revision<'a>(files: impl IntoIterator<Item = &'a Path>) -> Result<u64> {
    let stamp = |path| {
        let metadata = fs::metadata(path)?;
        Ok((metadata.len(), metadata.modified()?))
    };
    Ok(digest(files.into_iter().map(stamp).collect::<Result<Vec<_>>>()?))
}

pub fn digest(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}
