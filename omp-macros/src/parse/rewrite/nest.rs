//! What the rewrites of loops share: ranges, the names in a nest, and the variables that go before it.

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::visit::Visit;
use syn::{Expr, ExprForLoop, ExprMethodCall, Ident, Lit, Pat, RangeLimits, Stmt, parse_quote, parse_quote_spanned};

use super::kind_of;
use super::written::Kind;
use crate::check::Name;
use crate::emit::tokens::{hidden, near};
use crate::parse::words::macro_names;

/// The statements before a nest, which evaluate once what its new headers and its body would evaluate again.
pub(super) struct Prelude<'n> {
    pub statements: Vec<Stmt>,
    /// The names that the nest declares.
    pub varying: Names,
    made: &'n mut usize,
}

impl<'n> Prelude<'n> {
    pub fn new(made: &'n mut usize) -> Self {
        Self { statements: Vec::new(), varying: Names::default(), made }
    }

    pub fn name(&mut self, what: &str) -> Ident {
        *self.made += 1;
        hidden(format_args!("{what}_{}", self.made))
    }

    /// A variable that the nest will declare, in place of the user's at `span`.
    pub fn counter(&mut self, what: &str, span: Span) -> Ident {
        let mut name = self.name(what);
        name.set_span(near(span));
        self.varying.0.push(Name::of(&name));
        name
    }

    /// `value` as an operand that can be repeated.
    pub fn bind(&mut self, value: impl ToTokens) -> Expr {
        let value: Expr = parse_quote!(#value);
        match bare(&value) {
            // The parentheses tell lints that the arithmetic around it, such as `0 * n`, is not the user's.
            plain @ (Expr::Lit(_) | Expr::Path(_)) => parse_quote_spanned!(near(plain.span())=> (#plain)),
            other if self.varying.occur_in(other) => parse_quote!((#other)),
            other => {
                let name = self.name("bound");
                self.statements.push(parse_quote!(let #name = #other;));
                parse_quote!(#name)
            }
        }
    }

    /// The same, but its operators stay where they are, for they may overflow where the nest would not come.
    pub fn bind_operands(&mut self, value: &Expr) -> Expr {
        let Expr::Binary(syn::ExprBinary { left, op, right, .. }) = bare(value) else { return self.bind(value) };
        let [left, right] = [left, right].map(|operand| self.bind_operands(operand));
        parse_quote!((#left #op #right))
    }
}

/// Variables, as far as their names tell them apart.
#[derive(Clone, Default)]
pub(super) struct Names(Vec<Name>);

impl Names {
    pub fn declared_by(pattern: &Pat) -> Self {
        let mut names = Self::default();
        names.visit_pat(pattern);
        names
    }

    pub fn add(&mut self, name: &Ident) {
        self.0.push(Name::of(name));
    }

    pub fn extend(&mut self, others: Self) {
        self.0.extend(others.0);
    }

    pub fn has(&self, name: &Ident) -> bool {
        self.0.contains(&Name::of(name))
    }

    pub fn meet(&self, others: &Self) -> bool {
        self.0.iter().any(|name| others.0.contains(name))
    }

    pub fn without(&self, others: &Self) -> Self {
        Self(self.0.iter().filter(|name| !others.0.contains(name)).cloned().collect())
    }

    pub fn occur_in(&self, code: impl ToTokens) -> bool {
        macro_names(code.into_token_stream()).iter().any(|name| self.has(name))
    }
}

impl Visit<'_> for Names {
    fn visit_pat_ident(&mut self, pattern: &syn::PatIdent) {
        self.add(&pattern.ident);
        syn::visit::visit_pat_ident(self, pattern);
    }
}

/// A header that is a range with both ends, and any of `rev` and `step_by`.
#[derive(Clone)]
pub(super) struct Range {
    pub start: Expr,
    pub end: Expr,
    pub is_inclusive: bool,
    /// In the order in which they apply.
    pub adapters: Vec<Adapter>,
}

#[derive(Clone)]
pub(super) enum Adapter {
    Rev,
    StepBy(Box<Expr>),
}

impl Range {
    pub fn of(header: &Expr) -> Option<Self> {
        match bare(header) {
            Expr::Range(syn::ExprRange { start: Some(start), end: Some(end), limits, .. }) => Some(Self {
                start: (**start).clone(),
                end: (**end).clone(),
                is_inclusive: matches!(limits, RangeLimits::Closed(_)),
                adapters: Vec::new(),
            }),
            Expr::MethodCall(ExprMethodCall { receiver, method, args, .. }) => {
                let mut range = Self::of(receiver)?;
                range.adapters.push(match (&*method.to_string(), &args.iter().collect::<Vec<_>>()[..]) {
                    ("rev", []) => Adapter::Rev,
                    ("step_by", &[step]) => Adapter::StepBy(Box::new(step.clone())),
                    _ => return None,
                });
                Some(range)
            }
            _ => None,
        }
    }

    pub fn has_steps(&self) -> bool {
        self.adapters.iter().any(|it| matches!(it, Adapter::StepBy(_)))
    }

    /// Without the adapters.
    pub fn ends(&self) -> TokenStream {
        let Self { start, end, .. } = self;
        if self.is_inclusive { quote!(#start..=#end) } else { quote!(#start..#end) }
    }

    pub fn header(&self) -> Expr {
        self.adapters.iter().fold(syn::parse2(self.ends()).expect("it is a range"), |inner, adapter| match adapter {
            Adapter::Rev => parse_quote!((#inner).rev()),
            Adapter::StepBy(step) => parse_quote!((#inner).step_by(#step)),
        })
    }
}

/// A loop's body as a statement, whose braces no lint takes for the user's.
pub(super) fn as_statement(syn::Block { brace_token, stmts }: &syn::Block) -> TokenStream {
    quote_spanned!(near(brace_token.span.join())=> { #(#stmts)* })
}

/// Without its parentheses.
pub(super) fn bare(expr: &Expr) -> &Expr {
    match expr {
        Expr::Paren(syn::ExprParen { expr, .. }) | Expr::Group(syn::ExprGroup { expr, .. }) => bare(expr),
        other => other,
    }
}

/// The value of an integer literal.
pub(super) fn literal(expr: &Expr) -> Option<u128> {
    if let Expr::Lit(syn::ExprLit { lit: Lit::Int(it), .. }) = bare(expr) { it.base10_parse().ok() } else { None }
}

/// The one loop among `statements` that can belong to the same nest, and its position.
pub(super) fn inner_loop(statements: &mut Vec<Stmt>) -> Option<(usize, &mut ExprForLoop)> {
    while let [Stmt::Expr(Expr::Block(only), _)] = &mut statements[..]
        && only.attrs.is_empty()
        && only.label.is_none()
    {
        *statements = std::mem::take(&mut only.block.stmts);
    }
    let mut loops = statements.iter_mut().enumerate().filter_map(|(at, statement)| match statement {
        Stmt::Expr(Expr::ForLoop(each), _) => Some((at, each)),
        _ => None,
    });
    let is_part = |attribute: &syn::Attribute| match kind_of(attribute) {
        Some(kind) => matches!(kind, Kind::Transformation(_)),
        None => !attribute.path().is_ident("cfg"),
    };
    loops.next().filter(|(_, first)| first.attrs.iter().all(is_part) && loops.next().is_none())
}

/// The first `break` or `continue` that leaves `body`, other than a `continue` of the loop with this label.
pub(super) fn early_exit(body: &syn::Block, label: Option<&syn::Label>) -> Option<Span> {
    struct Search<'l> {
        own: Option<&'l syn::Lifetime>,
        labels: Vec<syn::Lifetime>,
        loops: usize,
        found: Option<Span>,
    }
    impl Visit<'_> for Search<'_> {
        fn visit_expr(&mut self, expr: &Expr) {
            let outer = (self.loops, self.labels.len());
            match expr {
                Expr::Break(it) if it.label.as_ref().map_or(self.loops == 0, |it| !self.labels.contains(it)) => {
                    self.found.get_or_insert(it.break_token.span);
                }
                Expr::Continue(syn::ExprContinue { label: Some(label), continue_token, .. })
                    if !self.labels.contains(label) && self.own != Some(label) =>
                {
                    self.found.get_or_insert(continue_token.span);
                }
                Expr::ForLoop(_) | Expr::While(_) | Expr::Loop(_) => self.loops += 1,
                _ => {}
            }
            syn::visit::visit_expr(self, expr);
            self.loops = outer.0;
            self.labels.truncate(outer.1);
        }

        fn visit_label(&mut self, label: &syn::Label) {
            self.labels.push(label.name.clone());
        }
    }
    let mut search = Search { own: label.map(|it| &it.name), labels: Vec::new(), loops: 0, found: None };
    search.visit_block(body);
    search.found
}
