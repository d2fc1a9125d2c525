//! The loops that a directive stands on, and their headers as iteration spaces.

use quote::format_ident;
use syn::{Error, Ident, Pat, PatIdent, Result};

use super::jumps::{exits, is_same_label};
use super::resolve::Checker;
use super::{Holds, Model, VariableId};
use crate::parse::tree::{Block, Expr, ForLoop, Id, Kind, Pattern, Statement};

/// One of the loops, with the `let`s between it and the one around it.
#[derive(Clone, Copy)]
pub(super) struct WrittenLoop<'a> {
    pub lets: &'a [Statement],
    pub syntax: &'a ForLoop,
    /// The block that it stands in.
    around: &'a Block,
}

/// Loops whose iterations can be dealt out.
pub struct Nest<'a> {
    /// Outermost first.
    pub loops: Vec<Loop<'a>>,
    /// That of the innermost.
    pub body: &'a Block,
    /// The `continue`s that end an iteration.
    pub continues: Vec<Id>,
}

pub struct Loop<'a> {
    /// What stands between it and the loop around it.
    pub lets: &'a [Statement],
    pub pattern: &'a Pattern,
    pub header: &'a Expr,
    pub space: Space<'a>,
    pub counter: Option<Counter>,
    /// The variables that take the indices of `indexed_iter`, if each has one.
    pub coordinates: Vec<VariableId>,
}

/// The variable that takes the values of a space's axis.
#[derive(Clone, Copy)]
pub struct Counter {
    pub variable: VariableId,
    /// In how many pairs it is the first.
    pub depth: usize,
}

/// A loop's header, as the runtime's own iterator with random access.
pub enum Space<'a> {
    Range(&'a Expr),
    /// Whatever else it is, it had better be a range.
    Counted(&'a Expr),
    /// The elements of a row or an array, or its chunks or the like. The runtime's method names which.
    Parts(Source<'a>, Ident, &'a [Expr]),
    /// The `rows` or `columns` of an array. Of any other type, this call had better give a range.
    LanesOrCounted(Source<'a>, Ident, &'a Expr),
    Zip(Box<Self>, Box<Self>),
    Adapted(Box<Self>, &'a Ident, Option<&'a Expr>),
}

/// What a header runs over.
#[derive(Clone, Copy)]
pub struct Source<'a> {
    pub row: &'a Expr,
    pub need: Need,
    /// The `s![..]` of an array's `slice`.
    pub slice: Option<&'a Expr>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Need {
    Shared,
    Exclusive,
    SharedIfArray,
}

/// As many of `depth` loops as stand in one another with only `let`s between them.
pub(super) fn written(mut around: &Block, depth: usize) -> Vec<WrittenLoop<'_>> {
    let mut loops = Vec::new();
    while loops.len() < depth
        && let Some((Statement::Expr(last, _), lets)) = around.statements.split_last()
        && let Kind::For(syntax) = &last.bare().kind
        && !last.is_conditional()
        && lets.iter().all(|it| matches!(it, Statement::Let(_)))
    {
        loops.push(WrittenLoop { lets, syntax, around });
        around = &syntax.body;
    }
    loops
}

impl<'a> Checker<'a, '_> {
    /// Headers are evaluated before the construct, and so do not see the copies from `own_copies` on.
    pub(super) fn loops(&mut self, loops: &[WrittenLoop<'a>], own_copies: usize) {
        for WrittenLoop { lets, syntax, around } in loops {
            lets.iter().for_each(|statement| self.statement(statement));
            let statement = around.statements.last().expect("the loop stands in it");
            self.model.horizons.insert(statement.id(), self.next_variable());
            let copies = self.copies.split_off(own_copies);
            self.expr(&syntax.header);
            self.copies.extend(copies);
            self.pattern(&syntax.pattern, None);
        }
        loops.last().inspect(|innermost| self.block(&innermost.syntax.body));
    }
}

impl<'a> Nest<'a> {
    pub(super) fn new(written: &[WrittenLoop<'a>], model: &Model) -> Result<Self> {
        let (mut loops, mut varying) = (Vec::new(), Vec::new());
        for &WrittenLoop { lets, syntax, .. } in written {
            for statement in lets {
                if let Statement::Let(local) = statement {
                    varying.extend(model.declared(&local.pattern));
                }
            }
            let header = &syntax.header;
            if let Some((variable, _)) = model.uses_among(header.all()).find(|(it, _)| varying.contains(it)) {
                let advice = "collapse a rectangle and test the bound in the body, or collapse fewer loops";
                let message = format!("a collapsed loop's range cannot depend on `{}`; {advice}", model[variable].name);
                return Err(Error::new(header.span(), message));
            }
            varying.extend(model.declared(&syntax.pattern));
            loops.push(Loop { lets, ..Loop::new(syntax, model)? });
        }
        let ForLoop { label, body, .. } = written.last().expect("a loop directive stands on a loop").syntax;
        let continues = exits(&body.statements).into_iter().map(|jump| match &jump.kind {
            Kind::Continue(None) => Ok(jump.id),
            Kind::Continue(Some(target)) if label.as_ref().is_some_and(|it| is_same_label(target, it)) => Ok(jump.id),
            _ => Err(left_early(jump)),
        });
        let between = exits(written.iter().flat_map(|each| each.lets)).into_iter().map(|jump| Err(left_early(jump)));
        Ok(Self { continues: between.chain(continues).collect::<Result<_>>()?, loops, body })
    }

    /// Those of its only loop, which then counts as a loop for each.
    pub fn coordinates(&self) -> &[VariableId] {
        if let [only] = &self.loops[..] { &only.coordinates } else { &[] }
    }
}

fn left_early(jump: &Expr) -> Error {
    Error::new_spanned(jump, "this parallel loop cannot be left early; `continue`, or reduce over a flag")
}

impl<'a> Loop<'a> {
    pub fn new(ForLoop { pattern, header, .. }: &'a ForLoop, model: &Model) -> Result<Self> {
        let space = Space::new(header, model)?;
        let counter = space
            .counter(&pattern.syntax, 0)
            .and_then(|(name, depth)| Some(Counter { variable: model.declared_as(pattern, name)?, depth }));
        let coordinates = space.coordinates(&pattern.syntax).into_iter().map(|name| model.declared_as(pattern, name?));
        let coordinates = coordinates.collect::<Option<_>>().unwrap_or_default();
        Ok(Self { lets: &[], pattern, header, space, counter, coordinates })
    }
}

impl<'a> Source<'a> {
    fn new(row: &'a Expr, is_exclusive: bool) -> Self {
        let need = if is_exclusive { Need::Exclusive } else { Need::Shared };
        match &row.bare().kind {
            Kind::Method { receiver, name, arguments, .. }
                if (name == "slice" || name == "slice_mut")
                    && let [ranges @ Expr { kind: Kind::Macro(_), .. }] = &arguments[..] =>
            {
                Self { row: receiver, need, slice: Some(ranges) }
            }
            _ => Self { row, need, slice: None },
        }
    }

    fn elements(self) -> Space<'a> {
        Space::Parts(self, Ident::new("each", self.row.span()), &[])
    }
}

pub fn plain_name(pattern: &Pat) -> Option<&Ident> {
    match pattern {
        Pat::Ident(PatIdent { ident, mutability: None, by_ref: None, subpat: None, .. }) => Some(ident),
        _ => None,
    }
}

/// The number in `Axis(1)`, which is arithmetic where the call is not, or else the whole argument.
fn without_axis(argument: &Expr) -> &Expr {
    match &argument.bare().kind {
        Kind::Call(function, numbers)
            if let (Kind::Path(function), [number]) = (&function.kind, &numbers[..])
                && function.path.segments.last().is_some_and(|last| last.ident == "Axis") =>
        {
            number
        }
        _ => argument,
    }
}

impl<'a> Space<'a> {
    fn new(header: &'a Expr, model: &Model) -> Result<Self> {
        let inner = |header| Self::new(header, model).map(Box::new);
        Ok(match (&header.bare().kind, model.variable(header).map(|variable| model[variable].holds)) {
            (Kind::Range { start: Some(_), end: Some(_), .. }, _) => Self::Range(header.bare()),
            (Kind::Range { .. }, _) => {
                return Err(Error::new(header.span(), "a parallel loop's range needs both ends"));
            }
            (Kind::Borrow { is_exclusive, place, .. }, _) => Source::new(place, *is_exclusive).elements(),
            (_, Some(Holds::Shared)) => Source::new(header, false).elements(),
            (_, Some(Holds::Exclusive)) => Source::new(header, true).elements(),
            (Kind::Call(function, pair), _)
                if let (Kind::Path(function), [first, second]) = (&function.kind, &pair[..])
                    && function.path.segments.last().is_some_and(|last| last.ident == "zip") =>
            {
                Self::Zip(inner(first)?, inner(second)?)
            }
            (Kind::Method { receiver, name, arguments, .. }, _) => {
                let text = name.to_string();
                let (stem, is_exclusive) = (text.trim_end_matches("_mut"), text.ends_with("_mut"));
                let source = Source::new(receiver, is_exclusive);
                match (stem, &arguments[..]) {
                    ("iter", []) => source.elements(),
                    ("slice", [Expr { kind: Kind::Macro(_), .. }]) => Source::new(header, is_exclusive).elements(),
                    ("rows" | "columns", []) if !is_exclusive && source.slice.is_none() => {
                        let (source, method) =
                            (Source { need: Need::SharedIfArray, ..source }, format_ident!("{name}_or"));
                        let is_place = model.place(receiver.without_deref()).is_some();
                        if is_place { Self::LanesOrCounted(source, method, header) } else { Self::Counted(header) }
                    }
                    ("indexed_iter" | "rows" | "columns" | "outer_iter", [])
                    | ("chunks" | "chunks_exact" | "windows" | "lanes" | "axis_iter" | "exact_chunks", [_])
                    | ("axis_chunks_iter", [_, _])
                        if text != "windows_mut" =>
                    {
                        Self::Parts(source, Ident::new(stem, name.span()), arguments)
                    }
                    ("zip", [other]) => Self::Zip(inner(receiver)?, inner(other)?),
                    ("rev" | "enumerate" | "copied", []) => Self::Adapted(inner(receiver)?, name, None),
                    ("step_by" | "skip" | "take", [count]) => Self::Adapted(inner(receiver)?, name, Some(count)),
                    // A range is an iterator already.
                    ("into_iter", []) => match *inner(receiver)? {
                        Self::LanesOrCounted(source, method, _) => {
                            let method = Ident::new(method.to_string().trim_end_matches("_or"), method.span());
                            Self::Parts(Source { need: Need::Shared, ..source }, method, &[])
                        }
                        space => space,
                    },
                    (
                        "map" | "filter" | "filter_map" | "flat_map" | "flatten" | "cloned" | "chain" | "take_while"
                        | "skip_while" | "scan",
                        _,
                    ) => {
                        let message =
                            format!("this parallel loop cannot run over `{name}`; do that in the loop's body");
                        return Err(Error::new(name.span(), message));
                    }
                    _ => Self::Counted(header),
                }
            }
            _ => Self::Counted(header),
        })
    }

    /// Whether taking an item reads an element.
    pub fn copies_elements(&self) -> bool {
        match self {
            Self::Range(_) | Self::Counted(_) | Self::Parts(..) | Self::LanesOrCounted(..) => false,
            Self::Zip(first, second) => first.copies_elements() || second.copies_elements(),
            Self::Adapted(inner, adapter, _) => *adapter == "copied" || inner.copies_elements(),
        }
    }

    fn counter<'p>(&self, pattern: &'p Pat, depth: usize) -> Option<(&'p Ident, usize)> {
        let name = |pattern: &'p Pat, depth| Some((plain_name(pattern)?, depth));
        let first = if let Pat::Tuple(pair) = pattern { pair.elems.first() } else { None };
        match self {
            Self::Range(_) | Self::Counted(_) | Self::LanesOrCounted(..) => name(pattern, depth),
            Self::Parts(..) => None,
            Self::Zip(inner, _) => inner.counter(first?, depth + 1),
            Self::Adapted(_, adapter, _) if *adapter == "enumerate" => name(first?, depth + 1),
            Self::Adapted(_, adapter, _) if *adapter == "copied" => None,
            Self::Adapted(inner, ..) => inner.counter(pattern, depth),
        }
    }

    /// The `i` and `j` of `((i, j), element)`.
    fn coordinates<'p>(&self, pattern: &'p Pat) -> Vec<Option<&'p Ident>> {
        match (self, pattern) {
            (Self::Parts(_, method, _), Pat::Tuple(pair))
                if method == "indexed_iter"
                    && let Some(Pat::Tuple(indices)) = pair.elems.first() =>
            {
                indices.elems.iter().map(plain_name).collect()
            }
            _ => Vec::new(),
        }
    }

    /// The names in `pattern` that stand for chunks, each with the most that it holds.
    pub fn chunks<'p>(&self, pattern: &'p Pat) -> Vec<(&'p Ident, &'a Expr)> {
        match (self, pattern) {
            (Self::Parts(_, method, [size]), Pat::Ident(PatIdent { ident, mutability: None, .. }))
                if method == "chunks" || method == "chunks_exact" || method == "windows" =>
            {
                vec![(ident, size)]
            }
            (Self::Zip(first, second), Pat::Tuple(pair)) if pair.elems.len() == 2 => {
                [first.chunks(&pair.elems[0]), second.chunks(&pair.elems[1])].concat()
            }
            (Self::Adapted(inner, adapter, _), Pat::Tuple(pair)) if *adapter == "enumerate" => {
                pair.elems.get(1).map_or(Vec::new(), |item| inner.chunks(item))
            }
            (Self::Adapted(inner, adapter, _), _) if *adapter != "enumerate" => inner.chunks(pattern),
            _ => Vec::new(),
        }
    }

    /// Its numbers and ranges.
    pub fn values(&self) -> Vec<&'a Expr> {
        match *self {
            Self::Range(value) | Self::Counted(value) | Self::LanesOrCounted(_, _, value) => vec![value],
            Self::Parts(source, _, arguments) => {
                source.slice.into_iter().chain(arguments.iter().map(without_axis)).collect()
            }
            Self::Zip(ref first, ref second) => [first.values(), second.values()].concat(),
            Self::Adapted(ref inner, _, count) => inner.values().into_iter().chain(count).collect(),
        }
    }

    /// The rows that it runs over, each with whether it writes them.
    pub fn rows(&self) -> Vec<(&'a Expr, bool)> {
        match *self {
            Self::Range(_) | Self::Counted(_) => Vec::new(),
            Self::Parts(source, ..) | Self::LanesOrCounted(source, ..) => {
                vec![(source.row, source.need == Need::Exclusive)]
            }
            Self::Zip(ref first, ref second) => [first.rows(), second.rows()].concat(),
            Self::Adapted(ref inner, ..) => inner.rows(),
        }
    }
}
