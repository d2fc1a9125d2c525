//! The clauses that only advise. They are checked, and change nothing.

use syn::parse::ParseStream;
use syn::{Error, Result, Token};

use super::iterator::{Coverage, Iterators};
use super::tree::{Expr, Kind};
use super::words::{is_capitalised, keyword};
use super::{Clause, Directive, ListItem, list};

pub enum Hint {
    Word,
    /// It is evaluated.
    Value(Expr),
    Items(Vec<ListItem>),
}

pub(super) fn word() -> Clause {
    Clause::Hint(Hint::Word)
}

pub(super) fn value(input: ParseStream, _: &Directive) -> Result<Clause> {
    Ok(Clause::Hint(Hint::Value(input.parse()?)))
}

pub(super) fn items(input: ParseStream, _: &Directive) -> Result<Clause> {
    Ok(Clause::Hint(Hint::Items(list::items(input)?)))
}

pub(super) fn affinity(input: ParseStream, _: &Directive) -> Result<Clause> {
    let mut iterators = Iterators::default();
    if input.peek(syn::Ident) && input.peek2(syn::token::Paren) {
        keyword(input, "`affinity` modifier", &[("iterator", ())])?;
        iterators = Iterators::parse(input, Coverage::AtLeast)?;
        input.parse::<Token![:]>()?;
    }
    Ok(Clause::Hint(Hint::Items(iterators.items(input, false)?)))
}

/// `simdlen` and `safelen`.
pub(super) fn length(input: ParseStream, _: &Directive) -> Result<Clause> {
    positive_constant(input).map(|()| word())
}

pub(super) fn aligned(input: ParseStream, directive: &Directive) -> Result<Clause> {
    let clause = items(input, directive)?;
    input.parse::<Option<Token![:]>>()?.map(|_| positive_constant(input)).transpose()?;
    Ok(clause)
}

pub(super) fn proc_bind(input: ParseStream, _: &Directive) -> Result<Clause> {
    keyword(input, "affinity policy", &["primary", "master", "close", "spread"].map(|name| (name, ()))).map(|()| word())
}

/// `hint`, whose constants have their names from C.
pub(super) fn synchronisation(input: ParseStream, _: &Directive) -> Result<Clause> {
    let is_unknown = |part: &&Expr| {
        part.as_name().is_some_and(|name| {
            let text = name.to_string();
            let kind = text.trim_start_matches("omp_sync_hint_").trim_start_matches("omp_lock_hint_");
            !is_capitalised(name)
                && !["none", "uncontended", "contended", "nonspeculative", "speculative"].contains(&kind)
        })
    };
    match input.parse::<Expr>()?.all().into_iter().find(is_unknown) {
        Some(name) => Err(Error::new(name.span(), "expected a constant, such as `omp_sync_hint_uncontended`")),
        None => Ok(word()),
    }
}

fn positive_constant(input: ParseStream) -> Result<()> {
    let value: Expr = input.parse()?;
    let is_variable = |part: &&Expr| part.as_name().is_some_and(|name| !is_capitalised(name));
    let is_negative = matches!(value.bare().kind, Kind::Negate(_));
    if is_negative || value.as_integer() == Some(0) || value.all().iter().any(is_variable) {
        return Err(Error::new(value.span(), "expected a positive constant"));
    }
    Ok(())
}
