//! What the suites share. It is also the second crate, for tests of code and regions in a dependency.

pub mod library;
pub mod sim;

use std::io::{self, Write};
use std::process::Command;
use std::{env, thread};

const CHILD: &str = "CONFORMANCE_CHILD";

/// Whether [`in_own_process`] has started this process.
pub fn is_own_process() -> bool {
    env::var_os(CHILD).is_some()
}

/// Runs `test` in a process of its own with these variables set, and gives what that wrote to
/// standard error. In that process it gives `None`.
///
/// The runtime reads its environment once, and tests that count or inject failures must be alone.
#[track_caller]
pub fn in_own_process(variables: &[(&str, &str)], test: impl FnOnce()) -> Option<String> {
    let call = format!("{} {variables:?}", std::panic::Location::caller());
    if let Some(wanted) = env::var_os(CHILD) {
        if wanted == *call {
            test();
            println!("{CHILD} ran");
        }
        return None;
    }
    let name = thread::current().name().expect("the harness names a test's thread").to_owned();
    let mut child = Command::new(env::current_exe().unwrap());
    let output = child
        .args([&name, "--exact", "--include-ignored", "--nocapture"])
        .env(CHILD, call)
        .envs(variables.iter().copied())
        .output();
    let output = output.unwrap();
    let [printed, errors] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    assert!(output.status.success() && printed.contains(&format!("{CHILD} ran")), "{printed}{errors}");
    errors.lines().filter(|line| line.starts_with(SKIPPED)).for_each(say_aloud);
    Some(errors)
}

/// The kind of the default device.
pub fn device() -> &'static str {
    omp::ext::name(omp::get_default_device()).unwrap()
}

/// Whether the default device runs the code that `cargo omp` compiles for a GPU.
pub fn is_on_gpu() -> bool {
    matches!(device(), "cuda" | "opencl")
}

const SKIPPED: &str = "skipped ";

/// Says that the running test cannot do its work here, before it returns. The GPU bundle counts it as skipped.
pub fn skip(why: &str) {
    say_aloud(&format!("{SKIPPED}{}: {why}", thread::current().name().unwrap_or_default()));
}

/// The harness would hide what `eprintln!` writes.
fn say_aloud(line: &str) {
    io::stderr().write_all(format!("{line}\n").as_bytes()).unwrap();
}

/// Declares the test that the GPU bundle runs first. It leaves the suite's kernels in the driver's cache, so that each
/// test with a process of its own need not compile them again.
#[macro_export]
macro_rules! warms_the_drivers_cache {
    () => {
        #[cfg(omp_cuda)]
        #[test]
        fn its_gpu_code_compiles() {
            omp::ext::initialize().unwrap();
        }
    };
}

/// Asserts that `work` fails with an error of this kind, whose message has all of `words`.
#[track_caller]
pub fn assert_fails<R>(kind: omp::ErrorKind, words: &[&str], work: impl FnOnce() -> R) {
    let Err(error) = omp::catch(work) else { panic!("it did not fail") };
    let message = error.to_string();
    assert!(error.kind() == kind && words.iter().all(|word| message.contains(word)), "{:?}: {message}", error.kind());
}
