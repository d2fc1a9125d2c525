//! List items that lie in an element, such as `m[r][0..n]` and `s.rows[k].values`.
//!
//! The later stages know variables, their fields, and sections of those. So the way to such an item is borrowed by a
//! variable of its own, its *alias*, which the directive names instead. So does its body, wherever it spells out that way.

use quote::{ToTokens, format_ident, quote};
use syn::visit::Visit;
use syn::{Expr, Ident, parse_quote, parse_quote_spanned};

use super::words::{field_name, identifiers};
use super::{Clause, Dependence, Directive, Leaf, ListItem};
use crate::emit::tokens::{hidden, near, runtime};
use crate::errors::Errors;

#[derive(Clone)]
pub struct Alias {
    pub name: Ident,
    /// What it borrows.
    pub place: Expr,
    /// Where the body reaches its row by other indices than the clause's: the variable for the clause's.
    row: Option<Ident>,
}

/// An alias that a directive needs.
pub(super) struct Needed {
    pub alias: Alias,
    is_exclusive: bool,
    /// False if the directive only takes its address.
    pub serves_body: bool,
}

impl Alias {
    /// Whether it compares the body's rows with its own.
    pub(super) fn compares(&self) -> bool {
        self.row.is_some()
    }

    pub(super) fn new(name: Ident, place: Expr) -> Self {
        Self { name, place, row: None }
    }

    /// What stands for `expr`, if that is its place, or an element of what must be.
    pub(super) fn replace(&self, expr: &Expr) -> Option<Expr> {
        let (name, span) = (&self.name, near(syn::spanned::Spanned::span(expr)));
        let name = Ident::new(&name.to_string(), name.span().located_at(span));
        match (&self.row, expr) {
            (None, _) => is_same(expr, &self.place).then(|| parse_quote_spanned!(span=> (*#name))),
            (Some(mapped), Expr::Index(syn::ExprIndex { expr: row, index, .. })) => {
                let (row, runtime) = (row_beside(row, &self.place)?, runtime());
                Some(parse_quote_spanned!(span=> (*#name)[{ #runtime::require_row(#row, #mapped); #index }]))
            }
            (Some(_), _) => None,
        }
    }
}

/// The `let`s that declare these aliases.
pub(super) fn declarations(mut all: Vec<Needed>) -> Vec<syn::Stmt> {
    let mut statements = Vec::new();
    for Alias { place, row, .. } in all.iter().map(|needed| &needed.alias) {
        if let (Some(row), Expr::Index(element)) = (row, place) {
            let index = &element.index;
            statements.push(parse_quote!(let #row: ::core::primitive::usize = #index;));
        }
    }
    while let Some(parting) = part_rows(&mut all, statements.len()) {
        statements.push(parting);
    }
    statements.extend(all.iter().map(|Needed { alias: Alias { name, place, .. }, is_exclusive, .. }| {
        let mutability = is_exclusive.then(|| quote!(mut));
        parse_quote_spanned!(name.span()=> let #name = &#mutability #place;)
    }));
    statements
}

/// Rust borrows no element of an array while another is borrowed exclusively. So this takes those of one array at once,
/// and has the aliases start from them.
fn part_rows(all: &mut [Needed], number: usize) -> Option<syn::Stmt> {
    let firsts = all.iter_mut().filter_map(|it| Some((it.is_exclusive, first_element(&mut it.alias.place)?)));
    let mut firsts: Vec<_> = firsts.map(|(is_exclusive, it)| (is_exclusive, parse_quote!(#it), it)).collect();
    let array = |element: &syn::ExprIndex| element.expr.to_token_stream().to_string();
    let has_rival = |element| firsts.iter().filter(|(_, other, _)| array(other) == array(element)).count() > 1;
    let written = firsts.iter().find(|(is_exclusive, element, _)| *is_exclusive && has_rival(element))?.1.clone();
    let (mut indices, span) = (Vec::<Expr>::new(), near(written.bracket_token.span.join()));
    let name = |position: usize| hidden(format_args!("element_{number}_{position}"));
    for (_, element, place) in firsts.iter_mut().filter(|(_, other, _)| array(other) == array(&written)) {
        let known = indices.iter().position(|index| spelled_alike(index, &element.index));
        let name = name(known.unwrap_or(indices.len()));
        indices.extend(known.is_none().then(|| (*element.index).clone()));
        **place = parse_quote!((*#name));
    }
    let (names, array, runtime) = ((0..indices.len()).map(name), &written.expr, runtime());
    Some(parse_quote_spanned!(span=> let [#(#names),*] = #runtime::part_rows(&mut #array[..], [#(#indices),*]);))
}

/// The `a.b[i]` of `a.b[i].c[j]`.
fn first_element(place: &mut Expr) -> Option<&mut Expr> {
    match indices(place).len() {
        1 if matches!(place, Expr::Index(_)) => Some(place),
        _ if let Expr::Index(syn::ExprIndex { expr: base, .. }) | Expr::Field(syn::ExprField { base, .. }) = place => {
            first_element(base)
        }
        _ => None,
    }
}

/// The index of `expr`, if that is a row of the array that `place` is one of.
fn row_beside<'e>(expr: &'e Expr, place: &Expr) -> Option<&'e Expr> {
    let (Expr::Index(row), Expr::Index(mapped)) = (expr, place) else { return None };
    (indices(place).len() == 1 && spelled_alike(&row.expr, &mapped.expr)).then_some(&row.index)
}

/// An array cannot be named while an alias may write its row. A directive that copies back to an alias ends before the
/// next statement, so it may as well depend on all memory.
pub(super) fn widen_dependences(directive: &mut Directive) {
    let returned = directive.clauses.iter().filter_map(|(_, it)| match it {
        Clause::Map(map) if map.kind.copies_back() => Some(&map.items),
        _ => None,
    });
    let arrays: Vec<_> = returned.flatten().filter_map(|it| Some(leading_names(&it.alias.as_ref()?.place))).collect();
    for (_, clause) in &mut directive.clauses {
        let Clause::Depend(Dependence::Reads | Dependence::Writes, items) = clause else { continue };
        for item in items.iter_mut().filter(|item| item.alias.is_none()) {
            let names = [item.name().to_string()].into_iter().chain(item.members.iter().map(field_name));
            if arrays.iter().any(|array| names.clone().zip(array).all(|(ours, theirs)| ours == *theirs)) {
                *item = ListItem::named(&Ident::new("omp_all_memory", item.span()));
            }
        }
    }
}

/// Those of a directive that stands on `body`, each once.
pub(super) fn needed(directive: &Directive, body: Option<&Expr>, errors: &mut Errors) -> Vec<Needed> {
    let mut all: Vec<Needed> = Vec::new();
    let maps = directive.clauses.iter().filter_map(|(_, it)| if let Clause::Map(map) = it { Some(map) } else { None });
    let mapped: Vec<_> = maps.flat_map(|map| &map.items).filter_map(|item| item.alias.as_ref()).collect();
    for (_, clause) in &directive.clauses {
        let (items, returns, serves_body) = match clause {
            Clause::Map(map) => (&map.items, map.explicit && map.kind.copies_back(), true),
            Clause::Depend(_, items) => (items, false, false),
            _ => continue,
        };
        for alias in items.iter().filter_map(|item| item.alias.as_ref()) {
            let mut uses = Uses { place: &alias.place, is_written: false, changed: None };
            body.filter(|_| serves_body).inspect(|body| uses.visit_expr(body));
            let mut rows = Rows { place: &alias.place, all: Vec::new(), indexed: 0, is_written: false };
            body.filter(|_| serves_body && directive.has(Leaf::Target)).inspect(|body| rows.visit_expr(body));
            let is_sole = mapped
                .iter()
                .all(|it| it.name == alias.name || leading_names(&it.place) != leading_names(&alias.place));
            let is_spelled_otherwise =
                rows.all.iter().any(|row| !is_same(row, &alias.place)) && (returns || rows.is_written);
            let is_compared =
                is_sole && rows.indexed == rows.all.len().max(1) && (uses.changed.is_some() || is_spelled_otherwise);
            let alias = Alias { row: is_compared.then(|| format_ident!("{}_row", alias.name)), ..alias.clone() };
            if let Some(name) = uses.changed.filter(|_| !is_compared) {
                let message = format!(
                    "a `map` clause has chosen its item by `{name}`, so the body cannot declare or change that"
                );
                errors.at(name.span(), message);
            }
            let is_exclusive = returns || uses.is_written || (is_compared && rows.is_written);
            match all.iter_mut().find(|known| known.alias.name == alias.name) {
                Some(known) => {
                    (known.is_exclusive, known.serves_body) =
                        (known.is_exclusive | is_exclusive, known.serves_body | serves_body)
                }
                None => all.push(Needed { alias, is_exclusive, serves_body }),
            }
        }
    }
    all
}

fn is_same(a: &Expr, b: &Expr) -> bool {
    matches!(a, Expr::Index(_) | Expr::Field(_)) && spelled_alike(a, b)
}

fn spelled_alike(a: &Expr, b: &Expr) -> bool {
    a.to_token_stream().to_string() == b.to_token_stream().to_string()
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

/// What a body does with the rows of the array that an alias's place is one of.
struct Rows<'a> {
    place: &'a Expr,
    all: Vec<&'a Expr>,
    /// How many of them it indexes.
    indexed: usize,
    is_written: bool,
}

impl<'a> Visit<'a> for Rows<'a> {
    fn visit_expr(&mut self, expr: &'a Expr) {
        self.all.extend(row_beside(expr, self.place).map(|_| expr));
        self.indexed += usize::from(matches!(expr, Expr::Index(it) if row_beside(&it.expr, self.place).is_some()));
        self.is_written |= target_of(expr).is_some_and(|target| leading_names(target) == leading_names(self.place));
        syn::visit::visit_expr(self, expr);
    }
}

/// The place that `expr` assigns to, or borrows exclusively.
fn target_of(expr: &Expr) -> Option<&Expr> {
    match expr {
        Expr::Assign(assignment) => Some(&assignment.left),
        Expr::Binary(binary) if super::read::operation(binary.op).is_some_and(|(_, assigns)| assigns) => {
            Some(&binary.left)
        }
        Expr::Reference(borrow) if borrow.mutability.is_some() => Some(&borrow.expr),
        _ => None,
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
            _ if let Some(target) = target_of(expr) => self.note_write(target, true),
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
