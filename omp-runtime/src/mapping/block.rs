//! A host range with storage on a device.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use super::storage::{Label, Storage};
use crate::base::error::{Error, Result, Site};
use crate::types::{Leaf, Repr};

#[derive(Clone)]
pub(crate) struct Block {
    pub host: Range<usize>,
    pub device: usize,
    pub storage: Arc<Storage>,
    /// Which of the storage's labels is its own.
    pub(super) label: u32,
    /// The padding that precedes it on the device.
    pub(super) lead: u16,
    /// How often it has followed a reallocation.
    pub(super) moves: u16,
}

impl Block {
    /// A block whose device memory is not the runtime's to free.
    pub(super) fn foreign(host: Range<usize>, device: usize, label: Label, site: &'static Site) -> Self {
        let storage = Arc::new(Storage::foreign(device..device + host.len(), label, site));
        Self { host, device, storage, label: 0, lead: 0, moves: 0 }
    }

    #[inline]
    pub(super) fn label(&self) -> &Label {
        &self.storage.labels[self.label as usize]
    }

    /// The device address for `host`, which may lie outside the block.
    #[inline]
    pub fn translate(&self, host: usize) -> usize {
        self.device.wrapping_add(host.wrapping_sub(self.host.start))
    }

    /// The same for an address that the program gets, and may write through.
    pub fn expose(&self, host: usize) -> usize {
        self.storage.expose();
        self.translate(host)
    }

    pub(super) fn may_be_written(&self) -> bool {
        self.storage.may_be_written(self.device)
    }

    /// Refuses a leaf that the block holds as some other type.
    #[inline]
    pub(super) fn admit(&self, leaf: &Leaf) -> Result<()> {
        let element = self.label().element;
        let is_aligned = self.translate(leaf.host.addr()) & (leaf.element.align - 1) == 0;
        let is_numbers = element.repr == Repr::AnyBits && leaf.element.repr == Repr::AnyBits;
        let own = || Leaf { host: leaf.host.with_addr(self.host.start), bytes: self.host.len(), element, ..*leaf };
        if is_aligned && (is_numbers || leaf.fits(&own())) { Ok(()) } else { Err(self.refusal(leaf)) }
    }

    #[cold]
    fn refusal(&self, leaf: &Leaf) -> Error {
        let (mapped, wanted) = ((self.label().element.name)(), (leaf.element.name)());
        leaf.error(format!("its memory is mapped as `{mapped}`, not `{wanted}`, by {self}"))
    }

    /// Lets `OMPX_CHECK` see that a kernel uses `leaf`.
    #[inline]
    pub(super) fn check_use(&self, leaf: &Leaf, site: &Site) {
        self.storage.watch.iter().for_each(|watch| watch.kernel_use(leaf, self.translate(leaf.host.addr()), site));
    }
}

impl fmt::Display for Block {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "`{}` ({}) of {}", self.label().name, describe(&self.host), self.storage.site)
    }
}

pub(super) fn describe(range: &Range<usize>) -> String {
    format!("{} bytes at {:#x}..{:#x}", range.len(), range.start, range.end)
}
