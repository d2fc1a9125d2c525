//! The clauses that name allocators.

use proc_macro2::Span;
use syn::ext::IdentExt;
use syn::parse::ParseStream;
use syn::token::Paren;
use syn::{Error, Ident, Result, Token};

use super::list::variables;
use super::tree::Expr;
use super::words::{has_colon, keyword};
use super::{Clause, Directive};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Predefined {
    Default,
    LargeCap,
    Const,
    HighBw,
    LowLat,
    Cgroup,
    Pteam,
    Thread,
}

/// The short names. The first five are also those of the memory spaces.
const NAMES: [(&str, Predefined); 8] = [
    ("default", Predefined::Default),
    ("large_cap", Predefined::LargeCap),
    ("const", Predefined::Const),
    ("high_bw", Predefined::HighBw),
    ("low_lat", Predefined::LowLat),
    ("cgroup", Predefined::Cgroup),
    ("pteam", Predefined::Pteam),
    ("thread", Predefined::Thread),
];
const SPACES: [&str; 5] = ["Default", "LargeCap", "Const", "HighBw", "LowLat"];

/// What `allocate` names.
pub enum Allocator {
    Predefined(Predefined, Span),
    /// An `omp::Allocator`.
    Value(Box<Expr>),
}

/// An item of `uses_allocators`.
pub enum Listed {
    Predefined(Predefined),
    Custom(Box<Custom>),
}

/// A variable that holds an allocator made for the region.
pub struct Custom {
    pub name: Ident,
    /// A variant of `omp::MemorySpace`.
    pub space: &'static str,
    pub traits: Option<Expr>,
}

pub(super) fn uses_allocators(input: ParseStream, _: &Directive) -> Result<Clause> {
    if input.is_empty() {
        Err(input.error("expected an allocator, such as `pteam`"))
    } else if has_colon(input) {
        Ok(Clause::UsesAllocators(vec![Listed::with_modifiers(input)?]))
    } else {
        Ok(Clause::UsesAllocators(input.parse_terminated(Listed::parse, Token![,])?.into_iter().collect()))
    }
}

/// `allocate(x)`, `allocate(pteam: x)`, or `allocate(allocator(pteam), align(64): x)`.
pub(super) fn allocate(input: ParseStream, _: &Directive) -> Result<Clause> {
    let (mut allocator, mut alignment) = (None, None);
    while has_colon(input) && input.parse::<Option<Token![:]>>()?.is_none() {
        if input.peek2(Paren) {
            let is_alignment = keyword(input, "`allocate` modifier", &[("allocator", false), ("align", true)])?;
            let content;
            syn::parenthesized!(content in input);
            match is_alignment {
                true => alignment = Some(content.parse()?),
                false => allocator = Some(Allocator::parse(&content)?),
            }
        } else {
            allocator = Some(Allocator::parse(input)?);
        }
        input.parse::<Option<Token![,]>>()?;
    }
    Ok(Clause::Allocate(allocator, alignment, variables(input, "allocate")?))
}

impl Predefined {
    pub fn names() -> impl Iterator<Item = &'static str> {
        NAMES.iter().map(|&(name, _)| name)
    }

    pub fn name(self) -> &'static str {
        NAMES[self as usize].0
    }

    fn of(word: &Ident) -> Option<Self> {
        let is_named = |name: &str| word == name || *word == format!("omp_{name}_mem_alloc");
        NAMES.iter().find(|(name, _)| is_named(name)).map(|&(_, this)| this)
    }
}

impl Allocator {
    pub fn span(&self) -> Span {
        match self {
            Self::Predefined(_, span) => *span,
            Self::Value(value) => value.span(),
        }
    }

    pub(super) fn parse(input: ParseStream) -> Result<Self> {
        match input.fork().call(Ident::parse_any).ok().as_ref().and_then(Predefined::of) {
            Some(predefined) => input.call(Ident::parse_any).map(|word| Self::Predefined(predefined, word.span())),
            None => input.parse().map(Self::Value),
        }
    }
}

impl Listed {
    pub fn as_custom(&self) -> Option<&Custom> {
        if let Self::Custom(custom) = self { Some(custom) } else { None }
    }

    /// `pteam`, `name`, or OpenMP 5.0's `name(traits)`.
    fn parse(input: ParseStream) -> Result<Self> {
        let name = input.call(Ident::parse_any)?;
        if !input.peek(Paren) {
            return Ok(Predefined::of(&name).map_or_else(|| Self::custom(name, SPACES[0], None), Self::Predefined));
        }
        let traits;
        syn::parenthesized!(traits in input);
        Self::modified(name, SPACES[0], Some(traits.parse()?))
    }

    /// `memspace(space), traits(array): name`.
    fn with_modifiers(input: ParseStream) -> Result<Self> {
        let (mut space, mut traits) = (None, None);
        while input.parse::<Option<Token![:]>>()?.is_none() {
            let span = input.span();
            let is_space = keyword(input, "`uses_allocators` modifier", &[("memspace", true), ("traits", false)])?;
            let content;
            syn::parenthesized!(content in input);
            let is_repeated = if is_space {
                space.replace(memory_space(&content)?).is_some()
            } else {
                traits.replace(content.parse::<Expr>()?).is_some()
            };
            if is_repeated {
                return Err(Error::new(span, "this modifier is given twice"));
            }
            input.parse::<Option<Token![,]>>()?;
        }
        Self::modified(input.call(Ident::parse_any)?, space.unwrap_or(SPACES[0]), traits)
    }

    fn modified(name: Ident, space: &'static str, traits: Option<Expr>) -> Result<Self> {
        match Predefined::of(&name) {
            Some(_) => Err(Error::new(name.span(), "a predefined allocator takes no memory space and no traits")),
            None => Ok(Self::custom(name, space, traits)),
        }
    }

    fn custom(name: Ident, space: &'static str, traits: Option<Expr>) -> Self {
        Self::Custom(Box::new(Custom { name, space, traits }))
    }
}

fn memory_space(input: ParseStream) -> Result<&'static str> {
    let full: Vec<_> = Predefined::names().map(|name| format!("omp_{name}_mem_space")).collect();
    let mut words: Vec<_> = Predefined::names().zip(SPACES).collect();
    words.extend(full.iter().map(String::as_str).zip(SPACES));
    keyword(input, "memory space", &words)
}
