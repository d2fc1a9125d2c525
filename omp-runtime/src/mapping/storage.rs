//! The device memory behind one or more blocks.

use std::ops::Range;
use std::ptr;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use smallvec::{SmallVec, smallvec};

use super::check::Watch;
use crate::base::error::{Error, ErrorKind, Result, Site};
use crate::base::sync::{Mutex, MutexGuard, RwLock, RwLockReadGuard, RwLockWriteGuard};
use crate::device::Allocation;
use crate::types::{Element, Leaf};

/// Blocks start at multiples of this in their storage.
pub(super) const BLOCK_ALIGN: usize = 16;

/// What a block was made for.
#[derive(Clone, Copy)]
pub(super) struct Label {
    pub name: &'static str,
    pub element: &'static Element,
}

impl Label {
    pub fn of(leaf: &Leaf) -> Self {
        Self { name: leaf.clause.name, element: leaf.element }
    }

    /// It compares addresses, so it is quick, and may tell equal labels apart.
    #[inline]
    pub fn is_of(&self, leaf: &Leaf) -> bool {
        ptr::eq(self.name, leaf.clause.name) && ptr::eq(self.element, leaf.element)
    }
}

pub(super) type Labels = SmallVec<[Label; 2]>;

pub(super) enum Contents {
    Valid,
    /// Its first upload failed after other threads could find it.
    Lost,
}

pub(crate) struct Storage {
    /// It looks at the memory when it is dropped, so it comes before the allocation.
    pub(super) watch: Option<Watch>,
    /// `None` for memory that is not the runtime's to free.
    allocation: Option<Allocation>,
    pub(super) device: Range<usize>,
    /// Tells its blocks from later ones at the same host addresses.
    pub(super) serial: u64,
    pub(super) site: &'static Site,
    pub(super) labels: Labels,
    /// Kernels and downloads hold it shared, and uploads exclusively.
    contents: RwLock<Contents>,
    /// A bit for each place where a block may start: whether a kernel has been able to change that block.
    written: SmallVec<[AtomicU64; 1]>,
    /// Whether the program has its address, and so may change it at any time.
    is_exposed: AtomicBool,
    last_atomics: Mutex<Vec<u64>>,
}

impl Storage {
    /// Its last block is at `last_offset`.
    pub(super) fn owning(allocation: Allocation, last_offset: usize, labels: Labels, site: &'static Site) -> Self {
        let mut this = Self::new(allocation.range(), Some(allocation), labels, site);
        this.written.resize_with(last_offset / BLOCK_ALIGN / 64 + 1, AtomicU64::default);
        this
    }

    pub(super) fn foreign(device: Range<usize>, label: Label, site: &'static Site) -> Self {
        Self::new(device, None, smallvec![label], site)
    }

    fn new(device: Range<usize>, allocation: Option<Allocation>, labels: Labels, site: &'static Site) -> Self {
        static MADE: AtomicU64 = AtomicU64::new(0);
        Self {
            watch: None,
            written: SmallVec::from_buf([AtomicU64::new(0)]),
            is_exposed: allocation.is_none().into(),
            allocation,
            device,
            serial: MADE.fetch_add(1, Relaxed),
            site,
            labels,
            contents: RwLock::new(Contents::Valid),
            last_atomics: Mutex::new(Vec::new()),
        }
    }

    pub(super) fn is_foreign(&self) -> bool {
        self.allocation.is_none()
    }

    /// Waits for uploads, and keeps further ones away. A thread that needs several takes them by rising serial.
    #[inline]
    pub(super) fn hold(&self, name: &'static str) -> Result<RwLockReadGuard<'_, Contents>> {
        let contents = self.contents.read();
        match *contents {
            Contents::Valid => Ok(contents),
            Contents::Lost => {
                Err(Error::new(ErrorKind::Mapping, "another thread failed to copy it to the device").about(name))
            }
        }
    }

    pub(super) fn hold_exclusively(&self) -> RwLockWriteGuard<'_, Contents> {
        self.contents.write()
    }

    #[inline]
    fn written_bit(&self, block: usize) -> (&AtomicU64, u64) {
        let number = (block - self.device.start) / BLOCK_ALIGN;
        (&self.written[number / 64], 1 << (number % 64))
    }

    /// Whether the block at this device address may have changed since its results were last fetched.
    pub(super) fn may_be_written(&self, block: usize) -> bool {
        let (word, bit) = self.written_bit(block);
        word.load(Relaxed) & bit != 0 || self.is_exposed.load(Relaxed)
    }

    #[inline]
    pub(super) fn set_written(&self, block: usize, is_written: bool) {
        let (word, bit) = self.written_bit(block);
        if (word.load(Relaxed) & bit != 0) != is_written {
            if is_written {
                word.fetch_or(bit, Relaxed)
            } else {
                word.fetch_and(!bit, Relaxed)
            };
        }
    }

    pub(super) fn expose(&self) {
        self.is_exposed.store(true, Relaxed);
    }

    /// What its atomics held when they last travelled, each at its offset.
    pub(super) fn last_atomics(&self) -> MutexGuard<'_, Vec<u64>> {
        let mut words = self.last_atomics.lock();
        if words.is_empty() {
            *words = vec![0; self.device.len().div_ceil(size_of::<u64>())];
        }
        words
    }
}
