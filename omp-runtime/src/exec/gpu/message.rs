//! Makes a GPU's panic message on the host, from its template and the thread's [notes](super::notes).

use std::fmt::{self, Arguments, Display};
use std::iter::Peekable;
use std::{mem, slice};

use omp_abi::leaves::{Leaf, Primitive, Style};

use super::fault::{Note, NoteKind, Report, Text};

/// Stands for a value that the device could not describe.
const HOLE: &str = "{}";
/// Longer texts are cut short.
const MOST_BYTES: usize = 1 << 16;

/// Copies from a device address, and says whether it could.
pub(super) type Read<'a> = &'a dyn Fn(u64, &mut [u8]) -> bool;

pub(super) enum Argument {
    /// What its `fmt` wrote.
    Value(Vec<Piece>),
    /// A width or a precision.
    Count(u16),
}

pub(super) enum Piece {
    /// It is written as it is.
    Text(String),
    /// These two follow the options of their placeholder.
    Str(String, Style),
    Scalar(Leaf, u128),
}

pub(super) struct Reader<'a> {
    notes: Peekable<slice::Iter<'a, Note>>,
    /// Whether the device had no room for further notes.
    is_cut: bool,
    read: Read<'a>,
}

impl<'a> Reader<'a> {
    pub fn new(notes: &'a [Note], read: Read<'a>) -> Self {
        Self { notes: notes.iter().peekable(), is_cut: notes.len() == Report::MOST_NOTES, read }
    }

    fn take(&mut self, kind: NoteKind) -> Option<&'a Note> {
        self.notes.next_if(|note| note.kind == kind as u32)
    }

    /// The next argument, as `{:?}` shows it.
    pub fn debug(&mut self) -> String {
        self.argument().unwrap_or(Argument::Value(Vec::new())).to_string()
    }

    fn argument(&mut self) -> Option<Argument> {
        self.take(NoteKind::Argument)?;
        if let Some(count) = self.take(NoteKind::Count) {
            return Some(Argument::Count(count.details[0] as u16));
        }
        let mut pieces: Vec<_> = std::iter::from_fn(|| self.piece()).collect();
        if self.notes.peek().is_none() && mem::take(&mut self.is_cut) {
            pieces.push(Piece::Text("…".into()));
        }
        Some(Argument::Value(pieces))
    }

    fn piece(&mut self) -> Option<Piece> {
        let text = |&Note { details: [address, len], .. }| Text { address, len };
        if let Some(note) = self.take(NoteKind::Text) {
            return Some(Piece::Text(self.literal(text(note))));
        }
        if let Some(note) = self.take(NoteKind::Letter) {
            return Some(Piece::Text(char::from_u32(note.details[0] as u32)?.into()));
        }
        if let Some(note) = self.take(NoteKind::Message) {
            let message = self.message(text(note));
            self.take(NoteKind::End);
            return Some(Piece::Text(message));
        }
        let leaf = Leaf::from_code(self.notes.peek()?.kind.try_into().ok()?)?;
        let note @ &Note { details: [low, high], .. } = self.notes.next()?;
        Some(match leaf {
            Leaf(Primitive::Str, style) => Piece::Str(self.literal(text(note)), style),
            _ => Piece::Scalar(leaf, u128::from(high) << 64 | u128::from(low)),
        })
    }

    pub fn literal(&self, Text { address, len }: Text) -> String {
        let mut bytes = vec![0; MOST_BYTES.min(len as usize)];
        if bytes.is_empty() || (self.read)(address, &mut bytes) {
            String::from_utf8_lossy(&bytes).into()
        } else {
            HOLE.into()
        }
    }

    /// A literal, or a template with the arguments that come next.
    pub fn message(&mut self, text: Text) -> String {
        if text.len != Text::TEMPLATE {
            return self.literal(text);
        }
        let (arguments, mut next): (Vec<_>, _) = (std::iter::from_fn(|| self.argument()).collect(), text.address);
        let take = |len: usize| {
            let mut bytes = vec![0; len];
            next += len as u64;
            (self.read)(next - len as u64, &mut bytes).then_some(bytes)
        };
        fill(take, &arguments).unwrap_or_else(|| HOLE.into())
    }
}

/// Reads a template in the encoding that the source of `core::fmt::Arguments` describes.
fn fill(mut take: impl FnMut(usize) -> Option<Vec<u8>>, arguments: &[Argument]) -> Option<String> {
    let number = |bytes: Vec<u8>| Some(u16::from_le_bytes(bytes.try_into().ok()?));
    let (mut message, mut index) = (String::new(), 0);
    while message.len() < MOST_BYTES {
        let len = match take(1)?[0] {
            0 => break,
            len @ ..0x80 => len.into(),
            0x80 => number(take(2)?)?,
            // Its bits say which follow: the flags, the width, the precision, the position. The next two
            // say that the width or the precision is an argument's position.
            bits => {
                let has = |bit: u8| bits >> bit & 1 == 1;
                let mut placeholder = vec![bits & 0b1100_0111];
                placeholder.extend(if has(0) { take(4)? } else { Vec::new() });
                for (bit, is_indirect) in [(1, has(4)), (2, has(5))] {
                    let given = if has(bit) { number(take(2)?)? } else { 0 };
                    let count = match arguments.get(usize::from(given)) {
                        Some(&Argument::Count(count)) if is_indirect => count,
                        _ if is_indirect => 0,
                        _ => given,
                    };
                    placeholder[0] |= 1 << bit;
                    placeholder.extend(count.to_le_bytes());
                }
                index = if has(3) { number(take(2)?)?.into() } else { index };
                message += &arguments.get(index).map_or(HOLE.into(), |argument| format_with(placeholder, argument));
                index += 1;
                continue;
            }
        };
        message += &String::from_utf8_lossy(&take(len.into())?);
    }
    Some(message)
}

/// Stable Rust has no other way to give a `Formatter` options that are known only at run time.
fn format_with(mut placeholder: Vec<u8>, argument: &Argument) -> String {
    placeholder.push(0);
    let plain = format_args!("{argument}");
    // SAFETY: `Arguments` is two pointers, to the template and to the arguments. The new template is one
    // placeholder, with rustc's own flags, which names no argument but the first.
    fmt::format(unsafe {
        let [_, array] = mem::transmute::<Arguments, [*const u8; 2]>(plain);
        mem::transmute::<[*const u8; 2], Arguments>([placeholder.as_ptr(), array])
    })
}

impl Display for Argument {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Value(pieces) if !pieces.is_empty() => pieces.iter().try_for_each(|piece| piece.fmt(f)),
            _ => f.write_str(HOLE),
        }
    }
}

impl Display for Piece {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let (Leaf(primitive, style), bits) = match *self {
            Self::Text(ref text) => return f.write_str(text),
            Self::Str(ref text, Style::Debug) => return fmt::Debug::fmt(text, f),
            Self::Str(ref text, _) => return f.pad(text),
            Self::Scalar(leaf, bits) => (leaf, bits),
        };
        macro_rules! styled {
            ($value:expr, $($style:ident)*; else $other:ident) => {
                match style {
                    $(Style::$style => fmt::$style::fmt(&$value, f),)*
                    _ => fmt::$other::fmt(&$value, f),
                }
            };
        }
        // An integer's `Debug` has become its `Display` on the device, which knew nothing of a `{:x?}`.
        macro_rules! integer {
            ($type:ty) => { styled!(bits as $type, LowerExp UpperExp LowerHex UpperHex Octal Binary; else Debug) };
        }
        match primitive {
            Primitive::U8 | Primitive::U16 | Primitive::U32 | Primitive::U64 | Primitive::Usize | Primitive::U128 => {
                styled!(bits, LowerExp UpperExp LowerHex UpperHex Octal Binary; else Debug)
            }
            Primitive::I8 => integer!(i8),
            Primitive::I16 => integer!(i16),
            Primitive::I32 => integer!(i32),
            Primitive::I64 | Primitive::Isize => integer!(i64),
            Primitive::I128 => integer!(i128),
            Primitive::F32 => styled!(f32::from_bits(bits as u32), Debug LowerExp UpperExp; else Display),
            Primitive::F64 => styled!(f64::from_bits(bits as u64), Debug LowerExp UpperExp; else Display),
            Primitive::Char | Primitive::Str => {
                styled!(char::from_u32(bits as u32).unwrap_or('?'), Debug; else Display)
            }
        }
    }
}
