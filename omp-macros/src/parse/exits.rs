//! Turns the `return`s and `?`s of a parallel loop into a reduction, whose result is returned after the loop.
//!
//! Host threads share a variable instead, so that their values need not be `Plain`.

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::parse::Parser;
use syn::spanned::Spanned;
use syn::{Expr, ExprForLoop, Ident, Lifetime, parse_quote, parse_quote_spanned};

use super::words::mentions;
use super::{Clause, Operator, Reducing, list};
use crate::emit::tokens::{hidden, near, runtime};

pub(super) struct Exits {
    /// How many such loops are around it.
    id: usize,
    variable: Ident,
    /// Of the iteration in each loop.
    numbers: Vec<Ident>,
    /// That of the innermost loop.
    label: Lifetime,
    /// Where the first is.
    pub found: Option<Span>,
    /// Whether each is a `?`, a `return Err(..)` or a `return None`.
    only_fail: bool,
    is_on_host: bool,
}

impl Exits {
    pub fn new(outer: Option<&Self>, loops: usize, label: Option<&syn::Label>, is_on_host: bool) -> Self {
        let id = outer.map_or(0, |outer| outer.id + 1);
        let own_label = || Lifetime::new(&format!("'__omp_loop_{id}"), Span::mixed_site());
        Self {
            id,
            variable: hidden(format_args!("exit_{id}")),
            numbers: (0..loops).map(|depth| hidden(format_args!("number_{id}_{depth}"))).collect(),
            label: label.map_or_else(own_label, |label| label.name.clone()),
            found: None,
            only_fail: true,
            is_on_host,
        }
    }

    /// What stands for `exit`, if that is one.
    pub fn replace(&mut self, exit: &Expr) -> Option<Expr> {
        let (span, runtime) = match exit {
            Expr::Return(it) => (near(it.return_token.span), runtime()),
            Expr::Try(it) => (near(it.question_token.span), runtime()),
            _ => return None,
        };
        let (Self { variable, numbers, label, .. }, value) = (&*self, hidden("value"));
        let (keep, borrow) =
            if self.is_on_host { (quote!(OfThreads::leave), quote!(&)) } else { (quote!(leave), quote!(&mut)) };
        let leave = |given: TokenStream| {
            // Another exit in it would borrow the variable too. Without a `let`, `None` gets its type at once, as a team needs.
            let (binding, given) = match mentions(given.clone(), variable) {
                true => (Some(quote_spanned!(span=> let #value = #given;)), quote!(#value)),
                false => (None, given),
            };
            quote_spanned!(span=> ({
                #binding
                #runtime::exit::#keep(#borrow #variable, [#(#numbers),*], #given);
                continue #label
            }))
        };
        let (replacement, fails) = match exit {
            Expr::Try(syn::ExprTry { expr, .. }) => {
                let leave = leave(quote_spanned!(span=> #runtime::exit::Rethrow::rethrow(#value)));
                let arms =
                    quote!(::core::result::Result::Ok(#value) => #value, ::core::result::Result::Err(#value) => #leave);
                (quote_spanned!(span=> (match #runtime::exit::Fallible::branch(#expr) { #arms })), true)
            }
            Expr::Return(syn::ExprReturn { expr: Some(expr), .. }) => (leave(quote!(#expr)), is_failure(expr)),
            _ => (leave(quote!(())), false),
        };
        self.only_fail &= fails;
        self.found.get_or_insert(span);
        Some(parse_quote!(#replacement))
    }

    /// Has the loop at this depth count its iterations.
    pub fn number(&self, each: &mut ExprForLoop, depth: usize) {
        let (pattern, header, number, label) = (&each.pat, &each.expr, &self.numbers[depth], &self.label);
        let counted = parse_quote_spanned!(near(header.span())=> (#header).zip(0..::core::primitive::usize::MAX));
        (*each.pat, *each.expr) = (parse_quote!((#pattern, #number)), counted);
        if depth + 1 == self.numbers.len() {
            each.label = Some(parse_quote!(#label:));
        }
    }

    pub fn clause(&self, span: Span) -> Option<(Span, Clause)> {
        let (runtime, variable) = (runtime(), self.variable.to_token_stream());
        let how = Reducing { operator: Operator::Declared(parse_quote!(#runtime::exit::Earliest)), scans: false };
        (!self.is_on_host).then(|| (span, Clause::Reduction(how, list::items.parse2(variable).expect("it is a name"))))
    }

    /// The statements before and after the loop.
    pub fn around(&self, span: Span, returns: &syn::Type) -> [syn::Stmt; 2] {
        let (variable, loops, runtime) = (&self.variable, self.numbers.len(), runtime());
        let value = if self.is_on_host { quote!(#variable) } else { quote_spanned!(span=> #variable.unwrap().1) };
        let (kept, exit) = match self.only_fail {
            true => (
                quote!(<#returns as #runtime::exit::Fallible>::Failure),
                quote_spanned!(span=> #runtime::exit::Rethrow::rethrow(#value)),
            ),
            false => (quote!(#returns), value),
        };
        if self.is_on_host {
            return [
                parse_quote_spanned!(span=> let #variable = #runtime::exit::OfThreads::<#kept, #loops>::none();),
                parse_quote_spanned! {span=>
                    if let ::core::option::Option::Some(#variable) = #runtime::exit::OfThreads::earliest(#variable) {
                        return #exit;
                    }
                },
            ];
        }
        [
            parse_quote_spanned!(span=> let mut #variable: #runtime::exit::Exit<#kept, #loops> = ::core::option::Option::None;),
            parse_quote_spanned!(span=> if #variable.is_some() { return #exit; }),
        ]
    }
}

/// An inner loop passes its failures on with `rethrow`.
fn is_failure(value: &Expr) -> bool {
    let is_named = |expr: &Expr, names: &[&str]| matches!(expr, Expr::Path(it) if it.path.segments.last().is_some_and(|last| names.iter().any(|name| last.ident == name)));
    matches!(value, Expr::Call(call) if is_named(&call.func, &["Err", "rethrow"])) || is_named(value, &["None"])
}
