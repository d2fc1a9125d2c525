//! Team-level code, which all threads of a GPU team walk through together.
//!
//! What has an effect runs on the first thread. Each step ends with the threads in step, so none
//! needs a barrier before it.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use quote::ToTokens;
use syn::{Error, Ident, Label, Pat, Result, Type};

use super::access::{Collector, Level};
use super::captures::Captures;
use super::mapping::Mapping;
use super::privates::Privates;
use super::replicas::Replica;
use super::{Lowering, Planner};
use crate::check::jumps::exits_of;
use crate::check::{Body, Construct, Form, Holds, Loop, Role, VariableId};
use crate::parse::print::{self, Serial};
use crate::parse::tree::{Arm, Expr, Kind, Let, Opening, Operation, Part, Pattern, Statement, all_within};
use crate::parse::words::{has_macro, has_word, mentions, references_in};

pub enum Step<'a> {
    Barrier,
    /// The first thread runs them, before a barrier.
    Once(Vec<&'a Statement>, Option<Reserved<'a>>),
    /// An item, or a closure, of which each thread has its own.
    AsWritten(&'a Statement),
    Declare(&'a Statement, Declaration<'a>),
    /// An assignment to a [replicated](Home::Replicated) variable.
    Assign(&'a Statement, VariableId),
    /// The statement is absent where a directive goes on in another construct.
    Control(Option<&'a Statement>, Control<'a>),
}

/// A `let`, or one of the parts of `let (mut a, mut b) = (x, y)`, which a loop can then borrow apart.
pub struct Declaration<'a> {
    pub local: &'a Let,
    pub pattern: &'a Pat,
    /// Without one, it starts with its type's default.
    pub value: Option<&'a Expr>,
    pub variables: Vec<VariableId>,
    pub home: Home<'a>,
}

impl Declaration<'_> {
    fn reads_in_each_thread(&self) -> bool {
        matches!(self.home, Home::Registers) && follows_reference(self.pattern)
    }
}

/// Where a team-level variable lives.
pub enum Home<'a> {
    PerThread,
    /// Each thread has the same value in its registers.
    Registers,
    /// The same for one that changes, or comes from one that does, if its type allows. Otherwise team memory.
    Replicated(Replica),
    /// An array in team memory, which all threads fill.
    Filled {
        element: &'a Expr,
        /// Outermost first.
        lengths: Vec<&'a Expr>,
        /// Whether the first of them is known only at run time.
        is_dynamic: bool,
        written: Option<&'a Type>,
    },
    /// Team memory, which the first thread initialises.
    Memory,
}

/// What all threads go through together.
pub enum Control<'a> {
    Construct(&'a Construct<'a>),
    Block(&'a Expr, &'a Opening, Vec<Step<'a>>),
    Loop(Option<&'a Label>, Vec<Step<'a>>),
    While(Option<&'a Label>, Condition<'a>, Vec<Step<'a>>),
    If(Condition<'a>, Vec<Step<'a>>, Option<Box<Self>>),
    /// Each arm with its guard.
    Match(&'a Expr, Vec<(&'a Arm, Option<Condition<'a>>, Self)>),
    For(Option<&'a Label>, Loop<'a>, Vec<Step<'a>>),
    Jump(&'a Expr),
    /// The first thread evaluates an arm, before a barrier.
    Once(&'a Expr),
}

/// What all threads decide alike.
///
/// Each matches a pattern against its own copy of the value. That may be a reference, so a barrier comes before the
/// first thread can change what it leads to.
pub struct Condition<'a> {
    pub written: &'a Expr,
    /// The `bool`s and the matched values in it.
    pub values: Vec<&'a Expr>,
    pub has_pattern: bool,
}

/// `parallel`, `parallel for` or `distribute parallel for` in team-level code.
pub struct Parallel<'a> {
    pub privates: Privates<'a>,
    /// The team's variables that its threads write.
    pub captures: Captures<'a>,
    pub per_thread: Vec<VariableId>,
    /// The variables among its results that are [replicated](Home::Replicated).
    pub replicated: Vec<VariableId>,
}

/// The names that a macro among the first thread's statements must not declare, since only those would see that.
#[derive(Default)]
pub struct Reserved<'a> {
    /// The variables that the block's other steps use.
    pub variables: BTreeMap<VariableId, &'a Ident>,
    /// Those of them that were declared before the statements, and are used after them.
    pub lasting: BTreeSet<VariableId>,
    /// The constants and functions that the other steps use.
    pub items: BTreeSet<&'a Ident>,
    /// Those of them that only look like constants, among a macro's tokens.
    pub unsure: BTreeSet<&'a Ident>,
}

impl<'a> Step<'a> {
    fn statements(&self) -> Vec<&'a Statement> {
        match self {
            Self::Once(statements, _) => statements.clone(),
            Self::AsWritten(statement)
            | Self::Declare(statement, _)
            | Self::Assign(statement, _)
            | Self::Control(Some(statement), _) => {
                vec![*statement]
            }
            Self::Barrier | Self::Control(None, _) => Vec::new(),
        }
    }
}

pub(super) struct Team<'a, 'p, 'e> {
    pub planner: &'p mut Planner<'a, 'e>,
    pub league: &'p Captures<'a>,
    /// The variables of which each thread has its own copy.
    pub in_registers: HashSet<VariableId>,
    /// Those of which it has one if their types allow.
    pub replicated: HashSet<VariableId>,
}

impl<'a> Planner<'a, '_> {
    pub(super) fn team(&mut self, launch: &'a Construct<'a>, league: &Captures<'a>) -> Vec<Step<'a>> {
        Team { planner: self, league, in_registers: HashSet::new(), replicated: HashSet::new() }.iteration(launch)
    }
}

impl<'a> Team<'a, '_, '_> {
    fn iteration(&mut self, construct: &'a Construct<'a>) -> Vec<Step<'a>> {
        match (construct.body, &construct.nest) {
            (Body::Construct(inner), _) => {
                let control = self.construct(&self.planner.model[inner]);
                self.planner.errors.keep(control).map(|control| Step::Control(None, control)).into_iter().collect()
            }
            (Body::Block(block), None) => self.steps(&block.statements),
            (Body::Block(_), Some(nest)) => {
                nest.loops.iter().for_each(|each| self.declare_item(each.pattern));
                // What the league's own loop has borrowed as shared cannot change before the launch ends.
                let is_league = construct.id == self.league.construct.id;
                let reads =
                    |each: &Loop| if is_league { follows_exclusive(&each.pattern.syntax) } else { reads_item(each) };
                let steps = self.steps(nest.loops.iter().flat_map(|each| each.lets).chain(&nest.body.statements));
                after_reads(nest.loops.iter().any(reads), steps)
            }
        }
    }

    fn declare_item(&mut self, pattern: &Pattern) {
        let model = self.planner.model;
        if let Some(variable) = model.declared(pattern).iter().map(|&it| &model[it]).find(|it| it.is_mut) {
            let message = "a team's loop variable cannot be `mut`; copy it with `let mut` in the body";
            self.planner.errors.at(variable.name.span(), message);
        }
        self.in_registers.extend(model.declared(pattern));
    }

    fn declare_matched(&mut self, pattern: &Pattern) {
        if has_word(pattern.syntax.to_token_stream(), &["mut"]) {
            let message =
                "each thread of the team matches a copy, so this cannot be `mut`; copy it with `let mut` in the body";
            self.planner.errors.push(Error::new_spanned(&pattern.syntax, message));
        }
        self.in_registers.extend(self.planner.model.declared(pattern));
    }

    /// Whether the threads must go through it together.
    pub(super) fn is_collective(&self, expr: &'a Expr) -> bool {
        let mut inner = self.planner.model.constructs_among(expr.all());
        inner.any(|it| it.form.has_parallel() || it.form == Form::Distribute) || !exits_of([expr]).is_empty()
    }

    fn steps(&mut self, statements: impl IntoIterator<Item = &'a Statement>) -> Vec<Step<'a>> {
        let (mut steps, mut is_filling) = (Vec::new(), false);
        let statements: Vec<_> = statements.into_iter().collect();
        for &statement in &statements {
            let next = match statement {
                Statement::Item(..) => Ok(vec![Step::AsWritten(statement)]),
                Statement::Let(local) => self.declarations(statement, local, &statements),
                Statement::Expr(expr, _) if self.is_collective(expr) => {
                    self.control(expr).map(|control| vec![Step::Control(Some(statement), control)])
                }
                Statement::Expr(expr, _) if let Some(variable) = self.note_assignment(expr) => {
                    Ok(vec![Step::Assign(statement, variable)])
                }
                Statement::Expr(..) if let Some(Step::Once(earlier, _)) = steps.last_mut() => {
                    earlier.push(statement);
                    continue;
                }
                Statement::Expr(..) => Ok(vec![Step::Once(vec![statement], None)]),
            };
            for step in self.planner.errors.keep(next).into_iter().flatten() {
                // One barrier serves all the arrays that are filled in a row.
                let (fills, may_read) = match &step {
                    Step::Declare(_, Declaration { home: Home::Filled { .. }, .. }) => (true, false),
                    Step::Declare(_, Declaration { home: Home::PerThread | Home::Registers, .. })
                    | Step::AsWritten(_) => (false, false),
                    Step::Declare(_, Declaration { home: Home::Replicated(_), value: Some(value), .. }) => {
                        (false, !self.planner.plan.uniform.contains_key(&value.id))
                    }
                    Step::Declare(..) | Step::Assign(..) | Step::Barrier | Step::Once(..) | Step::Control(..) => {
                        (false, true)
                    }
                };
                steps.extend((is_filling && may_read).then_some(Step::Barrier));
                is_filling = fills || (is_filling && !may_read);
                let has_read = matches!(&step, Step::Declare(_, it) if it.reads_in_each_thread());
                steps.push(step);
                steps.extend(has_read.then_some(Step::Barrier));
            }
        }
        steps.extend(is_filling.then_some(Step::Barrier));
        for at in 0..steps.len() {
            if let (names @ Some(_), Step::Once(_, reserved)) = (self.reserved(&steps, at), &mut steps[at]) {
                *reserved = names;
            }
        }
        steps
    }

    /// `None` unless the step at `at` has a macro that could declare something.
    fn reserved(&self, steps: &[Step<'a>], at: usize) -> Option<Reserved<'a>> {
        let (model, mut reserved) = (self.planner.model, Reserved::default());
        let statements = steps[at].statements();
        let horizon = model.horizon(statements.iter().find(|it| it.may_declare() || is_given_a_name(it))?);
        let may_declare_items = statements.iter().any(|it| it.may_declare());
        // A name in the other statements may be a type's, which the test of an unsure one would hide.
        let is_mentioned =
            |name| statements.iter().any(|it| !it.may_declare() && mentions(print::statement(&mut Serial, it), name));
        let may_be_generic = |name: &Ident| match self.planner.function.generic_constants {
            Some(generics) => generics.contains(name) || name.to_string().len() == 1,
            None => name.to_string().len() == 1 || name == "Self",
        };
        for (other, step) in steps.iter().enumerate().filter(|&(other, _)| other != at) {
            let exprs = all_within(step.statements());
            let has_own_items = exprs.iter().flat_map(|expr| expr.parts()).any(|part| {
                matches!(part, Part::Block(block)
                    if block.statements.iter().any(|it| it.may_declare() || matches!(it, Statement::Item(..))))
            });
            let unread: HashSet<_> = exprs
                .iter()
                .filter(|expr| matches!(&expr.kind, Kind::Macro(it) if it.standard_name().is_none()))
                .flat_map(|expr| expr.all().into_iter().map(|part| part.id))
                .collect();
            for (expr, name) in exprs.iter().filter_map(|&expr| Some((expr, expr.as_name()?))) {
                match model.variable(expr) {
                    Some(variable) if variable < horizon && name != "self" => {
                        reserved.variables.insert(variable, name);
                        reserved
                            .lasting
                            .extend((other > at && self.in_registers.contains(&variable)).then_some(variable));
                    }
                    None if !may_declare_items || has_own_items || may_be_generic(name) => {}
                    None if !unread.contains(&expr.id) => _ = reserved.items.insert(name),
                    None if !name.to_string().contains(char::is_lowercase) && !is_mentioned(name) => {
                        reserved.items.insert(name);
                        reserved.unsure.insert(name);
                    }
                    _ => {}
                }
            }
        }
        Some(reserved)
    }

    /// `block` has the statements among which it stands.
    fn declarations(
        &mut self,
        statement: &'a Statement,
        local: &'a Let,
        block: &[&'a Statement],
    ) -> Result<Vec<Step<'a>>> {
        let (model, pattern) = (self.planner.model, &local.pattern);
        if local.otherwise.is_some() || statement.expressions().any(|it| self.is_collective(it)) {
            let advice = "without a parallel construct or a jump in it; use `let mut` and assign";
            return Err(Error::new(
                syn::spanned::Spanned::span(&pattern.syntax),
                format!("a team-level `let` needs a value, {advice}"),
            ));
        }
        let variables = model.declared(pattern);
        let Some(value) = &local.value else {
            let (pattern, variables) = (&pattern.syntax, variables.to_vec());
            let declaration = Declaration { local, pattern, value: None, variables, home: Home::Memory };
            return Ok(vec![Step::Declare(statement, declaration)]);
        };
        // It borrows variables that each thread has in its own memory, which the others cannot read.
        if let (&[only], Kind::Closure { is_move: false, .. }) = (variables, &value.bare().kind)
            && !model[only].is_mut
            && model.constructs_among(value.all()).next().is_none()
        {
            self.in_registers.insert(only);
            return Ok(vec![Step::AsWritten(statement)]);
        }
        let parts = match (&pattern.syntax, &value.bare().kind) {
            (Pat::Tuple(patterns), Kind::Tuple(values))
                if [patterns.elems.len(), variables.len()] == [values.len(); 2]
                    && patterns.elems.iter().all(|pattern| matches!(pattern, Pat::Ident(_)))
                    && (variables.iter().any(|&it| model[it].is_mut) || self.reads_replicated(value))
                    && variables.iter().all(|&it| !mentions(value.to_token_stream(), &model[it].name)) =>
            {
                patterns.elems.iter().zip(values).zip(variables.chunks(1)).collect()
            }
            (whole, _) => vec![((whole, value), variables)],
        };
        let declare = |((pattern, value), variables): ((&'a Pat, &'a Expr), &[VariableId])| {
            let replica = self.replicate(local, pattern, value, variables, block);
            let home = replica.map_or_else(|| self.home(local, pattern, value, variables), Home::Replicated);
            if matches!(home, Home::PerThread | Home::Registers) {
                self.in_registers.extend(variables);
            }
            Step::Declare(
                statement,
                Declaration { local, pattern, value: Some(value), variables: variables.to_vec(), home },
            )
        };
        Ok(parts.into_iter().map(declare).collect())
    }

    fn home(&mut self, local: &Let, pattern: &'a Pat, value: &'a Expr, variables: &[VariableId]) -> Home<'a> {
        let model = self.planner.model;
        let placement = model.placement(&local.pattern);
        if let (&[only], Kind::Call(_, initial)) = (variables, &value.bare().kind)
            && model[only].holds == Holds::PerThread
        {
            initial.iter().for_each(|initial| _ = self.note_uniform(initial));
            return Home::PerThread;
        }
        if placement.is_none()
            && variables.iter().all(|&it| !model[it].is_mut && model[it].holds != Holds::Address)
            && is_number(value)
            && !self.reads_replicated(value)
            && self.note_uniform(value)
        {
            return Home::Registers;
        }
        let (pattern, written) =
            if let Pat::Type(typed) = pattern { (&*typed.pat, Some(&*typed.ty)) } else { (pattern, None) };
        let (mut element, mut lengths) = (value, Vec::new());
        while let Kind::Repeat(inner, len) = &element.bare().kind {
            lengths.push(&**len);
            element = inner;
        }
        let is_on_heap = placement.is_some_and(|placement| placement.heap.is_some());
        let Some(&outer) = lengths.first().filter(|_| matches!(pattern, Pat::Ident(_)) && !is_on_heap) else {
            return Home::Memory;
        };
        let has_routine = outer.all().into_iter().any(|part| super::arithmetic::routine(part).is_some());
        let is_dynamic = has_routine || model.uses_among(outer.all()).next().is_some();
        [element].into_iter().chain(is_dynamic.then_some(outer)).for_each(|value| _ = self.note_uniform(value));
        Home::Filled { element, lengths, is_dynamic, written }
    }

    fn control(&mut self, expr: &'a Expr) -> Result<Control<'a>> {
        Ok(match &expr.kind {
            Kind::Directive(..) if let Some(construct) = self.planner.model.construct_at(expr) => {
                self.construct(construct)?
            }
            Kind::Group(_, inner) => self.control(inner)?,
            Kind::Block(opening @ (Opening::Nothing | Opening::Label(_) | Opening::Unsafe), block) => {
                Control::Block(expr, opening, self.steps(&block.statements))
            }
            Kind::Loop(label, body) => Control::Loop(label.as_ref(), self.steps(&body.statements)),
            Kind::While(label, test, body) => {
                Control::While(label.as_ref(), self.condition(test)?, self.steps(&body.statements))
            }
            Kind::If(test, then, otherwise) => {
                let (test, then) = (self.condition(test)?, self.steps(&then.statements));
                Control::If(test, then, otherwise.as_ref().map(|it| self.control(it).map(Box::new)).transpose()?)
            }
            Kind::Match(value, arms) => {
                self.note_value(value)?;
                let mut plan = |arm: &'a Arm| {
                    self.declare_matched(&arm.pattern);
                    let guard = arm.guard.as_ref().map(|guard| self.condition(guard)).transpose()?;
                    let is_collective = self.is_collective(&arm.body);
                    Ok((arm, guard, if is_collective { self.control(&arm.body)? } else { Control::Once(&arm.body) }))
                };
                Control::Match(value, arms.iter().map(&mut plan).collect::<Result<_>>()?)
            }
            Kind::For(syntax) => {
                let each = Loop::new(syntax, self.planner.model)?;
                self.refuse_constructs(each.header)?;
                self.note_header(&each, false);
                self.declare_item(each.pattern);
                let steps = after_reads(reads_item(&each), self.steps(&syntax.body.statements));
                Control::For(syntax.label.as_ref(), each, steps)
            }
            Kind::Break(_, None) | Kind::Continue(_) => Control::Jump(expr),
            _ => {
                let message = "in team-level code only blocks, `if`, `match`, `for`, `while` and `loop` \
                    may hold a parallel construct or a jump";
                return Err(Error::new(expr.span(), message));
            }
        })
    }

    fn condition(&mut self, written: &'a Expr) -> Result<Condition<'a>> {
        fn binds(test: &Expr) -> bool {
            matches!(&test.kind, Kind::Let(..))
                || matches!(&test.kind, Kind::Binary(left, _, right) if binds(left) || binds(right))
        }
        let values = match &written.kind {
            Kind::Binary(left, Operation::And, right) if binds(written) => {
                [self.condition(left)?.values, self.condition(right)?.values].concat()
            }
            Kind::Let(pattern, value) => {
                self.declare_matched(pattern);
                vec![self.note_value(value)?]
            }
            _ => vec![self.note_value(written)?],
        };
        Ok(Condition { written, values, has_pattern: binds(written) })
    }

    fn note_value(&mut self, value: &'a Expr) -> Result<&'a Expr> {
        self.note_uniform(value);
        self.refuse_constructs(value).map(|()| value)
    }

    fn refuse_constructs(&self, expr: &'a Expr) -> Result<()> {
        let inner = self.planner.model.constructs_among(expr.all()).find(|inner| inner.form != Form::Atomic);
        inner.map_or(Ok(()), |it| {
            Err(it.error("cannot stand in a team's condition or loop header; bind that with `let` first"))
        })
    }

    fn construct(&mut self, construct: &'a Construct<'a>) -> Result<Control<'a>> {
        if construct.role != Role::InTeam {
            return Err(construct.error("cannot hold a parallel construct or a jump in team-level code"));
        }
        let clauses = &construct.clauses;
        clauses
            .threads
            .expressions()
            .chain(clauses.distribution.expressions())
            .for_each(|it| _ = self.note_uniform(it));
        for each in construct.nest.iter().flat_map(|nest| &nest.loops) {
            self.refuse_constructs(each.header)?;
            self.note_header(each, construct.form.has_parallel());
        }
        let privates = self.planner.privates(construct, false);
        let lowering = match construct.form {
            Form::Distribute => {
                let steps = self.iteration(construct);
                Lowering::Distribute(privates, steps)
            }
            _ => Lowering::Parallel(Box::new(self.parallel(construct, privates)?)),
        };
        self.planner.plan.lowerings.insert(construct.id, lowering);
        Ok(Control::Construct(construct))
    }

    fn parallel(&mut self, construct: &'a Construct<'a>, privates: Privates<'a>) -> Result<Parallel<'a>> {
        let model = self.planner.model;
        let used = model.uses_among(all_within(construct.statements(model))).map(|(variable, _)| variable);
        let mut per_thread: Vec<_> =
            used.filter(|&it| construct.is_outer(it) && model[it].holds == Holds::PerThread).collect();
        per_thread.sort_unstable();
        per_thread.dedup();
        if let Some(name) = per_thread.first().map(|&variable| &model[variable].name) {
            if construct.form != Form::ParallelFor {
                let advice = "a `PerThread` is for `parallel for` loops; in a block, use a variable";
                return Err(construct.error(format!("cannot use `{name}`: {advice}")));
            } else if construct.clauses.distribution.schedule.is_some() {
                return Err(construct.error(format!(
                    "uses `{name}`, a `PerThread`, so each iteration has a thread; leave out `schedule`"
                )));
            }
        }
        let analysis = Collector::analyse(
            construct,
            Level::Team,
            Some(self.league),
            model,
            &self.planner.plan.lowerings,
            &HashSet::new(),
        );
        let captures =
            Captures::new(construct, Level::Team, analysis, &mut Mapping::in_place(model), true, self.planner.errors);
        let results = privates.results.iter().map(|it| it.item.place.variable);
        let replicated = results.filter(|it| self.replicated.contains(it)).collect();
        Ok(Parallel { privates, captures, per_thread, replicated })
    }
}

/// Each thread binds a pattern for itself. If that reads memory, none may go on to write before all have read.
fn after_reads(has_read: bool, steps: Vec<Step>) -> Vec<Step> {
    has_read.then_some(Step::Barrier).into_iter().chain(steps).collect()
}

fn reads_item(each: &Loop) -> bool {
    each.space.copies_elements() || follows_reference(&each.pattern.syntax)
}

fn follows_reference(pattern: &Pat) -> bool {
    has_macro(pattern) || !references_in(pattern).is_empty()
}

fn follows_exclusive(pattern: &Pat) -> bool {
    has_macro(pattern) || references_in(pattern).iter().any(|it| it.mutability.is_some())
}

/// Whether the value of this arithmetic is a number or a tuple of them, and so `Copy`.
pub(super) fn is_number(value: &Expr) -> bool {
    match &value.bare().kind {
        Kind::Tuple(parts) => parts.iter().all(is_number),
        Kind::Borrow { is_exclusive, .. } => !is_exclusive,
        Kind::Range { .. } | Kind::Struct { .. } | Kind::Repeat(..) => false,
        _ => true,
    }
}

/// Whether it is a macro that is given a bare name. One that is named like the language's may still be the user's, and declare that.
pub(super) fn is_given_a_name(statement: &Statement) -> bool {
    matches!(statement.as_expr().map(|expr| &expr.kind), Some(Kind::Macro(it))
        if it.written_expressions().iter().any(|argument| argument.as_name().is_some()))
}
