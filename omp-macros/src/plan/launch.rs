//! A region's outermost parallel construct, which is one launch.

use std::collections::{HashMap, HashSet};

use proc_macro2::{TokenStream, TokenTree};
use syn::Error;

use super::Planner;
use super::access::{Access, Analysis, Collector, Level};
use super::arithmetic::{Family, Ingredient, ingredients};
use super::captures::Captures;
use super::mapping::{Mapping, Transfer};
use super::privates::Privates;
use super::team::Step;
use crate::check::{Construct, Form, Model, Place};
use crate::parse::Leaf;
use crate::parse::print::{Print, Serial};
use crate::parse::tree::{Expr, Id, Kind};
use crate::parse::words::is_capitalised;

/// A body with more tokens than this gains little from unrolling.
const LIGHT_TOKENS: usize = 200;
/// What an `atomic` counts for among them.
const ATOMIC_TOKENS: usize = 100;

pub struct Launch<'a> {
    pub construct: &'a Construct<'a>,
    /// False in a staged region, where the device asks for it.
    pub is_from_host: bool,
    /// For one of the host's own constructs.
    pub host_threads: Option<HostThreads>,
    pub privates: Privates<'a>,
    pub captures: Captures<'a>,
    /// From the host: how the rows of its headers cross, by expression.
    pub rows: HashMap<Id, Row<'a>>,
    /// For team-level code.
    pub steps: Option<Vec<Step<'a>>>,
    /// The sizes that the parallel constructs in that code ask for, if it is known. `None` is the default.
    pub team_sizes: Option<Vec<Option<&'a Expr>>>,
    pub description: Description<'a>,
}

/// The variants of the runtime's enum of this name.
#[derive(Clone, Copy, Debug)]
pub enum HostThreads {
    Computing,
    Blocking,
    Tasks,
    Teams,
}

pub struct Row<'a> {
    pub place: Place,
    pub range: Option<&'a Expr>,
    pub transfer: Transfer<'a>,
}

/// What the runtime and the device linker are told of a kernel at compile time.
#[derive(Default)]
pub struct Description<'a> {
    /// A `thread_limit` that is a constant.
    pub threads: Option<&'a Expr>,
    pub contracts: bool,
    pub is_light: bool,
    pub is_scheduled: bool,
    /// Whether the clauses limit the number of teams.
    pub is_capped: bool,
}

impl<'a> Launch<'a> {
    /// The expressions that are evaluated before it starts.
    pub fn evaluated(&self) -> Vec<&'a Expr> {
        let clauses = &self.construct.clauses;
        let headers = self.construct.nest.iter().flat_map(|nest| &nest.loops).map(|each| each.header);
        let values =
            clauses.sizes.expressions().chain(clauses.threads.expressions()).chain(clauses.distribution.expressions());
        values.chain(headers).chain(self.team_sizes.iter().flatten().flatten().copied()).collect()
    }
}

impl<'a> Planner<'a, '_> {
    pub(super) fn launch(&mut self, construct: &'a Construct<'a>, mapping: &mut Mapping<'a>) -> Launch<'a> {
        let level = if construct.form.is_team_level() { Level::League } else { Level::Flat };
        let is_from_host = mapping.crosses() || construct.is_on_host;
        let privates = self.privates(construct, is_from_host);
        let copied = construct.clauses.privates.iter().filter(|private| private.is_only_a_copy());
        // The copies of a mapped variable start from the device's value.
        let copied = copied.map(|private| private.item.place.clone());
        mapping.copied = copied.filter(|place| mapping.entry(place).is_none_or(|it| it.section.is_some())).collect();
        let analysis = self.analysis(construct, level, is_from_host);
        let captures = Captures::new(construct, level, analysis, mapping, true, self.errors);
        let rows = construct.nest.iter().flat_map(|nest| &nest.loops).flat_map(|each| each.space.rows());
        let rows = rows.filter(|_| mapping.crosses()).collect::<Vec<_>>().into_iter().filter_map(|(row, writes)| {
            let planned = plan_row(row, writes, mapping);
            Some((row.id, self.errors.keep(planned)?))
        });
        let rows = rows.collect();
        for private in construct.clauses.privates.iter().filter(|private| !private.is_only_a_copy()) {
            mapping.note_write(&private.item.place);
        }
        mapping.copied.clear();
        Launch {
            construct,
            is_from_host,
            host_threads: construct.is_on_host.then(|| self.host_threads(construct)),
            steps: (level == Level::League).then(|| self.team(construct, &captures)),
            team_sizes: team_sizes(construct, self.model).filter(|_| !(construct.is_on_host && construct.has_one_team)),
            description: self.description(construct),
            privates,
            captures,
            rows,
        }
    }

    fn host_threads(&self, construct: &Construct) -> HostThreads {
        let has_directives = self.model.constructs_in(construct).iter().any(Construct::is_host_directive);
        match construct.directive {
            it if it.has(Leaf::Teams) => HostThreads::Teams,
            it if it.has(Leaf::TaskLoop) => HostThreads::Tasks,
            it if it.has(Leaf::Sections) || has_directives => HostThreads::Blocking,
            _ => HostThreads::Computing,
        }
    }

    /// With `may_guess`, the host launches it, and can try the calls in the indices that no proof follows.
    fn analysis(&self, construct: &'a Construct<'a>, level: Level, may_guess: bool) -> Analysis<'a> {
        let is_exempt = |access: &Access| {
            let clauses = access.context.constructs.iter().map(|&id| &self.model[id].clauses);
            let mut items =
                clauses.flat_map(|it| it.checked.iter().chain(it.promises.iter().flat_map(|(_, items)| items)));
            !may_guess || items.any(|item| item.place.contains(&access.place))
        };
        let analyse =
            |guessed: &_| Collector::analyse(construct, level, None, self.model, &self.plan.lowerings, guessed);
        let (mut guessed, plain) = (HashSet::new(), analyse(&HashSet::new()));
        let (mut calls, mut analysis) = (plain.calls_to_guess(is_exempt), None);
        // An index may have several, of which an analysis finds only the first.
        while !calls.is_subset(&guessed) {
            guessed.extend(calls);
            calls = analysis.insert(analyse(&guessed)).calls_to_guess(is_exempt);
        }
        analysis.filter(|_| calls.is_empty()).unwrap_or(plain)
    }

    fn description(&self, construct: &'a Construct<'a>) -> Description<'a> {
        let (clauses, form) = (&construct.clauses, construct.form);
        let limit = clauses.sizes.thread_limit.filter(|_| form != Form::Bare).map(|(_, extents)| &extents[0]);
        let has_reduction = clauses.privates.iter().any(|private| private.reduction().is_some());
        let is_light = || {
            let statements =
                construct.nest.as_ref().map_or(construct.statements(self.model), |nest| &nest.body.statements);
            let atomics = self.model.constructs_in(construct).iter().filter(|inner| inner.form == Form::Atomic);
            weight(Serial.statements(statements)) + atomics.count() * ATOMIC_TOKENS <= LIGHT_TOKENS
        };
        Description {
            threads: limit.filter(|limit| self.is_constant(limit)),
            contracts: clauses.sizes.contracts,
            is_light: !form.is_team_level() && is_light(),
            is_scheduled: clauses.distribution.schedule.or(clauses.distribution.dist_schedule).is_some(),
            is_capped: !form.has_distribute() || clauses.sizes.num_teams.is_some() || has_reduction,
        }
    }

    /// Whether an item in the function could evaluate it. A single letter may be an unseen generic parameter.
    fn is_constant(&self, expr: &Expr) -> bool {
        let is_usable = |ingredient: &Ingredient| match (ingredient, self.function.generic_constants) {
            (Ingredient::Read(leaf), Some(generics)) => leaf.as_name().is_some_and(|name| {
                self.model.variable(leaf).is_none()
                    && is_capitalised(name)
                    && name.to_string().len() > 1
                    && !generics.contains(name)
            }),
            (ingredient, _) => matches!(ingredient, Ingredient::Operation(_, Family::Primitives)),
        };
        ingredients(expr).is_some_and(|all| all.iter().all(is_usable))
    }
}

fn plan_row<'a>(row: &'a Expr, writes: bool, mapping: &mut Mapping<'a>) -> syn::Result<Row<'a>> {
    let (base, range) = match &row.bare().kind {
        Kind::Index(base, range) if matches!(range.bare().kind, Kind::Range { .. }) => (&**base, Some(&**range)),
        _ => (row, None),
    };
    let place = mapping.model.place(base.without_deref()).ok_or_else(|| {
        let advice = "bind this with `let` before the construct";
        Error::new(row.span(), format!("a parallel loop runs over a variable or field, or a range of one; {advice}"))
    })?;
    if range.is_none() {
        mapping.use_whole(&place)?;
    }
    Ok(Row { transfer: mapping.transfer(&place, false, writes)?, place, range })
}

/// For team-level code: the sizes that its parallel constructs ask for, unless all leave that open.
pub(super) fn team_sizes<'a>(launch: &'a Construct<'a>, model: &'a Model<'a>) -> Option<Vec<Option<&'a Expr>>> {
    // The launch evaluates it once more than the construct does, so it must have no effects.
    let is_known = |ingredient: &Ingredient| match ingredient {
        Ingredient::Read(leaf) | Ingredient::Length(_, leaf) => model.place(leaf).map_or_else(
            || match &leaf.kind {
                Kind::Path(it) => it.path.segments.last().is_some_and(|it| is_capitalised(&it.ident)),
                _ => false,
            },
            |place| launch.is_outer(place.variable),
        ),
        Ingredient::Operation(..) => true,
        Ingredient::Borrow(_) | Ingredient::Routine(..) | Ingredient::Struct | Ingredient::Call(_) => false,
    };
    let inner = model.constructs_in(launch).iter().filter(|inner| inner.form.has_parallel());
    let sizes = inner.map(|inner| {
        inner.clauses.threads.number.filter(|&it| ingredients(it).is_some_and(|all| all.iter().all(is_known)))
    });
    let sizes: Vec<_> = sizes.collect();
    (launch.form.is_team_level() && (sizes.is_empty() || sizes.iter().any(Option::is_some))).then_some(sizes)
}

/// The number of tokens, where a loop counts as too many.
fn weight(tokens: TokenStream) -> usize {
    let weigh = |token| match token {
        TokenTree::Group(group) => weight(group.stream()),
        TokenTree::Ident(word) if ["for", "while", "loop", "iter"].iter().any(|keyword| word == keyword) => {
            LIGHT_TOKENS + 1
        }
        _ => 1,
    };
    tokens.into_iter().map(weigh).sum()
}
