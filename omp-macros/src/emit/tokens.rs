//! The small pieces that all expansions are made of.

use std::fmt::{Debug, Display};

use proc_macro_crate::{FoundCrate, crate_name};
use proc_macro2::{Delimiter, Group, Span, TokenStream, TokenTree};
use quote::{ToTokens, quote, quote_spanned};
use syn::Ident;

use crate::parse::print::delimited;

/// The runtime's hidden module, under whatever name the user's crate depends on it.
pub fn runtime() -> TokenStream {
    let name = match crate_name("omp-runtime") {
        Ok(FoundCrate::Name(name)) if name != "omp_runtime" => name,
        _ => "omp".to_owned(),
    };
    let name = Ident::new(&name, Span::call_site());
    quote!(::#name::__private)
}

/// Makes statements of an expansion. `__omp` becomes a full path, which no item in the user's code can hide.
pub fn linked(statements: TokenStream) -> TokenStream {
    fn link(tokens: TokenStream, runtime: &[TokenTree]) -> TokenStream {
        let mut linked = Vec::new();
        for token in tokens {
            match token {
                TokenTree::Ident(name) if name == "__omp" => {
                    let start = linked.len();
                    linked.extend_from_slice(runtime);
                    linked[start..].iter_mut().for_each(|part| part.set_span(name.span()));
                }
                TokenTree::Group(group) => {
                    linked.extend(delimited(group.delimiter(), group.span(), link(group.stream(), runtime)));
                }
                other => linked.push(other),
            }
        }
        linked.into_iter().collect()
    }
    let statements = quote!(#[allow(unused_imports)] use __omp::methods::*; #statements);
    link(statements, &runtime().into_iter().collect::<Vec<_>>())
}

/// A local variable of the expansion's own, which the user's code cannot name.
pub fn hidden(name: impl Display) -> Ident {
    Ident::new(&format!("__omp_{name}"), Span::mixed_site())
}

/// A span that reports errors at the user's tokens, but that lints know to be the expansion's.
pub fn near(span: Span) -> Span {
    Span::mixed_site().located_at(span)
}

/// The same tokens, whose errors are reported at `span`.
pub fn relocated(tokens: impl ToTokens, span: Span) -> TokenStream {
    let relocate = |mut token: TokenTree| {
        let moved = token.span().located_at(span);
        if let TokenTree::Group(group) = &token {
            token = Group::new(group.delimiter(), relocated(group.stream(), span)).into();
        }
        token.set_span(moved);
        token
    };
    tokens.into_token_stream().into_iter().map(relocate).collect()
}

/// `tokens` as an operand that the user has written at `span`. A panic in an expression that starts
/// with it then names that line, and not the macro's.
pub fn in_place_of(span: Span, tokens: impl ToTokens) -> TokenStream {
    delimited(Delimiter::Parenthesis, span, relocated(tokens, span))
}

/// The variant of one of the runtime's enums that has the name of ours.
pub fn variant(ours: impl Debug) -> Ident {
    Ident::new(&format!("{ours:?}"), Span::call_site())
}

pub fn site(text: &str, span: Span) -> TokenStream {
    let place = quote_spanned!(span=> file: ::core::file!(), line: ::core::line!());
    quote!(&__omp::Site { directive: #text, #place })
}

/// A value of a type that no other place has.
pub fn tag() -> TokenStream {
    quote!({
        struct __OmpTag;
        __OmpTag
    })
}

/// `(a, (b, ()))`.
pub fn chain(items: impl IntoIterator<Item = impl ToTokens, IntoIter: DoubleEndedIterator>) -> TokenStream {
    items.into_iter().rfold(quote!(()), |rest, item| quote!((#item, #rest)))
}

/// The item at `index` in a [`chain`].
pub fn link(chain: impl ToTokens, index: usize) -> TokenStream {
    let rests = std::iter::repeat_n(syn::Index::from(1), index);
    quote!(#chain #(.#rests)* .0)
}

pub fn option(value: Option<impl ToTokens>) -> TokenStream {
    value.map_or(quote!(::core::option::Option::None), |value| quote!(::core::option::Option::Some(#value)))
}

/// An `Option<Exact>`.
pub fn exact(value: Option<impl ToTokens>) -> TokenStream {
    option(value.map(|value| quote!(__omp::Integer::exact(#value))))
}

/// Whether all of `conditions` hold, without a branch.
pub fn all(conditions: impl IntoIterator<Item = impl ToTokens>) -> TokenStream {
    let conditions = conditions.into_iter().map(ToTokens::into_token_stream);
    conditions.reduce(|earlier, next| quote!(#earlier & #next)).unwrap_or_else(|| quote!(true))
}

/// The statements that end a block with the value of `body`, after what the block holds is dropped.
pub fn valued(body: TokenStream) -> TokenStream {
    let value = hidden("value");
    quote!(let #value = #body; #[allow(unreachable_code)] #value)
}

pub fn motion(to: bool, from: impl ToTokens) -> TokenStream {
    quote!(__omp::Motion { to: #to, from: #from })
}

/// FNV-1a: names must hash alike in every crate and with every compiler.
pub fn hash(name: &str) -> u64 {
    name.bytes().fold(0xcbf2_9ce4_8422_2325, |hash, byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3))
}

/// FNV-1a again, so wide that it stands for the name. The last rounds spread the last letter over all bits.
pub fn long_hash(name: &Ident) -> u128 {
    let (basis, prime) = (0x6c62_272e_07bb_0142_62b8_2175_6295_c58d, (1 << 88) + 0x13b);
    let text = syn::ext::IdentExt::unraw(name).to_string();
    text.bytes().chain([0; 16]).fold(basis, |hash: u128, byte| (hash ^ u128::from(byte)).wrapping_mul(prime))
}

pub fn mapper_type(name: Option<&Ident>) -> TokenStream {
    let hash = name.map(|name| hash(&syn::ext::IdentExt::unraw(name).to_string()));
    hash.map_or(quote!(__omp::Unnamed), |hash| quote!(__omp::Named<#hash>))
}
