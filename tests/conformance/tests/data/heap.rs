//! What the common directives take from the host's heap.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

use omp::prelude::*;

struct Counting;

thread_local! {
    static ALLOCATIONS: Cell<usize> = const { Cell::new(0) };
}

// SAFETY: it is the system's allocator.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        // SAFETY: the caller's promise.
        unsafe { System.alloc(layout) }
    }

    unsafe fn realloc(&self, memory: *mut u8, layout: Layout, bytes: usize) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        // SAFETY: the caller's promise.
        unsafe { System.realloc(memory, layout, bytes) }
    }

    unsafe fn dealloc(&self, memory: *mut u8, layout: Layout) {
        // SAFETY: the caller's promise.
        unsafe { System.dealloc(memory, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

/// The allocations of the second call, since the first may start a device or load a kernel.
fn allocations(mut work: impl FnMut()) -> usize {
    work();
    let before = ALLOCATIONS.get();
    work();
    ALLOCATIONS.get() - before
}

#[test]
#[offload]
fn a_launch_over_present_data_allocates_nothing() {
    #[target]
    fn nothing() {}

    #[target]
    fn copy_first(to: &mut [i32], from: &[i32]) {
        to[0] = from[0];
    }

    conformance::in_own_process(&[], || {
        let [mut a, b, c, d, e, f, g, h] = [1, 2, 3, 4, 5, 6, 7, 8].map(|value| vec![value; 4]);
        omp!(target enter data map(to: a, b, c, d, e, f, g, h));
        assert_eq!(allocations(nothing), 0);
        assert_eq!(allocations(|| copy_first(&mut a, &b)), 0);
        let add = || {
            #[omp(target teams distribute parallel for map(tofrom: a) map(to: b, c, d, e, f, g, h))]
            for i in 0..4 {
                a[i] += b[i] + c[i] + d[i] + e[i] + f[i] + g[i] + h[i];
            }
        };
        assert_eq!(allocations(add), 0);
        omp!(target exit data map(from: a) map(release: b, c, d, e, f, g, h));
        assert_eq!(a, [72, 71, 71, 71]);
        assert_eq!(allocations(|| drop(b.clone())), 1);
    });
}
