//! The prefixes of one value from each thread of a GPU team.

use crate::exec::Reducer;
use crate::exec::gpu::{self, Lanes, MOST_WARPS, Words};

/// How many of a team's threads are in the caller's warp.
#[inline(always)]
pub(super) fn lanes_in_warp(threads: u32) -> u32 {
    let width = gpu::warp_width();
    if threads.is_multiple_of(width) { width } else { (threads - gpu::thread() / width * width).min(width) }
}

/// Among a warp's first `lanes`: the combination of the values below the caller's, and of all.
#[inline(always)]
pub(super) fn across_warp<R: Reducer>(reducer: &R, mut value: R::Partial, lanes: u32) -> [R::Partial; 2] {
    let width = gpu::warp_width();
    let (lane, all) = (gpu::thread() % width, Lanes::first(lanes));
    let mut distance = 1;
    // SAFETY: each shuffle reads a lane that is here.
    unsafe {
        while distance < width {
            let below = all.below(value, distance).assume_init();
            if lane >= distance {
                value = R::combine(below, value);
            }
            distance *= 2;
        }
        let below = all.below(value, 1).assume_init();
        [if lane == 0 { reducer.identity() } else { below }, all.at(value, lanes - 1).assume_init()]
    }
}

/// The combination of the values of the threads below the caller. The first warp calls
/// `before_team` with the team's total, for what precedes all of them.
///
/// # Safety
///
/// All `threads` of the team call it, and `Tag` is this call's own.
#[inline(always)]
pub(super) unsafe fn across_team<Tag, R: Reducer>(
    reducer: &R,
    value: R::Partial,
    threads: u32,
    before_team: impl FnOnce(R::Partial) -> R::Partial,
) -> R::Partial {
    let width = gpu::warp_width();
    let (warp, lane, lanes) = (gpu::thread() / width, gpu::thread() % width, lanes_in_warp(threads));
    let slots = gpu::team_variable::<Tag, [Words<R::Partial>; MOST_WARPS]>().cast::<Words<R::Partial>>();
    // A thread that has panicked is noticed here, before its missing value could be used.
    gpu::barrier();
    let [in_warp, of_warp] = across_warp(reducer, value, lanes);
    // SAFETY: each slot has one writer between two barriers, and no other reader.
    unsafe {
        Lanes::first(lanes).store(of_warp, slots.add(warp as usize), lane == 0);
        gpu::barrier();
        if warp == 0 {
            let slot = (lane < threads.div_ceil(width)).then(|| slots.add(lane as usize));
            let of_warp = slot.map_or(reducer.identity(), |slot| slot.cast::<R::Partial>().read());
            // The optimiser may let the lanes without a slot read one too.
            Lanes::first(lanes).sync();
            let [in_team, total] = across_warp(reducer, of_warp, lanes);
            Lanes::first(lanes).store(
                R::combine(before_team(total), in_team),
                slots.wrapping_add(lane as usize),
                slot.is_some(),
            );
        }
        gpu::barrier();
        R::combine(slots.add(warp as usize).cast::<R::Partial>().read(), in_warp)
    }
}
