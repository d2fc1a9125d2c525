//! Line tables without the rest of the debug information, as `nvcc -lineinfo` writes them.
//!
//! LLVM's C API cannot ask for that form. The one that it has marks the PTX as `debug`, and then the
//! driver does not optimise.

/// The names of inlined functions, which `.loc` refers to.
const NEEDED_SECTION: &str = ".debug_str";

pub fn drop_other_debug_info(ptx: String) -> String {
    let is_debug_target = |line: &str| line.starts_with(".target ") && line.ends_with(", debug");
    if !ptx.lines().any(is_debug_target) {
        return ptx;
    }
    let (mut kept, mut lines) = (String::new(), ptx.lines());
    while let Some(line) = lines.next() {
        if line.starts_with("\t.section") && !line.contains(NEEDED_SECTION) {
            // An empty one ends on the same line.
            _ = line.ends_with('}') || lines.any(|line| line.trim() == "}");
        } else {
            kept += if is_debug_target(line) { line.trim_end_matches(", debug") } else { line };
            kept.push('\n');
        }
    }
    kept
}
