//! Data-sharing clauses. Each declares a variable ahead of its construct, and shows it afterwards.
//!
//! Serial Rust has no copies, so the serial twin spells out what OpenMP says becomes of the original.

use super::integer::{Expr, Type};
use super::scope::Role;
use super::{Ways, Writer};

#[derive(Default)]
pub struct Clause {
    pub text: String,
    /// Statements of the serial twin, before the loop and after it.
    pub before: String,
    pub after: String,
    /// The first statements of each iteration, as the region has them and with what the twin adds.
    pub each: Vec<(String, String)>,
    /// A variable whose value the iteration should store.
    pub shown: Option<String>,
}

impl Clause {
    fn new(text: String, each: impl IntoIterator<Item = String>) -> Self {
        Self { text, each: each.into_iter().map(|line| (line, String::new())).collect(), ..Self::default() }
    }

    /// The construct works on a copy of `name`, and stores what that holds.
    fn on_copy_of(self, name: String) -> Self {
        let (before, after) = (format!("let original_{name} = {name};"), format!("{name} = original_{name};"));
        Self { before, after, shown: Some(name), ..self }
    }
}

type Clauses = Ways<fn(&mut Writer) -> Clause>;

/// Clauses whose results do not depend on how iterations are dealt.
pub const FOR_ANY_THREADS: Clauses = ways![
    3 private,
    2 firstprivate,
    3 lastprivate,
    1 conditional_lastprivate,
    1 linear,
    5 reduction,
    3 subtracting_reduction,
    3 wrapping_reduction,
    1 array_reduction,
    3 contradicted_reduction,
    1 unlisted_scalar,
];

/// A thread's copy lasts across its iterations, so under one thread it behaves as in serial Rust.
pub const FOR_ONE_THREAD: Clauses = ways![2 lasting_firstprivate, 1 lasting_private];

/// Each is given the loop's variable, and the end of its range.
type LoopVariableClauses = Ways<fn(&mut Writer, &str, &Expr) -> Clause>;

pub const ON_LOOP_VARIABLE: LoopVariableClauses =
    ways![3 private_loop_variable, 2 listed_loop_variable, 2 lastprivate_loop_variable];

pub fn declare(w: &mut Writer, name: &str, value: &str) {
    let line = format!("let mut {name} = {value};");
    w.text.insert(w.surroundings.ahead, line.clone(), line);
}

/// Declares a `u32`, which is shown after the construct.
pub fn variable(w: &mut Writer, initial: u32) -> String {
    let name = w.unique("s");
    declare(w, &name, &format!("{initial}_u32"));
    w.surroundings.results.push(Expr::primary(&name, Type::U32));
    name
}

fn private(w: &mut Writer) -> Clause {
    let s = variable(w, 5);
    Clause::new(format!("private({s})"), [format!("{s} = {};", w.value())]).on_copy_of(s)
}

fn firstprivate(w: &mut Writer) -> Clause {
    let s = variable(w, 5);
    Clause::new(format!("firstprivate({s})"), []).on_copy_of(s)
}

fn lasting_firstprivate(w: &mut Writer) -> Clause {
    let s = variable(w, 5);
    let step = w.one_of(&[format!("{s} += 1;"), format!("{s} = {s}.wrapping_mul(5) ^ 3;"), format!("{s}.bump();")]);
    Clause::new(format!("firstprivate({s})"), [step]).on_copy_of(s)
}

fn lasting_private(w: &mut Writer) -> Clause {
    let (s, is_set) = (variable(w, 5), w.unique("is_set"));
    declare(w, &is_set, "false");
    let each = [format!("if !{is_set} {{ {s} = 40; {is_set} = true; }}"), format!("{s} += 1;")];
    Clause::new(format!("private({s}) firstprivate({is_set})"), each).on_copy_of(s)
}

fn lastprivate(w: &mut Writer) -> Clause {
    let s = variable(w, 5);
    Clause::new(format!("lastprivate({s})"), [format!("{s} = {};", w.value())])
}

fn conditional_lastprivate(w: &mut Writer) -> Clause {
    let (s, condition) = (variable(w, 5), w.condition());
    Clause::new(format!("lastprivate(conditional: {s})"), [format!("if {condition} {{ {s} = {}; }}", w.value())])
}

fn linear(w: &mut Writer) -> Clause {
    let (s, step) = (variable(w, 5), w.random.u8(1..4));
    Clause { shown: Some(s.clone()), ..Clause::new(format!("linear({s}: {step})"), [format!("{s} += {step};")]) }
}

/// Declares an outer variable with the name of the loop's own, as a C program has.
pub fn declare_namesake(w: &mut Writer, name: &str, ty: Type) {
    let value = w.one_of(&[1, 12, 45]);
    declare(w, name, &format!("{value}_{ty}"));
    w.surroundings.results.push(Expr::primary(name, ty));
}

fn private_loop_variable(_: &mut Writer, name: &str, _: &Expr) -> Clause {
    Clause::new(format!("private({name})"), [])
}

/// OpenMP allows none of these. If one is accepted, it changes neither the loop's variable nor the outer one.
fn listed_loop_variable(w: &mut Writer, name: &str, _: &Expr) -> Clause {
    Clause::new(format!("{}{name})", w.one_of(&["firstprivate(", "shared(", "reduction(+: "])), [])
}

/// OpenMP leaves the value that the variable has after a sequential loop in C: one step past the last.
fn lastprivate_loop_variable(_: &mut Writer, name: &str, end: &Expr) -> Clause {
    Clause { after: format!("{name} = {end};"), ..Clause::new(format!("lastprivate({name})"), []) }
}

/// A value so small that no sum of them overflows.
fn small(w: &mut Writer) -> String {
    w.value().with("&", 255).receiver()
}

/// A statement that combines `value` into `s` as `operator` does.
fn combining(w: &mut Writer, operator: &str, s: &str, value: &str) -> String {
    let forms = match operator {
        "max" | "min" => {
            let comparison = if operator == "max" { ">" } else { "<" };
            [
                format!("{s} = {s}.{operator}({value});"),
                format!("{{ let offered = {value}; if offered {comparison} {s} {{ {s} = offered; }} }}"),
            ]
        }
        _ => [format!("{s} {operator}= {value};"), format!("{s} = {s} {operator} {value};")],
    };
    w.one_of(&forms)
}

fn reduction(w: &mut Writer) -> Clause {
    let (operator, s, value) = (w.one_of(&["+", "+", "^", "|", "&", "max", "min"]), variable(w, 77), small(w));
    Clause::new(format!("reduction({operator}: {s})"), [combining(w, operator, &s, &value)])
}

/// Each thread's part is negative, and the type is unsigned.
fn subtracting_reduction(w: &mut Writer) -> Clause {
    let (s, value) = (variable(w, 1 << 30), small(w));
    Clause::new(format!("reduction(+: {s})"), [combining(w, "-", &s, &value)])
}

fn wrapping_reduction(w: &mut Writer) -> Clause {
    let (operator, method) = w.one_of(&[("+", "add"), ("+", "add"), ("+", "sub"), ("*", "mul")]);
    let (s, value) = (variable(w, 77), w.value().with("|", 0xc000_0001));
    Clause::new(format!("reduction({operator}: {s})"), [format!("{s} = {s}.wrapping_{method}({value});")])
}

fn array_reduction(w: &mut Writer) -> Clause {
    let s = w.unique("s");
    declare(w, &s, "[1_u32, 2]");
    w.surroundings.results.extend([0, 1].map(|index| Expr::primary(format!("{s}[{index}]"), Type::U32)));
    let update = format!("{s}[{}] += {};", w.any_index().with("%", 2), small(w));
    Clause::new(format!("reduction(+: {s}{})", w.one_of(&["", "[..]"])), [update])
}

/// Its result would depend on the number of threads, so it can only be refused.
fn contradicted_reduction(w: &mut Writer) -> Clause {
    let (listed, used) = w.one_of(&[("max", "+"), ("max", "+"), ("min", "+"), ("+", "|"), ("^", "+"), ("+", "max")]);
    let (s, value) = (variable(w, 77), small(w));
    Clause::new(format!("reduction({listed}: {s})"), [combining(w, used, &s, &value)])
}

/// A race on a scalar. The twin records it on a buffer that is declared beside the scalar.
fn unlisted_scalar(w: &mut Writer) -> Clause {
    let s = variable(w, 5);
    let witness = format!("let mut {s}_witness = Recorded::new(\"{s}\", [0]);");
    w.text.insert(w.surroundings.ahead, String::new(), witness);
    let change = w.one_of(&[format!("{s} += 1;"), format!("{s}.bump();")]);
    Clause { each: vec![(change, format!("{s}_witness[0] = 1;"))], ..Clause::default() }
}

impl Clause {
    pub fn start_iteration(&self, w: &mut Writer) {
        for (line, serially) in &self.each {
            w.text.line(line);
            w.text.then_serially(serially);
        }
        if let Some(name) = &self.shown {
            w.scope.declare(name, Type::U32, Role::Data);
        }
    }
}
