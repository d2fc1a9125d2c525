//! Opens a driver's shared library.

use std::env;

use libloading::Library;

use super::NoGpu;

/// The library that `variable` names, or else the `usual` one. `driver` is its name in a message.
pub(super) fn open(driver: &str, variable: &str, usual: &str) -> Result<Library, NoGpu> {
    let named = env::var_os(variable).filter(|name| !name.is_empty());
    // SAFETY: a driver's initialisers ask nothing of their caller.
    unsafe { Library::new(named.as_deref().unwrap_or(usual.as_ref())) }.map_err(|error| {
        let cause = std::error::Error::source(&error).map_or(error.to_string(), ToString::to_string);
        match named {
            Some(_) => NoGpu::Unusable(format!("the driver that {variable} names cannot be loaded: {cause}")),
            None => NoGpu::Absent(format!("no {driver} driver was found: {cause}")),
        }
    })
}
