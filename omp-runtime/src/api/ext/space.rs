//! The life of the runtime, as a library such as Kokkos wants to steer it. No program needs these.

use std::io;

use super::{concurrency, device_name};
use crate::base::error::{Error, ErrorKind, Result};
use crate::device::{Device, devices};
use crate::mapping::{Choice, Environment};

/// Starts the default device now, so that the first region does not wait for that. On a GPU it makes
/// the context, and with CUDA compiles the program's kernels. It may be called again, also after [`finalize`].
pub fn initialize() -> Result<(), Error> {
    Choice { offload: true, device: None }.resolve()?.0.start()
}

/// Whether [`initialize`] or a directive has run, with no [`finalize`] since. It starts nothing.
pub fn is_initialized() -> bool {
    crate::device::is_in_use()
}

/// Waits for all that is queued on the devices: the tasks of all threads, and other libraries' work.
///
/// What a task copies back, and its failure, still arrive at its own `taskwait` or at its group's end.
pub fn fence() -> Result<(), Error> {
    all_devices()?.try_for_each(|target| target.wait())
}

/// Waits as [`fence`] does, and frees the runtime's memory: every mapping, without copying back,
/// the cache of device memory, and the streams with their buffers.
///
/// An open `target data` region or a live [`Resident`](crate::Resident) is an error, and then nothing
/// is freed. What the program itself has allocated stays valid, and so does its compiled code with
/// its statics and its heap. A later directive starts the runtime again.
pub fn finalize() -> Result<(), Error> {
    pause_resource_all(Pause::Hard).map(|()| crate::device::note_use(false))
}

/// What [`pause_resource`] frees.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[doc(alias = "omp_pause_resource_t")]
pub enum Pause {
    /// The cache of device memory, and the streams with their buffers. Mappings stay.
    #[doc(alias = "omp_pause_soft")]
    Soft,
    /// The mappings too, as [`finalize`] does.
    #[doc(alias = "omp_pause_hard")]
    Hard,
}

/// Waits for a device, and frees what the runtime holds there. A later directive takes what it needs again.
#[doc(alias = "omp_pause_resource")]
pub fn pause_resource(kind: Pause, device: i32) -> Result<(), Error> {
    pause(kind, &[devices()?.numbered(device)?])
}

/// The same for all devices.
#[doc(alias = "omp_pause_resource_all")]
pub fn pause_resource_all(kind: Pause) -> Result<(), Error> {
    pause(kind, &Vec::from_iter(all_devices()?))
}

fn pause(kind: Pause, targets: &[&'static dyn Device]) -> Result<()> {
    targets.iter().try_for_each(|target| target.wait())?;
    let is_cleared =
        |it: &&Environment| kind == Pause::Hard && targets.iter().any(|target| target.number() == it.device.number());
    if let Some(busy) = Environment::all().filter(is_cleared).find(|environment| environment.has_open_regions()) {
        let number = busy.device.number();
        let cause = format!("device {number} still has an open `target data` region, or a `Resident` value");
        return Err(Error::new(ErrorKind::Mapping, cause));
    }
    Environment::all().filter(is_cleared).for_each(Environment::clear);
    targets.iter().for_each(|target| target.trim());
    Ok(())
}

/// The kind of a device: `cuda`, `opencl`, `emulated` or `host`. A GPU's own name is its [`device_name`].
pub fn name(device: i32) -> Result<&'static str, Error> {
    Ok(devices()?.numbered(device)?.kind())
}

/// Describes this build, and each device.
pub fn print_configuration(mut out: impl io::Write) -> io::Result<()> {
    out.write_all(configuration().map_err(io::Error::other)?.as_bytes())
}

fn configuration() -> Result<String> {
    let build = if cfg!(omp_gpu) { "with" } else { "without" };
    let mut text = format!("omp {}, built {build} GPU code\n", env!("CARGO_PKG_VERSION"));
    let default = devices()?.for_directive(None).map(|target| target.number());
    for target in all_devices()? {
        text += &description(target, if default == Ok(target.number()) { " (default)" } else { "" })?;
    }
    Ok(text)
}

/// Prints one device's name and limits on standard output.
#[doc(alias = "__tgt_print_device_info")]
pub fn print_device_info(device: i32) -> Result<(), Error> {
    print!("{}", description(devices()?.numbered(device)?, "")?);
    Ok(())
}

fn description(device: &'static dyn Device, mark: &str) -> Result<String> {
    let number = device.number();
    let mut text = format!("device {number}{mark}: {}\n", device_name(number)?);
    let common = [("kind", name(number)?.to_owned()), ("concurrency", concurrency(number)?.to_string())];
    for (property, value) in common.into_iter().chain(device.properties()?) {
        text += &format!("  {property}: {value}\n");
    }
    Ok(text)
}

fn all_devices() -> Result<impl Iterator<Item = &'static dyn Device>> {
    devices().map(|devices| devices.offload.iter().copied().chain([devices.host]))
}
