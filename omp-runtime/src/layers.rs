//! Tests of the crate's own structure.

use std::fs;
use std::path::{Path, PathBuf};

const LAYERS: [&str; 11] =
    ["base", "types", "exec", "backend", "device", "task", "mapping", "memory", "kernel", "launch", "api"];

/// Each file under `src/folder`, with its path from `src`.
fn sources(folder: &Path) -> Vec<(PathBuf, String)> {
    let on_disk = |path: &Path| Path::new(env!("CARGO_MANIFEST_DIR")).join("src").join(path);
    let read = |path: PathBuf| match on_disk(&path) {
        file if file.is_file() => vec![(path, fs::read_to_string(file).unwrap())],
        _ => sources(&path),
    };
    fs::read_dir(on_disk(folder)).unwrap().flat_map(|entry| read(folder.join(entry.unwrap().file_name()))).collect()
}

/// What the paths that lead through the crate's root name there. A group in braces gives an empty name.
fn named_in_root<'a>(path: &Path, source: &'a str) -> Vec<&'a str> {
    let depth = path.components().count() - usize::from(path.ends_with("mod.rs"));
    let ways = ["crate::".to_owned(), "super::".repeat(depth)];
    let code = source.lines().filter(|line| !line.trim_start().starts_with("//"));
    let rests = code.flat_map(|line| ways.iter().flat_map(move |way| line.split(way.as_str()).skip(1)));
    rests.filter_map(|rest| rest.split(|letter: char| !letter.is_alphanumeric() && letter != '_').next()).collect()
}

#[test]
fn no_layer_imports_a_later_one() {
    let mut wrong = Vec::new();
    for (rank, layer) in LAYERS.iter().enumerate() {
        for (path, source) in sources(Path::new(layer)) {
            let later = named_in_root(&path, &source).into_iter().filter(|name| !LAYERS[..=rank].contains(name));
            wrong.extend(later.map(|name| format!("{}: crate::{name}", path.display())));
        }
    }
    assert!(wrong.is_empty(), "name an item by its layer, which must not be a later one: {wrong:#?}");
}

#[test]
fn every_file_is_in_a_layer() {
    let mut outside: Vec<_> = sources(Path::new("")).into_iter().map(|(path, _)| path).collect();
    outside.retain(|path| !LAYERS.iter().any(|layer| path.starts_with(layer)));
    outside.sort();
    assert_eq!(outside, ["layers.rs", "lib.rs"].map(PathBuf::from));
}

#[test]
fn each_way_to_the_root_is_seen() {
    let source =
        "use crate::{Error, api};\n// crate::task\nlet a = super::super::kernel::f(crate::launch::X, super::b);";
    assert_eq!(named_in_root(Path::new("base/error.rs"), source), ["", "launch", "kernel"]);
}

#[test]
fn only_the_back_ends_and_the_api_name_a_vendor() {
    let mut wrong = Vec::new();
    for (path, source) in
        LAYERS.iter().filter(|&&it| it != "backend" && it != "api").flat_map(|it| sources(Path::new(it)))
    {
        // An alias helps a search of the docs.
        let lines = source.lines().filter(|line| !line.contains("doc(alias"));
        let naming =
            lines.filter(|line| ["nvidia", "cuda", "nvvm", "ptx"].iter().any(|it| line.to_lowercase().contains(it)));
        wrong.extend(naming.map(|line| format!("{}: {line}", path.display())));
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}
