//! Which of a loop's items fall to a thread: among all of a GPU's, or among a team's.

use crate::exec::geometry::Chunk;
use crate::exec::gpu;
use crate::exec::hand::Hand;
use crate::kernel::iter::space::BUNDLE;

/// What a GPU thread takes next.
pub(super) enum Take {
    /// With the turn.
    Bundle(u32, usize),
    Item(usize),
    /// Its number, row and column.
    InRow(usize, usize, usize),
}

/// The caller's number among all threads, of a launch that has fewer than 2³² of them.
#[inline(always)]
fn rank() -> u32 {
    gpu::team().wrapping_mul(gpu::threads()).wrapping_add(gpu::thread())
}

/// For a launch with a thread for each item: the caller's, if it has one.
#[inline(always)]
pub(super) fn own_item(len: usize) -> Option<usize> {
    if !gpu::needs_plain_strides() {
        return Some(rank() as usize).filter(|&number| number < len);
    }
    // In this form a driver can leave the other threads out, where it would mask their accesses.
    let (first, thread) = (gpu::team() as usize * gpu::threads() as usize, gpu::thread() as usize);
    (thread < len.saturating_sub(first)).then_some(first + thread)
}

/// For the same launch of a nest. A team takes its rows in turn, so that all its threads have the same row, and columns
/// that count up with their numbers.
#[inline(always)]
pub(super) fn by_rows(len: usize, width: usize, mut run: impl FnMut(Take)) {
    let (thread, threads) = (gpu::thread() as usize, gpu::threads() as usize);
    let first = gpu::team() as usize * threads;
    let mut row = (first as u32).checked_div(width as u32).unwrap_or(0) as usize;
    while row.wrapping_mul(width) < len.min(first + threads) {
        let column = first.wrapping_sub(row.wrapping_mul(width)).wrapping_add(thread);
        if column < width {
            run(Take::InRow(first + thread, row, column));
        }
        row = row.wrapping_add(1);
    }
}

/// For any launch of whole warps. Each takes a few kilobytes in a row, which suits a device that runs one after another.
#[inline(always)]
pub(super) fn by_runs_of_warps(len: usize, mut run: impl FnMut(Take)) {
    const MOST_TURNS: usize = 64;
    let (width, thread) = (gpu::warp_width() as usize, gpu::thread() as usize);
    let (team, teams, warps) = (gpu::team() as usize, gpu::teams() as usize, gpu::threads() as usize / width);
    let turns = (len / (teams * warps * width).max(1)).clamp(1, MOST_TURNS);
    for mut ours in Hand::deal(0..len, turns * width, team * warps + thread / width, teams * warps) {
        // Only the last turn needs a mask.
        while ours.len() >= width {
            run(Take::Item(ours.start.wrapping_add(thread % width)));
            ours.start = ours.start.wrapping_add(width);
        }
        if thread % width < ours.len() {
            run(Take::Item(ours.start.wrapping_add(thread % width)));
        }
    }
}

/// For a launch with a thread for each item, or else for each [`BUNDLE`] of them. A thread takes one bundle, in
/// straight-line code, and those that are left share the rest.
#[inline(always)]
pub(super) fn by_one_bundle(len: u32, bundles: u32, mut run: impl FnMut(Take)) {
    let (rank, threads) = (rank(), gpu::teams().wrapping_mul(gpu::threads()));
    if threads < len && rank < bundles {
        for turn in 0..BUNDLE {
            run(Take::Bundle(rank, turn));
        }
        return;
    }
    let busy = if threads < len { bundles } else { 0 };
    let mut number = busy.wrapping_mul(BUNDLE as u32 - 1).wrapping_add(rank);
    while number < len {
        run(Take::Item(number as usize));
        // It saturates only to hide the count of turns, which are too few to unroll.
        number = number.saturating_add(threads.wrapping_sub(busy));
    }
}

/// For any launch. Bundles are out of order, so a lone thread takes none, and does just what the serial loop does.
#[inline(always)]
pub(super) fn by_bundles(len: u32, bundles: u32, mut run: impl FnMut(Take)) {
    let all = |teams: u32| u64::from(teams).wrapping_mul(gpu::threads().into());
    let within = |number: u64| number.min(len.into()) as u32;
    let (rank, threads) = (within(all(gpu::team()).wrapping_add(gpu::thread().into())), within(all(gpu::teams())));
    let (mut bundle, bundles) = (rank, if 1 < threads && threads < len { bundles } else { 0 });
    while bundle < bundles {
        for turn in 0..BUNDLE {
            run(Take::Bundle(bundle, turn));
        }
        bundle = bundle.wrapping_add(threads);
    }
    let mut number = bundles.wrapping_mul(BUNDLE as u32).wrapping_add(rank);
    while number < len {
        run(Take::Item(number as usize));
        number = number.saturating_add(threads);
    }
}

#[inline(always)]
pub(super) fn by_schedule(len: usize, dist_schedule: Chunk, schedule: Chunk, mut run: impl FnMut(usize)) {
    let (threads, teams) = (gpu::threads() as usize, gpu::teams() as usize);
    let per_round = match schedule {
        Chunk::Of(_) => schedule.len(len, threads).unwrap_or(1).saturating_mul(threads),
        _ => threads,
    };
    let team_run = if teams == 1 { len.max(1) } else { dist_schedule.len(len, teams).unwrap_or(per_round) };
    for ours in Hand::deal(0..len, team_run, gpu::team() as usize, teams) {
        let thread_run = schedule.len(ours.len(), threads).unwrap_or(1);
        for mine in Hand::deal(ours, thread_run, gpu::thread() as usize, threads) {
            mine.for_each(&mut run);
        }
    }
}

/// Gives `run` the numbers below `len` that fall to one of a team's threads.
#[inline(always)]
pub(super) fn share_out(len: usize, schedule: Chunk, thread: usize, threads: usize, mut run: impl FnMut(usize)) {
    if let Some(chunk) = schedule.len(len, threads) {
        for mine in Hand::deal(0..len, chunk, thread, threads) {
            mine.for_each(&mut run);
        }
        return;
    }
    let mut number = thread;
    while number < len {
        run(number);
        // SAFETY: it starts low, and no launch lasts for the 2⁵⁴ turns that an overflow takes.
        // Knowing this, the optimiser can count the turns and unroll them.
        number = unsafe { number.unchecked_add(threads) };
    }
}
