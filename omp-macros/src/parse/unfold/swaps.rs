//! `y.swap(i, j)`, as the two elements that it uses.

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::visit::Visit;
use syn::visit_mut::{self, VisitMut};
use syn::{Expr, ExprForLoop, ExprMethodCall, parse_quote};

use super::coordinates::split;
use super::{Declared, bare, owner};
use crate::emit::tokens::{hidden, near};
use crate::parse::words::is_capitalised;

pub(super) fn unfold(each: &mut ExprForLoop) {
    let mut own = Declared::default();
    own.visit_expr_for_loop(each);
    Swaps { own }.visit_block_mut(&mut each.body);
}

struct Swaps {
    /// The loop's own variables, which no other thread has.
    own: Declared,
}

impl VisitMut for Swaps {
    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        visit_mut::visit_expr_mut(self, expr);
        if let Expr::MethodCall(ExprMethodCall { attrs, receiver, method, args, .. }) = expr
            && method == "swap"
            && attrs.is_empty()
            && owner(receiver).is_some_and(|name| !self.own.0.contains(name))
            && let [first, second] = args.iter().collect::<Vec<_>>()[..]
            && !is_ordering(second)
        {
            let [(first_let, first), (second_let, second)] = [bound(first, "first"), bound(second, "second")];
            let [first, second] = [first, second].map(|index| quote_spanned!(method.span()=> #receiver[#index]));
            let swapped = quote_spanned!(near(method.span())=> ({ #first_let #second_let (#first, #second) = (#second, #first); }));
            *expr = parse_quote!(#swapped);
        }
    }
}

/// Whether it could be that of an atomic's `swap`.
fn is_ordering(argument: &Expr) -> bool {
    matches!(bare(argument), Expr::Path(it) if it.path.segments.last().is_some_and(|last| is_capitalised(&last.ident)))
}

/// A statement that evaluates an index once, and what then stands for it.
fn bound(index: &Expr, role: &str) -> (TokenStream, TokenStream) {
    match (bare(index), split(index, role)) {
        (Expr::Path(_), _) => (TokenStream::new(), quote!(#index)),
        (_, Some((lets, made))) => (quote!(#(#lets)*), made),
        (_, None) => {
            let name = hidden(role);
            (quote!(let #name = #index;), quote!(#name))
        }
    }
}
