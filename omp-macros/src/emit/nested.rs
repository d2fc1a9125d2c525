//! A directive of the host's in one of the host's parallel constructs, which lends it what it names.

use proc_macro2::TokenStream;
use quote::{format_ident, quote, quote_spanned};
use syn::Ident;

use super::accesses::handle;
use super::tokens::{hidden, near};
use super::{Emitter, Storage};
use crate::check::{Construct, Map};
use crate::parse::print::Print;
use crate::parse::tree::{Expr, Kind};
use crate::plan::captures::View;

impl<'a> Emitter<'a> {
    /// What `emit` gives for `construct`, after the loans that this needs, if any.
    pub(super) fn if_nested(
        &mut self,
        construct: &Construct,
        emit: impl FnOnce(&mut Self) -> TokenStream,
    ) -> TokenStream {
        if self.kernels.is_empty() || !construct.is_host_directive() {
            return emit(self);
        }
        self.scoped(|this| {
            let (mut loans, mut lent) = (TokenStream::new(), Vec::new());
            for captures in &this.kernels {
                let accesses = captures.analysis.accesses.iter().enumerate();
                for (number, access) in accesses.filter(|(_, it)| it.context.constructs.last() == Some(&construct.id)) {
                    let (Some(capture), Some(view)) = (captures.capture_of(number), this.access(access.id, &access.place)) else { continue };
                    let loan = hidden(format_args!("lent_{}_{}", construct.id.0, lent.len()));
                    let mutability = captures.served[number].writes.then(|| quote!(mut));
                    loans.extend(quote_spanned!(near(access.place.span())=> #[allow(unused)] let mut #loan = &#mutability #view;));
                    // What threads also index is seen as a slice, and a reference must stand for that.
                    lent.push((access.place.clone(), if capture.view == View::Cells { quote!(#loan) } else { quote!(*#loan) }));
                }
            }
            for (map, section) in construct.confined_rows(this.model) {
                let loan = hidden(format_args!("lent_{}_{}", construct.id.0, lent.len()));
                if let Some(making) = this.part(&loan, map, section) {
                    loans.extend(making);
                    lent.push((map.item.place.clone(), quote!(#loan)));
                }
            }
            for (place, _) in &lent {
                let parts = lent.iter().filter(|(part, _)| part.variable == place.variable);
                this.storage.insert(place.variable, Storage::Lent(parts.cloned().collect()));
            }
            let kernels = std::mem::take(&mut this.kernels);
            let statements = emit(this);
            this.kernels = kernels;

            quote!(#loans #statements)
        })
    }

    /// Declares `loan` as the `section` that `map` names, if a parallel construct serves that.
    fn part(&mut self, loan: &Ident, map: &Map, section: &Expr) -> Option<TokenStream> {
        let Kind::Index(row, index) = &section.kind else { return None };
        let (captures, number) = self.kernels.iter().find_map(|&it| Some((it, it.served_access(row.id)?)))?;
        let (served, [range, len, elements]) =
            (&captures.served[number], ["range", "len", "elements"].map(|what| format_ident!("{loan}_{what}")));
        let (row, value, mutability) =
            (handle(captures, served.capture?), self.expr(index), served.writes.then(|| quote!(mut)));
        // The directive must map the very section that was checked.
        let same = quote!(::core::clone::Clone::clone(&#range));
        self.substitutions.insert(map.item.syntax.section[0].range.id, same.clone());
        let place = self.substituting([(&**index, same.clone())], |this| this.expr(section));
        let (borrowed, bounds) = match (&index.bare().kind, served.writes) {
            (Kind::Range { .. }, _) => (quote!(&#mutability #place), same),
            (_, true) => (quote!(::core::slice::from_mut(&mut #place)), quote!(#range..)),
            (_, false) => (quote!(::core::slice::from_ref(&#place)), quote!(#range..)),
        };
        let window = if served.writes { quote!(window_mut) } else { quote!(window) };
        Some(quote_spanned! {near(section.span())=>
            let (#range, #len) = (#value, #row.len());
            let #mutability #elements = __omp::#window(#borrowed).placed(#bounds, #len);
            #[allow(unused_mut)]
            let mut #loan = &#mutability #elements;
        })
    }
}
