//! The buffers that launches need. One task or batch has them at a time, and its kernels run in order.

use std::mem::{self, MaybeUninit};
use std::ops::Range;
use std::sync::atomic::AtomicU32;
use std::{ptr, slice};

use super::Gpu;
use super::pinned::Pinned;
use crate::backend::{Backend, Movement, Queue, Way};
use crate::base::error::{Result, Site};
use crate::device::Device;
use crate::exec::geometry::Mode;
use crate::exec::gpu::fault::{Fault, Report};
use crate::exec::gpu::output::Output;
use crate::exec::gpu::{LaunchState, Setup};
use crate::exec::sync::CriticalLocks;

/// Device memory that stays with a workspace.
struct Scratch {
    backend: &'static dyn Backend,
    address: usize,
    bytes: usize,
}

impl Scratch {
    fn new(backend: &'static dyn Backend, bytes: usize) -> Result<Self> {
        Ok(Self { backend, address: if bytes == 0 { 0 } else { backend.allocate(bytes)? }, bytes })
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        if self.bytes > 0 {
            // SAFETY: it came from the back end, and its workspace is idle.
            unsafe { self.backend.free(self.address) };
        }
    }
}

const MODES: [Mode; 4] = [Mode::Serial, Mode::Loop, Mode::Teams, Mode::Bare];
/// Each mode has two, so that a kernel never sets the flag that it halts at.
const STATES: usize = 2 * MODES.len();

/// What the linker has found out of a kernel and panics.
#[derive(Clone, Copy)]
pub(super) struct Conduct {
    pub may_panic: bool,
    /// Whether it does nothing if the kernel before it has panicked or halted.
    pub halts: bool,
}

pub(super) struct Workspace {
    backend: &'static dyn Backend,
    /// That of its present owner.
    pub queue: Queue,
    fault: Pinned,
    pub result: Pinned,
    /// The leased buffer for what the queued kernels print, if any can.
    pub output: Option<Output>,
    partials: Scratch,
    /// Earlier `partials`, which queued kernels may still use. The driver need not wait for those before it frees.
    outgrown: Vec<Scratch>,
    states: Scratch,
    /// What each of the launch states holds; `None` until they are first written, and after a failure.
    setups: Option<[Setup; STATES]>,
    /// The queued kernels that may have panicked or halted, each with the number of its launch state.
    suspects: Vec<(&'static Site, usize)>,
    /// The sources of queued uploads.
    sent: Vec<Box<[MaybeUninit<u8>]>>,
    /// The device's allocations that queued kernels use.
    leases: Vec<Range<usize>>,
    device: i32,
}

impl Workspace {
    fn new(backend: &'static dyn Backend, queue: Queue, device: i32) -> Result<Self> {
        let mut this = Self {
            backend,
            queue,
            fault: Pinned::new(backend, size_of::<Report>())?,
            result: Pinned::empty(backend),
            output: None,
            partials: Scratch::new(backend, 0)?,
            outgrown: Vec::new(),
            states: Scratch::new(backend, size_of::<[LaunchState; STATES]>())?,
            setups: None,
            suspects: Vec::new(),
            sent: Vec::new(),
            leases: Vec::new(),
            device,
        };
        this.reset();
        Ok(this)
    }

    /// The address of this much device memory for the next kernel's partial results.
    pub fn partials(&mut self, bytes: usize) -> Result<usize> {
        if bytes > self.partials.bytes {
            let larger = Scratch::new(self.backend, bytes.next_power_of_two())?;
            self.outgrown.push(mem::replace(&mut self.partials, larger));
        }
        Ok(self.partials.address)
    }

    /// Has `launch` queue a kernel with a launch state, and with that whose flag it halts at.
    pub fn launch(
        &mut self,
        (site, conduct): (&'static Site, Conduct),
        (mode, setup): (Mode, Setup),
        launch: impl FnOnce(*const LaunchState, *const LaunchState) -> Result<()>,
    ) -> Result<()> {
        let (first, suspect) = (2 * mode as usize, self.suspects.last().filter(|_| conduct.halts));
        let (earlier, may_halt) = (suspect.map_or(first + 1, |&(_, state)| state), suspect.is_some());
        let own = if earlier == first { first + 1 } else { first };
        self.set_up(own, setup)?;
        launch(self.state(own), self.state(earlier))?;
        self.suspects.extend((conduct.may_panic || may_halt).then_some((site, own)));
        Ok(())
    }

    fn state(&self, number: usize) -> *const LaunchState {
        ptr::without_provenance::<LaunchState>(self.states.address).wrapping_add(number)
    }

    fn set_up(&mut self, state: usize, setup: Setup) -> Result<()> {
        let mut setups = match self.setups.take() {
            Some(setups) => setups,
            None => self.send_fresh_states().map(|()| Default::default())?,
        };
        if mem::replace(&mut setups[state], setup) != setup {
            // SAFETY: that is the field's place.
            unsafe { self.send(&[setup], self.state(state).addr() + mem::offset_of!(LaunchState, setup)) }?;
        }
        self.setups = Some(setups);
        Ok(())
    }

    fn send_fresh_states(&mut self) -> Result<()> {
        let devices = crate::device::devices()?.host.number();
        let states: [_; STATES] = std::array::from_fn(|number| LaunchState {
            panicked: AtomicU32::new(0),
            finished_teams: AtomicU32::new(0),
            fault: self.fault.host,
            setup: Setup::default(),
            mode: MODES[number / 2],
            device: self.device,
            devices,
            critical: CriticalLocks::new(),
            seats: [const { AtomicU32::new(0) }; _],
        });
        // SAFETY: the buffer was made for these.
        unsafe { self.send(&states, self.states.address) }
    }

    /// Queues an upload before the next kernel.
    ///
    /// # Safety
    ///
    /// `device` has room for the values, and only this workspace's kernels use it.
    pub unsafe fn send<T>(&mut self, values: &[T], device: usize) -> Result<()> {
        let bytes = size_of_val(values);
        // SAFETY: any value may be read as such bytes. The copy is kept until the workspace is idle.
        unsafe {
            let copy = self.sent.push_mut(slice::from_raw_parts(values.as_ptr().cast(), bytes).into());
            let host = copy.as_mut_ptr().cast();
            self.backend.copy(self.queue, Movement { way: Way::Upload, host, device, bytes, rows: None })
        }
    }

    /// Queues a fill with zeros before the next kernel.
    ///
    /// # Safety
    ///
    /// Only this workspace's kernels use these bytes, if there are any.
    pub unsafe fn clear(&self, address: usize, bytes: usize) -> Result<()> {
        if bytes == 0 {
            return Ok(());
        }
        // SAFETY: they are this workspace's until it is idle.
        unsafe { self.backend.zero(self.queue, address..address + bytes) }
    }

    /// Whether a queued kernel can panic.
    pub fn has_suspects(&self) -> bool {
        !self.suspects.is_empty()
    }

    /// Whether it holds device memory until it is closed.
    pub fn has_leases(&self) -> bool {
        !self.leases.is_empty()
    }

    /// What a kernel that has panicked has left. All of the workspace's have ended.
    pub fn report(&self) -> Option<*const Report> {
        // SAFETY: the buffer holds a `Report`, which no kernel is writing.
        (unsafe { (*self.fault.host.cast::<Fault>()).kind } != 0).then_some(self.fault.host.cast_const().cast())
    }

    /// The construct whose kernel has panicked, if all since then have halted. The last one's flag counts them.
    pub fn culprit(&self, gpu: &Gpu) -> Option<&'static Site> {
        let (&(_, last), mut count) = (self.suspects.last()?, 1_u32.to_ne_bytes());
        if self.suspects.len() > 1 {
            gpu.read_back(self.state(last).addr() + mem::offset_of!(LaunchState, panicked), &mut count).ok()?;
        }
        self.suspects.iter().nth_back((u32::from_ne_bytes(count) as usize).checked_sub(1)?).map(|&(site, _)| site)
    }

    /// Clears what a launch that panicked has left. No kernel is running.
    pub fn reset(&mut self) {
        let report = self.fault.host.cast::<Report>();
        // SAFETY: the buffer was reserved for it.
        unsafe { ((*report).fault, (*report).notes_len) = (Fault::default(), 0) };
        self.setups = None;
    }
}

impl Gpu {
    /// The workspace in `slot`, or else one that it then keeps, for work on `queue`. The device is bound.
    pub(super) fn workspace<'w>(&self, slot: &'w mut Option<Workspace>, queue: Queue) -> Result<&'w mut Workspace> {
        if let Some(workspace) = slot {
            return Ok(workspace);
        }
        let spare = self.workspaces.lock().pop();
        let workspace = spare.map_or_else(|| Workspace::new(self.backend, queue, self.number), Ok)?;
        Ok(slot.insert(Workspace { queue, ..workspace }))
    }

    /// Ends the use of a workspace whose work has `ended`: prints what its kernels have, and reports the first
    /// that panicked.
    pub(super) fn close(&self, mut workspace: Workspace, ended: Result<()>) -> Result<()> {
        let outcome = ended.and_then(|()| {
            let printed = workspace.output.map_or(Ok(()), |output| self.print(output));
            // SAFETY: the kernels have ended.
            workspace.report().map_or(printed, |report| Err(unsafe { self.read_panic(report) }))
        });
        if outcome.is_err() {
            workspace.reset();
        }
        workspace.outgrown.clear();
        workspace.suspects.clear();
        workspace.sent.clear();
        workspace.output = None;
        // SAFETY: `lease` has allocated them, for kernels that have ended.
        workspace.leases.drain(..).for_each(|lease| unsafe { self.free(lease.start, lease.len()) });
        self.workspaces.lock().push(workspace);
        outcome
    }

    /// The address of device memory that lasts until the workspace is closed.
    pub(super) fn lease(&self, workspace: &mut Workspace, bytes: usize) -> Result<usize> {
        self.allocate(bytes).inspect(|&address| workspace.leases.push(address..address + bytes))
    }
}
