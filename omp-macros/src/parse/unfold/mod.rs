//! Spells out, in a parallel loop, the calls that take a variable whole only to reach some of its elements.
//!
//! Threads cannot share a whole variable that they write. So `y.swap(i, j)` becomes an assignment of two elements, and
//! `self.at(i, j)` the body of that method, whose fields and indices the later stages can follow.

mod methods;
mod source;
mod swaps;

use quote::ToTokens;
use syn::visit::Visit;
use syn::visit_mut::{self, VisitMut};
use syn::{Block, Expr, ExprForLoop, Ident, PatIdent, Signature};

use self::methods::Unfolder;
use super::words::has_word;

/// The clauses with which threads may well take a variable whole.
const EXEMPTIONS: &[&str] = &["critical", "firstprivate", "lastprivate", "ompx_disjoint", "private"];

pub fn unfold(body: &mut Block, signature: &Signature) {
    let original = body.clone();
    Loops(Unfolder::new(signature, &original)).visit_block_mut(body);
}

struct Loops<'a>(Unfolder<'a>);

impl VisitMut for Loops<'_> {
    fn visit_expr_for_loop_mut(&mut self, each: &mut ExprForLoop) {
        let is_directive = |it: &&syn::Attribute| it.path().segments.last().is_some_and(|last| last.ident == "omp");
        let shares_out = |it: &syn::Attribute| has_word(it.to_token_stream(), &["distribute", "for", "loop"]);
        if each.attrs.iter().filter(is_directive).any(shares_out) && !has_word(each.to_token_stream(), EXEMPTIONS) {
            self.0.unfold(&mut each.body);
            swaps::unfold(each);
        }
        visit_mut::visit_expr_for_loop_mut(self, each);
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
