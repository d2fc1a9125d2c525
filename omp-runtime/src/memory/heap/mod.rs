//! The store of a device's regions: one stretch of its memory, shared out without a lock.
//!
//! The same code runs on a GPU and on host cores.

mod bitmap;
#[cfg(omp_gpu)]
mod global;
mod record;
mod setup;

use std::sync::atomic::AtomicU64;
use std::{ptr, slice};

use bitmap::{Bitmap, WORD};
use record::{Generation, Record};
pub(crate) use setup::DeviceHeap;

use super::Allocator;
use super::error::{Cause, Refusal, Result};
use super::store::{Receipt, Request, Store};
use super::traits::Recipe;
use crate::device::devices;
use crate::exec::cpu::Place;
use crate::exec::gpu;

const SMALLEST_GRANULE: usize = 64;
const RECORDS: usize = 4096;
/// The first records are the host's to write, for `uses_allocators`.
const CLAUSE_RECORDS: usize = 256;

/// It lies in the device's memory, and its addresses are the device's.
#[repr(C)]
pub(super) struct Heap {
    device: i32,
    /// The unit of allocation is 2 to this power, and at least 64 bytes.
    granule_bits: u32,
    granules: usize,
    records: usize,
    /// Two bitmaps: the granules that are taken, and those of them that Rust's global allocator has.
    bitmap: usize,
    memory: usize,
}

/// It precedes each allocation.
#[repr(C)]
struct Header {
    receipt: Receipt,
    first_granule: u32,
    /// Zero once it is freed.
    granules: u32,
}

const HEADER: usize = size_of::<Header>();

/// Different for threads that run at once, so that they start their searches apart.
#[inline(always)]
fn thread_seed() -> usize {
    if gpu::is_running() {
        gpu::team().wrapping_mul(gpu::threads()).wrapping_add(gpu::thread()) as usize
    } else {
        Place::current().worker
    }
}

fn admit(recipe: Recipe) -> Result<Recipe> {
    if recipe.pinned || recipe.space.is_target() { Err(Cause::Refused(Refusal::HostOnly).into()) } else { Ok(recipe) }
}

fn handle(device: i32, record: usize, generation: Generation) -> Allocator {
    Allocator::on_device(device, (record as u64) << Generation::BITS | u64::from(generation.0))
}

impl Heap {
    /// The heap of the device whose region the caller runs in.
    #[inline(always)]
    pub fn current() -> Result<&'static Self> {
        let heap = if gpu::is_running() {
            // SAFETY: it only gives an address.
            unsafe { gpu::hooks::heap() }.cast::<Self>().cast_const()
        } else {
            let target = Place::current().device.and_then(|(number, _)| devices().ok()?.numbered(number).ok());
            target.and_then(|target| DeviceHeap::of(target).ok()).map_or(ptr::null(), DeviceHeap::address)
        };
        // SAFETY: it is in the memory of the caller's device, and is never changed or freed.
        unsafe { heap.as_ref() }.ok_or(Cause::NoHeap.into())
    }

    /// The heap within the caller's reach that `memory` lies in.
    #[inline(always)]
    pub fn holding(memory: *mut u8) -> Option<&'static Self> {
        let holds =
            |heap: &&Self| memory.addr().wrapping_sub(heap.memory + HEADER) < heap.bytes().saturating_sub(HEADER);
        if gpu::is_running() {
            return Self::current().ok().filter(holds);
        }
        // SAFETY: these heaps are in host memory, and are never changed or freed.
        DeviceHeap::on_host_cores().map(|heap| unsafe { &*heap.address() }).find(holds)
    }

    fn bytes(&self) -> usize {
        self.granules << self.granule_bits
    }

    fn records(&self) -> &[Record; RECORDS] {
        // SAFETY: they were set up with the heap, and are only atomics.
        unsafe { &*ptr::with_exposed_provenance(self.records) }
    }

    fn bitmap(&self) -> Bitmap<'_> {
        let first = ptr::with_exposed_provenance::<AtomicU64>(self.bitmap);
        // SAFETY: as for `records`.
        Bitmap { words: unsafe { slice::from_raw_parts(first, self.granules.div_ceil(WORD)) }, len: self.granules }
    }

    #[cfg(omp_gpu)]
    fn transient(&self) -> Bitmap<'_> {
        let Bitmap { words, len } = self.bitmap();
        let first = ptr::with_exposed_provenance(self.bitmap + size_of_val(words));
        // SAFETY: as for `records`; the second bitmap follows the first.
        Bitmap { words: unsafe { slice::from_raw_parts(first, words.len()) }, len }
    }

    /// The number of a custom allocator's record, and the generation in which it had it.
    fn find(&self, allocator: Allocator) -> Option<(usize, Generation)> {
        let (_, key) = allocator.home().filter(|&(device, _)| device == self.device)?;
        Some(((key >> Generation::BITS) as usize % RECORDS, Generation(key as u32 % (1 << Generation::BITS))))
    }

    fn refund(&self, owner: Allocator, bytes: usize) {
        if let Some((record, generation)) = self.find(owner) {
            self.records()[record].refund(generation, bytes);
        }
    }

    /// Short runs are spread over the last eighth while it lasts, which keeps the rest whole for long ones.
    fn take_granules(&self, count: usize) -> Option<usize> {
        let (bitmap, spread) = (self.bitmap(), self.granules / WORD / 8);
        let apart = (count <= WORD && spread > 0).then(|| (self.granules / WORD - 1 - thread_seed() % spread) * WORD);
        apart.and_then(|from| bitmap.take(from, count)).or_else(|| bitmap.take(0, count))
    }

    /// # Safety
    ///
    /// `memory` is an allocation of a heap's. If it was freed, no other thread has used its place since.
    pub unsafe fn receipt(memory: *mut u8) -> Option<Receipt> {
        // SAFETY: a header precedes each live allocation.
        let header = unsafe { memory.cast::<Header>().sub(1).read() };
        (header.granules > 0).then_some(header.receipt)
    }
}

/// Large, and behind every allocation, so device code has one copy of it and of [`release`].
#[cfg_attr(omp_gpu, unsafe(export_name = omp_abi::out_of_line!(allocate)))]
#[inline(never)]
pub(super) fn allocate(heap: &Heap, request: Request) -> Result<*mut u8> {
    heap.serve(request)
}

/// # Safety
///
/// `memory` is a live allocation of the heap's, which nothing uses any more.
#[cfg_attr(omp_gpu, unsafe(export_name = omp_abi::out_of_line!(release)))]
#[inline(never)]
pub(super) unsafe fn release(heap: &Heap, memory: *mut u8) {
    // SAFETY: a header precedes each live allocation, and only its owner frees it.
    let Header { receipt, first_granule, granules } = unsafe {
        let place = memory.cast::<Header>().sub(1);
        let header = place.read();
        (*place).granules = 0;
        header
    };
    heap.bitmap().give_back(first_granule as usize..(first_granule + granules) as usize);
    heap.refund(receipt.owner, receipt.bytes);
}

impl Store for Heap {
    fn recipe(&self, allocator: Allocator) -> Result<Recipe> {
        if let Some(recipe) = allocator.predefined() {
            return admit(recipe);
        }
        let (record, generation) = self.find(allocator).ok_or(Cause::Foreign(allocator))?;
        self.records()[record].recipe(generation).ok_or(Cause::Destroyed(allocator).into())
    }

    fn take(&self, owner: Allocator, recipe: &Recipe, request: Request) -> Result<*mut u8> {
        let (bytes, align) = (request.layout.size(), request.layout.align());
        let full = Cause::Heap { bytes, heap: self.bytes() };
        if let Some((record, generation)) = self.find(owner)
            && !self.records()[record].charge(generation, bytes, recipe.pool)
        {
            return Err(if recipe.pool == usize::MAX { full } else { Cause::Pool { bytes, pool: recipe.pool } }.into());
        }
        // A granule starts at a multiple of twice the header, so this leaves room for it and the padding.
        let granules = (bytes + align.max(HEADER)).div_ceil(1 << self.granule_bits);
        let Some(first) = self.take_granules(granules) else {
            self.refund(owner, bytes);
            return Err(full.into());
        };
        let address = (self.memory + (first << self.granule_bits) + HEADER + align - 1) & !(align - 1);
        let memory = ptr::with_exposed_provenance_mut::<Header>(address);
        let receipt = Receipt { bytes, asked: request.allocator, owner };
        // SAFETY: the header lies in the granules that were just taken, and is aligned.
        unsafe { memory.sub(1).write(Header { receipt, first_granule: first as u32, granules: granules as u32 }) };
        Ok(memory.cast())
    }

    fn create(&self, recipe: Recipe) -> Result<Allocator> {
        const OWN: usize = RECORDS - CLAUSE_RECORDS;
        let (recipe, seed) = (admit(recipe)?, thread_seed() % OWN);
        let occupy = |record: usize| Some(handle(self.device, record, self.records()[record].occupy(&recipe)?));
        (0..OWN)
            .map(|step| CLAUSE_RECORDS + (seed + step) % OWN)
            .find_map(occupy)
            .ok_or(Cause::TooManyAllocators(OWN).into())
    }

    fn destroy(&self, allocator: Allocator) -> Result<()> {
        match self.find(allocator).ok_or(Cause::Foreign(allocator))? {
            (..CLAUSE_RECORDS, _) => Err(Cause::NotYours(allocator).into()),
            (record, generation) if self.records()[record].vacate(generation) => Ok(()),
            _ => Err(Cause::Destroyed(allocator).into()),
        }
    }
}
