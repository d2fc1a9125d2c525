//! What stands between regions that share a wait.

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};

use super::Emitter;
use super::tokens::{all, hidden, near, variant};
use crate::parse::print::Print;
use crate::parse::tree::{Expr, Kind, Statement};
use crate::plan::sequence::{Prelude, Test};

impl Emitter<'_> {
    pub(super) fn prelude(&mut self, statement: &Statement) -> TokenStream {
        let Some(preludes) = self.plan.sequences.preludes.get(&statement.id()) else { return TokenStream::new() };
        let sequence = hidden("sequence");
        let span = statement.expressions().next().map_or(sequence.span(), |expr| near(expr.span()));
        let lower = |prelude: &Prelude| match prelude {
            Prelude::Open => quote_spanned!(span=> let #sequence = __omp::Sequence::new();),
            Prelude::Wait => quote_spanned!(span=> #sequence.wait();),
            Prelude::AwaitPanics => quote_spanned!(span=> #sequence.await_panics();),
            Prelude::Require(tests) => {
                let holds = all(tests.iter().map(|test| self.quiet_test(test)).collect::<Vec<_>>());
                quote_spanned!(span=> #[allow(unreachable_code, unused, clippy::all)] #sequence.require(#holds);)
            }
        };
        preludes.iter().map(lower).collect()
    }

    fn quiet_test(&mut self, test: &Test) -> TokenStream {
        match *test {
            Test::Primitive(place) => {
                let borrowed = self.type_of_borrow(place, None);
                quote!(#borrowed.is_to_primitive())
            }
            Test::NoDestructor(place) => {
                let borrowed = self.type_of_borrow(place, None);
                quote!(!#borrowed.is_to_destructor())
            }
            Test::Receiver(value, family) => {
                let (value, family) = (self.expr(value), variant(family));
                let pair = type_of(quote!((__omp::family::#family, __omp::probe::type_at(&(#value)))));
                quote!((&#pair).omp_is_primitive())
            }
            Test::OwnFields(place) => {
                let is_reference = self.model.variable(place).is_some_and(|it| self.model[it].is_reference());
                let borrowed = self.type_of_borrow(place, is_reference.then(|| quote!(*)));
                quote!(!(&#borrowed).omp_has_deref())
            }
            Test::Row(place) => {
                let borrowed = self.type_of_borrow(place, None);
                quote!((&#borrowed).omp_is_row())
            }
            Test::Swap(call) => {
                let Kind::Call(function, arguments) = &call.kind else { unreachable!("a swap is a call") };
                let (name, arguments) = (hidden("function"), self.list(arguments));
                let function = type_of(quote!({ let #name = #function; #name(#(#arguments),*); #name }));
                quote!(#function.is_swap())
            }
        }
    }

    /// A variable's field may be packed, and a constant has no address.
    fn type_of_borrow(&mut self, place: &Expr, star: Option<TokenStream>) -> TokenStream {
        let named = self.expr(place);
        match self.model.variable(place.root()) {
            Some(_) => type_of(quote!(__omp::quiet::borrow(&raw const #star #named))),
            None => type_of(quote!(&#named)),
        }
    }
}

/// The code is unreachable, so that it moves and borrows nothing.
fn type_of(value: TokenStream) -> TokenStream {
    quote! {
        __omp::quiet::type_in(if true {
            ::core::option::Option::None
        } else {
            __omp::quiet::never();
            ::core::option::Option::Some(#value)
        })
    }
}
