//! `declare reduction(name: Type, ...: combiner) initializer(omp_priv = value)`.

use syn::ext::IdentExt;
use syn::parse::{Parse, ParseStream};
use syn::punctuated::Punctuated;
use syn::{Error, Generics, Ident, Result, Token, Type};

use super::tree::{Expr, Kind};
use super::words::keyword;

pub struct DeclaredReduction {
    /// Those after `reduction`, for the types of a declaration that is an item.
    pub generics: Generics,
    pub name: Ident,
    pub types: Vec<Type>,
    pub combiner: Expr,
    /// Without one, a copy starts from its type's `Default`.
    pub initial: Option<Expr>,
}

impl DeclaredReduction {
    pub fn expressions(&self) -> impl Iterator<Item = &Expr> {
        std::iter::once(&self.combiner).chain(&self.initial)
    }
}

impl Parse for DeclaredReduction {
    fn parse(input: ParseStream) -> Result<Self> {
        keyword(input, "directive", &[("declare", ())])?;
        let span = input.span();
        if input.fork().call(Ident::parse_any).is_ok_and(|word| word == "simd" || word == "variant") {
            let advice = "functions are inlined and vectorised as they are, and may test `omp::is_initial_device()`";
            return Err(Error::new(span, format!("this declaration is not supported; {advice}")));
        }
        if !keyword(input, "declaration", &[("reduction", true), ("target", false), ("mapper", false)])? {
            return Err(Error::new(span, "write `#[declare_target]` or `#[declare_mapper]` on the item"));
        }
        let generics = input.parse()?;
        let content;
        syn::parenthesized!(content in input);
        let name = content.parse()?;
        content.parse::<Token![:]>()?;
        let types = Punctuated::<Type, Token![,]>::parse_separated_nonempty(&content)?.into_iter().collect();
        content.parse::<Token![:]>()?;
        let combiner = content.parse()?;
        input.parse::<Option<Token![,]>>()?;
        let initial = (!input.is_empty()).then(|| initializer(input)).transpose()?;
        Ok(Self { generics, name, types, combiner, initial })
    }
}

fn initializer(input: ParseStream) -> Result<Expr> {
    keyword(input, "clause", &[("initializer", ())])?;
    let content;
    syn::parenthesized!(content in input);
    Ok(match content.parse()? {
        Expr { kind: Kind::Assign(_, None, value), .. } => *value,
        value => value,
    })
}
