//! Directives that select another, or transform the loops under it. The serial twin has the loops as they are written.

use super::{Ways, Writer};

/// Each is given the number of loops, and gives its directive.
type Transformations = Ways<fn(&mut Writer, usize) -> String>;

const OF_ONE_LOOP: Transformations = ways![2 tile, 1 unroll, 1 reverse];
const OF_A_NEST: Transformations = ways![1 tile, 1 interchange];

pub fn transformation(w: &mut Writer, loops: usize) -> String {
    w.way(if loops == 1 { OF_ONE_LOOP } else { OF_A_NEST })(w, loops)
}

fn tile(w: &mut Writer, loops: usize) -> String {
    let sizes: Vec<_> = (0..loops).map(|_| w.one_of(&["1", "2", "3", "8"])).collect();
    format!("tile sizes({})", sizes.join(", "))
}

fn unroll(w: &mut Writer, _: usize) -> String {
    format!("unroll partial({})", w.random.usize(2..5))
}

fn reverse(_: &mut Writer, _: usize) -> String {
    "reverse".to_owned()
}

fn interchange(w: &mut Writer, loops: usize) -> String {
    let permutation = if loops == 2 { "2, 1" } else { "3, 1, 2" };
    w.one_of(&["interchange".to_owned(), format!("interchange permutation({permutation})")])
}

/// Sometimes `directive` becomes both variants of a metadirective, so that it holds whichever is selected.
pub fn perhaps_selected(w: &mut Writer, directive: String) -> String {
    if !w.chance(4) {
        return directive;
    }
    w.ways.insert("metadirective");
    let selector = w.one_of(&["device = {kind(nohost)}", "user = {condition(n > 3)}", "construct = {teams}"]);
    format!("metadirective when({selector}: {directive}) otherwise({directive})")
}
