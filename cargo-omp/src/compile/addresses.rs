//! Tells LLVM which pointers are global addresses, and which memory does not change.
//!
//! The first spares an access the test of its address space. The second lets loads use a read-only
//! cache, and move above stores.

use std::collections::HashSet;

use omp_abi::hooks::Hook;

use super::kernel::Kernel;
use crate::llvm::provenance::{Depth, derived_from, derived_only_from, is_pointer_load};
use crate::llvm::{AddressSpace, Builder, Module, Type, Value};

pub fn annotate(module: &Module, kernels: &[Kernel]) {
    let (frozen_calls, global_calls) = (module.calls_of(Hook::Frozen.symbol()), module.calls_of(Hook::Global.symbol()));
    let parameters: Vec<_> = kernels.iter().map(|kernel| kernel.parameters(module)).collect();
    let in_parameters = derived_only_from(&parameters, Depth::Object);
    let frozen = derived_only_from(&frozen_calls, Depth::Reachable);

    // Anything else that is frozen may be a temporary, whose loads must stay below its stores.
    let lasting: Vec<_> =
        [parameters, global_calls.clone(), pointers_loaded(&in_parameters), pointers_loaded(&frozen)].concat();
    let lasting = derived_only_from(&lasting, Depth::Object);
    let mut temporaries = frozen_calls.clone();
    temporaries.retain(|call| !lasting.contains(&call.operand(0)));
    let in_temporaries = derived_from(&temporaries, Depth::Object);

    let mut loads = module.instructions();
    loads.retain(|load| {
        load.is_plain_load() && [&in_parameters, &frozen].iter().any(|set| set.contains(&load.operand(0)))
    });
    for &load in loads.iter().filter(|load| !in_temporaries.contains(&load.operand(0))) {
        load.make_invariant();
    }
    let pointers = loads.into_iter().filter(|load| load.ty() == Type::pointer());
    pointers.chain(global_calls.iter().copied()).for_each(assume_global);

    for call in frozen_calls.into_iter().chain(global_calls) {
        call.replace_with(call.operand(0));
    }
}

/// Routes the uses of `pointer` through the global address space.
pub fn assume_global(pointer: Value) {
    let builder = Builder::after(pointer);
    let global = builder.cast(pointer, AddressSpace::Global);
    pointer.replace_uses_with(builder.cast(global, AddressSpace::Generic));
    global.set_operand(0, pointer);
}

fn pointers_loaded<'m>(addresses: &HashSet<Value<'m>>) -> Vec<Value<'m>> {
    let users = addresses.iter().flat_map(|address| address.users());
    users.filter(|&user| is_pointer_load(user)).collect()
}
