//! The accesses of a kernel's body to its views.

use proc_macro2::{Span, TokenStream};
use quote::{quote, quote_spanned};
use syn::Ident;
use syn::ext::IdentExt;

use super::proof::Symbols;
use super::tokens::{all, hidden, in_place_of, near, relocated};
use super::{Emitter, Storage};
use crate::check::{ConstructId, Place};
use crate::parse::print::Print;
use crate::parse::tree::{Expr, Id};
use crate::plan::access::Level;
use crate::plan::captures::{AtomicPlace, Captures, View};
use crate::plan::proof::Key;

/// The variable that holds a capture's argument in the launch, and its view in the body.
pub(super) fn handle(captures: &Captures, capture: usize) -> Ident {
    hidden(format_args!("{}_{}_{capture}", captures.all[capture].place.name.unraw(), captures.construct.id.0))
}

fn index_names(indices: &[&Expr]) -> Vec<Ident> {
    let name = |(level, index): (usize, &&Expr)| quote::format_ident!("__omp_index_{level}", span = near(index.span()));
    indices.iter().enumerate().map(name).collect()
}

impl<'a> Emitter<'a> {
    /// The construct that serves an access, and its number there.
    fn served(&self, id: Id) -> Option<(&'a Captures<'a>, usize)> {
        let mut parallel = self.kernels.iter().rev().filter(|captures| captures.level != Level::Serial);
        parallel.find_map(|&captures| Some((captures, captures.served_access(id)?)))
    }

    /// What a place becomes apart from its indices, if a parallel construct serves it.
    pub(super) fn access(&self, id: Id, place: &Place) -> Option<TokenStream> {
        let (captures, number) = self.served(id)?;
        Some(self.view(captures, captures.served[number].capture?, place, Some(number)))
    }

    /// `place` in the view of a capture. Only the kernel of one thread has no number for its access.
    pub(super) fn view(&self, captures: &Captures, index: usize, place: &Place, number: Option<usize>) -> TokenStream {
        let (capture, handle, span) = (&captures.all[index], handle(captures, index), place.span());
        let access = number.map(|number| (&captures.analysis.accesses[number], captures.served[number].writes));
        let mut root = match (capture.view, access) {
            (View::Window | View::WindowMut, _) => quote!(#handle),
            (View::Cells, Some((access, _))) if access.is_length() => quote!(#handle),
            (View::Cells | View::Lent, Some((access, writes))) => {
                let method = if writes { quote!(omp_write) } else { quote!(omp_read) };
                let pins = Symbols(captures).pins(access).map(|pin| quote!(__omp::require_apart(#pin);));
                let whole = (capture.view == View::Cells && access.is_whole()).then(|| quote!([..]));
                quote!((*{ #(#pins)* unsafe { #handle.#method() } }) #whole)
            }
            _ if capture.is_rebound => quote!(#handle),
            _ => quote!(*#handle),
        };
        if capture.transfer.is_on_device && matches!(capture.view, View::Read | View::Write | View::Lent) {
            root = quote!(*#root);
        }
        let (root, members) =
            (in_place_of(span, relocated(root, near(span))), &place.members[capture.place.members.len()..]);
        quote_spanned!(span=> #root #(.#members)*)
    }

    pub(super) fn indexed(&mut self, expr: &Expr) -> Option<TokenStream> {
        let (base, levels) = expr.split_indices();
        let named = base.without_deref();
        let place = self.model.place(named)?;
        let keyed = self
            .served(named.id)
            .and_then(|(captures, number)| Some((captures, number, captures.served[number].key.as_ref()?)));
        let (mut tokens, keyed_levels) = match keyed {
            Some((captures, number, key)) => {
                let indices: Vec<_> = levels.iter().map(|&(_, index)| index).take(key.indices.len()).collect();
                let (handle, key) =
                    (handle(captures, captures.served[number].capture?), self.key(captures, number, key, &indices));
                // Through a shared borrow, an access that was taken to read cannot turn out to write.
                let view = if captures.served[number].writes { quote!(#handle) } else { quote!(&#handle) };
                let view = in_place_of(place.span(), view);
                (quote_spanned!(levels[0].0.mark=> #view[#key]), indices.len())
            }
            None if self.served(named.id).is_some()
                || matches!(self.storage.get(&place.variable), Some(Storage::Captured(_))) =>
            {
                (self.expr(named), 0)
            }
            None => return None,
        };
        for (level, index) in &levels[keyed_levels..] {
            let index = self.expr(index);
            tokens = quote_spanned!(level.mark=> #tokens[#index]);
        }
        Some(tokens)
    }

    /// The user's indices, with what the launch has proved of their analysed forms.
    fn key(&mut self, captures: &Captures, number: usize, key: &Key, given: &[&Expr]) -> TokenStream {
        let (access, symbols) = (&captures.analysis.accesses[number], Symbols(captures));
        let (span, names, given) = (near(access.place.span()), index_names(given), self.list(given.iter().copied()));
        let (index, has_casts) =
            (captures.served[number].capture.expect("a key has a capture"), captures.proof.has_casts);
        let guards: Vec<_> =
            key.indices.iter().flat_map(|index| &index.guards).flat_map(|&axis| symbols.guard(axis)).collect();
        let in_bounds = match captures.level {
            Level::Team => quote!(false),
            _ => all(key.loops.iter().map(|&axis| symbols.is_within(axis)).map(|it| quote!(#it)).chain(guards.clone())),
        };
        let (first, forms) = (&key.indices[0], key.indices.iter().map(|index| symbols.mirror(&index.value.mirror)));
        let (needs_guards, guards) = (symbols.needs_guards(), all(&guards));
        let guarded =
            (key.is_separated_by_proof && captures.proof.may_need_guards).then(|| quote!((#guards | !#needs_guards)));
        let loops = key.separating_loops.iter().map(|&axis| symbols.is_within(axis)).map(|it| quote!(#it));
        let is_read_only = captures.all[index].view == View::Window;
        let is_apart = if is_read_only { quote!(true) } else { all(loops.chain(symbols.pins(access)).chain(guarded)) };
        let parts = key.parts.each_ref().map(|part| symbols.wrapped(part));
        let premises = quote! {
            __omp::Premises { first: [#(#parts),*], in_bounds: #in_bounds, is_small: #has_casts, is_apart: #is_apart }
        };
        let made = match first.end.as_ref().map(|end| symbols.mirror(&end.mirror)) {
            _ if is_read_only => {
                let handle = handle(captures, index);
                quote_spanned!(span=> #handle.omp_locate(#(#names)*, #(#forms)*, #premises))
            }
            Some(end) => quote_spanned!(span=> __omp::OwnRange::new(#(#names)*, [#(#forms)*, #end], #premises)),
            None => quote_spanned!(span=> __omp::OwnElement::new([#(#names),*], [#(#forms),*], #premises)),
        };
        quote_spanned!(span=> { #(let #names = #given;)* unsafe { #made } })
    }

    /// The address for an `atomic` on a variable that many threads write. No reference to it is made.
    pub(super) fn shared_address(&mut self, atomic: ConstructId, rivals: Option<&Ident>) -> Option<TokenStream> {
        let (captures, (number, located)) =
            self.kernels.iter().find_map(|&it| Some((it, *it.atomics.get(&atomic)?)))?;
        let (access, served) = (&captures.analysis.accesses[number], &captures.served[number]);
        let (capture, span) = (served.capture?, access.place.span());
        let view = in_place_of(span, handle(captures, capture));
        let pointer = match located {
            AtomicPlace::Variable => quote_spanned!(span=> #view.omp_pointer()),
            AtomicPlace::Referent => quote_spanned!(span=> #view.omp_referent()),
            AtomicPlace::Element => {
                let indices: Vec<_> = access.syntax?.split_indices().1.into_iter().map(|(_, index)| index).collect();
                // An element that is the iteration's own needs no more than its key.
                let key = match served.key.as_ref().filter(|key| key.indices.len() == indices.len()) {
                    Some(key) => self.key(captures, number, key, &indices),
                    None => {
                        let (names, given) = (index_names(&indices), self.list(indices));
                        quote_spanned! {near(span)=>
                            { #(let #names = #given;)* unsafe { __omp::AnyElement::new([#(#names),*]) } }
                        }
                    }
                };
                quote_spanned!(span=> #view.omp_pointer(#key))
            }
        };
        let (pins, address) = (Symbols(captures).pins(access), hidden("address"));
        // The thread's own borrows of the place must have ended, as for a plain assignment.
        let exclusive = rivals.map(|_| end_borrows(captures, capture, span));
        // What a team's loop serves, the team has borrowed exclusively. A block's threads may run at once.
        let rivals = rivals.filter(|_| captures.level == Level::Team && captures.construct.form.is_loop()).into_iter();
        Some(quote_spanned!(near(span)=> {
            #(__omp::require_apart(#pins);)*
            let #address = #pointer;
            #exclusive
            #(unsafe { #rivals.are_in_team() };)*
            #address
        }))
    }

    fn written_in(&self, construct: ConstructId) -> impl Iterator<Item = (&'a Captures<'a>, usize)> {
        self.kernels
            .iter()
            .flat_map(move |&captures| captures.written_in(construct).map(move |capture| (captures, capture)))
    }

    /// Statements where no borrow may live of what threads write in a construct.
    pub(super) fn fence(&self, construct: ConstructId, span: Span) -> TokenStream {
        self.written_in(construct).map(|(captures, capture)| end_borrows(captures, capture, span)).collect()
    }

    /// Gives a construct's body its own handles. The second borrows the first, which is the block's
    /// own, so no closure can carry it out.
    pub(super) fn lend(&self, construct: ConstructId) -> TokenStream {
        let lend = |(captures, capture): (&Captures, usize)| {
            let handle = handle(captures, capture);
            let statements = quote! {
                let #handle = unsafe { ::core::ptr::read(&raw const #handle) };
                #[allow(unused_mut)]
                let mut #handle = unsafe { #handle.omp_lend() };
            };
            relocated(statements, captures.all[capture].place.span())
        };
        self.written_in(construct).map(lend).collect()
    }
}

fn end_borrows(captures: &Captures, capture: usize, span: Span) -> TokenStream {
    let handle = handle(captures, capture);
    relocated(quote!(__omp::end_borrows(&mut #handle);), span)
}
