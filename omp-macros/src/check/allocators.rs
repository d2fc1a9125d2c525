//! `uses_allocators`, and the `allocate` directive and clause.
//!
//! A variable stays where its level keeps it, in team memory or on its thread's stack, if that is
//! memory of the kind that was asked for. Otherwise it moves to the device's heap, as does one with `align`.

use proc_macro2::Span;
use syn::{Error, Pat, PatIdent, Result};

use super::resolve::Checker;
use super::{Clauses, Form, Origin, Variable, VariableId};
use crate::errors::suggestion;
use crate::parse::tree::{Expr, Let};
use crate::parse::words::is_capitalised;
use crate::parse::{Allocator, Clause, Directive, Listed, Predefined};

/// How a variable is put on the heap.
#[derive(Clone, Copy)]
pub struct Heap<'a> {
    pub allocator: Supplier<'a>,
    /// A constant.
    pub alignment: Option<&'a Expr>,
}

#[derive(Clone, Copy)]
pub enum Supplier<'a> {
    Predefined(Predefined),
    Value(&'a Expr),
}

#[derive(Clone, Copy)]
pub struct Placement<'a> {
    pub heap: Option<Heap<'a>>,
    /// Where an allocator is named that needs `requires dynamic_allocators`.
    pub requirement: Option<Span>,
}

impl<'a> Heap<'a> {
    pub fn expression(self) -> Option<&'a Expr> {
        if let Supplier::Value(value) = self.allocator { Some(value) } else { None }
    }
}

impl<'a> Checker<'a, '_> {
    /// Declares the variables of the allocators that a region makes for itself.
    pub(super) fn declare_allocators(&mut self, target: &'a Directive) -> Vec<VariableId> {
        let listed = target.clauses.iter().flat_map(|(_, clause)| match clause {
            Clause::UsesAllocators(listed) => &listed[..],
            _ => &[],
        });
        let mut declared: Vec<VariableId> = Vec::new();
        for custom in listed.filter_map(Listed::as_custom) {
            let name = &custom.name;
            if declared.iter().any(|&earlier| self.model[earlier].name == *name) {
                self.errors.at(name.span(), format!("`uses_allocators` lists `{name}` twice"));
            }
            custom.traits.as_ref().map(|traits| self.argument(traits));
            declared.push(self.declare(Variable::new(name.clone(), Origin::Allocator)));
        }
        declared
    }

    pub(super) fn allocator(&mut self, allocator: &'a Allocator) -> &'a Allocator {
        if let Allocator::Value(value) = allocator {
            self.argument(value);
        }
        allocator
    }

    /// That of an `allocate` directive.
    pub(super) fn allocator_of(&mut self, directive: &'a Directive) -> Option<&'a Allocator> {
        let named =
            directive.clauses.iter().find_map(|(_, it)| if let Clause::Allocator(it) = it { Some(it) } else { None });
        named.map(|allocator| self.allocator(allocator))
    }

    pub(super) fn place_let(
        &self,
        local: &Let,
        directive: &'a Directive,
        allocator: Option<&'a Allocator>,
    ) -> Result<Placement<'a>> {
        let declared = self.model.declared(&local.pattern);
        for (_, clause) in &directive.clauses {
            if let Clause::Allocate(_, _, items) = clause
                && let Some(item) =
                    items.iter().find(|item| declared.iter().all(|&it| self.model[it].name != *item.name()))
            {
                return Err(item.error("this `let` does not declare it"));
            }
        }
        let owner = self.parent.map(|parent| self.model[parent].form);
        let alignment =
            directive.clauses.iter().find_map(|(_, it)| if let Clause::Align(it) = it { Some(it) } else { None });
        let placement = self.place((allocator, alignment), directive.span, owner, None)?;
        let pattern = if let Pat::Type(typed) = &local.pattern.syntax { &*typed.pat } else { &local.pattern.syntax };
        let is_simple =
            matches!(pattern, Pat::Ident(PatIdent { by_ref: None, subpat: None, .. })) && local.value.is_some();
        if placement.heap.is_some() && !is_simple {
            return Err(directive.error("with this allocator stands on a `let` of one variable, with its value"));
        }
        Ok(placement)
    }

    /// Applies a construct's `allocate` clauses to its copies, and gives their requirements.
    pub(super) fn place_copies(&mut self, clauses: &mut Clauses<'a>, form: Form, directive: &Directive) -> Vec<Span> {
        let mut items = clauses.privates.iter().map(|it| &it.item).chain(clauses.data.maps.iter().map(|it| &it.item));
        let is_allocator = |variable: VariableId| matches!(self.model[variable].origin, Origin::Allocator);
        if let Some(item) =
            items.find(|item| directive.has(crate::parse::Leaf::Target) && is_allocator(item.place.variable))
        {
            self.errors.push(item.error("`uses_allocators` makes it for the region, so it takes no other clause"));
        }
        let mut requirements = Vec::new();
        for (allocator, alignment, item) in &clauses.allocations {
            let own = (form == Form::Target).then_some(&clauses.data.allocators[..]);
            let placement = self.place((*allocator, *alignment), directive.span, Some(form), own);
            let Some(Placement { heap, requirement }) = self.errors.keep(placement) else { continue };
            requirements.extend(requirement);
            let problem = match clauses.privates.iter_mut().find(|private| private.item.place == item.place) {
                None => "`allocate` needs it to be `private` or `firstprivate` on the same construct",
                Some(_) if heap.is_none() => continue,
                Some(private) if !private.is_only_a_copy() => {
                    "only a `private` or `firstprivate` variable can come from this allocator"
                }
                Some(_) if self.model[item.place.variable].uninitialised.is_some() => {
                    "this allocator needs its `let` to give it a value"
                }
                Some(private) => {
                    private.heap = heap;
                    continue;
                }
            };
            self.errors.push(item.error(problem));
        }
        requirements
    }

    /// `owner` is the construct whose variable it is. `own` is its `uses_allocators`, if it is the `target`.
    fn place(
        &self,
        (allocator, alignment): (Option<&'a Allocator>, Option<&'a Expr>),
        directive: Span,
        owner: Option<Form>,
        own: Option<&[&Listed]>,
    ) -> Result<Placement<'a>> {
        use Predefined::*;
        let target = self.model.enclosing(self.parent).find(|outer| outer.form == Form::Target);
        let listed = own.or(target.map(|target| &target.clauses.data.allocators[..]));
        let span = allocator.map_or(directive, Allocator::span);
        // The host has all allocators.
        let is_in_region = own.is_some() || !self.is_on_host();
        let (predefined, is_listed) = match allocator {
            Some(Allocator::Value(value)) => {
                let requirement = (!self.is_custom(value)? && is_in_region).then_some(span);
                return Ok(Placement {
                    heap: Some(Heap { allocator: Supplier::Value(value), alignment }),
                    requirement,
                });
            }
            Some(&Allocator::Predefined(wanted, _)) => {
                let is_wanted = |item: &&Listed| matches!(item, Listed::Predefined(known) if *known == wanted);
                (wanted, listed.is_none_or(|listed| listed.iter().any(is_wanted)))
            }
            None => (Default, false),
        };
        let is_teams = owner.is_some_and(|owner| owner.is_team_level() || owner == Form::Bare);
        let is_on_heap = match predefined {
            Thread if is_teams => {
                return Err(Error::new(span, "all of a team's threads use its variables; use `pteam` or `default`"));
            }
            Pteam | Cgroup if !is_teams && owner != Some(Form::Target) => {
                let problem =
                    "a thread's variables live in its own memory; use `thread`, or declare this one at team level";
                return Err(Error::new(span, problem));
            }
            LargeCap => true,
            Default | Const | HighBw => is_teams,
            LowLat | Cgroup | Pteam | Thread => false,
        };
        // Team memory and stacks have no room to spare for alignment.
        let source = if is_on_heap { predefined } else { Default };
        Ok(Placement {
            heap: (is_on_heap || alignment.is_some())
                .then_some(Heap { allocator: Supplier::Predefined(source), alignment }),
            requirement: (!is_listed && is_in_region).then_some(span),
        })
    }

    /// Whether `uses_allocators` has made it.
    fn is_custom(&self, value: &Expr) -> Result<bool> {
        match (self.model.variable(value), value.as_name()) {
            (Some(variable), _) => Ok(matches!(self.model[variable].origin, Origin::Allocator)),
            (None, Some(name)) if !is_capitalised(name) => Err(Error::new(
                name.span(),
                format!("unknown allocator `{name}`{}", suggestion(name, Predefined::names())),
            )),
            (None, _) => Ok(false),
        }
    }
}
