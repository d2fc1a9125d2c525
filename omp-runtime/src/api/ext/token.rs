//! Indices that no two running threads hold at once.

use std::sync::atomic::{AtomicU32, Ordering};

use crate::base::error::Result;
use crate::exec::cpu::{self, Place};
use crate::exec::grid::Position;
use crate::mapping::Choice;

use crate::base::error::catch;
use crate::exec::gpu;
use omp_macros::{declare_mapper, offload};

/// Hands each thread an index that no other holds meanwhile, to pick scratch storage with.
///
/// There is an index for each thread that the device can run at once, which is far fewer than a
/// large loop has iterations. Its flags stay on the device, so passing it to a region copies nothing.
///
/// ```
/// use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
///
/// #[omp::target]
/// fn visit(tokens: &omp::ext::UniqueToken, visits: &[AtomicU32], times: usize) {
///     #[omp(teams distribute parallel for)]
///     for _ in 0..times {
///         let token = tokens.acquire();
///         let own = &visits[token.index()];
///         own.store(own.load(Relaxed) + 1, Relaxed);
///     }
/// }
///
/// let tokens = omp::ext::UniqueToken::new()?;
/// let visits: Vec<_> = (0..tokens.size()).map(|_| AtomicU32::new(0)).collect();
/// visit(&tokens, &visits, 1000);
/// assert_eq!(visits.into_iter().map(AtomicU32::into_inner).sum::<u32>(), 1000);
/// # Ok::<(), omp::Error>(())
/// ```
#[declare_mapper]
pub struct UniqueToken {
    device: i32,
    taken: Vec<AtomicU32>,
}

/// An index of a [`UniqueToken`], which is released when this is dropped.
#[must_use = "dropping it releases the index"]
pub struct Token<'a> {
    index: usize,
    taken: &'a AtomicU32,
}

impl UniqueToken {
    /// Tokens for the default device, as many as its [`concurrency`](super::concurrency).
    #[inline]
    pub fn new() -> Result<Self> {
        Self::on(Choice { offload: true, device: None }.resolve()?.0.number())
    }

    /// Tokens for the given device.
    #[inline]
    pub fn on(device: i32) -> Result<Self> {
        let this = Self { device, taken: (0..super::concurrency(device)?).map(|_| AtomicU32::new(0)).collect() };
        catch(|| this.enter()).map(|()| this)
    }

    // Inlined, so that only the programs which use it get its kernel.
    #[inline]
    #[offload]
    fn enter(&self) {
        omp!(target enter data map(alloc: self.taken) device(self.device));
        #[omp(target teams distribute parallel for device(self.device))]
        for flag in self.taken.iter() {
            flag.store(0, Ordering::Relaxed);
        }
    }

    #[offload]
    fn exit(&self) {
        omp!(target exit data map(delete: self.taken) device(self.device));
    }

    /// How many indices there are.
    #[inline]
    pub fn size(&self) -> usize {
        self.taken.len()
    }

    /// Takes a free index below [`size`](Self::size). A thread that holds none never waits for long.
    #[inline]
    pub fn acquire(&self) -> Token<'_> {
        /// A team's threads start at neighbouring indices, so the search leaves their run at once.
        const LEAP: usize = 1031;
        let position = Position::current();
        let team = if gpu::is_running() { position.team[0] as usize } else { Place::current().worker };
        let first =
            team.wrapping_mul(position.grid.team_size().max(32) as usize).wrapping_add(position.rank() as usize)
                % self.size();
        // The leap is prime, so it visits every index unless it divides their number.
        let step = if self.size().is_multiple_of(LEAP) { 1 } else { LEAP };
        let (mut index, mut backoff) = (first, gpu::Backoff::NEW);
        while self.taken[index].compare_exchange(0, 1, Ordering::Acquire, Ordering::Relaxed).is_err() {
            index = (index + step) % self.size();
            if index == first {
                if gpu::is_running() { backoff.pause() } else { cpu::back_off() }
            }
        }
        Token { index, taken: &self.taken[index] }
    }
}

impl Drop for UniqueToken {
    fn drop(&mut self) {
        // A device that has failed keeps nothing worth a second panic.
        _ = catch(|| self.exit());
    }
}

impl Token<'_> {
    /// The index.
    #[inline]
    pub fn index(&self) -> usize {
        self.index
    }
}

impl Drop for Token<'_> {
    #[inline]
    fn drop(&mut self) {
        self.taken.store(0, Ordering::Release);
    }
}
