//! The constructs that a region or a team starts, and how the serial twin records each.

use std::mem;

use super::clauses::{self, Clause};
use super::integer::{Expr, Type};
use super::scope::{Axis, Buffer, Extent, Level, Role};
use super::{Statements, Surroundings, Ways, Writer, data, exits, headers, items, rewrites, stores, work};

const OF_A_FUNCTION: Statements = ways![5 target_region, 4 host_threads, 1 target_task];

const OF_A_REGION: Statements = ways![
    10 league_loop,
    3 parallel_loop,
    2 one_thread_loop,
    7 teams_distribute,
    1 teams_block,
    6 parallel_block,
    1 ordered_loop,
    2 busy_loop,
    2 scalar_changed_by_method if |scope| scope.level == Level::Host,
    3 data_as_in_c if |scope| scope.level == Level::Host && !scope.is_on_host,
];

const OF_A_TEAM: Statements = ways![6 parallel_loop, 1 one_thread_loop, 1 busy_loop, 2 tile_exchange, 2 parallel_block];

/// Writes a construct, and shows what it leaves in its clauses' variables.
pub fn write(w: &mut Writer) {
    let own = Surroundings { ahead: w.text.mark(), ..Surroundings::default() };
    let outer = mem::replace(&mut w.surroundings, own);
    w.scoped(|w| match w.scope.level {
        Level::Host => w.write(OF_A_FUNCTION),
        Level::Team => w.write(OF_A_TEAM),
        Level::Region | Level::Thread => w.write(OF_A_REGION),
    });
    let results = mem::replace(&mut w.surroundings, outer).results;
    for (position, result) in results.iter().enumerate() {
        if w.scope.level == Level::Team {
            let name = if w.scope.target.name == "y" { "z" } else { "y" };
            let index = w.own_index(Buffer { name, outer_axes: 0, seed: w.scope.target.seed });
            w.text.line(format!("{name}[{index}] ^= {};", result.cast(Type::U32)));
        } else {
            w.text.line(format!("total ^= {};", result.cast(Type::U64).with("<<", 8 * position)));
        }
    }
}

fn target_region(w: &mut Writer) {
    w.write(OF_A_REGION);
}

fn host_threads(w: &mut Writer) {
    w.scope.is_on_host = true;
    w.write(OF_A_REGION);
}

fn target_task(w: &mut Writer) {
    (w.surroundings.is_deferred, w.scope.way_out) = (true, None);
    w.write(OF_A_REGION);
    w.text.differing("omp!(taskwait);", "");
}

/// A directive of the present level, which on the host may start a region too.
fn here(w: &Writer, directive: &str) -> String {
    match w.scope.level {
        Level::Host if w.surroundings.is_deferred => format!("target {directive} nowait"),
        Level::Host if !w.scope.is_on_host => format!("target {directive}"),
        _ => directive.to_owned(),
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Takers {
    OneThread,
    Threads,
    ThreadsInOrder,
    /// Those of a block, or of tasks. No check can tell apart the iterations that one of them runs.
    ThreadsOfABlock,
    Teams,
}

impl Takers {
    /// The twin's test at the start of a task.
    fn skips(self) -> &'static str {
        match self {
            Self::OneThread => "record::skips_task_alone()",
            Self::ThreadsInOrder | Self::ThreadsOfABlock => "record::skips_task_in_block()",
            Self::Threads | Self::Teams => "record::skips_task()",
        }
    }
}

/// Writes a loop whose iterations are shared out. The twin runs `before` and `after` around it.
fn shared_loop(w: &mut Writer, directive: &str, takers: Takers, [before, after]: [&str; 2]) {
    w.scoped(|w| {
        let is_outermost = w.scope.level != Level::Team && w.scope.level != Level::Thread;
        w.scope.level = if takers == Takers::Teams { Level::Team } else { Level::Thread };
        w.scope.may_continue = true;
        let is_triangle = w.scope.axes.len() < 2 && w.chance(5);
        let mut between = None;
        let (headers, mut clauses) = match unused_name(w).filter(|_| w.chance(if is_outermost { 5 } else { 18 })) {
            _ if is_triangle => {
                w.ways.insert("triangle");
                let headers = headers::triangle(w);
                if is_outermost && w.scope.target.name == "y" && w.chance(50) {
                    w.ways.insert("imperfect_nest");
                    between = w.scope.axes.iter().nth_back(1).map(|axis| axis.name);
                }
                (headers, Vec::new())
            }
            Some(name) => loop_as_in_c(w, name),
            None => (loop_headers(w, is_outermost && takers != Takers::Teams), Vec::new()),
        };
        if takers == Takers::OneThread && w.chance(90) {
            clauses.push(w.way(clauses::FOR_ONE_THREAD)(w));
        }
        if w.chance(if clauses.is_empty() { 35 } else { 10 }) {
            clauses.push(w.way(clauses::FOR_ANY_THREADS)(w));
        }

        let mut directive = directive.to_owned();
        if w.chance(6) {
            w.ways.insert("ompx_checked");
            directive += &format!(" ompx_checked({})", w.scope.target.name);
        }
        if headers.len() > 1 {
            directive += &format!(" collapse({})", headers.len());
        }
        let all = |part: fn(&Clause) -> &str| clauses.iter().map(part).collect::<Vec<_>>().join(" ");
        let (exits, (innermost, outer)) = (exits::gather(w), headers.split_last().expect("a nest has a loop"));
        let before = format!("{} {} {before}", exits.before, all(|it| &it.before));
        let directive = rewrites::perhaps_selected(w, format!("{directive} {}", all(|it| &it.text)));
        w.text.directive(&directive, before);
        let has_order = !clauses.is_empty() || w.scope.way_out.is_some() || takers == Takers::ThreadsInOrder;
        let is_transformed = !has_order && !is_triangle && w.chance(12);
        if is_transformed {
            let transformation = rewrites::transformation(w, headers.len());
            w.text.directive(&transformation, "");
        }
        // One iteration of the loops that are shared may then stand for several of the twin's.
        let is_grouped = (is_transformed || is_triangle) && takers != Takers::OneThread;
        let skips = if is_grouped { Takers::ThreadsOfABlock } else { takers }.skips();
        outer.iter().for_each(|header| w.text.line(header));
        if let Some(counter) = between {
            let store = format!("z[{counter} as usize] ^= 9;");
            // If it panics, other threads may still run the rest of its row.
            w.text.differing(&store, format!("if !{skips} {{ {store} }}"));
        }
        w.text.differing(innermost, exits.label + innermost);
        w.text.then_serially(&format!("if {skips} {{ continue; }}"));
        items::sometimes(w);
        clauses.iter().for_each(|clause| clause.start_iteration(w));
        if takers == Takers::ThreadsInOrder {
            stores::ordered_update(w);
        }
        w.body();
        headers.iter().for_each(|_| w.text.line("}"));
        w.text.then_serially(&format!("{after} {} {}", all(|it| &it.after), exits.after));
    });
}

fn loop_headers(w: &mut Writer, may_take_slices: bool) -> Vec<String> {
    if may_take_slices && w.chance(15) {
        return vec![headers::slices(w)];
    }
    let count = if w.scope.axes.len() < 2 { w.one_of(&[1, 1, 1, 1, 1, 1, 1, 1, 1, 2, 2, 3]) } else { 1 };
    if count > 1 {
        w.ways.insert("collapse");
    }
    (0..count).map(|_| headers::range(w)).collect()
}

/// A name that can be declared ahead of the construct, and hides nothing there.
fn unused_name(w: &Writer) -> Option<&'static str> {
    let is_shown = |name| w.surroundings.results.iter().any(|shown| shown.to_string() == name);
    ["i", "j", "d"].into_iter().find(|&name| w.scope.get(name).is_none() && !is_shown(name))
}

/// A loop whose variable is declared ahead of it too, and is named in a clause.
fn loop_as_in_c(w: &mut Writer, name: &'static str) -> (Vec<String>, Vec<Clause>) {
    let (end, ty) = (w.random.usize(2..8), w.one_of(&[Type::USIZE, Type::USIZE, Type::I32]));
    clauses::declare_namesake(w, name, ty);
    let clause = w.way(clauses::ON_LOOP_VARIABLE)(w, name, &Expr::literal(end, ty));
    (vec![headers::counted(w, name, end, ty)], vec![clause])
}

const FORKED: [&str; 2] = ["record::fork();", "record::join();"];

fn schedule(w: &mut Writer) -> &'static str {
    w.one_of(&["", "", "", "", "", " schedule(static)", " schedule(static, 2)", " schedule(dynamic)"])
}

fn league_loop(w: &mut Writer) {
    let name = w.one_of(&["", "", "", " simd", " num_teams(3) thread_limit(4)", " dist_schedule(static, 2)"]);
    let directive = format!("teams distribute parallel for{name}{}", schedule(w));
    shared_loop(w, &here(w, &directive), Takers::Threads, FORKED);
}

/// Long enough to fill a host core's vectors several times, and with nothing that keeps it out of them.
fn busy_loop(w: &mut Writer) {
    let directive =
        here(w, if w.scope.level == Level::Team { "parallel for" } else { "teams distribute parallel for" });
    let (variable, end) =
        (headers::loop_variable(w), w.random.usize(33..if w.scope.axes.is_empty() { 170 } else { 60 }));
    let header = headers::counted(w, variable, end, Type::USIZE);
    w.scope.level = Level::Thread;
    w.text.directive(&directive, FORKED[0]);
    w.text.line(header);
    w.text.then_serially(&format!("if {} {{ continue; }}", Takers::Threads.skips()));
    work::long_computation(w);
    w.text.line("}");
    w.text.then_serially(FORKED[1]);
}

fn parallel_loop(w: &mut Writer) {
    let options = ["", "", " simd", " num_threads(3)", " default(shared)", " order(concurrent) proc_bind(spread)"];
    let directive = format!("parallel for{}{}", w.one_of(&options), schedule(w));
    shared_loop(w, &here(w, &directive), Takers::Threads, FORKED);
}

fn ordered_loop(w: &mut Writer) {
    let directive = format!("parallel for ordered num_threads(3){}", schedule(w));
    shared_loop(w, &here(w, &directive), Takers::ThreadsInOrder, FORKED);
}

fn one_thread_loop(w: &mut Writer) {
    let league =
        if w.scope.level != Level::Team && w.chance(40) { ["teams distribute ", " num_teams(1)"] } else { [""; 2] };
    let directive = format!("{}parallel for num_threads(1){}", league[0], league[1]);
    shared_loop(w, &here(w, &directive), Takers::OneThread, FORKED);
}

fn team_shape(w: &mut Writer) -> &'static str {
    w.one_of(&["", " thread_limit(4)", " num_teams(2) thread_limit(33)"])
}

fn teams_distribute(w: &mut Writer) {
    let directive = format!("teams distribute{}", team_shape(w));
    shared_loop(w, &here(w, &directive), Takers::Teams, FORKED);
}

/// Each team runs the block, and its number is the axis.
fn teams_block(w: &mut Writer) {
    w.text.directive(&here(w, "teams num_teams(3) thread_limit(4)"), "record::fork();");
    (w.scope.level, w.scope.may_continue, w.scope.way_out) = (Level::Team, false, None);
    once_for_each(w, 3, "omp::get_team_num()", |_| Takers::Teams.skips().to_owned());
    w.text.then_serially("record::join();");
}

/// A block that `count` teams or threads run, each with its own `number`. The twin has a loop.
fn once_for_each(w: &mut Writer, count: usize, number: &str, skips: fn(&str) -> String) {
    let name = headers::loop_variable(w);
    w.text.differing("{", format!("for {name} in 0..{count}_usize {{ if {} {{ continue; }}", skips(name)));
    w.text.differing(format!("let {name} = {number};"), "");
    w.scoped(|w| {
        w.scope.declare(name, Type::USIZE, Role::Number);
        w.scope.axes.push(Axis { name, origin: None, extent: Extent::Literal(count) });
        w.body();
    });
    w.text.line("}");
}

/// One loop fills an array of the team's, and the next reads it.
fn tile_exchange(w: &mut Writer) {
    w.text.differing("let mut tile = [0_u32; 128];", "let mut tile = Recorded::new(\"tile\", [0_u32; 128]);");
    w.scoped(|w| {
        w.scope.target = Buffer { name: "tile", outer_axes: w.scope.axes.len(), seed: w.random.u64(..) };
        parallel_loop(w);
    });
    w.scope.source = Some("tile");
    parallel_loop(w);
}

const PHASES: Ways<fn(&mut Writer, usize)> =
    ways![4 every_thread, 5 worksharing_loop, 1 single, 1 masked, 2 sections, 1 scope, 2 taskloop, 1 task];

/// Each phase but the first reads what the one before it wrote, so it needs the barrier that is most often there.
fn parallel_block(w: &mut Writer) {
    // No team of the other constructs has fewer threads than these.
    let threads = w.one_of(&[1, 2, 3, 4, 4]);
    w.text.directive(&here(w, &format!("parallel num_threads({threads})")), "record::fork();");
    w.text.line("{");
    (w.scope.level, w.scope.may_continue, w.scope.way_out) = (Level::Thread, false, None);
    w.way(PHASES)(w, threads);
    if w.chance(50) {
        if w.chance(75) {
            w.ways.insert("barrier");
            w.text.differing("omp!(barrier);", "record::barrier();");
        }
        let written = w.scope.target.name;
        w.scope.source = Some(written);
        w.scope.target.name = if written == "y" { "z" } else { "y" };
        w.way(PHASES)(w, threads);
    }
    w.text.line("}");
    w.text.then_serially("record::join();");
}

fn every_thread(w: &mut Writer, threads: usize) {
    once_for_each(w, threads, "omp::get_thread_num()", |name| format!("record::skips_task_of({name})"));
}

fn takers(threads: usize) -> Takers {
    if threads == 1 { Takers::OneThread } else { Takers::ThreadsOfABlock }
}

/// The clause, and the twin's statement, at the end of a worksharing construct.
fn ending(w: &mut Writer) -> (&'static str, &'static str) {
    if w.chance(15) { (" nowait", "") } else { ("", "record::barrier();") }
}

fn worksharing_loop(w: &mut Writer, threads: usize) {
    let (nowait, after) = ending(w);
    // A static schedule would say which thread has which iteration, and the record does not know that.
    let schedule = w.one_of(&["", "", " schedule(dynamic, 2)"]);
    shared_loop(w, &format!("for{nowait}{schedule}"), takers(threads), ["", after]);
}

fn by_one_thread(w: &mut Writer, directive: &str, skips: &str) {
    w.text.directive(directive, format!("if !{skips}"));
    w.text.line("{");
    w.scoped(Writer::body);
    w.text.line("}");
}

fn single(w: &mut Writer, threads: usize) {
    let (nowait, after) = ending(w);
    by_one_thread(w, &format!("single{nowait}"), takers(threads).skips());
    w.text.then_serially(after);
}

fn masked(w: &mut Writer, _: usize) {
    by_one_thread(w, "masked", Takers::OneThread.skips());
}

/// Each section has a number, which serves as its axis.
fn sections(w: &mut Writer, threads: usize) {
    let ((nowait, after), name, count) = (ending(w), headers::loop_variable(w), w.random.usize(2..4));
    w.text.directive(&format!("sections{nowait}"), "");
    w.text.line("{");
    for number in 0..count {
        w.text.directive("section", format!("if !{}", takers(threads).skips()));
        w.text.line("{");
        w.text.line(format!("let {name} = {number}_usize;"));
        w.scoped(|w| {
            w.scope.declare(name, Type::USIZE, Role::Number);
            w.scope.axes.push(Axis { name, origin: None, extent: Extent::Literal(count) });
            w.body();
        });
        w.text.line("}");
    }
    w.text.line("}");
    w.text.then_serially(after);
}

fn scope(w: &mut Writer, threads: usize) {
    let (nowait, after) = ending(w);
    w.text.directive(&format!("scope{nowait}"), "");
    every_thread(w, threads);
    w.text.then_serially(after);
}

/// Writes a `single` around what `write` writes.
fn in_single(w: &mut Writer, threads: usize, write: impl FnOnce(&mut Writer)) {
    w.text.directive("single", format!("if !{}", takers(threads).skips()));
    w.text.line("{");
    w.scoped(write);
    w.text.line("}");
    w.text.then_serially("record::barrier();");
}

fn taskloop(w: &mut Writer, threads: usize) {
    let directive = format!("taskloop{}", w.one_of(&["", " simd", " grainsize(2)", " num_tasks(strict: 3)"]));
    in_single(w, threads, |w| shared_loop(w, &directive, Takers::ThreadsOfABlock, FORKED));
}

fn task(w: &mut Writer, threads: usize) {
    in_single(w, threads, |w| {
        w.text.directive("task", "");
        w.text.line("{");
        w.body();
        w.text.line("}");
    });
}

/// OpenMP would change a copy, and lose the change without a word.
fn scalar_changed_by_method(w: &mut Writer) {
    let s = clauses::variable(w, 5);
    let change = w.one_of(&[format!("{s}.bump();"), format!("{s}.clone_from(&9);")]);
    w.text.directive("target", "");
    w.text.line(format!("{{ {change} }}"));
}

fn data_as_in_c(w: &mut Writer) {
    w.write(data::REGIONS);
}
