//! The data-sharing clauses. Each gives the construct's body a variable of its own, the *copy*.

use proc_macro2::Span;
use syn::Result;

use super::loops::WrittenLoop;
use super::names::Name;
use super::nesting::Within;
use super::resolve::Checker;
use super::variables::identifiers;
use super::{Clauses, Form, Heap, Holds, Intent, Item, Origin, Reduction, Use, Variable, VariableId};
use crate::parse::tree::{Block, Expr, Id, Kind, all_within};
use crate::parse::{Clause, ListItem, Reducing};

#[derive(Clone)]
pub struct Private<'a> {
    pub item: Item<'a>,
    pub clause: Span,
    pub privacy: Privacy<'a>,
    /// `None` where the original will do: the body only reads it, or the mapping makes the copy.
    pub copy: Option<VariableId>,
    pub heap: Option<Heap<'a>>,
}

#[derive(Clone)]
pub enum Privacy<'a> {
    Private,
    First,
    /// Its copy starts from the original too, so it may also be `firstprivate`.
    Last,
    /// The same, but the result is what the last iteration to assign to it has assigned.
    LastAssigned,
    Linear(Option<&'a Expr>),
    Reduction(Reduction<'a>),
    /// `lastprivate` or `linear` of the counter of the loop at this depth.
    Counter(usize),
}

/// What a directive stands on.
pub(super) struct Site<'a> {
    pub loops: Vec<WrittenLoop<'a>>,
    pub body: &'a Block,
}

impl<'a> Privacy<'a> {
    pub(super) fn reduction(how: &'a Reducing) -> Self {
        Self::Reduction(Reduction::new(how))
    }
}

impl<'a> Private<'a> {
    /// Whether the original stays as it was.
    pub fn is_only_a_copy(&self) -> bool {
        matches!(self.privacy, Privacy::Private | Privacy::First)
    }

    pub fn reduction(&self) -> Option<&Reduction<'a>> {
        if let Privacy::Reduction(reduction) = &self.privacy { Some(reduction) } else { None }
    }

    /// The expressions that the body evaluates for it.
    pub fn expressions(&self) -> impl Iterator<Item = &'a Expr> + use<'a> {
        let step = if let Privacy::Linear(step) = self.privacy { step } else { None };
        let local = self.reduction().and_then(|reduction| reduction.local.as_ref());
        let used: Vec<_> = local.iter().flat_map(|local| local.uses()).map(Use::place).collect();
        step.into_iter().chain(self.heap.and_then(Heap::expression)).chain(used)
    }
}

impl Site<'_> {
    /// The depth of the loop whose variable `item` names.
    pub fn loop_of(&self, item: &ListItem) -> Option<usize> {
        let name = Name::of(item.name());
        let binds =
            |each: &WrittenLoop| identifiers(&each.syntax.pattern.syntax).iter().any(|it| Name::of(&it.ident) == name);
        self.loops.iter().rposition(binds)
    }
}

impl<'a> Checker<'a, '_> {
    pub(super) fn privatise(
        &mut self,
        clause: Span,
        items: &'a [ListItem],
        privacy: impl Fn() -> Privacy<'a>,
        site: &Site<'a>,
        all: &mut Clauses<'a>,
    ) {
        for item in items {
            let outcome = self.private(clause, item, privacy(), site).and_then(|private| match private {
                Some(private) => add(private, &mut all.privates),
                None => Ok(()),
            });
            self.errors.keep(outcome);
        }
    }

    /// `None` if the variable is private without the clause, as C programs often list theirs.
    fn private(
        &mut self,
        clause: Span,
        syntax: &'a ListItem,
        privacy: Privacy<'a>,
        site: &Site<'a>,
    ) -> Result<Option<Private<'a>>> {
        self.admit_declared(syntax.name());
        let original = self.scope.find(syntax.name());
        original.inspect(|found| self.model.variables[found.variable.0].is_privatised = true);
        let privacy = match (privacy, site.loop_of(syntax)) {
            (Privacy::Private, Some(_)) => return Ok(None),
            (Privacy::Private, None) if original.is_none() && Self::declares(&site.body.statements, syntax.name()) => {
                return Ok(None);
            }
            (Privacy::Last | Privacy::Linear(_), Some(depth)) => Privacy::Counter(depth),
            (_, Some(_)) => return Err(loop_variable(syntax)),
            (privacy, None) => privacy,
        };
        Ok(Some(Private { item: self.variable(syntax)?, clause, privacy, copy: None, heap: None }))
    }

    pub(super) fn share(&mut self, items: &'a [ListItem], site: &Site<'a>, all: &mut Clauses<'a>) {
        for item in items {
            let outcome = site.loop_of(item).map_or_else(|| self.storage(item), |_| Err(loop_variable(item)));
            all.shared.extend(self.errors.keep(outcome));
            // Its first value may be there only because a construct cannot initialise a variable.
            all.shared.last().inspect(|it| self.model.variables[it.place.variable.0].is_privatised = true);
        }
    }

    /// Declares the copies that the body needs, and has its names lead to them.
    pub(super) fn declare_copies(&mut self, privates: &mut [Private<'a>], form: Form, body: &Block) {
        let is_own = matches!(form, Form::For | Form::Simd | Form::Single | Form::Task | Form::TaskLoop)
            || matches!(self.within, Within::OneThread | Within::Loop | Within::Block(_) | Within::Function);
        for private in privates {
            // A combined construct has given the item to its outer part as well.
            private.item =
                Item { id: Id::fresh(), place: self.through_copies(private.item.place.clone()), ..private.item };
            let original = &self.model[private.item.place.variable];
            let uninitialised = original.uninitialised.clone().filter(|_| matches!(private.privacy, Privacy::Private));
            let is_needed = match private.privacy {
                Privacy::Private | Privacy::First if uninitialised.is_some() || private.heap.is_some() => true,
                // Only here could the body change the original in a way that does not show, and still compile.
                Privacy::Private | Privacy::First if original.is_mut && is_own && original.holds == Holds::Unknown => {
                    true
                }
                Privacy::Private | Privacy::First => form != Form::Target && self.may_change(body, private.item.syntax),
                Privacy::Last | Privacy::LastAssigned | Privacy::Linear(_) | Privacy::Reduction(_) => true,
                Privacy::Counter(_) => false,
            };
            if is_needed {
                let shows = if private.item.place.is_variable() { original.shows } else { super::Shows::Nothing };
                let fresh = Variable::new(private.item.place.name.clone(), Origin::Copy);
                let copy = self.add(Variable { is_mut: true, shows, uninitialised, ..fresh });
                self.copies.push((private.item.place.clone(), copy));
                private.copy = Some(copy);
            }
        }
    }

    /// By spelling, since this decides what the names in `body` will stand for.
    pub(super) fn may_change(&self, body: &Block, item: &ListItem) -> bool {
        all_within(&body.statements).into_iter().any(|expr| match &expr.kind {
            Kind::Path(_) => expr.as_name() == Some(item.name()) && self.model.intent(expr) != Intent::Read,
            Kind::Directive(Some(inner), _) => inner.clauses.iter().any(|(_, clause)| match clause {
                Clause::LastPrivate(results)
                | Clause::LastAssigned(results)
                | Clause::Linear(results, _)
                | Clause::Reduction(_, results) => results.iter().any(|result| result.name() == item.name()),
                _ => false,
            }),
            Kind::Macro(invocation) => {
                invocation.standard_name().is_none()
                    && self.scope.find(item.name()).is_some_and(|found| self.model[found.variable].is_mut)
                    && expr.all().iter().any(|inner| inner.as_name() == Some(item.name()))
            }
            _ => false,
        })
    }
}

fn loop_variable(item: &ListItem) -> syn::Error {
    item.error("this is the loop's own variable, which can only be `private` or `lastprivate`; leave it out here")
}

fn add<'a>(private: Private<'a>, all: &mut Vec<Private<'a>>) -> Result<()> {
    let Some(earlier) = all.iter_mut().find(|earlier| earlier.item.place == private.item.place) else {
        all.push(private);
        return Ok(());
    };
    match (&earlier.privacy, &private.privacy) {
        (Privacy::First, last @ (Privacy::Last | Privacy::LastAssigned))
        | (last @ (Privacy::Last | Privacy::LastAssigned), Privacy::First) => {
            earlier.privacy = last.clone();
            Ok(())
        }
        _ => Err(private.item.error("it stands in two data-sharing clauses")),
    }
}
