//! `cargo omp` itself: its commands, and the runs of cargo that they prepare.

pub mod cargo;
mod info;
mod new;
mod ptx;
mod toolchain;

use std::ffi::OsString;
use std::process::{Command, ExitStatus};

use anyhow::{Context, Result, bail};

use cargo::{Arguments, Subcommand};

const HELP: &str = "\
Builds Rust programs whose OpenMP target regions run on NVIDIA's and Intel's GPUs

Usage: cargo omp <COMMAND> [--arch ARCH,..] [cargo's arguments]

Commands:
  build, run, test, bench, check, clippy
               As in cargo, with the target regions compiled for GPUs too
  ptx          Build, and print the PTX
  info         Report the toolchain, libdevice, the drivers and the devices
  new NAME     Start a project; --git URL or --path DIR says where `omp-runtime` is

Options:
  --arch ARCH,..
               sm_XX for the oldest NVIDIA GPU to run on, and for any later ones that get code of their own;
               spirv64 for Intel's GPUs [default: sm_70]

Environment:
  OMPX_LLVM         The path of a libLLVM to use in place of the toolchain's
  OMPX_LLD          The path of an ld.lld to use in place of the toolchain's
  OMPX_LIBDEVICE    The path of libdevice.10.bc, or `none` to use the runtime's maths
  OMPX_SUB_GROUPS   `none` builds SPIR-V for a driver without sub-groups
  OMPX_KEEP_PTX     A folder that receives the PTX and the SPIR-V of everything that is linked
  OMPX_VECTORISE    `always` or `never` vectorises the loops of host cores across iterations
  OMPX_CUDA_DRIVER  A driver library other than libcuda.so.1";

pub fn run(arguments: &[OsString]) -> Result<ExitStatus> {
    let name = arguments.first().map_or("help".into(), |name| name.to_string_lossy());
    let arguments = arguments.get(1..).unwrap_or_default();
    match &*name {
        "help" | "--help" | "-h" => println!("{HELP}"),
        "--version" | "-V" => println!("cargo-omp {}", env!("CARGO_PKG_VERSION")),
        "info" => info::run()?,
        "new" => return new::run(arguments),
        "ptx" => return ptx::run(Arguments::parse(arguments)?),
        _ => {
            let Some(subcommand) = Subcommand::named(&name) else {
                bail!("no such command: `{name}`; `cargo omp help` lists them");
            };
            return hand_over(cargo::command(subcommand, &Arguments::parse(arguments)?)?).context("cannot run cargo");
        }
    }
    Ok(ExitStatus::default())
}

/// Becomes `command`, so that signals and the exit status are its own.
#[cfg(unix)]
pub fn hand_over(mut command: Command) -> std::io::Result<ExitStatus> {
    Err(std::os::unix::process::CommandExt::exec(&mut command))
}

#[cfg(not(unix))]
pub fn hand_over(mut command: Command) -> std::io::Result<ExitStatus> {
    command.status()
}
