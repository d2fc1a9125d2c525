//! Sizes a launch, makes it, and reads what it has left.

use std::collections::BTreeMap;
use std::ffi::c_void;
use std::ptr;
use std::sync::atomic::{AtomicUsize, Ordering};

use omp_abi::image::{self, Stack};
use omp_abi::symbols;
use parking_lot::RwLock;

use super::overlap::Overlap;
use super::variants::{Budget, Variants};
use super::workspace::{Conduct, Workspace};
use super::{Gpu, scope, stack};
use crate::backend::interop::{ForeignGrid, ForeignModule};
use crate::backend::{self, Function, Sizes};
use crate::base::control;
use crate::base::error::{Error, ErrorKind, Result, Site};
use crate::base::settings::{Specialising, settings};
use crate::base::trace::Interval;
use crate::exec::geometry::{DEFAULT_THREADS, Geometry, Mode};
use crate::exec::gpu::fault::{DevicePanic, Report, UNFIT_UPDATE};
use crate::exec::gpu::{Frames, LaunchState, Setup, Turns};
use crate::exec::grid::Grid;
use crate::exec::parameters::{Header, Margins, Parameters};

pub struct GpuLaunch<'a> {
    pub site: &'static Site,
    pub name: &'static str,
    pub kernels: KernelIds,
    pub parameters: &'a mut Parameters,
    pub geometry: Geometry,
    /// An address in each allocation that host threads or other devices may use while the kernel runs.
    pub exposed: &'a [usize],
    pub(crate) turns: Turns,
    /// For a loop that leaves no output.
    pub overlap: Option<&'a mut Overlap>,
}

/// The kernels that can run a job.
#[derive(Clone, Copy)]
pub struct KernelIds {
    pub(crate) if_device_sizes_launch: u128,
    pub(crate) otherwise: u128,
    /// It can run every launch.
    pub(crate) checked: u128,
}

impl KernelIds {
    fn pick(self, geometry: &Geometry) -> u128 {
        let is_free = geometry.teams.is_none() && geometry.work.most_threads == usize::MAX;
        if is_free { self.if_device_sizes_launch } else { self.otherwise }
    }
}

struct Kernel {
    entry: String,
    code: backend::Kernel,
    assumptions: &'static [u8],
    size_mask: Option<Vec<u8>>,
    variants: Variants,
    /// The part of each thread's stack that the launch provides.
    frame_bytes: usize,
    stack_budget: usize,
    prints: bool,
    conduct: Conduct,
    bundles: bool,
    granted_team_memory: AtomicUsize,
}

impl Kernel {
    fn team_size(&self, geometry: &Geometry) -> usize {
        let asked = geometry.threads.unwrap_or(DEFAULT_THREADS);
        (asked.min(self.code.most_threads) as usize).min(geometry.work.most_threads)
    }
}

/// The sizes that are settled before the header is written. `None` if the kernel is to have no variants.
fn size_mask(facts: &image::Kernel) -> Option<Vec<u8>> {
    let mut mask = facts.sizes.to_vec();
    mask.get_mut(..size_of::<Header>())?.fill(0);
    // Frames and stacks are sized for the kernel's own code.
    (mask.contains(&u8::MAX) && facts.frame_bytes == 0 && facts.stack == Stack::Static).then_some(mask)
}

#[derive(Default)]
pub(super) struct Kernels {
    by_id: RwLock<BTreeMap<u128, &'static Kernel>>,
    budget: Budget,
}

impl Gpu {
    fn kernel(&self, name: &str, id: u128) -> Result<&'static Kernel> {
        if let Some(kernel) = self.kernels.by_id.read().get(&id) {
            return Ok(kernel);
        }
        let entry = symbols::kernel(name, id);
        let code = self.backend.kernel(&entry, DEFAULT_THREADS)?;
        let facts = self.backend.image().and_then(|image| image.kernels.iter().find(|facts| facts.symbol == entry));
        let facts = facts.expect("an image describes each of its kernels");
        let stack_budget = self.provide_stack(code.own_stack, facts.stack)?;
        let granted_team_memory = self.hardware.usual_team_memory.saturating_sub(code.static_team_memory).into();
        let kernel = Kernel {
            entry,
            code,
            assumptions: facts.assumptions,
            size_mask: size_mask(facts),
            variants: Variants::new(),
            frame_bytes: facts.frame_bytes_with(stack_budget),
            stack_budget,
            prints: facts.prints,
            conduct: Conduct { may_panic: facts.may_panic, halts: facts.halts },
            bundles: facts.bundles,
            granted_team_memory,
        };
        Ok(self.kernels.by_id.write().entry(id).or_insert_with(|| Box::leak(Box::new(kernel))))
    }

    /// The fastest of `kernels` whose assumptions hold, and that suits the launch's teams.
    fn choose(
        &self,
        name: &str,
        kernels: KernelIds,
        geometry: &Geometry,
        parameters: &mut Parameters,
    ) -> Result<&'static Kernel> {
        let best = self.kernel(name, kernels.pick(geometry))?;
        // A loop makes do with fewer threads.
        let is_too_large = matches!(geometry.work.mode, Mode::Teams | Mode::Bare)
            && geometry.threads.is_some_and(|threads| threads > best.code.most_threads);
        let is_reduction = geometry.work.mode == Mode::Loop && geometry.work.partial_bytes > 0;
        let [line, other_axes @ ..] =
            geometry.work.grid.map_or([best.team_size(geometry) as u32, 1, 1], |grid| grid.threads);
        let lacks_whole_warps = (is_reduction || best.code.needs_whole_warps)
            && !(other_axes == [1, 1] && line.is_multiple_of(self.hardware.warp as u32));
        if is_too_large || lacks_whole_warps || !parameters.meet(best.assumptions) {
            self.kernel(name, kernels.checked)
        } else {
            Ok(best)
        }
    }

    /// The copy of `kernel` that has this launch's sizes as constants, if it has one by now.
    fn variant(
        &self,
        kernel: &Kernel,
        parameters: &mut Parameters,
        items: u64,
        when: Specialising,
    ) -> Option<Function> {
        let mask = kernel.size_mask.as_deref().filter(|_| when != Specialising::Never)?;
        let (bytes, own) = (parameters.masked(mask), &kernel.code);
        let sizes = Sizes { mask, bytes: &bytes };
        kernel.variants.for_launch((sizes.bytes, items), (when, &self.kernels.budget), || {
            let copy = self.backend.specialised_kernel(&kernel.entry, sizes, DEFAULT_THREADS)?;
            // A loop that has been unrolled may take more registers.
            let is_as_good = copy.most_threads >= own.most_threads
                && copy.resident_threads >= own.resident_threads
                && copy.own_stack <= own.own_stack;
            is_as_good.then_some(copy.function)
        })
    }

    /// That of the kernel which would make the launch. The device is bound.
    pub(super) fn conduct(&self, launch: &mut GpuLaunch<'_>) -> Result<Conduct> {
        self.choose(launch.name, launch.kernels, &launch.geometry, launch.parameters).map(|kernel| kernel.conduct)
    }

    /// Whether a kernel keeps variables in the device's memory. The device is bound.
    pub(super) fn has_frames(&self, name: &str, id: u128) -> Result<bool> {
        self.kernel(name, id).map(|kernel| kernel.frame_bytes > 0)
    }

    fn resident_teams(&self, kernel: &Kernel, threads: usize) -> usize {
        self.hardware.processors * (kernel.code.resident_threads / threads).clamp(1, self.hardware.resident_teams)
    }

    /// The teams, and the threads in each.
    fn size(&self, kernel: &Kernel, geometry: &Geometry) -> (u32, u32) {
        let (work, threads) = (&geometry.work, kernel.team_size(geometry));
        let items_per_thread = if kernel.bundles { work.items_per_thread } else { 1 };
        let covering = match work.mode {
            _ if let Some(tiles) = work.tiles => tiles.count,
            // A loop that cannot fill the device gives each item a thread.
            Mode::Loop if work.items < self.hardware.processors * kernel.code.resident_threads * items_per_thread => {
                work.items.div_ceil(threads)
            }
            Mode::Loop => work.items.div_ceil(threads * items_per_thread),
            Mode::Serial | Mode::Teams | Mode::Bare => work.items,
        };
        // Each team of a reduction leaves a partial result, so there are no more than run at once.
        let most = match work.partial_bytes {
            0 => i32::MAX as usize,
            _ => self.resident_teams(kernel, threads),
        };
        let teams = geometry.teams.map_or(covering.clamp(1, most), |teams| teams as usize);
        let most = work.most_threads / threads.next_multiple_of(self.hardware.warp);
        (teams.min(most.max(1)) as u32, threads as u32)
    }

    fn grant_team_memory(&self, kernel: &Kernel, bytes: usize) -> Result<()> {
        if bytes <= kernel.granted_team_memory.load(Ordering::Acquire) {
            return Ok(());
        }
        let limit = self.hardware.most_team_memory.saturating_sub(kernel.code.static_team_memory);
        if bytes > limit {
            return Err(Error::new(
                ErrorKind::Limit,
                format!("it asks for {bytes} bytes of team memory, but the limit is {limit}"),
            ));
        }
        self.backend.grant_team_memory(kernel.code.function, limit)?;
        kernel.granted_team_memory.store(limit, Ordering::Release);
        Ok(())
    }

    /// Queues a kernel on the workspace, which leaves its output at the device address `result`. The
    /// interval should last until the wait, if that follows.
    ///
    /// # Safety
    ///
    /// `launch.parameters` are what that kernel expects, and all that they point to lasts until it has ended.
    pub(super) unsafe fn enqueue(
        &self,
        workspace: &mut Workspace,
        launch: GpuLaunch<'_>,
        result: usize,
    ) -> Result<Interval> {
        // SAFETY: the contract is the same.
        unsafe { self.enqueue_part(workspace, launch, result, Margins::default()) }
    }

    /// # Safety
    ///
    /// As for [`enqueue`](Self::enqueue).
    pub(super) unsafe fn enqueue_part(
        &self,
        workspace: &mut Workspace,
        launch: GpuLaunch<'_>,
        result: usize,
        margins: Margins,
    ) -> Result<Interval> {
        let GpuLaunch { site, name, kernels, parameters, geometry, exposed, turns, overlap: _ } = launch;
        let kernel = self.choose(name, kernels, &geometry, parameters)?;
        let (teams, threads) = self.size(kernel, &geometry);
        self.grant_team_memory(kernel, geometry.team_memory)?;
        let work = &geometry.work;
        let zeroed = work.tiles.map_or(0, |tiles| tiles.zeroed_bytes);
        let partials = workspace.partials(zeroed.max(teams as usize * work.partial_bytes))?;
        let grid = work.grid.unwrap_or(Grid { teams: [teams, 1, 1], threads: [threads, 1, 1] });
        let frames = match kernel.frame_bytes {
            0 => Frames::default(),
            bytes => self.frames(workspace, bytes, (teams, threads), self.resident_teams(kernel, threads as usize))?,
        };
        let output = if kernel.prints { self.output(workspace)? } else { Default::default() };
        let setup = Setup {
            scope: self.scope(workspace, exposed)?,
            frames,
            turns,
            stack_budget: kernel.stack_budget,
            output,
            team_defaults: control::team_defaults(settings()?),
        };
        // Only the kernel itself has been granted more team memory.
        let has_room = geometry.team_memory + kernel.code.static_team_memory <= self.hardware.usual_team_memory;
        let items = (work.items as u64).max(u64::from(teams) * u64::from(threads));
        let when = if has_room && work.mode != Mode::Serial { settings()?.specialising } else { Specialising::Never };
        let variant = self.variant(kernel, parameters, items, when);
        let interval = Interval::kernel(name, || {
            let note = if variant.is_some() { ", with constant sizes" } else { "" };
            format!("`{}`: {teams} teams of {threads} threads, {} iterations{note}", kernel.entry, work.items)
        });
        // SAFETY: the partial results are the workspace's.
        unsafe { workspace.clear(partials, zeroed) }?;
        let (queue, parameters) = (workspace.queue, ptr::from_mut(parameters));
        let function = variant.unwrap_or(kernel.code.function);
        let launch = |state: *const LaunchState, earlier: *const LaunchState| {
            let header = Header {
                state,
                partials: ptr::without_provenance_mut(partials),
                result: ptr::without_provenance_mut(result),
                team_memory: geometry.team_memory as u32,
                earlier_state: earlier.addr().wrapping_sub(state.addr()) as i32,
                margins,
            };
            // SAFETY: the caller's promise; the header's buffers are the workspace's, and large enough.
            unsafe {
                parameters.cast::<Header>().write(header);
                self.backend.launch(queue, function, grid, geometry.team_memory, &[parameters.cast()])
            }
        };
        workspace.launch((site, kernel.conduct), (work.mode, setup), launch).map(|()| interval)
    }

    /// Runs an entry of another compiler's module, and waits for it.
    ///
    /// # Safety
    ///
    /// The arguments point to what the entry expects, and it is sound to run with them.
    pub(crate) unsafe fn run_foreign(
        &self,
        module: &dyn ForeignModule,
        entry: &str,
        grid: ForeignGrid,
        arguments: &[*mut c_void],
    ) -> Result<()> {
        self.with_copier(|copier| {
            let details = || format!("`{entry}`: {:?} teams of {:?} threads", grid.teams, grid.threads);
            let _interval = Interval::kernel(entry, details);
            // SAFETY: the module's contract is the same.
            unsafe { module.launch(copier.main().handle, entry, grid, arguments) }?;
            copier.main().wait("finish the kernel")
        })
    }
}

static PANICS: AtomicUsize = AtomicUsize::new(0);

impl Gpu {
    /// How many kernels are known to have panicked, on all GPUs together.
    pub(crate) fn panics() -> usize {
        PANICS.load(Ordering::Relaxed)
    }

    /// # Safety
    ///
    /// A kernel that has ended has left the report.
    #[cold]
    pub(super) unsafe fn read_panic(&self, report: *const Report) -> Error {
        PANICS.fetch_add(1, Ordering::Relaxed);
        // SAFETY: a report counts the notes that were written.
        let (fault, notes) = unsafe {
            let len = (*report).notes_len.min(Report::MOST_NOTES);
            ((*report).fault, std::slice::from_raw_parts((&raw const (*report).notes).cast(), len).to_vec())
        };
        let panic = fault.decode(&notes, |address, bytes| self.read_back(address as usize, bytes).is_ok());
        if fault.kind == UNFIT_UPDATE {
            return scope::unfit_update();
        }
        if let Some(budget) = fault.exhausted_stack() {
            return stack::overflow(budget);
        }
        panic.map_or(
            Error::new(ErrorKind::Panic, "the region panicked"),
            |DevicePanic { file, line, column, message }| {
                Error::of_panic(&message, Some(format!("{file}:{line}:{column}")))
            },
        )
    }
}
