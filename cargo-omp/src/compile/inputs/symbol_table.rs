//! The symbol table that LLVM appends to bitcode for linkers, which its C API does not expose.
//!
//! Reading it takes microseconds, where opening a module takes milliseconds. The formats are in
//! LLVM's `docs/BitCodeFormat.rst` and `include/llvm/Object/IRSymtab.h`.

pub const MAGIC: &[u8] = b"BC\xC0\xDE";

const STRING_TABLE_BLOCK: u32 = 23;
const SYMBOL_TABLE_BLOCK: u32 = 25;

/// The offset of the symbols' range in the table's header, and the size of each symbol.
const SYMBOLS_RANGE: usize = 28;
const SYMBOL_SIZE: usize = 24;
const FLAGS_OFFSET: usize = 20;
const UNDEFINED: usize = 1 << 3;
const GLOBAL: usize = 1 << 10;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Binding {
    Undefined,
    Local,
    Global,
}

pub struct Symbol<'a> {
    pub name: &'a str,
    pub binding: Binding,
}

/// `None` if `bitcode` has no table, or a damaged one.
pub fn read(bitcode: &[u8]) -> Option<Vec<Symbol<'_>>> {
    let table = blob(block(bitcode, SYMBOL_TABLE_BLOCK)?)?;
    let strings = blob(block(bitcode, STRING_TABLE_BLOCK)?)?;
    let (start, count) = (word(table, SYMBOLS_RANGE)?, word(table, SYMBOLS_RANGE + 4)?);
    let entries = table.get(start..start + count * SYMBOL_SIZE)?;
    entries.chunks(SYMBOL_SIZE).map(|entry| symbol(entry, strings)).collect()
}

fn symbol<'a>(entry: &[u8], strings: &'a [u8]) -> Option<Symbol<'a>> {
    let (start, len) = (word(entry, 0)?, word(entry, 4)?);
    let name = str::from_utf8(strings.get(start..start + len)?).ok()?;
    let binding = match word(entry, FLAGS_OFFSET)? {
        flags if flags & UNDEFINED != 0 => Binding::Undefined,
        flags if flags & GLOBAL != 0 => Binding::Global,
        _ => Binding::Local,
    };
    Some(Symbol { name, binding })
}

/// The contents of a top-level block. Each starts with two words: its id, and its length in words.
fn block(bitcode: &[u8], id: u32) -> Option<&[u8]> {
    let mut rest = bitcode.strip_prefix(MAGIC)?;
    loop {
        let found = (word(rest, 0)? >> 2) as u8;
        let (contents, after) = rest.get(8..)?.split_at_checked(word(rest, 4)? * 4)?;
        if u32::from(found) == id {
            return Some(contents);
        }
        rest = after;
    }
}

/// The only record of a block: 24 bits that define and select its abbreviation, then a length in
/// groups of five bits and a continuation bit, then the bytes from the next word on.
fn blob(block: &[u8]) -> Option<&[u8]> {
    let bits = u64::from_le_bytes(*block.first_chunk()?);
    let mut len = 0;
    for (index, position) in (24..58usize).step_by(6).enumerate() {
        let group = (bits >> position) as usize;
        len |= (group & 0b01_1111) << (5 * index);
        if group & 0b10_0000 == 0 {
            return block.get((position + 6).div_ceil(32) * 4..)?.get(..len);
        }
    }
    None
}

fn word(bytes: &[u8], offset: usize) -> Option<usize> {
    Some(u32::from_le_bytes(*bytes.get(offset..)?.first_chunk()?) as usize)
}
