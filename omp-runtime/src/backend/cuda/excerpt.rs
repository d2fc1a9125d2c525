//! Cuts one kernel out of the program's PTX, which is laid out as LLVM writes it.

use std::collections::{HashMap, HashSet};

/// A variable, a function or its declaration, or a line that has no name.
struct Item<'p> {
    name: Option<&'p str>,
    text: &'p str,
}

/// A module of the kernel and all that it names. `rewrite` gives the kernel's new text.
pub(super) fn of_kernel(ptx: &str, entry: &str, rewrite: impl Fn(&str) -> String) -> String {
    let items = items(ptx);
    let mut texts = HashMap::<_, Vec<_>>::new();
    for Item { name, text } in &items {
        name.iter().for_each(|&name| texts.entry(name).or_default().push(*text));
    }
    let (mut needed, mut pending) = (HashSet::from([entry]), vec![entry]);
    while let Some(name) = pending.pop() {
        let words = texts.get(name).into_iter().flatten().flat_map(|text| text.split(ends_name));
        pending.extend(words.filter(|word| texts.contains_key(word) && needed.insert(word)));
    }
    let mut module = String::new();
    for Item { name, text } in items {
        match name {
            Some(name) if name == entry => module += &rewrite(text),
            Some(name) if !needed.contains(name) => {}
            _ => module += text,
        }
    }
    module
}

fn ends_name(letter: char) -> bool {
    !(letter.is_ascii_alphanumeric() || letter == '_' || letter == '$')
}

fn items(mut ptx: &str) -> Vec<Item<'_>> {
    let mut items = Vec::new();
    while let Some(line) = ptx.split_inclusive('\n').next() {
        let (name, len) = match function_name(line) {
            Some(name) => (Some(name), function_len(ptx)),
            None => (variable_name(line), line.len()),
        };
        let text;
        (text, ptx) = ptx.split_at(len);
        // A comment names a kernel that may be gone.
        items.extend((!text.trim_start().starts_with("//")).then_some(Item { name, text }));
    }
    items
}

/// `f` in `.visible .entry f(`, or in `.func (.param .b32 result) f(`.
fn function_name(line: &str) -> Option<&str> {
    let (_, rest) =
        line.split_once(".entry ").or_else(|| line.split_once(".func ")).filter(|_| line.starts_with('.'))?;
    let rest = if rest.trim_start().starts_with('(') { rest.split_once(')')?.1 } else { rest };
    rest.trim_start().split(ends_name).next()
}

/// A declaration ends with a semicolon, and a body with a brace at the start of a line.
fn function_len(ptx: &str) -> usize {
    let (mut len, mut is_in_body) = (0, false);
    for line in ptx.split_inclusive('\n') {
        len += line.len();
        is_in_body |= line.starts_with('{');
        if if is_in_body { line.starts_with('}') } else { line.trim_end().ends_with(';') } {
            break;
        }
    }
    len
}

/// `v` in `.global .align 8 .b8 v[2] = {1, 2};`.
fn variable_name(line: &str) -> Option<&str> {
    let head = line.split(['[', '=', ';']).next().filter(|head| head.len() < line.len() && line.starts_with('.'))?;
    head.split_whitespace().next_back()
}
