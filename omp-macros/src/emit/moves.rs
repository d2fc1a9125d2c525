//! `move` closures that use a team's variables. As written, they would take the handle that every later step needs.

use std::collections::BTreeSet;

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};

use super::tokens::{hidden, near};
use super::{Emitter, Storage};
use crate::check::{Intent, VariableId};
use crate::parse::print;
use crate::parse::tree::Expr;
use crate::plan::access::Level;

impl Emitter<'_> {
    /// A block that ends in the closure, so that its signature is inferred as before.
    pub(super) fn move_closure(&mut self, closure: &Expr) -> Option<TokenStream> {
        let used: BTreeSet<_> = self.model.uses_among(closure.all()).map(|(variable, _)| variable).collect();
        self.scoped(|this| {
            let taken: TokenStream = used.into_iter().filter_map(|variable| this.take(variable, closure)).collect();
            (!taken.is_empty()).then(|| {
                let written = print::as_written(this, closure);
                quote_spanned!(near(closure.span())=> ({ #taken #written }))
            })
        })
    }

    /// Declares what the closure gets instead of the variable.
    fn take(&mut self, variable: VariableId, closure: &Expr) -> Option<TokenStream> {
        let Storage::InTeam(place) = self.storage.get(&variable)? else { return None };
        let mut parallel = self.kernels.iter().filter(|kernel| kernel.level == Level::Team).peekable();
        let value = if parallel.peek().is_some() {
            // Threads write through views, and nothing changes the other variables while they run.
            let has_view = parallel.flat_map(|kernel| &kernel.all).any(|it| it.place.variable == variable);
            (!has_view).then(|| quote!(&#place))?
        } else {
            // What is not `Copy` can only be lent, so a closure that may change it keeps the handle.
            let mut uses = closure.all().into_iter().filter(|&it| self.model.variable(it) == Some(variable));
            let keeps_handle = self.model[variable].is_mut
                && uses.any(|it| self.model.intent(it) != Intent::Read && !self.model.is_number(it));
            (!keeps_handle).then(|| quote!((&__omp::probe::Probe(&#place)).omp_moved()))?
        };
        let moved = hidden(format_args!("moved_{}", variable.number()));
        self.storage.insert(variable, Storage::InTeam(quote!(*#moved)));
        Some(quote!(#[allow(unused_mut)] let mut #moved = #value;))
    }
}
