//! The store of host code: its allocators, and all that they have given out.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::ptr;

use parking_lot::Mutex;

use super::backing::Backing;
use super::error::{AllocError, Cause, Refusal, Result};
use super::store::{Receipt, Request, Store, Use};
use super::traits::Recipe;
use super::{Allocator, MemorySpace, environment};
use crate::device::{Device, Location};
use crate::mapping::deallocating;

pub(super) struct Host;

struct Custom {
    recipe: Recipe,
    used: usize,
}

struct State {
    allocators: BTreeMap<Allocator, Custom>,
    /// Handles are never reused, so a destroyed one stays unknown.
    next: u64,
    blocks: BTreeMap<usize, (Receipt, Backing)>,
}

static STATE: Mutex<State> =
    Mutex::new(State { allocators: BTreeMap::new(), next: Allocator::FIRST_CUSTOM, blocks: BTreeMap::new() });

thread_local! {
    static DEFAULT: Cell<Allocator> = const { Cell::new(Allocator::NULL) };
}

pub(super) fn default_allocator() -> Result<Allocator> {
    match DEFAULT.get() {
        Allocator::NULL => environment::default_allocator().map_err(AllocError::of_host),
        chosen => Ok(chosen),
    }
}

pub(super) fn set_default_allocator(allocator: Allocator) {
    DEFAULT.set(allocator);
}

fn unknown(allocator: Allocator) -> AllocError {
    if allocator.home().is_some() { Cause::Foreign(allocator) } else { Cause::Destroyed(allocator) }.into()
}

impl State {
    fn charge(&mut self, owner: Allocator, bytes: usize) -> Result<()> {
        let Some(Custom { recipe, used }) = self.allocators.get_mut(&owner) else { return Ok(()) };
        let total = used.checked_add(bytes).filter(|&total| total <= recipe.pool);
        *used = total.ok_or(Cause::Pool { bytes, pool: recipe.pool })?;
        Ok(())
    }

    fn refund(&mut self, owner: Allocator, bytes: usize) {
        if let Some(custom) = self.allocators.get_mut(&owner) {
            custom.used -= bytes;
        }
    }
}

impl Store for Host {
    fn recipe(&self, allocator: Allocator) -> Result<Recipe> {
        let custom = || STATE.lock().allocators.get(&allocator).map(|custom| custom.recipe);
        allocator.predefined().or_else(custom).ok_or_else(|| unknown(allocator))
    }

    fn take(&self, owner: Allocator, recipe: &Recipe, request: Request) -> Result<*mut u8> {
        if recipe.space == MemorySpace::TargetDevice && request.purpose == Use::Reference {
            return Err(Cause::Refused(Refusal::DeviceOnly).into());
        }
        let bytes = request.layout.size();
        STATE.lock().charge(owner, bytes)?;
        let backing = Backing::following(recipe, request.layout).map_err(|error| {
            STATE.lock().refund(owner, bytes);
            AllocError::of_host(error)
        })?;
        Ok(keep(Receipt { bytes, asked: request.allocator, owner }, backing))
    }

    fn create(&self, recipe: Recipe) -> Result<Allocator> {
        let mut state = STATE.lock();
        let allocator = Allocator(state.next);
        state.next += 1;
        state.allocators.insert(allocator, Custom { recipe, used: 0 });
        Ok(allocator)
    }

    fn destroy(&self, allocator: Allocator) -> Result<()> {
        if environment::has_made(allocator) {
            return Err(Cause::NotYours(allocator).into());
        }
        STATE.lock().allocators.remove(&allocator).map(drop).ok_or_else(|| unknown(allocator))
    }
}

impl Host {
    pub fn receipt(&self, memory: *mut u8) -> Option<Receipt> {
        STATE.lock().blocks.get(&memory.addr()).map(|(receipt, _)| *receipt)
    }

    /// Whether it was the host's to free.
    pub fn release(&self, memory: *mut u8) -> bool {
        let mut state = STATE.lock();
        let Some((receipt, backing)) = state.blocks.remove(&memory.addr()) else { return false };
        state.refund(receipt.owner, receipt.bytes);
        // A driver may wait for its device before it frees.
        drop(state);
        deallocating(memory.addr(), receipt.bytes);
        drop(backing);
        true
    }
}

fn keep(receipt: Receipt, backing: Backing) -> *mut u8 {
    let address = backing.address();
    STATE.lock().blocks.insert(address, (receipt, backing));
    ptr::with_exposed_provenance_mut(address)
}

/// Keeps memory as if `allocator`, a predefined one, had given it out.
pub(crate) fn adopt(allocator: Allocator, bytes: usize, backing: Backing) -> *mut u8 {
    keep(Receipt { bytes, asked: allocator, owner: allocator }, backing)
}

/// Frees memory if it came from `allocator`, and says whether it did.
pub(crate) fn disown(allocator: Allocator, memory: *mut u8) -> bool {
    Host.receipt(memory).is_some_and(|receipt| receipt.owner == allocator) && Host.release(memory)
}

/// What kind of memory an address lies in, if an allocator gave it to host code.
pub(crate) fn location(address: usize) -> Option<Location> {
    let state = STATE.lock();
    let (start, (receipt, backing)) = state.blocks.range(..=address).next_back()?;
    (address - start < receipt.bytes).then(|| backing.location())
}

/// Whether these bytes lie in one allocation that both the host and `target` can use in place.
pub(crate) fn is_shared(target: &dyn Device, address: usize, bytes: usize) -> bool {
    let state = STATE.lock();
    state.blocks.range(..=address).next_back().is_some_and(|(start, (receipt, backing))| {
        address - start + bytes <= receipt.bytes && backing.is_shared_with(target)
    })
}
