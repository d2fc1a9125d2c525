//! A directive of the host's that stands in one of the host's parallel constructs.
//!
//! It may copy or launch whatever it names, so the thread that meets it takes each of those places whole, or else
//! the one section of it that the directive maps.

use super::Shape;
use super::collector::Collector;
use crate::check::{Construct, Form, Intent, Map, Model, Place};
use crate::parse::tree::{Expr, Id, Kind, all_within};
use crate::plan::hoist::Evaluation;
use crate::plan::lists::Entry;
use crate::plan::region::Run;
use crate::plan::{Lowering, Lowerings};

impl<'a> Collector<'a, '_> {
    pub(super) fn nested(&mut self, directive: &'a Construct<'a>, lowerings: &Lowerings<'a>) {
        let constructs = || [directive].into_iter().chain(self.model.constructs_in(directive));
        let clauses = constructs().flat_map(|it| it.clauses.expressions()).flat_map(Expr::all);
        let exprs: Vec<_> = all_within(directive.statements(self.model)).into_iter().chain(clauses).collect();
        let mut uses = named(&exprs, self.model);
        uses.extend(constructs().flat_map(|it| it.clauses.items()).map(|item| (item.place.clone(), Intent::Read)));
        uses.extend(constructs().flat_map(|it| planned(it, lowerings.get(&it.id), self.model)));
        // A reduction maps its own section, which may be another.
        let is_private = |map: &Map| {
            constructs().flat_map(|it| &it.clauses.privates).any(|it| it.item.place.overlaps(&map.item.place))
        };
        for (map, section) in directive.confined_rows(self.model).into_iter().filter(|(map, _)| !is_private(map)) {
            let is_written = map.kind.copies_back()
                || uses.iter().any(|(it, intent)| it.overlaps(&map.item.place) && *intent == Intent::Write);
            let intent = if is_written && self.model[map.item.place.variable].may_write() {
                Intent::Write
            } else {
                Intent::Read
            };
            if self.place(section, intent, None) {
                uses.retain(|(place, _)| !map.item.place.contains(place));
            }
        }
        self.context.constructs.push(directive.id);
        for (place, intent) in outermost(uses) {
            self.record(Id::fresh(), place, Shape::Whole, intent, None);
        }
        self.context.constructs.pop();
    }
}

/// The longest places that `exprs` spell out.
fn named(exprs: &[&Expr], model: &Model) -> Vec<(Place, Intent)> {
    let mut places: Vec<_> = exprs.iter().filter_map(|&expr| Some((expr, model.place(expr)?))).collect();
    let bases = places.iter().filter_map(|(expr, _)| match &expr.kind {
        Kind::Field(base, _) | Kind::Group(_, base) => Some(base.id),
        _ => None,
    });
    let bases: std::collections::HashSet<_> = bases.collect();
    places.retain(|(expr, _)| !bases.contains(&expr.id));
    places.into_iter().map(|(expr, place)| (place, model.intent(expr))).collect()
}

/// What a construct's own code needs beyond those.
fn planned(construct: &Construct, lowering: Option<&Lowering>, model: &Model) -> Vec<(Place, Intent)> {
    // A guard holds whole variables.
    let is_guarded = construct.form == Form::TargetData || construct.clauses.task.is_deferred;
    let returned = |entries: &[Entry]| -> Vec<_> {
        let places = entries
            .iter()
            .filter(|it| it.kind.copies_back())
            .map(|it| if is_guarded { it.place.root() } else { it.place.clone() });
        places.map(|it| if model[it.variable].may_write() { (it, Intent::Write) } else { (it, Intent::Read) }).collect()
    };
    let results = construct.clauses.privates.iter().filter(|private| !private.is_only_a_copy());
    let mut uses: Vec<_> = results.map(|private| (private.item.place.clone(), Intent::Write)).collect();
    match lowering {
        Some(Lowering::Region(region)) => {
            uses.extend(returned(&region.returned));
            let evaluations = if let Run::Hoisted(all) = &region.run { Some(all.values()) } else { None };
            for evaluation in evaluations.into_iter().flatten() {
                if let Evaluation::Read(_, owners) = evaluation {
                    uses.extend(owners.iter().map(|(owner, _)| (owner.clone(), Intent::Read)));
                }
            }
        }
        Some(Lowering::Data(entries, ..) | Lowering::Move(entries, _)) => uses.extend(returned(entries)),
        Some(Lowering::Launch(launch)) => {
            let written = launch.captures.all.iter().filter(|capture| capture.view.writes());
            uses.extend(written.map(|capture| (capture.place.clone(), Intent::Write)));
        }
        _ => {}
    }
    uses
}

/// The places that lie in no other, each with the most that is done to a part of it.
fn outermost(uses: Vec<(Place, Intent)>) -> Vec<(Place, Intent)> {
    let mut found: Vec<(Place, Intent)> = Vec::new();
    for (place, mut intent) in uses {
        found.extract_if(.., |(known, _)| place.contains(known)).for_each(|(_, known)| intent = intent.max(known));
        match found.iter_mut().find(|(known, _)| known.contains(&place)) {
            Some((_, known)) => *known = intent.max(*known),
            None => found.push((place, intent)),
        }
    }
    found
}
