//! Finds the regions whose own statements the host can run for the device.
//!
//! Those statements must be arithmetic on scalars, fields, elements and lengths, or control flow on
//! such. The host reads each place as the device would, and sends to the device each operation that
//! turns out to be the user's own, and the statements that only [store](super::stores) there.
//! So only the count of launches tells.

use std::collections::HashMap;
use std::mem;

use quote::ToTokens;
use syn::{Pat, PatIdent};

use super::arithmetic::{Family, Ingredient, ingredients, of_borrow};
use super::captures::Captures;
use super::mapping::{Mapping, Transfer, Treatment};
use super::privates;
use super::stores::{self, Stores};
use crate::check::{Body, Construct, Model, Place, Role, VariableId};
use crate::parse::tree::{Expr, Id, Kind, Let, Opening, Statement, all_within};
use crate::parse::words::has_word;

/// How the host evaluates a part of a region's statement.
pub enum Evaluation<'a> {
    /// A place with this name, which may be newer on the device. With the places that its fields are in, any of
    /// which may have a `Deref` for the device to run.
    Read(String, Vec<(Place, Transfer<'a>)>),
    /// A variable that holds this constant, which a device can make for itself.
    Constant(&'a Expr),
    /// `assert_eq!` or `assert_ne!`, whose comparison is an operation.
    Comparison,
    /// An operator, a method or a compound assignment: here if its operands are primitives, and else on the device.
    Operation(Family),
    /// `len` or `is_empty`: here of a row, and else on the device.
    Length(Transfer<'a>),
    /// The same of a constant or a static, which a device has for itself.
    ConstantLength,
    /// A function, on the device.
    Call,
    /// The first of these statements, which are one kernel.
    Stores(&'a [Statement], Box<Captures<'a>>),
    /// One of the others.
    LaterStore,
}

pub type Evaluations<'a> = HashMap<Id, Evaluation<'a>>;

pub struct Hoist<'a, 'm> {
    model: &'a Model<'a>,
    mapping: &'m mut Mapping<'a>,
    pub evaluations: Evaluations<'a>,
    pub stores: Stores<'a>,
    /// How many launches there may be; a loop around one counts as two.
    pub launches: usize,
    /// Whether a launch needs the host, which is worth a kernel for each call.
    needs_host: bool,
    /// Whether the present value may be made by calls and struct literals.
    may_construct: bool,
    /// The variables that are constants by another name.
    constants: HashMap<VariableId, &'a Expr>,
    /// Whether the present code is in a loop without a launch, where the device must not be asked at each turn.
    is_in_plain_loop: bool,
    reads_in_plain_loop: bool,
}

impl<'a, 'm> Hoist<'a, 'm> {
    /// `None` if the device must run the region's statements.
    pub fn of(target: &'a Construct<'a>, mapping: &'m mut Mapping<'a>) -> Option<Self> {
        let model = mapping.model;
        let launches = || model.constructs_in(target).iter().filter(|inner| inner.role == Role::Launch);
        let needs_host = launches().any(|launch| privates::needs_device_memory(launch, model));
        let (evaluations, stores, constants, is_in_plain_loop, reads_in_plain_loop) = Default::default();
        let mut this = Self {
            model,
            mapping,
            evaluations,
            stores,
            launches: 0,
            needs_host,
            may_construct: needs_host,
            constants,
            is_in_plain_loop,
            reads_in_plain_loop,
        };
        launches().next().filter(|_| target.clauses.privates.is_empty())?;
        match target.body {
            Body::Construct(inner) => this.launch(&model[inner]),
            Body::Block(block) => this.statements(&block.statements),
        }?;
        let pays = || needs_host || (!this.reads_in_plain_loop && stores::has_its_arrays(this.mapping));
        (this.stores.runs.is_empty() || pays()).then_some(this)
    }

    fn statements(&mut self, statements: &'a [Statement]) -> Option<()> {
        // An item may give a constant's name another meaning.
        self.constants.retain(|_, _| !statements.iter().any(|it| matches!(it, Statement::Item(..))));
        let mut rest = statements;
        while let [first, ..] = rest {
            let is_store = |it: &&Statement| !self.is_in_plain_loop && self.stores.takes(it, self.mapping);
            let count = rest.iter().take_while(is_store).count();
            if count == 0 {
                self.statement(first)?;
            } else {
                self.stores.runs.push(&rest[..count]);
                self.launches += 1;
            }
            rest = &rest[count.max(1)..];
        }
        Some(())
    }

    fn statement(&mut self, statement: &'a Statement) -> Option<()> {
        match statement {
            Statement::Let(local) if local.otherwise.is_some() || local.allocate.is_some() => None,
            Statement::Let(local) if has_word(local.pattern.syntax.to_token_stream(), &["ref"]) => None,
            Statement::Let(local) if let Some(place) = self.bound_borrow(local) => self.borrow(place),
            Statement::Let(local) => {
                self.stores.note(local, self.model);
                // The variable of a reduction is `Plain`, so it can come back from the device, and has no `Drop`.
                let privates = self.model.constructs().iter().flat_map(|construct| &construct.clauses.privates);
                let reduced: Vec<_> = privates.filter(|it| it.reduction().is_some()).map(|it| &it.item.place).collect();
                let is_reduced = |&variable| reduced.contains(&&self.model.whole(variable));
                self.may_construct |=
                    matches!(self.model.declared(&local.pattern), all @ [_, ..] if all.iter().all(is_reduced));
                let outcome = local.value.iter().try_for_each(|value| self.value(value));
                self.may_construct = self.needs_host;
                if let (Pat::Ident(PatIdent { mutability: None, .. }), &[only], Some(value)) =
                    (&local.pattern.syntax, self.model.declared(&local.pattern), &local.value)
                    && self.model.is_constant(value)
                    && local.attributes.is_empty()
                {
                    self.constants.insert(only, value);
                }
                outcome
            }
            Statement::Item(..) => Some(()),
            Statement::Expr(expr, _) => self.step(expr),
        }
    }

    /// The `x[a..b]` of `let name = &x[a..b]`. The host will know the variable for a reference, and not read through it.
    fn bound_borrow(&self, local: &'a Let) -> Option<&'a Expr> {
        match (self.model.declared(&local.pattern), &local.value.as_ref()?.bare().kind) {
            (&[only], Kind::Borrow { place, .. }) if self.model[only].is_reference() => Some(place),
            _ => None,
        }
    }

    fn borrow(&mut self, place: &'a Expr) -> Option<()> {
        self.can_locate(place)?;
        of_borrow(place)?.into_iter().skip(1).try_for_each(|part| self.ingredient(part))
    }

    fn repeated(&mut self, body: &'a [Statement]) -> Option<()> {
        let is_plain = self.model.constructs_among(all_within(body)).next().is_none();
        let (before, outer) = (self.launches, mem::replace(&mut self.is_in_plain_loop, is_plain));
        self.statements(body)?;
        (self.launches, self.is_in_plain_loop) = (2 * self.launches - before, outer);
        Some(())
    }

    fn step(&mut self, expr: &'a Expr) -> Option<()> {
        match &expr.kind {
            Kind::Directive(..) => self.launch(self.model.construct_at(expr)?),
            Kind::Block(Opening::Nothing | Opening::Label(_), block) => self.statements(&block.statements),
            Kind::If(condition, then, otherwise) => {
                self.value(condition).and_then(|()| self.statements(&then.statements))?;
                otherwise.iter().try_for_each(|otherwise| self.step(otherwise))
            }
            Kind::While(_, condition, body) => self.value(condition).and_then(|()| self.repeated(&body.statements)),
            Kind::Loop(_, body) => self.repeated(&body.statements),
            Kind::For(each) if matches!(each.header.bare().kind, Kind::Range { .. }) => {
                self.value(&each.header).and_then(|()| self.repeated(&each.body.statements))
            }
            Kind::Assign(target, operation, value) => {
                self.model.place(target).filter(|place| self.mapping.treatment(place) == Treatment::Value)?;
                if operation.is_some() && !(self.model.is_number(target) && self.model.is_number(value)) {
                    self.evaluations.insert(expr.id, Evaluation::Operation(Family::Primitives));
                }
                self.value(value)
            }
            Kind::Return(value) | Kind::Break(_, value) => value.iter().try_for_each(|value| self.value(value)),
            Kind::Continue(_) => Some(()),
            Kind::Macro(invocation)
                if invocation.standard_name().is_some_and(|name| name != "matches")
                    && !invocation.formats()
                    && !invocation.has_unread_tokens() =>
            {
                let (name, arguments) = (invocation.standard_name()?.to_string(), invocation.expressions());
                if let ([left, right, ..], true) = (&arguments[..], name.ends_with("_eq") || name.ends_with("_ne"))
                    && !(self.model.is_number(left) && self.model.is_number(right))
                {
                    self.evaluations.insert(expr.id, Evaluation::Comparison);
                }
                arguments.into_iter().try_for_each(|argument| self.value(argument))
            }
            _ => self.value(expr),
        }
    }

    fn launch(&mut self, launch: &'a Construct<'a>) -> Option<()> {
        if launch.role != Role::Launch {
            return None;
        }
        self.launches += 1;
        let inherited: Vec<_> =
            self.mapping.target.iter().flat_map(|it| it.clauses.sizes.expressions()).map(|it| it.id).collect();
        let loops = launch.nest.iter().flat_map(|nest| &nest.loops);
        let clauses = &launch.clauses;
        let values = (clauses.sizes.expressions().chain(clauses.threads.expressions()))
            .chain(clauses.distribution.expressions())
            .chain(loops.clone().flat_map(|each| each.space.values()))
            .chain(super::launch::team_sizes(launch, self.model).into_iter().flatten().flatten());
        let sections = clauses.privates.iter().flat_map(|private| &private.item.syntax.section);
        for value in values.chain(sections.map(|dimension| &dimension.range)) {
            // The clauses and the header of a `target` directive are the host's to evaluate, whatever they are.
            if launch.is_combined_with_target() || inherited.contains(&value.id) {
                self.read_coherently(value);
            } else {
                self.value(value)?;
            }
        }
        for (row, _) in loops.flat_map(|each| each.space.rows()) {
            let ranges = of_borrow(row).map(|mut all| all.split_off(1));
            match launch.is_combined_with_target() {
                true => ranges.into_iter().flatten().for_each(|part| self.read_ingredient(&part)),
                false => ranges?.into_iter().try_for_each(|part| self.ingredient(part))?,
            }
        }
        Some(())
    }

    fn read_coherently(&mut self, value: &'a Expr) {
        ingredients(value).iter().flatten().for_each(|ingredient| self.read_ingredient(ingredient));
    }

    fn read_ingredient(&mut self, ingredient: &Ingredient<'a>) {
        if let Ingredient::Read(leaf) = ingredient {
            self.read(leaf);
        }
    }

    fn value(&mut self, value: &'a Expr) -> Option<()> {
        ingredients(value)?.into_iter().try_for_each(|ingredient| self.ingredient(ingredient))
    }

    fn ingredient(&mut self, ingredient: Ingredient<'a>) -> Option<()> {
        let (expr, evaluation) = match ingredient {
            Ingredient::Read(leaf) => return self.has_builtin_indices(leaf).and_then(|()| self.read(leaf)),
            // What it lends may be newer on the device.
            Ingredient::Borrow(place) => return self.can_locate(place).filter(|()| self.needs_host),
            Ingredient::Length(call, receiver) if self.model.is_constant(receiver.root()) => {
                (call, Evaluation::ConstantLength)
            }
            Ingredient::Length(call, receiver) => {
                self.can_locate(receiver)?;
                let is_row = self.model.variable(receiver).is_some_and(|variable| self.model[variable].shows.is_row());
                let Some(place) = self.model.leading_place(receiver).filter(|it| !is_row && !self.is_apart(it)) else {
                    return Some(());
                };
                (
                    call,
                    Evaluation::Length(
                        self.mapping.transfer(&place, self.model.place(receiver).is_some(), false).ok()?,
                    ),
                )
            }
            Ingredient::Operation(expr, _) if self.model.is_number(expr) => return Some(()),
            Ingredient::Operation(expr, family) => (expr, Evaluation::Operation(family)),
            Ingredient::Struct => return self.may_construct.then_some(()),
            Ingredient::Call(call) if self.may_construct && self.model.variable(call.children()[0]).is_none() => {
                (call, Evaluation::Call)
            }
            Ingredient::Call(_) | Ingredient::Routine(..) => return None,
        };
        self.evaluations.insert(expr.id, evaluation);
        Some(())
    }

    /// Whether the host has not all of it.
    fn is_apart(&self, place: &Place) -> bool {
        self.mapping.treatment(place) == Treatment::OnDevice || self.mapping.section(place).is_some()
    }

    fn can_locate(&self, place: &Expr) -> Option<()> {
        let is_apart = self.model.leading_place(place).is_some_and(|leading| self.is_apart(&leading));
        (!is_apart || self.model.place(place).is_some()).then_some(())
    }

    /// A type's own `Index` must run on the device, so an element's row has to show in its declaration.
    fn has_builtin_indices(&self, place: &Expr) -> Option<()> {
        match &place.kind {
            Kind::Index(base, _) if !self.needs_host => {
                let is_row = |variable: VariableId| self.model[variable].shows.is_row();
                self.model.variable(base).map_or(matches!(base.kind, Kind::Path(_)), is_row).then_some(())
            }
            // The same goes for a `Deref` that leads from an element to a field.
            Kind::Field(base, _) if !self.needs_host && matches!(base.bare().kind, Kind::Index(..)) => None,
            Kind::Group(_, base) | Kind::Field(base, _) | Kind::Deref(base) => self.has_builtin_indices(base),
            _ => Some(()),
        }
    }

    fn read(&mut self, leaf: &'a Expr) -> Option<()> {
        let Some(place) = self.model.leading_place(leaf) else { return Some(()) };
        let is_variable = self.model.variable(leaf).is_some();
        if self.is_apart(&place) || (is_variable && self.model[place.variable].is_reference()) {
            return None;
        }
        if !is_variable || self.mapping.treatment(&place) == Treatment::Mapped {
            self.reads_in_plain_loop |= self.is_in_plain_loop;
            let depth = if self.model.place(leaf).is_some() { place.members.len() } else { 0 };
            let owners = (0..depth).map(|len| Place { members: place.members[..len].to_vec(), ..place.root() });
            let owners = owners.filter_map(|owner| Some((self.mapping.transfer(&owner, true, false).ok()?, owner)));
            let owners = owners.map(|(transfer, owner)| (owner, transfer)).collect();
            self.evaluations.insert(leaf.id, Evaluation::Read(place.to_string(), owners));
        } else if let Some(constant) = self.constants.get(&place.variable) {
            self.evaluations.insert(leaf.id, Evaluation::Constant(constant));
        }
        Some(())
    }
}
