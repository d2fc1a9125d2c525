//! The variables around `omp::closure!` and `omp::region!`, whose declarations those cannot see.
//!
//! Their uses tell what they are. A wrong guess is a compile error, since the types still decide what crosses and what is
//! written, and a body that has captured a variable for itself does not build.

use syn::Ident;

use super::names::Name;
use super::{Holds, Intent, Model, Origin, Variable, VariableId, assigned, item_names, resolve};
use crate::errors::Errors;
use crate::parse::tree::{Block, Expr, Kind, Part, Statement, all_within};
use crate::parse::words::is_capitalised;

/// They may stand among a macro's tokens.
const TYPES: &str = "u8 u16 u32 u64 u128 usize i8 i16 i32 i64 i128 isize f32 f64 bool char str";
/// The starts of the runtime's routines, which the later stages must know for functions.
const ROUTINES: &str = "get_ thread_id_ block_id_ block_dim_ grid_dim_";
const ATOMIC_METHODS: &str = "compare_exchange fetch_ load store";

/// Tells the names among `exprs` that are taken for variables. A function may be one of them: it has no bytes, and
/// crosses as a closure does.
pub(super) fn could_be_variable<'a>(exprs: &[&'a Expr]) -> impl Fn(&Ident) -> bool + use<'a> {
    let (mut items, mut matrices) = (Vec::new(), Vec::new());
    for expr in exprs {
        match &expr.kind {
            Kind::Call(function, arguments) => items.extend(function.as_name().filter(|it| is_item(it, arguments))),
            Kind::Index(base, _) => matrices.extend(base.as_name().filter(|name| name.to_string().len() == 1)),
            _ => {}
        }
        for part in expr.parts() {
            let Part::Block(block) = part else { continue };
            for statement in &block.statements {
                if let Statement::Item(_, item) = statement {
                    items.extend(item_names(item));
                }
            }
        }
    }
    move |name| {
        (!is_capitalised(name) || matrices.contains(&name))
            && !items.contains(&name)
            && !TYPES.split(' ').any(|known| name == known)
    }
}

/// Whether a call is that of a routine, or of a generic function whose types cannot be named outside the body.
fn is_item(function: &Ident, arguments: &[Expr]) -> bool {
    let has_own_type = |part: &&Expr| match &part.kind {
        Kind::Closure { .. } => true,
        Kind::Method { name, .. } => ["iter", "chunks", "windows"].iter().any(|it| name.to_string().contains(it)),
        _ => false,
    };
    (arguments.is_empty() && starts_with_any(function, ROUTINES))
        || arguments.iter().any(|argument| argument.all().iter().any(has_own_type))
}

/// The variables that `body` may have from outside. `words` are all its identifiers, those of its clauses too.
///
/// One that is written through may be a `&mut` or be `mut` itself. It is given as a `&mut`, which the expansion makes it.
pub fn variables_around(body: &Block, words: Vec<Ident>) -> Vec<Variable> {
    let exprs = all_within(&body.statements);
    let is_variable = could_be_variable(&exprs);
    let mut variables = Vec::<Variable>::new();
    for name in exprs.iter().filter_map(|expr| expr.as_name().cloned()).chain(words).filter(is_variable) {
        if variables.iter().all(|known| Name::of(&known.name) != Name::of(&name)) {
            variables.push(Variable::new(name, Origin::Local));
        }
    }
    let model = resolve::statements(variables.clone(), &[], body, &mut Errors::default());
    for (number, variable) in variables.iter_mut().enumerate() {
        let id = VariableId(number);
        if model[id].is_called {
            variable.holds = Holds::Callable;
        } else if is_replaced(id, &exprs, &model) {
            variable.is_mut = true;
        } else if is_written_through(id, &exprs, &model) {
            variable.holds = Holds::Exclusive;
        }
    }
    variables
}

/// Whether the variable gets another value, and so must be `mut`.
fn is_replaced(variable: VariableId, exprs: &[&Expr], model: &Model) -> bool {
    let mut targets = exprs.iter().flat_map(|expr| match &expr.kind {
        Kind::Assign(target, ..) => assigned(target),
        Kind::Borrow { is_exclusive: true, place, .. } => vec![&**place],
        _ => Vec::new(),
    });
    targets.any(|target| model.variable(target).is_some_and(|it| original(it, model) == variable))
}

/// Whether its parts are written. A clause that copies it back says so too, where the name of a method does not.
fn is_written_through(variable: VariableId, exprs: &[&Expr], model: &Model) -> bool {
    let is_it = |expr: &Expr| model.variable(expr).is_some_and(|it| original(it, model) == variable);
    let is_atomic = exprs.iter().any(|expr| match &expr.kind {
        Kind::Method { receiver, name, .. } => is_it(receiver.root()) && starts_with_any(name, ATOMIC_METHODS),
        _ => false,
    });
    let mut maps = model.constructs().iter().flat_map(|construct| &construct.clauses.data.maps);
    let is_returned = maps.any(|map| map.item.place.variable == variable && map.explicit && map.kind.copies_back());
    // Unless a task must hold it whole, a field is borrowed alone, and may be a `&mut` in a variable that is not `mut`.
    let is_borrowed_by_field = model[variable].name != "self"
        && !model.constructs().iter().any(|construct| construct.clauses.task.is_deferred)
        && exprs.iter().any(|expr| matches!(&expr.kind, Kind::Field(base, _) if is_it(base.without_deref())));
    let is_written = exprs.iter().any(|expr| is_it(expr) && model.intent(expr) == Intent::Write);
    (is_returned && !is_atomic) || (is_written && !is_borrowed_by_field)
}

fn starts_with_any(name: &Ident, starts: &str) -> bool {
    starts.split(' ').any(|start| name.to_string().starts_with(start))
}

/// The variable that gets the result of `copy`, if that is a copy.
fn original(copy: VariableId, model: &Model) -> VariableId {
    let mut privates = model.constructs().iter().flat_map(|construct| &construct.clauses.privates);
    let private = privates.find(|it| it.copy == Some(copy) && !it.is_only_a_copy() && it.item.place.is_variable());
    private.map_or(copy, |private| original(private.item.place.variable, model))
}
