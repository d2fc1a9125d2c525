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

use super::fault::{Cause, Fault, Report, STACK_OVERFLOW, Text};
use super::notes::{note_array, note_debug};
use crate::exec::conflict::Conflict;

/// How the launch state starts.
#[repr(C)]
struct State {
    panicked: AtomicU32,
    _reserved: u32,
    report: *mut Report,
}

/// # Safety
///
/// `state` is the running kernel's launch state.
#[inline(always)]
pub(super) unsafe fn report(state: *const u8) -> *mut Report {
    // SAFETY: the launch state starts with a `State`, and both it and the report are in global memory.
    unsafe { global((*global(state).cast::<State>()).report.cast()).cast() }
}

/// Writes the fault, or exits if another thread's panic came first.
///
/// # Safety
///
/// As for [`report`], and `location` is a `Location`.
#[inline(always)]
unsafe fn claim(state: *const u8, location: *const u8, kind: u32, details: [u64; 3]) {
    // SAFETY: the launch state starts with a `State`, and a location is a constant of the module.
    // Only the thread that sets `panicked` writes the report, which the host reads after the launch.
    unsafe {
        if (*global(state).cast::<State>()).panicked.swap(1, Ordering::Relaxed) != 0 {
            hooks::exit();
        }
        let location = &*global(location).cast::<Location>();
        let (line, column, file) = (location.line(), location.column(), Text::literal(location.file()));
        report(state).cast::<Fault>().write(Fault { kind, line, column, file, details });
    }
}

/// The only part of a panic without values that is not inlined. It takes scalars, so that it needs no stack.
///
/// # Safety
///
/// As for [`claim`].
#[unsafe(export_name = builtin!(panic_record))]
#[inline(never)]
unsafe fn record(state: *const u8, location: *const u8, kind: u32, first: u64, second: u64, third: u64) -> ! {
    // SAFETY: `claim` asks no more than this function does.
    unsafe {
        claim(state, location, kind, [first, second, third]);
        hooks::exit()
    }
}

/// The same for a panic whose [notes](super::notes) follow.
///
/// # Safety
///
/// As for [`claim`].
#[unsafe(export_name = omp_abi::out_of_line!(panic_begin))]
#[inline(never)]
unsafe fn begin(state: *const u8, location: *const u8, kind: u32, first: u64, second: u64, third: u64) {
    // SAFETY: `claim` asks no more than this function does.
    unsafe { claim(state, location, kind, [first, second, third]) }
}

#[inline(always)]
fn fail_with_notes(location: &Location, cause: Cause, [first, second, third]: [u64; 3], notes: impl FnOnce()) -> ! {
    // SAFETY: only device code calls the functions of this module.
    unsafe {
        begin(hooks::launch_state(), std::ptr::from_ref(location).cast(), cause as u32, first, second, third);
        notes();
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

    /// For a literal the second part of an `Arguments` is no array, but twice the length plus one.
    #[inline(always)]
    pub(super) fn of_parts(template: *const u8, array: *const u8) -> Self {
        let array = array.addr() as u64;
        Self {
            address: template.expose_provenance() as u64,
            len: if array & 1 == 1 { array >> 1 } else { Self::TEMPLATE },
        }
    }

    /// Gives the array of arguments too. `as_str` would do for the text, but in a debug build it can itself panic.
    #[inline(always)]
    fn formatted(message: Arguments) -> (Self, *const u8) {
        // SAFETY: `Arguments` is two pointers: to the template, and to the array.
        let [template, array] = unsafe { mem::transmute::<Arguments, [*const u8; 2]>(message) };
        (Self::of_parts(template, array), array)
    }

    #[inline(always)]
    fn and(self, detail: u64) -> [u64; 3] {
        [self.address, self.len, detail]
    }
}

#[inline(always)]
#[track_caller]
pub(crate) fn conflict(conflict: Conflict, text: &str) -> ! {
    let [first, second] = conflict.to_words(text.len());
    fail(Location::caller(), Cause::Conflict, [Text::literal(text).address, first, second])
}

#[unsafe(export_name = builtin!(panic_literal))]
fn literal(message: &str, location: &Location) -> ! {
    fail(location, Cause::Message, Text::literal(message).and(0))
}

#[unsafe(export_name = builtin!(panic_formatted))]
fn formatted(message: Arguments, location: &Location) -> ! {
    match Text::formatted(message) {
        (text @ Text { len: Text::TEMPLATE, .. }, array) => {
            // SAFETY: both come from `message`.
            fail_with_notes(
                location,
                Cause::Message,
                text.and(0),
                #[inline(always)]
                || unsafe { note_array(text, array) },
            )
        }
        (text, _) => fail(location, Cause::Message, text.and(0)),
    }
}

/// It has no values: a debug build puts it behind each use of a pointer, also in the code that takes notes.
#[unsafe(export_name = builtin!(panic_without_unwinding))]
fn formatted_without_unwinding(message: Arguments, _backtrace: bool, location: &Location) -> ! {
    fail(location, Cause::Message, Text::formatted(message).0.and(0))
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
fn unwrap_failed(message: &str, error: &dyn Debug, location: &Location) -> ! {
    fail_with_notes(
        location,
        Cause::Unwrap,
        Text::literal(message).and(0),
        #[inline(always)]
        || note_debug(error),
    )
}

#[unsafe(export_name = builtin!(panic_comparison))]
fn comparison_failed(
    operator: u8,
    left: &dyn Debug,
    right: &dyn Debug,
    message: Option<Arguments>,
    location: &Location,
) -> ! {
    let (text, array) = message.map_or((Text::default(), std::ptr::null()), Text::formatted);
    fail_with_notes(
        location,
        Cause::Comparison,
        text.and(operator.into()),
        #[inline(always)]
        || {
            note_debug(left);
            note_debug(right);
            // SAFETY: both come from `message`, or else the text is no template.
            unsafe { note_array(text, array) }
        },
    )
}

#[unsafe(export_name = builtin!(panic_allocation))]
fn allocation_failed(_align: usize, _size: usize) -> ! {
    literal(
        "an allocation found no room in the device's heap of LIBOMPTARGET_HEAP_SIZE bytes, or in its allocator's pool",
        Location::caller(),
    )
}

#[unsafe(export_name = builtin!(panic_abort))]
fn abort() -> ! {
    literal("the thread aborted", Location::caller())
}

#[unsafe(export_name = builtin!(panic_unknown_callee))]
fn unknown_callee() -> ! {
    literal(
        "this device cannot call a method of `core::fmt` through a pointer that another launch has made",
        Location::caller(),
    )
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
