//! Finds the loops that can run in chunks, so that the copies of their large rows overlap the kernel.

use super::access::{Access, Axis, LoopSite, Polynomial, axes_in};
use super::captures::View;
use super::launch::Launch;
use super::lists::Entry;
use super::sequence::{evaluated_for, has_plain_clauses};
use super::{Lowering, Lowerings};
use crate::check::{Body, Construct, Form, Holds, Model, Place, Space};
use crate::parse::Leaf;
use crate::parse::tree::{Expr, Kind};

/// The rows of which each step of the outermost loop uses a known part.
pub struct Sweeps<'l> {
    /// By capture, with all its indices.
    pub indexed: Vec<(usize, Vec<&'l Polynomial>)>,
    /// Those whose elements are the loop's items.
    pub iterated: Vec<&'l Place>,
}

/// `None` if it has no such row, or cannot be divided.
pub fn sweeps<'l>(launch: &'l Launch, model: &Model) -> Option<Sweeps<'l>> {
    let Launch { construct, privates, captures, description, .. } = launch;
    let (nest, analysis) = (construct.nest.as_ref()?, &captures.analysis);
    let target = model.enclosing(construct.parent).find(|outer| outer.form == Form::Target)?;
    let is_divisible = launch.is_from_host
        && construct.form == Form::TeamsDistributeParallelFor
        && !target.clauses.task.is_deferred
        && !(description.is_scheduled || description.is_capped)
        && privates.results.is_empty()
        && privates.sections.is_empty()
        && nest.coordinates().is_empty()
        && !model.constructs_in(construct).iter().any(|inner| inner.directive.has(Leaf::Ordered));
    // Chunks run with their bounds checks, which must be few beside the copies.
    let is_cheap = analysis.accesses.iter().all(|access| !(access.is_indexed() && access.context.repeats));
    let is_plain = analysis.guesses.is_empty()
        && analysis.inner_loops.iter().all(|each| matches!(each.at, LoopSite::For(_) | LoopSite::Count(_)));
    (is_divisible && is_cheap && is_plain).then_some(())?;

    let index = |access: &'l Access| {
        let index = access.checked_once().filter(|_| matches!(analysis.axes[0], Axis::Own { depth: 0, .. }))?;
        // The launch has only the terms and the axes of its proof.
        let is_known = index.unguarded.terms().all(|term| captures.proof.terms.contains(&term))
            && axes_in(index.unguarded.axes()).all(|axis| captures.proof.axes.contains(&axis));
        is_known.then_some(&index.unguarded)
    };
    let indexed = (0..captures.all.len()).filter_map(|capture| {
        let accesses = captures.accesses_of(capture).map(|(access, _)| access).filter(|access| !access.is_length());
        let indices: Vec<_> = accesses.map(index).collect::<Option<_>>()?;
        let is_row = matches!(captures.all[capture].view, View::Window | View::Cells);
        (is_row && !indices.is_empty()).then_some((capture, indices))
    });
    let sweeps = Sweeps { indexed: indexed.collect(), iterated: iterated(&nest.loops[0].space, launch) };
    (!sweeps.indexed.is_empty() || !sweeps.iterated.is_empty()).then_some(sweeps)
}

fn iterated<'l>(space: &Space, launch: &'l Launch) -> Vec<&'l Place> {
    match space {
        Space::Parts(source, method, []) if method == "each" => {
            Vec::from_iter(launch.rows.get(&source.row.id).map(|row| &row.place))
        }
        Space::Zip(first, second) => [iterated(first, launch), iterated(second, launch)].concat(),
        Space::Adapted(inner, adapter, _) if ["enumerate", "copied", "take"].iter().any(|it| *adapter == it) => {
            iterated(inner, launch)
        }
        _ => Vec::new(),
    }
}

/// A region that is one launch, and lets that make the copies of its items.
///
/// The launch uploads from where the items were when they were mapped, so none of the user's code may move them until then.
pub struct Handover {
    /// The items for which that takes a type that is plain, or a row of such.
    pub must_be_plain: Vec<Place>,
}

impl Handover {
    pub(super) fn of<'a>(
        target: &'a Construct<'a>,
        entries: &[Entry],
        model: &'a Model<'a>,
        lowerings: &Lowerings<'a>,
    ) -> Option<Self> {
        let Lowering::Launch(launch) = lowerings.get(&sole_construct(target, model)?.id)? else { return None };
        let (constructs, rows) = ([target, launch.construct], || launch.rows.values().map(|row| &row.place));
        let is_taken = |entry: &Entry| {
            entry.mapper.is_none()
                && launch.captures.all.iter().map(|it| &it.place).chain(rows()).any(|place| *place == entry.place)
                && entries.iter().filter(|other| other.place.overlaps(&entry.place)).count() == 1
        };
        let places = entries.iter().map(|entry| entry.place.clone());
        let must_be_plain: Vec<_> = places.filter(|place| model[place.variable].holds != Holds::Shared).collect();
        let may_move = |expr: &Expr| {
            matches!(&expr.kind, Kind::Method { receiver, name, .. }
                if name != "len" && model.leading_place(receiver).is_some_and(|it| must_be_plain.contains(&it)))
        };
        let stay = must_be_plain.iter().all(Place::is_variable)
            && has_plain_clauses(constructs)
            && !constructs.into_iter().flat_map(evaluated_for).any(may_move);
        let pays = !entries.is_empty() && sweeps(launch, model).is_some();
        (pays && stay && entries.iter().all(is_taken)).then_some(Self { must_be_plain })
    }
}

/// The construct that is all of a region.
fn sole_construct<'a>(target: &'a Construct<'a>, model: &'a Model<'a>) -> Option<&'a Construct<'a>> {
    match target.body {
        Body::Construct(inner) => Some(&model[inner]),
        Body::Block(block) => match &block.statements[..] {
            [only] if !only.is_conditional() => model.construct_at(only.as_expr()?),
            _ => None,
        },
    }
}
