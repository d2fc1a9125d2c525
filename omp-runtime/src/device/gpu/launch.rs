//! Sizes a launch, makes it, and reads what it has left.

use std::collections::BTreeMap;
use std::ffi::c_void;
use std::ptr;
use std::sync::atomic::{AtomicUsize, Ordering};

use omp_abi::symbols;
use parking_lot::RwLock;

use super::workspace::Workspace;
use super::{Gpu, scope, stack};
use crate::backend;
use crate::backend::interop::{ForeignGrid, ForeignModule};
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::trace::Interval;
use crate::device::Transfer;
use crate::exec::geometry::{DEFAULT_THREADS, Geometry, Mode};
use crate::exec::gpu::fault::{DevicePanic, Fault, Report, UNFIT_UPDATE};
use crate::exec::gpu::{Frames, Setup, Turns};
use crate::exec::grid::Grid;
use crate::exec::parameters::{Header, Parameters};

pub struct GpuLaunch<'a> {
    pub name: &'static str,
    pub kernels: KernelIds,
    pub parameters: &'a mut Parameters,
    pub geometry: Geometry,
    /// An address in each allocation that host threads or other devices may use while the kernel runs.
    pub exposed: &'a [usize],
    pub(crate) turns: Turns,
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
    /// The part of each thread's stack that the launch provides.
    frame_bytes: usize,
    stack_budget: usize,
    prints: bool,
    granted_team_memory: AtomicUsize,
}

#[derive(Default)]
pub(super) struct Kernels(RwLock<BTreeMap<u128, &'static Kernel>>);

impl Gpu {
    fn kernel(&self, name: &str, id: u128) -> Result<&'static Kernel> {
        if let Some(kernel) = self.kernels.0.read().get(&id) {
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
            frame_bytes: facts.frame_bytes,
            stack_budget,
            prints: facts.prints,
            granted_team_memory,
        };
        Ok(self.kernels.0.write().entry(id).or_insert_with(|| Box::leak(Box::new(kernel))))
    }

    /// The fastest of `kernels` whose registers leave room for the launch's teams.
    fn choose(&self, name: &str, kernels: KernelIds, geometry: &Geometry) -> Result<&'static Kernel> {
        let best = self.kernel(name, kernels.pick(geometry))?;
        // A loop makes do with fewer threads.
        let is_too_large = matches!(geometry.work.mode, Mode::Teams | Mode::Bare)
            && geometry.threads.is_some_and(|threads| threads > best.code.most_threads);
        if is_too_large { self.kernel(name, kernels.checked) } else { Ok(best) }
    }

    fn resident_teams(&self, kernel: &Kernel, threads: usize) -> usize {
        self.hardware.processors * (kernel.code.resident_threads / threads).clamp(1, self.hardware.resident_teams)
    }

    /// The teams, and the threads in each.
    fn size(&self, kernel: &Kernel, geometry: &Geometry) -> (u32, u32) {
        let work = &geometry.work;
        let asked = geometry.threads.unwrap_or(DEFAULT_THREADS);
        let threads = (asked.min(kernel.code.most_threads) as usize).min(work.most_threads);
        let covering = match work.mode {
            _ if let Some(tiles) = work.tiles => tiles.count,
            // A loop that cannot fill the device gives each item a thread.
            Mode::Loop
                if work.items < self.hardware.processors * kernel.code.resident_threads * work.items_per_thread =>
            {
                work.items.div_ceil(threads)
            }
            Mode::Loop => work.items.div_ceil(threads * work.items_per_thread),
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
    /// As for [`Gpu::run`], until the workspace has been waited for.
    pub(super) unsafe fn enqueue(
        &self,
        workspace: &mut Workspace,
        launch: GpuLaunch<'_>,
        result: usize,
    ) -> Result<Interval> {
        let GpuLaunch { name, kernels, parameters, geometry, exposed, turns } = launch;
        let kernel = self.choose(name, kernels, &geometry)?;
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
        let setup =
            Setup { scope: self.scope(workspace, exposed)?, frames, turns, stack_budget: kernel.stack_budget, output };
        let header = Header {
            state: workspace.state(work.mode, setup)?,
            partials: ptr::without_provenance_mut(partials),
            result: ptr::without_provenance_mut(result),
            team_memory: geometry.team_memory,
        };
        let interval = Interval::kernel(name, || {
            format!("`{}`: {teams} teams of {threads} threads, {} iterations", kernel.entry, work.items)
        });
        let (queue, parameters) = (workspace.main().handle, ptr::from_mut(parameters));
        // SAFETY: the caller's promise; the header's buffers are the workspace's, and large enough.
        unsafe {
            parameters.cast::<Header>().write(header);
            workspace.clear(partials, zeroed)?;
            self.backend
                .launch(queue, kernel.code.function, grid, geometry.team_memory, &[parameters.cast()])
                .map(|()| interval)
        }
    }
}

impl Workspace {
    /// Waits for the kernels, and reports the first that panicked.
    pub fn finish(&mut self) -> Result<()> {
        self.main().wait("finish the kernel")?;
        let printed = self.print_output();
        // SAFETY: the kernels have ended, and the buffer holds a `Fault`.
        if unsafe { (*self.fault.host.cast::<Fault>()).kind } == 0 { printed } else { Err(take_panic(self)) }
    }
}

impl Gpu {
    /// Runs a kernel and waits for it. `result` receives `bytes` that the kernel left for the host.
    ///
    /// # Safety
    ///
    /// `launch.parameters` are what that kernel expects, and all they point to is alive.
    pub(crate) unsafe fn run(&self, launch: GpuLaunch<'_>, result: *mut u8, bytes: usize) -> Result<()> {
        self.with_workspace(|workspace| {
            workspace.result.reserve(bytes.max(1))?;
            // SAFETY: the caller's promise, and a kernel that has ended well has left its output.
            unsafe {
                let _interval = self.enqueue(workspace, launch, workspace.result.host.addr())?;
                workspace.finish().map(|()| result.copy_from_nonoverlapping(workspace.result.host, bytes))
            }
        })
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
        self.with_workspace(|workspace| {
            let details = || format!("`{entry}`: {:?} teams of {:?} threads", grid.teams, grid.threads);
            let _interval = Interval::kernel(entry, details);
            // SAFETY: the module's contract is the same.
            unsafe { module.launch(workspace.main().handle, entry, grid, arguments) }?;
            workspace.main().wait("finish the kernel")
        })
    }
}

static PANICS: AtomicUsize = AtomicUsize::new(0);

impl Gpu {
    /// How many kernels are known to have panicked, on all GPUs together.
    pub(crate) fn panics() -> usize {
        PANICS.load(Ordering::Relaxed)
    }
}

#[cold]
fn take_panic(workspace: &mut Workspace) -> Error {
    PANICS.fetch_add(1, Ordering::Relaxed);
    // SAFETY: the kernel has ended, and the buffer holds a `Report`, which counts the notes that were written.
    let (fault, notes) = unsafe {
        let report = workspace.fault.host.cast::<Report>();
        let len = (*report).notes_len.min(Report::MOST_NOTES);
        ((*report).fault, std::slice::from_raw_parts((&raw const (*report).notes).cast(), len).to_vec())
    };
    let workspace = std::cell::RefCell::new(workspace);
    let panic = fault.decode(&notes, |address, bytes| {
        // SAFETY: the driver refuses an address that is not the device's.
        unsafe { workspace.borrow_mut().download(&[Transfer::new(bytes.as_mut_ptr(), address as usize, bytes.len())]) }
            .is_ok()
    });
    if let Err(error) = workspace.into_inner().reset() {
        return error;
    }
    if fault.kind == UNFIT_UPDATE {
        return scope::unfit_update();
    }
    if let Some(budget) = fault.exhausted_stack() {
        return stack::overflow(budget);
    }
    panic.map_or(Error::new(ErrorKind::Panic, "the region panicked"), |DevicePanic { file, line, column, message }| {
        Error::of_panic(&message, Some(format!("{file}:{line}:{column}")))
    })
}
