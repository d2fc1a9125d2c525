//! The errors for regions that need the host.

use std::sync::LazyLock;

use crate::fixtures::{PROFILES, with_command};
use crate::project::{Run, Text};

static MESSAGES: LazyLock<[String; 2]> =
    LazyLock::new(|| PROFILES.map(|profile| with_command("build", "host_only", profile, Run::fails)));

/// The error for one region, from a debug and a release build.
fn errors(region: &str) -> [&'static str; 2] {
    MESSAGES.each_ref().map(|message| {
        let start = format!("the target region `{region}`");
        let mut errors = message.split("error: ").filter(|error| error.starts_with(&start));
        let error = errors.next().unwrap_or_else(|| panic!("no error for `{region}` in:\n{message}"));
        assert_eq!(errors.next(), None);
        error
    })
}

trials! {
    fn a_system_call_is_traced_from_its_region() {
        for error in errors("asks_system") {
            error.has_in_order(&["host_only.rs:", "`std::process::id`", "host_only::twice_process", "host_only::process", "help: "]);
        }
        let [debug, _] = errors("asks_system");
        debug.has_in_order(&["host_only::twice_process, at ", "host_only.rs:16", "host_only.rs:11"]);
    }

    fn each_culprit_is_named_with_a_way_out() {
        for (region, culprit, help) in [
            ("yields", "yield_now`, which needs the operating system", "do I/O on the host"),
            ("counts", "the writable static `host_only::CALLS`", "#[declare_target]"),
            ("reads_thread_local", "the thread-local `host_only::SEED", "use a local variable"),
            ("seeds_a_hasher", "which the standard library keeps on the host", "make that call on the host"),
            ("runs_assembly", "inline assembly", "portable Rust"),
            ("uses_sse", "`llvm.x86.sse.rsqrt.ps`", "portable Rust"),
            ("calls_c", "it calls `getpid`", "outside the region"),
            ("calls_closure", "a host address that a closure has captured", "omp::closure!"),
            ("calls_host_function", "`log_progress` is device_type(host)", "device_type(any)"),
        ] {
            for error in errors(region) {
                error.has_in_order(&[culprit, "help: ", help]);
            }
        }
    }

    fn other_regions_are_not_blamed() {
        for message in &*MESSAGES {
            message.has("`asks_system`").lacks("`innocent`");
        }
    }
}
