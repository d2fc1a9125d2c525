//! Indices that a function or a macro gives, whose affine forms the host can find by trying them.

use std::collections::{BTreeMap, HashSet};

use syn::Type;

use super::collector::Collector;
use super::{Access, Affine, Analysis, Axis, Level, LoopSite, Polynomial, Term, axes_in};
use crate::check::{Holds, Intent, VariableId};
use crate::parse::Input;
use crate::parse::tree::{Expr, Id, Kind, Statement};
use crate::plan::arithmetic::routine;
use crate::plan::races::{is_alone, levels_needed};

/// The most loops that a call's arguments may depend on.
pub const MOST_LOOPS: usize = 4;

pub struct Guess<'a> {
    pub call: &'a Expr,
    /// All that are around it, outermost first.
    pub loops: Vec<GuessedLoop<'a>>,
    /// The body's `let`s that the call and the loops' ranges need.
    pub lets: BTreeMap<VariableId, Definition<'a>>,
    /// The places from outside that the call is given, each with whether only its length is.
    pub inputs: Vec<(&'a Expr, bool)>,
    /// What tells it from other calls: the function, and the arguments.
    key: (String, Vec<Polynomial>),
}

pub struct GuessedLoop<'a> {
    /// `None` for one of the construct's own, whose depth is its axis.
    pub range: Option<&'a Expr>,
    pub axis: usize,
    /// Its variable, if the call depends on that.
    pub counter: Option<VariableId>,
}

#[derive(Clone, Copy)]
pub struct Definition<'a> {
    pub written: Option<&'a Type>,
    pub value: &'a Expr,
}

impl Guess<'_> {
    /// The axes that it depends on, outermost first.
    pub fn axes(&self) -> Vec<usize> {
        self.loops.iter().filter(|each| each.counter.is_some()).map(|each| each.axis).collect()
    }
}

impl Analysis<'_> {
    /// The calls in the indices of the variables that some write needs a guess for.
    pub fn calls_to_guess(&self, is_exempt: impl Fn(&Access) -> bool) -> HashSet<Id> {
        let needs_one = |it: &&Access| {
            it.intent == Intent::Write
                && it.is_indexed()
                && !is_alone(it)
                && !is_exempt(it)
                && levels_needed(it).is_none()
        };
        let places: Vec<_> = self.accesses.iter().filter(needs_one).map(|it| &it.place).collect();
        let obstacles = self.accesses.iter().filter(|it| places.contains(&&it.place)).filter_map(|it| it.obstacle);
        obstacles
            .filter(|it| matches!(it.kind, Kind::Call(..) | Kind::Method { .. } | Kind::Macro(_)))
            .map(|it| it.id)
            .collect()
    }

    pub fn may_be_method(&self, polynomial: &Polynomial) -> bool {
        polynomial.terms().any(|term| matches!(self.terms[term], Term::Length(_) | Term::Derived(..)))
    }

    /// The same, but only of a `len`, a `min`, a quotient or the like whose receiver's type does not show.
    pub fn may_call_the_user(&self, polynomial: &Polynomial) -> bool {
        let is_untyped = |term| self.untyped_terms.contains(&term);
        polynomial.terms().any(|term| match &self.terms[term] {
            Term::Length(_) | Term::League { is_length: true, .. } => is_untyped(term),
            Term::Derived(_, receiver, other, _) => {
                receiver.terms().any(is_untyped) || [receiver, other].into_iter().any(|it| self.may_call_the_user(it))
            }
            _ => false,
        })
    }

    pub fn is_guessed(&self, polynomial: &Polynomial) -> bool {
        polynomial.terms().any(|term| matches!(self.terms[term], Term::Guessed { .. }))
    }
}

impl<'a> Collector<'a, '_> {
    /// The form of a call whose arguments are affine, with terms that a launch fills in.
    pub(super) fn guess(&mut self, call: &'a Expr) -> Option<Affine> {
        let (name, arguments) = match &call.kind {
            Kind::Call(function, arguments) if self.is_function(function) => {
                (function.text(), arguments.iter().collect())
            }
            Kind::Method { receiver, name, turbofish, arguments } if self.outer_place(receiver).is_some() => {
                (format!(".{name}{turbofish}"), [&**receiver].into_iter().chain(arguments).collect())
            }
            Kind::Macro(it) if it.standard_name().is_none() && matches!(it.input, Input::Arguments(_)) => {
                let named = it
                    .expressions()
                    .into_iter()
                    .filter(|part| !it.is_implicit(part) || self.model.variable(part).is_some());
                (format!("{}!", quote::ToTokens::to_token_stream(&it.path)), Vec::from_iter(named))
            }
            _ => return None,
        };
        if let Kind::Macro(it) = &call.kind
            && arguments.iter().any(|part| it.is_implicit(part) && self.outer_place(part).is_none())
        {
            return None;
        }
        let mut value = |argument: &'a Expr| match &argument.bare().kind {
            Kind::Borrow { is_exclusive: false, place, .. } | Kind::Deref(place) => self.affine(place),
            _ => self.affine(argument),
        };
        let values: Option<Vec<_>> = arguments.iter().map(|argument| Some(value(argument)?.polynomial)).collect();
        let key = (name, values?);
        let known = self.analysis.guesses.iter().position(|guess| guess.key == key);
        let guess = known.or_else(|| {
            let guess = self.plan_guess(call, &arguments, key)?;
            self.analysis.guesses.push(guess);
            Some(self.analysis.guesses.len() - 1)
        })?;
        let mut form = self.term(Term::Guessed { guess, axis: None }).polynomial;
        for axis in self.analysis.guesses[guess].axes() {
            form = form
                + self.term(Term::Guessed { guess, axis: Some(axis) }).polynomial.times(&Polynomial::axis(axis))?;
        }
        Some(Affine::of(form))
    }

    fn is_function(&self, callee: &Expr) -> bool {
        let is_closure = |it: VariableId| self.construct.is_outer(it) && self.model[it].holds == Holds::Callable;
        matches!(callee.kind, Kind::Path(_)) && self.model.variable(callee).is_none_or(is_closure)
    }

    /// `None` unless the host can make just the calls that the body will.
    fn plan_guess(
        &mut self,
        call: &'a Expr,
        arguments: &[&'a Expr],
        key: (String, Vec<Polynomial>),
    ) -> Option<Guess<'a>> {
        let has_own_names = self.blocks.iter().copied().flatten().any(|it| match it {
            Statement::Expr(Expr { kind: Kind::Macro(invocation), .. }, _) => invocation.may_interfere(),
            _ => matches!(it, Statement::Item(..)),
        });
        let (context, axes) = (&self.context, key.1.iter().fold(0, |mask, it| mask | it.axes()));
        let is_certain = context.doubt.is_none() && context.bounds.is_empty() && !self.is_in_unsafe;
        if !is_certain
            || has_own_names
            || self.level == Level::Team
            || !(1..=MOST_LOOPS as u32).contains(&axes.count_ones())
        {
            return None;
        }
        let mut loops = Vec::new();
        for axis in axes_in(context.enclosing) {
            let (range, counter) = match self.analysis.axes.get(axis)? {
                Axis::Own { .. } | Axis::Opaque(_) => {
                    (None, self.construct.nest.as_ref()?.loops.get(axis)?.counter.map(|it| it.variable))
                }
                Axis::Between { .. } => {
                    let each = self.analysis.inner_loops.iter().rev().find(|each| each.axis == axis)?;
                    let is_fixed = matches!(each.at, LoopSite::For(_)) && each.start.polynomial.axes() == 0;
                    each.written.filter(|_| is_fixed).map(|(variable, range)| (Some(range), Some(variable)))?
                }
                Axis::Guarded { .. } => return None,
            };
            loops.push(GuessedLoop { range, axis, counter: counter.filter(|_| axes >> axis & 1 == 1) });
        }
        loops.sort_by_key(
            |each| if let Axis::Between { depth, .. } = self.analysis.axes[each.axis] { depth } else { 0 },
        );
        let mut guess = Guess { call, loops, lets: BTreeMap::new(), inputs: Vec::new(), key };
        let ranges: Vec<_> = guess.loops.iter().filter_map(|each| each.range).collect();
        arguments.iter().chain(&ranges).try_for_each(|part| self.gather(part, &mut guess))?;
        Some(guess)
    }

    /// Notes what it takes to evaluate `expr` on the host.
    fn gather(&self, expr: &'a Expr, guess: &mut Guess<'a>) -> Option<()> {
        match (&expr.bare().kind, self.model.variable(expr)) {
            _ if routine(expr).is_some() => return None,
            _ if self.outer_place(expr).is_some() => guess.inputs.push((expr, false)),
            (Kind::Method { receiver, name, .. }, _) if name == "len" && self.outer_place(receiver).is_some() => {
                guess.inputs.push((receiver, true));
            }
            (_, Some(variable)) if guess.loops.iter().any(|each| each.counter == Some(variable)) => {}
            (_, Some(variable)) => {
                let definition = *self.definitions.get(&variable)?;
                if guess.lets.insert(variable, definition).is_none() {
                    self.gather(definition.value, guess)?;
                }
            }
            // Its own names would be the function's variables, and not those of the body.
            (Kind::Macro(_), None) => return None,
            (_, None) => expr.bare().children().into_iter().try_for_each(|part| self.gather(part, guess))?,
        }
        Some(())
    }
}
