//! Which directives and clauses exist, and which clause goes where.

use proc_macro2::Span;
use syn::ext::IdentExt;
use syn::parse::ParseStream;
use syn::{Error, Ident, Result};

use super::list::{self, unsectioned, variables};
use super::{
    Action, Allocator, AtomicAccess, Clause, Directive, DivisionKind, MapClause, MemoryOrder, Prefix, Schedule,
    allocator, clause, hint, interop, map, reduction, task,
};
use crate::errors::suggestion;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Leaf {
    Target,
    Data,
    EnterData,
    ExitData,
    Update,
    Interop,
    TaskGroup,
    TaskWait,
    Task,
    TaskLoop,
    TaskYield,
    DepObj,
    Teams,
    Distribute,
    Parallel,
    For,
    Simd,
    Loop,
    Sections,
    Section,
    Scope,
    Ordered,
    Cancel,
    CancellationPoint,
    Barrier,
    Flush,
    Single,
    Masked,
    Critical,
    Atomic,
    Allocate,
    Scan,
}
use Leaf::*;

/// Each of those that start with `teams`, `parallel`, `loop` or `simd` may also follow `target`.
const DIRECTIVES: &[(&str, &[Leaf])] = &[
    ("target", &[Target]),
    ("target data", &[Data]),
    ("target enter data", &[EnterData]),
    ("target exit data", &[ExitData]),
    ("target update", &[Update]),
    ("interop", &[Interop]),
    ("taskgroup", &[TaskGroup]),
    ("taskwait", &[TaskWait]),
    ("task", &[Task]),
    ("taskyield", &[TaskYield]),
    ("depobj", &[DepObj]),
    ("taskloop", &[TaskLoop]),
    ("taskloop simd", &[TaskLoop, Simd]),
    ("masked taskloop", &[Masked, TaskLoop]),
    ("masked taskloop simd", &[Masked, TaskLoop, Simd]),
    ("master taskloop", &[Masked, TaskLoop]),
    ("master taskloop simd", &[Masked, TaskLoop, Simd]),
    ("teams", &[Teams]),
    ("teams distribute", &[Teams, Distribute]),
    ("teams distribute simd", &[Teams, Distribute, Simd]),
    ("teams distribute parallel for", &[Teams, Distribute, Parallel, For]),
    ("teams distribute parallel for simd", &[Teams, Distribute, Parallel, For, Simd]),
    ("teams loop", &[Teams, Loop]),
    ("distribute", &[Distribute]),
    ("distribute simd", &[Distribute, Simd]),
    ("distribute parallel for", &[Distribute, Parallel, For]),
    ("distribute parallel for simd", &[Distribute, Parallel, For, Simd]),
    ("parallel", &[Parallel]),
    ("parallel for", &[Parallel, For]),
    ("parallel for simd", &[Parallel, For, Simd]),
    ("parallel loop", &[Parallel, Loop]),
    ("parallel sections", &[Parallel, Sections]),
    ("parallel single", &[Parallel, Single]),
    ("parallel masked", &[Parallel, Masked]),
    ("parallel master", &[Parallel, Masked]),
    ("parallel masked taskloop", &[Parallel, Masked, TaskLoop]),
    ("parallel masked taskloop simd", &[Parallel, Masked, TaskLoop, Simd]),
    ("parallel master taskloop", &[Parallel, Masked, TaskLoop]),
    ("parallel master taskloop simd", &[Parallel, Masked, TaskLoop, Simd]),
    ("sections", &[Sections]),
    ("section", &[Section]),
    ("scope", &[Scope]),
    ("ordered", &[Ordered]),
    ("for", &[For]),
    ("for simd", &[For, Simd]),
    ("simd", &[Simd]),
    ("loop", &[Loop]),
    ("cancel parallel", &[Cancel]),
    ("cancel for", &[Cancel]),
    ("cancel sections", &[Cancel]),
    ("cancel taskgroup", &[Cancel]),
    ("cancellation point parallel", &[CancellationPoint]),
    ("cancellation point for", &[CancellationPoint]),
    ("cancellation point sections", &[CancellationPoint]),
    ("cancellation point taskgroup", &[CancellationPoint]),
    ("barrier", &[Barrier]),
    ("flush", &[Flush]),
    ("single", &[Single]),
    ("masked", &[Masked]),
    ("master", &[Masked]),
    ("critical", &[Critical]),
    ("atomic", &[Atomic]),
    ("allocate", &[Allocate]),
    ("scan", &[Scan]),
];

/// The declarations that are attributes of statics.
const OF_STATICS: &[&str] = &["groupprivate", "threadprivate"];

pub(super) const LOOPS: &[Leaf] = &[Distribute, For, Simd, Loop, TaskLoop];
pub(super) const STAND_ALONE: &[Leaf] = &[
    EnterData,
    ExitData,
    Update,
    Interop,
    TaskWait,
    TaskYield,
    DepObj,
    Cancel,
    CancellationPoint,
    Barrier,
    Flush,
    Scan,
];

pub(super) struct Row {
    name: &'static str,
    pub goes_on: &'static [Leaf],
    pub may_repeat: bool,
    pub arguments: Arguments,
}

#[derive(Clone, Copy)]
pub(super) enum Arguments {
    None(fn() -> Clause),
    Some(Reader),
    Optional(fn() -> Clause, Reader),
}

/// Reads what stands in a clause's parentheses.
type Reader = fn(ParseStream, &Directive) -> Result<Clause>;

const fn many(name: &'static str, goes_on: &'static [Leaf], read: Reader) -> Row {
    Row { name, goes_on, may_repeat: true, arguments: Arguments::Some(read) }
}

const fn one(name: &'static str, goes_on: &'static [Leaf], read: Reader) -> Row {
    Row { name, goes_on, may_repeat: false, arguments: Arguments::Some(read) }
}

const fn flag(name: &'static str, goes_on: &'static [Leaf], make: fn() -> Clause) -> Row {
    Row { name, goes_on, may_repeat: true, arguments: Arguments::None(make) }
}

/// A word that excludes the others of its kind.
const fn choice(name: &'static str, goes_on: &'static [Leaf], make: fn() -> Clause) -> Row {
    Row { may_repeat: false, ..flag(name, goes_on, make) }
}

const fn optional(name: &'static str, goes_on: &'static [Leaf], make: fn() -> Clause, read: Reader) -> Row {
    Row { name, goes_on, may_repeat: false, arguments: Arguments::Optional(make, read) }
}

const PRIVATISING: &[Leaf] =
    &[Target, Teams, Distribute, Parallel, For, Simd, Loop, Sections, Single, Scope, Task, TaskLoop];
const COPYING: &[Leaf] = &[Target, Teams, Distribute, Parallel, For, Sections, Single, Scope, Task, TaskLoop];
const SHARING: &[Leaf] = &[Teams, Parallel, Task, TaskLoop];
const TASKS: &[Leaf] = &[Task, TaskLoop];

const CLAUSES: &[Row] = &[
    many("if", &[Target, Data, EnterData, ExitData, Update, Parallel, Simd, Task, TaskLoop, Cancel], clause::condition),
    one("device", &[Target, Data, EnterData, ExitData, Update, Interop], clause::device),
    many("init", &[Interop], |input, _| Ok(Clause::Interop(interop::init(input)?, input.parse()?))),
    many("use", &[Interop], |input, _| Ok(Clause::Interop(Action::Use, input.parse()?))),
    many("destroy", &[Interop], |input, _| Ok(Clause::Interop(Action::Destroy, input.parse()?))),
    many("map", &[Target, Data, EnterData, ExitData], |input, on| {
        MapClause::parse("map", input, on.leaves[0]).map(Clause::Map)
    }),
    many("to", &[Update], |input, _| MapClause::parse("to", input, Update).map(Clause::Map)),
    many("from", &[Update], |input, _| MapClause::parse("from", input, Update).map(Clause::Map)),
    many("defaultmap", &[Target], map::default_map),
    many("is_device_ptr", &[Target], |input, _| unsectioned(input).map(Clause::OnDevice)),
    many("has_device_addr", &[Target], |input, _| list::items(input).map(Clause::OnDevice)),
    many("use_device_ptr", &[Data], |input, _| variables(input, "use_device_ptr").map(Clause::UseDevice)),
    many("use_device_addr", &[Data], |input, _| list::rows(input).map(Clause::UseDevice)),
    many("uses_allocators", &[Target], allocator::uses_allocators),
    one("dyn_groupprivate", &[Target, Teams], |input, _| input.parse().map(Clause::TeamMemory)),
    flag("ompx_contract", &[Target], || Clause::Contract),
    one("num_teams", &[Target, Teams], clause::num_teams),
    one("thread_limit", &[Target, Teams], |input, _| clause::extents(input).map(Clause::ThreadLimit)),
    one("num_threads", &[Parallel], |input, _| input.parse().map(Clause::NumThreads)),
    many("private", PRIVATISING, |input, _| variables(input, "private").map(Clause::Private)),
    many("firstprivate", COPYING, |input, _| variables(input, "firstprivate").map(Clause::FirstPrivate)),
    many("lastprivate", &[Distribute, For, Simd, Loop, Sections, TaskLoop], clause::last_private),
    many("linear", &[For, Simd], clause::linear),
    many("shared", SHARING, |input, _| variables(input, "shared").map(Clause::Shared)),
    one("default", SHARING, clause::default),
    many("copyprivate", &[Single], |input, _| variables(input, "copyprivate").map(Clause::CopyPrivate)),
    many("reduction", &[Teams, Parallel, For, Simd, Loop, Sections, Scope, TaskLoop], reduction::with_modifier),
    many("allocate", COPYING, allocator::allocate),
    one("collapse", LOOPS, clause::collapse),
    one("schedule", &[For], |input, _| {
        Schedule::parse(input, &["static", "dynamic", "guided", "auto", "runtime"]).map(Clause::Schedule)
    }),
    one("dist_schedule", &[Distribute], |input, _| Schedule::parse(input, &["static"]).map(Clause::DistSchedule)),
    many("order", &[Distribute, For, Simd, Loop], clause::order),
    one("bind", &[Loop], clause::bind),
    optional(
        "ordered",
        &[For],
        || Clause::Ordered { has_doacross: false },
        |input, on| clause::collapse(input, on).map(|_| Clause::Ordered { has_doacross: true }),
    ),
    many("doacross", &[Ordered], task::doacross),
    flag("threads", &[Ordered], hint::word),
    flag("simd", &[Ordered], || Clause::InLanes),
    flag("nowait", &[Target, EnterData, ExitData, Update, Interop, TaskWait, For, Sections, Single, Scope], || {
        Clause::Nowait
    }),
    many("depend", &[Target, EnterData, ExitData, Update, Interop, Task, TaskWait, DepObj, Ordered], task::depend),
    one("update", &[DepObj], task::update),
    optional("destroy", &[DepObj], || Clause::Renew(None), task::destroy),
    one("grainsize", &[TaskLoop], |input, _| {
        task::division(input, [DivisionKind::Grainsize, DivisionKind::StrictGrainsize])
    }),
    one("num_tasks", &[TaskLoop], |input, _| task::division(input, [DivisionKind::NumTasks; 2])),
    flag("nogroup", &[TaskLoop], hint::word),
    flag("untied", TASKS, hint::word),
    flag("mergeable", TASKS, hint::word),
    one("final", TASKS, |input, _| input.parse().map(Clause::Final)),
    one("detach", &[Task], |input, _| input.parse().map(Clause::Object)),
    many("copyin", &[Parallel], |input, _| variables(input, "copyin").map(Clause::CopyIn)),
    many("priority", TASKS, hint::value),
    many("affinity", &[Task], hint::affinity),
    many("proc_bind", &[Parallel], hint::proc_bind),
    many("simdlen", &[Simd], hint::length),
    many("safelen", &[Simd], hint::length),
    many("aligned", &[Simd], hint::aligned),
    many("nontemporal", &[Simd], hint::items),
    many("hint", &[Atomic, Critical], hint::synchronisation),
    many("in_reduction", &[Target, Task, TaskLoop], |input, _| reduction::plain(input, Clause::InReduction)),
    many("task_reduction", &[TaskGroup], |input, _| reduction::plain(input, Clause::TaskReduction)),
    many("unsafe", &[Target, Teams, Distribute, Parallel, For, Loop, Sections, TaskLoop], clause::promise),
    many("ompx_checked", &[Teams, Distribute, Parallel, For, Loop, Sections, TaskLoop], |input, _| {
        variables(input, "ompx_checked").map(Clause::Checked)
    }),
    flag("ompx_bare", &[Teams], || Clause::Bare),
    many("inclusive", &[Scan], |input, _| Ok(Clause::Prefix(Prefix::Inclusive, list::items(input)?))),
    many("exclusive", &[Scan], |input, _| Ok(Clause::Prefix(Prefix::Exclusive, list::items(input)?))),
    one("filter", &[Masked], |input, _| input.parse().map(Clause::Filter)),
    one("allocator", &[Allocate], |input, _| Allocator::parse(input).map(Clause::Allocator)),
    one("align", &[Allocate], |input, _| input.parse().map(Clause::Align)),
    choice("read", &[Atomic], || Clause::Access(AtomicAccess::Read)),
    choice("write", &[Atomic], || Clause::Access(AtomicAccess::Write)),
    choice("update", &[Atomic], || Clause::Access(AtomicAccess::Update)),
    flag("capture", &[Atomic], || Clause::Capture),
    flag("compare", &[Atomic], || Clause::Compare),
    flag("weak", &[Atomic], hint::word),
    one("fail", &[Atomic], clause::fail),
    choice("relaxed", &[Atomic], || Clause::Order(MemoryOrder::Relaxed)),
    choice("acquire", &[Atomic, Flush], || Clause::Order(MemoryOrder::Acquire)),
    choice("release", &[Atomic, Flush], || Clause::Order(MemoryOrder::Release)),
    choice("acq_rel", &[Atomic, Flush], || Clause::Order(MemoryOrder::AcqRel)),
    choice("seq_cst", &[Atomic, Flush], || Clause::Order(MemoryOrder::SeqCst)),
];

/// Reads the longest run of words that names a directive.
pub(super) fn directive(input: ParseStream, span: Span) -> Result<(String, Vec<Leaf>)> {
    let names: Vec<(String, Vec<Leaf>)> = (DIRECTIVES.iter())
        .flat_map(|&(name, leaves)| {
            let after_target = matches!(leaves[0], Teams | Parallel | Loop | Simd)
                .then(|| (format!("target {name}"), [&[Target], leaves].concat()));
            [(name.to_owned(), leaves.to_vec())].into_iter().chain(after_target)
        })
        .collect();
    let continuations = |text: &str| -> Vec<&str> {
        let rests = names.iter().filter_map(|(name, _)| name.strip_prefix(text));
        rests.filter_map(|rest| rest.split(' ').next()).filter(|word| !word.is_empty()).collect()
    };
    let mut text = String::new();
    while let Ok(word) = input.fork().call(Ident::parse_any)
        && continuations(&text).contains(&word.to_string().as_str())
    {
        text += &format!("{} ", input.call(Ident::parse_any)?);
    }
    let next = input.fork().call(Ident::parse_any).ok();
    let misspelt =
        next.as_ref().filter(|word| !CLAUSES.iter().any(|row| *word == row.name) && !input.peek2(syn::token::Paren));
    let hint = misspelt.map_or(String::new(), |word| suggestion(word, continuations(&text)));
    match (names.iter().find(|(name, _)| name == text.trim_end()), next) {
        (Some(found), next) if hint.is_empty() && next.as_ref().is_none_or(|word| word != "do") => Ok(found.clone()),
        (_, Some(word)) => Err(Error::new(
            word.span(),
            match OF_STATICS.iter().find(|name| word == name) {
                Some(name) => format!("put `#[omp::{name}]` on the `static mut` instead"),
                None if word == "do" => "Fortran's `do` is `for` here".into(),
                None if word == "omp" => "leave out `omp`, which is the attribute's name".into(),
                None => format!("unknown directive `{text}{word}`{hint}"),
            },
        )),
        (_, None) if text.is_empty() => {
            Err(Error::new(span, "expected a directive, such as `teams distribute parallel for`"))
        }
        (_, None) => Err(Error::new(
            span,
            format!("`{}` is not a whole directive; `{}` may follow", text.trim_end(), continuations(&text)[0]),
        )),
    }
}

/// The clause's row, if `directive` takes it.
pub(super) fn clause(word: &Ident, directive: &Directive) -> Result<&'static Row> {
    let takes = |leaves: &[Leaf]| leaves.iter().any(|&leaf| directive.has(leaf));
    // A few words are one clause on some directives, and another on others.
    let mut rows = CLAUSES.iter().filter(|row| word == row.name);
    let message = match rows.clone().find(|row| takes(row.goes_on)).or(rows.next()) {
        Some(Row { name: "nowait", .. }) if directive.has(Parallel) && !directive.has(Target) => {
            format!("`{}` does not take `nowait`", directive.text)
        }
        Some(row) if takes(row.goes_on) => return Ok(row),
        Some(Row { name, goes_on, .. }) => {
            let homes = DIRECTIVES.iter().filter(|(_, simple)| simple.len() == 1 && goes_on.contains(&simple[0]));
            let homes: Vec<_> = homes.map(|(name, _)| format!("`{name}`")).collect();
            format!("`{}` does not take `{name}`; it goes on {}", directive.text, homes.join(", "))
        }
        None if directive.leaves == [Target] && ["teams", "parallel"].iter().any(|name| word == name) => {
            format!("`{word}` is a directive; put `#[omp({word} ...)]` on the loop or block inside the function")
        }
        None => {
            let known = CLAUSES.iter().filter(|row| takes(row.goes_on)).map(|row| row.name);
            format!("unknown clause `{word}` on `{}`{}", directive.text, suggestion(word, known))
        }
    };
    Err(Error::new(word.span(), message))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The reference has a table row for each name, whose second cell says whether it is supported.
    #[test]
    fn the_reference_agrees_with_the_table() {
        let reference = std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/reference.md")).unwrap();
        let check = |heading: &str, supported: Vec<&str>| {
            let section = reference.split("\n## ").find(|section| section.starts_with(heading)).expect(heading);
            let mut listed = Vec::new();
            for row in section.lines().filter(|line| line.starts_with("| `")) {
                let cells: Vec<_> = row.split('|').map(str::trim).collect();
                listed.extend(cells[1].split(", ").map(|name| (name.trim_matches('`'), cells[2] != "no")));
            }
            let mut known: Vec<_> = supported.into_iter().map(|name| (name, true)).collect();
            listed.sort_unstable();
            known.sort_unstable();
            known.dedup();
            assert_eq!(listed, known);
        };
        check(
            "Directives",
            DIRECTIVES.iter().map(|&(name, _)| name).chain(crate::parse::rewrite::DIRECTIVES).collect(),
        );
        check("Clauses", CLAUSES.iter().map(|row| row.name).collect());
    }
}
