//! The declarations, which stand on items or by themselves, and have no body to analyse.

pub mod mapper;
pub mod private;
mod reduction;
mod requires;
pub mod simd;
pub mod target;
pub mod variant;

use proc_macro2::{Span, TokenStream};
use quote::quote;
use syn::ext::IdentExt;
use syn::parse::{ParseStream, Parser};
use syn::{Error, Ident};

use crate::errors::Errors;
use crate::function;
use crate::parse::rewrite::{Written, utility};
use crate::parse::{Directive, Global, Leaf};

const NEEDS_FUNCTION: &str = "must stand in a `#[target]`, `#[offload]` or `#[declare_target]` function";

/// An `omp!` that no attribute has seen.
pub fn stand_alone(tokens: TokenStream) -> TokenStream {
    let written = Written::new(tokens.clone(), Span::call_site());
    if written.is_utility() {
        return utility::stand_alone(&written).unwrap_or_else(Error::into_compile_error);
    }
    let expand = |input: ParseStream| match input.fork().call(Ident::parse_any).map(|word| word.to_string()).as_deref()
    {
        Ok("requires") => requires::expand(input),
        Ok("declare") => reduction::expand(input),
        Ok("metadirective") => Err(input.error(format!("`metadirective` {NEEDS_FUNCTION}"))),
        _ => input.parse().map(directive),
    };
    expand.parse2(tokens).unwrap_or_else(Error::into_compile_error)
}

fn directive(tokens: TokenStream) -> TokenStream {
    let mut errors = Errors::default();
    let lowered = Directive::parse(tokens.clone(), Span::call_site(), &mut errors).and_then(|directive| {
        if directive.is_stand_alone()
            && ![Leaf::Barrier, Leaf::Flush, Leaf::Scan, Leaf::Ordered, Leaf::DepObj].contains(&directive.leaves[0])
        {
            return function::stand_alone(&directive, &Global::named_in(tokens), &mut errors);
        }
        errors.push(directive.error(NEEDS_FUNCTION));
        None
    });
    lowered.unwrap_or_else(|| errors.into_compile_errors())
}

/// Items that make `call` when the program or library is loaded.
fn before_main(call: TokenStream) -> TokenStream {
    quote! {
        extern "C" fn __omp_register() {
            #call
        }
        #[used]
        #[unsafe(link_section = ".init_array")]
        static __OMP_REGISTER: extern "C" fn() = __omp_register;
    }
}
