//! The forms of `atomic compare capture` that tell whether they have stored, as ones that only capture the old value.

use quote::{ToTokens, quote};
use syn::{BinOp, Block, Expr, ExprAssign, ExprIf, Stmt, parse_quote};

use super::{Clause, Directive};
use crate::emit::tokens::hidden;

/// Rewrites `if x == e { x = d } else { v = x }` and `{ r = x == e; if r { x = d } else { v = x } }`, in which the
/// `else` is optional. Gives the `let` for `e`, which must come first.
pub(super) fn spell_out(directive: &Directive, body: &mut Expr) -> Option<Stmt> {
    directive.clauses.iter().find(|(_, clause)| matches!(clause, Clause::Capture))?;
    let (result, test, choice) = match statements(body)[..] {
        [Expr::If(choice @ ExprIf { else_branch: Some(_), .. })] => (None, &*choice.cond, choice),
        [Expr::Assign(ExprAssign { left, right, .. }), Expr::If(choice)] if is_same(left, &choice.cond) => {
            (Some(left), &**right, choice)
        }
        _ => return None,
    };
    let (Expr::Binary(syn::ExprBinary { left, op: BinOp::Eq(_), right, .. }), [store @ Expr::Assign(stored)]) =
        (test, &all_of(&choice.then_branch)[..])
    else {
        return None;
    };
    let place = &stored.left;
    let value = if is_same(left, place) { right } else { is_same(right, place).then_some(left)? };
    let (expected, old) = (hidden("expected"), hidden("old"));
    let on_failure = match choice.else_branch.as_ref().map(|(_, otherwise)| statements(otherwise)).as_deref() {
        Some([Expr::Assign(ExprAssign { left, right, .. })]) if is_same(right, place) => {
            Some(quote!(if #old != #expected { #left = #old; }))
        }
        Some(_) => return None,
        None => None,
    };
    let (declaration, result) = (parse_quote!(let #expected = #value;), result.into_iter());
    *body = parse_quote!({
        let #old = #place;
        if #place == #expected { #store; }
        { #(#result = #old == #expected;)* #on_failure }
    });
    Some(declaration)
}

fn statements(body: &Expr) -> Vec<&Expr> {
    if let Expr::Block(it) = body { all_of(&it.block) } else { vec![body] }
}

/// None, unless all are expressions.
fn all_of(block: &Block) -> Vec<&Expr> {
    let exprs = block.stmts.iter().map(|it| if let Stmt::Expr(expr, _) = it { Some(expr) } else { None });
    exprs.collect::<Option<_>>().unwrap_or_default()
}

fn is_same(a: &Expr, b: &Expr) -> bool {
    a.to_token_stream().to_string() == b.to_token_stream().to_string()
}
