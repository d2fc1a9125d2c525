//! `requires`.
//!
//! Each requirement imports a trait, by which the code of its module can tell that it holds.

use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use syn::ext::IdentExt;
use syn::parse::ParseStream;
use syn::{Ident, Result, Token};

use super::before_main;
use crate::emit::tokens::{runtime, site};
use crate::parse::rewrite::selector::MEMORY_ORDERS;
use crate::parse::words::keyword;

#[derive(Clone, Copy)]
enum Requirement {
    UnifiedAddress,
    UnifiedSharedMemory,
    SelfMaps,
    DynamicAllocators,
    MemoryOrder,
}

const REQUIREMENTS: [(&str, Requirement); 5] = [
    ("unified_shared_memory", Requirement::UnifiedSharedMemory),
    ("unified_address", Requirement::UnifiedAddress),
    ("self_maps", Requirement::SelfMaps),
    ("dynamic_allocators", Requirement::DynamicAllocators),
    ("atomic_default_mem_order", Requirement::MemoryOrder),
];

pub fn expand(input: ParseStream) -> Result<TokenStream> {
    let (span, runtime) = (input.call(Ident::parse_any)?.span(), runtime());
    let shared_memory = |text| {
        let site = site(text, span);
        let registration = before_main(quote!(__omp::Requirement::register(#site)));
        quote!(const _: () = { use #runtime as __omp; #registration };)
    };
    let mut items = TokenStream::new();
    loop {
        let traits = match keyword(input, "requirement", &REQUIREMENTS)? {
            // Every device has one address space with its host.
            Requirement::UnifiedAddress => vec![quote!(requires::UnifiedAddress)],
            Requirement::UnifiedSharedMemory => {
                items.extend(shared_memory("requires unified_shared_memory"));
                vec![quote!(requires::UnifiedAddress), quote!(requires::UnifiedSharedMemory)]
            }
            // With shared memory each variable is its own mapping anyway.
            Requirement::SelfMaps => {
                items.extend(shared_memory("requires self_maps"));
                vec![
                    quote!(requires::UnifiedAddress),
                    quote!(requires::UnifiedSharedMemory),
                    quote!(requires::SelfMaps),
                ]
            }
            Requirement::DynamicAllocators => vec![quote!(DynamicAllocators), quote!(requires::DynamicAllocators)],
            Requirement::MemoryOrder => {
                let content;
                syn::parenthesized!(content in input);
                let order = format_ident!("{}", keyword(&content, "memory order", &MEMORY_ORDERS)?);
                vec![quote!(requires::#order)]
            }
        };
        items.extend(quote!(#(#[allow(unused_imports)] use #runtime::#traits as _;)*));
        input.parse::<Option<Token![,]>>()?;
        if input.is_empty() {
            return Ok(items);
        }
    }
}
