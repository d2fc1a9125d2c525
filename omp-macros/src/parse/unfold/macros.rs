//! The user's macros that touch what threads write, as what they expand to.
//!
//! A call that is left as it is does not compile, so this takes only simple rules, and names that keep their meaning.

use std::collections::HashMap;

use proc_macro2::{Span, TokenStream, TokenTree};
use quote::{ToTokens, quote, quote_spanned};
use syn::parse::{ParseStream, Parser};
use syn::visit::Visit;
use syn::visit_mut::{self, VisitMut};
use syn::{Block, Expr, Ident, Macro, Stmt};

use super::writes::variables_written_by;
use super::{Declared, Function, MOST_NESTED, source, visit_arguments};
use crate::emit::tokens::{hidden, near};
use crate::parse::print::delimited;
use crate::parse::words::{has_word, identifiers, is_capitalised, is_omp, macro_names};

pub(super) fn unfold(construct: &mut Expr, function: &Function) {
    let (mut calls, mut trial) = (Calls { function, wanted: None, depth: 0, count: 0 }, construct.clone());
    calls.visit_body(&mut trial);
    if calls.count > 0 {
        calls.wanted = Some(variables_written_by(&trial));
        calls.visit_body(construct);
    }
}

struct Calls<'a> {
    function: &'a Function<'a>,
    /// The variables of which an expansion must name one. With `None`, each is taken.
    wanted: Option<Vec<Ident>>,
    depth: usize,
    /// How many have been expanded, which keeps their variables apart.
    count: usize,
}

impl VisitMut for Calls<'_> {
    fn visit_stmt_mut(&mut self, statement: &mut Stmt) {
        match statement {
            Stmt::Macro(call)
                if call.attrs.is_empty()
                    && let Some(expanded) = self.expanded(&call.mac) =>
            {
                let whole = if call.semi_token.is_some() { expanded } else { syn::parse_quote!({ #expanded }) };
                *statement = Stmt::Expr(whole, call.semi_token);
            }
            Stmt::Macro(syn::StmtMacro { attrs, mac, .. })
                if attrs.iter().all(|it| is_omp(it.path()))
                    && !attrs.is_empty()
                    && let Some(expanded) = self.expanded(mac) =>
            {
                *statement = Stmt::Expr(syn::parse_quote!(#(#attrs)* { #expanded; }), None);
            }
            _ => visit_mut::visit_stmt_mut(self, statement),
        }
    }

    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        match expr {
            Expr::Macro(call)
                if call.attrs.is_empty()
                    && let Some(expanded) = self.expanded(&call.mac) =>
            {
                *expr = syn::parse_quote!((#expanded));
            }
            _ => visit_mut::visit_expr_mut(self, expr),
        }
    }

    fn visit_macro_mut(&mut self, call: &mut Macro) {
        visit_arguments(self, call);
    }
}

impl Calls<'_> {
    /// A loop's header is evaluated before there are threads.
    fn visit_body(&mut self, construct: &mut Expr) {
        match construct {
            Expr::ForLoop(each) => self.visit_block_mut(&mut each.body),
            other => self.visit_expr_mut(other),
        }
    }

    fn expanded(&mut self, call: &Macro) -> Option<Expr> {
        let name = call.path.get_ident().filter(|_| self.depth < MOST_NESTED)?;
        let (definition, is_own) = match &source::macros_in(name, |search| search.visit_block(self.function.body))[..] {
            [] => (source::macro_beside(self.function.signature, name)?, false),
            [only] => (only.clone(), true),
            _ => return None,
        };
        let is_conditional = has_word(definition.attrs.iter().map(ToTokens::to_token_stream).collect(), &["cfg"]);
        let rules = if is_own { definition.mac.tokens } else { at_call(definition.mac.tokens, name.span()) };
        // What one macro hands to another is opaque, and so may select another rule than its tokens would.
        let most_rules = if self.depth == 0 { usize::MAX } else { 1 };
        let (template, mut substitutes) = matching_rule(rules, most_rules, &call.tokens)?;
        let has_label = template.to_string().contains('\'');
        (!is_conditional && !has_label).then_some(())?;
        let variables = declared_by(&template, &substitutes)?;
        // A name means what it did at the definition, where only the function's own macros can see its variables.
        let is_clear = |name: &Ident| variables.contains(name) || self.function.declarations_of(name) <= is_own.into();
        macro_names(template.clone()).iter().all(is_clear).then_some(())?;
        self.count += 1;
        let renamed = |(at, name): (usize, &Ident)| {
            (name.to_string(), hidden(format_args!("local_{}_{at}", self.count)).into_token_stream())
        };
        substitutes.extend(variables.iter().enumerate().map(renamed));
        let tokens = transcribed(template, &substitutes);
        let mut expanded = syn::parse2(tokens.clone()).or_else(|_| syn::parse2(quote!({ #tokens }))).ok()?;
        self.depth += 1;
        self.visit_expr_mut(&mut expanded);
        self.depth -= 1;
        let is_wanted = |wanted: &Vec<_>| identifiers(expanded.to_token_stream()).iter().any(|it| wanted.contains(it));
        self.wanted.as_ref().is_none_or(is_wanted).then_some(expanded)
    }
}

/// Tokens that have been read from a file, which have no place of their own.
fn at_call(tokens: TokenStream, call: Span) -> TokenStream {
    let place = |token| match token {
        TokenTree::Group(it) => delimited(it.delimiter(), call, at_call(it.stream(), call)),
        mut other => {
            other.set_span(call);
            other.into()
        }
    };
    tokens.into_iter().map(place).collect()
}

/// What stands for each `$parameter`, and for each variable of the macro's own.
type Substitutes = HashMap<String, TokenStream>;

/// The right side of the first rule that takes `input`, and what that gives its parameters.
fn matching_rule(rules: TokenStream, most: usize, input: &TokenStream) -> Option<(TokenStream, Substitutes)> {
    let groups = rules.into_iter();
    let groups: Vec<_> =
        groups.filter_map(|it| if let TokenTree::Group(it) = it { Some(it.stream()) } else { None }).collect();
    for [matcher, template] in Some(groups.as_chunks().0).filter(|rules| rules.len() <= most)? {
        let mut substitutes = Substitutes::new();
        if !is_simple(matcher.clone()) {
            return None;
        } else if (|input: ParseStream| take(matcher.clone(), input, &mut substitutes)).parse2(input.clone()).is_ok() {
            return Some((template.clone(), substitutes));
        }
    }
    None
}

/// Whether a matcher has no repetition, and only the kinds of fragment that [`take`] knows.
fn is_simple(matcher: TokenStream) -> bool {
    let tokens: Vec<_> = matcher.into_iter().collect();
    tokens.iter().enumerate().all(|(at, token)| match (token, &tokens[at + 1..]) {
        (TokenTree::Group(group), _) => is_simple(group.stream()),
        (_, [TokenTree::Ident(_), _, TokenTree::Ident(kind), ..]) if is_sigil(token) => {
            kind == "expr" || kind == "ident"
        }
        _ => !is_sigil(token),
    })
}

fn is_sigil(token: &TokenTree) -> bool {
    matches!(token, TokenTree::Punct(it) if it.as_char() == '$')
}

fn take(matcher: TokenStream, input: ParseStream, substitutes: &mut Substitutes) -> syn::Result<()> {
    let mut matcher = matcher.into_iter();
    while let Some(expected) = matcher.next() {
        if is_sigil(&expected)
            && let (Some(name), Some(kind)) = (matcher.next(), matcher.nth(1))
        {
            let fragment = match kind.to_string() == "ident" {
                true => input.call(<Ident as syn::ext::IdentExt>::parse_any)?.into_token_stream(),
                false => match input.parse()? {
                    whole @ (Expr::Path(_) | Expr::Field(_) | Expr::Index(_)) => quote!(#whole),
                    // Lints leave the likes of `i + 0` alone in an expansion.
                    Expr::Lit(literal) => quote_spanned!(near(literal.lit.span())=> (#literal)),
                    other => quote!((#other)),
                },
            };
            substitutes.insert(format!("${name}"), fragment);
            continue;
        }
        match (expected, input.parse()?) {
            (TokenTree::Group(expected), TokenTree::Group(given)) if expected.delimiter() == given.delimiter() => {
                (|inner: ParseStream| take(expected.stream(), inner, substitutes)).parse2(given.stream())?;
            }
            (expected, given) if expected.to_string() == given.to_string() => {}
            (_, given) => return Err(syn::Error::new(given.span(), "another rule may take this")),
        }
    }
    Ok(())
}

/// The variables that a template declares for itself. `None` if it declares one for its caller.
fn declared_by(template: &TokenStream, substitutes: &Substitutes) -> Option<Vec<Ident>> {
    let parameter = hidden("parameter");
    let blanks = substitutes.keys().map(|name| (name.clone(), parameter.to_token_stream())).collect();
    let (statements, mut declared) =
        (Block::parse_within.parse2(transcribed(template.clone(), &blanks)).ok()?, Declared::default());
    statements.iter().for_each(|statement| declared.visit_stmt(statement));
    declared.0.retain(|name| !is_capitalised(name));
    let has_items = statements.iter().any(|statement| matches!(statement, Stmt::Item(_)));
    (!has_items && !declared.0.contains(&parameter)).then_some(declared.0)
}

fn transcribed(template: TokenStream, substitutes: &Substitutes) -> TokenStream {
    let (mut tokens, mut transcript, mut dots) = (template.into_iter(), TokenStream::new(), 0);
    while let Some(token) = tokens.next() {
        let is_dot = matches!(&token, TokenTree::Punct(it) if it.as_char() == '.');
        transcript.extend(match token {
            // What is no parameter is `$crate`.
            _ if is_sigil(&token) => tokens.next().map_or(TokenStream::new(), |name| {
                substitutes.get(&format!("${name}")).cloned().unwrap_or(name.into())
            }),
            TokenTree::Group(it) => delimited(it.delimiter(), it.span(), transcribed(it.stream(), substitutes)),
            // After one dot it is a field.
            TokenTree::Ident(name)
                if dots != 1
                    && let Some(renamed) = substitutes.get(&name.to_string()) =>
            {
                renamed.clone()
            }
            other => other.into(),
        });
        dots = if is_dot { dots + 1 } else { 0 };
    }
    transcript
}
