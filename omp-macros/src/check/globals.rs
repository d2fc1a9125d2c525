//! The [statics](Global) that count as variables of the function.
//!
//! A body reaches one through a view, which needs no `unsafe`. So the expansion borrows a `static mut` by its name, and
//! the compiler asks for `unsafe` around the directive, unless the function has said that at each of its own uses.

use syn::Ident;

use super::resolve::Checker;
use super::variables::declared_by;
use super::{Origin, Variable, VariableId};
use crate::parse::Global;

/// Whether the uses of a `static mut`, apart from those in clauses, stand in `unsafe` blocks.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Vouched {
    Unused,
    Always,
    NotAlways,
}

impl Checker<'_, '_> {
    /// A declared one is the devices' own, and stays an item unless a construct makes copies of it.
    pub(super) fn note_global(&mut self, global: &Global) {
        if global.is_declared { self.declared_statics.push(global.clone()) } else { self.declare_global(global) }
    }

    /// Makes the static of this name, if there is one, a variable of the construct whose clause copies it.
    pub(super) fn admit_declared(&mut self, name: &Ident) {
        let found = self.declared_statics.iter().rfind(|it| it.name == *name && it.is_mut).cloned();
        found.filter(|_| self.scope.find(name).is_none()).inspect(|global| self.declare_global(global));
    }

    pub(super) fn declare_global(&mut self, Global { name, is_mut, written, .. }: &Global) {
        let declared = declared_by(&syn::parse_quote!(#name), Some(written), None, &self.model).remove(0);
        let variable = self.add(Variable { origin: Origin::Global(Vouched::Unused), is_mut: *is_mut, ..declared });
        self.scope.declare_global(name, variable);
    }

    pub(super) fn note_safety(&mut self, variable: VariableId) {
        if let Variable { origin: Origin::Global(vouched), is_mut: true, .. } = &mut self.model.variables[variable.0] {
            *vouched = self.vouching.max(*vouched);
        }
    }

    /// Runs `visit` on code whose uses of statics count as `vouching`.
    pub(super) fn vouched(&mut self, vouching: Vouched, visit: impl FnOnce(&mut Self)) {
        let outer = std::mem::replace(&mut self.vouching, vouching);
        visit(self);
        self.vouching = outer;
    }
}
