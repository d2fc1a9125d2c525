//! Marked closures, which reach what they use through slots that a launch can point at a device.

use proc_macro2::{TokenStream, TokenTree};
use quote::{quote, quote_spanned};

use super::Emitter;
use super::tokens::{chain, hidden, in_place_of, link, near, relocated};
use crate::check::Use;
use crate::parse::print::Print;
use crate::parse::tree::{Expr, Kind};

impl Emitter<'_> {
    /// A block that ends in the closure, so that the closure's signature is inferred as it is without the mark.
    pub fn marked(&mut self, closure: &Expr, uses: &[Use]) -> TokenStream {
        let (Kind::Closure { head, is_move, body, .. }, [_, ..]) = (&closure.bare().kind, uses) else {
            return self.expr(closure);
        };
        let marked = hidden("marked");
        let rules = uses.iter().map(|used| {
            let (text, rule) =
                (used.place().text(), if used.is_variable() { quote!(Variable) } else { quote!(Implicit) });
            quote!((#text, __omp::Rule::#rule))
        });
        let rules = quote!(&[#(#rules),*]);
        let made = if *is_move { self.owning(rules, uses) } else { self.borrowing(rules, uses) };
        let views: Vec<_> = (0..uses.len())
            .map(|index| hidden(format_args!("{}_{index}", syn::ext::IdentExt::unraw(uses[index].name()))))
            .collect();
        let slots = (0..uses.len()).map(|index| link(quote!(#marked.slots()), index));
        let through_views = uses.iter().zip(&views).flat_map(|(used, view)| {
            used.places
                .iter()
                .map(move |&place| (place, in_place_of(place.span(), quote_spanned!(near(place.span())=> *#view))))
        });
        let body = self.substituting(through_views.collect::<Vec<_>>(), |this| this.expr(body));
        let head = if *is_move { head.clone() } else { moving(head.clone()) };
        quote_spanned!(near(closure.span())=> {
            let #marked = #made;
            #[inline(always)]
            #head { #(let #views = #slots.view();)* #body }
        })
    }

    fn borrowing(&mut self, rules: TokenStream, uses: &[Use]) -> TokenStream {
        let slots = self.slots(uses);
        quote!(__omp::closure::borrowing(#rules, #slots))
    }

    /// The closure owns each variable whole, since a field may lie behind a reference.
    fn owning(&mut self, rules: TokenStream, uses: &[Use]) -> TokenStream {
        let [values, borrow] = ["values", "borrow"].map(hidden);
        let is_first = |&(index, used): &(usize, &Use)| !uses[..index].iter().any(|it| it.has_variable_of(used));
        let owned: Vec<_> = uses.iter().enumerate().filter(is_first).map(|(_, used)| used).collect();
        let moved = chain(self.list(owned.iter().map(|used| used.place().root())));
        let in_values = uses.iter().map(|used| {
            let index = owned.iter().position(|it| it.has_variable_of(used)).expect("each variable has a first use");
            (used.place().root(), link(&values, index))
        });
        let slots = self.substituting(in_values.collect::<Vec<_>>(), |this| this.slots(uses));
        quote!({
            let #values = #moved;
            let #borrow = __omp::closure::borrower(&#values, |#values| #slots);
            unsafe { __omp::closure::owning(#rules, #values, #borrow) }
        })
    }

    fn slots(&mut self, uses: &[Use]) -> TokenStream {
        let ([place, holding, value], count) = (["place", "holding", "value"].map(hidden), uses.len());
        let slot = |used: &Use| {
            let (span, named) = (near(used.place().span()), self.expr(used.place()));
            let check = used.is_data.then(|| relocated(quote!(__omp::closure::require_data(#value);), span));
            quote_spanned!(span=> {
                let #place = &#named;
                let #holding = (&__omp::probe::Probe(#place)).omp_holding();
                let #value = #holding.value(#place);
                #check
                (&__omp::probe::Probe(#value)).omp_passage().slot::<{ __omp::closure::room(#count) }, _, _>(#holding, #value)
            })
        };
        chain(uses.iter().map(slot).collect::<Vec<_>>())
    }
}

/// The head of a closure, with `move` before its parameters.
fn moving(head: TokenStream) -> TokenStream {
    let mut tokens: Vec<_> = head.into_iter().collect();
    let bar = tokens.iter().position(|it| matches!(it, TokenTree::Punct(it) if it.as_char() == '|')).unwrap_or(0);
    tokens.splice(bar..bar, quote_spanned!(tokens[bar].span()=> move));
    tokens.into_iter().collect()
}
