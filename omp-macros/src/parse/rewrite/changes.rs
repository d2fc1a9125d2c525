//! What statements may change, as far as their text shows.

use quote::ToTokens;
use syn::visit::Visit;
use syn::{BinOp, Expr, Stmt};

use super::nest::{Names, bare};
use crate::parse::words::identifiers;

#[derive(Default)]
pub(super) struct Changes {
    pub assigned: Names,
    /// Those whose methods are called, or that a macro is given.
    pub receivers: Names,
}

impl Changes {
    pub fn of(statements: &[&Stmt]) -> Self {
        let mut changes = Self::default();
        statements.iter().for_each(|it| changes.visit_stmt(it));
        changes
    }
}

impl Visit<'_> for Changes {
    fn visit_expr(&mut self, expr: &Expr) {
        fn add_roots(place: &Expr, names: &mut Names) {
            match bare(place) {
                Expr::Path(it) => it.path.get_ident().into_iter().for_each(|name| names.add(name)),
                Expr::Tuple(parts) => parts.elems.iter().for_each(|part| add_roots(part, names)),
                Expr::Field(syn::ExprField { base: inner, .. })
                | Expr::Index(syn::ExprIndex { expr: inner, .. })
                | Expr::Unary(syn::ExprUnary { expr: inner, .. }) => add_roots(inner, names),
                _ => {}
            }
        }
        let assigns = |op: &BinOp| {
            let text = op.to_token_stream().to_string();
            text.ends_with('=') && !["==", "!=", "<=", ">="].contains(&&*text)
        };
        match expr {
            Expr::Assign(it) => add_roots(&it.left, &mut self.assigned),
            Expr::Binary(it) if assigns(&it.op) => add_roots(&it.left, &mut self.assigned),
            Expr::Reference(it) if it.mutability.is_some() => add_roots(&it.expr, &mut self.assigned),
            Expr::MethodCall(it) if it.method != "len" => add_roots(&it.receiver, &mut self.receivers),
            _ => {}
        }
        syn::visit::visit_expr(self, expr);
    }

    fn visit_macro(&mut self, call: &syn::Macro) {
        identifiers(call.tokens.clone()).iter().for_each(|name| self.receivers.add(name));
    }
}
