//! Turns the tree back into tokens. A [`Print`] says what it writes otherwise than the user did.

use proc_macro2::{Delimiter, Group, Punct, Spacing, Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};

use super::tree::{Arm, Block, Expr, FieldValue, ForLoop, Kind, Let, Opening, Statement};
use super::{Argument, Input, Invocation, Piece};

pub trait Print: Sized {
    /// What stands for `expr`, if not its own tokens. It must bind as tightly as they do.
    fn replace(&mut self, _expr: &Expr) -> Option<TokenStream> {
        None
    }

    fn statements(&mut self, statements: &[Statement]) -> TokenStream {
        statements.iter().map(|it| statement(self, it)).collect()
    }

    fn expr(&mut self, expr: &Expr) -> TokenStream {
        let tokens = self.replace(expr).unwrap_or_else(|| as_written(self, expr));
        let attributes = &expr.attributes;
        if attributes.is_empty() { tokens } else { quote!(#(#attributes)* #tokens) }
    }

    fn block(&mut self, Block { braces, inner_attributes, statements }: &Block) -> TokenStream {
        let statements = self.statements(statements);
        delimited(Delimiter::Brace, *braces, quote!(#(#inner_attributes)* #statements))
    }

    fn list<'e>(&mut self, all: impl IntoIterator<Item = &'e Expr>) -> Vec<TokenStream> {
        all.into_iter().map(|each| self.expr(each)).collect()
    }
}

/// Gives serial Rust: the user's tokens, without the directives.
pub struct Serial;

impl Print for Serial {}

impl ToTokens for Expr {
    fn to_tokens(&self, tokens: &mut TokenStream) {
        tokens.extend(Serial.expr(self));
    }
}

pub fn delimited(delimiter: Delimiter, span: Span, tokens: TokenStream) -> TokenStream {
    let mut group = Group::new(delimiter, tokens);
    group.set_span(span);
    group.into_token_stream()
}

pub fn symbol(text: &str, span: Span) -> TokenStream {
    let punct = |(at, letter): (usize, char)| {
        let mut punct = Punct::new(letter, if at + 1 < text.len() { Spacing::Joint } else { Spacing::Alone });
        punct.set_span(span);
        punct.into_token_stream()
    };
    text.char_indices().map(punct).collect()
}

pub fn statement(printer: &mut impl Print, statement: &Statement) -> TokenStream {
    match statement {
        Statement::Let(local) => {
            let value = local.value.as_ref().map(|value| printer.expr(value));
            declaration(printer, local, local.pattern.syntax.to_token_stream(), value)
        }
        Statement::Item(_, item) => item.to_token_stream(),
        Statement::Expr(expr, semicolon) => {
            let (expr, semicolon) = (printer.expr(expr), semicolon.map(|span| symbol(";", span)));
            quote!(#expr #semicolon)
        }
    }
}

/// The `let`, with this pattern and value.
pub fn declaration(
    printer: &mut impl Print,
    Let { attributes, keyword, otherwise, .. }: &Let,
    pattern: TokenStream,
    value: Option<TokenStream>,
) -> TokenStream {
    let (value, otherwise) = (value.into_iter(), printer.list(otherwise));
    quote_spanned!(*keyword=> #(#attributes)* let #pattern #(= #value)* #(else #otherwise)*;)
}

/// The expression's own tokens, around its parts as `printer` gives them.
pub fn as_written(printer: &mut impl Print, expr: &Expr) -> TokenStream {
    let mark = expr.mark;
    macro_rules! print {
        ($($part:ident),* => $($tokens:tt)*) => {{
            $(let $part = printer.expr($part);)*
            quote_spanned!(mark=> $($tokens)*)
        }};
    }
    match &expr.kind {
        Kind::Literal(literal) => literal.to_token_stream(),
        Kind::Path(path) => path.to_token_stream(),
        // The compiler does not heed the invisible brackets of a macro's output.
        Kind::Group(Delimiter::None, inner) if is_operation(inner) => {
            delimited(Delimiter::Parenthesis, Span::mixed_site().located_at(mark), printer.expr(inner))
        }
        Kind::Group(delimiter, inner) => delimited(*delimiter, mark, printer.expr(inner)),
        Kind::Field(base, member) => print!(base => #base.#member),
        Kind::Index(base, index) => print!(base, index => #base[#index]),
        Kind::Deref(inner) => print!(inner => *#inner),
        Kind::Negate(inner) => print!(inner => -#inner),
        Kind::Not(inner) => print!(inner => !#inner),
        Kind::Borrow { prefix, place, .. } => print!(place => #prefix #place),
        Kind::Binary(left, operation, right) => {
            let symbol = symbol(operation.symbol(), mark);
            print!(left, right => #left #symbol #right)
        }
        Kind::Assign(target, operation, value) => {
            let symbol = symbol(&format!("{}=", operation.map_or("", |it| it.symbol())), mark);
            print!(target, value => #target #symbol #value)
        }
        Kind::Cast(value, to) => print!(value => #value as #to),
        Kind::Range { start, is_inclusive, end } => {
            let [start, end] = [start, end].map(|bound| bound.as_ref().map(|bound| printer.expr(bound)));
            let symbol = symbol(if *is_inclusive { "..=" } else { ".." }, mark);
            quote!(#start #symbol #end)
        }
        Kind::Call(function, arguments) => {
            let (function, arguments) = (printer.expr(function), printer.list(arguments));
            quote_spanned!(mark=> #function(#(#arguments),*))
        }
        Kind::Method { receiver, name, turbofish, arguments } => {
            let (receiver, arguments) = (printer.expr(receiver), printer.list(arguments));
            quote_spanned!(mark=> #receiver.#name #turbofish(#(#arguments),*))
        }
        Kind::Tuple(all) => match &printer.list(all)[..] {
            [only] => quote_spanned!(mark=> (#only,)),
            all => quote_spanned!(mark=> (#(#all),*)),
        },
        Kind::Array(all) => {
            let all = printer.list(all);
            quote_spanned!(mark=> [#(#all),*])
        }
        Kind::Repeat(element, len) => print!(element, len => [#element; #len]),
        Kind::Struct { path, fields, dots, rest } => {
            let fields: Vec<_> = fields.iter().map(|it| field(printer, it)).collect();
            let rest = printer.list(rest.as_deref());
            quote_spanned!(mark=> #path { #(#fields,)* #dots #(#rest)* })
        }
        Kind::Block(opening, block) => {
            let (opening, block) = (self::opening(opening, mark), printer.block(block));
            quote!(#opening #block)
        }
        Kind::If(condition, then, otherwise) => {
            let (condition, then) = (printer.expr(condition), printer.block(then));
            let otherwise = printer.list(otherwise.as_deref());
            quote_spanned!(mark=> if #condition #then #(else #otherwise)*)
        }
        Kind::Let(pattern, value) => {
            let pattern = &pattern.syntax;
            print!(value => let #pattern = #value)
        }
        Kind::Match(value, arms) => {
            let (value, arms) = (printer.expr(value), arms.iter().map(|it| arm(printer, it, mark)));
            quote_spanned!(mark=> match #value { #(#arms)* })
        }
        Kind::While(label, condition, body) => {
            let (condition, body) = (printer.expr(condition), printer.block(body));
            quote_spanned!(mark=> #label while #condition #body)
        }
        Kind::Loop(label, body) => {
            let body = printer.block(body);
            quote_spanned!(mark=> #label loop #body)
        }
        Kind::For(each) => {
            let ForLoop { label, pattern, header, body } = &**each;
            let (pattern, header, body) = (&pattern.syntax, printer.expr(header), printer.block(body));
            quote_spanned!(mark=> #label for #pattern in #header #body)
        }
        Kind::Closure { head, body, .. } => print!(body => #head #body),
        Kind::Break(label, value) => {
            let value = printer.list(value.as_deref());
            quote_spanned!(mark=> break #label #(#value)*)
        }
        Kind::Continue(label) => quote_spanned!(mark=> continue #label),
        Kind::Return(value) => {
            let value = printer.list(value.as_deref());
            quote_spanned!(mark=> return #(#value)*)
        }
        Kind::Try(value) => print!(value => #value?),
        Kind::Await(value) => print!(value => #value.await),
        Kind::Macro(it) => invocation(printer, it.path.to_token_stream(), it),
        Kind::Directive(_, body) => printer.block(body),
        Kind::Verbatim(tokens) => tokens.clone(),
    }
}

pub fn opening(opening: &Opening, mark: Span) -> TokenStream {
    match opening {
        Opening::Nothing => TokenStream::new(),
        Opening::Label(label) => label.to_token_stream(),
        Opening::Unsafe => quote_spanned!(mark=> unsafe),
        Opening::Async(tokens) => tokens.clone(),
    }
}

/// Whether its tokens could bind to those around it.
fn is_operation(expr: &Expr) -> bool {
    use Kind::*;
    matches!(
        expr.kind,
        Deref(_) | Negate(_) | Not(_) | Borrow { .. } | Binary(..) | Assign(..) | Cast(..) | Range { .. }
    ) || matches!(expr.kind, Struct { .. } | Closure { .. } | Break(..) | Return(_) | If(..) | Match(..))
}

fn field(printer: &mut impl Print, FieldValue { attributes, member, value }: &FieldValue) -> TokenStream {
    let is_short = matches!((member, value.as_name()), (syn::Member::Named(field), Some(name)) if field == name);
    match printer.replace(value) {
        None if is_short => quote!(#(#attributes)* #value),
        replaced => {
            let value = replaced.unwrap_or_else(|| as_written(printer, value));
            quote!(#(#attributes)* #member: #value)
        }
    }
}

fn arm(printer: &mut impl Print, Arm { attributes, pattern, guard, body }: &Arm, mark: Span) -> TokenStream {
    let (pattern, guard, body) = (&pattern.syntax, printer.list(guard), printer.expr(body));
    quote_spanned!(mark=> #(#attributes)* #pattern #(if #guard)* => #body,)
}

/// The invocation, of the macro at `path`.
pub fn invocation(printer: &mut impl Print, path: TokenStream, invocation: &Invocation) -> TokenStream {
    let input = match &invocation.input {
        Input::Arguments(all) => {
            let each: Vec<_> = all.iter().map(|(argument, _)| self::argument(printer, argument)).collect();
            if let Some(call) = super::quoting::with_written_text(&path, invocation, &each) {
                return call;
            }
            arguments(all, each)
        }
        Input::Matches(value, pattern, guard) => {
            let (value, pattern, guard) = (printer.expr(value), &pattern.syntax, printer.list(guard.as_deref()));
            quote!(#value, #pattern #(if #guard)*)
        }
        Input::Tokens(all) => pieces(printer, all),
    };
    let input = delimited(invocation.delimiter, invocation.brackets, input);
    quote_spanned!(invocation.brackets=> #path!#input)
}

/// `None` if it is not written out.
fn argument(printer: &mut impl Print, argument: &Argument) -> Option<TokenStream> {
    match argument {
        Argument::Plain(value) => Some(printer.expr(value)),
        Argument::Named(name, value) => Some([quote!(#name =), printer.expr(value)].into_iter().collect()),
        Argument::Inline(name) => printer.replace(name).map(|value| quote!(#name = #value)),
    }
}

fn arguments(all: &[(Argument, Option<syn::Token![,]>)], each: Vec<Option<TokenStream>>) -> TokenStream {
    let (mut tokens, mut has_comma) = (TokenStream::new(), true);
    for ((_, comma), printed) in all.iter().zip(each) {
        let Some(printed) = printed else { continue };
        let missing = (!std::mem::replace(&mut has_comma, comma.is_some())).then(|| quote!(,));
        tokens.extend(quote!(#missing #printed #comma));
    }
    tokens
}

fn pieces(printer: &mut impl Print, all: &[Piece]) -> TokenStream {
    let print = |piece: &Piece| match piece {
        Piece::Name(name) => printer.expr(name),
        Piece::Group(delimiter, span, inner) => delimited(*delimiter, *span, pieces(printer, inner)),
        Piece::Other(token) => token.to_token_stream(),
    };
    all.iter().map(print).collect()
}
