//! The launches of a task, whose results the host does not wait for.

use std::marker::PhantomData;
use std::{ptr, slice};

use super::Launch;
use super::section::{Helper, item};
use crate::base::error::{OrRaise, Result};
use crate::base::settings::settings;
use crate::device::{Allocation, GpuLaunch, KernelIds};
use crate::exec::geometry::{Geometry, Limits};
use crate::exec::gpu;
use crate::exec::parameters::Parameters;
use crate::kernel::argument::Bits;
use crate::kernel::construct::serial::Serial;
use crate::kernel::job::{Construct, Description, Job};
use crate::kernel::view::window::Window;
use crate::mapping::{Captures, Region};
use crate::memory::DeviceHeap;
use crate::types::{ALIGN, Motion, Plain, Section, Unnamed};

/// The output of a launch that may not have ended.
pub struct DeferredOutput<T>(Whereabouts<T>);

enum Whereabouts<T> {
    Here(T),
    /// It has no storage if it has no bytes.
    OnDevice(Option<Allocation>),
}

impl Launch<Captures<'_>> {
    /// Queues the job on the stream of the region's task, or else runs it.
    #[track_caller]
    pub fn defer<J: Job>(mut self, job: J) -> DeferredOutput<J::Output> {
        let Some(stream) = self.0.region.route().gpu_stream() else {
            return DeferredOutput(Whereabouts::Here(self.run(job)));
        };
        let mut queue = || -> Result<_> {
            let (bytes, device) = (size_of::<J::Output>(), self.0.region.device);
            let output = (bytes > 0).then(|| Allocation::new(device, bytes)).transpose()?;
            let (geometry, mut parameters) = (Geometry::new(job.work(), settings()?)?, Parameters::EMPTY);
            let _heap = device.gpu().map(DeviceHeap::provide).transpose()?;
            let (region, held) = self.0.hold_for_kernel()?;
            // SAFETY: the parameters are the job's, which still has the borrows of all that was shared.
            unsafe {
                Parameters::encode(&raw mut parameters, job.arguments());
                let (Description { site, name, .. }, kernels) = (J::Construct::DESCRIPTION, KernelIds::of(&job));
                let (exposed, turns) = (&region.exposed.borrow().clone(), region.turns);
                let launch = GpuLaunch {
                    site,
                    name,
                    kernels,
                    parameters: &mut parameters,
                    geometry,
                    exposed,
                    turns,
                    overlap: None,
                };
                stream.run(launch, output.as_ref().map_or(ALIGN, |output| output.address))?;
                drop(held);
                self.0.finish()?;
            }
            Ok(output)
        };
        DeferredOutput(Whereabouts::OnDevice(queue().or_raise(J::Construct::DESCRIPTION.site)))
    }
}

impl<Total: Copy> DeferredOutput<Total> {
    /// Replaces the plain value at `place`, where the device would, by what `finish` makes of it.
    /// After a deferred launch that takes a kernel of its own.
    #[track_caller]
    pub fn change<C: Construct, T: Plain, R: Copy>(
        &self,
        region: &mut Region,
        _: C,
        (place, name): (&mut T, &'static str),
        reducer: R,
        finish: impl Fn(R, T, Total) -> T + Copy,
    ) {
        let address = match &self.0 {
            Whereabouts::Here(total) => return region.change(place, name, |old| finish(reducer, old, *total)),
            Whereabouts::OnDevice(total) => total.as_ref().map_or(ALIGN, |total| total.address),
        };
        let mut launch = Launch::new(region);
        let value = launch.window_mut::<Unnamed, _>(slice::from_mut(place), Section::ALL, item(name, Motion::TOFROM));
        let body = move |(mut value, (reducer, address)): (Window<'_, T, _, true>, (R, usize))| {
            if !has_panicked() {
                // SAFETY: the launch before has left its total there, since it has not panicked.
                value[0] = finish(reducer, value[0], unsafe { ptr::with_exposed_provenance::<Total>(address).read() });
            }
        };
        launch.defer(Serial::new(Helper::<C>(PhantomData), Limits::NONE, (value, Bits((reducer, address))), body));
    }
}

/// Whether an earlier kernel of this task has panicked.
#[inline(always)]
fn has_panicked() -> bool {
    // SAFETY: a fault starts with its kind, which is 0 until a thread panics.
    gpu::is_running() && unsafe { gpu::launch_state().fault.cast::<u32>().read_volatile() } != 0
}
