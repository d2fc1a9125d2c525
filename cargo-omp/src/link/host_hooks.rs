//! The host's definitions of the hooks, and the table of images.

use std::collections::{BTreeSet, HashSet};

use omp_abi::image::{self, Image};
use omp_abi::{hooks, host, symbols};

use crate::compile::inputs::{Binding, Unit};
use crate::llvm::{AddressSpace, Builder, Module, Type, Value};

/// The symbols of the contract that some unit uses and none defines.
pub fn used_in<'a>(units: &[Unit<'a>]) -> BTreeSet<&'a str> {
    let symbols = units.iter().flat_map(|unit| &unit.symbols).filter(|symbol| symbol.name.starts_with(hooks::PREFIX));
    let (used, defined): (Vec<_>, Vec<_>) = symbols.partition(|symbol| symbol.binding == Binding::Undefined);
    let defined: HashSet<_> = defined.iter().map(|symbol| symbol.name).collect();
    used.iter().map(|symbol| symbol.name).filter(|name| !defined.contains(name)).collect()
}

/// The definitions are hidden, so that each shared library keeps its own.
pub fn define(module: &Module, used: &BTreeSet<&str>, images: &[Image]) {
    let contents = Value::array(&image::encode(images));
    let table = module.add_variable(image::SYMBOL, contents.ty(), AddressSpace::Generic);
    table.set_initializer(Some(contents));
    table.make_constant();
    table.set_section(image::SECTION);
    table.hide();

    let is_defined = |name: &str| [image::SYMBOL, hooks::IS_GPU].contains(&name) || name.starts_with(host::PREFIX);
    for &name in used.iter().filter(|name| !is_defined(name)) {
        let hook = module.function(name, Type::function(&[], Type::void()));
        hook.hide();
        let builder = Builder::at_start(hook);
        if !name.starts_with(symbols::HOST_ONLY) {
            builder.call_named(module, "llvm.trap", &[], Type::void());
        }
        builder.return_void();
    }
}
