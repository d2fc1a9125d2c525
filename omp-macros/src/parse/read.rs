//! Makes the tree from `syn`'s, and reads each directive where it stands.

use proc_macro2::{Delimiter, Span, TokenStream, TokenTree};
use quote::{ToTokens, quote};
use syn::parse::{Parse, ParseStream};
use syn::spanned::Spanned;
use syn::{AttrStyle, Attribute, BinOp, ExprForLoop, Pat, Result, UnOp};

use super::aliases::{self, Alias};
use super::exits::Exits;
use super::rewrite::Home;
use super::tree::{Arm, Block, Expr, FieldValue, ForLoop, Id, Kind, Let, Opening, Operation, Pattern, Statement};
use super::words::{attributes_of, has_word, is_omp};
use super::{Clause, Directive, Leaf, Subject, adapters, exchange, implied};
use crate::errors::Errors;

pub fn body(block: syn::Block, returns: &syn::ReturnType, home: Home, errors: &mut Errors) -> Block {
    let returns = match returns {
        syn::ReturnType::Default => Some(syn::parse_quote!(())),
        syn::ReturnType::Type(_, named) => (!has_word(named.to_token_stream(), &["impl"])).then(|| (**named).clone()),
    };
    implied::task_group(
        Reader { returns, is_on_host: matches!(home, Home::Host), ..Reader::new(errors) }.block(block, &mut Vec::new()),
    )
}

impl Parse for Expr {
    fn parse(input: ParseStream) -> Result<Self> {
        let mut errors = Errors::default();
        let expr = Reader::new(&mut errors).expr(input.parse()?);
        errors.into_result().map(|()| expr)
    }
}

pub(super) struct Reader<'e> {
    errors: &'e mut Errors,
    /// What a `return` here gives, if that can be named.
    returns: Option<syn::Type>,
    /// Those of the parallel loop that a `return` here would leave.
    exits: Option<Exits>,
    /// Whether the present code is known to be in no target region.
    is_on_host: bool,
    /// Those of the directives around the present code.
    aliases: Vec<Alias>,
    /// The function's own macros that are in scope.
    pub macros: Vec<syn::ItemMacro>,
}

impl<'e> Reader<'e> {
    fn new(errors: &'e mut Errors) -> Self {
        Self { errors, returns: None, exits: None, is_on_host: false, aliases: Vec::new(), macros: Vec::new() }
    }

    /// `attributes` are those of the block's expression, among which `syn` has the inner ones.
    fn block(&mut self, block: syn::Block, attributes: &mut Vec<Attribute>) -> Block {
        let outer = self.macros.len();
        let statements = block.stmts.into_iter().map(|statement| self.statement(statement)).collect();
        self.macros.truncate(outer);
        Block {
            braces: block.brace_token.span.join(),
            inner_attributes: attributes.extract_if(.., |it| matches!(it.style, AttrStyle::Inner(_))).collect(),
            statements,
        }
    }

    fn statement(&mut self, statement: syn::Stmt) -> Statement {
        match statement {
            syn::Stmt::Local(local) => Statement::Let(Box::new(self.local(local))),
            syn::Stmt::Item(item) => {
                if let syn::Item::Macro(definition) = &item {
                    self.macros.push(definition.clone());
                }
                Statement::Item(Id::fresh(), Box::new(item))
            }
            syn::Stmt::Expr(expr, semicolon) => Statement::Expr(self.expr(expr), semicolon.map(|it| it.span)),
            syn::Stmt::Macro(syn::StmtMacro { attrs, mac, semi_token }) => {
                let mut statement =
                    self.statement(syn::Stmt::Expr(syn::Expr::Macro(syn::ExprMacro { attrs, mac }), semi_token));
                if let Statement::Expr(Expr { kind: Kind::Macro(invocation), .. }, _) = &mut statement {
                    invocation.implicit.clear();
                }
                statement
            }
        }
    }

    fn local(&mut self, syn::Local { mut attrs, let_token, pat, init, .. }: syn::Local) -> Let {
        let directives = self.directives(&mut attrs);
        let (value, otherwise) = init.map(|init| (self.expr(*init.expr), init.diverge)).unzip();
        let otherwise = otherwise.flatten().map(|(_, block)| self.expr(*block));
        let mut local =
            Let { attributes: attrs, keyword: let_token.span, pattern: pattern(pat), value, otherwise, allocate: None };
        for mut directive in directives.into_iter().flatten() {
            if directive.leaves == [Leaf::Allocate] {
                local.allocate = Some(directive);
            } else if let Some(value) = local.value.take_if(|_| directive.leaves == [Leaf::Atomic]) {
                directive.stands_on = Subject::Let;
                local.value = Some(applied(Some(directive), value));
            } else {
                self.errors.push(directive.error("cannot stand on a `let`; put it on the value's block"));
            }
        }
        local
    }

    /// Takes the `#[omp(..)]` from among `attributes`.
    fn directives(&mut self, attributes: &mut Vec<Attribute>) -> Vec<Option<Directive>> {
        let read = |attribute: Attribute| {
            let tokens = self.errors.keep(attribute.meta.require_list())?.tokens.clone();
            Directive::parse(tokens, attribute.path().span(), self.errors)
        };
        let parts = |read: Option<Directive>| read.map_or(vec![None], |it| it.parts().into_iter().map(Some).collect());
        attributes.extract_if(.., |attribute| is_omp(attribute.path())).map(read).flat_map(parts).collect()
    }

    fn without_directives(&mut self, mut attributes: Vec<Attribute>) -> Vec<Attribute> {
        for directive in self.directives(&mut attributes).into_iter().flatten() {
            self.errors.push(directive.error("cannot stand here; put it on a loop, block or statement"));
        }
        attributes
    }

    pub(super) fn expr(&mut self, mut syntax: syn::Expr) -> Expr {
        let mut leading = attributes_of(&mut syntax).map(std::mem::take).unwrap_or_default();
        let mut directives = self.directives(&mut leading);
        let outer = self.aliases.len();
        let mut declarations = self.declare_aliases(directives.iter_mut().flatten(), Some(&syntax));
        if let [Some(only)] = &directives[..] {
            declarations.extend(exchange::spell_out(only, &mut syntax).map(|it| self.statement(it)));
        }
        let condition = directives.iter_mut().flatten().find_map(implied::share_condition);
        declarations.splice(..0, condition.map(|it| self.statement(it)));
        let was_on_host = self.is_on_host;
        self.is_on_host &= !directives.iter().flatten().any(|it| it.has(Leaf::Target));
        let expr = self.under(directives, syntax, &mut leading);
        self.is_on_host = was_on_host;
        self.aliases.truncate(outer);
        Expr { attributes: leading, ..after(declarations, expr) }
    }

    /// The `let`s that these directives need before them.
    fn declare_aliases<'d>(
        &mut self,
        directives: impl Iterator<Item = &'d mut Directive>,
        body: Option<&syn::Expr>,
    ) -> Vec<Statement> {
        let mut declarations = Vec::new();
        for directive in directives {
            aliases::widen_dependences(directive);
            let mut needed = aliases::needed(directive, body, self.errors);
            needed.retain(|it| it.alias.compares() || self.aliases.iter().all(|outer| outer.name != it.alias.name));
            let serving = needed.iter().filter(|it| it.serves_body && body.is_some());
            let serving: Vec<_> = serving.map(|it| it.alias.clone()).collect();
            declarations.extend(aliases::declarations(needed).into_iter().map(|it| self.statement(it)));
            self.aliases.extend(serving);
        }
        declarations
    }

    fn under(
        &mut self,
        mut directives: Vec<Option<Directive>>,
        syntax: syn::Expr,
        leading: &mut Vec<Attribute>,
    ) -> Expr {
        let replacement = self.exits.as_mut().and_then(|exits| exits.replace(&syntax));
        let mut expr = match (replacement.or_else(|| self.aliases.iter().find_map(|it| it.replace(&syntax))), syntax) {
            (Some(replacement), _) => self.expr(replacement),
            (None, syn::Expr::ForLoop(each))
                if let Some(Some(directive)) = directives.pop_if(|it| it.as_ref().is_some_and(may_rewrite)) =>
            {
                self.shared_loop(directive, each, leading)
            }
            (None, syntax) => self.plain(syntax, leading),
        };
        for directive in directives.into_iter().rev() {
            let is_loop = matches!(expr.bare().kind, Kind::For(_));
            let directive = directive.and_then(|directive| self.errors.keep(require_place(directive, is_loop)));
            expr = applied(directive, expr);
        }
        expr
    }

    fn plain(&mut self, syntax: syn::Expr, attributes: &mut Vec<Attribute>) -> Expr {
        let (mark, kind) = self.kind(syntax, attributes);
        Expr::new(mark, kind)
    }

    /// A loop with its directive, in terms that the later stages know.
    fn shared_loop(
        &mut self,
        mut directive: Directive,
        mut each: ExprForLoop,
        attributes: &mut Vec<Attribute>,
    ) -> Expr {
        let (loops, mut label) = (directive.collapsed(), None);
        for_nest(&mut each, 0, loops, &mut |each, depth| {
            adapters::move_to_body(each, depth + 1 == loops);
            label.clone_from(&each.label);
        });
        let waits = !directive.clauses.iter().any(|(_, clause)| matches!(clause, Clause::Nowait));
        let may_return = waits && (directive.has(Leaf::Parallel) || directive.has(Leaf::Teams));
        let mut exits = Exits::new(self.exits.as_ref(), loops, label.as_ref(), self.is_on_host);
        if may_return && self.returns.is_some() && could_exit(each.body.to_token_stream()) {
            // Only reading the body tells whether it has any.
            let (returns, macros) = (self.returns.clone(), self.macros.clone());
            let mut trial = Reader {
                errors: &mut Errors::default(),
                returns,
                exits: Some(exits),
                is_on_host: self.is_on_host,
                aliases: Vec::new(),
                macros,
            };
            trial.block(each.body.clone(), &mut Vec::new());
            exits = trial.exits.expect("it is put back");
        }
        let (Some(span), Some(returns)) = (exits.found, &self.returns) else {
            return applied(Some(directive), self.plain(syn::Expr::ForLoop(each), attributes));
        };
        let [before, after] = exits.around(span, returns);
        directive.clauses.extend(exits.clause(span));
        for_nest(&mut each, 0, loops, &mut |each, depth| exits.number(each, depth));
        // The header is evaluated outside the loop, and so are its exits.
        let header = self.boxed(std::mem::replace(&mut *each.expr, syn::Expr::PLACEHOLDER));
        let outer = self.exits.replace(exits);
        let (mark, body) = (each.for_token.span, self.block(each.body, attributes));
        self.exits = outer;
        let each = ForLoop { label: each.label, pattern: pattern(*each.pat), header: *header, body };
        let shared = Statement::Expr(applied(Some(directive), Expr::new(mark, Kind::For(Box::new(each)))), Some(span));
        let statements = vec![self.statement(before), shared, self.statement(after)];
        Expr::new(mark, Kind::Block(Opening::Nothing, block_of(mark, statements)))
    }

    /// Reads a closure or a future, which a `return` does not get out of.
    fn apart<T>(&mut self, read: impl FnOnce(&mut Self) -> T) -> T {
        let outer = (self.returns.take(), self.exits.take());
        let result = read(self);
        (self.returns, self.exits) = outer;
        result
    }

    fn boxed(&mut self, syntax: impl Into<Box<syn::Expr>>) -> Box<Expr> {
        Box::new(self.expr(*syntax.into()))
    }

    fn list(&mut self, all: impl IntoIterator<Item = syn::Expr>) -> Vec<Expr> {
        all.into_iter().map(|each| self.expr(each)).collect()
    }

    fn kind(&mut self, syntax: syn::Expr, attributes: &mut Vec<Attribute>) -> (Span, Kind) {
        use syn::Expr as Syn;
        match syntax {
            Syn::Lit(it) => (it.lit.span(), Kind::Literal(it.lit)),
            Syn::Path(it) => (Span::call_site(), Kind::Path(it)),
            Syn::Paren(it) => (it.paren_token.span.join(), Kind::Group(Delimiter::Parenthesis, self.boxed(it.expr))),
            Syn::Group(it) => (it.group_token.span, Kind::Group(Delimiter::None, self.boxed(it.expr))),
            Syn::Field(it) => (it.dot_token.span, Kind::Field(self.boxed(it.base), it.member)),
            Syn::Index(it) => (it.bracket_token.span.join(), Kind::Index(self.boxed(it.expr), self.boxed(it.index))),
            Syn::Unary(it) => match it.op {
                UnOp::Deref(star) => (star.span, Kind::Deref(self.boxed(it.expr))),
                UnOp::Neg(minus) => (minus.span, Kind::Negate(self.boxed(it.expr))),
                not => (not.span(), Kind::Not(self.boxed(it.expr))),
            },
            Syn::Reference(syn::ExprReference { and_token, mutability, expr, .. }) => {
                let (prefix, is_exclusive) = (quote!(#and_token #mutability), mutability.is_some());
                (and_token.span, Kind::Borrow { prefix, is_exclusive, place: self.boxed(expr) })
            }
            Syn::RawAddr(syn::ExprRawAddr { and_token, raw, mutability, expr, .. }) => {
                let is_exclusive = matches!(mutability, syn::PointerMutability::Mut(_));
                let prefix = quote!(#and_token #raw #mutability);
                (and_token.span, Kind::Borrow { prefix, is_exclusive, place: self.boxed(expr) })
            }
            Syn::Binary(it) if let Some((operation, assigns)) = operation(it.op) => {
                let (left, right) = (self.boxed(it.left), self.boxed(it.right));
                let kind = if assigns {
                    Kind::Assign(left, Some(operation), right)
                } else {
                    Kind::Binary(left, operation, right)
                };
                (it.op.span(), kind)
            }
            Syn::Assign(it) => (it.eq_token.span, Kind::Assign(self.boxed(it.left), None, self.boxed(it.right))),
            Syn::Cast(it) => (it.as_token.span, Kind::Cast(self.boxed(it.expr), it.ty)),
            Syn::Range(it) => {
                let [start, end] = [it.start, it.end].map(|bound| bound.map(|bound| self.boxed(bound)));
                let is_inclusive = matches!(it.limits, syn::RangeLimits::Closed(_));
                (it.limits.span(), Kind::Range { start, is_inclusive, end })
            }
            Syn::Call(it) => (it.paren_token.span.join(), Kind::Call(self.boxed(it.func), self.list(it.args))),
            Syn::MethodCall(it) => {
                let (receiver, arguments, turbofish) =
                    (self.boxed(it.receiver), self.list(it.args), it.turbofish.into_token_stream());
                (it.paren_token.span.join(), Kind::Method { receiver, name: it.method, turbofish, arguments })
            }
            Syn::Tuple(it) => (it.paren_token.span.join(), Kind::Tuple(self.list(it.elems))),
            Syn::Array(it) => (it.bracket_token.span.join(), Kind::Array(self.list(it.elems))),
            Syn::Repeat(it) => (it.bracket_token.span.join(), Kind::Repeat(self.boxed(it.expr), self.boxed(it.len))),
            Syn::Struct(it) => (it.brace_token.span.join(), self.struct_literal(it)),
            Syn::Block(it) => {
                let opening = it.label.map_or(Opening::Nothing, Opening::Label);
                (it.block.brace_token.span.join(), Kind::Block(opening, self.block(it.block, attributes)))
            }
            Syn::Unsafe(it) => (it.unsafe_token.span, Kind::Block(Opening::Unsafe, self.block(it.block, attributes))),
            Syn::Async(syn::ExprAsync { async_token, capture, block, .. }) => {
                let opening = Opening::Async(quote!(#async_token #capture));
                (async_token.span, Kind::Block(opening, self.apart(|this| this.block(block, attributes))))
            }
            Syn::If(it) => {
                let (condition, then) = (self.boxed(it.cond), self.block(it.then_branch, attributes));
                (it.if_token.span, Kind::If(condition, then, it.else_branch.map(|(_, rest)| self.boxed(rest))))
            }
            Syn::Let(it) => (it.let_token.span, Kind::Let(Box::new(pattern(*it.pat)), self.boxed(it.expr))),
            Syn::Match(it) => {
                let value = self.boxed(it.expr);
                (it.match_token.span, Kind::Match(value, it.arms.into_iter().map(|arm| self.arm(arm)).collect()))
            }
            Syn::While(it) => {
                (it.while_token.span, Kind::While(it.label, self.boxed(it.cond), self.block(it.body, attributes)))
            }
            Syn::Loop(it) => (it.loop_token.span, Kind::Loop(it.label, self.block(it.body, attributes))),
            Syn::ForLoop(it) => {
                let (header, body) = (self.expr(*it.expr), self.block(it.body, attributes));
                let each = ForLoop { label: it.label, pattern: pattern(*it.pat), header, body };
                (it.for_token.span, Kind::For(Box::new(each)))
            }
            Syn::Closure(it) => (it.inputs_begin.span, self.closure(it)),
            Syn::Break(it) => (it.break_token.span, Kind::Break(it.label, it.expr.map(|value| self.boxed(value)))),
            Syn::Continue(it) => (it.continue_token.span, Kind::Continue(it.label)),
            Syn::Return(it) => (it.return_token.span, Kind::Return(it.expr.map(|value| self.boxed(value)))),
            Syn::Try(it) => (it.question_token.span, Kind::Try(self.boxed(it.expr))),
            Syn::Await(it) => (it.await_token.span, Kind::Await(self.boxed(it.base))),
            Syn::Macro(it) if is_statement(&it.mac) => self.stand_alone(it.mac),
            Syn::Macro(it) => (it.mac.path.span(), Kind::Macro(Box::new(self.invocation(it.mac)))),
            other => (other.span(), Kind::Verbatim(other.into_token_stream())),
        }
    }

    fn struct_literal(&mut self, literal: syn::ExprStruct) -> Kind {
        let syn::ExprStruct { qself, path, fields, dot2_token, rest, .. } = literal;
        let fields = fields.into_iter().map(|field| FieldValue {
            attributes: self.without_directives(field.attrs),
            member: field.member,
            value: self.expr(field.expr),
        });
        Kind::Struct {
            path: syn::ExprPath { attrs: Vec::new(), qself, path }.into_token_stream(),
            fields: fields.collect(),
            dots: dot2_token.into_token_stream(),
            rest: rest.map(|rest| self.boxed(rest)),
        }
    }

    fn arm(&mut self, arm: syn::Arm) -> Arm {
        let (syntax, guard) = match arm.pat {
            Pat::Guard(guarded) => (*guarded.pat, Some(self.expr(*guarded.guard))),
            plain => (plain, None),
        };
        Arm {
            attributes: self.without_directives(arm.attrs),
            pattern: pattern(syntax),
            guard,
            body: self.expr(*arm.body),
        }
    }

    fn closure(&mut self, closure: syn::ExprClosure) -> Kind {
        let syn::ExprClosure { lifetimes, constness, asyncness, capture, inputs, output, body, .. } = closure;
        let (open, close) = (closure.inputs_begin, closure.inputs_end);
        Kind::Closure {
            head: quote!(#lifetimes #constness #asyncness #capture #open #inputs #close #output),
            is_move: capture.is_some(),
            parameters: inputs.into_iter().map(pattern).collect(),
            body: self.apart(|this| this.boxed(body)),
        }
    }

    fn stand_alone(&mut self, mac: syn::Macro) -> (Span, Kind) {
        let span = mac.path.span();
        let mut directive = Directive::parse(mac.tokens, span, self.errors).filter(|directive| {
            if !directive.is_stand_alone() {
                self.errors.push(directive.error("stands on a loop, block or statement, as `#[omp(...)]`"));
            }
            directive.is_stand_alone()
        });
        let declarations = self.declare_aliases(directive.iter_mut(), None);
        let whole =
            after(declarations, Expr::new(span, Kind::Directive(directive.map(Box::new), block_of(span, Vec::new()))));
        (whole.mark, whole.kind)
    }
}

pub(super) fn pattern(syntax: Pat) -> Pattern {
    Pattern { id: Id::fresh(), syntax }
}

pub(super) fn block_of(braces: Span, statements: Vec<Statement>) -> Block {
    Block { braces: Span::mixed_site().located_at(braces), inner_attributes: Vec::new(), statements }
}

/// `expr`, in a block after these statements if there are any.
fn after(mut statements: Vec<Statement>, expr: Expr) -> Expr {
    if statements.is_empty() {
        return expr;
    }
    let mark = expr.mark;
    statements.push(Statement::Expr(expr, None));
    Expr::new(mark, Kind::Block(Opening::Nothing, block_of(mark, statements)))
}

/// Whether it is a directive that deals out a loop, and none of its clauses counts on each item to reach all of the body.
fn may_rewrite(directive: &Directive) -> bool {
    let counts_items = |(_, clause): &(_, Clause)| match clause {
        Clause::Reduction(how, _) => how.scans,
        other => matches!(other, Clause::LastPrivate(_) | Clause::LastAssigned(_) | Clause::Linear(..)),
    };
    directive.is_loop() && directive.leaves != [Leaf::Simd] && !directive.clauses.iter().any(counts_items)
}

/// Visits as many of the collapsed loops as there are, outermost first.
fn for_nest(each: &mut ExprForLoop, depth: usize, loops: usize, visit: &mut impl FnMut(&mut ExprForLoop, usize)) {
    visit(each, depth);
    if let Some(syn::Stmt::Expr(syn::Expr::ForLoop(inner), _)) =
        each.body.stmts.last_mut().filter(|_| depth + 1 < loops)
    {
        for_nest(inner, depth + 1, loops, visit);
    }
}

fn could_exit(tokens: TokenStream) -> bool {
    tokens.into_iter().any(|token| match token {
        TokenTree::Group(group) => could_exit(group.stream()),
        TokenTree::Ident(word) => word == "return",
        TokenTree::Punct(mark) => mark.as_char() == '?',
        TokenTree::Literal(_) => false,
    })
}

/// The directive, if it is one that stands on a statement of this kind.
fn require_place(directive: Directive, is_loop: bool) -> Result<Directive> {
    if directive.is_stand_alone() {
        Err(directive.error(format!("stands alone: write `omp!({});`, with its clauses", directive.text)))
    } else if directive.has(Leaf::Allocate) {
        Err(directive.error("stands on a `let`"))
    } else if directive.is_loop() && !is_loop {
        Err(directive.error("stands on a `for` loop"))
    } else {
        Ok(directive)
    }
}

fn applied(mut directive: Option<Directive>, expr: Expr) -> Expr {
    let mark = expr.span();
    let mut body = match expr.kind {
        Kind::Group(Delimiter::None, inner) => return applied(directive, *inner),
        Kind::Block(Opening::Nothing, block) => block,
        _ => block_of(mark, vec![Statement::Expr(expr, None)]),
    };
    if let Some(directive) = &mut directive {
        body = implied::by(directive, body);
    }
    Expr::new(mark, Kind::Directive(directive.map(Box::new), body))
}

/// Whether it is an `omp!` that does something, as against one that declares.
fn is_statement(mac: &syn::Macro) -> bool {
    let first = TokenStream::into_iter(mac.tokens.clone()).next().map(|word| word.to_string());
    is_omp(&mac.path) && !matches!(first.as_deref(), Some("requires" | "declare"))
}

/// The operation, and whether it also assigns.
pub(super) fn operation(symbol: BinOp) -> Option<(Operation, bool)> {
    macro_rules! operations {
        ($($plain:ident $(/ $assigning:ident)?),*) => {
            match symbol {
                $(
                    BinOp::$plain(_) => Some((Operation::$plain, false)),
                    $(BinOp::$assigning(_) => Some((Operation::$plain, true)),)?
                )*
                _ => None,
            }
        };
    }
    operations! {
        Add / AddAssign, Sub / SubAssign, Mul / MulAssign, Div / DivAssign, Rem / RemAssign, BitAnd / BitAndAssign,
        BitOr / BitOrAssign, BitXor / BitXorAssign, Shl / ShlAssign, Shr / ShrAssign, And, Or, Eq, Ne, Lt, Le, Gt, Ge
    }
}
