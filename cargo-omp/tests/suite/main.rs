//! Builds small projects with `cargo omp`, and checks their PTX and the messages.

/// Declares a module's tests, and a function `trials` that lists them.
macro_rules! trials {
    ($($(#[$doc:meta])* fn $name:ident() $body:block)*) => {
        $($(#[$doc])* fn $name() $body)*

        pub fn trials() -> Vec<libtest_mimic::Trial> {
            let module = module_path!().trim_start_matches("suite::");
            vec![$(libtest_mimic::Trial::test(format!("{module}::{}", stringify!($name)), || {
                $name();
                Ok(())
            })),*]
        }
    };
}

mod blame;
mod cargo;
mod configuration;
mod fixtures;
mod hooks;
mod host_only;
mod long;
mod project;
mod regions;
mod toolchain;
mod toolkit;
mod versions;

use std::process::ExitCode;

use libtest_mimic::Arguments;

fn main() -> ExitCode {
    let quick = [cargo::trials(), configuration::trials(), toolchain::trials(), blame::trials(), versions::trials()];
    // These build the runtime again, or install tools. `tests/run linker` runs them.
    let long = [
        regions::trials(),
        hooks::trials(),
        host_only::trials(),
        toolkit::trials(),
        long::trials(),
        long::host_loops::trials(),
    ];
    let long = long.into_iter().flatten().map(|trial| trial.with_ignored_flag(true));
    libtest_mimic::run(&Arguments::from_args(), quick.into_iter().flatten().chain(long).collect()).exit_code()
}
