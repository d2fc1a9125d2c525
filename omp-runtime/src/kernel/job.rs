//! One launch of a body, on whichever device.

use std::mem::MaybeUninit;

use super::argument::Argument;
use super::entry::kernel;
use crate::base::error::{Result, Site};
use crate::device::{Batch, GpuLaunch, KernelIds};
use crate::exec::cpu::{Place, Rounding};
use crate::exec::geometry::{DEFAULT_THREADS, Geometry, Work};
use crate::exec::parameters::Parameters;

/// What is known of a construct when it is compiled.
pub struct Description {
    pub site: &'static Site,
    /// The start of the kernel's symbol.
    pub name: &'static str,
    /// The team size if a constant gives it, or else 0.
    pub threads: u32,
    pub contract: bool,
    /// Whether the body is short and has no loop, so that unrolling around it pays.
    pub light: bool,
    /// Whether a clause says how iterations are dealt out.
    pub scheduled: bool,
    /// Whether the clauses limit the number of teams.
    pub capped: bool,
    /// Whether it may be queued next to other kernels, with no wait between them.
    pub in_sequence: bool,
}

impl Description {
    /// The team size unless a value at run time says otherwise.
    pub(crate) const fn usual_threads(&self) -> u32 {
        if self.threads == 0 { DEFAULT_THREADS } else { self.threads }
    }
}

/// A type that stands for one construct in the source.
pub trait Construct {
    const DESCRIPTION: Description;
}

impl<C: Construct> Rounding for C {
    const CONTRACT: bool = C::DESCRIPTION.contract;
}

/// A body with its arguments.
///
/// # Safety
///
/// Both ways to run it decode `Arguments`, and a GPU's leaves an `Output` as its result.
pub unsafe trait Job: Sized {
    type Construct: Construct;
    type Arguments: Argument;
    type Output;

    /// Whether there is a second kernel, without the checks that the launch can make beforehand.
    const HAS_PROVEN_FORM: bool = false;

    /// Whether that kernel has no loop, and needs a team or a thread for each item. A loop that
    /// runs once would cost the registers for all that is hoisted out of it.
    const COVERS_ITEMS: bool = false;

    /// Whether the body counts on the team size that it was told. The kernel with the checks is
    /// then compiled to fit any team, and stands in where the other has too many registers.
    const NEEDS_WHOLE_TEAM: bool = false;

    fn arguments(&self) -> &Self::Arguments;

    fn work(&self) -> Work;

    fn is_proven(&self) -> bool {
        false
    }

    /// # Safety
    ///
    /// Each thread of a launch calls it once, with this job's parameters.
    unsafe fn on_gpu<const PROVEN: bool>(parameters: *const u8);

    /// # Safety
    ///
    /// The parameters are this job's.
    unsafe fn on_cpu(&self, parameters: &Parameters, geometry: &Geometry, place: Place) -> Self::Output;

    /// The host's side of a run on a GPU.
    ///
    /// # Safety
    ///
    /// The launch is this job's.
    #[doc(hidden)]
    unsafe fn drive(batch: &Batch, launch: GpuLaunch<'_>) -> Result<Self::Output> {
        let mut output = MaybeUninit::<Self::Output>::uninit();
        // SAFETY: the caller's promise; a kernel that ends well has written its output.
        unsafe {
            batch.run(launch, output.as_mut_ptr().cast(), size_of::<Self::Output>()).map(|()| output.assume_init())
        }
    }
}

impl KernelIds {
    #[inline(always)]
    pub(crate) fn of<J: Job>(job: &J) -> Self {
        let checked = kernel::<J, false>();
        let best = if const { J::HAS_PROVEN_FORM } && job.is_proven() { kernel::<J, true>() } else { checked };
        Self { if_device_sizes_launch: best, otherwise: if J::COVERS_ITEMS { checked } else { best }, checked }
    }
}

/// A body, which has no bytes since it captures nothing.
///
/// # Safety
///
/// A job has been made with a value of this type.
#[inline(always)]
pub(crate) unsafe fn body<'a, F>() -> &'a F {
    const {
        assert!(
            size_of::<F>() == 0,
            "the region uses a variable that a macro hides from the directive; name it in the region itself"
        );
    }
    // SAFETY: the caller's promise, and it has no bytes.
    unsafe { &*std::ptr::dangling() }
}
