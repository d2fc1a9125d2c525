//! Checks each clause, and files it with those that are lowered together.
//!
//! The match here has no default arm, and each lowering takes its group apart without `..`. So the
//! compiler names both places when a clause is added.
#![deny(clippy::wildcard_enum_match_arm)]

use std::fmt::Display;

use proc_macro2::Span;
use quote::ToTokens;
use syn::{Error, Result};

use super::resolve::Checker;
use super::{Intent, Origin, Place, Privacy, Private, Role, Variable, VariableId};
use crate::parse::tree::{Expr, Id};
use crate::parse::words::is_capitalised;
use crate::parse::{
    Action, Allocator, AtomicAccess, Behaviour, Binding, Category, Clause, Dependence, Directive, Division, Entry,
    Hint, Leaf, ListItem, Listed, MapClause, MapType, MemoryOrder, Prefix, Reducing, Schedule, Sharing,
};

/// A list item, with the place that it names.
#[derive(Clone)]
pub struct Item<'a> {
    pub id: Id,
    pub place: Place,
    pub syntax: &'a ListItem,
}

#[derive(Clone)]
pub struct Map<'a> {
    pub item: Item<'a>,
    pub kind: MapType,
    /// Whether the type was written, not implied.
    pub explicit: bool,
    pub always: bool,
    pub present: bool,
    pub mapper: Option<&'a syn::Ident>,
}

#[derive(Clone, Default)]
pub struct Clauses<'a> {
    pub device: DeviceChoice<'a>,
    pub data: DataClauses<'a>,
    pub task: TaskClauses<'a>,
    pub sizes: Sizes<'a>,
    pub threads: Threads<'a>,
    pub distribution: Distribution<'a>,
    pub privates: Vec<Private<'a>>,
    pub shared: Vec<Item<'a>>,
    pub default: Option<Sharing>,
    /// The items of `copyprivate`.
    pub broadcast: Vec<Item<'a>>,
    pub binding: Option<Binding>,
    /// The event of `detach`; or the object of `depobj`, and what `update` or `destroy` does to it.
    pub object: Option<&'a Expr>,
    pub renewal: Option<Option<Dependence>>,
    /// The `allocate` clauses, which apply to some of those.
    pub allocations: Vec<(Option<&'a Allocator>, Option<&'a Expr>, Item<'a>)>,
    /// The items of `ompx_checked`.
    pub checked: Vec<Item<'a>>,
    /// Each `unsafe(ompx_disjoint(..))`.
    pub promises: Vec<(Span, Vec<Item<'a>>)>,
    pub entry: Option<(Span, &'a Entry)>,
    pub interop: Vec<(Action, &'a Expr)>,
    pub prefixes: Vec<(Prefix, Vec<Item<'a>>)>,
    pub access: Option<AtomicAccess>,
    pub captures: bool,
    pub order: Option<MemoryOrder>,
    pub failure_order: Option<MemoryOrder>,
}

#[derive(Clone, Default)]
pub struct DeviceChoice<'a> {
    pub conditions: Vec<&'a Expr>,
    pub number: Option<&'a Expr>,
}

#[derive(Clone, Default)]
pub struct DataClauses<'a> {
    pub maps: Vec<Map<'a>>,
    pub defaults: Vec<(Behaviour, Option<Category>)>,
    pub on_device: Vec<Item<'a>>,
    pub use_device: Vec<Item<'a>>,
    pub allocators: Vec<&'a Listed>,
}

#[derive(Clone, Default)]
pub struct TaskClauses<'a> {
    pub is_deferred: bool,
    /// `None` is `omp_all_memory`.
    pub depends: Vec<(Dependence, Option<Item<'a>>)>,
    /// Those of `task_reduction` on a group, or of `in_reduction` on a task.
    pub reductions: Vec<(&'a Reducing, Item<'a>)>,
}

/// What holds for a whole launch.
#[derive(Clone, Default)]
pub struct Sizes<'a> {
    pub num_teams: Option<(Span, &'a [Expr])>,
    pub thread_limit: Option<(Span, &'a [Expr])>,
    pub team_memory: Option<&'a Expr>,
    pub contracts: bool,
    pub is_bare: bool,
}

/// Which of a team's threads take part.
#[derive(Clone, Default)]
pub struct Threads<'a> {
    pub conditions: Vec<&'a Expr>,
    pub number: Option<&'a Expr>,
    pub filter: Option<&'a Expr>,
    /// Values that are evaluated, and change nothing.
    pub hints: Vec<&'a Expr>,
    pub is_final: Option<&'a Expr>,
    /// The statics of `copyin`.
    pub copied_in: Vec<&'a ListItem>,
}

/// How work is shared out.
#[derive(Clone, Default)]
pub struct Distribution<'a> {
    pub schedule: Option<(Span, &'a Schedule)>,
    pub dist_schedule: Option<(Span, &'a Schedule)>,
    pub division: Option<&'a Division>,
    pub is_ordered: bool,
    pub nowait: bool,
    /// Whether those that share it are the teams that call the function.
    pub is_among_teams: bool,
}

impl<'a> Clauses<'a> {
    /// Those that the directive's own code names.
    pub fn items(&self) -> impl Iterator<Item = &Item<'a>> {
        let (Self { data, task, .. }, privates) = (self, self.privates.iter().map(|private| &private.item));
        let depends = task.depends.iter().filter_map(|(_, item)| item.as_ref());
        data.maps
            .iter()
            .map(|map| &map.item)
            .chain(&data.on_device)
            .chain(&data.use_device)
            .chain(depends)
            .chain(privates)
    }

    /// All that it evaluates.
    pub fn expressions(&self) -> impl Iterator<Item = &'a Expr> {
        let dimensions = self.items().flat_map(|item| item.syntax.section.iter().chain(&item.syntax.rows));
        (dimensions.flat_map(|dimension| [&dimension.range].into_iter().chain(&dimension.step)))
            .chain(self.device.conditions.iter().copied().chain(self.device.number))
            .chain(self.data.allocators.iter().filter_map(|listed| listed.as_custom()?.traits.as_ref()))
            .chain(self.sizes.expressions().chain(self.threads.expressions()).chain(self.distribution.expressions()))
            .chain(self.privates.iter().flat_map(Private::expressions))
            .chain(self.interop.iter().map(|&(_, object)| object).chain(self.object))
    }
}

impl Item<'_> {
    pub fn span(&self) -> Span {
        self.syntax.span()
    }

    pub fn error(&self, message: impl Display) -> Error {
        self.syntax.error(message)
    }
}

impl<'a> Sizes<'a> {
    /// Its own, and those of `target` that it lacks.
    pub fn or(self, target: &Self) -> Self {
        Self {
            num_teams: self.num_teams.or(target.num_teams),
            thread_limit: self.thread_limit.or(target.thread_limit),
            team_memory: self.team_memory.or(target.team_memory),
            contracts: self.contracts || target.contracts,
            is_bare: self.is_bare,
        }
    }

    pub fn expressions(&self) -> impl Iterator<Item = &'a Expr> + use<'a> {
        [self.num_teams, self.thread_limit].into_iter().flatten().flat_map(|(_, all)| all).chain(self.team_memory)
    }
}

impl<'a> Threads<'a> {
    pub fn expressions(&self) -> impl Iterator<Item = &'a Expr> {
        self.conditions
            .iter()
            .copied()
            .chain(self.number)
            .chain(self.filter)
            .chain(self.is_final)
            .chain(self.hints.iter().copied())
    }
}

impl<'a> Distribution<'a> {
    pub fn expressions(&self) -> impl Iterator<Item = &'a Expr> + use<'a> {
        let schedules = [self.schedule, self.dist_schedule].into_iter().flatten().map(|(_, schedule)| schedule);
        schedules.chain(self.division.map(|division| &division.size)).filter_map(Schedule::chunk)
    }
}

impl<'a> Checker<'a, '_> {
    /// `first` is the directive's first leaf, and `site` tells the data-sharing clauses what it stands on.
    pub fn file(
        &mut self,
        (span, clause): &'a (Span, Clause),
        first: Leaf,
        site: &super::privates::Site<'a>,
        all: &mut Clauses<'a>,
    ) {
        let span = *span;
        let is_for_host = [Leaf::Target, Leaf::Data, Leaf::EnterData, Leaf::ExitData, Leaf::Update].contains(&first);
        match clause {
            Clause::If(leaf, condition) if is_for_host && leaf.is_none_or(|leaf| leaf == first) => {
                all.device.conditions.push(self.argument(condition));
            }
            Clause::If(_, condition) => all.threads.conditions.push(self.argument(condition)),
            Clause::Device(number) => all.device.number = Some(self.argument(number)),
            Clause::Map(MapClause { kind, explicit, always, present, mapper, items }) => {
                let (kind, explicit, always, present, mapper) = (*kind, *explicit, *always, *present, mapper.as_ref());
                let maps = self.items(items, Self::storage).into_iter();
                if self.model.enclosing(self.parent).any(|outer| outer.role == Role::Launch) {
                    items.iter().flat_map(|item| &item.outermost).for_each(|section| _ = self.argument(section));
                }
                all.data.maps.extend(maps.map(|item| Map { item, kind, explicit, always, present, mapper }));
            }
            Clause::DefaultMap(behaviour, category) => {
                let covers = |earlier: &Option<_>| earlier.is_none() || category.is_none() || earlier == category;
                if all.data.defaults.iter().any(|(_, earlier)| covers(earlier)) {
                    self.errors.at(span, "an earlier `defaultmap` covers this category");
                }
                all.data.defaults.push((*behaviour, *category));
            }
            Clause::OnDevice(items) => all.data.on_device.extend(self.items(items, Self::variable)),
            Clause::UseDevice(items) => all.data.use_device.extend(self.items(items, Self::variable)),
            Clause::UsesAllocators(listed) => all.data.allocators.extend(listed),
            Clause::TeamMemory(bytes) => all.sizes.team_memory = Some(self.argument(bytes)),
            Clause::Contract => all.sizes.contracts = true,
            Clause::Bare => all.sizes.is_bare = true,
            Clause::NumTeams(extents) => all.sizes.num_teams = Some((span, self.arguments(extents))),
            Clause::ThreadLimit(extents) => all.sizes.thread_limit = Some((span, self.arguments(extents))),
            Clause::NumThreads(number) => all.threads.number = Some(self.argument(number)),
            Clause::Filter(thread) => all.threads.filter = Some(self.argument(thread)),
            Clause::Private(items) => self.privatise(span, items, || Privacy::Private, site, all),
            Clause::FirstPrivate(items) => self.privatise(span, items, || Privacy::First, site, all),
            Clause::LastPrivate(items) => self.privatise(span, items, || Privacy::Last, site, all),
            Clause::LastAssigned(items) => self.privatise(span, items, || Privacy::LastAssigned, site, all),
            Clause::Linear(items, step) => {
                let step = step.as_ref().map(|step| self.argument(step));
                self.privatise(span, items, || Privacy::Linear(step), site, all);
            }
            Clause::Reduction(how, items) => self.privatise(span, items, || Privacy::reduction(how), site, all),
            Clause::Shared(items) => self.share(items, site, all),
            Clause::Default(sharing) => all.default = Some(*sharing),
            Clause::CopyPrivate(items) => all.broadcast.extend(self.items(items, Self::variable)),
            Clause::CopyIn(items) if self.is_on_host() && first != Leaf::Target => all.threads.copied_in.extend(items),
            Clause::CopyIn(_) => {
                self.errors.at(span, "a target region has no `threadprivate` statics; use `firstprivate`")
            }
            Clause::Final(condition) => all.threads.is_final = Some(self.argument(condition)),
            Clause::Prefix(prefix, items) => all.prefixes.push((*prefix, self.items(items, Self::variable))),
            Clause::Allocate(allocator, alignment, items) => {
                let allocator = allocator.as_ref().map(|allocator| self.allocator(allocator));
                let items = self.items(items, Self::variable).into_iter();
                all.allocations.extend(items.map(|item| (allocator, alignment.as_ref(), item)));
            }
            // The first two stand on a `let`, and the third has chosen the loops of `site`.
            Clause::Allocator(_) | Clause::Align(_) | Clause::Collapse(_) => {}
            Clause::Schedule(schedule) => all.distribution.schedule = Some((span, self.schedule(schedule))),
            Clause::DistSchedule(schedule) => all.distribution.dist_schedule = Some((span, self.schedule(schedule))),
            Clause::Bind(binding) => all.binding = Some(*binding),
            Clause::Ordered { has_doacross: _ } => all.distribution.is_ordered = true,
            Clause::Division(division) => {
                self.schedule(&division.size);
                all.distribution.division = Some(division);
            }
            Clause::Hint(Hint::Value(value)) => all.threads.hints.push(self.argument(value)),
            Clause::Hint(Hint::Items(items)) => _ = self.items(items, Self::storage),
            // The form of the statement, or of the directive, shows the first three.
            Clause::Compare | Clause::Doacross | Clause::InLanes | Clause::Hint(Hint::Word) => {}
            Clause::Nowait if is_for_host => all.task.is_deferred = true,
            Clause::Nowait => all.distribution.nowait = true,
            Clause::Depend(dependence, items) => {
                for item in items {
                    let item = (!item.is_all_memory()).then(|| self.storage(item)).transpose();
                    all.task.depends.extend(self.errors.keep(item).map(|item| (*dependence, item)));
                }
            }
            Clause::Object(object) => {
                all.object = Some(self.argument(object));
                self.model.intents.insert(object.root().id, Intent::Write);
                self.model.variable(object).inspect(|it| self.model.variables[it.0].is_privatised = true);
            }
            Clause::Renew(dependence) => all.renewal = Some(*dependence),
            // The loop's tasks run one after another, or combine their copies at its end.
            Clause::InReduction(how, items) if first == Leaf::TaskLoop => {
                self.privatise(span, items, || Privacy::reduction(how), site, all);
            }
            Clause::TaskReduction(how, items) | Clause::InReduction(how, items) => {
                all.task.reductions.extend(self.items(items, Self::variable).into_iter().map(|item| (how, item)));
            }
            Clause::Checked(items) => all.checked.extend(self.items(items, Self::variable)),
            Clause::Disjoint(items) => all.promises.push((span, self.items(items, Self::variable))),
            Clause::Entry(entry) => {
                self.argument(&entry.module);
                self.arguments(entry.arguments.as_deref().unwrap_or_default());
                if all.entry.replace((span, entry)).is_some() {
                    self.errors.at(span, "a function has one entry");
                }
            }
            Clause::Interop(action, object) => {
                all.interop.push((*action, self.argument(object)));
                self.model.intents.extend((!matches!(action, Action::Use)).then(|| (object.root().id, Intent::Write)));
            }
            Clause::Access(access) => all.access = Some(*access),
            Clause::Capture => all.captures = true,
            Clause::Order(order) => all.order = Some(*order),
            Clause::Fail(order) => all.failure_order = Some(*order),
        }
    }

    fn arguments(&mut self, exprs: &'a [Expr]) -> &'a [Expr] {
        exprs.iter().for_each(|expr| _ = self.argument(expr));
        exprs
    }

    fn schedule(&mut self, schedule: &'a Schedule) -> &'a Schedule {
        schedule.chunk().map(|chunk| self.argument(chunk));
        schedule
    }

    fn items(&mut self, items: &'a [ListItem], find: fn(&mut Self, &'a ListItem) -> Result<Item<'a>>) -> Vec<Item<'a>> {
        let found = |item| {
            let item = find(self, item);
            self.errors.keep(item)
        };
        items.iter().filter_map(found).collect()
    }

    /// An item that must lie in a variable.
    pub fn variable(&mut self, item: &'a ListItem) -> Result<Item<'a>> {
        let variable = self.variable_named(item.name())?;
        Ok(self.item_in(variable, item))
    }

    /// An item that may also lie in a static, which goes by Rust's naming convention.
    pub fn storage(&mut self, item: &'a ListItem) -> Result<Item<'a>> {
        if item.alias.is_some() && self.scope.find(item.name()).is_none() {
            return Err(item.error(
                "only a directive inside an `#[offload]` function takes a part of an element; bind it with `let`",
            ));
        }
        let is_variable = item.path.get_ident().is_some_and(|name| self.scope.find(name).is_some());
        let origin = match is_capitalised(item.name()) {
            true if !is_variable => Origin::Static(item.path.clone()),
            false if !self.knows_variables => Origin::Unseen,
            _ => return self.variable(item),
        };
        let spelling = |origin: &Origin| {
            if let Origin::Static(path) = origin { Some(path.to_token_stream().to_string()) } else { None }
        };
        let is_same = |known: &Variable| {
            matches!(known.origin, Origin::Static(_) | Origin::Unseen)
                && known.name == *item.name()
                && spelling(&known.origin) == spelling(&origin)
        };
        let known = self.model.variables.iter().position(is_same).map(VariableId);
        let variable = known.unwrap_or_else(|| self.add(Variable::new(item.name().clone(), origin)));
        Ok(self.item_in(variable, item))
    }

    fn item_in(&mut self, variable: VariableId, item: &'a ListItem) -> Item<'a> {
        for dimension in item.section.iter().chain(&item.rows) {
            self.argument(&dimension.range);
            dimension.step.as_ref().map(|step| self.argument(step));
        }
        let place = Place { variable, name: item.name().clone(), members: item.members.clone() };
        Item { id: Id::fresh(), place: self.through_copies(place), syntax: item }
    }

    /// The rules that concern several data clauses together.
    pub fn check_data(&mut self, clauses: &mut Clauses<'a>, directive: &Directive) {
        let DataClauses { maps, on_device, .. } = &clauses.data;
        // As in C, that copies just the pointer to the section.
        let has_section = |it: &Private| {
            maps.iter().any(|map| map.item.place == it.item.place && !map.item.syntax.section.is_empty())
        };
        clauses.privates.retain(|private| !(matches!(private.privacy, Privacy::First) && has_section(private)));
        // On a combined directive the copies are those of its inner parts.
        let is_targets = |it: &&Private| it.is_only_a_copy() && directive.leaves.len() == 1;
        let copies = clauses.privates.iter().filter(is_targets).map(|it| &it.item).chain(on_device);
        for (index, map @ Map { item, .. }) in maps.iter().enumerate() {
            let mut earlier = maps[..index].iter().filter(|other| other.item.place == item.place);
            let is_reversed = |other: &Map| other.kind != map.kind && other.item.syntax.text == item.syntax.text;
            let problem = if copies.clone().any(|copy| copy.place == item.place) {
                "it cannot be both mapped and private or a device address"
            } else if earlier.clone().any(|other| other.mapper != map.mapper) {
                "it is mapped twice, with different mappers"
            } else if directive.has(Leaf::Update) && earlier.any(is_reversed) {
                "it cannot be updated in both directions at once"
            } else {
                continue;
            };
            self.errors.push(item.error(problem));
        }
    }
}
