//! Compiles a peer, unless the folder already has it.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::{self, Command};
use std::{env, fs};

use anyhow::{Context, Result, ensure};

use crate::report::processor;

#[derive(Clone, Copy)]
pub enum Source {
    /// PTX, which the driver compiles as it does ours.
    Kernels {
        arch: u32,
    },
    Cub {
        arch: u32,
    },
    Host,
    Offload,
}

impl Source {
    /// The file's name and its text.
    fn file(self) -> (&'static str, &'static str) {
        match self {
            Self::Kernels { .. } => ("kernels.cu", include_str!("../../peers/kernels.cu")),
            Self::Cub { .. } => ("cub.cu", include_str!("../../peers/cub.cu")),
            Self::Host => ("host.c", include_str!("../../peers/host.c")),
            Self::Offload => ("offload.c", include_str!("../../peers/offload.c")),
        }
    }

    fn flags(self) -> String {
        match self {
            Self::Kernels { arch } => format!("-O3 -arch=sm_{arch} -ptx"),
            Self::Cub { arch } => format!("-O3 -arch=sm_{arch} -shared -Xcompiler -fPIC"),
            Self::Host => {
                "-O3 -march=native -fopenmp -fno-math-errno -shared -fPIC -Wl,--no-as-needed -lmvec -lm".into()
            }
            Self::Offload => {
                "-O3 -fopenmp -fopenmp-version=52 -fopenmp-targets=x86_64-pc-linux-gnu -frtlib-add-rpath -shared -fPIC"
                    .into()
            }
        }
    }

    fn compiler(self) -> Result<PathBuf> {
        let names: &[&str] = match self {
            Self::Kernels { .. } | Self::Cub { .. } => &["nvcc"],
            Self::Host => &["gcc"],
            Self::Offload => &["clang-22", "clang"],
        };
        find_tool(names)
    }

    /// The compiled file. Its name depends on the source and the flags, so a folder may be carried
    /// to a machine that has no compiler.
    pub fn compile(self, folder: &Path) -> Result<PathBuf> {
        let ((name, text), flags) = (self.file(), self.flags());
        let mut hasher = DefaultHasher::new();
        (text, &flags, flags.contains("native").then(processor)).hash(&mut hasher);
        let extension = if matches!(self, Self::Kernels { .. }) { "ptx" } else { "so" };
        let compiled = folder.join(name).with_extension(format!("{:016x}.{extension}", hasher.finish()));
        if compiled.is_file() {
            return Ok(compiled);
        }

        let compiler = self.compiler()?;
        let scratch = folder.join(format!("build-{}", process::id()));
        fs::create_dir_all(&scratch).with_context(|| format!("cannot make {}", scratch.display()))?;
        let build = || {
            fs::write(scratch.join(name), text)?;
            let mut command = Command::new(&compiler);
            let ran = command.current_dir(&scratch).args(flags.split(' ')).args([name, "-o", "compiled"]).output();
            let ran = ran.with_context(|| format!("cannot run {}", compiler.display()))?;
            ensure!(
                ran.status.success(),
                "{} failed: {}",
                compiler.display(),
                String::from_utf8_lossy(&ran.stderr).trim()
            );
            Ok(fs::rename(scratch.join("compiled"), &compiled)?)
        };
        let built = build();
        fs::remove_dir_all(&scratch)?;
        built.map(|()| compiled)
    }
}

/// The first of these programs that is in `CUDA_HOME/bin` or on `PATH`.
pub fn find_tool(names: &[&str]) -> Result<PathBuf> {
    let mut folders: Vec<_> = env::split_paths(&env::var_os("PATH").unwrap_or_default()).collect();
    // A toolkit from conda has a `gcc` of its own, which is not the machine's.
    let place = if names.contains(&"gcc") { folders.len() } else { 0 };
    folders.splice(place..place, env::var_os("CUDA_HOME").map(|home| Path::new(&home).join("bin")));
    let mut candidates = names.iter().flat_map(|name| folders.iter().map(move |folder| folder.join(name)));
    candidates.find(|path| path.is_file()).with_context(|| format!("{} was not found", names.join(" or ")))
}
