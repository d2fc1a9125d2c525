//! The function around a body, and the file around the function.

use std::mem;

use fastrand::Rng;

use super::exits::{Ending, WayOut};
use super::integer::Type;
use super::scope::{Buffer, Level, Role, Scope};
use super::text::Text;
use super::{Statements, Writer, closures};

/// Each parameter, with its type in the region and in serial Rust.
const PARAMETERS: &[(&str, &str, &str)] = &[
    ("y", "&mut [u32]", "&mut Recorded<u32>"),
    ("z", "&mut [u32]", "&mut Recorded<u32>"),
    ("h", "&mut [u32]", "&mut Recorded<u32>"),
    ("f", "&mut [f64]", "&mut Recorded<f64>"),
    ("g", "&mut [Tally]", "&mut Recorded<Tally>"),
    ("r", "&mut [[u32; 2]]", "&mut Recorded<[u32; 2]>"),
    ("u", "&mut Grid", "&mut RecordedGrid"),
    ("x", "&[u32]", "&Recorded<u32>"),
    ("p", "&[usize]", "&[usize]"),
    ("n", "usize", "usize"),
    ("m", "usize", "usize"),
    ("$m", "usize", "usize"),
    ("k", "i32", "i32"),
    ("K", "usize", "usize"),
    ("odd", "Odd", "Odd"),
    (closures::PARAMETER, "impl Fn(usize) -> u32", "impl Fn(usize) -> u32"),
];

const ORIGINS: Statements = ways![4 written_out, 1 made_by_macro];
const ATTRIBUTES: Statements = ways![3 target_function, 2 offload_function];

pub fn outermost_scope(random: &mut Rng) -> Scope {
    Scope {
        level: Level::Region,
        is_on_host: false,
        variables: Vec::new(),
        axes: Vec::new(),
        target: Buffer { name: "y", outer_axes: 0, seed: random.u64(..) },
        source: None,
        item: None,
        may_continue: false,
        way_out: None,
        reader: None,
        is_daring: true,
        callers_names: Vec::new(),
    }
}

fn written_out(_: &mut Writer) {}

/// The caller's names are spelled like the macro's own, and hygiene keeps them apart.
fn made_by_macro(w: &mut Writer) {
    let mut spellings = ["n", "i", "j", "a", "K", "x", "y"];
    w.random.shuffle(&mut spellings[..if w.scope.target.seed.is_multiple_of(4) { 7 } else { 4 }]);
    w.scope.callers_names = ["$m", "$c", "$d"].into_iter().zip(spellings).collect();
}

fn target_function(w: &mut Writer) {
    w.scope.level = Level::Region;
}

fn offload_function(w: &mut Writer) {
    w.scope.level = Level::Host;
}

pub fn write(w: &mut Writer) -> Text {
    w.write(ORIGINS);
    w.write(ATTRIBUTES);
    for (name, ty) in [("k", Type::I32), ("K", Type::USIZE), (w.scope.m(), Type::USIZE), ("n", Type::USIZE)] {
        w.scope.declare(name, ty, Role::Size);
    }
    let ending = w.chance(12).then(|| w.one_of(&[Ending::Number, Ending::Result, Ending::Result, Ending::Option]));
    w.scope.way_out = ending.map(|ending| WayOut { ending, through: None });
    w.scope.reader = w.chance(8).then(|| closures::PARAMETER.to_owned());
    w.scoped(Writer::body);
    let first = mem::take(&mut w.text);
    w.text.line("let mut total = 0_u64;");
    if w.chance(6) {
        w.scope.source = Some("y");
        w.scope.target = Buffer { name: "z", outer_axes: 0, seed: w.random.u64(..) };
        // Neither may see what the other declares.
        w.text.line("{");
        w.text.append(first);
        w.text.line("}");
        w.text.line("{");
        w.scoped(Writer::body);
        w.text.line("}");
    } else {
        w.text.append(first);
    }
    let ending = ending.unwrap_or(Ending::Number);
    w.text.line(ending.success("total"));
    file(w, ending)
}

fn file(w: &mut Writer, ending: Ending) -> Text {
    let body = mem::take(&mut w.text);
    let is_used = |name| body.mentions(name) || name == "$m" && body.mentions("$e");
    let used: Vec<_> = PARAMETERS.iter().filter(|(name, ..)| is_used(name)).collect();
    let list = |item: fn(&(&str, &str, &str)) -> String| used.iter().copied().map(item).collect::<Vec<_>>().join(", ");

    let mut text = Text::default();
    text.differing("use {harness::{library::*, *}, omp::prelude::*};", "use harness::{library::*, *};");
    text.append(mem::take(&mut w.preamble));
    let spellings: Vec<_> = w.scope.callers_names.iter().map(|&(_, spelling)| spelling).collect();
    if !spellings.is_empty() {
        text.line("macro_rules! make { ($m:ident, $c:ident, $d:ident, $e:expr) => {");
    }
    text.differing(if w.scope.level == Level::Host { "#[offload]" } else { "#[target]" }, "");
    // Host threads share a closure, where a device has a copy.
    let bound = if w.ways.contains("host_threads") { "-> u32 + Sync" } else { "-> u32" };
    let parameters = list(|(name, ty, _)| format!("{name}: {ty}")).replace("-> u32", bound);
    text.differing(
        format!("fn program({parameters}) -> {} {{", ending.ty()),
        format!("fn program({}) -> {} {{", list(|(name, _, ty)| format!("{name}: {ty}")), ending.ty()),
    );
    text.append(body);
    text.line("}");
    if let [m, ..] = spellings[..] {
        text.line("}}");
        text.line(format!("make!({}, {m} as usize + 1);", spellings.join(", ")));
    }
    text.differing("pub fn run(all: RegionArguments) -> u64 {", "pub fn run(all: SerialArguments) -> u64 {");
    text.line("let Arguments { buffers: Buffers { y, z, h, f, g, r, mut u, x }, p, n, m, k, K, odd } = all;");
    let arguments = list(|(name, ..)| if *name == "u" { "&mut u" } else { name.trim_start_matches('$') }.to_owned());
    let call =
        |closure: &str| format!("program({}){}", arguments.replace(closures::PARAMETER, closure), ending.unwrapping());
    let [region, serial] =
        if arguments.contains(closures::PARAMETER) { closures::passed(w) } else { Default::default() };
    text.differing(call(&region), call(&serial));
    text.line("}");
    text
}
