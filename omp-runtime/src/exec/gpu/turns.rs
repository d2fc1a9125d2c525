//! How the iterations of a flat loop get a whole copy of a reduction's section that is shared.
//!
//! One that needs it waits until each other lane of its warp has ended its iteration or waits too.
//! The lowest that waits then has the warp's turn, until its own iteration ends. If the copies are
//! the launch's spares, the warp also takes a seat.
//!
//! An iteration takes both before any lock, so that no holder of a lock ever waits for them.

use std::sync::atomic::{AtomicU32, Ordering};

use super::{Backoff, Lanes, launch_state, thread, threads, warp_width};

pub(crate) const MOST_SEATS: usize = 64;

/// The part of the launch state that tells what there is to take.
#[repr(C)]
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Turns {
    /// 1 if the lanes take turns.
    are_taken: usize,
    /// One seat serves for all of a loop's sections, so no warp waits for one while it has another.
    seats: usize,
}

impl Turns {
    /// With one more shared section, which may have no spares.
    pub fn and_section(self, spares: usize) -> Self {
        let seats = [self.seats, spares].into_iter().filter(|&seats| seats > 0).min();
        Self { are_taken: 1, seats: seats.unwrap_or(0) }
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Warp {
    /// In the launch.
    pub number: usize,
    pub lane: usize,
    pub width: usize,
    /// Those that it has, for the last warp of a team may be short.
    pub lanes: Lanes,
}

impl Warp {
    /// For host cores.
    pub const NONE: Self = Self { number: 0, lane: 0, width: 0, lanes: Lanes { mask: 0 } };

    #[inline(always)]
    pub fn current() -> Self {
        let width = warp_width();
        let (first, lane) = (thread() / width * width, thread() % width);
        let number = super::team() as usize * threads().div_ceil(width) as usize + (first / width) as usize;
        Self {
            number,
            lane: lane as usize,
            width: width as usize,
            lanes: Lanes::first(threads().wrapping_sub(first).min(width)),
        }
    }

    /// Meets the other lanes, wherever they are, and gives those that want the turn.
    #[inline(always)]
    fn meet(self, wants_turn: bool) -> Lanes {
        self.lanes.sync();
        self.lanes.ballot(wants_turn)
    }

    /// The caller may have it already.
    #[inline(always)]
    pub fn take_turn(self) {
        while self.meet(true).lowest() != self.lane {}
    }

    /// The number of the warp's seat, its word, and what that holds while the warp has it.
    #[inline(always)]
    fn seat(self) -> Option<(usize, &'static AtomicU32, u32)> {
        let state = launch_state();
        let number = (self.number as u32).checked_rem(state.setup.turns.seats as u32)? as usize % MOST_SEATS;
        Some((number, &state.seats[number], (self.number as u32).wrapping_add(1)))
    }

    /// Gives its number, if the launch has seats. The caller has the turn.
    #[inline(always)]
    pub fn take_seat(self) -> Option<usize> {
        let ((number, seat, tenant), mut backoff) = (self.seat()?, Backoff::NEW);
        while seat.compare_exchange(0, tenant, Ordering::Acquire, Ordering::Relaxed).is_err_and(|it| it != tenant) {
            backoff.pause();
        }
        Some(number)
    }

    #[inline(always)]
    pub fn prepare_to_lock() {
        if launch_state().setup.turns.are_taken != 0 {
            Self::current().take_turn();
            Self::current().take_seat();
        }
    }

    /// Waits until all lanes have ended their iterations, and says whether any had one.
    #[inline(always)]
    pub fn end_iterations(self, had_one: bool) -> bool {
        while !self.meet(false).is_empty() {}
        let busy = self.lanes.ballot(had_one);
        if busy.lowest() == self.lane
            && let Some((_, seat, tenant)) = self.seat()
            && seat.load(Ordering::Relaxed) == tenant
        {
            seat.store(0, Ordering::Release);
        }
        !busy.is_empty()
    }
}
