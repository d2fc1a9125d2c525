//! Rust's global allocator on a GPU: the device linker puts these functions in place of the host's.
//!
//! The caller knows an allocation's size, so there is no header. No pointer comes back from a region, so what it
//! allocates here ends with it; but a thread that panics runs no destructor. So these granules are also marked as
//! *transient*, and after a panic the host [frees all that are](super::DeviceHeap::provide).

use std::ops::Range;
use std::ptr;

use omp_abi::{builtin, out_of_line};

use super::{Heap, SMALLEST_GRANULE};

impl Heap {
    /// Those that these bytes touch. There are none for a mapped buffer, which a region may try to free or regrow.
    #[inline(always)]
    fn granules_of(&self, address: usize, bytes: usize) -> Option<Range<usize>> {
        let offset = address.checked_sub(self.memory).filter(|&offset| offset < self.bytes())?;
        Some(offset >> self.granule_bits..(offset + bytes).div_ceil(1 << self.granule_bits))
    }
}

#[unsafe(export_name = out_of_line!(allocate_transient))]
#[inline(never)]
fn take(heap: &Heap, bytes: usize, align: usize) -> Option<usize> {
    let count = (bytes + align.saturating_sub(SMALLEST_GRANULE)).div_ceil(1 << heap.granule_bits);
    let first = heap.take_granules(count)?;
    let address = (heap.memory + (first << heap.granule_bits) + align - 1) & !(align - 1);
    let used = heap.granules_of(address, bytes)?;
    for padding in [first..used.start, used.end..first + count] {
        if !padding.is_empty() {
            heap.bitmap().give_back(padding);
        }
    }
    heap.transient().mark(used);
    Some(address)
}

#[unsafe(export_name = out_of_line!(release_transient))]
#[inline(never)]
fn give_back(heap: &Heap, address: usize, bytes: usize) {
    if let Some(used) = heap.granules_of(address, bytes) {
        heap.transient().give_back(used.clone());
        heap.bitmap().give_back(used);
    }
}

/// As for all of `GlobalAlloc`, `bytes` is not 0, and fits an `isize` when rounded up to `align`.
#[unsafe(export_name = builtin!(allocate))]
fn allocate(bytes: usize, align: usize) -> *mut u8 {
    let address = Heap::current().ok().and_then(|heap| take(heap, bytes, align));
    address.map_or(ptr::null_mut(), ptr::with_exposed_provenance_mut)
}

#[unsafe(export_name = builtin!(allocate_zeroed))]
fn allocate_zeroed(bytes: usize, align: usize) -> *mut u8 {
    let memory = allocate(bytes, align);
    if !memory.is_null() {
        // SAFETY: it has just been allocated, in whole granules, and so in whole words.
        unsafe { memory.cast::<u64>().write_bytes(0, bytes.div_ceil(size_of::<u64>())) };
    }
    memory
}

/// # Safety
///
/// Nothing uses these bytes any more.
#[unsafe(export_name = builtin!(deallocate))]
unsafe fn deallocate(memory: *mut u8, bytes: usize, _align: usize) {
    if let Ok(heap) = Heap::current() {
        give_back(heap, memory.addr(), bytes);
    }
}

/// # Safety
///
/// `memory` has `bytes`, which nothing uses any more unless this gives null or `memory` itself.
#[unsafe(export_name = builtin!(reallocate))]
unsafe fn reallocate(memory: *mut u8, bytes: usize, align: usize, new_bytes: usize) -> *mut u8 {
    let granules = |bytes| Heap::current().ok()?.granules_of(memory.addr(), bytes);
    if granules(bytes).is_some() && granules(bytes) == granules(new_bytes) {
        return memory;
    }
    let moved = allocate(new_bytes, align);
    if !moved.is_null() {
        // SAFETY: both have at least so many bytes, and the old ones are then done with.
        unsafe {
            memory.copy_to_nonoverlapping(moved, bytes.min(new_bytes));
            deallocate(memory, bytes, align);
        }
    }
    moved
}

/// Each allocation calls rustc's check that the program has an allocator, which does nothing.
#[unsafe(export_name = builtin!(require_allocator))]
fn require_allocator() {}
