//! The third stage: decides each variable's sharing and mapping, each access with its index form,
//! and each launch.
//!
//! A [`Plan`] is plain data, and [prints](display) as text. The errors here are those that depend on
//! such decisions: races, and variables that cannot get to where they are used.

pub mod access;
pub mod arithmetic;
pub mod captures;
pub mod claims;
#[cfg(test)]
pub mod display;
pub mod foreign;
pub mod handover;
pub mod hoist;
pub mod launch;
pub mod lists;
pub mod mapping;
pub mod overlap;
pub mod privates;
pub mod proof;
pub mod races;
pub mod region;
pub mod replicas;
mod scalars;
pub mod sequence;
mod simd;
pub mod stores;
pub mod tasks;
pub mod team;
pub mod uniform;

use std::collections::{BTreeMap, BTreeSet, HashMap};

use launch::Launch;
use lists::{Entry, List};
use mapping::Mapping;
use privates::{Privates, WrappingUpdate};
use region::Region;
use sequence::Sequences;
use syn::{Ident, ReturnType};
use tasks::{Guard, GuardSite};
use team::{Parallel, Step};
use uniform::TypeTest;

use crate::check::{Construct, ConstructId, Form, Item, Model, Role, VariableId};
use crate::errors::Errors;
use crate::parse::Operator;
use crate::parse::tree::{Id, Statement};

#[derive(Default)]
pub struct Plan<'a> {
    pub lowerings: Lowerings<'a>,
    /// By expression: when each of a team's threads may evaluate it. Without an entry only the first may.
    pub uniform: HashMap<Id, Vec<TypeTest<'a>>>,
    /// By assignment.
    pub updates: HashMap<Id, WrappingUpdate<'a>>,
    pub guards: HashMap<GuardSite, Guard<'a>>,
    /// What a directive that waits for tasks writes then.
    pub waits: HashMap<ConstructId, Vec<List<'a>>>,
    /// By statement: the guards that end before it, in order.
    pub releases: HashMap<Id, Vec<GuardSite>>,
    /// By statement of the host's: the items that it writes, and that must get their tasks' results before.
    pub overwritten: HashMap<Id, Vec<List<'a>>>,
    /// The variables whose own bytes `enter data` may map, so that their scopes must end that.
    pub entered: BTreeSet<VariableId>,
    pub sequences: Sequences<'a>,
}

pub type Lowerings<'a> = BTreeMap<ConstructId, Lowering<'a>>;

/// What becomes of a construct.
pub enum Lowering<'a> {
    Region(Box<Region<'a>>),
    /// `target data`: its items, their list at its start, and the guard that ends it.
    Data(Vec<Entry<'a>>, List<'a>, Guard<'a>),
    /// A stand-alone data directive.
    Move(Vec<Entry<'a>>, List<'a>),
    Interop,
    TaskGroup,
    TaskWait,
    DepObj,
    Launch(Box<Launch<'a>>),
    Distribute(Privates<'a>, Vec<Step<'a>>),
    Parallel(Box<Parallel<'a>>),
    /// A loop that a block's threads share, or that one thread runs by the numbers of its items.
    For(Privates<'a>),
    /// `single` or `masked`.
    OneOfTheThreads(Privates<'a>),
    Scope(Privates<'a>),
    Barrier,
    /// The present thread runs it as it is written, with lanes for these variables.
    Alone(Privates<'a>, Vec<(&'a Item<'a>, &'a Operator)>),
    Critical,
    Atomic,
    Flush,
    /// One thread's running total is the prefix, and a parallel loop is parted here.
    Scan,
}

/// What a plan needs to know of the function.
#[derive(Clone, Copy)]
pub struct Function<'f> {
    pub returns: &'f ReturnType,
    /// The constants that an item in it could not use, or `None` if there may be unseen ones.
    pub generic_constants: Option<&'f [Ident]>,
}

struct Planner<'a, 'e> {
    model: &'a Model<'a>,
    function: Function<'e>,
    plan: Plan<'a>,
    errors: &'e mut Errors,
}

pub fn function<'a>(model: &'a Model<'a>, body: &'a [Statement], function: Function, errors: &mut Errors) -> Plan<'a> {
    let mut planner = Planner { model, function, plan: Plan::default(), errors };
    // One of the host's launches takes what the directives in it turn out to need.
    let (on_host, others): (Vec<_>, Vec<_>) =
        model.constructs().iter().partition(|it| it.is_on_host && it.role == Role::Launch);
    for construct in others.into_iter().chain(on_host.into_iter().rev()) {
        let lowering = planner.lowering(construct);
        planner.plan.lowerings.extend(lowering.map(|lowering| (construct.id, lowering)));
    }
    if planner.errors.is_empty() && model.constructs().iter().any(|construct| construct.clauses.task.is_deferred) {
        planner.place_guards(body);
    }
    if planner.errors.is_empty() {
        planner.plan.sequences = sequence::find(model, &planner.plan.lowerings, body);
    }
    planner.plan
}

impl<'a> Planner<'a, '_> {
    /// `None` for one that has an error, or that is planned with the construct around it.
    #[deny(clippy::wildcard_enum_match_arm)]
    fn lowering(&mut self, construct: &'a Construct<'a>) -> Option<Lowering<'a>> {
        let (model, entries) = (self.model, Entry::all(&construct.clauses.data.maps));
        Some(match (construct.form, construct.role) {
            (Form::Target, _) => Lowering::Region(Box::new(self.region(construct)?)),
            _ if construct.is_faulty => return None,
            (_, Role::Launch) if construct.is_on_host => {
                Lowering::Launch(Box::new(self.launch(construct, &mut Mapping::in_place(model))))
            }
            (_, Role::Launch | Role::InTeam)
            | (
                Form::Teams
                | Form::Bare
                | Form::TeamsDistribute
                | Form::TeamsDistributeParallelFor
                | Form::Distribute
                | Form::DistributeParallelFor,
                _,
            ) => return None,
            (Form::TargetData, _) => {
                let (enter, exit) = (List::reading(&entries, model), List::returning(&entries, model));
                Lowering::Data(entries, enter, Guard::new(vec![exit], model))
            }
            (Form::EnterData | Form::ExitData | Form::Update, _) => {
                let variables = entries.iter().map(|entry| entry.place.variable);
                let is_entered =
                    |&variable: &VariableId| construct.form == Form::EnterData && !model[variable].is_reference();
                self.plan.entered.extend(variables.filter(is_entered));
                let list = List::whole(&entries, model);
                Lowering::Move(entries, list)
            }
            (Form::Interop, _) => Lowering::Interop,
            (Form::TaskGroup, Role::Host) => Lowering::TaskGroup,
            (Form::DepObj, _) => Lowering::DepObj,
            (Form::TaskWait, _) => Lowering::TaskWait,
            (Form::Critical, _) => Lowering::Critical,
            (Form::Atomic, _) => Lowering::Atomic,
            (Form::Flush, _) => Lowering::Flush,
            (Form::Scan, _) => Lowering::Scan,
            (
                Form::Parallel
                | Form::ParallelFor
                | Form::For
                | Form::Simd
                | Form::Single
                | Form::Masked
                | Form::Scope
                | Form::TaskLoop
                | Form::Barrier,
                _,
            ) if construct.works_in_place() => {
                Lowering::Alone(self.privates(construct, false), simd::lanes(construct, model))
            }
            (Form::Task | Form::TaskGroup | Form::Section | Form::Cancel, _) => {
                Lowering::Alone(self.privates(construct, false), Vec::new())
            }
            (Form::ParallelFor | Form::For | Form::Simd | Form::TaskLoop, _) => {
                Lowering::For(self.privates(construct, false))
            }
            (Form::Scope, _) => Lowering::Scope(self.privates(construct, false)),
            (Form::Parallel | Form::Single | Form::Masked, _) => {
                Lowering::OneOfTheThreads(self.privates(construct, false))
            }
            (Form::Barrier, _) => Lowering::Barrier,
        })
    }
}
