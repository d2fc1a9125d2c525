//! What a panicking GPU thread leaves for the host.
//!
//! A GPU thread formats nothing. It notes where its message is, and the values in it, and the host
//! [reads](super::message) it from there.

use super::message::Reader;

/// It lives in pinned host memory, and its addresses are the device's.
#[repr(C)]
pub struct Report {
    pub fault: Fault,
    pub notes_len: usize,
    /// Only the first `notes_len` are initialised.
    pub notes: [Note; Self::MOST_NOTES],
}

impl Report {
    /// An element of a list takes two.
    pub const MOST_NOTES: usize = 1360;
}

/// One step in the formatting of a message's values.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Note {
    /// A [`NoteKind`], or the code of a [leaf](omp_abi::leaves::Leaf) whose bits or [`Text`] are the details.
    pub(super) kind: u32,
    pub(super) details: [u64; 2],
}

#[derive(Clone, Copy)]
pub(super) enum NoteKind {
    /// Starts the next argument.
    Argument = 1 << 16,
    /// The argument is no value, but this width or precision.
    Count,
    /// A value has written this [`Text`].
    Text,
    /// A value has written this `char`.
    Letter,
    /// A value has written a message with this [`Text`]. Its arguments follow, up to an `End`.
    Message,
    End,
}

/// The first panic of a launch.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct Fault {
    /// A [`Cause`], or zero until a thread has panicked.
    pub kind: u32,
    pub(super) line: u32,
    pub(super) column: u32,
    pub(super) file: Text,
    /// What these mean depends on the cause.
    pub(super) details: [u64; 3],
}

/// The kind of a fault that is no panic: an atomic update that the hardware cannot make.
pub const UNFIT_UPDATE: u32 = u32::MAX;
/// Another: a recursion that has used up its budget, which is the first detail.
pub const STACK_OVERFLOW: u32 = u32::MAX - 1;

/// A kind of panic, and the details that come with it.
#[derive(Clone, Copy)]
#[repr(u32)]
pub(super) enum Cause {
    /// A [`Text`]. Its arguments are in the notes.
    Message = 1,
    /// The index and the length.
    Index,
    /// The start, the end and the length.
    Range,
    /// The [`Text`] that precedes the error, which is in the notes.
    Unwrap,
    /// A [`Text`] or a null address, and which of `==`, `!=` and `matches` failed. The notes have
    /// both sides, and then the text's arguments.
    Comparison,
    /// The address of a text, and the words of a [`Conflict`](crate::exec::conflict::Conflict).
    Conflict,
}

/// A string in device memory.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub(super) struct Text {
    pub address: u64,
    /// [`Self::TEMPLATE`] for the template of a formatted message.
    pub len: u64,
}

/// A device's panic, in the host's terms.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DevicePanic {
    pub file: String,
    pub line: u32,
    pub column: u32,
    pub message: String,
}

impl Fault {
    /// The bytes of stack that were too few, if that is what happened.
    pub fn exhausted_stack(&self) -> Option<u64> {
        (self.kind == STACK_OVERFLOW).then_some(self.details[0])
    }

    /// `read` copies from a device address, and says whether it could.
    pub fn decode(&self, notes: &[Note], read: impl Fn(u64, &mut [u8]) -> bool) -> Option<DevicePanic> {
        use Cause::*;
        let causes = [Message, Index, Range, Unwrap, Comparison, Conflict];
        let cause = causes.into_iter().find(|&cause| cause as u32 == self.kind)?;

        let [first, second, third] = self.details;
        let (mut reader, text) = (Reader::new(notes, &read), Text { address: first, len: second });
        let message = match cause {
            Message => reader.message(text),
            Index => format!("index out of bounds: the len is {second} but the index is {first}"),
            Range => range_message(first, second, third),
            Unwrap => format!("{}: {}", reader.literal(text), reader.debug()),
            Conflict => {
                let (conflict, len) = crate::exec::conflict::Conflict::from_words([second, third]);
                conflict.describe(&reader.literal(Text { address: first, len }))
            }
            Comparison => {
                let operator = ["==", "!="].get(third as usize).unwrap_or(&"matches");
                let (left, right) = (reader.debug(), reader.debug());
                let message = if first == 0 { String::new() } else { format!(": {}", reader.message(text)) };
                format!("assertion `left {operator} right` failed{message}\n  left: {left}\n right: {right}")
            }
        };
        Some(DevicePanic { file: reader.literal(self.file), line: self.line, column: self.column, message })
    }
}

fn range_message(start: u64, end: u64, len: u64) -> String {
    if start > len {
        format!("range start index {start} out of range for slice of length {len}")
    } else if start > end && end <= len {
        format!("slice index starts at {start} but ends at {end}")
    } else {
        format!("range end index {end} out of range for slice of length {len}")
    }
}

impl Text {
    pub const TEMPLATE: u64 = u64::MAX;
}
