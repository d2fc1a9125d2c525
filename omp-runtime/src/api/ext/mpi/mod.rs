//! Offload in programs of several MPI ranks, with the feature `mpi`.
//!
//! [`DeviceBuffer`] and the items of `use_device_addr` are buffers for the `mpi` crate, on a device
//! that MPI [`reaches`]. On any other, passing one panics.

mod window;

use std::ffi::{CStr, c_int, c_void};

use mpi::datatype::{AsDatatype, Buffer, BufferMut, Collection, Equivalence, Pointer, PointerMut};
use mpi::topology::Communicator;
pub use window::SharedWindow;

use crate::base::error::{Error, ErrorKind, Result};
use crate::device::{Usage, devices};
use crate::mapping::{DeviceBuffer, DeviceSlice, DeviceSliceMut};
use crate::types::Plain;

/// Deals this machine's devices round to its ranks, and makes the caller's its thread's default.
///
/// It gives that device, or the host if there is none. All ranks of `communicator` must call it.
pub fn select_device(communicator: &impl Communicator) -> Result<i32, Error> {
    let local_rank = communicator.split_shared(communicator.rank()).rank();
    let device = local_rank % devices()?.host.number().max(1);
    crate::api::routines::set_default_device(device);
    Ok(device)
}

/// Whether MPI takes this device's addresses. For a GPU that needs an MPI which knows its driver, such as a CUDA-aware
/// one, after it is initialised.
pub fn reaches(device: i32) -> Result<bool, Error> {
    Ok(devices()?.numbered(device)?.gpu().is_none_or(|gpu| gpu.foreign().mpi_query().is_some_and(is_affirmed)))
}

/// Asks an extension of MPI's, which not every build has.
fn is_affirmed(query: &CStr) -> bool {
    // SAFETY: where the symbol exists it has this signature; null is `None`.
    let query: Option<extern "C" fn() -> c_int> =
        unsafe { std::mem::transmute(libc::dlsym(libc::RTLD_DEFAULT, query.as_ptr())) };
    let mut is_initialised = 0;
    // SAFETY: it may be called at any time, and writes one integer.
    unsafe { mpi::ffi::MPI_Initialized(&raw mut is_initialised) };
    is_initialised != 0 && query.is_some_and(|query| query() != 0)
}

/// Waits for the tasks that use the memory. MPI may also need the context to be current.
fn hand_over<T>(device: i32, first: *const T, len: usize, usage: Usage) -> Result<()> {
    if !reaches(device)? {
        let cause = format!("this MPI cannot use the memory of device {device}; send from a pinned `omp::Buffer`");
        return Err(Error::new(ErrorKind::InvalidArgument, cause));
    }
    let device = devices()?.numbered(device)?;
    device.await_uses(first.addr()..first.wrapping_add(len).addr(), usage)?;
    device.gpu().map_or(Ok(()), |gpu| gpu.foreign().enter().map(drop))
}

macro_rules! buffers {
    ($($slice:ty),*) => {$(
        // SAFETY: the datatype is the elements'.
        unsafe impl<T: Plain + Equivalence> AsDatatype for $slice {
            type Out = T::Out;

            fn as_datatype(&self) -> T::Out {
                T::equivalent_datatype()
            }
        }

        // SAFETY: it has that many elements.
        unsafe impl<T: Plain + Equivalence> Collection for $slice {
            fn count(&self) -> mpi::Count {
                self.len().try_into().expect("MPI cannot count so many elements")
            }
        }

        // SAFETY: the elements are there, and MPI can use that address.
        unsafe impl<T: Plain + Equivalence> Pointer for $slice {
            fn pointer(&self) -> *const c_void {
                hand_over(self.device(), self.as_ptr(), self.len(), Usage::Read).unwrap_or_else(|error| error.throw());
                self.as_ptr().cast()
            }
        }

        // SAFETY: the three above agree.
        unsafe impl<T: Plain + Equivalence> Buffer for $slice {}
    )*};
}
buffers!(DeviceBuffer<T>, DeviceSlice<'_, T>, DeviceSliceMut<'_, T>);

macro_rules! writable_buffers {
    ($($slice:ty),*) => {$(
        // SAFETY: as for `Pointer`, and it holds its elements exclusively.
        unsafe impl<T: Plain + Equivalence> PointerMut for $slice {
            fn pointer_mut(&mut self) -> *mut c_void {
                hand_over(self.device(), self.as_ptr(), self.len(), Usage::Write).unwrap_or_else(|error| error.throw());
                self.as_mut_ptr().cast()
            }
        }

        // SAFETY: as for `Buffer`.
        unsafe impl<T: Plain + Equivalence> BufferMut for $slice {}
    )*};
}
writable_buffers!(DeviceBuffer<T>, DeviceSliceMut<'_, T>);
