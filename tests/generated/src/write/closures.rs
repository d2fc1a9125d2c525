//! Closures that a construct calls, and that are made outside it. Each gives a `u32` for an index.

use super::integer::Type;
use super::{Statements, Ways, Writer};

/// Each gives the closure that the caller passes, as the region has it and as the twin does.
const PASSED: Ways<fn(&mut Writer) -> [String; 2]> = ways![1 owning_closure, 2 marked_closure];
const OWN: Statements =
    ways![3 borrowing_closure, 2 moving_closure, 1 closure_of_closure if |scope| scope.reader.is_some()];

/// The name of the function's parameter.
pub const PARAMETER: &str = "given";

pub fn passed(w: &mut Writer) -> [String; 2] {
    w.way(PASSED)(w)
}

fn owning_closure(_: &mut Writer) -> [String; 2] {
    ["move |at| (at as u32 ^ k as u32).wrapping_add(6 / odd.0 as u32)"; 2].map(str::to_owned)
}

fn marked_closure(w: &mut Writer) -> [String; 2] {
    let closure =
        w.one_of(&["|at| x[at] ^ k as u32", "|at| x[p[at % 24]] + odd.len() as u32", "move |at| x[at + odd.0]"]);
    [format!("omp::closure!({closure})"), closure.to_owned()]
}

/// Declares a closure in the function itself.
pub fn declare(w: &mut Writer) {
    w.write(OWN);
}

fn reader(w: &mut Writer, capture: &str, read: &str) {
    let (name, number) = (w.unique("read"), w.number().cast(Type::U32).receiver());
    w.text.line(format!("let {name} = {capture}|at: usize| {read} ^ {number};"));
    w.scope.reader = Some(name);
}

fn borrowing_closure(w: &mut Writer) {
    let read = w.one_of(&["x[at]", "x[at + 1]", "x[p[at % 24]]"]);
    reader(w, "", read);
}

fn moving_closure(w: &mut Writer) {
    let read = w.one_of(&["x[at]", "at as u32"]);
    reader(w, "move ", read);
}

fn closure_of_closure(w: &mut Writer) {
    let inner = w.scope.reader.clone().expect("the way's condition has found one");
    reader(w, "", &format!("{inner}(at / 2)"));
}
