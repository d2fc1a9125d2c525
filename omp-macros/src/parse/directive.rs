//! One directive: its name and its clauses.

use std::mem::discriminant;

use proc_macro2::{Span, TokenStream, TokenTree};
use syn::ext::IdentExt;
use syn::parse::{ParseStream, Parser};
use syn::token::Paren;
use syn::{Error, Ident, Result, Token};

use super::table::{self, Arguments};
use super::words::flattened;
use super::{Clause, Hint, Leaf, ListItem, list};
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
    /// Whether it was not written, but stands for what another directive or a function implies.
    pub is_implied: bool,
    /// The names in its body, if it says something of the variables that no clause lists.
    pub mentioned: Vec<ListItem>,
    /// The inner part of a combined directive that is lowered as two.
    inner: Option<Box<Self>>,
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
        let (name, clauses, mentioned, inner) = Default::default();
        Self {
            leaves,
            name,
            clauses,
            is_whole: true,
            stands_on: Subject::Statement,
            span,
            text,
            is_implied: false,
            mentioned,
            inner,
        }
    }

    pub(super) fn implied(leaf: Leaf, span: Span) -> Self {
        Self { is_implied: true, ..Self::new(format!("{leaf:?}").to_lowercase(), vec![leaf], span) }
    }

    /// The directives that it is lowered as, outermost first.
    pub(super) fn parts(mut self) -> Vec<Self> {
        let inner = self.inner.take().map_or(Vec::new(), |inner| inner.parts());
        [self].into_iter().chain(inner).collect()
    }

    /// `None` if it is not even clear which directive it is.
    pub fn parse(tokens: TokenStream, span: Span, errors: &mut Errors) -> Option<Self> {
        let head = |input: ParseStream| {
            let span = if input.is_empty() { span } else { input.span() };
            let (text, leaves) = table::directive(input, span)?;
            let mut this = Self::new(text, leaves, span);
            if matches!(this.leaves[..], [Leaf::Critical | Leaf::Allocate | Leaf::Flush | Leaf::DepObj])
                && input.peek(Paren)
            {
                let content;
                syn::parenthesized!(content in input);
                match this.leaves[0] {
                    Leaf::Critical => this.name = Some(content.call(Ident::parse_any)?.unraw()),
                    Leaf::Allocate => this.clauses.push((span, Clause::Allocate(None, None, list::items(&content)?))),
                    // It orders all of the thread's accesses.
                    Leaf::Flush => this.clauses.push((span, Clause::Hint(Hint::Items(list::items(&content)?)))),
                    _ => this.clauses.push((span, Clause::Object(content.parse()?))),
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
        let (mut tokens, mut homes) = (flattened(tokens).into_iter().peekable(), Vec::new());
        while let Some(token) = tokens.find(|token| !is_comma(token)) {
            let arguments = tokens.next_if(|next| matches!(next, TokenTree::Group(_)));
            let is_clause = matches!(token, TokenTree::Ident(_)) && arguments.is_some();
            let read = |input: ParseStream| self.clause(input);
            match errors.keep(read.parse2([token].into_iter().chain(arguments).collect())) {
                Some((clause, goes_on)) => {
                    self.clauses.push(clause);
                    homes.push(goes_on);
                }
                None if is_clause => self.is_whole = false,
                // What follows may be the rest of this mistake.
                None => {
                    self.is_whole = false;
                    break;
                }
            }
        }
        // A scan's schedule is open, so one of a block's threads may run it.
        let scans = |(_, clause): &(_, Clause)| matches!(clause, Clause::Reduction(how, _) if how.scans);
        if self.leaves[0] == Leaf::For
            && self.clauses.iter().any(scans)
            && homes.iter().all(|it| it.contains(&Leaf::Single) || it.contains(&Leaf::Simd))
        {
            self.leaves = vec![Leaf::Single, Leaf::Simd];
        }
        self.divide(homes);
        self
    }

    /// Moves to `inner` what is lowered as a construct in another. `homes` has the leaves that each clause goes on.
    fn divide(&mut self, homes: Vec<&'static [Leaf]>) {
        let is_ordered = self.clauses.iter().any(|(_, clause)| matches!(clause, Clause::Ordered { .. }));
        let is_apart = |leaf: &Leaf| {
            matches!(leaf, Leaf::Single | Leaf::Masked | Leaf::TaskLoop)
                || (*leaf == Leaf::Simd && self.leaves[0] == Leaf::Single)
                || (*leaf == Leaf::For && is_ordered && !self.has(Leaf::Distribute))
        };
        let Some(before) = self.leaves[1..].iter().position(is_apart) else { return };
        let mut inner = Self {
            is_whole: self.is_whole,
            ..Self::new(self.text.clone(), self.leaves.split_off(before + 1), self.span)
        };
        let mut inner_homes = Vec::new();
        for ((span, clause), goes_on) in std::mem::take(&mut self.clauses).into_iter().zip(homes) {
            let takes = |directive: &Self| goes_on.iter().any(|&leaf| directive.has(leaf));
            let is_inner = match clause {
                Clause::If(Some(leaf), _) => inner.has(leaf),
                // What these say of the outer part holds for the inner too.
                Clause::If(None, _) | Clause::Shared(_) | Clause::Nowait => !takes(self),
                _ => takes(&inner),
            };
            inner_homes.extend(is_inner.then_some(goes_on));
            if is_inner { &mut inner.clauses } else { &mut self.clauses }.push((span, clause));
        }
        inner.divide(inner_homes);
        self.inner = Some(Box::new(inner));
    }

    /// A clause, and the leaves that it goes on.
    fn clause(&self, outer: ParseStream) -> Result<((Span, Clause), &'static [Leaf])> {
        let word = outer.call(Ident::parse_any).map_err(|error| Error::new(error.span(), "expected a clause"))?;
        let row = table::clause(&word, self)?;
        let clause = match row.arguments {
            Arguments::None(_) if !outer.is_empty() => return Err(outer.error(format!("`{word}` takes no arguments"))),
            Arguments::None(make) => make(),
            Arguments::Optional(make, _) if outer.is_empty() => make(),
            Arguments::Some(read) | Arguments::Optional(_, read) if outer.peek(Paren) => {
                let input;
                syn::parenthesized!(input in outer);
                let clause = read(&input, self)?;
                input.parse::<Option<Token![,]>>()?;
                if !input.is_empty() {
                    return Err(input.error(format!("unexpected tokens in `{word}`")));
                }
                clause
            }
            Arguments::Some(_) | Arguments::Optional(..) => {
                return Err(Error::new(word.span(), format!("`{word}` needs arguments in parentheses")));
            }
        };
        if !row.may_repeat && self.clauses.iter().any(|(_, other)| discriminant(other) == discriminant(&clause)) {
            return Err(Error::new(word.span(), format!("`{word}` repeats or contradicts an earlier clause")));
        }
        Ok(((word.span(), clause), row.goes_on))
    }

    pub fn has(&self, leaf: Leaf) -> bool {
        self.leaves.contains(&leaf)
    }

    pub fn is_loop(&self) -> bool {
        table::LOOPS.iter().any(|&leaf| self.has(leaf))
    }

    pub fn is_stand_alone(&self) -> bool {
        table::STAND_ALONE.contains(&self.leaves[0])
            || self.clauses.iter().any(|(_, it)| matches!(it, Clause::Doacross))
    }

    /// How many loops it stands on, if any.
    pub fn collapsed(&self) -> usize {
        self.clauses
            .iter()
            .find_map(|(_, it)| if let Clause::Collapse(loops) = it { Some(*loops) } else { None })
            .unwrap_or(1)
    }

    pub fn makes_tasks(&self) -> bool {
        self.has(Leaf::Task) || self.has(Leaf::TaskLoop)
    }

    /// Whether it is a directive for a device that has `nowait`, or a task that has `detach`.
    pub fn may_end_later(&self) -> bool {
        self.clauses.iter().any(|(_, clause)| {
            matches!(
                (self.leaves[0], clause),
                (Leaf::Target | Leaf::EnterData | Leaf::ExitData | Leaf::Update, Clause::Nowait)
                    | (Leaf::Task, Clause::Object(_))
            )
        })
    }

    pub fn error(&self, message: impl std::fmt::Display) -> Error {
        Error::new(self.span, format!("`{}` {message}", self.text))
    }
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
