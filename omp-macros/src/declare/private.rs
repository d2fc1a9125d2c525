//! `#[groupprivate]` and `#[threadprivate]`.

use proc_macro2::TokenStream;
use quote::quote;
use syn::parse::{ParseStream, Parser};
use syn::{Attribute, Error, Expr, Ident, Result, Token, Type, Visibility};

use crate::emit::tokens::runtime;
use crate::parse::words::keyword;

/// Who has a copy of the static.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Owner {
    Team,
    Thread,
}

pub fn expand(owner: Owner, clauses: TokenStream, item: TokenStream) -> TokenStream {
    let expansion = (|input: ParseStream| device_type(owner, input))
        .parse2(clauses)
        .and_then(|()| (|input: ParseStream| declaration(owner, input)).parse2(item));
    expansion.unwrap_or_else(Error::into_compile_error)
}

/// A copy is made wherever one is used, so the clause changes nothing.
fn device_type(owner: Owner, input: ParseStream) -> Result<()> {
    if owner == Owner::Team && !input.is_empty() {
        keyword(input, "`groupprivate` clause", &[("device_type", ())])?;
        let content;
        syn::parenthesized!(content in input);
        keyword(&content, "device type", &["host", "nohost", "any"].map(|name| (name, ())))?;
    }
    Ok(())
}

fn declaration(owner: Owner, input: ParseStream) -> Result<TokenStream> {
    let (attributes, visibility) = (input.call(Attribute::parse_outer)?, input.parse::<Visibility>()?);
    let is_mutable = input.parse::<Token![static]>().and_then(|_| input.parse::<Token![mut]>());
    is_mutable.map_err(|error| Error::new(error.span(), "this attribute stands on a `static mut`"))?;
    let (name, _, written): (Ident, Token![:], Type) = (input.parse()?, input.parse()?, input.parse()?);
    let value = input.parse::<Option<Token![=]>>()?.map(|_| input.parse::<Expr>()).transpose()?;
    input.parse::<Token![;]>()?;
    let runtime = runtime();
    let (handle, initial) = match (owner, value) {
        (Owner::Team, None) => (quote!(GroupPrivate), None),
        (Owner::Thread, Some(value)) => (
            quote!(ThreadPrivate),
            Some(quote!(impl #runtime::Initialises for #name { fn initial() -> #written { const { #value } } })),
        ),
        (Owner::Team, Some(value)) => {
            return Err(Error::new_spanned(
                value,
                "a team's copy starts without a value; leave this out, and assign it in the team",
            ));
        }
        (Owner::Thread, None) => return Err(Error::new(name.span(), "each thread's copy needs a value to start with")),
    };
    // Types have names of their own, so the one that stands for the static can share its name.
    Ok(quote! {
        #[doc(hidden)]
        #[allow(non_camel_case_types, clippy::upper_case_acronyms)]
        #visibility enum #name {}
        impl #runtime::Declares for #name {
            type Value = #written;
        }
        #initial
        #(#attributes)*
        #visibility static mut #name: #runtime::#handle<#name> = unsafe { #runtime::#handle::omp_new() };
    })
}
