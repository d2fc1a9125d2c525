//! What a GPU's driver must offer: memory, queues, copies, events and launches.
//!
//! A back end translates each call, and decides nothing. It keeps no cache and no order of its own, and knows
//! no mapping. What its hardware can do is data, in [`Hardware`].

#[cfg(omp_gpu)]
mod cuda;
mod discovery;
pub(crate) mod interop;
#[cfg(omp_gpu)]
mod library;
#[cfg(omp_gpu)]
mod opencl;

use std::ffi::c_void;
use std::ops::Range;

use omp_abi::image::Image;

pub(crate) use self::discovery::{Found, NoGpu, discover};
use self::interop::Foreign;
use crate::base::error::Result;
use crate::exec::grid::Grid;

/// One GPU, as its driver shows it. It is never dropped, so nothing calls a driver that has shut down.
///
/// All that changes the device needs a [`bind`](Self::bind) on the same thread before it. The methods with a body are
/// for what only some drivers let a program choose.
pub(crate) trait Backend: Send + Sync {
    fn hardware(&self) -> &Hardware;

    /// Facts to show to a person, beyond the hardware's limits.
    fn properties(&self) -> Result<Vec<(&'static str, String)>>;

    /// Starts the device if need be, and makes it this thread's. Other libraries may have changed that.
    fn bind(&self) -> Result<()>;

    fn is_started(&self) -> bool;

    /// Waits for all that anyone has queued on the device.
    fn wait_for_all(&self) -> Result<()>;

    /// At least one byte of the device's own memory, aligned to [`ALIGN`](crate::types::ALIGN).
    fn allocate(&self, bytes: usize) -> Result<usize>;

    /// # Safety
    ///
    /// `address` came from `allocate`, and nothing uses it any more.
    unsafe fn free(&self, address: usize);

    fn free_bytes(&self) -> Result<usize>;

    /// Like `allocate`, but at the same address on the host and on every GPU of this [`Driver`].
    fn allocate_shared(&self, kind: SharedMemory, bytes: usize) -> Result<usize>;

    /// # Safety
    ///
    /// `address` came from `allocate_shared(kind, _)`, and nothing uses it any more.
    unsafe fn free_shared(&self, kind: SharedMemory, address: usize);

    /// Only if [`Hardware::pins_host_memory`].
    ///
    /// # Safety
    ///
    /// The range is writable host memory, and stays so until `unpin`.
    unsafe fn pin(&self, _range: Range<usize>) -> Result<()> {
        Ok(())
    }

    fn unpin(&self, _start: usize) {}

    /// `None` for ordinary host memory, and for another GPU's own. It needs no `bind`.
    fn locate(&self, address: usize) -> Option<Residence>;

    /// Whether copies can use the byte at this host address without a staging buffer.
    fn can_copy_in_place(&self, address: usize) -> bool;

    /// The pinned allocation that holds `address`.
    fn allocation_around(&self, address: usize) -> Result<Range<usize>>;

    /// Asks for a direct link to the GPU that holds `address`. Copies work without one.
    fn link_to_owner(&self, _address: usize) {}

    fn create_queue(&self) -> Result<Queue>;

    /// # Safety
    ///
    /// It is not used again.
    unsafe fn destroy_queue(&self, queue: Queue);

    /// Waits for a queue's work. `doing` completes "the driver cannot …".
    fn wait(&self, queue: Queue, doing: &str) -> Result<()>;

    /// # Safety
    ///
    /// Both sides are valid until the queue has been waited for.
    unsafe fn copy(&self, queue: Queue, copy: Movement) -> Result<()>;

    /// # Safety
    ///
    /// As for `copy`.
    unsafe fn zero(&self, queue: Queue, range: Range<usize>) -> Result<()>;

    /// Events are never destroyed. Any GPU of this [`Driver`] can follow one.
    fn create_event(&self) -> Result<Event>;

    /// Makes `event` stand for all that `queue` has been given so far.
    fn record(&self, queue: Queue, event: Event) -> Result<()>;

    /// Makes the queue's further work wait for what `event` stands for now.
    fn follow(&self, queue: Queue, event: Event) -> Result<()>;

    fn is_reached(&self, event: Event) -> bool;

    fn await_event(&self, event: Event) -> Result<()>;

    /// That one of the program's images which suits this GPU; `None` if it has no kernels.
    fn image(&self) -> Option<&Image<'static>>;

    /// Does what all of the program's kernels need before the first runs, if it has any and that is still to do.
    fn load_program(&self) -> Result<()>;

    /// One of the program's kernels, with its occupancy in teams of `usual_threads` at most.
    fn kernel(&self, entry: &str, usual_threads: u32) -> Result<Kernel>;

    /// The same kernel, compiled again with these sizes as constants. It lasts as long as the device.
    fn specialised_kernel(&self, _entry: &str, _sizes: Sizes, _usual_threads: u32) -> Option<Kernel> {
        None
    }

    /// The address of one of the program's variables. `doing` is as for [`wait`](Self::wait).
    fn variable(&self, symbol: &str, doing: &str) -> Result<usize>;

    /// The size of each thread's stack.
    fn stack_bytes(&self) -> Result<usize> {
        Ok(usize::MAX)
    }

    fn set_stack_bytes(&self, _bytes: usize) -> Result<()> {
        Ok(())
    }

    /// Lets launches of `function` ask for this much team memory, which is more than [`Hardware::usual_team_memory`].
    fn grant_team_memory(&self, _function: Function, _bytes: usize) -> Result<()> {
        Ok(())
    }

    /// # Safety
    ///
    /// The arguments point to what the function expects, and it is sound to run with them.
    unsafe fn launch(
        &self,
        queue: Queue,
        function: Function,
        grid: Grid,
        team_memory: usize,
        arguments: &[*mut c_void],
    ) -> Result<()>;

    fn foreign(&'static self) -> &'static dyn Foreign;
}

pub(crate) struct Hardware {
    /// The back end's name, in lower case.
    pub kind: &'static str,
    pub driver: Driver,
    pub name: String,
    /// What the traits `arch` and `isa` of a context selector call it, as the hooks of those names tell device code.
    pub architecture: &'static str,
    pub instruction_set: &'static str,
    pub memory: usize,
    pub processors: usize,
    /// How many threads run in lockstep, as the hook `warp_width` tells device code.
    pub warp: usize,
    /// How many threads a processor holds, and how many teams.
    pub resident_threads: usize,
    pub resident_teams: usize,
    /// The team memory that a kernel gets without asking, and the most.
    pub usual_team_memory: usize,
    pub most_team_memory: usize,
    pub reaches_host_memory: bool,
    /// Whether its bus to the host makes updates atomic, which PCIe does not.
    pub has_host_atomics: bool,
    /// Whether its driver can pin memory that the host has allocated.
    pub pins_host_memory: bool,
}

/// The GPUs of one driver share events, pinned and managed memory, and can copy from each other. No others do.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Driver(usize);

/// A driver's handle of work that runs in order.
#[derive(Clone, Copy)]
pub(crate) struct Queue(#[cfg_attr(not(omp_gpu), expect(dead_code))] usize);

/// A driver's handle of a point in a queue.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Event(usize);

/// A driver's handle of a kernel's code.
#[derive(Clone, Copy)]
pub(crate) struct Function(#[cfg_attr(not(omp_gpu), expect(dead_code))] usize);

pub(crate) struct Kernel {
    pub function: Function,
    pub most_threads: u32,
    pub static_team_memory: usize,
    /// How many threads of it a processor holds.
    pub resident_threads: usize,
    /// The stack that the driver knows each thread to need.
    pub own_stack: usize,
    /// Whether it can run only teams that are one line of whole warps. Another kernel then stands in for it.
    pub needs_whole_warps: bool,
}

/// The bytes of a launch's parameters, as far as a kernel's [mask](omp_abi::image::Kernel::sizes) shows them.
#[derive(Clone, Copy)]
pub(crate) struct Sizes<'a> {
    pub mask: &'a [u8],
    pub bytes: &'a [u8],
}

impl Sizes<'_> {
    /// The unsigned integer there, if all of it is among the sizes.
    #[cfg_attr(not(omp_gpu), expect(dead_code))]
    fn value(self, offset: usize, len: usize) -> Option<u64> {
        let mut value = [0; size_of::<u64>()];
        value.get_mut(..len)?.copy_from_slice(self.bytes.get(offset..offset + len)?);
        self.mask[offset..][..len].iter().all(|&bits| bits == u8::MAX).then_some(u64::from_le_bytes(value))
    }
}

#[derive(Clone, Copy)]
#[cfg_attr(not(omp_gpu), expect(dead_code))]
pub(crate) struct Movement {
    pub way: Way,
    pub host: *mut u8,
    pub device: usize,
    /// Of each row.
    pub bytes: usize,
    /// `None` for one row.
    pub rows: Option<Rows>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Way {
    Upload,
    Download,
    /// An upload whose host side is pinned, or is the memory of any GPU of this [`Driver`].
    Forward,
}

impl Way {
    /// It completes "the driver cannot …".
    pub fn doing(self) -> &'static str {
        if self == Self::Download { "copy from the device" } else { "copy to the device" }
    }
}

/// Rows that adjoin on the host, and are `pitch` apart on the device.
#[derive(Clone, Copy)]
#[cfg_attr(not(omp_gpu), expect(dead_code))]
pub(crate) struct Rows {
    pub count: usize,
    pub pitch: usize,
}

/// The kinds of memory that the host and the devices share.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum SharedMemory {
    Pinned,
    Managed,
}

/// What a driver knows of an address.
#[derive(Clone, Copy, PartialEq, Eq)]
#[cfg_attr(not(omp_gpu), expect(dead_code))]
pub(crate) enum Residence {
    Own,
    Shared(SharedMemory),
}
