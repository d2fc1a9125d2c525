//! One directive: its name and its clauses.

use std::mem::discriminant;

use proc_macro2::{Span, TokenStream, TokenTree};
use syn::ext::IdentExt;
use syn::parse::{ParseStream, Parser};
use syn::token::Paren;
use syn::{Error, Ident, Result, Token};

use super::table::{self, Arguments};
use super::{Clause, Leaf, list};
use crate::errors::Errors;

pub struct Directive {
    /// One for a simple directive; several, outermost first, for a combined one.
    pub leaves: Vec<Leaf>,
    /// The name of a `critical`.
    pub name: Option<Ident>,
    pub clauses: Vec<(Span, Clause)>,
    /// False if a clause could not be read, and is missing.
    pub is_whole: bool,
    pub stands_on: Subject,
    pub span: Span,
    /// The directive's name as it was written, for messages.
    pub text: String,
}

/// What a directive is written on.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Subject {
    Statement,
    Let,
    Function,
}

impl Directive {
    fn new(text: String, leaves: Vec<Leaf>, span: Span) -> Self {
        Self { leaves, name: None, clauses: Vec::new(), is_whole: true, stands_on: Subject::Statement, span, text }
    }

    /// `None` if it is not even clear which directive it is.
    pub fn parse(tokens: TokenStream, span: Span, errors: &mut Errors) -> Option<Self> {
        let head = |input: ParseStream| {
            let span = if input.is_empty() { span } else { input.span() };
            let (text, leaves) = table::directive(input, span)?;
            let mut this = Self::new(text, leaves, span);
            if matches!(this.leaves[..], [Leaf::Critical | Leaf::Allocate]) && input.peek(Paren) {
                let content;
                syn::parenthesized!(content in input);
                if this.has(Leaf::Critical) {
                    this.name = Some(content.call(Ident::parse_any)?.unraw());
                } else {
                    this.clauses.push((span, Clause::Allocate(None, list::items(&content)?)));
                }
            }
            Ok((this, input.parse()?))
        };
        let (this, clauses) = errors.keep(head.parse2(tokens))?;
        Some(this.with_clauses(clauses, errors))
    }

    /// The directive that `#[target(clauses)]` stands for.
    pub fn of_function(clauses: TokenStream, errors: &mut Errors) -> Self {
        let target = Self::new("target".into(), vec![Leaf::Target], Span::call_site());
        Self { stands_on: Subject::Function, ..target }.with_clauses(clauses, errors)
    }

    /// A clause is a word and its parentheses, so a bad one leaves the next readable.
    fn with_clauses(mut self, tokens: TokenStream, errors: &mut Errors) -> Self {
        let is_comma = |token: &TokenTree| matches!(token, TokenTree::Punct(punct) if punct.as_char() == ',');
        let mut tokens = flattened(tokens).into_iter().peekable();
        while let Some(token) = tokens.find(|token| !is_comma(token)) {
            let arguments = tokens.next_if(|next| matches!(next, TokenTree::Group(_)));
            let is_clause = matches!(token, TokenTree::Ident(_)) && arguments.is_some();
            let read = |input: ParseStream| self.clause(input);
            match errors.keep(read.parse2([token].into_iter().chain(arguments).collect())) {
                Some(clause) => self.clauses.push(clause),
                None if is_clause => self.is_whole = false,
                // What follows may be the rest of this mistake.
                None => return Self { is_whole: false, ..self },
            }
        }
        self
    }

    fn clause(&self, outer: ParseStream) -> Result<(Span, Clause)> {
        let word = outer.call(Ident::parse_any).map_err(|error| Error::new(error.span(), "expected a clause"))?;
        let row = table::clause(&word, self)?;
        let clause = match row.arguments {
            Arguments::None(_) if !outer.is_empty() => return Err(outer.error(format!("`{word}` takes no arguments"))),
            Arguments::None(make) => make(),
            Arguments::Some(read) if outer.peek(Paren) => {
                let input;
                syn::parenthesized!(input in outer);
                let clause = read(&input, self)?;
                input.parse::<Option<Token![,]>>()?;
                if !input.is_empty() {
                    return Err(input.error(format!("unexpected tokens in `{word}`")));
                }
                clause
            }
            Arguments::Some(_) => {
                return Err(Error::new(word.span(), format!("`{word}` needs arguments in parentheses")));
            }
        };
        if !row.may_repeat && self.clauses.iter().any(|(_, other)| discriminant(other) == discriminant(&clause)) {
            return Err(Error::new(word.span(), format!("`{word}` repeats or contradicts an earlier clause")));
        }
        Ok((word.span(), clause))
    }

    pub fn has(&self, leaf: Leaf) -> bool {
        self.leaves.contains(&leaf)
    }

    pub fn is_loop(&self) -> bool {
        table::LOOPS.iter().any(|&leaf| self.has(leaf))
    }

    pub fn is_stand_alone(&self) -> bool {
        table::STAND_ALONE.contains(&self.leaves[0])
    }

    pub fn error(&self, message: impl std::fmt::Display) -> Error {
        Error::new(self.span, format!("`{}` {message}", self.text))
    }
}

/// The tokens, out of the invisible brackets of a macro's `$fragment`s.
fn flattened(tokens: TokenStream) -> Vec<TokenTree> {
    let flatten = |token| match token {
        TokenTree::Group(group) if group.delimiter() == proc_macro2::Delimiter::None => flattened(group.stream()),
        other => vec![other],
    };
    tokens.into_iter().flat_map(flatten).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    const SAMPLES: &[&str] = &[
        "target teams distribute parallel for simd collapse(2) reduction(+: a, h[..]) \
         map(always, close, mapper(m), tofrom: x[1..n], s.p)",
        "target update if(n > 2) device(1) from(present: a[0..8; 2], m[1..3, 0..2])",
        "target defaultmap(tofrom: scalar) firstprivate(a) uses_allocators(pteam) is_device_ptr(p) thread_limit(64)",
        "parallel for schedule(static, 4) linear(x: 2) lastprivate(y) unsafe(ompx_disjoint(z))",
        "atomic compare capture seq_cst",
        "interop init(prefer_type(\"hip\", cuda), targetsync: a) use(b) destroy(c) device(0)",
        "target unsafe(ompx_entry(M, f(a, b.as_ptr()))) uses_allocators(memspace(const), traits(T): a) allocate(a: x)",
    ];

    #[test]
    fn mutated_directives_never_panic_the_parser() {
        let split = |sample: &'static str| sample.split_inclusive([' ', '(', ')', ',', ':', '[', ']']);
        let words: Vec<_> = SAMPLES.iter().copied().flat_map(split).collect();
        let mut random = fastrand::Rng::with_seed(3);
        let mut accepted = 0;
        for round in 0..20_000 {
            let mut parts: Vec<_> = split(SAMPLES[round % SAMPLES.len()]).collect();
            for _ in 0..round % 4 {
                let at = random.usize(..parts.len());
                match random.u8(..3) {
                    0 => drop(parts.remove(at)),
                    1 => parts.insert(at, random.choice(&words).unwrap()),
                    _ => parts[at] = random.choice(&words).unwrap(),
                }
            }
            let (Ok(tokens), mut errors) = (parts.concat().parse(), Errors::default()) else { continue };
            let is_whole = Directive::parse(tokens, Span::call_site(), &mut errors).is_some_and(|it| it.is_whole);
            assert_eq!(is_whole, errors.is_empty(), "{}", parts.concat());
            assert!(is_whole || round % 4 != 0, "{}", parts.concat());
            accepted += u32::from(is_whole);
        }
        assert!(accepted > 5_000);
    }
}
