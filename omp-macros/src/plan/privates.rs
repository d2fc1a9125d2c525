//! How a construct keeps its private copies, and hands over its results.

use super::Planner;
use crate::check::{
    Construct, Form, Item, LocalReduction, Model, Privacy, Private, Reduction, Role, Shows, Update, VariableId,
    assigned,
};
use crate::parse::Operator;
use crate::parse::tree::{Id, Kind, Operation, all_within};

#[derive(Default)]
pub struct Privates<'a> {
    /// What lasts for one thread, or for one team, through all its iterations.
    pub copies: Vec<(&'a Private<'a>, VariableId)>,
    /// What the threads' partial results hold, in order.
    pub results: Vec<Outcome<'a>>,
    /// The reductions for which each thread has a slice in device memory.
    pub sections: Vec<Outcome<'a>>,
    /// What gets the value of a counter after its loop, with the loop's depth.
    pub counters: Vec<(&'a Item<'a>, usize)>,
}

/// A value that the construct's iterations leave in a variable.
pub struct Outcome<'a> {
    pub item: &'a Item<'a>,
    pub copy: VariableId,
    /// `None` for the last iteration's value.
    pub combination: Option<Combination<'a>>,
    /// With these, only an iteration that makes one of them counts.
    pub assignments: Option<Vec<Id>>,
}

#[derive(Clone, Copy)]
pub struct Combination<'a> {
    pub operator: &'a Operator,
    pub local: Option<&'a LocalReduction<'a>>,
    /// The levels of arrays around what the operator acts on.
    pub levels: usize,
    pub is_compound: bool,
    pub scans: bool,
    /// Whether the body does more with it than apply the operator.
    pub is_observed: bool,
    pub overflow: Overflow,
}

/// A partial sum of integers can overflow where the serial sum does not.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Overflow {
    /// The arithmetic is as it was written.
    Checked,
    Wraps,
    WrapsIfSigned,
    /// It wraps, and a tally beside it tells whether the total has overflowed. With the copy of the
    /// reduction around it, if that takes the total over.
    Tallied(Option<VariableId>),
}

/// An update that may wrap. If it is tallied, that names the copy whose tally it goes to.
pub type WrappingUpdate<'a> = (&'a Update<'a>, Overflow);

impl Combination<'_> {
    /// Whether its first partial result needs the original's value, and not only its type.
    pub fn needs_value(self) -> bool {
        self.scans || !matches!(self.operator, Operator::Add | Operator::Mul | Operator::BitXor)
    }
}

/// Whether one of a launch's reductions is over a slice.
pub fn needs_device_memory(launch: &Construct, model: &Model) -> bool {
    launch.clauses.privates.iter().any(|private| is_over_slice(launch, private, model))
}

fn is_over_slice(construct: &Construct, private @ Private { item, .. }: &Private, model: &Model) -> bool {
    let is_short =
        item.place.is_variable() && model[item.place.variable].shows == Shows::ShortArray && item.syntax.is_whole();
    let is_flat = construct.role == Role::Launch
        && matches!(construct.form, Form::TeamsDistributeParallelFor | Form::ParallelFor);
    is_flat && !is_short && private.reduction().is_some_and(|it| levels(it, item) > 0 && !it.how.scans)
}

fn levels(reduction: &Reduction, item: &Item) -> usize {
    let takes_all = matches!(reduction.how.operator, Operator::Declared(_)) && item.syntax.section.is_empty();
    if takes_all { 0 } else { reduction.levels }
}

impl<'a> Planner<'a, '_> {
    /// A launch from the host `has_memory` for each thread's slice. One in a staged region asks for it only at need.
    pub(super) fn privates(&mut self, construct: &'a Construct<'a>, has_memory: bool) -> Privates<'a> {
        let (mut privates, model) = (Privates::default(), self.model);
        let needs_memory = |item: &Item| {
            let shows = model[item.place.variable].shows;
            !item.syntax.is_whole() || !item.place.is_variable() || matches!(shows, Shows::Slice | Shows::Array)
        };
        // The elements outside a section keep the identity, and so all of an array can be reduced in its place.
        let is_array = |item: &Item| {
            item.place.is_variable() && matches!(model[item.place.variable].shows, Shows::ShortArray | Shows::Array)
        };
        for private @ Private { item, privacy, copy, .. } in &construct.clauses.privates {
            match (privacy, *copy) {
                (Privacy::Counter(depth), _) => privates.counters.push((item, *depth)),
                (_, None) => {}
                (Privacy::Private | Privacy::First, Some(copy)) => privates.copies.push((private, copy)),
                (Privacy::Last | Privacy::LastAssigned | Privacy::Linear(_), Some(_)) if construct.works_in_place() => {
                }
                (Privacy::Last | Privacy::LastAssigned | Privacy::Linear(_), Some(copy)) => {
                    let assignments =
                        matches!(privacy, Privacy::LastAssigned).then(|| self.assignments(construct, copy));
                    privates.copies.push((private, copy));
                    privates.results.push(Outcome { item, copy, combination: None, assignments });
                }
                (Privacy::Reduction(reduction), Some(copy)) => {
                    let combination = self.combination(construct, private, reduction);
                    if construct.works_in_place() {
                    } else if is_over_slice(construct, private, self.model) && (has_memory || needs_memory(item)) {
                        if let Some(used) = combination.local.and_then(|local| local.uses().next()) {
                            let problem = format!("a reduction over a slice cannot use the variable `{}`", used.name());
                            self.errors.push(item.error(format!("{problem}; name a function or a constant instead")));
                        }
                        let combination = Combination { levels: combination.levels - 1, ..combination };
                        privates.sections.push(Outcome {
                            item,
                            copy,
                            combination: Some(combination),
                            assignments: None,
                        });
                    } else if item.syntax.is_whole() || is_array(item) {
                        privates.results.push(Outcome {
                            item,
                            copy,
                            combination: Some(combination),
                            assignments: None,
                        });
                    } else {
                        let advice = "only a combined `teams distribute parallel for` without `inscan` takes a section";
                        self.errors.push(item.error(format!("here a reduction takes a whole array; {advice}")));
                    }
                }
            }
        }
        privates
    }

    fn assignments(&self, construct: &Construct<'a>, copy: VariableId) -> Vec<Id> {
        let is_copy = |place| self.model.leading_place(place).is_some_and(|place| place.variable == copy);
        let exprs = all_within(construct.statements(self.model)).into_iter();
        exprs
            .filter(|it| matches!(&it.kind, Kind::Assign(to, ..) if assigned(to).into_iter().any(is_copy)))
            .map(|it| it.id)
            .collect()
    }

    fn combination(
        &mut self,
        construct: &'a Construct<'a>,
        private: &'a Private<'a>,
        reduction: &'a Reduction<'a>,
    ) -> Combination<'a> {
        // The reductions that hand this one's result on, from itself outwards, without those that have no copies.
        let outwards = std::iter::successors(Some((construct, private)), |&(construct, private)| {
            self.outer_reduction(construct, private)
        });
        let chain: Vec<_> = outwards.filter(|(construct, _)| !construct.works_in_place()).collect();
        let overflow =
            chain.last().map_or(Overflow::Checked, |&(construct, private)| self.overflow(construct, private));
        let copy = |depth: usize| chain.get(depth).and_then(|(_, private)| private.copy);
        let (overflow, of_updates) = match overflow {
            Overflow::Tallied(_) => (Overflow::Tallied(copy(1)), Overflow::Tallied(copy(0))),
            other => (other, other),
        };
        if overflow != Overflow::Checked {
            self.plan.updates.extend(reduction.updates.iter().map(|update| (update.id, (update, of_updates))));
        }
        let &Reduction { how, is_compound, is_observed, .. } = reduction;
        let levels = levels(reduction, &private.item);
        Combination {
            operator: &how.operator,
            local: reduction.local.as_ref(),
            levels,
            is_compound,
            scans: how.scans,
            is_observed,
            overflow,
        }
    }

    /// The reduction whose copy is this one's original.
    fn outer_reduction(
        &self,
        construct: &Construct,
        private: &Private,
    ) -> Option<(&'a Construct<'a>, &'a Private<'a>)> {
        let mut around =
            self.model.enclosing(construct.parent).flat_map(|it| it.clauses.privates.iter().map(move |p| (it, p)));
        let operator = |private: &Private| private.reduction().map(|it| it.how.operator.text());
        around.find(|(_, outer)| {
            private.item.place.is_variable()
                && outer.copy == Some(private.item.place.variable)
                && operator(outer) == operator(private)
        })
    }

    /// For an outermost reduction and all that feed it.
    fn overflow(&self, construct: &'a Construct<'a>, root: &'a Private<'a>) -> Overflow {
        let mut family = vec![root];
        for inner in self.model.constructs_in(construct) {
            let feeds = |it: &&Private| {
                self.outer_reduction(inner, it)
                    .is_some_and(|(_, outer)| family.iter().any(|known| known.copy == outer.copy))
            };
            family.extend(inner.clauses.privates.iter().filter(feeds).collect::<Vec<_>>());
        }
        let any = |test: fn(&Reduction) -> bool| family.iter().filter_map(|private| private.reduction()).any(test);
        if any(|it| !matches!(it.how.operator, Operator::Add | Operator::Mul)) {
            Overflow::Checked
        } else if any(|it| it.wraps) {
            Overflow::Wraps
        } else if !any(|it| it.levels > 0 || it.how.scans || it.has_other_writes) {
            Overflow::Tallied(None)
        } else if any(|it| it.updates.iter().flat_map(|update| &update.steps).any(|(step, _)| *step == Operation::Sub))
        {
            Overflow::Wraps
        } else {
            Overflow::WrapsIfSigned
        }
    }
}
