//! The routines that tell where host threads run.

use std::fs;
use std::sync::LazyLock;

use parking_lot::Mutex;

use super::routines::{
    get_ancestor_thread_num, get_level, get_num_teams, get_num_threads, get_team_num, get_thread_num,
};

static FORMAT: LazyLock<Mutex<String>> = LazyLock::new(|| {
    let given = std::env::var("OMP_AFFINITY_FORMAT").ok().filter(|format| !format.is_empty());
    Mutex::new(given.unwrap_or_else(|| "level %L thread %n of %N: cores %A".to_owned()))
});

/// Each field's letter and name, and how to get its value.
type Field = (&'static str, &'static str, fn() -> Option<String>);

const FIELDS: [Field; 10] = [
    ("t", "team_num", || Some(get_team_num().to_string())),
    ("T", "num_teams", || Some(get_num_teams().to_string())),
    ("L", "nesting_level", || Some(get_level().to_string())),
    ("n", "thread_num", || Some(get_thread_num().to_string())),
    ("N", "num_threads", || Some(get_num_threads().to_string())),
    ("a", "ancestor_tnum", || {
        Some(get_level().checked_sub(1).and_then(get_ancestor_thread_num).map_or("-1".into(), |it| it.to_string()))
    }),
    ("H", "host", || Some(fs::read_to_string("/proc/sys/kernel/hostname").ok()?.trim().to_owned())),
    ("P", "process_id", || Some(std::process::id().to_string())),
    ("i", "native_thread_id", || thread_status("Pid:")),
    ("A", "thread_affinity", || thread_status("Cpus_allowed_list:")),
];

fn thread_status(key: &str) -> Option<String> {
    let status = fs::read_to_string("/proc/thread-self/status").ok()?;
    Some(status.lines().find_map(|line| line.strip_prefix(key))?.trim().to_owned())
}

/// Overrides `OMP_AFFINITY_FORMAT`.
#[doc(alias = "omp_set_affinity_format")]
pub fn set_affinity_format(format: &str) {
    format.clone_into(&mut FORMAT.lock());
}

/// The format that an empty one stands for.
#[doc(alias = "omp_get_affinity_format")]
pub fn get_affinity_format() -> String {
    FORMAT.lock().clone()
}

/// Prints what [`capture_affinity`] gives, as a line on standard error.
#[doc(alias = "omp_display_affinity")]
pub fn display_affinity(format: &str) {
    eprintln!("{}", capture_affinity(format));
}

/// Describes the calling host thread. A field is `%`, any of `0.` or `.` with a width, and a letter or a `{name}`.
///
/// ```
/// assert_eq!(omp::capture_affinity("%0.3n of %2N|%.2{nesting_level}%% %z"), "000 of 1 | 0% undefined");
/// ```
#[doc(alias = "omp_capture_affinity")]
pub fn capture_affinity(format: &str) -> String {
    let format = if format.is_empty() { &get_affinity_format() } else { format };
    let (mut text, mut rest) = (String::new(), format);
    while let Some((before, field)) = rest.split_once('%') {
        let (size, field) = field.split_at(field.find(|it: char| !it.is_ascii_digit() && it != '.').unwrap_or(0));
        let name;
        (name, rest) = match field.strip_prefix('{').and_then(|long| long.split_once('}')) {
            Some(parts) => parts,
            None => field.split_at(field.ceil_char_boundary(1)),
        };
        let known = FIELDS.iter().find(|(letter, long, _)| [letter, long].contains(&&name));
        let value = known.and_then(|(.., value)| value()).unwrap_or_else(|| "undefined".to_owned());
        let (alignment, width) = size.split_at(size.find('.').map_or(0, |dot| dot + 1));
        let width = usize::from(width.parse::<u16>().unwrap_or(0));
        text += before;
        text += &match alignment {
            _ if name == "%" => name.to_owned(),
            "0." if let Ok(number) = value.parse::<i64>() => format!("{number:0width$}"),
            "" => format!("{value:<width$}"),
            _ => format!("{value:>width$}"),
        };
    }
    text + rest
}

/// How many places threads can be bound to. There is no list of places, so the system moves threads as it likes.
#[doc(alias = "omp_get_num_places", alias = "omp_get_partition_num_places", alias = "omp_get_proc_bind")]
pub fn get_num_places() -> usize {
    0
}

/// The place that the caller is bound to: none.
#[doc(alias = "omp_get_place_num")]
pub fn get_place_num() -> Option<usize> {
    None
}
