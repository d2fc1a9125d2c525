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
mod project;
mod regions;
mod toolchain;
mod toolkit;
mod versions;

use std::process::ExitCode;

use libtest_mimic::Arguments;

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
    ];
    libtest_mimic::run(&Arguments::from_args(), trials.into_iter().flatten().collect()).exit_code()
}
