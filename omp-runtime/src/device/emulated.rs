//! A device that has memory of its own, but runs its kernels on the host's cores.

use std::collections::{BTreeMap, VecDeque};
use std::ptr;
use std::rc::Rc;

use parking_lot::Mutex;

use super::{Device, FILL, HostMemory, Immediate, Location, Stream, Transfer, trace_copy};
use crate::base::error::Result;
use crate::base::trace::Direction;
use crate::types::Static;

const MEMORY: HostMemory = HostMemory { name: "emulated", number: 0 };
const SPARES: usize = 8;
const LARGEST_SPARE: usize = 4096;

pub(super) struct Emulated {
    number: i32,
    memory: Mutex<Memory>,
}

#[derive(Default)]
struct Memory {
    /// The size of each allocation, by its address.
    live: BTreeMap<usize, usize>,
    /// The size and address of the last small ones that were freed. The host's allocator is slow to align.
    spare: VecDeque<(usize, usize)>,
}

pub(super) fn devices(count: usize) -> Vec<&'static dyn Device> {
    let make = |number| &*Box::leak(Box::new(Emulated { number, memory: Mutex::default() })) as &dyn Device;
    (0..count as i32).map(make).collect()
}

impl Device for Emulated {
    fn name(&self) -> &str {
        MEMORY.name
    }

    fn number(&self) -> i32 {
        self.number
    }

    fn stream(&'static self) -> Result<Rc<dyn Stream>> {
        Ok(Rc::new(Immediate(self)))
    }

    fn allocate(&self, bytes: usize) -> Result<usize> {
        let mut memory = self.memory.lock();
        let found = memory.spare.iter().rposition(|&(size, _)| size == bytes);
        if let Some((_, address)) = found.and_then(|index| memory.spare.remove(index)) {
            // SAFETY: the spare has this size, and nothing else uses it.
            unsafe { ptr::with_exposed_provenance_mut::<u8>(address).write_bytes(FILL, bytes) };
            return Ok(address);
        }
        drop(memory);
        MEMORY.allocate(bytes).inspect(|&address| _ = self.memory.lock().live.insert(address, bytes))
    }

    unsafe fn free(&self, mut address: usize, mut bytes: usize) {
        let mut memory = self.memory.lock();
        if bytes <= LARGEST_SPARE {
            memory.spare.push_back((bytes, address));
            if memory.spare.len() <= SPARES {
                return;
            }
            (bytes, address) = memory.spare.pop_front().expect("there are spares");
        }
        memory.live.remove(&address);
        drop(memory);
        // SAFETY: `MEMORY` has allocated it, and it is in use neither by its owner nor as a spare.
        unsafe { MEMORY.free(address, bytes) }
    }

    unsafe fn upload(&self, transfers: &[Transfer]) -> Result<()> {
        let _interval = trace_copy(Direction::ToDevice, self.number, transfers);
        // SAFETY: this device's addresses are those of `MEMORY`.
        unsafe { MEMORY.upload(transfers) }
    }

    unsafe fn download(&self, transfers: &[Transfer]) -> Result<()> {
        let _interval = trace_copy(Direction::FromDevice, self.number, transfers);
        // SAFETY: this device's addresses are those of `MEMORY`.
        unsafe { MEMORY.download(transfers) }
    }

    fn static_address(&self, item: &'static Static) -> Result<usize> {
        MEMORY.static_address(item).inspect(|&address| _ = self.memory.lock().live.insert(address, item.bytes()))
    }

    fn reaches_host_memory(&self) -> bool {
        true
    }

    fn trim(&self) {
        let memory = &mut *self.memory.lock();
        for (bytes, address) in memory.spare.drain(..) {
            memory.live.remove(&address);
            // SAFETY: nothing uses a spare.
            unsafe { MEMORY.free(address, bytes) };
        }
    }

    fn locate(&self, address: usize) -> Option<Location> {
        let memory = self.memory.lock();
        let (&start, &bytes) = memory.live.range(..=address).next_back()?;
        (address - start < bytes && !memory.spare.contains(&(bytes, start))).then_some(Location::Device(self.number))
    }
}
