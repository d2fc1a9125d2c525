//! The settings, for people to read.

use std::collections::BTreeSet;
use std::env;
use std::fmt::Write as _;
use std::num::NonZero;

use crate::base::error::Error;
use crate::base::settings::{DEFAULT_HOST_STACK, DeviceChoice, settings};

/// The date of OpenMP 5.2.
const VERSION: u32 = 202111;

/// Prints OpenMP's version and the initial value of each of its variables on standard error, as
/// `OMP_DISPLAY_ENV` does. With `verbose` it adds the variables that OpenMP does not define.
#[doc(alias = "omp_display_env")]
pub fn display_env(verbose: bool) -> Result<(), Error> {
    let settings = settings()?;
    let count = |limit: Option<NonZero<u32>>| limit.map_or(0, NonZero::get).to_string();
    let switch = |is_on: bool| is_on.to_string().to_uppercase();
    let given = |name, default: &str| {
        let value = env::var_os(name).unwrap_or_default().to_string_lossy().trim().to_owned();
        (name, if value.is_empty() { default.into() } else { value })
    };
    let mut variables = vec![
        given("OMP_ALLOCATOR", "omp_default_mem_alloc"),
        ("OMP_DEFAULT_DEVICE", settings.default_device.to_string()),
        (
            "OMP_DISPLAY_ENV",
            if settings.display_env == Some(true) { "VERBOSE".into() } else { switch(settings.display_env.is_some()) },
        ),
        ("OMP_NUM_TEAMS", count(settings.num_teams)),
        ("OMP_NUM_THREADS", settings.host_threads.to_string()),
        given("OMP_SCHEDULE", "auto"),
        ("OMP_STACKSIZE", format!("{}K", settings.host_stack_bytes.unwrap_or(DEFAULT_HOST_STACK) >> 10)),
        ("OMP_TARGET_OFFLOAD", format!("{:?}", settings.offload).to_uppercase()),
        ("OMP_TEAMS_THREAD_LIMIT", count(settings.teams_thread_limit)),
        ("OMP_THREAD_LIMIT", count(settings.thread_limit)),
    ];
    let is_driver = |name: &String| name.starts_with("OMPX_") && name.ends_with("_DRIVER");
    let drivers: BTreeSet<_> =
        env::vars_os().filter_map(|(name, _)| name.into_string().ok()).filter(is_driver).collect();
    if verbose {
        let devices = match settings.devices {
            DeviceChoice::Gpus => String::new(),
            DeviceChoice::AlsoOpenCl => "opencl".into(),
            DeviceChoice::Emulated(count) => format!("emulated:{count}"),
        };
        variables.extend([
            ("LIBOMPTARGET_HEAP_SIZE", settings.heap_bytes.to_string()),
            ("LIBOMPTARGET_INFO", format!("{:#x}", settings.info)),
            given("LIBOMPTARGET_PROFILE", ""),
            ("LIBOMPTARGET_SHARED_MEMORY_SIZE", settings.team_memory.to_string()),
            ("LIBOMPTARGET_STACK_SIZE", settings.stack_bytes.map(|bytes| bytes.to_string()).unwrap_or_default()),
            ("OMPX_CHECK", switch(settings.check)),
            ("OMPX_DEVICES", devices),
            ("OMPX_PRINT_BUFFER_SIZE", settings.print_bytes.to_string()),
            given("OMPX_SPECIALISE_AFTER", ""),
            ("OMPX_SUMMARY", switch(settings.summary)),
        ]);
        variables.extend(drivers.iter().map(|name| given(name, "")));
    }
    let mut text = format!("OPENMP DISPLAY ENVIRONMENT BEGIN\n  _OPENMP='{VERSION}'\n");
    variables.iter().for_each(|(name, value)| _ = writeln!(text, "  [host] {name}='{value}'"));
    super::print(&(text + "OPENMP DISPLAY ENVIRONMENT END\n"));
    Ok(())
}
