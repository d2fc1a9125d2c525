//! A loop over large arrays that are copied for it, in chunks whose uploads, kernels and downloads overlap.
//!
//! Each chunk is a run of the outermost loop's steps. It uploads what those are the first to use, runs them, and downloads
//! what they are the last to use. Three chunks are in flight, each on a queue of its own, and an event keeps their kernels
//! in order. The kernel is the one with the checks, which can run a part of its loop; the bus hides what those cost.
//!
//! After a panic nothing is copied back, so the results of a kernel that may panic wait for its end.

use std::ops::Range;

use super::Gpu;
use super::launch::{GpuLaunch, KernelIds};
use super::transfer::{Copier, IN_FLIGHT};
use super::workspace::Workspace;
use crate::backend::Way;
use crate::base::error::Result;
use crate::device::{Device, Transfer};
use crate::exec::cpu::copy_in_parallel;
use crate::exec::parameters::Margins;
use crate::types::ALIGN;

/// The bytes of all arrays in a chunk. Below the least, its calls would cost more than the overlap gains.
const CHUNK: Range<usize> = 1 << 20..8 << 20;
/// The kernels run one after another, so each must also fill the device, for which a chunk may grow to this.
const LARGEST_CHUNK: usize = 32 << 20;
const FEWEST_CHUNKS: usize = 4;
const USUAL_CHUNKS: usize = 8;

/// Step `t` of a loop uses no more than `first + t * stride..end + t * stride`.
#[derive(Clone, Copy)]
pub struct Sweep {
    pub(crate) first: i64,
    pub(crate) end: i64,
    pub(crate) stride: i64,
}

/// The large copies around one launch.
pub struct Overlap {
    /// Those of its outermost loop.
    pub(crate) steps: usize,
    pub(crate) flows: Vec<Flow>,
}

/// An array whose device memory is the launch's alone, and holds plain numbers.
pub(crate) struct Flow {
    pub transfer: Transfer,
    /// In its own bytes, if that is known.
    pub sweep: Option<Sweep>,
    /// Whether the launch must make its upload.
    pub uploads: bool,
    /// Whether the launch may make its download, and afterwards whether it has.
    pub downloads: bool,
}

impl Sweep {
    /// Step `t` uses element `t`.
    pub const EACH: Self = Self { first: 0, end: 1, stride: 1 };

    /// In bytes from the start of an array, whose element 0 has this size and offset.
    pub(crate) fn in_bytes(self, size: i64, offset: i64) -> Option<Self> {
        let place = |index: i64| index.checked_mul(size)?.checked_add(offset);
        Some(Self { first: place(self.first)?, end: place(self.end)?, stride: self.stride.checked_mul(size)? })
    }

    /// Whether the steps go forward over about all of these bytes, so that each chunk has its share.
    fn is_even(self, steps: usize, bytes: usize) -> bool {
        let (most, rest) = (CHUNK.end as i64, bytes as i128 - self.end as i128 - self.stride as i128 * steps as i128);
        (1..most).contains(&self.stride)
            && [self.first, self.end].iter().all(|it| (-most..most).contains(it))
            && (-most as i128..most as i128).contains(&rest)
    }
}

impl Flow {
    /// The bytes that travel with these of the loop's steps: before their kernel, or after it.
    fn part(&self, way: Way, chunk: &Range<usize>, steps: usize) -> Option<Transfer> {
        let Sweep { first, end, stride } = self.sweep?;
        let Transfer { host, device, bytes, .. } = self.transfer;
        let frontier = |done: usize| {
            let (used, unused) = (end + (done as i64 - 1) * stride, first + done as i64 * stride);
            match done {
                0 => 0,
                _ if done == steps => bytes,
                _ => (if way == Way::Upload { used } else { used.min(unused) }).clamp(0, bytes as i64) as usize,
            }
        };
        let (start, end) = (frontier(chunk.start), frontier(chunk.end));
        let is_due = start < end && if way == Way::Upload { self.uploads } else { self.downloads };
        is_due.then(|| Transfer::new(host.wrapping_add(start), device + start, end - start))
    }
}

impl Overlap {
    /// How many steps a chunk takes, if chunks pay. The flows that do not travel in chunks lose their sweeps.
    pub(super) fn divide(&mut self, gpu: &Gpu, launch: &mut GpuLaunch<'_>) -> Result<Option<usize>> {
        // Only a proof shows that the indices have the forms that the sweeps come from.
        let is_proven = launch.kernels.if_device_sizes_launch != launch.kernels.checked;
        // Each chunk would keep frames of its own until the last has ended.
        let is_divisible = is_proven && !gpu.has_frames(launch.name, launch.kernels.checked)?;
        let may_panic = gpu.conduct(launch)?.may_panic;
        for flow in &mut self.flows {
            flow.downloads &= !may_panic;
            let travels = is_divisible && (flow.uploads || flow.downloads);
            flow.sweep = flow.sweep.filter(|sweep| travels && sweep.is_even(self.steps, flow.transfer.bytes));
        }
        let chunk = self.steps_in_chunk(launch.geometry.work.items, gpu.concurrency());
        for flow in &mut self.flows {
            flow.sweep = chunk.and(flow.sweep);
            flow.downloads &= flow.sweep.is_some();
        }
        Ok(chunk)
    }

    /// For a loop of so many items, on a device that runs so many threads at once.
    fn steps_in_chunk(&self, items: usize, threads: usize) -> Option<usize> {
        let stride: usize = self.flows.iter().filter_map(|flow| flow.sweep).map(|sweep| sweep.stride as usize).sum();
        let usual = (stride * self.steps / USUAL_CHUNKS).clamp(CHUNK.start, CHUNK.end).checked_div(stride)?;
        let items_in_step = items.checked_div(self.steps).filter(|&items| items > 0)?;
        let chunk = usual.max(threads.div_ceil(items_in_step));
        (chunk * stride <= LARGEST_CHUNK && self.steps / chunk >= FEWEST_CHUNKS).then_some(chunk)
    }

    /// Makes the uploads that do not travel in chunks.
    ///
    /// # Safety
    ///
    /// The flows are valid, and no queued work uses their memory.
    pub(super) unsafe fn upload_rest(&self, gpu: &Gpu) -> Result<()> {
        let mut rest = self.flows.iter().filter(|flow| flow.uploads && flow.sweep.is_none());
        // SAFETY: the caller's promise.
        rest.try_for_each(|flow| unsafe { gpu.upload(&[flow.transfer]) })
    }

    fn parts(&self, way: Way, chunk: &Range<usize>) -> Vec<Transfer> {
        self.flows.iter().filter_map(|flow| flow.part(way, chunk, self.steps)).collect()
    }
}

impl Gpu {
    /// Runs the launch in chunks of so many steps, and waits for it.
    ///
    /// # Safety
    ///
    /// The parameters are the kernel's, all that they point to is alive, and no queued work conflicts with it.
    pub(super) unsafe fn run_in_chunks(&self, launch: GpuLaunch<'_>, overlap: &Overlap, steps: usize) -> Result<()> {
        let (site, mut slot) = (launch.site, None);
        let ended = self.with_copier(|copier| {
            let workspace = self.workspace(&mut slot, copier.main().handle)?;
            // SAFETY: the caller's promise, and after a failure the copier waits for its queues.
            unsafe { self.pipe(copier, workspace, launch, overlap, steps) }
        });
        slot.into_iter().fold(ended, |ended, workspace| self.close(workspace, ended)).map_err(|error| error.at(site))
    }

    /// # Safety
    ///
    /// As for [`run_in_chunks`](Self::run_in_chunks).
    unsafe fn pipe(
        &self,
        copier: &mut Copier,
        workspace: &mut Workspace,
        launch: GpuLaunch<'_>,
        overlap: &Overlap,
        steps: usize,
    ) -> Result<()> {
        let GpuLaunch { site, name, kernels: KernelIds { checked, .. }, parameters, geometry, exposed, turns, .. } =
            launch;
        let kernels = KernelIds { if_device_sizes_launch: checked, otherwise: checked, checked };
        let (kernels_done, items_in_step) = (copier.event()?, geometry.work.items / overlap.steps);
        let chunks = (0..overlap.steps).step_by(steps).map(|start| Some(start..overlap.steps.min(start + steps)));
        let mut arriving: [Vec<(*const u8, Transfer)>; IN_FLIGHT] = Default::default();
        for (turn, chunk) in chunks.chain([const { None }; IN_FLIGHT]).enumerate() {
            let (queue, stage) = (&copier.queues[turn % IN_FLIGHT], &mut copier.stages[turn % IN_FLIGHT]);
            if turn >= IN_FLIGHT {
                queue.wait("finish the kernel")?;
            }
            for (staged, part) in arriving[turn % IN_FLIGHT].drain(..) {
                // SAFETY: the flow is valid, and its part has arrived.
                unsafe { copy_in_parallel(staged, part.host, part.bytes) };
            }
            let Some(chunk) = chunk else { continue };

            let [uploads, downloads] = [Way::Upload, Way::Download].map(|way| overlap.parts(way, &chunk));
            // The downloads follow the uploads on the queue, and so can take their place.
            stage.reserve(staged_bytes(&uploads).max(staged_bytes(&downloads)))?;
            let route = |part: &Transfer, staged| if queue.can_copy_in_place(part) { None } else { Some(staged) };
            let (mut geometry, len) = (geometry, geometry.work.items);
            (geometry.work.items, geometry.work.items_per_thread) = (chunk.len() * items_in_step, 1);
            // A proof has found that the items fit in 32 bits.
            let margins = Margins {
                before: (chunk.start * items_in_step) as u32,
                after: (len - chunk.end * items_in_step) as u32,
            };
            let launch = GpuLaunch { site, name, kernels, parameters, geometry, exposed, turns, overlap: None };
            workspace.queue = queue.handle;
            // SAFETY: the stage is idle and has room. No chunk in flight uses what this one uploads, or writes what it downloads.
            unsafe {
                for (part, staged) in places(&uploads, stage.host) {
                    let staged =
                        route(&part, staged).inspect(|&staged| copy_in_parallel(part.host, staged, part.bytes));
                    queue.enqueue(Transfer { host: staged.unwrap_or(part.host), ..part }, Way::Upload)?;
                }
                if turn > 0 {
                    self.backend.follow(queue.handle, kernels_done)?;
                }
                drop(self.enqueue_part(workspace, launch, ALIGN, margins)?);
                self.backend.record(queue.handle, kernels_done)?;
                for (part, staged) in places(&downloads, stage.host) {
                    let staged = route(&part, staged);
                    queue.enqueue(Transfer { host: staged.unwrap_or(part.host), ..part }, Way::Download)?;
                    arriving[turn % IN_FLIGHT].extend(staged.map(|staged| (staged.cast_const(), part)));
                }
            }
        }
        Ok(())
    }
}

fn staged_bytes(parts: &[Transfer]) -> usize {
    parts.iter().map(|part| part.bytes.next_multiple_of(ALIGN)).sum()
}

/// Each part with its place in a stage.
fn places(parts: &[Transfer], stage: *mut u8) -> impl Iterator<Item = (Transfer, *mut u8)> {
    parts.iter().enumerate().map(move |(index, &part)| (part, stage.wrapping_add(staged_bytes(&parts[..index]))))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Against a walk over the bytes that each step may use.
    #[test]
    fn each_byte_goes_up_before_its_first_use_and_comes_down_after_its_last() {
        let mut random = fastrand::Rng::with_seed(3);
        for _ in 0..2000 {
            let (first, stride, steps, bytes) =
                (random.i64(-9..9), random.i64(1..6), random.usize(1..12), random.usize(1..70));
            let sweep = Sweep { first, end: first + random.i64(1..12), stride };
            let transfer = Transfer::new(std::ptr::null_mut(), 0, bytes);
            let flow = Flow { transfer, sweep: Some(sweep), uploads: true, downloads: true };
            let (mut sent, mut returned, len) = (0, 0, random.usize(1..5));
            for chunk in (0..steps).step_by(len).map(|start| start..steps.min(start + len)) {
                let after = |way, done| {
                    flow.part(way, &chunk, steps)
                        .inspect(|part| assert_eq!(part.device, done))
                        .map_or(done, |part| part.on_device().end)
                };
                sent = after(Way::Upload, sent);
                for step in chunk.clone().map(|step| step as i64) {
                    let used = (first + step * stride).max(0)..(sweep.end + step * stride).min(bytes as i64);
                    assert!(used.into_iter().all(|byte| (returned..sent).contains(&(byte as usize))));
                }
                returned = after(Way::Download, returned);
                assert!(returned <= sent);
            }
            assert_eq!((sent, returned), (bytes, bytes));
        }
    }
}
