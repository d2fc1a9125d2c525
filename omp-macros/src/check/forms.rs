//! Constructs: directives in the few forms that are lowered, with what they stand on.

use proc_macro2::Span;
use syn::Error;

use super::{Atomic, Clauses, Map, Nest, Phases, Privacy, Private, VariableId};
use crate::parse::tree::{Block, Expr, Kind, Statement, all_within};
use crate::parse::{Directive, Leaf};

/// Constructs are numbered in the order of the source.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ConstructId(pub usize);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    Target,
    TargetData,
    EnterData,
    ExitData,
    Update,
    Interop,
    TaskGroup,
    TaskWait,
    DepObj,
    Task,
    /// One whose tasks the thread that meets it runs. Any other is a `ParallelFor`.
    TaskLoop,
    Teams,
    /// `teams ompx_bare`.
    Bare,
    TeamsDistribute,
    TeamsDistributeParallelFor,
    Distribute,
    DistributeParallelFor,
    Parallel,
    ParallelFor,
    For,
    Simd,
    Barrier,
    /// Also a directive that has nothing to wait for, and so is only the `flush` that it implies.
    Flush,
    Single,
    Masked,
    Scope,
    /// Also a cancellation point. Cancellation is never activated, so neither does anything.
    Cancel,
    /// What one iteration of the loop does that `sections` stands for.
    Section,
    /// Also `ordered`, which waits for its turn first.
    Critical,
    Atomic,
    Scan,
}

/// Who carries a construct out.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Host,
    /// A kernel of its own.
    Launch,
    /// The team whose code it stands in.
    InTeam,
    /// All threads of this `parallel` block, or of whichever calls the function.
    Collective(Option<ConstructId>),
    /// The thread that meets it.
    Alone,
}

#[derive(Clone, Copy)]
pub enum Body<'a> {
    Block(&'a Block),
    /// The next part of the same directive.
    Construct(ConstructId),
}

pub struct Construct<'a> {
    pub id: ConstructId,
    pub parent: Option<ConstructId>,
    /// The first construct after it that is not in it.
    pub(super) end: ConstructId,
    pub directive: &'a Directive,
    pub form: Form,
    pub role: Role,
    pub clauses: Clauses<'a>,
    pub body: Body<'a>,
    /// Its loops, unless one thread runs them as they are written.
    pub nest: Option<Nest<'a>>,
    pub phases: Option<Phases<'a>>,
    pub atomic: Option<Atomic<'a>>,
    /// What `uses_allocators` or `use_device_addr` declares for its body.
    pub declared: Vec<VariableId>,
    /// The `allocate` clauses that need `requires dynamic_allocators`.
    pub requirements: Vec<Span>,
    /// On the host: the variables that have a name here.
    pub visible: Vec<VariableId>,
    /// The first variable of its body, or the first copy.
    pub first_variable: VariableId,
    /// Whether it stands outside any target region, in an `#[offload]` function.
    pub is_on_host: bool,
    /// Whether it is a `teams` that was put around a `parallel` block.
    pub has_one_team: bool,
    /// Whether an error was reported in it.
    pub is_faulty: bool,
}

impl Form {
    pub(super) fn of(leaves: &[Leaf], is_bare: bool) -> Self {
        use Leaf::*;
        match leaves {
            [Simd] => Self::Simd,
            [outer @ .., Simd] => Self::of(outer, is_bare),
            [Teams] if is_bare => Self::Bare,
            [Teams, Distribute] => Self::TeamsDistribute,
            [Teams, Distribute, Parallel, For] => Self::TeamsDistributeParallelFor,
            [Distribute, Parallel, For] => Self::DistributeParallelFor,
            [Parallel, For | Sections] => Self::ParallelFor,
            &[leaf] => match leaf {
                Target => Self::Target,
                Data => Self::TargetData,
                EnterData => Self::EnterData,
                ExitData => Self::ExitData,
                Update => Self::Update,
                Interop => Self::Interop,
                TaskGroup => Self::TaskGroup,
                TaskWait => Self::TaskWait,
                Teams => Self::Teams,
                Distribute => Self::Distribute,
                Parallel => Self::Parallel,
                For | Sections => Self::For,
                Task => Self::Task,
                TaskLoop => Self::TaskLoop,
                DepObj => Self::DepObj,
                Scope => Self::Scope,
                Cancel | CancellationPoint => Self::Cancel,
                Section => Self::Section,
                Barrier => Self::Barrier,
                Flush | TaskYield => Self::Flush,
                Single => Self::Single,
                Masked => Self::Masked,
                Critical | Ordered => Self::Critical,
                Atomic => Self::Atomic,
                Scan => Self::Scan,
                Simd | Loop | Allocate => unreachable!("these have been replaced, or stand on a `let`"),
            },
            _ => unreachable!("the table has no other combination"),
        }
    }

    pub(super) fn is_loop_leaf(leaf: Leaf) -> bool {
        matches!(leaf, Leaf::Distribute | Leaf::For | Leaf::Simd | Leaf::Loop | Leaf::Sections | Leaf::TaskLoop)
    }

    pub fn has_teams(self) -> bool {
        matches!(self, Self::Teams | Self::Bare | Self::TeamsDistribute | Self::TeamsDistributeParallelFor)
    }

    pub fn has_distribute(self) -> bool {
        matches!(
            self,
            Self::TeamsDistribute | Self::TeamsDistributeParallelFor | Self::Distribute | Self::DistributeParallelFor
        )
    }

    pub fn has_parallel_for(self) -> bool {
        matches!(self, Self::TeamsDistributeParallelFor | Self::DistributeParallelFor | Self::ParallelFor)
    }

    pub fn has_parallel(self) -> bool {
        self == Self::Parallel || self.has_parallel_for()
    }

    pub fn is_loop(self) -> bool {
        self.has_distribute() || matches!(self, Self::ParallelFor | Self::For | Self::Simd | Self::TaskLoop)
    }

    /// Whether its body is team-level code.
    pub fn is_team_level(self) -> bool {
        matches!(self, Self::Teams | Self::TeamsDistribute | Self::Distribute)
    }
}

impl<'a> Construct<'a> {
    pub fn span(&self) -> Span {
        self.directive.span
    }

    pub fn error(&self, message: impl std::fmt::Display) -> Error {
        self.directive.error(message)
    }

    pub fn is_outer(&self, variable: VariableId) -> bool {
        variable < self.first_variable
    }

    /// Whether its directive starts with `target`, so that the host evaluates its clauses and headers.
    pub fn is_combined_with_target(&self) -> bool {
        self.directive.has(Leaf::Target)
    }

    pub fn scans(&self) -> bool {
        self.clauses.privates.iter().filter_map(Private::reduction).any(|reduction| reduction.how.scans)
    }

    /// Whether its results need no copies, since one thread runs its loop in order.
    pub fn works_in_place(&self) -> bool {
        let counts = |it: &Private| matches!(it.privacy, Privacy::Counter(_));
        self.role == Role::Alone && !self.clauses.privates.iter().any(counts) && !self.renews_copies()
    }

    /// Whether it is divided into tasks that each have copies of their own.
    pub fn renews_copies(&self) -> bool {
        let is_renewed = |it: &Private| matches!(it.privacy, Privacy::First) && it.copy.is_some();
        self.clauses.distribution.division.is_some() && self.clauses.privates.iter().any(is_renewed)
    }

    /// Whether one host thread carries it out, and it may give work to devices or to other threads.
    pub fn is_host_directive(&self) -> bool {
        self.is_on_host && matches!(self.role, Role::Host | Role::Launch)
    }

    /// The rows of which it can reach one section only, each with the expression for that.
    pub fn confined_rows(&self, model: &super::Model<'a>) -> Vec<(&Map<'a>, &'a Expr)> {
        let maps = &self.clauses.data.maps;
        let can_confine =
            |map: &Map| !self.clauses.task.is_deferred && (self.form != Form::TargetData || self.keeps_to(map, model));
        let is_sole = |map: &&Map| maps.iter().filter(|other| other.item.place.overlaps(&map.item.place)).count() == 1;
        let sections = maps.iter().filter(|map| !map.item.syntax.is_whole() && can_confine(map)).filter(is_sole);
        sections.filter_map(|map| Some((map, map.item.syntax.outermost.as_ref()?))).collect()
    }

    /// Whether a data region's body has no use for more than the section that `map` names. The host may well index
    /// a row outside that, unless each thread has a section of its own.
    fn keeps_to(&self, Map { item, .. }: &Map, model: &super::Model<'a>) -> bool {
        let (inner, variable) = (model.constructs_in(self), item.place.variable);
        let count_in = |statements| {
            all_within(statements)
                .into_iter()
                .filter(|it| matches!(it.kind, Kind::Path(_)) && model.variable(it) == Some(variable))
                .count()
        };
        let is_by_index = |expr: &&Expr| match &expr.kind {
            Kind::Index(row, _) => model.variable(row) == Some(variable),
            Kind::Method { receiver, name, .. } => name == "len" && model.variable(receiver) == Some(variable),
            _ => false,
        };
        let (uses, targets) = (count_in(self.statements(model)), inner.iter().filter(|it| it.form == Form::Target));
        let launch = model.enclosing(self.parent).filter(|outer| outer.role == Role::Launch).last();
        let differs = |part: &&Expr| {
            matches!(part.kind, Kind::Call(..))
                || model.variable(part).zip(launch).is_some_and(|(it, launch)| !launch.is_outer(it))
        };
        let mut listed = inner.iter().flat_map(|it| it.clauses.items()).chain(&self.clauses.data.use_device);
        item.place.is_variable()
            && listed.all(|it| it.place.variable != variable || !it.syntax.is_whole())
            && inner.iter().all(|it| !it.clauses.task.is_deferred)
            && uses == all_within(self.statements(model)).into_iter().filter(is_by_index).count()
            && (item.syntax.section[0].range.all().iter().any(differs)
                || uses == targets.map(|it| count_in(it.statements(model))).sum())
    }

    pub fn ends_in_barrier(&self) -> bool {
        matches!(self.form, Form::Barrier | Form::For | Form::Single | Form::Scope) && !self.clauses.distribution.nowait
    }

    /// The statements of its body, or those of the next part of its directive.
    pub fn statements(&self, model: &super::Model<'a>) -> &'a [Statement] {
        match self.body {
            Body::Block(block) => &block.statements,
            Body::Construct(inner) => model[inner].statements(model),
        }
    }
}
