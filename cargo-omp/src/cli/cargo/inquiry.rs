//! Asks cargo what it makes of its configuration.
//!
//! Files, their includes, variables and `--config` merge by rules that grow with each release, and
//! stable cargo prints no result. But it tells a build script. So it is given a package of one.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{self, Command};
use std::{env, fs};

use anyhow::{Context, Result, bail};

use super::{Arguments, config_option, flags};
use crate::files;

/// Names the file for the answers. It is also how this program knows that it is wrapping rustc.
pub const VARIABLE: &str = "OMPX_INQUIRY";

const PACKAGE: [(&str, &str); 3] = [
    ("Cargo.toml", "package = { name = 'inquiry', edition = '2024' }\nlib.path = 'lib.rs'\nworkspace = {}\n"),
    ("lib.rs", ""),
    ("build.rs", include_str!("../../../template/inquiry.rs")),
];

pub struct Inquiry<'a> {
    dir: PathBuf,
    arguments: &'a Arguments,
}

/// What plain cargo would use for one target.
pub struct Answer {
    pub target: String,
    pub rustc: PathBuf,
    pub rustdoc: PathBuf,
    pub linker: Option<PathBuf>,
    pub rustflags: Vec<String>,
}

impl<'a> Inquiry<'a> {
    /// Keeps its files in `dir`. Cargo looks for configuration from the current folder, wherever they are.
    pub fn new(dir: &Path, arguments: &'a Arguments) -> Result<Self> {
        let dir = dir.join("inquiry");
        for (name, text) in PACKAGE {
            files::update(&dir.join(name), text)?;
        }
        Ok(Self { dir, arguments })
    }

    /// An answer, without flags, for each target that the arguments or the configuration select.
    pub fn selected_targets(&self) -> Result<Vec<Answer>> {
        let mut cargo = self.cargo()?;
        cargo.args(self.arguments.repeat("--target"));
        // If none is named, the flags would apply to the build script, which may not run with them.
        cargo.env(flags::VARIABLE, "");
        self.ask(cargo)
    }

    pub fn target(&self, target: &str) -> Result<Answer> {
        let mut cargo = self.cargo()?;
        cargo.args(["--target", target]);
        flags::disinherit(&mut cargo);
        Ok(self.ask(cargo)?.remove(0))
    }

    fn cargo(&self) -> Result<Command> {
        let mut cargo = super::program();
        cargo.args(["check", "--quiet", "--keep-going", "--manifest-path"]).arg(self.dir.join("Cargo.toml"));
        cargo.args(self.arguments.repeat("--config")).args(self.arguments.repeat("-Z"));
        if self.arguments.has("--offline") || self.arguments.has("--frozen") {
            cargo.arg("--offline");
        }
        // Nothing of the user's may be written, or waited for.
        for (key, name) in
            [("build.target-dir", "target"), ("build.build-dir", "target"), ("resolver.lockfile-path", "Cargo.lock")]
        {
            cargo.args(config_option(key, &self.dir.join(name))?);
        }
        cargo.env_remove("CARGO_TARGET_DIR");
        cargo.env("RUSTC_WRAPPER", env::current_exe()?);
        Ok(cargo)
    }

    /// Gives at least one answer.
    fn ask(&self, mut cargo: Command) -> Result<Vec<Answer>> {
        let file = self.dir.join(format!("answers-{}", process::id()));
        files::write(&file, "")?;
        let output = cargo.env(VARIABLE, &file).output().context("cannot run cargo")?;
        let text = fs::read_to_string(&file)?;
        fs::remove_file(file)?;
        let fields: Vec<_> = text.split_terminator('\0').collect();
        let (answers @ [_, ..], []) = fields.as_chunks() else {
            bail!("{}", String::from_utf8_lossy(&output.stderr).trim().trim_start_matches("error: "));
        };
        Ok(answers.iter().map(Answer::new).collect())
    }
}

impl Answer {
    fn new(&[target, rustc, rustdoc, linker, rustflags]: &[&str; 5]) -> Self {
        Self {
            target: target.to_owned(),
            rustc: rustc.into(),
            rustdoc: rustdoc.into(),
            linker: (!linker.is_empty()).then(|| linker.into()),
            rustflags: rustflags.split_terminator(flags::SEPARATOR).map(str::to_owned).collect(),
        }
    }
}

/// A call of rustc during an inquiry, to which `[target.'cfg(omp_gpu)']` applies as it does to the build.
pub fn wrap_rustc(call: &[OsString]) -> Result<Command> {
    let (rustc, arguments) = call.split_first().with_context(|| format!("{VARIABLE} is for `cargo omp` to set"))?;
    let mut rustc = Command::new(rustc);
    rustc.args(arguments).args(flags::cfgs());
    Ok(rustc)
}
