//! Values that must be the same for all threads of a team.
//!
//! Each thread works such a value out for itself if that runs none of the user's code, which the
//! compiler decides by some tests on types. Otherwise the first thread does, and passes it on.

use syn::{Ident, Type};

use super::arithmetic::{Family, Ingredient, ingredients, of_borrow};
use super::captures::View;
use super::team::Team;
use crate::check::{Loop, VariableId};
use crate::parse::tree::{Expr, Id, Kind};
use crate::parse::words::is_capitalised;

pub enum TypeTest<'a> {
    /// It is a primitive of this family.
    Primitive(&'a Expr, Family),
    /// The length and the indexing of this variable are the language's own.
    SealedVariable(&'a Expr),
    /// The same of the league's capture with this number.
    SealedCapture(usize, View),
    /// No borrow of it can change its length.
    Steady(&'a Expr),
    /// Each thread has a copy of this variable.
    Replicated(VariableId),
    /// This function is the runtime's of that name.
    Routine(&'a Expr, &'a Ident),
}

impl<'a> Team<'a, '_, '_> {
    /// Notes the tests for `value`. False if only the first thread may evaluate it.
    pub(super) fn note_uniform(&mut self, value: &'a Expr) -> bool {
        self.note_uniform_as(value, value.id)
    }

    /// The same, for the expression with this `id` that uses the value.
    pub(super) fn note_uniform_as(&mut self, value: &'a Expr, id: Id) -> bool {
        let tests = ingredients(value).and_then(|all| self.tests(all, false));
        tests.map(|tests| self.planner.plan.uniform.insert(id, tests)).is_some()
    }

    /// The header of a parallel loop may also read variables in team memory, since a barrier follows.
    pub(super) fn note_header(&mut self, each: &Loop<'a>, is_parallel: bool) {
        let values = each.space.values().into_iter().map(ingredients);
        let all: Option<Vec<_>> = values.chain(each.space.rows().into_iter().map(|(row, _)| of_borrow(row))).collect();
        let tests = all.and_then(|all| self.tests(all.into_iter().flatten().collect(), is_parallel));
        self.planner.plan.uniform.extend(tests.map(|tests| (each.header.id, tests)));
    }

    fn tests(&self, all: Vec<Ingredient<'a>>, is_before_barrier: bool) -> Option<Vec<TypeTest<'a>>> {
        let has_operations = all.iter().any(|ingredient| matches!(ingredient, Ingredient::Operation(..)));
        let mut tests = Vec::new();
        let reads = || all.iter().filter_map(|it| if let Ingredient::Read(leaf) = it { Some(*leaf) } else { None });
        if reads().any(|leaf| self.reads_replicated(leaf)) && reads().any(needs_context) {
            return None;
        }
        for ingredient in all {
            match ingredient {
                Ingredient::Read(leaf) => tests.extend(self.leaf(leaf, true, is_before_barrier)?),
                Ingredient::Borrow(leaf) | Ingredient::Length(_, leaf) => {
                    tests.extend(self.leaf(leaf, false, is_before_barrier)?)
                }
                Ingredient::Routine(call, name)
                    if ["get_team_num", "get_num_teams", "get_thread_limit"].iter().any(|it| name == it) =>
                {
                    tests.push(TypeTest::Routine(call.bare().children()[0], name));
                }
                // Its operands come from primitives.
                Ingredient::Operation(_, Family::Primitives) => {}
                Ingredient::Operation(call, family) => tests.push(TypeTest::Primitive(call.children()[0], family)),
                Ingredient::Struct if !has_operations => {}
                Ingredient::Routine(..) | Ingredient::Struct | Ingredient::Call(_) => return None,
            }
        }
        Some(tests)
    }

    /// For a place that is read, or else only referred to.
    fn leaf(&self, leaf: &'a Expr, is_read: bool, is_before_barrier: bool) -> Option<Vec<TypeTest<'a>>> {
        let model = self.planner.model;
        let (base, is_element) =
            if let Kind::Index(base, _) = &leaf.kind { (base.bare(), true) } else { (leaf, false) };
        let is_partial_result = |variable| {
            self.league
                .construct
                .clauses
                .privates
                .iter()
                .any(|it| it.reduction().is_some() && it.copy == Some(variable))
        };
        let variable = model.variable(base).filter(|&variable| !self.league.construct.is_outer(variable));
        let sealed = match (self.league.exactly(base), variable) {
            (Some((capture, view @ (View::Read | View::Window))), _) => TypeTest::SealedCapture(capture, view),
            (Some((capture, View::Cells)), _) if !is_read => TypeTest::SealedCapture(capture, View::Cells),
            // Its uses are all reads of the whole.
            (None, Some(variable)) if self.replicated.contains(&variable) => {
                let is_settled = is_before_barrier && !model[variable].is_mut;
                let test = if is_settled {
                    TypeTest::Primitive(leaf, Family::Primitives)
                } else {
                    TypeTest::Replicated(variable)
                };
                return Some(vec![test]);
            }
            (None, Some(variable)) if !is_partial_result(variable) => {
                // An element of a variable of the team's could be changing.
                let is_settled = is_before_barrier && (!is_read || !model[variable].is_mut);
                ((self.in_registers.contains(&variable) || is_settled) && !(is_read && is_element))
                    .then_some(TypeTest::SealedVariable(base))?
            }
            (None, None)
                if let Kind::Path(constant) = &leaf.kind
                    && model.variable(leaf).is_none()
                    && constant.path.segments.last().is_some_and(|last| is_capitalised(&last.ident)) =>
            {
                TypeTest::SealedVariable(base)
            }
            _ => return None,
        };
        // No barrier follows, so the first thread must have no way to change a length that others still read.
        let steady = (!is_read && (is_element || variable.is_some())).then_some(TypeTest::Steady(leaf));
        let primitive = is_read.then_some(TypeTest::Primitive(leaf, Family::Primitives));
        Some((is_element || !is_read).then_some(sealed).into_iter().chain(steady).chain(primitive).collect())
    }
}

/// Whether a test could not infer its type from it alone, as of `x as _`, `None` or `Complex::ZERO`.
pub(super) fn needs_context(expr: &Expr) -> bool {
    let path = match &expr.bare().kind {
        Kind::Cast(_, to) => return matches!(**to, Type::Infer(_)),
        Kind::Path(syn::ExprPath { qself: None, path, .. }) => path,
        _ => return false,
    };
    let mut names = path.segments.iter().rev().map(|it| &it.ident);
    match (names.next(), names.next()) {
        (_, Some(owner)) if is_capitalised(owner) => owner != "Self" && owner.to_string().len() > 1,
        (name, _) => name.is_some_and(|it| is_capitalised(it) && it.to_string().contains(char::is_lowercase)),
    }
}
