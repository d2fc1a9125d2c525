//! The peers in other languages. Their sources travel in this program, which compiles them when it runs.

mod cub;
mod cuda;
mod memory;
mod opencl;
mod source;

use std::path::Path;

use anyhow::{Context, Result};

pub use self::cub::Cub;
pub use self::cuda::{Cuda, Launch, Shape};
pub use self::memory::{GpuArray, OnGpu};
pub use self::opencl::{Argument, OpenCl};
pub use self::source::{Source, find_tool};

/// A compiled peer. It is never unloaded, since its runtime's threads outlive every call.
pub struct Library(&'static libloading::Library);

impl Library {
    pub fn build(source: Source, folder: &Path) -> Result<Self> {
        Self::open(&source.compile(folder)?)
    }

    fn open(path: &Path) -> Result<Self> {
        // SAFETY: the initialisers of the peers and of the drivers ask nothing of their caller.
        let library = unsafe { libloading::Library::new(path) };
        Ok(Self(Box::leak(Box::new(library.with_context(|| format!("cannot load {}", path.display()))?))))
    }

    /// # Safety
    ///
    /// `F` is a pointer to a function of the type that the library gives `name`.
    pub unsafe fn function<F: Copy>(&self, name: &str) -> Result<F> {
        // SAFETY: the caller's promise, and the library stays loaded.
        Ok(*unsafe { self.0.get::<F>(name) }.with_context(|| format!("cannot find `{name}`"))?)
    }
}
