//! Runs a job on host cores, or gives it to the batch of its region on a GPU.

use super::erased::{AnyJob, Erased};
use crate::base::error::{Error, ErrorKind, OrRaise, Site, resume_region_panic};
use crate::base::settings::settings;
use crate::base::trace::Interval;
use crate::device::{Batch, GpuLaunch, Overlap};
use crate::exec::cpu::{self, Place};
use crate::exec::geometry::{Geometry, MAX_HOST_TEAM_MEMORY, Work};
use crate::exec::parameters::Parameters;
use crate::kernel::job::{Construct, Description, Job};
use crate::mapping::{Captures, Region};
use crate::memory::DeviceHeap;

/// Runs a job with what has been gathered for it, and copies back.
///
/// # Safety
///
/// The job holds the borrows of all that was shared.
#[track_caller]
pub(super) unsafe fn with_captures(captures: &mut Captures, description: &Description, job: &mut dyn AnyJob) {
    let (route, site) = (captures.region.route(), captures.region.site);
    if route.gpu_stream().is_some() {
        route.stop_deferring().or_raise(site);
    }
    let mut overlap = captures.take_overlap();
    let (region, held) = captures.hold_for_kernel().or_raise(site);
    match region.batch() {
        Some(batch) => on_gpu(batch, region, description, job, overlap.as_mut()),
        None => on_host_cores(region, description.site, |place| in_place(description, job, place)),
    }
    drop(held);
    overlap.into_iter().for_each(|overlap| captures.note_returns(overlap));
    // SAFETY: all is still borrowed.
    unsafe { captures.finish() }.or_raise(site);
}

#[track_caller]
fn on_gpu(
    batch: &Batch,
    region: &Region,
    &Description { site, name, .. }: &Description,
    job: &mut dyn AnyJob,
    overlap: Option<&mut Overlap>,
) {
    let _heap = DeviceHeap::provide(batch.gpu()).or_raise(site);
    let mut parameters = Parameters::EMPTY;
    let geometry = geometry(job.prepare(&mut parameters), site);
    let (kernels, exposed, turns) = (job.kernels(), &*region.exposed.borrow(), region.turns);
    let launch = GpuLaunch { site, name, kernels, parameters: &mut parameters, geometry, exposed, turns, overlap };
    // SAFETY: the parameters are the job's, whose memory the region has claimed, or has from the batch.
    unsafe { job.drive(batch, launch) }.or_raise(site);
}

#[inline]
#[track_caller]
pub(crate) fn on_cpu<J: Job>(job: &J, place: Place) -> J::Output {
    let mut erased = Erased::new(job);
    in_place(&J::Construct::DESCRIPTION, &mut erased, place);
    erased.output()
}

#[track_caller]
fn in_place(&Description { site, name, .. }: &Description, job: &mut dyn AnyJob, place: Place) {
    let mut parameters = Parameters::EMPTY;
    let geometry = geometry(job.prepare(&mut parameters), site);
    let _interval = begin_on_cpu(&geometry, name, site);
    // SAFETY: the parameters are the job's, which keeps what they point to alive.
    unsafe { job.on_cpu(&parameters, &geometry, place.limited(&geometry)) }
}

#[track_caller]
fn geometry(work: Work, site: &'static Site) -> Geometry {
    settings().and_then(|settings| Geometry::new(work, settings)).or_raise(site)
}

fn on_host_cores(region: &Region, site: &'static Site, run: impl FnOnce(Place)) {
    let statics = region.environment.into_iter().flat_map(|data| &data.statics);
    let place = Place::on(region.device.number(), region.device.is_host());
    cpu::run_kernel(place, statics.map(|(item, block)| (*item, block.device)), run)
        .unwrap_or_else(|payload| resume_region_panic(payload, site));
}

#[track_caller]
fn begin_on_cpu(geometry: &Geometry, name: &'static str, site: &'static Site) -> Option<Interval> {
    if geometry.team_memory > MAX_HOST_TEAM_MEMORY {
        let cause = format!(
            "it asks for {} bytes of team memory, but the limit is {MAX_HOST_TEAM_MEMORY}",
            geometry.team_memory
        );
        Error::new(ErrorKind::Limit, cause).raise(site);
    }
    // The constructs of a staged region are part of its kernel.
    let details = || format!("`{name}` on host cores: {} iterations", geometry.work.items);
    Place::current().device.is_none().then(|| Interval::kernel(name, details))
}
