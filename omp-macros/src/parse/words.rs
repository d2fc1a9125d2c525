//! Questions about bare tokens.

use proc_macro2::{Delimiter, TokenStream, TokenTree};
use syn::ext::IdentExt;
use syn::parse::ParseStream;
use syn::{Attribute, Error, Expr, Ident, Result, Token};

use crate::errors::suggestion;

/// Reads one of `words`.
pub fn keyword<T: Copy>(input: ParseStream, what: &str, words: &[(&str, T)]) -> Result<T> {
    let names = || words.iter().map(|&(name, _)| name);
    let expected = || names().map(|name| format!("`{name}`")).collect::<Vec<_>>().join(", ");
    let word = input
        .call(Ident::parse_any)
        .map_err(|error| Error::new(error.span(), format!("expected a {what}: {}", expected())))?;
    words.iter().find(|(name, _)| word == name).map(|&(_, value)| value).ok_or_else(|| {
        let hint = Some(suggestion(&word, names())).filter(|hint| !hint.is_empty());
        Error::new(
            word.span(),
            format!("unknown {what} `{word}`{}", hint.unwrap_or_else(|| format!("; expected {}", expected()))),
        )
    })
}

/// Whether a colon of its own follows, at this level of brackets.
pub(super) fn has_colon(input: ParseStream) -> bool {
    let ahead = input.fork();
    while !ahead.is_empty() {
        if ahead.parse::<Token![::]>().is_err()
            && matches!(ahead.parse(), Ok(TokenTree::Punct(punct)) if punct.as_char() == ':')
        {
            return true;
        }
    }
    false
}

/// The identifiers in `tokens`, at any depth.
pub fn identifiers(tokens: TokenStream) -> Vec<Ident> {
    let of_token = |token| match token {
        TokenTree::Ident(word) => vec![word],
        TokenTree::Group(group) => identifiers(group.stream()),
        TokenTree::Punct(_) | TokenTree::Literal(_) => Vec::new(),
    };
    tokens.into_iter().flat_map(of_token).collect()
}

pub fn has_word(tokens: TokenStream, words: &[&str]) -> bool {
    identifiers(tokens).iter().any(|word| words.iter().any(|wanted| word == wanted))
}

pub fn mentions(tokens: TokenStream, name: &Ident) -> bool {
    identifiers(tokens).contains(name)
}

/// What tells a field from the others, however it is spelled: `r#x` is `x`.
pub fn field_name(member: &syn::Member) -> String {
    match member {
        syn::Member::Named(name) => name.unraw().to_string(),
        syn::Member::Unnamed(position) => position.index.to_string(),
    }
}

pub fn is_same_field(a: &syn::Member, b: &syn::Member) -> bool {
    field_name(a) == field_name(b)
}

pub fn is_capitalised(name: &Ident) -> bool {
    name.unraw().to_string().starts_with(char::is_uppercase)
}

/// The identifiers of a `macro_rules!` that are neither its parameters nor fields.
pub fn macro_names(tokens: TokenStream) -> Vec<Ident> {
    let (mut names, mut follows_sigil) = (Vec::new(), false);
    for token in tokens {
        let is_sigil = matches!(&token, TokenTree::Punct(punct) if "$.'".contains(punct.as_char()));
        match token {
            TokenTree::Ident(word) if !follows_sigil => names.push(word),
            TokenTree::Group(group) => names.extend(macro_names(group.stream())),
            _ => {}
        }
        follows_sigil = is_sigil && !follows_sigil;
    }
    names
}

pub fn has_macro(pattern: &syn::Pat) -> bool {
    struct Search(bool);
    impl syn::visit::Visit<'_> for Search {
        fn visit_macro(&mut self, _: &syn::Macro) {
            self.0 = true;
        }
    }
    let mut search = Search(false);
    syn::visit::Visit::visit_pat(&mut search, pattern);
    search.0
}

/// Those that matching it follows, to copy what they lead to.
pub fn references_in(pattern: &syn::Pat) -> Vec<&syn::PatReference> {
    struct Search<'p>(Vec<&'p syn::PatReference>);
    impl<'p> syn::visit::Visit<'p> for Search<'p> {
        fn visit_pat_reference(&mut self, reference: &'p syn::PatReference) {
            self.0.push(reference);
            syn::visit::visit_pat_reference(self, reference);
        }
    }
    let mut search = Search(Vec::new());
    syn::visit::Visit::visit_pat(&mut search, pattern);
    search.0
}

pub(super) fn is_omp(path: &syn::Path) -> bool {
    path.segments.last().is_some_and(|segment| segment.ident == "omp")
}

/// The tokens, out of the invisible brackets of a macro's `$fragment`s.
pub(super) fn flattened(tokens: TokenStream) -> Vec<TokenTree> {
    let flatten = |token| match token {
        TokenTree::Group(group) if group.delimiter() == Delimiter::None => flattened(group.stream()),
        other => vec![other],
    };
    tokens.into_iter().flat_map(flatten).collect()
}

/// The attributes in front of an expression, which `syn` may give to its leftmost operand.
pub(super) fn attributes_of(expr: &mut Expr) -> Option<&mut Vec<Attribute>> {
    macro_rules! attributes_of {
        ($($variant:ident)*) => {
            match expr {
                Expr::Assign(syn::ExprAssign { attrs, left, .. })
                | Expr::Binary(syn::ExprBinary { attrs, left, .. })
                | Expr::Cast(syn::ExprCast { attrs, expr: left, .. }) => {
                    if attrs.is_empty() { attributes_of(left) } else { Some(attrs) }
                }
                $(Expr::$variant(inner) => Some(&mut inner.attrs),)*
                _ => None,
            }
        };
    }
    attributes_of!(
        Array Async Await Block Break Call Closure Continue Field ForLoop Group If Index Let Lit Loop Macro Match
        MethodCall Paren Path Range RawAddr Reference Repeat Return Struct Try Tuple Unary Unsafe While
    )
}
