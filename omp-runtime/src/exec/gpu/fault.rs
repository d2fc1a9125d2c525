//! What a panicking GPU thread leaves for the host.
//!
//! A GPU thread formats nothing. It notes where its message is, and the host reads it from there.

/// The first panic of a launch. It lives in pinned host memory, and its addresses are the device's.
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
    /// A [`Text`].
    Message = 1,
    /// The index and the length.
    Index,
    /// The start, the end and the length.
    Range,
    /// The [`Text`] that precedes the error.
    Unwrap,
    /// A [`Text`] or a null address, and which of `==`, `!=` and `matches` failed.
    Comparison,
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

/// Stands for a value that only the device could have formatted.
const HOLE: &str = "{}";

impl Fault {
    /// The bytes of stack that were too few, if that is what happened.
    pub fn exhausted_stack(&self) -> Option<u64> {
        (self.kind == STACK_OVERFLOW).then_some(self.details[0])
    }

    /// `read` copies from a device address, and says whether it could.
    pub fn decode(&self, read: impl Fn(u64, &mut [u8]) -> bool) -> Option<DevicePanic> {
        use Cause::*;
        let causes = [Message, Index, Range, Unwrap, Comparison];
        let cause = causes.into_iter().find(|&cause| cause as u32 == self.kind)?;

        let [first, second, third] = self.details;
        let text = || Text { address: first, len: second }.read(&read).unwrap_or_else(|| HOLE.to_owned());
        let message = match cause {
            Message => text(),
            Index => format!("index out of bounds: the len is {second} but the index is {first}"),
            Range => range_message(first, second, third),
            Unwrap => format!("{}: {HOLE}", text()),
            Comparison => {
                let operator = ["==", "!="].get(third as usize).unwrap_or(&"matches");
                let failure = format!("assertion `left {operator} right` failed");
                if first == 0 { failure } else { format!("{failure}: {}", text()) }
            }
        };
        let file = self.file.read(&read).unwrap_or_else(|| "<unknown>".to_owned());
        Some(DevicePanic { file, line: self.line, column: self.column, message })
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

    /// Longer messages are cut short.
    const LIMIT: usize = 1 << 16;

    fn read(self, read: impl Fn(u64, &mut [u8]) -> bool) -> Option<String> {
        let mut next = self.address;
        let mut take = |len: usize| {
            let mut bytes = vec![0; len];
            let is_read = len == 0 || read(next, &mut bytes);
            next += len as u64;
            is_read.then_some(bytes)
        };
        let bytes = match self.len {
            Self::TEMPLATE => literal_pieces(take)?,
            len => take(Self::LIMIT.min(len as usize))?,
        };
        Some(String::from_utf8_lossy(&bytes).into_owned())
    }
}

/// Reads a template in the encoding that the source of `core::fmt::Arguments` describes.
fn literal_pieces(mut take: impl FnMut(usize) -> Option<Vec<u8>>) -> Option<Vec<u8>> {
    let mut message = Vec::new();
    while message.len() < Text::LIMIT {
        match take(1)?[0] {
            0 => break,
            len @ ..0x80 => message.extend(take(len.into())?),
            0x80 => {
                let len = u16::from_le_bytes(take(2)?.try_into().ok()?);
                message.extend(take(len.into())?);
            }
            placeholder => {
                // Its low bits say which follow: the flags, the width, the precision, the position.
                let fields = [4, 2, 2, 2].into_iter().enumerate();
                take(fields.filter(|(bit, _)| placeholder >> bit & 1 == 1).map(|(_, size)| size).sum())?;
                message.extend(HOLE.bytes());
            }
        }
    }
    Some(message)
}
