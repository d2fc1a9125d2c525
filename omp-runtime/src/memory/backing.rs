//! The memory behind an allocation of host code, and the pinning of memory that exists already.

use std::alloc::{self, Layout};
use std::ops::Range;
use std::ptr;

use parking_lot::Mutex;

use super::pages::{self, Pages};
use super::traits::Recipe;
use super::{MemorySpace, Partition};
use crate::backend::SharedMemory;
use crate::base::error::{Error, ErrorKind, Result};
use crate::device::{Allocation, Device, Gpu, Location, devices};
use crate::types::ALIGN;

/// Memory that is freed on drop.
pub(crate) struct Backing {
    address: usize,
    location: Location,
    source: Source,
}

#[expect(dead_code, reason = "the fields are held until they are dropped")]
enum Source {
    Global(GlobalBlock),
    Pages(Pages),
    Driver(DriverBlock),
    Device(Allocation),
}

struct GlobalBlock(usize, Layout);

impl Drop for GlobalBlock {
    fn drop(&mut self) {
        // SAFETY: it was allocated with this layout, and its owner has given it up.
        unsafe { alloc::dealloc(ptr::with_exposed_provenance_mut(self.0), self.1) }
    }
}

struct DriverBlock(usize, SharedMemory, &'static Gpu);

impl Drop for DriverBlock {
    fn drop(&mut self) {
        // SAFETY: it came from this driver, and its owner has given it up.
        unsafe { self.2.free_shared(self.1, self.0) }
    }
}

/// The size within which memory that is aligned to `given` has room for `layout`.
fn padded(layout: Layout, given: usize) -> usize {
    // A layout's size, rounded up to its alignment, is at most `isize::MAX`.
    layout.size() + layout.align().saturating_sub(given)
}

/// The driver that allocates what the host and its GPUs share: that of `target` if it is one, and else the first.
fn driver_for(target: &'static dyn Device) -> Result<Option<&'static Gpu>> {
    let mut candidates = [target].into_iter().chain(devices()?.offload.iter().copied());
    Ok(candidates.find_map(|candidate| candidate.gpu()))
}

/// The driver that pins the host's own allocations, if it can.
fn pinning_driver() -> Result<Option<&'static Gpu>> {
    Ok(driver_for(default_target()?)?.filter(|driver| driver.hardware().pins_host_memory))
}

fn default_target() -> Result<&'static dyn Device> {
    devices()?.for_directive(None)
}

impl Backing {
    pub(super) fn following(recipe: &Recipe, layout: Layout) -> Result<Self> {
        match recipe.space {
            MemorySpace::TargetDevice => Self::on_device(default_target()?, layout),
            MemorySpace::TargetShared => Self::shared(SharedMemory::Managed, default_target()?, layout),
            space if recipe.pinned || space == MemorySpace::TargetHost => {
                Self::shared(SharedMemory::Pinned, default_target()?, layout)
            }
            _ if recipe.partition == Partition::Environment => Self::global(layout, Location::Host),
            _ => {
                let pages = Pages::new(padded(layout, pages::size()))?;
                pages.place(recipe.partition)?;
                Ok(Self::within(pages.address(), layout, Location::Host, Source::Pages(pages)))
            }
        }
    }

    /// Memory that both the host and the devices can use. The layout's size is not zero.
    pub fn shared(sharing: SharedMemory, target: &'static dyn Device, layout: Layout) -> Result<Self> {
        match (driver_for(target)?, sharing) {
            (Some(driver), _) => {
                let block = DriverBlock(driver.allocate_shared(sharing, padded(layout, ALIGN))?, sharing, driver);
                Ok(Self::within(block.0, layout, Location::of_shared(sharing), Source::Driver(block)))
            }
            (None, SharedMemory::Managed) => Self::global(layout, Location::Managed),
            (None, SharedMemory::Pinned) => {
                let pages = Pages::new(padded(layout, pages::size()))?;
                pages::lock(pages.range())?;
                Ok(Self::within(pages.address(), layout, Location::Pinned, Source::Pages(pages)))
            }
        }
    }

    pub fn on_device(target: &'static dyn Device, layout: Layout) -> Result<Self> {
        let allocation = Allocation::new(target, padded(layout, ALIGN))?;
        let location = if target.is_host() { Location::Host } else { Location::Device(target.number()) };
        Ok(Self::within(allocation.address, layout, location, Source::Device(allocation)))
    }

    fn global(layout: Layout, location: Location) -> Result<Self> {
        // SAFETY: no request is for zero bytes.
        let address = unsafe { alloc::alloc(layout) }.expose_provenance();
        if address == 0 {
            return Err(Error::new(
                ErrorKind::OutOfMemory,
                format!("the host cannot allocate {} bytes", layout.size()),
            ));
        }
        Ok(Self::within(address, layout, location, Source::Global(GlobalBlock(address, layout))))
    }

    fn within(start: usize, layout: Layout, location: Location, source: Source) -> Self {
        Self { address: start.next_multiple_of(layout.align()), location, source }
    }

    pub(super) fn address(&self) -> usize {
        self.address
    }

    pub(super) fn location(&self) -> Location {
        self.location
    }

    /// Whether both the host and `target` can use it in place.
    pub(super) fn is_shared_with(&self, target: &dyn Device) -> bool {
        match (&self.source, target.gpu()) {
            (Source::Driver(DriverBlock(.., owner)), Some(gpu)) => owner.hardware().driver == gpu.hardware().driver,
            _ => matches!(self.location, Location::Pinned | Location::Managed),
        }
    }
}

/// The ranges that a [`Pin`] holds. They share no byte, but may share a page.
static PINS: Mutex<Vec<Range<usize>>> = Mutex::new(Vec::new());

/// Keeps host memory page-locked until it is dropped.
pub(crate) struct Pin {
    range: Range<usize>,
    driver: Option<&'static Gpu>,
}

impl Pin {
    /// # Safety
    ///
    /// The range is not empty and not pinned. It is writable, and stays so until the pin is dropped.
    pub unsafe fn new(range: Range<usize>) -> Result<Self> {
        let driver = pinning_driver()?;
        let mut pins = PINS.lock();
        match driver {
            // SAFETY: the range stays writable until this pin is dropped, which unpins it.
            Some(driver) => unsafe { driver.pin(range.clone()) }?,
            None => pages::lock(range.clone())?,
        }
        pins.push(range.clone());
        Ok(Self { range, driver })
    }

    /// Pins only where a GPU gains from it.
    ///
    /// # Safety
    ///
    /// As for [`new`](Self::new), but the range may be empty.
    #[cfg(feature = "mpi")]
    pub unsafe fn for_gpus(range: Range<usize>) -> Result<Option<Self>> {
        let is_useful = !range.is_empty() && pinning_driver()?.is_some();
        // SAFETY: the range is not empty, and meets the rest of the contract.
        is_useful.then(|| unsafe { Self::new(range) }).transpose()
    }

    pub fn holds(address: usize) -> bool {
        PINS.lock().iter().any(|range| range.contains(&address))
    }
}

impl Drop for Pin {
    fn drop(&mut self) {
        let mut pins = PINS.lock();
        pins.retain(|range| *range != self.range);
        if let Some(driver) = self.driver {
            return driver.unpin(self.range.start);
        }
        // The system does not count a page's locks, so one that a neighbour needs is left alone.
        let page = pages::size();
        let is_needed = |start: usize| pins.iter().any(|other| other.start < start + page && start < other.end);
        let (first, last) = (self.range.start / page * page, (self.range.end - 1) / page * page);
        let start = if is_needed(first) { first + page } else { first };
        let end = if is_needed(last) { last } else { last + page };
        pages::unlock(start..end);
    }
}
