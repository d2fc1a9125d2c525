//! The last image of each artefact, which an edit of host code leaves valid.

use std::fs;
use std::path::Path;

use anyhow::Result;

use crate::files;

/// The contents of `path` if they were made for `key`, and otherwise the result of `compile`.
pub fn get_or_insert(path: &Path, key: u64, compile: impl FnOnce() -> Result<Vec<u8>>) -> Result<Vec<u8>> {
    let header = key.to_le_bytes();
    if let Some(image) = fs::read(path).unwrap_or_default().strip_prefix(&header) {
        return Ok(image.to_owned());
    }
    let image = compile()?;
    files::write(path, [&header[..], &image].concat())?;
    Ok(image)
}
