//! What a thread can do on host cores and on a GPU, and what the host tells it at a launch.
//!
//! It knows no driver and no mapping. A GPU's instructions are hooks, which the device linker fills in.

pub(crate) mod conflict;
pub(crate) mod cpu;
pub(crate) mod geometry;
pub(crate) mod gpu;
pub(crate) mod grid;
pub(crate) mod hand;
pub(crate) mod parameters;
pub(crate) mod standing;
#[warn(missing_docs)]
pub(crate) mod sync;

use self::cpu::Place;

/// The threads in a warp of a bare region, on every device. A GPU's own warp holds one or more of those.
pub(crate) const BARE_WARP: u32 = 32;

pub(crate) const DIVERGED: &str = "not all threads of the team reach this barrier";

/// A construct's reductions: none, one, or a pair of such lists.
pub trait Reducer: Copy + Sync {
    type Partial: Copy + Send;

    fn identity(&self) -> Self::Partial;
    fn combine(a: Self::Partial, b: Self::Partial) -> Self::Partial;
}

/// Whether the caller runs on the host.
#[doc(alias = "omp_is_initial_device")]
#[inline]
pub fn is_initial_device() -> bool {
    !gpu::is_running() && Place::current().device.is_none_or(|(_, is_host)| is_host)
}
