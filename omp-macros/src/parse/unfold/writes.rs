//! What a loop's spelling shows it to write by index.

use syn::visit::{self, Visit};
use syn::{Expr, ExprForLoop, Ident, Stmt};

use super::source::spelling;
use super::{Declared, bare, owner};

/// The variables and fields from outside the loop whose elements it writes.
pub(super) fn written_by(each: &ExprForLoop) -> Vec<&Expr> {
    let (mut search, mut own) = (Search(Vec::new()), Declared::default());
    search.visit_block(&each.body);
    own.visit_expr_for_loop(each);
    search.0.retain(|row| owner(row).is_some_and(|name| !own.0.contains(name)));
    search.0
}

/// The variables that those are, or lie in.
pub(super) fn variables_written_by(each: &ExprForLoop) -> Vec<Ident> {
    written_by(each).into_iter().filter_map(owner).cloned().collect()
}

struct Search<'a>(Vec<&'a Expr>);

impl<'a> Search<'a> {
    fn note(&mut self, place: &'a Expr) {
        match bare(place) {
            Expr::Index(element) if owner(&element.expr).is_some() => self.0.push(&element.expr),
            Expr::Index(syn::ExprIndex { expr: whole, .. }) | Expr::Field(syn::ExprField { base: whole, .. }) => {
                self.note(whole)
            }
            Expr::Tuple(parts) => parts.elems.iter().for_each(|part| self.note(part)),
            _ => {}
        }
    }
}

impl<'a> Visit<'a> for Search<'a> {
    fn visit_stmt(&mut self, statement: &'a Stmt) {
        if let Stmt::Expr(Expr::MethodCall(for_effect), Some(_)) = statement {
            self.note(&for_effect.receiver);
        }
        visit::visit_stmt(self, statement);
    }

    fn visit_expr(&mut self, expr: &'a Expr) {
        let assigns = |symbol: String| symbol.ends_with('=') && !["==", "!=", "<=", ">="].contains(&&*symbol);
        match expr {
            Expr::Assign(it) => self.note(&it.left),
            Expr::Binary(it) if assigns(spelling(it.op)) => self.note(&it.left),
            Expr::Reference(it) if it.mutability.is_some() => self.note(&it.expr),
            Expr::MethodCall(it) if it.method == "swap" => self.0.push(&it.receiver),
            Expr::MethodCall(it) if it.method.to_string().ends_with("_mut") => self.note(&it.receiver),
            _ => {}
        }
        visit::visit_expr(self, expr);
    }
}
