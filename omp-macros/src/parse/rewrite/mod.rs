//! Replaces the directives that select or transform code by the code that they stand for.
//!
//! It works on `syn`'s tree, before that is read. So the later stages see only ranges, `if`s and the directives
//! that they know, and check them as they check the user's own.

mod changes;
mod collapse;
mod dispatch;
mod metadirective;
mod nest;
pub mod selector;
mod transform;
pub mod utility;
mod written;

use quote::ToTokens;
use syn::punctuated::Punctuated;
use syn::visit_mut::{self, VisitMut};
use syn::{Attribute, Block, Expr, ExprMacro, Item, Macro, Stmt, StmtMacro, Token, parse_quote};
pub use written::{Written, WrittenClause};

use self::nest::Prelude;
use self::written::{Kind, kind_of};
use super::words::attributes_of;
use super::words::has_word;
use crate::errors::Errors;

/// The directives that end here.
#[cfg(test)]
pub(super) const DIRECTIVES: [&str; 10] =
    ["metadirective", "dispatch", "nothing", "error", "assume", "assumes", "tile", "unroll", "interchange", "reverse"];

/// Where a function's own statements run.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Home {
    Host,
    Region,
    /// Wherever it is called.
    Caller,
}

pub fn rewrite(body: &mut Block, home: Home, errors: &mut Errors) {
    Rewriter { errors, home, around: Vec::new(), names: 0 }.visit_block_mut(body);
}

struct Rewriter<'e> {
    errors: &'e mut Errors,
    home: Home,
    /// The directives around the present code, outermost first.
    around: Vec<Written>,
    /// How many variables it has made.
    names: usize,
}

/// An expression, and the directives that stand on it.
#[derive(Clone)]
struct Stack {
    /// Outermost first.
    directives: Vec<Written>,
    subject: Expr,
}

impl Stack {
    /// It takes them out of `expr`, and gives its other attributes apart.
    fn take(expr: &mut Expr) -> Option<(Vec<Attribute>, Self)> {
        let attributes = attributes_of(expr).filter(|all| all.iter().any(|it| kind_of(it).is_some()))?;
        let directives = attributes.iter().filter_map(Written::of_attribute).collect();
        let others = std::mem::take(attributes).into_iter().filter(|it| kind_of(it).is_none()).collect();
        Some((others, Self { directives, subject: std::mem::replace(expr, Expr::PLACEHOLDER) }))
    }

    /// Leaves the directives before the one `at` this position, and gives that one and what it stands on.
    fn split(mut self, at: usize) -> (Vec<Written>, Written, Self) {
        let inner = self.directives.split_off(at + 1);
        let own = self.directives.pop().expect("there is one at that position");
        (self.directives, own, Self { directives: inner, subject: self.subject })
    }

    fn into_expr(self) -> Expr {
        attributed(self.directives.iter().map(Written::attribute), self.subject)
    }
}

fn attributed(attributes: impl IntoIterator<Item = Attribute>, mut expr: Expr) -> Expr {
    let Some(own) = attributes_of(&mut expr) else { return attributed(attributes, parse_quote!({ #expr })) };
    own.splice(..0, attributes);
    expr
}

impl Rewriter<'_> {
    fn stack(&mut self, mut stack: Stack) -> Expr {
        metadirective::join_block(&mut stack);
        let first = |kinds: &[Kind]| stack.directives.iter().position(|it| kinds.contains(&it.kind));
        let mut replacement = if let Some(at) = first(&[Kind::Metadirective]) {
            self.metadirective(stack, at)
        } else if let Some(at) = first(&[Kind::Assume, Kind::Assumes, Kind::Dispatch, Kind::Error, Kind::Nothing]) {
            let (directives, own, inner) = stack.split(at);
            let replacement = match own.kind {
                Kind::Dispatch => self.dispatch(&directives, &own, inner.clone()),
                _ => utility::on_statement(&own, inner.clone().into_expr()),
            };
            Stack { directives, subject: self.errors.keep(replacement).unwrap_or_else(|| inner.into_expr()) }
                .into_expr()
        } else {
            return self.loops(stack);
        };
        self.visit_expr_mut(&mut replacement);
        replacement
    }

    /// For a stack that has nothing left to select.
    fn loops(&mut self, mut stack: Stack) -> Expr {
        let mut prelude = Prelude::new(&mut self.names);
        let is_transformed = self.errors.keep(transform::all(&mut stack, &mut prelude)).is_some();
        if let (true, Some(directive), Expr::ForLoop(each)) =
            (is_transformed, stack.directives.last_mut(), &mut stack.subject)
        {
            self.errors.keep(collapse::make_rectangular(directive, each, &mut prelude));
        }
        let (prelude, outer) = (prelude.statements, self.around.len());
        self.around.extend(stack.directives.iter().cloned());
        self.visit_expr_mut(&mut stack.subject);
        self.around.truncate(outer);
        if !prelude.is_empty() {
            let own = stack.directives.pop_if(|it| it.is_loop()).into_iter().collect();
            let each = Stack { directives: own, subject: stack.subject }.into_expr();
            stack.subject = parse_quote!({ #(#prelude)* #each });
        }
        stack.into_expr()
    }

    /// What stands for `omp!(directive)`, unless that is for the later stages.
    fn stand_alone(&mut self, directive: &Written) -> Option<Expr> {
        let replacement = match directive.kind {
            Kind::Other => return None,
            Kind::Metadirective => self.stand_alone_metadirective(directive),
            _ => utility::stand_alone(directive).map(|statements| parse_quote!({ #statements })),
        };
        Some(self.errors.keep(replacement).unwrap_or_else(|| parse_quote!({})))
    }
}

impl VisitMut for Rewriter<'_> {
    fn visit_stmt_mut(&mut self, statement: &mut Stmt) {
        let is_ours = |kind: Option<Kind>| kind.is_some_and(|kind| kind != Kind::Other);
        match statement {
            Stmt::Macro(StmtMacro { attrs, mac, semi_token })
                if is_ours(Written::of_macro(mac).map(|it| it.kind)) || attrs.iter().map(kind_of).any(is_ours) =>
            {
                let call = ExprMacro { attrs: std::mem::take(attrs), mac: mac.clone() };
                *statement = Stmt::Expr(Expr::Macro(call), *semi_token);
            }
            Stmt::Local(local) => {
                let ours: Vec<_> = local.attrs.extract_if(.., |it| is_ours(kind_of(it))).collect();
                match (ours.first().and_then(Written::of_attribute), &mut local.init) {
                    (None, _) => {}
                    (Some(_), Some(init)) => *init.expr = attributed(ours, (*init.expr).clone()),
                    (Some(first), None) => self.errors.push(first.error("cannot stand on a `let` without a value")),
                }
            }
            Stmt::Macro(_) | Stmt::Item(_) | Stmt::Expr(..) => {}
        }
        visit_mut::visit_stmt_mut(self, statement);
    }

    fn visit_expr_mut(&mut self, expr: &mut Expr) {
        if let Some((others, stack)) = Stack::take(expr) {
            *expr = attributed(others, self.stack(stack));
        } else if let Expr::Macro(ExprMacro { attrs, mac }) = expr
            && let Some(replacement) = Written::of_macro(mac).and_then(|it| self.stand_alone(&it))
        {
            *expr = attributed(std::mem::take(attrs), replacement);
            self.visit_expr_mut(expr);
        } else {
            visit_mut::visit_expr_mut(self, expr);
        }
    }

    /// The later stages find directives in a macro's arguments too, if those are expressions.
    fn visit_macro_mut(&mut self, call: &mut Macro) {
        if has_word(call.tokens.clone(), &["omp"])
            && let Ok(mut arguments) = call.parse_body_with(Punctuated::<Expr, Token![,]>::parse_terminated)
        {
            let written = arguments.to_token_stream().to_string();
            arguments.iter_mut().for_each(|argument| self.visit_expr_mut(argument));
            if arguments.to_token_stream().to_string() != written {
                call.tokens = arguments.into_token_stream();
            }
        }
    }

    /// One that is left stands on something other than an expression.
    fn visit_attribute_mut(&mut self, attribute: &mut Attribute) {
        if let Some(directive) = Written::of_attribute(attribute).filter(|it| it.kind != Kind::Other) {
            self.errors.push(directive.error("cannot stand here; put it on a loop, block or statement"));
            *attribute = parse_quote!(#[allow(unused)]);
        }
    }

    /// An inner function has an attribute of its own.
    fn visit_item_mut(&mut self, _: &mut Item) {}
}
