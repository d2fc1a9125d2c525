//! List items that lie in an element, such as `m[r][0..n]` and `s.rows[k].values`.
//!
//! The later stages know variables, their fields, and sections of those. So the way to such an item is borrowed by a
//! variable of its own, its *alias*, which the directive names instead. So does its body, wherever it spells out that way.

use quote::{ToTokens, quote};
use syn::visit::Visit;
use syn::{Expr, Ident, parse_quote_spanned};

use super::words::{field_name, identifiers};
use super::{Clause, Directive};
use crate::emit::tokens::near;
use crate::errors::Errors;

#[derive(Clone)]
pub struct Alias {
    pub name: Ident,
    /// What it borrows.
    pub place: Expr,
}

/// An alias that a directive needs.
pub(super) struct Needed {
    pub alias: Alias,
    is_exclusive: bool,
    /// False if the directive only takes its address.
    pub serves_body: bool,
}

impl Alias {
    /// What stands for `expr`, if that is its place.
    pub(super) fn replace(&self, expr: &Expr) -> Option<Expr> {
        let (name, span) = (&self.name, near(syn::spanned::Spanned::span(expr)));
        let name = Ident::new(&name.to_string(), name.span().located_at(span));
        is_same(expr, &self.place).then(|| parse_quote_spanned!(span=> (*#name)))
    }
}

impl Needed {
    pub fn declaration(&self) -> syn::Stmt {
        let (Alias { name, place }, mutability) = (&self.alias, self.is_exclusive.then(|| quote!(mut)));
        parse_quote_spanned!(name.span()=> let #name = &#mutability #place;)
    }
}

/// Those of a directive that stands on `body`, each once.
pub(super) fn needed(directive: &Directive, body: Option<&Expr>, errors: &mut Errors) -> Vec<Needed> {
    let mut all: Vec<Needed> = Vec::new();
    for (_, clause) in &directive.clauses {
        let (items, returns, serves_body) = match clause {
            Clause::Map(map) => (&map.items, map.explicit && map.kind.copies_back(), true),
            Clause::Depend(_, items) => (items, false, false),
            _ => continue,
        };
        for alias in items.iter().filter_map(|item| item.alias.as_ref()) {
            let mut uses = Uses { place: &alias.place, is_written: false, changed: None };
            body.filter(|_| serves_body).inspect(|body| uses.visit_expr(body));
            if let Some(name) = uses.changed {
                let message = format!(
                    "a `map` clause has chosen its item by `{name}`, so the body cannot declare or change that"
                );
                errors.at(name.span(), message);
            }
            let is_exclusive = returns || uses.is_written;
            match all.iter_mut().find(|known| known.alias.name == alias.name) {
                Some(known) => {
                    (known.is_exclusive, known.serves_body) =
                        (known.is_exclusive | is_exclusive, known.serves_body | serves_body)
                }
                None => all.push(Needed { alias: alias.clone(), is_exclusive, serves_body }),
            }
        }
    }
    all
}

fn is_same(a: &Expr, b: &Expr) -> bool {
    matches!(a, Expr::Index(_) | Expr::Field(_)) && a.to_token_stream().to_string() == b.to_token_stream().to_string()
}

/// Those on the way to a place.
fn indices(place: &Expr) -> Vec<&Expr> {
    match place {
        Expr::Index(element) => [indices(&element.expr), vec![&element.index]].concat(),
        Expr::Field(field) => indices(&field.base),
        _ => Vec::new(),
    }
}

/// A place's variable, and its fields up to the first index. It is empty for what is no place.
fn leading_names(place: &Expr) -> Vec<String> {
    match place {
        Expr::Path(path) => Vec::from_iter(path.path.get_ident().map(Ident::to_string)),
        Expr::Field(field) if indices(place).is_empty() && !leading_names(&field.base).is_empty() => {
            [leading_names(&field.base), vec![field_name(&field.member)]].concat()
        }
        Expr::Field(syn::ExprField { base, .. })
        | Expr::Index(syn::ExprIndex { expr: base, .. })
        | Expr::Paren(syn::ExprParen { expr: base, .. })
        | Expr::Unary(syn::ExprUnary { op: syn::UnOp::Deref(_), expr: base, .. }) => leading_names(base),
        _ => Vec::new(),
    }
}

/// The leading names of the places that an index reads.
#[derive(Default)]
struct Read(Vec<Vec<String>>);

impl Visit<'_> for Read {
    fn visit_expr(&mut self, expr: &Expr) {
        match (expr, leading_names(expr)) {
            // No write to an element changes it.
            (Expr::MethodCall(call), _) if call.method == "len" => {}
            (_, names) if names.is_empty() => syn::visit::visit_expr(self, expr),
            (_, names) => {
                self.0.push(names);
                indices(expr).into_iter().for_each(|index| self.visit_expr(index));
            }
        }
    }
}

/// What a body does with an alias's place, and with the names in that.
struct Uses<'a> {
    place: &'a Expr,
    is_written: bool,
    changed: Option<Ident>,
}

impl Uses<'_> {
    fn note_name(&mut self, name: &Ident) {
        if identifiers(self.place.to_token_stream()).contains(name) {
            self.changed.get_or_insert_with(|| name.clone());
        }
    }

    /// Notes a write to what an index reads, as to `at.row` for `m[at.row]`.
    fn note_part(&mut self, target: &Expr) {
        let (written, mut read) = (leading_names(target), Read::default());
        indices(self.place).into_iter().for_each(|index| read.visit_expr(index));
        let overlaps = |names: &Vec<String>| !written.is_empty() && names.iter().zip(&written).all(|(a, b)| a == b);
        if read.0.iter().any(overlaps) {
            self.changed.get_or_insert_with(|| identifiers(target.to_token_stream())[0].clone());
        }
    }

    /// Notes that a call gets what holds a field which an index reads, and so may change that.
    fn note_lent(&mut self, argument: &Expr) {
        let (lent, mut read) = (leading_names(argument), Read::default());
        indices(self.place).into_iter().for_each(|index| read.visit_expr(index));
        let is_whole = matches!(argument, Expr::Path(_) | Expr::Field(_)) && !lent.is_empty();
        if is_whole && read.0.iter().any(|names| names.len() > lent.len() && names.starts_with(&lent)) {
            self.note_part(argument);
        }
    }

    fn note_write(&mut self, target: &Expr, is_sure: bool) {
        if is_sure {
            self.note_part(target);
        }
        match target {
            _ if is_same(target, self.place) => self.is_written = true,
            Expr::Index(syn::ExprIndex { expr: base, .. })
            | Expr::Field(syn::ExprField { base, .. })
            | Expr::Paren(syn::ExprParen { expr: base, .. }) => self.note_write(base, false),
            Expr::Path(path) if is_sure => path.path.get_ident().into_iter().for_each(|name| self.note_name(name)),
            _ => {}
        }
    }
}

impl Visit<'_> for Uses<'_> {
    fn visit_pat_ident(&mut self, pattern: &syn::PatIdent) {
        self.note_name(&pattern.ident);
    }

    fn visit_expr(&mut self, expr: &Expr) {
        match expr {
            Expr::Assign(assignment) => self.note_write(&assignment.left, true),
            Expr::Binary(binary) if super::read::operation(binary.op).is_some_and(|(_, assigns)| assigns) => {
                self.note_write(&binary.left, true)
            }
            Expr::Reference(borrow) if borrow.mutability.is_some() => self.note_write(&borrow.expr, true),
            Expr::MethodCall(call) if call.method.to_string().ends_with("_mut") || call.method == "fill" => {
                self.note_write(&call.receiver, false)
            }
            _ => {}
        }
        match expr {
            Expr::MethodCall(call) => call.args.iter().chain([&*call.receiver]).for_each(|it| self.note_lent(it)),
            Expr::Call(call) => call.args.iter().for_each(|it| self.note_lent(it)),
            _ => {}
        }
        syn::visit::visit_expr(self, expr);
    }
}
