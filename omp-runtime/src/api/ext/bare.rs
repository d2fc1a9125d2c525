//! The indices, the barrier and the warp operations of `teams ompx_bare` regions.

use std::sync::atomic::{self, Ordering};

use crate::exec::BARE_WARP as WARP;
use crate::exec::cpu::Place;
use crate::exec::cpu::block::{self, Offer};
use crate::exec::geometry::Mode;
use crate::exec::gpu::{self, Lanes};
use crate::exec::grid::Position;

/// The number of threads in a warp, on every device.
pub const WARP_SIZE: usize = WARP as usize;

macro_rules! coordinates {
    ($what:literal, $of:expr; $($name:ident $alias:literal $axis:literal),+) => {$(
        #[doc = concat!($what, " Outside an `ompx_bare` region, teams and threads lie along x.")]
        #[doc(alias = $alias)]
        #[inline(always)]
        pub fn $name() -> usize {
            let of: fn(Position) -> [u32; 3] = $of;
            of(Position::current())[$axis] as usize
        }
    )+};
}

coordinates!("The caller's index in its block.", |at| at.thread;
    thread_id_x "ompx_thread_id_x" 0, thread_id_y "ompx_thread_id_y" 1, thread_id_z "ompx_thread_id_z" 2);
coordinates!("The extent of a block, in threads.", |at| at.grid.threads;
    block_dim_x "ompx_block_dim_x" 0, block_dim_y "ompx_block_dim_y" 1, block_dim_z "ompx_block_dim_z" 2);
coordinates!("The index of the caller's block in the grid.", |at| at.team;
    block_id_x "ompx_block_id_x" 0, block_id_y "ompx_block_id_y" 1, block_id_z "ompx_block_id_z" 2);
coordinates!("The extent of the grid, in blocks.", |at| at.grid.teams;
    grid_dim_x "ompx_grid_dim_x" 0, grid_dim_y "ompx_grid_dim_y" 1, grid_dim_z "ompx_grid_dim_z" 2);

/// The caller's place in its warp. Warps are runs of a block's threads, with x running fastest.
#[inline(always)]
pub fn lane_id() -> usize {
    (Position::current().rank() % WARP) as usize
}

/// Other regions have barriers and shuffles of their own, which these must not meet.
#[inline(always)]
#[track_caller]
fn require_bare() {
    let is_bare =
        if gpu::is_running() { gpu::launch_state().mode == Mode::Bare } else { Place::current().bare.is_some() };
    assert!(is_bare, "this routine works only in an `ompx_bare` region");
}

/// Waits for all threads of the block, and makes their writes visible to each other.
///
/// # Panics
///
/// If a thread of the block ends without coming here, or outside an `ompx_bare` region.
#[doc(alias = "ompx_sync_block", alias = "__syncthreads")]
#[inline(always)]
#[track_caller]
pub fn sync_block() {
    require_bare();
    if gpu::is_running() { gpu::block_barrier() } else { block::wait_at_barrier(0) }
}

/// Orders the caller's accesses before it and after it, as all threads of the device see them.
#[doc(alias = "__threadfence")]
#[inline(always)]
pub fn thread_fence() {
    atomic::fence(Ordering::SeqCst);
    crate::exec::sync::poll();
}

/// The lanes of `mask` that the caller's warp has.
#[inline(always)]
#[track_caller]
fn taking_part(mask: u32) -> u32 {
    require_bare();
    let position = Position::current();
    let (rank, size) = (position.rank(), position.grid.team_size());
    assert!(mask >> (rank % WARP) & 1 == 1, "the mask does not name the caller's own lane");
    mask & u32::MAX >> (WARP - size.wrapping_sub(rank / WARP * WARP).min(WARP))
}

/// The same lanes in the GPU's own warp, and where among its lanes the caller's warp starts.
#[inline(always)]
fn in_hardware(mask: u32) -> (Lanes, u32) {
    let first = Position::current().rank() % gpu::warp_width() / WARP * WARP;
    (Lanes { mask: u64::from(mask) << first }, first)
}

/// The lanes of `mask` whose `vote` is true. All lanes of `mask` that the warp has must call it.
///
/// # Panics
///
/// If `mask` lacks the caller's lane, or outside an `ompx_bare` region. So do the shuffles.
#[doc(alias = "ompx_ballot_sync", alias = "__ballot_sync")]
#[inline(always)]
#[track_caller]
pub fn ballot(mask: u32, vote: bool) -> u32 {
    let mask = taking_part(mask);
    if gpu::is_running() {
        let (lanes, first) = in_hardware(mask);
        return (lanes.ballot(vote).mask >> first) as u32;
    }
    block::exchange_in_warp(Offer { mask, value: vote.into(), source: lane_id() as u32 }).votes
}

/// A number that the shuffles can move: any primitive one of 32 or 64 bits.
pub trait Shuffle: sealed::Bits {}

mod sealed {
    /// Every pattern of its bits is a value.
    pub trait Bits: Copy {
        fn widen(self) -> u64;
        fn narrow(bits: u64) -> Self;
    }
}

macro_rules! shuffled {
    ($($number:ty: $bits:ty),*) => {$(
        impl Shuffle for $number {}
        impl sealed::Bits for $number {
            fn widen(self) -> u64 {
                <$bits>::from_ne_bytes(self.to_ne_bytes()).into()
            }

            fn narrow(bits: u64) -> Self {
                Self::from_ne_bytes((bits as $bits).to_ne_bytes())
            }
        }
    )*};
}
shuffled!(u32: u32, i32: u32, f32: u32, u64: u64, i64: u64, f64: u64, usize: u64, isize: u64);

/// The `value` of another lane, or the caller's own if that lane takes no part. All lanes of `mask`
/// that the warp has must call it.
#[doc(alias = "__shfl_sync")]
#[inline(always)]
#[track_caller]
pub fn shuffle<T: Shuffle>(mask: u32, value: T, lane: usize) -> T {
    let mask = taking_part(mask);
    let lane = if lane < WARP_SIZE && mask >> lane & 1 == 1 { lane } else { lane_id() };
    if gpu::is_running() {
        let (lanes, first) = in_hardware(mask);
        // SAFETY: whatever bits arrive are a `T`.
        return unsafe { lanes.at(value, first + lane as u32).assume_init() };
    }
    T::narrow(block::exchange_in_warp(Offer { mask, value: value.widen(), source: lane as u32 }).value)
}

/// [`shuffle`] from the lane `distance` above.
#[doc(alias = "ompx_shfl_down_sync", alias = "__shfl_down_sync")]
#[inline(always)]
#[track_caller]
pub fn shuffle_down<T: Shuffle>(mask: u32, value: T, distance: usize) -> T {
    shuffle(mask, value, lane_id().saturating_add(distance))
}

/// [`shuffle`] from the lane `distance` below.
#[doc(alias = "__shfl_up_sync")]
#[inline(always)]
#[track_caller]
pub fn shuffle_up<T: Shuffle>(mask: u32, value: T, distance: usize) -> T {
    shuffle(mask, value, lane_id().checked_sub(distance).unwrap_or(WARP_SIZE))
}

/// [`shuffle`] from the lane whose number differs from the caller's in `bits`.
#[doc(alias = "__shfl_xor_sync")]
#[inline(always)]
#[track_caller]
pub fn shuffle_xor<T: Shuffle>(mask: u32, value: T, bits: usize) -> T {
    shuffle(mask, value, lane_id() ^ bits)
}
