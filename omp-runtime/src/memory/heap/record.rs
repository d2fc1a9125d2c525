//! A custom allocator, as a device's heap keeps it.

use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};

use crate::memory::traits::Recipe;
use crate::memory::{Allocator, Fallback, MemorySpace};

const USED_BITS: u32 = 40;
const MOST_USED: u64 = (1 << USED_BITS) - 1;

/// Counts a record's lives: odd while an allocator has it. A handle carries the one that it was
/// made in, and so does the count of bytes, so that neither can touch a later allocator.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Generation(pub u32);

impl Generation {
    pub const BITS: u32 = u64::BITS - USED_BITS;

    #[inline]
    fn of(state: u64) -> Self {
        Self((state >> USED_BITS) as u32)
    }

    #[inline]
    fn unused(self) -> u64 {
        u64::from(self.0) << USED_BITS
    }

    #[inline]
    pub fn next(self) -> Self {
        Self((self.0 + 1) % (1 << Self::BITS))
    }

    #[inline]
    pub fn is_alive(self) -> bool {
        self.0 % 2 == 1
    }
}

/// All zeros is a vacant one. Whoever shares a handle with another thread also orders these fields.
#[derive(Default)]
#[repr(C)]
pub(super) struct Record {
    /// The generation, above the bytes that are allocated.
    state: AtomicU64,
    alignment: AtomicUsize,
    pool: AtomicUsize,
    /// An allocator's handle, or one of the two codes below.
    fallback: AtomicU64,
}

const NULL: u64 = Allocator::NULL.0;
const ABORT: u64 = u64::MAX;

impl Record {
    pub fn set(&self, generation: Generation, recipe: &Recipe) {
        let fallback = match recipe.fallback {
            Fallback::DefaultMemory => Allocator::DEFAULT.0,
            Fallback::Allocator(next) => next.0,
            Fallback::Null => NULL,
            Fallback::Abort => ABORT,
        };
        self.alignment.store(recipe.alignment, Relaxed);
        self.pool.store(recipe.pool, Relaxed);
        self.fallback.store(fallback, Relaxed);
        self.state.store(generation.unused(), Relaxed);
    }

    pub fn recipe(&self, generation: Generation) -> Option<Recipe> {
        let fallback = match self.fallback.load(Relaxed) {
            NULL => Fallback::Null,
            ABORT => Fallback::Abort,
            next => Fallback::Allocator(Allocator(next)),
        };
        let (alignment, pool) = (self.alignment.load(Relaxed), self.pool.load(Relaxed));
        let is_current = generation.is_alive() && Generation::of(self.state.load(Relaxed)) == generation;
        is_current.then_some(Recipe { alignment, pool, fallback, ..Recipe::of(MemorySpace::Default) })
    }

    /// Takes the record if it is vacant.
    pub fn occupy(&self, recipe: &Recipe) -> Option<Generation> {
        let state = self.state.load(Relaxed);
        let generation = Some(Generation::of(state).next()).filter(|next| next.is_alive())?;
        self.state.compare_exchange(state, generation.unused(), Relaxed, Relaxed).ok()?;
        self.set(generation, recipe);
        Some(generation)
    }

    pub fn vacate(&self, generation: Generation) -> bool {
        generation.is_alive() && self.change(generation, |_| Some(generation.next().unused()))
    }

    /// Counts `bytes` more, unless that is beyond `pool`.
    pub fn charge(&self, generation: Generation, bytes: usize, pool: usize) -> bool {
        let room = |state: u64| (pool as u64).min(MOST_USED).saturating_sub(state & MOST_USED);
        self.change(generation, |state| (bytes as u64 <= room(state)).then(|| state + bytes as u64))
    }

    pub fn refund(&self, generation: Generation, bytes: usize) {
        self.change(generation, |state| Some(state - (state & MOST_USED).min(bytes as u64)));
    }

    #[inline]
    fn change(&self, generation: Generation, change: impl Fn(u64) -> Option<u64>) -> bool {
        let if_current = |state| if Generation::of(state) == generation { change(state) } else { None };
        self.state.try_update(Relaxed, Relaxed, if_current).is_ok()
    }
}
