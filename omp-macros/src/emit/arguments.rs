//! The code that makes a body's handles.

use proc_macro2::{Span, TokenStream};
use quote::{quote, quote_spanned};
use syn::Ident;

use super::Emitter;
use super::accesses::handle;
use super::admission::Passing;
use super::lists::section_name;
use super::tokens::{hidden, mapper_type, motion, near, variant};
use crate::check::Place;
use crate::plan::access::Level;
use crate::plan::captures::{Capture, Captures, Keeping, View};
use crate::plan::mapping::{Extent, Rule, RuleKind, Rules, Transfer};

/// A closure needs no clause, whatever `defaultmap` says.
const CALLEE: Rules = {
    let rule = Some(Rule { kind: RuleKind::Variable, copies_in: true, copies_back: true, must_be_present: false });
    Rules { scalar: rule, aggregate: rule }
};

/// The statements around a launch that give it its arguments.
#[derive(Default)]
pub(super) struct Arguments {
    /// Before anything is borrowed.
    pub first: TokenStream,
    /// Before the launch takes the region.
    pub before: TokenStream,
    pub making: TokenStream,
    pub after: TokenStream,
    pub handles: Vec<Ident>,
    /// How many views of device addresses there are.
    views: usize,
}

pub(super) fn extent(section: Option<Extent>) -> TokenStream {
    match section {
        Some(Extent::Listed(number)) => quote::ToTokens::into_token_stream(section_name(number)),
        Some(Extent::Present) | None => quote!(__omp::Section::ALL),
    }
}

/// Whether threads share a variable as a row or as something strided, and by how many indices at once.
pub(super) fn indexing(captures: &Captures, capture: usize, source: &TokenStream) -> (TokenStream, usize) {
    let span = near(captures.all[capture].place.span());
    match captures.rank(capture) {
        Some(rank) => (quote_spanned!(span=> __omp::probe::AsWhole), rank),
        None => (quote_spanned!(span=> (&__omp::probe::Probe(&#source)).omp_indexing()), 1),
    }
}

/// The handle of a variable that is called. The types tell a closure from a function pointer.
fn callee(source: &TokenStream, span: Span) -> TokenStream {
    let [launch, item, holding] = ["launch", "item", "holding"].map(hidden);
    quote_spanned!(span=> {
        let #holding = (&__omp::probe::Probe(&#source)).omp_holding();
        let __omp_value = #holding.value(&#source);
        let __omp_passage = #launch.passage((&__omp::probe::Probe(__omp_value)).omp_passage());
        __omp_passage.callee(&mut #launch, &#source, (#holding, __omp_value), #item)
    })
}

impl Emitter<'_> {
    /// The runtime's `Item` for a place.
    pub(super) fn rule(&self, place: &Place, Rules { scalar, aggregate }: Rules) -> TokenStream {
        let (name, span) = (place.to_string(), near(place.span()));
        let item = |Rule { kind, copies_in, copies_back, must_be_present }: Rule| {
            let (kind, motion) = (variant(kind), motion(copies_in, copies_back));
            let clause = quote!(__omp::Clause { present: #must_be_present, ..__omp::Clause::new(#name, #motion) });
            quote!(__omp::Item { rule: __omp::Rule::#kind, clause: #clause })
        };
        let place = self.place(place);
        let category = quote_spanned!(span=> (&__omp::probe::Probe(&#place)).omp_category());
        match (scalar.map(item), aggregate.map(item)) {
            (Some(only), _) if scalar == aggregate => only,
            (Some(scalar), Some(aggregate)) => quote!(if #category.is_scalar() { #scalar } else { #aggregate }),
            (scalar, aggregate) => {
                let bars_scalars = scalar.is_none();
                quote_spanned! {span=>
                    { __omp::probe::require_not_barred::<#bars_scalars>(#category); #scalar #aggregate }
                }
            }
        }
    }

    /// What a launch takes for a place: the place, or for a device address its view.
    pub(super) fn source(
        &self,
        place: &Place,
        transfer: &Transfer,
        writes: bool,
        arguments: &mut Arguments,
    ) -> TokenStream {
        let (span, text, named) = (near(place.span()), place.to_string(), self.place(place));
        if !transfer.is_on_device {
            return named;
        }
        arguments.views += 1;
        let (region, [source, view]) =
            (hidden("region"), ["source", "view"].map(|what| hidden(format_args!("{what}_{}", arguments.views))));
        let borrow = match (transfer.is_translated, writes) {
            (true, _) => {
                let section = extent(transfer.section);
                quote_spanned!(span=> &#region.translate(#named, #section, #text))
            }
            (false, true) => quote_spanned!(span=> &#named.omp_to_write()),
            (false, false) => quote_spanned!(span=> &#named),
        };
        arguments.before.extend(quote_spanned! {span=>
            let #source = #borrow;
            #[allow(unused_mut)]
            let mut #view = #region.view::<#writes, _>(#source, #text);
        });
        arguments.after.extend(quote!(let _ = &#source;));
        quote!(#view)
    }

    /// Makes the handles through a launch.
    pub(super) fn arguments(&self, captures: &Captures, arguments: &mut Arguments) {
        let [launch, item] = ["launch", "item"].map(hidden);
        for (index, Capture { place, view, transfer, keeping, is_reborrowed, is_address, .. }) in
            captures.all.iter().enumerate()
        {
            let (handle, span) = (handle(captures, index), near(place.span()));
            let mut source = self.source(place, transfer, view.writes(), arguments);
            if *is_address {
                let shared = hidden(format_args!("address_{index}"));
                arguments.making.extend(quote_spanned!(span=> let #shared = __omp::SharedAddress::new(#source);));
                source = quote!(#shared);
            }
            let rule = self.rule(place, if *view == View::Callable { CALLEE } else { transfer.rules });
            arguments.making.extend(quote!(let #item = #rule;));
            let may_be_closure = place.is_variable() && self.model[place.variable].is_called;
            let mut passed = source.clone();
            if *is_reborrowed {
                let reborrowed = hidden(format_args!("reborrowed_{index}"));
                arguments.making.extend(quote_spanned!(span=> let mut #reborrowed = #source.omp_reborrow();));
                passed = quote!(#reborrowed);
            }
            let admission = self.passed(place, &passed, transfer, Passing::of(captures, index));
            let admitted = admission.lend(&launch, span);
            let exclusive = quote_spanned!(span=> &mut #passed);
            let (mapper, section) = (mapper_type(transfer.mapper), extent(transfer.section));
            let probe = admission.pass(quote_spanned!(span=> &__omp::probe::Probe(&#source)), span);
            let whole = |method, mode, variable| {
                quote_spanned! {span=>
                    #admitted.#method::<#mapper, { __omp::mode::#mode }, _>(#variable, #item)
                }
            };
            let window_mut =
                quote_spanned!(span=> #admitted.window_mut::<#mapper, _>(#source.omp_reborrow(), #section, #item));
            let making = match (view, keeping, transfer.section) {
                (View::Callable, ..) => callee(&source, span),
                (View::Read, ..) if may_be_closure => callee(&source, span),
                (View::Read, Keeping::Copy, _) => {
                    whole(quote_spanned!(span=> read), quote!(READ_COPY), quote_spanned!(span=> &#source))
                }
                (View::Read, ..) if captures.level == Level::Serial && self.model[place.variable].is_located => {
                    whole(quote_spanned!(span=> read), quote!(READ_IN_PLACE), quote_spanned!(span=> &#source))
                }
                (View::Read, ..) => whole(quote_spanned!(span=> read), quote!(READ), quote_spanned!(span=> &#source)),
                (View::Write, Keeping::Kept, _) => whole(quote_spanned!(span=> write), quote!(WRITE), exclusive),
                (View::Write, Keeping::Copy | Keeping::UnlessScalar, _) => {
                    whole(quote_spanned!(span=> write), quote!(WRITE_UNLESS_SCALAR), exclusive)
                }
                (View::Write, Keeping::Unlisted(assignment), _) => {
                    let check = assignment.map(|at| {
                        quote_spanned! {near(at)=>
                            __omp::probe::require_kept((&__omp::probe::Probe(&#source)).omp_category());
                        }
                    });
                    arguments
                        .before
                        .extend(check.zip(*assignment).map(|(check, at)| super::tokens::relocated(check, at)));
                    quote_spanned! {span=>
                        #probe.omp_category().unlisted::<#mapper, _, _>(&mut #launch, #exclusive, #item)
                    }
                }
                (View::Guarded, ..) => quote_spanned!(span=> #admitted.lend::<#mapper, _>(#exclusive, #item)),
                (View::Window, _, None) => {
                    quote_spanned!(span=> #probe.omp_indexing().read::<#mapper, _, _>(&mut #launch, &#source, #item))
                }
                (View::Window, _, Some(_)) => {
                    quote_spanned!(span=> #admitted.window::<#mapper, _>(&#source, #section, #item))
                }
                (View::WindowMut, _, None) => {
                    quote_spanned! {span=>
                        #probe.omp_indexing().write::<#mapper, _, _>(&mut #launch, #source.omp_reborrow(), #item)
                    }
                }
                (View::WindowMut, _, Some(_)) => window_mut,
                (View::Cells, _, Some(_)) => quote_spanned!(span=> __omp::Cells::new(#window_mut)),
                (View::Cells, _, None) => {
                    let (indexing, rank) = indexing(captures, index, &source);
                    let indexing = admission.pass(indexing, span);
                    quote_spanned!(span=> #indexing.share::<#mapper, #rank, _, _>(&mut #launch, #source.omp_reborrow(), #item))
                }
            };
            arguments.making.extend(Self::widths(captures, index, &source));
            arguments.making.extend(quote!(let #handle = #making;));
            arguments.handles.push(handle);
        }
    }

    /// The witnesses for the variables that a kernel has captured.
    pub(super) fn witnesses(&mut self, captures: &Captures) -> TokenStream {
        let mut variables: Vec<_> = captures.all.iter().map(|capture| capture.place.variable).collect();
        variables.sort_unstable();
        variables.dedup();
        variables.into_iter().filter_map(|variable| self.witness(variable)).collect()
    }
}
