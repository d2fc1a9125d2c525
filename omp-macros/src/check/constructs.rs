//! Constructs: directives in the few forms that are lowered, with what they stand on.
//!
//! One directive may give several. `target teams` is a `target` around a `teams`, and a region's own
//! `parallel` block gets a `teams` of one team around it. One may also take in the next: `teams`
//! around nothing but `distribute` is `teams distribute`.

use proc_macro2::Span;
use syn::{Error, Result};

use super::host::map_results;
use super::jumps::exits;
use super::nesting::Within;
use super::privates::Site;
use super::resolve::Checker;
use super::{Atomic, Clauses, Map, Nest, Origin, Phases, Privacy, Private, Variable, VariableId, loops};
use crate::parse::tree::{Block, Expr, Id, Kind, Statement, all_within};
use crate::parse::{Binding, Clause, Directive, Leaf, Subject};

const MAX_NESTING: usize = 16;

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
    fn of(leaves: &[Leaf], is_bare: bool) -> Self {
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

    fn is_loop_leaf(leaf: Leaf) -> bool {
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
    pub fn confined_rows(&self) -> Vec<(&Map<'a>, &'a Expr)> {
        let (maps, is_brief) =
            (&self.clauses.data.maps, self.form != Form::TargetData && !self.clauses.task.is_deferred);
        let is_sole = |map: &&Map| maps.iter().filter(|other| other.item.place.overlaps(&map.item.place)).count() == 1;
        let sections = maps.iter().filter(|map| is_brief && !map.item.syntax.is_whole()).filter(is_sole);
        sections.filter_map(|map| Some((map, map.item.syntax.outermost.as_ref()?))).collect()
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

/// A construct that is yet to be checked.
struct Draft<'a> {
    form: Form,
    clauses: Clauses<'a>,
    has_one_team: bool,
}

impl<'a> Checker<'a, '_> {
    /// `at` is its expression, which the directive of a function lacks.
    pub(super) fn directive(&mut self, at: Option<Id>, directive: &'a Directive, mut body: &'a Block) {
        let faults = self.faults();
        let (mut leaves, mut written) = (directive.leaves.clone(), Vec::from_iter(&directive.clauses));
        let mut is_whole = directive.is_whole;
        if let Some((inner, inner_body)) = only_distribute(directive, body) {
            leaves.extend(&inner.leaves);
            written.extend(inner.clauses.iter().filter(|(_, clause)| !repeats_reduction(clause, directive)));
            (body, is_whole) = (inner_body, is_whole && inner.is_whole);
        }
        self.unreadable += usize::from(!is_whole);
        let is_loop = leaves.iter().any(|leaf| Form::is_loop_leaf(*leaf));
        let collapse =
            written.iter().find_map(|(_, it)| if let Clause::Collapse(depth) = it { Some(*depth) } else { None });
        let depth = collapse.unwrap_or(is_loop.into());
        let site = Site { loops: loops::written(body, depth), body };
        let mut clauses = Clauses::default();
        self.nested(|this| {
            let declared = this.declare_allocators(directive);
            written.into_iter().for_each(|clause| this.file(clause, leaves[0], &site, &mut clauses));
            let unlisted = this.imply_copies(directive, &site, &mut clauses);
            this.check_data(&mut clauses, directive.has(Leaf::Update));
            let first = ConstructId(this.model.constructs.len());
            let drafts = this.drafts(directive, &leaves, clauses, body);
            let outcome = drafts.and_then(|drafts| this.construct(directive, drafts.into_iter(), &site, depth));
            if this.errors.keep(outcome).is_some() {
                this.model.construct_at.extend(at.map(|at| (at, first)));
                this.model.constructs[first.0].declared.extend(declared);
                this.check_unlisted(first, &site, unlisted);
            }
            let is_faulty = this.faults() > faults;
            let own = this.model.constructs[first.0..].iter_mut().filter(|it| std::ptr::eq(it.directive, directive));
            own.for_each(|construct| construct.is_faulty = is_faulty);
        });
    }

    fn faults(&self) -> usize {
        self.errors.len() + self.unreadable
    }

    /// The constructs that a directive stands for, outermost first.
    fn drafts(
        &mut self,
        directive: &Directive,
        leaves: &[Leaf],
        mut clauses: Clauses<'a>,
        body: &Block,
    ) -> Result<Vec<Draft<'a>>> {
        let draft = |form, clauses| Draft { form, clauses, has_one_team: false };
        self.check_host_directive(directive, &mut clauses)?;
        let mut drafts = Vec::new();
        let target = self.model.enclosing(self.parent).next().filter(|outer| outer.form == Form::Target);
        let mut inherited = target.filter(|it| it.clauses.entry.is_none()).map(|it| it.clauses.sizes.clone());
        let mut leaves = leaves.to_vec();
        if leaves[0] == Leaf::Target && leaves.len() > 1 {
            if !self.is_on_host() {
                return Err(directive.error("stands in a target region already; leave out `target`"));
            }
            let outer = Clauses {
                device: std::mem::take(&mut clauses.device),
                data: std::mem::take(&mut clauses.data),
                task: std::mem::take(&mut clauses.task),
                sizes: clauses.sizes.clone(),
                ..Clauses::default()
            };
            drafts.push(draft(Form::Target, outer));
            leaves.remove(0);
            inherited = None;
        }
        let form = Form::of(&self.without_loop(leaves, directive, clauses.binding, body), clauses.sizes.is_bare);
        let form = if drafts.is_empty() { self.task_form(form, directive, &mut clauses) } else { form };
        let may_launch = matches!(self.within, Within::Region | Within::Host) || !drafts.is_empty();
        let is_launch = may_launch && (form.has_teams() || form.has_parallel());
        if let Some(target) = drafts.first_mut().filter(|_| !is_launch) {
            map_results(&clauses, &mut target.clauses);
        }
        // The barrier that `nowait` allows to be left out is what hands these over.
        let has_results = clauses.privates.iter().any(|private| !private.is_only_a_copy());
        clauses.distribution.nowait &= !has_results && !clauses.distribution.is_ordered;
        if let Some(target) = inherited.filter(|_| is_launch) {
            clauses.sizes = clauses.sizes.or(&target);
        }
        if form != Form::Target {
            check_sizes(directive, form, &clauses)?;
        }
        if is_launch && form == Form::Parallel {
            let privates = clauses.privates.iter().filter(|it| it.reduction().is_some()).cloned().collect();
            // The host has just as many threads as the block asks for.
            let is_on_host = self.within == Within::Host && drafts.is_empty();
            let threads = if is_on_host { std::mem::take(&mut clauses.threads) } else { Default::default() };
            let team = Clauses { sizes: std::mem::take(&mut clauses.sizes), privates, threads, ..Clauses::default() };
            drafts.push(Draft { has_one_team: true, ..draft(Form::Teams, team) });
        }
        drafts.push(draft(form, clauses));
        Ok(drafts)
    }

    /// Replaces `loop` by the worksharing that it means where it stands.
    fn without_loop(
        &self,
        mut leaves: Vec<Leaf>,
        directive: &Directive,
        bound: Option<Binding>,
        body: &Block,
    ) -> Vec<Leaf> {
        if leaves.pop_if(|last| *last == Leaf::Loop).is_none() {
            return leaves;
        }
        let is_inner = |expr: &&Expr| match &expr.kind {
            Kind::Directive(Some(inner), _) => inner.has(Leaf::Parallel) || inner.has(Leaf::Loop),
            _ => false,
        };
        let around = self.parent.filter(|_| !directive.has(Leaf::Target)).map(|parent| self.model[parent].form);
        let binding = match (leaves.last(), bound) {
            (Some(&leaf), _) => Some(Form::of(&[leaf], false)),
            (None, Some(Binding::Thread)) => None,
            (None, Some(Binding::Parallel)) if !around.is_some_and(Form::is_team_level) => Some(Form::Parallel),
            (None, Some(Binding::Teams)) => Some(Form::Teams),
            (None, Some(Binding::Parallel) | None) => around,
        };
        leaves.extend(match binding {
            Some(Form::Teams) if all_within(&body.statements).iter().any(is_inner) => &[Leaf::Distribute][..],
            Some(Form::Teams) => &[Leaf::Distribute, Leaf::Parallel, Leaf::For],
            Some(Form::TeamsDistribute | Form::Distribute) => &[Leaf::Parallel, Leaf::For],
            Some(Form::Parallel) => &[Leaf::For],
            _ => &[Leaf::Simd],
        });
        leaves
    }

    /// Adds the first of `drafts`, with the others in it. `depth` is the number of loops that were asked for.
    fn construct(
        &mut self,
        directive: &'a Directive,
        mut drafts: std::vec::IntoIter<Draft<'a>>,
        site: &Site<'a>,
        depth: usize,
    ) -> Result<ConstructId> {
        let Draft { form, mut clauses, has_one_team } = drafts.next().expect("a directive has a construct");
        let id = ConstructId(self.model.constructs.len());
        let within = if self.is_for_host(form, directive, site.body) { Within::Host } else { self.within };
        let (role, inside) =
            self.admit(id, form, within, directive, &clauses).map_err(|problem| directive.error(problem))?;
        let is_on_host = self.is_on_host();
        let requirements = self.place_copies(&mut clauses, form, directive);
        let visible = self.scope.variables().map(|(_, variable)| variable).filter(|&variable| {
            within == Within::Host && self.variable_named(&self.model[variable].name).is_ok_and(|it| it == variable)
        });
        let visible = visible.collect();
        let declared = clauses.data.use_device.iter().map(|item| {
            let is_mut = self.model[item.place.variable].may_write();
            self.declare(Variable { is_mut, ..Variable::new(item.place.name.clone(), Origin::Local) })
        });
        let (declared, first_variable, own_copies) = (declared.collect(), self.next_variable(), self.copies.len());
        self.declare_copies(&mut clauses.privates, form, site.body);
        self.model.constructs.push(Construct {
            id,
            parent: self.parent,
            end: id,
            directive,
            form,
            role,
            clauses,
            body: Body::Block(site.body),
            nest: None,
            phases: None,
            atomic: None,
            declared,
            requirements,
            visible,
            first_variable,
            is_on_host,
            has_one_team,
            is_faulty: true,
        });
        let outer = (self.parent.replace(id), std::mem::replace(&mut self.within, inside), self.is_in_closure);
        self.is_in_closure &= !self.model[id].is_host_directive() || form == Form::TargetData;
        let inner = (drafts.len() > 0).then(|| self.construct(directive, drafts, site, depth)).transpose();
        match &inner {
            Ok(Some(inner)) => self.model.constructs[id.0].body = Body::Construct(*inner),
            Ok(None) if form.is_loop() => self.nested(|this| this.loops(&site.loops, own_copies)),
            Ok(None) => self.block(site.body),
            Err(_) => {}
        }
        (self.parent, self.within, self.is_in_closure) = outer;
        self.copies.truncate(own_copies);
        self.model.constructs[id.0].end = ConstructId(self.model.constructs.len());
        if inner?.is_none() {
            let outcome = self.check_body(id, site, depth);
            self.errors.keep(outcome);
        }
        self.study_reductions(id);
        Ok(id)
    }

    fn admit(
        &self,
        id: ConstructId,
        form: Form,
        within: Within,
        directive: &Directive,
        clauses: &Clauses,
    ) -> std::result::Result<(Role, Within), &'static str> {
        let around: Vec<_> = self.model.enclosing(self.parent).collect();
        if around.iter().filter(|outer| !outer.has_one_team && !outer.directive.is_implied).count() >= MAX_NESTING {
            return Err("is nested more than 16 directives deep");
        }
        let (role, inside) = within.admit(id, form, around.first().map(|outer| outer.form))?;
        let results = || clauses.privates.iter().filter(|private| !private.is_only_a_copy());
        let same_name =
            |outer: &&Construct| outer.directive.leaves == directive.leaves && outer.directive.name == directive.name;
        let block = if let Role::Collective(block) = role { block.map(|block| &self.model[block]) } else { None };
        let is_in_lanes = directive.clauses.iter().any(|(_, it)| matches!(it, Clause::InLanes));
        Err(match form {
            _ if role == Role::Launch && self.is_in_closure && within != Within::Host => {
                "cannot stand in a closure or an `async` block"
            }
            Form::Distribute | Form::DistributeParallelFor if results().any(|it| it.reduction().is_none()) => {
                "takes `lastprivate` and `linear` only when it is combined with `teams`"
            }
            Form::Distribute if results().next().is_some() => {
                "takes a reduction only when it is combined with `teams` or `parallel`"
            }
            _ if clauses.distribution.is_ordered && form != Form::For => {
                "takes no `ordered`, since teams cannot wait for each other"
            }
            _ if directive.has(Leaf::Ordered)
                && !is_in_lanes
                && self.model.ordered_loop(self.parent).is_none()
                && around.iter().all(|it| it.directive.is_whole) =>
            {
                "must stand in a loop that has the `ordered` clause, in the same function"
            }
            Form::Section if around.first().is_none_or(|outer| !outer.directive.has(Leaf::Sections)) => {
                "must stand directly in `sections`"
            }
            Form::Single if !clauses.broadcast.is_empty() && clauses.distribution.nowait => {
                "must wait to hand on the values of `copyprivate`; leave out `nowait`"
            }
            Form::Single
                if block.is_some_and(|block| clauses.broadcast.iter().any(|it| block.is_outer(it.place.variable))) =>
            {
                "takes in `copyprivate` only variables that each thread has its own of"
            }
            Form::For | Form::Scope if results().next().is_some() && role == Role::Collective(None) => {
                "in a function has no shared variable to leave a result in; return each thread's part"
            }
            Form::Scan if around.first().is_none_or(|outer| !outer.scans() && outer.directive.is_whole) => {
                "must stand in a loop that has `reduction(inscan, ..)`"
            }
            Form::Critical if around.iter().any(same_name) => {
                "would wait for the one around it, which has the same name"
            }
            _ => return Ok((role, inside)),
        })
    }

    /// What can be checked once the names in the body are known.
    fn check_body(&mut self, id: ConstructId, site: &Site<'a>, depth: usize) -> Result<()> {
        let construct = &self.model[id];
        let (form, is_in_order) = (construct.form, construct.works_in_place() && !construct.scans());
        if form == Form::Atomic {
            self.model.constructs[id.0].atomic = Some(Atomic::new(construct, site.body, &self.model)?);
        } else if form.is_loop() {
            let nest = if site.loops.len() == depth {
                Nest::new(&site.loops, &self.model)
            } else {
                let at = site.loops.len();
                Err(construct
                    .error(format!("collapses {depth} loops, but loop {at} holds more than `let`s and one `for` loop")))
            };
            let is_linear = |it: &Private| matches!(it.privacy, Privacy::Linear(_));
            if is_in_order && depth > 1 && construct.clauses.privates.iter().any(is_linear) {
                return Err(construct.error("cannot have both `linear` and `collapse` here"));
            }
            self.model.constructs[id.0].nest = if is_in_order { nest.ok() } else { Some(nest?) };
            self.check_counters(id)?;
        } else {
            refuse_exits(construct, site.body)?;
        }
        if self.model[id].scans() {
            self.model.constructs[id.0].phases = Phases::new(&self.model[id], &self.model)?;
        }
        Ok(())
    }

    fn check_counters(&self, id: ConstructId) -> Result<()> {
        let Construct { clauses, nest, .. } = &self.model[id];
        for Private { item, privacy, .. } in &clauses.privates {
            if let (Privacy::Counter(depth), Some(nest)) = (privacy, nest)
                && nest.loops[*depth].counter.is_none_or(|counter| self.model[counter.variable].name != item.place.name)
            {
                return Err(item.error("only a loop's counter has a last value; assign this to another variable"));
            }
        }
        Ok(())
    }
}

/// The directive that is all of a `teams` block, if the two can be one.
fn only_distribute<'a>(teams: &Directive, body: &'a Block) -> Option<(&'a Directive, &'a Block)> {
    let has_copies = teams.clauses.iter().any(|(_, it)| matches!(it, Clause::Private(_) | Clause::FirstPrivate(_)));
    let ([Leaf::Teams] | [Leaf::Target, Leaf::Teams], [Statement::Expr(only, _)]) =
        (&teams.leaves[..], &body.statements[..])
    else {
        return None;
    };
    let Kind::Directive(Some(inner), inner_body) = &only.kind else { return None };
    let is_distribute = matches!(inner.leaves[0], Leaf::Distribute | Leaf::Loop);
    (is_distribute && !has_copies && !only.is_conditional()).then_some((inner, inner_body))
}

fn repeats_reduction(clause: &Clause, outer: &Directive) -> bool {
    let is_reduced = |text: &str| {
        (outer.clauses.iter())
            .any(|(_, it)| matches!(it, Clause::Reduction(_, items) if items.iter().any(|it| it.text == text)))
    };
    matches!(clause, Clause::Reduction(_, items) if items.iter().all(|item| is_reduced(&item.text)))
}

fn check_sizes(directive: &Directive, form: Form, Clauses { sizes, privates, .. }: &Clauses) -> Result<()> {
    let extents = [sizes.num_teams, sizes.thread_limit];
    if sizes.is_bare && form != Form::Bare {
        Err(directive.error("takes no `ompx_bare`, which goes on `teams` with a plain block"))
    } else if let Some((span, _)) = sizes.num_teams.filter(|_| !form.has_teams()) {
        Err(Error::new(span, "`num_teams` needs a `teams` construct"))
    } else if form != Form::Bare {
        let several = extents.into_iter().flatten().find(|(_, extents)| extents.len() > 1);
        several.map_or(Ok(()), |(span, _)| Err(Error::new(span, "only an `ompx_bare` region has several dimensions")))
    } else if let Some(private) = privates.iter().find(|private| private.reduction().is_some()) {
        Err(Error::new(private.clause, "an `ompx_bare` region has no reductions; use shuffles and `atomic`"))
    } else if directive.is_whole && extents.iter().any(Option::is_none) {
        Err(directive.error("with `ompx_bare` needs both `num_teams` and `thread_limit`"))
    } else {
        Ok(())
    }
}

fn refuse_exits(construct: &Construct, body: &Block) -> Result<()> {
    let mut exits = exits(&body.statements).into_iter();
    let is_function = construct.directive.stands_on == Subject::Function;
    let (jump, message) = match (construct.form, construct.role) {
        (Form::Target, _) if !is_function => {
            (exits.next(), "this would leave the target region; set a mapped flag instead")
        }
        (Form::TaskGroup, _) => {
            let pause = exits.find(|jump| matches!(jump.kind, Kind::Await(_)));
            let message = "a `taskgroup` belongs to one thread, and cannot `await`";
            return pause.map_or(Ok(()), |pause| Err(Error::new(pause.mark, message)));
        }
        // A labelled jump may stand for a `return`, which the loop around it has taken over.
        (Form::Section, _) => {
            (exits.find(|it| matches!(it.kind, Kind::Continue(None))), "this would leave the section")
        }
        (Form::Critical, _) | (_, Role::Launch | Role::InTeam | Role::Collective(_)) => {
            (exits.next(), "this would leave the parallel construct")
        }
        (_, Role::Host | Role::Alone) => return Ok(()),
    };
    jump.map_or(Ok(()), |jump| Err(Error::new_spanned(jump, message)))
}
