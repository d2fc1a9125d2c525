//! `declare reduction(name: Type, ...: combiner) initializer(omp_priv = value)`.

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
        let kinds = ["reduction", "target", "mapper", "variant", "simd"].map(|kind| (kind, kind));
        let kind = keyword(input, "declaration", &kinds)?;
        if kind != "reduction" {
            return Err(Error::new(span, format!("write `#[declare_{kind}]` on the item")));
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
