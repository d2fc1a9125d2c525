//! `#[declare_target]`.

use omp_abi::symbols::{HOST_ONLY, HOST_STATIC};
use proc_macro2::{Span, TokenStream};
use quote::{quote, quote_spanned};
use syn::ext::IdentExt;
use syn::parse::{ParseStream, Parser};
use syn::{Error, Ident, Item, ItemStatic, Result, StaticMutability, Token};

use super::before_main;
use crate::emit::tokens::{runtime, site};
use crate::function::{self, Attribute};
use crate::parse::words::keyword;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Word {
    Enter,
    Link,
    Indirect,
    DeviceType,
    Host,
    NoHost,
    Any,
}

fn words(input: ParseStream) -> Result<Vec<(Span, Word)>> {
    let clauses = [
        ("enter", Word::Enter),
        ("to", Word::Enter),
        // Such a static too has a copy on each device from the start.
        ("local", Word::Enter),
        ("link", Word::Link),
        ("indirect", Word::Indirect),
        ("device_type", Word::DeviceType),
    ];
    let mut words = Vec::new();
    while !input.is_empty() {
        let span = input.span();
        let mut word = keyword(input, "`declare_target` clause", &clauses)?;
        if word == Word::DeviceType {
            let content;
            syn::parenthesized!(content in input);
            word = keyword(
                &content,
                "device type",
                &[("host", Word::Host), ("nohost", Word::NoHost), ("any", Word::Any)],
            )?;
        } else if input.peek(syn::token::Paren) {
            return Err(input.error("this clause applies to the item below, and takes no list"));
        }
        let is_type = |word| matches!(word, Word::Host | Word::NoHost | Word::Any);
        let clashes = |other| {
            other == word
                || (is_type(other) && is_type(word))
                || matches!((other, word), (Word::Enter, Word::Link) | (Word::Link, Word::Enter))
        };
        if words.iter().any(|&(_, other)| clashes(other)) {
            return Err(Error::new(span, "this clause repeats or contradicts an earlier one"));
        }
        words.push((span, word));
        input.parse::<Option<Token![,]>>()?;
    }
    Ok(words)
}

pub fn expand(clauses: TokenStream, item: TokenStream) -> TokenStream {
    let expand = || {
        let words = words.parse2(clauses)?;
        let refuse = |refused: &[Word], why: &str| {
            words
                .iter()
                .find(|(_, word)| refused.contains(word))
                .map_or(Ok(()), |&(span, _)| Err(Error::new(span, why)))
        };
        let has = |wanted| words.iter().any(|&(_, word)| word == wanted);
        match syn::parse2(item.clone())? {
            Item::Static(_) if has(Word::Host) => {
                refuse(&[Word::Link, Word::Indirect], "a static of the host's alone takes no other clause")
                    .map(|()| item.clone())
            }
            Item::Static(declared) => refuse(&[Word::Indirect], "`indirect` is for functions")
                .map(|()| declare_static(&declared, has(Word::Link))),
            Item::Fn(declared) => {
                refuse(&[Word::Link], "`link` is for statics")?;
                let name = &declared.sig.ident;
                let on_device = |first| function::expand(Attribute::DeclareTarget(first), item.clone());
                if !has(Word::Indirect) {
                    return Ok(on_device(guard(name, has(Word::Host), has(Word::NoHost))));
                }
                refuse(&[Word::Host, Word::NoHost], "an `indirect` function exists on the host and on the devices")?;
                if declared.sig.generics.type_params().next().is_some()
                    || declared.sig.generics.const_params().next().is_some()
                    || declared.sig.receiver().is_some()
                {
                    return Err(Error::new(
                        name.span(),
                        "an `indirect` function has one address, so it cannot be generic or a method",
                    ));
                }
                let (function, runtime) = (on_device(TokenStream::new()), runtime());
                let address = syn::parse_quote! {
                    static __OMP_ADDRESS: #runtime::FunctionAddress = #runtime::FunctionAddress(#name as *const ());
                };
                let address = register(&address, name, quote!(Function));
                Ok(quote!(#[inline(never)] #function const _: () = { #address };))
            }
            other => Err(Error::new_spanned(other, "`#[declare_target]` stands on a static or a function")),
        }
    };
    expand().unwrap_or_else(|error| [error.into_compile_error(), item.clone()].into_iter().collect())
}

/// The first statement of a function that exists on one side only.
fn guard(name: &Ident, host: bool, nohost: bool) -> TokenStream {
    let (symbol, on_device, on_host) = (
        format!("{HOST_ONLY}{}", name.unraw()),
        format!("`{name}` is device_type(host), but a device has called it"),
        format!("`{name}` is device_type(nohost), but the host has called it"),
    );
    match (host, nohost) {
        (true, _) => quote! {
            if const { __omp::HAS_GPU_CODE } && __omp::is_gpu() {
                unsafe extern "C" {
                    #[link_name = #symbol]
                    safe fn refuse_to_link();
                }
                refuse_to_link();
            }
            ::core::assert!(__omp::is_initial_device(), #on_device);
        },
        (_, true) => quote!(::core::assert!(!__omp::is_initial_device(), #on_host);),
        _ => TokenStream::new(),
    }
}

fn declare_static(declared: &ItemStatic, link: bool) -> TokenStream {
    register(declared, &declared.ident, if link { quote!(Link) } else { quote!(Enter) })
}

/// The static under the symbol by which the device linker knows it, and its entry in the runtime's list.
fn register(declared: &ItemStatic, name: &Ident, kind: TokenStream) -> TokenStream {
    let ItemStatic { ident, ty, expr, mutability, .. } = declared;
    let (runtime, site, text) = (runtime(), site("declare target", name.span()), name.unraw().to_string());
    let position = quote_spanned!(name.span()=> ::core::line!(), ":", ::core::column!());
    let key = quote!(::core::module_path!(), "::", #text, "@", ::core::env!("CARGO_PKG_VERSION"), ":", #position);
    let mutable = matches!(mutability, StaticMutability::Mut(_));
    let registration = before_main(quote!(__OMP_STATIC.register()));
    let stored = storage(declared, quote!(::core::concat!(#HOST_STATIC, #key)));
    quote! {
        #stored

        const _: () = {
            use #runtime as __omp;

            #[allow(clippy::declare_interior_mutable_const, clippy::large_const_arrays)]
            const __OMP_INITIAL: #ty = #expr;

            static __OMP_STATIC: __omp::Static = unsafe {
                __omp::Static::new(
                    #site,
                    [#text, ::core::concat!(#key)],
                    __omp::StaticKind::#kind,
                    (&raw const #ident).cast::<#ty>(),
                    #mutable,
                    |to| to.cast::<#ty>().write(__OMP_INITIAL),
                )
            };
            #registration
        };
    }
}

/// The static itself, in a form that lets an emulated device have a copy of its own.
fn storage(declared: &ItemStatic, symbol: TokenStream) -> TokenStream {
    let (ItemStatic { attrs, vis, ident, ty, expr, mutability, .. }, runtime) = (declared, runtime());
    if let StaticMutability::Mut(_) = mutability {
        return quote! {
            unsafe extern "Rust" {
                #[link_name = #symbol]
                #(#attrs)*
                #vis static mut #ident: #ty;
            }
            const _: () = {
                #[unsafe(export_name = #symbol)]
                static mut __OMP_PAGES: #runtime::OwnPages<#ty> = #runtime::OwnPages(#expr);
            };
        };
    }
    let storage = quote!(#runtime::Storage::<{ <#ty as #runtime::Map>::SHAPE.atomics }>);
    quote! {
        #[unsafe(export_name = #symbol)]
        #(#attrs)*
        #vis static #ident: <#storage as #runtime::Stores<#ty>>::Type = #storage::of::<#ty>(#expr);
    }
}
