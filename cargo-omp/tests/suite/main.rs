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

use libtest_mimic::{Arguments, Trial};

fn main() -> ExitCode {
    let trials = [
        regions::trials(),
        hooks::trials(),
        host_only::trials(),
        toolkit::trials(),
        cargo::trials(),
        configuration::trials(),
        toolchain::trials(),
        blame::trials(),
        versions::trials(),
        long::trials(),
        long::host_loops::trials(),
    ];
    let ignore_if_long = |trial: Trial| {
        let is_long = trial.name().contains("long::");
        trial.with_ignored_flag(is_long)
    };
    libtest_mimic::run(&Arguments::from_args(), trials.into_iter().flatten().map(ignore_if_long).collect()).exit_code()
}
