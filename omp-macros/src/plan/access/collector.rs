//! Walks a construct's body, and records each use of a variable from outside.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::rc::Rc;

use super::{
    Access, Affine, Analysis, Concurrency, Context, Definition, Level, Protection, Shape, Teamwork, written_indices,
};
use crate::check::{
    Atomic, AtomicAction, Body, Construct, Form, Holds, Intent, Item, Map, Model, Origin, Place, Role, VariableId,
    is_glob,
};
use crate::parse::tree::{Expr, Id, Kind, Opening, Operation, Part, Statement, all_within};
use crate::parse::words::is_capitalised;
use crate::parse::{Invocation, Leaf};
use crate::plan::captures::{Captures, View};
use crate::plan::{Lowering, Lowerings, races};

pub struct Collector<'a, 'p> {
    pub(super) model: &'a Model<'a>,
    /// Those of the launches in a staged region.
    lowerings: &'p Lowerings<'a>,
    pub(super) construct: &'a Construct<'a>,
    /// The variables below this one are from outside.
    horizon: VariableId,
    pub(super) level: Level,
    /// For a construct in a team: what the league has captured.
    pub(super) league: Option<&'p Captures<'a>>,
    pub(super) analysis: Analysis<'a>,
    pub(super) context: Context,
    /// The body's variables that are affine.
    pub(super) values: HashMap<VariableId, Affine>,
    /// What the body's immutable variables were given.
    pub(super) definitions: HashMap<VariableId, Definition<'a>>,
    /// The calls whose forms are guessed.
    pub(super) guessed: &'p HashSet<Id>,
    pub(super) is_in_unsafe: bool,
    /// The chunks of the construct's own loops, each with the most that it holds.
    pub(super) chunks: HashMap<VariableId, &'a Expr>,
    /// By expression: the field, element or method that is taken of it.
    takers: HashMap<Id, &'a Expr>,
    /// The values of `get_team_num` and its kin, where they are affine.
    pub(super) routines: Vec<(&'static str, Affine)>,
    /// The body's blocks around the present code.
    pub(super) blocks: Vec<&'a [Statement]>,
    /// Whether a barrier here may be skipped in ways that are not followed.
    pub(super) is_branching: bool,
    /// The expressions that an `atomic` stands in for.
    replaced: HashSet<Id>,
    /// The variables that a call may borrow exclusively.
    lent: HashSet<Id>,
}

impl<'a, 'p> Collector<'a, 'p> {
    pub fn analyse(
        construct: &'a Construct<'a>,
        level: Level,
        league: Option<&'p Captures<'a>>,
        model: &'a Model<'a>,
        lowerings: &'p Lowerings<'a>,
        guessed: &'p HashSet<Id>,
    ) -> Analysis<'a> {
        Self::new(construct, level, league, model, lowerings, guessed).whole_body()
    }

    /// For some of a region's statements, which one thread runs as a kernel of their own.
    pub fn analyse_part(target: &'a Construct<'a>, statements: &'a [Statement], model: &'a Model<'a>) -> Analysis<'a> {
        let (lowerings, guessed) = Default::default();
        let mut this = Collector::new(target, Level::Serial, None, model, &lowerings, &guessed);
        this.horizon = model.horizon(&statements[0]);
        this.statements(statements);
        this.analysis
    }

    fn new(
        construct: &'a Construct<'a>,
        level: Level,
        league: Option<&'p Captures<'a>>,
        model: &'a Model<'a>,
        lowerings: &'p Lowerings<'a>,
        guessed: &'p HashSet<Id>,
    ) -> Self {
        let id = construct.id;
        let team = (level == Level::Team).then(|| Teamwork { construct: id, threads: 0, phases: BTreeSet::from([id]) });
        Self {
            model,
            lowerings,
            construct,
            horizon: construct.first_variable,
            level,
            league,
            analysis: Analysis::default(),
            context: Context {
                concurrency: Concurrency { league: 0, team, protection: Protection::None, pins: Vec::new() },
                enclosing: 0,
                bounds: Rc::default(),
                is_uncertain: false,
                doubt: None,
                repeats: false,
                constructs: vec![id],
                macros: Vec::new(),
            },
            values: HashMap::new(),
            definitions: HashMap::new(),
            guessed,
            is_in_unsafe: false,
            chunks: HashMap::new(),
            takers: HashMap::new(),
            routines: Vec::new(),
            blocks: Vec::new(),
            is_branching: false,
            replaced: HashSet::new(),
            lent: HashSet::new(),
        }
    }

    fn whole_body(mut self) -> Analysis<'a> {
        self.own_axes();
        // A team's threads make their copies before the construct takes its variables.
        if self.level != Level::Team {
            self.originals(self.construct);
        }
        self.iteration(self.construct);
        self.choose_identities();
        self.drop_needless_pins();
        self.analysis
    }

    /// The place that `expr` names, if its variable is one that the construct must capture.
    pub(super) fn outer_place(&self, expr: &Expr) -> Option<Place> {
        self.model.place(expr).filter(|place| self.is_outer(place.variable))
    }

    fn is_outer(&self, variable: VariableId) -> bool {
        let is_teams =
            |league: &Captures| !league.construct.is_outer(variable) && self.model[variable].holds != Holds::PerThread;
        variable < self.horizon && self.league.is_none_or(is_teams)
    }

    pub(super) fn record(&mut self, id: Id, place: Place, shape: Shape, intent: Intent, syntax: Option<&'a Expr>) {
        if self.is_outer(place.variable) {
            let taker = |of: &&Expr| self.takers.get(&of.id).copied();
            let continuation: Vec<_> = std::iter::successors(syntax.as_ref().and_then(taker), taker).collect();
            let method = continuation.iter().find(|it| matches!(it.kind, Kind::Method { .. }));
            let is_for_effect = intent == Intent::Method && method.is_some_and(|it| self.is_for_effect(it));
            let access = Access {
                id,
                place,
                shape,
                intent,
                context: self.context.clone(),
                syntax,
                continuation,
                obstacle: None,
                is_for_effect,
            };
            let mut indices = access.written_indices().into_iter().zip(access.indices());
            let obstacle = indices.find(|(_, index)| index.is_none()).map(|(written, _)| self.obstacle(written));
            self.analysis.accesses.push(Access { obstacle, ..access });
        }
    }

    /// Whether a method's call is a statement, and no lock's, which takes a shared borrow.
    fn is_for_effect(&self, call: &Expr) -> bool {
        let is_locks = matches!(&call.kind, Kind::Method { name, arguments, .. }
            if arguments.is_empty() && (name == "set" || name == "unset"));
        let mut statements = self.blocks.last().copied().into_iter().flatten();
        !is_locks && statements.any(|it| matches!(it, Statement::Expr(expr, Some(_)) if expr.id == call.id))
    }

    fn record_item(&mut self, item: &Item, shape: Shape, intent: Intent) {
        self.record(item.id, item.place.clone(), shape, intent, None);
    }

    /// Goes back to an outer context, but keeps the barriers that were passed meanwhile.
    pub(super) fn leave(&mut self, mut outer: Context) {
        if let (Some(outer), Some(inner)) = (&mut outer.concurrency.team, self.context.concurrency.team.take())
            && outer.construct == inner.construct
        {
            outer.phases = inner.phases;
        }
        self.context = outer;
    }

    pub(super) fn followed_if(&mut self, is_followed: bool, visit: impl FnOnce(&mut Self)) {
        let outer = self.is_branching;
        self.is_branching |= !is_followed;
        visit(self);
        self.is_branching = outer;
    }

    pub(super) fn statements(&mut self, statements: &'a [Statement]) {
        let outer = self.context.clone();
        self.blocks.push(statements);
        let is_hidden = |variable: &VariableId, _: &mut Affine| {
            statements.iter().any(|statement| is_likely_to_hide(statement, &self.model[*variable].name))
        };
        let hidden: Vec<_> = self.values.extract_if(is_hidden).collect();
        statements.iter().for_each(|statement| self.statement(statement));
        for (variable, _) in statements.iter().filter_map(|it| self.sole_assignment(it)).collect::<Vec<_>>() {
            self.values.remove(&variable);
        }
        self.values.extend(hidden);
        self.blocks.pop();
        self.leave(outer);
    }

    /// The variable and the value of `t = ..`, if that is all that changes a private `t`. C has this for `let t = ..`.
    fn sole_assignment(&self, statement: &'a Statement) -> Option<(VariableId, &'a Expr)> {
        let Kind::Assign(target, None, value) = &statement.as_expr()?.kind else { return None };
        let variable = self.model.variable(target).filter(|&it| matches!(self.model[it].origin, Origin::Copy))?;
        let mut privates = self.model.constructs().iter().flat_map(|construct| &construct.clauses.privates);
        let is_own = !self.is_outer(variable) && privates.any(|it| it.copy == Some(variable) && it.is_only_a_copy());
        let changes = || {
            let uses = self.model.uses_among(all_within(self.construct.statements(self.model)));
            uses.filter(|&(it, intent)| it == variable && intent != Intent::Read).count()
        };
        let is_for_each_thread = self.level != Level::League || self.context.concurrency.team.is_some();
        (is_own && is_for_each_thread && changes() == 1).then_some((variable, value))
    }

    fn statement(&mut self, statement: &'a Statement) {
        let is_certain = !statement.is_conditional();
        let afterwards = self.after_early_exit(statement);
        if let Statement::Let(local) = statement
            && let Some(allocator) = self.model.placement(&local.pattern).and_then(|it| it.heap?.expression())
        {
            self.expr(allocator);
        }
        let may_diverge = matches!(statement, Statement::Let(local) if local.otherwise.is_some());
        let outer = self.context.doubt;
        for (position, expr) in statement.expressions().enumerate() {
            if position > 0 || !is_certain {
                self.doubt(expr);
            }
            self.followed_if(is_certain && !may_diverge, |this| this.expr(expr));
        }
        self.context.doubt = outer;
        match statement {
            Statement::Let(local) if is_certain && !may_diverge => self.note_values(local),
            Statement::Expr(..)
                if let Some((variable, value)) = self.sole_assignment(statement).filter(|_| is_certain) =>
            {
                let value = self.affine(value);
                self.values.extend(value.map(|value| (variable, value)));
            }
            // It may declare again any variable that it is given.
            Statement::Expr(expr @ Expr { kind: Kind::Macro(invocation), .. }, _) if invocation.may_interfere() => {
                for (variable, _) in self.model.uses_among(expr.all()) {
                    self.values.remove(&variable);
                    self.definitions.remove(&variable);
                }
            }
            _ => {}
        }
        self.assume(afterwards);
    }

    pub(super) fn expr(&mut self, expr: &'a Expr) {
        // Other expressions may evaluate their parts in another order, later, or never.
        let is_followed = matches!(
            expr.kind,
            Kind::Block(Opening::Nothing | Opening::Unsafe, _)
                | Kind::If(..)
                | Kind::For(_)
                | Kind::While(..)
                | Kind::Loop(..)
                | Kind::Directive(..)
                | Kind::Group(..)
        );
        if !self.replaced.contains(&expr.id) {
            self.followed_if(is_followed && !expr.is_conditional(), |this| this.parts(expr));
        }
    }

    fn parts(&mut self, expr: &'a Expr) {
        let intent = if self.lent.contains(&expr.id) { Intent::Method } else { self.model.intent(expr) };
        if self.place(expr, intent, None) {
            return;
        }
        self.note_loans(expr);
        if let Kind::Field(base, _) | Kind::Index(base, _) | Kind::Method { receiver: base, .. } = &expr.kind {
            self.takers.insert(base.bare().id, expr);
        }
        match &expr.kind {
            Kind::Method { receiver, name, arguments, .. }
                if (name == "len" || name == "is_empty")
                    && arguments.is_empty()
                    && let Some(place) = self.outer_place(receiver) =>
            {
                self.record(receiver.bare().id, place, Shape::Length, Intent::Read, Some(expr));
            }
            Kind::Binary(left, operation @ (Operation::And | Operation::Or), right) => {
                let known = self.conditions(left, *operation == Operation::And);
                self.expr(left);
                self.assuming(known, |this| this.expr(right));
            }
            Kind::If(condition, then, otherwise) => self.branch(condition, then, otherwise.as_deref()),
            Kind::For(each) => self.serial_loop(each),
            Kind::While(_, condition, body) => self.any_number_of_times(condition, |this| {
                this.repeating(&body.statements, |this| {
                    this.followed_if(false, |this| this.expr(condition));
                    this.statements(&body.statements);
                });
            }),
            Kind::Loop(_, body) => self.any_number_of_times(expr, |this| {
                this.repeating(&body.statements, |this| this.statements(&body.statements));
            }),
            Kind::Closure { .. } | Kind::Block(Opening::Async(_), _) => {
                self.any_number_of_times(expr, |this| this.each_part(expr));
            }
            Kind::Block(Opening::Unsafe, _) => {
                let outer = std::mem::replace(&mut self.is_in_unsafe, true);
                self.each_part(expr);
                self.is_in_unsafe = outer;
            }
            Kind::Match(value, _) => {
                let known = self.unknown_condition(value);
                self.assuming(known, |this| this.each_part(expr));
            }
            Kind::Macro(invocation) => self.invocation(expr, invocation),
            Kind::Directive(..) => self.model.construct_at(expr).into_iter().for_each(|inner| self.inner(inner)),
            _ => self.each_part(expr),
        }
    }

    /// A call may write through a `&mut` that it is given, or be that of an `FnMut`. Like a method, it is taken to if it
    /// could. Elsewhere in a region that would cost a copy back.
    fn note_loans(&mut self, call: &Expr) {
        let (callee, arguments) = match &call.kind {
            Kind::Call(callee, arguments) => (Some(&**callee), arguments),
            Kind::Method { arguments, .. } => (None, arguments),
            _ => return,
        };
        let (model, mut around) = (self.model, self.context.constructs.iter());
        let may_write = self.construct.is_on_host
            || around.any(|&it| matches!(model[it].form, Form::Section | Form::Single | Form::Masked | Form::Critical));
        if may_write && races::is_for_one(&self.context.concurrency) {
            let callee = callee.filter(|it| model.variable(it).is_some_and(|it| model[it].may_write()));
            let is_exclusive = |it: &&Expr| model.variable(it).is_some_and(|it| model[it].holds == Holds::Exclusive);
            self.lent.extend(arguments.iter().filter(is_exclusive).chain(callee).map(|it| it.bare().id));
        }
    }

    /// Notes that `cause` may keep an iteration from the present code.
    pub(super) fn doubt(&mut self, cause: &'a Expr) {
        self.context.doubt = Some(self.analysis.doubts.len());
        self.analysis.doubts.push(cause);
    }

    fn any_number_of_times(&mut self, cause: &'a Expr, visit: impl FnOnce(&mut Self)) {
        let outer = self.context.clone();
        self.doubt(cause);
        self.context.repeats = true;
        visit(self);
        self.leave(outer);
    }

    fn each_part(&mut self, expr: &'a Expr) {
        expr.parts().into_iter().for_each(|part| match part {
            Part::Expr(inner) => self.expr(inner),
            Part::Block(block) => self.statements(&block.statements),
        });
    }

    /// Records `expr` if it is an outer place with any indices. `protection` is not for the indices.
    pub(super) fn place(&mut self, expr: &'a Expr, intent: Intent, protection: Option<Protection>) -> bool {
        let (base, levels) = expr.split_indices();
        let named = if levels.is_empty() { base } else { base.without_deref() };
        let Some(place) = self.outer_place(named).filter(|_| !matches!(expr.kind, Kind::Group(..))) else {
            return false;
        };
        let shape = match levels[..] {
            [] => Shape::Whole,
            _ => Shape::Indexed(written_indices(expr).into_iter().map(|index| self.index(index)).collect()),
        };
        self.record(named.bare().id, place, shape, intent, Some(expr));
        if let (Some(protection), Some(access)) = (protection, self.analysis.accesses.last_mut()) {
            access.context.concurrency.protection = protection;
        }
        levels.into_iter().for_each(|(_, index)| self.expr(index));
        true
    }

    fn invocation(&mut self, expr: &'a Expr, invocation: &Invocation) {
        let (outer, is_standard) = (self.context.clone(), invocation.standard_name().is_some());
        self.context.is_uncertain |= !is_standard;
        // Some of its arguments are evaluated only after a failure, or in a debug build.
        self.doubt(expr);
        self.context.macros.push((expr.id, is_standard));
        self.analysis.macros_in_blocks.extend((is_standard && self.is_in_block()).then_some(expr.id));
        self.each_part(expr);
        self.leave(outer);
    }

    /// What a construct's copies start from.
    fn originals(&mut self, construct: &Construct) {
        for private in &construct.clauses.privates {
            if private.reduction().is_none()
                && private.copy.is_some_and(|copy| self.model[copy].uninitialised.is_none())
            {
                self.record_item(&private.item, Shape::Whole, Intent::Read);
            }
        }
    }

    /// What one thread or iteration of `construct` runs.
    pub(super) fn iteration(&mut self, construct: &'a Construct<'a>) {
        construct.clauses.privates.iter().flat_map(|private| private.expressions()).for_each(|expr| self.expr(expr));
        match (construct.body, construct.nest.as_ref().filter(|_| !construct.works_in_place())) {
            (Body::Construct(inner), _) => self.inner(&self.model[inner]),
            (Body::Block(block), None) => self.statements(&block.statements),
            (Body::Block(_), Some(nest)) => {
                self.identity_axes(construct);
                nest.loops.iter().flat_map(|each| each.lets).for_each(|statement| self.statement(statement));
                self.statements(&nest.body.statements);
            }
        }
    }

    fn inner(&mut self, construct: &'a Construct<'a>) {
        if let Some(atomic) = &construct.atomic {
            return self.atomic(construct, atomic);
        } else if construct.is_host_directive() {
            return self.nested(construct, self.lowerings);
        } else if construct.role == Role::Launch {
            return self.launch(construct);
        }
        let (clauses, is_collective) = (&construct.clauses, matches!(construct.role, Role::Collective(_)));
        clauses.threads.expressions().chain(clauses.distribution.expressions()).for_each(|expr| self.expr(expr));
        for private in &clauses.privates {
            if private.is_only_a_copy() && private.copy.is_some_and(|copy| self.model[copy].uninitialised.is_none()) {
                self.record_item(&private.item, Shape::Whole, Intent::Read);
            } else if !private.is_only_a_copy() {
                // The threads of a block write it between barriers of its own, one at a time.
                let team = self.context.concurrency.team.take_if(|_| is_collective);
                self.record_item(&private.item, Shape::Result, Intent::Write);
                self.context.concurrency.team = self.context.concurrency.team.take().or(team);
            }
        }
        let (outer, routines) = (self.context.clone(), self.routines.len());
        self.context.constructs.push(construct.id);
        if construct.is_inactive() {
            self.routines.extend([("get_thread_num", Affine::constant(0)), ("get_num_threads", Affine::constant(1))]);
        }
        match (construct.form, construct.role) {
            _ if construct.nest.is_some() && !construct.works_in_place() => self.shared_loops(construct),
            (Form::Parallel, Role::InTeam) => self.threads(construct),
            (Form::Critical, _) if construct.directive.has(Leaf::Ordered) => {
                let of_loop = self.model.ordered_loop(construct.parent);
                // A lock around it is held too, and may be that of more accesses.
                if self.context.concurrency.protection == Protection::None {
                    self.context.concurrency.protection = Protection::Ordered(of_loop.map(|it| it.id));
                }
            }
            (Form::Critical, _) => {
                self.context.concurrency.protection = Protection::Critical(construct.directive.name.clone())
            }
            (Form::Single | Form::Masked, Role::Collective(_)) => self.pin_thread(clauses.threads.filter),
            _ => {}
        }
        self.iteration(construct);
        self.leave(outer);
        self.routines.truncate(routines);
        if is_collective && construct.ends_in_barrier() {
            self.pass_barrier(construct.id);
        }
    }

    fn atomic(&mut self, construct: &Construct, Atomic { place, action, delivery, .. }: &'a Atomic<'a>) {
        self.context.constructs.push(construct.id);
        let intent = match action {
            AtomicAction::Read => Intent::Read,
            AtomicAction::Write(operand) | AtomicAction::Apply(_, operand) => {
                self.expr(operand);
                Intent::Write
            }
            AtomicAction::Retry { change, occurrences, .. } => {
                self.replaced.extend(occurrences);
                self.expr(change);
                occurrences.iter().for_each(|id| _ = self.replaced.remove(id));
                Intent::Write
            }
        };
        self.atomic_place(place, intent);
        self.context.constructs.pop();
        if let Some((statements, replaced, _)) = delivery {
            self.replaced.insert(*replaced);
            statements.iter().flat_map(|statement| statement.expressions()).for_each(|expr| self.expr(expr));
        }
    }

    fn atomic_place(&mut self, expr: &'a Expr, intent: Intent) {
        if !self.place(expr, intent, Some(Protection::Atomic)) {
            if let Kind::Field(base, _) | Kind::Index(base, _) = &expr.kind {
                self.takers.insert(base.bare().id, expr);
            }
            match &expr.kind {
                Kind::Group(_, base) | Kind::Field(base, _) | Kind::Deref(base) => self.atomic_place(base, intent),
                Kind::Index(base, index) => {
                    self.atomic_place(base, intent);
                    self.expr(index);
                }
                _ => self.expr(expr),
            }
        }
    }

    /// A staged region gives its launches all that they take.
    fn launch(&mut self, construct: &Construct) {
        let Some(Lowering::Launch(launch)) = self.lowerings.get(&construct.id) else { return };
        launch.evaluated().into_iter().for_each(|expr| self.expr(expr));
        for capture in &launch.captures.all {
            let intent = if capture.view.writes() { Intent::Write } else { Intent::Read };
            let is_section = |map: &Map| map.item.place == capture.place && !map.item.syntax.is_whole();
            let is_row = (capture.place.is_variable() && self.model[capture.place.variable].shows.is_row())
                || self.construct.clauses.data.maps.iter().any(is_section);
            let is_window = is_row && matches!(capture.view, View::Window | View::Cells);
            let shape = if is_window { Shape::Indexed(vec![None]) } else { Shape::Whole };
            self.record(Id::fresh(), capture.place.clone(), shape, intent, None);
        }
        for private in launch.construct.clauses.privates.iter().filter(|private| !private.is_only_a_copy()) {
            self.record_item(&private.item, Shape::Result, Intent::Write);
        }
    }
}

/// Whether a statement may well bring a constant of this name into its block. To doubt every name at every macro and
/// glob would cost ordinary loops their proofs; the body's comparison catches the rest.
fn is_likely_to_hide(statement: &Statement, name: &syn::Ident) -> bool {
    match statement {
        Statement::Item(_, item) => is_glob(item) && is_capitalised(name),
        Statement::Expr(Expr { kind: Kind::Macro(invocation), .. }, _) => {
            invocation.may_interfere()
                && ((invocation.has_no_input() && invocation.definition.is_none())
                    || invocation.unread_names().contains(&name))
        }
        Statement::Expr(..) | Statement::Let(_) => false,
    }
}
