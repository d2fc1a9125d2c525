//! What the symbols of Rust's own libraries stand for.

/// The Rust path that a symbol stands for, without its hash.
pub fn demangle(symbol: &str) -> String {
    format!("{:#}", rustc_demangle::demangle(symbol))
}

/// What `std` has compiled ahead of time is its interface to the operating system.
pub fn is_in_std(path: &str) -> bool {
    path.trim_start_matches('<').starts_with("std::")
}

/// A function of the global allocator.
#[derive(Clone, Copy)]
pub enum Allocator {
    Alloc,
    AllocZeroed,
    Dealloc,
    Realloc,
}

impl Allocator {
    pub fn of(symbol: &str) -> Option<Self> {
        Some(match demangle(symbol).strip_prefix("__rustc::")? {
            "__rust_alloc" => Self::Alloc,
            "__rust_alloc_zeroed" => Self::AllocZeroed,
            "__rust_dealloc" => Self::Dealloc,
            "__rust_realloc" => Self::Realloc,
            _ => return None,
        })
    }
}
