//! The host's side of a device's heap: making it, and the allocators of `uses_allocators`.

use std::{mem, ptr};

use parking_lot::{Mutex, RwLock, RwLockReadGuard};

use super::bitmap::WORD;
use super::record::{Generation, Record};
use super::{CLAUSE_RECORDS, Heap, RECORDS, SMALLEST_GRANULE, admit, handle};
use crate::base::error::{ErrorKind, Result};
use crate::base::settings::settings;
use crate::device::{Allocation, Device, Gpu, PerDevice, Transfer};
use crate::memory::error::{AllocError, Cause};
use crate::memory::traits::Recipe;
use crate::memory::{Allocator, Fallback, MemorySpace};
use crate::types::ALIGN;

/// A larger heap has larger granules, so that a search stays short.
const MOST_GRANULES: usize = 1 << 22;

const RECORDS_AT: usize = ALIGN;
const BITMAP_AT: usize = RECORDS_AT + size_of::<[Record; RECORDS]>();

pub(crate) struct DeviceHeap {
    number: i32,
    /// The [`Heap`], its records, its bitmaps and its memory.
    allocation: Allocation,
    generations: Mutex<[Generation; CLAUSE_RECORDS]>,
    bitmap_words: usize,
    /// The count of panics when the transient granules were last freed. Running regions share the lock.
    swept: RwLock<usize>,
}

static HEAPS: PerDevice<DeviceHeap> = PerDevice::new();

impl DeviceHeap {
    /// What the device's regions allocate from. It is made on first use.
    pub fn of(device: &'static dyn Device) -> Result<&'static Self> {
        HEAPS.get_or_make(device, || Self::new(device, settings()?.heap_bytes))
    }

    /// Those that have been made in the host's memory.
    pub(super) fn on_host_cores() -> impl Iterator<Item = &'static Self> {
        HEAPS.made().filter(|heap| heap.allocation.device.gpu().is_none())
    }

    /// Gives a GPU its heap before its first kernel, if the program's kernels can reach one. After a panic it frees
    /// what the threads' vectors and boxes held, unless another region is running. So keep the guard until the
    /// region has ended, or its last kernel is queued.
    #[inline]
    pub fn provide(gpu: &'static Gpu) -> Result<Option<RwLockReadGuard<'static, usize>>> {
        static PROVIDED: PerDevice<Option<&DeviceHeap>> = PerDevice::new();
        let Some(heap) = PROVIDED.get_or_make(gpu, || Self::tell_kernels(gpu))? else { return Ok(None) };
        if let Some(mut swept) = heap.swept.try_write().filter(|swept| **swept != Gpu::panics()) {
            *swept = Gpu::panics();
            heap.free_transient()?;
        }
        Ok(Some(heap.swept.read_recursive()))
    }

    fn tell_kernels(gpu: &'static Gpu) -> Result<Option<&'static Self>> {
        let Some(place) = gpu.heap_pointer()? else { return Ok(None) };
        let heap = match Self::of(gpu) {
            // Only the regions that allocate need to know, and they find the null.
            Err(error) if error.kind() == ErrorKind::OutOfMemory => return Ok(None),
            heap => heap?,
        };
        let address = heap.start();
        // SAFETY: the place holds one pointer, and every launch waits for this.
        unsafe { gpu.upload(&[Transfer::new((&raw const address).cast(), place, size_of::<usize>())]) }?;
        Ok(Some(heap))
    }

    /// The caller keeps further kernels from starting.
    #[cold]
    fn free_transient(&self) -> Result<()> {
        let (device, mut words) = (self.allocation.device, vec![0_u64; 2 * self.bitmap_words]);
        let whole = |words: &mut [u64]| {
            [Transfer::new(words.as_mut_ptr().cast(), self.start() + BITMAP_AT, size_of_val(words))]
        };
        device.wait()?;
        // SAFETY: both bitmaps lie there, and no kernel is running.
        unsafe { device.download(&whole(&mut words)) }?;
        let (taken, transient) = words.split_at_mut(self.bitmap_words);
        taken.iter_mut().zip(transient).for_each(|(taken, transient)| *taken &= !mem::take(transient));
        // SAFETY: as above.
        unsafe { device.upload(&whole(&mut words)) }
    }

    fn new(device: &'static dyn Device, bytes: usize) -> Result<Self> {
        let number = device.number();
        let granule = bytes.div_ceil(MOST_GRANULES).next_power_of_two().max(SMALLEST_GRANULE);
        let granules = bytes / granule;
        let bitmap_words = granules.div_ceil(WORD);
        let memory_at = (BITMAP_AT + 2 * bitmap_words * size_of::<u64>()).next_multiple_of(ALIGN);
        let allocation = Allocation::new(device, memory_at.saturating_add(bytes))?;
        let start = allocation.address;
        let heap = Heap {
            device: number,
            granule_bits: granule.ilog2(),
            granules,
            records: start + RECORDS_AT,
            bitmap: start + BITMAP_AT,
            memory: start + memory_at,
        };
        let mut image = vec![0_u8; memory_at];
        // SAFETY: the image starts with room for a `Heap`, and the allocation with room for the image.
        unsafe {
            image.as_mut_ptr().cast::<Heap>().write_unaligned(heap);
            device.upload(&[Transfer::new(image.as_ptr(), start, memory_at)])?;
        }
        Ok(Self {
            number,
            allocation,
            generations: Mutex::new([Generation::default(); _]),
            bitmap_words,
            swept: RwLock::new(Gpu::panics()),
        })
    }

    /// Where the device finds it.
    pub fn start(&self) -> usize {
        self.allocation.address
    }

    pub(super) fn address(&self) -> *const Heap {
        ptr::with_exposed_provenance(self.start())
    }

    /// Makes an allocator for a region. Gives it, and the number by which to close it.
    pub(in crate::memory) fn open(&self, recipe: Recipe) -> Result<(Allocator, usize)> {
        let recipe = admit(recipe)?;
        if let Fallback::Allocator(next) = recipe.fallback {
            match next.predefined() {
                Some(predefined) => _ = admit(predefined)?,
                None if next.home().is_some_and(|(device, _)| device == self.number) => {}
                None => return Err(AllocError::from(Cause::Foreign(next)).into()),
            }
        }
        let mut generations = self.generations.lock();
        let vacant = generations.iter().position(|generation| !generation.is_alive());
        let record = vacant.ok_or(AllocError::from(Cause::TooManyAllocators(CLAUSE_RECORDS)))?;
        let generation = generations[record].next();
        self.write(record, generation, &recipe)?;
        generations[record] = generation;
        Ok((handle(self.number, record, generation), record))
    }

    pub(in crate::memory) fn close(&self, record: usize) {
        let mut generations = self.generations.lock();
        generations[record] = generations[record].next();
        // If the device has failed, the next directive reports that.
        _ = self.write(record, generations[record], &Recipe::of(MemorySpace::Default));
    }

    fn write(&self, record: usize, generation: Generation, recipe: &Recipe) -> Result<()> {
        let device = self.allocation.device;
        if device.gpu().is_none() {
            // SAFETY: this heap is in host memory.
            unsafe { &*self.address() }.records()[record].set(generation, recipe);
            return Ok(());
        }
        let (copy, place) = (Record::default(), self.start() + RECORDS_AT + record * size_of::<Record>());
        copy.set(generation, recipe);
        // SAFETY: a record lies there. Kernels use it only atomically, and only to count bytes.
        unsafe { device.upload(&[Transfer::new((&raw const copy).cast(), place, size_of::<Record>())]) }
    }
}
