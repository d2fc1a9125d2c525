//! The work on device code and on the loops of host cores.
//!
//! Each job runs in a process of its own: LLVM meets most errors by ending its process.

use std::env;
use std::ffi::OsString;
use std::io::{self, Write};
use std::path::Path;
use std::process::{self, Command, ExitStatus};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::cache;
use crate::compile::inputs::Unit;
use crate::compile::{self, ALL_ROOTS, Compiler, Refusal, Roots};
use crate::host::{self, Vectors};
use crate::llvm::{self, Machine};
use crate::settings::{Settings, digest};

const VARIABLE: &str = "OMPX_LINKER_JOB";

/// The exit code that comes with the text of a [`Refusal`].
const REFUSED: i32 = 2;

#[derive(Serialize, Deserialize)]
pub enum Job {
    Device {
        /// Its place among those of the settings.
        target: usize,
        task: Task,
    },
    /// Prints an object.
    Host(Vectors),
}

/// Each prints its result.
#[derive(Serialize, Deserialize)]
pub enum Task {
    /// A table of one image.
    Compile(Roots),
    /// The number of roots.
    Count,
    /// A line for each root.
    Describe(Roots),
}

pub enum Outcome {
    Done(Vec<u8>),
    Refused(Refusal),
    /// With what the process said, or how it died.
    Failed(String),
}

impl Job {
    /// The job that this process was started for, if any.
    pub fn inherited() -> Result<Option<Self>> {
        let parse = |text: String| serde_json::from_str(&text).with_context(|| format!("{VARIABLE} is damaged"));
        env::var(VARIABLE).ok().map(parse).transpose()
    }

    /// Runs the linker again, with its `arguments`, for this job alone.
    pub fn run(&self, arguments: &[OsString]) -> Result<Outcome> {
        let mut linker = Command::new(env::current_exe()?);
        let output = linker.args(arguments).env(VARIABLE, serde_json::to_string(self)?).output();
        let output = output.context("cannot start the compiler for device code")?;
        let complaint = String::from_utf8_lossy(&output.stderr);
        let complaint = complaint.trim().trim_start_matches("error: ");
        Ok(match output.status.code() {
            Some(0) => Outcome::Done(output.stdout),
            Some(REFUSED) => Outcome::Refused(Refusal(String::from_utf8(output.stdout)?)),
            Some(_) => Outcome::Failed(complaint.to_owned()),
            None => Outcome::Failed(format!("it crashed, with {}\n{complaint}", output.status).trim().to_owned()),
        })
    }

    pub fn serve(self, units: &[Unit], artefact: &Path, settings: &Settings) -> Result<ExitStatus> {
        let (printed, code) = match self.result(units, artefact, settings) {
            Ok(result) => (result, 0),
            Err(error) => (error.downcast::<Refusal>()?.0.into_bytes(), REFUSED),
        };
        io::stdout().write_all(&printed)?;
        io::stdout().flush()?;
        process::exit(code)
    }

    fn result(self, units: &[Unit], artefact: &Path, settings: &Settings) -> Result<Vec<u8>> {
        llvm::load(&settings.llvm)?;
        let cached = |folder: &str| settings.cache_dir.join(folder).join(artefact.file_name().unwrap_or_default());
        let (any_target, task) = match self {
            Self::Device { target, task } => (&settings.targets[target], task),
            Self::Host(vectors) => {
                llvm::set_options(host::LLVM_OPTIONS);
                let machine = Machine::host()?;
                let loops = host::gather(units, &machine)?;
                let key = digest((settings.revision, settings.vectorise, loops.bitcode()));
                let compile = || host::compile(loops, vectors, settings.vectorise, &machine);
                return cache::get_or_insert(&cached(vectors.name()), key, compile);
            }
        };
        let target = &**any_target;
        llvm::set_options(&[compile::LLVM_OPTIONS, target.llvm_options()].concat());
        let compiler = |roots| Compiler::new(units, roots, target);
        match task {
            Task::Compile(roots) => {
                let compiler = compiler(roots)?;
                let program = compiler.extract()?;
                let key = digest((any_target, settings.revision, compiler.fingerprint(&program)));
                cache::get_or_insert(&cached(&target.to_string()), key, || compiler.compile(program))
            }
            Task::Count => Ok(compiler(ALL_ROOTS)?.count_roots()?.to_string().into()),
            Task::Describe(roots) => Ok(compiler(roots)?.describe_roots()?.join("\n").into()),
        }
    }
}
