//! Spells out, in a parallel construct, what hides the elements that it uses of a variable which it writes.
//!
//! Threads cannot share such a variable whole, nor give it to code that the later stages cannot see. So `y.swap(i, j)`
//! becomes an assignment of two elements, `self.at(i, j)` the body of that method, and `at!(u, i, j)` its expansion.

mod coordinates;
mod macros;
mod methods;
mod source;
mod swaps;
mod writes;

use std::cell::OnceCell;

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::parse::{ParseStream, Parser};
use syn::visit::Visit;
use syn::visit_mut::{self, VisitMut};
use syn::{Block, Expr, ExprForLoop, Ident, PatIdent, Signature};

pub(super) use self::source::text_around;
use self::source::{Surroundings, spelling};
use super::invocation::is_standard;
use super::words::{attributes_of, has_word, is_omp};

/// The clauses with which threads may well take a variable whole.
const EXEMPTIONS: &[&str] = &["critical", "firstprivate", "lastprivate", "ompx_disjoint", "private"];
/// How many calls may lie in one another, which also ends a recursion.
const MOST_NESTED: usize = 4;

pub fn unfold(body: &mut Block, signature: &Signature) {
    let (original, surroundings) = (body.clone(), OnceCell::new());
    Function { signature, body: &original, surroundings }.visit_block_mut(body);
}

/// The function as the user has written it.
struct Function<'a> {
    signature: &'a Signature,
    body: &'a Block,
    /// They are read only if they are needed.
    surroundings: OnceCell<Option<Surroundings>>,
}

impl Function<'_> {
    /// How many of its parameters and variables have this name.
    fn declarations_of(&self, name: &Ident) -> usize {
        let mut declared = Declared::default();
        declared.visit_signature(self.signature);
        declared.visit_block(self.body);
        declared.0.iter().filter(|&it| it == name).count()
    }
}

impl VisitMut for Function<'_> {
    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        let directives = attributes_of(expr).into_iter().flatten().filter(|it| is_omp(it.path()));
        if has_word(
            directives.map(|it| it.to_token_stream()).collect(),
            &["distribute", "for", "loop", "parallel", "teams"],
        ) {
            macros::unfold(expr, self);
        }
        visit_mut::visit_expr_mut(self, expr);
    }

    fn visit_expr_for_loop_mut(&mut self, each: &mut ExprForLoop) {
        let is_directive = |it: &&syn::Attribute| is_omp(it.path());
        let shares_out = |it: &syn::Attribute| has_word(it.to_token_stream(), &["distribute", "for", "loop"]);
        if each.attrs.iter().filter(is_directive).any(shares_out) && !has_word(each.to_token_stream(), EXEMPTIONS) {
            methods::unfold(each, self);
            swaps::unfold(each);
            coordinates::unfold(each);
        }
        visit_mut::visit_expr_for_loop_mut(self, each);
    }
}

/// Visits the arguments of one of the language's macros, which are only tokens to `syn`.
fn visit_arguments(visitor: &mut impl VisitMut, call: &mut syn::Macro) {
    let Some(name) = call.path.get_ident().map(Ident::to_string) else { return };
    let arguments = |input: ParseStream| {
        let mut visited = TokenStream::new();
        // A pattern follows the first argument of `matches!`.
        while !input.is_empty() && (visited.is_empty() || name != "matches") {
            let (mut argument, comma): (Expr, Option<syn::Token![,]>) = (input.parse()?, input.parse()?);
            visitor.visit_expr_mut(&mut argument);
            visited.extend(quote!(#argument #comma));
        }
        input.parse().map(|rest: TokenStream| quote!(#visited #rest))
    };
    if is_standard(&name) {
        let visited = arguments.parse2(call.tokens.clone()).ok();
        call.tokens = visited.filter(|it| spelling(it) != spelling(&call.tokens)).unwrap_or(call.tokens.clone());
    }
}

/// The names that the patterns in some code declare.
#[derive(Default)]
struct Declared(Vec<Ident>);

impl Visit<'_> for Declared {
    fn visit_pat_ident(&mut self, pattern: &PatIdent) {
        self.0.push(pattern.ident.clone());
        syn::visit::visit_pat_ident(self, pattern);
    }
}

fn bare(expr: &Expr) -> &Expr {
    match expr {
        Expr::Group(syn::ExprGroup { expr, .. }) | Expr::Paren(syn::ExprParen { expr, .. }) => bare(expr),
        _ => expr,
    }
}

fn as_name(expr: &Expr) -> Option<&Ident> {
    if let Expr::Path(it) = bare(expr) { it.path.get_ident() } else { None }
}

/// The variable of `a.b.c`.
fn owner(place: &Expr) -> Option<&Ident> {
    if let Expr::Field(field) = bare(place) { owner(&field.base) } else { as_name(place) }
}
