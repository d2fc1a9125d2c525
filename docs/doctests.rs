//! Makes a test of each Rust block in the README and the docs.

macro_rules! pages {
    ($($name:ident: $path:literal,)*) => {$(
        #[cfg(doctest)]
        #[doc = include_str!($path)]
        mod $name {}
    )*};
}

pages! {
    readme: "../README.md",
    data: "data.md",
    debugging: "debugging.md",
    guide: "guide.md",
    host: "host.md",
    interop: "interop.md",
    memory: "memory.md",
    porting: "porting.md",
    races: "races.md",
    reference: "reference.md",
    selection: "selection.md",
    tasks: "tasks.md",
    teams: "teams.md",
}
