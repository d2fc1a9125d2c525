//! The linker that rustc runs: it compiles the device code, and hands it to the host's linker.

mod allocator;
mod arguments;
mod blame;
mod cache;
mod dep_info;
mod host_hooks;
mod host_loops;
mod job;
mod version;

use std::ffi::OsString;
use std::process::{Command, ExitStatus};
use std::{fs, thread};

use anyhow::{Context, Result};
use omp_abi::image::{self, Image};

use crate::compile::inputs::{InputFile, Unit};
use crate::llvm::{self, Machine, Module, Output};
use crate::settings::{Settings, digest};
use crate::{compile, files};
use arguments::Arguments;
use job::Job;

pub fn run(arguments: &[OsString], settings: &Settings) -> Result<ExitStatus> {
    let link = Arguments::parse(arguments)?;
    let files = link.inputs.iter().map(|path| InputFile::open(path)).collect::<Result<Vec<_>>>()?;
    let mut units = Vec::new();
    for file in &files {
        units.extend(file.units()?);
    }
    match Job::inherited()? {
        Some(job) => job.serve(&units, &link.output, settings),
        None => link_for_host(arguments, &link, &units, settings),
    }
}

fn link_for_host(arguments: &[OsString], link: &Arguments, units: &[Unit], settings: &Settings) -> Result<ExitStatus> {
    let mut host = Command::new(&settings.host_linker);
    // The first such folder wins, and rustc may name its own.
    host.arg("-B").arg(&settings.lld_dir).args(arguments);
    let mut objects = Vec::new();
    let hooks = host_hooks::used_in(units);
    if !hooks.is_empty() {
        version::require_match(&hooks)?;
        llvm::load(&settings.llvm)?;
        let targets = if compile::has_kernels(units) { 0..settings.targets.len() } else { 0..0 };
        let tables = thread::scope(|scope| {
            let loops = host_loops::start(scope, units, arguments);
            let tables =
                targets.map(|target| blame::compile(target, arguments, settings)).collect::<Result<Vec<_>>>()?;
            objects.extend(loops.finish()?);
            anyhow::Ok(tables)
        })?;
        let images = tables.iter().map(|table| image::decode(table).context("an image is damaged"));
        let images = images.collect::<Result<Vec<_>>>()?.concat();
        keep_code(&images, link, settings)?;

        let (module, machine) = (Module::new(), Machine::host()?);
        machine.adopt(&module);
        host_hooks::define(&module, &hooks, &images);
        allocator::wrap(&module, &mut host, &settings.allocator, units);
        // It is machine code, since LLD cannot read the bitcode of an LLVM that is newer than itself.
        objects.push(machine.emit(module, Output::Object)?);
        host.arg(&settings.is_gpu_object);
    }
    let paths: Vec<_> =
        (0..objects.len()).map(|number| link.output.with_added_extension(format!("omp{number}.o"))).collect();
    paths.iter().zip(objects).try_for_each(|(path, object)| files::write(path, object))?;
    host.args(&paths);
    use_lld(&mut host, settings);
    if !link.optimises && !settings.tuned_crates.iter().any(|name| name == "*" || link.has_library(name)) {
        // LLD would otherwise generate optimised machine code even at this level, which takes far longer.
        host.arg("-Wl,--lto-CGO0");
    }

    let status = host.status().with_context(|| format!("cannot run the linker `{}`", settings.host_linker.display()));
    paths.iter().for_each(|path| _ = fs::remove_file(path));
    dep_info::track_settings(&link.output)?;
    status
}

fn keep_code(images: &[Image], link: &Arguments, settings: &Settings) -> Result<()> {
    let Some(dir) = &settings.keep_code_in else { return Ok(()) };
    for (Image { code, .. }, target) in images.iter().zip(&settings.targets) {
        // All doctests have the same name.
        let name = link.output.file_name().unwrap_or_default().display();
        let stem = format!("{name}-{:016x}", digest(code));
        target
            .files(code)
            .into_iter()
            .try_for_each(|(end, code)| files::write(&dir.join(format!("{stem}.{end}")), code))?;
    }
    Ok(())
}

/// The objects are bitcode, which only an LLD as new as rustc's LLVM can link. It generates all the
/// machine code, so without its cache each link would compile every dependency again.
fn use_lld(host: &mut Command, settings: &Settings) {
    let mut cache = OsString::from("--thinlto-cache-dir=");
    cache.push(settings.cache_dir.join("thinlto"));
    host.arg("-fuse-ld=lld").arg("-Xlinker").arg(cache);
    host.arg("-Wl,--thinlto-cache-policy=cache_size_bytes=2g");
}
