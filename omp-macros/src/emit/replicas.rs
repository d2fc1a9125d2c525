//! A team's variables of which each thread has a copy if they are primitives.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Ident, Pat};

use super::code::without_return;
use super::tokens::{all, hidden, near, tag, variant};
use super::{Emitter, Storage};
use crate::check::VariableId;
use crate::parse::print::Print;
use crate::parse::tree::{Expr, Statement};
use crate::plan::replicas::Replica;

fn holder(variable: VariableId) -> Ident {
    hidden(format_args!("replica_{}", variable.number()))
}

pub(super) fn is_replicated(variable: VariableId) -> TokenStream {
    let holder = holder(variable);
    quote!(#holder.omp_is_replicated())
}

/// Runs `statement`, which may change the variable: in each thread if `is_uniform`, and else in the first.
pub(super) fn change(variable: VariableId, is_uniform: impl ToTokens, statement: TokenStream) -> TokenStream {
    let (holder, author) = (holder(variable), hidden("author"));
    // The parameter hides the holder, and leads to the variable in the same way.
    quote! {
        let #author = __omp::Author::each_thread_if(#is_uniform);
        #holder.omp_change(#author, #[inline(always)] |#holder| { #statement; });
    }
}

impl Emitter<'_> {
    /// The statements that declare it, and its place.
    pub(super) fn declare_replica(
        &mut self,
        variable: VariableId,
        Replica { families }: &Replica,
        pattern: &Pat,
        value: &Expr,
        room: &Ident,
    ) -> (TokenStream, TokenStream) {
        let [team, initial, is_primitive, author] = ["team", "initial", "primitive", "author"].map(hidden);
        let (holder, name, tag) = (holder(variable), &self.model[variable].name, tag());
        let is_member = all(families.iter().map(variant).map(|family| {
            quote! {
                (&__omp::probe::type_of(|| (__omp::family::#family, __omp::probe::type_from(&#initial))))
                    .omp_is_primitive()
            }
        }));
        let (is_uniform, value) = (self.is_uniform(value), self.expr(value));
        let declared = quote_spanned! {near(pattern.span())=>
            let #author = __omp::Author::each_thread_if(#is_uniform);
            let #initial = __omp::probe::deferred(#[inline(always)] || {
                #[allow(unused_mut)]
                let #pattern = #value;
                #name
            });
            let #is_primitive = #is_member;
        };
        let made = quote! {
            #[allow(unused_mut)]
            let mut #holder = unsafe { #team.replicated(#tag, &mut #room, #is_primitive, #author, #initial) };
        };
        (quote!(#declared #made), quote!(*#holder))
    }

    pub(super) fn assign_replica(&mut self, statement: &Statement, variable: VariableId) -> TokenStream {
        let assignment = statement.as_expr().expect("it is an assignment");
        let (is_uniform, run) = (self.is_uniform(assignment), self.statement(statement));
        change(variable, is_uniform, without_return(assignment.all(), run))
    }

    /// Emits code that borrows these variables exclusively, only to read them.
    pub(super) fn with_originals<R>(&mut self, variables: &[VariableId], emit: impl FnOnce(&Self) -> R) -> R {
        self.scoped(|this| {
            for &variable in variables {
                let holder = holder(variable);
                this.storage.insert(variable, Storage::At(quote!(*#holder.omp_original())));
            }
            emit(this)
        })
    }
}
