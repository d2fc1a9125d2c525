//! The `CUDA_SIM_*` environment variables.

use std::str::FromStr;

use crate::hardware::{Coherence, MAX_REGISTERS, Shape};
use crate::status::{Result, error};

pub struct Config {
    pub seed: u64,
    pub devices: usize,
    pub multiprocessors: usize,
    /// Bytes on each device.
    pub memory: usize,
    /// What every thread would like to have, in place of the estimate.
    pub registers: Option<usize>,
    pub coherence: Coherence,
    /// Whether host threads are taken to share in a kernel's atomics, wherever they can reach them.
    pub has_rival_host: bool,
    pub finds_global_races: bool,
    /// Whether even atomic stores to shared memory race with each other, as for `compute-sanitizer`.
    pub is_racecheck: bool,
    /// 1000 times the major version plus 10 times the minor.
    pub driver_version: u32,
    /// The number in `sm_90`.
    pub arch: u32,
    /// Whether a wait for one stream first does the work of all, in a random order.
    pub shuffles_streams: bool,
    /// Whether kernels run as the machine code that `ptxas` makes of them.
    pub runs_sass: bool,
}

impl Config {
    pub fn from_environment() -> Result<Self> {
        let shape = variable("CUDA_SIM_SHAPE", "`small` or `h100`", Shape::named)?.unwrap_or(Shape::SMALL);
        let registers = |text: &str| text.parse().ok().filter(|count| (1..=MAX_REGISTERS).contains(count));
        Ok(Self {
            seed: number("CUDA_SIM_SEED", 0)?,
            devices: number("CUDA_SIM_DEVICES", 1)?,
            multiprocessors: shape.multiprocessors,
            memory: number("CUDA_SIM_MEMORY", shape.memory)?,
            registers: variable("CUDA_SIM_REGISTERS", "a number from 1 to 255", registers)?,
            coherence: Coherence {
                host_native_atomics: switch("CUDA_SIM_HOST_NATIVE_ATOMIC_SUPPORTED", false)?,
                concurrent_managed_access: switch("CUDA_SIM_CONCURRENT_MANAGED_ACCESS", true)?,
                pageable_memory_access: switch("CUDA_SIM_PAGEABLE_MEMORY_ACCESS", false)?,
            },
            has_rival_host: switch("CUDA_SIM_RIVAL_HOST", false)?,
            finds_global_races: switch("CUDA_SIM_GLOBAL_RACES", true)?,
            is_racecheck: switch("CUDA_SIM_RACECHECK", true)?,
            driver_version: number("CUDA_SIM_DRIVER_VERSION", 13000)?,
            arch: number("CUDA_SIM_ARCH", 90)?,
            shuffles_streams: switch("CUDA_SIM_SHUFFLE_STREAMS", false)?,
            runs_sass: switch("CUDA_SIM_SASS", false)?,
        })
    }

    /// The major and minor number of the newest PTX ISA that this driver compiles.
    pub fn newest_ptx(&self) -> (u32, u32) {
        let (major, minor) = (self.driver_version / 1000, self.driver_version % 1000 / 10);
        match (major, minor) {
            (10, _) => (6, minor + 3),
            (12, 6) => (8, 5),
            (12, 8..) => (8, minor - 1),
            _ => (major.saturating_sub(4), minor),
        }
    }
}

fn number<T: FromStr>(name: &str, default: T) -> Result<T> {
    Ok(variable(name, "a whole number", |text| text.parse().ok())?.unwrap_or(default))
}

fn switch(name: &str, default: bool) -> Result<bool> {
    let meaning = |text: &str| matches!(text, "0" | "1").then(|| text == "1");
    Ok(variable(name, "0 or 1", meaning)?.unwrap_or(default))
}

fn variable<T>(name: &str, expected: &str, meaning: impl Fn(&str) -> Option<T>) -> Result<Option<T>> {
    let read = |value: std::ffi::OsString| {
        value.to_str().and_then(meaning).ok_or_else(|| error!(InvalidValue, "{name} is {value:?}, not {expected}"))
    };
    std::env::var_os(name).map(read).transpose()
}
