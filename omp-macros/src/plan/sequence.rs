//! Finds the regions that need not be waited for, since the host could not tell before the next one.
//!
//! A *sequence* starts at a statement with a region, and goes on through regions and *quiet* statements: arithmetic, moves,
//! swaps, and control flow on such. Any other statement waits first, and so does the end of the sequence's block. A quiet
//! `let` declares nothing with a destructor, so leaving a scope is quiet too. Where that takes types, the compiler is asked.

use std::collections::{HashMap, HashSet};

use quote::ToTokens;
use syn::Pat;

use super::arithmetic::{Family, family_of, is_maths};
use super::{Lowering, Lowerings};
use crate::check::{Construct, ConstructId, Form, Holds, Model, Origin, VariableId, assigned};
use crate::parse::tree::{Expr, Id, Kind, Let, Opening, Part, Statement, all_within};
use crate::parse::words::has_word;

#[derive(Default)]
pub struct Sequences<'a> {
    pub regions: HashSet<ConstructId>,
    /// By statement.
    pub preludes: HashMap<Id, Vec<Prelude<'a>>>,
}

/// What precedes a statement. Each but the first is a method of the runtime's `Sequence`.
pub enum Prelude<'a> {
    Open,
    Wait,
    AwaitPanics,
    Require(Vec<Test<'a>>),
}

/// What the types must show.
pub enum Test<'a> {
    /// The place holds a primitive.
    Primitive(&'a Expr),
    NoDestructor(&'a Expr),
    /// The value is a primitive that has a method.
    Receiver(&'a Expr, Family),
    /// No `Deref` leads from this place, or from what it is declared to refer to, to its fields.
    OwnFields(&'a Expr),
    /// The place's length and indexing are the language's own.
    Row(&'a Expr),
    /// This is a call of `mem::swap`.
    Swap(&'a Expr),
}

/// What becomes of a value.
#[derive(Clone, Copy, PartialEq)]
enum Fate {
    Operand,
    Moved,
}

/// A statement that is quiet, apart from the blocks in it.
#[derive(Default)]
struct Step<'a> {
    region: Option<ConstructId>,
    blocks: Vec<&'a [Statement]>,
    repeats: bool,
    tests: Vec<Test<'a>>,
    /// Whether it assigns to something that outlives a panic.
    leaves_trace: bool,
}

struct Finder<'a, 'p> {
    model: &'a Model<'a>,
    lowerings: &'p Lowerings<'a>,
    /// The variables below this one are from outside the present closure or fragment.
    horizon: VariableId,
    is_in_closure: bool,
    found: Sequences<'a>,
}

pub(super) fn find<'a>(model: &'a Model<'a>, lowerings: &Lowerings<'a>, body: &'a [Statement]) -> Sequences<'a> {
    // A sequence belongs to one thread.
    let awaits = all_within(body).iter().any(|expr| matches!(expr.kind, Kind::Await(_)));
    let Some(first) = body.first().filter(|_| !awaits && !lowerings.is_empty()) else { return Sequences::default() };
    let mut finder =
        Finder { model, lowerings, horizon: model.horizon(first), is_in_closure: false, found: Default::default() };
    finder.search(body);
    finder.found
}

impl<'a> Finder<'a, '_> {
    fn add(&mut self, statement: &Statement, prelude: Prelude<'a>) {
        self.found.preludes.entry(statement.id()).or_default().push(prelude);
    }

    /// Looks for sequences where none is open.
    fn search(&mut self, statements: &'a [Statement]) {
        for (at, statement) in statements.iter().enumerate() {
            if self.regions(&statements[at..=at]) > 0 && self.regions(&statements[at..]) > 1 {
                self.add(statement, Prelude::Open);
                return self.extend(&statements[at..]);
            }
            statement.expressions().for_each(|expr| self.search_in(expr, statement));
        }
    }

    fn search_in(&mut self, expr: &'a Expr, statement: &Statement) {
        let outer = (self.horizon, self.is_in_closure);
        match (&expr.kind, self.model.construct_at(expr).map(|construct| construct.form)) {
            _ if self.model.constructs_among(expr.all()).next().is_none() => return,
            (Kind::Directive(..), Some(Form::TargetData | Form::TaskGroup)) => {}
            (Kind::Directive(..) | Kind::Block(Opening::Async(_), _), _) => return,
            (Kind::Closure { .. }, _) => (self.horizon, self.is_in_closure) = (self.model.horizon(statement), true),
            _ => {}
        }
        expr.parts().into_iter().for_each(|part| match part {
            Part::Expr(inner) => self.search_in(inner, statement),
            Part::Block(block) => self.search(&block.statements),
        });
        (self.horizon, self.is_in_closure) = outer;
    }

    /// Carries the open sequence through as many of the statements as it can.
    fn extend(&mut self, statements: &'a [Statement]) {
        for (at, statement) in statements.iter().enumerate() {
            let Some(Step { region, blocks, repeats: _, tests, leaves_trace }) = self.step(statement) else {
                self.add(statement, Prelude::Wait);
                return self.search(&statements[at..]);
            };
            self.found.regions.extend(region);
            let preludes =
                [(!tests.is_empty()).then_some(Prelude::Require(tests)), leaves_trace.then_some(Prelude::AwaitPanics)];
            preludes.into_iter().flatten().for_each(|prelude| self.add(statement, prelude));
            blocks.into_iter().for_each(|block| self.extend(block));
        }
    }

    /// How many regions a sequence would take in; a loop around one counts as two.
    fn regions(&self, statements: &'a [Statement]) -> usize {
        let count = |Step { region, blocks, repeats, .. }: Step<'a>| {
            let inner: usize = blocks.into_iter().map(|block| self.regions(block)).sum();
            usize::from(region.is_some()) + if repeats { 2 * inner } else { inner }
        };
        statements.iter().map_while(|statement| self.step(statement)).map(count).sum()
    }

    fn step(&self, statement: &'a Statement) -> Option<Step<'a>> {
        let mut step = Step::default();
        match statement {
            _ if statement.is_conditional() => None,
            Statement::Item(..) => Some(()),
            Statement::Let(local) => self.declaration(local, &mut step),
            Statement::Expr(expr, _) => self.action(expr, &mut step),
        }
        .map(|()| step)
    }

    fn declaration(&self, local: &'a Let, step: &mut Step<'a>) -> Option<()> {
        let value = local.value.as_ref().filter(|_| local.otherwise.is_none() && local.allocate.is_none())?;
        let may_coerce = matches!(local.pattern.syntax, Pat::Type(_))
            && !self.model.is_number(value)
            && value.all().iter().any(|part| matches!(part.kind, Kind::Borrow { .. }));
        (!may_coerce && !has_word(local.pattern.syntax.to_token_stream(), &["ref"])).then_some(())?;
        self.value(value, Fate::Moved, step)
    }

    fn action(&self, expr: &'a Expr, step: &mut Step<'a>) -> Option<()> {
        let mut enter = |block: &'a [Statement], repeats: bool| {
            step.blocks.push(block);
            step.repeats |= repeats;
        };
        match &expr.kind {
            Kind::Directive(..) => {
                step.region = Some(self.model.construct_at(expr).filter(|it| self.can_follow(it))?.id);
                Some(())
            }
            Kind::Block(Opening::Nothing | Opening::Label(_), block) => {
                enter(&block.statements, false);
                Some(())
            }
            Kind::Loop(_, body) => {
                enter(&body.statements, true);
                Some(())
            }
            Kind::While(_, condition, body) => {
                enter(&body.statements, true);
                self.value(condition, Fate::Operand, step)
            }
            Kind::For(each) => {
                enter(&each.body.statements, true);
                self.range(&each.header, step)
            }
            Kind::If(condition, then, otherwise) => {
                enter(&then.statements, false);
                self.value(condition, Fate::Operand, step)?;
                otherwise.iter().try_for_each(|otherwise| self.action(otherwise, step))
            }
            Kind::Assign(target, None, value) if self.is_permutation(target, value) => {
                assigned(target).into_iter().try_for_each(|place| self.place(place, step))
            }
            Kind::Assign(target, operation, value) => {
                let targets = assigned(target);
                step.leaves_trace =
                    targets.iter().any(|it| self.model.variable(it).is_none_or(|it| self.is_from_outside(it)));
                if operation.is_some() {
                    return [target, value].into_iter().try_for_each(|it| self.value(it, Fate::Operand, step));
                }
                targets.into_iter().try_for_each(|place| self.place(place, step))?;
                self.value(value, Fate::Moved, step)
            }
            Kind::Call(function, arguments) if self.could_be_swap(function) && arguments.len() == 2 => {
                step.tests.push(Test::Swap(expr));
                arguments.iter().try_for_each(|argument| match &argument.bare().kind {
                    Kind::Borrow { place, .. } => self.place(place, step),
                    _ => self.place(argument, step),
                })
            }
            Kind::Method { receiver, name, arguments, .. } if name == "swap" && arguments.len() == 2 => {
                self.row(receiver, step)?;
                arguments.iter().try_for_each(|argument| self.value(argument, Fate::Operand, step))
            }
            Kind::Return(value) | Kind::Break(_, value) => {
                value.iter().try_for_each(|it| self.value(it, Fate::Moved, step))
            }
            Kind::Continue(_) => Some(()),
            _ => None,
        }
    }

    /// Whether it is a region that waits for nothing else, and for which the host evaluates only arithmetic.
    fn can_follow(&self, target: &'a Construct<'a>) -> bool {
        let task = &target.clauses.task;
        let combined = self.model.constructs_in(target).iter().filter(|inner| inner.is_combined_with_target());
        matches!(self.lowerings.get(&target.id), Some(Lowering::Region(region)) if region.foreign.is_none())
            && !task.is_deferred
            && task.depends.is_empty()
            && has_plain_clauses([target].into_iter().chain(combined))
    }

    fn is_from_outside(&self, variable: VariableId) -> bool {
        variable < self.horizon && (self.is_in_closure || !matches!(self.model[variable].origin, Origin::Parameter))
    }

    fn could_be_swap(&self, function: &Expr) -> bool {
        self.model.variable(function).is_none()
            && matches!(&function.kind, Kind::Path(it) if it.path.segments.last().is_some_and(|last| last.ident == "swap"))
    }

    /// Whether it is the likes of `(a, b) = (b, a)`, which drops nothing.
    fn is_permutation(&self, target: &Expr, value: &Expr) -> bool {
        let (Kind::Tuple(targets), Kind::Tuple(values)) = (&target.bare().kind, &value.bare().kind) else {
            return false;
        };
        let is_moved = |target: &Expr| values.iter().any(|value| self.model.is_same(target, value));
        targets.len() == values.len() && targets.iter().all(is_moved)
    }

    fn range(&self, header: &'a Expr, step: &mut Step<'a>) -> Option<()> {
        match &header.bare().kind {
            Kind::Range { .. } => {
                header.bare().children().into_iter().try_for_each(|end| self.value(end, Fate::Operand, step))
            }
            Kind::Method { receiver, name, arguments, .. } if name == "rev" || name == "step_by" => {
                self.range(receiver, step)?;
                arguments.iter().try_for_each(|argument| self.value(argument, Fate::Operand, step))
            }
            _ => None,
        }
    }

    fn value(&self, expr: &'a Expr, fate: Fate, step: &mut Step<'a>) -> Option<()> {
        let is_one_value = |statements: &[Statement]| matches!(statements, [Statement::Expr(_, None)]);
        let parts =
            |fate, step: &mut Step<'a>| expr.children().into_iter().try_for_each(|it| self.value(it, fate, step));
        match &expr.kind {
            _ if !expr.attributes.is_empty() => None,
            Kind::Literal(_) => Some(()),
            Kind::Negate(_) | Kind::Not(_) | Kind::Binary(..) | Kind::Cast(..) => parts(Fate::Operand, step),
            Kind::Group(..) => parts(fate, step),
            Kind::If(_, then, Some(_)) if is_one_value(&then.statements) => parts(fate, step),
            Kind::Block(Opening::Nothing, block) if is_one_value(&block.statements) => parts(fate, step),
            Kind::Tuple(_) | Kind::Array(_) | Kind::Range { .. } if fate == Fate::Moved => parts(fate, step),
            Kind::Borrow { place, .. } if fate == Fate::Moved => self.place(place, step),
            Kind::Method { receiver, name, arguments, .. }
                if arguments.is_empty() && (name == "len" || name == "is_empty") =>
            {
                self.row(receiver, step)
            }
            Kind::Method { receiver, name, .. } => {
                let family = family_of(name).or_else(|| is_maths(name).then_some(Family::Floats))?;
                step.tests.push(Test::Receiver(receiver, family));
                parts(Fate::Operand, step)
            }
            _ => {
                let is_reference = self.model.variable(expr).is_some_and(|it| self.model[it].is_reference());
                step.tests.extend(match fate {
                    _ if self.model.is_number(expr) => None,
                    Fate::Operand => Some(Test::Primitive(expr)),
                    Fate::Moved => (!is_reference).then_some(Test::NoDestructor(expr)),
                });
                self.place(expr, step)
            }
        }
    }

    fn row(&self, place: &'a Expr, step: &mut Step<'a>) -> Option<()> {
        let is_known = self.model.variable(place).is_some_and(|variable| self.model[variable].shows.is_row());
        step.tests.extend((!is_known).then_some(Test::Row(place)));
        self.place(place, step)
    }

    /// The way to a place.
    fn place(&self, place: &'a Expr, step: &mut Step<'a>) -> Option<()> {
        match &place.bare().kind {
            Kind::Path(_) => Some(()),
            Kind::Deref(pointer) => self.model.variable(pointer).filter(|&it| self.model[it].is_reference()).map(drop),
            Kind::Field(base, _) => {
                // The test would make a closure capture the whole variable.
                let is_captured = |&it: &VariableId| self.is_from_outside(it) && self.model[it].holds != Holds::Shared;
                self.model.variable(base.root()).filter(is_captured).is_none().then_some(())?;
                step.tests.push(Test::OwnFields(base));
                self.place(base, step)
            }
            Kind::Index(base, index) => {
                self.row(base, step)?;
                self.value(
                    index,
                    if matches!(index.bare().kind, Kind::Range { .. }) { Fate::Moved } else { Fate::Operand },
                    step,
                )
            }
            _ => None,
        }
    }
}

/// Whether the clauses and headers of these constructs look like arithmetic, and borrow nothing
/// exclusively. OpenMP leaves it open when the side effects of those happen, so their types are not asked.
pub(super) fn has_plain_clauses<'a>(constructs: impl IntoIterator<Item = &'a Construct<'a>>) -> bool {
    constructs.into_iter().flat_map(evaluated_for).all(|expr| match &expr.kind {
        Kind::Method { name, .. } => {
            family_of(name).is_some() || ["len", "nrows", "ncols", "dim"].iter().any(|it| name == it)
        }
        Kind::Borrow { is_exclusive, .. } => !is_exclusive,
        Kind::Call(..)
        | Kind::Macro(_)
        | Kind::Assign(..)
        | Kind::Directive(..)
        | Kind::Block(..)
        | Kind::Match(..) => false,
        _ => true,
    })
}

/// Each part of a construct's clauses and headers.
pub(super) fn evaluated_for<'a>(construct: &'a Construct<'a>) -> impl Iterator<Item = &'a Expr> {
    let spaces = construct.nest.iter().flat_map(|nest| &nest.loops).map(|each| &each.space);
    let headers =
        spaces.flat_map(|space| space.values().into_iter().chain(space.rows().into_iter().map(|(row, _)| row)));
    construct.clauses.expressions().chain(headers).flat_map(Expr::all)
}
