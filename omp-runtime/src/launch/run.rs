//! Starts a job on a GPU or on host cores, and waits for it.

use crate::base::error::{Error, ErrorKind, OrRaise, Site, resume_region_panic};
use crate::base::settings::settings;
use crate::base::trace::Interval;
use crate::device::{GpuLaunch, KernelIds};
use crate::exec::cpu::{self, Place};
use crate::exec::geometry::{Geometry, MAX_HOST_TEAM_MEMORY, Work};
use crate::exec::parameters::Parameters;
use crate::kernel::job::{Construct, Description, Job};
use crate::mapping::Region;
use crate::memory::DeviceHeap;

#[track_caller]
pub(crate) fn run<J: Job>(region: &Region, job: &J) -> J::Output {
    let Description { site, name, .. } = J::Construct::DESCRIPTION;
    let Some(gpu) = region.device.gpu() else {
        let mut output = None;
        on_host_cores(region, site, &mut |place| output = Some(on_cpu(job, place)));
        return output.expect("it has not panicked");
    };
    let _heap = DeviceHeap::provide(gpu).or_raise(site);
    let (geometry, mut parameters) = (geometry(job.work(), site), Parameters::EMPTY);
    // SAFETY: the parameters are the job's, which keeps what they point to alive.
    unsafe {
        Parameters::encode(&raw mut parameters, job.arguments());
        let (kernels, exposed, turns) = (KernelIds::of(job), &*region.exposed.borrow(), region.turns);
        J::drive(gpu, GpuLaunch { name, kernels, parameters: &mut parameters, geometry, exposed, turns }).or_raise(site)
    }
}

#[track_caller]
pub(crate) fn on_cpu<J: Job>(job: &J, place: Place) -> J::Output {
    let Description { site, name, .. } = J::Construct::DESCRIPTION;
    let (geometry, mut parameters) = (geometry(job.work(), site), Parameters::EMPTY);
    let _interval = begin_on_cpu(&geometry, name, site);
    // SAFETY: the parameters are the job's, which keeps what they point to alive.
    unsafe {
        Parameters::encode(&raw mut parameters, job.arguments());
        job.on_cpu(&parameters, &geometry, place.limited(&geometry))
    }
}

// The rest is not generic, so that it is not compiled for each kernel.

#[track_caller]
fn geometry(work: Work, site: &'static Site) -> Geometry {
    settings().and_then(|settings| Geometry::new(work, settings)).or_raise(site)
}

fn on_host_cores(region: &Region, site: &'static Site, run: &mut dyn FnMut(Place)) {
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
