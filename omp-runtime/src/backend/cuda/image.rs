//! The PTX that the device linker has put into the program, and what it says of the kernels.

use std::collections::{HashMap, HashSet};
use std::ffi::CStr;
use std::sync::LazyLock;

use crate::exec::gpu::hooks::IMAGE;

/// `None` if the program has no kernel.
pub(super) fn text() -> Option<&'static CStr> {
    // SAFETY: the linker has ended the text with a NUL.
    (!IMAGE.is_null()).then(|| unsafe { CStr::from_ptr(IMAGE) })
}

static PTX: LazyLock<&str> = LazyLock::new(|| text().unwrap_or_default().to_str().expect("PTX is ASCII"));

/// The device linker defines this pointer, as null, only if device code reads it.
pub(super) fn heap_symbol() -> Option<&'static str> {
    Some("omp_device_heap_address").filter(|symbol| PTX.contains(symbol))
}

/// The size of each thread's frame in the kernel `entry`, or 0.
pub(super) fn frame_bytes(entry: &str) -> usize {
    static SIZES: LazyLock<HashMap<&str, usize>> = LazyLock::new(|| {
        let size = |declaration: &'static str| {
            let (entry, bytes) = declaration.split_once(';')?.0.split_once(" = ")?;
            Some((entry, bytes.parse().ok()?))
        };
        PTX.split(".u64 omp_frame_").skip(1).filter_map(size).collect()
    });
    SIZES.get(entry).copied().unwrap_or(0)
}

pub(super) fn may_recurse(entry: &str) -> bool {
    static CALLS: LazyLock<Calls<'_>> = LazyLock::new(|| Calls::of(&PTX));
    CALLS.are_unbounded(entry)
}

/// The callees of each function in the program's PTX that has any.
struct Calls<'a>(HashMap<&'a str, HashSet<&'a str>>);

impl<'a> Calls<'a> {
    /// Reads LLVM's layout, in which only the heads of functions and variables start a line with a dot.
    fn of(ptx: &'a str) -> Self {
        // It follows the result, if there is one, and precedes the parameters.
        let name = |text: &'a str| {
            let text = text.trim_start();
            let text = text.strip_prefix('(').and_then(|rest| rest.split_once(')')).map_or(text, |(_, rest)| rest);
            text.split([' ', '\t', ',', '(', ';']).find(|word| !word.is_empty())
        };
        let (mut calls, mut caller) = (HashMap::<_, HashSet<_>>::new(), None);
        for line in ptx.lines() {
            if let Some(call) = line.strip_prefix("\tcall") {
                let found = caller.zip(name(call.trim_start_matches(".uni")));
                found.into_iter().for_each(|(caller, callee)| _ = calls.entry(caller).or_default().insert(callee));
            } else if line.starts_with('.')
                && let Some((_, head)) = line.split_once(".entry ").or_else(|| line.split_once(".func "))
            {
                caller = name(head);
            }
        }
        Self(calls)
    }

    /// Whether a chain of calls from `entry` can come back on itself, or goes through a pointer.
    fn are_unbounded(&self, entry: &str) -> bool {
        // Only a chain with a circle in it is longer than the list of functions.
        let mut reached = HashSet::from([entry]);
        for _ in 0..=self.0.len() {
            reached = reached.iter().filter_map(|caller| self.0.get(caller)).flatten().copied().collect();
            if reached.is_empty() || reached.iter().any(|callee| callee.starts_with('%')) {
                break;
            }
        }
        !reached.is_empty()
    }
}
