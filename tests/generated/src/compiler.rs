//! Runs rustc as cargo would, on libraries that cargo has built once.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fmt};

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Build {
    pub gpu: Option<GpuCode>,
    pub release: bool,
}

/// What `cargo omp` builds for.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum GpuCode {
    Cuda,
    OpenCl,
}

/// The name of its option.
impl fmt::Display for Build {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let gpu = match self.gpu {
            Some(GpuCode::Cuda) => "cuda-",
            Some(GpuCode::OpenCl) => "opencl-",
            None => "",
        };
        write!(f, "{gpu}{}", if self.release { "release" } else { "debug" })
    }
}

#[derive(Deserialize)]
#[serde(tag = "reason", rename_all = "kebab-case")]
enum Message {
    CompilerArtifact {
        target: Target,
        filenames: Vec<PathBuf>,
    },
    BuildScriptExecuted {
        linked_paths: Vec<String>,
        env: Vec<(String, String)>,
    },
    #[serde(other)]
    Other,
}

#[derive(Deserialize)]
struct Target {
    name: String,
}

/// What one `cargo build` has made.
#[derive(Default)]
struct Built {
    files: Vec<(String, PathBuf)>,
    linked_paths: Vec<String>,
    /// What the harness's build script has seen.
    variables: BTreeMap<String, String>,
}

impl Built {
    fn by_cargo(arguments: &[&str]) -> Result<Self> {
        let mut cargo = Command::new(env::var_os("CARGO").unwrap_or_else(|| "cargo".into()));
        cargo.args(arguments).args(["--quiet", "--message-format", "json-render-diagnostics"]);
        // `cargo run` has set these for this program, and some build scripts run again when they change.
        let is_ours = |name: &str| name.starts_with("CARGO_PKG_") || name.starts_with("CARGO_MANIFEST_");
        env::vars_os()
            .filter(|(name, _)| name.to_str().is_some_and(is_ours))
            .for_each(|(name, _)| _ = cargo.env_remove(name));
        let output = cargo.current_dir(workspace()).stderr(Stdio::inherit()).output().context("cannot run cargo")?;
        ensure!(output.status.success(), "`cargo {}` has failed", arguments.join(" "));

        let mut built = Self::default();
        for message in serde_json::Deserializer::from_slice(&output.stdout).into_iter() {
            match message? {
                Message::CompilerArtifact { target, filenames } => {
                    built.files.extend(filenames.into_iter().map(|file| (target.name.clone(), file)));
                }
                Message::BuildScriptExecuted { linked_paths, env } => {
                    let seen = |(name, value): (String, _)| Some((name.strip_prefix("SEEN_")?.to_owned(), value));
                    built.variables.extend(env.into_iter().filter_map(seen));
                    built.linked_paths.extend(linked_paths);
                }
                Message::Other => {}
            }
        }
        Ok(built)
    }

    fn file(&self, name: &str, extension: &str) -> Result<&Path> {
        let found =
            self.files.iter().find(|(of, file)| of == name && file.extension().is_some_and(|it| it == extension));
        Ok(&found.with_context(|| format!("cargo has built no {extension} of `{name}`"))?.1)
    }
}

fn workspace() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

/// Builds cuda-sim, and gives the path of the library.
pub fn simulator() -> Result<PathBuf> {
    Ok(Built::by_cargo(&["build", "--package", "cuda-sim"])?.file("cuda_sim", "so")?.to_owned())
}

pub struct Compiler {
    pub build: Build,
    /// The program, and its first arguments.
    words: Vec<OsString>,
    linker_settings: Option<String>,
}

pub enum Goal {
    /// The errors of the macros, of types and of borrows.
    Check,
    /// The program `main`.
    Program,
}

/// An error of rustc's.
#[derive(Deserialize)]
pub struct Diagnostic {
    level: String,
    pub message: String,
    pub rendered: String,
}

impl Compiler {
    pub fn new(build: Build) -> Result<Self> {
        let arguments = [
            build.gpu.and(Some("omp")),
            Some("build"),
            Some("--package=harness"),
            build.release.then_some("--release"),
            (build.gpu == Some(GpuCode::OpenCl)).then_some("--arch=spirv64"),
        ];
        let built = Built::by_cargo(&arguments.into_iter().flatten().collect::<Vec<_>>())?;
        let seen = |name: &str| built.variables.get(name).map(String::as_str);

        let mut words: Vec<OsString> =
            ["RUSTC_WRAPPER", "RUSTC"].into_iter().filter_map(seen).map(Into::into).collect();
        words.extend(["--edition=2024", "--cap-lints=allow", "--error-format=json"].map(Into::into));
        words.push(if build.release { "-Copt-level=3" } else { "-Copt-level=0" }.into());
        // Batches are built side by side, and writing out the standard library's debug information takes long.
        words.extend(["-Ccodegen-units=1", "-Cstrip=symbols"].map(Into::into));
        words.extend(seen("RUSTC_LINKER").map(|linker| format!("-Clinker={linker}").into()));
        words.extend(seen("CARGO_ENCODED_RUSTFLAGS").into_iter().flat_map(|flags| flags.split('\x1f')).map(Into::into));
        for name in ["omp", "harness"] {
            words.extend(["--extern".into(), joined(&format!("{name}="), built.file(name, "rlib")?)]);
        }
        let folders: BTreeSet<_> = built.files.iter().filter_map(|(_, file)| file.parent()).collect();
        words.extend(folders.into_iter().map(|folder| joined("-Ldependency=", folder)));
        words.extend(built.linked_paths.iter().map(|path| format!("-L{path}").into()));
        Ok(Self { build, words, linker_settings: seen("OMPX_LINKER_SETTINGS").map(str::to_owned) })
    }

    /// Compiles `main.rs` in `folder`. It gives the errors, so none if it has succeeded.
    pub fn compile(&self, folder: &Path, goal: Goal) -> Result<Vec<Diagnostic>> {
        let emit = match goal {
            Goal::Check => "--emit=metadata",
            Goal::Program => "--emit=link",
        };
        let mut rustc = Command::new(&self.words[0]);
        rustc.args(&self.words[1..]).args([emit, "main.rs"]).current_dir(folder).env_remove("CARGO_MANIFEST_DIR");
        rustc.envs(self.linker_settings.iter().map(|settings| ("OMPX_LINKER_SETTINGS", settings)));
        let output = rustc.output().context("cannot run rustc")?;
        if output.status.success() {
            return Ok(Vec::new());
        }
        let printed = String::from_utf8_lossy(&output.stderr);
        let mut errors: Vec<Diagnostic> = printed.lines().filter_map(|line| serde_json::from_str(line).ok()).collect();
        errors.retain(|it| it.level.starts_with("error") && !it.message.starts_with("aborting due to"));
        if errors.is_empty() {
            let message = format!("rustc has ended with {}", output.status);
            errors.push(Diagnostic { level: "error".into(), message, rendered: printed.into_owned() });
        }
        Ok(errors)
    }
}

fn joined(start: &str, path: &Path) -> OsString {
    [start.as_ref(), path.as_os_str()].into_iter().collect()
}
