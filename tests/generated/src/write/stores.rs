//! What a thread writes.

use fastrand::Rng;

use super::grids::grid_access;
use super::integer::{Expr, Type};
use super::scope::{Buffer, Role, Scope};
use super::work::long_computation;
use super::{Statements, Writer};

/// What all of a program's updates of the bins have in common, so that their order does not matter.
pub struct Habits {
    operator: &'static str,
    comparison: &'static str,
}

impl Habits {
    pub fn new(random: &mut Rng) -> Self {
        Self { operator: ["+", "^", "|"][random.usize(..3)], comparison: ["<", ">"][random.usize(..2)] }
    }
}

fn indexes(scope: &Scope) -> bool {
    scope.item.is_none()
}

pub const STORES: Statements = ways![
    20 store,
    6 update,
    3 long_computation,
    2 store_through_reference,
    1 store_in_macro,
    2 store_to_range if indexes,
    2 read_of_neighbour if indexes,
    1 store_by_one if indexes,
    3 scatter if indexes,
    2 store_by_colour if indexes,
    1 local_array_named_like_buffer,
    2 atomic_update,
    2 atomic_field,
    1 atomic_component,
    1 store_to_field,
    5 grid_access,
    1 critical_update,
    2 atomic_compare,
];

fn own_place(w: &mut Writer) -> String {
    let target = w.scope.target;
    w.scope.item.map_or_else(|| format!("{}[{}]", target.name, w.own_index(target)), str::to_owned)
}

pub fn store(w: &mut Writer) {
    let (place, value) = (own_place(w), w.value());
    w.text.line(format!("{place} = {value};"));
}

pub fn update(w: &mut Writer) {
    let (place, value) = (own_place(w), w.value());
    let line = w.one_of(&[format!("{place} ^= {value};"), format!("{place} = u32::wrapping_add({place}, {value});")]);
    w.text.line(line);
}

fn store_through_reference(w: &mut Writer) {
    let (place, value) = (own_place(w), w.value());
    w.text.line(format!("let stored = {value};"));
    let line = w.one_of(&[format!("*(&mut {place}) ^= stored;"), format!("({place}).clone_from(&stored);")]);
    w.text.line(line);
}

fn store_in_macro(w: &mut Writer) {
    let (place, value) = (own_place(w), w.value());
    w.text.line(format!("assign!({place}, {value});"));
}

fn store_to_range(w: &mut Writer) {
    let target = w.scope.target;
    let (start, len, value) = (w.own_index(target).with("*", 2), w.one_of(&[1, 2, 2, 2, 3]), w.value());
    w.text.line(format!("let stored = {value};"));
    w.text.line(format!("{}[{start}..{}].fill(stored);", target.name, start.with("+", len)));
}

/// A race, unless the distance is zero or beyond the loop's reach.
fn read_of_neighbour(w: &mut Writer) {
    let target = w.scope.target;
    let distance = if w.chance(50) { w.term(Type::USIZE) } else { w.term(Type::USIZE).with("*", 20) };
    let (name, index) = (target.name, w.own_index(target));
    w.text.line(format!("{name}[{index}] = {name}[{}];", index.binary("+", &distance)));
}

/// Through a permutation, so it races only where the index would without.
fn scatter(w: &mut Writer) {
    let target = w.scope.target;
    let (index, value) = (w.own_index(target), w.value());
    let place = w.one_of(&[format!("({index}) * 7 % 128"), format!("({index}) ^ 5"), format!("p[({index}) % 24]")]);
    w.text.line(format!("let stored = {value};"));
    w.text.line(format!("{}[{place}] ^= stored;", target.name));
}

/// Even elements take from odd ones.
fn store_by_colour(w: &mut Writer) {
    let target = w.scope.target;
    let (name, index, distance) = (target.name, w.own_index(target), w.one_of(&[1, 1, 1, 2]));
    w.text.line(format!("if ({index}) % 2 == 0 {{ {name}[{index}] ^= {name}[{}]; }}", index.with("+", distance)));
}

/// Only a guard keeps the iterations apart.
fn store_by_one(w: &mut Writer) {
    let (number, value) = (w.number(), w.value());
    let condition = number.compare(w.one_of(&["==", "==", "<", "<="]), &Expr::literal(1, number.ty));
    w.text.line(format!("if {condition} {{ {}[3] = {value}; }}", w.scope.target.name));
}

fn local_array_named_like_buffer(w: &mut Writer) {
    let (name, index, value) = (w.scope.target.name, w.any_index().with("%", 2), w.value());
    w.text.line(format!("let local = {{ let mut {name} = [1_u32; 2]; {name}[{index}] = {value}; {name}[0] }};"));
    w.scope.declare("local", Type::U32, Role::Data);
    store(w);
}

/// Writes `statement` under a directive that protects it.
fn protected(w: &mut Writer, directive: &str, protection: &str, statement: String) {
    w.text.directive(directive, format!("record::protect(record::Protection::{protection});"));
    w.text.line(statement);
    w.text.then_serially("record::protect(record::Protection::None);");
}

/// Declares `bin`, and gives a statement that updates `place`.
fn bin_update(w: &mut Writer, place: &str) -> String {
    let (bin, amount) = (w.any_index().with("%", w.one_of(&[8, 8, 8, 9])), w.value().with("&", 255));
    w.text.line(format!("let (bin, amount) = ({bin}, {amount});"));
    let operator = w.habits.operator;
    w.one_of(&[format!("{place} {operator}= amount;"), format!("{place} = {place} {operator} amount;")])
}

pub fn atomically(w: &mut Writer, place: &str) {
    let update = bin_update(w, place);
    protected(w, "atomic", "Atomic", update);
}

fn unprotected(w: &mut Writer, read: &str) {
    w.text.line(format!("let unprotected = {read};"));
    w.scope.declare("unprotected", Type::U32, Role::Data);
    store(w);
}

fn atomic_update(w: &mut Writer) {
    atomically(w, "h[bin]");
    if w.chance(10) {
        unprotected(w, "h[0]");
    }
}

/// Tells the twin that what `write` writes uses only one field of each element.
fn in_field(w: &mut Writer, field: &str, write: impl FnOnce(&mut Writer)) {
    w.text.differing("", format!("record::narrow_to(Some({field:?}));"));
    write(w);
    w.text.then_serially("record::narrow_to(None);");
}

/// Other threads may meanwhile use the element's other fields, but not the whole.
fn atomic_field(w: &mut Writer) {
    let (place, field) = w.one_of(&[("g[bin].count", "count"), ("g[bin].parts[bin % 2]", "parts")]);
    let update = bin_update(w, place);
    in_field(w, field, |w| protected(w, "atomic", "Atomic", update));
    match w.random.u8(..8) {
        0 => unprotected(w, "{ g[0] }.count"),
        1..4 => store_to_field(w),
        _ => {}
    }
}

fn atomic_component(w: &mut Writer) {
    let place = w.one_of(&["r[bin][1]", "r[bin][bin % 2]", "r[bin / 3][bin % 3]"]);
    atomically(w, place);
}

fn store_to_field(w: &mut Writer) {
    let (index, value) = (w.own_index(Buffer { name: "g", outer_axes: 0, ..w.scope.target }), w.value());
    w.text.line(format!("let stored = {value};"));
    in_field(w, "own", |w| w.text.line(format!("g[{index}].own ^= stored;")));
}

fn critical_update(w: &mut Writer) {
    let update = bin_update(w, "h[bin]");
    protected(w, "critical", "Critical", format!("{{ {update} }}"));
}

/// Its result depends on the order of the iterations. No `critical` touches `r`, so the twin may take it for one.
pub fn ordered_update(w: &mut Writer) {
    let value = w.value();
    w.text.line(format!("let next = {value};"));
    protected(w, "ordered", "Critical", "{ r[0][0] = r[0][0].wrapping_mul(5) ^ next; }".to_owned());
}

/// A comparison with a NaN is false, whichever side it is on, so this is not `max` or `min`.
fn atomic_compare(w: &mut Writer) {
    let (place, value) = (w.one_of(&["f[0]", "f[1]"]), w.value().with("%", 9));
    w.text.line(format!("let offered = match {value} {{ 0 => f64::NAN, other => other as f64 }};"));
    let (comparison, converse) = if w.habits.comparison == "<" { ("<", ">") } else { (">", "<") };
    let statement = w.one_of(&[
        format!("if {place} {comparison} offered {{ {place} = offered; }}"),
        format!("if offered {converse} {place} {{ {place} = offered; }}"),
        format!("{place} = if {place} {comparison} offered {{ offered }} else {{ {place} }};"),
    ]);
    protected(w, "atomic compare", "Atomic", statement);
}
