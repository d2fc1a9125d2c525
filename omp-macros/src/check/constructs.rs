//! Checks a directive where it stands, and adds its constructs to the model.

use syn::{Error, Result};

use super::drafts::{Draft, only_distribute, repeats_reduction};
use super::jumps::exits;
use super::nesting::Within;
use super::privates::Site;
use super::resolve::Checker;
use super::{
    Atomic, Body, Clauses, Construct, ConstructId, Form, Nest, Origin, Phases, Privacy, Private, Role, Variable, loops,
};
use crate::parse::tree::{Block, Id, Kind};
use crate::parse::{Clause, Directive, Leaf, Subject};

const MAX_NESTING: usize = 16;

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
            this.check_data(&mut clauses, directive);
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
        // A region has locks of its own, and so has each loop for its `ordered`.
        let has_own_locks = |outer: &Construct| {
            outer.form == Form::Target || (directive.has(Leaf::Ordered) && outer.clauses.distribution.is_ordered)
        };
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
                && around.iter().all(|it| it.directive.is_whole)
                && around.iter().any(|it| it.form.is_loop() || it.form.has_parallel() || it.form == Form::Target) =>
            {
                "must stand in a loop that has the `ordered` clause, or in a function that such a loop calls"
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
            Form::Critical if around.iter().take_while(|outer| !has_own_locks(outer)).any(same_name) => {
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
                    .error(format!("collapses {depth} loops, but loop {at} does not hold exactly one `for` loop")))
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
        (Form::Critical, _) if construct.directive.is_implied => return Ok(()),
        (Form::Critical, _) | (_, Role::Launch | Role::InTeam | Role::Collective(_)) => {
            (exits.next(), "this would leave the parallel construct")
        }
        (_, Role::Host | Role::Alone) => return Ok(()),
    };
    jump.map_or(Ok(()), |jump| Err(Error::new_spanned(jump, message)))
}
