//! Accesses to `u`, which has the trait `omp::Strided`.

use super::integer::{Expr, Type};
use super::scope::Buffer;
use super::{Statements, Writer, stores};

const ACCESSES: Statements = ways![4 grid_store, 2 grid_stencil, 1 grid_atomic];

pub fn grid_access(w: &mut Writer) {
    w.write(ACCESSES);
}

/// A pair that is most often this iteration's alone. One part has the innermost axis, and the other the rest.
fn own_pair(w: &mut Writer) -> [Expr; 2] {
    let (seed, innermost) = (w.scope.target.seed, w.scope.axes.len().saturating_sub(1));
    let mut pair = [Expr::literal(0, Type::USIZE), w.own_index(Buffer { name: "u", outer_axes: innermost, seed })];
    let innermost = w.scope.axes.pop();
    pair[0] = w.own_index(Buffer { name: "u", outer_axes: 0, seed: !seed });
    w.scope.axes.extend(innermost);
    if seed.is_multiple_of(3) {
        pair.reverse();
    }
    pair
}

fn element(w: &mut Writer, [row, column]: &[Expr; 2]) -> String {
    if w.chance(75) { format!("u[[{row}, {column}]]") } else { format!("u[({row}, {column})]") }
}

fn grid_store(w: &mut Writer) {
    let pair = own_pair(w);
    let (place, operator, value) = (element(w, &pair), w.one_of(&["=", "^="]), w.value());
    w.text.line(format!("let stored = {value};"));
    w.text.line(format!("{place} {operator} stored;"));
}

/// A race, unless the distance is zero or no iteration writes there.
fn grid_stencil(w: &mut Writer) {
    let (own, part, distance) = (own_pair(w), w.random.usize(..2), w.term(Type::USIZE));
    let mut other = own.clone();
    other[part] = own[part].binary("+", &distance);
    let (own, other) = (element(w, &own), element(w, &other));
    w.text.line(format!("{own} = {other} ^ 1;"));
}

fn grid_atomic(w: &mut Writer) {
    let place = w.one_of(&["u[[bin, 1]]", "u[(2, bin)]"]);
    stores::atomically(w, place);
}
