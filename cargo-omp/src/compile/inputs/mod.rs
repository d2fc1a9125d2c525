//! The bitcode in the objects and archives of a link, and the symbols in it.

mod symbol_table;

use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use memmap2::Mmap;
use object::read::archive::ArchiveFile;
use object::{Object, ObjectSection};

use crate::llvm::Module;
pub use symbol_table::{Binding, Symbol};

/// An object file or an rlib.
pub struct InputFile {
    path: PathBuf,
    bytes: Mmap,
}

/// One codegen unit.
pub struct Unit<'a> {
    pub path: &'a Path,
    pub bitcode: &'a [u8],
    pub symbols: Vec<Symbol<'a>>,
    /// Whether it comes as machine code, as the sysroot does.
    pub is_precompiled: bool,
}

impl InputFile {
    pub fn open(path: &Path) -> Result<Self> {
        // SAFETY: nothing writes to a linker's inputs while it runs.
        let bytes = File::open(path).and_then(|file| unsafe { Mmap::map(&file) });
        let bytes = bytes.with_context(|| format!("cannot read {}", path.display()))?;
        Ok(Self { path: path.to_owned(), bytes })
    }

    /// The file's codegen units. Objects without bitcode, such as those of C libraries, are left out.
    pub fn units(&self) -> Result<Vec<Unit<'_>>> {
        let objects = match ArchiveFile::parse(&*self.bytes) {
            Ok(archive) => archive
                .members()
                .map(|member| member?.data(&*self.bytes))
                .collect::<Result<_, _>>()
                .with_context(|| format!("{} is damaged", self.path.display()))?,
            Err(_) => vec![&*self.bytes],
        };
        objects.into_iter().filter_map(|object| self.unit(object).transpose()).collect()
    }

    fn unit<'a>(&'a self, object: &'a [u8]) -> Result<Option<Unit<'a>>> {
        let unit = |bitcode, is_precompiled| {
            Some(Unit { path: &self.path, bitcode, symbols: symbol_table::read(bitcode)?, is_precompiled })
        };
        if !object.starts_with(symbol_table::MAGIC) {
            return Ok(embedded_bitcode(object).and_then(|bitcode| unit(bitcode, true)));
        }
        // To pass over it would be to pass over its kernels.
        let unknown = || format!("the bitcode in {} has no symbol table that `cargo-omp` knows", self.path.display());
        unit(object, false).map(Some).with_context(unknown)
    }
}

fn embedded_bitcode(object: &[u8]) -> Option<&[u8]> {
    object::File::parse(object).ok()?.section_by_name(".llvmbc")?.data().ok()
}

impl Unit<'_> {
    /// The names of the symbols that the unit uses and does not define.
    pub fn imports(&self) -> impl Iterator<Item = &str> {
        let undefined = self.symbols.iter().filter(|symbol| symbol.binding == Binding::Undefined);
        undefined.map(|symbol| symbol.name)
    }

    pub fn defines(&self, name: &str) -> bool {
        self.symbols.iter().any(|symbol| symbol.binding == Binding::Global && symbol.name == name)
    }

    pub fn read(&self) -> Result<Module> {
        Module::read_lazily(self.bitcode).with_context(|| format!("cannot read the bitcode in {}", self.path.display()))
    }
}
