//! What a construct's spelling shows it to write.

use syn::visit::{self, Visit};
use syn::{Expr, ExprForLoop, Ident, Stmt};

use super::source::spelling;
use super::{Declared, bare, owner};
use crate::parse::words::identifiers;

/// The variables and fields from outside the loop whose elements it writes.
pub(super) fn written_by(each: &ExprForLoop) -> Vec<&Expr> {
    let (mut search, mut own) = (Search::default(), Declared::default());
    search.visit_block(&each.body);
    own.visit_expr_for_loop(each);
    search.rows.retain(|row| owner(row).is_some_and(|name| !own.0.contains(name)));
    search.rows
}

/// The variables from outside that a construct's threads write, and have no copies of.
pub(super) fn variables_written_by(construct: &Expr) -> Vec<Ident> {
    let (mut search, mut own) = (Search::default(), Declared::default());
    search.visit_expr(construct);
    own.visit_expr(construct);
    let wholes = search.wholes.into_iter().filter_map(owner).filter(|name| !search.copied.contains(name));
    search.rows.into_iter().filter_map(owner).chain(wholes).filter(|name| !own.0.contains(name)).cloned().collect()
}

/// The clauses that give each thread a copy.
const COPYING: &[&str] = &["firstprivate", "lastprivate", "linear", "private", "reduction"];

#[derive(Default)]
struct Search<'a> {
    /// What is written by index, and what is assigned to.
    rows: Vec<&'a Expr>,
    wholes: Vec<&'a Expr>,
    /// The words in [`COPYING`] clauses.
    copied: Vec<Ident>,
}

impl<'a> Search<'a> {
    fn note_assignment(&mut self, place: &'a Expr) {
        self.wholes.push(if let Expr::Unary(syn::ExprUnary { expr, .. }) = bare(place) { expr } else { place });
        self.note(place);
    }

    fn note(&mut self, place: &'a Expr) {
        match bare(place) {
            Expr::Index(element) if owner(&element.expr).is_some() => self.rows.push(&element.expr),
            Expr::Index(syn::ExprIndex { expr: whole, .. }) | Expr::Field(syn::ExprField { base: whole, .. }) => {
                self.note(whole)
            }
            Expr::Tuple(parts) => parts.elems.iter().for_each(|part| self.note(part)),
            _ => {}
        }
    }
}

impl<'a> Visit<'a> for Search<'a> {
    fn visit_meta_list(&mut self, attribute: &'a syn::MetaList) {
        let tokens: Vec<_> = attribute.tokens.clone().into_iter().collect();
        let clauses = tokens.windows(2).filter(|clause| COPYING.contains(&&*clause[0].to_string()));
        self.copied.extend(clauses.flat_map(|clause| identifiers(clause[1].clone().into())));
    }

    fn visit_stmt(&mut self, statement: &'a Stmt) {
        if let Stmt::Expr(Expr::MethodCall(for_effect), Some(_)) = statement {
            self.note(&for_effect.receiver);
        }
        visit::visit_stmt(self, statement);
    }

    fn visit_expr(&mut self, expr: &'a Expr) {
        let assigns = |symbol: String| symbol.ends_with('=') && !["==", "!=", "<=", ">="].contains(&&*symbol);
        match expr {
            Expr::Assign(it) => self.note_assignment(&it.left),
            Expr::Binary(it) if assigns(spelling(it.op)) => self.note_assignment(&it.left),
            Expr::Reference(it) if it.mutability.is_some() => self.note(&it.expr),
            Expr::MethodCall(it) if it.method == "swap" => self.rows.push(&it.receiver),
            Expr::MethodCall(it) if it.method.to_string().ends_with("_mut") => self.note(&it.receiver),
            _ => {}
        }
        visit::visit_expr(self, expr);
    }
}
