//! A directive as tokens, of which a rewrite reads and changes only what concerns it.

use proc_macro2::{Delimiter, Group, Span, TokenStream, TokenTree};
use quote::{ToTokens, quote};
use syn::parse::{ParseStream, Parser};
use syn::spanned::Spanned;
use syn::{Attribute, Error, Ident, Macro, Result, Token, parse_quote, parse_quote_spanned};

use crate::errors::{Errors, suggestion};
use crate::parse::Directive;
use crate::parse::words::{flattened, is_omp};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Metadirective,
    Dispatch,
    Nothing,
    Error,
    Assume,
    Assumes,
    Transformation(Transformation),
    /// One for the later stages.
    Other,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Transformation {
    Tile,
    Unroll,
    Interchange,
    Reverse,
}

#[derive(Clone)]
pub struct Written {
    pub(super) kind: Kind,
    /// That of `omp`.
    origin: Span,
    tokens: Vec<TokenTree>,
    /// How many of them its name takes, unless it is for the later stages.
    name: usize,
}

/// A word, and its parentheses if it has any.
pub struct WrittenClause {
    pub name: Ident,
    pub arguments: Option<Group>,
}

impl Written {
    pub fn new(tokens: TokenStream, origin: Span) -> Self {
        let tokens = flattened(tokens);
        let word = |at: usize| tokens.get(at).map(ToString::to_string).unwrap_or_default();
        let is_delimited = matches!((&*word(0), &*word(1)), ("begin" | "end", "assumes") | ("begin", "metadirective"));
        let name = 1 + usize::from(is_delimited);
        let kind = match &*word(name - 1) {
            "metadirective" => Kind::Metadirective,
            "dispatch" => Kind::Dispatch,
            "nothing" => Kind::Nothing,
            "error" => Kind::Error,
            "assume" => Kind::Assume,
            "assumes" => Kind::Assumes,
            "tile" => Kind::Transformation(Transformation::Tile),
            "unroll" => Kind::Transformation(Transformation::Unroll),
            "interchange" => Kind::Transformation(Transformation::Interchange),
            "reverse" => Kind::Transformation(Transformation::Reverse),
            _ => Kind::Other,
        };
        Self { kind, origin, tokens, name }
    }

    pub(super) fn of_attribute(attribute: &Attribute) -> Option<Self> {
        let list = attribute.meta.require_list().ok().filter(|list| is_omp(&list.path))?;
        matches!(attribute.style, syn::AttrStyle::Outer).then(|| Self::new(list.tokens.clone(), list.path.span()))
    }

    pub(super) fn of_macro(call: &Macro) -> Option<Self> {
        is_omp(&call.path).then(|| Self::new(call.tokens.clone(), call.path.span()))
    }

    pub(super) fn attribute(&self) -> Attribute {
        parse_quote_spanned!(self.origin=> #[omp(#self)])
    }

    pub(super) fn call(&self) -> syn::Stmt {
        let name = Ident::new("omp", self.origin);
        parse_quote!(#name!(#self);)
    }

    /// Whether it is one of the directives that need no function around them.
    pub fn is_utility(&self) -> bool {
        matches!(self.kind, Kind::Nothing | Kind::Error | Kind::Assumes)
    }

    pub(super) fn span(&self) -> Span {
        self.tokens.first().map_or(self.origin, TokenTree::span)
    }

    pub(super) fn first_word(&self) -> String {
        self.tokens.first().map(ToString::to_string).unwrap_or_default()
    }

    /// For one that is rewritten.
    pub(super) fn error(&self, message: impl std::fmt::Display) -> Error {
        Error::new(self.span(), format!("`{}` {message}", self.tokens[self.name - 1]))
    }

    /// As the later stages will read it.
    pub(super) fn read(&self, errors: &mut Errors) -> Option<Directive> {
        (self.kind == Kind::Other).then(|| Directive::parse(self.to_token_stream(), self.origin, errors)).flatten()
    }

    pub(super) fn is_loop(&self) -> bool {
        self.read(&mut Errors::default()).is_some_and(|it| it.parts().iter().any(Directive::is_loop))
    }

    /// The words of its name.
    pub(super) fn leaves(&self) -> Vec<String> {
        let text = self.read(&mut Errors::default()).map(|it| it.text).unwrap_or_default();
        text.split_whitespace().map(str::to_owned).collect()
    }

    /// The parentheses of each clause of this name.
    pub(super) fn arguments(&self, name: &str) -> impl Iterator<Item = &Group> {
        self.tokens.windows(2).filter_map(move |pair| match pair {
            [TokenTree::Ident(word), TokenTree::Group(arguments)] if word == name => Some(arguments),
            _ => None,
        })
    }

    pub(super) fn set_arguments(&mut self, name: &str, arguments: impl ToTokens) {
        if let Some(at) = self.tokens.windows(2).position(|pair| pair[0].to_string() == name) {
            self.tokens[at + 1] = Group::new(Delimiter::Parenthesis, arguments.into_token_stream()).into();
        }
    }

    /// Those of a directive that is rewritten. It takes each of `single` once, and `repeated` any number of times.
    pub(super) fn clauses(&self, single: &[&str], repeated: &[&str]) -> Result<Vec<WrittenClause>> {
        let (name, clauses) = (&self.tokens[self.name - 1], &self.tokens[self.name..]);
        WrittenClause::all(quote!(#(#clauses)*), &name.to_string(), single, repeated)
    }
}

impl ToTokens for Written {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        tokens.extend(self.tokens.iter().cloned());
    }
}

impl WrittenClause {
    /// As [`Written::clauses`].
    pub fn all(tokens: TokenStream, directive: &str, single: &[&str], repeated: &[&str]) -> Result<Vec<Self>> {
        let (mut tokens, mut clauses) = (flattened(tokens).into_iter().peekable(), Vec::<Self>::new());
        while let Some(token) = tokens.find(|it| !matches!(it, TokenTree::Punct(mark) if mark.as_char() == ',')) {
            let TokenTree::Ident(name) = token else { return Err(Error::new(token.span(), "expected a clause")) };
            let is_among = |names: &[&str]| names.iter().any(|it| name == it);
            if !is_among(single) && !is_among(repeated) {
                let hint = suggestion(&name, single.iter().chain(repeated).copied());
                return Err(Error::new(name.span(), format!("unknown clause `{name}` on `{directive}`{hint}")));
            } else if is_among(single) && clauses.iter().any(|earlier| earlier.name == name) {
                return Err(Error::new(name.span(), format!("`{name}` repeats an earlier clause")));
            }
            let arguments = match tokens.next_if(|next| matches!(next, TokenTree::Group(_))) {
                Some(TokenTree::Group(group)) => Some(group),
                _ => None,
            };
            clauses.push(Self { name, arguments });
        }
        Ok(clauses)
    }

    pub fn error(&self, message: impl std::fmt::Display) -> Error {
        Error::new(self.name.span(), format!("`{}` {message}", self.name))
    }

    pub fn read<T>(&self, read: impl FnOnce(ParseStream) -> Result<T>) -> Result<T> {
        let arguments = self.arguments.as_ref().ok_or_else(|| self.error("needs arguments in parentheses"))?;
        let in_parentheses = |outer: ParseStream| {
            let input;
            syn::parenthesized!(input in outer);
            read(&input)
        };
        in_parentheses.parse2(arguments.to_token_stream())
    }

    /// Reads one or more, between commas.
    pub fn list<T>(&self, read: fn(ParseStream) -> Result<T>) -> Result<Vec<T>> {
        let all = self.read(|input| input.parse_terminated(read, Token![,]))?;
        if all.is_empty() { Err(self.error("needs arguments")) } else { Ok(all.into_iter().collect()) }
    }

    pub fn require_bare(&self) -> Result<()> {
        self.arguments.as_ref().map_or(Ok(()), |_| Err(self.error("takes no arguments")))
    }
}

pub(super) fn kind_of(attribute: &Attribute) -> Option<Kind> {
    Written::of_attribute(attribute).map(|it| it.kind)
}
