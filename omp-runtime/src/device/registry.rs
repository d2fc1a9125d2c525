//! Finds the devices once, and resolves a device number.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{LazyLock, OnceLock};

use super::{Device, Gpu, HostMemory, emulated};
use crate::backend::{self, Found, NoGpu};
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::requirement::Requirement;
use crate::base::settings::{DeviceChoice, INITIAL_DEVICE, INVALID_DEVICE, Offload, Settings, settings};

/// What a later layer keeps for each device, made on first use. A failure to make it lasts.
pub(crate) struct PerDevice<T>(OnceLock<Box<[OnceLock<Result<T>>]>>);

impl<T> PerDevice<T> {
    pub const fn new() -> Self {
        Self(OnceLock::new())
    }

    #[inline]
    pub fn get_or_make(&self, device: &dyn Device, make: impl FnOnce() -> Result<T>) -> Result<&T> {
        let slots = || (0..=devices().map_or(0, |devices| devices.offload.len())).map(|_| OnceLock::new()).collect();
        self.0.get_or_init(slots)[device.number() as usize].get_or_init(make).as_ref().map_err(Error::clone)
    }

    #[inline]
    pub fn made(&self) -> impl Iterator<Item = &T> {
        self.0.get().map_or(&[][..], |slots| slots).iter().filter_map(|slot| slot.get()?.as_ref().ok())
    }
}

pub(crate) struct Devices {
    pub settings: &'static Settings,
    pub offload: Vec<&'static dyn Device>,
    pub host: &'static dyn Device,
    /// Why `offload` is empty, if it is.
    why_none: String,
}

pub(crate) fn devices() -> Result<&'static Devices> {
    static DEVICES: LazyLock<Result<Devices>> = LazyLock::new(Devices::discover);
    DEVICES.as_ref().map_err(Error::clone)
}

/// Whether a directive has run since the program started, or since `finalize`.
static IN_USE: AtomicBool = AtomicBool::new(false);

pub(crate) fn is_in_use() -> bool {
    IN_USE.load(Ordering::Relaxed)
}

#[inline]
pub(crate) fn note_use(in_use: bool) {
    // Every directive comes here, and threads that only read keep the flag in their caches.
    if is_in_use() != in_use {
        IN_USE.store(in_use, Ordering::Relaxed);
    }
}

impl Devices {
    fn discover() -> Result<Self> {
        let settings = settings()?;
        crate::base::trace::start()?;
        let (found, refusals) = match (settings.offload, settings.devices) {
            (Offload::Disabled, _) => (Vec::new(), vec![NoGpu::Absent("OMP_TARGET_OFFLOAD is disabled".into())]),
            (_, DeviceChoice::Emulated(count)) => (emulated::devices(count), Vec::new()),
            (_, choice @ (DeviceChoice::Gpus | DeviceChoice::AlsoOpenCl)) => gpus(choice),
        };
        let (mut absent, mut unusable) = (Vec::new(), Vec::new());
        for refusal in refusals {
            match refusal {
                NoGpu::Absent(why) => absent.push(why),
                NoGpu::Unusable(why) => unusable.push(why),
            }
        }
        let why_none = if unusable.is_empty() { &absent } else { &unusable }.join("; ");
        if !found.is_empty() {
            unusable.iter().for_each(|why| eprintln!("omp: not using a device: {why}"));
        } else if !unusable.is_empty() && settings.offload == Offload::Default {
            eprintln!("omp: running on the host: {why_none}");
        }
        let host = Box::leak(Box::new(HostMemory { name: "host", number: found.len() as i32 }));
        Ok(Self { settings, offload: found, host, why_none })
    }

    /// The device that a directive with this `device` clause uses.
    pub fn for_directive(&'static self, clause: Option<i32>) -> Result<&'static dyn Device> {
        let number = clause.unwrap_or_else(|| crate::base::control::default_device(self.settings));
        if self.offload.is_empty() && number != INITIAL_DEVICE {
            if self.settings.offload == Offload::Mandatory {
                let cause = format!("OMP_TARGET_OFFLOAD is mandatory, but {}", self.why_none);
                return Err(Error::new(ErrorKind::NoDevice, cause));
            }
            if self.settings.offload == Offload::Disabled && number >= 0 {
                return Ok(self.host);
            }
        }
        self.numbered(number)
    }

    pub fn numbered(&'static self, number: i32) -> Result<&'static dyn Device> {
        if number == INITIAL_DEVICE || number == self.host.number() {
            return Ok(self.host);
        }
        let found = usize::try_from(number).ok().and_then(|index| self.offload.get(index).copied());
        found.ok_or_else(|| {
            let cause = match (number, self.offload.len()) {
                (INVALID_DEVICE, _) => "the device is `omp::INVALID_DEVICE`".to_owned(),
                (_, 0) => format!("there is no device {number}, only the host (0), since {}", self.why_none),
                (_, count) => {
                    format!("there is no device {number}: devices are 0 to {}, and the host is {count}", count - 1)
                }
            };
            Error::new(ErrorKind::NoDevice, cause)
        })
    }
}

/// The GPUs that meet the program's requirements, and why there are no others.
fn gpus(choice: DeviceChoice) -> (Vec<&'static dyn Device>, Vec<NoGpu>) {
    let Found { mut gpus, mut refusals } = backend::discover(choice);
    if let Some(site) = Requirement::unified_shared_memory() {
        let unfit = gpus.extract_if(.., |gpu| !gpu.hardware().reaches_host_memory);
        let why = |name| NoGpu::Unusable(format!("{name} cannot use host memory in place, as {site} asks"));
        refusals.extend(unfit.map(|gpu| why(&gpu.hardware().name)));
    }
    let adopt = |(number, backend)| &*Box::leak(Box::new(Gpu::new(number, backend))) as &dyn Device;
    ((0..).zip(gpus).map(adopt).collect(), refusals)
}
