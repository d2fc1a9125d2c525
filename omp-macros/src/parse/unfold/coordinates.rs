//! `let site = [i, j]`, as the two indices of `a[site]`.

use proc_macro2::TokenStream;
use quote::quote;
use syn::ext::IdentExt;
use syn::visit::Visit;
use syn::visit_mut::{self, VisitMut};
use syn::{Block, Expr, ExprForLoop, Ident, Pat, Stmt, parse_quote};

use super::writes::written_by;
use super::{Declared, as_name, bare, owner};
use crate::emit::tokens::hidden;

pub(super) fn unfold(each: &mut ExprForLoop) {
    let mut own = Declared::default();
    own.visit_expr_for_loop(each);
    let written = written_by(each).into_iter().filter_map(owner).cloned().collect();
    Lets { written, own }.visit_block_mut(&mut each.body);
}

/// For `[i, j]` or `(i, j)`: statements that name its parts after `role`, and the same index made of those names.
pub(super) fn split(index: &Expr, role: &str) -> Option<(Vec<Stmt>, TokenStream)> {
    let (Expr::Array(syn::ExprArray { elems, .. }) | Expr::Tuple(syn::ExprTuple { elems, .. })) = bare(index) else {
        return None;
    };
    let names: Vec<_> = (0..elems.len()).map(|axis| hidden(format_args!("{role}_{axis}"))).collect();
    let lets = names.iter().zip(elems).map(|(name, value)| parse_quote!(let #name = #value;));
    let made = if matches!(bare(index), Expr::Array(_)) { quote!([#(#names),*]) } else { quote!((#(#names,)*)) };
    Some((lets.collect(), made))
}

struct Lets {
    written: Vec<Ident>,
    own: Declared,
}

impl VisitMut for Lets {
    fn visit_block_mut(&mut self, block: &mut Block) {
        for at in (0..block.stmts.len()).rev() {
            if let ([.., Stmt::Local(local)], rest) = block.stmts.split_at_mut(at + 1)
                && let Pat::Ident(syn::PatIdent { ident: name, mutability: None, by_ref: None, .. }) = &local.pat
                && local.attrs.is_empty()
                && self.own.0.iter().filter(|&it| it == name).count() == 1
                && let Some(value) = &mut local.init
                && let Some((lets, index)) = split(&value.expr, &format!("part_of_{}", name.unraw()))
            {
                let mut uses = Uses { written: &self.written, name, index: parse_quote!(#index), is_found: false };
                rest.iter_mut().for_each(|statement| uses.visit_stmt_mut(statement));
                if uses.is_found {
                    *value.expr = uses.index;
                    local.attrs.push(parse_quote!(#[allow(unused_variables)]));
                    block.stmts.splice(at..at, lets);
                }
            }
        }
        visit_mut::visit_block_mut(self, block);
    }
}

struct Uses<'a> {
    written: &'a [Ident],
    name: &'a Ident,
    index: Expr,
    is_found: bool,
}

impl VisitMut for Uses<'_> {
    fn visit_expr_index_mut(&mut self, element: &mut syn::ExprIndex) {
        if as_name(&element.index) == Some(self.name)
            && owner(&element.expr).is_some_and(|it| self.written.contains(it))
        {
            (*element.index, self.is_found) = (self.index.clone(), true);
        }
        visit_mut::visit_expr_index_mut(self, element);
    }
}
