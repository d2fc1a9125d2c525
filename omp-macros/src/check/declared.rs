//! The `declare reduction`s that no item could hold, since they name their function's variables or generic types.

use quote::ToTokens;
use syn::Ident;

use super::Use;
use super::resolve::Checker;
use crate::parse::words::{identifiers, is_capitalised};
use crate::parse::{DeclaredReduction, Operator};

/// Its code is written out for each clause that names it.
#[derive(Clone)]
pub struct LocalReduction<'a> {
    pub syntax: &'a DeclaredReduction,
    pub in_combiner: Vec<Use<'a>>,
    pub in_initializer: Vec<Use<'a>>,
}

impl<'a> LocalReduction<'a> {
    pub fn uses(&self) -> impl Iterator<Item = &Use<'a>> {
        self.in_combiner.iter().chain(&self.in_initializer)
    }
}

impl<'a> Checker<'a, '_> {
    pub(super) fn declare_reduction(&mut self, syntax: &'a DeclaredReduction) {
        syntax.expressions().for_each(|expr| _ = self.argument(expr));
        let local = LocalReduction {
            syntax,
            in_combiner: self.model.uses_from_outside(&syntax.combiner),
            in_initializer: syntax.initial.iter().flat_map(|it| self.model.uses_from_outside(it)).collect(),
        };
        // A single letter may be a parameter of an `impl` around the function.
        let is_generic = |word: &Ident| {
            word == "Self" || self.generics.contains(word) || (is_capitalised(word) && word.to_string().len() == 1)
        };
        let types = syntax.types.iter().map(ToTokens::to_token_stream);
        let mut words = types.chain(syntax.expressions().map(ToTokens::to_token_stream)).flat_map(identifiers);
        let is_local =
            local.uses().next().is_some() || (syntax.generics.params.is_empty() && words.any(|it| is_generic(&it)));
        self.scope.declare_reduction(&syntax.name, is_local.then_some(self.reductions.len()));
        self.reductions.extend(is_local.then_some(local));
    }

    /// The one that a clause's operator names here.
    pub(super) fn local_reduction(&mut self, operator: &Operator) -> Option<LocalReduction<'a>> {
        let Operator::Declared(path) = operator else { return None };
        let name = path.get_ident()?;
        let local = self.reductions[self.scope.reduction(name)?].clone();
        for used in local.uses() {
            let variable = self.model.variable(used.place().root());
            if self.variable_named(used.name()).ok() != variable {
                let problem = format!("`{name}` uses `{}`, which is another variable here", used.name());
                self.errors.at(name.span(), format!("{problem}; give one of the two another name"));
            }
            variable.into_iter().for_each(|variable| self.note_crossing(variable));
        }
        Some(local)
    }
}
