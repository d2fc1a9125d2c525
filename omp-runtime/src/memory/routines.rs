//! OpenMP's memory management routines. Each works in host code, and in a region on any device.

use std::alloc::Layout;
use std::ptr;

use super::error::{AllocError, Cause, Refusal};
use super::heap::Heap;
use super::host::{self, Host};
use super::store::{self, Receipt, Request, Store, Use, in_region};
use super::traits::Recipe;
use super::{AllocTrait, Allocator, MemorySpace};
use crate::device::Location;

/// Makes an allocator. Traits that cannot be honoured together, or here, are an error.
///
/// ```
/// use omp::{AllocTrait, Fallback, MemorySpace};
///
/// let traits = [AllocTrait::PoolSize(1024), AllocTrait::Fallback(Fallback::Null)];
/// let small = omp::init_allocator(MemorySpace::Default, &traits)?;
/// assert!(omp::alloc::<u8>(2000, small).is_err());
/// omp::destroy_allocator(small)?;
/// # Ok::<(), omp::Error>(())
/// ```
#[doc(alias = "omp_init_allocator")]
pub fn init_allocator(space: MemorySpace, traits: &[AllocTrait]) -> Result<Allocator, AllocError> {
    let recipe = Recipe::new(space, traits)?;
    if in_region() { Heap::current()?.init(recipe) } else { Host.init(recipe) }
}

/// Ends an allocator that [`init_allocator`] made; [`Allocator::NULL`] is ignored.
///
/// What it has given out stays valid until it is freed. A new request to it is an error.
#[doc(alias = "omp_destroy_allocator")]
pub fn destroy_allocator(allocator: Allocator) -> Result<(), AllocError> {
    if allocator.is_unspecified() {
        Ok(())
    } else if allocator.predefined().is_some() {
        Err(Cause::NotYours(allocator).into())
    } else if in_region() {
        Heap::current()?.destroy(allocator)
    } else {
        Host.destroy(allocator)
    }
}

/// The allocator that [`Allocator::NULL`] stands for on this thread: the one that was set, or else
/// `OMP_ALLOCATOR`'s, or else [`Allocator::DEFAULT`]. In a region it is always the last.
#[doc(alias = "omp_get_default_allocator")]
pub fn get_default_allocator() -> Result<Allocator, AllocError> {
    if in_region() { Ok(Allocator::DEFAULT) } else { host::default_allocator() }
}

/// Sets this thread's default allocator; [`Allocator::NULL`] withdraws the choice. It is for host code.
#[doc(alias = "omp_set_default_allocator")]
pub fn set_default_allocator(allocator: Allocator) -> Result<(), AllocError> {
    if in_region() {
        return Err(Cause::Refused(Refusal::DefaultInRegion).into());
    }
    if allocator != Allocator::NULL {
        Host.recipe(allocator)?;
    }
    host::set_default_allocator(allocator);
    Ok(())
}

/// Uninitialised memory for `len` elements, aligned to at least 16. It is null for no bytes.
///
/// In a region it comes from the device's heap. A [`Buffer`](crate::Buffer) needs no `unsafe` to use.
#[doc(alias = "omp_alloc")]
#[inline]
pub fn alloc<T>(len: usize, allocator: Allocator) -> Result<*mut T, AllocError> {
    aligned_alloc(1, len, allocator)
}

/// As [`alloc`], at a multiple of `alignment`, which is a power of two.
#[doc(alias = "omp_aligned_alloc")]
#[inline]
pub fn aligned_alloc<T>(alignment: usize, len: usize, allocator: Allocator) -> Result<*mut T, AllocError> {
    if !alignment.is_power_of_two() {
        return Err(Cause::Alignment(alignment).into());
    }
    let layout = Layout::array::<T>(len).and_then(|layout| layout.align_to(alignment)).map_err(|_| Cause::Overflow)?;
    if layout.size() == 0 {
        return Ok(ptr::null_mut());
    }
    store::allocate(Request { layout, allocator, purpose: Use::Address }).map(<*mut u8>::cast)
}

/// As [`alloc`], with every byte zero.
#[doc(alias = "omp_calloc")]
#[inline]
pub fn calloc<T>(len: usize, allocator: Allocator) -> Result<*mut T, AllocError> {
    aligned_calloc(1, len, allocator)
}

/// As [`aligned_alloc`], with every byte zero.
#[doc(alias = "omp_aligned_calloc")]
#[inline]
pub fn aligned_calloc<T>(alignment: usize, len: usize, allocator: Allocator) -> Result<*mut T, AllocError> {
    let memory = aligned_alloc::<T>(alignment, len, allocator)?;
    if !memory.is_null() {
        // SAFETY: it was just allocated with that size, and is not given out if this fails.
        unsafe { zero(memory.cast(), len * size_of::<T>()).inspect_err(|_| store::release(memory.cast())) }?;
    }
    Ok(memory)
}

/// Moves `memory` to a new allocation of `len` elements, as far as they go.
///
/// If `allocator` is [`Allocator::NULL`], the one that `memory` was asked of is used again. A null
/// `memory` makes it [`alloc`], and a `len` of 0 makes it [`free`]. After an error `memory` is as it
/// was. Both allocations exist for a moment, so a pool must have room for both.
///
/// # Safety
///
/// As for [`free`], with `free_allocator`.
#[doc(alias = "omp_realloc")]
pub unsafe fn realloc<T>(
    memory: *mut T,
    len: usize,
    allocator: Allocator,
    free_allocator: Allocator,
) -> Result<*mut T, AllocError> {
    if memory.is_null() {
        return alloc(len, allocator);
    }
    // SAFETY: the caller's promise; the copy stays within both allocations.
    unsafe {
        let old = receipt(memory.cast(), free_allocator)?;
        let new = alloc::<T>(len, if allocator.is_unspecified() { old.asked } else { allocator })?;
        if !new.is_null() {
            copy(new.cast(), memory.cast(), old.bytes.min(len * size_of::<T>()))
                .inspect_err(|_| store::release(new.cast()))?;
        }
        store::release(memory.cast());
        Ok(new)
    }
}

/// Frees what one of these routines gave; null is ignored. `allocator` is the one that was asked,
/// the fallback that served, or [`Allocator::NULL`].
///
/// # Safety
///
/// `memory` is null, or came from one of these routines and has not been freed. Nothing uses it any more.
#[doc(alias = "omp_free")]
#[inline]
pub unsafe fn free<T>(memory: *mut T, allocator: Allocator) -> Result<(), AllocError> {
    if !memory.is_null() {
        // SAFETY: the allocation is live, and is not used after it is freed.
        unsafe {
            receipt(memory.cast(), allocator)?;
            store::release(memory.cast());
        }
    }
    Ok(())
}

/// # Safety
///
/// As for [`free`].
unsafe fn receipt(memory: *mut u8, allocator: Allocator) -> Result<Receipt, AllocError> {
    // SAFETY: the allocation is live.
    let receipt = unsafe { store::receipt(memory) }?;
    let is_right = allocator.is_unspecified() || allocator == receipt.asked || allocator == receipt.owner;
    if is_right { Ok(receipt) } else { Err(Cause::WrongAllocator(allocator).into()) }
}

#[inline(always)]
fn is_out_of_reach(memory: *const u8) -> bool {
    !in_region() && matches!(host::location(memory.addr()), Some(Location::Device(_)))
}

/// # Safety
///
/// Both are live allocations, apart, of at least that many bytes.
unsafe fn copy(to: *mut u8, from: *const u8, bytes: usize) -> Result<(), AllocError> {
    // SAFETY: both allocations have that many bytes, and are apart.
    unsafe {
        if is_out_of_reach(to) || is_out_of_reach(from) {
            return crate::memory::memcpy(to, from, bytes).map_err(AllocError::of_host);
        }
        to.copy_from_nonoverlapping(from, bytes);
    }
    Ok(())
}

/// # Safety
///
/// It is a live allocation of that many bytes.
unsafe fn zero(memory: *mut u8, bytes: usize) -> Result<(), AllocError> {
    const PIECE: usize = 4 << 20;
    if !is_out_of_reach(memory) {
        // SAFETY: the allocation has that many bytes, in memory that the caller can reach.
        unsafe { memory.write_bytes(0, bytes) };
        return Ok(());
    }
    let zeros = vec![0; bytes.min(PIECE)];
    // SAFETY: each piece lies within the allocation.
    let piece =
        |start| unsafe { crate::memory::memcpy(memory.wrapping_add(start), zeros.as_ptr(), PIECE.min(bytes - start)) };
    (0..bytes).step_by(PIECE).try_for_each(piece).map_err(AllocError::of_host)
}
