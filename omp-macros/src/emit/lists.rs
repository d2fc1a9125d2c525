//! The runtime's lists of mapped items, and the guards that hold what those write.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote, quote_spanned};
use syn::Ident;

use super::tokens::{hidden, mapper_type, motion, near};
use super::{Emitter, Storage};
use crate::check::{Holds, Origin, Place};
use crate::parse::print::Print;
use crate::parse::tree::Kind;
use crate::parse::{Dimension, MapType};
use crate::plan::lists::{Borrow, Entry, List};
use crate::plan::tasks::Guard;

pub(super) fn section_name(number: usize) -> Ident {
    hidden(format_args!("section_{number}"))
}

fn rows_name(number: usize) -> Ident {
    hidden(format_args!("rows_{number}"))
}

impl<'a> Emitter<'a> {
    pub(super) fn dimension(&mut self, Dimension { range, step }: &Dimension) -> TokenStream {
        let (span, index, value) = (near(range.span()), hidden("index"), self.expr(range));
        let value = if matches!(range.bare().kind, Kind::Range { .. }) {
            value
        } else {
            quote!({ let #index = #value; #index..=#index })
        };
        let step = step.as_ref().map_or(quote!(1), |step| self.expr(step));
        quote_spanned!(span=> __omp::Section::new(#value, #step))
    }

    /// Evaluates the sections.
    pub(super) fn sections(&mut self, entries: &[Entry]) -> TokenStream {
        let mut statements = TokenStream::new();
        let sections = entries.iter().filter_map(|entry| entry.section).map(|it| (section_name(it.number), it));
        let rows = entries.iter().filter_map(|entry| entry.rows).map(|it| (rows_name(it.number), it));
        for (name, section) in sections.chain(rows) {
            let dimensions: Vec<_> = section.dimensions.iter().map(|dimension| self.dimension(dimension)).collect();
            let nested = dimensions.into_iter().rev().reduce(|inner, outer| quote!((#outer, #inner)));
            statements.extend(quote!(let #name = #nested;));
        }
        statements
    }

    pub(super) fn items(&self, list: &List) -> TokenStream {
        items(self, list, |place| self.place(place))
    }

    /// The tuple that a guard holds.
    pub(super) fn borrows(&self, guard: &Guard) -> TokenStream {
        let borrows = guard.variables.iter().map(|&variable| {
            let (place, span) = (self.place(&self.model.whole(variable)), near(self.model[variable].name.span()));
            match self.model[variable].is_mut {
                true => quote_spanned!(span=> &mut #place),
                false => quote_spanned!(span=> #place.omp_access().into_reference()),
            }
        });
        quote!((#(#borrows,)*))
    }

    /// A guard's lists, for the guard itself, which has its tuple in `roots`.
    pub(super) fn guards_lists(&self, guard: &Guard, roots: &Ident) -> Vec<TokenStream> {
        let place = |place @ Place { members, .. }: &Place| match guard
            .variables
            .iter()
            .position(|&it| it == place.variable)
            .map(syn::Index::from)
        {
            Some(index) if members.is_empty() => quote!(__omp::Relend::relend(&mut #roots.#index)),
            Some(index) => quote!(#roots.#index #(.#members)*),
            None if self.model[place.variable].is_global() => self.by_name(place),
            None => self.place(place),
        };
        guard.lists.iter().map(|list| items(self, list, place)).collect()
    }

    /// Has the code from here on use a guard's variables through `roots`, which is its tuple.
    pub(super) fn loans(&mut self, guard: &Guard, roots: TokenStream) -> TokenStream {
        let mut loans = TokenStream::new();
        for (index, &variable) in guard.variables.iter().enumerate().filter(|(_, it)| guard.lent.contains(it)) {
            let (loan, index) = (hidden(format_args!("loan_{}", variable.number())), syn::Index::from(index));
            let star = self.model[variable].is_mut.then(|| quote!(*));
            loans.extend(quote!(let #loan = __omp::Relend::relend(&mut #roots.#index);));
            loans.extend(self.redirect(variable, Storage::At(quote!(#star #loan))));
        }
        loans
    }
}

fn items(emitter: &Emitter, List { borrows, entries }: &List, named: impl Fn(&Place) -> TokenStream) -> TokenStream {
    let (list, names) =
        (hidden("list"), |number| ["item", "writable"].map(|what| hidden(format_args!("{what}_{number}"))));
    let borrows = borrows.iter().enumerate().map(|(number, (place, borrow))| {
        let ([item, writable], span, mut named) = (names(number), near(place.span()), named(place));
        if emitter.model[place.variable].holds == Holds::Address {
            // The user's own `unsafe` must allow this.
            let sections =
                entries.iter().filter(|(entry, ..)| entry.place == *place).filter_map(|(entry, ..)| entry.section);
            let sections: Vec<_> = sections.map(|section| section_name(section.number)).collect();
            if !sections.is_empty() {
                named = quote_spanned!(place.span()=> (*__omp::Address::elements(#named, &[#(#sections),*])));
            }
        }
        let place = named;
        let access = match borrow {
            // Only a `static mut` makes the shared borrow unsafe, and then the user's code says `unsafe`.
            Borrow::Static => {
                return quote_spanned! {span=>
                    #[allow(static_mut_refs)]
                    let #item = (&#place, &raw const #place).1;
                    let (#item, #writable) = unsafe { __omp::Exclusive::of_static(#item) };
                };
            }
            Borrow::Exclusive => quote_spanned!(span=> __omp::ExclusiveAccess::omp_access(#place.omp_reborrow())),
            Borrow::Widest => quote_spanned!(span=> #place.omp_access()),
            Borrow::Shared => quote_spanned!(span=> __omp::SharedAccess::omp_access(&#place)),
        };
        quote!(#[allow(static_mut_refs)] let (#item, #writable) = (#access, true);)
    });
    let additions = entries.iter().map(|(entry, borrow, must_write)| {
        let Entry { place, text, kind, explicit: _, always, present, mapper, section, rows, is_used_whole } = entry;
        let ([item, writable], copies_back, deletes) = (names(*borrow), kind.copies_back(), *kind == MapType::Delete);
        let (motion, mapper) = (motion(kind.copies_in(), quote!(#copies_back & #writable)), mapper_type(*mapper));
        let clause = quote! {
            __omp::Clause { name: #text, motion: #motion, always: #always, present: #present, delete: #deletes }
        };
        let check = (rows.is_some() || *is_used_whole).then(|| {
            let outer = section.map_or(quote!(__omp::Section::ALL), |it| section_name(it.number).into_token_stream());
            let extents = rows.map(|it| rows_name(it.number)).map_or(outer.clone(), |rows| quote!((#outer, #rows)));
            quote_spanned!(near(place.span())=> #list.without_gaps(&#item, #extents, #is_used_whole, #clause);)
        });
        let is_static = matches!(emitter.model[place.variable].origin, Origin::Static(_));
        let of_static = (is_static && *must_write).then(|| quote!(#list.require_declared(&#item, #clause);));
        let list = emitter.listed(entry, &item, *must_write).lend(&list, place.span());
        let addition = match section.map(|section| section_name(section.number)) {
            Some(section) => quote_spanned! {near(place.span())=>
                #list.section::<#mapper, #must_write, _, _, _>(&#item, #section, #clause);
            },
            None => quote_spanned!(near(place.span())=> #list.whole::<#mapper, #must_write, _, _>(&#item, #clause);),
        };
        quote!(#check #of_static #addition)
    });
    quote!({
        #(#borrows)*
        #[allow(unused_mut)]
        let mut #list = <__omp::List as ::core::default::Default>::default();
        #(#additions)*
        #list
    })
}
