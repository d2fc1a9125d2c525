//! The modifier `iterator(i = a..b)`. An item that has `[i]` stands for all that the range gives, and so for a section.

use proc_macro2::{Delimiter, Group, TokenStream, TokenTree};
use syn::parse::{ParseStream, Parser};
use syn::{Error, Ident, Result, Token};

use super::words::mentions;
use super::{ListItem, list};

/// Each variable, with its range and step.
#[derive(Default)]
pub(super) struct Iterators(Vec<(Ident, TokenStream)>, Coverage);

/// What the section may hold.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Coverage {
    #[default]
    Exact,
    /// Other elements too, which does no harm where the clause only orders or advises.
    AtLeast,
}

impl Iterators {
    /// Reads what follows the word `iterator`.
    pub fn parse(input: ParseStream, coverage: Coverage) -> Result<Self> {
        let specifier = |input: ParseStream| {
            let (name, _, range): (Ident, Token![=], syn::ExprRange) = (input.parse()?, input.parse()?, input.parse()?);
            let step = input.parse::<Option<Token![;]>>()?.map(|_| input.parse::<syn::Expr>()).transpose()?;
            let step = step.filter(|_| coverage == Coverage::Exact).into_iter();
            Ok((name, quote::quote!(#range #(; #step)*)))
        };
        let content;
        syn::parenthesized!(content in input);
        let mut all = Vec::new();
        while !content.is_empty() {
            let span = content.span();
            all.push(
                specifier(&content)
                    .map_err(|_: Error| Error::new(span, "expected a variable and a range, as in `i = 0..n`"))?,
            );
            content.parse::<Option<Token![,]>>()?;
        }
        Ok(Self(all, coverage))
    }

    /// The rest of a clause, as [`list::with_aliases`] reads it.
    pub fn items(&self, input: ParseStream, of_rows: bool) -> Result<Vec<ListItem>> {
        if self.0.is_empty() {
            return list::with_aliases(input, of_rows);
        }
        let range_of = |index: TokenStream| match self.0.iter().find(|(name, _)| mentions(index.clone(), name))? {
            (name, range) if *name == index.to_string() => Some(range.clone()),
            _ => (self.1 == Coverage::AtLeast).then(|| quote::quote!(..)),
        };
        let tokens = input.parse::<TokenStream>()?.into_iter().map(|token| match &token {
            TokenTree::Group(index)
                if index.delimiter() == Delimiter::Bracket
                    && let Some(range) = range_of(index.stream()) =>
            {
                Group::new(Delimiter::Bracket, range).into()
            }
            _ => token,
        });
        let tokens: TokenStream = tokens.collect();
        match self.0.iter().find(|(name, _)| mentions(tokens.clone(), name)) {
            Some((name, _)) => Err(Error::new(
                name.span(),
                format!("`{name}` can only be a whole index, as in `x[{name}]`; list a section instead"),
            )),
            None => (|input: ParseStream| list::with_aliases(input, of_rows)).parse2(tokens),
        }
    }
}
