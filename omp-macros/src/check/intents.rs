//! Whether a use of a name may change it.
//!
//! A method's name is only a guess at how it takes its receiver. The guess picks the view that the
//! call gets, so a wrong one is a type error, and never a race.

use std::collections::HashMap;

use crate::parse::tree::{Expr, Id, Kind};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Intent {
    Read,
    /// A call of a method that may take `&mut self`.
    Method,
    Write,
}

const READING: &str = "abs abs_diff acos asin atan atan2 cbrt ceil chunks chunks_exact clamp clone cmp conj contains \
    copysign cos cosh div_ceil div_euclid dot eq exp exp2 first floor get hypot ilog2 into isqrt iter last len ln load \
    log10 log2 max min mul_add next_multiple_of next_power_of_two norm norm_sqr partial_cmp pow powf powi recip \
    rem_euclid round signum sin sin_cos sinh sqrt store tan tanh total_cmp trunc unwrap unwrap_or windows";
const READING_PREFIXES: &str = "checked_ compare_exchange count_ fetch_ is_ overflowing_ saturating_ to_ wrapping_";
const WRITING: &str = "clear extend fill insert pop push remove resize reverse truncate";
const WRITING_PREFIXES: &str = "clone_from copy_from copy_within fill_ sort swap_";

/// Notes the names among `exprs` that are not just read.
pub(super) fn note(exprs: &[&Expr], intents: &mut HashMap<Id, Intent>) {
    for expr in exprs {
        let (places, intent) = match &expr.kind {
            Kind::Assign(target, ..) => (assigned(target), Intent::Write),
            Kind::Borrow { is_exclusive: true, place, .. } => (vec![&**place], Intent::Write),
            Kind::Method { receiver, name, arguments, .. } => {
                (vec![&**receiver], of_method(&name.to_string(), arguments))
            }
            Kind::Macro(it) if it.standard_name().is_some_and(|name| name == "write" || name == "writeln") => {
                (Vec::from_iter(it.written_expressions().first().copied()), Intent::Method)
            }
            _ => continue,
        };
        intents.extend(places.into_iter().map(|place| (place.root().id, intent)));
    }
}

/// The places on the left of an assignment, which may destructure.
pub fn assigned(target: &Expr) -> Vec<&Expr> {
    match &target.bare().kind {
        Kind::Tuple(parts) | Kind::Array(parts) | Kind::Call(_, parts) => parts.iter().flat_map(assigned).collect(),
        Kind::Struct { fields, .. } => fields.iter().flat_map(|field| assigned(&field.value)).collect(),
        _ => vec![target],
    }
}

fn of_method(name: &str, arguments: &[Expr]) -> Intent {
    let is_in = |words: &str, prefixes: &str| {
        words.split(' ').any(|word| word == name) || prefixes.split(' ').any(|prefix| name.starts_with(prefix))
    };
    // An atomic's `swap` has an `Ordering` last.
    let is_ordering = |last: &Expr| {
        matches!(&last.bare().kind, Kind::Path(it)
            if it.path.segments.last().is_some_and(|last| crate::parse::words::is_capitalised(&last.ident)))
    };
    let swaps_elements = name == "swap" && arguments.last().is_some_and(|last| !is_ordering(last));
    if is_in(WRITING, WRITING_PREFIXES) || name.ends_with("_mut") || name.ends_with("_assign") || swaps_elements {
        Intent::Write
    } else if is_in(READING, READING_PREFIXES) {
        Intent::Read
    } else {
        Intent::Method
    }
}
