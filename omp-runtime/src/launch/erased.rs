//! A job without its type, so that the steps of a launch are compiled once, and not for each construct.

use crate::base::error::Result;
use crate::device::{Batch, GpuLaunch, KernelIds};
use crate::exec::cpu::Place;
use crate::exec::geometry::{Geometry, Work};
use crate::exec::parameters::Parameters;
use crate::kernel::job::Job;

/// The methods are [`Job`]'s, under the same contracts. Running it keeps the output.
#[allow(clippy::missing_safety_doc, reason = "the contracts are those of `Job`")]
pub(super) trait AnyJob {
    /// Writes the parameters.
    fn prepare(&self, parameters: &mut Parameters) -> Work;
    fn kernels(&self) -> KernelIds;
    unsafe fn on_cpu(&mut self, parameters: &Parameters, geometry: &Geometry, place: Place);
    unsafe fn drive(&mut self, batch: &Batch, launch: GpuLaunch<'_>) -> Result<()>;
}

/// A job, with room for its output.
pub(super) struct Erased<'j, J: Job> {
    job: &'j J,
    output: Option<J::Output>,
}

impl<'j, J: Job> Erased<'j, J> {
    #[inline(always)]
    pub fn new(job: &'j J) -> Self {
        Self { job, output: None }
    }

    #[inline(always)]
    pub fn output(self) -> J::Output {
        self.output.expect("the job has run")
    }
}

impl<J: Job> AnyJob for Erased<'_, J> {
    fn prepare(&self, parameters: &mut Parameters) -> Work {
        // SAFETY: a reference is valid for writes.
        unsafe { Parameters::encode(parameters, self.job.arguments()) };
        self.job.work()
    }

    fn kernels(&self) -> KernelIds {
        KernelIds::of(self.job)
    }

    unsafe fn on_cpu(&mut self, parameters: &Parameters, geometry: &Geometry, place: Place) {
        // SAFETY: the contract is the same.
        self.output = Some(unsafe { self.job.on_cpu(parameters, geometry, place) });
    }

    unsafe fn drive(&mut self, batch: &Batch, launch: GpuLaunch<'_>) -> Result<()> {
        // SAFETY: the contract is the same.
        self.output = Some(unsafe { J::drive(batch, launch) }?);
        Ok(())
    }
}
