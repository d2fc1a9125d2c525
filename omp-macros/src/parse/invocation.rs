//! The input of a macro, as far as it reads as expressions.

use proc_macro2::{Delimiter, Span, TokenStream, TokenTree};
use quote::ToTokens;
use syn::parse::{ParseStream, Parser};
use syn::punctuated::Punctuated;
use syn::{Ident, LitStr, MacroDelimiter, Pat, Token};

use super::DeclaredReduction;
use super::read::{Reader, pattern};
use super::tree::{Expr, Kind, Pattern};
use super::words::macro_names;

/// The language's macros that evaluate their arguments in place, and neither declare nor jump.
const STANDARD: &[&str] = &["assert", "assert_eq", "assert_ne", "matches", "panic", "unreachable"];
/// More of them, which are taken from `std`. They only format their arguments, or give them back.
const FORMATTING: &[&str] = &["dbg", "eprint", "eprintln", "format", "print", "println", "write", "writeln"];

/// Whether it is the name of one of either.
pub(super) fn is_standard(name: &str) -> bool {
    STANDARD.contains(&name.trim_start_matches("debug_")) || FORMATTING.contains(&name)
}

pub struct Invocation {
    pub path: syn::Path,
    pub delimiter: Delimiter,
    pub brackets: Span,
    pub input: Input,
    /// If the function defines the macro itself.
    pub definition: Option<syn::ItemMacro>,
    /// The names in that definition, any of which may be a variable of the function. A statement has none.
    pub implicit: Vec<Expr>,
    /// If it is an `omp!` that declares one. Its input then names no variable.
    pub reduction: Option<DeclaredReduction>,
}

pub enum Input {
    /// Each with the comma after it.
    Arguments(Vec<(Argument, Option<Token![,]>)>),
    /// That of `matches!`: a value, a pattern and a guard.
    Matches(Box<Expr>, Box<Pattern>, Option<Box<Expr>>),
    Tokens(Vec<Piece>),
}

pub enum Argument {
    Plain(Expr),
    /// `name = value`, after a format string.
    Named(Ident, Expr),
    /// The `n` of `"{n}"`, which is not written out.
    Inline(Expr),
}

pub enum Piece {
    /// An identifier that could be a variable.
    Name(Expr),
    Group(Delimiter, Span, Vec<Piece>),
    Other(TokenTree),
}

impl Invocation {
    /// The name, if the path could be that of one of the language's macros.
    fn library_name(path: &syn::Path) -> Option<&Ident> {
        match &path.segments.iter().map(|segment| &segment.ident).collect::<Vec<_>>()[..] {
            [name] => Some(name),
            [library, name] if *library == "core" || *library == "std" => Some(name),
            _ => None,
        }
    }

    /// The name, if it is one of the [`STANDARD`] or [`FORMATTING`] macros.
    pub fn standard_name(&self) -> Option<&Ident> {
        Self::library_name(&self.path).filter(|name| is_standard(&name.to_string()) && self.definition.is_none())
    }

    /// Whether it has the name of one of the [`FORMATTING`] macros.
    pub fn formats(&self) -> bool {
        Self::library_name(&self.path).is_some_and(|name| FORMATTING.iter().any(|known| name == known))
    }

    /// Whether it could declare a name again, or jump. It is only a guess that those named like the library's do not.
    pub fn may_interfere(&self) -> bool {
        let prints = |name: &Ident| ["dbg", "eprint", "eprintln", "print", "println"].iter().any(|it| name == it);
        self.standard_name().is_none()
            && self.reduction.is_none()
            && (self.definition.is_some() || !Self::library_name(&self.path).is_some_and(prints))
    }

    /// Whether it has the name of `omp::closure!`.
    pub fn marks_closure(&self) -> bool {
        self.definition.is_none() && self.path.segments.last().is_some_and(|last| last.ident == "closure")
    }

    pub fn has_no_input(&self) -> bool {
        matches!(&self.input, Input::Arguments(arguments) if arguments.is_empty())
    }

    /// Whether its input is no list of expressions, and so could hold anything.
    pub fn has_unread_tokens(&self) -> bool {
        matches!(self.input, Input::Tokens(_))
    }

    /// The identifiers of its input that do not read as variables, but that the macro could use as such.
    pub fn unread_names(&self) -> Vec<&Ident> {
        fn words<'p>(pieces: &'p [Piece]) -> Vec<&'p Ident> {
            let of_piece = |piece: &'p Piece| match piece {
                Piece::Other(TokenTree::Ident(word)) => vec![word],
                Piece::Group(.., inner) => words(inner),
                Piece::Name(_) | Piece::Other(_) => Vec::new(),
            };
            pieces.iter().flat_map(of_piece).collect()
        }
        if let Input::Tokens(pieces) = &self.input { words(pieces) } else { Vec::new() }
    }

    pub fn is_implicit(&self, expr: &Expr) -> bool {
        self.implicit.iter().any(|name| name.id == expr.id)
    }

    pub fn expressions(&self) -> Vec<&Expr> {
        [self.written_expressions(), self.implicit.iter().collect()].concat()
    }

    pub fn written_expressions(&self) -> Vec<&Expr> {
        fn names<'p>(pieces: &'p [Piece]) -> Vec<&'p Expr> {
            let of_piece = |piece: &'p Piece| match piece {
                Piece::Name(name) => vec![name],
                Piece::Group(.., inner) => names(inner),
                Piece::Other(_) => Vec::new(),
            };
            pieces.iter().flat_map(of_piece).collect()
        }
        match &self.input {
            Input::Arguments(arguments) => arguments
                .iter()
                .map(|(Argument::Plain(value) | Argument::Named(_, value) | Argument::Inline(value), _)| value)
                .collect(),
            Input::Matches(value, _, guard) => [value].into_iter().chain(guard).map(|it| &**it).collect(),
            Input::Tokens(pieces) => names(pieces),
        }
    }
}

impl Reader<'_> {
    pub(super) fn invocation(&mut self, syn::Macro { path, delimiter, tokens, .. }: syn::Macro) -> Invocation {
        let is_matches = Invocation::library_name(&path).is_some_and(|name| name == "matches");
        let reduction = super::words::is_omp(&path).then(|| syn::parse2(tokens.clone()).ok()).flatten();
        let input = if reduction.is_some() {
            Input::Tokens(tokens.into_iter().map(Piece::Other).collect())
        } else if is_matches && let Ok((value, syntax, guard)) = matches_input.parse2(tokens.clone()) {
            Input::Matches(
                Box::new(self.expr(value)),
                Box::new(pattern(syntax)),
                guard.map(|guard| Box::new(self.expr(guard))),
            )
        } else if let Ok(arguments) = Punctuated::parse_terminated.parse2(tokens.clone()) {
            self.arguments(arguments, format_position(&path))
        } else {
            Input::Tokens(self.pieces(tokens))
        };
        let brackets = delimiter.span().join();
        let delimiter = match delimiter {
            MacroDelimiter::Paren(_) => Delimiter::Parenthesis,
            MacroDelimiter::Brace(_) => Delimiter::Brace,
            MacroDelimiter::Bracket(_) => Delimiter::Bracket,
        };
        let definition = self.macros.iter().rev().find(|it| it.ident.iter().any(|name| path.is_ident(name))).cloned();
        let mut names = definition.as_ref().map_or(Vec::new(), |it| macro_names(it.mac.tokens.clone()));
        names.retain(|name| name != "self");
        let paths = names.iter().filter_map(|name| syn::parse2(name.to_token_stream()).ok());
        let implicit = paths.map(|path| self.expr(syn::Expr::Path(path))).collect();
        Invocation { definition, implicit, reduction, path, delimiter, brackets, input }
    }

    fn arguments(&mut self, written: Punctuated<syn::Expr, Token![,]>, template: Option<usize>) -> Input {
        let mut arguments = Vec::new();
        for pair in written.into_pairs() {
            let (value, comma) = pair.into_tuple();
            let follows_template = template.is_some_and(|template| arguments.len() > template);
            let value = self.expr(value);
            let argument = match value.kind {
                Kind::Assign(name, None, value) if follows_template && let Some(name) = name.as_name().cloned() => {
                    Argument::Named(name, *value)
                }
                kind => Argument::Plain(Expr { kind, ..value }),
            };
            arguments.push((argument, comma));
        }
        let mut inline = match template.and_then(|template| arguments.get(template)) {
            Some((Argument::Plain(value), _)) if let Kind::Literal(syn::Lit::Str(text)) = &value.bare().kind => {
                inline_names(text)
            }
            _ => Vec::new(),
        };
        inline.retain(|name| !arguments.iter().any(|it| matches!(it, (Argument::Named(given, _), _) if given == name)));
        arguments.extend(inline.into_iter().map(|name| (Argument::Inline(self.expr(syn::parse_quote!(#name))), None)));
        Input::Arguments(arguments)
    }

    fn pieces(&mut self, tokens: TokenStream) -> Vec<Piece> {
        let tokens: Vec<_> = tokens.into_iter().collect();
        let is = |index: usize, symbols: &str| match tokens.get(index) {
            Some(TokenTree::Punct(punct)) => symbols.contains(punct.as_char()),
            _ => false,
        };
        let piece = |(index, token): (usize, &TokenTree)| {
            let (before, second_before) = (index.wrapping_sub(1), index.wrapping_sub(2));
            let is_member = (is(before, ".") && !is(second_before, "."))
                || (is(before, ":") && is(second_before, ":"))
                || is(before, "'$");
            match token {
                TokenTree::Group(group) => Piece::Group(group.delimiter(), group.span(), self.pieces(group.stream())),
                TokenTree::Ident(name)
                    if !is_member
                        && !is(index + 1, ":")
                        && (!is(index + 1, "!") || is(index + 2, "="))
                        && let Ok(path) = syn::parse2(name.to_token_stream()) =>
                {
                    Piece::Name(self.expr(syn::Expr::Path(path)))
                }
                other => Piece::Other(other.clone()),
            }
        };
        tokens.iter().enumerate().map(piece).collect()
    }
}

fn matches_input(input: ParseStream) -> syn::Result<(syn::Expr, Pat, Option<syn::Expr>)> {
    let value = input.parse()?;
    input.parse::<Token![,]>()?;
    let pattern = Pat::parse_multi_with_leading_vert(input)?;
    let guard = input.parse::<Option<Token![if]>>()?.map(|_| input.parse()).transpose()?;
    input.parse::<Option<Token![,]>>().map(|_| (value, pattern, guard))
}

/// Where the format string stands among the arguments of one of the language's macros.
fn format_position(path: &syn::Path) -> Option<usize> {
    match path.segments.last()?.ident.to_string().trim_start_matches("debug_") {
        "panic" | "unreachable" | "todo" | "unimplemented" | "format" | "format_args" | "print" | "println"
        | "eprint" | "eprintln" => Some(0),
        "assert" | "write" | "writeln" => Some(1),
        "assert_eq" | "assert_ne" => Some(2),
        _ => None,
    }
}

/// `n` and `width` of `"{n:width$}"`.
fn inline_names(template: &LitStr) -> Vec<Ident> {
    let text = template.value().replace("{{", "");
    let holes = text.split('{').skip(1).filter_map(|rest| rest.split_once('}')).map(|(hole, _)| hole);
    let is_word = |letter: char| letter == '_' || letter.is_alphanumeric();
    let mut names = Vec::new();
    for hole in holes {
        let (name, specification) = hole.split_once(':').unwrap_or((hole, ""));
        names.push(name.trim());
        names.extend(
            specification.rsplit('$').skip(1).filter_map(|before| before.rsplit(|letter| !is_word(letter)).next()),
        );
    }
    names.sort_unstable();
    names.dedup();
    names.retain(|name| name.chars().all(is_word) && (*name == "self" || syn::parse_str::<Ident>(name).is_ok()));
    names.into_iter().map(|name| Ident::new(name, template.span())).collect()
}
