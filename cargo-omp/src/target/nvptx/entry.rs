//! A kernel's entry, and its parameters.

use anyhow::Result;

use crate::llvm::provenance::{Depth, derived_from};
use crate::llvm::{Attribute, Builder, Convention, Opcode, Position, Type, Value};
use crate::target::Launch;

pub fn define(entry: Value, Launch { parameter_bytes, max_threads }: Launch) -> Result<()> {
    entry.set_convention(Convention::named("ptx_kernel")?);
    if let Some(threads) = max_threads {
        entry.add_attribute(Position::Function, Attribute::text("nvvm.maxntid", &threads.to_string()));
    }
    for attribute in [
        Attribute::typed("byval", Type::bytes(parameter_bytes.max(1))),
        Attribute::number("align", 16),
        Attribute::text("nvvm.grid_constant", ""),
    ] {
        entry.add_attribute(Position::FirstParameter, attribute);
    }
    Ok(())
}

/// NVPTX moves parameters that do not escape to their own address space, and crashes if their
/// address is compared or cast to an integer, as a debug build's checks do. A `select` it leaves alone.
pub fn expose_parameters(entry: Value) {
    for address in derived_from(&entry.parameters(), Depth::Object) {
        let is_understood = |user: &Value| {
            matches!(user.opcode(), Opcode::Load | Opcode::Offset | Opcode::Call | Opcode::Phi | Opcode::Select)
        };
        for user in address.users().into_iter().filter(|user| !is_understood(user)) {
            let same = Builder::before(user).select(Value::int(Type::int(1), 1), address, address);
            user.map_operands(|operand| (operand == address).then_some(same));
        }
    }
}
