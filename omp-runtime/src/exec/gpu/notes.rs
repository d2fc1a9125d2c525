//! How a panicking GPU thread passes its message's values to the host.
//!
//! It runs each value's `fmt` on a `Formatter` that writes nothing but [`Note`]s. The device linker inlines that
//! call, and turns the formatting of each number and string into one more note. [`message`](super::message) reads them.

use std::fmt::{self, Debug, Write};
use std::mem::{self, MaybeUninit};
use std::ptr;

use omp_abi::hooks;
use omp_abi::leaves::Primitive;

use super::fault::{Note, NoteKind, Report, Text};

/// A `Formatter` as `core` lays it out; stable Rust cannot make one. The tests of panics' messages check the layout.
#[repr(C)]
struct Formatter {
    output: *const dyn Write,
    flags: u32,
    width: u16,
    precision: u16,
}

// SAFETY: the one static of this type has an output without bytes, and nothing writes it.
unsafe impl Sync for Formatter {}

/// The flags say: fill with spaces, and align as the type likes.
static RECORDER: Formatter = Formatter { output: &Notes, flags: ' ' as u32 | 3 << 29, width: 0, precision: 0 };

struct Notes;

impl Write for Notes {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        note(NoteKind::Text as u32, [text.as_ptr().expose_provenance() as u64, text.len() as u64]);
        Ok(())
    }

    fn write_char(&mut self, letter: char) -> fmt::Result {
        note(NoteKind::Letter as u32, [letter.into(), 0]);
        Ok(())
    }
}

/// It takes scalars, so that it needs no stack. With no more room, the thread exits.
///
/// # Safety
///
/// `state` is the running kernel's launch state, and this thread's panic is the one that is reported.
#[unsafe(export_name = omp_abi::out_of_line!(panic_note))]
#[inline(never)]
unsafe fn append(state: *const u8, kind: u32, first: u64, second: u64) {
    // SAFETY: no other thread writes the report, and the host reads it after the launch.
    unsafe {
        let report = super::panic::report(state);
        let len = (*report).notes_len;
        if len >= Report::MOST_NOTES {
            hooks::exit();
        }
        (&raw mut (*report).notes).cast::<Note>().wrapping_add(len).write(Note { kind, details: [first, second] });
        (*report).notes_len = len.wrapping_add(1);
    }
}

#[inline(always)]
fn note(kind: u32, [first, second]: [u64; 2]) {
    // SAFETY: only a thread that has begun the report gets to this module.
    unsafe { append(hooks::launch_state(), kind, first, second) }
}

/// Stands for a leaf's `fmt`, and gives its `Result`.
///
/// # Safety
///
/// `value` has `len` bytes.
unsafe extern "C" fn note_leaf(value: *const u8, len: usize, code: u16) -> bool {
    // SAFETY: each read is of `len` bytes, which a number has all initialised, at its own alignment.
    let details = unsafe {
        match len {
            _ if code as u8 == Primitive::Str as u8 => [value.expose_provenance() as u64, len as u64],
            1 => [value.read().into(), 0],
            2 => [value.cast::<u16>().read().into(), 0],
            4 => [value.cast::<u32>().read().into(), 0],
            8 => [value.cast::<u64>().read(), 0],
            _ => value.cast::<[u64; 2]>().read(),
        }
    };
    note(code.into(), details);
    false
}

/// Stands for `fmt::write`, which a value's `write!` calls, and gives its `Result`.
///
/// # Safety
///
/// The pointers are those of an `Arguments`.
unsafe extern "C" fn note_message(template: *const u8, array: *const u8) -> bool {
    let text = Text::of_parts(template, array);
    note(NoteKind::Message as u32, [text.address, text.len]);
    // SAFETY: `array` is that of the same `Arguments`.
    unsafe { note_array(text, array) };
    note(NoteKind::End as u32, [0; 2]);
    false
}

/// # Safety
///
/// `text` and `array` come from one `Arguments`.
#[inline(always)]
pub(super) unsafe fn note_array(text: Text, array: *const u8) {
    /// An argument is a value with its `fmt`, or else null and a width or a precision.
    unsafe extern "C" fn each(argument: *const u8) {
        // SAFETY: the linker passes an element of the array, whose first word says what the second is.
        unsafe {
            let (value, second) = (argument.cast::<*const u8>().read(), argument.wrapping_add(size_of::<usize>()));
            if !note_value(value, second.cast::<MaybeUninit<*const ()>>().read()) && value.is_null() {
                note(NoteKind::Count as u32, [second.cast::<u16>().read().into(), 0]);
            }
        }
    }
    if text.len == Text::TEMPLATE {
        // SAFETY: a template comes with an array.
        unsafe { hooks::for_each_argument(array, each) }
    }
}

#[inline(always)]
pub(super) fn note_debug(value: &dyn Debug) {
    // SAFETY: a trait object is its data and its table, whose methods follow the destructor, the size and the alignment.
    unsafe {
        let [value, table] = mem::transmute::<&dyn Debug, [*const u8; 2]>(value);
        note_value(value, table.cast::<MaybeUninit<*const ()>>().wrapping_add(3).read());
    }
}

/// Says whether `fmt` is known to be a function.
///
/// # Safety
///
/// If it is one, it formats what `value` points to.
#[inline(always)]
unsafe fn note_value(value: *const u8, fmt: MaybeUninit<*const ()>) -> bool {
    note(NoteKind::Argument as u32, [0; 2]);
    // SAFETY: it becomes a call of `fmt` with `value` and the recorder, or nothing.
    unsafe { hooks::describe(value, fmt, ptr::from_ref(&RECORDER).cast(), note_leaf, note_message) }
}
