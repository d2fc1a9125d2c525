//! Panics on a GPU. The device linker puts these functions in place of `core`'s entry points, so
//! each has the signature of its original, with the caller's location last.
//!
//! A thread that panics exits. A trap would spoil the device for good.

use std::fmt::{Arguments, Debug};
use std::mem;
use std::panic::Location;
use std::sync::atomic::{AtomicU32, Ordering};

use omp_abi::builtin;
use omp_abi::hooks::{self, global};

use super::fault::{Cause, Fault, STACK_OVERFLOW, Text};

/// How the launch state starts.
#[repr(C)]
struct State {
    panicked: AtomicU32,
    _reserved: u32,
    fault: *mut Fault,
}

/// The only part of a panic that is not inlined. It takes scalars, so that it needs no stack.
///
/// # Safety
///
/// `state` is the running kernel's launch state.
#[unsafe(export_name = builtin!(panic_record))]
#[inline(never)]
unsafe fn record(state: *const u8, location: *const u8, kind: u32, first: u64, second: u64, third: u64) -> ! {
    // SAFETY: the launch state starts with a `State`, and a location is a constant of the module.
    // Only the thread that sets `panicked` writes the fault, which the host reads after the launch.
    unsafe {
        let state = global(state).cast::<State>();
        if (*state).panicked.swap(1, Ordering::Relaxed) == 0 {
            let location = &*global(location).cast::<Location>();
            global((*state).fault.cast()).cast::<Fault>().write(Fault {
                kind,
                line: location.line(),
                column: location.column(),
                file: Text::literal(location.file()),
                details: [first, second, third],
            });
        }
        hooks::exit()
    }
}

#[inline(always)]
fn fail(location: &Location, cause: Cause, [first, second, third]: [u64; 3]) -> ! {
    let location = std::ptr::from_ref(location).cast();
    // SAFETY: only device code calls the functions of this module.
    unsafe { record(hooks::launch_state(), location, cause as u32, first, second, third) }
}

impl Text {
    #[inline(always)]
    fn literal(text: &str) -> Self {
        Self { address: text.as_ptr().expose_provenance() as u64, len: text.len() as u64 }
    }

    /// Leaves the arguments untouched, so that the optimiser drops them and their formatting code.
    #[inline(always)]
    fn formatted(message: Arguments) -> Self {
        // `as_str` would do, but in a debug build it can itself panic.
        // SAFETY: `Arguments` is two pointers: to the template, and to the arguments. For a literal
        // the second is a number instead, twice the length plus one.
        let [template, arguments] = unsafe { mem::transmute::<Arguments, [*const u8; 2]>(message) };
        let arguments = arguments.addr() as u64;
        Self {
            address: template.expose_provenance() as u64,
            len: if arguments & 1 == 1 { arguments >> 1 } else { Self::TEMPLATE },
        }
    }

    #[inline(always)]
    fn and(self, detail: u64) -> [u64; 3] {
        [self.address, self.len, detail]
    }
}

#[unsafe(export_name = builtin!(panic_literal))]
fn literal(message: &str, location: &Location) -> ! {
    fail(location, Cause::Message, Text::literal(message).and(0))
}

#[unsafe(export_name = builtin!(panic_formatted))]
fn formatted(message: Arguments, location: &Location) -> ! {
    fail(location, Cause::Message, Text::formatted(message).and(0))
}

#[unsafe(export_name = builtin!(panic_without_unwinding))]
fn formatted_without_unwinding(message: Arguments, _backtrace: bool, location: &Location) -> ! {
    formatted(message, location)
}

#[unsafe(export_name = builtin!(panic_index))]
fn index_out_of_bounds(index: usize, len: usize, location: &Location) -> ! {
    fail(location, Cause::Index, [index as u64, len as u64, 0])
}

#[unsafe(export_name = builtin!(panic_range))]
fn range_out_of_bounds(start: usize, end: usize, len: usize, location: &Location) -> ! {
    fail(location, Cause::Range, [start as u64, end as u64, len as u64])
}

#[unsafe(export_name = builtin!(panic_string_range))]
fn string_range(_text: &str, _start: usize, _end: usize, location: &Location) -> ! {
    literal("byte index is out of bounds, or is not a char boundary", location)
}

#[unsafe(export_name = builtin!(panic_unwrap))]
fn unwrap_failed(message: &str, _error: &dyn Debug, location: &Location) -> ! {
    fail(location, Cause::Unwrap, Text::literal(message).and(0))
}

#[unsafe(export_name = builtin!(panic_comparison))]
fn comparison_failed(
    operator: u8,
    _left: &dyn Debug,
    _right: &dyn Debug,
    message: Option<Arguments>,
    location: &Location,
) -> ! {
    let message = message.map_or(Text::default(), Text::formatted);
    fail(location, Cause::Comparison, message.and(operator.into()))
}

#[unsafe(export_name = builtin!(panic_allocation))]
fn allocation_failed(_align: usize, _size: usize) -> ! {
    literal(
        "a vector's allocator has no room in its pool, or in the heap of LIBOMPTARGET_HEAP_SIZE",
        Location::caller(),
    )
}

#[unsafe(export_name = builtin!(panic_abort))]
fn abort() -> ! {
    literal("the thread aborted", Location::caller())
}

/// Starts each function that may recurse.
#[unsafe(export_name = builtin!(check_stack))]
extern "C" fn check_stack(bytes_in_use: usize) {
    let state = super::launch_state();
    let budget = state.setup.stack_budget;
    if bytes_in_use > budget {
        let (state, location) = (std::ptr::from_ref(state).cast(), std::ptr::from_ref(Location::caller()).cast());
        // SAFETY: that is the running kernel's state.
        unsafe { record(state, location, STACK_OVERFLOW, budget as u64, 0, 0) }
    }
}

#[cfg(test)]
mod tests {
    use std::hint::black_box;

    use super::*;

    /// What the host makes of `message`, with its own memory in place of a device's.
    fn decoded(message: Arguments) -> String {
        let fault = Fault { kind: Cause::Message as u32, details: Text::formatted(message).and(0), ..Fault::default() };
        // SAFETY: a template or a literal is readable up to its end, where decoding stops.
        let read = |address, bytes: &mut [u8]| unsafe {
            bytes.as_mut_ptr().copy_from(address as *const u8, bytes.len());
            true
        };
        fault.decode(read).unwrap().message
    }

    #[test]
    fn messages_keep_their_literal_pieces() {
        let (x, width) = black_box((1.5, 8));
        assert_eq!(decoded(format_args!("whole")), "whole");
        assert_eq!(decoded(format_args!("a {x} b {x:>+width$.2} c {x:#?}")), "a {} b {} c {}");
    }
}
