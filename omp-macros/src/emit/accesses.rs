//! The accesses of a kernel's body to its views.

use proc_macro2::{Span, TokenStream};
use quote::{quote, quote_spanned};
use syn::Ident;
use syn::ext::IdentExt;

use super::claims::element_type;
use super::proof::Symbols;
use super::tokens::{all, hidden, in_place_of, near, relocated};
use super::{Emitter, Storage};
use crate::check::{ConstructId, Intent, Place};
use crate::parse::print::{Print, as_written};
use crate::parse::tree::{Expr, Id, Kind};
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
    pub(super) fn served(&self, id: Id) -> Option<(&'a Captures<'a>, usize)> {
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
            (View::Cells, Some((access, _))) if access.asks_extent() && captures.rank(index).is_some() => {
                quote!(#handle)
            }
            // Nothing can be assigned to this place, which is a temporary.
            (View::Guarded, _) if number.is_some_and(|it| captures.served[it].is_relaxed) => quote! {
                *&unsafe { __omp::atomic::Atomic::read(#handle.omp_pointer(), ::core::sync::atomic::Ordering::Relaxed) }
            },
            (View::Cells | View::Guarded, Some((access, writes))) => {
                let method = if writes { quote!(omp_write) } else { quote!(omp_read) };
                let pins = Symbols(captures).pins(access).map(|pin| quote!(__omp::require_apart(#pin);));
                let whole = (capture.view == View::Cells && access.is_whole()).then(|| quote!([..]));
                let value = quote!((*{ #(#pins)* unsafe { #handle.#method() } }) #whole);
                // A slice has no size, so it cannot stand for a reference, or be formatted.
                let is_reference = place.is_variable() && self.model[place.variable].is_reference();
                let needs_size = is_reference || !(writes || access.context.macros.is_empty());
                let mutability = writes.then(|| quote!(mut));
                if whole.is_some() && access.syntax.is_some() && needs_size {
                    quote!((&#mutability #value))
                } else {
                    value
                }
            }
            (View::Read, Some((access, _))) if self.may_change_shared(access, capture) => {
                quote!(**__omp::probe::shared::SharedByThreads::of(&*#handle, 0))
            }
            _ if capture.is_rebound => quote!(#handle),
            _ => quote!(*#handle),
        };
        if capture.is_address
            || (capture.transfer.is_on_device && matches!(capture.view, View::Read | View::Write | View::Guarded))
        {
            root = quote!(*#root);
        }
        let (root, members) =
            (in_place_of(span, relocated(root, near(span))), &place.members[capture.place.members.len()..]);
        quote_spanned!(span=> #root #(.#members)*)
    }

    /// The construct that serves an indexed place, the access's number there, and how many of its indices make its key.
    fn keyed(&self, place: &Expr) -> Option<(&'a Captures<'a>, usize, usize)> {
        let (captures, number) = self.served(place.split_indices().0.without_deref().id)?;
        let (access, key) = (&captures.analysis.accesses[number], captures.served[number].key.as_ref());
        let levels = captures.claim_of(number).map(|(claims, _)| claims.levels).or(key.map(|key| key.indices.len()))?;
        let levels = if is_packed(captures, number) { 1 } else { levels.max(captures.capture_of(number)?.depth) };
        Some((captures, number, access.coordinates().map_or(levels, <[_]>::len)))
    }

    /// Whether `exprs` use a capture.
    fn uses(&self, exprs: &[&Expr], captures: &Captures, capture: Option<usize>) -> bool {
        let mut numbers = exprs.iter().flat_map(|expr| expr.all()).filter_map(|expr| captures.served_access(expr.id));
        numbers.any(|number| captures.served[number].capture == capture)
    }

    pub(super) fn indexed(&mut self, expr: &Expr) -> Option<TokenStream> {
        let (base, levels) = expr.split_indices();
        let named = base.without_deref();
        let place = self.model.place(named)?;
        let (mut tokens, keyed_levels) = match self.keyed(expr) {
            Some((captures, number, depth)) => {
                let (access, served) = (&captures.analysis.accesses[number], &captures.served[number]);
                let (handle, key) = (handle(captures, served.capture?), self.key(captures, number, depth));
                // Through a shared borrow, an access that was taken to read cannot turn out to write.
                let view = in_place_of(place.span(), if served.writes { quote!(#handle) } else { quote!(&#handle) });
                let (mark, made) = (levels[0].0.mark, hidden("key"));
                // A slice's index may read the slice, as in `y[y[i]] = 0`.
                let element = match self.uses(&access.written_indices()[..depth], captures, served.capture) {
                    true if access.intent == Intent::Write => {
                        let element = quote_spanned!(mark=> #view[#made]);
                        quote_spanned!(near(mark)=> (*{ let #made = #key; &mut #element }))
                    }
                    _ => quote_spanned!(mark=> #view[#key]),
                };
                (element, if access.coordinates().is_some() { 1 } else { depth })
            }
            None if let Some((captures, number)) = self.served(named.id)
                && captures.served[number].is_row_length =>
            {
                let indices: Vec<_> = levels.iter().map(|&(_, index)| index).collect();
                let (names, values) = (index_names(&indices), self.list(indices));
                let view = in_place_of(place.span(), handle(captures, captures.served[number].capture?));
                let row = quote_spanned!(place.span()=> #view.omp_row([#(#names),*]));
                return Some(quote_spanned!(near(place.span())=> (*{ #(let #names = #values;)* unsafe { #row } })));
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

    /// A field of an element whose other fields other threads may use meanwhile.
    pub(super) fn field_of_element(&mut self, expr: &Expr) -> Option<TokenStream> {
        let Kind::Field(element, member) = &expr.kind else { return None };
        let (captures, number, depth) =
            self.keyed(element.bare()).filter(|_| matches!(element.bare().kind, Kind::Index(..)))?;
        captures.claim_of(number).filter(|(claims, _)| !claims.fields.is_empty())?;
        let (served, span) = (&captures.served[number], element.span());
        let (view, key) = (in_place_of(span, handle(captures, served.capture?)), self.key(captures, number, depth));
        let ([made, whole], typed) = (["key", "whole"].map(hidden), element_type(captures, served.capture?));
        let [borrow, to_read, to_write] = [
            quote_spanned!(near(span)=> |#whole| &#whole.#member),
            quote_spanned!(near(span)=> |#whole| &raw const (*#whole).#member),
            quote_spanned!(near(span)=> |#whole| &raw mut (*#whole).#member),
        ];
        if served.writes && captures.analysis.accesses[number].intent == Intent::Method {
            // As an index, it leaves it to rustc whether the method reads or writes.
            let key = quote_spanned!(near(span)=> {
                let #made = #key;
                #[allow(dangerous_implicit_autorefs)]
                unsafe { __omp::FieldKey::new(&#typed, #made, #borrow, #to_read, #to_write) }
            });
            return Some(quote_spanned!(element.bare().mark=> #view[#key]));
        }
        // A panic names the line of this call.
        let field = match served.writes {
            true => quote_spanned!(span=> #view.omp_field_mut(#made, #to_write)),
            false => quote_spanned!(span=> #view.omp_field(#made, #to_read)),
        };
        Some(quote_spanned!(near(span)=> (*{
            let #made = #key;
            #view.omp_admit(&#made, #borrow);
            #[allow(dangerous_implicit_autorefs)]
            unsafe { #field }
        })))
    }

    /// `y[i] += y[j]`, whose right side comes first. A slice's elements can be borrowed apart, but not a view's.
    pub(super) fn compound_assignment(&mut self, expr: &Expr) -> Option<TokenStream> {
        let Kind::Assign(target, Some(_), value) = &expr.kind else { return None };
        let mut element = target.bare();
        while let Kind::Field(base, _) = &element.kind {
            element = base.bare();
        }
        let (captures, number, _) = self.keyed(element)?;
        self.uses(&[value], captures, captures.served[number].capture).then(|| {
            let (operand, evaluated) = (hidden("operand"), self.expr(value));
            let assignment = self.substituting([(&**value, quote!(#operand))], |this| as_written(this, expr));
            quote!(match #evaluated { #operand => #assignment })
        })
    }

    /// The user's first `depth` indices, with why no other thread comes there.
    fn key(&mut self, captures: &Captures, number: usize, depth: usize) -> TokenStream {
        let given = &captures.analysis.accesses[number].written_indices()[..depth];
        let (names, values) = (index_names(given), self.list(given.iter().copied()));
        let made = self.key_of(captures, number, &names);
        quote_spanned!(near(captures.analysis.accesses[number].place.span())=> { #(let #names = #values;)* #made })
    }

    /// The same for indices that have these names.
    fn key_of(&self, captures: &Captures, number: usize, names: &[Ident]) -> TokenStream {
        let (access, key) = (&captures.analysis.accesses[number], captures.served[number].key.as_ref());
        let (span, own) = (near(access.place.span()), key.map(|key| own_key(captures, number, key, names)));
        let Some(claim) = self.claim(captures, number) else { return quote_spanned!(span=> unsafe { #own }) };
        let is_number = access.coordinates().is_some()
            || key.is_some_and(|key| key.indices[0].end.is_none() && !may_be_range(captures, key, names));
        let (made, pins) = (hidden("claim"), Symbols(captures).pins(access));
        let claimed = match names {
            [only] if !is_number && !is_packed(captures, number) => quote_spanned!(span=> #made.index(#only)),
            _ => {
                let indices = as_array(captures, number, names);
                quote_spanned!(span=> #made.element(#indices))
            }
        };
        let made_key = match own {
            Some(own) => {
                quote_spanned!(span=> __omp::Either { is_claimed: #made.is_on(), own: #own, claimed: #claimed })
            }
            None => claimed,
        };
        // An access that makes no claim may count on these.
        quote_spanned!(span=> #(__omp::require_apart(#pins);)* unsafe { let #made = #claim; #made_key })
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
                let (indices, writes) = (access.written_indices(), served.writes);
                let (names, given) = (index_names(&indices), self.list(indices));
                let through = |key| {
                    let key = quote_spanned!(near(span)=> { #key });
                    quote_spanned!(span=> #view.omp_pointer(#key, #writes))
                };
                let indices = as_array(captures, number, &names);
                let anywhere = || through(quote_spanned!(near(span)=> unsafe { __omp::AnyElement::new(#indices) }));
                // A key keeps it from the plain accesses of other threads.
                let pointer = match self.keyed(access.syntax?) {
                    Some((.., depth)) if depth == names.len() => through(self.key_of(captures, number, &names)),
                    Some((.., depth)) => {
                        let (row, element) = (through(self.key_of(captures, number, &names[..depth])), anywhere());
                        quote!(#row; #element)
                    }
                    None => anywhere(),
                };
                let element = quote_spanned!(near(span)=> { #(let #names = #given;)* #pointer });
                access.continuation.iter().fold(element, |whole, part| self.address_of(part, whole))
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

    /// The address of a field or an element, from that of the whole. None of the user's code may get a borrow of that.
    fn address_of(&mut self, part: &Expr, whole: TokenStream) -> TokenStream {
        let ([pointer, given], span) = (["whole", "index"].map(hidden), near(part.mark));
        match &part.kind {
            Kind::Field(_, member) => quote_spanned!(span=> {
                let #pointer = #whole;
                let __omp_fields = (&__omp::atomic::pointee(#pointer)).omp_fields();
                __omp::atomic::admit_field(#pointer, __omp_fields, |#pointer| &#pointer.#member);
                #[allow(dangerous_implicit_autorefs)]
                unsafe { &raw mut (*#pointer).#member }
            }),
            Kind::Index(_, index) => {
                let index = self.expr(index);
                quote_spanned!(span=> match (#whole, #index) {
                    (#pointer, #given) => unsafe { __omp::atomic::component(#pointer, #given) }
                })
            }
            _ => unreachable!("the place of an `atomic` has no method in it"),
        }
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

/// Whether one value holds all the parts that the variable's other indices write out as `[i, j]`.
fn is_packed(captures: &Captures, number: usize) -> bool {
    let capture = captures.served[number].capture.filter(|&it| captures.all[it].view == View::Cells);
    captures.analysis.accesses[number].coordinates().is_none() && capture.is_some_and(|it| captures.rank(it).is_some())
}

/// The indices with these names, as an array.
fn as_array(captures: &Captures, number: usize, names: &[Ident]) -> TokenStream {
    let span = near(captures.analysis.accesses[number].place.span());
    match captures.served[number].capture.and_then(|it| captures.rank(it)).filter(|_| is_packed(captures, number)) {
        Some(rank) => quote_spanned!(span=> __omp::Coordinates::<#rank>::into_array(#(#names),*)),
        None => quote_spanned!(span=> [#(#names),*]),
    }
}

/// Whether the only index is what a call gives.
fn may_be_range(captures: &Captures, key: &Key, names: &[Ident]) -> bool {
    names.len() == 1 && captures.analysis.is_guessed(&key.indices[0].unguarded)
}

/// The key of indices with these names, by what the launch has proved of their analysed forms.
fn own_key(captures: &Captures, number: usize, key: &Key, names: &[Ident]) -> TokenStream {
    let (access, symbols) = (&captures.analysis.accesses[number], Symbols(captures));
    let (index, has_casts) = (captures.served[number].capture.expect("a key has a capture"), captures.proof.has_casts);
    let guards: Vec<_> =
        key.indices.iter().flat_map(|index| &index.guards).flat_map(|&axis| symbols.guard(axis)).collect();
    let in_bounds = match captures.level == Level::Team || !key.is_bounded {
        true => quote!(false),
        false => all(key.loops.iter().map(|&axis| symbols.is_within(axis)).map(|it| quote!(#it)).chain(guards.clone())),
    };
    // The proof says nothing of the other parts of `[i, j]`.
    let forms = names.iter().enumerate().map(|(level, name)| match key.levels.each().position(|it| it == level) {
        Some(position) => symbols.mirror(&key.indices[position].value.mirror),
        None => quote!(__omp::Integer::wrapped(#name)),
    });
    let (needs_guards, guards) = (symbols.needs_guards(), all(&guards));
    let guarded =
        (key.is_separated_by_proof && captures.proof.may_need_guards).then(|| quote!((#guards | !#needs_guards)));
    let loops = key.separating_loops.iter().map(|&axis| symbols.is_within(axis)).map(|it| quote!(#it));
    let is_read_only = captures.all[index].view == View::Window;
    let is_apart = if is_read_only { quote!(true) } else { all(loops.chain(symbols.pins(access)).chain(guarded)) };
    let (parts, span) = (key.parts.each_ref().map(|part| symbols.wrapped(part)), near(access.place.span()));
    let premises = quote! {
        __omp::Premises { first: [#(#parts),*], in_bounds: #in_bounds, is_small: #has_casts, is_apart: #is_apart }
    };
    match key.indices[0].end.as_ref().map(|end| symbols.mirror(&end.mirror)) {
        _ if is_read_only => {
            let handle = handle(captures, index);
            quote_spanned!(span=> #handle.omp_locate(#(#names)*, #(#forms)*, #premises))
        }
        Some(end) => quote_spanned!(span=> __omp::OwnRange::new(&#(#names)*, [#(#forms)*, #end], #premises)),
        None if access.coordinates().is_none() && may_be_range(captures, key, names) => {
            quote_spanned!(span=> __omp::OwnIndex::new(&#(#names)*, #(#forms)*, #premises))
        }
        None => quote_spanned!(span=> __omp::OwnElement::new([#(#names),*], [#(#forms),*], #premises)),
    }
}

fn end_borrows(captures: &Captures, capture: usize, span: Span) -> TokenStream {
    let handle = handle(captures, capture);
    relocated(quote!(__omp::end_borrows(&mut #handle);), span)
}
