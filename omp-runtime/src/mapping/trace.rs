//! What directives name, and what becomes of it in the presence table.

use std::fmt::{self, Display};

use super::block::Block;
use super::counts::Count;
use super::environment::Environment;
use crate::base::trace::{Mappings, Topic, is_on, note_block, say};
use crate::types::{Clause, Leaf};

/// The buffers that a directive's clauses reach.
#[inline]
pub(super) fn items(leaves: &[Leaf]) {
    if Topic::Items.is_on() {
        for &Leaf { host, bytes, clause, .. } in leaves {
            say(format_args!("item {}: {bytes} bytes, host {host:p}", AsWritten(&clause)));
        }
    }
}

/// A buffer that a kernel is given.
#[inline]
pub(super) fn argument(leaf: &Leaf, block: &Block) {
    if Topic::Items.is_on() {
        let Leaf { host, bytes, clause, .. } = *leaf;
        let address = block.translate(host.addr());
        say(format_args!("argument `{}`: {bytes} bytes, host {host:p}, device {address:#x}", clause.name));
    }
}

#[inline]
pub(super) fn present(leaf: &Leaf, block: &Block) {
    if Topic::Found.is_on() {
        say(format_args!("present `{}`: in {}, mapped by {}", leaf.clause.name, Extent(block), block.storage.site));
    }
}

/// An item of `update` or `exit data` that OpenMP ignores.
#[inline]
pub(super) fn absent(leaf: &Leaf) {
    if Topic::Absent.is_on() {
        let Leaf { host, bytes, clause, .. } = *leaf;
        say(format_args!("absent `{}`: {bytes} bytes, host {host:p}; nothing is done", clause.name));
    }
}

#[inline]
pub(super) fn created(block: &Block) {
    if is_on() {
        if Topic::Changed.is_on() {
            say(format_args!("map {}", Extent(block)));
        }
        note_block(Extent(block).to_string());
    }
}

#[inline]
pub(super) fn counted(block: &Block, count: Count) {
    if Topic::Changed.is_on() {
        say(format_args!("keep {}, {count}", Extent(block)));
    }
}

#[inline]
pub(super) fn removed(block: &Block) {
    if Topic::Changed.is_on() {
        say(format_args!("unmap {}", Extent(block)));
    }
}

impl Mappings for Environment {
    fn lines(&self) -> Vec<String> {
        let state = self.lock();
        let lines = state
            .table
            .entries()
            .map(|it| format!("{}, {}, mapped by {}", Extent(&it.block), it.state.count, it.block.storage.site));
        lines.collect()
    }
}

struct Extent<'a>(&'a Block);

impl Display for Extent<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (name, Block { host, device, .. }) = (self.0.label().name, self.0);
        write!(f, "`{name}`: {} bytes, host {:#x}, device {device:#x}", host.len(), host.start)
    }
}

struct AsWritten<'a>(&'a Clause);

impl Display for AsWritten<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Clause { name, motion, always, present, delete } = *self.0;
        let [always, present] =
            [(always, "always, "), (present, "present, ")].map(|(has, word)| if has { word } else { "" });
        let kind = match (motion.to, motion.from) {
            (true, true) => "tofrom",
            (true, false) => "to",
            (false, true) => "from",
            (false, false) if delete => "delete",
            (false, false) => "no copy",
        };
        write!(f, "`{name}` ({always}{present}{kind})")
    }
}

impl Display for Count {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Finite(count) => write!(f, "count {count}"),
            Self::Static => f.write_str("a static"),
            Self::Associated => f.write_str("associated"),
        }
    }
}
