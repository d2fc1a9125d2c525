//! A function's body. No stage changes it: each keeps what it learns in tables, by a node's [`Id`].

use std::sync::atomic::{AtomicU64, Ordering};

use proc_macro2::{Delimiter, Span, TokenStream};
use quote::ToTokens;
use syn::spanned::Spanned;
use syn::{Attribute, ExprPath, Ident, Item, Label, Lifetime, Lit, Member, Pat, Type};

use super::{Directive, Invocation};

/// The identity of an expression, a pattern or a list item.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Id(u64);

impl Id {
    pub fn fresh() -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        Self(NEXT.fetch_add(1, Ordering::Relaxed))
    }
}

pub struct Block {
    pub braces: Span,
    pub inner_attributes: Vec<Attribute>,
    pub statements: Vec<Statement>,
}

pub enum Statement {
    Let(Box<Let>),
    Item(Id, Box<Item>),
    /// With the span of its semicolon.
    Expr(Expr, Option<Span>),
}

pub struct Let {
    pub attributes: Vec<Attribute>,
    pub keyword: Span,
    pub pattern: Pattern,
    pub value: Option<Expr>,
    pub otherwise: Option<Expr>,
    pub allocate: Option<Directive>,
}

pub struct Pattern {
    pub id: Id,
    pub syntax: Pat,
}

pub struct Expr {
    pub id: Id,
    pub attributes: Vec<Attribute>,
    /// The span of its own keyword, symbol or brackets.
    pub mark: Span,
    pub kind: Kind,
}

pub enum Kind {
    Literal(Lit),
    Path(ExprPath),
    /// In parentheses, or a macro's `$fragment`.
    Group(Delimiter, Box<Expr>),
    Field(Box<Expr>, Member),
    Index(Box<Expr>, Box<Expr>),
    Deref(Box<Expr>),
    Negate(Box<Expr>),
    Not(Box<Expr>),
    Borrow {
        prefix: TokenStream,
        is_exclusive: bool,
        place: Box<Expr>,
    },
    Binary(Box<Expr>, Operation, Box<Expr>),
    /// With the operation of `+=` and its kin.
    Assign(Box<Expr>, Option<Operation>, Box<Expr>),
    Cast(Box<Expr>, Box<Type>),
    Range {
        start: Option<Box<Expr>>,
        is_inclusive: bool,
        end: Option<Box<Expr>>,
    },
    Call(Box<Expr>, Vec<Expr>),
    Method {
        receiver: Box<Expr>,
        name: Ident,
        turbofish: TokenStream,
        arguments: Vec<Expr>,
    },
    Tuple(Vec<Expr>),
    Array(Vec<Expr>),
    Repeat(Box<Expr>, Box<Expr>),
    Struct {
        path: TokenStream,
        fields: Vec<FieldValue>,
        dots: TokenStream,
        rest: Option<Box<Expr>>,
    },
    Block(Opening, Block),
    If(Box<Expr>, Block, Option<Box<Expr>>),
    /// A condition that matches a pattern.
    Let(Box<Pattern>, Box<Expr>),
    Match(Box<Expr>, Vec<Arm>),
    While(Option<Label>, Box<Expr>, Block),
    Loop(Option<Label>, Block),
    For(Box<ForLoop>),
    Closure {
        head: TokenStream,
        is_move: bool,
        parameters: Vec<Pattern>,
        body: Box<Expr>,
    },
    Break(Option<Lifetime>, Option<Box<Expr>>),
    Continue(Option<Lifetime>),
    Return(Option<Box<Expr>>),
    Try(Box<Expr>),
    Await(Box<Expr>),
    Macro(Box<Invocation>),
    /// A directive, and what it stands on. It is `None` if it could not be read.
    Directive(Option<Box<Directive>>, Block),
    /// What names no variable, such as `_` and `const { .. }`.
    Verbatim(TokenStream),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operation {
    Add,
    Sub,
    Mul,
    Div,
    Rem,
    BitAnd,
    BitOr,
    BitXor,
    Shl,
    Shr,
    And,
    Or,
    Eq,
    Ne,
    Lt,
    Le,
    Gt,
    Ge,
}

/// What stands before a block.
pub enum Opening {
    Nothing,
    Label(Label),
    Unsafe,
    Async(TokenStream),
}

pub struct FieldValue {
    pub attributes: Vec<Attribute>,
    pub member: Member,
    pub value: Expr,
}

pub struct Arm {
    pub attributes: Vec<Attribute>,
    pub pattern: Pattern,
    pub guard: Option<Expr>,
    pub body: Expr,
}

pub struct ForLoop {
    pub label: Option<Label>,
    pub pattern: Pattern,
    pub header: Expr,
    pub body: Block,
}

/// What lies directly in an expression or a statement.
#[derive(Clone, Copy)]
pub enum Part<'a> {
    Expr(&'a Expr),
    Block(&'a Block),
}

impl Operation {
    pub fn symbol(self) -> &'static str {
        ["+", "-", "*", "/", "%", "&", "|", "^", "<<", ">>", "&&", "||", "==", "!=", "<", "<=", ">", ">="]
            [self as usize]
    }
}

impl Statement {
    pub fn id(&self) -> Id {
        match self {
            Self::Let(local) => local.pattern.id,
            Self::Item(id, _) => *id,
            Self::Expr(expr, _) => expr.id,
        }
    }

    pub fn as_expr(&self) -> Option<&Expr> {
        if let Self::Expr(expr, _) = self { Some(expr) } else { None }
    }

    /// The expressions that stand directly in it.
    pub fn expressions(&self) -> impl Iterator<Item = &Expr> {
        let pair = match self {
            Self::Let(local) => [local.value.as_ref(), local.otherwise.as_ref()],
            Self::Item(..) => [None, None],
            Self::Expr(expr, _) => [Some(expr), None],
        };
        pair.into_iter().flatten()
    }

    /// Whether it is a macro that could expand to `let`s or items.
    pub fn may_declare(&self) -> bool {
        matches!(self.as_expr().map(|expr| &expr.kind), Some(Kind::Macro(it)) if it.standard_name().is_none())
    }

    /// Whether a `cfg` may remove it.
    pub fn is_conditional(&self) -> bool {
        match self {
            Self::Let(local) => local.attributes.iter().any(is_cfg),
            Self::Item(..) => false,
            Self::Expr(expr, _) => expr.is_conditional(),
        }
    }
}

fn is_cfg(attribute: &Attribute) -> bool {
    attribute.path().is_ident("cfg") || attribute.path().is_ident("cfg_attr")
}

/// All expressions in `statements`, outer ones first.
pub fn all_within<'a>(statements: impl IntoIterator<Item = &'a Statement>) -> Vec<&'a Expr> {
    let mut all = Vec::new();
    statements.into_iter().flat_map(Statement::expressions).for_each(|expr| expr.gather(&mut all));
    all
}

impl Expr {
    pub fn new(mark: Span, kind: Kind) -> Self {
        Self { id: Id::fresh(), attributes: Vec::new(), mark, kind }
    }

    /// Its parts, in the order of the source. A directive's clauses are not among them.
    pub fn parts(&self) -> Vec<Part<'_>> {
        fn exprs<'a>(all: impl IntoIterator<Item = &'a Expr>) -> Vec<Part<'a>> {
            all.into_iter().map(Part::Expr).collect()
        }
        match &self.kind {
            Kind::Literal(_) | Kind::Path(_) | Kind::Continue(_) | Kind::Verbatim(_) => Vec::new(),
            Kind::Group(_, only)
            | Kind::Field(only, _)
            | Kind::Deref(only)
            | Kind::Negate(only)
            | Kind::Not(only)
            | Kind::Borrow { place: only, .. }
            | Kind::Cast(only, _)
            | Kind::Let(_, only)
            | Kind::Closure { body: only, .. }
            | Kind::Try(only)
            | Kind::Await(only) => vec![Part::Expr(only)],
            Kind::Index(left, right)
            | Kind::Binary(left, _, right)
            | Kind::Assign(left, _, right)
            | Kind::Repeat(left, right) => vec![Part::Expr(left), Part::Expr(right)],
            Kind::Range { start, end, .. } => exprs(start.as_deref().into_iter().chain(end.as_deref())),
            Kind::Call(first, rest) | Kind::Method { receiver: first, arguments: rest, .. } => {
                exprs([&**first].into_iter().chain(rest))
            }
            Kind::Tuple(all) | Kind::Array(all) => exprs(all),
            Kind::Struct { fields, rest, .. } => exprs(fields.iter().map(|field| &field.value).chain(rest.as_deref())),
            Kind::Block(_, block) | Kind::Loop(_, block) | Kind::Directive(_, block) => vec![Part::Block(block)],
            Kind::If(condition, then, otherwise) => {
                [vec![Part::Expr(condition), Part::Block(then)], exprs(otherwise.as_deref())].concat()
            }
            Kind::Match(value, arms) => {
                exprs([&**value].into_iter().chain(arms.iter().flat_map(|arm| arm.guard.iter().chain([&arm.body]))))
            }
            Kind::While(_, condition, body) => vec![Part::Expr(condition), Part::Block(body)],
            Kind::For(each) => vec![Part::Expr(&each.header), Part::Block(&each.body)],
            Kind::Break(_, value) | Kind::Return(value) => exprs(value.as_deref()),
            Kind::Macro(invocation) => exprs(invocation.expressions()),
        }
    }

    /// The expressions that stand directly in it, or in the statements of its blocks.
    pub fn children(&self) -> Vec<&Self> {
        let mut children = Vec::new();
        for part in self.parts() {
            match part {
                Part::Expr(expr) => children.push(expr),
                Part::Block(block) => children.extend(block.statements.iter().flat_map(Statement::expressions)),
            }
        }
        children
    }

    /// Itself and all expressions in it, outer ones first.
    pub fn all(&self) -> Vec<&Self> {
        let mut all = Vec::new();
        self.gather(&mut all);
        all
    }

    fn gather<'a>(&'a self, all: &mut Vec<&'a Self>) {
        all.push(self);
        self.children().into_iter().for_each(|child| child.gather(all));
    }

    /// Without the parentheses around it.
    pub fn bare(&self) -> &Self {
        if let Kind::Group(_, inner) = &self.kind { inner.bare() } else { self }
    }

    /// The identifier, if it is nothing else.
    pub fn as_name(&self) -> Option<&Ident> {
        match &self.bare().kind {
            Kind::Path(ExprPath { qself: None, path, .. }) => path.get_ident(),
            _ => None,
        }
    }

    pub fn as_integer(&self) -> Option<i64> {
        if let Kind::Literal(Lit::Int(number)) = &self.bare().kind { number.base10_parse().ok() } else { None }
    }

    /// What a place starts from: `a` in `(*a.b)[i].c`.
    pub fn root(&self) -> &Self {
        match &self.kind {
            Kind::Group(_, base) | Kind::Field(base, _) | Kind::Index(base, _) | Kind::Deref(base) => base.root(),
            _ => self,
        }
    }

    /// `a[i][j]` as `a`, and the expressions `a[i]` and `a[i][j]` with their indices.
    pub fn split_indices(&self) -> (&Self, Vec<(&Self, &Self)>) {
        let Kind::Index(base, index) = &self.kind else { return (self, Vec::new()) };
        let (base, mut levels) = base.split_indices();
        levels.push((self, index));
        (base, levels)
    }

    /// `i` and `j` of the index `[i, j]` or `(i, j)`.
    pub fn coordinates(&self) -> Option<&[Self]> {
        match &self.bare().kind {
            Kind::Array(parts) | Kind::Tuple(parts) if !parts.is_empty() => Some(parts),
            _ => None,
        }
    }

    /// `a` for `*a`, and else itself.
    pub fn without_deref(&self) -> &Self {
        if let Kind::Deref(inner) = &self.bare().kind { inner.bare() } else { self.bare() }
    }

    pub fn is_conditional(&self) -> bool {
        self.attributes.iter().any(is_cfg)
    }

    /// The span of its first token.
    pub fn span(&self) -> Span {
        match &self.kind {
            Kind::Path(path) => path.span(),
            Kind::Group(Delimiter::None, first)
            | Kind::Field(first, _)
            | Kind::Index(first, _)
            | Kind::Binary(first, ..)
            | Kind::Assign(first, ..)
            | Kind::Cast(first, _)
            | Kind::Range { start: Some(first), .. }
            | Kind::Call(first, _)
            | Kind::Method { receiver: first, .. }
            | Kind::Try(first)
            | Kind::Await(first) => first.span(),
            Kind::Struct { path, .. } => path.span(),
            _ => self.mark,
        }
    }

    /// As it reads in a message.
    pub fn text(&self) -> String {
        const TIGHT: [(&str, &str); 9] = [
            (" [", "["),
            (" .. ", ".."),
            (" ..= ", "..="),
            (" . ", "."),
            (". ", "."),
            (" ()", "()"),
            (" :: ", "::"),
            ("(* ", "(*"),
            (" ,", ","),
        ];
        TIGHT.iter().fold(self.to_token_stream().to_string(), |text, (loose, tight)| text.replace(loose, tight))
    }
}
