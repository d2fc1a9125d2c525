//! Finds the pointers that lead to one kind of memory on every path. An access through any other must first look.

use std::collections::HashMap;

use crate::llvm::{AddressSpace, Cast, Form, Kind, Shape, Value};

pub struct Spaces<'m>(HashMap<Value<'m>, AddressSpace>);

impl<'m> Spaces<'m> {
    /// `parameters` tells where those of an entry are.
    pub fn infer(function: Value<'m>, parameters: Option<AddressSpace>) -> Self {
        let mut spaces = Self(function.first_parameter().zip(parameters).into_iter().collect());
        let mut pending = function.instructions();
        pending.reverse();
        while let Some(pointer) = pending.pop() {
            if let Some(space) = spaces.derive(pointer).filter(|space| spaces.0.get(&pointer) != Some(space)) {
                spaces.0.insert(pointer, space);
                pending.extend(pointer.users());
            }
        }
        spaces
    }

    pub fn of(&self, pointer: Value<'m>) -> AddressSpace {
        self.so_far(pointer).unwrap_or(AddressSpace::Generic)
    }

    /// `None` if it may be taken for any.
    fn so_far(&self, pointer: Value<'m>) -> Option<AddressSpace> {
        match pointer.kind() {
            Kind::Instruction => self.0.get(&pointer).copied(),
            _ => self.0.get(&pointer).copied().or_else(|| self.derive(pointer)),
        }
    }

    fn derive(&self, pointer: Value<'m>) -> Option<AddressSpace> {
        let Shape::Pointer(declared) = pointer.ty().shape() else { return None };
        let sources = match (pointer.kind(), pointer.form()) {
            _ if declared != AddressSpace::Generic => return Some(declared),
            (Kind::Variable, _) => return Some(AddressSpace::Global),
            (Kind::Nothing, _) if pointer.is_undefined() => return None,
            (_, Some(Form::StackSlot)) => return Some(AddressSpace::Thread),
            (_, Some(Form::Offset(_) | Form::Freeze | Form::Cast(Cast::AddressSpace))) => vec![pointer.operand(0)],
            (_, Some(Form::Select)) => vec![pointer.operand(1), pointer.operand(2)],
            (_, Some(Form::Phi)) => pointer.operands().collect(),
            _ => return Some(AddressSpace::Generic),
        };
        sources
            .into_iter()
            .filter_map(|it| self.so_far(it))
            .reduce(|a, b| if a == b { a } else { AddressSpace::Generic })
    }
}
