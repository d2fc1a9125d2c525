//! The second stage: finds what each name stands for, once, and reports all that OpenMP forbids.
//!
//! Its [`Model`] has the function's variables and constructs. Later stages never compare spellings.

mod allocators;
mod atomic;
mod clauses;
mod closure;
mod constructs;
mod declared;
mod drafts;
mod forms;
mod globals;
mod host;
mod intents;
pub mod jumps;
mod loops;
mod names;
mod nesting;
mod privates;
mod reductions;
mod resolve;
mod scan;
mod sharing;
mod unseen;
mod variables;

use std::collections::HashMap;
use std::ops::Index;

pub use allocators::{Heap, Placement, Supplier};
pub use atomic::{Atomic, AtomicAction, Moment};
pub use clauses::{Clauses, DataClauses, DeviceChoice, Distribution, Item, Map, Sizes, TaskClauses, Threads};
pub use closure::{Use, uses_of_marked};
pub use declared::LocalReduction;
pub use forms::{Body, Construct, ConstructId, Form, Role};
pub use globals::Vouched;
pub use intents::{Intent, assigned};
pub use loops::{Loop, Need, Nest, Source, Space, plain_name};
pub use names::{Name, is_glob, item_names};
pub use privates::{Privacy, Private};
pub use reductions::{Reduction, Update};
pub use resolve::{Context, free_names, function, stand_alone, statements};
pub use scan::Phases;
use syn::Ident;
pub use unseen::variables_around;
pub use variables::{Holds, Origin, Place, Shows, Variable, VariableId, ungrouped};

use crate::parse::Leaf;
use crate::parse::tree::{Expr, Id, Kind, Pattern, Statement, all_within};

#[derive(Default)]
pub struct Model<'a> {
    variables: Vec<Variable>,
    constructs: Vec<Construct<'a>>,
    pub parameters: Vec<VariableId>,
    /// The variable that an expression is. A field is one where a reduction has made a copy of it.
    uses: HashMap<Id, VariableId>,
    /// For the names that are not just read.
    intents: HashMap<Id, Intent>,
    /// By pattern.
    declared: HashMap<Id, Vec<VariableId>>,
    construct_at: HashMap<Id, ConstructId>,
    /// By `let`, for those under `allocate`.
    placements: HashMap<Id, Placement<'a>>,
    /// By statement: the first variable that is declared in it or later.
    horizons: HashMap<Id, VariableId>,
    /// By statement: the names in it that could be hidden by what a macro or a glob brings.
    doubts: HashMap<Id, Vec<(Ident, VariableId)>>,
}

impl Index<VariableId> for Model<'_> {
    type Output = Variable;

    fn index(&self, id: VariableId) -> &Variable {
        &self.variables[id.0]
    }
}

impl<'a> Index<ConstructId> for Model<'a> {
    type Output = Construct<'a>;

    fn index(&self, id: ConstructId) -> &Construct<'a> {
        &self.constructs[id.0]
    }
}

impl<'a> Model<'a> {
    pub fn globals(&self) -> impl Iterator<Item = &Variable> {
        self.variables.iter().filter(|variable| variable.is_global())
    }

    /// In the order of the source.
    pub fn constructs(&self) -> &[Construct<'a>] {
        &self.constructs
    }

    pub fn construct_at(&self, expr: &Expr) -> Option<&Construct<'a>> {
        self.construct_at.get(&expr.id).map(|&id| &self[id])
    }

    /// The constructs in `outer`, at any depth.
    pub fn constructs_in(&self, outer: &Construct) -> &[Construct<'a>] {
        &self.constructs[outer.id.0 + 1..outer.end.0]
    }

    /// Whether an iteration comes to no `ordered` block after this one. A `collapse` may have left it an inner loop.
    pub fn is_last_turn(&self, block: &Construct, of_loop: &Construct<'a>) -> bool {
        let is_block =
            |it: &&Expr| matches!(&it.kind, Kind::Directive(Some(directive), _) if directive.has(Leaf::Ordered));
        let repeats =
            |it: &&Expr| matches!(it.kind, Kind::For(_) | Kind::While(..) | Kind::Loop(..) | Kind::Closure { .. });
        let last = self.constructs_in(of_loop).iter().rfind(|it| it.directive.has(Leaf::Ordered));
        last.is_some_and(|last| last.id == block.id)
            && !all_within(of_loop.statements(self)).into_iter().filter(repeats).any(|it| it.all().iter().any(is_block))
    }

    /// The constructs among `exprs`.
    pub fn constructs_among<'m>(&'m self, exprs: Vec<&'m Expr>) -> impl Iterator<Item = &'m Construct<'a>> {
        exprs.into_iter().filter_map(|expr| self.construct_at(expr))
    }

    /// `inner` and the constructs around it, from the inside out.
    pub fn enclosing(&self, inner: Option<ConstructId>) -> impl Iterator<Item = &Construct<'a>> {
        std::iter::successors(inner.map(|id| &self[id]), |construct| construct.parent.map(|id| &self[id]))
    }

    /// The loop whose iterations take turns at an `ordered` that stands in `inner`.
    pub fn ordered_loop(&self, inner: Option<ConstructId>) -> Option<&Construct<'a>> {
        let shares = |it: &&Construct| it.form == Form::For || it.form.has_parallel() || it.form == Form::Target;
        self.enclosing(inner).find(shares).filter(|it| it.clauses.distribution.is_ordered)
    }

    /// The variable that `expr` is.
    pub fn variable(&self, expr: &Expr) -> Option<VariableId> {
        self.uses.get(&expr.bare().id).copied()
    }

    /// The place that `expr` is, if it is nothing but a variable and fields.
    pub fn place(&self, expr: &Expr) -> Option<Place> {
        match (self.variable(expr), &expr.bare().kind) {
            (Some(variable), _) => Some(Place::new(variable, expr.root().as_name()?.clone())),
            (None, Kind::Field(base, member)) => self.place(base).map(|base| base.field(member)),
            (None, _) => None,
        }
    }

    /// The place at the start of `expr`, before any index.
    pub fn leading_place(&self, expr: &Expr) -> Option<Place> {
        self.place(expr).or_else(|| match &expr.bare().kind {
            Kind::Field(base, _) | Kind::Index(base, _) | Kind::Deref(base) => self.leading_place(base),
            _ => None,
        })
    }

    /// The variable as a place, by the name of its declaration.
    pub fn whole(&self, variable: VariableId) -> Place {
        Place::new(variable, self[variable].name.clone())
    }

    /// What the code around a place does with it.
    pub fn intent(&self, place: &Expr) -> Intent {
        self.intents.get(&place.root().id).copied().unwrap_or(Intent::Read)
    }

    /// The variables that `exprs` use, each with what it does to it.
    pub fn uses_among<'m>(&'m self, exprs: Vec<&'m Expr>) -> impl Iterator<Item = (VariableId, Intent)> {
        exprs.into_iter().filter_map(|expr| Some((*self.uses.get(&expr.id)?, self.intent(expr))))
    }

    /// The expressions that are this variable, those in clauses included.
    pub fn uses_of(&self, variable: VariableId) -> impl Iterator<Item = Id> {
        self.uses.iter().filter(move |&(_, &used)| used == variable).map(|(&id, _)| id)
    }

    pub fn declared(&self, pattern: &Pattern) -> &[VariableId] {
        self.declared.get(&pattern.id).map_or(&[], Vec::as_slice)
    }

    /// The variable that `name`, an identifier of `pattern`, declares.
    pub fn declared_as(&self, pattern: &Pattern, name: &Ident) -> Option<VariableId> {
        let name = names::Name::of(name);
        self.declared(pattern).iter().copied().find(|&it| names::Name::of(&self[it].name) == name)
    }

    pub fn placement(&self, pattern: &Pattern) -> Option<&Placement<'a>> {
        self.placements.get(&pattern.id)
    }

    /// The variables below this one were declared before the statement.
    pub fn horizon(&self, statement: &Statement) -> VariableId {
        self.horizons[&statement.id()]
    }

    pub fn doubts(&self, statement: &Statement) -> &[(Ident, VariableId)] {
        self.doubts.get(&statement.id()).map_or(&[], Vec::as_slice)
    }

    /// Whether the two read the same, and their names stand for the same.
    pub fn is_same(&self, a: &Expr, b: &Expr) -> bool {
        let variables = |expr: &Expr| self.uses_among(expr.all()).map(|(variable, _)| variable).collect::<Vec<_>>();
        std::mem::discriminant(&a.bare().kind) == std::mem::discriminant(&b.bare().kind)
            && variables(a) == variables(b)
            && a.bare().text() == b.bare().text()
    }

    /// Whether it is a string, or a path that names no variable.
    pub fn is_constant(&self, expr: &Expr) -> bool {
        matches!(expr.bare().kind, Kind::Path(_) | Kind::Literal(syn::Lit::Str(_))) && self.variable(expr).is_none()
    }

    /// Whether declarations show that it is a primitive number, so that no trait of the user's can act on it.
    pub fn is_number(&self, expr: &Expr) -> bool {
        let shows = |expr| self.variable(expr).map(|variable| self[variable].shows);
        match &expr.bare().kind {
            Kind::Literal(literal) => matches!(literal, syn::Lit::Int(_) | syn::Lit::Float(_) | syn::Lit::Bool(_)),
            Kind::Cast(_, to) => Shows::of_type(to) == Shows::Number,
            Kind::Negate(inner) | Kind::Not(inner) => self.is_number(inner),
            Kind::Binary(left, _, right) => self.is_number(left) && self.is_number(right),
            Kind::Method { receiver, name, .. } => name == "len" && shows(receiver).is_some_and(Shows::is_row),
            _ => shows(expr) == Some(Shows::Number),
        }
    }
}
