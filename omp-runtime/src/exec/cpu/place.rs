//! Where a host thread stands in a launch: the answers to OpenMP's queries.

use std::cell::Cell;
use std::ptr;
use std::sync::atomic::AtomicBool;

use crate::exec::geometry::{DEFAULT_THREADS, Geometry};
use crate::exec::grid::Position;

#[derive(Clone, Copy)]
pub struct Place {
    /// The device's number and whether it is the host; `None` outside any region.
    pub(crate) device: Option<(i32, bool)>,
    /// The number and the count.
    pub(crate) team: (usize, usize),
    pub(crate) thread: (usize, usize),
    pub(crate) thread_limit: usize,
    pub(crate) in_loop: bool,
    /// In a bare region.
    pub(crate) position: Option<Position>,
    /// No two threads that run at once in a launch have the same.
    pub(crate) worker: usize,
    pub(crate) team_memory: *mut u8,
    pub(crate) panicked: *const AtomicBool,
}

thread_local! {
    static CURRENT: Cell<Place> = const { Cell::new(Place::OUTSIDE) };
}

/// Puts the outer place back when dropped.
pub(crate) struct Entered(Place);

impl Place {
    const OUTSIDE: Self = Self {
        device: None,
        team: (0, 1),
        thread: (0, 1),
        thread_limit: DEFAULT_THREADS as usize,
        in_loop: false,
        position: None,
        worker: 0,
        team_memory: ptr::null_mut(),
        panicked: ptr::null(),
    };

    pub(crate) fn on(device: i32, is_host: bool) -> Self {
        Self { device: Some((device, is_host)), ..Self::OUTSIDE }
    }

    pub(crate) fn limited(self, geometry: &Geometry) -> Self {
        Self { thread_limit: geometry.threads.unwrap_or(DEFAULT_THREADS) as usize, ..self }
    }

    #[inline]
    pub(crate) fn current() -> Self {
        CURRENT.get()
    }

    pub(super) fn set(self) {
        CURRENT.set(self);
    }

    pub(super) fn enter(self) -> Entered {
        Entered(CURRENT.replace(self))
    }
}

impl Drop for Entered {
    fn drop(&mut self) {
        self.0.set();
    }
}
