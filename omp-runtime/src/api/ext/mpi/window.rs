//! Memory that the ranks of one machine share.

use std::any::TypeId;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::marker::PhantomData;
use std::mem::MaybeUninit;
use std::ops::{Deref, Range};
use std::ptr::{self, NonNull};
use std::{slice, thread};

use mpi::collective::SystemOperation;
use mpi::environment::Universe;
use mpi::ffi;
use mpi::topology::SimpleCommunicator;
use mpi::traits::{AsRaw, Communicator, CommunicatorCollectives};

use crate::base::error::{Error, ErrorKind, Result};
use crate::memory::Pin;
use crate::types::Plain;

/// A slice in an MPI shared-memory window, which all ranks of a machine see. Where there is a GPU
/// it is pinned, so mapping it needs no staging.
///
/// Each rank has a part to write, and reads the whole. Making it, [`write`](Self::write) and
/// dropping it are collective: all of the machine's ranks must do so, in the same order.
pub struct SharedWindow<'mpi, T: Plain> {
    window: ffi::MPI_Win,
    machine: SimpleCommunicator,
    first: NonNull<T>,
    len: usize,
    own: Range<usize>,
    pin: Option<Pin>,
    universe: PhantomData<&'mpi Universe>,
}

impl<'mpi, T: Plain> SharedWindow<'mpi, T> {
    /// Shares a window among those ranks of `communicator` that are on the caller's machine. Each adds a
    /// part of `len` copies of `value`, and the parts follow one another in the order of the ranks.
    pub fn filled(_: &'mpi Universe, communicator: &impl Communicator, value: T, len: usize) -> Result<Self, Error> {
        let machine = communicator.split_shared(communicator.rank());
        let mut parts = vec![0_u64; 2 * machine.size() as usize];
        machine.all_gather_into(&[len as u64, fingerprint::<T>()], &mut parts[..]);
        let lens = || parts.iter().step_by(2).map(|&len| len as usize);
        if parts.iter().skip(1).step_by(2).any(|&theirs| theirs != fingerprint::<T>()) {
            return Err(Error::new(ErrorKind::InvalidArgument, "the ranks give the window different element types"));
        }
        let total = lens().fold(0, usize::saturating_add);
        let bytes = ffi::MPI_Aint::try_from(total.saturating_mul(size_of::<T>()).saturating_add(align_of::<T>()))
            .map_err(|_| Error::new(ErrorKind::OutOfMemory, format!("{total} elements are beyond any memory")))?;
        let start = lens().take(machine.rank() as usize).sum();

        let (window, base) = allocate(&machine, bytes);
        let first = base.map_addr(|address| address.next_multiple_of(align_of::<T>())).cast();
        let first = NonNull::new(first).expect("MPI aborts if it has no memory");
        let own = start..start + len;
        let mut this = Self { window, machine, first, len: total, own, pin: None, universe: PhantomData };
        // Pages are mapped whole, so the padding is the same in each rank.
        const { assert!(align_of::<T>() <= 4096) };
        // SAFETY: the part is this rank's, and no rank reads before the fence.
        unsafe { this.own_part::<MaybeUninit<T>>() }.fill(MaybeUninit::new(value));
        this.fence();

        // SAFETY: the window is writable, and outlives the pin.
        let pin = unsafe { Pin::for_gpus(first.addr().get()..first.addr().get() + total * size_of::<T>()) };
        let mut failures = 0;
        this.machine.all_reduce_into(&i32::from(pin.is_err()), &mut failures, SystemOperation::sum());
        this.pin = pin?;
        if failures > 0 {
            return Err(Error::new(ErrorKind::OutOfMemory, "another rank cannot pin the window"));
        }
        Ok(this)
    }

    /// The indices of this rank's part.
    pub fn own_range(&self) -> Range<usize> {
        self.own.clone()
    }

    /// Lets `change` write this rank's part, while the other ranks write theirs. Afterwards each sees all.
    pub fn write<R>(&mut self, change: impl FnOnce(&mut [T]) -> R) -> R {
        self.fence();
        // SAFETY: past the fence each rank is in this method, where it has no borrow of the whole.
        let part = unsafe { self.own_part() };
        let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| change(part)));
        // Without it a rank that has caught its panic would read while others write.
        self.fence();
        outcome.unwrap_or_else(|payload| std::panic::resume_unwind(payload))
    }

    /// # Safety
    ///
    /// `E` is `T`, or may be uninitialised. No rank reads the part meanwhile.
    unsafe fn own_part<E>(&mut self) -> &mut [E] {
        // SAFETY: the caller's promise, and the part is within the window.
        unsafe { slice::from_raw_parts_mut(self.first.as_ptr().add(self.own.start).cast(), self.own.len()) }
    }

    fn fence(&self) {
        // SAFETY: the window is alive.
        unsafe { ffi::MPI_Win_fence(0, self.window) };
        // MPI lets a fence return before the other ranks have reached theirs.
        self.machine.barrier();
    }
}

fn fingerprint<T: 'static>() -> u64 {
    let mut hasher = DefaultHasher::new();
    TypeId::of::<T>().hash(&mut hasher);
    hasher.finish()
}

/// The first rank allocates all of it, so that it is contiguous. Gives the window and its start.
fn allocate(machine: &SimpleCommunicator, bytes: ffi::MPI_Aint) -> (ffi::MPI_Win, *mut u8) {
    let (mut base, mut size, mut unit) = (ptr::null_mut::<u8>(), 0, 0);
    let own = if machine.rank() == 0 { bytes } else { 0 };
    // SAFETY: each call writes only through the pointers that it is given, and MPI aborts on an error.
    unsafe {
        let (mut window, place) = (ffi::RSMPI_WIN_NULL, (&raw mut base).cast());
        ffi::MPI_Win_allocate_shared(own, 1, ffi::RSMPI_INFO_NULL, machine.as_raw(), place, &raw mut window);
        ffi::MPI_Win_shared_query(window, 0, &raw mut size, &raw mut unit, place);
        (window, base)
    }
}

impl<T: Plain> Deref for SharedWindow<'_, T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        // SAFETY: all parts are initialised, and no rank writes before this one is in `write` too.
        unsafe { slice::from_raw_parts(self.first.as_ptr(), self.len) }
    }
}

impl<T: Plain> Drop for SharedWindow<'_, T> {
    fn drop(&mut self) {
        self.pin = None;
        // Freeing waits for the other ranks, which know nothing of this one's panic.
        if !thread::panicking() {
            // SAFETY: nothing of this rank's borrows it, and it returns only when all ranks have called it.
            unsafe { ffi::MPI_Win_free(&raw mut self.window) };
        }
    }
}
