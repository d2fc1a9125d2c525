//! The code with which the host tries the calls in a body's indices.

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::Ident;

use super::Emitter;
use super::loops::space_names;
use super::tokens::{all, hidden, near};
use crate::check::VariableId;
use crate::parse::print::Print;
use crate::parse::tree::{Expr, Kind};
use crate::plan::access::{Definition, Guess, MOST_LOOPS};
use crate::plan::captures::Captures;

/// The variables that hold a construct's guesses, in the launch and in the body.
pub(super) fn guess_names(captures: &Captures) -> Vec<Ident> {
    captures.proof.guesses(&captures.analysis).into_iter().map(|guess| guess_name(captures, guess)).collect()
}

fn guess_name(captures: &Captures, guess: usize) -> Ident {
    hidden(format_args!("guess_{}_{guess}", captures.construct.id.0))
}

fn stand_in(variable: VariableId) -> Ident {
    hidden(format_args!("guessed_{}", variable.number()))
}

pub(super) fn guessed_term(captures: &Captures, guess: usize, axis: Option<usize>) -> TokenStream {
    let (name, axes) = (guess_name(captures, guess), captures.analysis.guesses[guess].axes());
    match axes.iter().position(|&it| Some(it) == axis).map(|position| MOST_LOOPS - axes.len() + position) {
        Some(slot) => quote!(#name.factor(#slot)),
        None => quote!(#name.offset()),
    }
}

impl Emitter<'_> {
    /// Declares the guesses. It follows the construct's spaces, and precedes its handles.
    pub(super) fn guesses(&mut self, captures: &Captures) -> TokenStream {
        let declare = |number: usize| {
            let (name, tested) = (guess_name(captures, number), self.tested(&captures.analysis.guesses[number]));
            quote!(let #name = __omp::Guess::or_wrong(#[inline(always)] || { #tested });)
        };
        captures.proof.guesses(&captures.analysis).into_iter().map(declare).collect()
    }

    /// The statements of a closure that gives an `Option<Guess>`.
    fn tested(&mut self, guess: &Guess) -> TokenStream {
        // Only plain values are sure to be what the device will see, and to stay so when a call is given them.
        let (mut gates, mut inputs) = (Vec::new(), Vec::new());
        for &(input, is_length) in &guess.inputs {
            let star = self.model.variable(input).filter(|&it| self.model[it].is_reference()).map(|_| quote!(*));
            let input = self.expr(input);
            let probe = quote!((&__omp::probe::Probe(&#star #input)));
            gates.push(if is_length { quote!(#probe.omp_is_sealed()) } else { quote!(#probe.omp_is_plain()) });
            let value =
                if is_length { quote!((&__omp::probe::Probe(&#probe.omp_length().wrapped.index()))) } else { probe };
            inputs.push(quote!(#value.omp_bytes()));
        }
        if let Kind::Call(callee, _) = &guess.call.kind
            && self.model.variable(callee).is_some()
        {
            let callee = self.expr(callee);
            let value = quote!((&__omp::probe::Probe(&#callee)).omp_holding().value(&#callee));
            gates.push(quote!(__omp::closure::holds_only_plain_values(#value)));
            inputs.push(quote!(::core::option::Option::None));
        }
        let gate = all(gates);
        let (mut loops, mut lines, mut numbers, mut counters) =
            (TokenStream::new(), Vec::new(), Vec::new(), Vec::new());
        for each in &guess.loops {
            let [line, number] = ["line", "number"].map(|what| hidden(format_args!("{what}_{}", each.axis)));
            let space = match each.range {
                Some(range) => {
                    let range = self.on_host(guess, range);
                    quote!(__omp::count::<false, _>(#range))
                }
                None => quote::ToTokens::into_token_stream(&space_names(each.axis + 1)[each.axis]),
            };
            // If a loop around it is empty, the body makes no call.
            let Some(counter) = each.counter.map(stand_in) else {
                loops.extend(quote!((__omp::Space::len(&#space) > 0).then_some(())?;));
                continue;
            };
            loops.extend(quote!(let #line = __omp::Line::of(&#space)?;));
            lines.push(quote!(#line.exact()?));
            counters.push(quote!(let #counter = #line.at(#number);));
            numbers.push(number);
        }
        let absent = vec![quote!(__omp::Line::ABSENT); MOST_LOOPS - lines.len()];
        let call = self.on_host(guess, guess.call);
        quote_spanned! {near(guess.call.span())=>
            (#gate).then_some(())?;
            #loops
            __omp::Guess::test([#(#absent,)* #(#lines),*], &[#(#inputs),*], #[inline(always)] |[.., #(#numbers),*]| {
                #(#counters)*
                (&__omp::probe::Probe(&#call)).omp_value()
            })
        }
    }

    /// `expr` after the `let`s that it needs, with the body's variables under names of their own.
    fn on_host(&mut self, guess: &Guess, expr: &Expr) -> TokenStream {
        let (mut needed, mut parts) = (std::collections::BTreeMap::new(), expr.all());
        let mut uses = Vec::new();
        while let Some(part) = parts.pop() {
            let Some(variable) = self.model.variable(part).filter(|_| part.bare().id == part.id) else { continue };
            let definition = guess.lets.get(&variable);
            if definition.is_some() || guess.loops.iter().any(|each| each.counter == Some(variable)) {
                uses.push((part, quote::ToTokens::into_token_stream(stand_in(variable))));
            }
            if let Some(definition) = definition.filter(|&it| needed.insert(variable, it).is_none()) {
                parts.extend(definition.value.all());
            }
        }
        self.substituting(uses, |this| {
            let lets = needed.into_iter().map(|(variable, Definition { written, value })| {
                let (name, written, value) = (stand_in(variable), written.iter(), this.expr(value));
                quote!(let #name #(: #written)* = #value;)
            });
            let (lets, value) = (lets.collect::<TokenStream>(), this.expr(expr));
            quote!({ #lets #value })
        })
    }
}
