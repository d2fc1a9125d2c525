//! Reads an expression as an affine index.

use std::rc::Rc;

use quote::ToTokens;
use syn::{Item, Pat};

use super::collector::Collector;
use super::{Axis, Definition, Index, Level, MAX_AXES, Polynomial};
use crate::check::{Place, Shows, is_glob, item_names};
use crate::parse::tree::{Expr, Kind, Let, Opening, Operation, Statement};
use crate::parse::words::{has_word, identifiers, is_capitalised};
use crate::plan::arithmetic::routine;
use crate::plan::captures::View;

/// A larger mirror gives way to its polynomial, so that a chain of `let`s cannot swell the expansion.
const MAX_MIRROR: usize = 64;

/// A value in two forms, which are equal modulo 2⁶⁴.
#[derive(Clone)]
pub struct Affine {
    /// For proofs.
    pub polynomial: Polynomial,
    /// For the body, which compares it with the user's value.
    pub mirror: Rc<Mirror>,
    size: usize,
    /// Where the type of the user's value shows.
    width: Option<Width>,
    /// Whether it passes through a cast, and so may be worked out in fewer than 64 bits.
    pub has_cast: bool,
    /// Whether it has the type of a counter of 8 or 16 bits.
    is_narrow: bool,
    /// Whether it passes through a shift in such a type, and so may well differ from the user's value.
    pub may_drop_bits: bool,
}

/// The user's arithmetic, step for step, so that the optimiser sees that the two are the same.
pub enum Mirror {
    Polynomial(Polynomial),
    /// The variable of an inner loop, by its axis.
    Counter(usize),
    /// `+`, `-` or `*`.
    Ring(Rc<Self>, Operation, Rc<Self>),
    Derived(Derivation, Rc<Self>, Rc<Self>, Width),
}

/// A value that is the same in all iterations.
#[derive(PartialEq)]
pub enum Term<'a> {
    Value(Place),
    Length(Place),
    Constant(Constant<'a>),
    /// The value or the length of what the league has captured, for a construct in a team.
    League {
        capture: usize,
        view: View,
        is_length: bool,
    },
    /// The number of teams.
    Teams,
    /// The most threads of a team.
    ThreadLimit,
    /// The threads of the construct, which is a `parallel` block.
    Threads,
    /// One of a bare region's six.
    Extent(usize),
    Derived(Derivation, Polynomial, Polynomial, Width),
    /// The factor of an axis in the form of a [guess](super::Guess), or else its offset.
    Guessed {
        guess: usize,
        axis: Option<usize>,
    },
}

/// A path, with the body's own items that it needs: those of each block, outermost first.
pub struct Constant<'a> {
    pub path: &'a Expr,
    pub items: Vec<Vec<&'a Item>>,
    pub is_length: bool,
}

/// An operation on terms that a polynomial does not have.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Derivation {
    Div,
    DivCeil,
    Rem,
    Shl,
    Shr,
    Min,
    Max,
}

/// The integer type that a derivation works in.
#[derive(Clone, Copy, PartialEq)]
pub enum Width {
    Signed,
    Unsigned,
    OfTerm(usize),
}

impl PartialEq for Constant<'_> {
    fn eq(&self, other: &Self) -> bool {
        let addresses = |it: &Self| it.items.iter().flatten().map(|&item| &raw const *item).collect::<Vec<_>>();
        (self.path.text(), self.is_length) == (other.path.text(), other.is_length)
            && addresses(self) == addresses(other)
    }
}

impl Affine {
    pub fn of(polynomial: Polynomial) -> Self {
        let mirror = Rc::new(Mirror::Polynomial(polynomial.clone()));
        Self { polynomial, mirror, size: 1, width: None, has_cast: false, is_narrow: false, may_drop_bits: false }
    }

    pub fn constant(value: i64) -> Self {
        Self::of(Polynomial::constant(value))
    }

    /// The variable of an inner loop from `start`, which is `value`.
    pub(super) fn counter(axis: usize, value: Polynomial, start: &Self) -> Self {
        Self { polynomial: value, mirror: Rc::new(Mirror::Counter(axis)), size: 1, ..start.clone() }
    }

    /// The same, as the counter of a loop with this header.
    pub(super) fn counting(self, header: &Expr) -> Self {
        let text = header.text();
        let names = |ty: &&str| {
            text.split(|c: char| !c.is_alphanumeric()).any(|word| word.trim_start_matches(char::is_numeric) == *ty)
        };
        Self { is_narrow: ["u8", "i8", "u16", "i16"].iter().any(names), ..self }
    }

    fn joined(polynomial: Polynomial, mirror: Mirror, left: &Self, right: &Self) -> Self {
        let (size, width, has_cast) =
            (left.size + right.size + 1, left.width.or(right.width), left.has_cast || right.has_cast);
        let joined = if size > MAX_MIRROR {
            Self::of(polynomial)
        } else {
            Self { mirror: Rc::new(mirror), size, ..Self::of(polynomial) }
        };
        let (is_narrow, may_drop_bits) = (left.is_narrow || right.is_narrow, left.may_drop_bits || right.may_drop_bits);
        Self { width, has_cast, is_narrow, may_drop_bits, ..joined }
    }

    pub(super) fn ring(&self, operation: Operation, other: &Self) -> Option<Self> {
        let (ours, theirs) = (self.polynomial.clone(), other.polynomial.clone());
        let polynomial = match operation {
            Operation::Add => ours + theirs,
            Operation::Sub => ours - theirs,
            Operation::Mul => ours.times(&theirs)?,
            _ => return None,
        };
        Some(Self::joined(polynomial, Mirror::Ring(self.mirror.clone(), operation, other.mirror.clone()), self, other))
    }
}

/// The number of `item` in `all`, to which it is added if it is new.
fn intern<T: PartialEq>(all: &mut Vec<T>, item: T) -> usize {
    all.iter().position(|known| *known == item).unwrap_or_else(|| {
        all.push(item);
        all.len() - 1
    })
}

impl<'a> Collector<'a, '_> {
    pub(super) fn term(&mut self, term: Term<'a>) -> Affine {
        let number = intern(&mut self.analysis.terms, term);
        Affine { width: Some(Width::OfTerm(number)), ..Affine::of(Polynomial::term(number)) }
    }

    /// Past the limit, all further axes are the same one, of which nothing can be proved.
    pub(super) fn axis(&mut self, axis: Axis) -> Option<usize> {
        let axes = &mut self.analysis.axes;
        (axes.len() < MAX_AXES || axes.contains(&axis)).then(|| intern(axes, axis))
    }

    pub(super) fn affine(&mut self, expr: &'a Expr) -> Option<Affine> {
        let expr = expr.bare();
        if self.level == Level::Serial {
            return None;
        }
        if let Some(name) = routine(expr) {
            return self.routines.iter().rev().find(|(known, _)| name == known).map(|(_, value)| value.clone());
        }
        match &expr.kind {
            _ if self.guessed.contains(&expr.id) => self.guess(expr),
            Kind::Literal(_) => expr.as_integer().map(Affine::constant),
            Kind::Path(_) if self.model.variable(expr).is_none() => self.constant(expr, false),
            Kind::Path(_) if let Some(value) = self.model.variable(expr).and_then(|it| self.values.get(&it)) => {
                Some(value.clone())
            }
            Kind::Path(_) | Kind::Field(..) => self.invariant(expr, false),
            Kind::Block(Opening::Nothing, block) => self.value_of(&block.statements),
            Kind::Negate(inner) => Affine::constant(0).ring(Operation::Sub, &self.affine(inner)?),
            Kind::Cast(inner, to) => {
                // A narrower type would wrap, unless it is C's `int` and holds the number of a team or thread.
                let is_int = routine(inner.bare()).is_some() && has_word(to.to_token_stream(), &["i32", "u32"]);
                let width = Some(if is_int { Width::Signed } else { wide_type(to)? });
                Some(Affine { width, has_cast: true, is_narrow: false, ..self.affine(inner)? })
            }
            Kind::Binary(left, operation, right) => {
                let (left, right) = (self.affine(left)?, self.affine(right)?);
                let is_plain_shift = left.polynomial.axes() != 0 || left.width.is_none();
                match (operation, right.polynomial.as_constant()) {
                    (Operation::Shl, Some(bits @ 0..62)) if is_plain_shift => {
                        let product = left.ring(Operation::Mul, &Affine::constant(1 << bits))?;
                        Some(Affine { may_drop_bits: left.may_drop_bits || left.is_narrow, ..product })
                    }
                    (Operation::Shl, _) => self.derived(Derivation::Shl, &left, &right),
                    (Operation::Shr, _) => self.derived(Derivation::Shr, &left, &right),
                    (Operation::Div, _) => self.derived(Derivation::Div, &left, &right),
                    (Operation::Rem, _) => self.derived(Derivation::Rem, &left, &right),
                    _ => left.ring(*operation, &right),
                }
            }
            Kind::Method { receiver, name, arguments, .. } => {
                let (derivation, argument) = match (&*name.to_string(), &arguments[..]) {
                    ("len", []) => return self.length(receiver),
                    ("min", [argument]) => (Derivation::Min, argument),
                    ("max", [argument]) => (Derivation::Max, argument),
                    ("div_ceil", [argument]) => (Derivation::DivCeil, argument),
                    _ => return None,
                };
                let (left, right) = (self.affine(receiver)?, self.affine(argument)?);
                self.derived(derivation, &left, &right)
            }
            _ => None,
        }
    }

    /// That of a block which only names values and asserts.
    fn value_of(&mut self, statements: &'a [Statement]) -> Option<Affine> {
        let (Statement::Expr(last, None), before) = statements.split_last()? else { return None };
        for statement in before {
            match statement {
                _ if statement.is_conditional() => return None,
                Statement::Let(local) if local.otherwise.is_none() => self.note_values(local),
                Statement::Expr(Expr { kind: Kind::Macro(it), .. }, _) if !it.may_interfere() => {}
                _ => return None,
            }
        }
        self.affine(last)
    }

    pub(super) fn length(&mut self, row: &'a Expr) -> Option<Affine> {
        if self.model.is_constant(row) { self.constant(row.bare(), true) } else { self.invariant(row, true) }
    }

    /// The smallest part of `expr` that keeps it from being affine.
    pub(super) fn obstacle(&mut self, expr: &'a Expr) -> &'a Expr {
        let parts = match &expr.bare().kind {
            Kind::Binary(..) | Kind::Cast(..) | Kind::Negate(_) | Kind::Range { .. } => expr.bare().children(),
            Kind::Block(_, block) => Vec::from_iter(block.statements.last().and_then(Statement::as_expr)),
            _ => Vec::from_iter(self.model.variable(expr).and_then(|it| self.definitions.get(&it)).map(|it| it.value)),
        };
        parts.into_iter().find(|part| self.affine(part).is_none()).map_or(expr.bare(), |part| self.obstacle(part))
    }

    /// The value or length of a variable from outside.
    fn invariant(&mut self, expr: &Expr, is_length: bool) -> Option<Affine> {
        let term = if let Some((capture, view)) = self.league.and_then(|league| league.steady(expr, is_length)) {
            self.term(Term::League { capture, view, is_length })
        } else {
            // In a team each thread reads the term for itself, and a field could hide a `Deref` that
            // gives each another value.
            let place = self.outer_place(expr).filter(|place| self.level != Level::Team || place.is_variable())?;
            self.term(if is_length { Term::Length(place) } else { Term::Value(place) })
        };
        let shows = self.model.variable(expr).map_or(Shows::Nothing, |variable| self.model[variable].shows);
        if !(if is_length { shows.is_row() } else { shows == Shows::Number }) {
            self.analysis.untyped_terms.extend(term.polynomial.terms());
        }
        Some(term)
    }

    /// A constant, by Rust's naming convention, if it can be evaluated before the body.
    fn constant(&mut self, path: &'a Expr, is_length: bool) -> Option<Affine> {
        let Kind::Path(syntax) = &path.kind else { return None };
        syntax.path.segments.last().filter(|last| is_capitalised(&last.ident))?;
        let (mut wanted, mut items) = (identifiers(syntax.to_token_stream()), Vec::new());
        for block in self.blocks.iter().rev() {
            if block.iter().any(|statement| may_declare(statement, &wanted)) {
                return None;
            }
            let declared =
                block.iter().filter_map(|it| if let Statement::Item(_, item) = it { Some(&**item) } else { None });
            let (mut left, mut taken): (Vec<_>, _) = (declared.collect(), Vec::new());
            while let Some(at) =
                left.iter().position(|&it| is_glob(it) || item_names(it).iter().any(|name| wanted.contains(name)))
            {
                // A copy of any other item would be another item.
                let item =
                    Some(left.remove(at)).filter(|it| matches!(it, Item::Const(_) | Item::Type(_) | Item::Use(_)))?;
                wanted.extend(identifiers(item.to_token_stream()));
                taken.push(item);
            }
            items.splice(0..0, (!taken.is_empty()).then_some(taken));
        }
        Some(self.term(Term::Constant(Constant { path, items, is_length })))
    }

    pub(super) fn derived(&mut self, derivation: Derivation, left: &Affine, right: &Affine) -> Option<Affine> {
        let is_shift = matches!(derivation, Derivation::Shl | Derivation::Shr);
        let width = left.width.or(right.width.filter(|_| !is_shift)).unwrap_or(Width::Signed);
        (left.polynomial.axes() | right.polynomial.axes() == 0).then(|| {
            let term = self.term(Term::Derived(derivation, left.polynomial.clone(), right.polynomial.clone(), width));
            let mirror = Mirror::Derived(derivation, left.mirror.clone(), right.mirror.clone(), width);
            Affine { width: Some(width), ..Affine::joined(term.polynomial, mirror, left, right) }
        })
    }

    /// Notes the values of the variables that a `let` makes affine.
    pub(super) fn note_values(&mut self, Let { pattern, value, .. }: &'a Let) {
        let Some(value) = value else { return };
        let syntax = if let Pat::Type(typed) = &pattern.syntax { &*typed.pat } else { &pattern.syntax };
        let pairs: Vec<_> = match (syntax, &value.bare().kind) {
            (Pat::Tuple(patterns), Kind::Tuple(values)) if patterns.elems.len() == values.len() => {
                patterns.elems.iter().zip(values).collect()
            }
            _ => vec![(syntax, value)],
        };
        for (position, (syntax, value)) in pairs.into_iter().enumerate() {
            if let Pat::Ident(syn::PatIdent { ident, by_ref: None, mutability: None, .. }) = syntax
                && let Some(variable) = self.model.declared_as(pattern, ident)
            {
                let written = if let Pat::Type(typed) = &pattern.syntax { Some(&*typed.ty) } else { None };
                let written = match written.map(crate::check::ungrouped) {
                    Some(syn::Type::Tuple(types)) => types.elems.get(position),
                    _ => written,
                };
                self.definitions.insert(variable, Definition { written, value });
                if let Some(value) = self.affine(value) {
                    self.values.insert(variable, value);
                }
            }
        }
    }

    pub(super) fn index(&mut self, expr: &'a Expr) -> Option<Index> {
        let (value, end, mut proved) = match &expr.bare().kind {
            Kind::Range { start, is_inclusive, end } => {
                let start = start.as_deref().map_or(Some(Affine::constant(0)), |start| self.affine(start))?;
                let end = self.affine(end.as_deref()?)?;
                let end = if *is_inclusive { end.ring(Operation::Add, &Affine::constant(1))? } else { end };
                let len = end.polynomial.clone() - start.polynomial.clone();
                let offset = self.axis(Axis::Between {
                    start: Polynomial::default(),
                    end: len,
                    depth: usize::MAX,
                    dealing: None,
                })?;
                let element = start.polynomial.clone() + Polynomial::axis(offset);
                (start, Some(end), element)
            }
            _ => self.affine(expr).map(|value| (value.clone(), None, value.polynomial))?,
        };
        let (unguarded, mut guards) = (proved.clone(), Vec::new());
        let mut bounds = self.context.bounds.to_vec();
        bounds.sort_by_key(|bound| std::cmp::Reverse(bound.value.axes().count_ones()));
        for super::Bound { value, at_least, below } in bounds {
            // The axis is made only if the index has a use for it.
            if proved.in_terms_of(MAX_AXES, &value).is_some()
                && let Some(axis) = self.axis(Axis::Guarded { value: value.clone(), at_least, below })
            {
                proved = proved.in_terms_of(axis, &value)?;
                guards.push(axis);
            }
        }
        Some(Index { value, end, proved, unguarded, guards })
    }
}

/// Whether it is a macro that could declare an item by one of these names.
fn may_declare(statement: &Statement, names: &[syn::Ident]) -> bool {
    let Statement::Expr(call @ Expr { kind: Kind::Macro(it), .. }, _) = statement else { return false };
    let text = call.text();
    let is_given = |name: &syn::Ident| text.split(|c: char| !c.is_alphanumeric() && c != '_').any(|word| name == word);
    it.may_interfere() && (it.has_no_input() || names.iter().any(is_given))
}

/// The width of a 64-bit integer type.
pub(super) fn wide_type(written: &syn::Type) -> Option<Width> {
    match &*crate::check::ungrouped(written).to_token_stream().to_string() {
        "usize" | "u64" => Some(Width::Unsigned),
        "isize" | "i64" => Some(Width::Signed),
        _ => None,
    }
}
