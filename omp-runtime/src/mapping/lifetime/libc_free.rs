//! Sees the frees of a program that `cargo omp` has not linked, where only the emulated device has mappings.
//!
//! Rust calls the C library through the program's table of addresses. Two entries of that are replaced once an emulated
//! device is used, so a program that runs on the host is left as it was.

use std::ffi::c_void;
use std::sync::Once;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::{mem, ptr};

use super::{deallocating, reallocating};
use crate::base::marks::is_any_of_interest;

static FREE: AtomicUsize = AtomicUsize::new(0);
static REALLOC: AtomicUsize = AtomicUsize::new(0);

/// The place from which this program's code takes the address of a function.
macro_rules! table_entry {
    ($function:path) => {{
        let entry: *mut usize;
        // SAFETY: it only computes an address.
        unsafe {
            std::arch::asm!("lea {}, [rip + {}@GOTPCREL]", out(reg) entry, sym $function, options(pure, nomem, nostack));
        }
        entry
    }};
}

pub(super) fn intercept() {
    static ONCE: Once = Once::new();
    let (free_entry, realloc_entry) = (table_entry!(libc::free), table_entry!(libc::realloc));
    // SAFETY: each replacement has its function's signature, and ends by calling it.
    ONCE.call_once(|| unsafe {
        replace(free_entry, &FREE, free as *const ());
        replace(realloc_entry, &REALLOC, realloc as *const ());
    });
}

/// # Safety
///
/// `entry` holds a function's address, and `replacement` may be called in its place once `original` holds that.
unsafe fn replace(entry: *mut usize, original: &AtomicUsize, replacement: *const ()) {
    // SAFETY: the entry is an aligned word of the program. Its page may share data that others write, so it stays writable.
    unsafe {
        let page = libc::sysconf(libc::_SC_PAGESIZE) as usize;
        if libc::mprotect(entry.map_addr(|at| at / page * page).cast(), page, libc::PROT_READ | libc::PROT_WRITE) == 0 {
            let entry = AtomicUsize::from_ptr(entry);
            original.store(entry.load(Ordering::Relaxed), Ordering::Relaxed);
            entry.store(replacement.expose_provenance(), Ordering::Release);
        }
    }
}

unsafe extern "C" fn free(memory: *mut c_void) {
    // SAFETY: `memory` is null or a live allocation, and `FREE` was set before anything could call this.
    unsafe {
        if is_any_of_interest() {
            deallocating(memory.addr(), libc::malloc_usable_size(memory));
        }
        let original: unsafe extern "C" fn(*mut c_void) = mem::transmute(original(&FREE));
        original(memory);
    }
}

unsafe extern "C" fn realloc(memory: *mut c_void, bytes: usize) -> *mut c_void {
    // SAFETY: as for `free`.
    unsafe {
        let original: unsafe extern "C" fn(*mut c_void, usize) -> *mut c_void = mem::transmute(original(&REALLOC));
        reallocating(memory.addr(), libc::malloc_usable_size(memory), bytes, || original(memory, bytes).cast()).cast()
    }
}

fn original(function: &AtomicUsize) -> *const () {
    ptr::with_exposed_provenance(function.load(Ordering::Acquire))
}
