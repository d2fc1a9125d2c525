//! Longer computations, in which iterations that run side by side take different paths.
//!
//! They change the variables `word`, `real` and `double`, and make only what rounds the same on every device.

use super::integer::{Expr, Type};
use super::scope::Role;
use super::{Ways, Writer, stores};

/// What surrounds a statement of the computation.
#[derive(Clone)]
struct Nest {
    /// A `usize` that tells iterations apart.
    number: Expr,
    /// The counters of the loops, each of which is labelled with the same name.
    counters: Vec<String>,
    depth: usize,
}

type Steps = Ways<fn(&mut Writer, &Nest)>;

const SIMPLE: Steps = ways![3 stir, 6 read_input, 2 read_fields, 2 divide, 2 count_bits, 3 round, 1 rare_panic];
const COMPOUND: Steps = ways![4 fork, 1 fork_thrice, 4 counted_turns, 2 open_turns];

/// Computes a value, and stores it.
pub fn long_computation(w: &mut Writer) {
    let nest = Nest { number: w.number().cast(Type::USIZE), counters: Vec::new(), depth: 0 };
    w.text.line(format!("let mut word = {}.wrapping_mul(0x9e37_79b9);", nest.number.cast(Type::U32).receiver()));
    w.text.line("let (mut real, mut double) = (1.0_f32, 2.0_f64);");
    w.scope.declare("word", Type::U32, Role::Data);
    for _ in 0..2 {
        steps(w, &nest);
        w.text.line("word ^= real.to_bits() ^ (double.to_bits() >> 20) as u32;");
        if w.chance(30) {
            stores::update(w);
        }
    }
    stores::update(w);
}

fn steps(w: &mut Writer, nest: &Nest) {
    for _ in 0..w.random.usize(1..4) {
        let is_compound = w.chance([60, 40, 20, 0][nest.depth]);
        w.way(if is_compound { COMPOUND } else { SIMPLE })(w, &Nest { depth: nest.depth + 1, ..nest.clone() });
        if !nest.counters.is_empty() && w.chance(30) {
            let (test, jump, label) = (test(w, nest), w.one_of(&["break", "continue"]), w.one_of(&nest.counters));
            w.text.line(format!("if {test} {{ {jump} '{label}; }}"));
        }
    }
}

/// A small `usize` that is the same in all iterations, or rises with them, or has no pattern.
fn small(w: &mut Writer, nest: &Nest) -> String {
    let number = nest.number.receiver();
    match w.random.u8(..8) {
        0..3 if !nest.counters.is_empty() => w.one_of(&nest.counters),
        0..4 => w.term(Type::USIZE).receiver(),
        4 => format!("({number} {})", w.one_of(&["% 5", "/ 64 % 4", "& 3"])),
        _ => format!("(word as usize >> {} & 7)", w.random.u8(..29)),
    }
}

fn test(w: &mut Writer, nest: &Nest) -> String {
    match w.random.u8(..6) {
        0 => format!("{} {} {}", nest.number.receiver(), w.one_of(&["<", ">=", "=="]), w.random.u8(..40)),
        1 => format!("real < {}.0", w.random.u8(1..20)),
        _ => format!("{} {} {}", small(w, nest), w.one_of(&["<", ">", "==", "!="]), small(w, nest)),
    }
}

fn stir(w: &mut Writer, nest: &Nest) {
    let (addend, turn) = (small(w, nest), w.random.u8(1..32));
    w.text.line(format!("word = word.wrapping_add({addend} as u32).wrapping_mul(0x85eb_ca6b).rotate_left({turn});"));
}

fn read_input(w: &mut Writer, nest: &Nest) {
    let (number, small) = (nest.number.receiver(), small(w, nest));
    let index = w.one_of(&[
        format!("{number}.wrapping_add({small})"),
        format!("{number}.saturating_sub({small})"),
        format!("{number}.wrapping_add({small}) % 100"),
        format!("if {number} % 70 == 0 {{ 9 }} else {{ {number} - 1 }}"),
        format!("usize::from({number} as u8)"),
        format!("{number} / 64 + {small}"),
        "word as usize % x.len()".to_owned(),
        small,
    ]);
    w.text.line(format!("word = word.wrapping_mul(31) ^ x[{index}];"));
}

fn read_fields(w: &mut Writer, nest: &Nest) {
    let first = w.one_of(&[format!("{} % 600 * 2", nest.number.receiver()), "word as usize % 16".to_owned()]);
    w.text.line(format!("let first = {first};"));
    w.text.line("word ^= (x[first + 3] << 3) + (x[first + 1] << 7) + x[first] * 3 + x[first + 2];");
}

/// An iteration whose divisor is zero must not divide.
fn divide(w: &mut Writer, nest: &Nest) {
    let (ty, operator) = (w.one_of(&["u8", "i16", "u32", "i32", "u64", "i64"]), w.one_of(&["/", "%"]));
    let divisor = [small(w, nest), "(word >> 9)".to_owned(), "7_u32".to_owned(), "8_u32".to_owned()];
    let (divisor, dividend) = (w.one_of(&divisor), w.one_of(&["word", "word >> 1", "u64::from(word) << 32"]));
    w.text.line(format!("let divisor = {divisor} as {ty};"));
    w.text.line(format!("if divisor != 0 {{ word ^= ((({dividend}) as {ty} | 1) {operator} divisor) as u32; }}"));
}

fn count_bits(w: &mut Writer, _: &Nest) {
    let ty = w.one_of(&["u8", "i16", "i32", "u64"]);
    let methods = ["leading_zeros()", "count_ones()", "swap_bytes()", "saturating_add(99)", "abs_diff(77)", "min(50)"];
    let method = w.one_of(&methods);
    w.text.line(format!("word = word.rotate_left(5) ^ (word as {ty}).{method} as u32;"));
}

fn round(w: &mut Writer, _: &Nest) {
    let (name, ty) = w.one_of(&[("real", "f32"), ("real", "f32"), ("double", "f64")]);
    let method = w.one_of(&["sqrt()", "floor()", "round()", "max(7.5)", "mul_add(0.3, 0.7)", "copysign(1.0) % 11.0"]);
    w.text.line(format!("{name} = ({name} / 3.0 + (word >> 24) as {ty}).{method};"));
    if w.chance(30) {
        let integer = w.one_of(&["u8", "i32", "u64"]);
        w.text.line(format!("word ^= ({name} * 1e8 - 1e9) as {integer} as u32;"));
    }
}

fn rare_panic(w: &mut Writer, _: &Nest) {
    let line = w.one_of(&["assert!(word % 4093 != 1, \"by chance\");", "word ^= 1000 / (word % 4093 ^ 1);"]);
    w.text.line(line);
}

fn fork(w: &mut Writer, nest: &Nest) {
    let test = test(w, nest);
    w.text.line(format!("if {test} {{"));
    steps(w, nest);
    if w.chance(20) {
        stores::update(w);
    }
    if w.chance(50) {
        w.text.line("} else {");
        steps(w, nest);
    }
    w.text.line("}");
}

fn fork_thrice(w: &mut Writer, nest: &Nest) {
    let value = small(w, nest);
    w.text.line(format!("match {value} {{"));
    for pattern in ["0 | 3", "1", "_"] {
        w.text.line(format!("{pattern} => {{"));
        steps(w, nest);
        w.text.line("}");
    }
    w.text.line("}");
}

fn turns(w: &mut Writer, nest: &Nest, counter: String) {
    steps(w, &Nest { counters: [&nest.counters[..], &[counter]].concat(), ..nest.clone() });
    w.text.line("}");
}

fn counted_turns(w: &mut Writer, nest: &Nest) {
    let (counter, end) = (w.unique("turn"), small(w, nest));
    let start = if w.chance(25) { small(w, nest) } else { "0".to_owned() };
    w.text.line(format!("'{counter}: for {counter} in {start}..{end} % 16 {{"));
    turns(w, nest, counter);
}

/// Its counter is used after it, where each iteration has left it at its own time.
fn open_turns(w: &mut Writer, nest: &Nest) {
    let (counter, test) = (w.unique("turn"), test(w, nest));
    w.text.line(format!("let mut {counter} = 0_usize;"));
    w.text.line(format!("'{counter}: while {counter} < 9 && ({counter} == 0 || {test}) {{"));
    w.text.line(format!("{counter} += 1;"));
    turns(w, nest, counter.clone());
    w.text.line(format!("word ^= x[{counter}];"));
}
