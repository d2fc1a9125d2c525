//! The `target` construct, in its function form and its block form.
//!
//! A region without a parallel construct is one serial kernel. One whose own statements the host
//! can run is a launch for each construct. Any other is *staged*: a serial kernel that pauses at each.

use proc_macro2::TokenStream;
use quote::quote;
use syn::{Error, ReturnType};

use super::access::{Collector, Level};
use super::captures::Captures;
use super::foreign::Foreign;
use super::hoist::{Evaluation, Evaluations, Hoist};
use super::lists::{Entry, List};
use super::mapping::{Mapping, Treatment};
use super::overlap::Handover;
use super::privates::Privates;
use super::{Lowering, Planner, stores};
use crate::check::{Body, Construct, Model, Place, Role, Shows};
use crate::parse::tree::Statement;
use crate::parse::{Behaviour, MapType};

pub struct Region<'a> {
    /// What is mapped for the whole region.
    pub entries: Vec<Entry<'a>>,
    pub enter: List<'a>,
    /// The rows that no clause names, and that it maps for all its launches if they are absent.
    pub keep: List<'a>,
    pub exit: List<'a>,
    pub run: Run<'a>,
    /// Whether the host may launch more than one kernel for it.
    pub has_several_launches: bool,
    /// The variables that must be no scalars, since its launches assign to them in vain.
    pub lost: Vec<Place>,
    pub handover: Option<Handover>,
    pub foreign: Option<Foreign<'a>>,
    /// The type of a function's value.
    pub returns: Option<TokenStream>,
    /// All that it may copy back to.
    pub returned: Vec<Entry<'a>>,
}

pub enum Run<'a> {
    Hoisted(Evaluations<'a>),
    Kernel { is_staged: bool, privates: Privates<'a>, captures: Box<Captures<'a>> },
}

impl<'a> Planner<'a, '_> {
    /// `None` if there is an error in it. Its sound launches are still planned, for their own errors.
    pub(super) fn region(&mut self, target: &'a Construct<'a>) -> Option<Region<'a>> {
        let launches: Vec<_> = self.model.constructs_in(target).iter().filter(|it| it.role == Role::Launch).collect();
        let mut mapping = Mapping::of(target, self.model);
        if target.is_faulty {
            launches.iter().filter(|launch| !launch.is_faulty).for_each(|launch| _ = self.launch(launch, &mut mapping));
            return None;
        }
        // A copy lasts for one kernel.
        let has_copies = mapping.scratch().next().is_some()
            || target.clauses.data.defaults.iter().any(|&(it, _)| it == Behaviour::FirstPrivate);
        let can_hoist = !has_copies || is_one_construct(target, self.model);
        let lost = mapping.lost().filter(|_| !launches.is_empty()).cloned().collect();
        let hoist = can_hoist.then(|| Hoist::of(target, &mut mapping)).flatten();
        let has_several_launches = hoist.as_ref().is_some_and(|hoist| hoist.launches > 1);
        let run = match hoist {
            Some(Hoist { mut evaluations, stores, launches: count, .. }) => {
                self.map_for_whole_region(&mut mapping, launches[0], count == 1);
                self.plan_launches(&launches, &mut mapping);
                stores.runs.into_iter().for_each(|run| self.plan_stores(target, run, &mut mapping, &mut evaluations));
                Run::Hoisted(evaluations)
            }
            None => self.kernel(target, &launches, &mut mapping),
        };
        let foreign = Foreign::of(target, self.function, &mut mapping).transpose();
        let returns = mapping.is_function().then(|| match self.function.returns {
            ReturnType::Type(_, returned) => quote!(#returned),
            ReturnType::Default => quote!(()),
        });
        let kept = match &run {
            Run::Hoisted(evaluations) if has_several_launches && !mapping.is_function() => {
                self.kept(&launches, evaluations, &mapping)
            }
            Run::Hoisted(_) | Run::Kernel { .. } => Vec::new(),
        };
        let Mapping { entries, written, .. } = mapping;
        let handover = Handover::of(target, &entries, self.model, &self.plan.lowerings)
            .filter(|_| foreign.as_ref().is_ok_and(Option::is_none));
        let is_written = |entry: &&Entry| written.iter().any(|it| it.place == entry.place);
        let at_exit: Vec<_> = entries.iter().chain(kept.iter().filter(is_written)).cloned().collect();
        Some(Region {
            enter: List::reading(&entries, self.model),
            keep: List::reading(&kept, self.model),
            exit: List::returning(&at_exit, self.model),
            run,
            has_several_launches,
            lost,
            handover,
            returns,
            foreign: self.errors.keep(foreign)?,
            returned: entries.iter().filter(|entry| entry.kind.copies_back()).cloned().chain(written).collect(),
            entries,
        })
    }

    fn plan_launches(&mut self, launches: &[&'a Construct<'a>], mapping: &mut Mapping<'a>) {
        for &construct in launches {
            let launch = self.launch(construct, mapping);
            self.plan.lowerings.insert(construct.id, Lowering::Launch(Box::new(launch)));
        }
    }

    fn plan_stores(
        &mut self,
        target: &'a Construct<'a>,
        statements: &'a [Statement],
        mapping: &mut Mapping<'a>,
        evaluations: &mut Evaluations<'a>,
    ) {
        let analysis = Collector::analyse_part(target, statements, self.model);
        let captures = Box::new(Captures::new(target, Level::Serial, analysis, mapping, true, self.errors));
        evaluations.extend(statements.iter().map(|statement| (statement.id(), Evaluation::LaterStore)));
        evaluations.insert(statements[0].id(), Evaluation::Stores(statements, captures));
    }

    /// The rows that its kernels take, and that each would otherwise copy for itself.
    fn kept(&self, launches: &[&Construct], evaluations: &Evaluations<'a>, mapping: &Mapping<'a>) -> Vec<Entry<'a>> {
        let of_launches = launches.iter().filter_map(|launch| match self.plan.lowerings.get(&launch.id)? {
            Lowering::Launch(launch) => Some(&launch.captures),
            _ => None,
        });
        let of_stores = evaluations.values().filter_map(|evaluation| match evaluation {
            Evaluation::Stores(_, captures) => Some(&**captures),
            _ => None,
        });
        let taken = of_launches.chain(of_stores).flat_map(|captures| &captures.all);
        let mut places: Vec<_> = taken.map(|it| &it.place).filter(|place| stores::can_keep(place, mapping)).collect();
        places.sort_by_key(|place| place.variable);
        places.dedup();
        places.into_iter().map(|place| Entry::implicit(self.model.whole(place.variable))).collect()
    }

    fn kernel(
        &mut self,
        target: &'a Construct<'a>,
        launches: &[&'a Construct<'a>],
        mapping: &mut Mapping<'a>,
    ) -> Run<'a> {
        let is_staged = !launches.is_empty();
        if let Some((span, _)) = target.clauses.sizes.num_teams.filter(|_| !is_staged && target.clauses.entry.is_none())
        {
            self.errors.push(Error::new(span, "`num_teams` needs a `teams` construct"));
        }
        self.plan_launches(launches, &mut Mapping::in_place(self.model));
        let analysis =
            Collector::analyse(target, Level::Serial, None, self.model, &self.plan.lowerings, &Default::default());
        let captures = Box::new(Captures::new(target, Level::Serial, analysis, mapping, is_staged, self.errors));
        Run::Kernel { is_staged, privates: self.privates(target, false), captures }
    }

    /// With a single launch, that launch can see to a slice parameter, and to the variable of a
    /// reduction, for less.
    fn map_for_whole_region(&self, mapping: &mut Mapping<'a>, first: &Construct, is_single: bool) {
        let target = mapping.target.expect("the region crosses");
        let is_reduced = |place: &Place| {
            is_single && first.clauses.privates.iter().any(|it| it.reduction().is_some() && it.item.place == *place)
        };
        let is_sole = !matches!(target.body, Body::Block(block) if block.statements.len() != 1);
        let is_plain = |entry: &Entry| entry.kind == MapType::ToFrom && !entry.always && !entry.present;
        mapping.entries.retain(|entry| !(is_sole && is_plain(entry) && is_reduced(&entry.place)));
        if !mapping.is_function() || !target.clauses.data.defaults.is_empty() {
            return;
        }
        for &parameter in self.model.parameters.iter().filter(|&&parameter| self.model[parameter].is_reference()) {
            let place = self.model.whole(parameter);
            let mut named = mapping
                .entries
                .iter()
                .map(|it| &it.place)
                .chain(target.clauses.data.on_device.iter().map(|it| &it.place));
            let is_seen_to = named.any(|named| named.variable == parameter)
                || is_reduced(&place)
                || (is_single && self.model[parameter].shows == Shows::Slice);
            if !is_seen_to && mapping.treatment(&place) == Treatment::Implicit {
                mapping.entries.push(Entry::implicit(place));
            }
        }
    }
}

fn is_one_construct(target: &Construct, model: &Model) -> bool {
    match target.body {
        Body::Construct(_) => true,
        Body::Block(block) => {
            matches!(&block.statements[..], [only] if only.as_expr().is_some_and(|it| model.construct_at(it).is_some()))
        }
    }
}
