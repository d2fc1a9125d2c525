//! The clauses `reduction`, `task_reduction` and `in_reduction`.

use proc_macro2::{TokenStream, TokenTree};
use quote::ToTokens;
use syn::ext::IdentExt;
use syn::parse::ParseStream;
use syn::{Error, Ident, Result, Token};

use super::words::keyword;
use super::{Clause, Directive, ListItem, list};

pub struct Reducing {
    pub operator: Operator,
    /// Whether it has the modifier `inscan`.
    pub scans: bool,
}

/// Whether an iteration's prefix covers its own contribution.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Prefix {
    Inclusive,
    Exclusive,
}

pub enum Operator {
    Add,
    Mul,
    Min,
    Max,
    BitAnd,
    BitOr,
    BitXor,
    And,
    Or,
    Declared(syn::Path),
}

pub(super) fn with_modifier(input: ParseStream, _: &Directive) -> Result<Clause> {
    let mut scans = false;
    if input.peek(Ident::peek_any) && input.peek2(Token![,]) {
        // Tasks run on the thread that makes them, so they join a reduction by using that thread's copy.
        scans = keyword(input, "`reduction` modifier", &[("default", false), ("task", false), ("inscan", true)])?;
        input.parse::<Token![,]>()?;
    }
    plain(input, |how, items| Clause::Reduction(Reducing { scans, ..how }, items))
}

pub(super) fn plain(input: ParseStream, clause: impl Fn(Reducing, Vec<ListItem>) -> Clause) -> Result<Clause> {
    let how = Reducing { operator: Operator::parse(input)?, scans: false };
    input.parse::<Token![:]>()?;
    Ok(clause(how, list::items(input)?))
}

impl Operator {
    /// As a clause spells it.
    pub fn text(&self) -> String {
        let symbol = match self {
            Self::Add => "+",
            Self::Mul => "*",
            Self::Min => "min",
            Self::Max => "max",
            Self::BitAnd => "&",
            Self::BitOr => "|",
            Self::BitXor => "^",
            Self::And => "&&",
            Self::Or => "||",
            Self::Declared(path) => return path.to_token_stream().to_string(),
        };
        symbol.into()
    }

    fn parse(input: ParseStream) -> Result<Self> {
        let span = input.span();
        if input.peek(Ident::peek_any) {
            let path = input.call(syn::Path::parse_mod_style)?;
            return match path.get_ident().map(Ident::to_string).as_deref() {
                Some("min") => Ok(Self::Min),
                Some("max") => Ok(Self::Max),
                _ => Ok(Self::Declared(path)),
            };
        }
        let mut symbols = TokenStream::new();
        while !input.is_empty() && !input.peek(Token![:]) {
            symbols.extend([input.parse::<TokenTree>()?]);
        }
        Ok(match symbols.to_string().replace(' ', "").as_str() {
            // OpenMP adds up the partial results of `-` too.
            "+" | "-" => Self::Add,
            "*" => Self::Mul,
            "&" => Self::BitAnd,
            "|" => Self::BitOr,
            "^" => Self::BitXor,
            "&&" => Self::And,
            "||" => Self::Or,
            _ => {
                return Err(Error::new(
                    span,
                    "expected `+`, `*`, `min`, `max`, `&`, `|`, `^`, `&&`, `||` or a declared reduction, then `:`",
                ));
            }
        })
    }
}
