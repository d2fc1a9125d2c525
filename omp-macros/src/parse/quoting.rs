//! `dbg!` and `assert!` show the text of their arguments, which must be the user's and not the expansion's.

use proc_macro2::{Ident, Span, TokenStream};
use quote::{ToTokens, quote_spanned};

use super::invocation::Invocation;

/// What stands for a call whose arguments have been rewritten as `printed`, if it would show them.
pub fn with_written_text(
    path: &TokenStream,
    invocation: &Invocation,
    printed: &[Option<TokenStream>],
) -> Option<TokenStream> {
    let (name, written) = (invocation.standard_name()?, invocation.expressions());
    let is_assertion = (name == "assert" || name == "debug_assert") && written.len() == 1;
    let printed: Vec<_> = printed.iter().flatten().collect();
    let is_rewritten = || written.iter().zip(&printed).any(|(a, b)| a.to_token_stream().to_string() != b.to_string());
    if !(is_assertion || name == "dbg") || !is_rewritten() {
        return None;
    }
    let texts = written.iter().map(|it| it.text());
    if is_assertion {
        return Some(quote_spanned! {invocation.brackets=>
            #path!(#(#printed)*, "{}", ::core::concat!("assertion failed: ", #(#texts)*))
        });
    }
    let value = Ident::new("value", Span::mixed_site());
    let show = |(printed, text)| {
        quote_spanned! {name.span()=>
            match #printed {
                #value => {
                    ::std::eprintln!(
                        "[{}:{}:{}] {} = {:#?}", ::core::file!(), ::core::line!(), ::core::column!(), #text, &#value
                    );
                    #value
                }
            }
        }
    };
    let shown = printed.into_iter().zip(texts).map(show);
    Some(quote_spanned!(Span::mixed_site().located_at(name.span())=> (#(#shown),*)))
}
