//! `cargo omp`, and the tools that it has cargo and rustc run, chiefly the linker. They are one program.
//!
//! | Module | Job; each uses only those above it |
//! |---|---|
//! | [`llvm`] | LLVM's C API, behind handles that borrow their module |
//! | [`target`] | What differs between vendors |
//! | [`compile`] | From the host's bitcode to one target's image |
//! | [`host`] | From the same to the loops of host cores, for one width of vector |
//! | [`link`] | The linker that rustc runs |
//! | [`cli`] | The commands |

mod cli;
mod compile;
mod files;
mod host;
mod link;
mod llvm;
mod settings;
mod target;

use std::env;
use std::ffi::{OsStr, OsString};
use std::process::{ExitCode, ExitStatus};

use anyhow::{Context, Result};

use cli::cargo::{inquiry, rustdoc};
use cli::hand_over;
use settings::Settings;

fn main() -> ExitCode {
    let mut arguments = env::args_os();
    match run(&arguments.next().unwrap_or_default(), arguments.collect()) {
        Ok(status) => ExitCode::from(status.code().unwrap_or(1) as u8),
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

fn run(program: &OsStr, arguments: Vec<OsString>) -> Result<ExitStatus> {
    // Cargo passes a subcommand its own name first.
    if let Some(arguments) = arguments.strip_prefix(&["omp".into()]) {
        return cli::run(arguments);
    }
    if env::var_os(inquiry::VARIABLE).is_some() {
        return hand_over(inquiry::wrap_rustc(&arguments)?).context("cannot run rustc");
    }
    match Settings::inherited().transpose()? {
        Some(settings) if rustdoc::is_stand_in(program) => {
            hand_over(rustdoc::command(&arguments, &settings)?).context("cannot run rustdoc")
        }
        Some(settings) => link::run(&arguments, &settings),
        None => cli::run(&arguments),
    }
}
