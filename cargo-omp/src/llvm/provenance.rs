//! Follows pointers from where they originate to the addresses that are computed from them.

use std::collections::HashSet;

use super::{Cast, Form, Kind, Opcode, Type, Value};

/// How far to follow a pointer.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Depth {
    /// To other addresses in the same object.
    Object,
    /// Also to the pointers that are stored there, and so on.
    Reachable,
}

pub fn is_pointer_load(value: Value) -> bool {
    value.is_plain_load() && value.ty() == Type::pointer()
}

/// Whether it is null, undefined, or the small number that stands in an empty slice.
fn points_to_nothing(pointer: Value) -> bool {
    let is_number = pointer.kind() == Kind::Compound && pointer.form() == Some(Form::Cast(Cast::IntegerToPointer));
    pointer.kind() == Kind::Nothing
        || is_number && pointer.operand(0).as_integer().is_some_and(|address| address <= 4096)
}

/// The pointers that `value` is computed from.
fn sources(value: Value<'_>, depth: Depth) -> Vec<Value<'_>> {
    match value.opcode() {
        Opcode::Offset | Opcode::Freeze | Opcode::AddressSpaceCast => vec![value.operand(0)],
        Opcode::Load if depth == Depth::Reachable && is_pointer_load(value) => {
            vec![value.operand(0)]
        }
        Opcode::Select => vec![value.operand(1), value.operand(2)],
        Opcode::Phi => value.operands().collect(),
        _ => Vec::new(),
    }
}

/// The pointers that `pointer` is computed from, and that are computed from no other.
pub fn origins_of(pointer: Value<'_>) -> Vec<Value<'_>> {
    let (mut origins, mut seen, mut pending) = (Vec::new(), HashSet::from([pointer]), vec![pointer]);
    while let Some(pointer) = pending.pop() {
        match sources(pointer, Depth::Object) {
            none if none.is_empty() => origins.push(pointer),
            sources => pending.extend(sources.into_iter().filter(|&source| seen.insert(source))),
        }
    }
    origins
}

/// The pointers that come from `origins` on some path.
pub fn derived_from<'m>(origins: &[Value<'m>], depth: Depth) -> HashSet<Value<'m>> {
    let mut derived: HashSet<_> = origins.iter().copied().collect();
    let mut pending = origins.to_vec();
    while let Some(pointer) = pending.pop() {
        for user in pointer.users() {
            if sources(user, depth).contains(&pointer) && derived.insert(user) {
                pending.push(user);
            }
        }
    }
    derived
}

/// The pointers that come from `origins` on every path on which they point to anything.
pub fn derived_only_from<'m>(origins: &[Value<'m>], depth: Depth) -> HashSet<Value<'m>> {
    let mut derived = derived_from(origins, depth);
    let origins: HashSet<_> = origins.iter().copied().collect();
    let mut suspects: Vec<_> = derived.iter().copied().collect();
    while let Some(pointer) = suspects.pop() {
        let is_foreign = |source: &Value| !derived.contains(source) && !points_to_nothing(*source);
        if !origins.contains(&pointer) && sources(pointer, depth).iter().any(is_foreign) && derived.remove(&pointer) {
            suspects.extend(pointer.users());
        }
    }
    derived
}
