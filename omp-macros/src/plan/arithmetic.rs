//! Expressions that may be plain arithmetic on what they name, and then can be evaluated elsewhere:
//! by the host for a device, or by every thread for its team.
//!
//! Whether `a + b` or `a.abs()` is the language's own depends on types. So each such part is listed,
//! for the compiler to decide.

use syn::Ident;

use crate::parse::tree::{Expr, Kind, Opening, Operation, Statement};

pub enum Ingredient<'a> {
    /// A place or a constant, whose value is taken.
    Read(&'a Expr),
    /// A place that is borrowed or iterated over.
    Borrow(&'a Expr),
    /// A call of `len` or `is_empty`, and its receiver.
    Length(&'a Expr, &'a Expr),
    /// A call such as `get_team_num()`, and the name.
    Routine(&'a Expr, &'a Ident),
    /// An operator or a method, which is the language's own if its first operand is of this family.
    Operation(&'a Expr, Family),
    Struct,
    Call(&'a Expr),
}

/// The primitive types that have an operation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Family {
    Primitives,
    Numbers,
    Floats,
    Integers,
    Signed,
    Unsigned,
}

/// The methods that give the same bits on the host and on a device.
const METHODS: [(Family, &str); 5] = [
    (Family::Numbers, "clamp div_euclid max min rem_euclid"),
    (Family::Floats, "ceil copysign floor is_finite is_nan recip round sqrt to_bits trunc"),
    (
        Family::Integers,
        "abs_diff ilog2 isqrt pow saturating_add saturating_mul saturating_sub wrapping_add wrapping_mul wrapping_sub",
    ),
    (Family::Signed, "abs signum"),
    (Family::Unsigned, "div_ceil is_multiple_of is_power_of_two next_multiple_of next_power_of_two"),
];

/// The primitives that have this method, if it is one of those.
pub fn family_of(method: &Ident) -> Option<Family> {
    METHODS.iter().find(|(_, names)| names.split(' ').any(|known| method == known)).map(|&(family, _)| family)
}

/// Whether it is a method of floating-point numbers whose bits may differ between the host and a device.
pub fn is_maths(method: &Ident) -> bool {
    const NAMES: &str =
        "acos asin atan atan2 cbrt cos cosh exp exp2 hypot ln log10 log2 mul_add powf powi sin sinh tan tanh";
    NAMES.split(' ').any(|known| method == known)
}

/// The name, if `expr` could be a call of one of the routines that number teams and threads.
pub fn routine(expr: &Expr) -> Option<&Ident> {
    const STARTS: [&str; 5] = ["get_", "thread_id_", "block_id_", "block_dim_", "grid_dim_"];
    let Kind::Call(function, arguments) = &expr.bare().kind else { return None };
    let Kind::Path(function) = &function.kind else { return None };
    let name = &function.path.segments.last()?.ident;
    (arguments.is_empty() && STARTS.iter().any(|start| name.to_string().starts_with(start))).then_some(name)
}

/// `None` if `expr` is no arithmetic.
pub fn ingredients(expr: &Expr) -> Option<Vec<Ingredient<'_>>> {
    let mut all = Vec::new();
    gather(expr, &mut all).map(|()| all)
}

/// The same for a place that is borrowed.
pub fn of_borrow(place: &Expr) -> Option<Vec<Ingredient<'_>>> {
    let mut all = vec![Ingredient::Borrow(place.bare())];
    indices(place, &mut all).map(|()| all)
}

fn gather<'a>(expr: &'a Expr, all: &mut Vec<Ingredient<'a>>) -> Option<()> {
    let is_one_value = |statements: &[Statement]| matches!(statements, [Statement::Expr(_, None)]);
    let own = match &expr.kind {
        _ if !expr.attributes.is_empty() => return None,
        Kind::Macro(invocation) if invocation.reduction.is_some() => return Some(()),
        Kind::Call(..) if let Some(name) = routine(expr) => {
            all.push(Ingredient::Routine(expr, name));
            return Some(());
        }
        Kind::Literal(_) | Kind::Group(..) | Kind::Cast(..) | Kind::Range { .. } | Kind::Tuple(_) | Kind::Array(_) => {
            None
        }
        Kind::Binary(_, Operation::And | Operation::Or, _) => None,
        Kind::Negate(_) | Kind::Not(_) | Kind::Binary(..) => Some(Ingredient::Operation(expr, Family::Primitives)),
        Kind::Repeat(element, _) => return gather(element, all),
        Kind::Struct { rest: None, .. } => Some(Ingredient::Struct),
        Kind::If(_, then, Some(_)) if is_one_value(&then.statements) => None,
        Kind::Block(Opening::Nothing, block) if is_one_value(&block.statements) => None,
        Kind::Borrow { place, .. } => return of_borrow(place).map(|inner| all.extend(inner)),
        Kind::Call(function, arguments) if matches!(function.kind, Kind::Path(_)) => {
            all.push(Ingredient::Call(expr));
            return arguments.iter().try_for_each(|argument| gather(argument, all));
        }
        Kind::Method { receiver, name, arguments, .. }
            if (name == "len" || name == "is_empty") && arguments.is_empty() =>
        {
            all.push(Ingredient::Length(expr, receiver.bare()));
            return indices(receiver, all);
        }
        Kind::Method { name, .. } => Some(Ingredient::Operation(expr, family_of(name)?)),
        _ => {
            all.push(Ingredient::Read(expr));
            return indices(expr, all);
        }
    };
    all.extend(own);
    expr.children().into_iter().try_for_each(|child| gather(child, all))
}

/// Those of the indices in `place`; `None` if it is no place.
fn indices<'a>(place: &'a Expr, all: &mut Vec<Ingredient<'a>>) -> Option<()> {
    match &place.kind {
        Kind::Path(_) => Some(()),
        Kind::Group(_, base) | Kind::Field(base, _) | Kind::Deref(base) => indices(base, all),
        Kind::Index(base, index) => gather(index, all).and_then(|()| indices(base, all)),
        _ => None,
    }
}
