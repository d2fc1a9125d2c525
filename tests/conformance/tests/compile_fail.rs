//! Programs that must not compile, with the errors that they get. `TRYBUILD=overwrite` records new ones.
//!
//! `advice.rs` has the ways out that the errors name.

// The errors come from the macros and from types, which are the same with and without `cargo omp`.
#![cfg(not(omp_cuda))]

use std::fs;

#[test]
fn bad_programs_do_not_compile() {
    trybuild::TestCases::new().compile_fail("tests/refused/*/*.rs");
}

/// Keeps a recording of new errors from hiding that there are more of them, or that they have moved.
#[test]
fn each_mistake_is_one_short_error_on_its_line() {
    let files = fs::read_dir("tests/refused/mistakes").unwrap().map(|entry| entry.unwrap().path());
    for path in files.filter(|path| path.extension().is_some_and(|extension| extension == "rs")) {
        let [source, errors] = [path.clone(), path.with_extension("stderr")].map(|it| fs::read_to_string(it).unwrap());
        let is_marked = |line: &str| line.ends_with("// here") || line.contains("/* here */");
        let marked: Vec<_> = (1..).zip(source.lines()).filter(|(_, line)| is_marked(line)).map(|it| it.0).collect();
        let line_of = |error: &str| {
            assert!(error.lines().count() <= 24, "this is long:\n{error}");
            let place = error.lines().find(|line| line.trim_start().starts_with("-->")).unwrap();
            place.split(':').nth(1).unwrap().parse().unwrap()
        };
        let mut reported: Vec<usize> = errors.split("\n\n").map(line_of).collect();
        reported.sort_unstable();
        assert_eq!(reported, marked, "in {}", path.display());
    }
}
