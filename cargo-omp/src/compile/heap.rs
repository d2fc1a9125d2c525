//! The address of the device's heap, which the runtime writes into a module that it has loaded.

use omp_abi::hooks::Hook;
use omp_abi::symbols;

use crate::llvm::{AddressSpace, Builder, Module, Type, Value};

pub fn lower(module: &Module) {
    let calls = module.calls_of(Hook::Heap.symbol());
    if calls.is_empty() {
        return;
    }
    let address = module.add_variable(symbols::HEAP, Type::pointer(), AddressSpace::Global);
    address.set_initializer(Some(Value::zero(Type::pointer())));
    address.set_alignment(8);
    address.make_externally_writable();
    for call in calls {
        call.replace_with(Builder::before(call).load(Type::pointer(), address));
    }
}
