//! The object that rustc compiles for every host link of a device build.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{self, Command};

use anyhow::Result;
use omp_abi::hooks::IS_GPU;
use omp_abi::host::PREFIX;

use crate::cli::toolchain::{Toolchain, output_of};
use crate::compile::inputs::InputFile;
use crate::compile::rust_symbols;
use crate::files;
use crate::settings::digest;

/// ThinLTO inlines only from modules that carry a summary, and LLVM's C API cannot write one. So rustc
/// compiles the hooks that the host must fold. The rest shows how it spells the global allocator's symbols.
fn source() -> String {
    format!(
        r#"#![no_std]
        extern crate alloc;
        use alloc::alloc::{{Layout, alloc, alloc_zeroed, dealloc, realloc}};

        #[unsafe(export_name = "{IS_GPU}")]
        pub extern "C" fn is_gpu() -> bool {{ false }}

        #[unsafe(export_name = "{PREFIX}is_cut_out")]
        pub extern "C" fn is_cut_out(_: u64, _: u64, _: bool) -> bool {{ false }}
        #[unsafe(export_name = "{PREFIX}independent")]
        pub extern "C" fn independent(count: usize, _: usize) -> usize {{ count }}
        #[unsafe(export_name = "{PREFIX}iteration")]
        pub extern "C" fn iteration(_: usize, number: usize) -> usize {{ number }}
        #[unsafe(export_name = "{PREFIX}depend")]
        pub extern "C" fn depend() {{}}

        #[inline(never)]
        pub unsafe fn sample(old: [*mut u8; 2], layout: Layout) -> [*mut u8; 3] {{
            unsafe {{ dealloc(old[0], layout); [alloc(layout), alloc_zeroed(layout), realloc(old[1], layout, 1)] }}
        }}"#
    )
}

pub fn is_gpu_object(dir: &Path, toolchain: &Toolchain) -> Result<PathBuf> {
    let object = dir.join(format!("is_gpu-{:016x}.o", digest((&toolchain.version, source()))));
    if !object.exists() {
        let scratch = dir.join(format!("scratch-{}", process::id()));
        let file = scratch.join("omp_is_gpu.rs");
        files::write(&file, source())?;
        let mut rustc = Command::new(&toolchain.rustc);
        rustc.args(["--edition=2024", "--crate-type=lib", "--emit=obj", "-O", "-Clinker-plugin-lto"]);
        output_of(rustc.arg(&file).arg("--out-dir").arg(&scratch))?;
        fs::rename(file.with_extension("o"), &object)?;
        fs::remove_dir_all(scratch)?;
    }
    Ok(object)
}

/// The global allocator's functions, whose symbols change with each release of Rust.
pub fn allocator_symbols(is_gpu_object: &Path) -> Result<Vec<String>> {
    let file = InputFile::open(is_gpu_object)?;
    let units = file.units()?;
    let imports = units.iter().flat_map(|unit| unit.imports());
    Ok(imports.filter(|symbol| rust_symbols::Allocator::of(symbol).is_some()).map(str::to_owned).collect())
}
