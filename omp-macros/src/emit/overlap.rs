//! What a launch is told, so that it can run its loop in chunks.

use proc_macro2::TokenStream;
use quote::quote;

use super::Emitter;
use super::accesses::handle;
use super::arguments::Arguments;
use super::loops::space_names;
use super::proof::Symbols;
use super::tokens::{all, hidden};
use crate::plan::captures::Captures;
use crate::plan::overlap::{Handover, Sweeps};

impl Emitter<'_> {
    /// It precedes the region's `map` clauses.
    pub(super) fn handover(&self, Handover { must_be_plain }: &Handover) -> TokenStream {
        let is_plain = |place| {
            let place = self.place(place);
            let probe = quote!((&__omp::probe::Probe(&#place)));
            quote!((#probe.omp_is_plain() | #probe.omp_is_plain_row()))
        };
        let (region, are_plain) = (hidden("region"), all(must_be_plain.iter().map(is_plain)));
        quote!(if #are_plain { unsafe { #region.leave_copies_to_launch() }; })
    }

    /// It follows the launch's nest.
    pub(super) fn sweeps(&self, sweeps: &Sweeps, captures: &Captures, arguments: &mut Arguments) -> TokenStream {
        let ([launch, nest], outermost) = (["launch", "nest"].map(hidden), &space_names(1)[0]);
        let indexed = sweeps.indexed.iter().map(|(capture, indices)| {
            let (handle, forms) = (handle(captures, *capture), indices.iter().map(|it| Symbols(captures).form(it)));
            (&captures.all[*capture].place, quote!(#nest.sweep(&[#(#forms),*], #handle.omp_bounds(0))))
        });
        let iterated = sweeps.iterated.iter().map(|&it| (it, quote!(::core::option::Option::Some(__omp::Sweep::EACH))));
        let rows = indexed.chain(iterated).enumerate().map(|(number, (place, sweep))| {
            let name = place.to_string();
            if place.is_variable() && self.model[place.variable].shows.is_row() {
                return quote!((#name, #sweep));
            }
            // The elements of any other type need not lie in the order of their indices.
            let (is_row, place) = (hidden(format_args!("is_row_{number}")), self.place(place));
            arguments.first.extend(quote!(let #is_row = (&__omp::probe::Probe(&#place)).omp_is_sealed();));
            quote!((#name, #sweep.filter(|_| #is_row)))
        });
        quote! {
            if #launch.has_large_copies() {
                #launch.sweeps(__omp::Space::len(&#outermost), &[#(#rows),*]);
            }
        }
    }
}
