//! Prepares a run of cargo that builds device code too.

mod arguments;
mod flags;
pub mod inquiry;
pub mod rustdoc;
mod support;
mod workspace;

use std::env;
use std::path::{self, Path};
use std::process::Command;

use anyhow::{Context, Result, bail};

use crate::cli::toolchain::{DeviceTools, Toolchain};
use crate::settings::{self, Settings, Vectorise};
use crate::{llvm, target};
pub use arguments::Arguments;
use inquiry::Inquiry;
use workspace::Workspace;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Subcommand {
    Build,
    Run,
    Test,
    Bench,
    Check,
    Clippy,
}

impl Subcommand {
    pub fn named(name: &str) -> Option<Self> {
        let all = [Self::Build, Self::Run, Self::Test, Self::Bench, Self::Check, Self::Clippy];
        all.into_iter().find(|subcommand| subcommand.name() == name)
    }

    fn name(self) -> &'static str {
        match self {
            Self::Build => "build",
            Self::Run => "run",
            Self::Test => "test",
            Self::Bench => "bench",
            Self::Check => "check",
            Self::Clippy => "clippy",
        }
    }
}

/// The cargo that started this process, and so the one of the toolchain that the user chose.
pub fn program() -> Command {
    Command::new(env::var_os("CARGO").unwrap_or_else(|| "cargo".into()))
}

/// Fails where device code cannot be built.
pub fn command(subcommand: Subcommand, arguments: &Arguments) -> Result<Command> {
    let mut cargo = program();
    cargo.arg(subcommand.name());
    if arguments.has("--help") || arguments.has("-h") {
        cargo.args(&arguments.options);
    } else {
        configure(&mut cargo, subcommand, arguments)?;
    }
    cargo.args(&arguments.trailing);
    Ok(cargo)
}

fn configure(cargo: &mut Command, subcommand: Subcommand, arguments: &Arguments) -> Result<()> {
    let targets = arguments.targets()?;
    let workspace = Workspace::find(arguments)?;
    check_manifests(&workspace, subcommand, arguments)?;
    let dir = workspace.target_directory.join("omp");
    let inquiry = Inquiry::new(&dir, arguments)?;
    let (toolchain, tools) = find_tools(&inquiry)?;
    let of_user = inquiry.target(&toolchain.host)?;

    // With a target, cargo keeps the flags away from build scripts and macros, and builds in a
    // folder that plain cargo does not use.
    if arguments.value("--target").is_none() {
        cargo.args(["--target", &toolchain.host]);
    }
    cargo.args(&arguments.options);
    let this_program = env::current_exe()?;
    if subcommand == Subcommand::Test {
        // Not by the variable, which the tests would inherit.
        cargo.env_remove("RUSTDOC").args(config_option("build.rustdoc", &rustdoc::stand_in(&dir, &this_program)?)?);
    }
    target::prepare_back_ends(cargo, &dir)?;

    let is_gpu_object = support::is_gpu_object(&dir, &toolchain)?;
    let libraries = targets.iter().filter_map(|target| target.maths_library()?.path);
    let keep_code_in = env::var_os("OMPX_KEEP_PTX").filter(|dir| !dir.is_empty());
    let settings = Settings {
        revision: settings::revision(libraries.chain([&*this_program, &tools.llvm]))?,
        targets,
        llvm: tools.llvm,
        lld_dir: tools.lld_dir,
        host_linker: flags::linker(&of_user.rustflags).or(of_user.linker).unwrap_or_else(|| "cc".into()),
        rustdoc: of_user.rustdoc,
        allocator: support::allocator_symbols(&is_gpu_object)?,
        is_gpu_object,
        cache_dir: dir.join("cache"),
        keep_code_in: keep_code_in.map(path::absolute).transpose()?,
        tuned_crates: workspace.tuned_crates(),
        vectorise: Vectorise::from_environment()?,
    };
    cargo.env(settings::VARIABLE, settings.encode()?);
    flags::set(cargo, &of_user.rustflags, &settings)
}

fn check_manifests(workspace: &Workspace, subcommand: Subcommand, arguments: &Arguments) -> Result<()> {
    if subcommand == Subcommand::Build
        && let Some(package) = workspace.static_library(arguments)
    {
        bail!("`{package}` is a `staticlib`, which is never linked and so cannot hold GPU code; make it a `cdylib`");
    }
    if workspace.asks_for_fat_lto(subcommand, arguments) {
        eprintln!("note: using thin LTO; fat LTO would optimise for the host before the GPU code is cut out");
    }
    Ok(())
}

fn find_tools(inquiry: &Inquiry) -> Result<(Toolchain, DeviceTools)> {
    let selected = inquiry.selected_targets()?;
    let toolchain = Toolchain::of(&selected[0].rustc)?;
    let tools = DeviceTools::find(&toolchain)?;
    if let Some(foreign) = selected.iter().find(|answer| answer.target != toolchain.host) {
        bail!(
            "GPU code cannot be cross-compiled for {}\n  help: pass `--target {}`; or build with plain `cargo`, for \
             that target's cores",
            foreign.target,
            toolchain.host
        );
    }
    if !llvm::TESTED.contains(&tools.llvm_version.major) {
        eprintln!("note: trying LLVM {}, which is newer than this `cargo-omp`", tools.llvm_version);
    }
    Ok((toolchain, tools))
}

/// The option that sets a key of cargo's configuration to a path.
fn config_option(key: &str, path: &Path) -> Result<[String; 2]> {
    // A JSON string is a TOML string too.
    let path = serde_json::to_string(path).with_context(|| format!("{} is not UTF-8", path.display()))?;
    Ok(["--config".to_owned(), format!("{key}={path}")])
}
