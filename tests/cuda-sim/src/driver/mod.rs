//! The driver's state: contexts, and the memory, modules and streams that they own.

mod allocate;
mod copy;
mod handle;
mod launch;
mod limit;
mod module;
mod stream;

use std::cell::RefCell;

use self::allocate::Peaks;
pub use self::copy::{Memcpy, Rows, Side, Wait};
pub use self::handle::Handle;
use self::handle::Table;
pub use self::launch::{Arguments, Geometry};
use self::limit::Limits;
use self::module::{LoadedKernel, LoadedModule};
pub use self::stream::{Blocking, Timing};
use self::stream::{Event, Stream};
use crate::config::Config;
use crate::machine::Machine;
use crate::memory::Memory;
use crate::status::{Result, Status, bail, error};

thread_local! {
    /// The device of each context on this thread's stack of them; the last is current. A fixed
    /// array has no destructor, so the program's own thread-local destructors can still use it.
    static CONTEXTS: RefCell<([usize; 32], usize)> = const { RefCell::new(([0; 32], 0)) };
}

/// A device's primary context, the only kind there is.
#[derive(Default)]
struct Context {
    references: usize,
    /// A kernel's fault, which every later call repeats.
    fault: Option<Status>,
    default_stream: Option<Handle>,
    limits: Limits,
}

pub struct Driver {
    pub config: Config,
    pub memory: Memory,
    pub peaks: Peaks,
    pub machine: Machine,
    contexts: Vec<Context>,
    modules: Table<LoadedModule>,
    kernels: Table<LoadedKernel>,
    streams: Table<Stream>,
    events: Table<Event>,
}

impl Driver {
    pub fn new(config: Config) -> Result<Self> {
        if config.devices == 0 {
            return Err(Status::NoDevice.into());
        }
        Ok(Self {
            memory: Memory::new(),
            peaks: Peaks::default(),
            machine: Machine::new(config.seed),
            contexts: (0..config.devices).map(|_| Context::default()).collect(),
            modules: Table::new("module"),
            kernels: Table::new("function"),
            streams: Table::new("stream"),
            events: Table::new("event"),
            config,
        })
    }

    pub fn device(&self, ordinal: i32) -> Result<usize> {
        let device = usize::try_from(ordinal).ok();
        let device = device.filter(|&device| device < self.contexts.len());
        device.ok_or_else(|| error!(InvalidDevice, "there is no device {ordinal}"))
    }

    pub fn device_of(&self, context: Handle) -> Result<usize> {
        let device = (0..self.contexts.len()).find(|&device| Handle::context(device) == context);
        device.ok_or_else(|| error!(InvalidContext, "{context} is no context"))
    }

    pub fn retain(&mut self, device: usize) -> Handle {
        self.contexts[device].references += 1;
        Handle::context(device)
    }

    pub fn is_active(&self, device: usize) -> bool {
        self.contexts[device].references > 0
    }

    pub fn release(&mut self, device: usize) -> Result {
        match self.contexts[device].references {
            0 => bail!(InvalidContext, "the primary context is not retained"),
            1 => self.reset(device),
            _ => {}
        }
        self.contexts[device].references -= 1;
        Ok(())
    }

    /// Destroys all that the device's context owns, work not yet done included.
    pub fn reset(&mut self, device: usize) {
        self.memory.remove(|allocation| allocation.device == device);
        self.modules.retain(|module| module.device != device);
        self.kernels.retain(|kernel| kernel.device != device);
        self.streams.retain(|stream| stream.device != device);
        self.events.retain(|event| event.device != device);
        let context = &mut self.contexts[device];
        *context = Context { references: context.references, ..Context::default() };
    }

    /// The device whose context is current on this thread, if one is.
    pub fn bound(&self) -> Option<usize> {
        CONTEXTS.with_borrow(|(devices, depth)| devices[..*depth].last().copied())
    }

    pub fn push_context(&self, device: usize) -> Result {
        CONTEXTS.with_borrow_mut(|(devices, depth)| {
            *devices.get_mut(*depth).ok_or(Status::OutOfMemory)? = device;
            *depth += 1;
            Ok(())
        })
    }

    pub fn pop_context(&self) -> Option<usize> {
        let device = self.bound()?;
        CONTEXTS.with_borrow_mut(|(_, depth)| *depth -= 1);
        Some(device)
    }

    /// The device whose context is current on this thread, and fit for use.
    pub fn current(&self) -> Result<usize> {
        let Some(device) = self.bound() else {
            bail!(InvalidContext, "no context is current on this thread");
        };
        if !self.is_active(device) {
            bail!(ContextIsDestroyed, "the current context has been released");
        }
        self.check_health(device)?;
        Ok(device)
    }

    fn check_health(&self, device: usize) -> Result {
        self.contexts[device].fault.map_or(Ok(()), |fault| Err(fault.into()))
    }
}
