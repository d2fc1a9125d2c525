//! What the host's memory and a device's heap have in common, and the choice between them.

use std::alloc::Layout;

use super::error::{AllocError, Cause, Result};
use super::heap::{self, Heap};
use super::host::{self, Host};
use super::traits::Recipe;
use super::{Allocator, Fallback};
use crate::base::error::{Error, ErrorKind};
use crate::exec::cpu::Place;
use crate::exec::gpu;

/// What C's `malloc` gives.
const LEAST_ALIGNMENT: usize = 16;

/// Only a handle that is stale, and matches a newer one, can close a circle of fallbacks.
const MOST_FALLBACKS: usize = 1 << 16;

/// Whether the caller makes references to the memory, which rules out another device's.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Use {
    Address,
    Reference,
}

#[derive(Clone, Copy)]
pub(super) struct Request {
    /// Its size is not zero.
    pub layout: Layout,
    pub allocator: Allocator,
    pub purpose: Use,
}

/// What is remembered of a live allocation.
#[derive(Clone, Copy)]
pub(super) struct Receipt {
    pub bytes: usize,
    pub asked: Allocator,
    /// The one whose pool it counts against, which may be a fallback.
    pub owner: Allocator,
}

pub(super) trait Store {
    fn recipe(&self, allocator: Allocator) -> Result<Recipe>;

    /// Meets the request from `owner` itself, without its fallback.
    fn take(&self, owner: Allocator, recipe: &Recipe, request: Request) -> Result<*mut u8>;

    fn create(&self, recipe: Recipe) -> Result<Allocator>;

    fn destroy(&self, allocator: Allocator) -> Result<()>;

    fn serve(&self, mut request: Request) -> Result<*mut u8> {
        let mut owner = request.allocator;
        for _ in 0..MOST_FALLBACKS {
            let recipe = self.recipe(owner)?;
            let aligned = request.layout.align_to(recipe.alignment.max(LEAST_ALIGNMENT));
            request.layout = aligned.map_err(|_| Cause::Overflow)?;
            let shortage = match self.take(owner, &recipe, request) {
                Err(error) if error.kind() == ErrorKind::OutOfMemory => error,
                outcome => return outcome,
            };
            owner = match recipe.fallback {
                Fallback::DefaultMemory => Allocator::DEFAULT,
                Fallback::Allocator(next) => next,
                Fallback::Null => return Err(shortage),
                Fallback::Abort => abort(shortage),
            };
        }
        Err(Cause::Destroyed(owner).into())
    }

    fn init(&self, recipe: Recipe) -> Result<Allocator> {
        if let Fallback::Allocator(next) = recipe.fallback {
            self.recipe(next)?;
        }
        self.create(recipe)
    }
}

#[inline(always)]
pub(super) fn in_region() -> bool {
    gpu::is_running() || Place::current().device.is_some()
}

fn abort(shortage: AllocError) -> ! {
    assert!(!in_region(), "an allocator whose fallback is to abort has run out of memory");
    Error::from(shortage).throw()
}

pub(super) fn allocate(request: Request) -> Result<*mut u8> {
    let is_default = request.allocator.is_unspecified();
    if in_region() {
        let allocator = if is_default { Allocator::DEFAULT } else { request.allocator };
        heap::allocate(Heap::current()?, Request { allocator, ..request })
    } else {
        let allocator = if is_default { host::default_allocator()? } else { request.allocator };
        Host.serve(Request { allocator, ..request })
    }
}

/// # Safety
///
/// If `memory` lies in a device's heap, it is a live allocation.
pub(super) unsafe fn receipt(memory: *mut u8) -> Result<Receipt> {
    let of_host = if gpu::is_running() { None } else { Host.receipt(memory) };
    // SAFETY: it lies in a heap, so it is a live allocation.
    let found = of_host.or_else(|| Heap::holding(memory).and_then(|_| unsafe { Heap::receipt(memory) }));
    found.ok_or(Cause::NotAllocated(memory.addr()).into())
}

/// Frees memory wherever it came from: a region on the host can keep the host's, and leave its own.
///
/// # Safety
///
/// Nothing uses `memory` any more. If it lies in a device's heap, it is a live allocation.
pub(super) unsafe fn release(memory: *mut u8) {
    if (gpu::is_running() || !Host.release(memory))
        && let Some(heap) = Heap::holding(memory)
    {
        // SAFETY: it lies in this heap, so it is a live allocation, which nothing uses.
        unsafe { heap::release(heap, memory) }
    }
}
