//! Stands in for rustdoc, so that doctests get a device build's flags after those that cargo has merged.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;

use super::flags;
use crate::files;
use crate::settings::Settings;

const NAME: &str = "omp-rustdoc";

/// A link to this program in `dir`, by whose name it knows its role.
pub fn stand_in(dir: &Path, this_program: &Path) -> Result<PathBuf> {
    let link = dir.join(NAME);
    files::link(&link, this_program)?;
    Ok(link)
}

pub fn is_stand_in(program: &OsStr) -> bool {
    Path::new(program).ends_with(NAME)
}

pub fn command(arguments: &[OsString], settings: &Settings) -> Result<Command> {
    let mut rustdoc = Command::new(&settings.rustdoc);
    rustdoc.args(arguments).args(flags::of_device_build(settings)?);
    Ok(rustdoc)
}
