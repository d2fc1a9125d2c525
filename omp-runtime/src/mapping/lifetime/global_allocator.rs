//! Sees the frees of a program that `cargo omp` has linked, whatever its global allocator.
//!
//! The linker sends each call of the allocator's `dealloc` and `realloc` here, and adds the function itself.

use omp_abi::builtin;

use super::{deallocating, reallocating};

/// # Safety
///
/// The arguments are those of a sound call of `dealloc`.
#[unsafe(export_name = builtin!(host_deallocate))]
unsafe extern "C" fn deallocate(
    memory: *mut u8,
    bytes: usize,
    align: usize,
    dealloc: unsafe extern "C" fn(*mut u8, usize, usize),
) {
    deallocating(memory.addr(), bytes);
    // SAFETY: this is the call that the program made, and only mappings of the memory have ended since.
    unsafe { dealloc(memory, bytes, align) }
}

/// # Safety
///
/// The arguments are those of a sound call of `realloc`.
#[unsafe(export_name = builtin!(host_reallocate))]
unsafe extern "C" fn reallocate(
    memory: *mut u8,
    old_bytes: usize,
    align: usize,
    new_bytes: usize,
    realloc: unsafe extern "C" fn(*mut u8, usize, usize, usize) -> *mut u8,
) -> *mut u8 {
    // SAFETY: this is the call that the program made, and it is made once.
    reallocating(memory.addr(), old_bytes, new_bytes, || unsafe { realloc(memory, old_bytes, align, new_bytes) })
}
