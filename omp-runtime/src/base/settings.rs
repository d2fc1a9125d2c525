//! The environment variables, read once.

use std::num::NonZero;
use std::path::PathBuf;
use std::sync::LazyLock;
use std::{env, thread};

use crate::base::error::{Error, ErrorKind, Result};

/// A device number that always means the host.
#[doc(alias = "omp_initial_device")]
pub const INITIAL_DEVICE: i32 = -1;

/// A device number that is always an error.
#[doc(alias = "omp_invalid_device")]
pub const INVALID_DEVICE: i32 = -2;

/// The most emulated devices, and the most host threads, that the environment may ask for.
const MAX_EMULATED: usize = 64;
const MAX_THREADS: usize = 4096;
/// A main thread's usual size, since bodies may hold large arrays.
pub(crate) const DEFAULT_HOST_STACK: usize = 8 << 20;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Offload {
    #[default]
    Default,
    Mandatory,
    Disabled,
}

/// What `OMPX_DEVICES` asks for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum DeviceChoice {
    #[default]
    Gpus,
    /// After the GPUs, any other OpenCL device that can run the program.
    AlsoOpenCl,
    /// This many, in place of the GPUs.
    Emulated(usize),
}

/// When a GPU's kernel is compiled again with its sizes as constants.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Specialising {
    /// Once it has done enough with them to repay that.
    #[default]
    ByWork,
    /// After this many launches with them.
    After(u64),
    Never,
}

/// How a loop with `schedule(runtime)` deals out its iterations on the host, with the length of a chunk.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[doc(alias = "omp_sched_t")]
pub enum Schedule {
    /// As suits the device.
    #[default]
    Auto,
    /// Chunks are dealt round. Without a length, each thread has one.
    Static(Option<usize>),
    /// The same, but chunks of one iteration by default.
    Dynamic(Option<usize>),
    /// As `Dynamic`.
    Guided(Option<usize>),
}

#[derive(Debug)]
pub(crate) struct Settings {
    pub offload: Offload,
    pub default_device: i32,
    pub host_threads: usize,
    pub thread_limit: Option<NonZero<u32>>,
    pub schedule: Schedule,
    pub host_stack_bytes: Option<usize>,
    pub num_teams: Option<NonZero<u32>>,
    pub teams_thread_limit: Option<NonZero<u32>>,
    pub devices: DeviceChoice,
    pub check: bool,
    pub team_memory: usize,
    pub heap_bytes: usize,
    pub print_bytes: usize,
    pub stack_bytes: Option<usize>,
    pub specialising: Specialising,
    pub info: u32,
    pub profile: Option<PathBuf>,
    pub summary: bool,
    /// Whether to be verbose, if the variables are to be displayed.
    pub display_env: Option<bool>,
}

/// The settings, or what is wrong with the first bad one.
pub(crate) fn settings() -> Result<&'static Settings> {
    static SETTINGS: LazyLock<Result<Settings>> = LazyLock::new(Settings::read);
    SETTINGS.as_ref().map_err(Error::clone)
}

impl Settings {
    fn read() -> Result<Self> {
        const POSITIVE: &str = "a positive integer";
        const BYTES: &str = "a number of bytes, such as 4096, 64K or 1G";
        let settings = Self {
            offload: variable("OMP_TARGET_OFFLOAD", "default, mandatory or disabled", offload)?.unwrap_or_default(),
            default_device: variable("OMP_DEFAULT_DEVICE", "a device number", device)?.unwrap_or(0),
            host_threads: variable("OMP_NUM_THREADS", "an integer from 1 to 4096", threads)?
                .unwrap_or_else(|| thread::available_parallelism().map_or(1, NonZero::get)),
            thread_limit: variable("OMP_THREAD_LIMIT", POSITIVE, |text| text.parse().ok())?,
            schedule: variable("OMP_SCHEDULE", "a schedule, such as static or dynamic,4", schedule)?
                .unwrap_or_default(),
            host_stack_bytes: variable(
                "OMP_STACKSIZE",
                "a size from 1 byte to 1024G, such as 512K or 64M",
                stack_size,
            )?,
            num_teams: variable("OMP_NUM_TEAMS", POSITIVE, |text| text.parse().ok())?,
            teams_thread_limit: variable("OMP_TEAMS_THREAD_LIMIT", POSITIVE, |text| text.parse().ok())?,
            devices: variable("OMPX_DEVICES", "opencl, emulated, or emulated:N with N from 1 to 64", devices)?
                .unwrap_or_default(),
            check: variable("OMPX_CHECK", "1 or 0", switch)?.unwrap_or(false),
            team_memory: variable("LIBOMPTARGET_SHARED_MEMORY_SIZE", BYTES, bytes)?.unwrap_or(0),
            heap_bytes: variable("LIBOMPTARGET_HEAP_SIZE", BYTES, bytes)?.unwrap_or(64 << 20),
            print_bytes: variable("OMPX_PRINT_BUFFER_SIZE", BYTES, bytes)?.unwrap_or(8 << 20),
            stack_bytes: variable("LIBOMPTARGET_STACK_SIZE", BYTES, bytes)?,
            specialising: variable("OMPX_SPECIALISE_AFTER", "a number of launches, or never", specialising)?
                .unwrap_or_default(),
            info: variable("LIBOMPTARGET_INFO", "32 bits, such as 48, 0x30, or -1 for all", bits)?.unwrap_or(0),
            profile: env::var_os("LIBOMPTARGET_PROFILE").filter(|path| !path.is_empty()).map(PathBuf::from),
            summary: variable("OMPX_SUMMARY", "1 or 0", switch)?.unwrap_or(false),
            display_env: variable("OMP_DISPLAY_ENV", "true, false or verbose", display)?.flatten(),
        };
        if settings.check && !matches!(settings.devices, DeviceChoice::Emulated(_)) {
            let cause = "OMPX_CHECK needs the emulated device: set OMPX_DEVICES=emulated too";
            return Err(Error::new(ErrorKind::Environment, cause));
        }
        Ok(settings)
    }
}

/// Parses a variable without regard to case or surrounding space. An empty one counts as unset.
fn variable<T>(name: &str, expected: &str, parse: impl Fn(&str) -> Option<T>) -> Result<Option<T>> {
    let given = env::var_os(name).unwrap_or_default();
    let text = given.to_string_lossy().trim().to_lowercase();
    if text.is_empty() {
        return Ok(None);
    }
    let bad = || Error::new(ErrorKind::Environment, format!("{name} is {given:?}, but must be {expected}"));
    parse(&text).map(Some).ok_or_else(bad)
}

fn offload(text: &str) -> Option<Offload> {
    match text {
        "default" => Some(Offload::Default),
        "mandatory" => Some(Offload::Mandatory),
        "disabled" => Some(Offload::Disabled),
        _ => None,
    }
}

fn device(text: &str) -> Option<i32> {
    match text {
        "initial" => Some(INITIAL_DEVICE),
        "invalid" => Some(INVALID_DEVICE),
        number => number.parse().ok(),
    }
}

/// OpenMP's list has an entry for each level of nesting. Only the outermost level has threads here.
fn threads(text: &str) -> Option<usize> {
    let count = |level: &str| level.trim().parse().ok().filter(|n| (1..=MAX_THREADS).contains(n));
    let levels: Vec<usize> = text.split_terminator(',').map(count).collect::<Option<_>>()?;
    levels.first().copied()
}

/// Each thread takes its chunks in order, which both modifiers allow.
fn schedule(text: &str) -> Option<Schedule> {
    let (modifier, text) = text.split_once(':').unwrap_or(("monotonic", text));
    let (kind, len) = text.split_once(',').unwrap_or((text, ""));
    let len = if len.trim().is_empty() { None } else { Some(len.trim().parse::<NonZero<usize>>().ok()?.get()) };
    let schedule = match kind.trim() {
        "static" => Schedule::Static(len),
        "dynamic" => Schedule::Dynamic(len),
        "guided" => Schedule::Guided(len),
        "auto" => Schedule::Auto,
        _ => return None,
    };
    ["monotonic", "nonmonotonic"].contains(&modifier.trim()).then_some(schedule)
}

fn devices(text: &str) -> Option<DeviceChoice> {
    if text == "opencl" {
        return Some(DeviceChoice::AlsoOpenCl);
    }
    let (kind, count) = text.split_once(':').unwrap_or((text, "1"));
    let count = count.trim().parse().ok()?;
    (kind.trim() == "emulated" && (1..=MAX_EMULATED).contains(&count)).then_some(DeviceChoice::Emulated(count))
}

fn specialising(text: &str) -> Option<Specialising> {
    if text == "never" { Some(Specialising::Never) } else { text.parse().ok().map(Specialising::After) }
}

/// With the units of `OMP_STACKSIZE`, but in bytes without one.
pub(crate) fn bytes(text: &str) -> Option<usize> {
    let (number, unit) = text.split_at(text.find(|letter: char| !letter.is_ascii_digit()).unwrap_or(text.len()));
    let bits = match unit.trim_start() {
        "" | "b" => 0,
        "k" | "kb" | "kib" => 10,
        "m" | "mb" | "mib" => 20,
        "g" | "gb" | "gib" => 30,
        _ => return None,
    };
    number.parse::<usize>().ok()?.checked_mul(1 << bits)
}

/// Without a unit it counts kibibytes. The runtime itself needs some room, for a panic above all.
fn stack_size(text: &str) -> Option<usize> {
    const LEAST: usize = 128 << 10;
    let size =
        if text.ends_with(|last: char| last.is_ascii_digit()) { bytes(&format!("{text}k")) } else { bytes(text) };
    size.filter(|&size| (1..=1 << 40).contains(&(size as u64))).map(|size| size.max(LEAST))
}

fn bits(text: &str) -> Option<u32> {
    match text.strip_prefix("0x") {
        Some(digits) => u32::from_str_radix(digits, 16).ok(),
        None => text.parse().ok().or_else(|| text.parse().ok().map(i32::cast_unsigned)),
    }
}

fn display(text: &str) -> Option<Option<bool>> {
    if text == "verbose" { Some(Some(true)) } else { switch(text).map(|is_on| is_on.then_some(false)) }
}

fn switch(text: &str) -> Option<bool> {
    match text {
        "1" | "true" | "on" | "yes" => Some(true),
        "0" | "false" | "off" | "no" => Some(false),
        _ => None,
    }
}
