//! `#[declare_simd]`. A function that is inlined is vectorised with the loop that calls it, so it is a hint to inline.

use proc_macro2::{TokenStream, TokenTree};
use quote::{ToTokens, quote};
use syn::parse::{Parse, ParseStream};
use syn::{Error, Expr, Ident, ItemFn, Result};

use crate::parse::rewrite::WrittenClause;
use crate::parse::words::{identifiers, mentions};

pub fn expand(clauses: TokenStream, item: TokenStream) -> TokenStream {
    let hint = syn::parse2::<ItemFn>(item.clone())
        .map_err(|error| Error::new(error.span(), "`#[declare_simd]` stands on a function or method with a body"))
        .and_then(|function| {
            check(clauses, &function)?;
            let is_settled = function.attrs.iter().any(|it| it.path().is_ident("inline"));
            Ok((!is_settled).then(|| quote!(#[inline])).into_token_stream())
        });
    [hint.unwrap_or_else(Error::into_compile_error), item].into_iter().collect()
}

fn check(clauses: TokenStream, function: &ItemFn) -> Result<()> {
    let (single, repeated) = (["simdlen", "inbranch", "notinbranch"], ["linear", "uniform", "aligned"]);
    let clauses = WrittenClause::all(clauses, "declare_simd", &single, &repeated)?;
    if let Some(second) = clauses.iter().filter(|it| it.name == "inbranch" || it.name == "notinbranch").nth(1) {
        return Err(second.error("contradicts an earlier clause"));
    }
    for clause in &clauses {
        match &*clause.name.to_string() {
            "simdlen" => _ = clause.read(Expr::parse)?,
            "inbranch" | "notinbranch" => clause.require_bare()?,
            _ => {
                let is_parameter = |name: &Ident| mentions(function.sig.inputs.to_token_stream(), name);
                if let Some(name) = clause.read(listed)?.into_iter().find(|name| !is_parameter(name)) {
                    let message = format!("`{name}` is not a parameter of `{}`", function.sig.ident);
                    return Err(Error::new(name.span(), message));
                }
            }
        }
    }
    Ok(())
}

/// The names before a step or an alignment, without the modifier that `linear` may have around them.
fn listed(input: ParseStream) -> Result<Vec<Ident>> {
    let is_colon = |it: &TokenTree| matches!(it, TokenTree::Punct(mark) if mark.as_char() == ':');
    let list: Vec<_> = input.parse::<TokenStream>()?.into_iter().take_while(|it| !is_colon(it)).collect();
    Ok(match &list[..] {
        [TokenTree::Ident(_), TokenTree::Group(names)] => identifiers(names.stream()),
        _ => identifiers(list.into_iter().collect()),
    })
}
