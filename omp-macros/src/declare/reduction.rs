//! A `declare reduction` that is an item.

use proc_macro2::TokenStream;
use quote::quote;
use syn::Result;
use syn::parse::ParseStream;

use crate::emit::declared::{combined, initial, operands};
use crate::emit::tokens::runtime;
use crate::parse::DeclaredReduction;
use crate::parse::print::Serial;

pub fn expand(input: ParseStream) -> Result<TokenStream> {
    let declaration: DeclaredReduction = input.parse()?;
    let DeclaredReduction { generics, name, types, .. } = &declaration;
    let ([out, other, original], runtime) = (operands(&declaration), runtime());
    let (initial, combined) = (initial(&declaration, &mut Serial), combined(&declaration, &mut Serial));
    Ok(quote! {
        #[allow(non_camel_case_types)]
        pub(crate) struct #name {}
        #(
            #[allow(unused_mut, unused_variables)]
            impl #generics #runtime::reduce::Declared<#types> for #name {
                #[inline]
                fn identity(&#original: &#types) -> #types {
                    #initial
                }

                #[inline]
                fn combine(mut #out: #types, #other: #types) -> #types {
                    #combined
                }
            }
        )*
    })
}
