//! Regions that reach their data as C programs do.

use super::integer::{Expr, Type};
use super::scope::Role;
use super::{Statements, Writer, clauses};

pub const REGIONS: Statements =
    ways![1 scratch_scalar, 2 scalar_by_one_iteration, 2 part_of_a_row, 1 raw_pointer, 1 mapped_static];

/// Writes a parallel loop over `each`, in which `body` can use the value `stored`.
fn league(w: &mut Writer, clauses: &str, range: &str, body: impl FnOnce(&mut Writer)) {
    let name = w.one_of(&["teams distribute parallel for", "teams distribute", "parallel for", "teams loop"]);
    w.text.directive(&format!("target {name} {clauses}"), "record::fork();");
    w.text.line(format!("for each in {range} {{"));
    w.text.then_serially("if record::skips_task() { continue; }");
    w.scoped(|w| {
        w.scope.declare("each", Type::USIZE, Role::Number);
        let value = w.value();
        w.text.line(format!("let stored = {value};"));
        body(w);
    });
    w.text.line("}");
    w.text.then_serially("record::join();");
}

/// The region reads what it has assigned, and the host's value stays.
fn scratch_scalar(w: &mut Writer) {
    let (s, value) = (clauses::variable(w, 5), w.value());
    w.text.directive("target", format!("let original = {s};"));
    w.text.line(format!("{{ {s} ^= {value}; y[0] = {s}; }}"));
    w.text.then_serially(&format!("{s} = original;"));
}

/// The twin records the write on a buffer that is declared beside the scalar.
fn scalar_by_one_iteration(w: &mut Writer) {
    let (s, condition) = (clauses::variable(w, 5), w.one_of(&["each == 0", "each == 3", "2 == each", "each < 2"]));
    w.text.differing("", format!("let mut witness = Recorded::new(\"{s}\", [0]);"));
    league(w, &format!("map({s})"), "0..5_usize", |w| {
        let write = |witness| format!("if {condition} {{ {s} ^= stored; {witness} }}");
        w.text.differing(write(""), write("witness[0] = 1;"));
    });
}

/// Declares a table, and shows these of its elements afterwards.
fn table(w: &mut Writer, value: &str, shown: &[&str]) -> String {
    let name = w.unique("table");
    clauses::declare(w, &name, value);
    w.surroundings.results.extend(shown.iter().map(|index| Expr::primary(format!("{name}{index}"), Type::U32)));
    name
}

fn part_of_a_row(w: &mut Writer) {
    let value = w.one_of(&["[[1_u32; 6]; 3]", "vec![vec![1_u32; 6]; 3]"]);
    let (table, row) = (table(w, value, &["[0][2]", "[1][1]", "[1][2]", "[1][4]"]), w.unique("row"));
    w.text.line(format!("let {row} = {}_usize;", w.random.usize(..2)));
    let range = w.one_of(&["2..5_usize", "0..6_usize"]);
    league(w, &format!("map({table}[{row}][{range}])"), range, |w| {
        w.text.line(format!("{table}[{row}][each] ^= stored;"));
    });
}

fn raw_pointer(w: &mut Writer) {
    let table = table(w, "[1_u32; 6]", &["[0]", "[1]", "[4]", "[5]"]);
    w.text.line(format!("let pointer = {table}.as_mut_ptr();"));
    w.text.line("unsafe {");
    league(w, "map(pointer[1..5])", "1..5_usize", |w| w.text.line("*pointer.add(each) ^= stored;"));
    w.text.line("}");
}

fn mapped_static(w: &mut Writer) {
    let (name, s) = (w.unique("TABLE"), clauses::variable(w, 5));
    w.text.line(format!("static mut {name}: [u32; 4] = [0; 4];"));
    w.text.line("unsafe {");
    w.text.line(format!("{name} = [1; 4];"));
    let clause = w.one_of(&[String::new(), format!("map({name}[..4])")]);
    league(w, &clause, "0..4_usize", |w| w.text.line(format!("{name}[each] ^= stored;")));
    w.text.line(format!("{s} = {name}[0] ^ {name}[3] << 1;"));
    w.text.line("}");
}
