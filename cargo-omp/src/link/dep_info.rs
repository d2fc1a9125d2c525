//! Makes cargo relink when the settings change.
//!
//! In the compiler's flags they would rebuild every dependency. But rustc writes the list of what a
//! crate depends on before it links, and cargo reads it afterwards, so the linker can add to it.

use std::env;
use std::fs::OpenOptions;
use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result};

use crate::settings::VARIABLE;

pub fn track_settings(output: &Path) -> Result<()> {
    let name = output.file_stem().unwrap_or_default().to_string_lossy();
    let is_library = output.extension().is_some_and(|extension| extension == "so");
    let name = name.strip_prefix("lib").filter(|_| is_library).unwrap_or(&name);
    let path = output.with_file_name(format!("{name}.d"));
    // Doctests have no such list, and are linked on every run.
    let Ok(mut list) = OpenOptions::new().append(true).open(&path) else {
        return Ok(());
    };
    let value = env::var(VARIABLE)?.replace('\\', r"\\");
    writeln!(list, "# env-dep:{VARIABLE}={value}").with_context(|| format!("cannot write {}", path.display()))
}
