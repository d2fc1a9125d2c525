//! Loops: their headers as the runtime's spaces, and their variables as axes.

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::{Ident, Lifetime};

use super::Emitter;
use super::admission::Passing;
use super::arguments::Arguments;
use super::proof::Symbols;
use super::tokens::{hidden, mapper_type, near};
use crate::check::{Construct, Loop, Need, Nest, Source, Space};
use crate::parse::Schedule;
use crate::parse::print::{self, Print};
use crate::parse::tree::{Expr, ForLoop, Kind};
use crate::plan::access::{InnerLoop, LoopSite, range_of};
use crate::plan::captures::Captures;
use crate::plan::launch::Row;
use crate::plan::tasks::GuardSite;

pub(super) fn space_names(count: usize) -> Vec<Ident> {
    (0..count).map(|depth| hidden(format_args!("space_{depth}"))).collect()
}

pub(super) fn item_names(count: usize) -> Vec<Ident> {
    (0..count).map(|depth| hidden(format_args!("element_{depth}"))).collect()
}

/// The product of so many spaces, and the pattern of its items.
pub(super) fn product(count: usize) -> (TokenStream, TokenStream) {
    let fold = |names: Vec<Ident>, pair: fn(TokenStream, TokenStream) -> TokenStream| {
        names.iter().map(ToTokens::to_token_stream).reduce(pair).expect("there is a loop")
    };
    (
        fold(space_names(count), |outer, inner| quote!(__omp::Space::times(#outer, #inner))),
        fold(item_names(count), |outer, inner| quote!((#outer, #inner))),
    )
}

pub(super) fn chunk(schedule: Option<(Span, &Schedule)>, value: impl FnOnce(&Expr) -> TokenStream) -> TokenStream {
    match schedule {
        None | Some((_, Schedule::Auto)) => quote!(__omp::Chunk::Any),
        Some((_, Schedule::Runtime)) => quote!(__omp::Chunk::of_schedule(__omp::get_schedule())),
        Some((_, Schedule::Even)) => quote!(__omp::Chunk::Even),
        Some((_, Schedule::Chunks(len))) => {
            let len = value(len);
            quote!(__omp::Chunk::Of(__omp::Integer::exact(#len)))
        }
    }
}

/// Declares the axis of a construct's own loop at this depth, if its proof uses that.
pub(super) fn own_axis(captures: &Captures, depth: usize, value: impl ToTokens) -> Option<TokenStream> {
    let axis = Symbols(captures).axis(depth);
    captures.proof.axes.contains(&depth).then(|| quote!(let #axis = __omp::Integer::wrapped(#value);))
}

/// How the type of `source` has it become a window.
fn way_for(source: &TokenStream, need: Need, span: Span) -> TokenStream {
    let probe = if need == Need::SharedIfArray { quote!(omp_source_or_ranges) } else { quote!(omp_source) };
    quote_spanned!(span=> (&__omp::probe::Probe(&#source)).#probe())
}

/// Makes the window on a row or an array.
pub(super) type Windows<'w, 'a> = &'w mut dyn FnMut(&mut Emitter<'a>, &'a Expr, Need) -> TokenStream;

impl<'a> Emitter<'a> {
    pub(super) fn space(&mut self, space: &Space<'a>, window: Windows<'_, 'a>) -> TokenStream {
        match *space {
            Space::Range(range) => {
                let from_zero =
                    matches!(&range.kind, Kind::Range { start: Some(start), .. } if start.as_integer() == Some(0));
                let value = self.expr(range);
                quote_spanned!(near(range.span())=> __omp::count::<#from_zero, _>(#value))
            }
            Space::Counted(range) => {
                let (span, value) = (near(range.span()), self.expr(range));
                let value = if self.model.place(range).is_some() {
                    quote_spanned!(span=> ::core::clone::Clone::clone(&#value))
                } else {
                    value
                };
                quote_spanned!(span=> __omp::count::<false, _>(#value))
            }
            Space::Parts(source, ref method, arguments) => self.parts(source, method, arguments, window),
            Space::LanesOrCounted(source, ref method, call) => self.parts(source, method, [call], window),
            Space::Zip(ref first, ref second) => {
                let (first, second) = (self.space(first, window), self.space(second, window));
                quote!(__omp::Space::zip(#first, #second))
            }
            Space::Adapted(ref inner, adapter, count) => {
                let (inner, count, adapter) = (
                    self.space(inner, window),
                    self.list(count),
                    Ident::new(&adapter.to_string(), near(adapter.span())),
                );
                quote_spanned!(adapter.span()=> __omp::Space::#adapter(#inner #(, #count)*))
            }
        }
    }

    fn parts(
        &mut self,
        Source { row, need, slice }: Source<'a>,
        method: &Ident,
        arguments: impl IntoIterator<Item = &'a Expr>,
        window: Windows<'_, 'a>,
    ) -> TokenStream {
        let (window, slice, arguments) = (window(self, row, need), self.list(slice), self.list(arguments));
        let method = Ident::new(&method.to_string(), near(method.span()));
        quote_spanned!(near(row.span())=> #window #(.slice(#slice))* .#method(#(#arguments),*))
    }

    /// A window on a row or an array that is on the device already.
    pub(super) fn window_here(&mut self, row: &Expr, need: Need) -> TokenStream {
        let (span, row, source) = (near(row.span()), self.expr(row), hidden("source"));
        let way = way_for(&quote!(*#source), need, span);
        match need {
            Need::Exclusive => quote_spanned!(span=> (match #row.omp_reborrow() { #source => #way.here_mut(#source) })),
            Need::Shared | Need::SharedIfArray => {
                quote_spanned!(span=> (match &#row { #source => #way.here(#source) }))
            }
        }
    }

    pub(super) fn window_through_launch(
        &mut self,
        Row { place, range, transfer }: &Row,
        need: Need,
        (number, span): (usize, Span),
        arguments: &mut Arguments,
    ) -> TokenStream {
        let ([launch, section, item], span) = (["launch", "section", "item"].map(hidden), near(span));
        let named = self.source(place, transfer, need == Need::Exclusive, arguments);
        let (rule, mapper) = (self.rule(place, transfer.rules), mapper_type(transfer.mapper));
        let (suffix, source) = match need {
            Need::Exclusive => ("_mut", quote_spanned!(span=> #named.omp_reborrow())),
            Need::Shared | Need::SharedIfArray => ("", quote_spanned!(span=> &#named)),
        };
        let [window, across] = ["window", "across"].map(|method| format_ident!("{method}{suffix}"));
        let passing = Passing::Indexed { writes: need == Need::Exclusive };
        let shows_row = place.is_variable() && self.model[place.variable].shows.is_row();
        if need != Need::SharedIfArray && (shows_row || range.is_some()) {
            let launch = self.passed(place, &named, transfer, passing).lend(&launch, span);
            let selected = range.map_or(quote!(..), |it| self.expr(it));
            return quote_spanned!(span=> {
                let (#section, #item) = (__omp::Section::new(#selected, 1), #rule);
                #launch.#window::<#mapper, _>(#source, #section, #item).narrow(#section)
            });
        }
        let (room, way) = (hidden(format_args!("room_{number}")), way_for(&named, need, span));
        let elements = quote_spanned!(span=> *#way.stand_in(&#named));
        let admitted = self.passed(place, &elements, transfer, passing).pass(way.clone(), span);
        arguments.before.extend(quote_spanned!(span=> let mut #room = #way.room();));
        quote_spanned!(span=> {
            let #item = #rule;
            #admitted.#across::<#mapper, _>(&mut #launch, #source, #item, &mut #room)
        })
    }

    /// The axes that proofs have made of a loop in a body.
    pub(super) fn axes_at(&self, site: LoopSite) -> Vec<(Symbols<'a, 'a>, &'a InnerLoop<'a>)> {
        let of = |captures: &'a Captures<'a>| {
            captures.proof.loops(&captures.analysis).map(move |each| (Symbols(captures), each))
        };
        self.kernels.iter().copied().flat_map(of).filter(|(_, each)| each.at == site).collect()
    }

    /// A pattern, and a value for it: what `make` gives for a header, with whether its range is as analysed.
    pub(super) fn checked(
        &mut self,
        name: &Ident,
        header: &Expr,
        make: impl FnOnce(&mut Self) -> TokenStream,
    ) -> [TokenStream; 2] {
        let axes = self.axes_at(LoopSite::For(header.id));
        if axes.is_empty() {
            return [quote!(#name), make(self)];
        }
        let (range, written) = (hidden("range"), range_of(header));
        let (value, made) = (self.expr(written), self.substituting([(written, quote!(#range))], make));
        let names: Vec<_> = axes.iter().map(|(symbols, each)| symbols.is_within(each.axis)).collect();
        let checks = axes.iter().map(|(symbols, each)| symbols.check_range(each, &range));
        [quote!((#name, #(#names),*)), quote!({ let #range = #value; #(let #names = #checks;)* (#made, #(#names),*) })]
    }

    pub(super) fn substituting<'e, R>(
        &mut self,
        pairs: impl IntoIterator<Item = (&'e Expr, TokenStream)>,
        emit: impl FnOnce(&mut Self) -> R,
    ) -> R {
        let outer: Vec<_> =
            pairs.into_iter().map(|(expr, tokens)| (expr.id, self.substitutions.insert(expr.id, tokens))).collect();
        let emitted = emit(self);
        for (id, outer) in outer {
            match outer {
                Some(tokens) => self.substitutions.insert(id, tokens),
                None => self.substitutions.remove(&id),
            };
        }
        emitted
    }

    /// Declares the axes of an inner loop, from the loop's own item, which no name of the user's can hide.
    pub(super) fn inner_axes(&self, header: &Expr, item: &Ident) -> TokenStream {
        let ranges = self.axes_at(LoopSite::For(header.id)).into_iter().map(|(it, each)| it.bind(each, &quote!(#item)));
        let counts = self.axes_at(LoopSite::Count(header.id)).into_iter();
        ranges.chain(counts.map(|(symbols, each)| symbols.bind_and_check(each, &quote!(#item.0)))).collect()
    }

    /// Declares the axes that are the numbers of a loop's team and thread.
    pub(super) fn identities(&self, construct: &Construct) -> TokenStream {
        let sites = [
            (LoopSite::Teams(construct.id), quote!(__omp::get_team_num())),
            (LoopSite::Threads(construct.id), quote!(__omp::get_thread_num())),
        ];
        let bind = |(site, number)| {
            self.axes_at(site).into_iter().map(move |(symbols, each)| symbols.bind_and_check(each, &number))
        };
        sites.into_iter().flat_map(bind).collect()
    }

    /// A `for` that one thread runs, if there is more to it than the user has written.
    pub(super) fn serial_loop(
        &mut self,
        expr: &Expr,
        ForLoop { label, pattern, header, body }: &ForLoop,
    ) -> Option<TokenStream> {
        let (pattern, [items, item]) = (&pattern.syntax, ["items", "item"].map(hidden));
        if let Some(guard) = self.plan.guards.get(&GuardSite::Loop(expr.id)) {
            let (header, (landing, held)) = (self.expr(header), self.hold(guard, |this| this.block(body)));
            return Some(quote!({ #landing #label for #pattern in #header { #held } }));
        }
        let (prologue, axes) = (self.prologues.get(&header.id).cloned(), self.inner_axes(header, &item));
        if prologue.is_none() && axes.is_empty() {
            return None;
        }
        let ([names, values], body) = (self.iterator(&items, header), self.block(body));
        Some(quote! {
            match (#values) { #names => #label for #item in #items { #axes #prologue let #pattern = #item; #body } }
        })
    }

    /// As [`checked`](Self::checked), for a header that runs as it is written.
    pub(super) fn iterator(&mut self, name: &Ident, header: &Expr) -> [TokenStream; 2] {
        let is_axis = !self.axes_at(LoopSite::For(header.id)).is_empty();
        self.checked(name, header, |this| if is_axis { this.adapted(header) } else { this.expr(header) })
    }

    /// A range with its adapters, which must be the language's own.
    fn adapted(&mut self, header: &Expr) -> TokenStream {
        let Kind::Method { receiver, name, arguments, .. } = &header.bare().kind else {
            return self.expr(header.bare());
        };
        let (range, arguments) = (self.adapted(receiver), self.list(arguments));
        quote_spanned!(name.span()=> ::core::iter::Iterator::#name(#range #(, #arguments)*))
    }

    /// Declares the spaces of a construct's loops, each as `wrap` makes it of its header and its value.
    pub(super) fn spaces_here(
        &mut self,
        loops: &[Loop<'a>],
        wrap: impl Fn(&mut Self, &Expr, TokenStream) -> TokenStream,
    ) -> TokenStream {
        let declare = |(each, name): (&Loop<'a>, Ident)| {
            let [names, values] =
                self.checked(&name, each.header, |this| this.space(&each.space, &mut Self::window_here));
            let values = wrap(self, each.header, values);
            quote!(let #names = #values;)
        };
        loops.iter().zip(space_names(loops.len())).map(declare).collect()
    }

    /// Declares the axes of a nest's items. `own` has the construct's captures, if it has any.
    pub(super) fn axes(&self, nest: &Nest, own: Option<&Captures>) -> TokenStream {
        let mut axes = TokenStream::new();
        for (depth, (each, item)) in nest.loops.iter().zip(item_names(nest.loops.len())).enumerate() {
            if let Some((captures, counter)) = own.zip(each.counter) {
                let firsts = std::iter::repeat_n(syn::Index::from(0), counter.depth);
                axes.extend(own_axis(captures, depth, quote!(#item #(.#firsts)*)));
            }
            for axis in 0..nest.coordinates().len() {
                let part = syn::Index::from(axis);
                axes.extend(own.and_then(|captures| own_axis(captures, axis, quote!(#item.0.#part))));
            }
            axes.extend(self.inner_axes(each.header, &item));
        }
        axes
    }

    /// `body`, as a block that each `continue` of the nest ends.
    pub(super) fn continued(
        &mut self,
        nest: Option<&Nest>,
        body: impl FnOnce(&mut Self) -> TokenStream,
    ) -> TokenStream {
        let (end, continues) =
            (Lifetime::new("'__omp_iteration", Span::mixed_site()), nest.map_or(&[][..], |nest| &nest.continues));
        self.substitutions.extend(continues.iter().map(|&jump| (jump, quote!(break #end))));
        let (label, body) = (continues.first().map(|_| quote!(#end:)), body(self));
        quote!(#label #body;)
    }

    /// What one thread runs for one item of a construct, or of its block.
    pub(super) fn thread_code(&mut self, construct: &Construct<'a>, own: Option<&Captures>) -> TokenStream {
        let Some(nest) = &construct.nest else { return self.continued(None, |this| this.body(construct)) };
        let mut code = self.axes(nest, own);
        for (each, item) in nest.loops.iter().zip(item_names(nest.loops.len())) {
            let (lets, pattern) = (self.statements(each.lets), &each.pattern.syntax);
            code.extend(quote!(#lets let #pattern = #item;));
        }
        code.extend(self.continued(Some(nest), |this| match &construct.phases {
            Some(phases) if !construct.works_in_place() => {
                let iteration = super::privates::iteration(construct);
                let [input, scan] = [phases.input, phases.scan].map(|phase| this.statements(phase));
                print::delimited(
                    proc_macro2::Delimiter::Brace,
                    near(construct.span()),
                    quote!(if #iteration.is_input { #input } else { #scan }),
                )
            }
            _ => this.block(nest.body),
        }));
        code
    }
}
