//! List items: a variable or a field path, with an optional section.

use std::fmt;

use proc_macro2::{Spacing, Span, TokenStream, TokenTree};
use quote::{ToTokens, quote, quote_spanned};
use syn::parse::{ParseStream, Parser};
use syn::{Error, Ident, Member, Result, Token};

use super::aliases::Alias;
use super::tree::{Expr, Kind};
use crate::emit::tokens::{hash, near};

pub struct Dimension {
    /// A range, or a single index.
    pub range: Expr,
    pub step: Option<Expr>,
}

pub struct ListItem {
    pub path: syn::Path,
    pub members: Vec<Member>,
    pub section: Vec<Dimension>,
    /// The further dimensions of a mapped section, which must take all of their rows.
    pub rows: Vec<Dimension>,
    /// Its first dimension as an expression, such as `x[a..b]`.
    pub outermost: Option<Expr>,
    /// If it lies in an element: the variable that `path` names.
    pub alias: Option<Alias>,
    pub text: String,
}

impl ListItem {
    pub(super) fn named(name: &Ident) -> Self {
        Self {
            path: name.clone().into(),
            members: Vec::new(),
            section: Vec::new(),
            rows: Vec::new(),
            outermost: None,
            alias: None,
            text: name.to_string(),
        }
    }

    /// Whether it has no section, or one that leaves nothing out.
    pub fn is_whole(&self) -> bool {
        self.section.iter().all(Dimension::is_everything)
    }

    pub fn span(&self) -> Span {
        self.name().span()
    }

    pub fn name(&self) -> &Ident {
        &self.path.segments.last().expect("a path has a segment").ident
    }

    pub fn error(&self, message: impl fmt::Display) -> Error {
        Error::new(self.span(), format!("`{}`: {message}", self.text))
    }

    /// Makes it start from an alias for `way`.
    fn go_through(&mut self, way: &TokenStream) -> Result<()> {
        let name = Ident::new(&format!("__omp_item_{:x}", hash(&way.to_string())), near(self.span()));
        (self.path, self.members, self.section) = (name.clone().into(), Vec::new(), Vec::new());
        self.alias = Some(Alias::new(name, syn::parse2(way.clone())?));
        Ok(())
    }

    /// With `may_alias`, `m[r][a..b]` is a section of one row, and else a box of `m`.
    fn parse(input: ParseStream, may_alias: bool) -> Result<Self> {
        // A reference and what it refers to are the same item.
        fn variable(input: ParseStream) -> Result<syn::Path> {
            input.parse::<Option<Token![*]>>()?;
            if input.peek(syn::token::Paren) {
                let content;
                syn::parenthesized!(content in input);
                return variable(&content);
            }
            input.call(syn::Path::parse_mod_style).map_err(|error| Error::new(error.span(), "expected a variable"))
        }
        let path = variable(input)?;
        let mut item = Self { path, ..Self::named(&Ident::new("_", Span::call_site())) };
        item.text = item.name().to_string();
        // The way to its present members and section.
        let mut way = item.path.to_token_stream();
        loop {
            let is_in_element = !item.section.is_empty() && item.section.iter().all(Dimension::is_index);
            if input.peek(Token![.]) && !input.peek(Token![..]) && (item.section.is_empty() || is_in_element) {
                let (_, member): (Token![.], Member) = (input.parse()?, input.parse()?);
                item.text += &format!(".{}", member.to_token_stream());
                way.extend(quote!(.#member));
                match is_in_element || item.alias.is_some() {
                    true => item.go_through(&way)?,
                    false => item.members.push(member),
                }
            } else if input.peek(syn::token::Bracket) {
                let content;
                let brackets = syn::bracketed!(content in input);
                let tokens: TokenStream = content.parse()?;
                refuse_c_section(&tokens, &item.text)?;
                item.text += &format!("[{}]", tokens.to_string().replace(" ..", "..").replace(".. ", ".."));
                let dimensions = (|input: ParseStream| input.parse_terminated(Dimension::parse, Token![,]))
                    .parse2(tokens.clone())?;
                match dimensions.first() {
                    None => return Err(item.error("the section is empty; write `[..]` for all of it")),
                    Some(first) if is_in_element && !first.is_everything() && may_alias => item.go_through(&way)?,
                    Some(_) => {}
                }
                way.extend(quote_spanned!(brackets.span.join()=> [#tokens]));
                item.section.extend(dimensions);
            } else {
                break;
            }
        }
        if !(input.is_empty() || input.peek(Token![,]) || input.peek(Token![:])) {
            return Err(
                input.error("a list item is a variable with any fields and elements, and a section at its end or none")
            );
        }
        let (path, members) = (&item.path, &item.members);
        let outermost = item
            .section
            .first()
            .map(|Dimension { range, .. }| syn::parse2(quote_spanned!(range.span()=> #path #(.#members)* [#range])));
        Ok(Self { outermost: outermost.transpose()?, ..item })
    }
}

impl Dimension {
    fn parse(input: ParseStream) -> Result<Self> {
        let range = input.parse()?;
        let step = input.parse::<Option<Token![;]>>()?.map(|_| input.parse()).transpose()?;
        Ok(Self { range, step })
    }

    pub fn is_index(&self) -> bool {
        !matches!(self.range.bare().kind, Kind::Range { .. })
    }

    /// Whether it leaves out elements, whatever the length of its row.
    pub fn plainly_omits(&self) -> bool {
        match &self.range.bare().kind {
            Kind::Range { start, .. } => self.step.is_some() || start.as_ref().and_then(|it| it.as_integer()) > Some(0),
            _ => true,
        }
    }

    pub fn is_everything(&self) -> bool {
        matches!(self.range.bare().kind, Kind::Range { start: None, end: None, .. }) && self.step.is_none()
    }
}

fn refuse_c_section(tokens: &TokenStream, name: &str) -> Result<()> {
    let tokens: Vec<_> = tokens.clone().into_iter().collect();
    let colon = |index: usize| {
        tokens
            .get(index)
            .and_then(|token| if let TokenTree::Punct(punct) = token { Some(punct) } else { None })
            .filter(|punct| punct.as_char() == ':')
    };
    let in_path = |index: usize| {
        colon(index).is_some_and(|punct| punct.spacing() == Spacing::Joint) && colon(index + 1).is_some()
    };
    let Some(at) =
        (0..tokens.len()).find(|&index| colon(index).is_some() && !in_path(index) && !in_path(index.wrapping_sub(1)))
    else {
        return Ok(());
    };
    let end = (at + 1..tokens.len()).find(|&index| colon(index).is_some()).unwrap_or(tokens.len());
    let (start, len) = (&tokens[..at], &tokens[at + 1..end]);
    let (start, len) = (quote!(#(#start)*).to_string(), quote!(#(#len)*).to_string());
    // C's length counts the elements that are taken, and Rust's range covers those between them too.
    let step = tokens.get(end + 1..).unwrap_or_default();
    let (reach, stride) = match step {
        [] => (len, String::new()),
        _ if len.is_empty() => (len, format!("; {}", quote!(#(#step)*))),
        _ => (format!("{} * {}", factor(&tokens[at + 1..end]), factor(step)), format!("; {}", quote!(#(#step)*))),
    };
    let offset =
        if start.is_empty() || start == "0" || reach.is_empty() { String::new() } else { format!("{start} + ") };
    Err(Error::new(
        tokens[at].span(),
        format!("sections are Rust ranges: write `{name}[{start}..{offset}{reach}{stride}]`"),
    ))
}

fn factor(tokens: &[TokenTree]) -> String {
    let text = quote!(#(#tokens)*).to_string();
    if tokens.len() == 1 { text } else { format!("({text})") }
}

/// At least one item, up to the end of the input or a colon.
pub(super) fn items(input: ParseStream) -> Result<Vec<ListItem>> {
    let items = with_aliases(input, false)?;
    match items.iter().find(|item| item.alias.is_some()) {
        Some(item) => Err(item.error("this clause takes no field of an element; bind it with `let` first")),
        None => Ok(items),
    }
}

/// The same, of which some may lie in elements. With `of_rows`, so does `m[r][a..b]`.
pub(super) fn with_aliases(input: ParseStream, of_rows: bool) -> Result<Vec<ListItem>> {
    let mut items = vec![ListItem::parse(input, of_rows)?];
    while input.parse::<Option<Token![,]>>()?.is_some() && !input.is_empty() {
        items.push(ListItem::parse(input, of_rows)?);
    }
    Ok(items)
}

pub(super) fn variables(input: ParseStream, clause: &str) -> Result<Vec<ListItem>> {
    let items = items(input)?;
    match items.iter().find(|item| !item.section.is_empty() || !item.members.is_empty()) {
        Some(item) => Err(item.error(format!("`{clause}` takes whole variables; bind this to one with `let` first"))),
        None => Ok(items),
    }
}

/// Variables, each with one range or none.
pub(super) fn rows(input: ParseStream) -> Result<Vec<ListItem>> {
    let items = items(input)?;
    let is_other = |item: &&ListItem| {
        !item.members.is_empty() || item.section.len() > 1 || item.section.iter().any(|it| it.step.is_some())
    };
    match items.iter().find(is_other) {
        Some(item) => Err(item.error("this clause takes a variable, or one range of it; bind this with `let` first")),
        None => Ok(items),
    }
}

pub(super) fn unsectioned(input: ParseStream) -> Result<Vec<ListItem>> {
    let items = items(input)?;
    match items.iter().find(|item| !item.is_whole()) {
        Some(item) => Err(item.error("this clause takes no section")),
        None => Ok(items),
    }
}
