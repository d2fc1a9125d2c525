//! PTX that another compiler has built.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::ffi::CString;
use std::fmt;
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;

use super::signature::{Parameter, Signature, signatures};
use crate::backend::interop::{ForeignCuda, ForeignModule};
use crate::base::error::{Error, ErrorKind, Result};

/// The PTX of a module from rust-cuda, `nvcc` or any other compiler.
///
/// The clause `unsafe(ompx_entry(MODULE, name))` binds a `#[target]` function to one of its entries.
/// Each NVIDIA GPU compiles the module when it first runs one.
pub struct PtxModule {
    ptx: Cow<'static, str>,
    signatures: OnceLock<Vec<Signature>>,
    loaded: Mutex<BTreeMap<i32, Arc<dyn ForeignModule>>>,
}

fn invalid(cause: impl Into<String>) -> Error {
    Error::new(ErrorKind::InvalidArgument, cause)
}

impl PtxModule {
    /// For a `static`, with `include_str!`. Text that is read at run time converts with `From`.
    pub const fn new(ptx: &'static str) -> Self {
        Self::of(Cow::Borrowed(ptx))
    }

    const fn of(ptx: Cow<'static, str>) -> Self {
        Self { ptx, signatures: OnceLock::new(), loaded: Mutex::new(BTreeMap::new()) }
    }

    /// The names of its entries.
    pub fn entries(&self) -> impl Iterator<Item = &str> {
        self.signatures().iter().map(|signature| &*signature.name)
    }

    fn signatures(&self) -> &[Signature] {
        self.signatures.get_or_init(|| signatures(&self.ptx))
    }

    pub(super) fn parameters(&self, entry: &str) -> Result<&[Parameter]> {
        let Some(signature) = self.signatures().iter().find(|signature| signature.name == entry) else {
            let known: Vec<_> = self.entries().map(|name| format!("`{name}`")).collect();
            let known = if known.is_empty() { "none".into() } else { known.join(", ") };
            return Err(invalid(format!("the module has no entry `{entry}`; it has {known}")));
        };
        signature.parameters.as_deref().map_err(|text| invalid(format!("`{entry}` cannot be given its `{text}`")))
    }

    pub(super) fn on(&self, number: i32, gpu: &'static dyn ForeignCuda) -> Result<Arc<dyn ForeignModule>> {
        let mut loaded = self.loaded.lock();
        if let Some(module) = loaded.get(&number) {
            return Ok(module.clone());
        }
        // NVRTC and libNVVM end their text with a NUL, and an editor may start it with a mark.
        let text = self.ptx.trim_end_matches('\0').trim_start_matches('\u{feff}');
        let text = CString::new(text).map_err(|_| invalid("the module has a NUL in it, so it is not PTX"))?;
        Ok(loaded.entry(number).or_insert(gpu.load(&text)?.into()).clone())
    }
}

impl From<String> for PtxModule {
    fn from(ptx: String) -> Self {
        Self::of(Cow::Owned(ptx))
    }
}

impl fmt::Debug for PtxModule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PtxModule").field("entries", &self.entries().collect::<Vec<_>>()).finish_non_exhaustive()
    }
}
