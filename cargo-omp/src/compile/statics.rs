//! Statics with `#[declare_target]`, of which the device has its own copy.

use omp_abi::symbols::{HOST_STATIC, device_static, key_of_device_static};

use crate::llvm::{Module, Value};

pub fn is_declared(symbol: &str) -> bool {
    symbol.starts_with(HOST_STATIC)
}

/// Gives the statics the names under which the runtime reads and writes them.
pub fn declare(module: &Module) {
    for variable in module.variables() {
        if let Some(key) = variable.name().strip_prefix(HOST_STATIC) {
            variable.set_name(&device_static(key));
            variable.make_externally_writable();
        }
    }
}

/// The statics that [`declare`] has named, each with its key.
pub fn all(module: &Module) -> Vec<(String, Value<'_>)> {
    module.variables().into_iter().filter_map(|it| Some((key_of_device_static(&it.name())?, it))).collect()
}
