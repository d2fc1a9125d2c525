//! What a body does with the variable of a reduction, and whether that fits the clause's operator.

use std::cmp::Ordering;

use quote::ToTokens;

use super::atomic::extremum;
use super::resolve::Checker;
use super::{Body, Construct, ConstructId, Intent, LocalReduction, Model, Privacy, VariableId};
use crate::parse::tree::{Expr, Id, Kind, Operation, all_within};
use crate::parse::{Operator, Reducing};

#[derive(Clone)]
pub struct Reduction<'a> {
    pub how: &'a Reducing,
    /// The operator's declaration, unless that is an item.
    pub local: Option<LocalReduction<'a>>,
    /// How deep the body indexes the variable.
    pub levels: usize,
    /// Whether it uses `+=` or its kin, which may be the only form that a generic type has.
    pub is_compound: bool,
    pub updates: Vec<Update<'a>>,
    /// Whether it calls `wrapping_add` or its kin.
    pub wraps: bool,
    /// Whether it changes the variable in a way that is none of those.
    pub has_other_writes: bool,
    /// Whether it names the variable anywhere but on the left of the operator's own compound assignment.
    pub is_observed: bool,
}

/// `s += a`, or `s = s + a - b`.
#[derive(Clone)]
pub struct Update<'a> {
    pub id: Id,
    pub target: &'a Expr,
    /// In the order in which they apply.
    pub steps: Vec<(Operation, &'a Expr)>,
    pub is_compound: bool,
    /// Whether it is `s = a + s`.
    pub is_reversed: bool,
}

/// What an assignment makes of the old value.
enum Change<'a> {
    Update(Update<'a>),
    Wrapping(Operation),
    Extremum(Ordering),
    Overwrite,
    Other,
}

impl<'a> Reduction<'a> {
    pub(super) fn new(how: &'a Reducing) -> Self {
        let updates = Vec::new();
        Self {
            how,
            local: None,
            levels: 0,
            is_compound: false,
            updates,
            wraps: false,
            has_other_writes: false,
            is_observed: false,
        }
    }
}

impl<'a> Checker<'a, '_> {
    pub(super) fn study_reductions(&mut self, id: ConstructId) {
        for index in 0..self.model[id].clauses.privates.len() {
            let (construct, private) = (&self.model[id], &self.model[id].clauses.privates[index]);
            let (Some(Reduction { how, .. }), Some(copy)) = (private.reduction(), private.copy) else { continue };
            let exprs = match construct.body {
                Body::Block(block) => all_within(&block.statements),
                Body::Construct(_) => Vec::new(),
            };
            let (mut reduction, contradiction) = study(how, copy, &exprs, &self.model);
            let mut contradiction = contradiction.map(ToTokens::to_token_stream);
            let inner = self.model.constructs_in(construct).iter().flat_map(|inner| &inner.clauses.privates);
            for inner in inner.filter(|inner| inner.item.place.variable == copy && !inner.is_only_a_copy()) {
                reduction.is_observed = true;
                match inner.reduction().filter(|_| inner.item.place.is_variable()) {
                    Some(nested) if nested.how.operator.text() == how.operator.text() => {
                        reduction.levels = reduction.levels.max(nested.levels);
                        reduction.is_compound |= nested.is_compound;
                    }
                    Some(_) if !matches!(how.operator, Operator::Declared(_)) && construct.form.is_loop() => {
                        contradiction.get_or_insert_with(|| inner.item.place.name.to_token_stream());
                    }
                    Some(_) | None => reduction.has_other_writes = true,
                }
            }
            // A directive that a host thread meets is lent just the value, without its tally.
            let mut nested = self.model.constructs_in(construct).iter().filter(|inner| inner.is_host_directive());
            reduction.has_other_writes |= nested.any(|directive| changes(directive, copy, &self.model));
            reduction.levels = reduction.levels.max(private.item.syntax.section.len());
            // Each thread of a block runs the body once, so whatever it does gives one result.
            if let Some(at) = contradiction.filter(|_| construct.form.is_loop()) {
                let (name, operator) = (&private.item.syntax.text, how.operator.text());
                let message = format!(
                    "this does not combine `{name}` by `{operator}`, as its `reduction` says, so the result would \
                     depend on the number of threads; name the operator that the body uses"
                );
                self.errors.push(syn::Error::new_spanned(at, message));
            }
            reduction.local = self.local_reduction(&reduction.how.operator);
            self.model.constructs[id.0].clauses.privates[index].privacy = Privacy::Reduction(reduction);
        }
    }
}

/// Whether `construct` assigns to the variable, or leaves a result in it.
fn changes(construct: &Construct, variable: VariableId, model: &Model) -> bool {
    let mut privates = model.constructs_in(construct).iter().chain([construct]).flat_map(|it| &it.clauses.privates);
    let mut uses = model.uses_among(all_within(construct.statements(model)));
    privates.any(|it| it.item.place.variable == variable && !it.is_only_a_copy())
        || uses.any(|(it, intent)| it == variable && intent != Intent::Read)
}

/// Also gives the first change that contradicts the operator.
fn study<'a>(
    how: &'a Reducing,
    copy: VariableId,
    exprs: &[&'a Expr],
    model: &Model,
) -> (Reduction<'a>, Option<&'a Expr>) {
    let mut reduction = Reduction::new(how);
    let (mut contradiction, mut overwrite, mut assignments) = (None, None, 0);
    for &expr in exprs {
        reduction.levels = reduction.levels.max(levels(expr, copy, model).unwrap_or(0));
        reduction.wraps |= wraps(expr, copy, model);
        let change = match (&expr.kind, extremum(expr, model)) {
            (Kind::Assign(target, operation, value), _) if levels(target, copy, model).is_some() => {
                assignments += 1;
                change(expr.id, target, *operation, value, copy, model)
            }
            (Kind::If(..), Some((target, _, keeps))) if levels(target, copy, model).is_some() => {
                Change::Extremum(keeps)
            }
            _ => continue,
        };
        if !fits(&how.operator, &change) {
            contradiction.get_or_insert(expr);
        }
        match change {
            Change::Update(update) => {
                reduction.is_compound |= update.is_compound;
                reduction.updates.push(update);
            }
            Change::Overwrite => overwrite = overwrite.or(Some(expr)),
            Change::Wrapping(_) | Change::Extremum(_) | Change::Other => {}
        }
    }
    let intents: Vec<_> = model.uses_among(exprs.to_vec()).filter(|(it, _)| *it == copy).map(|(_, it)| it).collect();
    reduction.has_other_writes = intents.iter().filter(|&&it| it != Intent::Read).count() > reduction.updates.len();
    reduction.has_other_writes |= exprs.iter().any(|expr| match &expr.kind {
        Kind::Macro(it) => it.standard_name().is_none() && model.uses_among(expr.all()).any(|(it, _)| it == copy),
        _ => false,
    });
    let is_own = |update: &&Update| update.is_compound && update.steps[0].0.symbol() == how.operator.text();
    reduction.is_observed = intents.len() > reduction.updates.iter().filter(is_own).count();
    // With a read elsewhere, the new value may come from the old through another variable.
    let accumulates = matches!(how.operator, Operator::Add | Operator::Mul | Operator::BitXor) && !how.scans;
    let lost = overwrite.filter(|_| accumulates && intents.len() == assignments && reduction.levels == 0);
    (reduction, contradiction.or(lost))
}

/// By how many indices `expr` lies in the variable, if it does.
fn levels(expr: &Expr, variable: VariableId, model: &Model) -> Option<usize> {
    match &expr.kind {
        _ if model.variable(expr) == Some(variable) => Some(0),
        // A range gives a part of the same level.
        Kind::Index(base, index) => {
            Some(levels(base, variable, model)? + usize::from(!matches!(index.bare().kind, Kind::Range { .. })))
        }
        Kind::Deref(inner) | Kind::Group(_, inner) => levels(inner, variable, model),
        _ => None,
    }
}

/// The name and the operands of `a.f(b)` or `T::f(a, b)`.
fn called(expr: &Expr) -> Option<(&syn::Ident, Vec<&Expr>)> {
    match &expr.kind {
        Kind::Method { name, .. } => Some((name, expr.children())),
        Kind::Call(function, arguments) if let Kind::Path(it) = &function.kind => {
            Some((&it.path.segments.last()?.ident, arguments.iter().collect()))
        }
        _ => None,
    }
}

/// Whether it is a call of `wrapping_add` or its kin, on something that the variable is part of.
fn wraps(expr: &Expr, variable: VariableId, model: &Model) -> bool {
    let starts = ["wrapping_", "overflowing_"];
    called(expr).is_some_and(|(name, _)| starts.iter().any(|start| name.to_string().starts_with(start)))
        && model.uses_among(expr.all()).any(|(it, _)| it == variable)
}

fn change<'a>(
    id: Id,
    target: &'a Expr,
    operation: Option<Operation>,
    value: &'a Expr,
    copy: VariableId,
    model: &Model,
) -> Change<'a> {
    let is_free = |expr: &Expr| model.uses_among(expr.all()).all(|(variable, _)| variable != copy);
    let update = |steps: Vec<(Operation, &'a Expr)>, is_reversed| match steps.iter().all(|(_, it)| is_free(it)) {
        true => Change::Update(Update { id, target, steps, is_compound: operation.is_some(), is_reversed }),
        false => Change::Other,
    };
    if let Some(operation) = operation {
        return update(vec![(operation, value)], false);
    }
    let (mut first, mut steps) = (value, Vec::new());
    while let Kind::Binary(left, operation, right) = &first.bare().kind {
        steps.insert(0, (*operation, &**right));
        first = left;
    }
    match &value.bare().kind {
        _ if is_free(value) => Change::Overwrite,
        Kind::Binary(..) if model.is_same(first, target) => update(steps, false),
        Kind::Binary(left, operation, right) if model.is_same(right, target) => update(vec![(*operation, left)], true),
        _ if let Some((name, operands)) = called(value.bare())
            && operands.into_iter().any(|operand| model.is_same(operand, target)) =>
        {
            match &*name.to_string() {
                "wrapping_add" | "wrapping_add_signed" => Change::Wrapping(Operation::Add),
                "wrapping_sub" => Change::Wrapping(Operation::Sub),
                "wrapping_mul" => Change::Wrapping(Operation::Mul),
                "max" => Change::Extremum(Ordering::Greater),
                "min" => Change::Extremum(Ordering::Less),
                _ => Change::Other,
            }
        }
        _ => Change::Other,
    }
}

/// Whether partial results of such changes, combined by `operator`, are the changes' result.
fn fits(operator: &Operator, change: &Change) -> bool {
    use Operation::*;
    // On a `bool`, which `&&` and `||` show, the least is the conjunction, and the greatest the disjunction.
    let allowed: &[_] = match operator {
        Operator::Declared(_) => return true,
        Operator::Add => &[Add, Sub],
        Operator::Mul => &[Mul, Div],
        Operator::BitAnd | Operator::And => &[BitAnd, And],
        Operator::BitOr | Operator::Or => &[BitOr, Or],
        Operator::Min => &[And],
        Operator::Max => &[Or],
        Operator::BitXor => &[BitXor, Ne],
    };
    match change {
        Change::Update(Update { steps, is_reversed, .. }) => steps
            .iter()
            .all(|(operation, _)| allowed.contains(operation) && !(*is_reversed && matches!(operation, Sub | Div))),
        Change::Wrapping(operation) => allowed.contains(operation),
        Change::Extremum(Ordering::Greater) => matches!(operator, Operator::Max | Operator::Or),
        Change::Extremum(_) => matches!(operator, Operator::Min | Operator::And),
        Change::Overwrite | Change::Other => true,
    }
}
