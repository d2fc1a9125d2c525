//! Device storage for host ranges.

use std::ops::Range;
use std::sync::Arc;

use parking_lot::{ArcRwLockReadGuard, ArcRwLockWriteGuard, RawRwLock, RwLock};
use smallvec::SmallVec;

use super::check::Watch;
use crate::base::error::{Error, ErrorKind, Result, Site};
use crate::device::{Allocation, Device};
use crate::types::{ALIGN, Element, Leaf, Repr};

/// Blocks below this size share an allocation, so that many of them travel in one copy.
const SMALL_BLOCK: usize = 64 << 10;
const SLAB: usize = 4 << 20;

/// The memory behind one or more blocks. Kernels and downloads hold it shared and uploads
/// exclusively, so that the table's own lock is never held during either.
pub(crate) struct Storage {
    /// `None` for memory that is not the runtime's to free.
    allocation: Option<Allocation>,
    /// False if its first upload failed after other threads could find it.
    pub filled: bool,
}

pub(crate) type InUse = ArcRwLockReadGuard<RawRwLock, Storage>;
pub(crate) type Filling = ArcRwLockWriteGuard<RawRwLock, Storage>;

impl Storage {
    pub fn new(allocation: Option<Allocation>) -> Arc<RwLock<Self>> {
        Arc::new(RwLock::new(Self { allocation, filled: true }))
    }

    pub fn is_foreign(&self) -> bool {
        self.allocation.is_none()
    }

    pub fn require_filled(&self, name: &'static str) -> Result<()> {
        let lost = || Error::new(ErrorKind::Mapping, "another thread failed to copy it to the device").about(name);
        if self.filled { Ok(()) } else { Err(lost()) }
    }
}

/// A host range with storage on a device.
#[derive(Clone)]
pub(crate) struct Block {
    pub host: Range<usize>,
    pub device: usize,
    /// The padding that follows it on the device.
    pub slack: usize,
    pub element: &'static Element,
    pub name: &'static str,
    pub site: &'static Site,
    pub storage: Arc<RwLock<Storage>>,
    pub watch: Option<Arc<Watch>>,
}

impl Block {
    /// The device address for `host`, which may lie outside the block.
    pub fn translate(&self, host: usize) -> usize {
        self.device.wrapping_add(host.wrapping_sub(self.host.start))
    }

    pub fn hold(&self) -> Result<InUse> {
        let storage = self.storage.read_arc_recursive();
        storage.require_filled(self.name).map(|()| storage)
    }

    /// Refuses a leaf that the block holds as some other type.
    #[inline]
    pub fn admit(&self, leaf: &Leaf) -> Result<()> {
        let is_aligned = self.translate(leaf.host.addr()) & (leaf.element.align - 1) == 0;
        let is_numbers = self.element.repr == Repr::AnyBits && leaf.element.repr == Repr::AnyBits;
        let own = || Leaf {
            host: leaf.host.with_addr(self.host.start),
            bytes: self.host.len(),
            element: self.element,
            ..*leaf
        };
        if is_aligned && (is_numbers || leaf.fits(&own())) {
            return Ok(());
        }
        Err(self.refusal(leaf))
    }

    #[cold]
    fn refusal(&self, leaf: &Leaf) -> Error {
        leaf.error(format!(
            "its memory is mapped as `{}`, not `{}`, by {self}; was that freed while mapped?",
            (self.element.name)(),
            (leaf.element.name)(),
        ))
    }
}

impl std::fmt::Display for Block {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "`{}` ({}) of {}", self.name, describe(&self.host), self.site)
    }
}

pub(crate) fn describe(range: &Range<usize>) -> String {
    format!("{} bytes at {:#x}..{:#x}", range.len(), range.start, range.end)
}

/// Makes blocks for absent leaves, which are in rising order of address with the longest first.
/// Leaves that overlap, as shared slices may, get one block.
pub(crate) fn allocate<'a>(
    device: &'static dyn Device,
    leaves: impl Iterator<Item = &'a Leaf>,
    site: &'static Site,
    check: bool,
    mut made: impl FnMut(Block),
) -> Result<()> {
    let mut extents = SmallVec::<[(Range<usize>, &Leaf); 8]>::new();
    for leaf in leaves {
        match extents.last_mut() {
            Some((range, _)) if leaf.host.addr() < range.end => range.end = range.end.max(leaf.range().end),
            _ => extents.push((leaf.range(), leaf)),
        }
    }
    let is_large = |(range, _): &(Range<usize>, _)| range.len() >= SMALL_BLOCK;
    if !extents.is_sorted_by_key(is_large) {
        extents.sort_by_key(is_large);
    }

    let mut rest = extents.as_slice();
    while let [(_, first), ..] = rest {
        let (offsets, bytes) = pack(rest);
        let (slab, later) = rest.split_at(offsets.len());
        let allocation = Allocation::new(device, bytes).map_err(|error| error.about(first.clause.name))?;
        let base = allocation.address;
        let storage = Storage::new(Some(allocation));
        for (index, (host, leaf)) in slab.iter().enumerate() {
            let next = offsets.get(index + 1).copied().unwrap_or(bytes);
            let mut block = Block {
                host: host.clone(),
                device: base + offsets[index],
                slack: next - offsets[index] - host.len(),
                element: leaf.element,
                name: leaf.clause.name,
                site,
                storage: Arc::clone(&storage),
                watch: None,
            };
            block.watch = check.then(|| Arc::new(Watch::new(block.clone(), leaf.clause.motion)));
            made(block);
        }
        rest = later;
    }
    Ok(())
}

/// The offsets of the first extents that share one allocation, and its size.
fn pack(extents: &[(Range<usize>, &Leaf)]) -> (SmallVec<[usize; 8]>, usize) {
    let mut offsets = SmallVec::new();
    let mut bytes = 0_usize;
    for (range, leaf) in extents {
        if bytes > 0 && (range.len() >= SMALL_BLOCK || bytes >= SLAB) {
            break;
        }
        // Whole cache lines matter only to arrays that fill several.
        let align = if range.len() >= 4 * ALIGN { ALIGN } else { leaf.element.align.max(16) };
        let offset = (bytes + align - 1) & !(align - 1);
        offsets.push(offset);
        bytes = offset + range.len();
    }
    (offsets, bytes)
}
